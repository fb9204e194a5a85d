"""From a tree to its table."""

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
from arraygfx.sdf._shapes.booleans import MOST_BOXES
from arraygfx.sdf._shapes.chain import Chain
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._table import columns
from arraygfx.sdf._table.evaluation import Machine
from arraygfx.sdf._table.flattening import Entry, flattened
from arraygfx.sdf._table.guests import GuestList, Guests, Unsupported
from arraygfx.sdf._table.kinds import COMMON, HOSTS, KINDS, OPERATIONS, PROFILES
from arraygfx.sdf._table.layout import layout_of
from arraygfx.sdf._table.linking import Wiring, linked
from arraygfx.sdf._table.table import Table
from arraygfx.sdf._table.writing import Layout

# The sets of terms that programs are compiled for: matte, translucent, glossy and any.
_FAMILIES = (
    ("color",),
    ("color", "opacity"),
    ("color", "gloss", "roughness", "metalness", "mirror", "ior", "emission"),
    tuple(DEFAULTS),
)
# Each twist or grid inside another takes three registers more.
_DEEPEST_WARP = columns.REGISTERS[-1] // 3


class _Plan(NamedTuple):
    """A layout, padded to a size that a program has."""

    groups: list[list[int]]  # of the tree's arrays, in the order that their numbers are laid out
    constants: np.ndarray
    steps: np.ndarray
    rows: np.ndarray
    wiring: Wiring
    machine: Machine
    kinds: tuple[int, ...]
    jumps: int


def _jumps(layout: Layout, is_shared: bool) -> int:
    """How many rounds of pointer jumping reach the top from the deepest step."""
    parents, jumps = layout.step_wiring[:, 1:], 0
    while parents.any():
        parents, jumps = np.take_along_axis(parents, parents, 0), jumps + 1
    return next(n for n in columns.JUMPS if n >= jumps) if is_shared else jumps


def _shared(layout: Layout, counts: tuple[int, ...]) -> tuple[Any, Machine]:
    shares = np.array([columns.STEPS_PER_ROW, 1, columns.BOXES_PER_ROW])
    capacity = next((n for n in columns.CAPACITIES if (counts <= n * shares).all()), None)
    if capacity is None:
        raise Unsupported
    used = {operation.kind for operation in layout.operations}
    is_common = used <= COMMON | HOSTS and layout.registers <= columns.REGISTERS[0]
    if used & HOSTS:  # few scenes share such a program, so it has little that this one lacks
        kinds = used | COMMON | (PROFILES if used & PROFILES else set())
    else:
        kinds = COMMON if is_common else set(range(len(KINDS))) - HOSTS
    terms = layout.terms & DEFAULTS.keys()
    return capacity * shares, Machine(
        tuple(operation for operation in OPERATIONS if operation.kind in kinds),
        next(n for n in columns.REGISTERS[not is_common :] if n >= layout.registers),
        next(family for family in _FAMILIES if terms <= set(family)),
        "bump" in layout.terms,
    )


