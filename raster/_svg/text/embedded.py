"""`@font-face`: fonts that a file brings with it, and the limits on them."""

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import tinycss2

from arraygfx.raster._fonts import files
from arraygfx.raster._fonts.faces import Face, Range, Styles, faces_of
from arraygfx.raster._fonts.families import Families
from arraygfx.raster._svg.css.font_features import feature_settings, variation_settings
from arraygfx.raster._svg.css.font_values import font_style, font_weight, font_width
from arraygfx.raster._svg.document import Document, Loading
from arraygfx.raster._svg.limits import LoadError, check_limit

# For a file's fonts together. A PDF's subsets, or a family cut into ranges, make a few dozen.
MAX_FONTS = 256
MAX_FONT_BYTES = 32 << 20  # decompressed
# Each of these takes about a second to rebuild.
MAX_WOFF2_OUTLINES, MAX_WOFF2_GLYPHS, MAX_WOFF2_COMPOSITES = 2 << 20, 20_000, 128 << 10
MAX_OUTLINE_POINTS = 500_000  # in the distinct glyphs that are used
MAX_GLYPHS = 400_000  # once shaped: substitutions can multiply them
# A font holds programs. HarfBuzz bounds each run of one, and this bounds their sum.
MAX_MICROSECONDS = 3_000_000
MAX_RULES = 4096  # each may be asked for each character

_FORMATS = re.compile("(woff2?|truetype|opentype)(-variations)?|collection")
_CODE_POINTS = re.compile(r"u\+([\da-f?]{1,6})(?:-([\da-f]{1,6}))?", re.IGNORECASE)
_READ = """font-family src font-weight font-stretch font-width font-style unicode-range font-display
    font-feature-settings font-variation-settings""".split()


@contextlib.contextmanager
def timed(loading: Loading) -> Iterator[None]:
    start = time.thread_time()
    try:
        yield
    finally:
        spent = round((time.thread_time() - start) * 1e6)
        loading.spend(spent, MAX_MICROSECONDS, "microseconds of work in embedded fonts")


@functools.lru_cache(maxsize=256)
def family_names(text: str) -> tuple[str, ...]:
    """The names in a `font-family` list, in lower case."""
    items = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", text.replace("\\", ""))
    return tuple(dict.fromkeys(" ".join(x.strip().strip("'\"").lower().split()) for x in items))


def _range(text: str, parse: Callable[[str], float | None]) -> Range | None:
    ends = [x for x in map(parse, text.split()[:2]) if x is not None]
    return (min(ends), max(ends)) if ends else None


class FontRule:
    """One `@font-face`. Its font is read only once some text needs it."""

    def __init__(self, descriptors: dict[str, str], document: Document, local: Families) -> None:
        self.descriptors, self.document, self.local = descriptors, document, local
        get = descriptors.get
        self.family = (*family_names(get("font-family", "")), "")[0]
        self.weights = _range(get("font-weight", ""), font_weight)
        self.widths = _range(get("font-stretch", ""), font_width)
        self.slope = (font_style(get("font-style", "").partition(" ")[0]) or ("normal",))[0]
        self.styles = Styles(self.weights or (400, 400), self.widths or (100, 100), (self.slope,))
        self.features = feature_settings(get("font-feature-settings", "normal")) or ()
        self.variations = variation_settings(get("font-variation-settings", "normal")) or ()

    @functools.cached_property
    def _code_points(self) -> Any:
        # Where the tokenizer met a range as numbers, it wrote it back with comments between them.
        text = self.descriptors.get("unicode-range", "").replace("/**/", "")
        covered = files.needed("uharfbuzz").Set()
        with timed(self.document.loading):
            for first, last in set(_CODE_POINTS.findall(text)):
                ends = first.replace("?", "0"), last or first.replace("?", "f")
                covered.add_range(*(int(end, 16) for end in ends))
        return covered

    def covers(self, code_point: int) -> bool:
        return not self._code_points or code_point in self._code_points

    def styles_of(self, face: Face) -> Styles:
        """What the rule declares, and otherwise what its font has."""
        own = face.styles
        slopes = own.slopes if self.slope in ("normal", *own.slopes) else (self.slope,)
        return Styles(self.weights or own.weights, self.widths or own.widths, slopes)

    @functools.cached_property
    def face(self) -> Face | None:
        """The first of its sources that can be read."""
        loading, problems = self.document.loading, []
        for kind, address in _sources(self.descriptors.get("src", "")):
            try:
                face = self.local.face(address.lower()) if kind == "local" else self._read(address)
            except LoadError:
                raise
            except (OSError, ValueError, ImportError) as error:
                problems.append(str(error))
                continue
            if face:
                for name, text in self.descriptors.items():
                    if name not in _READ and text.lower() not in ("normal", "auto", "100%"):
                        loading.unsupported(f"{name:.40} in @font-face")
                return face
        # As in a browser, the next family is used. An installed one of that name is as good.
        if problems and not self.local.meant_by(self.family):
            loading.report(f"the @font-face {self.family!r:.60} is not read: {problems[0]}")
        return None

    def _read(self, address: str) -> Face:
        document, loading = self.document, self.document.loading
        if ("font", address) not in document.cache:
            with timed(loading):
                data = document.cascade.contents(address)
                loading.spend(1, MAX_FONTS, "embedded fonts")
                loading.spend(files.unpacked_size(data), MAX_FONT_BYTES, "bytes of embedded fonts")
                size, glyphs, composites = files.rebuilding(data)
                loading.spend(size, MAX_WOFF2_OUTLINES, "bytes of WOFF2 outlines")
                loading.spend(glyphs, MAX_WOFF2_GLYPHS, "glyphs in WOFF2 fonts")
                check_limit(composites, MAX_WOFF2_COMPOSITES, "bytes of composites in a WOFF2 font")
                face = faces_of(files.unpacked(data), at_most=1)[0]
                if not face.characters:
                    raise ValueError("it has no characters")
                document.cache["font", address] = face
        return document.cache["font", address]


def _sources(text: str) -> Iterator[tuple[str, str]]:
    """Each "url" or "local" in a `src` list with its argument, except in obsolete formats."""
    entries: list[list[str]] = []
    for token in tinycss2.parse_component_value_list(text):
        if token.type == "url":
            entries.append(["url", token.value])
        elif token.type == "function":
            words = (x.value for x in token.arguments if x.type in ("string", "ident"))
            if token.lower_name in ("url", "local"):
                entries.append([token.lower_name, " ".join(words)])
            elif token.lower_name == "format" and entries:
                entries[-1] += [x.lower() for x in words]
    for kind, argument, *formats in entries:
        if not formats or any(map(_FORMATS.fullmatch, formats)):
            yield kind, argument


def font_rules(document: Document, local: Families) -> dict[str, list[FontRule]]:
    """Each family's rules, from the last to the first."""
    check_limit(len(document.cascade.font_faces), MAX_RULES, "@font-face rules")
    rules: dict[str, list[FontRule]] = {}
    for descriptors in reversed(document.cascade.font_faces):
        rule = FontRule(descriptors, document, local)
        rules.setdefault(rule.family, []).append(rule)
    return rules
