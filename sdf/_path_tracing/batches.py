"""Numbers an image's paths, cuts them into batches, and starts each at the camera."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from arraygfx._base.arguments import namespace
from arraygfx._jax.kernels import take
from arraygfx.sdf._path_tracing.directions import in_disc
from arraygfx.sdf._path_tracing.integrator import Path
from arraygfx.sdf._path_tracing.sampler import mixed, reversed_bits, sobol_pair
from arraygfx.sdf._path_tracing.stage import Stage

# The most paths in a batch. More would leave lanes idle less often, and Ctrl-C waiting for longer.
_ON_CPU, _ON_ACCELERATOR = 1 << 17, 1 << 22


def batch_capacity(on_cpu: bool) -> int:
    return _ON_CPU if on_cpu else _ON_ACCELERATOR


class Batch(NamedTuple):
    """Paths through a run of pixels. Path i is for pixel i % pixels, and each takes turns."""

    seed: UInt32[Array, ""]
    width: Int[Array, ""]  # of the image
    first_pixel: Int[Array, ""]
    pixels: Int[Array, ""]
    first_path: Int[Array, ""]  # of each pixel's sequence
    size: Int[Array, ""]  # how many paths in all
    # Exact places in the image, to stand for the pixels.
    positions: Float[Array, "pixels 2"] | None = None

    def start(self, stage: Stage, number: Int[Array, ""]) -> Path:
        """One of its paths, at the camera."""
        turn, place = lax.div(number, self.pixels), lax.rem(number, self.pixels)
        pixel = self.first_pixel + place
        seed, index = (
            mixed(mixed(self.seed, 0), pixel),
            reversed_bits((self.first_path + turn).astype("u4")),
        )
        if self.positions is None:
            corner = jnp.stack([lax.rem(pixel, self.width), lax.div(pixel, self.width)])
            position = corner.astype(float) + sobol_pair(index, mixed(seed, 0))
        else:
            position = jnp.stack([take(column, place) for column in self.positions.T])
        raygen = stage.world.raygen
        if stage.lens is not None:
            raygen = stage.lens.pinhole(raygen, in_disc(sobol_pair(index, mixed(seed, 1))))
        ray = raygen.ray(position)
        tolerance = stage.march_range.limits(lax.stop_gradient(ray[0]))[0].start
        return Path.from_eye(ray, tolerance, index, seed)


class Layout(NamedTuple):
    """Equal runs of pixels, in passes. Every pixel gets its first paths before any gets more."""

    runs: int
    pixels: int  # in a run; the last may go a little past the end
    paths: int  # for each pixel in all
    per_pass: int

    @staticmethod
    def of(pixels: int, paths: int, capacity: int) -> "Layout":
        runs = -(-pixels // capacity)
        size = -(-pixels // runs)
        return Layout(runs, size, paths, min(capacity // size, paths))

    @property
    def capacity(self) -> int:
        return self.pixels * self.per_pass

    @property
    def batches(self) -> int:
        return self.runs * -(-self.paths // self.per_pass)

    def batch(self, i: Any, seed: Any, width: int, first_pixel: Any = 0) -> Batch:
        xp, first_path = namespace(i, first_pixel), i // self.runs * self.per_pass
        count = self.pixels * xp.minimum(self.per_pass, self.paths - first_path)
        numbers = width, first_pixel + i % self.runs * self.pixels, self.pixels, first_path, count
        return Batch._make([seed, *(xp.asarray(x, np.int32) for x in numbers), None])
