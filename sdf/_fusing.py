"""Short loops of arithmetic, unrolled so that a GPU takes many of their turns in one launch.

XLA fuses nothing across the turns of a loop. Rolled up, a union would launch kernels for each of
its parts, and a march would take every step through memory.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxpr_as_fun

from arraygfx._unroll import ELEMENTWISE

# An unrolled loop has about this many operations at most, which bounds the time to compile it.
_MOST_OPERATIONS = 1 << 10
_FUSED = ELEMENTWISE | frozenset(
    """broadcast_in_dim custom_jvp_call dynamic_slice gather iota jit reduce_sum reshape scan slice
    squeeze stack unstack""".split()
)


def with_loops_unrolled(function: Callable[[], Any]) -> Any:
    """`function()`, with each `scan` of arithmetic in it unrolled as far as the limit allows."""
    traced, like = jax.make_jaxpr(function, return_shape=True)()
    return jax.tree.unflatten(jax.tree.structure(like), jaxpr_as_fun(_rewritten(traced)[0])())


def _rewritten(value: Any) -> tuple[Any, float]:
    """A parameter of an equation, and its count of operations: infinite if they do not fuse."""
    if type(value) is tuple:
        pairs = list(map(_rewritten, value))
        return tuple(x for x, _ in pairs), sum(count for _, count in pairs)
    if isinstance(value, Jaxpr):
        pairs = list(map(_equation, value.eqns))
        return value.replace(eqns=[x for x, _ in pairs]), sum(count for _, count in pairs)
    if isinstance(value, ClosedJaxpr):  # another class before JAX 0.12
        jaxpr, count = _rewritten(value.jaxpr)
        return value.replace(jaxpr=jaxpr), count
    return value, 0


def _equation(equation: JaxprEqn) -> tuple[JaxprEqn, float]:
    values, count = _rewritten(tuple(equation.params.values()))
    params, name = dict(zip(equation.params, values, strict=True)), equation.primitive.name
    count = max(count, 1) if name in _FUSED else float("inf")
    if name == "scan":
        length, most = params["length"], max(_MOST_OPERATIONS // count, 1)
        # A remainder would be compiled apart.
        unroll = max((n for n in range(1, min(int(most), length) + 1) if not length % n), default=1)
        params["unroll"] = unroll
        count = count * length if unroll == length else float("inf")
    return equation.replace(params=params), count
