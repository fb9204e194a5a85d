"""Refuses to render in a forked process, which would wait for ever on its parent's threads."""

import os

from arraygfx._base.jax_state import has_started

_lacks_threads = False


def _note_fork() -> None:
    global _lacks_threads
    _lacks_threads = has_started()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_note_fork)


def check_can_render() -> None:
    if _lacks_threads:
        raise RuntimeError(
            "JAX cannot render in a process that was forked after it started: give the DataLoader "
            'num_workers=0 or multiprocessing_context="spawn", or use that start method'
        )
