"""Packages that only some features need."""

import importlib
from typing import Any


def optional(module: str, *, feature: str, install: str) -> Any:
    """Import `module`, or say that `feature` needs it, and what to give `pip install`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{feature} needs {module}: pip install {install}") from error
