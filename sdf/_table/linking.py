"""Fills in a plan with a tree's numbers: each row's transform, surface and culling box."""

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
from arraygfx._jax.unroll import unrolled, vmap_stage
from arraygfx.sdf._shapes.booleans import MAX_BOXES, Fillet
from arraygfx.sdf._shapes.distances import FARTHEST
from arraygfx.sdf._shapes.material import surface_of
from arraygfx.sdf._shapes.operators import Morph, mapped_boxes, nonzero
from arraygfx.sdf._shapes.surface import DEFAULTS
from arraygfx.sdf._shapes.twisting import Bend, Twist, Wound
from arraygfx.sdf._table.columns import (
    BLOCK,
    BOX_PADDING,
    PAINT,
    ROW,
    SCOPE,
    BoxOperation,
    split_columns,
)
from arraygfx.sdf._table.kinds import KIND_INDEX, KINDS
from arraygfx.sdf._table.rows import Row, Rows

Tree = TypeVar("Tree")

# Each box is computed at three levels: for the shape's bounds; for where a row can affect the
# surface; and for where it can affect the field within one unit of the surface.
_BOUNDS, _SURFACE, _NEARBY = range(3)


class Wiring(NamedTuple):
    """The integer arrays of a plan, padded to their capacities."""

    scopes: Int[Array, "scopes 3"]  # parents, for levels, frames and gains
    rows: Int[Array, "rows 6"]  # an opcode, and its registers
    links: Int[Array, "rows 5"]  # a kind; scopes for frame, gain and level; the culling box
    boxes: Int[Array, "boxes 5"]
    bounds: Int[Array, " few"]
    counts: Int[Array, "3"]  # of scopes, rows and boxes, before padding


class _Frame(NamedTuple):
    """An affine map. Subtracting the centre first keeps precision far from the origin."""

    inwards: Float[Array, "... 3 3"]
    outwards: Float[Array, "... 3 3"]
    center: Float[Array, "... 3"]
    remainder: Float[Array, "... 3"]  # the centre's rounding error, which matters far out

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
    values: Tree, parents: Array, around: Callable[[Tree, Tree], Tree], jumps: int
) -> Tree:
    """Composes each scope with its ancestors, by pointer jumping. Scope 0 is the identity."""

    def jump(values: Tree, parents: Array) -> tuple[Tree, Array]:
        outer = jax.tree.map(lambda x: take(x, parents), values)
        return around(outer, values), take(parents, parents)

    def turn(state: Any, _: None) -> tuple[Any, None]:
        return lax.cond(state[1].any(), jump, lambda *same: same, *state), None

    return lax.scan(turn, (values, parents), length=jumps)[0][0]


