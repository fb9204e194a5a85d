"""How a surface shares out the light along a ray: scattered, mirrored and refracted."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from arraygfx._core.color import saturate, to_linear
from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx.sdf._lights.lighting import lambert
from arraygfx.sdf._shapes.surface import Surface, term

# Under a square root, this keeps the slope finite at the critical angle.
_MIN_SQUARE = 1e-8
# Microfacets are at least this steep, so that a lamp, which is a point, still glints on glass.
_MIN_ALPHA = 0.015
# At this roughness and above, other shapes are too blurred to be mirrored.
_MAX_MIRROR_ROUGHNESS = 0.5


def refracted_cosine(cosine: Scalar, ratio: Scalar) -> Scalar:
    """Snell's law. `ratio` is the index on this side over the other's. Near 0 if none passes."""
    return jnp.sqrt(fast_max(1 - ratio**2 * (1 - cosine**2), _MIN_SQUARE))


def fresnel(cosine: Scalar, ratio: Scalar) -> Scalar:
    """The share of unpolarized light that is reflected: all of it, past the critical angle."""
    onwards = refracted_cosine(cosine, ratio)
    across = (ratio * cosine - onwards) / (ratio * cosine + onwards)
    within = (cosine - ratio * onwards) / (cosine + ratio * onwards)
    return jnp.where(ratio**2 * (1 - cosine**2) < 1, (across**2 + within**2) / 2, 1)


class Lobes(NamedTuple):
    scattered: Vector
    mirrored: Vector
    refracted: Vector


def lobe_weights(surface: Surface, cosine: Scalar, ratio: Scalar, side: Scalar | int) -> Lobes:
    color = fusion_barrier(to_linear(surface["color"]))
    if "gloss" not in surface:
        return Lobes(color, jnp.zeros(3), jnp.zeros(3))
    mirror, metal, clear = (term(surface, x) for x in ("mirror", "metalness", "transmission"))
    coat = fusion_barrier(surface["gloss"] * (mirror + (1 - mirror) * fresnel(cosine, ratio)))
    # Schlick's formula.
    on_metal = color + (1 - color) * (mirror + (1 - mirror) * (1 - cosine) ** 5)
    beneath = (1 - coat) * (1 - metal)
    return Lobes(
        beneath * (1 - clear) * color,
        (1 - metal) * coat + metal * on_metal,
        beneath * clear * jnp.where(side > 0, color, 1),
    )


class Scattering(NamedTuple):
    """What becomes of a ray at a surface."""

    shares: Lobes
    sharpness: Scalar  # how much of what is mirrored shows other shapes
    mirrored: Vector  # directions
    refracted: Vector


def scatter(
    surface: Surface, direction: Vector, normal: Vector, side: Scalar, bends: Array
) -> Scattering:
    """`normal` points out of the solid, and `side` is 1 for a ray outside it and -1 inside."""
    facing, clear = side * normal, term(surface, "transmission")
    cosine = fusion_barrier(saturate(-dot(direction, facing)))
    index, roughness = term(surface, "ior"), term(surface, "roughness")
    ratio = fusion_barrier(jnp.where((side < 0) & (clear > 0), index, 1 / index))
    # A rough surface's facets face the eye more than it does.
    of_facets = fusion_barrier(jnp.where(bends, cosine + (1 - cosine) * roughness * (1 - clear), 1))
    onwards = fusion_barrier(refracted_cosine(cosine, ratio))
    return Scattering(
        lobe_weights(surface, of_facets, jnp.where(bends, ratio, 1), side),
        fast_max(1 - roughness / _MAX_MIRROR_ROUGHNESS, 0) ** 2,
        unit(direction + 2 * cosine * facing),
        jnp.where(bends, unit(ratio * direction + (ratio * cosine - onwards) * facing), direction),
    )


def highlight(surface: Surface, direction: Vector, normal: Vector, towards: Vector) -> Vector:
    """The share of a source's light that facets mirror along a ray.

    They have Trowbridge and Reitz's distribution, and hide each other as in Smith's model.
    """
    half = fusion_barrier(unit(towards - direction))
    lit, seen = fusion_barrier([lambert(x, normal) for x in (towards, -direction)])
    aligned, cosine = fusion_barrier([saturate(dot(half, x)) for x in (normal, towards)])
    slope = (term(surface, "roughness") ** 2 + _MIN_ALPHA) ** 2
    density = slope / (aligned**2 * (slope - 1) + 1) ** 2
    unhidden = [1 / (c + jnp.sqrt(slope + (1 - slope) * c**2)) for c in (lit, seen)]
    amount = fusion_barrier(jnp.where(seen > 0, density * unhidden[0] * unhidden[1] * lit, 0))
    return amount * lobe_weights(surface, cosine, 1 / term(surface, "ior"), 1).mirrored


def shadow_transmission(surface: Surface, cosine: Scalar, side: Scalar) -> Vector:
    """The share of light that goes on through a surface, for a shadow, which does not bend."""
    opacity = term(surface, "opacity")
    if "transmission" not in surface:
        return jnp.full(3, 1 - opacity)
    return (
        1
        - opacity
        + opacity * lobe_weights(surface, cosine, 1 / term(surface, "ior"), side).refracted
    )


def beer_transmittance(surface: Surface, side: Scalar, distance: Scalar) -> Vector:
    """Beer's law, for a ray that has come so far to a surface."""
    if "absorption" not in surface:
        return jnp.ones(3)
    return jnp.exp(-surface["absorption"] * jnp.where(side < 0, distance, 0))
