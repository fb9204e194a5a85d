"""Compiles a shape to a table: flattens it, plans and pads its rows, and links them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import float_dtype, namespace
from arraygfx._base.jax_state import is_tracing
from arraygfx._core.nodes import unchecked
from arraygfx.sdf._shapes.booleans import MAX_BOXES
from arraygfx.sdf._shapes.chain import Chain
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.codegen import plan_rows
from arraygfx.sdf._table.emitter import RowPlan
from arraygfx.sdf._table.evaluation import Machine
from arraygfx.sdf._table.externals import ExternalCollector, Externals, Unsupported
from arraygfx.sdf._table.flattening import Entry, flattened
from arraygfx.sdf._table.kinds import (
    COMMON,
    CONVEX,
    EASED,
    EXTERNALS,
    KINDS,
    OPERATIONS,
    PROFILES,
    TEXTURED,
    USUAL,
)
from arraygfx.sdf._table.linking import Wiring, linked
from arraygfx.sdf._table.table import Table

# The sets of surface terms that interpreters are compiled for: matte, translucent, glossy and all.
_FAMILIES = (
    ("color",),
    ("color", "opacity"),
    ("color", "gloss", "roughness", "metalness", "mirror", "ior", "emission"),
    tuple(DEFAULTS),
)
# The same for path tracing, where matte surfaces often glow.
_PATH_FAMILIES = ("color", "emission"), tuple(DEFAULTS)
# Each nested twist or repetition takes three more registers.
_DEEPEST_WARP = columns.REGISTERS[-1] // 3


class _PaddedPlan(NamedTuple):
    """A `RowPlan`, padded to the sizes of its interpreter."""

    groups: list[list[int]]  # indices of the tree's arrays, in the order of concatenation
    constants: np.ndarray
    scopes: np.ndarray
    rows: np.ndarray
    wiring: Wiring
    machine: Machine
    kinds: tuple[int, ...]
    jumps: int
    parts: np.ndarray | None


def _jumps(plan: RowPlan, is_shared: bool) -> int:
    """How many rounds of pointer jumping reach the root from the deepest scope."""
    parents, jumps = plan.scope_parents[:, 1:], 0
    while parents.any():
        parents, jumps = np.take_along_axis(parents, parents, 0), jumps + 1
    return next(n for n in columns.JUMPS if n >= jumps) if is_shared else jumps


def _shared_machine(plan: RowPlan, counts: tuple[int, ...]) -> tuple[Any, Machine]:
    """Standard capacities and a standard machine, which other scenes are likely to share."""
    shares = np.array([columns.SCOPES_PER_ROW, 1, columns.BOXES_PER_ROW])
    capacity = next((n for n in columns.CAPACITIES if (counts <= n * shares).all()), None)
    if capacity is None:
        raise Unsupported
    used = {operation.kind for operation in plan.operations}
    is_common = used <= COMMON | EXTERNALS and plan.registers <= columns.REGISTERS[0]
    if used & (EXTERNALS | EASED):  # rarely shared, so compile little beyond what this scene needs
        kinds = used | COMMON | (PROFILES if used & PROFILES else set())
    else:
        kinds = COMMON if is_common else USUAL - EXTERNALS
    terms, families = plan.terms & DEFAULTS.keys(), _PATH_FAMILIES if plan.parts else _FAMILIES
    return capacity * shares, Machine(
        tuple(operation for operation in OPERATIONS if operation.kind in kinds),
        next(n for n in columns.REGISTERS[not is_common :] if n >= plan.registers),
        next(family for family in families if terms <= set(family)),
        "bump" in plan.terms,
    )


def _exact_machine(plan: RowPlan, counts: tuple[int, ...]) -> tuple[Any, Machine]:
    sizes = [(n // columns.BLOCK + 1) * columns.BLOCK for n in counts]
    terms = tuple(name for name in DEFAULTS if name in plan.terms | {"color"})
    return sizes, Machine(tuple(sorted(set(plan.operations))), plan.registers, terms)


@functools.lru_cache(maxsize=16)
def _padded_plan(entries: tuple[Entry, ...], is_shared: bool, by_part: bool) -> _PaddedPlan:
    """With `is_shared`, the interpreter serves many scenes. Otherwise it has only what is used."""
    plan = plan_rows(entries, by_part)
    counts = len(plan.scopes), len(plan.rows), len(plan.box_wiring)
    choose_machine = _shared_machine if is_shared else _exact_machine
    (scopes, rows, boxes), machine = choose_machine(plan, counts)

    def padded(array: Any, length: int) -> Any:
        """Pads with copies of the first row, whose values are valid."""
        array = np.asarray(array, np.int32)
        filling = array[:1] if len(array) else np.zeros((1, *array.shape[1:]), np.int32)
        return np.concatenate([array, filling.repeat(length - len(array), axis=0)])

    def box(index: np.ndarray) -> np.ndarray:
        return np.where(index < 0, rows - index, index)

    box_wiring = plan.box_wiring.copy()
    box_wiring[:, 1:3] = box(box_wiring[:, 1:3])
    branches = {operation: i for i, operation in enumerate(machine.operations)}
    own = plan.row_wiring
    wiring = Wiring(
        padded(plan.scope_parents, scopes),
        padded(np.c_[[branches[x] for x in plan.operations], own[:, :5]], rows),
        padded(np.c_[[x.kind for x in plan.operations], own[:, 5:8], box(own[:, 8])], rows),
        padded(box_wiring, boxes),
        padded(np.pad(box(plan.bounds), (0, MAX_BOXES - len(plan.bounds))), MAX_BOXES),
        padded(counts, len(counts)),
    )
    kinds = {operation.kind for operation in machine.operations}
    if is_shared:  # so that two compiled linkers serve every table that has no eased bend
        bends = {kind for kind in kinds & EASED if KINDS[kind].moves_point}
        kinds = bends | (COMMON | EXTERNALS if kinds - EASED <= COMMON | EXTERNALS else USUAL)
    groups, moved = _grouped(entries, len(plan.constants))
    places = padded(moved[plan.scopes], scopes), padded(moved[plan.rows], rows)
    jumps = _jumps(plan, is_shared)
    ordered = tuple(sorted(kinds))
    parts = _parts(plan, rows) if by_part else None
    return _PaddedPlan(groups, plan.constants, *places, wiring, machine, ordered, jumps, parts)


def _parts(plan: RowPlan, capacity: int) -> np.ndarray:
    """The value of `Table.parts`, padded with parts that have no rows."""
    parts = np.zeros((capacity, 3), np.int32)
    for i, rows in enumerate(plan.parts):
        first, *rest = (plan.operations[row] for row in rows)
        parts[i] = rows.start, len(rows), first.kind in CONVEX and rest in ([], [TEXTURED])
    return parts


def _grouped(entries: tuple[Entry, ...], constants: int) -> tuple[list[list[int]], np.ndarray]:
    """Groups the arrays by class and field, and gives each number's address in that order.

    A group is often the slices of one array, and XLA then cancels the slicing against the stacking.
    """
    fields = [(entry.node, field) for entry in entries for field in entry.fields]
    groups: dict[Any, list[int]] = {}
    for i, field in enumerate(fields):
        groups.setdefault(field, []).append(i)
    ranks = np.argsort([i for group in groups.values() for i in group] + [len(fields)])
    sizes = [math.prod(field.shape) for _, field in fields] + [constants]
    return list(groups.values()), np.argsort(np.argsort(ranks.repeat(sizes), kind="stable"))


def table_of(
    shape: Shape,
    is_wanted: Callable[[tuple[Entry, ...], list[Any]], bool],
    is_shared: bool = True,
    by_part: bool = False,
) -> Table | None:
    """The table of `shape`'s union. None if it is unsupported, or not `is_wanted(nodes, arrays)`.

    Externals have no derivative here, so they are supported only in an eager call.
    """
    collector = ExternalCollector() if is_shared and not is_tracing() else None
    try:
        entries, arrays = flattened(shape, functools.partial(_extent, {}, 0), collector)
        externals = collector.finished() if collector else Externals()
        if not is_wanted(entries, arrays + jax.tree.leaves(externals)):
            return None
        table = _table(entries, arrays, is_shared, by_part)
        return table.with_externals(jax.device_get(externals))
    except Unsupported:
        return None


def _extent(known: dict[int, Any], depth: int, part: Chain) -> Float[np.ndarray, "2 3"]:
    key = id(part.links[-1])
    if depth > _DEEPEST_WARP or is_tracing():
        raise Unsupported
    if key not in known:
        flat = flattened(part, functools.partial(_extent, known, depth + 1), ExternalCollector())
        boxes = np.asarray(_table(*flat, True).rows.bounds)
        # Keep the part alive, so that its id is not reused.
        known[key] = _hull(boxes[(boxes[:, 0] <= boxes[:, 1]).all(axis=1)]), part
    return known[key][0]


def _table(
    entries: tuple[Entry, ...], arrays: list[Any], is_shared: bool, by_part: bool = False
) -> Table:
    plan, xp = _padded_plan(entries, is_shared, by_part), namespace(arrays)
    groups = ([arrays[i] for i in group] for group in plan.groups)
    parts = [namespace(group).stack(group).reshape(-1) for group in groups]
    numbers = xp.concatenate([*parts, plan.constants], dtype=float_dtype())
    rows = linked(numbers[plan.scopes], numbers[plan.rows], plan.wiring, plan.kinds, plan.jumps)
    return unchecked(Table, rows, plan.machine, None, None, plan.parts)


def bounds_of(table: Table) -> Float[np.ndarray, "2 3"]:
    return _hull(np.asarray(table.rows.bounds)) + np.asarray(table.rows.poison)


def _hull(boxes: np.ndarray) -> Float[np.ndarray, "2 3"]:
    return np.stack([boxes[:, 0].min(0, initial=np.inf), boxes[:, 1].max(0, initial=-np.inf)])
