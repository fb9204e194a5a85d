"""Gaussian blur of an image. An eager call works in blocks, so that all sizes share a program."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.jax_state import default_device
from arraygfx._compiling.programs import program
from arraygfx._core.color import premultiply
from arraygfx._core.image import Image
from arraygfx._jax.host import Arrays, HostFunction, aligned, is_eager
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx._jax.threads import in_parallel

# The kernel's radius: it leaves out 1/8000 of a blur whose deviation is 3.
RADIUS = 11
_SLOPE = np.array([-0.5, 0, 0.5], np.float32)
# How far the blur reaches, and the side of a block without that border.
_BORDER, _SIDE = RADIUS + 1, 256

Corner = tuple[int, int]


def smoothed(
    image: Image, variance: Float[Array, "2"], skew: Float[Array, ""], tint: Array | None
) -> Image:
    """With a `tint`, only the image's alpha is blurred, and then given that colour."""
    arrays = [image, variance, skew, *([] if tint is None else [tint])]
    blur = _Smoothing(image.shape, image.dtype)
    in_blocks = is_eager(arrays) and default_device().platform == "cpu"
    return blur(arrays) if in_blocks else _whole(*arrays)


def _inside(image: Image, variance: Array, skew: Array, tint: Array | None = None) -> Image:
    """The blur of all but the image's border."""

    def along(image: Array, axis: int, weights: Any) -> Array:
        length = image.shape[axis] - len(weights) + 1
        taps = (lax.slice_in_dim(image, i, i + length, axis=axis) for i in range(len(weights)))
        return fusion_barrier(sum(map(jnp.multiply, weights, taps)))

    image = fusion_barrier(image if tint is None else image[..., 3:])
    for axis in (0, 1):
        offsets = np.arange(-RADIUS, RADIUS + 1)
        weights = jnp.exp(-(offsets**2) / (2 * fast_max(variance[1 - axis], 1e-3)))
        image = along(image, axis, fusion_barrier(weights / weights.sum()))
    # One step of the heat equation adds the small covariance that the canvas's rotation leaves.
    image = image[1:-1, 1:-1] + skew * along(along(image, 0, _SLOPE), 1, _SLOPE)
    return image if tint is None else image * premultiply(tint)[None, None]


@program
def _whole(image: Image, *rest: Array) -> Image:
    return _inside(jnp.pad(image, ((_BORDER,) * 2, (_BORDER,) * 2, (0, 0))), *rest)


blur_block = program(_inside)


@program
def blur_block_jvp(arrays: list[Any], tangents: list[Any]) -> Image:
    return jax.jvp(_inside, arrays, tangents)[1]


@program
def blur_block_vjp(arrays: list[Any], cotangent: Any) -> tuple[Array, ...]:
    return jax.vjp(_inside, *arrays)[1](cotangent)


def _overlap(image: np.ndarray, block: np.ndarray, corner: Corner) -> tuple[Any, Any]:
    """Views of what an image and a block around `corner` have in common."""
    top, left = (x - (len(block) - _SIDE) // 2 for x in corner)
    inside = image[max(top, 0) : top + len(block), max(left, 0) : left + len(block)]
    return inside, block[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]]


def _cut(image: np.ndarray, corner: Corner, border: int = _BORDER) -> np.ndarray:
    block = aligned((_SIDE + 2 * border, _SIDE + 2 * border, 4), image.dtype)
    source, target = _overlap(image, block, corner)
    target[:] = source
    return block


@dataclasses.dataclass(frozen=True)
class _Smoothing(HostFunction):
    shape: tuple[int, ...]
    dtype: Any

    def traced(self, arrays: Sequence[Array]) -> Array:
        return _whole(*arrays)

    def value(self, arrays: Arrays) -> np.ndarray:
        return self._joined(lambda at: blur_block(*_at(arrays, at)))

    def jvp(self, arrays: Arrays, tangents: Arrays) -> np.ndarray:
        return self._joined(lambda at: blur_block_jvp(_at(arrays, at), _at(tangents, at)))

    def vjp(self, arrays: Arrays, weights: np.ndarray) -> Arrays:
        parts = in_parallel(
            lambda at: blur_block_vjp(_at(arrays, at), _cut(weights, at, 0)), self._corners
        )
        image = aligned(self.shape, weights.dtype)
        for corner, (block, *_) in zip(self._corners, parts, strict=True):
            target, source = _overlap(image, np.asarray(block), corner)
            target += source
        _, *others = zip(*parts, strict=True)
        return [image, *(np.asarray(np.sum(list(map(np.asarray, x)), axis=0)) for x in others)]

    @property
    def _corners(self) -> list[Corner]:
        tops, lefts = (range(0, side, _SIDE) for side in self.shape[:2])
        return [(top, left) for top in tops for left in lefts]

    def _joined(self, block_at: Callable[[Corner], Image]) -> np.ndarray:
        image = aligned(self.shape, self.dtype, zeroed=False)

        def copy(corner: Corner) -> None:
            target, source = _overlap(image, np.asarray(block_at(corner)), corner)
            target[:] = source

        in_parallel(copy, self._corners)
        return image


def _at(arrays: Arrays, corner: Corner) -> list[Any]:
    return [_cut(arrays[0], corner), *arrays[1:]]
