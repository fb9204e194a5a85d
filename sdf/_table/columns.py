"""What the columns of a table hold, and the sizes that tables come in."""

import enum
from typing import Any

import numpy as np

from arraygfx.sdf._shapes.material import GLOSSY
from arraygfx.sdf._shapes.surface import DEFAULTS

# A program is compiled for one of these many rows, and registers. It pays only for those used.
CAPACITIES, REGISTERS = (1 << 11, 1 << 15), (8, 24, 128)
# Steps may be nested two to the power of one of these deep.
JUMPS = 3, 16
# For each row, there is room for this many steps, and operations on boxes.
STEPS_PER_ROW, BOXES_PER_ROW = 2, 8
# Rows whose boxes are tested together: a bit each in an int32.
BLOCK = 32

# The most numbers that a kind of row has. They leave room for a prism of 2 ** MIRRORS sides.
WIDTH, MIRRORS = 16, 6

# Registers: the point's x, y and z; one that stays empty; the field; and the rest.
POINT, NOTHING, RESULT, FIRST_FREE = 0, 3, 4, 5

# Each column, and the value that does nothing.
STEP: dict[str, Any] = {
    # A transform.
    "offset": (0, 0, 0),
    "angle": 0,
    "axis": (0, 0, 1),
    "factors": (1, 1, 1),
    "gain": 1,
    "radius": 0,
    # The rest only change the level at which the parts below have their surface: a shell,
    "thickness": 0,
    # a twist or a bend,
    "rate": 0,
    "edge": 0,
    "is_bend": 0,
    # and blends. Of their radius, they grow a shape by a `share`, and `reach` so many times.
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
    "is_leaf": 0,  # whether it has a surface of its own
    "borrows": (0, 0),  # whether what is held, and the new value, take the other's surface
} | PAINT
BORROWS = WIDTH + 6

# The box that holds nothing.
EMPTY = 0


class BoxOperation(enum.IntEnum):
    STEP = 0  # through one step
    FRAME = 1  # through it and all those above it
    OVERLAP = 2
    HULL = 3
    HULL_OF_FINITE = 4  # of the first, and of the second if that is finite
    HULL_OF_ENDLESS = 5
    KIND = 6  # plus the index of a kind that moves the point


def width(columns: dict[str, Any]) -> int:
    return sum(np.size(x) for x in columns.values())


def named(columns: dict[str, Any], row: Any) -> dict[str, Any]:
    """The last axis of `row`, split into `columns`."""
    ends = np.cumsum([np.size(x) for x in columns.values()], dtype=int)
    return {
        name: row[..., end - np.size(x) : end].reshape(row.shape[:-1] + np.shape(x))
        for (name, x), end in zip(columns.items(), ends, strict=True)
    }


def terms_of(sizes: dict[str, int]) -> set[str]:
    """Those of a paint's surface, from the sizes of its arrays."""
    implied = {"gloss": bool(sizes.keys() & GLOSSY), "opacity": sizes["color"] == 4}
    return {*sizes, *(name for name, is_there in implied.items() if is_there)}
