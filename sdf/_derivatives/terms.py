"""A derivative that is a sum of terms, each over some rays: pushed and pulled in chunks."""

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
from arraygfx.sdf._scheduling.pruning import Picks, pruned_to
from arraygfx.sdf._scheduling.scheduler import Scheduler, TableScheduler, scheduler_for
from arraygfx.sdf._shapes.shape import Shape, distance

SampleTangents = Float[Array, "*samples channels"]

_NO_SAMPLE = 2**31 - 1


class Chunk(NamedTuple):
    targets: Int[Array, "lists items"]  # the samples that gain
    points: Float[Array, "points 3 items"]  # where the field is looked at
    reach: Float[Array, " items"]  # how far those may be from the surface
    data: Tree  # the rest of what is known, with items on the last axis


class DerivativeTerm(NamedTuple):
    wanted: Bool[Array, " n"]
    prepare: Callable[[Indices], Chunk]
    # A function of the parameters whose change is what the targets gain: [lists, channels, items].
    gain: Callable[[Tree, Chunk, Picks | None], Array]
    size: int  # of a chunk
    is_local: bool = True  # whether it looks at the field only at its chunk's points


def field_at(
    shape: Shape, points: Float[Array, "points 3 items"], picks: Picks | None
) -> Float[Array, "points items"]:
    lanes = jnp.concatenate(list(points), axis=-1)
    return vmap_unrolled(lambda p, few: distance(pruned_to(shape, few), p), lanes, picks).reshape(
        len(points), -1
    )


def sum_of_terms(
    terms: Callable[[Scheduler, Tree, Tree], Iterable[DerivativeTerm]],
    params: tuple[Shape, *tuple[Tree, ...]],
    tangents: Tree,
    known: Tree,
    like: Any,
) -> SampleTangents:
    """What samples gain from `terms(device, params, known)` as `params` change by `tangents`."""

    def fold(on_cpu: bool, given: Tree, step: Callable[..., State], state: State) -> State:
        scheduler = scheduler_for(on_cpu, *given[0])
        varying, fixed = eqx.partition(given[0], eqx.is_inexact_array)
        for term in terms(scheduler, *given):

            def apply(
                state: State, chunk: Chunk, picks: Picks | None, term: DerivativeTerm = term
            ) -> State:
                def gain(part: Tree) -> Array:
                    return term.gain(eqx.combine(part, fixed), chunk, picks)

                return step(state, chunk.targets, gain, varying)

            state = _fold_term(scheduler, term, apply, state)
        return state

    def push(on_cpu: bool, given: Tree, change: Tree) -> SampleTangents:
        def step(rows: Array, targets: Array, gain: Any, params: Tree) -> Array:
            for target, part in zip(targets, jax.jvp(gain, (params,), (change,))[1], strict=True):
                rows = add(rows, target, part.T)
            return rows

        blank = jnp.zeros(like.shape, like.dtype).reshape(-1, like.shape[-1])
        return fold(on_cpu, given, step, blank).reshape(like.shape)

    def pull(on_cpu: bool, given: Tree, weights: SampleTangents) -> Tree:
        rows = weights.reshape(-1, like.shape[-1])

        def step(total: Tree, targets: Array, gain: Any, params: Tree) -> Tree:
            weight = fusion_barrier(rows.at[targets].get(mode="fill", fill_value=0))
            (pulled,) = jax.vjp(gain, params)[1](fusion_barrier(weight.swapaxes(1, 2)))
            return jax.tree.map(jnp.add, total, pulled)

        zero = jax.tree.map(jnp.zeros_like, eqx.filter(given[0], eqx.is_inexact_array))
        return fold(on_cpu, given, step, zero)

    varying = eqx.filter(tangents, jax.tree.map(eqx.is_inexact_array, params))
    return staged_linear(push, pull, (params, known), varying, like)


def _fold_term(
    scheduler: Scheduler,
    term: DerivativeTerm,
    apply: Callable[[State, Chunk, Picks | None], State],
    state: State,
) -> State:
    def in_chunks(wanted: Array, size: int, prepare: Any, step: Any, state: State) -> State:
        indices, ranks = scheduler.loops.chosen(wanted)

        def one_chunk(state: State, _: Array, places: Indices) -> State:
            # Padding repeats a real item, since what it computes must be finite.
            chunk = prepare(take(indices, jnp.minimum(places, ranks[-1] - 1)))
            return step(state, _masked(places < ranks[-1], chunk))

        return fold_chunks(ranks[-1], size, one_chunk, state)

    def whole(state: State, chunk: Chunk) -> State:
        return apply(state, chunk, None)

    def pruned(state: State, chunk: Chunk) -> State:
        picks, crowded = scheduler.picks(chunk.points, chunk.reach)
        state = apply(state, _masked(~crowded, chunk), picks)

        def some(indices: Indices) -> Chunk:
            return jax.tree.map(lambda x: x[..., indices], chunk)

        # Where too many things matter, all are looked at, for fewer items at a time.
        return in_chunks(crowded, min(scheduler.crowded_chunk, term.size), some, whole, state)

    def near(state: State, chunk: Chunk) -> State:
        return apply(state, chunk, [jnp.tile(chunk.reach, len(chunk.points))])

    step = pruned if scheduler.is_picked and term.is_local else whole
    step = near if isinstance(scheduler, TableScheduler) and term.is_local else step
    return in_chunks(term.wanted, term.size, term.prepare, step, state)


def _masked(wanted: Bool[Array, " items"], chunk: Chunk) -> Chunk:
    return chunk._replace(targets=jnp.where(wanted[None], chunk.targets, _NO_SAMPLE))
