"""Custom properties, and the parts of a value that depend on its element, such as `var()`."""

import collections
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import tinycss2

from arraygfx.raster._svg import calc, values
from arraygfx.raster._svg.calc import Quantity, Token
from arraygfx.raster._svg.limits import MAX_DEPTH, check_limit

# Variables can double a value at each step. These bound one value, and a document's long ones.
_MAX_VALUE, _MAX_EXPANDED, _SHORT = 1 << 16, 1 << 19, 64
# Four for each element of the largest file.
_MAX_SUBSTITUTIONS = 1_000_000

_VIEWPORT_UNIT = r"[sld]?v(?:w|h|i|b|min|max)"
_CALL = rf"(?<![\w-])(?:light-dark|{'|'.join(sorted(calc.FUNCTIONS))})\("
_FOLDABLE = re.compile(rf"{_CALL}|\d(?:rem|{_VIEWPORT_UNIT})\b", re.IGNORECASE)
_VARIABLE = re.compile(r"(?<![\w-])var\(", re.IGNORECASE)


@dataclasses.dataclass
class Environment:
    """What the styles of one document share."""

    viewport: tuple[float, float] = values.DEFAULT_SIZE
    rem: float = 16.0
    substitutions: int = 0
    expanded: int = 0
    seen: set[str] = dataclasses.field(default_factory=set)

    def unit(self, name: str) -> float | None:
        return _units(self.viewport, self.rem).get(name)

    def spend(self, text: str) -> None:
        if len(text) > _SHORT and text not in self.seen:
            self.seen.add(text)
            self.expanded += len(text)
            check_limit(self.expanded, _MAX_EXPANDED, "characters of expanded variables")


@functools.lru_cache(maxsize=16)
def _units(viewport: tuple[float, float], rem: float) -> dict[str, float]:
    return values.viewport_units(*viewport) | {"rem": rem}


def has_variable(text: str) -> bool:
    return bool(_VARIABLE.search(text))


def needs_style(text: str) -> bool:
    return bool(_VARIABLE.search(text) or _FOLDABLE.search(text))


def substituted(text: str, style: dict[str, Any], *, ems: bool = True) -> str | None:
    """`text` with `var()`, `light-dark()`, `calc()`, `rem` and viewport units replaced.

    It is None if a variable is missing. A formula that mixes percentages with lengths, or that has
    ems if not `ems`, is left for `values.length`.
    """
    environment = style["environment"]
    if has_variable(text):
        if (expanded := _filled(_template(text), style["variables"].get, environment)) is None:
            return None
        text = expanded
    if not _FOLDABLE.search(text):
        return text
    em = style["font-size"] if ems else None
    return _folded(text, style["color-scheme"], environment.viewport, environment.rem, em)


class _Variable(NamedTuple):
    name: str
    fallback: "_Template | None"


_Template = tuple[str | _Variable, ...]


@functools.lru_cache(maxsize=4096)
def _template(text: str) -> _Template:
    check_limit(len(text), _MAX_VALUE, "characters in a value with variables")
    return tuple(_pieces(tinycss2.parse_component_value_list(text, skip_comments=True)))


def _pieces(tokens: Sequence[Token]) -> Iterator[str | _Variable]:
    for token in tokens:
        if token.type == "function" and token.lower_name == "var":
            name, *rest = calc.split(token.arguments)
            fallback = tuple(_pieces(token.arguments[len(name) + 1 :])) if rest else None
            # The spaces keep a value from joining its neighbours, as in `var(--a)px`.
            yield from (" ", _Variable(tinycss2.serialize(name).strip(), fallback), " ")
        elif token.type == "function":
            yield from (f"{token.name}(", *_pieces(token.arguments), ")")
        elif token.type == "() block":
            yield from ("(", *_pieces(token.content), ")")
        else:
            yield "?" if token.type == "error" else token.serialize()


def _filled(
    template: _Template, lookup: Callable[[str], str | None], environment: Environment
) -> str | None:
    parts, length = [], 0
    environment.substitutions += 1 + len(template) // 16
    check_limit(environment.substitutions, _MAX_SUBSTITUTIONS, "substitutions of variables")
    for piece in template:
        value = piece if isinstance(piece, str) else lookup(piece.name)
        if value is None and isinstance(piece, _Variable) and piece.fallback is not None:
            value = _filled(piece.fallback, lookup, environment)
        if value is None:
            return None
        parts.append(value)
        length += len(value)
        if length > _MAX_VALUE:
            check_limit(length, _MAX_VALUE, "characters in a value with variables")
    environment.spend(text := "".join(parts).strip())
    return text


def variables(declared: dict[str, str], parent: dict[str, Any]) -> Any:
    """An element's custom properties. Those in a cycle, or with a missing variable, are None."""
    own: dict[str, str | None] = {}
    inherited, pending, cyclic = parent["variables"], list[str](), set[str]()

    def lookup(name: str) -> str | None:
        text = declared.get(name, "inherit")
        if name in own:
            return own[name]
        if text.lower() in ("inherit", "unset", "revert"):
            return inherited.get(name)
        if name in pending:
            cyclic.update(pending[pending.index(name) :])
            return None
        check_limit(len(pending), MAX_DEPTH, "levels of nesting in variables")
        pending.append(name)
        template = _template(text) if has_variable(text) else None
        value = _filled(template, lookup, parent["environment"]) if template else text
        pending.pop()
        own[name] = None if name in cyclic or text.lower() == "initial" else value
        return own[name]

    for name in declared:
        lookup(name)
    return collections.ChainMap(own, *getattr(inherited, "maps", ()))


@functools.lru_cache(maxsize=4096)
def _folded(
    text: str, scheme: str, viewport: tuple[float, float], rem: float, em: float | None
) -> str:
    check_limit(len(text), calc.MAX_FORMULA, "characters in a formula")
    relative = _units(viewport, rem)
    units = values.quantities(Quantity(1, "%"), em)
    units |= {name: Quantity(size, "px") for name, size in relative.items()}

    def written(token: Token) -> str:
        if token.type == "dimension" and token.lower_unit in relative:
            return f"{values.bounded(token.value * relative[token.lower_unit])!r}px"
        if token.type == "() block":
            return f"({joined(token.content)})"
        if token.type != "function":
            return "?" if token.type == "error" else str(token.serialize())
        if token.lower_name == "light-dark" and len(pair := calc.split(token.arguments)) == 2:
            return joined(pair[scheme == "dark"])
        if token.lower_name in calc.FUNCTIONS and (found := calc.evaluated(token, units)):
            return f"{found.value:.15g}{found.unit}"
        return f"{token.name}({joined(token.arguments)})"

    def joined(tokens: Sequence[Token]) -> str:
        return "".join(map(written, tokens)).strip()

    return joined(tinycss2.parse_component_value_list(text, skip_comments=True))
