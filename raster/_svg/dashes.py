"""A stroke's dash pattern, and the limit on how many dashes a file may draw."""

import numpy as np

from arraygfx._paths.arc_length import length
from arraygfx.raster._geometry.dashes import FINE_SPACING, MANY_DASHES, dash_work
from arraygfx.raster._pictures.picture import MAX_DASH_LENGTHS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry

# In thin, straight dashes: about two seconds of drawing. Each curve has a few thin ones for free,
# so that only a file that draws far more than it holds is refused.
MAX_DASHES, _FREE_DASHES = 400_000, 16
# In pixels. Where many strokes overlap, each `_WIDE` of a dash's width adds the time of a thin one.
_WIDE, _WIDEST = 8, 1024


def pattern_of(scope: Scope) -> list[float] | None:
    """The lengths of the dashes and gaps, in user units."""
    lengths = [scope.pixels(length) for length in scope.style["stroke-dasharray"]]
    if len(lengths) > MAX_DASH_LENGTHS:
        scope.loading.unsupported(f"a dash pattern of more than {MAX_DASH_LENGTHS} lengths")
        return None
    return lengths if any(lengths) else None


def spend_on_dashes(outline: Geometry, pattern: list[float], width: float, scope: Scope) -> int:
    """Counts a stroke's dashes against the limit, unless the rasterizer would average them."""
    zoom = float(np.linalg.norm(scope.to_pixels[:2, :2], 2))
    scale = zoom if scope.style["vector-effect"] == "non-scaling-stroke" else 1
    spacing, width = 2 * sum(pattern) / len(pattern) / scale, width / scale
    degrees = "".join(contour.degrees for contour in outline.contours)
    weight = 1 + min(width * zoom, _WIDEST) / _WIDE
    free = _FREE_DASHES * len(degrees) / weight
    longest = 2 * np.abs(np.diff(outline.points, axis=0)).sum()  # even with closing lines
    if not spacing * zoom >= FINE_SPACING or longest <= free * spacing:
        return 0
    count = float(length(*outline)) / spacing
    if not free < count <= MANY_DASHES:
        return 0
    work = int((count - free) * weight * dash_work(bool(degrees.strip("1")), 0.0))
    scope.loading.spend(work, MAX_DASHES, "dashes, where a curved or wide one counts as several")
    return work
