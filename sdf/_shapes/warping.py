"""Space warped by a user's function, which gives the point at which a shape is read."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, floats, is_traced, positive
from arraygfx._base.registry import stored_as
from arraygfx._compiling.programs import program
from arraygfx._core.functions import call_with_params, closure_convert, with_parameters
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fast_max
from arraygfx._jax.staging import array_spec
from arraygfx.sdf._shapes.booleans import Intersection
from arraygfx.sdf._shapes.chain import node_over
from arraygfx.sdf._shapes.operators import Gain
from arraygfx.sdf._shapes.polyhedra import Slab
from arraygfx.sdf._shapes.primitives import centered_box, optional_box
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Distortion,
    Recipe,
    Sample,
    Shape,
    shape_method,
)


@stored_as("sdf.point_map")
class PointMap(eqx.Module):
    function: Callable[..., Vector] = eqx.field(static=True)
    params: tuple[Any, ...]

    def __call__(self, point: Vector) -> Vector:
        value = call_with_params(self.function, point, self.params)
        value = jnp.asarray(value) if isinstance(value, tuple | list) else value
        if not eqx.is_array(value) or value.shape != (3,):
            got = f"shape {value.shape}" if eqx.is_array(value) else type(value).__name__
            raise ValueError(f"function must return a point of shape (3,), got {got}")
        return jnp.asarray(value, point.dtype)


@stored_as("sdf.warp")
class Warp(Recipe):
    shape: Shape
    mapping: PointMap
    # These describe that function and are not parameters of it, so a fit must not move them.
    box: Float[Array, "2 3"] | None
    lipschitz: Scalar

    @property
    def _gain(self) -> Scalar:
        return _limits(self.box, self.lipschitz)[1]

    def _prepared(self) -> Shape:
        mapping = PointMap(*closure_convert(lambda p: self.mapping(p), array_spec(3)))
        return self._limited(unchecked(_Mapped, self.shape, mapping))

    def _limited(self, mapped: Shape) -> Shape:
        """The `mapped` shape, cut to the box and with its field divided."""
        sides, gain = _limits(self.box, self.lipschitz)
        cut = unchecked(Intersection, mapped, unchecked(Slab, *sides), None) if sides else mapped
        return unchecked(Gain, cut, gain)

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return of_parts._replace(is_divided=True)


@program
def _limits(box: Float[Array, "2 3"] | None, lipschitz: Scalar) -> tuple[list[Scalar], Scalar]:
    """The sides of the box, as a slab's; and a gain, which must not steepen that slab's field."""
    sides = [] if box is None else [*box.T.ravel()]
    return lax.stop_gradient((sides, 1 / fast_max(lipschitz, 1)))


class _Mapped(Shape):
    shape: Shape
    mapping: PointMap

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return self.shape._sample(self.mapping(point), painted)

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(jnp.inf)


@shape_method
def warp(
    shape: Shape,
    function: Callable[..., Vector],
    params: tuple[Any, ...],
    lipschitz: Numbers,
    bounds: Numbers,
) -> Shape:
    box = optional_box(bounds)
    if box is not None and not is_traced(bounds):
        low, high = corners = floats(bounds, "bounds")
        if not (low < high).all():
            raise ValueError(f"bounds must have the lowest corner first, got {corners.tolist()}")
    mapping = PointMap(*with_parameters(function, params))
    return node_over(Warp, shape, mapping, box, positive(lipschitz, "lipschitz"))
