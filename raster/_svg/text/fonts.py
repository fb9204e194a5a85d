"""Chooses the font for each cluster of characters, as CSS does."""

import functools
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from arraygfx.raster._fonts import families
from arraygfx.raster._fonts.faces import Face, available, axes_of
from arraygfx.raster._fonts.font import Font, Glyph, Metrics, Outline, tables_of
from arraygfx.raster._fonts.matching import Request, Setting, distance, setting_for
from arraygfx.raster._svg.css.font_features import Settings
from arraygfx.raster._svg.css.style import CssStyle
from arraygfx.raster._svg.document import Document, Scope
from arraygfx.raster._svg.text import embedded
from arraygfx.raster._svg.text.embedded import FontRule

# Far more than a real file needs. A long list of families, times many characters, would not end.
_MAX_TRIES = 2_000_000
# A run in an embedded font is shaped in pieces this long, since HarfBuzz's limits grow with it.
_LONGEST_RUN = 1024
# Stands in when no font is installed, and nothing is drawn.
_NO_METRICS = Metrics(*[0] * len(Metrics._fields))


class Choice(NamedTuple):
    font: Font
    features: Settings = ()  # those of its @font-face


class _Style(NamedTuple):
    """What the choice of a font depends on."""

    families: str
    request: Request
    synthesis: frozenset[str]
    variations: Settings


class FontLibrary:
    """The fonts that a document can use: its own, those given to `load_svg`, and installed ones."""

    def __init__(self, document: Document) -> None:
        self.loading = document.loading
        self.local = families.Families(available(document.loading.fonts))
        self.rules = embedded.font_rules(document, self.local)
        self._stack = functools.cache(functools.partial(FontStack, self))
        self._tables = functools.cache(self._read)
        self._fonts: dict[tuple[Face, Setting], Font] = {}
        self.candidates = functools.cache(self._candidates)
        self.fallbacks = functools.cache(self._fallbacks)

    def stack(self, style: CssStyle) -> "FontStack":
        request = Request(style["font-weight"], style["font-stretch"], *style["font-style"])
        optical = [("opsz", style["font-size"])] * (style["font-optical-sizing"] == "auto")
        variations = (*optical, *style["font-variation-settings"])
        return self._stack(
            _Style(style["font-family"], request, style["font-synthesis"], variations)
        )

    def spend(self, tries: int) -> None:
        self.loading.spend(tries, _MAX_TRIES, "steps to choose its fonts")

    def _nearest(self, name: str, request: Request) -> list[Face]:
        meant = self.local.meant_by(name)
        self.spend(1 + sum(map(len, meant)))
        return [min(faces, key=lambda x: distance(x.styles, request)) for faces in meant]

    def _candidates(self, listed: str, request: Request) -> list[Face | FontRule]:
        """The nearest face of each family that is listed, or that stands in for one."""
        names, found = embedded.family_names(listed), list[Face | FontRule]()
        for name in names:
            if rules := self.rules.get(name):
                self.spend(len(rules))
                distances = [distance(rule.styles, request) for rule in rules]
                best = min(distances)
                found += [rule for rule, x in zip(rules, distances, strict=True) if x == best]
            found += self._nearest(name, request)
        if not found and not any(map(families.is_generic, names)):
            self.loading.report(f"the font {listed!r:.60} is not installed; give it by fonts=")
        for name in (*filter(None, map(families.similar_generic, names)), *families.DEFAULTS):
            found += self._nearest(name, request)
        return list(dict.fromkeys(found))

    def _fallbacks(self, request: Request) -> list[Face]:
        self.spend(len(self.local.faces))
        return sorted(self.local.faces, key=lambda x: (x.is_colored, distance(x.styles, request)))

    def _read(self, face: Face) -> Any:
        try:
            return tables_of(face)
        except (OSError, ValueError) as error:
            self.loading.report(f"the font {str(face.source)!r} is not read: {error}")
            return None

    def font(self, face: Face, setting: Setting) -> Font | None:
        if (tables := self._tables(face)) is None:
            return None
        axes = axes_of(tables)
        key = (
            face,
            setting._replace(variations=tuple(x for x in setting.variations if x[0] in axes)),
        )
        if key not in self._fonts:
            self._fonts[key] = Font(face, tables, key[1])
        return self._fonts[key]

    def shaped(self, font: Font, line: str, run: range, *options: Any) -> list[Glyph]:
        """`Font.shaped`, within the limits on embedded fonts."""
        if not _is_embedded(font):
            return font.shaped(line, run, *options)
        pieces = []
        for start in range(0, len(run), _LONGEST_RUN):
            with embedded.timed(self.loading):
                pieces.append(font.shaped(line, run[start : start + _LONGEST_RUN], *options))
            self.loading.spend(len(pieces[-1]), embedded.MAX_GLYPHS, "glyphs of embedded fonts")
        return [glyph for piece in pieces[:: -1 if options[0] == "rtl" else 1] for glyph in piece]

    def outline(self, font: Font, glyph: int) -> Outline:
        """`Font.outline`, within the limits on embedded fonts."""
        if _is_embedded(font) and glyph not in font.outlines:
            with embedded.timed(self.loading):
                points = len(font.outline(glyph).points)
            self.loading.spend(points, embedded.MAX_OUTLINE_POINTS, "points in embedded fonts")
        return font.outline(glyph)


