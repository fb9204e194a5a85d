"""The instruction set. Each kind of row runs a shape's own formula, with stubs for its children."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.registry import TYPES
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx.sdf._shapes import (
    curved,
    easing,
    operators,
    polyhedra,
    primitives,
    profile,
    repetition,
)
from arraygfx.sdf._shapes.shape import Boxes, Operator, Primitive, Sample, Shape
from arraygfx.sdf._shapes.twisting import Bend, Twist, Wound
from arraygfx.sdf._table.columns import MIRRORS, WIDTH, split_columns, width
from arraygfx.sdf._table.externals import ExternalField, Textured

Params = Float[Array, " width"]


class Identity(Operator):
    """The identity operator, for a row that only scales, offsets and combines a register."""

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(point, painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level)


class _Stub(Shape):
    """A stub for a child whose field or box is already known."""

    field: Callable[[Vector], Scalar] | None
    box: Float[Array, "2 3"] | None

    def _sample(self, point: Vector, painted: bool) -> Sample:
        assert self.field is not None
        return Sample(self.field(point))

    def _boxes(self, level: Scalar) -> Boxes:
        assert self.box is not None
        return self.box[None]


@dataclasses.dataclass(frozen=True, eq=False)
class RowKind:
    node: type[Shape]
    # The node's arrays, in the order that a row stores them, with defaults for any that are None.
    fields: dict[str, Any]
    statics: tuple[Any, ...] = ()
    children: int = 0
    moves_point: bool = False  # evaluates its child at another point, or changes its bounds
    changes_value: bool = True

    def of(self, params: Params, *children: Shape) -> Shape:
        return unchecked(
            self.node, *children, *split_columns(self.fields, params).values(), *self.statics
        )

    def value(self, params: Params, point: Vector, *operands: Scalar) -> Scalar:
        children = (unchecked(_Stub, lambda _, x=x: x, None) for x in operands[: self.children])
        return self.of(params, *children)._sample(point, False).distance

    def moved(self, params: Params, point: Vector) -> Vector:
        """The point at which the node evaluates its child."""
        asked = []

        def field(where: Vector) -> Scalar:
            asked.append(where)
            return jnp.zeros((), point.dtype)

        self.of(params, unchecked(_Stub, field, None))._sample(point, False)
        return asked[0]

    def box(self, params: Params, level: Scalar, inner: Any = None) -> Float[Array, "2 3"]:
        """The node's box, given its child's, `inner`. For a mirror, only the reflected half."""
        children = [unchecked(_Stub, None, inner)] * self.children
        return self.of(params, *children)._boxes(level)[-1]


def _kind(node: type[Shape], statics: tuple[Any, ...] = (), **options: Any) -> RowKind:
    """Each array is a scalar or a 3-vector, unless `options` has a default of another shape."""
    declared = dataclasses.fields(node)
    children = sum(field.type is Shape for field in declared)
    fields = {
        field.name: options.pop(field.name, _VECTOR if field.metadata.get("rank") else 0.0)
        for field in declared[children : len(declared) - len(statics)]
    }
    return RowKind(node, fields, statics, children, **options)


_VECTOR = np.zeros(3)
_warp = functools.partial(_kind, moves_point=True)

_COMMON = (
    _kind(Identity),
    _kind(primitives.Sphere),
    _kind(primitives.Box),
    _kind(primitives.Torus),
    _kind(primitives.Plane),
    _kind(curved.RoundedBox),
    _kind(curved.Ellipsoid),
    _kind(curved.Cylinder),
    _kind(curved.Cone),
    _kind(curved.Capsule),
    _kind(operators.Shell),
)
_EXTERNALS = (
    _kind(ExternalField, box=np.zeros((2, 3)), part=np.zeros(5)),
    _kind(Textured, ((),)),
    _kind(operators.Displace),
)
_PROFILES = (
    _kind(profile.Circle),
    _kind(profile.Rectangle, size=np.zeros(2)),
    _warp(profile.Revolve, changes_value=False),
    _warp(profile.Extrude),
)
_EASED = (
    *(_warp(easing.Sheared, (name,), changes_value=False) for name in easing.BEND_EASINGS),
    *(_kind(easing.Transition, (name,)) for name in easing.TRANSITION_EASINGS),
)
# New primitives are found automatically, and sorted so that import order does not matter.
_OTHER_PRIMITIVES = [
    _kind(node)
    for _, node in sorted(TYPES.items())
    if issubclass(node, Primitive) and all(node is not kind.node for kind in _COMMON)
]
KINDS = (
    *_COMMON,
    *_EXTERNALS,
    *_PROFILES,
    *(kind for kind in _OTHER_PRIMITIVES if width(kind.fields) <= WIDTH),
    *(_kind(polyhedra.Platonic, (name,)) for name in polyhedra.PLATONIC),
    _kind(polyhedra.Polygonal, reach=np.zeros(2), mirrors=np.zeros((MIRRORS, 2))),
    _kind(polyhedra.Slab, x0=-np.inf, x1=np.inf, y0=-np.inf, y1=np.inf, z0=-np.inf, z1=np.inf),
    _kind(operators.Morph),
    _kind(repetition.Layered, center=_VECTOR, half=_VECTOR),
    _warp(operators.Mirror, changes_value=False),
    _warp(operators.Elongate, changes_value=False),
    _warp(Wound, Twist._axes),
    _warp(Wound, Bend._axes),
    _warp(repetition.Window, spacing=_VECTOR, extent=np.zeros((2, 3)), counts=_VECTOR),
    *_EASED,
)
# Interpreters are compiled for these subsets. One with only the common kinds compiles far faster.
COMMON, EXTERNALS, PROFILES = ({*map(KINDS.index, x)} for x in (_COMMON, _EXTERNALS, _PROFILES))
# There is one of these for each easing, so only an interpreter that runs one has it.
EASED = {*map(KINDS.index, _EASED)}
USUAL = set(range(len(KINDS))) - EASED
KIND_INDEX = {(kind.node, kind.statics): i for i, kind in enumerate(KINDS)}
# The primitives whose field is a convex function, as the exact distance to a convex solid is.
CONVEX = {
    KIND_INDEX[node, ()]
    for node in (
        *(primitives.Sphere, primitives.Box, primitives.Plane),
        *(curved.RoundedBox, curved.Cylinder, curved.Cone, curved.Capsule, curved.Ellipsoid),
    )
}


class Operation(NamedTuple):
    """An opcode: computes a kind's value, or one coordinate of its child's point."""

    kind: int
    is_move: bool

    def __call__(self, params: Params, axis: Scalar, point: Vector, *operands: Scalar) -> Scalar:
        if not self.is_move:
            return KINDS[self.kind].value(params, point, *operands)
        x, y, z = KINDS[self.kind].moved(params, point)
        return jnp.where(axis == 0, x, jnp.where(axis == 1, y, z))


EXTERNAL, TEXTURED = (
    Operation(KIND_INDEX[x], False) for x in ((ExternalField, ()), (Textured, ((),)))
)
OPERATIONS = (
    *(Operation(i, False) for i, kind in enumerate(KINDS) if kind.changes_value),
    *(Operation(i, True) for i, kind in enumerate(KINDS) if kind.moves_point),
)
