"""Blurs. A blurred picture is drawn on its own canvas, which is then painted as a bitmap."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import floats, is_traced, leaf
from arraygfx._compiling.programs import program
from arraygfx._core.image import Image
from arraygfx._core.transform import Affine, Matrix, Translation, apply, compose, inverse
from arraygfx._jax.kernels import clamp, fast_max
from arraygfx._textures.bitmap import Bitmap
from arraygfx.raster._geometry.outline import REACH
from arraygfx.raster._pictures.picture import (
    Blur,
    DropShadow,
    Fill,
    Group,
    Painted,
    Picture,
    Stroke,
    Transformed,
)
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._viewing.smoothing import RADIUS, smoothed

Size = tuple[int, int]
# Draws a picture, through a matrix, on a canvas.
DrawOnCanvas = Callable[[Picture, Matrix, Size], Image]

# Blurs are drawn by recursion, which must leave enough of Python's stack to compile in.
MAX_BLURRED_DEPTH = 600
# A wider blur is drawn at lower resolution, so that its sigma is this many canvas pixels.
_MAX_SIGMA = 3
_MARGIN = RADIUS + 2
# The canvas's rotation (in radians) and log scale are quantized. Its pixels then stay put as a blur
# changes slightly, so the image changes smoothly.
_TURN_STEP, _ZOOM_STEP = 1 / 64, 1 / 4


def has_blur(picture: Any) -> bool:
    pending = [picture]
    for node in pending:  # the list grows as it is read
        if isinstance(node, Blur):
            return True
        if type(node) is not Fill and isinstance(node, Picture):  # the common case, quickly
            pending += node._children
    return False


def baked(node: Any, to_pixels: Matrix, size: Size, draw: DrawOnCanvas) -> Any:
    """A picture or clip, transformed to a canvas's pixels, with each blur replaced by a bitmap."""
    if not has_blur(node):
        return node and node.transform(to_pixels)
    if isinstance(node, Transformed):
        while isinstance(node, Transformed):
            node, to_pixels = node.picture, compose(to_pixels, node.by.matrix())
        return Group(tuple(baked(node, x, size, draw) for x in to_pixels.reshape(-1, 2, 3)))
    if isinstance(node, Group):
        children = node.clip, node.mask, *node.pictures
        clip, mask, *inside = (baked(x, to_pixels, size, draw) for x in children)
        return dataclasses.replace(node, pictures=tuple(inside), clip=clip, mask=mask)
    if not isinstance(node, DropShadow):
        return _blurred(node.picture, node.sigma, None, to_pixels, size, draw)
    moved = compose(to_pixels, Translation(node.offset).matrix())
    shadow = _blurred(node.picture, node.sigma, node.color, moved, size, draw)
    return Group((shadow, Group((baked(node.picture, to_pixels, size, draw),), leaf(1, "opacity"))))


def _blurred(
    picture: Picture,
    sigma: Array,
    tint: Array | None,
    to_pixels: Matrix,
    size: Size,
    draw: DrawOnCanvas,
) -> Picture:
    own_size, box = (size[0] + 2 * _MARGIN, size[1] + 2 * _MARGIN), _box((0, 0), size)
    is_known = not is_traced((picture, sigma, to_pixels))
    with np.errstate(all="ignore"):  # what overflows shows in the image
        to_pixels = floats(to_pixels, "transform")
        content = floats(apply(to_pixels, corners_of(picture)), "picture") if is_known else None
    canvas: Any = _canvas(sigma, to_pixels, box, content, floats(own_size, "size"))
    to_own, extent = canvas
    if not is_traced(extent):
        to_own, extent = np.asarray(to_own), np.asarray(extent)
        own_size = tuple(int(x) for x in np.clip(np.nan_to_num(extent), 1, own_size))  # type: ignore[assignment]
    matrix = compose(to_own, to_pixels)
    image = smoothed(draw(picture, matrix, own_size), *_spread(sigma, matrix, to_own), tint)
    paint = Bitmap(image, "bilinear", "pad", may_shrink=False)
    return Transformed(Fill(rect(0, 0, *extent), paint, "over", "nonzero"), Affine(inverse(to_own)))


