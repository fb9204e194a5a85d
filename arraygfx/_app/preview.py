"""Scene objects as small images, framed so that all of each shows."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from arraygfx import raster, sdf
from arraygfx._base.arguments import is_traced
from arraygfx._core.displayed import Displayed
from arraygfx._core.transform import apply
from arraygfx._textures import color_ramps, patterns
from arraygfx._textures.bitmap import Bitmap
from arraygfx._textures.custom import Custom
from arraygfx._textures.mappings import Mapped, Triplanar
from arraygfx._textures.texture import Moved, Texture
from arraygfx.raster._viewing.blur import corners_of
from arraygfx.sdf._camera import Calibrated
from arraygfx.sdf._scenes.scene import as_scene

Draw = Callable[[Any], Float[Array, "... height width 4"]]
Points = Float[np.ndarray, "points 2"]
Window = tuple[float, float, float, float]

# The longer side, in pixels: three fit across a page. Sides go in steps, to share compiled code.
_SIDE, _STEP = 256, 32
# Rays to a pixel each way; and the pixels of a large bitmap that are kept for one.
_SAMPLES = 2
# Room for an outline.
_MARGIN = 1.08
# Past so many numbers an object is drawn coarsely, since each may cost something at each pixel.
_MANY = 20_000
# Shows on a light page and on a dark one.
_INK = (0.15, 0.45, 0.85)
# How far each way a pattern is shown, in its own `size`: enough to see it repeat.
_REACH = {patterns.checks: 3, patterns.bands: 4, patterns.grain: 0.5, patterns.veins: 2}
_SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])


def can_preview(thing: Any) -> bool:
    """Whether its numbers are known, and none is NaN. Those of a gradient or a mask may not be."""
    leaves = jax.tree.leaves(thing)
    if is_traced(leaves) or not all(map(eqx.is_array, leaves)):
        return False
    return not any(np.isnan(np.asarray(x)).any() for x in leaves if eqx.is_inexact_array(x))


def viewer(batch_shape: Sequence[Any]) -> Draw:
    """A function that draws objects like `batch_shape`, in one fixed view that holds them all.

    It takes tracers. What is already an image, it leaves as it is.
    """
    for kinds, make in _VIEWERS:
        if isinstance(batch_shape[0], kinds):
            if strays := [thing for thing in batch_shape if not isinstance(thing, kinds)]:
                names = type(batch_shape[0]).__name__, type(strays[0]).__name__
                raise TypeError("frames must be of one kind, got {} and {}".format(*names))
            return make(batch_shape)
    return lambda image: image


def preview(thing: Displayed) -> Float[Array, "... height width 4"]:
    return viewer([thing])(thing)


def _is_large(thing: Any) -> bool:
    return sum(map(np.size, jax.tree.leaves(thing))) > _MANY


def _scenes(scenes: Sequence[Any]) -> Draw:
    first = as_scene(scenes[0])
    is_large = _is_large(first.shape)
    # Any other camera suits any shape of picture, but a calibrated one would be stretched.
    page = first.camera.size if isinstance(first.camera, Calibrated) else (4, 3)
    size, _ = _whole(*page, side=_SIDE // 2 if is_large else _SIDE)
    unframed = [scene for scene in scenes if as_scene(scene).camera is None]
    camera = sdf.camera_for(unframed, *size) if unframed and len(scenes) > 1 else None

    def draw(thing: Any) -> Array:
        scene = as_scene(thing)
        if scene.camera is None and camera is not None:
            scene = eqx.tree_at(lambda x: x.camera, scene, camera, is_leaf=lambda x: x is None)
        return sdf.render(scene, *size, samples=1 if is_large else _SAMPLES)

    return draw


def _materials(materials: Sequence[sdf.Material]) -> Draw:
    """A ball for each, in rows, on a floor for it to mirror and refract."""
    batch_shape = materials[0]._batch_shape
    count = math.prod(batch_shape)
    row, column = np.divmod(np.arange(count), math.ceil(math.sqrt(count)) or 1)
    places = np.stack([column, 0 * row, row], axis=-1).reshape(*batch_shape, 3)
    balls = sdf.sphere().translate(2.5 * places)  # a quarter of a ball apart
    floor = sdf.plane().paint(patterns.checker("#eeeeee", "#999999").translate((0, 0.5, 0)))
    draw = _scenes([balls])
    return lambda material: draw(balls.paint(material) | floor.translate((0, -1, 0)))


def _profiles(profiles: Sequence[sdf.Profile]) -> Draw:
    corners = np.concatenate([np.asarray(profile.bounds) for profile in profiles])
    size, (x0, y0, x1, y1) = _framed(corners, 1.4)  # room for some contours outside
    center = (x0 + x1) / 2, (y0 + y1) / 2, 0
    return lambda profile: sdf.cross_section(profile._prism, *size, center=center, size=y1 - y0)


def _paths(paths: Sequence[raster.Path]) -> Draw:
    corners = np.concatenate([np.asarray(path.points).reshape(-1, 2) for path in paths])
    size, view = _framed(corners, _MARGIN)
    pixel = (view[2] - view[0]) / size[0]

    def draw(path: raster.Path) -> Array:
        if _is_large(path) and all(contour.closed for contour in path._contours):
            return raster.render(raster.fill(path, _INK), *size, view=view)
        parts: list[raster.Picture] = [raster.stroke(path, _INK, width=1.5 * pixel, join="bevel")]
        if all(contour.closed for contour in path._contours):
            parts.insert(0, raster.fill(path, (*_INK, 0.25)))
        return raster.render(raster.group(*parts), *size, view=view)

    return draw


def _pictures(pictures: Sequence[raster.Picture]) -> Draw:
    if isinstance(page := pictures[0], raster.Svg):
        size, view = _whole(*page.size)
    else:
        size, view = _framed(np.concatenate(list(map(corners_of, pictures))), _MARGIN)
    return lambda picture: raster.render(picture, *size, view=view)


def _textures(textures: Sequence[Texture]) -> Draw:
    first = textures[0]
    if isinstance(first, Bitmap) and (stride := max(first._extent) // _SIDE // _SAMPLES) > 1:

        def thinned(bitmap: Bitmap) -> Bitmap:
            return dataclasses.replace(bitmap, pixels=bitmap.pixels[::stride, ::stride])

        draw = _textures([thinned(first)])
        return lambda bitmap: draw(thinned(bitmap))
    if first._extent is not None and not _parts(first):
        size, view = _whole(*first._extent)
    else:
        size, view = _framed(np.concatenate(list(map(_features, textures))), 1)
    return lambda texture: raster.render(texture, *size, view=view)


def _parts(texture: Texture) -> list[Texture]:
    return [part for part in vars(texture).values() if isinstance(part, Texture)]


def _features(texture: Texture) -> Points:
    """The corners of where it has something to show."""

    def around(center: Any, reach: Any) -> Points:
        offsets = np.asarray(reach)[..., None, None] * _SQUARE
        return (np.asarray(center)[..., None, :] + offsets).reshape(-1, 2)

    match texture:
        case Moved():
            matrix = np.asarray(texture.by.matrix())[..., None, :, :]
            return np.asarray(apply(matrix, _features(texture.texture))).reshape(-1, 2)  # type: ignore[arg-type]
        case color_ramps.Linear():
            start, end = np.asarray(texture.start), np.asarray(texture.end)
            return around((start + end) / 2, np.abs(end - start).max(axis=-1) / 2)
        case color_ramps.Radial():
            return around(texture.center, texture.radius)
        case color_ramps.Conic():
            return around(texture.center, max(1, np.abs(np.asarray(texture.center)).max()))
        case Custom() if texture.function in _REACH:
            return around((0, 0), _REACH[texture.function] * np.asarray(texture.params[0]))
        case Mapped() | Triplanar():
            return _SQUARE
    if parts := _parts(texture):
        return np.concatenate(list(map(_features, parts)))
    return _SQUARE if texture._extent is None else (_SQUARE + 1) / 2 * texture._extent


def _whole(width: int, height: int, side: int = _SIDE) -> tuple[tuple[int, int], Window]:
    """The size and view that show just a page."""
    scale = side / max(width, height)
    return (max(1, round(width * scale)), max(1, round(height * scale))), (0, 0, width, height)


def _framed(points: Points, margin: float) -> tuple[tuple[int, int], Window]:
    """A size, and a view with square pixels that holds the finite `points`."""
    points = points[np.isfinite(points).all(axis=-1)].astype(float)
    points = points if len(points) else _SQUARE
    low, high = points.min(axis=0), points.max(axis=0)
    extent = margin * (high - low) if (high > low).any() else np.ones(2)
    pixel = extent.max() / _SIDE
    size = _STEP * np.ceil(extent / pixel / _STEP).clip(1, _SIDE // _STEP).astype(int)
    (x0, y0), (x1, y1) = ((low + high + side * size * pixel) / 2 for side in (-1, 1))
    return (int(size[0]), int(size[1])), (x0, y0, x1, y1)


_VIEWERS: list[tuple[Any, Callable[[Any], Draw]]] = [
    ((sdf.Shape, sdf.Scene), _scenes),
    (sdf.Material, _materials),
    (sdf.Profile, _profiles),
    (sdf.Layers, lambda _: sdf.Layers.flatten),
    (raster.Path, _paths),
    (raster.Picture, _pictures),
    (Texture, _textures),
]
