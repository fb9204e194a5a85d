"""Code generation: turns a tree's structure into rows, and allocates their registers.

A register holds one number per ray. A row evaluates a primitive or operator in its own frame, and
combines the result with a register, so a chain of booleans takes one register and a row per part.
Transforms and roundings take no row: they are scopes, which fold into the rows below them.

The plan holds only addresses in the tree's concatenated arrays, so it is cached by structure.
"""

import functools
import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

from arraygfx._core.nodes import trampoline
from arraygfx.sdf._shapes import operators
from arraygfx.sdf._shapes.booleans import Difference, Intersection, Union
from arraygfx.sdf._shapes.easing import Transition
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.operators import Displace, Mirror, Morph, Rotate, Scale, Stretch
from arraygfx.sdf._shapes.paint import Paint
from arraygfx.sdf._shapes.profile import Spin
from arraygfx.sdf._shapes.repetition import Window
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.columns import EMPTY, NOTHING, BoxOperation
from arraygfx.sdf._table.emitter import MOST_ROWS, Addresses, Combine, Context, Emitter, RowPlan
from arraygfx.sdf._table.externals import Substituted, Textured, Unsupported
from arraygfx.sdf._table.flattening import Entry
from arraygfx.sdf._table.kinds import KIND_INDEX, KINDS, TEXTURED, Identity, Operation

# One scope can hold several transforms, if they nest in this order, outermost first.
_TRANSFORMS = {operators.Translate: 0, Rotate: 1, Spin: 1, Scale: 2, Stretch: 2}
_TRANSFORMS |= {operators.Gain: 3, operators.Round: 4}
_RENAMED = {"factor": "factors"}


class _Subtree(NamedTuple):
    """A subtree whose rows have been emitted. Boxes are given by index."""

    bounds: list[int]  # in its parent's axes
    cull_box: int  # in world axes; a ray that misses it needs none of the subtree's rows
    needed: list[int]  # rows that must run whenever its value is read
    last: int  # the row that joins it to its register
    is_painted: bool


_Visit = Generator["_Visit", _Subtree, _Subtree]


def plan_rows(entries: tuple[Entry, ...], by_part: bool = False) -> RowPlan:
    """With `by_part`, the plan lists its parts, and each row's box is that of its whole part."""
    planner = _Generator(entries)
    done = trampoline(planner.visit(0, Context(lists_parts=by_part)))
    planner.cull_by(done.needed, done.cull_box)
    for rows, box in planner.parts.items():
        planner.cull_by(rows, box)
    return planner.finished(done.bounds)


