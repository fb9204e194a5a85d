"""Shapes with flat faces. Mirrors fold space onto one face, so the distances are exact."""

import functools
import itertools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, count, floats, is_traced, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector, dot, length
from arraygfx._jax.kernels import fast_max, fast_min
from arraygfx.sdf._shapes.curved import column
from arraygfx.sdf._shapes.distances import (
    MIN_LENGTH,
    convex,
    corner,
    hypot,
    reflected,
    slant,
    trapezoid,
)
from arraygfx.sdf._shapes.primitives import centered_box, from_arguments
from arraygfx.sdf._shapes.shape import Boxes, Primitive, Sample, Shape, parameter, static

_GOLDEN = (1 + math.sqrt(5)) / 2


def _signed_cycles(*corner: float) -> list[np.ndarray]:
    """`corner`, with every choice of signs and in every cyclic order."""
    signed = itertools.product(*({x, -x} for x in corner))
    return [np.roll(point, shift) for point in sorted(signed) for shift in range(3)]


# Each solid's vertices, and how many turns of its three mirrors bring any point to one face.
PLATONIC: dict[str, tuple[list, int]] = {
    "tetrahedron": (
        [(0, 3, 0), (0, -1, -(8**0.5)), (6**0.5, -1, 2**0.5), (-(6**0.5), -1, 2**0.5)],
        2,
    ),
    "octahedron": (_signed_cycles(1, 0, 0), 3),
    "dodecahedron": (_signed_cycles(1, 1, 1) + _signed_cycles(0, 1 / _GOLDEN, _GOLDEN), 5),
    "icosahedron": (_signed_cycles(0, 1, _GOLDEN), 5),
}


class _Flag(NamedTuple):
    """A vertex, an edge from it and a face on that, of a regular solid with radius 1."""

    frame: np.ndarray  # rows: across the edge towards the face, along the edge, and out through it
    # The rest are in that frame, where x = 0 and y = 0 are mirrors.
    mirror: np.ndarray  # the normal of the third, through the vertex and the face's centre
    face: np.ndarray  # rows: the face's normal, the way across it to the edge, and along the edge
    vertex: np.ndarray  # along those rows
    box: np.ndarray


@functools.cache
def _flag(kind: str) -> _Flag:
    def unit(v: np.ndarray) -> np.ndarray:
        return v / np.linalg.norm(v, axis=-1, keepdims=True)

    vertices = unit(np.unique(np.array(PLATONIC[kind][0], float), axis=0))
    vertex, cosines = vertices[0], vertices[1:] @ vertices[0]
    other, *rest = vertices[1:][np.isclose(cosines, cosines.max())]
    normal = unit(np.cross(other - vertex, max(rest, key=other.dot) - vertex))
    normal *= np.sign(normal @ vertex)
    out = unit(vertex + other)
    frame = np.stack([unit(normal - (normal @ out) * out), unit(vertex - other), out])
    sin, _, cos = frame @ normal
    mirror = unit(np.cross(frame @ normal, frame @ vertex))
    face = np.array([[sin, 0, cos], [-cos, 0, sin], [0, 1, 0]])
    box = np.stack([vertices.min(0), vertices.max(0)])
    return _Flag(frame, mirror, face, face @ frame @ vertex, box)


@stored_as("sdf.platonic")
class Platonic(Shape):
    radius: Float[Array, "..."] = parameter()
    kind: str = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        frame, mirror, face, vertex, _ = map(jnp.asarray, _flag(self.kind))
        point, radius = dot(frame, point[None]), fast_max(self.radius, 0)
        for _ in range(PLATONIC[self.kind][1]):
            point = reflected(jnp.append(jnp.abs(point[:2]), point[2:]), mirror)
        above, *past = dot(face, point[None]) - radius * vertex
        return Sample(convex(above, hypot(above, *(fast_max(x, 0) for x in past)), radius))

    def _boxes(self, level: Scalar) -> Boxes:
        box = fast_max(self.radius, 0) * jnp.asarray(_flag(self.kind).box[None])
        return box + centered_box(level)


@stored_as("sdf.prism")
class Prism(Shape):
    radius: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()
    sides: int = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self._polygonal._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self._polygonal._boxes(level)

    @property
    def _polygonal(self) -> "Polygonal":
        wedge = math.pi / self.sides
        halves = wedge * 2.0 ** np.arange((self.sides - 1).bit_length())[::-1]
        angles = (2 * np.arange(self.sides) + 1) * wedge
        mirrors = np.stack([np.sin(halves), -np.cos(halves)], axis=-1)
        reach = np.array([np.sin(angles).max(), np.cos(angles).min()])
        return unchecked(Polygonal, self.radius, self.height, reach, mirrors)


class Polygonal(Shape):
    """A prism whose sides are given by numbers, for a radius of 1."""

    radius: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()
    reach: Float[Array, "2"] = parameter(1)  # its highest x, and its lowest z
    # Each halves the angle from +z that a point may be at, down to half a side's. Zeros do nothing.
    mirrors: Float[Array, "mirrors 2"] = parameter(2)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        flat = jnp.stack([point[2], jnp.abs(point[0])])
        for mirror in self.mirrors:
            flat = reflected(flat, jnp.asarray(mirror))
        radius, (sin, minus_cos) = fast_max(self.radius, 0), self.mirrors[-1]
        across, along = flat - radius * jnp.array([-minus_cos, sin])
        polygon = convex(across, hypot(across, fast_max(along, 0)), radius)
        return Sample(corner(jnp.stack([polygon, jnp.abs(point[1]) - self.height / 2]), radius))

    def _boxes(self, level: Scalar) -> Boxes:
        (side, back), front = self.reach, -self.mirrors[-1, 1]
        polygon = fast_max(self.radius, 0) * jnp.array([[[-side, 0, back], [side, 0, front]]])
        return polygon + column(jnp.zeros(()), self.height, level)