def _covariance(sigma: Array, matrix: Matrix) -> tuple[Float[Array, "2"], Float[Array, ""]]:
    """A blur's variances along x and y, and its covariance, after `matrix`."""
    axes = matrix[:, :2] * fast_max(sigma, 0)[None]
    return (axes**2).sum(1), (axes[0] * axes[1]).sum()


@program
def _canvas(
    sigma: Array, to_pixels: Matrix, image: Array, content: Array | None, size: Array
) -> tuple[Matrix, Float[Array, "2"]]:
    """The matrix from image pixels to the blur's canvas, and the size of the part in use.

    The canvas is rotated to the blur's axes, and holds the content that can reach the image.
    """
    sigma, to_pixels = lax.stop_gradient((sigma, to_pixels))
    (xx, yy), xy = _covariance(sigma, to_pixels)
    is_skew = jnp.abs(xy) > 1e-3 * (xx + yy)
    angle = jnp.where(is_skew, jnp.arctan(2 * xy / (xx - yy)) / 2, 0)
    angle = jnp.round(angle / _TURN_STEP) * _TURN_STEP
    turn = jnp.array([[jnp.cos(angle), jnp.sin(angle), 0], [-jnp.sin(angle), jnp.cos(angle), 0]])
    deviation = jnp.sqrt(_covariance(sigma, compose(turn, to_pixels))[0])
    low, high = apply(turn, image).min(0), apply(turn, image).max(0)
    zoom = _MAX_SIGMA / fast_max(deviation, _MAX_SIGMA)
    zoom = jnp.minimum(zoom, (size - 2 * _MARGIN) / (high - low))
    zoom = jnp.exp2(-jnp.ceil(-jnp.log2(zoom) / _ZOOM_STEP - 1e-4) * _ZOOM_STEP)
    if content is not None:
        corners = clamp(jnp.nan_to_num(apply(turn, content)), low[None], high[None])
        low, high = corners.min(0), corners.max(0)
    start = jnp.floor(low * zoom) - _MARGIN
    extent = jnp.minimum(jnp.ceil(high * zoom) + _MARGIN - start, size)
    return (zoom[:, None] * turn).at[:, 2].set(-start), extent


@program
def _spread(sigma: Array, matrix: Matrix, to_own: Matrix) -> tuple[Array, Array]:
    """The variances and the covariance to blur the canvas by."""
    variance, skew = _covariance(sigma, matrix)
    # Lower resolution also blurs: by the larger pixel's box, and by the tent that upsamples it.
    squared_zoom = (to_own[:, :2] ** 2).sum(1)
    return variance - jnp.where(squared_zoom < 0.999, 1 / 6 + (1 - squared_zoom) / 12, 0), skew


def _box(low: Any, high: Any) -> Any:
    return np.array([low, (high[0], low[1]), high, (low[0], high[1])], float)


def corners_of(node: Picture) -> Float[Any, "4 2"]:
    """The corners of a box around a picture, which must not be traced."""
    reach: Any = 0
    points: Any
    if isinstance(node, Painted):
        points = np.asarray(node.path.points)
        if isinstance(node, Stroke):
            width = np.max(np.asarray(node.widths if node.width is None else node.width), initial=0)
            miter = 0 if node.miter_limit is None else float(node.miter_limit)
            reach = width / 2 * max(REACH, miter)
    elif isinstance(node, Transformed):
        points = apply(jax.device_get(node.by.matrix())[..., None, :, :], corners_of(node.picture))
    elif isinstance(node, Blur):
        points = corners_of(node.picture)
        reach = RADIUS / _MAX_SIGMA * np.abs(np.asarray(node.sigma))
        if isinstance(node, DropShadow):
            points = np.stack([points, points + np.asarray(node.offset)])
    else:
        assert isinstance(node, Group)
        points = np.array(list(map(corners_of, node.pictures)))
    points = points.reshape(-1, 2) if points.size else np.zeros((1, 2))
    return _box(points.min(0) - reach, points.max(0) + reach)
