"""Volume rendering of a distance field (NeuS, Wang et al. 2021): a surface blurred into a haze.

With Φ(x) = sigmoid(sharpness x), a ray loses the share of its light by which Φ(field) falls. So one
that comes within d of a surface is 1 - Φ(d) opaque, which has a derivative at any distance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    coordinates,
    corners,
    count,
    is_traced,
    positive,
)
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.vectors import Scalar, Vector, unit
from arraygfx._jax.kernels import clamp, fast_max, fusion_barrier
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.march import Beams
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.primitives import custom
from arraygfx.sdf._shapes.shape import Shape, distance, hull
from arraygfx.sdf._shapes.surface import term

AlongRays = Float[Array, "samples rays"]

# The haze ends this many of its widths from the surface, where it is e^-12 opaque.
_REACH = 12
# Probes see a sharpness of at most this over their spacing, so that they notice a thin part.
_PROBE_SHARPNESS = 4
# Added to a divisor that can be 0, as Φ is deep inside.
_TINY = 1e-6
_LEAST = 1e-30  # for divisors that carry no gradient, and may be truly small


class SoftHits(NamedTuple):
    """What `soft_render` finds. The first three are sums by `weights`, so a miss counts as 0."""

    color: Float[Array, "*rays 4"]  # unlit sRGB, with premultiplied alpha
    depth: Float[Array, "*rays"]  # along the ray, in world units
    normal: Float[Array, "*rays 3"]  # in world axes
    points: Float[Array, "*rays samples 3"]  # in order along the ray
    weights: Float[Array, "*rays samples"]  # the share of the ray that stops at each point


def opacity(distances: AlongRays, sharpness: Array) -> AlongRays:
    """The share of a ray that has stopped by each sample, given the field there."""
    inside = jax.nn.sigmoid(-sharpness * distances)  # 1 - Φ, which is precise in empty space

    def section(state: tuple[Array, Array], after: Array) -> tuple[tuple[Array, Array], Array]:
        stopped, before = state
        alpha = fast_max(after - before, 0) / (1 - before + _TINY)
        stopped += (1 - stopped) * alpha
        return (stopped, after), stopped

    return lax.scan(section, (jnp.zeros_like(inside[0]),) * 2, inside)[1]


def weights_of(distances: AlongRays, sharpness: Array) -> AlongRays:
    """What stops between two samples does so where the field is nearest 0. They share it."""
    stopped = opacity(distances, sharpness)
    before, after = (fast_max(sharpness * x, 0) for x in (distances[:-1], -distances[1:]))
    crossing = before / (before + after + _TINY)
    by_each = stopped[1:] - crossing * jnp.diff(stopped, axis=0)
    return jnp.diff(jnp.concatenate([by_each, stopped[-1:]]), axis=0, prepend=0)


def _quantiles(stopped: AlongRays, how_many: int) -> AlongRays:
    """The fractional indices at which the opacity passes even shares of its total."""
    shares = (jnp.arange(how_many)[:, None] + 0.5) / how_many * stopped[-1]

    def section(passed: Array, ends: tuple[Array, Array]) -> tuple[Array, None]:
        before, after = ends
        return passed + clamp((shares - before) / (after - before + _LEAST), 0, 1), None

    return lax.scan(section, jnp.zeros_like(shares), (stopped[:-1], stopped[1:]))[0]


def _minimum(distances: AlongRays) -> Float[Array, "1 rays"]:
    """The fractional index at which the field is least, from a parabola through three values."""
    lowest, last = distances.argmin(0)[None], len(distances) - 1
    a, b, c = jnp.take_along_axis(distances, (lowest + jnp.arange(-1, 2)[:, None]).clip(0, last), 0)
    return (lowest + (a - c) / (2 * ((a - b) + (c - b)) + _LEAST)).clip(0, last)


def _important(distances: AlongRays, sharpness: Array, samples: int) -> AlongRays:
    """Where to sample, in order: where the ray stops, and at the minimum that decides its alpha."""
    places = _quantiles(opacity(distances, sharpness), samples - 1)
    fences = jnp.pad(places, ((1, 1), (0, 0)), constant_values=(0, len(distances)))
    return jnp.clip(_minimum(distances), fences[:-1], fences[1:])  # which inserts it


@bounded_jit
def _soft_render(
    shape: Shape, rays: tuple[Array, Array], sharpness: Scalar, box: Array | None, *counts: int
) -> SoftHits:
    shape, (probes, samples), sharpness = prepared(shape), counts, fast_max(sharpness, _TINY)
    origins, directions = jnp.broadcast_arrays(rays[0], unit(rays[1]))
    ray_axes = origins.shape[:-1]
    origins, directions = origins.reshape(-1, 3).T, directions.reshape(-1, 3).T
    box = hull(shape._boxes(_REACH / sharpness)) if box is None else box

    def along(function: Callable[[Vector], Any], t: AlongRays) -> tuple[Array, Any]:
        points = fusion_barrier(origins[:, None] + t * directions[:, None])
        found = vmap_stage(function, points.reshape(3, -1))
        return points, jax.tree.map(lambda x: x.reshape(*x.shape[:-1], *t.shape), found)

    def surface(point: Vector) -> tuple[Scalar, Vector, Array]:
        value, gradient = jax.value_and_grad(lambda p: distance(shape, p))(point)
        color = term(shape._sample(point, painted=True).surface, "color")
        return value, unit(fusion_barrier(gradient)), jnp.append(color, 1)

    near, far = lax.stop_gradient(Beams.of(origins, directions, jnp.inf, 0).through(box))
    misses = near >= far
    near, spacing = jnp.where(misses, 0, jnp.stack([near, (far - near) / (probes - 1)]))
    _, probed = along(lambda p: distance(shape, p), near + spacing * jnp.arange(probes)[:, None])
    coarse = jnp.minimum(sharpness, _PROBE_SHARPNESS / spacing)
    t = fusion_barrier(near + spacing * _important(*lax.stop_gradient((probed, coarse)), samples))

    points, (distances, normals, colors) = along(surface, t)
    weights = jnp.where(misses, 0, weights_of(distances, sharpness))
    weights = fusion_barrier(weights + jnp.where(jnp.isfinite(box).all(), 0, jnp.nan))
    found = *((weights * x).sum(-2) for x in (colors, t, normals)), points, weights
    return SoftHits(*(x.T.reshape(ray_axes + x.T.shape[1:]) for x in found))


def soft_render(
    field: Shape | Callable[[Vector], Scalar],
    origins: Numbers,
    directions: Numbers,
    *,
    sharpness: Numbers,
    bounds: Numbers = None,
    probes: int = 64,
    samples: int = 16,
) -> SoftHits:
    """What any rays see of a field whose surface is blurred, with gradients in empty space too.

    The paint is shown unlit and opaque. To shade it another way, sum your own colours at the
    result's `points` by its `weights`.

    Args:
        field: a shape, or a function from a point to a signed distance.
        origins, directions: `[..., 3]`, which broadcast together.
        sharpness: one over the width of the blur, in world units. Raise it as a fit goes on.
        bounds: the lowest and highest corner of the box in which rays look. By default, the
            shape's own. One that has none is an error, or under `jit` gives NaN.
        probes: how many evenly spaced points of a ray find the surface. They carry no gradient.
        samples: how many points near the surface make up the result.
    """
    if not callable(field):
        raise TypeError(f"field must be a shape or a function, got {type(field).__name__}")
    shape = field if isinstance(field, Shape) else custom(field)
    rays = coordinates(origins, "origins", 3), coordinates(directions, "directions", 3)
    broadcast_batches(origins=rays[0].shape[:-1], directions=rays[1].shape[:-1])
    counts = count(probes, "probes", least=3), count(samples, "samples", least=2)
    box = None if bounds is None else corners(bounds, "bounds")
    with recursion_guard():
        if box is None and not is_traced(own := shape.bounds) and not np.isfinite(own).all():
            raise ValueError("bounds must be given for a field that has no end, or none of its own")
        return _soft_render(shape, rays, positive(sharpness, "sharpness"), box, *counts)
