"""Evaluates a table at arbitrary points, with derivatives with respect to the points and the rows.

The VJP runs the rows forwards, saving on a tape what each overwrites, and then backwards. The
field's gradient enters it only along its own cotangent, so one directional derivative is enough.
A variable named `by_x` is the cotangent of x.
"""

import enum
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from arraygfx._jax.kernels import add, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, SerialLoops, WideLoops, iota
from arraygfx._jax.staging import array_spec, staged, staged_linear
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._marching.march import Beams, PerRay, Vectors
from arraygfx.sdf._shapes.distances import FARTHEST
from arraygfx.sdf._table import evaluation
from arraygfx.sdf._table.columns import RESULT, WIDTH, width
from arraygfx.sdf._table.evaluation import Jets, Machine, read_inputs, row_at, row_surface, value_of
from arraygfx.sdf._table.kinds import KINDS, Operation
from arraygfx.sdf._table.listing import CulledList, listed, reduce_rays
from arraygfx.sdf._table.rows import FIRST_PARAM, Row, Rows

# How many points are culled together, on an accelerator and on a CPU.
_CHUNK = 1 << 12, 64
# An operation's inputs: x, y, z and two operands.
_INPUTS = 5

Results = Float[Array, "results points"]  # the field; and for a contact, its gradient and surface


class Query(enum.Enum):
    CHANGE = 0  # zero, with the field's derivative
    FIELD = 1
    CONTACT = 2

    def results(self, machine: Machine) -> int:
        return 1 + machine.slopes + len(machine.channels) if self == Query.CONTACT else 1


def _evaluate(machine: Machine, query: Query, rows: Rows, listing: CulledList, point: Any) -> Any:
    if query == Query.CONTACT:
        return evaluation.contacts(machine, rows, listing, *point)
    return evaluation.distances(machine, rows, listing, *point)[None]


def _where_near(field: PerRay, changes: Array) -> Array:
    """Zeroes `changes` where all rows were culled, since the field is a huge constant there."""
    return jnp.where(jnp.abs(field)[None] < FARTHEST, changes, 0)


def _scan_chunks(
    on_cpu: bool, step: Callable[..., Any], begin: Callable[[], Any], given: Any, *others: Any
) -> tuple[Any, Array]:
    """Scans `step(state, listing, point, *others)` over chunks of points, from `begin()`."""
    rows, point, radius = given
    count, size = len(radius), _CHUNK[on_cpu]

    def in_chunks(array: Array, mode: str) -> Array:
        array = jnp.pad(array.reshape(-1, count), ((0, 0), (0, -count % size)), mode)
        return array.reshape(len(array), -1, size).swapaxes(0, 1)

    def one(state: Any, chunk: Any) -> Any:
        point, (radius,), *others = fusion_barrier(chunk)
        listing, _ = listed(rows, Beams.of(point, jnp.ones_like(point), 0.0, radius))
        return step(state, listing, point, *others)

    chunks = [in_chunks(x, "edge") for x in (point, radius)]
    chunks += [in_chunks(x, "constant") for x in others]
    loops = SerialLoops() if on_cpu else WideLoops()
    state, found = loops.as_kernel(lambda: lax.scan(one, begin(), chunks))
    return state, found.swapaxes(0, 1).reshape(found.shape[1], -1)[:, :count]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def at_any_points(
    machine: Machine, query: Query, rows: Rows, point: Vectors, radius: PerRay
) -> Results:
    """The results of `query`, which are exact wherever the field is within `radius` of zero."""

    def run(on_cpu: bool, given: Any) -> Results:
        def step(_: None, listing: CulledList, point: Vectors) -> Any:
            return None, _evaluate(machine, query, given[0], listing, point)

        return _scan_chunks(on_cpu, step, lambda: None, given)[1]

    if query == Query.CHANGE:
        return jnp.zeros_like(point[:1])
    return staged(run, (rows, point, radius), array_spec(query.results(machine), len(radius)))


