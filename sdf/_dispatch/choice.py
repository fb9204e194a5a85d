"""Whether a call reads its shape from a table, or compiles code for that shape."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh

from arraygfx._base.jax_state import default_device, is_tracing
from arraygfx._compiling.programs import are_unsharded, calls_run_apart
from arraygfx._jax.sharding import Workers
from arraygfx.sdf._scheduling.kernel_switch import kernel_is_wanted
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.building import table_of
from arraygfx.sdf._table.columns import CAPACITIES
from arraygfx.sdf._table.flattening import Entry, size_of
from arraygfx.sdf._table.guests import Guest
from arraygfx.sdf._table.table import Table

# Past this many distinct nodes, a tree takes longer to compile for itself than as a table. An
# accelerator runs a table far slower than such code, so there the limit is higher.
_MAX_NODES, _MAX_NODES_ON_ACCELERATOR = 40, 200


def eager_with_table(
    run: Callable[..., Any],
    shape: Shape,
    *others: Any,
    mesh: Mesh | None = None,
    is_brief: bool = False,
) -> Any:
    """`run(table, *others)` on the CPU, for a call outside any transformation; or None.

    `others` come as NumPy arrays, and the result goes to where the inputs were. Work that
    `is_brief` compiles in a moment for a small tree, far sooner than a table with its guests.
    """
    if mesh is not None or is_tracing():
        return None
    device = default_device()
    try:
        cpu = device if device.platform == "cpu" else jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX was told to use no CPU
        return None
    places: set[Any] = set()

    def is_wanted(entries: tuple[Entry, ...], arrays: list[Any]) -> bool:
        given = (x for x in (*arrays, *jax.tree.leaves(others)) if isinstance(x, jax.Array))
        places.update(x.sharding for x in given if x.committed)
        is_whole = all(x.is_fully_replicated and x.is_fully_addressable for x in places)
        devices = {d for x in places for d in x.device_set} or {device}
        on_cpu = all(d.platform == "cpu" for d in devices)
        is_own = _has_many_instances(entries) or (
            is_brief and any(x.node is Guest for x in entries)
        )
        is_large = _is_large(entries, on_cpu) and (on_cpu or not kernel_is_wanted())
        return is_whole and ((on_cpu and not is_own) or is_large)

    with jax.default_device(cpu) if cpu is not device else contextlib.nullcontext():
        table: Table | None = table_of(shape, is_wanted)
        if table is None:
            return None
        result = run(table, *jax.device_get(others))
    return jax.device_put(result, next(iter(places), None))


def eager_without_table(
    run: Callable[..., Any], shape: Shape, *others: Any, mesh: Mesh | None
) -> Any:
    """`run(shape, *others)`, for a plain call on a CPU with a shape that has no table; or None."""
    if mesh is not None or is_tracing() or default_device().platform != "cpu":
        return None
    if any(getattr(x, "committed", False) for x in jax.tree.leaves((shape, others))):
        return None
    return jax.device_put(run(shape, *others))


def _is_large(entries: tuple[Entry, ...], on_cpu: bool) -> bool:
    nodes, parts = size_of(entries)
    if on_cpu:
        return nodes > _MAX_NODES
    # The kernel writes a tree's loops out, so it takes many copies of a part as a table too.
    return (max(nodes, parts) if kernel_is_wanted() else nodes) > _MAX_NODES_ON_ACCELERATOR


def _has_many_instances(entries: tuple[Entry, ...]) -> bool:
    """Thousands of parts along leading axes, which their own loop draws several times faster."""
    return len(entries) <= _MAX_NODES and size_of(entries).parts > CAPACITIES[0]


def table_under_transform(
    shape: Shape, *others: Any, mesh: Workers, is_plain: bool
) -> Table | None:
    """Its table, for a call under `grad`, `jvp` or `vmap` with no `jit` around, or in a fit.

    Where light bounces, a table's derivative is several times slower than one compiled for a small
    tree. So a small tree gets one only if its shading `is_plain`.
    """
    if mesh is not None or not is_tracing() or not calls_run_apart():
        return None

    def is_wanted(entries: tuple[Entry, ...], arrays: list[Any]) -> bool:
        given = (x for x in (*arrays, *jax.tree.leaves(others)) if isinstance(x, jax.Array))
        is_here = default_device().platform == "cpu" and are_unsharded(map(jax.typeof, given))
        return is_here and (
            (is_plain and not _has_many_instances(entries)) or _is_large(entries, True)
        )

    return table_of(shape, is_wanted)


def shape_or_table(shape: Shape) -> Shape:
    """`shape`; or, if that is quicker to compile, a table with only the kinds that it uses."""
    on_cpu = default_device().platform == "cpu"
    table = table_of(shape, lambda entries, _: _is_large(entries, on_cpu), is_shared=False)
    return shape if table is None else table
