"""A face set to one style: its metrics, its outlines, and the shaping of a run of text."""

import contextlib
import functools
import io
import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from arraygfx._paths.contours import Contour
from arraygfx._paths.pen import PathPen
from arraygfx.raster._fonts.faces import Face, axes_of
from arraygfx.raster._fonts.files import needed, unpacked
from arraygfx.raster._fonts.matching import Setting

# A synthetic bold's stems are this many ems thicker, as in Chromium at large sizes.
_EMBOLDENING = 1 / 32
# HarfBuzz looks at this many characters on each side of a run, to join letters across its ends.
_CONTEXT = 5
_MAX_SCRIPTS = 32  # more than a real font shapes


class Metrics(NamedTuple):
    """In ems. Each is measured up from the baseline, but `descent` and `subscript` down."""

    ascent: float
    descent: float
    line_gap: float
    x_height: float
    underline: float
    strikeout: float
    thickness: float  # of an underline
    subscript: float
    superscript: float


class Outline(NamedTuple):
    """In ems, with y down."""

    points: np.ndarray
    contours: list[Contour]


class Glyph(NamedTuple):
    """A shaped glyph, in ems from the pen's position, with y down."""

    id: int  # 0 if the font lacks the character
    cluster: int  # the index of its first character
    advance: float
    offset: tuple[float, float]


@functools.lru_cache(maxsize=8)
def _tables(data: bytes, index: int) -> Any:
    return needed("uharfbuzz").Face(unpacked(data), index)


@functools.lru_cache(maxsize=8)
def _glyph_set(tables: Any) -> tuple[list[str], Any]:
    from fontTools.ttLib import TTFont  # slow to import

    font = TTFont(io.BytesIO(tables.blob.data), fontNumber=tables.index)
    return font.getGlyphOrder(), font.getGlyphSet()


def tables_of(face: Face) -> Any:
    """HarfBuzz's face. A file is read whole, so that it may change or go while this is in use."""
    if isinstance(face.source, bytes):
        return needed("uharfbuzz").Face(face.source, face.index)
    return _tables(face.source.read_bytes(), face.index)


