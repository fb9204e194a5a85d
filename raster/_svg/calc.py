"""CSS's math functions, such as `calc()` and `clamp()` (CSS Values 4, section 10)."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from arraygfx.raster._svg.limits import MAX_NUMBER, check_limit

Token = Any  # one of tinycss2's component values

# Browsers allow 100 levels; a formula is evaluated for each element, so it must stay short.
MAX_FORMULA, _MAX_LEVELS = 2000, 100


class Quantity(NamedTuple):
    value: float
    unit: str = ""  # "px", "deg", "%", or "" for a number


_CONSTANTS = {"pi": math.pi, "e": math.e, "infinity": math.inf, "-infinity": -math.inf}
# These take quantities of one unit, and give that unit.
_OF_ANY_UNIT: dict[str, Callable[..., float]] = {
    "calc": lambda x: x,
    "min": lambda *x: min(x),
    "max": lambda *x: max(x),
    "clamp": lambda low, x, high: max(low, min(x, high)),
    "abs": abs,
    "hypot": math.hypot,
    "mod": lambda x, step: x % step,
    "rem": math.fmod,
}
_OF_NUMBERS: dict[str, Callable[..., float]] = {
    name: getattr(math, name) for name in ("sin", "cos", "tan", "sqrt", "pow", "exp", "log")
}
FUNCTIONS = {*_OF_ANY_UNIT, *_OF_NUMBERS}


def significant(tokens: Sequence[Token]) -> list[Token]:
    return [token for token in tokens if token.type not in ("whitespace", "comment")]


def split(tokens: Sequence[Token], separator: str = ",") -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def evaluated(function: Token, units: Mapping[str, Quantity]) -> Quantity | None:
    """A function's value, or None if it is invalid or has a unit that is not in `units`."""
    try:
        value, unit = _term(function, units, 0)
    except (ArithmeticError, LookupError, TypeError, ValueError):
        check_limit(_levels(function), _MAX_LEVELS, "levels of nesting in a formula")
        return None
    return Quantity(0 if math.isnan(value) else max(-MAX_NUMBER, min(value, MAX_NUMBER)), unit)


def _levels(token: Token) -> int:
    inner = getattr(token, "arguments", None) or getattr(token, "content", ())
    return 1 + max(map(_levels, inner)) if inner else 0


def _term(token: Token, units: Mapping[str, Quantity], level: int) -> Quantity:
    if level > _MAX_LEVELS:
        raise ValueError
    if token.type == "number":
        return Quantity(float(token.value))
    if token.type in ("dimension", "percentage"):
        scale, unit = units[getattr(token, "lower_unit", "%")]
        return Quantity(token.value * scale, unit)
    if token.type == "ident":
        return Quantity(_CONSTANTS[token.lower_value])
    if token.type == "() block":
        return _sum(token.content, units, level)
    if token.type != "function":
        raise ValueError
    given = [_sum(part, units, level) for part in split(token.arguments)]
    if token.lower_name in _OF_ANY_UNIT:
        return Quantity(_OF_ANY_UNIT[token.lower_name](*(x.value for x in given)), _unit(given))
    convert = {"": float, "deg": math.radians}[_unit(given)]
    return Quantity(_OF_NUMBERS[token.lower_name](*(convert(x.value) for x in given)))


def _unit(terms: Sequence[Quantity]) -> str:
    (unit,) = {term.unit for term in terms}
    return unit


def _sum(tokens: Sequence[Token], units: Mapping[str, Quantity], level: int) -> Quantity:
    terms: list[Quantity] = []
    for operator, token in _operations(significant(tokens)):
        value, unit = _term(token, units, level + 1)
        if operator in "+-":
            terms.append(Quantity(-value if operator == "-" else value, unit))
            continue
        left = terms.pop()
        if operator == "*" and not (left.unit and unit):
            terms.append(Quantity(left.value * value, left.unit or unit))
        elif operator == "/" and unit in ("", left.unit):
            ratio = left.value / value if value else left.value * math.inf
            terms.append(Quantity(ratio, "" if unit else left.unit))
        else:
            raise ValueError
    return Quantity(sum(term.value for term in terms), _unit(terms))


def _operations(tokens: list[Token]) -> Iterator[tuple[str, Token]]:
    operators = [token.value if token.type == "literal" else "?" for token in tokens[1::2]]
    return zip(["+", *operators], tokens[::2], strict=True)
