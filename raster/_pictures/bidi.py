"""A line of text as runs of one direction and script, in the order in which they are seen.

This is Unicode's bidirectional algorithm (UAX 9), without explicit embeddings or bracket pairs.
"""

import itertools
import re
import unicodedata
from typing import NamedTuple

from fontTools.unicodedata import script

# One letter for each class that the rules tell apart. Any other is neutral: a space.
_CLASSES = {"L": "L", "R": "R", "AL": "A", "EN": "1", "AN": "2", "ES": "+", "ET": "%", "CS": ","}
_CLASSES |= {"NSM": "'", "BN": "'"}
# Scripts of characters that belong to whichever is around them.
_SHARED = ("Zyyy", "Zinh", "Zzzz")


class Run(NamedTuple):
    start: int
    length: int
    is_reversed: bool


def runs_of(line: str, direction: str | None) -> list[Run]:
    own = [code for code in map(script, line) if code not in _SHARED] or [""]
    scripts = itertools.accumulate(
        map(script, line), lambda a, b: a if b in _SHARED else b, initial=own[0]
    )
    keys = zip(_levels(line, direction), list(scripts)[1:], strict=True)
    runs, start = [], 0
    for (level, _), characters in itertools.groupby(keys):
        runs.append((level, Run(start, length := len(list(characters)), level % 2 == 1)))
        start += length
    for level in (2, 1):  # rule L2
        nested = itertools.groupby(runs, lambda run, level=level: run[0] >= level)  # type: ignore[misc]
        runs = [run for is_inside, part in nested for run in list(part)[:: -1 if is_inside else 1]]
    return [run for _, run in runs]


def _levels(line: str, direction: str | None) -> list[int]:
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(c), " ") for c in line)
    first = re.search("[LRA]", classes)
    base = "R" if direction == "rtl" or (not direction and first and first[0] != "L") else "L"
    rules = (
        (".'+", lambda x: x[0] * len(x)),  # W1: marks
        ("A[^LRA]*", lambda x: "R" + x[1:].replace("1", "2")),  # W2, W3: Arabic
        ("(?<=1)[+,](?=1)", lambda x: "1"),  # W4: separators in numbers
        ("(?<=2),(?=2)", lambda x: "2"),
        ("%+(?=1)|(?<=1)%+", lambda x: "1" * len(x)),  # W5: their units
        ("L[^R]*", lambda x: x.replace("1", "L")),  # W7
        ("(?<=L)[ +%,]+(?=L)", lambda x: "L" * len(x)),  # N1: neutrals between like sides
        ("(?<=[R12])[ +%,]+(?=[R12])", lambda x: "R" * len(x)),
        ("[ +%,]+", lambda x: base * len(x)),  # N2
    )
    classes = base + classes + base
    for pattern, change in rules:
        classes = re.sub(pattern, lambda match, change=change: change(match[0]), classes)  # type: ignore[misc]
    return [{"R": 1, "L": 0 if base == "L" else 2}.get(c, 2) for c in classes[1:-1]]