def _fitted(layout: Layout, counts: tuple[int, ...]) -> tuple[Any, Machine]:
    sizes = [(n // columns.BLOCK + 1) * columns.BLOCK for n in counts]
    terms = tuple(name for name in DEFAULTS if name in layout.terms | {"color"})
    return sizes, Machine(tuple(sorted(set(layout.operations))), layout.registers, terms)


@functools.lru_cache(maxsize=16)
def _plan(entries: tuple[Entry, ...], is_shared: bool) -> _Plan:
    """One that `is_shared` suits a program for many scenes. Any other has only what it uses."""
    layout = layout_of(entries)
    counts = len(layout.steps), len(layout.rows), len(layout.box_wiring)
    (steps, rows, boxes), machine = (_shared if is_shared else _fitted)(layout, counts)

    def padded(array: Any, length: int) -> Any:
        """With copies of the first row, whose numbers are valid."""
        array = np.asarray(array, np.int32)
        filling = array[:1] if len(array) else np.zeros((1, *array.shape[1:]), np.int32)
        return np.concatenate([array, filling.repeat(length - len(array), axis=0)])

    def box(index: np.ndarray) -> np.ndarray:
        return np.where(index < 0, rows - index, index)

    box_wiring = layout.box_wiring.copy()
    box_wiring[:, 1:3] = box(box_wiring[:, 1:3])
    branches = {operation: i for i, operation in enumerate(machine.operations)}
    own = layout.row_wiring
    wiring = Wiring(
        padded(layout.step_wiring, steps),
        padded(np.c_[[branches[x] for x in layout.operations], own[:, :5]], rows),
        padded(np.c_[[x.kind for x in layout.operations], own[:, 5:8], box(own[:, 8])], rows),
        padded(box_wiring, boxes),
        padded(np.pad(box(layout.bounds), (0, MOST_BOXES - len(layout.bounds))), MOST_BOXES),
        padded(counts, len(counts)),
    )
    kinds = {operation.kind for operation in machine.operations}
    if is_shared:  # so that two programs link every table
        kinds = COMMON | HOSTS if kinds <= COMMON | HOSTS else set(range(len(KINDS)))
    groups, moved = _grouped(entries, len(layout.constants))
    places = padded(moved[layout.steps], steps), padded(moved[layout.rows], rows)
    jumps = _jumps(layout, is_shared)
    return _Plan(groups, layout.constants, *places, wiring, machine, tuple(sorted(kinds)), jumps)


def _grouped(entries: tuple[Entry, ...], constants: int) -> tuple[list[list[int]], np.ndarray]:
    """The arrays that are the same field of the same class; and each number's place in that order.

    Such arrays are often the rows of one, and XLA then undoes both the cutting and the stacking.
    """
    fields = [(entry.node, field) for entry in entries for field in entry.fields]
    groups: dict[Any, list[int]] = {}
    for i, field in enumerate(fields):
        groups.setdefault(field, []).append(i)
    ranks = np.argsort([i for group in groups.values() for i in group] + [len(fields)])
    sizes = [math.prod(field.shape) for _, field in fields] + [constants]
    return list(groups.values()), np.argsort(np.argsort(ranks.repeat(sizes), kind="stable"))


def table_of(
    shape: Shape, is_wanted: Callable[[tuple[Entry, ...], list[Any]], bool], is_shared: bool = True
) -> Table | None:
    """The table of `shape`'s union, if it has one, and `is_wanted` for its nodes and arrays.

    Guests have no derivative here, so only a plain call has them.
    """
    listed = GuestList() if is_shared and not is_tracing() else None
    try:
        entries, arrays = flattened(shape, functools.partial(_extent, {}, 0), listed)
        guests = listed.finished() if listed else Guests()
        if not is_wanted(entries, arrays + jax.tree.leaves(guests)):
            return None
        return _table(entries, arrays, is_shared).hosting(jax.device_get(guests))
    except Unsupported:
        return None


def _extent(known: dict[int, Any], depth: int, part: Chain) -> Float[np.ndarray, "2 3"]:
    key = id(part.links[-1])
    if depth > _DEEPEST_WARP or is_tracing():
        raise Unsupported
    if key not in known:
        flat = flattened(part, functools.partial(_extent, known, depth + 1), GuestList())
        boxes = np.asarray(_table(*flat, True).rows.bounds)
        # The part is kept, so that no other takes its id.
        known[key] = _hull(boxes[(boxes[:, 0] <= boxes[:, 1]).all(axis=1)]), part
    return known[key][0]


def _table(entries: tuple[Entry, ...], arrays: list[Any], is_shared: bool) -> Table:
    plan, xp = _plan(entries, is_shared), namespace(arrays)
    groups = ([arrays[i] for i in group] for group in plan.groups)
    parts = [namespace(group).stack(group).reshape(-1) for group in groups]
    numbers = xp.concatenate([*parts, plan.constants], dtype=float_dtype())
    rows = linked(numbers[plan.steps], numbers[plan.rows], plan.wiring, plan.kinds, plan.jumps)
    return unchecked(Table, rows, plan.machine, None, None)


def bounds_of(table: Table) -> Float[np.ndarray, "2 3"]:
    return _hull(np.asarray(table.rows.bounds)) + np.asarray(table.rows.poison)


def _hull(boxes: np.ndarray) -> Float[np.ndarray, "2 3"]:
    return np.stack([boxes[:, 0].min(0, initial=np.inf), boxes[:, 1].max(0, initial=-np.inf)])
