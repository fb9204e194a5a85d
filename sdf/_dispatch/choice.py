"""Whether a call interprets its shape as a table, or compiles code for that shape's tree.

An eager call is one outside `jit`, `grad` and `vmap`. A route that does not apply returns None.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh

from arraygfx._base.jax_state import default_device, is_tracing
from arraygfx._compiling.programs import are_unsharded, calls_are_precompiled
from arraygfx._jax.sharding import Workers
from arraygfx.sdf._scheduling.kernel_switch import kernel_is_wanted
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.building import table_of
from arraygfx.sdf._table.columns import CAPACITIES
from arraygfx.sdf._table.externals import ExternalField
from arraygfx.sdf._table.flattening import Entry, size_of
from arraygfx.sdf._table.table import Table

# Past this many distinct nodes, a tree takes longer to compile than a table does. An accelerator
# runs a table far more slowly than a compiled tree, so its limit is higher.
_MAX_NODES, _MAX_NODES_ON_ACCELERATOR = 40, 200

Run = Callable[..., Any]


def eager_with_table(
    run: Run,
    shape: Shape,
    *others: Any,
    mesh: Mesh | None = None,
    is_cheap: bool = False,
    by_part: bool = False,
) -> Any:
    """`run(table, *others)` on the CPU, for an eager call; or None.

    `others` arrive as NumPy arrays, and the result goes to the inputs' device. If `run` `is_cheap`,
    it compiles far sooner for a small tree than for a table with external functions or grids.
    """
    if mesh is not None or is_tracing():
        return None
    device = default_device()
    try:
        cpu = device if device.platform == "cpu" else jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX was told to use no CPU
        return None
    shardings: set[Any] = set()

    def is_wanted(entries: tuple[Entry, ...], arrays: list[Any]) -> bool:
        inputs = (x for x in (*arrays, *jax.tree.leaves(others)) if isinstance(x, jax.Array))
        shardings.update(x.sharding for x in inputs if x.committed)
        is_replicated = all(x.is_fully_replicated and x.is_fully_addressable for x in shardings)
        devices = {d for x in shardings for d in x.device_set} or {device}
        on_cpu = all(d.platform == "cpu" for d in devices)
        wants_tree = _is_instanced(entries) or (
            is_cheap and any(x.node is ExternalField for x in entries)
        )
        is_large = _is_large(entries, on_cpu) and (on_cpu or not kernel_is_wanted())
        return is_replicated and ((on_cpu and not wants_tree) or is_large)

    with jax.default_device(cpu) if cpu is not device else contextlib.nullcontext():
        table: Table | None = table_of(shape, is_wanted, by_part=by_part)
        if table is None:
            return None
        result = run(table, *jax.device_get(others))
    return jax.device_put(result, next(iter(shardings), None))


def run_eagerly(
    run: Run, shape: Shape, *others: Any, mesh: Mesh | None, may_use_table: bool = True
) -> Any:
    """`run(shape or its table, *others)`, for an eager call on a CPU; or None."""
    if may_use_table and (result := eager_with_table(run, shape, *others, mesh=mesh)) is not None:
        return result
    if mesh is not None or is_tracing() or default_device().platform != "cpu":
        return None
    with recursion_guard():
        if any(getattr(x, "committed", False) for x in jax.tree.leaves((shape, others))):
            return None
        return jax.device_put(run(shape, *others))


def _is_large(entries: tuple[Entry, ...], on_cpu: bool) -> bool:
    nodes, parts = size_of(entries)
    if on_cpu:
        return nodes > _MAX_NODES
    # The GPU kernel unrolls a tree's loops, so many instances of one part count as large too.
    return (max(nodes, parts) if kernel_is_wanted() else nodes) > _MAX_NODES_ON_ACCELERATOR


def _is_instanced(entries: tuple[Entry, ...]) -> bool:
    """Whether a small tree has thousands of instances. Compiled, it runs several times faster."""
    return len(entries) <= _MAX_NODES and size_of(entries).parts > CAPACITIES[0]


def table_under_transform(
    shape: Shape, *others: Any, workers: Workers, is_matte: bool
) -> Table | None:
    """The shape's table, under `grad`, `jvp` or `vmap` with no enclosing `jit`, or in a fit.

    Where light bounces, a table's derivative is several times slower than a small compiled tree's.
    So a small tree gets a table only if the scene `is_matte`.
    """
    if workers is not None or not is_tracing() or not calls_are_precompiled():
        return None

    def is_wanted(entries: tuple[Entry, ...], arrays: list[Any]) -> bool:
        inputs = (x for x in (*arrays, *jax.tree.leaves(others)) if isinstance(x, jax.Array))
        on_cpu = default_device().platform == "cpu" and are_unsharded(map(jax.typeof, inputs))
        return on_cpu and ((is_matte and not _is_instanced(entries)) or _is_large(entries, True))

    return table_of(shape, is_wanted)


def shape_or_table(shape: Shape, by_part: bool = False) -> Shape:
    """`shape`; or, if that compiles sooner, a table with only the kinds of row that it uses."""
    on_cpu = default_device().platform == "cpu"
    table = table_of(shape, lambda entries, _: _is_large(entries, on_cpu), False, by_part)
    return shape if table is None else table