@stored_as("sdf.pyramid")
class Pyramid(Primitive):
    base: Float[Array, "..."] = parameter()
    height: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        half, height = fast_max(self.base / 2, 0), fast_max(self.height, MIN_LENGTH)
        flat, tip = jnp.abs(point[::2]), jnp.zeros_like(half)
        is_x = flat[0] > flat[1]
        out, aside = jnp.where(is_x, flat, flat[::-1])
        (across, up), side = slant(jnp.stack([out, point[1]]), half, tip, height)
        below = -point[1] - height / 2
        to_face = hypot(across, fast_max(trapezoid(jnp.stack([aside, up]), half, tip, side), 0))
        to_base = length(jnp.append(fast_max(flat - half, 0), below))
        return Sample(convex(fast_max(across, below), fast_min(to_face, to_base), side))

    def _boxes(self, level: Scalar) -> Boxes:
        return column(self.base / 2, self.height, level)


@stored_as("sdf.box_frame")
class BoxFrame(Primitive):
    size: Float[Array, "... 3"] = parameter(1)
    thickness: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        beyond, size = jnp.abs(point) - self.size / 2, jnp.abs(self.size).max()
        beside = fast_max(beyond, -beyond - self.thickness)
        bars = (corner(jnp.where(along, beyond, beside), size) for along in np.eye(3, dtype=bool))
        return Sample(functools.reduce(fast_min, bars))

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(self.size / 2 + level)


@stored_as("sdf.slab")
class Slab(Shape):
    x0: Float[Array, "..."] | None = parameter()
    x1: Float[Array, "..."] | None = parameter()
    y0: Float[Array, "..."] | None = parameter()
    y1: Float[Array, "..."] | None = parameter()
    z0: Float[Array, "..."] | None = parameter()
    z1: Float[Array, "..."] | None = parameter()

    @property
    def _corners(self) -> Float[Array, "2 3"]:
        sides = (-jnp.inf, self.x0, self.y0, self.z0), (jnp.inf, self.x1, self.y1, self.z1)
        return jnp.array([[end if x is None else x for x in values] for end, *values in sides])

    def _sample(self, point: Vector, painted: bool) -> Sample:
        low, high = corners = self._corners
        size = jnp.where(jnp.isfinite(corners), jnp.abs(corners), 0).max()
        # Its sides may all pass through the origin, so the point also sets its scale.
        return Sample(corner(fast_max(low - point, point - high), size + jnp.abs(point).max()))

    def _boxes(self, level: Scalar) -> Boxes:
        return self._corners[None] + centered_box(level)


def tetrahedron(radius: Numbers = 1) -> Shape:
    """A regular tetrahedron with its vertices `radius` from the origin, and one straight up."""
    return Platonic(leaf(radius, "radius"), "tetrahedron")


def octahedron(radius: Numbers = 1) -> Shape:
    """A regular octahedron with its vertices on the axes, `radius` from the origin."""
    return Platonic(leaf(radius, "radius"), "octahedron")


def dodecahedron(radius: Numbers = 1) -> Shape:
    """A regular dodecahedron with its vertices `radius` from the origin, and an edge on top."""
    return Platonic(leaf(radius, "radius"), "dodecahedron")


def icosahedron(radius: Numbers = 1) -> Shape:
    """A regular icosahedron with its vertices `radius` from the origin, and an edge on top."""
    return Platonic(leaf(radius, "radius"), "icosahedron")


def prism(sides: int, radius: Numbers, height: Numbers) -> Shape:
    """A regular prism around the y axis. `radius` is to its corners, and one side faces +z."""
    node = functools.partial(Prism, sides=count(sides, "sides", least=3))
    return from_arguments(node, radius=radius, height=height)


def pyramid(base: Numbers, height: Numbers) -> Shape:
    """A pyramid on a square of side `base` at y = `-height / 2`, with its tip at `height / 2`."""
    return from_arguments(Pyramid, base=base, height=height)


def box_frame(size: Numbers, thickness: Numbers) -> Shape:
    """The twelve edges of a box of whole edge lengths `size`, as square bars that lie within it."""
    return from_arguments(BoxFrame, size=size, thickness=thickness)


def slab(
    *,
    x0: Numbers = None,
    x1: Numbers = None,
    y0: Numbers = None,
    y1: Numbers = None,
    z0: Numbers = None,
    z1: Numbers = None,
) -> Shape:
    """All of space from `x0` to `x1`, `y0` to `y1` and `z0` to `z1`. None is no end that way."""
    sides = {"x0": x0, "x1": x1, "y0": y0, "y1": y1, "z0": z0, "z1": z1}
    limits = {name: side for name, side in sides.items() if side is not None}
    if not limits:
        raise ValueError(f"slab needs at least one of {', '.join(sides)}")
    shape = from_arguments(functools.partial(Slab, **dict.fromkeys(sides)), **limits)
    for low, high in ("x0", "x1"), ("y0", "y1"), ("z0", "z1"):
        is_known = low in limits and high in limits and not is_traced((limits[low], limits[high]))
        if is_known and (floats(limits[low], low) > floats(limits[high], high)).any():
            raise ValueError(f"{low} must be at most {high}, got {limits[low]} and {limits[high]}")
    return shape
