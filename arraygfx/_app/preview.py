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
from arraygfx._core.image import encoded_image
from arraygfx._textures import patterns
from arraygfx._textures.bitmap import Bitmap
from arraygfx._textures.texture import Corners, Texture, square
from arraygfx.raster._viewing.bounds import corners_of
from arraygfx.sdf._camera import Calibrated
from arraygfx.sdf._scenes.scene import as_scene, for_screen

Draw = Callable[[Any], Float[Array, "... height width 4"]]
ViewBox = tuple[float, float, float, float]  # x0, y0, x1, y1

# In pixels: the longer side (three fit across a page), and the step that sizes are rounded to, so
# that previews share compiled code.
_SIDE, _STEP = 256, 32
# Samples per pixel along each axis, for rays and for the texels kept of a large bitmap.
_SAMPLES = 2
# Leaves space for a stroke.
_MARGIN = 1.08
# An object with more numbers than this is drawn coarsely, since each may add to a pixel's cost.
_LARGE_SIZE = 20_000
# Visible on both light and dark pages.
_INK = (0.15, 0.45, 0.85)


def can_preview(item: Any) -> bool:
    """Whether every leaf is a concrete array without NaN. A gradient or a mask may fail this."""
    leaves = jax.tree.leaves(item)
    if is_traced(leaves) or not all(map(eqx.is_array, leaves)):
        return False
    return not any(np.isnan(np.asarray(x)).any() for x in leaves if eqx.is_inexact_array(x))


def viewer(objects: Sequence[Any]) -> Draw:
    """A function that draws objects like `objects`, in one fixed view that fits them all.

    It accepts tracers, and returns an image unchanged.
    """
    for kinds, make in _VIEWERS:
        if isinstance(objects[0], kinds):
            if strays := [item for item in objects if not isinstance(item, kinds)]:
                names = type(objects[0]).__name__, type(strays[0]).__name__
                raise TypeError("frames must be of one kind, got {} and {}".format(*names))
            return make(objects)
    return lambda image: image


def preview(item: Displayed) -> Float[Array, "... height width 4"]:
    return viewer([item])(item)


def _is_large(item: Any) -> bool:
    return sum(map(np.size, jax.tree.leaves(item))) > _LARGE_SIZE


def _scenes(scenes: Sequence[Any]) -> Draw:
    first = as_scene(scenes[0])
    is_large = _is_large(first.shape)
    # Any other camera suits any shape of picture, but a calibrated one would be stretched.
    page = first.camera.size if isinstance(first.camera, Calibrated) else (4, 3)
    size, _ = _fit_page(*page, side=_SIDE // 2 if is_large else _SIDE)
    unframed = [scene for scene in scenes if as_scene(scene).camera is None]
    camera = sdf.camera_for(unframed, *size) if unframed and len(scenes) > 1 else None

    def draw(item: Any) -> Array:
        scene = for_screen(as_scene(item))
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


def _flattened(layers: sdf.Layers) -> Array:
    return encoded_image(layers.flatten()) if layers.linear else layers.flatten()


def _profiles(profiles: Sequence[sdf.Profile]) -> Draw:
    corners = np.concatenate([np.asarray(profile.bounds) for profile in profiles])
    size, (x0, y0, x1, y1) = _fit_points(corners, 1.4)  # to show some contours outside
    center = (x0 + x1) / 2, (y0 + y1) / 2, 0
    return lambda profile: sdf.cross_section(profile._prism, *size, center=center, size=y1 - y0)


def _paths(paths: Sequence[raster.Path]) -> Draw:
    corners = np.concatenate([np.asarray(path.points).reshape(-1, 2) for path in paths])
    size, view = _fit_points(corners, _MARGIN)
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
        size, view = _fit_page(*page.size)
    else:
        size, view = _fit_points(
            np.concatenate([corners_of(x, endless=False) for x in pictures]), _MARGIN
        )
    return lambda picture: raster.render(picture, *size, view=view)


def _svg_shapes(shapes: Sequence[raster.SvgShape]) -> Draw:
    draw = _pictures([shape.picture for shape in shapes])
    return lambda shape: draw(shape.picture)


def _textures(textures: Sequence[Texture]) -> Draw:
    first = textures[0]
    if isinstance(first, Bitmap) and (stride := max(first._extent) // _SIDE // _SAMPLES) > 1:

        def subsampled(bitmap: Bitmap) -> Bitmap:
            return dataclasses.replace(bitmap, pixels=bitmap.pixels[::stride, ::stride])

        draw = _textures([subsampled(first)])
        return lambda bitmap: draw(subsampled(bitmap))
    if first._extent is not None and not first._children:
        size, view = _fit_page(*first._extent)
    else:
        size, view = _fit_points(np.concatenate([x._preview_corners() for x in textures]), 1)
    return lambda texture: raster.render(texture, *size, view=view)


def _fit_page(width: int, height: int, side: int = _SIDE) -> tuple[tuple[int, int], ViewBox]:
    """The image size and view that show exactly a page of `width` x `height`."""
    scale = side / max(width, height)
    return (max(1, round(width * scale)), max(1, round(height * scale))), (0, 0, width, height)


def _fit_points(points: Corners, margin: float) -> tuple[tuple[int, int], ViewBox]:
    """An image size, and a view with square pixels that contains the finite `points`."""
    points = points[np.isfinite(points).all(axis=-1)].astype(float)
    points = points if len(points) else square()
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
    (sdf.Layers, lambda _: _flattened),
    (raster.Path, _paths),
    (raster.Picture, _pictures),
    (raster.SvgShape, _svg_shapes),
    (Texture, _textures),
]
