"""The conditions of `@media` and `@supports`. Each is True, False, or None if not understood."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence

import tinycss2

from arraygfx.raster._svg import values
from arraygfx.raster._svg.calc import Token, significant, split
from arraygfx.raster._svg.css.style import is_supported

Truth = bool | None

# The picture is shown on an ordinary desktop screen, by a user with no preferences.
_KEYWORDS = {
    "prefers-color-scheme": "light",
    "color-gamut": "srgb",
    "dynamic-range": "standard",
    **dict.fromkeys(("hover", "any-hover"), "hover"),
    **dict.fromkeys(("pointer", "any-pointer"), "fine"),
    **dict.fromkeys(("forced-colors", "inverted-colors", "scripting"), "none"),
    **dict.fromkeys(
        (f"prefers-{x}" for x in ("contrast", "reduced-motion", "reduced-transparency")),
        "no-preference",
    ),
}
_NUMBERS = {"color": 8, "monochrome": 0, "grid": 0, "resolution": 1, "device-pixel-ratio": 1}
_RESOLUTIONS = {"": 1, "x": 1, "dppx": 1, "dpi": 1 / 96, "dpcm": 2.54 / 96}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}
_PLAIN = re.compile(r"(?:-webkit-)?(min-|max-)?([\w-]+)\s*:(.*)", re.DOTALL)


def _any(truths: Iterable[Truth]) -> Truth:
    found = set(truths)
    return True if True in found else None if None in found else False


def _not(truth: Truth) -> Truth:
    return None if truth is None else not truth


def _all(truths: Iterable[Truth]) -> Truth:
    return _not(_any(map(_not, truths)))


def _word(token: Token) -> str:
    return str(token.lower_value) if token.type == "ident" else ""


def _condition(tokens: Sequence[Token], test: Callable[[Token], Truth]) -> Truth:
    def operand(token: Token) -> Truth:
        inner = significant(token.content) if token.type == "() block" else []
        is_nested = inner and (
            inner[0].type in ("() block", "function") or _word(inner[0]) == "not"
        )
        return _condition(inner, test) if is_nested else test(token)

    if tokens and _word(tokens[0]) == "not":
        return _not(_condition(tokens[1:], test))
    joints = set(map(_word, tokens[1::2]))
    if len(tokens) % 2 == 0 or joints not in (set(), {"and"}, {"or"}):
        return False
    return (_any if joints == {"or"} else _all)(map(operand, tokens[::2]))


def media(tokens: Sequence[Token], viewport: tuple[float, float]) -> Truth:
    def test(token: Token) -> Truth:
        if token.type != "() block":
            return _word(token) in ("all", "screen")
        return _feature(tinycss2.serialize(token.content).strip().lower(), *viewport)

    queries = split([x for x in significant(tokens) if _word(x) != "only"])
    return queries == [[]] or _any(_condition(query, test) for query in queries)


def _feature(text: str, width: float, height: float) -> Truth:
    keywords = _KEYWORDS | {"orientation": "portrait" if height >= width else "landscape"}
    numbers = _NUMBERS | {"width": width, "height": height, "aspect-ratio": width / height}
    if text in keywords:
        return keywords[text] not in ("none", "no-preference")
    if text in numbers:
        return bool(numbers[text])
    if match := _PLAIN.fullmatch(text):
        if match[2] in keywords:
            return keywords[match[2]] == match[3].strip()
        text = match[2] + {"min-": ">=", "max-": "<=", None: "="}[match[1]] + match[3]
    parts = [part.strip() for part in re.split("([<>]=?|=)", text)]
    sides = [numbers.get(part, _number(part)) for part in parts[::2]]
    known = [side for side in sides if side is not None]
    if len(known) < max(len(sides), 2):
        return None
    return all(_COMPARISONS[x](*known[i : i + 2]) for i, x in enumerate(parts[1::2]))


def _number(text: str) -> float | None:
    """A length in pixels, a ratio, or a resolution."""
    match values.dimensions(text.replace("/", " ")):
        case [given], True if given.unit in _RESOLUTIONS:
            return given.value * _RESOLUTIONS[given.unit]
        case [above, below], True if below.value:
            return above.value / below.value
    length = values.length(text)
    return length and length.pixels(0, 16)


def supports(tokens: Sequence[Token]) -> Truth:
    def test(token: Token) -> Truth:
        if token.type != "() block":
            return None
        name, _, text = tinycss2.serialize(token.content).partition(":")
        return is_supported(name.strip().lower(), text.strip())

    return _condition(significant(tokens), test)
