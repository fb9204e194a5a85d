"""Warnings that point at the user's own line."""

import inspect
import warnings

# Equinox stands between a user and our methods.
_OURS = "arraygfx", "equinox"


def warn(message: str) -> None:
    """Blame the first caller that is not ours, since Python shows a warning once for each line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
