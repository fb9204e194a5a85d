"""The rows, steps and boxes of a layout, and how each is added."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from arraygfx.sdf._shapes.booleans import MOST_BOXES, Union
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.columns import EMPTY, FIRST_FREE, NOTHING, POINT, RESULT, BoxOperation
from arraygfx.sdf._table.flattening import Entry
from arraygfx.sdf._table.guests import Unsupported
from arraygfx.sdf._table.kinds import KINDS, TEXTURED, Operation

# Past this many rows, a shape's leading axes are better left as a loop.
MOST_ROWS = columns.CAPACITIES[-1]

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


class Join(NamedTuple):
    """How a value goes into a register: `outer * minimum(outer * held, inner * value)`."""

    outer: int = 1
    inner: int = 1
    smooth: int | None = None  # a place
    power: int = 0
    is_first: bool = False  # the register holds nothing of this group yet
    is_clean: bool = False  # and nothing of another, so that the row may be left out


class Context(NamedTuple):
    copy: tuple[int, ...] = ()  # its index along leading axes
    register: int = RESULT
    free: int = FIRST_FREE
    point: int = POINT
    join: Join = Join(is_first=True, is_clean=True)
    # The innermost step of all; of those since the point moved; of those since the last row.
    level: int = 0
    frame: int = 0
    gain: int = 0
    paint: tuple[int, ...] | None = None
    # The enclosing rows that move the point, with their frames and levels, innermost first.
    warps: tuple[tuple[int, int, int], ...] = ()


class Writer:
    """A layout, while it is being made."""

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
        self.unpainted = self._filled(columns.PAINT, {})
        self.steps, self.step_wiring = [self._filled(columns.STEP, {})], [(0, 0, 0)]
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

    def step(self, at: Context, given: Places) -> int:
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
        self, operation: Operation, given: Places, at: Context, *operands: int, axis: int = 0
    ) -> int:
        if len(self.rows) >= MOST_ROWS:
            raise Unsupported
        join, numbers = at.join, self._filled(KINDS[operation.kind].fields, given)
        is_leaf = not KINDS[operation.kind].children or operation == TEXTURED
        own = [join.outer, join.inner, join.power, axis, is_leaf, 0, 0]
        self.rows.append(
            [
                *numbers,
                *[self.constant(0)] * (columns.WIDTH - len(numbers)),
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

    def finished(self, bounds: list[int]) -> Layout:
        wiring = [(*row, reach) for row, reach in zip(self.row_wiring, self.reaches, strict=True)]
        return Layout(
            np.array(list(self.constants)),
            np.array(self.steps, np.int32),
            np.array(self.step_wiring, np.int32),
            np.array(self.rows, np.int32),
            np.array(wiring, np.int32),
            tuple(self.operations),
            np.array(self.box_wiring, np.int32).reshape(-1, 5),
            np.array(bounds, np.int32),
            self.registers,
            frozenset(self.terms),
        )
