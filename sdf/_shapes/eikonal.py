"""The eikonal equation, |gradient| = 1, which makes a field a distance: a penalty, and a solver."""

import functools
import math

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from arraygfx._base.arguments import Numbers, check_type
from arraygfx._core.vectors import Scalar, Vector, length
from arraygfx.sdf._shapes.shape import Shape, gradient_at

NodeValues = Float[Array, "x y z"]

# Newton's method on a nearly straight function: this leaves under 1e-3 of a cell.
_NEWTON_STEPS = 3
# A slope this near 1 is left alone. Differences misjudge it by about as much where a surface bends,
# and correcting that at every step of a fit would wear the surface away.
_SLOPE_SLACK = 0.2


def eikonal(shape: Shape, points: Numbers) -> Scalar:
    """The mean of (|gradient| - 1)^2 at `points[..., 3]`. As a loss, it favours a distance."""
    check_type(shape, "shape", Shape, "a shape")
    slopes = shape._at(_slope, points)
    if not slopes.size:
        raise ValueError(f"points must not be empty, got shape {jnp.shape(points)}")
    return jnp.mean((slopes - 1) ** 2)


def _slope(shape: Shape, point: Vector) -> Scalar:
    return length(gradient_at(shape, point))


def redistanced(values: NodeValues, spacing: Vector, band: int | None) -> NodeValues:
    """Signed distances to where `values` changes sign, or `band` cells if that is less."""
    if band is None:
        cap, steps = length(spacing * jnp.array(values.shape)), sum(values.shape)
    else:
        # A step propagates distances one node along an axis, so a diagonal takes longest.
        cap, steps = band * spacing.min(), min(math.ceil(band * 3**0.5), sum(values.shape))
    beside, near = _beside_surface(values, spacing)

    def spread(_: Array, known: NodeValues) -> NodeValues:
        return jnp.where(beside, known, jnp.minimum(known, _upwind(known, spacing)))

    distances = lax.fori_loop(0, steps, spread, jnp.where(beside, near, cap))
    return jnp.where(jnp.isnan(values), values, jnp.where(values < 0, -distances, distances))


def _neighbors(grid: NodeValues, axis: int, reflect: bool = False) -> tuple[NodeValues, NodeValues]:
    """The node before and after each. Past the end, the last repeats or its slope goes on."""
    widths = [(int(i == axis),) * 2 for i in range(3)]
    mode = {"mode": "reflect", "reflect_type": "odd"} if reflect else {"mode": "edge"}
    padded = jnp.pad(grid, widths, **mode)
    return lax.slice_in_dim(padded, 0, -2, axis=axis), lax.slice_in_dim(padded, 2, None, axis=axis)


def _beside_surface(values: NodeValues, spacing: Vector) -> tuple[Bool[Array, "x y z"], NodeValues]:
    """Nodes with a neighbour of the other sign, and value over slope (Russo and Smereka 2000)."""
    central, across = [], jnp.zeros_like(values)
    for axis in range(3):
        before, after = _neighbors(values, axis, reflect=True)
        central.append((after - before) / (2 * spacing[axis]))
        for other in _neighbors(values, axis):
            slope = jnp.abs(other - values) / spacing[axis]
            across = jnp.maximum(across, jnp.where((other < 0) != (values < 0), slope, 0))
    # In a thin part the central difference vanishes, but the one across the surface does not.
    beside = across > 0
    slopes = jnp.where(beside, jnp.maximum(length(jnp.stack(central, axis=-1)), across), 0)
    # The surface stays between two nodes if both are divided alike, so neighbours share a slope.
    shared = _blurred(slopes) / jnp.where(beside, _blurred(beside.astype(values.dtype)), 1)
    shared = jnp.where(beside & (jnp.abs(shared - 1) > _SLOPE_SLACK), shared, 1)
    return beside, jnp.abs(values) / shared


def _blurred(grid: NodeValues) -> NodeValues:
    for axis in range(3):
        grid = (grid + sum(_neighbors(grid, axis))) / 3
    return grid


def _upwind(known: NodeValues, spacing: Vector) -> NodeValues:
    """Godunov's scheme: the value whose upwind gradient has length 1."""
    lower = [(jnp.minimum(*_neighbors(known, axis)), spacing[axis]) for axis in range(3)]
    value = functools.reduce(jnp.minimum, (neighbor + step for neighbor, step in lower))
    for _ in range(_NEWTON_STEPS):
        slopes = [jnp.maximum(value - neighbor, 0) / step for neighbor, step in lower]
        norm = jnp.sqrt(sum(slope**2 for slope in slopes))
        value -= (norm - 1) * norm / sum(s / step for s, step in zip(slopes, spacing, strict=True))
    return value
