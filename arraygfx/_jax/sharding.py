"""Splits work among devices: an image into bands of rows, and a batch into slices.

XLA runs a CPU kernel on one core, so an image is split among a CPU's cores too, using threads.
"""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import P, lax
from jax.sharding import AbstractMesh, Mesh, NamedSharding
from jaxtyping import Array

from arraygfx._base.arguments import check_type
from arraygfx._base.jax_state import default_device, is_debugging
from arraygfx._compiling.batch_sizes import pad_batch
from arraygfx._compiling.programs import are_unsharded
from arraygfx._jax.threaded_map import threaded_map
from arraygfx._jax.threads import usable_cores

Tree = Any

# To balance the load, a device draws up to this many interleaved bands, of at least this height.
_MAX_TURNS, _MIN_BAND_ROWS = 4, 64

# XLA aborts the process when one CPU device keeps another waiting this long: by default, a minute.
_TIMEOUT_FLAG, _A_YEAR = "--xla_cpu_collective_call_terminate_timeout_seconds", 365 * 24 * 3600

# The axis of a mesh made from `devices=`. Such a mesh places the work even if it has one device.
_OWN_AXIS = "arraygfx_devices"

_every_core = False


@dataclasses.dataclass(frozen=True)
class Cores:
    """A number of CPU cores that share the work of one device."""

    size: int


Workers = Mesh | Cores | None
Devices = Any  # a mesh, or one `jax.Device` or several


def use_all_cores() -> None:
    """Share every later render, and its gradient, among the CPU's cores, under `jit` too.

    Call it before any other JAX call: it gives JAX one CPU device for each core, unless their
    number is already set. Results stay on one device. It changes nothing on a GPU or TPU.
    """
    global _every_core
    flags = os.environ.get("XLA_FLAGS", "")
    is_set = "--xla_force_host_platform_device_count" in flags
    if jax.config.values["jax_num_cpu_devices"] < 0 and not is_set:
        try:
            jax.config.update("jax_num_cpu_devices", usable_cores())
        except RuntimeError:
            raise RuntimeError(
                "use_all_cores must be called before any other JAX call, such as making a scene; "
                "in a notebook, restart the kernel"
            ) from None
    # The timeout matters if the user makes a mesh of these devices. If `XLA_FLAGS` does not start
    # with a dash it is the name of a file, and cannot be extended.
    if _TIMEOUT_FLAG not in flags and flags.strip()[:1] in ("", "-"):
        os.environ["XLA_FLAGS"] = f"{flags} {_TIMEOUT_FLAG}={_A_YEAR}".strip()
    _every_core = True


def mesh_of(mesh: Mesh | None, devices: Devices) -> Mesh | None:
    """The mesh that a user asked for, by either argument."""
    check_type(mesh, "mesh", (Mesh, type(None)), "a jax.sharding.Mesh or None")
    if mesh is not None and devices is not None:
        raise ValueError("give devices or mesh, but got both")
    if devices is None or isinstance(devices, Mesh):
        return mesh if devices is None else devices
    listed = np.ravel(np.array(devices, object))
    if not len(listed) or not all(isinstance(x, jax.Device) for x in listed):
        raise TypeError(
            f"devices must be JAX's, as from jax.devices(), or a mesh, got {devices!r:.80}"
        )
    if len(set(listed)) < len(listed):
        raise ValueError(f"devices must differ, got {devices!r:.80}")
    return Mesh(listed, (_OWN_AXIS,))


def workers_for(mesh: Mesh | None, inputs: Tree) -> Workers:
    """`mesh` if given; else the cores, after `use_all_cores` and if `inputs` are not sharded."""
    if mesh is not None or not _every_core or default_device().platform != "cpu" or is_debugging():
        return mesh
    cores = jax.local_device_count("cpu")
    arrays = (x for x in jax.tree.leaves(inputs) if isinstance(x, jax.Array))
    return Cores(cores) if cores > 1 and are_unsharded(map(jax.typeof, arrays)) else None


