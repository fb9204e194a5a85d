"""Cubic Beziers, in NumPy or in JAX. Their four control points are on the first axis."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import is_traced, leaf, namespace
from arraygfx._base.jax_state import standard_promotion
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.transform import ignore_float_errors
from arraygfx._paths.contours import Contours, curves_of

Points = Float[Any, "... 2"]
Cubics = Float[Any, "4 ... 2"]
Times = Float[Any, "..."]

# The derivative of a quotient has the square of its divisor, which float32 must hold.
_SMALLEST_DIVISOR = 1e-18


def numpy_or_jit(function: Callable[..., Any]) -> Callable[..., Array]:
    """Runs `function` in NumPy, which compiles nothing, unless an argument is traced."""
    compiled = bounded_jit(function)

    @functools.wraps(function)
    @standard_promotion()
    @ignore_float_errors
    def call(*args: Any) -> Array:
        if is_traced(args):
            return compiled(*args)
        known = (np.asarray(x, float) if eqx.is_inexact_array(x) else x for x in args)
        return leaf(function(*known), function.__name__)

    return call


def constant(x: Any) -> Any:
    """`x`, with no derivative."""
    return jax.tree.map(lambda array: lax.stop_gradient(array) if is_traced(array) else array, x)


def cross(a: Points, b: Points) -> Times:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def norm(v: Points) -> Times:
    """The length of `v`. At zero its derivative is zero."""
    xp, squared = namespace(v), v[..., 0] ** 2 + v[..., 1] ** 2
    return xp.where(squared == 0, 0, xp.sqrt(xp.where(squared == 0, 1, squared)))


def ratio(a: Any, b: Any, is_defined: Any) -> Any:
    """`a / b` where it `is_defined`. Elsewhere it is zero, and so is its derivative."""
    xp = namespace(a, b, is_defined)
    is_defined = is_defined & ~(xp.abs(b) < _SMALLEST_DIVISOR)
    return xp.where(is_defined, a / xp.where(is_defined, b, 1), 0)


def distances_to_segments(points: Points, a: Points, b: Points) -> Times:
    """From points to segments ab, which broadcast and may have no length. In NumPy only."""
    (x, y), (dx, dy) = ((p[..., 0] - a[..., 0], p[..., 1] - a[..., 1]) for p in (points, b))
    t = (x * dx + y * dy) / np.maximum(dx * dx + dy * dy, _SMALLEST_DIVISOR)
    t = np.minimum(np.maximum(t, 0), 1)
    return np.sqrt((x - t * dx) ** 2 + (y - t * dy) ** 2)


def elevated(controls: Float[Any, "4 ..."], degree: Any) -> Float[Any, "4 ..."]:
    """Curves of any degree as cubics, given each one's first two and last two control points."""
    start, after, before, end = controls
    # A cubic's inner points lie degree / 3 of the way along the end legs of any lower curve.
    reach = degree.astype(start.dtype) / 3
    inner = start + reach * (after - start), end + reach * (before - end)
    return namespace(controls).stack([start, *inner, end])


def cubics_of(points: Points, contours: Contours, *, filled: bool = False) -> Cubics:
    """A path's curves, as `[4, *paths, curves, 2]`. If `filled`, lines close its open contours."""
    curves = curves_of(contours, filled=filled)
    controls = namespace(points).moveaxis(points[..., curves.controls, :], -2, 0)
    return elevated(controls, curves.degrees[:, None])


def bernstein(t: Any) -> tuple[Any, Any, Any, Any]:
    return (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3


def position(cubics: Cubics, t: Times) -> Points:
    (w0, w1, w2, w3), (p0, p1, p2, p3) = bernstein(t[..., None]), cubics
    return w0 * p0 + w1 * p1 + w2 * p2 + w3 * p3


def hodograph(legs: Float[Any, "3 ..."], t: Any) -> Any:
    """The derivative at `t`, from `legs`, the differences of the control points."""
    first, middle, last = legs
    return 3 * ((1 - t) ** 2 * first + 2 * t * (1 - t) * middle + t**2 * last)


def velocity(cubics: Cubics, t: Times) -> Points:
    return hodograph(cubics[1:] - cubics[:-1], t[..., None])


def acceleration(cubics: Cubics, t: Times) -> Points:
    first, middle, last = cubics[1:] - cubics[:-1]
    return 6 * ((1 - t[..., None]) * (middle - first) + t[..., None] * (last - middle))


def turning_times(cubics: Cubics) -> Float[Any, "... 4"]:
    """Four times from 0 to 1, which include all those at which x or y turns back."""
    xp, (p0, p1, p2, p3) = namespace(cubics), constant(cubics)
    # The roots of a t² + 2 b t + c, in the form that is stable as a goes to zero.
    a, b, c = p3 - p0 + 3 * (p1 - p2), p0 - 2 * p1 + p2, p1 - p0
    q = -(b + xp.copysign(xp.sqrt(xp.maximum(b**2 - a * c, 0)), b))
    return xp.clip(xp.concatenate([ratio(q, a, a != 0), ratio(c, q, q != 0)], axis=-1), 0, 1)


def extreme_points(cubics: Float[Any, "4 *paths curves 2"]) -> Float[Any, "*paths n 2"]:
    """Points on the curves that have the same bounding box as the curves."""
    turns = position(cubics[..., None, :], turning_times(cubics))
    turns = turns.reshape(*turns.shape[:-3], 4 * turns.shape[-3], 2)
    return namespace(cubics).concatenate([cubics[0], cubics[3], turns], axis=-2)
