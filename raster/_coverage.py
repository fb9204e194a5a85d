"""The definition of coverage: Gezira's formula (Dan Amelang, VPRI), per pixel and segment.

This is a complete rasterizer, and the reference that the fast one is tested against.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from arraygfx._base.arguments import Numbers, choice, leaf, one_vector
from arraygfx._base.jax_state import standard_promotion
from arraygfx._core.image import grid
from arraygfx._jax.kernels import fast_min
from arraygfx._paths.path import RULES

Point = Float[Array, "2"]


def area_to_right(height: Array, start_x: Array, end_x: Array) -> Array:
    """The signed area between a line inside the unit pixel and that pixel's right side."""
    return height * (1 - (start_x + end_x) / 2)


@standard_promotion()
def signed_area(a: Numbers, b: Numbers, corner: Numbers) -> Float[Array, ""]:
    """What the segment from `a` to `b` adds to the winding of the pixel at `corner`."""
    corner = one_vector(corner, "corner", 2)
    a, b = one_vector(a, "a", 2) - corner, one_vector(b, "b", 2) - corner
    # The times at which the segment meets each side of the pixel. A parallel side never clips it.
    sides = jnp.array([[0.0], [1.0]])
    times = jnp.where(a == b, sides, (sides - a) / jnp.where(a == b, 1, b - a))
    enter = jnp.clip(times.min(axis=0).max(), 0, 1)
    leave = jnp.clip(times.max(axis=0).min(), 0, 1)
    # Clamped to the pixel, the segment is three lines: along a side, across, and along a side.
    x, y = jnp.clip(jnp.stack([a, a + enter * (b - a), a + leave * (b - a), b]), 0, 1).T
    return area_to_right(jnp.diff(y), x[:-1], x[1:]).sum()


def covered(winding: Array, even_odd: Bool[Array, "..."] | bool) -> Array:
    """The fraction of a pixel that a fill rule counts as inside, given its mean winding number."""
    folded = winding - 2 * jnp.round(winding / 2)
    return fast_min(jnp.abs(jnp.where(even_odd, folded, winding)), 1)


def segment_coverage(
    segments: Numbers, width: int, height: int, *, rule: str = "nonzero"
) -> Float[Array, "height width"]:
    """The coverage of the closed outline `segments[n, 2, 2]`, straight from the definition.

    It costs pixels times segments. `coverage` gives the same result, fast.
    """
    segments = leaf(segments, "segments")
    if segments.shape[1:] != (2, 2):
        raise ValueError(f"segments must have shape [n, 2, 2], got {segments.shape}")

    def winding(corner: Point) -> Float[Array, ""]:
        return jax.vmap(signed_area, (0, 0, None))(segments[:, 0], segments[:, 1], corner).sum()

    corners = grid(width, height) - 0.5
    return covered(jax.vmap(jax.vmap(winding))(corners), choice(rule, "rule", RULES) == "evenodd")
