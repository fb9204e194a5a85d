"""Very deep trees, stored flat: JAX and Python both walk a tree by recursion, which has a limit."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from arraygfx._nodes import assembled
from arraygfx.sdf._shape import Distortion, Recipe, Shape, static

# Python's default limit on recursion leaves room to flatten, save and copy a tree this deep.
DEEPEST = 250


class Chain(Recipe):
    """The last of `links`. Each one's `Previous` stands for the link before."""

    links: tuple[Shape, ...]

    def _leading_axes(self) -> tuple[int, ...]:
        return self.links[-1]._things

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(has_previous=False)

    def _prepared(self) -> Shape:
        raise too_deep()


class Previous(Recipe):
    leading_axes: tuple[int, ...] = static()

    def _leading_axes(self) -> tuple[int, ...]:
        return self.leading_axes

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return Distortion(has_previous=True)

    def _prepared(self) -> Shape:
        raise too_deep()


def too_deep() -> ValueError:
    return ValueError(
        "shape is nested too deeply to compile, which is the limit at about 200 levels for one "
        "that has no table (see the manual's page on compiling), and for `to_glsl` and `view`. "
        "Join its parts in fewer steps, as in `base - union(*holes)`"
    )


def chained(build: Callable[..., Shape]) -> Callable[..., Shape]:
    """`build`, which puts a node over the shapes among its arguments, kept from growing deep."""

    @functools.wraps(build)
    def flat(*arguments: Any) -> Shape:
        depths = [x._depth if isinstance(x, Shape) else 0 for x in arguments]
        if max(depths, default=0) < DEEPEST:
            return build(*arguments)
        place = depths.index(max(depths))
        deep = arguments[place]
        links = deep.links if isinstance(deep, Chain) else (deep,)
        if links[-1]._depth >= DEEPEST:
            links += (assembled(Previous, deep._things),)
        last = build(*arguments[:place], links[-1], *arguments[place + 1 :])
        return assembled(Chain, (*links[:-1], last))

    return flat


@chained
def over(kind: type[Shape], *fields: Any) -> Shape:
    """A node of that `kind`, over the shapes among its fields."""
    return assembled(kind, *fields)


@contextlib.contextmanager
def compiled_for_itself() -> Iterator[None]:
    """Around a call that walks a shape by recursion."""
    try:
        yield
    except RecursionError:
        raise too_deep() from None
