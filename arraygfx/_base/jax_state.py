"""JAX's tracing state and settings in this thread. Most of this needs JAX's private API."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax._src import config, core, xla_bridge
from jax._src.interpreters.batching import BatchTrace
from jax._src.interpreters.partial_eval import DynamicJaxprTrace
from jax._src.lib import xla_client
from jax._src.mesh import get_concrete_mesh

# Fixed at import. Pallas adds settings later, which must not change a cache key.
_NAMES = tuple(config.trace_context_names())
_MESH = _NAMES.index("abstract_mesh_context_manager")

# These also change the compiled code, but `jit` leaves them out of its own cache key.
_COMPILER_SETTINGS = (
    "jax_cpu_collectives_implementation",
    "jax_default_prng_impl",
    "jax_disable_most_optimizations",
    "jax_exec_time_optimization_effort",
    "jax_memory_fitting_effort",
    "jax_memory_fitting_level",
    "jax_optimization_level",
)


def trace_context() -> tuple[Any, ...]:
    """The settings in `jit`'s cache key, plus the devices of any `set_mesh`."""
    values = config.trace_context()
    # JAX writes "no mesh" as None in some places, and as an empty one in others.
    mesh = jax.sharding.get_abstract_mesh()
    placed = mesh if mesh.empty else (mesh, get_concrete_mesh())
    return *values[:_MESH], placed, *values[_MESH + 1 : len(_NAMES)]


def sharing_traces() -> contextlib.AbstractContextManager[Any]:
    """A context that normalizes "no mesh", so that `jit` does not trace once for each form."""
    return jax.sharding.use_abstract_mesh(jax.sharding.get_abstract_mesh())


def is_tracing() -> bool:
    """Whether any transformation is active, such as `jit`, `grad` or `vmap`."""
    return not isinstance(core.trace_ctx.trace, core.EvalTrace)


def is_staging() -> bool:
    """Whether operations are being staged into a jaxpr, as under `jit` or `scan`, and not run."""
    if not is_tracing():
        return False
    traces = core.unsafe_get_trace_stack(core.trace_ctx.trace)
    return any(isinstance(trace, DynamicJaxprTrace) for trace in traces)


def is_vmapping() -> bool:
    """Whether a `vmap` is active."""
    traces = core.unsafe_get_trace_stack(core.trace_ctx.trace)
    return any(isinstance(trace, BatchTrace) for trace in traces)


def is_debugging() -> bool:
    """Whether JAX may have to run a jitted function one operation at a time."""
    return config.disable_jit.value or config.debug_nans.value or config.debug_infs.value


def has_started() -> bool:
    """Whether JAX has started its devices, and so their threads."""
    return xla_bridge.backends_are_initialized()


def default_device() -> Any:
    chosen = config.default_device.value
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def put_on_device(array: np.ndarray) -> jax.Array:
    """`jax.device_put(array)`, four times as fast for the small arrays that fill a large scene."""
    is_plain = config.transfer_guard_host_to_device.value is None and get_concrete_mesh().empty
    if not is_plain or is_tracing():
        return jax.device_put(array)
    kind, sharding, devices = _placement(array.shape, array.dtype, config.default_device.value)
    return xla_client.batched_device_put(kind, sharding, [array], devices, False)  # uncommitted


@functools.lru_cache(maxsize=4096)
def _placement(shape: tuple[int, ...], dtype: np.dtype, chosen: Any) -> tuple[Any, ...]:
    """The type, sharding and devices of such an array, while `chosen` is the default device."""
    sharding = jax.sharding.make_single_device_sharding(device := default_device())
    return core.ShapedArray(shape, dtype), sharding, [device]


@functools.cache
def private_cpu() -> Any:
    """The sharding of a synchronous CPU device that shares no thread with JAX's own."""
    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
    return jax.sharding.make_single_device_sharding(client.devices()[0])


def can_call_back(context: Any) -> bool:
    """Whether the program being lowered may call the host: it is for one device, and no export."""
    module = context.module_context
    is_single = getattr(module.axis_context, "num_devices", None) == 1
    return is_single and len(module.platforms) == 1 and not module.lowering_parameters.for_export


def code_settings() -> dict[str, Any]:
    """Every setting that can change the code compiled for a function."""
    pairs = zip(_NAMES, trace_context(), strict=True)
    named = {name: value for name, value in pairs if not name.startswith("pallas_")}
    del named["axis_env_state"]  # our own functions use no axis of the caller's
    metadata = "xla_metadata_context_manager"
    named[metadata] = getattr(named[metadata], "val", {})
    return named | {name: getattr(jax.config, name, None) for name in _COMPILER_SETTINGS}


def outside_jax_cache() -> contextlib.AbstractContextManager[Any]:
    """A context in which JAX's own persistent cache stores nothing."""
    return config.persistent_cache_min_compile_time_secs(math.inf)


def thread_settings() -> list[Callable[[], contextlib.AbstractContextManager[Any]]]:
    """Context managers that reproduce this thread's local JAX settings in another thread."""
    values = ((option, option.get_local()) for option in _options())
    return [
        functools.partial(option if callable(option) else functools.partial(_set, option), value)
        for option, value in values
        if value is not config.config_ext.unset
    ]


@functools.cache
def _options() -> list[Any]:
    known = [*vars(config).values(), *config.config._value_holders.values()]
    return list({id(x): x for x in known if isinstance(x, config.config_ext.Config)}.values())


@contextlib.contextmanager
def _set(option: Any, value: Any) -> Iterator[None]:
    before = option.swap_local(value)
    try:
        yield
    finally:
        option.set_local(before)


@contextlib.contextmanager
def standard_promotion() -> Iterator[None]:
    """Default rank and dtype promotion, whatever the user has set. Programs are traced in it."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield
