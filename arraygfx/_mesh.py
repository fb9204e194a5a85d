"""Work shared among devices: an image in bands of rows, and a batch in runs of items.

XLA runs a native loop on one core, so a CPU's cores are shared in the same way, as devices.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import P, lax
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jaxtyping import Array

from arraygfx._arguments import instance, is_traced
from arraygfx._threads import in_parallel as in_parallel
from arraygfx._threads import usable_cores

Tree = Any

# For an even load a device takes up to this many bands, from far apart, if they are this tall.
_MOST_TURNS, _SHORTEST_TURN = 4, 64

_every_core = False


def use_all_cores() -> None:
    """Share every later render, and its gradient, among the CPU's cores, under `jit` too.

    Call it before any other JAX call: it gives JAX one CPU device for each core, unless their
    number is already set. It changes nothing where JAX runs on a GPU or TPU.
    """
    global _every_core
    if jax.config.values["jax_num_cpu_devices"] < 0:
        try:
            jax.config.update("jax_num_cpu_devices", usable_cores())
        except RuntimeError:
            raise RuntimeError(
                "use_all_cores must be called before any other JAX call, such as making a scene; "
                "in a notebook, restart the kernel"
            ) from None
    _every_core = True


@functools.cache
def _cores() -> Mesh | None:
    devices = jax.local_devices()
    shared = devices[0].platform == "cpu" and len(devices) > 1
    return Mesh(np.array(devices), ("cores",)) if shared else None


def mesh_for(mesh: Mesh | None, inputs: Tree) -> Mesh | None:
    """The mesh to render on: the one given; or the cores, if the user has not placed `inputs`."""
    instance(mesh, "mesh", (Mesh, type(None)), "a jax.sharding.Mesh or None")
    if mesh is not None or not _every_core or (cores := _cores()) is None:
        return mesh

    def is_free(array: Array) -> bool:
        if is_traced(array):
            own = jax.typeof(array).sharding.mesh
            return own.empty or own == cores.abstract_mesh
        return not array.committed or getattr(array.sharding, "mesh", None) == cores

    arrays = (x for x in jax.tree.leaves(inputs) if isinstance(x, jax.Array))
    return cores if jax.sharding.get_abstract_mesh().empty and all(map(is_free, arrays)) else None


def on_cores(tree: Tree) -> Tree:
    """`tree`, placed where a render on every core leaves its results, unless it is shared out."""
    arrays = [x for x in jax.tree.leaves(tree) if isinstance(x, jax.Array)]
    cores = mesh_for(None, ()) if jax.process_count() == 1 else None
    if cores is None or any(is_traced(x) or len(x.devices()) > 1 for x in arrays):
        return tree
    whole = NamedSharding(cores, P())
    return jax.tree.map(lambda x: jax.device_put(x, whole) if isinstance(x, jax.Array) else x, tree)


def in_bands(
    mesh: Mesh | None,
    draw: Callable[[Tree, Array | None, int], Tree],
    inputs: Tree,
    height: int,
    *,
    multiple: int,
    uneven: bool = False,
) -> Tree:
    """Arrays of `height` rows, from `draw(inputs, top, rows)` on each device.

    Without a mesh that is one call, whose `top` is None. With one, `rows` is a `multiple`, and may
    run past the end. `uneven` says that some rows cost far more than others.
    """
    if mesh is None or mesh.size == 1:
        return draw(inputs, None, height)
    axes, devices = mesh.axis_names, mesh.size
    turns = int(np.clip(height // (devices * _SHORTEST_TURN), 1, _MOST_TURNS)) if uneven else 1
    rows = -(-height // (devices * turns * multiple)) * multiple
    # In each turn a device draws for the one so many places on, and then hands the band over.
    shifts = np.arange(turns, dtype=np.int32) * -(-devices // turns)

    def hand_over(bands: Array) -> Array:
        pairs = ([(i, (i + int(shift)) % devices) for i in range(devices)] for shift in shifts[1:])
        passed = (lax.ppermute(band, axes, to) for band, to in zip(bands[1:], pairs, strict=True))
        return jnp.concatenate([bands[0], *passed])

    def share(inputs: Tree) -> Tree:
        tops = ((lax.axis_index(axes) + shifts) % devices * turns + np.arange(turns)) * rows
        tops = tops.astype(jnp.int32)
        if turns == 1:
            return draw(inputs, tops[0], rows)
        return jax.tree.map(hand_over, jax.vmap(lambda top: draw(inputs, top, rows))(tops))

    split = jax.shard_map(share, mesh=mesh, in_specs=P(), out_specs=P(axes), check_vma=False)
    return _first(split(_placed(inputs, mesh, P())), mesh, height)


def map_shared(function: Callable[[Tree, Tree], Tree], common: Tree, items: Tree) -> Tree:
    """`function(common, item)` for each item in turn, on the devices that the arrays are on."""

    def in_turn(common: Tree, items: Tree) -> Tree:
        return lax.map(functools.partial(function, common), items)

    meshes = (jax.typeof(array).sharding.mesh for array in jax.tree.leaves((items, common)))
    mesh = next((mesh for mesh in meshes if not mesh.empty), None)
    count = len(jax.tree.leaves(items)[0])
    if mesh is None or mesh.manual_axes or not count:
        return in_turn(common, items)
    rows = P(mesh.axis_names)
    if spare := -count % mesh.size:
        items = jax.tree.map(
            lambda x: jnp.concatenate([x, jnp.repeat(x[:1], spare, axis=0)]),
            _placed(items, mesh, P()),
        )
    split = jax.shard_map(in_turn, mesh=mesh, in_specs=(P(), rows), out_specs=rows, check_vma=False)
    return _first(split(_placed(common, mesh, P()), _placed(items, mesh, rows)), mesh, count)


def _placed(tree: Tree, mesh: Mesh | AbstractMesh, spec: P) -> Tree:
    """On a mesh whose axes are explicit, nothing moves unless it is told to."""
    return jax.sharding.reshard(tree, NamedSharding(mesh, spec)) if mesh.explicit_axes else tree


def _first(tree: Tree, mesh: Mesh | AbstractMesh, rows: int) -> Tree:
    return jax.tree.map(lambda x: x if len(x) == rows else _placed(x, mesh, P())[:rows], tree)
