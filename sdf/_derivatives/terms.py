"""A derivative that is a sum of sparse terms, whose JVPs and VJPs are evaluated in chunks.

A term has items, such as hits or edges. Only the wanted ones are gathered, a chunk at a time.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from arraygfx._jax.kernels import add, fusion_barrier, take
from arraygfx._jax.loops import Indices, State, fold_chunks
from arraygfx._jax.sharding import Tree
from arraygfx._jax.staging import staged_linear
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._scheduling.pruning import Selection, pruned_to
from arraygfx.sdf._scheduling.scheduler import Scheduler, TableScheduler, scheduler_for
from arraygfx.sdf._shapes.shape import Shape, distance

SampleTangents = Float[Array, "*samples channels"]

_NO_SAMPLE = 2**31 - 1


class Chunk(NamedTuple):
    targets: Int[Array, "lists items"]  # the samples that each item contributes to
    points: Float[Array, "points 3 items"]  # where the field is evaluated
    margin: Float[Array, " items"]  # how far those may be from the surface
    data: Tree  # whatever else the term needs, with items on the last axis


class DerivativeTerm(NamedTuple):
    wanted: Bool[Array, " n"]
    prepare: Callable[[Indices], Chunk]
    # A function of the parameters. Its tangent, [lists, channels, items], is added to the targets.
    contribution: Callable[[Tree, Chunk, Selection | None], Array]
    size: int  # of a chunk
    is_local: bool = True  # whether it evaluates the field only at its chunk's points


def field_at(
    shape: Shape, points: Float[Array, "points 3 items"], selection: Selection | None
) -> Float[Array, "points items"]:
    flat = jnp.concatenate(list(points), axis=-1)
    values = vmap_unrolled(lambda p, near: distance(pruned_to(shape, near), p), flat, selection)
    return values.reshape(len(points), -1)


def sum_of_terms(
    terms: Callable[[Scheduler, Tree, Tree], Iterable[DerivativeTerm]],
    params: tuple[Shape, *tuple[Tree, ...]],
    tangents: Tree,
    known: Tree,
    spec: Any,
) -> SampleTangents:
    """The samples' tangents from `terms(scheduler, params, known)`, linear in `tangents`."""

    def fold(on_cpu: bool, inputs: Tree, step: Callable[..., State], state: State) -> State:
        scheduler = scheduler_for(on_cpu, *inputs[0])
        varying, fixed = eqx.partition(inputs[0], eqx.is_inexact_array)
        for term in terms(scheduler, *inputs):

            def apply(
                state: State, chunk: Chunk, selection: Selection | None, term: DerivativeTerm = term
            ) -> State:
                def contribution(part: Tree) -> Array:
                    return term.contribution(eqx.combine(part, fixed), chunk, selection)

                return step(state, chunk.targets, contribution, varying)

            state = _fold_term(scheduler, term, apply, state)
        return state

    def jvp(on_cpu: bool, inputs: Tree, tangent: Tree) -> SampleTangents:
        def step(rows: Array, targets: Array, contribution: Any, params: Tree) -> Array:
            parts = jax.jvp(contribution, (params,), (tangent,))[1]
            for target, part in zip(targets, parts, strict=True):
                rows = add(rows, target, part.T)
            return rows

        blank = jnp.zeros(spec.shape, spec.dtype).reshape(-1, spec.shape[-1])
        return fold(on_cpu, inputs, step, blank).reshape(spec.shape)

    def vjp(on_cpu: bool, inputs: Tree, cotangents: SampleTangents) -> Tree:
        rows = cotangents.reshape(-1, spec.shape[-1])

        def step(total: Tree, targets: Array, contribution: Any, params: Tree) -> Tree:
            cotangent = fusion_barrier(rows.at[targets].get(mode="fill", fill_value=0))
            pullback = jax.vjp(contribution, params)[1]
            return jax.tree.map(jnp.add, total, *pullback(fusion_barrier(cotangent.swapaxes(1, 2))))

        zero = jax.tree.map(jnp.zeros_like, eqx.filter(inputs[0], eqx.is_inexact_array))
        return fold(on_cpu, inputs, step, zero)

    varying = eqx.filter(tangents, jax.tree.map(eqx.is_inexact_array, params))
    return staged_linear(jvp, vjp, (params, known), varying, spec)


def _fold_term(scheduler: Scheduler, term: DerivativeTerm, apply: Any, state: State) -> State:
    """`state = apply(state, chunk, picks)` for each chunk of the term's wanted items."""

    def in_chunks(wanted: Array, size: int, prepare: Any, step: Any, state: State) -> State:
        indices, ranks = scheduler.loops.nonzero(wanted)

        def one_chunk(state: State, _: Array, slots: Indices) -> State:
            # Padding repeats a real item, since what it computes must be finite.
            chunk = prepare(take(indices, jnp.minimum(slots, ranks[-1] - 1)))
            return step(state, _masked(slots < ranks[-1], chunk))

        return fold_chunks(ranks[-1], size, one_chunk, state)

    def unpruned(state: State, chunk: Chunk) -> State:
        return apply(state, chunk, None)

    def pruned(state: State, chunk: Chunk) -> State:
        selection, overflows = scheduler.selection(chunk.points, chunk.margin)
        state = apply(state, _masked(~overflows, chunk), selection)

        def subset(indices: Indices) -> Chunk:
            return jax.tree.map(lambda x: x[..., indices], chunk)

        # Items near too many primitives to prune are evaluated in full, in smaller chunks.
        return in_chunks(
            overflows, min(scheduler.unpruned_chunk, term.size), subset, unpruned, state
        )

    def from_table(state: State, chunk: Chunk) -> State:
        return apply(state, chunk, [jnp.tile(chunk.margin, len(chunk.points))])

    step = pruned if scheduler.uses_selection and term.is_local else unpruned
    step = from_table if isinstance(scheduler, TableScheduler) and term.is_local else step
    return in_chunks(term.wanted, term.size, term.prepare, step, state)


def _masked(wanted: Bool[Array, " items"], chunk: Chunk) -> Chunk:
    return chunk._replace(targets=jnp.where(wanted[None], chunk.targets, _NO_SAMPLE))
