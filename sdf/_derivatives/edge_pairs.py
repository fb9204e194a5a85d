"""Which pairs of samples to search for an edge, when a picture is antialiased.

This is the test in `may_have_edge`, laid out for a forward pass, where it would otherwise cost
more than the rays do. What each sample needs is computed once, in its tile, as separate planes.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from arraygfx._core.vectors import unit
from arraygfx._jax.kernels import fusion_barrier, put
from arraygfx._jax.loops import Indices, WideLoops
from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._camera import RayGenerator
from arraygfx.sdf._derivatives.boundary import pixel_width, stands_out, surface_contrast
from arraygfx.sdf._derivatives.image import HALO, in_bands
from arraygfx.sdf._shading.integrator import PrimaryHit
from arraygfx.sdf._shading.shadows import BEHIND


class Features(NamedTuple):
    """What neighbouring samples are compared by. A vector is a list of its components."""

    hit: Array
    point: list[Array]
    normal: list[Array]
    width: Array
    # A bit for each light. Lights past the 32nd share bits, which can only add pairs to search.
    lit: Array
    shadowed: Array

    @staticmethod
    def of(raygen: RayGenerator, primary: PrimaryHit) -> "Features":
        def bits(flags: Bool[Array, " sources"]) -> Array:
            each = (flag.astype(jnp.int32) << i % 32 for i, flag in enumerate(flags))
            return functools.reduce(jnp.bitwise_or, each, jnp.zeros((), jnp.int32))

        is_lit, faces = primary.shadows == jnp.inf, primary.shadows != BEHIND
        surface = list(primary.point), list(unit(primary.gradient)), pixel_width(raygen, primary)
        return Features(primary.hit, *surface, bits(is_lit), bits(faces & ~is_lit))


def _contrast(a: Features, b: Features) -> Array:
    normals, between = (
        (jnp.stack(a.normal), jnp.stack(b.normal)),
        jnp.stack(b.point) - jnp.stack(a.point),
    )
    shadow_differs = (a.lit & b.shadowed) | (a.shadowed & b.lit) != 0
    return surface_contrast((a.hit, b.hit), normals, between, a.width) + shadow_differs


def _may_have_edge(features: Features, used: Any) -> Bool[Array, " pairs"]:
    """For the pairs that touch a sample which is a `HALO` inside the `used` height and width."""
    grid = height, width = features.hit.shape
    tall, wide = grid if used is None else used
    y, x = (lax.broadcasted_iota(jnp.int32, grid, axis) for axis in (0, 1))

    def towards(right: int, down: int) -> Array:
        step = right + down * width
        a = jax.tree.map(lambda plane: plane.ravel()[:-step], features)
        b = jax.tree.map(lambda plane: plane.ravel()[step:], features)
        contrast = fusion_barrier(jnp.pad(vmap_stage(_contrast, a, b), (step, 2 * step)))
        before, here, after = (contrast[i * step :][: height * width] for i in range(3))
        inside = (x >= HALO - right) & (x < wide - HALO) & (y >= HALO - down) & (y < tall - HALO)
        return inside & fusion_barrier(stands_out(here, jnp.minimum(before, after))).reshape(grid)

    return jnp.concatenate(fusion_barrier([towards(1, 0), towards(0, 1)])).ravel()


class Searches(NamedTuple):
    """A queue of searches for an edge. One that sees signs of a second edge adds a search."""

    places: Indices  # of their pairs, `in_bands`
    parts: Float[Array, " n"]  # as `cover_edges` takes them
    length: Int[Array, ""]

    @staticmethod
    def of(loops: WideLoops, features: Features, used: Any) -> "Searches":
        has_edge = _may_have_edge(features, used)
        places, ranks = loops.nonzero(fusion_barrier(in_bands(has_edge, *features.hit.shape)))
        return Searches(places[: len(has_edge)], jnp.zeros(len(has_edge)), ranks[-1])

    def extended(self, loops: WideLoops, places: Indices, parts: Float[Array, "2 n"]) -> "Searches":
        """With those `parts` of the pairs at `places` that are not 0.

        It fills up only if nearly every pair has an edge. Second edges are then left out.
        """
        parts, room = parts.ravel(), len(self.places)
        ends = self.length + loops.cumsum((parts != 0).astype(jnp.int32))
        new = jnp.where(parts != 0, ends - 1, room)
        places = put(self.places, new, jnp.tile(places, 2))
        return Searches(places, put(self.parts, new, parts), jnp.minimum(ends[-1], room))
