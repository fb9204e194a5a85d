"""The interface between rays and their colours. Each way of shading is an `Integrator`.

`integrator_for`, in `sdf/_pipeline.py`, chooses one for a scene.
"""

import abc
from typing import Any, NamedTuple

from jaxtyping import Array, Bool, Float

from arraygfx._jax.unroll import vmap_stage
from arraygfx.sdf._marching.march import MarchRange, Vectors
from arraygfx.sdf._scenes.world import Options, World
from arraygfx.sdf._scheduling.pruning import Selection
from arraygfx.sdf._shading.caster import RayCaster, Replay

PixelPosition = Float[Array, "2"]


class PrimaryHit(NamedTuple):
    """A ray's colour and first surface. Edges are found by comparing these between neighbours."""

    position: Float[Array, "2 *rays"] | Any  # in the image; None for a ray that is not a camera's
    hit: Bool[Array, "*rays"]
    t: Float[Array, "*rays"]  # 0 for a miss
    point: Float[Array, "3 *rays"]
    gradient: Float[Array, "3 *rays"]
    shadows: Float[Array, "sources *rays"]  # t of each light's blocker, inf, or `BEHIND`
    value: Float[Array, "channels *rays"]  # `Options.channels`: premultiplied sRGBA comes first


class Integrator(abc.ABC):
    """A way of shading. Only `shade` is needed: its derivative is that of running it again."""

    # Whether `reshade` evaluates the field only at the primary hit, so that the rest can be pruned.
    is_local = False

    @abc.abstractmethod
    def shade(self, caster: RayCaster, origin: Vectors, direction: Vectors) -> PrimaryHit:
        """What unit rays `[3, rays]` see in `caster.world`. Leave the result's `position` None.

        Cast with `caster.first`, then `contact_at` for the surface; map per-ray code with
        `caster.each`; and loop with `caster.loop`. The same code then runs as a differentiable
        `Replay`.
        """

    def reshade(
        self,
        world: World,
        march_range: MarchRange,
        options: Options,
        primary: PrimaryHit,
        selection: Selection | None,
    ) -> Float[Array, "channels rays"]:
        """The `value` of camera rays that were shaded before, as a function of `world`."""
        rays = vmap_stage(world.raygen.ray, primary.position)
        return self.shade(Replay.of(None, world, march_range, options, rays[0]), *rays).value
