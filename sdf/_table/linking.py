"""A layout and its numbers, made into rows: each with its frame, its surface and its box."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from arraygfx._compiling.programs import program
from arraygfx._core.nodes import unchecked
from arraygfx._core.vectors import dot, largest_component, rotation
from arraygfx._jax.kernels import clamp, fast_max, fast_min, fusion_barrier, put, take
from arraygfx._jax.loops import ZERO, SerialLoops, WideLoops, iota
from arraygfx._jax.staging import array_spec, staged
from arraygfx._jax.unroll import unrolled, vmap_unrolled
from arraygfx.sdf._shapes.booleans import MOST_BOXES, Fillet
from arraygfx.sdf._shapes.distances import FARTHEST
from arraygfx.sdf._shapes.material import surface_of
from arraygfx.sdf._shapes.operators import Morph, mapped_boxes, nonzero
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._shapes.twisting import Bend, Twist, Wound
from arraygfx.sdf._table.columns import BLOCK, PAINT, ROW, STEP, BoxOperation, named
from arraygfx.sdf._table.kinds import INDEX, KINDS
from arraygfx.sdf._table.rows import Row, Rows

Values = TypeVar("Values")
Box = Float[Array, "2 3"]

# Boxes grow by this part of their coordinates, which is more than they are rounded by.
_ROUNDING = 1e-5
# A box is worked out at three levels: for the shape's bounds; for where a row matters to the
# surface; and for where it matters to the field within a unit of the surface.
_BOUNDS, _SURFACE, _NEARBY = range(3)


class Wiring(NamedTuple):
    """A layout's indices, padded to a capacity."""

    steps: Int[Array, "steps 3"]  # parents, for levels, frames and gains
    rows: Int[Array, "rows 6"]  # an operation, and its registers
    links: Int[Array, "rows 5"]  # a kind; its steps, for frame, gain and level; and its box
    boxes: Int[Array, "boxes 5"]
    bounds: Int[Array, " few"]
    counts: Int[Array, "3"]  # of the steps, rows and boxes that are used


class _Frame(NamedTuple):
    """An affine map. Subtracting the center first keeps a part that is far out precise."""

    inwards: Float[Array, "... 3 3"]
    outwards: Float[Array, "... 3 3"]
    center: Float[Array, "... 3"]
    remainder: Float[Array, "... 3"]  # of the center, which matters in a group that is far out

    def around(self, inner: "_Frame") -> "_Frame":
        offset = dot(self.outwards, inner.center[..., None, :])
        center = self.center + offset
        a, b, total, outwards = lax.stop_gradient((self.center, offset, center, self.outwards))
        lost = (a - (total - (total - a))) + (b - (total - a))  # Knuth's two-sum
        return _Frame(
            _product(inner.inwards, self.inwards),
            _product(self.outwards, inner.outwards),
            center,
            self.remainder + dot(outwards, inner.remainder[..., None, :]) + lost,
        )


def _product(a: Array, b: Array) -> Array:
    return dot(a[..., :, None, :], b.mT[..., None, :, :])


def _composed(
    values: Values, parents: Array, around: Callable[[Values, Values], Values], jumps: int
) -> Values:
    """Each step's value, inside all those above it, by pointer jumping. Step 0 does nothing."""

    def jump(values: Values, parents: Array) -> tuple[Values, Array]:
        outer = jax.tree.map(lambda x: take(x, parents), values)
        return around(outer, values), take(parents, parents)

    def turn(state: Any, _: None) -> tuple[Any, None]:
        return lax.cond(state[1].any(), jump, lambda *same: same, *state), None

    return lax.scan(turn, (values, parents), length=jumps)[0][0]


