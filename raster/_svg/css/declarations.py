"""Lists of declarations, as in a rule or a `style` attribute."""

import functools
import re
from collections.abc import Iterable

import tinycss2

from arraygfx.raster._svg.calc import Token
from arraygfx.raster._svg.css.style import Declared, longhands

# The normal declarations, and the `!important` ones.
Block = tuple[Declared, Declared]

# Most `style` attributes can be split at their semicolons, ten times as fast as they are tokenized.
_PLAIN = re.compile(r"(?:[\w\s#%.,:;+-]++|\([\w\s#%.,+-]*+\)|'[\w ,.-]*+')*+")
_NAME = re.compile(r"-?-?[^\W\d][\w-]*|--[\w-]+")
# Browsers still read these under their old names.
_PREFIXED = "transform transform-origin clip-path filter opacity mask mask-image animation".split()
_ALIASES = {f"-webkit-{name}": name for name in _PREFIXED}


@functools.lru_cache(maxsize=1024)
def _property(written: str) -> str | None:
    if not _NAME.fullmatch(name := written.strip()):
        return None
    return name if name.startswith("--") else _ALIASES.get(name.lower(), name.lower())


def block_of(items: Iterable[Token]) -> Block:
    found: Block = [], []
    for item in items:
        if item.type == "declaration" and (name := _property(item.name)):
            found[item.important].extend(longhands(name, tinycss2.serialize(item.value).strip()))
    return found


@functools.lru_cache(maxsize=4096)
def inline(text: str) -> Block:
    if not _PLAIN.fullmatch(text):
        return block_of(tinycss2.parse_blocks_contents(text, skip_comments=True))
    declared: Declared = []
    for item in text.split(";"):
        written, colon, value = item.partition(":")
        if colon and (name := _property(written)):
            declared += longhands(name, value.strip())
    return declared, []
