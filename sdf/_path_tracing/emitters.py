"""Finds the glowing parts of a shape, and gives each a proxy: a ball or a box that holds it.

A light ray is aimed at a proxy, and takes the emission of whatever it really hits. So any field can
be a light, and a loose proxy, or none, adds only noise.
"""

import functools
from collections.abc import Generator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype
from arraygfx._core.color import linear_light
from arraygfx._core.nodes import trampoline, unchecked
from arraygfx._core.transform import inverse_in_space
from arraygfx._core.vectors import dot
from arraygfx._jax.kernels import fast_max
from arraygfx._jax.loops import iota
from arraygfx.sdf._shapes.affine import LinearMap
from arraygfx.sdf._shapes.booleans import Difference, Union, boxes_where, is_finite
from arraygfx.sdf._shapes.chain import Chain, Previous
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.distances import MIN_LENGTH
from arraygfx.sdf._shapes.operators import RotationMatrix, Scale, Stretch, Translate, nonzero
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.primitives import Sphere
from arraygfx.sdf._shapes.shape import Shape

# The capacity of a table of proxies is a power of this, so that scenes share a program.
_CAPACITY = 8


class Proxies(NamedTuple):
    """Affine images of the unit ball, or of the cube from -1 to 1."""

    center: Float[Array, "*proxies 3"]
    outwards: Float[Array, "*proxies 3 3"]
    inwards: Float[Array, "*proxies 3 3"]
    volume: Float[Array, "*proxies"]  # the factor by which `outwards` scales one
    is_ball: Float[Array, "*proxies"]
    radiance: Float[Array, "*proxies"]  # an estimate; 0 for a proxy that is not to be sampled


def glowing_part(shape: Shape) -> Shape | None:
    """`shape` without the parts that have no emission, as far as they can be taken out."""

    def visit(node: Shape, earlier: tuple[Shape, ...]) -> Generator[Any, Any, Shape | None]:
        if isinstance(node, Chain | Previous):
            links = node.links if isinstance(node, Chain) else earlier
            return (yield visit(links[-1], links[:-1]))
        parts = []
        for part in [] if isinstance(node, Paint) else node._parts:
            parts.append((yield visit(part, earlier)))
        glowing = tuple(part for part in parts if part is not None)
        if not (glowing or (isinstance(node, Paint) and "emission" in node._terms)):
            return None
        if isinstance(node, Union):
            return unchecked(Union, glowing, None)
        if isinstance(node, Difference) and parts[0] is not None:
            return parts[0]
        if len(parts) == 1:
            return node._with_parts(list(glowing))
        return None if node._extent.distortion.has_previous else node

    return trampoline(visit(shape, ()))


def proxies_of(glowing: Shape, is_padded: bool) -> Proxies:
    """The proxies of a `glowing_part`. They move with its parameters."""
    center, outwards, is_ball, radiance = _frames(prepared(glowing), None)
    volume = jnp.abs(dot(outwards[:, 0], jnp.cross(outwards[:, 1], outwards[:, 2])))
    inwards = jax.vmap(inverse_in_space)(outwards)
    found = Proxies(center, outwards, inwards, volume, is_ball, lax.stop_gradient(radiance))
    count, capacity = len(center), _CAPACITY
    while capacity < count:
        capacity *= _CAPACITY
    if not is_padded or not count:
        return found
    padded = jax.tree.map(lambda x: x[jnp.minimum(iota(capacity), count - 1)], found)
    return padded._replace(radiance=jnp.where(iota(capacity) < count, padded.radiance, 0))


def no_proxies(is_padded: bool) -> Proxies:
    rows = _CAPACITY if is_padded else 0
    shapes = (3,), (3, 3), (3, 3), (), (), ()
    return Proxies._make(np.zeros((rows, *shape), float_dtype()) for shape in shapes)


def _frames(shape: Shape, radiance: Array | None) -> list[Array]:
    """Each proxy's centre, matrix, kind and radiance, for a prepared shape with no batch axes."""
    match shape:
        case Paint():
            return _frames(shape.shape, _radiance(shape) if radiance is None else radiance)
        case Union() if shape.shapes:
            members = (_member_frames(part, radiance) for part in shape.shapes)
            return [jnp.concatenate(column) for column in zip(*members, strict=True)]
        case Translate():
            center, *rest = _frames(shape.shape, radiance)
            return [center + shape.offset[None], *rest]
        case RotationMatrix() | LinearMap() | Scale() | Stretch():
            center, outwards, *rest = _frames(shape.shape, radiance)
            matrix = _matrix(shape)
            product = dot(matrix[None, :, None], outwards.mT[:, None])
            return [dot(matrix[None], center[:, None]), product, *rest]
    boxes = shape._boxes(jnp.zeros(()))
    exists = is_finite(boxes_where(boxes, is_finite(boxes)))
    low, high = jnp.where(exists[:, None, None], boxes, jnp.array([[[-1.0], [1]]])).swapaxes(0, 1)
    outwards = fast_max((high - low) / 2, MIN_LENGTH)[:, None] * jnp.eye(3)[None]
    radiance = _radiance(shape) if radiance is None else radiance
    is_ball = jnp.full(len(boxes), isinstance(shape, Sphere), boxes.dtype)
    return [
        (low + high) / 2,
        outwards,
        is_ball,
        jnp.where(exists & jnp.isfinite(radiance), radiance, 0),
    ]


def _member_frames(shape: Shape, radiance: Array | None) -> list[Array]:
    if not shape._batch_shape:
        return _frames(shape, radiance)
    rows, member_of = shape._in_rows(shape._batch_shape)
    frames = jax.vmap(lambda row: _frames(member_of(row), radiance))(rows)
    return [lax.collapse(column, 0, 2) for column in frames]


def _matrix(shape: RotationMatrix | LinearMap | Scale | Stretch) -> Float[Array, "3 3"]:
    if isinstance(shape, RotationMatrix | LinearMap):
        return shape.matrix
    factors = shape.factor if isinstance(shape, Scale) else shape.factors
    return jnp.diag(jnp.broadcast_to(nonzero(factors), (3,)))


def _radiance(shape: Shape) -> Array:
    """That of its brightest paint. A texture is taken as white."""
    nodes = jax.tree.leaves(shape, is_leaf=lambda node: isinstance(node, Paint))
    paints: list[Any] = [x for x in nodes if isinstance(x, Paint) and "emission" in x._terms]
    colors = [paint.color.emission for paint in paints]
    means = (linear_light(x).mean(-1).max() if hasattr(x, "shape") else 1.0 for x in colors)
    return functools.reduce(jnp.maximum, means, jnp.zeros(()))
