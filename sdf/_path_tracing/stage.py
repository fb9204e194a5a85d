"""A scene as the path tracer takes it."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from arraygfx._base.arguments import float_dtype
from arraygfx._compiling.programs import program
from arraygfx.sdf._camera import Lens, ThinLens
from arraygfx.sdf._lights.sky import Surround
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._path_tracing.emitters import Proxies, no_proxies, proxies_of
from arraygfx.sdf._path_tracing.environment import SkyTable
from arraygfx.sdf._path_tracing.fog import Haze
from arraygfx.sdf._path_tracing.lights import Lights
from arraygfx.sdf._scenes.media import Fog, Medium
from arraygfx.sdf._scenes.precision import centered
from arraygfx.sdf._scenes.scene import Scene
from arraygfx.sdf._scenes.world import World
from arraygfx.sdf._shapes.shape import Shape


class Stage(NamedTuple):
    """A world, with what only the path tracer needs of its scene."""

    world: World
    march_range: MarchRange
    proxies: Proxies
    sky: SkyTable | None
    lens: Lens | None
    bounces: Int[Array, ""]  # the most times that a path scatters

    @staticmethod
    def of(
        scene: Scene,
        world: World,
        march_range: MarchRange,
        glowing: Shape | None,
        bounces: Int[Array, ""],
        *,
        is_shared: bool,
    ) -> "Stage":
        """If it `is_shared`, it has the same arrays whether or not anything glows or is blurred."""

        def run(function: Any, *arguments: Any) -> Any:
            return (_program(function) if is_shared else function)(*arguments)

        proxies = no_proxies(is_shared) if glowing is None else run(proxies_of, glowing, is_shared)
        skies = (run(SkyTable.of, x) for x in scene.lights or () if isinstance(x, Surround))
        pinhole: Any = np.zeros((2, 3), float_dtype()), np.zeros((), float_dtype())
        lens = Lens(*pinhole) if is_shared else None
        lens = run(ThinLens._lens, scene.camera) if isinstance(scene.camera, ThinLens) else lens
        return Stage(world, march_range, proxies, next(skies, None), lens, bounces)

    def centered(self) -> "Stage":
        world, march_range = centered(self.world, self.march_range)
        centers = self.proxies.center - jnp.asarray(march_range.anchor)[None]
        proxies = self.proxies._replace(center=centers)
        return self._replace(world=world, march_range=march_range, proxies=proxies)

    @property
    def lights(self) -> Lights:
        return Lights(self.world.lighting.sources, self.proxies, self.sky)

    @property
    def haze(self) -> Haze | None:
        fogs = tuple(x for x in self.world.media if isinstance(x, Fog))
        return Haze.of(fogs, self.march_range, self.world.raygen.origin[:, 2]) if fogs else None

    @property
    def volumes(self) -> tuple[Medium, ...]:
        return tuple(x for x in self.world.media if not isinstance(x, Fog))


_program = functools.cache(program)
