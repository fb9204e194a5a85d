"""A shape's field as a GPU kernel evaluates it, for a block of rays with a thread each."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from arraygfx._core.vectors import Scalar
from arraygfx._jax.loops import ZERO, WideLoops
from arraygfx.sdf._marching.march import Beams, Field, PerRay
from arraygfx.sdf._scheduling.straight_line import Program, program_of
from arraygfx.sdf._shapes.booleans import NOWHERE
from arraygfx.sdf._shapes.shape import Shape, distance
from arraygfx.sdf._table.columns import POINT, RESULT
from arraygfx.sdf._table.evaluation import read
from arraygfx.sdf._table.kinds import Operation
from arraygfx.sdf._table.listing import may_matter
from arraygfx.sdf._table.rows import Row
from arraygfx.sdf._table.table import Table

# Mosaic gives each block one warpgroup, of this many threads.
BLOCK = 128


class KernelField(NamedTuple):
    arrays: Any
    # Outside the kernel: from `arrays` and all the rays, the arrays that it reads scalars from.
    tables: Callable[[Any, Beams], list[Array]]
    # Inside it: from the block's index, those arrays and the block's registers, the field.
    reader: Callable[[Array, Sequence[Any], Any], Field]
    registers: int = 1


def kernel_field(shape: Shape) -> KernelField:
    """Raises NotImplementedError if no kernel can hold it."""
    return _of_table(shape) if isinstance(shape, Table) else _of_tree(shape)


def _of_tree(shape: Shape) -> KernelField:
    """One straight line of code."""
    program = program_of(lambda *point: distance(shape, jnp.stack(point)), 3)

    def reader(_: Array, tables: Sequence[Any], __: Any) -> Field:
        return functools.partial(program.at, _numbers(program, lambda i: tables[0][i]))

    return KernelField(_as_bits(program.numbers), lambda bits, _: [bits], reader)


def _of_table(table: Table) -> KernelField:
    """Each kind of row is a straight line of code, and a block runs the rows that it may meet."""
    rows, programs = table.rows, []

    def bits_of(operation: Operation, numbers: Array) -> Array:
        def whole(held: Scalar, x: Scalar, y: Scalar, z: Scalar, *operands: Scalar) -> Scalar:
            row = Row.of(numbers)
            value = row.value(operation, row.local(jnp.stack([x, y, z])), *operands)
            return row.joined(held, value)[0]

        programs.append(program_of(whole, 6))
        return _as_bits(programs[-1].numbers)

    kinds = [
        jax.vmap(functools.partial(bits_of, x))(rows.numbers) for x in table.machine.operations
    ]
    width = max(x.shape[1] for x in kinds)
    kinds = [jnp.pad(x, ((0, 0), (0, width - x.shape[1]))) for x in kinds]
    bits = lax.select_n(jnp.broadcast_to(rows.wiring[:, :1], kinds[0].shape), *kinds)

    def tables(arrays: Any, beams: Beams) -> list[Array]:
        rows, bits = arrays
        blocks = jax.tree.map(lambda x: x.reshape(-1, BLOCK), beams)
        lists, ranks = jax.vmap(lambda own: WideLoops().chosen(may_matter(rows, own)))(blocks)
        return [rows.wiring, bits, lists, ranks[:, -1]]

    def reader(block: Array, tables: Sequence[Any], registers: Any) -> Field:
        wiring, bits, lists, lengths = tables

        def run_row(place: Array, state: None) -> None:
            row = lists[block, place]
            operation, target, *_ = own = [wiring[row, i] for i in range(wiring.shape[1])]
            inputs = read(own, registers, lambda ref, i: ref[i])

            def branch(program: Program) -> None:
                registers[target] = program.at(_numbers(program, lambda i: bits[row, i]), *inputs)

            lax.switch(operation, [functools.partial(branch, x) for x in programs])

        def field(*point: PerRay) -> PerRay:
            for i in range(table.machine.registers):
                is_point = POINT <= i < POINT + 3
                registers[i] = point[i - POINT] if is_point else jnp.full(BLOCK, NOWHERE, "f4")
            lax.fori_loop(ZERO, lengths[block], run_row, None)
            return registers[RESULT]

        return field

    return KernelField((rows, bits), tables, reader, table.machine.registers)


# One array brings in numbers of every type.


def _as_bits(numbers: list[Array]) -> Int[Array, " numbers"]:
    words = (x.astype(jnp.int32) if x.dtype == bool else x for x in (*numbers, jnp.zeros(())))
    return jnp.stack([x.view(jnp.int32) for x in words])


def _numbers(program: Program, word: Callable[[int], Array]) -> list[Array]:
    """Each of the program's numbers, once for every thread."""

    def from_bits(i: int, dtype: Any) -> Array:
        spread = jnp.full(BLOCK, word(i))
        return spread != 0 if dtype == jnp.bool_ else lax.bitcast_convert_type(spread, dtype)

    return [from_bits(i, number.dtype) for i, number in enumerate(program.numbers)]
