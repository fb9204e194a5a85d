"""Parses SVG path data. fontTools interprets the commands, after the text is validated here."""

import math
import re
from collections.abc import Iterator

import numpy as np
from fontTools.svgLib.path import parse_path

from arraygfx._base.arguments import check_type, leaf
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx._paths.pen import PathPen

_COMMAND = re.compile(r"[\s,]*([MZLHVCSQTA])", re.IGNORECASE | re.ASCII)
_NUMBER = re.compile(r"[\s,]*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)
_FLAG = re.compile(r"[\s,]*([01])", re.ASCII)
_ARGUMENTS = {
    command: [_NUMBER] * numbers
    for command, numbers in zip("ZHVMLTSQC", (0, 1, 1, 2, 2, 2, 4, 4, 6), strict=True)
} | {"A": [_NUMBER] * 3 + [_FLAG] * 2 + [_NUMBER] * 2}
# A fast path that matches all of a command's numbers, if fontTools reads them correctly as written.
_SIMPLE = r"[\s,]*+(-?(?:(?:0|[1-9]\d{0,20}+)(?:\.\d++|(?!\.))|\.\d++))(?![\deE])"
_ALL_ARGUMENTS = {
    command: re.compile("".join(_SIMPLE if x is _NUMBER else x.pattern for x in parts), re.ASCII)
    for command, parts in _ARGUMENTS.items()
}


def path(data: str) -> Path:
    """A path from SVG path data, such as `"M 0 0 H 8 Q 8 8 0 8 Z"`. Arcs become cubics."""
    check_type(data, "data", str, "a string of SVG path data")
    points, contours = parse_path_data(data)
    return Path(leaf(points, "data"), contours)


def parse_path_data(
    data: str, *, as_far_as_valid: bool = False
) -> tuple[np.ndarray, tuple[Contour, ...]]:
    """The points and contours of path data. `as_far_as_valid` stops at an error, as SVG does."""
    pen, tokens = PathPen(), []
    try:
        for command in _commands(data):
            tokens += command
    except ValueError:
        if not as_far_as_valid:
            raise
    try:
        parse_path(" ".join(tokens), pen)
    except (ArithmeticError, ValueError) as error:
        if not as_far_as_valid:
            raise ValueError(f"path data has an arc too large or small to draw: {error}") from None
        pen.endPath()
    return np.array(pen.points, float).reshape(-1, 2), tuple(pen.contours)


def _commands(data: str) -> Iterator[list[str]]:
    """Each command as tokens. fontTools alone would skip stray text, and read 05 as 0, 5."""
    position, end = 0, len(data.rstrip())

    def expect(pattern: re.Pattern[str], what: str) -> str:
        nonlocal position
        match = pattern.match(data, position)
        if not match or (pattern is _NUMBER and not math.isfinite(float(match[1]))):
            found = repr(data[position : position + 20].strip()) if position < end else "the end"
            raise ValueError(f"path data needs {what} at character {position}, but has {found}")
        position = match.end()
        return repr(float(match[1])) if pattern is _NUMBER else match[1]

    while position < end:
        is_first, command = not position, expect(_COMMAND, "a command")
        if is_first and command not in "Mm":
            raise ValueError(f"path data must start with M or m, but starts with {command}")
        arguments = _ARGUMENTS[command.upper()]
        while True:
            if match := _ALL_ARGUMENTS[command.upper()].match(data, position):
                numbers, position = list(match.groups()), match.end()
            else:
                numbers = [expect(pattern, f"a number for {command}") for pattern in arguments]
            if command in "Aa" and not (float(numbers[0]) and float(numbers[1])):
                yield ["L" if command == "A" else "l", *numbers[-2:]]  # fontTools would skip it
            else:
                yield [command, *numbers]
            if not (arguments and _NUMBER.match(data, position)):
                break
            command = {"M": "L", "m": "l"}.get(command, command)  # extra points are lines
