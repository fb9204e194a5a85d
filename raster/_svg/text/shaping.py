"""Shapes a line of characters into clusters of glyphs, in the order that they are seen."""

import dataclasses
import itertools
import operator
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from fontTools.unicodedata import script

from arraygfx.raster._fonts.font import Glyph
from arraygfx.raster._pictures.bidi import TextRun, runs_of
from arraygfx.raster._svg.css.font_features import VARIANTS, Settings
from arraygfx.raster._svg.text.fonts import Choice, library_of
from arraygfx.raster._svg.text.spans import Character, Span

# The controls that `unicode-bidi` stands for: before left-to-right text, right-to-left, and after.
_CONTROLS = {
    "normal": ("", "", ""),
    "embed": ("\u202a", "\u202b", "\u202c"),
    "bidi-override": ("\u202d", "\u202e", "\u202c"),
    "isolate": ("\u2066", "\u2067", "\u2069"),
    "isolate-override": ("\u2068\u202d", "\u2068\u202e", "\u202c\u2069"),
    "plaintext": ("\u2068", "\u2068", "\u2069"),
}
# Their letters are joined, so they take no letter spacing.
_CURSIVE = {"Arab", "Syrc", "Mong", "Nkoo", "Mand", "Phag", "Rohg"}
_WORD_SEPARATORS = " \xa0\u1361\U00010100\U00010101\U0001039f\U0001091f"
# Joiners, skin tones and tags, which belong to the character before them, as marks do.
_EXTENDING = re.compile("[\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
# Symbols that stand upright in vertical text, as wide East Asian characters do (UAX 50).
_UPRIGHT = re.compile("[§©®±¼-¾\xd7÷‖†‡‰※℃№™\u2160-\u2188∞∴∵①-⓿■-☙☠-❧\U0001f000-\U0001faff]")
_OPTIONAL_LIGATURES = ("liga", "clig", "dlig", "hlig")
_SMALL_CAPS = 0.7  # the size of synthetic ones, as in Chromium


@dataclasses.dataclass(eq=False)
class Cluster:
    """Glyphs that are placed as one. Lengths are in user units."""

    index: int  # of its first character
    span: Span
    width: float
    spacing: float = 0  # after it
    choice: Choice | None = None
    glyphs: tuple[Glyph, ...] = ()
    size: float = 0
    is_upright: bool = False  # in vertical text
    # Where the layout puts it: the start of its baseline, a turn about that, and a scale along it.
    x: float = 0
    y: float = 0
    angle: float = 0
    stretch: float = 1

    @property
    def advance(self) -> float:
        return (self.width + self.spacing) * self.stretch


class _Manner(NamedTuple):
    """What must be the same throughout a run that is shaped as one."""

    choice: Choice | None
    features: Settings = ()
    language: str = ""
    is_upright: bool = False
    is_small_capital: bool = False


def clusters_of(characters: list[Character], *, is_vertical: bool = False) -> list[Cluster]:
    line, manners = _manners(characters, is_vertical)
    clusters: list[Cluster] = []
    for start, length, is_rtl in _visual_runs(characters):
        indices = itertools.groupby(range(start, start + length), manners.__getitem__)
        runs = [(manner, list(own)) for manner, own in indices]
        for manner, own in runs[:: -1 if is_rtl else 1]:
            run = range(own[0], own[-1] + 1)
            if manner.choice:
                clusters += _shaped(characters, line, run, manner, is_rtl)
                continue
            for i in run[:: -1 if is_rtl else 1]:
                clusters.append(Cluster(i, characters[i].span, characters[i].width or 0))
    return clusters


def _visual_runs(characters: list[Character]) -> Iterator[TextRun]:
    """Runs of one direction and script, from left to right, across all spans."""
    marked, before = "", tuple[Span, ...]()
    counts = [0]  # how many of `characters` come before each position in `marked`
    for span, own in itertools.groupby(characters, lambda character: character.span):
        span.spend(len(span.lineage) - 1)
        now = tuple(x for x in span.lineage if x.style["unicode-bidi"] != "normal")
        shared = sum(map(operator.is_, before, now))
        ended, begun = before[shared:][::-1], now[shared:]
        controls = [_CONTROLS[x.style["unicode-bidi"]][2] for x in ended]
        controls += [
            _CONTROLS[x.style["unicode-bidi"]][x.style["direction"] == "rtl"] for x in begun
        ]
        letters, before = "".join(character.letter for character in own), now
        counts += counts[-1:] * len("".join(controls))
        counts += range(counts[-1] + 1, counts[-1] + len(letters) + 1)
        marked += "".join(controls) + letters
    direction = characters[0].span.lineage[0].style["direction"] if characters else "ltr"
    is_plain = marked.isascii() and direction == "ltr"
    runs = [TextRun(0, len(marked), False)] if is_plain else runs_of(marked, direction)
    for start, length, is_rtl in runs:
        yield TextRun(counts[start], counts[start + length] - counts[start], is_rtl)


def graphemes(characters: list[Character]) -> list[range]:
    """Each base character with what attaches to it: a simple form of UAX 29's clusters."""
    starts, before = [], ""
    for i, letter in enumerate(character.letter for character in characters):
        is_attached = not letter.isascii() and (
            unicodedata.category(letter)[0] == "M" or _EXTENDING.match(letter) or before == "\u200d"
        )
        if not (i and is_attached and characters[i - 1].width is None):
            starts.append(i)
        before = letter
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(characters)])))