class _Generator(Emitter):
    def visit(self, i: int, at: Context) -> _Visit:
        entry = self.entries[i]
        if entry.node in _TRANSFORMS:
            return self._transformed(i, at)
        if entry.node in (Paint, Material):
            return self._painted(i, at)
        if at.lists_parts and not self._is_divisible(i, at):
            return self._part(i, at)
        if entry.node is Textured:
            return self._textured(i, at)
        if entry.node is Substituted:
            return self._substituted(i, at)
        if issubclass(entry.node, Union | Intersection | Difference):
            return self._combined(i, at)
        if (entry.node, entry.statics) not in KIND_INDEX:
            raise Unsupported
        return self._computed(i, KIND_INDEX[entry.node, entry.statics], at)

    def _is_divisible(self, i: int, at: Context) -> bool:
        """Whether it is a sharp union whose members each join the result directly."""
        entry, members = self.entries[i], (self.batch_shape[x] for x in self.children[i])
        is_sharp_union = issubclass(entry.node, Union) and not entry.fields
        return is_sharp_union and not at.gain and any(map(math.prod, members))

    def _part(self, i: int, at: Context) -> _Visit:
        start = len(self.rows)
        done = yield self.visit(i, at._replace(lists_parts=False))
        bounds = functools.reduce(self.hull, done.bounds, EMPTY)
        box = self.box(BoxOperation.FRAME, bounds, scope=at.frame)
        self.parts[range(start, len(self.rows))] = box
        return done

    def _transformed(self, i: int, at: Context) -> _Visit:
        given: Addresses = {}
        order = -1
        while _TRANSFORMS.get(self.entries[i].node, -1) > order:
            order = _TRANSFORMS[self.entries[i].node]
            given |= {_RENAMED.get(k, k): x for k, x in self.addresses(i, at.instance).items()}
            i = self.children[i][0]
        scope = self.scope(at, given)
        gain = scope if at.gain or given.keys() & {"factors", "gain", "radius"} else 0
        done = yield self.visit(i, at._replace(level=scope, frame=scope, gain=gain))
        bounds = [self.box(BoxOperation.SCOPE, box, scope=scope) for box in done.bounds]
        return done._replace(bounds=bounds)

    def _painted(self, i: int, at: Context) -> _Visit:
        if at.paint is None:
            given = self.addresses(i, at.instance)
            terms = columns.terms_of({name: len(addresses) for name, addresses in given.items()})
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

    def _substituted(self, i: int, at: Context) -> _Visit:
        """Any part may be anywhere in a warp's box, which is that of each coordinate."""
        (*coordinates, shape), start = self.children[i], len(self.rows)
        inner = at._replace(free=at.free + 3)
        for axis, child in enumerate(coordinates):
            move = inner._replace(register=at.free + axis, join=Combine(is_first=True), gain=0)
            box = yield self.visit(child, move)
        moves = range(start, len(self.rows))
        done = yield self.visit(shape, inner._replace(point=at.free, frame=0, warps=()))
        self.cull_by(range(start, len(self.rows)), box.cull_box)
        done.needed.extend(moves)
        return done._replace(bounds=box.bounds, cull_box=box.cull_box)

    def _operand_context(self, at: Context) -> Context:
        """The context for a child that a row will read. It reuses the register if it can."""
        if at.join.is_first:
            return at._replace(gain=0)
        return at._replace(gain=0, register=at.free, free=at.free + 1, join=Combine(is_first=True))

    def _computed(self, i: int, index: int, at: Context) -> _Visit:
        kind, given, start = KINDS[index], self.addresses(i, at.instance), len(self.rows)
        if not kind.children:
            return self._leaf(self.row(Operation(index, False), given, at), at)

        inner, needed = self._operand_context(at) if kind.changes_value else at, []
        if kind.moves_point:
            for axis in range(3):
                move = at._replace(register=inner.free + axis, join=Combine(is_first=True), gain=0)
                needed.append(self.row(Operation(index, True), given, move, axis=axis))
            warps = ((start, at.frame, at.level), *at.warps)
            inner = inner._replace(point=inner.free, free=inner.free + 3, frame=0, warps=warps)
        levels: Addresses = {k: x for k, x in given.items() if k in ("thickness", "rate", "radius")}
        if levels:
            levels["edge"] = levels.pop("radius", ())
            levels["is_bend"] = [self.constant(2 in kind.statics)]
            inner = inner._replace(level=self.scope(inner, levels))
        if kind.node is Displace:
            inner = inner._replace(level=self.scope(inner, {"radius": given["amplitude"]}))

        done, operands = (yield self.visit(self.children[i][0], inner)), [inner.register]
        if kind.children == 2:
            other = self._operand_context(inner._replace(join=Combine()))
            second = yield self.visit(self.children[i][1], other)
            operands.append(other.register)
        if kind.node in (Morph, Transition):
            done = done._replace(
                bounds=self.capped(done.bounds + second.bounds),
                cull_box=self.hull(done.cull_box, second.cull_box),
                needed=done.needed + second.needed,
                is_painted=done.is_painted or second.is_painted,
            )
        if kind.changes_value:
            needed.append(self.row(Operation(index, False), given, at, *operands))
            done = done._replace(last=needed[-1])
        if kind.node in (Morph, Transition, Displace, Window):  # their parts matter from afar
            self.cull_by(range(start, len(self.rows)), done.cull_box)
        if kind.moves_point:
            done = done._replace(bounds=self._warped(done.bounds, start, at.level))
        done.needed.extend(needed)
        return done

    def _warped(self, boxes: list[int], row: int, level: int) -> list[int]:
        index = self.operations[row].kind
        images = [self.box(BoxOperation.KIND + index, box, scope=level, row=row) for box in boxes]
        if KINDS[index].node is Mirror:
            return self.capped(boxes + images)
        if KINDS[index].node is Window:
            return [functools.reduce(self.hull, images, EMPTY)]
        return images

    def _leaf(self, row: int, at: Context) -> _Subtree:
        cull_box = self.box(BoxOperation.FRAME, row + 1, scope=at.frame)
        for warp, frame, level in at.warps:
            cull_box = functools.reduce(self.hull, self._warped([cull_box], warp, level))
            cull_box = self.box(BoxOperation.FRAME, cull_box, scope=frame)
        self.cull_by([row], cull_box)
        return _Subtree([row + 1], cull_box, [] if at.join.is_clean else [row], row, False)

    def _combined(self, i: int, at: Context) -> _Visit:
        node, smooth = self.entries[i].node, self.addresses(i, at.instance).get("smooth")
        blend, is_union = node._blend, issubclass(node, Union)
        parts = [
            (child, instance)
            for child in self.children[i]
            for instance in (_instances(self.batch_shape[child]) if is_union else [at.instance])
        ]
        join = Combine(1 if is_union else -1, -1 if issubclass(node, Intersection) else 1)
        # A sharp union inside a sharp union needs no register or row of its own.
        is_sharp_union = at.join == join == Combine() and not smooth
        is_merged = not at.gain and parts and (at.join.is_first or is_sharp_union)
        inner = at if is_merged else self._operand_context(at)
        if smooth:
            join = join._replace(smooth=smooth[0], power=blend.power)
            share = (1 / (2 * blend.power) if len(parts) <= 2 else 1) * is_union
            numbers = {"share": share, "reach": blend.reach, "blends": len(parts) - 1}
            given = {name: [self.constant(x)] for name, x in numbers.items()}
            inner = inner._replace(level=self.scope(inner, given | {"smooth": smooth}))

        total, bounds = _Subtree([], EMPTY, [], 0, False), []
        for n, (child, instance) in enumerate(parts):
            start = len(self.rows)
            here = inner._replace(instance=instance, join=join if n else inner.join)
            done = yield self.visit(child, here)
            cull_box = self.hull(total.cull_box, done.cull_box)
            if here.join.is_first:
                total = total._replace(needed=done.needed)
            else:
                self.cull_by(done.needed, cull_box if join.inner < 0 else done.cull_box)
            if n and not is_union and at.paint is None and total.is_painted != done.is_painted:
                # The unpainted side takes the colour of the other's nearest part, however far off.
                self.rows[done.last][columns.BORROWS + total.is_painted] = self.constant(1)
                self.cull_by(range(start, len(self.rows) if done.is_painted else start), cull_box)
            is_painted = total.is_painted or done.is_painted
            total = _Subtree([], cull_box, total.needed, done.last, is_painted)
            bounds.append(done.bounds)

        total = total._replace(bounds=self._bounds(i, bounds))
        if is_merged:
            return total
        operand = inner.register if parts else NOTHING
        last = self.row(Operation(KIND_INDEX[Identity, ()], False), {}, at, operand)
        total.needed.append(last)
        return total._replace(last=last)

    def _bounds(self, i: int, parts: list[list[int]]) -> list[int]:
        node = self.entries[i].node
        if issubclass(node, Intersection):
            pairs = itertools.product(*parts)
            return self.capped([self.box(BoxOperation.OVERLAP, a, b) for a, b in pairs])
        if issubclass(node, Difference) or self.entries[i - 1].node is Window:
            return parts[0]  # a repetition's bounds follow from its first copy's
        return self.capped([box for boxes in parts for box in boxes])


def _instances(batch_shape: tuple[int, ...]) -> Any:
    if math.prod(batch_shape) > MOST_ROWS:
        raise Unsupported
    return itertools.product(*map(range, batch_shape))
