"""Very deep trees, stored flat: JAX and Python both walk a tree by recursion, which has a limit."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from jaxtyping import Array

from arraygfx._base.arguments import broadcast_batches
from arraygfx._base.registry import stored_as
from arraygfx._core.nodes import unchecked
from arraygfx.sdf._shapes.shape import Distortion, Recipe, Shape, static

# Within Python's default recursion limit, a tree this deep can be flattened, saved and copied.
MAX_DEPTH = 250


@stored_as("shape_chain")
class Chain(Recipe):
    """A deep tree, cut into `links`. In each link, a `Previous` stands for the link before."""

    links: tuple[Shape, ...]

    def _leading_axes(self) -> tuple[int, ...]:
        return self.links[-1]._batch_shape

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(has_previous=False)

    def _prepared(self) -> Shape:
        raise too_deep()


@stored_as("previous_link")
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
    """Decorate `build`, which puts a node over its shape arguments, to chain a deep result."""

    @functools.wraps(build)
    def flat(*arguments: Any) -> Shape:
        depths = [x._depth if isinstance(x, Shape) else 0 for x in arguments]
        if max(depths, default=0) < MAX_DEPTH:
            return build(*arguments)
        deepest = depths.index(max(depths))
        deep = arguments[deepest]
        links = deep.links if isinstance(deep, Chain) else (deep,)
        if links[-1]._depth >= MAX_DEPTH:
            links += (unchecked(Previous, deep._batch_shape),)
        last = build(*arguments[:deepest], links[-1], *arguments[deepest + 1 :])
        return unchecked(Chain, (*links[:-1], last))

    return flat


@chained
def node_over(kind: type[Shape], *fields: Any) -> Shape:
    """A node of that `kind`, over the shapes among its fields."""
    return unchecked(kind, *fields)


def wrapped(kind: type[Shape], shape: Shape, name: str, value: Array, rank: int = 0) -> Shape:
    """A node of that `kind` over `shape`, with one parameter, which the user calls `name`."""
    broadcast_batches(shape=shape._batch_shape, **{name: value.shape[: value.ndim - rank]})
    return node_over(kind, shape, value)


@contextlib.contextmanager
def recursion_guard() -> Iterator[None]:
    """Turn a `RecursionError` from walking a shape into an error that says what to do."""
    try:
        yield
    except RecursionError:
        raise too_deep() from None
