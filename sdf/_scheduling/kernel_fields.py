"""A shape's field inside a GPU kernel, for a block of rays with one thread per ray."""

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
from arraygfx.sdf._scheduling.straight_line import StraightLine, straight_line_of
from arraygfx.sdf._shapes.booleans import EMPTY_DISTANCE
from arraygfx.sdf._shapes.shape import Shape, distance
from arraygfx.sdf._table.columns import POINT, RESULT
from arraygfx.sdf._table.evaluation import read_inputs
from arraygfx.sdf._table.kinds import Operation
from arraygfx.sdf._table.listing import conservative_mask
from arraygfx.sdf._table.rows import Row
from arraygfx.sdf._table.table import Table

# Mosaic gives each block one warpgroup, of this many threads.
BLOCK = 128


class KernelField(NamedTuple):
    arrays: Any
    # Runs before the kernel: from `arrays` and all the rays, makes the tables that it reads.
    tables: Callable[[Any, Beams], list[Array]]
    # Runs in the kernel: from the block's index, those tables and its registers, makes the field.
    reader: Callable[[Array, Sequence[Any], Any], Field]
    registers: int = 1


def kernel_field(shape: Shape) -> KernelField:
    """Raises NotImplementedError if the field cannot run in a kernel."""
    return _of_table(shape) if isinstance(shape, Table) else _of_tree(shape)


def _of_tree(shape: Shape) -> KernelField:
    """The whole tree is one piece of straight-line code."""
    program = straight_line_of(lambda *point: distance(shape, jnp.stack(point)), 3)

    def reader(_: Array, tables: Sequence[Any], __: Any) -> Field:
        return functools.partial(program.at, _numbers(program, lambda i: tables[0][i]))

    return KernelField(_as_bits(program.numbers), lambda bits, _: [bits], reader)


def _of_table(table: Table) -> KernelField:
    """Each opcode is straight-line code, and a block runs the rows that survive its culling."""
    rows, programs = table.rows, []

    def bits_of(operation: Operation, numbers: Array) -> Array:
        def whole(held: Scalar, x: Scalar, y: Scalar, z: Scalar, *operands: Scalar) -> Scalar:
            row = Row.of(numbers)
            value = row.value(operation, row.local(jnp.stack([x, y, z])), *operands)
            return row.joined(held, value)[0]

        programs.append(straight_line_of(whole, 6))
        return _as_bits(programs[-1].numbers)

    operations = table.machine.operations
    kinds = [jax.vmap(functools.partial(bits_of, x))(rows.numbers) for x in operations]
    width = max(x.shape[1] for x in kinds)
    kinds = [jnp.pad(x, ((0, 0), (0, width - x.shape[1]))) for x in kinds]
    bits = lax.select_n(jnp.broadcast_to(rows.wiring[:, :1], kinds[0].shape), *kinds)

    def tables(arrays: Any, beams: Beams) -> list[Array]:
        rows, bits = arrays
        blocks = jax.tree.map(lambda x: x.reshape(-1, BLOCK), beams)
        cull = jax.vmap(lambda own: WideLoops().nonzero(conservative_mask(rows, own)))
        lists, ranks = cull(blocks)
        return [rows.wiring, bits, lists, ranks[:, -1]]

    def reader(block: Array, tables: Sequence[Any], registers: Any) -> Field:
        wiring, bits, lists, lengths = tables

        def run_row(place: Array, state: None) -> None:
            row = lists[block, place]
            operation, target, *_ = own = [wiring[row, i] for i in range(wiring.shape[1])]
            inputs = read_inputs(own, registers, lambda ref, i: ref[i])

            def branch(program: StraightLine) -> None:
                registers[target] = program.at(_numbers(program, lambda i: bits[row, i]), *inputs)

            lax.switch(operation, [functools.partial(branch, x) for x in programs])

        def field(*point: PerRay) -> PerRay:
            for i in range(table.machine.registers):
                is_point = POINT <= i < POINT + 3
                registers[i] = (
                    point[i - POINT] if is_point else jnp.full(BLOCK, EMPTY_DISTANCE, "f4")
                )
            lax.fori_loop(ZERO, lengths[block], run_row, None)
            return registers[RESULT]

        return field

    return KernelField((rows, bits), tables, reader, table.machine.registers)


def _as_bits(numbers: list[Array]) -> Int[Array, " numbers"]:
    """Packs constants of every type into one int32 array, for the kernel to take as one input."""
    words = (x.astype(jnp.int32) if x.dtype == bool else x for x in (*numbers, jnp.zeros(())))
    return jnp.stack([x.view(jnp.int32) for x in words])


def _numbers(program: StraightLine, word: Callable[[int], Array]) -> list[Array]:
    """Unpacks the program's constants, each broadcast to every thread."""

    def from_bits(i: int, dtype: Any) -> Array:
        spread = jnp.full(BLOCK, word(i))
        return spread != 0 if dtype == jnp.bool_ else lax.bitcast_convert_type(spread, dtype)

    return [from_bits(i, number.dtype) for i, number in enumerate(program.numbers)]
