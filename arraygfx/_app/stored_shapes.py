"""Checks a saved object's arrays against the shapes in its fields' annotations.

Any array may have more leading axes than its annotation says, as it does when `vmap` returns it.
"""

import dataclasses
import functools
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from arraygfx._paths.contours import point_count
from arraygfx._paths.path import Path

Axes = tuple[str, ...]  # each a length, or a name that stands for one length throughout an object

_ANY_VECTOR, _COLOR = ("1", "2", "3"), ("3", "4")
# The last axes of fields that may have one of several shapes, which an annotation cannot say.
_ALTERNATIVES = {
    ("translation", "offset"): _ANY_VECTOR,
    ("rotation", "center"): _ANY_VECTOR,
    ("turn", "center"): _ANY_VECTOR,
    ("scaling", "factor"): _ANY_VECTOR,
    ("scaling", "center"): _ANY_VECTOR,
    ("affine", "entries"): ("2 3", "3 4"),
    ("sdf.calibrated", "camera_to_world"): ("3 4", "4 4"),
    ("texture.color_grid", "colors"): ("x y z 3", "x y z 4"),
    ("sdf.paint", "color"): _COLOR,
    ("sdf.material", "color"): _COLOR,
    ("sdf.material", "emission"): _COLOR,
    ("sdf.material", "absorption"): ("3",),
}


class ShapeError(ValueError):
    """An object's arrays do not fit its type, or each other."""


def check_shapes(name: str, kind: type, fields: Mapping[str, Any]) -> None:
    """Raises `ShapeError`. Any leaf may be None or a scalar, as in a tree of rates or norms."""
    lengths, leading = _lengths_from_structure(name, fields), {}
    for field, choices in _expected(name, kind).items():
        if not isinstance(array := fields.get(field), jax.Array | np.ndarray) or not array.ndim:
            continue
        axes = next((axes for axes in choices if _fits(array.shape, axes, lengths)), None)
        if axes is None:
            wanted = (", ".join(["...", *(str(lengths.get(a, a)) for a in c)]) for c in choices)
            raise ShapeError(
                f"the {field} of its {name!r} must have shape "
                f"{' or '.join(f'[{text}]' for text in wanted)}, got {list(array.shape)}"
            )
        rank = array.ndim - len(axes)
        leading[field] = array.shape[:rank]
        lengths.update(zip(axes, array.shape[rank:], strict=True))
    if not _can_broadcast(list(leading.values())):
        raise ShapeError(f"the leading axes of its {name!r} must broadcast, got {leading}")


@functools.cache
def _expected(name: str, kind: type) -> dict[str, list[Axes]]:
    expected = {}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if texts := _ALTERNATIVES.get((name, field.name)) or list(_annotated(field.type)):
            expected[field.name] = [
                tuple(axis for axis in text.split() if axis[0] not in ".*") for text in texts
            ]
    return expected


def _annotated(annotation: Any) -> Iterator[str]:
    for choice in typing.get_args(annotation) or [annotation]:
        if typing.get_origin(annotation) is not tuple and hasattr(choice, "dim_str"):
            yield choice.dim_str


def _lengths_from_structure(name: str, fields: Mapping[str, Any]) -> dict[str, int]:
    """The lengths of the named axes that non-array fields determine."""
    if isinstance(fields.get("path"), Path):
        return {"points": point_count(fields["path"]._contours)}
    if name in ("path", "sdf.outline"):
        return {"points": point_count(fields["_contours" if name == "path" else "contours"])}
    return {}


def _fits(shape: tuple[int, ...], axes: Axes, lengths: Mapping[str, int]) -> bool:
    return len(shape) >= len(axes) and all(
        length == (int(axis) if axis.isdigit() else lengths.get(axis, length))
        for axis, length in zip(axes[::-1], shape[::-1], strict=False)
    )


def _can_broadcast(shapes: list[tuple[int, ...]]) -> bool:
    """Whether they broadcast, ignoring equal first axes, which `vmap` may have added."""
    while True:
        try:
            np.broadcast_shapes(*set(shapes))
        except ValueError:
            if len({shape[:1] for shape in shapes}) > 1:
                return False
            shapes = [shape[1:] for shape in shapes]
        else:
            return True
