"""Textures, written as gradients and patterns."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from arraygfx._textures.bitmap import Bitmap
from arraygfx._textures.color_ramps import Conic, Gradient, Linear, Radial
from arraygfx._textures.texture import Sampled
from arraygfx.raster._as_texture import Drawn
from arraygfx.raster._render import render
from arraygfx.raster._svg.markup import Markup, color, numbers, region, transform
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.values import Matrix3, affine, is_usable, translation

_ATTRIBUTES = {"start": "x1 y1", "end": "x2 y2", "center": "cx cy", "radius": "r"}
_ATTRIBUTES |= {"focus": "fx fy", "focus_radius": "fr"}
# Pixels around a shape, so that a sampled paint's tile does not wrap into it.
_MARGIN = 2
_NOT_IN_SVG: dict[type, str] = {Conic: "a conic gradient", Drawn: "a drawing as a paint"}


def paint_server(
    markup: Markup, base: Sampled, matrix: Matrix3, to_pixels: Matrix3, shape: np.ndarray
) -> str:
    """Defines a texture under `matrix`, valid around the points `shape`; returns its URL."""
    if not is_usable(matrix):
        return "none"
    if isinstance(base, Linear | Radial):
        return _gradient(markup, base, matrix)
    if isinstance(base, Bitmap) and base.spread in ("repeat", "reflect"):
        return _pattern(markup, _tile(base), matrix, base)
    if isinstance(base, Bitmap):
        height, width = base.pixels.shape[:2]
        reached = np.linalg.solve(matrix, np.vstack([shape.T, np.ones(len(shape))]))[:2].T
        beyond = max(-reached.min(), (reached - (width, height)).max(), 0)
        if beyond < max(width, height):
            pad, mode = int(beyond) + _MARGIN, "edge" if base.spread == "pad" else "constant"
            pixels = jnp.pad(base.pixels, ((pad, pad), (pad, pad), (0, 0)), mode)
            return _pattern(markup, pixels, matrix @ translation(-pad, -pad), base)
    else:
        markup.warn(_NOT_IN_SVG.get(type(base), "a function as a paint"))
    size, points = markup.canvas[2:], shape @ to_pixels[:2, :2].T + to_pixels[:2, 2]
    low, high = (np.clip(x, 0, size).astype(int) for x in (points.min(0), np.ceil(points.max(0))))
    (left, top), (width, height) = (low - _MARGIN).tolist(), (high - low + 2 * _MARGIN).tolist()
    onto = np.linalg.inv(to_pixels) @ translation(left, top)
    moved = base.transform((np.linalg.inv(onto) @ matrix)[:2])
    return _pattern(markup, render(moved, width, height), onto, None)


def _tile(bitmap: Bitmap) -> Any:
    height, width = bitmap.pixels.shape[:2]
    more = ((0, height), (0, width), (0, 0))
    return np.pad(bitmap.pixels, more, "symmetric") if bitmap.spread == "reflect" else bitmap.pixels


def _pattern(markup: Markup, pixels: Any, matrix: Matrix3, bitmap: Bitmap | None) -> str:
    # The image is scaled, and not the pattern, so that a reader draws its tile at full resolution.
    x, y = np.hypot(*matrix[:2, :2])
    scale = affine(x, 0, 0, y)
    tile = region((0, 0, x * pixels.shape[1], y * pixels.shape[0]))
    unscaled = transform(matrix @ np.linalg.inv(scale))
    placing = {"patternUnits": "userSpaceOnUse", "patternTransform": unscaled}
    pattern, reference = markup.define("pattern", tile | placing)
    # A border wrapped from the opposite sides lets a reader's filter blend across tiles.
    wrapped = np.pad(pixels, ((_MARGIN, _MARGIN), (_MARGIN, _MARGIN), (0, 0)), "wrap")
    set_rendering(markup.image(pattern, wrapped, scale @ translation(-_MARGIN, -_MARGIN)), bitmap)
    return reference


def set_rendering(image: XmlNode, bitmap: Bitmap | None) -> None:
    if bitmap and bitmap.filter == "nearest":
        image.set("image-rendering", "optimizeSpeed")
        image.set("style", "image-rendering:pixelated")


def _gradient(markup: Markup, gradient: Gradient, matrix: Matrix3) -> str:
    if isinstance(gradient, Radial) and gradient.focus_radius and gradient.radius <= 0:
        # To SVG an outer radius of zero means one colour.
        gradient = dataclasses.replace(gradient, radius=gradient.focus_radius * 1e-3)
    name = "linearGradient" if isinstance(gradient, Linear) else "radialGradient"
    attributes: dict[str, Any] = {}
    for field, keys in _ATTRIBUTES.items():
        if (value := getattr(gradient, field, None)) is not None:
            value = np.maximum(value, 0) if field.endswith("radius") else value
            attributes |= dict(zip(keys.split(), numbers(value).split(), strict=True))
    attributes |= {"gradientUnits": "userSpaceOnUse", "gradientTransform": transform(matrix)}
    attributes["spreadMethod"] = None if gradient.spread == "pad" else gradient.spread
    node, reference = markup.define(name, attributes)
    colors = np.asarray(gradient.colors)
    evenly = np.linspace(0, 1, len(colors))
    offsets = evenly if gradient.offsets is None else np.asarray(gradient.offsets)
    for offset, channels in zip(offsets, colors, strict=True):
        paint = color("stop-color", channels, "stop-opacity")
        markup.add(node, "stop", {"offset": numbers(offset)} | paint)
    return reference
