"""Reads a program's shapes and groups: their tensors, and a hashable outline of everything else."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from arraygfx.pydiffvg.color import LinearGradient, RadialGradient
from arraygfx.pydiffvg.shape import Circle, Ellipse, Path, Polygon, Rect, Shape, ShapeGroup


class ShapeForm(NamedTuple):
    kind: str  # "spline", "ellipse" or "rect"
    inner_points: tuple[int, ...] = ()  # for each curve of a spline
    closed: bool = True
    tapers: bool = False  # whether it has a width for each point


class PaintForm(NamedTuple):
    kind: str  # "color", "linear" or "radial"
    stops: int = 1


class GroupForm(NamedTuple):
    shape_ids: tuple[int, ...]
    fill: PaintForm | None
    stroke: PaintForm | None
    rule: str


class Form(NamedTuple):
    """All of a scene that its tensors' values do not change."""

    shapes: tuple[ShapeForm, ...]
    groups: tuple[GroupForm, ...]


class Scene:
    """It refers to the program's own tensors, so a render sees changes made to them in place."""

    def __init__(self, shapes: Sequence[Shape], groups: Sequence[ShapeGroup]) -> None:
        self.tensors: dict[str, list[Tensor]] = collections.defaultdict(list)
        self._owners: dict[str, list[Any]] = {"shapes": list(shapes), "shape_groups": list(groups)}
        self.form = Form(self._each("shapes", self._shape), self._each("shape_groups", self._group))

    def not_finite(self) -> str:
        """The name of an attribute that holds NaN or infinity."""
        for name, owners in self._owners.items():
            for index, owner in enumerate(owners):
                for attribute, value in vars(owner).items():
                    is_gradient = isinstance(value, LinearGradient | RadialGradient)
                    parts = vars(value).values() if is_gradient else [value]
                    if any(torch.is_tensor(x) and not x.isfinite().all() for x in parts):
                        return f"{_name(name, index, owner)}: {attribute}"
        return "the scene"

    def _each(self, name: str, read: Callable[[Any], Any]) -> tuple[Any, ...]:
        forms = []
        for index, owner in enumerate(self._owners[name]):
            try:
                forms.append(read(owner))
            except (TypeError, ValueError, NotImplementedError) as error:
                raise type(error)(f"{_name(name, index, owner)}: {error}") from None
        return tuple(forms)

    def _shape(self, shape: Shape) -> ShapeForm:
        tensors = self.tensors
        if isinstance(shape, Path | Polygon):
            return self._spline(shape)
        if isinstance(shape, Rect):
            form, first, second = ShapeForm("rect"), "p_min", _field(shape, "p_max", 2)
        elif isinstance(shape, Ellipse):
            form, first, second = ShapeForm("ellipse"), "center", _field(shape, "radius", 2)
        elif isinstance(shape, Circle):
            form, first, second = ShapeForm("ellipse"), "center", _field(shape, "radius").expand(2)
        else:
            kinds = "a Circle, Ellipse, Path, Polygon or Rect"
            raise TypeError(f"it must be {kinds}, got {type(shape).__name__}")
        tensors[form.kind] += _field(shape, first, 2), second
        tensors["width"].append(_field(shape, "stroke_width"))
        return form

    def _spline(self, shape: Path | Polygon) -> ShapeForm:
        points, closed = as_tensor(shape.points, "points"), bool(shape.is_closed)
        if points.ndim != 2 or points.shape[1] != 2 or not (count := points.shape[0]):
            raise ValueError(f"points must have shape [n, 2], got {list(points.shape)}")
        if isinstance(shape, Polygon):
            inner = (0,) * (count - (not closed))
        else:
            inner = _ints(shape.num_control_points, "num_control_points")
            if shape.use_distance_approx:
                raise NotImplementedError("arraygfx.pydiffvg lacks use_distance_approx")
            if not {0, 1, 2}.issuperset(inner):
                raise ValueError(f"num_control_points must each be 0, 1 or 2, got {list(inner)}")
            if count != (needed := len(inner) + sum(inner) + (not closed)):
                raise ValueError(
                    f"num_control_points of {list(inner)!r:.80} need {needed} points with "
                    f"is_closed={closed}, got {count}"
                )
        self.tensors["spline"].append(points)
        if tapers := as_tensor(shape.stroke_width, "stroke_width").numel() != 1:
            self.tensors["widths"].append(_field(shape, "stroke_width", count))
        else:
            self.tensors["width"].append(_field(shape, "stroke_width"))
        return ShapeForm("spline", inner, closed, tapers)

    def _group(self, group: ShapeGroup) -> GroupForm:
        if not isinstance(group, ShapeGroup):
            raise TypeError(f"it must be a ShapeGroup, got {type(group).__name__}")
        ids, count = _ints(group.shape_ids, "shape_ids"), len(self._owners["shapes"])
        if ids and not 0 <= min(ids) <= max(ids) < count:
            wrong = next(i for i in ids if not 0 <= i < count)
            raise ValueError(f"shape_ids has {wrong}, but the number of shapes is {count}")
        self.tensors["matrix"].append(_field(group, "shape_to_canvas", 3, 3))
        paints = self._paint(group, "fill_color"), self._paint(group, "stroke_color")
        return GroupForm(ids, *paints, "evenodd" if group.use_even_odd_rule else "nonzero")

    def _paint(self, group: ShapeGroup, name: str) -> PaintForm | None:
        if (paint := getattr(group, name)) is None:
            return None
        if not isinstance(paint, LinearGradient | RadialGradient):
            self.tensors["color"].append(_field(group, name, 4))
            return PaintForm("color")
        if not (stops := as_tensor(paint.offsets, "offsets").numel()):
            raise ValueError(f"{name} must have a stop, but its offsets are empty")
        is_linear = isinstance(paint, LinearGradient)
        places = ("begin", "end") if is_linear else ("center", "radius")
        self.tensors["gradient"] += (_field(paint, place, 2) for place in places)
        self.tensors["offsets"].append(_field(paint, "offsets", stops))
        self.tensors["stops"].append(_field(paint, "stop_colors", stops, 4))
        return PaintForm("linear" if is_linear else "radial", stops)


def _name(sequence: str, index: int, owner: Any) -> str:
    id = getattr(owner, "id", "")
    return f"{sequence}[{index}]" + (f" (id {id!r})" if id else "")


def as_tensor(value: Any, name: str) -> Tensor:
    try:
        return value if isinstance(value, Tensor) else torch.as_tensor(value)
    except (RuntimeError, TypeError, ValueError):
        raise TypeError(f"{name} must be a tensor, got {value!r:.80}") from None


def _field(owner: Any, name: str, *shape: int) -> Tensor:
    tensor = as_tensor(getattr(owner, name), name)
    if tensor.shape == shape:
        return tensor
    if tensor.numel() != math.prod(shape):
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(tensor.shape)}")
    return tensor.reshape(shape)


def _ints(value: Any, name: str) -> tuple[int, ...]:
    tensor = as_tensor(value, name)
    numbers = (tensor if tensor.ndim == 1 else tensor.flatten()).tolist()
    if tensor.is_floating_point() and not all(x.is_integer() for x in numbers):
        raise ValueError(f"{name} must be whole numbers, got {numbers!r:.80}")
    return tuple(map(int, numbers))
