"""The items of a batch side by side, as `vmap` runs them, and how many of them fit in memory."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax
from jax.extend.core import Jaxpr, Literal, jaxprs_in_params
from jaxtyping import Array

Flat = Callable[[Sequence[Array]], Sequence[Array]]

# The scratch of the items that run together. Fusion makes the true figure several times smaller.
_MOST_BYTES = 1 << 32


def in_lockstep(function: Flat, arrays: Sequence[Array]) -> Sequence[Array]:
    """`function` of one item, for many. Each of its loops runs for as long as any item needs.

    Each array has a leading axis of items, which has length 1 if they share it.
    """
    axes = [0 if len(x) > 1 else None for x in arrays]
    given = [x if len(x) > 1 else lax.squeeze(x, [0]) for x in arrays]
    if 0 not in axes:
        return [lax.expand_dims(x, [0]) for x in function(given)]
    return jax.vmap(function, (axes,))(given)


def most_in_lockstep(jaxpr: Jaxpr) -> int:
    """How many items to run together. They would all take every branch of a `switch`."""
    return 1 if _switches(jaxpr) else _MOST_BYTES // max(_peak_bytes(jaxpr), 1)


def _switches(jaxpr: Jaxpr) -> bool:
    return any(
        len(x.params.get("branches", ())) > 2 or any(map(_switches, jaxprs_in_params(x.params)))
        for x in jaxpr.eqns
    )


def _peak_bytes(jaxpr: Jaxpr) -> int:
    """The most that is live at once, if every result is stored."""

    def size(variables: Any) -> int:
        arrays = (x.aval for x in variables if hasattr(x.aval, "size"))
        return sum(x.size * x.dtype.itemsize for x in arrays)

    live = {x for x in jaxpr.outvars if not isinstance(x, Literal)}
    peak = held = size(live)
    for equation in reversed(jaxpr.eqns):
        read = {x for x in equation.invars if not isinstance(x, Literal)} - live
        made = live.intersection(equation.outvars)
        inner = max(map(_peak_bytes, jaxprs_in_params(equation.params)), default=0)
        peak = max(peak, held + size(read) + inner)
        held += size(read) - size(made)
        live |= read
        live -= made
    return peak
