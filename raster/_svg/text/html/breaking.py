"""Breaks a paragraph into lines: the common cases of Unicode's rules (UAX 14), filled greedily."""

import bisect
import itertools
import unicodedata
from collections.abc import Iterator

from arraygfx.raster._svg.text.shaping import clusters_of, graphemes
from arraygfx.raster._svg.text.spans import Character, collapses_spaces

OBJECT = "\ufffc"  # holds the place of a box within a line
_BREAK_AFTER = "-?\u2010\u2013\u2014\u200b"
_NO_BREAK_BEFORE = "!),.:;?]}/-'\"、。，．：；！？）」』】〉》々・\xa0\u2060\u200b"  # noqa: RUF001
_NO_BREAK_AFTER = "([{（「『【〈《\xa0\u2060"  # noqa: RUF001
# A line may be too long by this many pixels, as a browser's unit of layout allows.
_SLACK = 1 / 64


class Paragraph:
    """The characters between two forced breaks."""

    def __init__(self, characters: list[Character]) -> None:
        self.characters = characters
        advances = [0.0] * len(characters)
        for cluster in clusters_of(characters):
            advances[cluster.index] += cluster.advance
        self._ends = list(itertools.accumulate(advances, initial=0))
        self._graphemes = [own.start for own in graphemes(characters)]
        inner = (i for i in self._graphemes[1:] if _may_break(*characters[i - 1 : i + 1]))
        self._breaks = [*inner, len(characters)]

    def trimmed(self, start: int, stop: int) -> int:
        """The end of a line without the spaces that hang after it."""
        while stop > start and _hangs(self.characters[stop - 1], stop == len(self.characters)):
            stop -= 1
        return stop

    def width(self, start: int, stop: int) -> float:
        return self._ends[self.trimmed(start, stop)] - self._ends[start]

    def narrowest(self) -> float:
        """The width of its longest word."""
        return max(itertools.starmap(self.width, itertools.pairwise([0, *self._breaks])))

    def lines(self, room: float, indent: float) -> Iterator[list[Character]]:
        start = 0

        def overflows(stop: int) -> bool:
            return self.width(start, stop) + indent * (not start) > room + _SLACK

        for first, last in itertools.pairwise([0, *self._breaks]):
            # `overflow-wrap` cuts a word that is too long even for a line of its own.
            cuts = [first, *(self._within(first, last) if self._may_split(first) else ())]
            for cut, stop in itertools.pairwise([*cuts, last]):
                if cut > start and overflows(last if cut == first else stop):
                    yield self.characters[start : self.trimmed(start, cut)]
                    start = cut
        yield self.characters[start : self.trimmed(start, len(self.characters))]

    def _within(self, start: int, stop: int) -> list[int]:
        first = bisect.bisect_right(self._graphemes, start)
        return self._graphemes[
            first : bisect.bisect_left(self._graphemes, self.trimmed(start, stop))
        ]

    def _may_split(self, start: int) -> bool:
        if start == len(self.characters):
            return False
        style = self.characters[start].span.style
        is_allowed = style["overflow-wrap"] != "normal" or style["word-break"] == "break-word"
        return is_allowed and style["text-wrap-mode"] == "wrap"


def _hangs(character: Character, is_last: bool) -> bool:
    if character.letter != " ":
        return False
    is_kept = character.span.style["white-space-collapse"] == "break-spaces" or is_last
    return collapses_spaces(character.span) or not is_kept


def _may_break(before: Character, after: Character) -> bool:
    a, b = before.letter, after.letter
    style = before.span.style
    if style["text-wrap-mode"] != "wrap" or b == " ":
        return False
    if a in (" ", OBJECT) or b == OBJECT:
        return True
    if a in _NO_BREAK_AFTER or b in _NO_BREAK_BEFORE:
        return False
    if b in "([{<" and a in '!"#%&)*+,.:;=>\\]|}~':  # as in Chromium
        return True
    is_wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in (a, b))
    how = style["word-break"]
    return a in _BREAK_AFTER or how == "break-all" or (is_wide and how != "keep-all")
