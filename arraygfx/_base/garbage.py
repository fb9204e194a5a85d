"""Keeps Python's cycle collector out of loops that build many objects."""

import contextlib
import gc
from collections.abc import Iterator

# Objects. Fewer take the collector only milliseconds.
_MANY = 50_000


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """Each full collection walks all that has been built so far, and finds nothing to free."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
            gc.freeze()  # and back: this makes them old at once, in place of two more walks
            gc.unfreeze()
    finally:
        gc.enable()
