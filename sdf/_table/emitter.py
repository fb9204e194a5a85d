"""The code generator's output, and the emitter that appends rows, scopes and boxes to it."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from arraygfx.sdf._shapes.booleans import MAX_BOXES, Union
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.columns import EMPTY, FIRST_FREE, NOTHING, POINT, RESULT, BoxOperation
from arraygfx.sdf._table.externals import Unsupported
from arraygfx.sdf._table.flattening import Entry
from arraygfx.sdf._table.kinds import KINDS, TEXTURED, Operation

# Past this many rows, a shape's batch axes are better left as a loop.
MOST_ROWS = columns.CAPACITIES[-1]

Addresses = dict[str, Any]  # for each field, its indices in the concatenated arrays


class RowPlan(NamedTuple):
    constants: np.ndarray  # addressed after the tree's own numbers
    scopes: np.ndarray  # addresses, in the columns of `SCOPE`
    scope_parents: np.ndarray  # each scope's parents, for its level, frame and gain
    rows: np.ndarray  # addresses, in the columns of `ROW`
    row_wiring: np.ndarray  # five registers; scopes for frame, gain and level; the culling box
    operations: tuple[Operation, ...]  # of each row
    box_wiring: np.ndarray  # a `BoxOperation`, two boxes, a scope and a row
    bounds: np.ndarray  # the boxes that hold the whole shape
    registers: int
    terms: frozenset[str]  # that some surface has
    parts: list[range]  # the rows of each member of the outermost sharp union, if asked for


class Combine(NamedTuple):
    """How a value combines with a register: `outer * minimum(outer * held, inner * value)`."""

    outer: int = 1
    inner: int = 1
    smooth: int | None = None  # the address of the blend's radius
    power: int = 0
    is_first: bool = False  # the register holds nothing of this group yet
    is_clean: bool = False  # nor a stale value from another group, so the row may be culled


class Context(NamedTuple):
    """What a node inherits from its ancestors during code generation."""

    instance: tuple[int, ...] = ()  # its index along batch axes
    register: int = RESULT  # that its value goes to
    free: int = FIRST_FREE  # the first unused register
    point: int = POINT  # the register of x
    join: Combine = Combine(is_first=True, is_clean=True)
    # The innermost scope: overall; since the point was last moved; and since the enclosing row.
    level: int = 0
    frame: int = 0
    gain: int = 0
    paint: tuple[int, ...] | None = None
    # The first row, frame and level of each enclosing warp, innermost first.
    warps: tuple[tuple[int, int, int], ...] = ()
    lists_parts: bool = False  # parts are wanted, and this node is not inside one


class Emitter:
    """A `RowPlan` under construction."""

    def __init__(self, entries: tuple[Entry, ...]) -> None:
        self.entries = entries
        sizes = [sum(math.prod(field.shape) for field in entry.fields) for entry in entries]
        *self.starts, self.total = itertools.accumulate(sizes, initial=0)
        self.children: list[list[int]] = [[] for _ in entries]
        self.batch_shape: list[tuple[int, ...]] = [()] * len(entries)
        later: list[int] = []
        for i, entry in reversed(list(enumerate(entries))):
            self.children[i] = [later.pop() for _ in range(entry.children)]
            axes = {field.batch_shape for field in entry.fields}
            if not issubclass(entry.node, Union):
                axes |= {self.batch_shape[child] for child in self.children[i]}
            self.batch_shape[i] = np.broadcast_shapes(*axes) if axes - {()} else ()
            later.append(i)

        self.constants: dict[float, int] = {}
        self.unpainted = self._filled(columns.PAINT, {})
        self.scopes, self.scope_parents = [self._filled(columns.SCOPE, {})], [(0, 0, 0)]
        self.rows: list[list[int]] = []
        self.row_wiring: list[tuple[int, ...]] = []
        self.operations: list[Operation] = []
        self.cull_boxes: list[int] = []
        self.box_wiring: list[tuple[int, ...]] = []
        self.registers = FIRST_FREE
        self.terms: set[str] = set()
        self.parts: dict[range, int] = {}  # and the box of each

    def constant(self, value: float) -> int:
        return self.constants.setdefault(float(value), self.total + len(self.constants))

    def _filled(self, defaults: dict[str, Any], given: Addresses) -> list[int]:
        """An address for each column of `defaults`. A scalar is broadcast to a vector."""
        row: list[int] = []
        for name, default in defaults.items():
            values, addresses = np.ravel(default), list(given.get(name, ()))
            addresses *= len(values) if len(addresses) == 1 else 1
            row += addresses + [self.constant(value) for value in values[len(addresses) :]]
        return row

    def addresses(self, i: int, instance: tuple[int, ...]) -> Addresses:
        found, start = {}, self.starts[i]
        for field in self.entries[i].fields:
            axes, index = field.batch_shape, 0
            for size, at in zip(axes, instance[len(instance) - len(axes) :], strict=False):
                index = index * size + (at if size > 1 else 0)
            one = math.prod(field.shape[len(axes) :])
            found[field.name] = range(start + index * one, start + (index + 1) * one)
            start += math.prod(field.shape)
        return found

    def scope(self, at: Context, given: Addresses) -> int:
        self.scopes.append(self._filled(columns.SCOPE, given))
        self.scope_parents.append((at.level, at.frame, at.gain))
        return len(self.scopes) - 1

    def box(self, operation: int, a: int, b: int = EMPTY, scope: int = 0, row: int = 0) -> int:
        """Emits a box operation. Its result has a negative index; row i's own box is i + 1."""
        self.box_wiring.append((operation, a, b, scope, row))
        return -len(self.box_wiring)

    def hull(self, a: int, b: int) -> int:
        return self.box(BoxOperation.HULL, a, b) if EMPTY not in (a, b) else a or b

    def capped(self, boxes: list[int]) -> list[int]:
        if len(boxes) <= MAX_BOXES:
            return boxes
        return [
            functools.reduce(functools.partial(self.box, operation), boxes, EMPTY)
            for operation in (BoxOperation.HULL_OF_FINITE, BoxOperation.HULL_OF_ENDLESS)
        ]

    def row(
        self, operation: Operation, given: Addresses, at: Context, *operands: int, axis: int = 0
    ) -> int:
        if len(self.rows) >= MOST_ROWS:
            raise Unsupported
        join, numbers = at.join, self._filled(KINDS[operation.kind].fields, given)
        is_leaf = not KINDS[operation.kind].children or operation == TEXTURED
        own = [join.outer, join.inner, join.power, axis, is_leaf, 0, 0]
        paint = at.paint or self.unpainted
        numbers += [self.constant(0)] * (columns.WIDTH - len(numbers))
        smooth = self.constant(0) if join.smooth is None else join.smooth
        self.rows.append([*numbers, smooth, *map(self.constant, own), *paint])
        held = NOTHING if join.is_first else at.register
        first, second, *_ = operands * 2 or (0, 0)
        wiring = at.register, held, at.point, first, second, at.frame, at.gain, at.level
        self.row_wiring.append(wiring)
        self.operations.append(operation)
        self.cull_boxes.append(EMPTY)
        self.registers = max(self.registers, at.free, at.register + 1)
        if self.registers > columns.REGISTERS[-1]:
            raise Unsupported
        return len(self.rows) - 1

    def cull_by(self, rows: list[int] | range, box: int) -> None:
        """Makes `box` the culling box of `rows`: they run for any ray that hits it."""
        for row in rows:
            self.cull_boxes[row] = box

    def finished(self, bounds: list[int]) -> RowPlan:
        wiring = [(*row, box) for row, box in zip(self.row_wiring, self.cull_boxes, strict=True)]
        return RowPlan(
            np.array(list(self.constants)),
            np.array(self.scopes, np.int32),
            np.array(self.scope_parents, np.int32),
            np.array(self.rows, np.int32),
            np.array(wiring, np.int32),
            tuple(self.operations),
            np.array(self.box_wiring, np.int32).reshape(-1, 5),
            np.array(bounds, np.int32),
            self.registers,
            frozenset(self.terms),
            list(self.parts),
        )
