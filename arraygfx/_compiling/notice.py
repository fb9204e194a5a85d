"""Tells a waiting user that the delay is a compile."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Iterator

from arraygfx._base import notebook_hook

_MESSAGE = "arraygfx: compiling, which takes some seconds; later calls reuse the result"
# In seconds: the delay before the message, and the gap within which compiles share one message.
_DELAY, _SAME_WAIT = 1.0, 5.0

_quiet_until = -math.inf


@contextlib.contextmanager
def announced() -> Iterator[None]:
    """Prints the message on a terminal or in a notebook, if the block turns out to be slow."""
    global _quiet_until
    if not _is_interactive():
        yield
        return
    timer = threading.Timer(_DELAY, _announce)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if time.monotonic() < _quiet_until:
            _quiet_until = time.monotonic() + _SAME_WAIT


def _announce() -> None:
    global _quiet_until
    is_due, _quiet_until = time.monotonic() >= _quiet_until, math.inf
    if is_due:
        print(_MESSAGE, file=sys.stderr, flush=True)


def _is_interactive() -> bool:
    try:
        return notebook_hook.in_notebook() or sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no such stream, or it is closed
        return False
