"""GLSL's types, literals and names, as text."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

# One element of an array: a NumPy scalar if it is known, or else text such as "t3" or "t3.x".
Item = Any

_TYPES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_VECTORS = {"f": "vec", "i": "ivec", "u": "uvec", "b": "bvec"}
AXES = "xyzw"
# GLSL has no literals for these.
SPECIAL = {"INFINITY": "uintBitsToFloat(0x7F800000u)", "NAN": "uintBitsToFloat(0x7FC00000u)"}


def type_of(kind: str, width: int = 1) -> str:
    return _TYPES[kind] if width == 1 else f"{_VECTORS[kind]}{width}"


def identifier(name: str) -> str:
    """`name`, made safe to follow a prefix. GLSL reserves `__` and limits a name's length."""
    return "_".join(re.findall("[A-Za-z0-9]+", name[:48])) or "unnamed"


def literal(item: Item) -> str:
    """The shortest text that gives the same 32 bits."""
    if isinstance(item, str):
        return item
    kind = np.asarray(item).dtype.kind
    if kind in "biu":
        return str(item).lower() + "u" * (kind == "u")
    # The shortest text for the largest float is above it, which drivers take as infinite.
    text = str(np.float32(item)).replace("3.4028235e+38", "3.4028234e+38")
    return text.replace("inf", "INFINITY").replace("nan", "NAN")


def vector(items: Sequence[Item], kind: str) -> str:
    """`items` as one value, with swizzles where neighbours come from one vector."""
    texts = [literal(item) for item in items]
    if len(set(texts)) == 1:
        return texts[0] if len(texts) == 1 else f"{type_of(kind, len(texts))}({texts[0]})"
    parts: list[str] = []
    for source, group in itertools.groupby(texts, lambda x: re.findall(r"^(\w+)\.[xyzw]$", x)):
        run = list(group)
        parts += [f"{source[0]}.{''.join(x[-1] for x in run)}"] if source else run
    return parts[0] if len(parts) == 1 else f"{type_of(kind, len(texts))}({', '.join(parts)})"


def components(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}.{axis}" for axis in AXES[:width]]
