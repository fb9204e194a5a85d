"""Chooses the font for each cluster of characters, as CSS does."""

import contextlib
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
from arraygfx.raster._svg.limits import LoadError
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
        self.by_distance = functools.cache(self._by_distance)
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
        """The nearest face of each family that is listed, or of the one that stands in for it."""
        names, found = embedded.family_names(listed), list[Face | FontRule]()
        for name in names:
            if rules := self.rules.get(name):
                self.spend(len(rules))
                distances = [distance(rule.styles, request) for rule in rules]
                best = min(distances)
                found += [rule for rule, x in zip(rules, distances, strict=True) if x == best]
            found += self._nearest(name, request)[:1]
        if not found and not any(map(families.is_generic, names)):
            self.loading.report(f"the font {listed!r:.60} is not installed; give it by fonts=")
        return found

    def _fallbacks(self, listed: str, request: Request, is_emoji: bool) -> list[Face]:
        """The faces to try next: those most like the listed families, and the usual ones."""
        names = embedded.family_names(listed)
        similar = filter(None, map(families.similar_generic, names))
        preferred = *["emoji"] * is_emoji, *names, *similar, *families.DEFAULTS
        return [face for name in preferred for face in self._nearest(name, request)]

    def _by_distance(self, request: Request) -> list[Face]:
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
        with self.metered(face):
            axes = axes_of(tables)
            own = tuple(pair for pair in setting.variations if pair[0] in axes)
            key = face, setting._replace(variations=own)
            if key not in self._fonts:
                self._fonts[key] = Font(face, tables, key[1])
        return self._fonts[key]

    def metered(self, face: Face) -> contextlib.AbstractContextManager[None]:
        """Counts the work done within it against the limit, if the face is embedded."""
        return embedded.timed(self.loading) if face.is_embedded else contextlib.nullcontext()

    def shaped(self, font: Font, line: str, run: range, *options: Any) -> list[Glyph]:
        """`Font.shaped`, within the limits on embedded fonts."""
        if not font.face.is_embedded:
            return font.shaped(line, run, *options)
        pieces = []
        for start in range(0, len(run), _LONGEST_RUN):
            try:
                with self.metered(font.face):
                    pieces.append(font.shaped(line, run[start : start + _LONGEST_RUN], *options))
            except ValueError as error:
                raise LoadError(str(error)) from None
            self.loading.spend(len(pieces[-1]), embedded.MAX_GLYPHS, "glyphs of embedded fonts")
        return [glyph for piece in pieces[:: -1 if options[0] == "rtl" else 1] for glyph in piece]

    def outline(self, font: Font, glyph: int) -> Outline:
        """`Font.outline`, within the limits on embedded fonts."""
        if font.face.is_embedded and glyph not in font.outlines:
            with self.metered(font.face):
                points, is_damaged = len(font.outline(glyph).points), font.is_damaged(glyph)
            self.loading.spend(points, embedded.MAX_OUTLINE_POINTS, "points in embedded fonts")
            if is_damaged:
                self.loading.report("a glyph of an embedded font is damaged, or too complex")
        return font.outline(glyph)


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
        first = self._first_with("")
        return first.font.metrics if first else _NO_METRICS

    def _choice(self, cluster: str) -> Choice | None:
        """The first font that has a whole cluster; or else its base character; or else any."""
        visible = "".join(c for c in cluster if not _is_invisible(c))
        composed = unicodedata.normalize("NFC", visible)
        is_wide = unicodedata.east_asian_width(cluster[0]) == "W"
        is_emoji = "\ufe0f" in cluster or (is_wide and unicodedata.category(cluster[0]) == "So")
        tries = dict.fromkeys((visible, composed, visible[:1], ""))
        return next(filter(None, (self._first_with(letters, is_emoji) for letters in tries)), None)

    def _in_order(self, is_emoji: bool) -> Iterator[Face | FontRule]:
        listed, request, *_ = self.style
        yield from self.library.candidates(listed, request)
        yield from self.library.fallbacks(listed, request, is_emoji)
        yield from self.library.by_distance(request)

    def _first_with(self, letters: str, is_emoji: bool = False) -> Choice | None:
        codes = set(map(ord, letters))
        for candidate in self._in_order(is_emoji):
            self.library.spend(1)
            rule = candidate if isinstance(candidate, FontRule) else None
            if rule and not all(map(rule.covers, codes or [ord(" ")])):
                continue
            face = candidate.face if isinstance(candidate, FontRule) else candidate
            has_them = face and all(map(face.has, codes))
            if has_them and (found := self._set(face, rule)):
                return found
        return None

    def _set_to_style(self, face: Face, rule: FontRule | None) -> Choice | None:
        _, request, synthesis, variations = self.style
        axes, lacks_bold, degrees = setting_for(
            rule.styles_of(face) if rule else face.styles, request
        )
        lacks_bold &= setting_for(face.styles, request).is_emboldened and "weight" in synthesis
        axes = (*axes, *(rule.variations if rule else ()), *variations)
        font = self.library.font(face, Setting(axes, lacks_bold, degrees * ("style" in synthesis)))
        return Choice(font, rule.features if rule else ()) if font else None


def _is_invisible(letter: str) -> bool:
    """Controls, joiners and variation selectors, which need no glyph."""
    is_selector = "\ufe00" <= letter <= "\ufe0f" or "\U000e0100" <= letter <= "\U000e01ef"
    return is_selector or unicodedata.category(letter) in ("Cf", "Cc")