@program
def linked(
    scopes: Float[Array, "scopes columns"],
    rows: Float[Array, "rows columns"],
    wiring: Wiring,
    kinds: tuple[int, ...],
    jumps: int,
) -> Rows:
    """`kinds` are those that the rows may have, and `jumps` the rounds of pointer jumping."""
    scope, row = split_columns(SCOPE, scopes), split_columns(ROW, rows)
    kind, frame, gain, _, _ = wiring.links.T
    factors, turns = nonzero(scope["factors"]), jax.vmap(rotation)(scope["angle"], scope["axis"])
    matrices = turns.mT / factors[:, :, None], turns * factors[:, None]
    own = _Frame(*matrices, scope["offset"], jnp.zeros_like(scope["offset"]))
    frames = _composed(own, wiring.scopes[:, 1], _Frame.around, jumps)
    scale = -largest_component(-jnp.abs(factors)) * scope["gain"]
    gains, offsets = _composed(
        (scale, scale * scope["radius"]),
        wiring.scopes[:, 2],
        lambda outer, inner: (outer[0] * inner[0], outer[1] + outer[0] * inner[1]),
        jumps,
    )
    is_blend, is_morph = row["power"] > 0, kind == KIND_INDEX[Morph, ()]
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

    given = scopes, scale, row["numbers"], own, frames, wiring
    like = array_spec(len(rows) // BLOCK, 7, BLOCK), array_spec(MAX_BOXES, 2, 3)
    boxes, bounds = staged(functools.partial(_boxes, kinds), given, like)
    return Rows(
        wiring.rows,
        _side_by_side(jax.tree.leaves(numbers)),
        _side_by_side([surfaces[name] for name in DEFAULTS]),
        boxes,
        bounds,
        wiring.counts[1],
        jnp.where(jnp.isnan(scopes).any() | jnp.isnan(rows).any(), jnp.nan, 0).astype(rows.dtype),
        take(frames.remainder, frame),
    )


def _side_by_side(arrays: list[Array]) -> Array:
    return jnp.concatenate([x.reshape(len(x), -1) for x in arrays], axis=1)


def _boxes(kinds: tuple[int, ...], on_cpu: bool, given: Any) -> tuple[Array, Array]:
    """Each row's box and growth, in blocks; and the shape's bounds."""
    scopes, scale, numbers, own, frames, wiring = given

    def all_boxes() -> Array:
        levels = _levels(scopes, scale, wiring)
        leaves = _leaf_boxes(kinds, numbers, levels, wiring)
        return _derived_boxes(kinds, leaves, numbers, levels, (own, frames), wiring)

    boxes = (SerialLoops if on_cpu else WideLoops)().as_kernel(all_boxes)
    rows = take(boxes, wiring.links[:, 4])
    corners = rows[:, _SURFACE, :6]
    sides = jnp.array([-1, -1, -1, 1, 1, 1], boxes.dtype)
    corners += jnp.where(jnp.isfinite(corners), BOX_PADDING * jnp.abs(corners) * sides[None], 0)
    blocks = jnp.concatenate([corners, rows[:, _SURFACE, 6:]], axis=1).reshape(-1, BLOCK, 7).mT
    return blocks, take(boxes, wiring.bounds)[:, _BOUNDS, :6].reshape(-1, 2, 3)


def _levels(scopes: Array, scale: Array, wiring: Wiring) -> Float[Array, "scopes 3"]:
    """For each scope, the isovalue of the parts below it at each of the three levels."""

    def below(above: Array, numbers: Array, scale: Array) -> Array:
        scope = split_columns(SCOPE, numbers)
        twist, bend = (
            unchecked(Wound, None, scope["rate"], scope["edge"], *node._axes)._divisor
            for node in (Twist, Bend)
        )
        factor = jnp.where(scope["is_bend"], bend, twist) / scale
        bounds, near, unit, summed, widest = above * factor
        wall, radius = scope["thickness"] / 2, jnp.abs(scope["smooth"])
        grown = bounds + scope["radius"] + wall + scope["share"] * fast_max(scope["smooth"], 0)
        bounds, near = fast_max(grown, 0), near + jnp.abs(scope["radius"]) + jnp.abs(wall)
        # Each blend reaches one radius further, but a chain of them only up to `reach` radii.
        summed += scope["blends"] * radius
        return jnp.stack([bounds, near, unit, summed, fast_max(widest, scope["reach"] * radius)])

    def one(i: Array, found: Array) -> Array:
        above = fusion_barrier(take(found, take(wiring.scopes, i)[0]))
        here = unrolled(below, above, take(scopes, i), take(scale, i))
        return put(found, i, fusion_barrier(here))

    root = jnp.broadcast_to(jnp.array([0, 0, 1, 0, 0], scopes.dtype), (len(scopes), 5))
    bounds, near, unit, summed, widest = lax.fori_loop(ZERO + 1, wiring.counts[0], one, root).T
    surface = near + fast_min(summed, widest)
    return fusion_barrier(jnp.stack([bounds, surface, surface + unit], axis=1))


def _empty(dtype: Any) -> Float[Array, "2 3"]:
    return jnp.broadcast_to(jnp.array([[jnp.inf], [-jnp.inf]], dtype), (2, 3))


def _leaf_boxes(
    kinds: tuple[int, ...], numbers: Array, levels: Array, wiring: Wiring
) -> Float[Array, "boxes 3 7"]:
    """The empty box; each primitive's box, in its own axes; and blanks for the derived ones."""

    def box(kind: Array, numbers: Array, level: Array) -> Array:
        found = _empty(level.dtype)
        for i in kinds:
            if not KINDS[i].children:
                found = jnp.where(kind == i, KINDS[i].box(numbers, level), found)
        return jnp.append(found, 0)

    def block(i: Array, boxes: Array) -> Array:
        links = lax.dynamic_slice_in_dim(wiring.links, i * BLOCK, BLOCK)
        some = lax.dynamic_slice_in_dim(numbers, i * BLOCK, BLOCK)
        per_box = links[:, 0].repeat(3), some.repeat(3, axis=0).T, take(levels, links[:, 3]).ravel()
        found = vmap_stage(box, *fusion_barrier(per_box)).T.reshape(BLOCK, 3, 7)
        return lax.dynamic_update_slice_in_dim(boxes, found, 1 + i * BLOCK, 0)

    count = 1 + len(numbers) + len(wiring.boxes)
    blank = jnp.broadcast_to(jnp.append(_empty(numbers.dtype), 0), (count, 3, 7))
    return lax.fori_loop(ZERO, (wiring.counts[1] + BLOCK - 1) // BLOCK, block, blank)


def _derived_boxes(
    kinds: tuple[int, ...],
    boxes: Array,
    numbers: Array,
    levels: Array,
    frames: tuple[_Frame, _Frame],
    wiring: Wiring,
) -> Float[Array, "boxes 3 7"]:
    """Runs the box operations. A box is two corners and a growth: how fast it widens with level."""
    warps = [i for i in kinds if KINDS[i].moves_point]

    def one(i: Array, boxes: Array) -> Array:
        operation, first, second, scope, row = fusion_barrier(take(wiring.boxes, i))
        a, b = (fusion_barrier(take(boxes, x)) for x in (first, second))

        def at_each_level(function: Callable[..., Array]) -> Array:
            found = jax.vmap(function)(a[:, :6].reshape(3, 2, 3), take(levels, scope))
            found = fusion_barrier(found.reshape(3, 6))
            is_same = found[_NEARBY] == found[_SURFACE]
            wider = jnp.where(is_same, 0, found[_NEARBY] - found[_SURFACE])
            growth = unrolled(lambda x: fast_min(largest_component(jnp.abs(x)), FARTHEST), wider)
            return jnp.concatenate([found, jnp.full((3, 1), growth)], axis=1)

        def moved() -> Array:
            pick = functools.partial(jnp.where, operation == BoxOperation.SCOPE)
            frame = jax.tree.map(lambda x, y: pick(take(x, scope), take(y, scope)), *frames)
            _, matrix, center, _ = fusion_barrier(frame)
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
