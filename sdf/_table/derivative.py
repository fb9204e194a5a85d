"""A table's field at any points, with its derivative by the points and by the rows.

The pullback runs the machine forwards, keeping what each row overwrites, and then backwards. The
gradient's part in it is a slope along the gradient's cotangent, so one slope is enough.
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
from arraygfx.sdf._table.columns import RESULT, WIDTH, width
from arraygfx.sdf._table.evaluation import (
    Jets,
    Machine,
    advanced,
    contacts,
    distances,
    own_paint,
    read,
    row_at,
    value_of,
)
from arraygfx.sdf._table.kinds import KINDS, Operation
from arraygfx.sdf._table.listing import RowList, listed, reduced
from arraygfx.sdf._table.rows import FIRST_NUMBER, Row, Rows

# How many points share a list of rows, on an accelerator and on a CPU.
_RUN = 1 << 12, 64
# An operation's inputs: x, y, z and two operands.
_INPUTS = 5

Results = Float[Array, "results points"]  # the field; and for a contact, its gradient and surface


class Query(enum.Enum):
    CHANGE = 0  # zero, with the field's derivative
    FIELD = 1
    CONTACT = 2

    def results(self, machine: Machine) -> int:
        return 1 + machine.slopes + len(machine.channels) if self == Query.CONTACT else 1


def _evaluate(machine: Machine, query: Query, rows: Rows, listing: RowList, point: Any) -> Any:
    given = machine, rows, listing, *point
    return contacts(*given) if query == Query.CONTACT else distances(*given)[None]


def _where_near(field: PerRay, changes: Array) -> Array:
    """Where no row is near, the field is a huge constant, whose multiples mean nothing."""
    return jnp.where(jnp.abs(field)[None] < FARTHEST, changes, 0)


def _each_run(
    on_cpu: bool,
    step: Callable[..., Any],
    begin: Callable[[], Any],
    rows: Rows,
    point: Any,
    radius: Any,
    *others: Any,
) -> tuple[Any, Array]:
    """Scan `step(state, listing, point, *others)` over runs of the last axis."""
    count, run = len(radius), _RUN[on_cpu]

    def in_runs(array: Array, mode: str) -> Array:
        array = jnp.pad(array.reshape(-1, count), ((0, 0), (0, -count % run)), mode)
        return array.reshape(len(array), -1, run).swapaxes(0, 1)

    def one(state: Any, run: Any) -> Any:
        point, (radius,), *others = fusion_barrier(run)
        listing, _ = listed(rows, Beams.of(point, jnp.ones_like(point), 0.0, radius))
        return step(state, listing, point, *others)

    runs = (
        in_runs(point, "edge"),
        in_runs(radius, "edge"),
        *(in_runs(x, "constant") for x in others),
    )
    state, found = (SerialLoops if on_cpu else WideLoops)().native(
        lambda: lax.scan(one, begin(), runs)
    )
    return state, found.swapaxes(0, 1).reshape(found.shape[1], -1)[:, :count]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def anywhere(machine: Machine, query: Query, rows: Rows, point: Vectors, radius: PerRay) -> Results:
    """Right wherever the field is within `radius` of zero."""

    def run(on_cpu: bool, given: Any) -> Results:
        def step(_: None, listing: RowList, point: Vectors) -> Any:
            return None, _evaluate(machine, query, given[0], listing, point)

        return _each_run(on_cpu, step, lambda: None, *given)[1]

    if query == Query.CHANGE:
        return jnp.zeros_like(point[:1])
    return staged(run, (rows, point, radius), array_spec(query.results(machine), len(radius)))


@anywhere.defjvp
def _anywhere_jvp(machine: Machine, query: Query, primals: Any, tangents: Any) -> Any:
    def push(on_cpu: bool, given: Any, change: Any) -> Results:
        rows = given[0]

        def step(_: None, listing: RowList, point: Vectors, move: Vectors) -> Any:
            def evaluate(numbers: Array, surfaces: Array, point: Vectors) -> Results:
                changed = rows._replace(numbers=numbers, surfaces=surfaces)
                return _evaluate(machine, query, changed, listing, point)

            found, moved = jax.jvp(
                evaluate, (rows.numbers, rows.surfaces, point), (*change[:2], move)
            )
            return None, _where_near(found[0], moved)

        return _each_run(on_cpu, step, lambda: None, *given, change[2])[1]

    def pull(on_cpu: bool, given: Any, weights: Results) -> Any:
        rows, dtype = given[0], weights.dtype
        own, slots = (machine, 2) if query == Query.CONTACT else (machine._replace(terms=()), 1)

        def blank() -> Any:
            sizes = slots, len(own.channels), slots
            tape = tuple(jnp.zeros((len(rows.numbers), n, _RUN[on_cpu]), dtype) for n in sizes)
            return jnp.zeros_like(rows.numbers), jnp.zeros_like(rows.surfaces), tape

        step = functools.partial(_pulled, own, rows)
        (*by_rows, _), by_point = _each_run(on_cpu, step, blank, *given, weights)
        return *by_rows, by_point

    found = anywhere(machine, query, *primals)
    change = tangents[0].numbers, tangents[0].surfaces, tangents[1]
    return found, staged_linear(push, pull, lax.stop_gradient(primals), change, found)


def _pulled(
    machine: Machine, rows: Rows, state: Any, listing: RowList, point: Vectors, weights: Results
) -> Any:
    """Add one run's cotangents to those of the rows, and give those of its points."""
    by_numbers, by_surfaces, tape = state
    is_contact = len(weights) > 1

    def forwards(place: Array, state: Any) -> Any:
        jets, tape = state
        index, wiring, numbers = row_at(rows, listing, place)
        before = fusion_barrier([take(x, wiring[1]) for x in jets])
        jets, new = advanced(machine, rows, index, wiring, numbers, jets)
        return jets, tuple(put(x, place, y) for x, y in zip(tape, (*before, new), strict=True))

    start = Jets.at(machine, point, weights[1:4].reshape(3, int(is_contact), point.shape[1]))
    jets, tape = lax.fori_loop(ZERO, listing.length, forwards, (start, tape))

    def backwards(turn: Array, state: Any) -> Any:
        jets, pulls, by_numbers, by_surfaces = state
        place = listing.length - 1 - turn
        index, wiring, numbers = row_at(rows, listing, place)
        *before, new = fusion_barrier([take(x, place) for x in tape])
        jets = Jets(*(put(x, wiring[1], y) for x, y in zip(jets, before, strict=True)))
        fields, paints = fusion_barrier((read(wiring, jets.fields), read(wiring, jets.paints)))
        pull = fusion_barrier([take(x, wiring[1]) for x in pulls])
        own = own_paint(machine, rows, index)
        sums, *by_reads = _pull_row(
            machine, is_contact, wiring[0], numbers, own, fields, paints, new, pull
        )

        pulls = [put(x, wiring[1], 0) for x in pulls]
        places = wiring[2], wiring[3], wiring[3] + 1, wiring[3] + 2, wiring[4], wiring[5]
        for i, by_read in enumerate(by_reads):
            for register, part in zip(places, by_read, strict=True):
                pulls[i] = pulls[i] if part is None else add(pulls[i], register, part)
        by_own = iter(sums[len(numbers) :])
        by_own = [
            next(by_own) if i in machine.channels else 0 for i in range(rows.surfaces.shape[1])
        ]
        by_surfaces = add(by_surfaces, index, jnp.array(by_own)) if is_contact else by_surfaces
        return jets, Jets(*pulls), add(by_numbers, index, sums[: len(numbers)]), by_surfaces

    by_field = jnp.stack([weights[0], *[jnp.ones_like(weights[0])] * is_contact])
    last = (_where_near(jets.fields[RESULT, 0], x) for x in (by_field, weights[4:]))
    pulls = Jets(
        *(put(jnp.zeros_like(x), ZERO + RESULT, y) for x, y in zip(jets, last, strict=True))
    )
    state = jets, pulls, by_numbers, by_surfaces
    _, pulls, *by_rows = lax.fori_loop(ZERO, listing.length, backwards, state)
    return (*by_rows, tape), pulls.fields[:3, 0]


