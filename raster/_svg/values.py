"""Parsers for attribute values. Each returns None for invalid text."""

import functools
import math
import re
from collections.abc import Callable
from typing import NamedTuple

import tinycss2

from arraygfx.raster._svg import calc, colors
from arraygfx.raster._svg.calc import Quantity
from arraygfx.raster._svg.limits import check_limit
from arraygfx.raster._svg.matrices import (
    IDENTITY,
    Matrix3,
    Rect,
    affine,
    bounded,
    composed,
    corners,
    fitted,
    from_unit_square,
    is_usable,
    rotation,
    transform_function,
    translation,
)

# Callers find the matrices here too, beside the parsers that make them.
__all__ = [
    "IDENTITY",
    "Matrix3",
    "Rect",
    "affine",
    "bounded",
    "composed",
    "corners",
    "fitted",
    "from_unit_square",
    "is_usable",
    "rotation",
    "translation",
]

Rgba = colors.Rgba

# What browsers give a file that says nothing of its size.
DEFAULT_SIZE = (300.0, 150.0)

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_DIMENSION = re.compile(rf"[\s,]*({_NUMBER})(%|[a-zA-Z]*)", re.ASCII)
_PLAIN_NUMBER = re.compile(_NUMBER, re.ASCII)
_HEX = re.compile("#[0-9a-fA-F]{6}")
_RGB = re.compile(r"rgb\((\d{1,3}), ?(\d{1,3}), ?(\d{1,3})\)", re.ASCII)
_CALL = re.compile(r"[\s,]*([\w-]{1,20})\s*\(")
_PARENTHESIS = re.compile(r"""[()]|"[^"]*+"|'[^']*+'""")
_WORD = re.compile(r"\s*+([^\s(]*+)(\(?)")
_URL = re.compile(r"""url\(\s*+("[^"]*"|'[^']*'|[^"')]*+)\s*+\)(.*)""", re.IGNORECASE | re.DOTALL)


def viewport_units(width: float, height: float) -> dict[str, float]:
    sides = {"w": width, "i": width, "h": height, "b": height}
    sides |= {"min": min(width, height), "max": max(width, height)}
    return {f"{x}v{name}": side / 100 for name, side in sides.items() for x in ("", *"sld")}


_PIXELS = {"": 1, "px": 1, "in": 96, "cm": 96 / 2.54, "mm": 9.6 / 2.54, "q": 2.4 / 2.54}
_PIXELS |= {"pt": 96 / 72, "pc": 16}
_PIXELS |= {"rem": 16, **viewport_units(*DEFAULT_SIZE)}  # a document puts in its own sizes
_EMS = {"em": 1, "ex": 0.5, "ch": 0.5}
_DEGREES = {"": 1, "deg": 1, "grad": 0.9, "rad": 180 / math.pi, "turn": 360}


class Length(NamedTuple):
    value: float
    unit: str = ""
    # For a `calc()` that mixes units: its pixels, given what a percentage is of and an em.
    formula: Callable[[float, float], float] | None = None

    def pixels(self, whole: float, em: float) -> float:
        """`whole` is what a percentage is of."""
        if self.formula:
            return self.formula(whole, em)
        if self.unit == "%":
            return bounded(self.value * whole / 100)
        return bounded(self.value * (_PIXELS.get(self.unit) or em * _EMS[self.unit]))


def quantities(percent: Quantity, em: float | None) -> dict[str, Quantity]:
    """What one of each unit is, in a formula."""
    sizes = _PIXELS | ({} if em is None else {name: em * share for name, share in _EMS.items()})
    units = {name: Quantity(size, "px") for name, size in sizes.items()}
    return units | {name: Quantity(size, "deg") for name, size in _DEGREES.items()} | {"%": percent}


@functools.lru_cache(maxsize=1024)
def _calculated(text: str) -> Length | None:
    check_limit(len(text), calc.MAX_FORMULA, "characters in a formula")
    token = tinycss2.parse_one_component_value(text)
    if found := calc.evaluated(token, quantities(Quantity(1, "%"), None)):
        return Length(*found)

    @functools.lru_cache(maxsize=16)
    def formula(whole: float, em: float) -> float:
        found = calc.evaluated(token, quantities(Quantity(whole / 100, "px"), em))
        return found.value if found else 0.0

    sample = calc.evaluated(token, quantities(Quantity(1, "px"), 1))
    is_length = sample and sample.unit == "px"
    return Length(1, "%" if "%" in text else "em", formula) if is_length else None


def dimensions(text: str) -> tuple[list[Length], bool]:
    """The numbers with units at the start of `text`, and whether they are all of it."""
    found, position = [], 0
    while True:
        if match := _DIMENSION.match(text, position):
            found.append(Length(bounded(float(match[1])), match[2].lower()))
            position = match.end()
        elif (match := _CALL.match(text, position)) and match[1].lower() in calc.FUNCTIONS:
            end = _closed(text, match.end())
            if not (end and (given := _calculated(text[match.start(1) : end]))):
                break
            found.append(given)
            position = end
        else:
            break
    return found, not text[position:].strip(" ,\t\r\n")


