"""A tree's structure as a plan of rows, for a machine whose registers hold one number for each ray.

A row computes one primitive or operator in its own frame, and joins the result to a register. So
a chain of booleans takes one row for each part, and one register. Moves, turns, scalings and
roundings take no row: they are `steps`, which fold into the frames of the rows below them.

The plan holds no numbers, only their places in the tree's arrays, laid end to end.
"""

import functools
import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

from arraygfx._core.nodes import trampoline
from arraygfx.sdf._shapes.booleans import Difference, Intersection, Union
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.operators import (
    Displace,
    Gain,
    Mirror,
    Morph,
    Rotate,
    Round,
    Scale,
    Stretch,
    Translate,
)
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.profile import Spin
from arraygfx.sdf._shapes.repetition import Window
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.columns import EMPTY, NOTHING, BoxOperation
from arraygfx.sdf._table.flattening import Entry
from arraygfx.sdf._table.guests import Textured, Unsupported
from arraygfx.sdf._table.kinds import INDEX, KINDS, TEXTURED, Operation, Same
from arraygfx.sdf._table.writing import MOST_ROWS, Context, Join, Layout, Places, Writer

# From the outermost in, the order in which one step can hold several transforms.
_TRANSFORMS = {Translate: 0, Rotate: 1, Spin: 1, Scale: 2, Stretch: 2, Gain: 3, Round: 4}
_RENAMED = {"factor": "factors"}


class _Done(NamedTuple):
    """A subtree, once it has its rows. Boxes are named by their index."""

    bounds: list[int]  # in its parent's axes
    reach: int  # the box, in the world, outside which all of its rows can be left out
    needed: list[int]  # rows that must run whenever its value is read
    last: int  # the row that joins it to its register
    is_painted: bool


_Visit = Generator["_Visit", _Done, _Done]


def layout_of(entries: tuple[Entry, ...]) -> Layout:
    planner = _Planner(entries)
    done = trampoline(planner.visit(0, Context()))
    planner.keep(done.needed, done.reach)
    return planner.finished(done.bounds)


