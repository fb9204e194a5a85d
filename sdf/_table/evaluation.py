"""The machine that runs a list of rows for a tile of points. Each row is one pass over the tile."""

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
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._marching.march import PerRay
from arraygfx.sdf._shapes.booleans import NOWHERE
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._table.columns import POINT, RESULT, named, width
from arraygfx.sdf._table.hosting import guest_jet, guest_value, textured
from arraygfx.sdf._table.kinds import GUEST, TEXTURED, Operation
from arraygfx.sdf._table.listing import RowList
from arraygfx.sdf._table.rows import Row, Rows

Registers = Float[Array, "registers rays"]


class Machine(NamedTuple):
    """What a compiled evaluator can do."""

    operations: tuple[Operation, ...]
    registers: int
    terms: tuple[str, ...]  # of a surface
    has_bumps: bool = False

    @property
    def slopes(self) -> int:
        """That a contact has: along each axis; and again, as bumps tilt them."""
        return 6 if self.has_bumps else 3

    @property
    def channels(self) -> np.ndarray:
        """Where its terms are, among a row's."""
        places = named(DEFAULTS, np.arange(width(DEFAULTS)))
        return np.hstack([np.zeros(0, int), *(places[name] for name in self.terms)])


def _start(machine: Machine, point: Any) -> Registers:
    registers = jnp.full((machine.registers, len(point[0])), NOWHERE, point[0].dtype)
    for axis, x in enumerate(point):
        registers = put(registers, ZERO + POINT + axis, x)
    return registers


def read(wiring: Any, registers: Any, take: Callable[..., Array] = take) -> list[Array]:
    """What is held, the point's x, y and z, and two operands."""
    _, _, held, point, first, second = wiring
    return [take(registers, i) for i in (held, point, point + 1, point + 2, first, second)]


def row_at(rows: Rows, listing: RowList, place: Array) -> tuple[Array, Array, Array]:
    """A row's index, wiring and numbers."""
    index = take(listing.indices, place)
    return (
        index,
        fusion_barrier(take(rows.wiring, index)),
        fusion_barrier(take(rows.numbers, index)),
    )


def _each_row(rows: Rows, listing: RowList, step: Callable[..., Any], state: Any) -> Any:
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


def _formula(rows: Rows, operation: Operation) -> Callable[..., PerRay]:
    """Its value, from a row's numbers and its inputs."""
    if operation == GUEST:
        return functools.partial(guest_value, rows.guests)
    return functools.partial(value_of, operation)


@jax.jit
def _joined(numbers: Array, held: PerRay, value: PerRay) -> tuple[PerRay, PerRay]:
    return vmap_unrolled(lambda a, b: Row.of(numbers).joined(a, b), held, value)


@functools.partial(jax.jit, static_argnums=0)
def distances(machine: Machine, rows: Rows, listing: RowList, *point: PerRay) -> PerRay:
    def whole(operation: Operation, wiring: Array, numbers: Array, registers: Registers) -> PerRay:
        held, x, y, z, *operands = read(wiring, registers)
        value = _formula(rows, operation)(numbers, *_local(numbers, x, y, z), *operands)
        return _joined(numbers, held, value)[0]

    def step(_: Array, wiring: Array, numbers: Array, registers: Registers) -> Registers:
        branches = [functools.partial(whole, operation) for operation in machine.operations]
        return put(
            registers, wiring[1], lax.switch(wiring[0], branches, wiring, numbers, registers)
        )

    return _each_row(rows, listing, step, _start(machine, point))[RESULT]


class Jets(NamedTuple):
    """Registers that hold more than a value."""

    fields: Float[Array, "registers slots rays"]  # a value, and its slopes in some directions
    paints: Float[Array, "registers channels rays"]

    @staticmethod
    def at(machine: Machine, point: Any, directions: Float[Array, "3 slopes rays"]) -> "Jets":
        rays, dtype = len(point[0]), point[0].dtype
        empty = jnp.where(iota(1 + directions.shape[1]) == 0, NOWHERE, 0).astype(dtype)[
            None, :, None
        ]
        fields = jnp.broadcast_to(empty, (machine.registers, empty.size, rays))
        start = fusion_barrier(
            jnp.concatenate([fusion_barrier(jnp.stack(point))[:, None], directions], axis=1)
        )
        paints = jnp.zeros((machine.registers, len(machine.channels), rays), dtype)
        return Jets(lax.dynamic_update_slice_in_dim(fields, start, POINT, 0), paints)


def advanced(
    machine: Machine, rows: Rows, index: Array, wiring: Array, numbers: Array, jets: Jets
) -> tuple[Jets, Float[Array, "slots rays"]]:
    """The registers after one row; and its operation's own result.

    XLA compiles a loop for each result of a branch. So values and slopes go side by side, as more
    lanes of one result.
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
        if operation == GUEST:
            return guest_jet(rows.guests, numbers, local).ravel()
        return merged(*jax.jvp(functools.partial(value_of, operation, numbers), *given))

    held, *inputs = read(wiring, jets.fields)
    given = side_by_side(lambda numbers, *x: (*_local(numbers, *x[:3]), *x[3:]), *inputs)
    if {GUEST, TEXTURED} & {*machine.operations}:
        local = fusion_barrier(
            [merged(*x).reshape(slots, rays) for x in zip(*given, strict=True)][:3]
        )
    branches = [functools.partial(branch, operation) for operation in machine.operations]
    new = lax.switch(wiring[0], branches, numbers, *given).reshape(slots, rays)
    own = own_paint(machine, rows, index)[:, None]
    if rows.guests.materials and TEXTURED in machine.operations:
        is_textured = wiring[0] == machine.operations.index(TEXTURED)
        own, new = textured(rows.guests, machine.terms, is_textured, numbers, local, own, new)
    (value, share), (slope, _) = side_by_side(_joined, held, new)
    old, *_, first, second = read(wiring, jets.paints)
    paint = Row.of(numbers).painted(own, fusion_barrier(share[:rays])[None], old, first, second)
    written = Jets(
        *fusion_barrier((fusion_barrier(merged(value, slope)).reshape(slots, rays), paint))
    )
    return jax.tree.map(lambda registers, x: put(registers, wiring[1], x), jets, written), new


def own_paint(machine: Machine, rows: Rows, index: Array) -> Float[Array, " channels"]:
    return jnp.array([take(rows.surfaces, index)[i] for i in machine.channels], rows.surfaces.dtype)


@functools.partial(jax.jit, static_argnums=0)
def contacts(
    machine: Machine, rows: Rows, listing: RowList, *point: PerRay
) -> Float[Array, "results rays"]:
    """The field, its gradient and the surface's channels."""
    axes = jnp.tile(jnp.eye(3, dtype=point[0].dtype), machine.slopes // 3)[..., None]
    start = Jets.at(machine, point, jnp.broadcast_to(axes, (3, machine.slopes, len(point[0]))))
    jets = _each_row(rows, listing, lambda *row: advanced(machine, rows, *row)[0], start)
    return jnp.concatenate([jets.fields[RESULT], jets.paints[RESULT]])