@program
def linked(
    steps: Float[Array, "steps columns"],
    rows: Float[Array, "rows columns"],
    wiring: Wiring,
    kinds: tuple[int, ...],
    jumps: int,
) -> Rows:
    """`kinds` are those that the rows may have."""
    step, row = named(STEP, steps), named(ROW, rows)
    kind, frame, gain, _, _ = wiring.links.T
    factors, turns = nonzero(step["factors"]), jax.vmap(rotation)(step["angle"], step["axis"])
    matrices = turns.mT / factors[:, :, None], turns * factors[:, None]
    own = _Frame(*matrices, step["offset"], jnp.zeros_like(step["offset"]))
    frames = _composed(own, wiring.steps[:, 1], _Frame.around, jumps)
    scale = -largest_component(-jnp.abs(factors)) * step["gain"]
    gains, offsets = _composed(
        (scale, scale * step["radius"]),
        wiring.steps[:, 2],
        lambda outer, inner: (outer[0] * inner[0], outer[1] + outer[0] * inner[1]),
        jumps,
    )
    is_blend, is_morph = row["power"] > 0, kind == INDEX[Morph, ()]
    fillet = Fillet.of(row["smooth"], jnp.where(is_blend, row["power"], 1))
    numbers = Row(
        take(frames.inwards, frame),
        take(frames.center, frame),
        take(gains, gain),
        take(offsets, gain),
        row["numbers"],
        Fillet(*(jnp.where(is_blend, x, 0).astype(rows.dtype) for x in fillet)),
        **{name: row[name] for name in ("outer", "inner", "axis", "is_leaf", "borrows")},
        share=clamp(jnp.where(is_morph, row["numbers"][:, 0], 0), 0, 1),
    )
    surfaces = jax.vmap(surface_of)({name: row[name] for name in PAINT}) | {"gloss": row["gloss"]}

    given = steps, scale, row["numbers"], own, frames, wiring
    like = array_spec(len(rows) // BLOCK, 7, BLOCK), array_spec(MOST_BOXES, 2, 3)
    boxes, bounds = staged(functools.partial(_boxes, kinds), given, like)
    return Rows(
        wiring.rows,
        _side_by_side(jax.tree.leaves(numbers)),
        _side_by_side([surfaces[name] for name in DEFAULTS]),
        boxes,
        bounds,
        wiring.counts[1],
        jnp.where(jnp.isnan(steps).any() | jnp.isnan(rows).any(), jnp.nan, 0).astype(rows.dtype),
        take(frames.remainder, frame),
    )


def _side_by_side(arrays: list[Array]) -> Array:
    return jnp.concatenate([x.reshape(len(x), -1) for x in arrays], axis=1)


def _boxes(kinds: tuple[int, ...], on_cpu: bool, given: Any) -> tuple[Array, Array]:
    """Each row's box and growth, in blocks; and the shape's bounds."""
    steps, scale, numbers, own, frames, wiring = given

    def all_boxes() -> Array:
        levels = _levels(steps, scale, wiring)
        leaves = _leaf_boxes(kinds, numbers, levels, wiring)
        return _derived(kinds, leaves, numbers, levels, (own, frames), wiring)

    boxes = (SerialLoops if on_cpu else WideLoops)().native(all_boxes)
    rows = take(boxes, wiring.links[:, 4])
    corners = rows[:, _SURFACE, :6]
    sides = jnp.array([-1, -1, -1, 1, 1, 1], boxes.dtype)
    corners += jnp.where(jnp.isfinite(corners), _ROUNDING * jnp.abs(corners) * sides[None], 0)
    blocks = jnp.concatenate([corners, rows[:, _SURFACE, 6:]], axis=1).reshape(-1, BLOCK, 7).mT
    return blocks, take(boxes, wiring.bounds)[:, _BOUNDS, :6].reshape(-1, 2, 3)


def _levels(steps: Array, scale: Array, wiring: Wiring) -> Float[Array, "steps 3"]:
    """For the parts under each step, the value of their field at each of the three levels."""

    def below(above: Array, numbers: Array, scale: Array) -> Array:
        step = named(STEP, numbers)
        twist, bend = (
            unchecked(Wound, None, step["rate"], step["edge"], *node._axes)._divisor
            for node in (Twist, Bend)
        )
        bounds, near, unit, summed, widest = above * (
            jnp.where(step["is_bend"], bend, twist) / scale
        )
        wall, radius = step["thickness"] / 2, jnp.abs(step["smooth"])
        return jnp.stack(
            [
                fast_max(
                    bounds + step["radius"] + wall + step["share"] * fast_max(step["smooth"], 0), 0
                ),
                near + jnp.abs(step["radius"]) + jnp.abs(wall),
                unit,
                # Each blend reaches one radius further, but a chain of them only so far.
                summed + step["blends"] * radius,
                fast_max(widest, step["reach"] * radius),
            ]
        )

    def one(i: Array, found: Array) -> Array:
        above = fusion_barrier(take(found, take(wiring.steps, i)[0]))
        return put(found, i, fusion_barrier(unrolled(below, above, take(steps, i), take(scale, i))))

    root = jnp.broadcast_to(jnp.array([0, 0, 1, 0, 0], steps.dtype), (len(steps), 5))
    bounds, near, unit, summed, widest = lax.fori_loop(ZERO + 1, wiring.counts[0], one, root).T
    surface = near + fast_min(summed, widest)
    return fusion_barrier(jnp.stack([bounds, surface, surface + unit], axis=1))


def _empty(dtype: Any) -> Box:
    return jnp.broadcast_to(jnp.array([[jnp.inf], [-jnp.inf]], dtype), (2, 3))


def _leaf_boxes(
    kinds: tuple[int, ...], numbers: Array, levels: Array, wiring: Wiring
) -> Float[Array, "boxes 3 7"]:
    """The empty box; each primitive's, in its own axes; and room for the rest."""

    def box(kind: Array, numbers: Array, level: Array) -> Array:
        found = _empty(level.dtype)
        for i in kinds:
            if not KINDS[i].children:
                found = jnp.where(kind == i, KINDS[i].box(numbers, level), found)
        return jnp.append(found, 0)

    def block(i: Array, boxes: Array) -> Array:
        links, some = (
            lax.dynamic_slice_in_dim(x, i * BLOCK, BLOCK) for x in (wiring.links, numbers)
        )
        lanes = links[:, 0].repeat(3), some.repeat(3, axis=0).T, take(levels, links[:, 3]).ravel()
        found = fusion_barrier(vmap_unrolled(box, *fusion_barrier(lanes))).T.reshape(BLOCK, 3, 7)
        return lax.dynamic_update_slice_in_dim(boxes, found, 1 + i * BLOCK, 0)

    count = 1 + len(numbers) + len(wiring.boxes)
    blank = jnp.broadcast_to(jnp.append(_empty(numbers.dtype), 0), (count, 3, 7))
    return lax.fori_loop(ZERO, (wiring.counts[1] + BLOCK - 1) // BLOCK, block, blank)


def _derived(
    kinds: tuple[int, ...],
    boxes: Array,
    numbers: Array,
    levels: Array,
    frames: tuple[_Frame, _Frame],
    wiring: Wiring,
) -> Float[Array, "boxes 3 7"]:
    """Boxes from boxes. After its corners, each has its growth: how fast it widens with level."""
    warps = [i for i in kinds if KINDS[i].moves_point]

    def one(i: Array, boxes: Array) -> Array:
        operation, first, second, step, row = fusion_barrier(take(wiring.boxes, i))
        a, b = (fusion_barrier(take(boxes, x)) for x in (first, second))

        def at_each_level(function: Callable[..., Box]) -> Array:
            found = jax.vmap(function)(a[:, :6].reshape(3, 2, 3), take(levels, step))
            found = fusion_barrier(found.reshape(3, 6))
            wider = jnp.where(
                found[_NEARBY] == found[_SURFACE], 0, found[_NEARBY] - found[_SURFACE]
            )
            growth = unrolled(lambda x: fast_min(largest_component(jnp.abs(x)), FARTHEST), wider)
            return jnp.concatenate([found, jnp.full((3, 1), growth)], axis=1)

        def moved() -> Array:
            is_step = operation == BoxOperation.STEP
            _, matrix, center, _ = fusion_barrier(
                jax.tree.map(lambda x, y: jnp.where(is_step, take(x, step), take(y, step)), *frames)
            )
            return at_each_level(lambda box, _: mapped_boxes(box[None], matrix)[0] + center[None])

        def warped(index: int) -> Array:
            own = fusion_barrier(take(numbers, row))
            return at_each_level(lambda box, level: KINDS[index].box(own, level, box))

        branch = jnp.where(operation <= BoxOperation.FRAME, 0, 1)
        for place, index in enumerate(warps):
            branch = jnp.where(operation == BoxOperation.KIND + index, 2 + place, branch)
        branches = moved, lambda: _merged(operation, a, b)
        found = lax.switch(branch, [*branches, *(functools.partial(warped, k) for k in warps)])
        return put(boxes, 1 + len(numbers) + i, found)

    return lax.fori_loop(ZERO, wiring.counts[2], one, boxes)


def _merged(operation: Array, a: Float[Array, "3 7"], b: Float[Array, "3 7"]) -> Array:
    """The overlap of two boxes, or a hull of them."""

    def all_of(flags: Array) -> Array:
        return functools.reduce(jnp.logical_and, jnp.unstack(flags, axis=1))[:, None]

    is_finite, exists = all_of(jnp.isfinite(b[:, :6])), all_of(b[:, :3] <= b[:, 3:6])
    is_wanted = (operation == BoxOperation.HULL) | (
        exists & (is_finite == (operation == BoxOperation.HULL_OF_FINITE))
    )
    is_low = (iota(7) < 3)[None]
    lower, higher = jnp.minimum(a, b), jnp.maximum(a, b)
    hull = jnp.where(is_wanted, jnp.where(is_low, lower, higher), a)
    return jnp.where(operation == BoxOperation.OVERLAP, jnp.where(is_low, higher, lower), hull)