def map_bands(
    mesh: Workers,
    draw: Callable[[Tree, Array | None, int], Tree],
    inputs: Tree,
    height: int,
    *,
    multiple: int,
    uneven: bool = False,
) -> Tree:
    """Arrays of `height` rows, joined from `draw(inputs, top, rows)` on each device or core.

    Without a mesh there is one call, with `top=None`. With one, `rows` is a multiple of `multiple`,
    and a band may extend past the image. `uneven` means that some rows cost far more than others.
    """
    if mesh is None or (mesh.size == 1 and _OWN_AXIS not in getattr(mesh, "axis_names", ())):
        return draw(inputs, None, height)
    devices = mesh.size
    turns = int(np.clip(height // (devices * _MIN_BAND_ROWS), 1, _MAX_TURNS)) if uneven else 1
    rows = -(-height // (devices * turns * multiple)) * multiple
    if isinstance(mesh, Cores):
        if rows >= height:
            return draw(inputs, None, height)
        tops = jnp.arange(0, height, rows, dtype=jnp.int32)
        bands = threaded_map(lambda inputs, top: draw(inputs, top, rows), inputs, tops)
        return jax.tree.map(lambda x: lax.collapse(x, 0, 2)[:height], bands)
    axes = mesh.axis_names
    # In each turn a device draws a band for the device `shift` places on, and then sends it there.
    shifts = np.arange(turns, dtype=np.int32) * -(-devices // turns)

    def send_to_owners(bands: Array) -> Array:
        pairs = ([(i, (i + int(shift)) % devices) for i in range(devices)] for shift in shifts[1:])
        passed = (lax.ppermute(band, axes, to) for band, to in zip(bands[1:], pairs, strict=True))
        return jnp.concatenate([bands[0], *passed])

    def per_device(inputs: Tree) -> Tree:
        tops = ((lax.axis_index(axes) + shifts) % devices * turns + np.arange(turns)) * rows
        tops = tops.astype(jnp.int32)
        if turns == 1:
            return draw(inputs, tops[0], rows)
        return jax.tree.map(send_to_owners, jax.vmap(lambda top: draw(inputs, top, rows))(tops))

    split = jax.shard_map(per_device, mesh=mesh, in_specs=P(), out_specs=P(axes), check_vma=False)
    return _cropped(split(_resharded(inputs, mesh, P())), mesh, height)


def map_sharded(function: Callable[[Tree, Tree], Tree], common: Tree, items: Tree) -> Tree:
    """`function(common, items)`, with `items` split among the devices of the arrays' mesh."""
    meshes = (jax.typeof(array).sharding.mesh for array in jax.tree.leaves((items, common)))
    mesh = next((mesh for mesh in meshes if not mesh.empty), None)
    count = len(jax.tree.leaves(items)[0])
    if mesh is None or mesh.manual_axes or not count:
        return function(common, items)
    rows = P(mesh.axis_names)
    if spare := -count % mesh.size:
        items = jax.tree.map(lambda x: pad_batch(x, count + spare), _resharded(items, mesh, P()))
    split = jax.shard_map(
        function, mesh=mesh, in_specs=(P(), rows), out_specs=rows, check_vma=False
    )
    return _cropped(
        split(_resharded(common, mesh, P()), _resharded(items, mesh, rows)), mesh, count
    )


def _resharded(tree: Tree, mesh: Mesh | AbstractMesh, spec: P) -> Tree:
    """On a mesh with explicit axes, JAX does not reshard an array unless told to."""
    return jax.sharding.reshard(tree, NamedSharding(mesh, spec)) if mesh.explicit_axes else tree


def _cropped(tree: Tree, mesh: Mesh | AbstractMesh, rows: int) -> Tree:
    return jax.tree.map(lambda x: x if len(x) == rows else _resharded(x, mesh, P())[:rows], tree)