@at_any_points.defjvp
def _at_any_points_jvp(machine: Machine, query: Query, primals: Any, tangents: Any) -> Any:
    def jvp(on_cpu: bool, given: Any, change: Any) -> Results:
        rows = given[0]

        def step(_: None, listing: CulledList, point: Vectors, move: Vectors) -> Any:
            def evaluate(numbers: Array, surfaces: Array, point: Vectors) -> Results:
                changed = rows._replace(numbers=numbers, surfaces=surfaces)
                return _evaluate(machine, query, changed, listing, point)

            inputs = rows.numbers, rows.surfaces, point
            found, moved = jax.jvp(evaluate, inputs, (*change[:2], move))
            return None, _where_near(found[0], moved)

        return _scan_chunks(on_cpu, step, lambda: None, given, change[2])[1]

    def vjp(on_cpu: bool, given: Any, weights: Results) -> Any:
        rows, dtype = given[0], weights.dtype
        own, slots = (machine, 2) if query == Query.CONTACT else (machine._replace(terms=()), 1)

        def blank() -> Any:
            sizes = slots, len(own.channels), slots
            tape = tuple(jnp.zeros((len(rows.numbers), n, _CHUNK[on_cpu]), dtype) for n in sizes)
            return jnp.zeros_like(rows.numbers), jnp.zeros_like(rows.surfaces), tape

        step = functools.partial(_chunk_vjp, own, rows)
        (*by_rows, _), by_point = _scan_chunks(on_cpu, step, blank, given, weights)
        return *by_rows, by_point

    found = at_any_points(machine, query, *primals)
    change = tangents[0].numbers, tangents[0].surfaces, tangents[1]
    return found, staged_linear(jvp, vjp, lax.stop_gradient(primals), change, found)


def _chunk_vjp(
    machine: Machine, rows: Rows, state: Any, listing: CulledList, point: Vectors, weights: Results
) -> Any:
    """Adds one chunk's cotangents to those of the rows, and gives those of its points."""
    by_numbers, by_surfaces, tape = state
    is_contact = len(weights) > 1

    def forwards(place: Array, state: Any) -> Any:
        jets, tape = state
        index, wiring, numbers = row_at(rows, listing, place)
        before = fusion_barrier([take(x, wiring[1]) for x in jets])
        jets, new = evaluation.run_row(machine, rows, index, wiring, numbers, jets)
        return jets, tuple(put(x, place, y) for x, y in zip(tape, (*before, new), strict=True))

    start = Jets.at(machine, point, weights[1:4].reshape(3, int(is_contact), point.shape[1]))
    jets, tape = lax.fori_loop(ZERO, listing.length, forwards, (start, tape))

    def backwards(turn: Array, state: Any) -> Any:
        jets, cotangents, by_numbers, by_surfaces = state
        place = listing.length - 1 - turn
        index, wiring, numbers = row_at(rows, listing, place)
        *before, new = fusion_barrier([take(x, place) for x in tape])
        jets = Jets(*(put(x, wiring[1], y) for x, y in zip(jets, before, strict=True)))
        fields, paints = fusion_barrier([read_inputs(wiring, x) for x in jets])
        cotangent = fusion_barrier([take(x, wiring[1]) for x in cotangents])
        own = row_surface(machine, rows, index)
        sums, *by_reads = _row_vjp(
            machine, is_contact, wiring[0], numbers, own, fields, paints, new, cotangent
        )

        cotangents = [put(x, wiring[1], 0) for x in cotangents]
        places = wiring[2], wiring[3], wiring[3] + 1, wiring[3] + 2, wiring[4], wiring[5]
        for i, by_read in enumerate(by_reads):
            for register, part in zip(places, by_read, strict=True):
                if part is not None:
                    cotangents[i] = add(cotangents[i], register, part)
        used, channels = iter(sums[len(numbers) :]), range(rows.surfaces.shape[1])
        by_own = [next(used) if i in machine.channels else 0 for i in channels]
        by_surfaces = add(by_surfaces, index, jnp.array(by_own)) if is_contact else by_surfaces
        return jets, Jets(*cotangents), add(by_numbers, index, sums[: len(numbers)]), by_surfaces

    by_field = jnp.stack([weights[0], *[jnp.ones_like(weights[0])] * is_contact])
    last = (_where_near(jets.fields[RESULT, 0], x) for x in (by_field, weights[4:]))
    seeds = (put(jnp.zeros_like(x), ZERO + RESULT, y) for x, y in zip(jets, last, strict=True))
    state = jets, Jets(*seeds), by_numbers, by_surfaces
    _, cotangents, *by_rows = lax.fori_loop(ZERO, listing.length, backwards, state)
    return (*by_rows, tape), cotangents.fields[:3, 0]


