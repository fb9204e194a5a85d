"""SVG files and path data as DiffVG's shapes."""

import io
import os
import pathlib
from typing import Any
from xml.etree import ElementTree

import numpy as np
import torch

from arraygfx import raster
from arraygfx._base.atomic import File
from arraygfx._base.warnings import warn
from arraygfx.pydiffvg.color import LinearGradient, Paint, RadialGradient
from arraygfx.pydiffvg.shape import Path, ShapeGroup

# As in DiffVG, a contour whose ends are nearer than this is closed.
_GAP = 1e-5


def from_svg_path(
    path_str: str, shape_to_canvas: Any = None, force_close: bool = False
) -> list[Path]:
    """A `Path` for each contour of SVG path data, with its points mapped by a 3 x 3 matrix."""
    paths = _paths(raster.path(path_str), force_close)
    for path in paths if shape_to_canvas is not None else ():
        matrix = torch.as_tensor(shape_to_canvas).to(path.points)
        mapped = path.points @ matrix[:, :2].T + matrix[:, 2]
        path.points = mapped[:, :2] / mapped[:, 2:]
    return paths


def svg_to_scene(filename: File) -> tuple[int, int, list[Path], list[ShapeGroup]]:
    """The canvas's width and height, the shapes, and their groups. The viewBox is the canvas.

    Every element becomes `Path`s. It warns of each feature that those cannot hold.
    """
    drawing, size = _loaded(filename)
    shapes: list[Path] = []
    groups = []
    for element in drawing.shapes():
        matrix = np.eye(3)
        matrix[:2] = matrix[:2] if element.matrix is None else element.matrix
        fill, stroke = _paint(element.fill, matrix), _paint(element.stroke, matrix)
        if element.dash is not None:
            warn("DiffVG has no dashes, so dashed strokes are solid")
        paths = _paths(element.path, force_close=fill is not None and stroke is None)
        for index, path in enumerate(paths):
            path.stroke_width = _tensor(0.5 if element.width is None else float(element.width) / 2)
            path.id = element.id if len(paths) == 1 else f"{element.id}-{index}"
            vars(path)["source_id"] = element.id
        ids = torch.arange(len(shapes), len(shapes) + len(paths))
        is_even_odd = element.rule == "evenodd"
        groups.append(ShapeGroup(ids, fill, is_even_odd, stroke, _tensor(matrix), element.id))
        shapes += paths
    return *size, shapes, groups


def _loaded(filename: File) -> tuple[raster.Svg, tuple[int, int]]:
    """DiffVG's canvas is the viewBox, rounded down, where SVG prefers width and height."""
    try:
        root = ElementTree.parse(filename).getroot()
        width, height = map(float, root.get("viewBox", "").replace(",", " ").split()[2:])
    except (ElementTree.ParseError, ValueError):  # `load_svg` reads it, or says what is wrong
        drawing = raster.load_svg(filename)
        return drawing, drawing.size
    root.attrib.update(width=str(width), height=str(height))
    text = io.BytesIO(ElementTree.tostring(root))
    text.name = os.fspath(filename)
    drawing = raster.load_svg(text, folder=pathlib.Path(filename).parent)
    return drawing, (max(int(width), 1), max(int(height), 1))


def _tensor(values: Any) -> torch.Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def _paths(path: raster.Path, force_close: bool) -> list[Path]:
    paths = []
    for contour in path.contours:
        points, inner = np.asarray(contour.points), [degree - 1 for degree in contour.degrees]
        if not inner:
            continue
        closed = contour.closed
        if not closed and np.hypot(*(points[-1] - points[0])) < _GAP:
            points, closed = points[:-1], True
        elif not closed and force_close:
            inner, closed = [*inner, 0], True
        paths.append(Path(torch.tensor(inner), _tensor(points), closed))
    return paths


def _paint(paint: Any, to_canvas: np.ndarray) -> Paint:
    """`Svg.shapes` gives a texture under one transform."""
    if not hasattr(paint, "texture"):
        return None if paint is None else _tensor(paint)
    gradient, matrix = paint.texture, to_canvas[:2] @ np.vstack([paint.by.matrix(), (0, 0, 1)])
    if not hasattr(gradient, "offsets"):
        warn("DiffVG has no images or patterns, so those paints are left out")
        return None
    if gradient.spread != "pad":
        warn("DiffVG's gradients neither repeat nor reflect, so they keep their last colours")
    linear, stops = matrix[:, :2], (_tensor(gradient.offsets), _tensor(gradient.colors))
    if hasattr(gradient, "start"):
        start, axis = np.asarray(gradient.start), np.subtract(gradient.end, gradient.start)
        # Lines of equal colour map to lines, but may no longer be square to the mapped axis.
        slope = np.linalg.pinv(linear).T @ axis / (axis @ axis)
        begin = linear @ start + matrix[:, 2]
        return LinearGradient(_tensor(begin), _tensor(begin + slope / (slope @ slope)), *stops)
    radii = np.hypot(*linear.T)
    is_turned = abs(linear[0] @ linear[1]) > 1e-3 * radii.prod()
    if is_turned or gradient.focus_radius or not np.allclose(gradient.focus, gradient.center):
        warn("DiffVG's radial gradients have no focus and cannot turn, so those are left out")
    center = linear @ np.asarray(gradient.center) + matrix[:, 2]
    return RadialGradient(_tensor(center), _tensor(float(gradient.radius) * radii), *stops)
