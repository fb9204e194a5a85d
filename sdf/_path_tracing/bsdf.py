"""How a surface scatters light: a Lambertian base, under GGX facets that reflect and refract.

The formulas are those of Walter et al. 2007. Light meets one facet only, so a very rough surface
loses a little energy. Directions point away from the surface.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from arraygfx._core.color import saturate, to_linear
from arraygfx._core.vectors import Scalar, Vector, dot, unit
from arraygfx._jax.kernels import fast_max
from arraygfx.sdf._path_tracing.directions import TINY, around
from arraygfx.sdf._path_tracing.sampler import Pair
from arraygfx.sdf._shading.contact import Contact
from arraygfx.sdf._shading.optics import Lobes, fresnel, ggx, refracted_cosine, smith, split_light
from arraygfx.sdf._shapes.surface import Surface, term

# Below this GGX alpha, float32 cannot hold the lobe, and the surface is taken as polished.
_MIN_ALPHA = 1e-3
# Bumps may tilt a normal away from the viewer. It is then seen at this cosine.
_MIN_COSINE = 1e-4
# A black lobe is sampled as if it reflected this much, so that its colour has a gradient.
_MIN_ALBEDO = 0.02


class Scattered(NamedTuple):
    """A direction that a path may take."""

    direction: Vector
    weight: Vector  # the BSDF times the cosine, over the density
    density: Scalar  # in solid angle; infinite for a polished surface, and 0 for no direction


def is_polished(surface: Surface) -> Bool[Array, ""]:
    """Whether its facets are all alike; or bend no light, as in glass with an index of 1."""
    is_unbent = (term(surface, "transmission") > 0) & (abs(term(surface, "ior") - 1) < _MIN_ALPHA)
    return (term(surface, "roughness") ** 2 < _MIN_ALPHA) | is_unbent


class Bsdf(NamedTuple):
    """A surface, as seen from the direction `view`."""

    surface: Surface
    color: Vector  # linear
    view: Vector
    normal: Vector  # for shading, on the viewer's side
    face: Vector  # the true normal, on that side
    side: Scalar  # -1 if the viewer is inside the solid
    ratio: Scalar  # the index of refraction on the viewer's side, over the other's

    @staticmethod
    def of(contact: Contact, direction: Vector, side: Scalar) -> "Bsdf":
        surface, index = contact.surface, term(contact.surface, "ior")
        ratio = jnp.where((side < 0) & (term(surface, "transmission") > 0), index, 1 / index)
        normals = side * contact.normal, side * unit(contact.gradient)
        return Bsdf(surface, to_linear(surface["color"]), -direction, *normals, side, ratio)

    @property
    def _cosine(self) -> Scalar:
        return fast_max(dot(self.view, self.normal), _MIN_COSINE)

    @property
    def _alpha(self) -> Scalar:
        return fast_max(term(self.surface, "roughness") ** 2, _MIN_ALPHA)

    def _lobes(self, cosine: Scalar) -> Lobes:
        return split_light(self.color, self.surface, saturate(cosine), self.ratio, self.side)

    @property
    def _diffuse_chance(self) -> Scalar:
        diffuse, mirrored, refracted = (lobe.mean() for lobe in self._lobes(self._cosine))
        covers = (term(self.surface, name) for name in ("metalness", "transmission", "mirror"))
        base = diffuse + _MIN_ALBEDO * math.prod(1 - cover for cover in covers)
        facets = self.surface["gloss"] * (mirrored + refracted + _MIN_ALBEDO)
        return lax.stop_gradient(base / fast_max(base + facets, TINY))

    def _refraction_chance(self, lobes: Lobes) -> Scalar:
        refracted = lobes.refracted.mean()
        return lax.stop_gradient(refracted / fast_max(refracted + lobes.mirrored.mean(), TINY))

    @property
    def albedo(self) -> Vector:
        """Roughly what it scatters other than as a polished surface does, for a denoiser."""
        diffuse, mirrored, refracted = self._lobes(self._cosine)
        return diffuse + jnp.where(is_polished(self.surface), 0, mirrored + refracted)

    def evaluate(self, light: Vector) -> tuple[Vector, Scalar]:
        """The BSDF times the cosine, and the density of `sample`; polished lobes left out."""
        cosine, height = dot(light, self.normal), dot(light, self.face)
        lambert = jnp.where(height > 0, fast_max(cosine, 0), 0) / math.pi
        if "gloss" not in self.surface:
            return self.color * lambert, lambert
        # Diffuse light crosses the coat on its way in and on its way out.
        crossed = 1 - self.surface["gloss"] * fresnel(saturate(cosine), self.ratio)
        base, chance = self._lobes(self._cosine).diffuse * crossed, self._diffuse_chance
        value, density = self._facets(light, cosine)
        exists = (cosine * height > 0) & ~is_polished(self.surface)
        return (
            base * lambert + jnp.where(exists, value, 0),
            chance * lambert + (1 - chance) * jnp.where(exists, density, 0),
        )

    def _facets(self, light: Vector, cosine: Scalar) -> tuple[Vector, Scalar]:
        reflects, alpha2 = cosine > 0, self._alpha**2
        facet = unit(jnp.where(reflects, 1, self.ratio) * self.view + light)
        facet *= jnp.where(dot(facet, self.normal) < 0, -1, 1)
        to_view, to_light, tilt = (dot(facet, x) for x in (self.view, light, self.normal))
        lean = facet - tilt * self.normal
        facets = ggx(alpha2, tilt**2, dot(lean, lean) + TINY**0.5 * alpha2) / math.pi
        visible = facets * 2 * smith(alpha2, self._cosine) * to_view
        # The solid angle of facets, per solid angle of light.
        spread = jnp.where(reflects, 2 * to_view, self.ratio * to_view + to_light) ** 2
        density = visible * abs(to_light) / (spread + TINY**0.5)
        density = jnp.where((to_view > 0) & (to_light * cosine > 0), density, 0)
        lobes, unshadowed = self._lobes(to_view), 2 * abs(cosine) * smith(alpha2, abs(cosine))
        chance = self._refraction_chance(lobes)
        value = jnp.where(reflects, lobes.mirrored, lobes.refracted) * unshadowed * density
        return value, jnp.where(reflects, 1 - chance, chance) * density

    def sample(self, u: Pair, pick: Scalar) -> Scattered:
        """A direction from one lobe, which `pick` chooses. Only a polished one has a derivative."""
        diffuse = lax.stop_gradient(around(self.normal, 1 - jnp.sqrt(1 - u[0]), u[1]))
        if "gloss" not in self.surface:
            return self._weighted(diffuse)
        polished, chance = is_polished(self.surface), self._diffuse_chance
        facet = jnp.where(polished, self.normal, self._visible_facet(u))
        cosine = dot(self.view, facet)
        lobes = self._lobes(cosine)
        refraction = (1 - chance) * self._refraction_chance(lobes)
        is_diffuse, refracts = pick < chance, pick > 1 - refraction
        mirrored = 2 * cosine * facet - self.view
        bend = self.ratio * cosine - refracted_cosine(cosine, self.ratio)
        direction = unit(jnp.where(refracts, bend * facet - self.ratio * self.view, mirrored))
        rough = self._weighted(jnp.where(is_diffuse, diffuse, lax.stop_gradient(direction)))
        lobe = jnp.where(refracts, lobes.refracted, lobes.mirrored)
        share = fast_max(jnp.where(refracts, refraction, 1 - chance - refraction), TINY)
        sharp = Scattered(direction, lobe / share, jnp.array(jnp.inf))
        # A facet may send light to the wrong side of the surface, and it is then lost.
        is_lost = ~is_diffuse & (refracts == (dot(direction, self.face) > 0))
        chosen = zip(sharp, rough, strict=True)
        found = Scattered(*(jnp.where(polished & ~is_diffuse, a, b) for a, b in chosen))
        return found._replace(density=jnp.where(is_lost, 0, found.density))

    def _weighted(self, direction: Vector) -> Scattered:
        value, density = self.evaluate(direction)
        density = lax.stop_gradient(density)
        return Scattered(direction, value / fast_max(density, TINY), density)

    def _visible_facet(self, u: Pair) -> Vector:
        """A facet, in proportion to its area as the viewer sees it (Dupuy and Benyoub 2023)."""

        def stretched(v: Vector) -> Vector:
            return unit(self._alpha * v + (1 - self._alpha) * dot(v, self.normal) * self.normal)

        view = stretched(self.view)
        on_cap = around(self.normal, u[0] * (1 + dot(view, self.normal)), u[1])
        return lax.stop_gradient(stretched(view + on_cap))
