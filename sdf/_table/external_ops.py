"""The interpreter's branches for external fields and textured materials.

A jet is a value followed by its directional derivatives in world space.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fusion_barrier
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.implicit import value_and_gradient
from arraygfx.sdf._marching.march import PerRay
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.shape import Shape, distance
from arraygfx.sdf._shapes.surface import term
from arraygfx.sdf._table.externals import Externals
from arraygfx.sdf._table.kinds import EXTERNAL, KINDS, TEXTURED
from arraygfx.sdf._table.rows import Row

Jet = Float[Array, "slots *rays"]

# Keeps a normal defined where an operator flattens space, as `elongate` does.
_DAMPING = 1e-7


def _with_external(externals: Externals, numbers: Array, use: Callable[[Shape], Any]) -> Any:
    row: Any = KINDS[EXTERNAL.kind].of(Row.of(numbers).params)
    shapes = [externals.outline(fusion_barrier(row.part))] if externals.pool else []
    branches = [functools.partial(use, shape) for shape in (*shapes, *externals.fields)]
    return lax.switch(row.number.astype(jnp.int32) - (not externals.pool), branches)


def external_value(externals: Externals, numbers: Array, *inputs: PerRay) -> PerRay:
    point = fusion_barrier(inputs[:3])

    def field(shape: Shape) -> PerRay:
        return vmap_stage(lambda *xyz: _distance(shape, jnp.stack(xyz)), *point)

    return _with_external(externals, numbers, field)


def _distance(shape: Shape, point: Vector) -> Scalar:
    return distance(shape, point).astype(point.dtype)


def external_jet(externals: Externals, numbers: Array, point: list[Jet]) -> Jet:
    def field(shape: Shape) -> Any:
        def both(*xyz: Scalar) -> tuple[Scalar, list[Scalar]]:
            value, slope = value_and_gradient(functools.partial(_distance, shape), jnp.stack(xyz))
            return value, list(slope)

        return vmap_stage(both, *(x[0] for x in point))

    value, gradient = _with_external(externals, numbers, field)
    slopes = sum(rate[None] * x[1:] for rate, x in zip(gradient, point, strict=True))
    return jnp.concatenate([value[None], slopes])


def textured(
    externals: Externals,
    terms: tuple[str, ...],
    is_textured: Bool[Array, ""],
    numbers: Array,
    point: list[Jet],
    own: Float[Array, "channels 1"],
    field: Jet,
) -> tuple[Float[Array, "channels rays"], Jet]:
    """A row's surface (`own` unless textured); and its jet, with bumps in its last slopes."""

    def one(material: Material, point: Float[Array, "3 4"], field: Jet) -> tuple[Array, Jet]:
        def at(where: Vector) -> Any:
            return material._at(where, lambda: _normal(point[:, 1:], field[1:4]))

        if material.bump is not None:
            tilt = dot(point[:, 1:].T, jax.jacfwd(lambda x: at(x)[1])(point[:, 0])[None])
            field = jnp.concatenate([field[:4], field[4:] - tilt[: len(field) - 4]])
        surface, _ = at(point[:, 0])
        return jnp.hstack([term(surface, name) for name in terms]).astype(field.dtype), field

    def branch(material: Material) -> Any:
        jets = jnp.stack([x[:4] for x in point])
        return vmap_stage(functools.partial(one, material), jets, field)

    def untextured() -> Any:
        return jnp.broadcast_to(own, (len(own), field.shape[1])), field

    row: Any = KINDS[TEXTURED.kind].of(Row.of(numbers).params, None)  # type: ignore[arg-type]
    branches: list[Any] = [untextured, *(functools.partial(branch, x) for x in externals.materials)]
    return lax.switch(jnp.where(is_textured, row.number, 0).astype(jnp.int32), branches)


def _normal(jacobian: Float[Array, "3 3"], gradient: Vector) -> Vector:
    """The local direction g for which `jacobian.T @ g` is the world-space `gradient`."""
    jacobian = fusion_barrier(jacobian / jnp.abs(jacobian).max())
    a, b, c = dot(jacobian[:, None], jacobian[None]) + _DAMPING * jnp.eye(3)
    adjugate = jnp.stack([jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)])
    scaled = dot(adjugate, dot(jacobian, unit(gradient)[None])[None])
    return unit(fusion_barrier(scaled / (jnp.abs(scaled).max() + 1e-30)))