class _Planner(Writer):
    def visit(self, i: int, at: Context) -> _Visit:
        entry = self.entries[i]
        if entry.node in _TRANSFORMS:
            return self._transformed(i, at)
        if entry.node in (Paint, Material):
            return self._painted(i, at)
        if entry.node is Textured:
            return self._textured(i, at)
        if issubclass(entry.node, Union | Intersection | Difference):
            return self._combined(i, at)
        if (entry.node, entry.statics) not in INDEX:
            raise Unsupported
        return self._computed(i, INDEX[entry.node, entry.statics], at)

    def _transformed(self, i: int, at: Context) -> _Visit:
        given: Places = {}
        order = -1
        while _TRANSFORMS.get(self.entries[i].node, -1) > order:
            order = _TRANSFORMS[self.entries[i].node]
            given |= {_RENAMED.get(k, k): x for k, x in self.places(i, at.copy).items()}
            i = self.children[i][0]
        step = self.step(at, given)
        gain = step if at.gain or given.keys() & {"factors", "gain", "radius"} else 0
        done = yield self.visit(i, at._replace(level=step, frame=step, gain=gain))
        bounds = [self.box(BoxOperation.STEP, box, step=step) for box in done.bounds]
        return done._replace(bounds=bounds)

    def _painted(self, i: int, at: Context) -> _Visit:
        if at.paint is None:
            given = self.places(i, at.copy)
            terms = columns.terms_of({name: len(places) for name, places in given.items()})
            self.terms |= terms
            given["gloss"] = [self.constant("gloss" in terms)]
            at = at._replace(paint=tuple(self._filled(columns.PAINT, given)))
        done = yield self.visit(self.children[i][0], at)
        return done._replace(is_painted=True)

    def _textured(self, i: int, at: Context) -> _Visit:
        if at.paint is not None:
            return (yield self.visit(self.children[i][0], at))
        self.terms.update(*self.entries[i].statics)
        done = yield self._computed(i, TEXTURED.kind, at._replace(paint=tuple(self.unpainted)))
        return done._replace(is_painted=True)

    def _apart(self, at: Context) -> Context:
        """For a child whose value a row then reads. It shares the register if it can."""
        if at.join.is_first:
            return at._replace(gain=0)
        return at._replace(gain=0, register=at.free, free=at.free + 1, join=Join(is_first=True))

    def _computed(self, i: int, index: int, at: Context) -> _Visit:
        kind, given, start = KINDS[index], self.places(i, at.copy), len(self.rows)
        if not kind.children:
            return self._leaf(self.row(Operation(index, False), given, at), at)

        inner, needed = self._apart(at) if kind.changes_value else at, []
        if kind.moves_point:
            for axis in range(3):
                move = at._replace(register=inner.free + axis, join=Join(is_first=True), gain=0)
                needed.append(self.row(Operation(index, True), given, move, axis=axis))
            warps = ((start, at.frame, at.level), *at.warps)
            inner = inner._replace(point=inner.free, free=inner.free + 3, frame=0, warps=warps)
        levels: Places = {k: x for k, x in given.items() if k in ("thickness", "rate", "radius")}
        if levels:
            levels |= {
                "edge": levels.pop("radius", ()),
                "is_bend": [self.constant(2 in kind.statics)],
            }
            inner = inner._replace(level=self.step(inner, levels))
        if kind.node is Displace:
            inner = inner._replace(level=self.step(inner, {"radius": given["amplitude"]}))

        done, operands = (yield self.visit(self.children[i][0], inner)), [inner.register]
        if kind.children == 2:
            other = self._apart(inner._replace(join=Join()))
            second = yield self.visit(self.children[i][1], other)
            operands.append(other.register)
        if kind.node is Morph:
            done = done._replace(
                bounds=self.fewer(done.bounds + second.bounds),
                reach=self.hull(done.reach, second.reach),
                needed=done.needed + second.needed,
                is_painted=done.is_painted or second.is_painted,
            )
        if kind.changes_value:
            needed.append(self.row(Operation(index, False), given, at, *operands))
            done = done._replace(last=needed[-1])
        if kind.node in (
            Morph,
            Displace,
            Window,
        ):  # their parts matter far from their surfaces
            self.keep(range(start, len(self.rows)), done.reach)
        if kind.moves_point:
            done = done._replace(bounds=self._warped(done.bounds, start, at.level))
        done.needed.extend(needed)
        return done

    def _warped(self, boxes: list[int], row: int, level: int) -> list[int]:
        index = self.operations[row].kind
        images = [self.box(BoxOperation.KIND + index, box, step=level, row=row) for box in boxes]
        if KINDS[index].node is Mirror:
            return self.fewer(boxes + images)
        if KINDS[index].node is Window:
            return [functools.reduce(self.hull, images, EMPTY)]
        return images

    def _leaf(self, row: int, at: Context) -> _Done:
        reach = self.box(BoxOperation.FRAME, row + 1, step=at.frame)
        for warp, frame, level in at.warps:
            reach = functools.reduce(self.hull, self._warped([reach], warp, level))
            reach = self.box(BoxOperation.FRAME, reach, step=frame)
        self.keep([row], reach)
        return _Done([row + 1], reach, [] if at.join.is_clean else [row], row, False)

    def _combined(self, i: int, at: Context) -> _Visit:
        node, smooth = self.entries[i].node, self.places(i, at.copy).get("smooth")
        blend, is_union = node._blend, issubclass(node, Union)
        parts = [
            (child, copy)
            for child in self.children[i]
            for copy in (_copies(self.leading_axes[child]) if is_union else [at.copy])
        ]
        join = Join(1 if is_union else -1, -1 if issubclass(node, Intersection) else 1)
        # A plain union that joins a plain union needs no register or row of its own.
        is_merged = (
            not at.gain
            and parts
            and (at.join.is_first or (at.join == join == Join() and not smooth))
        )
        inner = at if is_merged else self._apart(at)
        if smooth:
            join = join._replace(smooth=smooth[0], power=blend.power)
            share = (1 / (2 * blend.power) if len(parts) <= 2 else 1) * is_union
            numbers = {"share": share, "reach": blend.reach, "blends": len(parts) - 1}
            given = {name: [self.constant(x)] for name, x in numbers.items()}
            inner = inner._replace(level=self.step(inner, given | {"smooth": smooth}))

        total, bounds = _Done([], EMPTY, [], 0, False), []
        for n, (child, copy) in enumerate(parts):
            start = len(self.rows)
            here = inner._replace(copy=copy, join=join if n else inner.join)
            done = yield self.visit(child, here)
            reach = self.hull(total.reach, done.reach)
            if here.join.is_first:
                total = total._replace(needed=done.needed)
            else:
                self.keep(done.needed, reach if join.inner < 0 else done.reach)
            if n and not is_union and at.paint is None and total.is_painted != done.is_painted:
                # The unpainted side takes the colour of the other's nearest part, however far off.
                self.rows[done.last][columns.BORROWS + total.is_painted] = self.constant(1)
                self.keep(range(start, len(self.rows) if done.is_painted else start), reach)
            total = _Done([], reach, total.needed, done.last, total.is_painted or done.is_painted)
            bounds.append(done.bounds)

        total = total._replace(bounds=self._bounds(i, bounds))
        if is_merged:
            return total
        last = self.row(
            Operation(INDEX[Same, ()], False), {}, at, inner.register if parts else NOTHING
        )
        total.needed.append(last)
        return total._replace(last=last)

    def _bounds(self, i: int, parts: list[list[int]]) -> list[int]:
        node = self.entries[i].node
        if issubclass(node, Intersection):
            pairs = itertools.product(*parts)
            return self.fewer([self.box(BoxOperation.OVERLAP, a, b) for a, b in pairs])
        if issubclass(node, Difference) or self.entries[i - 1].node is Window:
            return parts[0]  # a grid's bounds follow from its first copy's
        return self.fewer([box for boxes in parts for box in boxes])


def _copies(leading_axes: tuple[int, ...]) -> Any:
    if math.prod(leading_axes) > MOST_ROWS:
        raise Unsupported
    return itertools.product(*map(range, leading_axes))
