"""Checks users' arguments and converts them to float arrays. `name` is for error messages."""

import math
import numbers
from collections.abc import Collection
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.jax_state import is_staging, put_on_device

# Anything that `asarray` accepts: numbers, nested lists, NumPy or JAX arrays, and tracers.
Numbers = Any

# float32 places an edge to 1/256 of a pixel at this distance from the origin.
MAX_SIDE = 1 << 15
# 4 GiB of float32 RGBA.
MAX_PIXELS = 1 << 28
_AXES = dict(zip("x y z -x -y -z".split(), np.r_[np.eye(3), 0 - np.eye(3)], strict=True))
# Hints for when a user passes one of these types in place of its contents.
_WRAPPER_HINTS = {
    "Fit": ": its result is .params",
    "Scene": ": its shape is .shape",
    "SvgShape": ": draw its .picture",
}


def float_dtype() -> np.dtype:
    """float32, or float64 under x64."""
    return jax.dtypes.canonicalize_dtype(float)


def is_traced(tree: Any) -> bool:
    kinds = set(map(type, jax.tree.leaves(tree)))
    return any(issubclass(kind, jax.core.Tracer) for kind in kinds)


def namespace(*values: Any) -> ModuleType:
    """`jnp` if any value is traced, else `np`: eager JAX compiles each op for each new shape."""
    return jnp if is_traced(values) else np


def floats(value: Numbers, name: str) -> Any:
    """`value` as a float array: a tracer if any of it is traced, and otherwise a NumPy array."""
    if type(value) is float or (type(value) is np.ndarray and value.dtype.kind == "f"):
        return np.asarray(value, float_dtype())  # the common case, quickly
    if isinstance(value, jax.core.Tracer) and value.dtype == float_dtype() and not value.weak_type:
        return value  # under an eager `grad`, `asarray` can compile for each new shape
    try:
        xp = namespace(value)
        array = xp.asarray(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a regular array of numbers, got {value!r:.80}") from error
    if not jnp.isdtype(array.dtype, ("bool", "integral", "real floating")):
        raise TypeError(f"{name} must be real numbers, got {value!r:.80}")
    return xp.asarray(array, float_dtype())


def leaf(value: Numbers, name: str) -> Float[Array, "..."]:
    """`value` as a JAX float array, to be a pytree leaf of a scene object."""
    is_jax = type(value) is not np.ndarray and isinstance(value, jax.Array)  # which is slow to ask
    if is_jax and value.dtype == float_dtype() and not value.weak_type:
        return value  # `floats` would copy it to the host
    array = floats(value, name)
    if isinstance(array, np.ndarray) and not is_staging():
        # `asarray` would compile for each new shape. Copy, since `device_put` may alias.
        return put_on_device(array.copy())
    return jnp.asarray(array)


def scalar(value: Numbers, name: str) -> Float[Array, ""]:
    array = leaf(value, name)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got shape {array.shape}")
    return array


def coordinates(value: Numbers, name: str, size: int) -> Float[Array, "... size"]:
    """Points or directions, with a last axis of `size`."""
    array = leaf(value, name)
    if array.shape[-1:] != (size,):
        raise ValueError(f"{name} must have a last axis of {size}, got shape {array.shape}")
    return array


def vector(value: Numbers, name: str, size: int) -> Float[Array, "... size"]:
    """Vectors with a last axis of `size`. A scalar is repeated for every component."""
    array = value if isinstance(value, jax.Array) else floats(value, name)
    if array.shape[-1:] in ((), (1,)):
        array = array.__array_namespace__().broadcast_to(array, (*array.shape[:-1], size))
    return coordinates(array, name, size)


def direction(value: Numbers, name: str, size: int = 3) -> Float[Array, "... size"]:
    """A direction with `size` components, or the name of one, such as `"y"` or `"-z"`."""
    if isinstance(value, str):
        named = {key: axis[:size] for key, axis in _AXES.items() if axis[:size].any()}
        value = named[choice(value, name, named)]
    directions = coordinates(value, name, size)
    if not is_traced(value) and not np.any(value, axis=-1).all():
        raise ValueError(f"{name} must have a direction, got {(0,) * size}")
    return directions


def one_vector(value: Numbers, name: str, size: int) -> Float[Array, " size"]:
    array = vector(value, name, size)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one vector of {size}, got shape {array.shape}")
    return array


def corners(value: Numbers, name: str) -> Any:
    """A finite box's minimum and maximum corners, converted as by `floats`."""
    box = floats(value, name)
    if box.shape != (2, 3):
        raise ValueError(f"{name} must be two corners, of shape (2, 3), got {box.shape}")
    if not is_traced(box) and not (np.isfinite(box).all() and (box[0] < box[1]).all()):
        raise ValueError(f"{name} must be finite, with the lowest corner first, got {box.tolist()}")
    return box


def broadcast_batches(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The broadcast of the named arguments' batch shapes."""
    if not any(shapes.values()):
        return ()
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
        raise ValueError(f"leading axes must broadcast, but {listed}") from None


def positive(value: Numbers, name: str) -> Float[Array, ""]:
    """One number above zero. A traced value cannot be checked."""
    number = scalar(value, name)
    if not is_traced(value) and not floats(value, name) > 0:
        raise ValueError(f"{name} must be above 0, got {value}")
    return number


def count(value: Any, name: str, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        hint = " (under jit, mark it static)" if is_traced(value) else ""
        raise TypeError(f"{name} must be an int, got {value!r:.80}{hint}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return next(own for own in choices if own == value)  # Equinox takes NumPy's for an array


def check_type(value: Any, name: str, kind: type | tuple[type, ...], expected: str) -> None:
    if not isinstance(value, kind):
        got = type(value).__name__
        needs_star = name.startswith("each of") and isinstance(value, list | tuple)
        hint = ": put * before it" if needs_star else _WRAPPER_HINTS.get(got, "")
        raise TypeError(f"{name} must be {expected}, got {got}{hint}")


def check_callable(value: Any, name: str = "function") -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {type(value).__name__}")


def image_size(width: Any, height: Any, samples: Any = 1) -> tuple[int, int]:
    """`width, height` as ints. Raises if the image, or its grid of samples, is too large."""
    size = count(width, "width"), count(height, "height")
    grid = [side * count(samples, "samples") for side in size]
    if max(grid) > MAX_SIDE or math.prod(grid) > MAX_PIXELS:
        sampled = f" with samples={samples}" if samples > 1 else ""
        raise ValueError(
            f"width x height of {width}x{height}{sampled} is too large: "
            f"the limit is {MAX_SIDE} a side and {MAX_PIXELS} in all"
        )
    return size


def as_points(points: Numbers) -> Float[Array, "... dimensions"]:
    array = leaf(points, "points")
    if array.shape[-1:] not in ((2,), (3,)):
        raise ValueError(f"points must have a last axis of 2 or 3, got shape {array.shape}")
    return array
