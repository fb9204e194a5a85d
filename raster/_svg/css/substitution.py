"""Custom properties, and the parts of a value that depend on its element, such as `var()`."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import tinycss2

from arraygfx.raster._svg import calc, values
from arraygfx.raster._svg.calc import Quantity, Token
from arraygfx.raster._svg.limits import MAX_DEPTH, check_limit

# The custom properties that an element and its ancestors declare, from the nearest.
Variables = tuple[dict[str, str | None], ...]

# Variables can double a value at each step. These bound one value, and a document's long ones.
_MAX_VALUE, _MAX_EXPANDED, _SHORT = 1 << 16, 1 << 19, 64
# A step, such as a variable or two characters of a formula, takes a few microseconds.
_MAX_STEPS = 1_000_000

_VIEWPORT_UNIT = r"[sld]?v(?:w|h|i|b|min|max)"
_CALL = rf"(?<![\w-])(?:light-dark|{'|'.join(sorted(calc.FUNCTIONS))})\("
_FOLDABLE = re.compile(rf"{_CALL}|\d(?:rem|{_VIEWPORT_UNIT})\b", re.IGNORECASE)
_VARIABLE = re.compile(r"(?<![\w-])var\(", re.IGNORECASE)


@dataclasses.dataclass
class Environment:
    """What the styles of one document share."""

    viewport: tuple[float, float] = values.DEFAULT_SIZE
    rem: float = 16.0
    steps: int = 0
    expanded: int = 0
    seen: set[str] = dataclasses.field(default_factory=set)
    folded: dict[Any, str] = dataclasses.field(default_factory=dict)

    def unit(self, name: str) -> float | None:
        return _units(self.viewport, self.rem).get(name)

    def step(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            check_limit(self.steps, _MAX_STEPS, "steps to resolve its styles")

    def spend(self, text: str) -> None:
        self.step(len(text) >> 10)
        if len(text) > _SHORT and text not in self.seen:
            self.seen.add(text)
            self.expanded += len(text)
            check_limit(self.expanded, _MAX_EXPANDED, "characters of expanded variables")


@functools.lru_cache(maxsize=16)
def _units(viewport: tuple[float, float], rem: float) -> dict[str, float]:
    return values.viewport_units(*viewport) | {"rem": rem}


@functools.lru_cache(maxsize=1024)
def _is_foldable(text: str) -> bool:
    return text[:1] != "#" and bool(_FOLDABLE.search(text))


@functools.lru_cache(maxsize=1024)
def has_variable(text: str) -> bool:
    return bool(_VARIABLE.search(text))


def needs_style(text: str) -> bool:
    return has_variable(text) or _is_foldable(text)


def substituted(text: str, style: dict[str, Any], *, ems: bool = True) -> str | None:
    """`text` with `var()`, `light-dark()`, `calc()`, `rem` and viewport units replaced.

    It is None if a variable is missing. A formula that mixes percentages with lengths, or that has
    ems if not `ems`, is left for `values.length`.
    """
    environment = style["environment"]
    environment.step(1 + len(text) // 8)
    if has_variable(text):
        if (
            expanded := _filled(
                _template(text), functools.partial(_inherited, style["variables"]), environment
            )
        ) is None:
            return None
        text = expanded
    if not _is_foldable(text):
        return text
    em = style["font-size"] if ems else None
    if (key := (text, style["color-scheme"], environment.rem, em)) not in environment.folded:
        check_limit(len(text), calc.MAX_FORMULA, "characters in a formula")
        environment.step(len(text) // 2)
        environment.folded[key] = _folded(*key, environment.viewport)
    return environment.folded[key]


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
    environment.step(1 + len(template) // 8)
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


def _inherited(levels: Variables, name: str) -> str | None:
    for level in levels:
        if name in level:
            return level[name]
    return None


def variables(declared: dict[str, str], parent: dict[str, Any]) -> Variables:
    """An element's custom properties. Those in a cycle, or with a missing variable, are None."""
    own: dict[str, str | None] = {}
    inherited, pending, cyclic = parent["variables"], list[str](), set[str]()

    def lookup(name: str) -> str | None:
        text = declared.get(name, "inherit")
        if name in own:
            return own[name]
        if text.lower() in ("inherit", "unset", "revert"):
            return _inherited(inherited, name)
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

    parent["environment"].step(len(declared))
    for name in declared:
        lookup(name)
    return own, *inherited


def _folded(
    text: str, scheme: str, rem: float, em: float | None, viewport: tuple[float, float]
) -> str:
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
