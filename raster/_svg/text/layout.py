"""`text` and `tspan`: lays out characters, and turns them into glyphs."""

import dataclasses
import functools
import itertools
import math
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from arraygfx._paths.contours import Contour
from arraygfx.raster._pictures.text import Font, Glyph, read_font, shaped
from arraygfx.raster._svg import values as _values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.geometry import Geometry
from arraygfx.raster._svg.limits import MAX_NUMBER
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.shapes import shape
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.text import fonts as _fonts

_LISTS = ("x", "y", "dx", "dy", "rotate")
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}
# How far each baseline is above the alphabetic one, in ems of a typical font.
_BASELINES = {"central": 0.35, "middle": 0.27, "hanging": 0.72, "mathematical": 0.45}
_BASELINES |= {"text-before-edge": 0.92, "text-top": 0.92}
_BASELINES |= {"text-after-edge": -0.23, "ideographic": -0.23}
_SHIFTS = {"sub": _values.Length(-0.2, "em"), "super": _values.Length(0.35, "em")}


@dataclasses.dataclass
class _Character:
    letter: str
    span: Scope
    rise: float
    given: dict[str, float] = dataclasses.field(default_factory=dict)  # from `_LISTS`


class _PlacedGlyph(NamedTuple):
    span: Scope
    cell: np.ndarray
    points: np.ndarray
    contours: list[Contour]


def text(node: XmlNode, scope: Scope) -> Fragment:
    characters: list[_Character] = []
    _collect(node, scope, 0, characters)
    while characters and characters[-1].letter == " " and not _keeps_spaces(characters[-1].span):
        characters.pop()
    starts = [i for i, c in enumerate(characters) if not i or c.given.keys() & {"x", "y"}]
    pen, placed = np.zeros(2), []
    try:
        for start, end in itertools.pairwise([*starts, len(characters)]):
            placed += _chunk(characters[start:end], pen)
    except ImportError as error:
        scope.loading.report(f"its text is not drawn: {error}")
        return Fragment()
    # Text's extent is that of its letters' cells.
    cells = np.reshape([glyph.cell for glyph in placed], (-1, 2))

    def extent(matrix: _values.Matrix3) -> np.ndarray:
        return cells @ matrix[:2, :2].T + matrix[:2, 2]

    parts = []
    for _, run in itertools.groupby(placed, lambda glyph: id(glyph.span)):
        (span, *_), _, points, contours = zip(*run, strict=True)
        clipped = np.clip(np.concatenate(points), -MAX_NUMBER, MAX_NUMBER)
        outline = Geometry(clipped, tuple(itertools.chain(*contours)))
        style = span.style | {"fill-rule": "nonzero", "clip-rule": "nonzero"}
        inner = span._replace(style=style)
        part = shape(outline, inner, unit=extent) if outline.contours else Fragment()
        is_faded = span is not scope and style["opacity"] < 1
        parts.append(part.grouped(opacity=style["opacity"]) if is_faded else part)
    return combined(parts)._replace(extent=extent)


def _keeps_spaces(span: Scope) -> bool:
    return bool(span.style["white-space"].startswith("pre"))


def _collect(node: XmlNode, span: Scope, rise: float, characters: list[_Character]) -> None:
    style, first = span.style, len(characters)
    shift = _SHIFTS.get(style["baseline-shift"]) or _values.length(style["baseline-shift"])
    if shift and tag_of(node) != "text":
        rise += shift.pixels(style["font-size"], style["font-size"])
    if node.get("textLength"):
        span.loading.unsupported("the attribute textLength")

    def add(words: str | None) -> None:
        for letter in (words or "").translate({9: 32, 10: 32, 13: 32}):
            follows_space = not characters or characters[-1].letter == " "
            if letter != " " or not follows_space or _keeps_spaces(span):
                characters.append(_Character(letter, span, rise))

    add(node.text)
    for child in node:
        if tag_of(child) in ("tspan", "a"):
            inner = span.entered(child, style=span.styled(child))
            if inner.style["display"] != "none":
                _collect(child, inner, rise, characters)
        elif tag_of(child) in ("textPath", "tref", "altGlyph"):
            span.loading.unsupported(f"the element {tag_of(child)}")
        add(child.tail)
    for name in _LISTS:
        values = [span.pixels(x, name) for x in _values.lengths(node.get(name, "")) or ()]
        values = (_values.numbers(node.get(name, "")) or []) if name == "rotate" else values
        rest = itertools.repeat(values[-1]) if values and name == "rotate" else ()
        given = itertools.chain(values, rest)
        for character, value in zip(characters[first:], given, strict=False):
            character.given.setdefault(name, value)


