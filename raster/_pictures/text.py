"""Text as a path. HarfBuzz chooses and places the glyphs, and fontTools reads their outlines."""

import dataclasses
import functools
import io
import re
import warnings
from collections.abc import Mapping
from pathlib import Path as FilePath
from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import Numbers, check_type, choice, floats, leaf
from arraygfx._base.atomic import File
from arraygfx._base.extras import optional
from arraygfx._paths.contours import Contour
from arraygfx._paths.path import Path
from arraygfx._paths.pen import PathPen
from arraygfx.raster._pictures.bidi import runs_of

# The fraction of a line's width that lies left of the origin.
_ALIGNMENTS = {"left": 0, "center": 0.5, "right": 1}
# Tab stops are this many spaces apart.
_TAB = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Font:
    shaper: Any
    glyphs: Any
    names: list[str]
    units: int  # per em
    line_height: float  # in ems
    rows: tuple[float, float]  # the top and bottom of a letter's cell

    def has(self, letter: str) -> bool:
        return bool(self.shaper.get_nominal_glyph(ord(letter)))


class Glyph(NamedTuple):
    """A shaped glyph, in ems from the pen's position, with y down."""

    points: np.ndarray
    contours: list[Contour]
    advance: float
    cluster: int  # the index of its first character
    is_missing: bool


def text(
    string: str,
    font: File,
    size: Numbers,
    *,
    align: str = "left",
    line_height: Numbers = None,
    direction: str | None = None,
    features: Mapping[str, bool | int] | None = None,
) -> Path:
    """The outlines of `string`, as one path. The first line's baseline is y = 0.

    Args:
        font: a TrueType or OpenType file; of a collection, the first font.
        size: the height of an em.
        align: which part of each line is at x = 0: `"left"`, `"center"` or `"right"`.
        line_height: from one baseline to the next, in ems. By default the font's own.
        direction: `"ltr"` or `"rtl"`, for the order of runs in a line that mixes both. By default
            it is that of the line's first letter.
        features: OpenType features to switch, such as `{"liga": False}`.
    """
    check_type(string, "string", str, "a string")
    fraction = _ALIGNMENTS[choice(align, "align", _ALIGNMENTS)]
    direction = direction and choice(direction, "direction", ("ltr", "rtl"))
    face = read_font(font)
    points, lines, contours, missing = [np.zeros((0, 2))], [np.zeros(0)], [], ""
    for number, line in enumerate(re.split("\r\n|[\n\r\v\f\x85\u2028\u2029]", string)):
        line = line.expandtabs(_TAB)
        glyphs = shaped(face, line, direction, dict(features or {}))
        pen = -fraction * sum(glyph.advance for glyph in glyphs)
        for glyph in glyphs:
            points.append(glyph.points + (pen, 0))
            lines.append(np.full(len(glyph.points), number))
            contours += glyph.contours
            missing += line[glyph.cluster] * glyph.is_missing
            pen += glyph.advance
    if missing:
        listed = ", ".join(f"{c!r} (U+{ord(c):04X})" for c in dict.fromkeys(missing))
        warnings.warn(f"{str(font)!r} has no glyph for {listed}", stacklevel=2)
    spacing = floats(face.line_height if line_height is None else line_height, "line_height")
    downwards = np.outer(np.concatenate(lines), (0, 1))
    ems = np.concatenate(points) + spacing[..., None, None] * downwards
    return Path(leaf(floats(size, "size")[..., None, None] * ems, "size"), tuple(contours))


def read_font(file: File) -> Font:
    if isinstance(file, str) and not FilePath(file).suffix and not FilePath(file).exists():
        raise FileNotFoundError(f"font must be a file, such as a .ttf, and not a name: {file!r}")
    return _font(FilePath(file).read_bytes(), str(file))


@functools.lru_cache(maxsize=8)
def _font(data: bytes, name: str) -> Font:
    from fontTools.ttLib import TTFont  # slow to import

    harfbuzz = _harfbuzz()
    try:
        tables, unpacked = TTFont(io.BytesIO(data), fontNumber=0), io.BytesIO()
        glyphs, units, metrics = tables.getGlyphSet(), tables["head"].unitsPerEm, tables["hhea"]
        if tables.flavor:  # HarfBuzz does not unpack a web font
            tables.flavor = None
            tables.save(unpacked)
        height = (metrics.ascent - metrics.descent + metrics.lineGap) / units
        rows = -metrics.ascent / units, -metrics.descent / units
        shaper = harfbuzz.Font(harfbuzz.Face(unpacked.getvalue() or data))
        tables.ensureDecompiled(recurse=False)
        return Font(shaper, glyphs, tables.getGlyphOrder(), units, height, rows)
    except Exception as error:  # fontTools lets through whatever its parsing trips on
        raise ValueError(f"cannot read the font {name!r}: {error}") from error


def _harfbuzz() -> Any:
    return optional("uharfbuzz", feature="text", install='"arraygfx[text]"')


def shaped(font: Font, line: str, direction: str | None, features: dict[str, Any]) -> list[Glyph]:
    """The glyphs of one line, from left to right."""
    harfbuzz, glyphs = _harfbuzz(), []
    for start, length, is_rtl in runs_of(line, direction):
        buffer = harfbuzz.Buffer()
        buffer.add_codepoints(list(map(ord, line)), start, length)
        buffer.direction = "rtl" if is_rtl else "ltr"
        buffer.guess_segment_properties()
        harfbuzz.shape(font.shaper, buffer, features)
        for glyph, place in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            font.glyphs[font.names[glyph.codepoint]].draw(pen := PathPen(font.glyphs))
            points = np.reshape(pen.points, (-1, 2)) + (place.x_offset, place.y_offset)
            outline = points * (1, -1) / font.units, pen.contours, place.x_advance / font.units
            glyphs.append(Glyph(*outline, glyph.cluster, not glyph.codepoint))
    return glyphs
