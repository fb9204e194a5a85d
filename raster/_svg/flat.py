"""A drawing as a flat list of shapes, each with one path for both its fill and its stroke."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import is_traced, leaf
from arraygfx._base.registry import stored_as
from arraygfx._core.displayed import Displayed
from arraygfx._paths.path import Path
from arraygfx._textures.color_ramps import Gradient
from arraygfx._textures.texture import Texture
from arraygfx.raster._pictures.members import Member, members
from arraygfx.raster._pictures.picture import Effect, Fill, Group, Paint, Painted, Picture, Stroke

# The fields of a stroke that are lengths.
_LENGTHS = ("width", "widths", "dash", "dash_offset")
_PEN = (*_LENGTHS, "miter_limit", "cap", "join")
# A transform keeps a pen round if it stretches all directions alike, to within this fraction.
_ROUNDNESS = 1e-4


@stored_as("raster.svg_shape")
class SvgShape(Displayed, eqx.Module):
    """A path with its fill and its stroke, either of which may be None. `Svg.shapes` makes them.

    Its points are in pixels, and `matrix` is None. But a stroke under a skew or an uneven scale
    keeps its own units, which `matrix` takes to pixels. The other fields are those of `fill` and
    `stroke`; `id` is that of the nearest element that has one.
    """

    path: Path
    fill: Paint | None = None
    stroke: Paint | None = None
    width: Float[Array, "..."] | None = None
    widths: Float[Array, "... points"] | None = None
    miter_limit: Float[Array, ""] | None = None
    dash: Float[Array, " lengths"] | None = None
    dash_offset: Float[Array, "..."] | None = None
    matrix: Float[Array, "... 2 3"] | None = None
    rule: str = eqx.field(static=True, default="nonzero")
    cap: str = eqx.field(static=True, default="butt")
    join: str = eqx.field(static=True, default="miter")
    id: str = eqx.field(static=True, default="")

    @property
    def picture(self) -> Picture:
        """Its fill, and its stroke over that."""
        parts: list[Picture] = []
        if self.fill is not None:
            parts.append(Fill(self.path, self.fill, "over", self.rule))
        if self.stroke is not None:
            pen = {name: getattr(self, name) for name in _PEN}
            parts.append(Stroke(self.path, self.stroke, "over", **pen))
        both = Group(tuple(parts))
        return both if self.matrix is None else both.transform(self.matrix)


class _Placed(NamedTuple):
    """One fill or stroke, with what it inherits."""

    node: Any
    member: Member
    matrix: np.ndarray
    opacity: float
    id: str

    @property
    def path(self) -> Path:
        return Path(self.member.of(self.node.path.points, 2), self.node.path._contours)


def flat_shapes(drawing: Group) -> tuple[list[SvgShape], set[str]]:
    """The shapes, and the names of the effects that they lack."""
    if is_traced(drawing):
        raise TypeError("the drawing must be known, not traced: call shapes outside jit or grad")
    left_out: set[str] = set()
    elements: list[list[_Placed]] = []
    for part in _walk(jax.device_get(drawing), np.eye(3), 1, "", left_out):
        if elements and _is_stroke_of(elements[-1][-1], part):
            elements[-1].append(part)
        else:
            elements.append([part])
    return [_shape(parts, left_out) for parts in elements], left_out


def _walk(
    group: Group, outer: np.ndarray, opacity: float, id: str, left_out: set[str]
) -> Iterator[_Placed]:
    id = getattr(group, "id", id)
    opacity *= 1 if group.opacity is None else float(group.opacity)
    left_out.update(f"a {name}" for name in ("clip", "mask") if getattr(group, name) is not None)
    for picture, member in members(group):
        node, matrix = member.untransformed(picture)
        if getattr(node, "blend", "over") != "over":
            left_out.add("a blend mode")
        if isinstance(node, Effect):
            left_out.add("a blur, shadow or filter")
            node = Group((node.picture,))
        if isinstance(node, Painted):
            yield _Placed(node, member, outer @ matrix, opacity, id)
        else:
            assert isinstance(node, Group)
            yield from _walk(node, outer @ matrix, opacity, id, left_out)


def _is_stroke_of(below: _Placed, above: _Placed) -> bool:
    is_pair = isinstance(below.node, Fill) and isinstance(above.node, Stroke)
    own = [(x.path, x.matrix, x.id) for x in (below, above) if is_pair]
    return is_pair and bool(eqx.tree_equal(*own))


def _shape(parts: list[_Placed], left_out: set[str]) -> SvgShape:
    top = parts[-1]
    most, least = np.linalg.svd(top.matrix[:2, :2], compute_uv=False)
    keeps_units = isinstance(top.node, Stroke) and most - least > _ROUNDNESS * most
    baked, zoom = (np.eye(3), 1) if keeps_units else (top.matrix, most)
    fields: dict[str, Any] = {"matrix": top.matrix[:2] if keeps_units else None}
    for part in parts:
        if isinstance(part.node, Fill):
            fields |= {"fill": _paint(part, baked, left_out), "rule": part.node.rule}
            continue
        pen = {name: getattr(part.node, name) for name in _PEN} | part.member.pen(part.node)
        pen |= {name: pen[name] * zoom for name in _LENGTHS if pen[name] is not None}
        fields |= {"stroke": _paint(part, baked, left_out), **pen}
    fields = jax.tree.map(lambda x: leaf(x, "shape") if eqx.is_array(x) else x, fields)
    return SvgShape(top.path.transform(baked[:2]), id=top.id, **fields)


def _paint(part: _Placed, matrix: np.ndarray, left_out: set[str]) -> Any:
    paint, fade = part.node.paint, np.array([1, 1, 1, part.opacity])
    if not isinstance(paint, Texture):
        return part.member.of(paint, 1) * fade
    base, moved = paint._unmoved()
    base = part.member.texture(base)
    if isinstance(base, Gradient):
        base = dataclasses.replace(base, colors=base.colors * fade)
    elif part.opacity < 1:
        left_out.add("the opacity of an image")
    return base.transform((matrix @ part.member.matrix(moved))[:2])
