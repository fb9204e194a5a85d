"""Reads a `text` element: its characters, their spans, and the positions given for them."""

import itertools
from typing import NamedTuple

from arraygfx.raster._svg import values
from arraygfx.raster._svg.conditional import applies
from arraygfx.raster._svg.css.text_properties import LINES_IN_EFFECT
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import MAX_TEXT
from arraygfx.raster._svg.source import XmlNode, href, tag_of
from arraygfx.raster._svg.text.spans import Character, Span, append_text, collapses_spaces

_LISTS = ("x", "y", "dx", "dy", "rotate")
_AS_SPACES = str.maketrans("\t\n\r", "   ")
# Browsers draw an altGlyph's own characters.
_SPANS = ("tspan", "a", "textPath", "tref", "altGlyph")
_HOLDING_TEXT = *_SPANS, *"text desc title metadata g defs svg switch symbol".split()
_VERTICAL = ("tb", "tb-rl", "vertical-rl", "vertical-lr", "sideways-rl", "sideways-lr")


class Content(NamedTuple):
    characters: list[Character]
    ranges: dict[Span, range]  # each span's characters; inner spans come first
    is_vertical: bool


def content_of(node: XmlNode, scope: Scope) -> Content:
    content = Content([], {}, scope.style["writing-mode"] in _VERTICAL)
    root = Span(node, scope)
    root.decorate((), scope.style.get(LINES_IN_EFFECT, frozenset()), scope)
    _collect(root, content)
    characters = content.characters
    while characters and characters[-1].letter == " " and collapses_spaces(characters[-1].span):
        characters.pop()
    for span, own in content.ranges.items():
        if tag_of(span.node) != "textPath":
            _give_positions(span, characters, own)
        if own:
            span.rise = _shift(span) - _baseline_height(span, content.is_vertical)
    return content


def _collect(span: Span, content: Content) -> None:
    node, scope, first = span.node, span.scope, len(content.characters)

    def add(words: str | None) -> None:
        append_text(words and words.translate(_AS_SPACES), span, content.characters)

    if tag_of(node) == "tref":
        add(_referenced_text(node, scope))
    else:
        add(node.text)
        for child in node:
            if _is_span(child, span) and (style := scope.styled(child))["display"] != "none":
                inner = Span(child, scope.entered(child, style=style), span)
                inner.decorate(span.decorations, style["text-decoration-line"], inner.scope)
                _collect(inner, content)
            add(child.tail)
    span.spend((len(content.characters) - first + len(span.lineage)) * bool(span.parent))
    content.ranges[span] = range(first, len(content.characters))


def _is_span(node: XmlNode, parent: Span) -> bool:
    is_nested = any(tag_of(x.node) != "a" for x in parent.lineage[1:])
    return (
        tag_of(node) in _SPANS and applies(node) and not (tag_of(node) == "textPath" and is_nested)
    )


def _referenced_text(node: XmlNode, scope: Scope) -> str:
    if (target := scope.document.find(href(node), *_HOLDING_TEXT)) is None:
        return ""
    words = "".join(target.itertext())
    visited = len(words) + int(target.xpath("count(.//*)"))
    scope.loading.spend(visited, MAX_TEXT, "characters of text in `tref`s")
    return words


def _give_positions(span: Span, characters: list[Character], own: range) -> None:
    for name in _LISTS:
        if not (text := span.node.get(name)):
            continue
        if name == "rotate":
            numbers = values.numbers(text) or []
            numbers += numbers[-1:] * (len(own) - len(numbers))
        else:
            numbers = [span.scope.pixels(x, name) for x in values.lengths(text) or ()]
        given = characters[own.start : min(own.stop, own.start + len(numbers))]
        for character, number in zip(given, numbers, strict=False):
            character.given.setdefault(name, number)


def _shift(span: Span) -> float:
    """How far `baseline-shift` raises a span, with the shifts of those around it."""
    total = 0.0
    for own in span.lineage[1:]:
        shift, size = own.style["baseline-shift"], own.style["font-size"]
        if shift in ("sub", "super"):
            total += own.metrics.superscript if shift == "super" else -own.metrics.subscript
        elif shift != "baseline":
            total += shift.pixels(size, size)
    return total


def _baseline_height(span: Span, is_vertical: bool) -> float:
    """How far the baseline that a span is aligned by lies above its alphabetic one.

    Few fonts state these, so browsers derive them from the ascent and descent.
    """
    names = (x.style["alignment-baseline"] for x in span.lineage[:0:-1] or [span])
    given = (x for x in names if x not in ("auto", "baseline"))
    name = next(itertools.chain(given, [span.style["dominant-baseline"]]))
    if name in ("auto", "use-script", "reset-size"):
        is_central = is_vertical and not span.style["writing-mode"].startswith("sideways")
        name = "central" if is_central else "alphabetic"
    if name == "alphabetic":
        return 0
    ascent, descent = span.metrics.ascent, span.metrics.descent
    heights = {"central": (ascent - descent) / 2, "middle": span.metrics.x_height / 2}
    heights |= {"hanging": 0.8 * ascent, "mathematical": 0.5 * ascent}
    heights |= dict.fromkeys(("before-edge", "text-before-edge", "text-top"), ascent)
    return heights.get(name, -descent)
