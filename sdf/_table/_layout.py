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

import numpy as np

from arraygfx.sdf._booleans import MOST_BOXES, Difference, Intersection, Union
from arraygfx.sdf._material import Material
from arraygfx.sdf._operators import Mirror, Morph, Rotate, Round, Scale, Stretch, Translate
from arraygfx.sdf._paint import Paint
from arraygfx.sdf._profile import Spin
from arraygfx.sdf._repetition import Window
from arraygfx.sdf._table import _columns as columns
from arraygfx.sdf._table._columns import EMPTY, FIRST_FREE, NOTHING, POINT, RESULT, BoxOperation
from arraygfx.sdf._table._flattening import Entry, Unsupported
from arraygfx.sdf._table._kinds import INDEX, KINDS, WIDTH, Operation, Same

# Past this many rows, a shape's leading axes are better left as a loop.
MOST_ROWS = 1 << 15

# From the outermost in, the order in which one step can hold several transforms.
_TRANSFORMS = {Translate: 0, Rotate: 1, Spin: 1, Scale: 2, Stretch: 2, Round: 3}
_RENAMED = {"factor": "factors"}

Places = dict[str, Any]  # of each field's numbers


class Layout(NamedTuple):
    constants: np.ndarray  # they follow the tree's own numbers
    steps: np.ndarray  # places, in the columns of `STEP`
    step_wiring: np.ndarray
    rows: np.ndarray  # places, in the columns of `ROW`
    row_wiring: np.ndarray
    operations: tuple[Operation, ...]  # of each row
    box_wiring: np.ndarray
    bounds: np.ndarray  # the boxes that hold the whole shape
    registers: int
    terms: frozenset[str]  # that some surface has


class _Join(NamedTuple):
    """How a value goes into a register: `outer * minimum(outer * held, inner * value)`."""

    outer: int = 1
    inner: int = 1
    smooth: int | None = None  # a place
    power: int = 0
    is_first: bool = False  # the register holds nothing of this group yet
    is_clean: bool = False  # and nothing of another, so that the row may be left out


class _Context(NamedTuple):
    copy: tuple[int, ...] = ()  # its index along leading axes
    register: int = RESULT
    free: int = FIRST_FREE
    point: int = POINT
    join: _Join = _Join(is_first=True, is_clean=True)
    # The innermost step of all; of those since the point moved; of those since the last row.
    level: int = 0
    frame: int = 0
    gain: int = 0
    paint: tuple[int, ...] | None = None
    # The enclosing rows that move the point, with their frames and levels, innermost first.
    warps: tuple[tuple[int, int, int], ...] = ()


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
    # Recursion, on a stack of our own.
    stack, done = [planner.visit(0, _Context())], None
    while stack:
        try:
            stack.append(stack[-1].send(done))  # type: ignore[arg-type]
            done = None
        except StopIteration as stop:
            stack.pop()
            done = stop.value
    assert done is not None
    return planner.finished(done)