def _pull_row(
    machine: Machine,
    is_contact: bool,
    branch: Array,
    numbers: Array,
    own: Array,
    fields: list[Array],
    paints: list[Array],
    new: Array,
    pull: list[Array],
) -> Any:
    """The cotangents of a row's numbers and paint, summed over rays; and of all that it read."""
    row = Row.of(numbers)

    def local(row: Row, point: Float[Array, "3 slots"]) -> Float[Array, "3 slots"]:
        jet = jax.jvp(row.local, (point[:, 0],), (point[:, -1],))
        return jnp.stack(jet[: 1 + is_contact], axis=1)

    def joined(row: Row, own: Array, held: Array, new: Array, *paints: Array) -> list[Array]:
        (value, share), (slope, _) = jax.jvp(row.joined, (held[0], new[0]), (held[-1], new[-1]))
        return [jnp.stack([value, slope][: 1 + is_contact]), row.painted(own, share, *paints)]

    point = fusion_barrier(jnp.stack(fields[1:4]))
    by_join, by_own, by_held, by_new, *by_paints = vmap_unrolled(
        lambda pull, *given: jax.vjp(joined, row, own, *given)[1](pull),
        *(pull, fields[0], new, paints[0], *paints[4:]),
    )
    inputs = fusion_barrier([*vmap_unrolled(functools.partial(local, row), point), *fields[4:]])
    by_inputs, by_formula = _pull_operation(
        machine, is_contact, branch, numbers, inputs, fusion_barrier(by_new)
    )
    by_frame, by_point = vmap_unrolled(
        lambda pull, point: jax.vjp(local, row, point)[1](pull), by_inputs[:3], point
    )
    by_row = by_join._replace(matrix=by_frame.matrix, center=by_frame.center, numbers=by_formula)
    lanes = [x.reshape(-1, new.shape[-1]) for x in (*jax.tree.leaves(by_row), by_own) if x.size]
    sums = reduced(jnp.add, fusion_barrier(jnp.concatenate(lanes)))
    by_fields = fusion_barrier([by_held, *by_point, *by_inputs[3:]])
    return sums, by_fields, fusion_barrier([by_paints[0], None, None, None, *by_paints[1:]])