class Font:
    def __init__(self, face: Face, tables: Any, setting: Setting) -> None:
        self.face, self.tables, self.units = face, tables, tables.upem
        self._shaper, self._drawer = (needed("uharfbuzz").Font(tables) for _ in range(2))
        axes = axes_of(tables)
        for font in self._shaper, self._drawer:
            font.set_variations({tag: x for tag, x in setting.variations if tag in axes})
        if setting.is_emboldened:  # in place, since browsers keep the advances
            self._drawer.synthetic_bold = _EMBOLDENING, _EMBOLDENING, True
        self._shear = np.array([(1, 0), (math.tan(math.radians(setting.degrees)), -1)])
        self._is_plain_file = not (face.is_embedded or axes or setting.is_emboldened)
        self.outlines: dict[int, Outline] = {}

    @functools.cached_property
    def metrics(self) -> Metrics:
        tags, extents = needed("uharfbuzz").OTMetricsTag, self._shaper.get_font_extents("ltr")
        names = """X_HEIGHT UNDERLINE_OFFSET STRIKEOUT_OFFSET UNDERLINE_SIZE
            SUBSCRIPT_EM_Y_OFFSET SUPERSCRIPT_EM_Y_OFFSET""".split()
        rest = (self._shaper.get_metric_position_with_fallback(tags[name]) for name in names)
        lengths = extents.ascender, -extents.descender, extents.line_gap, *rest
        return Metrics(*(length / self.units for length in lengths))

    @property
    def line_height(self) -> float:
        """From one baseline to the next, in ems, by the `hhea` table."""
        header = self.tables.reference_table("hhea").data.ljust(10, b"\0")
        ascender, descender, gap = struct.unpack_from(">3h", header, 4)
        return (ascender - descender + gap) / self.units

    @functools.cached_property
    def features(self) -> set[str]:
        """The substitutions that it offers, in any script."""
        scripts = range(len(self.tables.get_table_script_tags("GSUB")))[:_MAX_SCRIPTS]
        return {tag for i in scripts for tag in self.tables.get_language_feature_tags("GSUB", i)}

    def is_colored(self, glyph: int) -> bool:
        if not self.face.is_colored:
            return False
        layers = self.tables.get_glyph_color_layers(glyph)
        images = self._drawer.get_glyph_color_png(glyph), self.tables.get_glyph_color_svg(glyph)
        return bool(layers or self.tables.glyph_has_color_paint(glyph) or any(map(len, images)))

    @functools.cached_property
    def _palette(self) -> dict[int, tuple[float, ...]]:
        colors = self.tables.get_color_palette(0).colors if self.tables.has_color_palettes else ()
        return {i: tuple(level / 255 for level in color) for i, color in enumerate(colors)}

    def layers(self, glyph: int) -> list[tuple[int, tuple[float, ...] | None]]:
        """A colour glyph's outlines, each with its colour, or with None for that of the text."""
        layers = self.tables.get_glyph_color_layers(glyph)
        return [(layer.glyph, self._palette.get(layer.color_index)) for layer in layers]

    def bitmap(self, glyph: int) -> tuple[bytes, tuple[float, ...]] | None:
        """A colour glyph's largest PNG, with its x, y, width and height in ems."""
        png, box = self._shaper.get_glyph_color_png(glyph), self._shaper.get_glyph_extents(glyph)
        if not (len(png) and box):
            return None
        lengths = box.x_bearing, -box.y_bearing, box.width, -box.height
        return png.data, tuple(length / self.units for length in lengths)

    def _drawn(self, glyph: int) -> PathPen:
        """HarfBuzz varies and emboldens outlines, and bounds the work that a font can ask for.

        But it may add a point to start a contour at, so a plain file's own are read by fontTools.
        """
        if self._is_plain_file:
            with contextlib.suppress(Exception):  # no outlines, or damaged ones
                names, glyphs = _glyph_set(self.tables)
                glyphs[names[glyph]].draw(pen := PathPen(glyphs))
                return pen
        self._drawer.draw_glyph_with_pen(glyph, pen := PathPen())
        return pen

    def outline(self, glyph: int) -> Outline:
        if glyph not in self.outlines:
            pen = self._drawn(glyph)
            points = np.reshape(pen.points, (-1, 2)) @ self._shear / self.units
            self.outlines[glyph] = Outline(np.nan_to_num(points), pen.contours)
        return self.outlines[glyph]

    def is_damaged(self, glyph: int) -> bool:
        """Whether a glyph has no outline because HarfBuzz gave up on it."""
        if len(self.outline(glyph).points):
            return False
        box = self._shaper.get_glyph_extents(glyph)
        return box is None or bool(box.width and box.height and not self.face.is_colored)

    def shaped(
        self,
        line: str,
        run: range,
        direction: str,
        features: Mapping[str, bool | int],
        language: str = "",
    ) -> list[Glyph]:
        """A run's glyphs from left to right; or downwards, if `direction` is "ttb"."""
        harfbuzz, start = needed("uharfbuzz"), max(run.start - _CONTEXT, 0)
        buffer, around = harfbuzz.Buffer(), line[start : run.stop + _CONTEXT]
        buffer.add_codepoints(list(map(ord, around)), run.start - start, len(run))
        buffer.direction = direction
        if language:
            buffer.language = language
        buffer.guess_segment_properties()
        try:
            harfbuzz.shape(self._shaper, buffer, dict(features))
        except (MemoryError, RuntimeError) as error:  # how it reports its own limits
            raise ValueError("a font's substitutions or positions do not end") from error
        return [
            Glyph(
                glyph.codepoint,
                glyph.cluster + start,
                (-place.y_advance if direction == "ttb" else place.x_advance) / self.units,
                (place.x_offset / self.units, -place.y_offset / self.units),
            )
            for glyph, place in zip(buffer.glyph_infos, buffer.glyph_positions or (), strict=True)
        ]
