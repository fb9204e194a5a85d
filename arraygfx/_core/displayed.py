"""How scene objects print, and the hook by which a notebook draws them."""

import dataclasses
from typing import Any

import jax
import numpy as np

from arraygfx._base import notebook_hook

# A repr fills at most two lines of a notebook, and shows as many levels as fit, up to this depth.
_MAX_LENGTH, _MAX_DEPTH = 200, 6
# How many items of a sequence are printed; and of an array, enough for a colour.
_ITEMS, _NUMBERS = 3, 4
_MAX_WORD = 40
# Fields that hold a node's children, which are clear without their names.
_UNNAMED = "shape shapes first second _prism path picture pictures texture".split()


class Displayed:
    """A short repr, and a picture in a notebook. List it before `eqx.Module`, which has a repr."""

    def __repr__(self) -> str:
        return summary(self)

    def _repr_png_(self) -> bytes | None:
        return notebook_hook.views().thumbnail(self)


def summary(tree: Any) -> str:
    """`tree` on one line, however large it is."""
    texts = (_text(tree, depth) for depth in range(_MAX_DEPTH, -1, -1))
    return next((text for text in texts if len(text) <= _MAX_LENGTH), type(tree).__name__)


def _text(value: Any, depth: int) -> str:
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        return _array(value)
    if isinstance(value, tuple | list):
        return f"[{_items([('', item) for item in value[:_ITEMS]], len(value), depth)}]"
    if isinstance(value, dict):
        pairs = [(f"{key!r:.{_MAX_WORD}}: ", item) for key, item in value.items()]
        return f"{{{_items(pairs[:_ITEMS], len(value), depth)}}}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return f"{type(value).__name__}({_fields(value, depth - 1) if depth else '...'})"
    return f"{getattr(value, '__name__', None) or repr(value):.{_MAX_WORD}}"


def _items(first: list[tuple[str, Any]], total: int, depth: int) -> str:
    texts = [key + _item(item, depth) for key, item in first]
    return ", ".join(texts + [f"... {total - len(first)} more"] * (total > len(first)))


def _item(item: Any, depth: int) -> str:
    # A container counts as a level, since containers can nest with no object between them.
    is_container = isinstance(item, tuple | list | dict)
    return "..." if is_container and not depth else _text(item, depth - is_container)


def _fields(node: Any, depth: int) -> str:
    texts = []
    for field in dataclasses.fields(node):
        value = getattr(node, field.name, None)
        is_default = isinstance(value, str | bool) and value == field.default
        if value is None or is_default or not field.repr or (type(value) is tuple and not value):
            continue
        if isinstance(value, Displayed) and field.name in _UNNAMED:
            texts.append(_text(value, depth))
        elif isinstance(value, tuple) and field.name in _UNNAMED:
            texts.append(_text(value, depth)[1:-1])
        else:
            texts.append(f"{field.name.lstrip('_')}={_text(value, depth)}")
    return ", ".join(texts)


def _array(array: Any) -> str:
    kind = f"{array.dtype}[{', '.join(map(str, array.shape))}]"
    if isinstance(array, jax.core.Tracer):
        return f"traced {kind}"
    if array.ndim > 1 or array.size > _NUMBERS or getattr(array.dtype, "kind", "?") not in "iuf":
        return kind
    numbers = ", ".join(f"{x:.4g}" for x in np.ravel(np.asarray(array)).tolist())
    return f"({numbers})" if array.ndim else numbers
