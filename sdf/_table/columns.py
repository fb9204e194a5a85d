"""The encoding of a table: its columns, its registers and its standard sizes.

A scope is a node that needs no row, such as a transform, and applies to all the rows below it. A
warp is a node that moves the point nonlinearly, such as a twist, and takes a row per coordinate. A
level is an isovalue: rounding a shape by r makes its parts matter out to where their field is r.
"""

import enum
from typing import Any

import numpy as np

from arraygfx.sdf._shapes.material import GLOSSY
from arraygfx.sdf._shapes.surface import DEFAULTS

# An interpreter is compiled for one of these numbers of rows and registers. Padding is not run.
CAPACITIES, REGISTERS = (1 << 11, 1 << 15), (8, 24, 128)
# Rounds of pointer jumping: n rounds compose scopes that are nested 2 ** n deep.
JUMPS = 3, 16
# The capacity for scopes and for box operations, per row.
SCOPES_PER_ROW, BOXES_PER_ROW = 2, 8
# Rows whose boxes are tested together: a bit each in an int32.
BLOCK = 32
# Boxes are padded by this fraction of their coordinates, which exceeds their rounding error.
BOX_PADDING = 1e-5

# The most parameters that a kind of row has: enough for a prism of 2 ** MIRRORS sides.
WIDTH, MIRRORS = 16, 6

# Registers: the point's x, y and z; one that stays empty; the field; and the rest.
POINT, NOTHING, RESULT, FIRST_FREE = 0, 3, 4, 5

# The columns of a scope, each with its neutral value.
SCOPE: dict[str, Any] = {
    # A transform.
    "offset": (0, 0, 0),
    "angle": 0,
    "axis": (0, 0, 1),
    "factors": (1, 1, 1),
    "gain": 1,
    "radius": 0,
    # The rest only change the level of the parts below: a shell,
    "thickness": 0,
    # a twist or a bend,
    "rate": 0,
    "edge": 0,
    "is_bend": 0,
    # and blends, which grow a shape by `share` radii, and influence it up to `reach` radii away.
    "smooth": 0,
    "share": 0,
    "reach": 0,
    "blends": 0,
}
PAINT: dict[str, Any] = {name: value for name, value in DEFAULTS.items() if name != "opacity"} | {
    "color": (*DEFAULTS["color"], 1),  # type: ignore[misc]
    "emission": (0, 0, 0, 1),
}
ROW: dict[str, Any] = {
    "numbers": np.zeros(WIDTH),
    "smooth": 0,
    "outer": 0,
    "inner": 0,
    "power": 0,  # of its blend, or 0 for none
    "axis": 0,
    "is_leaf": 0,
    "borrows": (0, 0),
} | PAINT
BORROWS = WIDTH + 6  # the column where "borrows" starts

EMPTY = 0  # the index of the empty box


class BoxOperation(enum.IntEnum):
    SCOPE = 0  # transform by one scope
    FRAME = 1  # transform by a scope and its ancestors, up to the nearest warp
    OVERLAP = 2
    HULL = 3
    HULL_OF_FINITE = 4  # of the first, and of the second if that is finite
    HULL_OF_ENDLESS = 5
    KIND = 6  # plus the index of a kind that moves the point


def width(columns: dict[str, Any]) -> int:
    return sum(np.size(x) for x in columns.values())


def split_columns(columns: dict[str, Any], row: Any) -> dict[str, Any]:
    """The last axis of `row`, split into `columns`."""
    ends = np.cumsum([np.size(x) for x in columns.values()], dtype=int)
    return {
        name: row[..., end - np.size(x) : end].reshape(row.shape[:-1] + np.shape(x))
        for (name, x), end in zip(columns.items(), ends, strict=True)
    }


def terms_of(sizes: dict[str, int]) -> set[str]:
    """The terms of a paint's surface, from the sizes of its arrays."""
    implied = {"gloss": bool(sizes.keys() & GLOSSY), "opacity": sizes["color"] == 4}
    return {*sizes, *(name for name, is_there in implied.items() if is_there)}
