"""A cache for compiled code, which keeps only what was used lately.

On a CPU an executable takes three memory mappings for each kernel, so hundreds in all. Linux allows
a process 65,530 by default, and XLA crashes at that limit, long before JAX's own caches are full.
"""

import functools
import gc
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, TypeVar

from jax.extend.backend import register_backend_cache

Result = TypeVar("Result")

_MOST_KEPT = 256
# Enough for a render and its derivative, and too few to be why mappings run short.
_ALWAYS_KEPT = 16


class Recent(Generic[Result]):
    """`lru_cache` of `make`, which starts afresh when mappings run short, or JAX's caches do."""

    def __init__(self, make: Callable[..., Result]) -> None:
        self._make = make
        # Nothing here refers back to `self`, so the entries are freed as soon as their owner is.
        self._slot = functools.lru_cache(_MOST_KEPT)(lambda *key: list[Result]())
        self.cache_info, self.cache_clear = self._slot.cache_info, self._slot.cache_clear
        register_backend_cache(self, f"arraygfx {make.__name__}")  # for `jax.clear_caches`

    def __call__(self, *key: Hashable) -> Result:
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
