"""Differentiable pictures of any size from one program: overlapping windows of samples."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._programs import program
from arraygfx.sdf._anchor import centered
from arraygfx.sdf._chain import DEEPEST
from arraygfx.sdf._derivative import HALO, changed, surveyed
from arraygfx.sdf._march import poison
from arraygfx.sdf._paint import terms_of
from arraygfx.sdf._scene import Scene
from arraygfx.sdf._table._setting import is_matte_in_sunlight
from arraygfx.sdf._tracing import Range
from arraygfx.sdf._world import Options, World

# Of a window, in samples, with the halo around it.
_SIDE = 128

Window = Float[Array, "side side channels"]


def is_matte(scene: Scene) -> bool:
    """A deep tree counts as not, since it is too deep to walk and gets a table anyway."""
    return scene.shape._depth < DEEPEST and is_matte_in_sunlight(scene, terms_of(scene.shape))


def _stride(length: int) -> int:
    """Windows share a side evenly, so that the last is no sliver."""
    return -(-length // -(-length // (_SIDE - 2 * HALO)))


def sampled_windows(
    world: World, scope: Range, options: Options, size: tuple[int, int]
) -> list[list[Window]]:
    (width, height), (across, down) = size, map(_stride, size)
    used = np.array([down, across], np.int32) + 2 * HALO
    draw: Any = functools.partial(_window, options, *_centered(world, scope))
    return [
        [
            draw(np.array([top - HALO, left - HALO, height, width], np.int32), used)
            for left in range(0, width, across)
        ]
        for top in range(0, height, down)
    ]


def stitched(windows: list[list[Window]], size: tuple[int, int]) -> Float[Array, "h w channels"]:
    across, down = map(_stride, size)
    grid = jnp.array(windows)[:, :, HALO : HALO + down, HALO : HALO + across].swapaxes(1, 2)
    return grid.reshape(len(windows) * down, -1, grid.shape[-1])[: size[1], : size[0]]


@program
def _centered(world: World, scope: Range) -> tuple[World, Range]:
    """As one program, it gives every array a tangent if any has one, so those choose no other."""
    return centered(world, scope)


@program
def _window(options: Options, world: World, scope: Range, place: Array, used: Array) -> Window:
    return _samples(options, world, scope, place, used) + poison(world)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _samples(options: Options, *given: Any) -> Window:
    return surveyed(options, (_SIDE, _SIDE), *given).value


@_samples.defjvp
def _samples_jvp(options: Options, primals: Any, tangents: Any) -> tuple[Window, Window]:
    world, scope, place, _ = primals
    sights = surveyed(options, (_SIDE, _SIDE), *primals)
    return sights.value, changed(options, world, tangents[0], scope, sights, place)
