"""Optional dependencies."""

import importlib
from typing import Any


def optional(module: str, *, feature: str, install: str) -> Any:
    """Imports `module`, or raises an error that tells the user to `pip install {install}`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{feature} needs {module}: pip install {install}") from error