def _manners(characters: list[Character], is_vertical: bool) -> tuple[str, list[_Manner]]:
    """The line as it is shaped, and each character's manner."""
    letters, manners = [character.letter for character in characters], []
    known: dict[tuple[Span, str], _Manner] = {}
    for own in graphemes(characters):
        first = characters[own.start]
        key = first.span, "".join(letters[own.start : own.stop])
        if first.width is not None:
            manners += [_Manner(None)] * len(own)
            continue
        manner = known.get(key) or known.setdefault(key, _manner(*key, is_vertical))
        if manner.is_small_capital and len(capital := first.letter.upper()) == 1:
            letters[own.start] = capital
        manners += [manner] * len(own)
    return "".join(letters), manners


def _manner(span: Span, letters: str, is_vertical: bool) -> _Manner:
    style, choice = span.style, span.fonts.choice(letters)
    if choice is None:
        span.scope.loading.report("no font is installed for its text; give one by fonts=")
        return _Manner(None)
    features = [*choice.features, *(x for name in VARIANTS for x in style[name])]
    if style["font-kerning"] == "none" or style["kerning"] != "auto":
        features += [("kern", 0), ("vkrn", 0)]
    if style["letter-spacing"].value:
        features += [(tag, 0) for tag in _OPTIONAL_LIGATURES]
    caps, is_small = {tag for tag, _ in style["font-variant-caps"]}, False
    with library_of(span.scope).metered(choice.font.face):
        offered = choice.font.features if caps else set()
    if caps & {"smcp", "pcap"} and not caps & offered:
        if "smcp" in offered:  # small capitals stand in for petite ones
            features += [("smcp", 1), ("c2sc", len(caps) > 1)]
        elif "small-caps" in style["font-synthesis"]:
            is_small = letters.islower() or (len(caps) > 1 and not letters.isspace())
    features += style["font-feature-settings"]
    is_upright = is_vertical and _is_upright(letters[0], span)
    return _Manner(choice, tuple(features), span.language, is_upright, is_small)


def _is_upright(letter: str, span: Span) -> bool:
    orientation, turns = span.style["text-orientation"], span.style["glyph-orientation-vertical"]
    if span.style["writing-mode"].startswith("sideways"):
        return False
    if orientation != "mixed" or turns in (0, 1):
        return orientation == "upright" or (orientation == "mixed" and turns == 0)
    return unicodedata.east_asian_width(letter) in "WF" or bool(_UPRIGHT.match(letter))


def _shaped(
    characters: list[Character], line: str, run: range, manner: _Manner, is_rtl: bool
) -> Iterator[Cluster]:
    choice, features, language, is_upright, is_small = manner
    assert choice
    scope, font = characters[run.start].span.scope, choice.font
    direction = "ttb" if is_upright else "rtl" if is_rtl else "ltr"
    shaped = library_of(scope).shaped(font, line, run, direction, dict(features), language)
    for index, own in itertools.groupby(shaped, lambda glyph: glyph.cluster):
        span, glyphs = characters[index].span, tuple(own)
        if not all(glyph.id for glyph in glyphs):
            scope.loading.report("no font has a glyph for some of its text")
        size = span.size_in(font.metrics) * (_SMALL_CAPS if is_small else 1)
        width = size * sum(glyph.advance for glyph in glyphs)
        spacing = _spacing(line[index], span)
        yield Cluster(index, span, width, spacing, choice, glyphs, size, is_upright)


def _spacing(letter: str, span: Span) -> float:
    style = span.style
    lengths = [style["word-spacing"]] * (letter in _WORD_SEPARATORS)
    lengths += [x for x in (style["letter-spacing"], style["kerning"]) if x != "auto" and x.value]
    if not lengths or script(letter) in _CURSIVE or unicodedata.category(letter) == "Cf":
        return 0
    return sum(map(span.scope.pixels, lengths))
