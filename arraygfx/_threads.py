"""Independent calls of compiled code, run on every core.

XLA runs a native loop on one core, and releases the interpreter's lock while it does.
"""

import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import jax

from arraygfx._jax_state import default_device, is_tracing, thread_settings

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "arraygfx-worker"


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, on a thread for each core, under the caller's JAX settings.

    It is a plain loop on an accelerator, within `set_mesh`, and under any JAX transformation.
    """
    items = list(items)
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME)  # it would wait for itself
    cores = usable_cores()
    if min(len(items), cores) < 2 or is_nested or is_tracing() or not _on_one_cpu():
        return [function(item) for item in items]
    settings, variables = thread_settings(), contextvars.copy_context()

    def work(item: Item) -> Result:
        with contextlib.ExitStack() as stack:
            for setting in settings:
                stack.enter_context(setting())
            return jax.block_until_ready(variables.copy().run(function, item))

    try:
        results = _pool(os.getpid(), cores).map(work, items)
    except RuntimeError:  # no thread can start, as when the interpreter is exiting
        return [function(item) for item in items]
    return list(results)


def _on_one_cpu() -> bool:
    return default_device().platform == "cpu" and jax.sharding.get_abstract_mesh().empty


@functools.lru_cache(maxsize=1)
def _pool(process: int, cores: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores, _THREAD_NAME)