def _is_embedded(font: Font) -> bool:
    return isinstance(font.face.source, bytes)


def library_of(scope: Scope) -> FontLibrary:
    if FontLibrary not in scope.document.cache:
        scope.document.cache[FontLibrary] = FontLibrary(scope.document)
    return scope.document.cache[FontLibrary]


class FontStack:
    """The fonts of one style, in the order that they are tried."""

    def __init__(self, library: FontLibrary, style: _Style) -> None:
        self.library, self.style = library, style
        self.choice = functools.cache(self._choice)
        self._set = functools.cache(self._set_to_style)

    @functools.cached_property
    def metrics(self) -> Metrics:
        """Those of CSS's "first available font"."""
        first = next(self._having(" ", is_needed=False), None)
        return first.font.metrics if first else _NO_METRICS

    def _choice(self, cluster: str) -> Choice | None:
        """The first font that has a whole cluster; or else its base character; or else any."""
        visible = "".join(c for c in cluster if not _is_invisible(c))
        composed = unicodedata.normalize("NFC", visible)
        for letters in dict.fromkeys((visible, composed, visible[:1])):
            if found := next(self._having(letters or " ", is_needed=bool(letters)), None):
                return found
        return next(self._having(" ", is_needed=False), None)

    def _having(self, letters: str, *, is_needed: bool) -> Iterator[Choice]:
        library, (listed, request, *_) = self.library, self.style
        codes = set(map(ord, letters))
        for source in library.candidates, lambda _, request: library.fallbacks(request):
            for candidate in source(listed, request):
                library.spend(1)
                rule = candidate if isinstance(candidate, FontRule) else None
                face = candidate if rule is None else all(map(rule.covers, codes)) and rule.face
                if not face or (is_needed and not all(x in face.characters for x in codes)):
                    continue
                if found := self._set(face, rule):
                    yield found

    def _set_to_style(self, face: Face, rule: FontRule | None) -> Choice | None:
        _, request, synthesis, variations = self.style
        axes, lacks_bold, degrees = setting_for(
            rule.styles_of(face) if rule else face.styles, request
        )
        lacks_bold &= setting_for(face.styles, request).is_emboldened and "weight" in synthesis
        axes = (*axes, *(rule.variations if rule else ()), *variations)
        font = self.library.font(face, Setting(axes, lacks_bold, degrees * ("style" in synthesis)))
        return font and Choice(font, rule.features if rule else ())


def _is_invisible(letter: str) -> bool:
    """Controls, joiners and variation selectors, which need no glyph."""
    is_selector = "\ufe00" <= letter <= "\ufe0f" or "\U000e0100" <= letter <= "\U000e01ef"
    return is_selector or unicodedata.category(letter) in ("Cf", "Cc")
