"""A least-recently-used cache for compiled code.

On a CPU an executable takes three memory mappings for each kernel, so hundreds in all. Linux allows
a process 65,530 by default, and XLA crashes at that limit, long before JAX's own caches are full.
"""

import functools
import gc
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, TypeVar

from jax.extend.backend import register_backend_cache

T = TypeVar("T")

_MAX_ENTRIES = 256
# A cache this small is never cleared: it holds a render and its derivative, in few mappings.
_ALWAYS_KEPT = 16


class BoundedCache(Generic[T]):
    """An `lru_cache` of `make`, cleared by `jax.clear_caches` or when memory mappings run short."""

    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        # Nothing here refers back to `self`, so the entries are freed as soon as their owner is.
        self._slot = functools.lru_cache(_MAX_ENTRIES)(lambda *key: list[T]())
        self.cache_info, self.cache_clear = self._slot.cache_info, self._slot.cache_clear
        register_backend_cache(self, f"arraygfx {make.__name__}")  # for `jax.clear_caches`

    def __call__(self, *key: Hashable) -> T:
        if not (slot := self._slot(*key)):
            if self.cache_info().currsize > _ALWAYS_KEPT and _are_mappings_short():
                self.cache_clear()
                gc.collect()
                slot = self._slot(*key)
            slot.append(self._make(*key))
        return slot[0]


def _are_mappings_short() -> bool:
    """Whether the process has used half of the memory mappings that Linux allows it."""
    try:
        limit = int(Path("/proc/sys/vm/max_map_count").read_text())
        return Path("/proc/self/maps").read_bytes().count(b"\n") > limit // 2
    except OSError:  # other systems have no such limit
        return False
