"""Joins a scene's many small tensors into a few tables, and says which rows belong to what."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from arraygfx import raster
from arraygfx.pydiffvg._gradients import unit_gradients
from arraygfx.pydiffvg._scene import Form, Scene, ShapeForm


class Tables(NamedTuple):
    points: Float[Any, "... 2"]  # of splines, then ellipses, then rectangles
    widths: Float[Any, "..."]  # full widths: those of whole shapes, then those of points
    colors: Float[Any, "... 4"]  # flat ones, then gradients' stops
    offsets: Float[Any, "..."]  # a row for each of `colors`
    paint_matrices: Float[Any, "... 2 3"]  # from a unit gradient to its group's own units
    matrices: Float[Any, "... 2 3"]  # from each group's own units to the canvas


@functools.cache
def unit_path(shape: ShapeForm) -> raster.Path:
    """A path with the contour of `shape`."""
    if shape.kind != "spline":
        return raster.circle(0, 1) if shape.kind == "ellipse" else raster.rect(0, 0, 1, 1)
    degrees = [inner + 1 for inner in shape.inner_points]
    points = np.zeros((sum(degrees) + (not shape.closed), 2))
    return raster.spline(points, degrees, closed=shape.closed)


@torch.autocast("cpu", enabled=False)
def tables_of(scene: Scene) -> Tables:
    """float32 tensors on the CPU, through which gradients reach the scene's own."""

    def joined(join: Callable[..., Tensor], name: str, *row: int) -> Tensor:
        tensors = scene.tensors[name]
        if len({tensor.device for tensor in tensors}) > 1:
            tensors = [tensor.cpu() for tensor in tensors]
        table = join(tensors) if tensors else torch.zeros(0, device="cpu")
        if not table.isfinite().all():
            raise ValueError(f"{scene.not_finite()} holds NaN or infinity")
        return table.to("cpu", torch.float32).reshape(-1, *row)

    def unit(kind: str) -> Tensor:
        return torch.from_numpy(np.array(unit_path(ShapeForm(kind)).points, np.float32))

    center, radii = joined(torch.stack, "ellipse", 2, 1, 2).unbind(1)
    low, high = joined(torch.stack, "rect", 2, 1, 2).unbind(1)
    ellipses = center + radii.where(radii >= 0, -radii) * unit("ellipse")
    rects = low.where((unit("rect") == 0) | (high < low), high)
    points = [joined(torch.cat, "spline", 2), ellipses.reshape(-1, 2), rects.reshape(-1, 2)]
    halves = torch.cat([joined(torch.stack, "width"), joined(torch.cat, "widths")])
    flat, matrices = joined(torch.stack, "color", 4), _affine(joined(torch.stack, "matrix", 3, 3))
    stops, offsets, paint_matrices = unit_gradients(
        scene.form,
        joined(torch.cat, "stops", 4),
        joined(torch.cat, "offsets"),
        joined(torch.stack, "gradient", 2, 2),
        matrices,
    )
    return Tables(
        torch.cat(points),
        2 * halves,
        torch.cat([flat, stops]),
        torch.cat([flat.new_zeros(len(flat)), offsets]),
        paint_matrices,
        matrices[:, :2],
    )


def _affine(matrices: Float[Tensor, "groups 3 3"]) -> Float[Tensor, "groups 3 3"]:
    last = matrices[:, 2].detach()
    if (is_wrong := last[:, :2].any(1) | (last[:, 2] == 0)).any():
        index = int(is_wrong.nonzero()[0])
        raise NotImplementedError(
            f"shape_groups[{index}]: arraygfx.pydiffvg lacks perspective, so the last row of "
            f"shape_to_canvas must be [0, 0, 1], got {last[index].tolist()}"
        )
    return torch.cat([matrices[:, :2], last[:, None]], 1) / matrices[:, 2:, 2:]


class Rows:
    """The rows of the tables that belong to each shape and each paint."""

    def __init__(self, form: Form) -> None:
        shapes = form.shapes
        sizes = [len(unit_path(shape).points) for shape in shapes]
        kinds = [("spline", "ellipse", "rect").index(shape.kind) for shape in shapes]
        self.points = _ranges(kinds, sizes)
        tapers = [shape.tapers for shape in shapes]
        self.widths = _ranges(tapers, np.where(tapers, sizes, 1))
        paints = {
            (index, name): paint
            for index, group in enumerate(form.groups)
            for name, paint in (("fill", group.fill), ("stroke", group.stroke))
            if paint
        }
        is_gradient = [paint.kind != "color" for paint in paints.values()]
        colors = _ranges(is_gradient, [paint.stops for paint in paints.values()])
        self.colors = dict(zip(paints, colors, strict=True))
        self.paint_matrices = dict(zip(paints, np.cumsum(is_gradient) - 1, strict=True))


def _ranges(sections: Any, sizes: Any) -> list[range]:
    """Each item's rows, in a table that has the items of section 0 first, then section 1..."""
    order, sizes = np.argsort(sections, kind="stable"), np.array(sizes, int)
    ends = np.cumsum(sizes[order])[np.argsort(order)]
    return list(map(range, (ends - sizes).tolist(), ends.tolist()))
