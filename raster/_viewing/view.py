"""The transform from drawing units to samples. A view far from zero gets a nearer origin."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import MAX_SIDE, Numbers, floats, is_traced, leaf, namespace
from arraygfx._core.transform import Affine, Matrix, Translation, compose
from arraygfx._paths.path import Path
from arraygfx._textures.color_ramps import Gradient
from arraygfx._textures.texture import Texture
from arraygfx.raster._filters.pictures import with_origin
from arraygfx.raster._pictures.picture import Effect, Painted, Picture, Transformed
from arraygfx.raster._viewing.sampling import Sampling

Point = Float[Any, "2"]

# The fields of gradients that are points.
_POINT_FIELDS = ("start", "end", "center", "focus")


class View(NamedTuple):
    to_samples: Matrix  # from the origin
    origin: Point | None  # None for zero


def window_of(view: Numbers) -> Float[Any, "4"]:
    """The checked view. Unless traced it is float64, so a narrow one far from zero stays exact."""
    window = floats(view, "view")
    if window.shape != (4,):
        raise ValueError(f"view must be (x0, y0, x1, y1), got shape {window.shape}")
    if is_traced(window):
        return window
    given = np.asarray(view, float)
    if not (np.isfinite(window).all() and all(given[:2] != given[2:])):
        raise ValueError(f"view must be finite, with x0 != x1 and y0 != y1, got {view}")
    return given


def view_of(view: Numbers, size: tuple[int, int], sampling: Sampling) -> View:
    window, origin = window_of((0, 0, *size) if view is None else view), None
    xp = namespace(window)
    zoom, corner = xp.asarray(size, window.dtype) / (window[2:] - window[:2]), window[:2]
    if not is_traced(window) and np.abs(corner * zoom).max() > MAX_SIDE:
        origin = floats(corner, "view")
        corner = corner - origin
    to_pixels = xp.column_stack([xp.diag(zoom), np.array(sampling.margin, float) - corner * zoom])
    return View(floats(to_pixels * np.array(sampling.per_pixel, float)[:, None], "view"), origin)


def has_coordinates(node: Any) -> bool:
    """Whether a node has coordinates of its own, unlike a group or a blur."""
    return isinstance(node, Path | Texture | Painted | Transformed)


def _moved_from(node: Transformed, origin: Point) -> Picture:
    return Transformed(node.picture, Affine(leaf(_from(origin, node.by.matrix()), "matrix")))


def measured_from(
    picture: Any, origin: Point, moved: Callable[[Transformed, Point], Picture] = _moved_from
) -> Any:
    """`picture`, with `origin` subtracted from its outermost coordinates.

    Subtracting nearby floats is exact, but only before they are scaled or added to a small offset.
    """

    def one(node: Any) -> Any:
        if isinstance(node, Path):
            return Path(_minus(node.points, origin), node._contours)
        if isinstance(node, Texture):
            return _paint_from(node, origin)
        if isinstance(node, Painted):
            return dataclasses.replace(node, path=one(node.path), paint=one(node.paint))
        if isinstance(node, Effect):
            return with_origin(inside(node), np.asarray(origin, float))
        return moved(node, origin) if isinstance(node, Transformed) else node

    def inside(tree: Any) -> Any:
        def is_whole(node: Any) -> bool:
            return has_coordinates(node) or (isinstance(node, Effect) and node is not tree)

        return jax.tree.map(one, tree, is_leaf=is_whole)

    return one(picture) if isinstance(picture, Effect) else inside(picture)


def _minus(points: Any, origin: Any) -> Any:
    xp = namespace(points, origin)
    return leaf(xp.asarray(points) - xp.asarray(origin), "points")


def _from(origin: Point, matrix: Matrix) -> Matrix:
    return compose(Translation(-origin).matrix(), matrix)


def _paint_from(paint: Texture, origin: Point) -> Texture:
    base, matrix = paint._unmoved()
    matrix = _from(origin, matrix)
    if isinstance(base, Gradient):
        # It is sampled in its own units, so those get a nearer origin too.
        places = {name: x for name in _POINT_FIELDS if (x := getattr(base, name, None)) is not None}
        xp = namespace(base, matrix)
        first = xp.asarray(next(iter(places.values())))
        base = dataclasses.replace(base, **{name: _minus(x, first) for name, x in places.items()})
        matrix = compose(matrix, Translation(first).matrix())
    return base.transform(matrix)
