"""Warnings that point at the user's own line."""

import inspect
import warnings

# Equinox's frames lie between a user's call and our methods.
_OURS = "arraygfx", "equinox"
# What a warning says of a call that has caught Ctrl-C.
INTERRUPTED = "was interrupted, and returns the work so far"


def warn(message: str) -> None:
    """Warns at the first caller outside arraygfx, since Python shows one warning for each line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
