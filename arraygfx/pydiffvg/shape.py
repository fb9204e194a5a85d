"""DiffVG's shapes and groups: plain records, whose attributes a program may assign at any time.

A `stroke_width` is half of the stroke's full width.
"""

import dataclasses

import torch
from jaxtyping import Float, Int
from torch import Tensor

from arraygfx.pydiffvg.color import Paint


def _one() -> Tensor:
    return torch.tensor(1.0)


@dataclasses.dataclass(eq=False)
class Circle:
    """A circle."""

    radius: Float[Tensor, ""]
    center: Float[Tensor, "2"]
    stroke_width: Float[Tensor, ""] = dataclasses.field(default_factory=_one)
    id: str = ""


@dataclasses.dataclass(eq=False)
class Ellipse:
    """An ellipse, with a `radius` along x and one along y."""

    radius: Float[Tensor, "2"]
    center: Float[Tensor, "2"]
    stroke_width: Float[Tensor, ""] = dataclasses.field(default_factory=_one)
    id: str = ""


@dataclasses.dataclass(eq=False)
class Path:
    """Joined curves, each with 0, 1 or 2 control points between its ends.

    A closed path does not repeat its first point. `stroke_width` is one number, or one a point.
    """

    num_control_points: Int[Tensor, " curves"]
    points: Float[Tensor, "points 2"]
    is_closed: bool
    stroke_width: Float[Tensor, "*points"] = dataclasses.field(default_factory=_one)
    id: str = ""
    use_distance_approx: bool = False


@dataclasses.dataclass(eq=False)
class Polygon:
    """Straight lines through `points`."""

    points: Float[Tensor, "points 2"]
    is_closed: bool
    stroke_width: Float[Tensor, ""] = dataclasses.field(default_factory=_one)
    id: str = ""


@dataclasses.dataclass(eq=False)
class Rect:
    """A rectangle, from its lowest corner to its highest."""

    p_min: Float[Tensor, "2"]
    p_max: Float[Tensor, "2"]
    stroke_width: Float[Tensor, ""] = dataclasses.field(default_factory=_one)
    id: str = ""


@dataclasses.dataclass(eq=False)
class ShapeGroup:
    """Shapes that are stroked as one, with round caps and joins, and then filled as one."""

    shape_ids: Int[Tensor, " shapes"]
    fill_color: Paint
    use_even_odd_rule: bool = True
    stroke_color: Paint = None
    shape_to_canvas: Float[Tensor, "3 3"] = dataclasses.field(default_factory=lambda: torch.eye(3))
    id: str = ""


Shape = Circle | Ellipse | Path | Polygon | Rect