def _chunk(characters: list[_Character], pen: np.ndarray) -> list[_PlacedGlyph]:
    """Lays out one text chunk, from an absolute position to the next, and advances `pen`."""
    first, placed = characters[0], []
    pen[:] = first.given.get("x", pen[0]), first.given.get("y", pen[1])
    start = pen[0] + first.given.get("dx", 0)
    for character, glyphs, font in _clusters(characters):
        span, given, style = character.span, character.given, character.span.style
        pen += given.get("dx", 0), given.get("dy", 0)
        size, along = style["font-size"], 0.0
        turn = size * _values.rotation(math.radians(given.get("rotate", 0)))[:2, :2].T
        origin = pen + (0, size * _BASELINES.get(style["dominant-baseline"], 0) - character.rise)
        for glyph in glyphs:
            cell = np.column_stack([(0, glyph.advance), font.rows])
            cell, points = (origin + (x + (along, 0)) @ turn for x in (cell, glyph.points))
            placed.append(_PlacedGlyph(span, cell, points, glyph.contours))
            along += glyph.advance
        # Arabic letters are joined, so they take no spacing.
        spaces = ["letter-spacing"] * (unicodedata.bidirectional(character.letter) != "AL")
        spaces += ["word-spacing"] * (character.letter == " ")
        pen[0] += along * size + sum(style[name].pixels(size, size) for name in spaces)
    fraction = _ANCHORS[first.span.style["text-anchor"]]
    back = (pen[0] - start) * (1 - fraction if first.span.style["direction"] == "rtl" else fraction)
    pen[0] -= back
    return [x._replace(cell=x.cell - (back, 0), points=x.points - (back, 0)) for x in placed]


def _clusters(characters: list[_Character]) -> Iterator[tuple[_Character, list[Glyph], Font]]:
    """Each character that starts a cluster, with its glyphs and font, from left to right."""
    fonts = [_font_for(character) for character in characters]
    for font, run in itertools.groupby(zip(fonts, characters, strict=True), lambda pair: pair[0]):
        if font is None:
            continue
        own = [character for _, character in run]
        style, line = own[0].span.style, "".join(character.letter for character in own)
        kern, liga = style["font-kerning"] != "none", not style["letter-spacing"].value
        glyphs = shaped(font, line, style["direction"], {"kern": kern, "liga": liga})
        for cluster, parts in itertools.groupby(glyphs, lambda glyph: glyph.cluster):
            yield own[cluster], list(parts), font


def _font_for(character: _Character) -> Font | None:
    """The best font that has the character, or else the best font."""
    span, known = character.span, character.span.document.cache
    key = "fonts", *(span.style[f"font-{name}"] for name in ("family", "weight", "style"))
    if "faces" not in known:
        known["faces"] = _fonts.available(span.loading.fonts)
        known["read"] = functools.cache(read_font)
    if key not in known:
        known[key], is_met = _fonts.ranked(known["faces"], span.style)
        if not is_met or not known[key]:
            span.loading.report(f"the font {key[1]!r:.60} is not installed; give it by fonts=")
    fonts = (known["read"](face.file) for face in known[key])
    found = next((font for font in fonts if font.has(character.letter)), None)
    if found is None and known[key]:
        span.loading.report("no font has a glyph for some of its text")
        return known["read"](known[key][0].file)
    return found