def lengths(text: str) -> tuple[Length, ...] | None:
    found, is_whole = dimensions(text)
    is_valid = is_whole and all(x.unit in _PIXELS or x.unit in _EMS or x.unit == "%" for x in found)
    return tuple(found) if is_valid else None


@functools.lru_cache(maxsize=1024)
def length(text: str) -> Length | None:
    if _PLAIN_NUMBER.fullmatch(text):
        return Length(bounded(float(text)))
    found = lengths(text)
    return found[0] if found and len(found) == 1 else None


def size(text: str) -> Length | None:
    """A length that is not negative. A formula is clipped to that."""
    if (found := length(text)) and (formula := found.formula):
        return found._replace(formula=lambda whole, em: max(formula(whole, em), 0))
    return found if found and found.value >= 0 else None


def keyword(*words: str) -> Callable[[str], str | None]:
    return lambda text: text.lower() if text.lower() in words else None


def numbers(text: str) -> list[float] | None:
    found, is_whole = dimensions(text)
    return [x.value for x in found] if is_whole and not any(x.unit for x in found) else None


def fraction(text: str) -> float | None:
    """A number or a percentage, within 0..1."""
    found = length(text)
    return max(0, min(found.pixels(1, 0), 1)) if found and found.unit in ("", "%") else None


def angle(text: str) -> float | None:
    found, is_whole = dimensions(text)
    return _radians(found[0]) if is_whole and len(found) == 1 else None


def _radians(given: Length) -> float | None:
    return math.radians(given.value * _DEGREES[given.unit]) if given.unit in _DEGREES else None


@functools.lru_cache(maxsize=1024)
def color(text: str) -> Rgba | str | None:
    """Straight sRGB and alpha, or "currentcolor"."""
    if _HEX.fullmatch(text):  # a large file has many of these
        red, green, blue = bytes.fromhex(text[1:])
        return red / 255, green / 255, blue / 255, 1.0
    if match := _RGB.fullmatch(text):  # or of these
        return *(min(int(level), 255) / 255 for level in match.groups()), 1.0
    # A colour may be followed by an ICC colour for printers, which is ignored.
    text = text.partition(" icc-color")[0][: calc.MAX_FORMULA]
    return colors.parsed(tinycss2.parse_one_component_value(text, skip_comments=True))


def url(text: str) -> tuple[str, str] | None:
    """The address in `url(...)`, and the text after it."""
    match = _URL.match(text)
    return (match[1].strip().strip("\"'"), match[2].strip()) if match else None


def _closed(text: str, position: int) -> int | None:
    """The position after the parenthesis that closes one opened just before `position`."""
    depth = 1
    for match in _PARENTHESIS.finditer(text, position):
        depth += (match[0] == "(") - (match[0] == ")")
        if not depth:
            return match.end()
    return None


def functions(text: str) -> list[tuple[str, str]] | None:
    """Each name and its arguments, in a list such as `a(1) b(2 3)`."""
    found, position = [], 0
    while (match := _CALL.match(text, position)) and (end := _closed(text, match.end())):
        found.append((match[1].lower(), text[match.end() : end - 1]))
        position = end
    return None if text[position:].strip(" ,\t\r\n") else found


def words(text: str) -> list[str]:
    """The parts of `text` between the spaces that are outside parentheses."""
    found, position = [], 0
    while (match := _WORD.match(text, position)) and (match[1] or match[2]):
        position = (_closed(text, match.end()) or len(text)) if match[2] else match.end()
        found.append(text[match.start(1) : position])
    return found


def transform(text: str, box: tuple[float, float] | None = None, em: float = 16) -> Matrix3 | None:
    """A transform list, in SVG's syntax or CSS's. Percentages and ems need the size of a `box`."""
    matrix, steps = IDENTITY, [] if text.lower() == "none" else functions(text)
    for name, arguments in steps or ():
        given, is_whole = dimensions(arguments)
        numbers = [_argument(name, i, x, box, em) for i, x in enumerate(given)]
        known = [number for number in numbers if number is not None]
        if (
            not is_whole
            or len(known) < len(given)
            or (step := transform_function(name, known)) is None
        ):
            return None
        matrix = step if matrix is IDENTITY else composed(matrix, step)
    return None if steps is None else matrix


def _argument(
    name: str, index: int, given: Length, box: tuple[float, float] | None, em: float
) -> float | None:
    is_turn = name.startswith("rotate") and index == (3 if name == "rotate3d" else 0)
    if is_turn or name.startswith("skew"):
        return _radians(given)
    if given.unit in _PIXELS:
        return given.value * _PIXELS[given.unit]
    if name.startswith("scale") and given.unit == "%":
        return given.value / 100
    if box and name.startswith("translate") and (given.unit == "%" or given.unit in _EMS):
        return given.pixels(box[index > 0 or name == "translatey"], em)
    return None


def view_box(text: str | None) -> Rect | None:
    match numbers(text or ""):
        case [x, y, width, height] if width > 0 and height > 0:
            return x, y, width, height
    return None
