"""Parses SVG path data. fontTools turns its arcs into cubics."""

import itertools
import math
import re
import types
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
from fontTools.svgLib.path.arc import EllipticalArc

from arraygfx._base.arguments import check_type, leaf
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx._paths.pen import ContourBuilder, Point

# Possessive, so that 12 is never read as 1 and 2.
_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_FLAG, _GAP = "[01]", r"[\s,]*+"
_ARGUMENTS = {
    command: [_NUMBER] * numbers
    for command, numbers in zip("ZHVMLTSQC", (0, 1, 1, 2, 2, 2, 4, 4, 6), strict=True)
} | {"A": [_NUMBER] * 3 + [_FLAG] * 2 + [_NUMBER] * 2}
_ARGUMENTS |= {command.lower(): parts for command, parts in _ARGUMENTS.items()}
# Each command's arguments, once.
_SETS = {
    command: re.compile("".join(f"{_GAP}({part})" for part in parts), re.ASCII)
    for command, parts in _ARGUMENTS.items()
}
# Maps and charts are mostly lines, so a run of those is read at once, with any move before it.
_PAIR = f"{_GAP}{_NUMBER}{_GAP}{_NUMBER}"
_RUNS = {
    command: re.compile(f"{_PAIR}(?:{_GAP}{line}?{_PAIR})*+", re.ASCII)
    for command, line in zip("MLml", "LLll", strict=True)
}
_NUMBERS = re.compile(_NUMBER, re.ASCII)
# A command, or else the start of a number, which repeats the last command.
_NEXT = re.compile(rf"{_GAP}(?:([{''.join(_ARGUMENTS)}])|(?=[-+]?\.?\d))", re.ASCII)
_REPEATED = {"M": "L", "m": "l", "Z": "", "z": ""}  # points after a move are lines


def path(data: str) -> Path:
    """A path from SVG path data, such as `"M 0 0 H 8 Q 8 8 0 8 Z"`. Arcs become cubics."""
    check_type(data, "data", str, "a string of SVG path data")
    points, contours = parse_path_data(data)
    return Path(leaf(points, "data"), contours)


def parse_path_data(
    data: str, *, as_far_as_valid: bool = False
) -> tuple[np.ndarray, tuple[Contour, ...]]:
    """The points and contours of path data. `as_far_as_valid` stops at an error, as SVG does."""
    builder = ContourBuilder()
    try:
        _draw(_commands(data), builder)
    except ValueError:
        if not as_far_as_valid:
            raise
    points = np.fromiter(itertools.chain.from_iterable(builder.points), float)
    return points.reshape(-1, 2), tuple(builder.contours)


def _commands(data: str) -> Iterator[tuple[str, list[float]]]:
    """Each command, up to the first error, with one set of its arguments or a run of lines."""
    position, end, command, runs = 0, len(data.rstrip()), "", _RUNS
    while position < end:
        found = _NEXT.match(data, position)
        if not found or not (command := found[1] or _REPEATED.get(command, command)):
            _refuse(data, position, "a command")
        if not position and command not in "Mm":
            raise ValueError(f"path data must start with M or m, but starts with {command}")
        start = found.end() if found[1] else position
        if command in "Zz":
            position = start
            yield command, []
            continue
        if command in runs and (given := runs[command].match(data, start)):
            numbers = list(map(float, _NUMBERS.findall(given[0])))
            if math.isfinite(sum(numbers)):
                position = given.end()
                yield command, numbers
                continue
            runs = {}  # from here a set at a time, to find the number that is too large
        given = _SETS[command].match(data, start)
        if not given or not all(map(math.isfinite, numbers := list(map(float, given.groups())))):
            _refuse_arguments(data, start, command)
        position = given.end()
        yield command, numbers


def _refuse_arguments(data: str, position: int, command: str) -> NoReturn:
    for part in _ARGUMENTS[command]:
        found = re.compile(f"{_GAP}({part})", re.ASCII).match(data, position)
        if not found or not math.isfinite(float(found[1])):
            break
        position = found.end()
    _refuse(data, position, f"a number for {command}")


def _refuse(data: str, position: int, what: str) -> NoReturn:
    found = repr(data[position : position + 20].strip()) if data[position:].strip() else "the end"
    raise ValueError(f"path data needs {what} at character {position}, but has {found}")


def _draw(commands: Iterator[tuple[str, list[float]]], builder: ContourBuilder) -> None:
    start = current = 0.0, 0.0
    is_open, before = False, ""
    try:
        for command, numbers in commands:
            kind = command.upper()
            if kind == "Z":
                if is_open:
                    builder.close()
                current, is_open, before = start, False, kind
                continue
            points = _points(command, numbers, current)
            end = points[-1]
            if kind == "M":
                if is_open:
                    builder.end()
                start, is_open = points.pop(0), False
            if not is_open:
                builder.start(start)
                is_open = True
            if kind in "MLHV":
                builder.lines(points)
            elif kind == "A":
                _arc(builder, current, numbers, end)
            elif kind in "ST":  # the first control point mirrors the last of a like curve
                is_smooth = before in ("CS" if kind == "S" else "QT")
                (x, y), (a, b) = current, builder.points[-2] if is_smooth else current
                builder.curve((2 * x - a, 2 * y - b), *points)
            else:
                builder.curve(*points)
            current, before = end, kind
    finally:
        if is_open:
            builder.end()


def _points(command: str, numbers: list[float], current: Point) -> list[Point]:
    """The points that a command gives, in absolute coordinates."""
    x, y = current
    if command in "HV":
        return [(numbers[0], y) if command == "H" else (x, numbers[0])]
    if command in "hv":
        return [(x + numbers[0], y) if command == "h" else (x, y + numbers[0])]
    each = iter(numbers[-2:] if command in "Aa" else numbers)
    pairs = zip(each, each)  # noqa: B905
    if command in "ml":  # each is measured from the last
        return [(x := x + a, y := y + b) for a, b in pairs]
    return list(pairs) if command.isupper() else [(x + a, y + b) for a, b in pairs]


def _arc(builder: ContourBuilder, start: Point, numbers: list[float], end: Point) -> None:
    rx, ry, rotation, is_large, is_clockwise = numbers[:5]
    if not (rx and ry):
        return builder.curve(end)
    shape = abs(rx), abs(ry), rotation, bool(is_large), bool(is_clockwise)
    try:
        arc = EllipticalArc(complex(*start), *shape, complex(*end))
        arc.draw(types.SimpleNamespace(curveTo=builder.curve))
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"path data has an arc too large or small to draw: {error}") from None
