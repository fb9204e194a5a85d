"""The interpreter. It runs a list of rows on a tile of points, in one pass per row."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._core.vectors import Scalar
from arraygfx._jax.kernels import fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, iota
from arraygfx._jax.unroll import vmap_stage, vmap_unrolled
from arraygfx.sdf._marching.march import PerRay
from arraygfx.sdf._shapes.booleans import EMPTY_DISTANCE
from arraygfx.sdf._shapes.easing import Transition
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._table.columns import POINT, RESULT, split_columns, width
from arraygfx.sdf._table.external_ops import external_jet, external_value, textured
from arraygfx.sdf._table.kinds import EXTERNAL, KINDS, TEXTURED, Operation
from arraygfx.sdf._table.listing import CulledList
from arraygfx.sdf._table.rows import Row, Rows

Registers = Float[Array, "registers rays"]


class Machine(NamedTuple):
    """The static configuration that an interpreter is compiled for."""

    operations: tuple[Operation, ...]
    registers: int
    terms: tuple[str, ...]  # of a surface
    has_bumps: bool = False

    @property
    def slopes(self) -> int:
        """How many derivatives a contact has: one per axis, and with bumps three more."""
        return 6 if self.has_bumps else 3

    @property
    def channels(self) -> np.ndarray:
        """The columns of `Rows.surfaces` that hold its terms."""
        places = split_columns(DEFAULTS, np.arange(width(DEFAULTS)))
        return np.hstack([np.zeros(0, int), *(places[name] for name in self.terms)])


def _start(machine: Machine, point: Any) -> Registers:
    registers = jnp.full((machine.registers, len(point[0])), EMPTY_DISTANCE, point[0].dtype)
    for axis, x in enumerate(point):
        registers = put(registers, ZERO + POINT + axis, x)
    return registers


def read_inputs(wiring: Any, registers: Any, take: Callable[..., Array] = take) -> list[Array]:
    """A row's inputs: the accumulator (`held`), the point's x, y and z, and two operands."""
    _, _, held, point, first, second = wiring
    return [take(registers, i) for i in (held, point, point + 1, point + 2, first, second)]


def row_at(rows: Rows, listing: CulledList, place: Array) -> tuple[Array, Array, Array]:
    """The index, instruction and numbers of the row at `place` in `listing`."""
    index = take(listing.indices, place)
    wiring = fusion_barrier(take(rows.wiring, index))
    return index, wiring, fusion_barrier(take(rows.numbers, index))


def _each_row(rows: Rows, listing: CulledList, step: Callable[..., Any], state: Any) -> Any:
    def one(i: Array, state: Any) -> Any:
        return step(*row_at(rows, listing, i), state)

    return lax.fori_loop(ZERO, listing.length, one, state)


@jax.jit
def _local(numbers: Array, x: PerRay, y: PerRay, z: PerRay) -> tuple[PerRay, ...]:
    return vmap_unrolled(lambda *point: tuple(Row.of(numbers).local(jnp.stack(point))), x, y, z)


@functools.partial(jax.jit, static_argnums=0)
def value_of(operation: Operation, numbers: Array, *inputs: PerRay) -> PerRay:
    def one(x: Scalar, y: Scalar, z: Scalar, *operands: Scalar) -> Scalar:
        return Row.of(numbers).value(operation, jnp.stack([x, y, z]), *operands)

    return vmap_unrolled(one, *inputs)


@jax.jit
def _joined(numbers: Array, held: PerRay, value: PerRay) -> tuple[PerRay, PerRay]:
    return vmap_unrolled(lambda a, b: Row.of(numbers).joined(a, b), held, value)


@functools.partial(jax.jit, static_argnums=0)
def distances(machine: Machine, rows: Rows, listing: CulledList, *point: PerRay) -> PerRay:
    def whole(operation: Operation, wiring: Array, numbers: Array, registers: Registers) -> PerRay:
        held, x, y, z, *operands = read_inputs(wiring, registers)
        formula = functools.partial(value_of, operation)
        if operation == EXTERNAL:
            formula = functools.partial(external_value, rows.externals)
        value = formula(numbers, *_local(numbers, x, y, z), *operands)
        return _joined(numbers, held, value)[0]

    def step(_: Array, wiring: Array, numbers: Array, registers: Registers) -> Registers:
        branches = [functools.partial(whole, operation) for operation in machine.operations]
        target = wiring[1]
        return put(registers, target, lax.switch(wiring[0], branches, wiring, numbers, registers))

    return _each_row(rows, listing, step, _start(machine, point))[RESULT]


class Jets(NamedTuple):
    """Registers that carry derivatives and a surface along with each value."""

    fields: Float[Array, "registers slots rays"]  # a value, and its slopes in some directions
    paints: Float[Array, "registers channels rays"]

    @staticmethod
    def at(machine: Machine, point: Any, directions: Float[Array, "3 slopes rays"]) -> "Jets":
        rays, dtype = len(point[0]), point[0].dtype
        empty = jnp.where(iota(1 + directions.shape[1]) == 0, EMPTY_DISTANCE, 0).astype(dtype)
        fields = jnp.broadcast_to(empty[None, :, None], (machine.registers, empty.size, rays))
        values = fusion_barrier(jnp.stack(point))[:, None]
        start = fusion_barrier(jnp.concatenate([values, directions], axis=1))
        paints = jnp.zeros((machine.registers, len(machine.channels), rays), dtype)
        return Jets(lax.dynamic_update_slice_in_dim(fields, start, POINT, 0), paints)


def run_row(
    machine: Machine, rows: Rows, index: Array, wiring: Array, numbers: Array, jets: Jets
) -> tuple[Jets, Float[Array, "slots rays"]]:
    """Runs one row. Gives the new registers, and the operation's result before it is combined.

    XLA compiles a loop for each result of a branch, so values and slopes are concatenated into one.
    """
    _, slots, rays = jets.fields.shape

    def side_by_side(function: Callable[..., Any], *inputs: Array) -> Any:
        inputs = fusion_barrier(inputs)
        values = fusion_barrier([jnp.broadcast_to(x[0], x.shape) for x in inputs])
        values, inputs = fusion_barrier(jax.tree.map(jnp.ravel, (values, list(inputs))))
        return jax.jvp(functools.partial(function, numbers), values, inputs)

    def merged(value: Array, slope: Array) -> Array:
        return value if slots == 1 else jnp.where(iota(slots * rays) < rays, value, slope)

    def branch(operation: Operation, numbers: Array, *given: Any) -> Array:
        if operation == EXTERNAL:
            return external_jet(rows.externals, numbers, local).ravel()
        return merged(*jax.jvp(functools.partial(value_of, operation, numbers), *given))

    held, *inputs = read_inputs(wiring, jets.fields)
    given = side_by_side(lambda numbers, *x: (*_local(numbers, *x[:3]), *x[3:]), *inputs)
    if {EXTERNAL, TEXTURED} & {*machine.operations}:
        inputs = [merged(*x).reshape(slots, rays) for x in zip(*given, strict=True)]
        local = fusion_barrier(inputs[:3])
    branches = [functools.partial(branch, operation) for operation in machine.operations]
    new = lax.switch(wiring[0], branches, numbers, *given).reshape(slots, rays)
    own = row_surface(machine, rows, index)[:, None]
    if rows.externals.materials and TEXTURED in machine.operations:
        is_textured = wiring[0] == machine.operations.index(TEXTURED)
        own, new = textured(rows.externals, machine.terms, is_textured, numbers, local, own, new)
    (value, share), (slope, _) = side_by_side(_joined, held, new)
    old, *_, first, second = read_inputs(wiring, jets.paints)
    row = _with_eased_share(machine, wiring, Row.of(numbers), given[0][:3], rays)
    paint = row.painted(own, fusion_barrier(share[:rays])[None], old, first, second)
    field = fusion_barrier(merged(value, slope)).reshape(slots, rays)
    written = Jets(*fusion_barrier((field, paint)))
    return jax.tree.map(lambda registers, x: put(registers, wiring[1], x), jets, written), new


def _with_eased_share(machine: Machine, wiring: Array, row: Row, local: Any, rays: int) -> Row:
    """`row`, with a share for each ray if it is a transition."""
    for i, operation in enumerate(machine.operations):
        if KINDS[operation.kind].node is Transition:
            node: Any = KINDS[operation.kind].of(row.params, None, None)  # type: ignore[arg-type]
            share = vmap_stage(node._share, jnp.stack([x[:rays] for x in local]))
            row = row._replace(share=jnp.where(wiring[0] == i, share[None], row.share))
    return row


def row_surface(machine: Machine, rows: Rows, index: Array) -> Float[Array, " channels"]:
    return jnp.array([take(rows.surfaces, index)[i] for i in machine.channels], rows.surfaces.dtype)


@functools.partial(jax.jit, static_argnums=0)
def contacts(
    machine: Machine, rows: Rows, listing: CulledList, *point: PerRay
) -> Float[Array, "results rays"]:
    """The field, its gradient and the surface's channels."""
    axes = jnp.tile(jnp.eye(3, dtype=point[0].dtype), machine.slopes // 3)[..., None]
    start = Jets.at(machine, point, jnp.broadcast_to(axes, (3, machine.slopes, len(point[0]))))
    jets = _each_row(rows, listing, lambda *row: run_row(machine, rows, *row)[0], start)
    return jnp.concatenate([jets.fields[RESULT], jets.paints[RESULT]])
