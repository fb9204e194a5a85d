"""A shape as GLSL, with a function for each of its nodes."""

import dataclasses
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array

from arraygfx._base.arguments import check_type, is_traced
from arraygfx._core.functions import call_first
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.staging import array_spec
from arraygfx._textures.texture import Texture
from arraygfx.sdf._glsl.functions import Translator
from arraygfx.sdf._glsl.shader import Shader
from arraygfx.sdf._glsl.text import AXES, identifier
from arraygfx.sdf._lights.sky import Surround
from arraygfx.sdf._lights.sources import Point
from arraygfx.sdf._shapes.booleans import union
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.dimensions import with_true_lengths
from arraygfx.sdf._shapes.primitives import Custom
from arraygfx.sdf._shapes.shape import Boxes, Recipe, Sample, Shape, distance, static
from arraygfx.sdf._shapes.warping import PointMap

# WebGL2 guarantees 224 vectors, and the rest of a shader needs some.
_MOST_UNIFORMS = 192
# Fields that state bounds on a shape, and so must not be adjustable.
_BOUND_FIELDS = {"amplitude", "box", "lipschitz"}


def _label(node: Any) -> str:
    """A node's name, as its user would know it."""
    if isinstance(node, Custom | PointMap):
        function = node.params[0] if node.function is call_first else node.function
        name = str(getattr(function, "__name__", type(function).__name__))
        return "custom" if name == "<lambda>" else identifier(name)
    kind = "lamp" if isinstance(node, Point) else getattr(node, "kind", None)
    return kind or identifier(re.sub("(?<=.)(?=[A-Z])", "_", type(node).__name__).lower())


def _parts(node: Any, kinds: Any) -> list[Any]:
    """The nearest nodes of `kinds` within `node`."""
    within = jax.tree.leaves(node, is_leaf=lambda x: x is not node and isinstance(x, kinds))
    return [x for x in within if x is not node and isinstance(x, kinds)]


class _Named(Shape):
    """A prepared node whose field is a `jit` called `name`, and so becomes a GLSL function."""

    node: Shape
    name: str = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        def field(p: Vector, shape: Shape) -> Sample:
            return shape._sample(p, painted)

        field.__name__ = self.name + "_painted" * painted
        # A loop over batch axes would unroll a bare `jit`, and lose its name.
        return jax.checkpoint(jax.jit(field))(point, self.node)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.node._boxes(level)


@jax.jit
def _prepare(node: Shape) -> Shape:
    return node._prepared()


def named(shape: Shape) -> Shape:
    """`shape`, prepared and with any batch as a union, with each node wrapped in `_Named`."""

    def visit(node: Any) -> Any:
        if not isinstance(node, Shape):
            return node
        inner = jax.tree.map(visit, node, is_leaf=lambda x: x is not node and isinstance(x, Shape))
        # As one `jit`, a recipe with constant inputs is folded in one step.
        ready = _prepare(inner) if isinstance(inner, Recipe) else inner._prepared()
        return _Named(ready, f"{'op' if _parts(node, Shape) else 'sd'}_{_label(node)}")

    return visit(with_true_lengths(union(shape) if shape._batch_shape else shape))


class Parameterized(NamedTuple):
    """A tree, some of whose leaves are uniforms."""

    uniforms: list[str]
    given: Callable[[list[Array]], Any]  # the tree, from their values

    @staticmethod
    def of(shader: Shader, tree: Any, *, uniforms: bool) -> "Parameterized":
        leaves, structure = jax.tree.flatten(tree)
        if is_traced(leaves):
            raise TypeError("a shader needs numbers, but got tracers: make it outside jit or grad")
        # An array that is used twice is one parameter.
        chosen: dict[int, str] = {}
        for name, leaf in _parameters(tree) if uniforms else ():
            if id(leaf) not in chosen and len(shader.declared) < _MOST_UNIFORMS:
                chosen[id(leaf)] = shader.uniform(name, leaf)

        def given(values: list[Array]) -> Any:
            by_id = dict(zip(chosen, values, strict=True))
            return jax.tree.unflatten(structure, [by_id.get(id(x), x) for x in leaves])

        return Parameterized(list(chosen.values()), given)


def _fields(node: Any) -> Iterable[tuple[str, Any]]:
    if not isinstance(node, Custom | PointMap):
        names = [x.name for x in dataclasses.fields(node) if x.name not in _BOUND_FIELDS]
        return ((name, getattr(node, name)) for name in names)
    # Only a Python function has argument names to read.
    function = node.function
    names = inspect.getargs(function.__code__).args if inspect.isfunction(function) else []
    return zip(itertools.chain(names[1:], itertools.repeat("params")), node.params, strict=False)


def _parameters(node: Any) -> Iterator[tuple[str, Array]]:
    """The named scalars and vectors of each node that has no larger array."""
    if isinstance(node, Texture | Surround):
        return
    if isinstance(node, tuple):
        yield from itertools.chain(*map(_parameters, node))
        return
    if isinstance(node, dict):
        yield from ((name, x) for name, x in node.items() if x is not None)
        return
    for part in _parts(node, eqx.Module):
        yield from _parameters(part)
    own = [
        (f"{_label(node)}_{name}_{jax.tree_util.keystr(path)}", x)
        for name, value in _fields(node)
        for path, x in jax.tree.leaves_with_path(value, lambda x: isinstance(x, eqx.Module))
        if eqx.is_inexact_array(x)
    ]
    small = [(name, x) for name, x in own if x.ndim < 2 and 0 < x.size <= len(AXES)]
    # Beside a larger array, a uniform would make every point repeat the node's preparation.
    if len(small) == len(own) or isinstance(node, Custom | PointMap):
        yield from ((name, x) for name, x in small if np.isfinite(x).all())


@recursion_guard()
def to_glsl(shape: Shape, *, uniforms: bool = False) -> str:
    """A shape's field as GLSL ES 3.00 functions, the last of which is `float map(vec3 p)`.

    It is translated from the JAX code, so `custom` fields work too. There is no `#version` line
    and no `main`, so that it can be pasted into a shader. An operation that GLSL lacks is a
    `ValueError` that names it.

    Args:
        uniforms: declare numbers and vectors as uniforms, each with its value in a comment.
            Larger arrays stay constants, as do all after the first 192.
    """
    check_type(shape, "shape", Shape, "a shape")
    check_type(uniforms, "uniforms", bool, "True or False")
    shader = Shader()
    variable = Parameterized.of(shader, shape, uniforms=uniforms)

    def field(values: list[Array], point: Vector) -> Scalar:
        return distance(named(variable.given(values)), point)

    Translator(shader).define("map", field, variable.uniforms, p=array_spec(3))
    return shader.text()
