"""How rays are grouped. Every ray of a tile waits for its slowest, so a CPU takes small tiles."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import Jaxpr, jaxprs_in_params
from jaxtyping import Array

from arraygfx._kernel import settled
from arraygfx._loops import ZERO, SerialLoops, WideLoops
from arraygfx._staging import shaped
from arraygfx.sdf._shape import Shape
from arraygfx.sdf._unroll import ELEMENTWISE, unrolled

# What a native loop can hold. Matrix products, sorts and callbacks need XLA's runtime.
_NATIVE = ELEMENTWISE | frozenset(
    """bitcast_convert_type broadcast_in_dim concatenate cond custom_jvp_call dynamic_slice gather
    iota jit pad reshape rev scan slice split squeeze stack transpose unstack while""".split()
)

# Gives the first row and column of a tile, and its height and width.
Tiled = Callable[[tuple[Array, Array], tuple[int, int]], Any]


@dataclasses.dataclass(frozen=True)
class Device:
    loops: WideLoops
    tile: int  # rays that march together; a square number
    chunk: int  # rays that are differentiated together

    def map_tiles(self, function: Tiled, height: int, width: int) -> Any:
        """Fill arrays of `[height, width, ...]` a tile at a time.

        `function` returns arrays of `[..., rays]`. The last tiles overlap the ones before.
        """
        rows = min(height, max(round(self.tile**0.5), self.tile // width))
        columns = min(width, self.tile // rows)
        down, across = -(-height // rows), -(-width // columns)

        @jax.jit
        def tile(corner: tuple[Array, Array]) -> Any:
            arrays = settled(function(corner, (rows, columns)))
            return jax.tree.map(
                lambda x: jnp.moveaxis(x, -1, 0).reshape(rows, columns, *x.shape[:-1]), arrays
            )

        def fill(i: Array, whole: Any) -> Any:
            i = i.astype(jnp.int32)
            y, x = lax.div(i, ZERO + across) * rows, lax.rem(i, ZERO + across) * columns
            corner = settled((jnp.minimum(y, height - rows), jnp.minimum(x, width - columns)))
            return jax.tree.map(
                lambda a, part: lax.dynamic_update_slice(a, part, corner + (ZERO,) * (a.ndim - 2)),
                whole,
                tile(corner),
            )

        like = tile.eval_shape((shaped(dtype="i4"),) * 2)
        blank = jax.tree.map(lambda x: jnp.zeros((height, width, *x.shape[2:]), x.dtype), like)
        return self.loops.native(lambda: lax.fori_loop(ZERO, ZERO + down * across, fill, blank))


def device_for(on_cpu: bool, shape: Shape) -> Device:
    if not on_cpu:
        return Device(WideLoops(), tile=1 << 20, chunk=1 << 17)
    field = jax.make_jaxpr(lambda p: unrolled(lambda p: shape._sample(p, painted=True), p))
    if _is_native(field(shaped(3)).jaxpr):
        return Device(SerialLoops(), tile=64, chunk=1 << 11)
    return Device(WideLoops(), tile=1 << 10, chunk=1 << 11)


def _is_native(jaxpr: Jaxpr) -> bool:
    return all(
        eqn.primitive.name in _NATIVE and all(map(_is_native, jaxprs_in_params(eqn.params)))
        for eqn in jaxpr.eqns
    )
