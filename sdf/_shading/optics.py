"""How a surface divides the light along a ray: diffuse, mirrored and refracted."""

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
# Added to the GGX alpha, so that a point light still glints on polished glass.
_MIN_ALPHA = 0.015
# At this roughness and above, other shapes are too blurred to be mirrored.
_MAX_MIRROR_ROUGHNESS = 0.5


def refracted_cosine(cosine: Scalar, ratio: Scalar) -> Scalar:
    """Snell's law, for `ratio` = this side's index over the other's. Near 0 if none passes."""
    return jnp.sqrt(fast_max(1 - ratio**2 * (1 - cosine**2), _MIN_SQUARE))


def fresnel(cosine: Scalar, ratio: Scalar) -> Scalar:
    """The reflected fraction of unpolarised light: all of it, past the critical angle."""
    refracted = refracted_cosine(cosine, ratio)
    s = (ratio * cosine - refracted) / (ratio * cosine + refracted)
    p = (cosine - ratio * refracted) / (cosine + ratio * refracted)
    return jnp.where(ratio**2 * (1 - cosine**2) < 1, (s**2 + p**2) / 2, 1)


class Lobes(NamedTuple):
    diffuse: Vector
    mirrored: Vector
    refracted: Vector


def lobe_weights(surface: Surface, cosine: Scalar, ratio: Scalar, side: Scalar | int) -> Lobes:
    return split_light(fusion_barrier(to_linear(surface["color"])), surface, cosine, ratio, side)


def split_light(
    color: Vector, surface: Surface, cosine: Scalar, ratio: Scalar, side: Scalar | int
) -> Lobes:
    """`lobe_weights`, given the surface's `color` in linear light."""
    if "gloss" not in surface:
        return Lobes(color, jnp.zeros(3), jnp.zeros(3))
    mirror, metal, glass = (term(surface, x) for x in ("mirror", "metalness", "transmission"))
    coat = fusion_barrier(surface["gloss"] * (mirror + (1 - mirror) * fresnel(cosine, ratio)))
    # Schlick's formula.
    on_metal = color + (1 - color) * (mirror + (1 - mirror) * (1 - cosine) ** 5)
    beneath = (1 - coat) * (1 - metal)
    return Lobes(
        beneath * (1 - glass) * color,
        (1 - metal) * coat + metal * on_metal,
        beneath * glass * jnp.where(side > 0, color, 1),
    )


class Scattering(NamedTuple):
    """What becomes of a ray at a surface."""

    lobes: Lobes
    sharpness: Scalar  # the fraction of the mirrored light that shows other shapes
    mirrored: Vector  # directions
    refracted: Vector


def scatter(
    surface: Surface, direction: Vector, normal: Vector, side: Scalar, bends: Array
) -> Scattering:
    """`normal` points out of the solid, and `side` is 1 for a ray outside it and -1 inside."""
    facing, transmission = side * normal, term(surface, "transmission")
    cosine = fusion_barrier(saturate(-dot(direction, facing)))
    index, roughness = term(surface, "ior"), term(surface, "roughness")
    ratio = fusion_barrier(jnp.where((side < 0) & (transmission > 0), index, 1 / index))
    # A rough surface's facets face the eye more than it does.
    tilted = cosine + (1 - cosine) * roughness * (1 - transmission)
    facet_cosine = fusion_barrier(jnp.where(bends, tilted, 1))
    cos_out = fusion_barrier(refracted_cosine(cosine, ratio))
    lobes = lobe_weights(surface, facet_cosine, jnp.where(bends, ratio, 1), side)
    sharpness = fast_max(1 - roughness / _MAX_MIRROR_ROUGHNESS, 0) ** 2
    mirrored = unit(direction + 2 * cosine * facing)
    refracted = unit(ratio * direction + (ratio * cosine - cos_out) * facing)
    return Scattering(lobes, sharpness, mirrored, jnp.where(bends, refracted, direction))


def ggx(alpha2: Scalar, cosine2: Scalar, sine2: Scalar) -> Scalar:
    """Pi times the density of microfacets at some angle to the normal (Walter et al. 2007)."""
    return alpha2 / (alpha2 * cosine2 + sine2) ** 2


def smith(alpha2: Scalar, cosine: Scalar) -> Scalar:
    """The fraction of those facets that a direction sees, over twice its `cosine`."""
    return 1 / (cosine + jnp.sqrt(alpha2 + (1 - alpha2) * cosine**2))


def highlight(surface: Surface, direction: Vector, normal: Vector, towards: Vector) -> Vector:
    """A light's specular highlight: GGX microfacets, with Smith's masking and shadowing."""
    half = fusion_barrier(unit(towards - direction))
    n_dot_l, n_dot_v = fusion_barrier([lambert(x, normal) for x in (towards, -direction)])
    n_dot_h, cosine = fusion_barrier([saturate(dot(half, x)) for x in (normal, towards)])
    alpha2 = (term(surface, "roughness") ** 2 + _MIN_ALPHA) ** 2
    visible = ggx(alpha2, n_dot_h**2, 1 - n_dot_h**2) * smith(alpha2, n_dot_l)
    amount = fusion_barrier(jnp.where(n_dot_v > 0, visible * smith(alpha2, n_dot_v) * n_dot_l, 0))
    return amount * lobe_weights(surface, cosine, 1 / term(surface, "ior"), 1).mirrored


def transmitted(surface: Surface, cosine: Scalar, side: Scalar) -> Vector:
    """The fraction of light that a surface passes along a shadow ray, which does not refract."""
    opacity = term(surface, "opacity")
    if "transmission" not in surface:
        return jnp.full(3, 1 - opacity)
    uncovered, lobes = 1 - opacity, lobe_weights(surface, cosine, 1 / term(surface, "ior"), side)
    return uncovered + opacity * lobes.refracted


def beer_lambert(surface: Surface, side: Scalar, distance: Scalar) -> Vector:
    """Beer's law, for a ray that has travelled `distance` to a surface."""
    if "absorption" not in surface:
        return jnp.ones(3)
    return jnp.exp(-surface["absorption"] * jnp.where(side < 0, distance, 0))
