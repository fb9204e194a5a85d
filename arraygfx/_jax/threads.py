"""Runs independent calls of compiled code on every core.

XLA runs a CPU kernel on one core, and releases the GIL while it does.
"""

import collections
import contextlib
import contextvars
import functools
import math
import os
import re
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

import jax

from arraygfx._base.jax_state import default_device, is_tracing, thread_settings

Item = TypeVar("Item")
T = TypeVar("T")

_THREAD_NAME = "arraygfx-worker"


def usable_cores() -> int:
    """The number of cores that the process may run on, capped by its container's CPU quota."""
    allowed = getattr(os, "sched_getaffinity", None)
    cores = len(allowed(0)) if allowed else os.cpu_count() or 1
    return math.ceil(min(cores, _cpu_quota(Path("/"))))


@functools.cache
def _cpu_quota(root: Path) -> float:
    """The smallest CPU quota of our Linux cgroup and its ancestors, in cores."""
    mount, limits = root / "sys/fs/cgroup", [math.inf]
    groups = _text(root / "proc/self/cgroup")
    for controllers, group in re.findall(r"^\d+:([^:]*):/(.*)", groups, re.M):
        # A container may mount its own group as the root, in which case only the root exists.
        for folder in Path(group), *Path(group).parents:
            if not controllers:  # version 2
                files = [mount / folder / "cpu.max"]
            elif "cpu" in controllers.split(","):
                files = [mount / "cpu" / folder / f"cpu.cfs_{x}_us" for x in ("quota", "period")]
            else:
                continue
            # Where there is no limit, the quota is "max" or -1.
            if found := re.fullmatch(r"([1-9]\d*)\s+([1-9]\d*)\s*", " ".join(map(_text, files))):
                limits.append(int(found[1]) / int(found[2]))
    return min(limits)


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def in_parallel(function: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """`function` of each item, on a thread for each core, under the caller's JAX settings.

    It is a serial loop on an accelerator, within `set_mesh`, and under any JAX transformation.
    """
    items = list(items)
    is_nested = threading.current_thread().name.startswith(_THREAD_NAME)  # which would deadlock
    cores = usable_cores()
    if min(len(items), cores) < 2 or is_nested or is_tracing() or not _on_one_cpu():
        return [function(item) for item in items]
    settings, variables = thread_settings(), contextvars.copy_context()

    def work(item: Item) -> T:
        with contextlib.ExitStack() as stack:
            for setting in settings:
                stack.enter_context(setting())
            return jax.block_until_ready(variables.copy().run(function, item))

    try:
        results = _pool(os.getpid(), cores).map(work, items)
    except RuntimeError:  # no thread can start, as when the interpreter is exiting
        return [function(item) for item in items]
    return list(results)


def share_out(work: Callable[[int], None], count: int) -> None:
    """`work(i)` for each i below `count`, on this thread and on any idle threads of the pool.

    It never waits for a busy pool. When it returns or raises, no `work` is still running.
    """
    waiting = iter(range(count))

    def drain() -> None:
        for i in waiting:
            work(i)

    cores, helpers = usable_cores(), []
    try:
        with contextlib.suppress(RuntimeError):  # no thread can start
            for _ in range(min(count, cores) - 1):
                helpers.append(_pool(os.getpid(), cores).submit(drain))
        drain()
    finally:
        collections.deque(waiting, maxlen=0)  # so that no thread starts another item
        started = [helper for helper in helpers if not helper.cancel()]
        _wait_uninterrupted(started)
    for helper in started:
        helper.result()


def _wait_uninterrupted(futures: list[Future[None]]) -> None:
    """Wait even through Ctrl-C, since the work may write to memory that the caller then frees."""
    try:
        wait(futures)
    except KeyboardInterrupt:
        _wait_uninterrupted(futures)
        raise


def _on_one_cpu() -> bool:
    return default_device().platform == "cpu" and jax.sharding.get_abstract_mesh().empty


@functools.lru_cache(maxsize=1)
def _pool(process: int, cores: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores, _THREAD_NAME)