def _questions(operation: Operation, is_contact: bool) -> list[int]:
    """Which cotangents an operation has. `2 * i` is that of input i, and one more its slope's."""
    kind = KINDS[operation.kind]
    inputs = 3 + (0 if operation.is_move else kind.children)
    own = 2 * _INPUTS + np.arange(width(kind.fields))
    return [*range(0, 2 * inputs, 1 if is_contact else 2), *own]


def _pull_operation(
    machine: Machine,
    is_contact: bool,
    branch: Array,
    numbers: Array,
    inputs: list[Array],
    pull: Array,
) -> tuple[Float[Array, "inputs slots rays"], Float[Array, "width rays"]]:
    """One cotangent at a time, in forward mode, so that a branch has a single result to compile."""
    questions = [_questions(operation, is_contact) for operation in machine.operations]
    counts = np.array(list(map(len, questions)), np.int32)
    table = np.array([np.resize(some, counts.max()) for some in questions], np.int32)

    def answer(
        operation: Operation, question: Array, numbers: Array, inputs: Any, pull: Array
    ) -> PerRay:
        # A slope's cotangent is the operation's derivative, times the cotangent of its slope.
        of_slope = (question < 2 * _INPUTS) & (question % 2 == 1)

        def weighed(numbers: Array, values: list[PerRay]) -> PerRay:
            function = functools.partial(value_of, operation, numbers)
            if not is_contact:
                return pull[0] * function(*values)
            value, slope = jax.jvp(function, values, [x[1] for x in inputs])
            return jnp.where(of_slope, pull[1] * value, pull[0] * value + pull[1] * slope)

        column = jnp.where(question < 2 * _INPUTS, -1, question - 2 * _INPUTS + FIRST_NUMBER)
        moves = [jnp.full_like(pull[0], question // 2 == i) for i in range(_INPUTS)]
        change = (iota(len(numbers)) == column).astype(numbers.dtype), moves
        return jax.jvp(weighed, (numbers, [x[0] for x in inputs]), change)[1]

    def ask(i: Array, answers: Array) -> Array:
        question = fusion_barrier(take(take(jnp.asarray(table), branch), i))
        branches = [functools.partial(answer, operation) for operation in machine.operations]
        return put(answers, question, lax.switch(branch, branches, question, numbers, inputs, pull))

    blank = jnp.zeros((2 * _INPUTS + WIDTH, pull.shape[-1]), numbers.dtype)
    answers = lax.fori_loop(ZERO, take(jnp.asarray(counts), branch), ask, blank)
    by_inputs = answers[: 2 * _INPUTS].reshape(_INPUTS, 2, -1)[:, : 1 + is_contact]
    return by_inputs, answers[2 * _INPUTS :]
