"""Decides which of the declarations that are not understood could change the picture.

Nothing here lists what is missing. A declaration gives a warning unless it is known to be harmless.
"""

import functools
import re
from collections.abc import Iterator, Sequence

import tinycss2

from arraygfx.raster._svg import calc, values
from arraygfx.raster._svg.calc import Token


def _names(*groups: str) -> re.Pattern[str]:
    """A pattern for the words of `groups`, in which * stands for anything."""
    return re.compile("|".join(" ".join(groups).replace("*", ".*").split()))


_HARMLESS = _names(
    # Interaction, time, speech and print
    """cursor pointer-events user-* touch-action caret* accent-color resize appearance scroll*
    overscroll-* transition* animation-(?!name)* view-transition-* speak* page* break-* orphans
    widows *color-adjust outline-(color|width|offset)""",
    # Hints
    "*-rendering will-change contain* font-smooth* font-display text-size-adjust",
    # What browsers do not have: vendors' own, editors' own, and those dropped from SVG
    """-* _* mso-* inkscape-* enable-background solid-* shape-* block-progression color-profile
    stroke-(alignment|align|position) viewport-fill* glyph-orientation-* src title""",
    # The layout of boxes. SVG's elements have none, and an HTML label reads its own.
    """position top right bottom left inset* z-index float clear margin* (min|max)-* box-sizing
    aspect-ratio flex* grid* gap *-gap order align-* justify-* place-* vertical-align object-*
    (inline|block)-size column* list-style* table-layout overflow-* clip perspective*
    transform-style backface-visibility line-* hyphens tab-size content quotes
    text-(align*|overflow|wrap*|justify) counter-*
    background-(repeat|size|position*|attachment|origin|clip)
    border-(collapse|spacing) border*-(color|width)""",
)
# These paint the root's box, and nothing else in SVG.
_OF_THE_ROOT = _names("background* border* padding* box-shadow zoom")
_OF_TEXT = _names(
    "font* text-* letter-* word-* line-* white-space* writing-mode unicode-bidi *baseline*"
)
_COMBINING = _names("mask clip-path overflow text-* white-space*")
# With one of these values a property does nothing, or what it does when it is not set.
_NEUTRAL = _names(
    "none normal auto initial inherit unset revert* visible transparent currentcolor 0(px|%|em)?",
    "match-source",
)
# The functions that are read in every form, so that what their parsers refuse is invalid.
_COMPLETE = _names(
    "url rgba? hsla? hwb (ok)?l(ab|ch) icc-color matrix (translate|scale|skew)[xy]? rotate",
    "light-dark var",
    *calc.FUNCTIONS,
)
_UNITS = values.quantities(calc.Quantity(1), 1).keys()
# A longer value is not worth taking apart to decide on a warning.
_MAX_EXAMINED = 1000

# Around a value, this says that its rule may or may not apply. CSS itself cannot hold it.
_MARK = "\0"


def doubtful(cause: str) -> str:
    """The value for a declaration under a rule or selector that is not understood."""
    return f"{_MARK}{cause}{_MARK}"


def doubt_in(text: str) -> str | None:
    return text.split(_MARK)[1] if _MARK in text else None


def is_harmless(name: str, text: str) -> bool:
    """Whether a property that is not read can be left out."""
    is_neutral = name != "all" and _NEUTRAL.fullmatch(text.lower() or "none")  # `all` sets others
    return bool(is_neutral or _HARMLESS.fullmatch(name))


@functools.lru_cache(maxsize=1024)
def matters(name: str, *, is_root: bool, is_text: bool) -> bool:
    """Whether a property could change an element of that kind."""
    if _OF_THE_ROOT.fullmatch(name):
        return is_root
    return is_text or not (is_root or _OF_TEXT.fullmatch(name))


@functools.lru_cache(maxsize=1024)
def is_invalid(text: str, name: str = "") -> bool:
    """Whether a browser, too, would drop a value that a property's parser has refused.

    The parsers know all of a property's keywords and plain forms. CSS grows by new functions, new
    units and, in some properties, new combinations of words. Any other value is a mistake.
    """
    if len(text) > _MAX_EXAMINED:
        return False
    tokens = calc.significant(tinycss2.parse_component_value_list(text))
    inner = list(_flattened(tokens))
    if any(x.type == "error" or x in (";", ":", "!") for x in inner):
        return True
    has_words = any(x.type in ("ident", "url") and x.value not in _UNITS for x in tokens)
    is_combination = has_words and len(tokens) > 1 and _COMBINING.fullmatch(name)
    return not is_combination and all(map(_is_familiar, inner))


def _flattened(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _flattened(getattr(token, "arguments", None) or getattr(token, "content", ()))


def _is_familiar(token: Token) -> bool:
    if token.type == "function":
        is_relative = any(getattr(x, "lower_value", "") == "from" for x in token.arguments)
        return bool(_COMPLETE.fullmatch(token.lower_name)) and not is_relative
    return token.type != "dimension" or token.lower_unit in _UNITS
