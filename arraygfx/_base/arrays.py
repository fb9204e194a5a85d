"""For formulas that run in NumPy or in JAX, whichever their arrays are of."""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def array_module(array: Any) -> ModuleType:
    return np if isinstance(array, np.ndarray | np.generic) else jnp


def where(condition: Any, a: Any, b: Any) -> Any:
    """In NumPy if `condition` is a NumPy array, and neither choice is one of JAX's."""
    on_host = isinstance(condition, np.ndarray) and not any(
        isinstance(x, jax.Array) for x in (a, b)
    )
    return (np if on_host else jnp).where(condition, a, b)