def _row_vjp(
    machine: Machine,
    is_contact: bool,
    branch: Array,
    numbers: Array,
    own: Array,
    fields: list[Array],
    paints: list[Array],
    new: Array,
    cotangent: list[Array],
) -> Any:
    """The cotangents of a row's numbers and surface, summed over rays; and of its inputs."""
    row = Row.of(numbers)

    def local(row: Row, point: Float[Array, "3 slots"]) -> Float[Array, "3 slots"]:
        jet = jax.jvp(row.local, (point[:, 0],), (point[:, -1],))
        return jnp.stack(jet[: 1 + is_contact], axis=1)

    def joined(row: Row, own: Array, held: Array, new: Array, *paints: Array) -> list[Array]:
        (value, share), (slope, _) = jax.jvp(row.joined, (held[0], new[0]), (held[-1], new[-1]))
        return [jnp.stack([value, slope][: 1 + is_contact]), row.painted(own, share, *paints)]

    point = fusion_barrier(jnp.stack(fields[1:4]))
    by_join, by_own, by_held, by_new, *by_paints = vmap_unrolled(
        lambda cotangent, *given: jax.vjp(joined, row, own, *given)[1](cotangent),
        *(cotangent, fields[0], new, paints[0], *paints[4:]),
    )
    inputs = fusion_barrier([*vmap_unrolled(functools.partial(local, row), point), *fields[4:]])
    by_inputs, by_formula = _operation_vjp(
        machine, is_contact, branch, numbers, inputs, fusion_barrier(by_new)
    )
    by_frame, by_point = vmap_unrolled(
        lambda cotangent, point: jax.vjp(local, row, point)[1](cotangent), by_inputs[:3], point
    )
    by_row = by_join._replace(matrix=by_frame.matrix, center=by_frame.center, params=by_formula)
    per_ray = [x.reshape(-1, new.shape[-1]) for x in (*jax.tree.leaves(by_row), by_own) if x.size]
    sums = reduce_rays(jnp.add, fusion_barrier(jnp.concatenate(per_ray)))
    by_fields = fusion_barrier([by_held, *by_point, *by_inputs[3:]])
    return sums, by_fields, fusion_barrier([by_paints[0], None, None, None, *by_paints[1:]])


def _cotangent_ids(operation: Operation, is_contact: bool) -> list[int]:
    """An operation's cotangents: `2 * i` for input i, plus 1 for its slope; then its params."""
    kind = KINDS[operation.kind]
    inputs = 3 + (0 if operation.is_move else kind.children)
    own = 2 * _INPUTS + np.arange(width(kind.fields))
    return [*range(0, 2 * inputs, 1 if is_contact else 2), *own]


def _operation_vjp(
    machine: Machine,
    is_contact: bool,
    branch: Array,
    numbers: Array,
    inputs: list[Array],
    cotangent: Array,
) -> tuple[Float[Array, "inputs slots rays"], Float[Array, "width rays"]]:
    """Computes one cotangent at a time in forward mode, so that a branch has a single result."""
    ids = [_cotangent_ids(operation, is_contact) for operation in machine.operations]
    counts = np.array(list(map(len, ids)), np.int32)
    table = np.array([np.resize(some, counts.max()) for some in ids], np.int32)

    def one(operation: Operation, which: Array, numbers: Array, inputs: Any, seed: Array) -> PerRay:
        # A slope's cotangent is the operation's derivative, times the cotangent of its slope.
        of_slope = (which < 2 * _INPUTS) & (which % 2 == 1)

        def weighted(numbers: Array, values: list[PerRay]) -> PerRay:
            function = functools.partial(value_of, operation, numbers)
            if not is_contact:
                return seed[0] * function(*values)
            value, slope = jax.jvp(function, values, [x[1] for x in inputs])
            return jnp.where(of_slope, seed[1] * value, seed[0] * value + seed[1] * slope)

        column = jnp.where(which < 2 * _INPUTS, -1, which - 2 * _INPUTS + FIRST_PARAM)
        moves = [jnp.full_like(seed[0], which // 2 == i) for i in range(_INPUTS)]
        change = (iota(len(numbers)) == column).astype(numbers.dtype), moves
        return jax.jvp(weighted, (numbers, [x[0] for x in inputs]), change)[1]

    def compute(i: Array, partials: Array) -> Array:
        which = fusion_barrier(take(take(jnp.asarray(table), branch), i))
        branches = [functools.partial(one, operation) for operation in machine.operations]
        return put(partials, which, lax.switch(branch, branches, which, numbers, inputs, cotangent))

    blank = jnp.zeros((2 * _INPUTS + WIDTH, cotangent.shape[-1]), numbers.dtype)
    partials = lax.fori_loop(ZERO, take(jnp.asarray(counts), branch), compute, blank)
    by_inputs = partials[: 2 * _INPUTS].reshape(_INPUTS, 2, -1)[:, : 1 + is_contact]
    return by_inputs, partials[2 * _INPUTS :]
