"""What layout makes of boxes, and how that is painted."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from arraygfx.raster._pictures.picture import fill
from arraygfx.raster._pictures.shapes import ellipse, rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.effects import with_effects
from arraygfx.raster._svg.limits import Cost
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.text.drawing import drawn, has_effects
from arraygfx.raster._svg.text.html.boxes import SIDES, Box, Edges
from arraygfx.raster._svg.text.shaping import Cluster
from arraygfx.raster._svg.values import IDENTITY, Rect

# Content that passes a box's edge by less than this many pixels is not worth a clip.
_OVERHANG = 0.5


class Plate(NamedTuple):
    """A rectangle of one colour, or the disc within it."""

    box: Rect
    color: values.Rgba
    is_round: bool = False


@dataclasses.dataclass
class Frame:
    """A box that is laid out. Its `content` is measured from its top left corner."""

    width: float = 0
    height: float = 0
    content: "list[Frame | Plate | list[Cluster]]" = dataclasses.field(default_factory=list)
    baselines: list[float] = dataclasses.field(default_factory=list)
    margins: Edges = dataclasses.field(default_factory=Edges)
    box: Box | None = None
    x: float = 0  # in the frame that holds it
    y: float = 0

    def add(self, inner: "Frame", x: float, y: float) -> None:
        inner.x, inner.y = x, y
        self.content.append(inner)
        self.baselines += [y + baseline for baseline in inner.baselines]


def plates_of(box: Box, area: Rect, borders: Edges, opacity: float = 1) -> Iterator[Plate]:
    """A box's background and borders."""
    (x, y, width, height), (top, right, bottom, left) = area, borders
    if box.style["visibility"] != "visible":
        return
    strips = [
        (x, y, width, top),
        (x + width - right, y + top, right, height - top - bottom),
        (x, y + height - bottom, width, bottom),
        (x, y + top, left, height - top - bottom),
    ]
    names = (box.own.get(f"border-{side}-color", "") for side in SIDES)
    colors = [values.color(name) or "currentcolor" for name in names]
    for own, color in zip([area, *strips], [box.style["background-color"], *colors], strict=True):
        if own[2] > 0 and own[3] > 0 and (rgba := color_of(box.style, color, opacity))[3]:
            yield Plate(own, rgba)


def painted(frame: Frame, x: float, y: float) -> Iterator[Fragment]:
    """What a frame draws, if its top left corner is at `x` and `y`."""
    box, area = frame.box, (x, y, frame.width, frame.height)
    parts = (part for item in frame.content for part in _painted(item, x, y))
    if box is None:
        yield from parts
        return
    if box.clips:
        top, _, _, left = box.borders
        inner = x + left, y + top, area[2] - box.borders.across, area[3] - box.borders.down
        parts = (clipped(part, inner) for part in [combined(parts)])
    whole = [*(_plate(plate, 0, 0) for plate in plates_of(box, area, box.borders)), *parts]
    yield from [with_effects(combined(whole), box.scope)] if has_effects(box) else whole


def clipped(part: Fragment, area: Rect) -> Fragment:
    if area[2] <= 0 or area[3] <= 0:
        return Fragment()
    points = part.extent(IDENTITY) - area[:2]
    fits = (points >= -_OVERHANG).all() and (points <= np.add(area[2:], _OVERHANG)).all()
    return part if fits else part.cropped(tuple(map(values.bounded, area)))


def _painted(item: Any, x: float, y: float) -> Iterator[Fragment]:
    if isinstance(item, Frame):
        yield from painted(item, x + item.x, y + item.y)
    elif isinstance(item, Plate):
        yield _plate(item, x, y)
    elif item:
        for cluster in item:  # browsers put baselines on whole pixels
            cluster.x, cluster.y = cluster.x + x, math.floor(cluster.y + y + 0.5)
        yield drawn(item)


def _plate(plate: Plate, x: float, y: float) -> Fragment:
    """Browsers move its edges to whole pixels."""
    corner = np.add(plate.box[:2], (x, y))
    start, end = (np.floor(point + 0.5) for point in (corner, corner + plate.box[2:]))
    area = tuple(map(values.bounded, (*start, *(end - start))))
    radii = np.divide(area[2:], 2)
    path = ellipse(area[:2] + radii, radii) if plate.is_round else rect(*area)
    picture = fill(path, np.array(plate.color))
    return Fragment(picture, lambda matrix: values.corners(area, matrix), Cost(1, len(path.points)))