class _Planner:
    def __init__(self, entries: tuple[Entry, ...]) -> None:
        self.entries = entries
        sizes = [sum(math.prod(field.shape) for field in entry.fields) for entry in entries]
        *self.starts, self.total = itertools.accumulate(sizes, initial=0)
        self.children: list[list[int]] = [[] for _ in entries]
        self.leading_axes: list[tuple[int, ...]] = [()] * len(entries)
        later: list[int] = []
        for i, entry in reversed(list(enumerate(entries))):
            self.children[i] = [later.pop() for _ in range(entry.children)]
            axes = {field.leading_axes for field in entry.fields}
            if not issubclass(entry.node, Union):
                axes |= {self.leading_axes[child] for child in self.children[i]}
            self.leading_axes[i] = np.broadcast_shapes(*axes) if axes - {()} else ()
            later.append(i)

        self.constants: dict[float, int] = {}
        self.blank_step = self._filled(columns.STEP, {})
        self.unpainted = self._filled(columns.PAINT, {})
        self.steps, self.step_wiring = [self.blank_step], [(0, 0, 0)]
        self.rows: list[list[int]] = []
        self.row_wiring: list[tuple[int, ...]] = []
        self.operations: list[Operation] = []
        self.reaches: list[int] = []
        self.box_wiring: list[tuple[int, ...]] = []
        self.registers = FIRST_FREE
        self.terms: set[str] = set()

    def constant(self, value: float) -> int:
        return self.constants.setdefault(float(value), self.total + len(self.constants))

    def _filled(self, defaults: dict[str, Any], given: Places) -> list[int]:
        """Places for each of `defaults`. One number stands for all three of a vector."""
        row: list[int] = []
        for name, default in defaults.items():
            values, places = np.ravel(default), list(given.get(name, ()))
            places *= len(values) if len(places) == 1 else 1
            row += places + [self.constant(value) for value in values[len(places) :]]
        return row

    def places(self, i: int, copy: tuple[int, ...]) -> Places:
        found, start = {}, self.starts[i]
        for field in self.entries[i].fields:
            axes, index = field.leading_axes, 0
            for size, at in zip(axes, copy[len(copy) - len(axes) :], strict=False):
                index = index * size + (at if size > 1 else 0)
            one = math.prod(field.shape[len(axes) :])
            found[field.name] = range(start + index * one, start + (index + 1) * one)
            start += math.prod(field.shape)
        return found

    def step(self, at: _Context, given: Places) -> int:
        self.steps.append(self._filled(columns.STEP, given))
        self.step_wiring.append((at.level, at.frame, at.gain))
        return len(self.steps) - 1

    def box(self, operation: int, a: int, b: int = EMPTY, step: int = 0, row: int = 0) -> int:
        """The index of a new box. A row's own is 1 more than the row's; these count down."""
        self.box_wiring.append((operation, a, b, step, row))
        return -len(self.box_wiring)

    def hull(self, a: int, b: int) -> int:
        return self.box(BoxOperation.HULL, a, b) if EMPTY not in (a, b) else a or b

    def fewer(self, boxes: list[int]) -> list[int]:
        if len(boxes) <= MOST_BOXES:
            return boxes
        return [
            functools.reduce(functools.partial(self.box, operation), boxes, EMPTY)
            for operation in (BoxOperation.HULL_OF_FINITE, BoxOperation.HULL_OF_ENDLESS)
        ]

    def row(
        self, operation: Operation, given: Places, at: _Context, *operands: int, axis: int = 0
    ) -> int:
        if len(self.rows) >= MOST_ROWS:
            raise Unsupported
        join, numbers = at.join, self._filled(KINDS[operation.kind].fields, given)
        is_leaf = not KINDS[operation.kind].children
        own = [join.outer, join.inner, join.power, axis, is_leaf, 0, 0]
        self.rows.append(
            [
                *numbers,
                *[self.constant(0)] * (WIDTH - len(numbers)),
                self.constant(0) if join.smooth is None else join.smooth,
                *map(self.constant, own),
                *(at.paint or self.unpainted),
            ]
        )
        held, (first, second, *_) = (
            NOTHING if join.is_first else at.register,
            operands * 2 or [0] * 2,
        )
        wiring = at.register, held, at.point, first, second, at.frame, at.gain, at.level
        self.row_wiring.append(wiring)
        self.operations.append(operation)
        self.reaches.append(EMPTY)
        self.registers = max(self.registers, at.free, at.register + 1)
        if self.registers > columns.REGISTERS[-1]:
            raise Unsupported
        return len(self.rows) - 1

    def keep(self, rows: list[int] | range, within: int) -> None:
        """Run `rows` for any ray that meets the box `within`."""
        for row in rows:
            self.reaches[row] = within

    def visit(self, i: int, at: _Context) -> _Visit:
        entry = self.entries[i]
        if entry.node in _TRANSFORMS:
            return self._transformed(i, at)
        if entry.node in (Paint, Material):
            return self._painted(i, at)
        if issubclass(entry.node, Union | Intersection | Difference):
            return self._combined(i, at)
        if (entry.node, entry.statics) not in INDEX:
            raise Unsupported
        return self._computed(i, INDEX[entry.node, entry.statics], at)

    def _transformed(self, i: int, at: _Context) -> _Visit:
        given: Places = {}
        order = -1
        while _TRANSFORMS.get(self.entries[i].node, -1) > order:
            order = _TRANSFORMS[self.entries[i].node]
            given |= {_RENAMED.get(k, k): x for k, x in self.places(i, at.copy).items()}
            i = self.children[i][0]
        step = self.step(at, given)
        gain = step if at.gain or given.keys() & {"factors", "radius"} else 0
        done = yield self.visit(i, at._replace(level=step, frame=step, gain=gain))
        bounds = [self.box(BoxOperation.STEP, box, step=step) for box in done.bounds]
        return done._replace(bounds=bounds)

    def _painted(self, i: int, at: _Context) -> _Visit:
        if at.paint is None:
            given = self.places(i, at.copy)
            terms = columns.terms_of({name: len(places) for name, places in given.items()})
            self.terms |= terms
            given["gloss"] = [self.constant("gloss" in terms)]
            at = at._replace(paint=tuple(self._filled(columns.PAINT, given)))
        done = yield self.visit(self.children[i][0], at)
        return done._replace(is_painted=True)

    def _apart(self, at: _Context) -> _Context:
        """For a child whose value a row then reads. It shares the register if it can."""
        if at.join.is_first:
            return at._replace(gain=0)
        return at._replace(gain=0, register=at.free, free=at.free + 1, join=_Join(is_first=True))

    def _computed(self, i: int, index: int, at: _Context) -> _Visit:
        kind, given, start = KINDS[index], self.places(i, at.copy), len(self.rows)
        if not kind.children:
            return self._leaf(self.row(Operation(index, False), given, at), at)

        inner, needed = self._apart(at) if kind.changes_value else at, []
        if kind.moves_point:
            for axis in range(3):
                move = at._replace(register=inner.free + axis, join=_Join(is_first=True), gain=0)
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

        done, operands = (yield self.visit(self.children[i][0], inner)), [inner.register]
        if kind.node is Morph:
            other = self._apart(inner._replace(join=_Join()))
            second = yield self.visit(self.children[i][1], other)
            operands.append(other.register)
            done = done._replace(
                bounds=self.fewer(done.bounds + second.bounds),
                reach=self.hull(done.reach, second.reach),
                needed=done.needed + second.needed,
                is_painted=done.is_painted or second.is_painted,
            )
        if kind.changes_value:
            needed.append(self.row(Operation(index, False), given, at, *operands))
            done = done._replace(last=needed[-1])
        if kind.node in (Morph, Window):  # a part of these matters far from its own surface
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

    def _leaf(self, row: int, at: _Context) -> _Done:
        reach = self.box(BoxOperation.FRAME, row + 1, step=at.frame)
        for warp, frame, level in at.warps:
            reach = functools.reduce(self.hull, self._warped([reach], warp, level))
            reach = self.box(BoxOperation.FRAME, reach, step=frame)
        self.keep([row], reach)
        return _Done([row + 1], reach, [] if at.join.is_clean else [row], row, False)

    def _combined(self, i: int, at: _Context) -> _Visit:
        node, smooth = self.entries[i].node, self.places(i, at.copy).get("smooth")
        blend, is_union = node._blend, issubclass(node, Union)
        parts = [
            (child, copy)
            for child in self.children[i]
            for copy in (_copies(self.leading_axes[child]) if is_union else [at.copy])
        ]
        join = _Join(1 if is_union else -1, -1 if issubclass(node, Intersection) else 1)
        # A plain union that joins a plain union needs no register or row of its own.
        is_merged = (
            not at.gain
            and parts
            and (at.join.is_first or (at.join == join == _Join() and not smooth))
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

    def finished(self, done: _Done) -> Layout:
        self.keep(done.needed, done.reach)
        wiring = [(*row, reach) for row, reach in zip(self.row_wiring, self.reaches, strict=True)]
        return Layout(
            np.array(list(self.constants)),
            np.array(self.steps, np.int32),
            np.array(self.step_wiring, np.int32),
            np.array(self.rows, np.int32),
            np.array(wiring, np.int32),
            tuple(self.operations),
            np.array(self.box_wiring, np.int32).reshape(-1, 5),
            np.array(done.bounds, np.int32),
            self.registers,
            frozenset(self.terms),
        )


def _copies(leading_axes: tuple[int, ...]) -> Any:
    if math.prod(leading_axes) > MOST_ROWS:
        raise Unsupported
    return itertools.product(*map(range, leading_axes))
