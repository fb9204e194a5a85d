"""Characters, and the spans that style them. `text` elements and HTML labels share these."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

from arraygfx.raster._fonts.font import Metrics
from arraygfx.raster._svg.css.style import CssStyle
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.source import XML, XmlNode
from arraygfx.raster._svg.text.fonts import FontStack, library_of
from arraygfx.raster._svg.values import bounded

# Much of layout visits each span around a character. Real text has one or two.
_MAX_STEPS = 1_000_000
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)} | {32: 0x3000}


class Decoration(NamedTuple):
    line: str
    painter: Scope  # of the element that declares it


@dataclasses.dataclass(eq=False)
class Span:
    """An element that holds text."""

    node: XmlNode
    scope: Scope
    parent: "Span | None" = None
    rise: float = 0  # of its alphabetic baseline, above the line's
    decorations: tuple[Decoration, ...] = ()

    @property
    def style(self) -> CssStyle:
        return self.scope.style

    @functools.cached_property
    def lineage(self) -> tuple["Span", ...]:
        """From the outermost span to this one."""
        return (*(self.parent.lineage if self.parent else ()), self)

    @functools.cached_property
    def fonts(self) -> FontStack:
        return library_of(self.scope).stack(self.style)

    @functools.cached_property
    def metrics(self) -> Metrics:
        """In user units."""
        size = self.size_in(self.fonts.metrics)
        return Metrics(*(size * length for length in self.fonts.metrics))

    @functools.cached_property
    def language(self) -> str:
        nodes = self.node, *self.node.iterancestors()
        tag = next(filter(None, (x.get(f"{{{XML}}}lang") or x.get("lang") for x in nodes)), "")
        return tag[:35] if tag.isascii() else ""  # 35 is the longest that BCP 47 asks to keep

    def spend(self, steps: int) -> None:
        self.scope.loading.spend(steps, _MAX_STEPS, "steps through its nested spans of text")

    def size_in(self, font: Metrics) -> float:
        """The height of an em, which `font-size-adjust` makes depend on the font."""
        size, aspect = self.style["font-size"], self.style["font-size-adjust"]
        is_adjusted = aspect != "none" and font.x_height > 0
        return bounded(size * aspect / font.x_height) if is_adjusted else size

    def decorate(self, outer: Sequence[Decoration], lines: frozenset[str], painter: Scope) -> None:
        """Takes the `outer` decorations, and adds `lines`, which replace those alike."""
        own = (Decoration(line, painter) for line in sorted(lines - {"blink"}))
        self.decorations = (*(x for x in outer if x.line not in lines), *own)


@dataclasses.dataclass(eq=False)
class Character:
    letter: str
    span: Span
    given: dict[str, float] = dataclasses.field(default_factory=dict)  # x, y, dx, dy and rotate
    width: float | None = None  # if it only holds a place, as for a box within a label's line


def append_text(words: str | None, span: Span, characters: list[Character]) -> None:
    """Appends `words`, with `text-transform` applied and white space collapsed."""
    collapses = collapses_spaces(span)
    for letter in words or "":
        before = characters[-1].letter if characters else "\n"
        if letter == " " and collapses and before in " \n":
            continue
        for written in _transformed(letter, before, span.style["text-transform"]):
            characters.append(Character(written, span))


def collapses_spaces(span: Span) -> bool:
    return span.style["white-space-collapse"] in ("collapse", "preserve-breaks")


def _transformed(letter: str, before: str, how: str) -> str:
    match how:
        case "uppercase":
            return letter.upper()
        case "lowercase":
            return letter.lower()
        case "capitalize" if not (before.isalnum() or before in "'\u2019_"):
            return letter.title()
        case "full-width":
            return letter.translate(_FULL_WIDTH)
    return letter
