"""Splits a line of text into runs of one direction and one script, which HarfBuzz can shape."""

import itertools
import re
from typing import NamedTuple

from fontTools.unicodedata import script

from arraygfx._base.extras import optional

# The Common, Inherited and Unknown scripts, whose characters take the script before them.
_NEUTRAL_SCRIPTS = ("Zyyy", "Zinh", "Zzzz")
# Spaces, joiners and directional controls. At a line's end they take its base level (rule L1).
_TRAILING = re.compile("[ \u1680\u2000-\u200d\u202a-\u202e\u205f\u2066-\u2069\u3000]*")


class TextRun(NamedTuple):
    start: int
    length: int
    is_rtl: bool


def runs_of(line: str, direction: str | None) -> list[TextRun]:
    """The runs from left to right, in the order of Unicode's bidirectional algorithm (UAX 9)."""
    levels, codes = _embedding_levels(line, direction), list(map(script, line))
    first = next((code for code in codes if code not in _NEUTRAL_SCRIPTS), "")
    _, *scripts = itertools.accumulate(
        codes, lambda last, code: last if code in _NEUTRAL_SCRIPTS else code, initial=first
    )
    runs, start = [], 0
    for (level, _), characters in itertools.groupby(zip(levels, scripts, strict=True)):
        runs.append(TextRun(start, length := len(list(characters)), level % 2 == 1))
        start += length
    for level in range(max(levels, default=0), 0, -1):  # rule L2: reverse each level in turn
        spans = itertools.groupby(runs, lambda run: levels[run.start] >= level)  # noqa: B023
        runs = [run for is_inside, span in spans for run in list(span)[:: -1 if is_inside else 1]]
    return runs


def _embedding_levels(line: str, direction: str | None) -> list[int]:
    """One for each character; an odd level runs from right to left."""
    bidi = optional("bidi", feature="text", install='"arraygfx[text]"')
    trailing = len(_TRAILING.findall(line[::-1])[0])
    # A lone surrogate has no UTF-8 form, so it becomes "?".
    encoded = [c.encode(errors="replace") for c in line]
    base = {"ltr": "L", "rtl": "R"}.get(direction or "")
    # python-bidi gives levels only in this report: one for each byte, then one for each paragraph.
    report = bidi.get_display(b"".join(encoded).decode() or " ", base_dir=base, debug=True)
    levels = list(map(int, re.findall(r"Level\(\s*(\d+)", report.rpartition("levels:")[2])))
    starts = list(itertools.accumulate(map(len, encoded), initial=0))[: len(line) - trailing]
    return [levels[start] for start in starts] + levels[-1:] * trailing
