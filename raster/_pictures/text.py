"""Text as a path. HarfBuzz chooses and places the glyphs, and reads their outlines."""

import difflib
import numbers
import re
import warnings
from collections.abc import Mapping
from pathlib import Path as FilePath

import numpy as np

from arraygfx._base.arguments import Numbers, check_type, choice, floats, leaf
from arraygfx._base.atomic import File
from arraygfx._paths.path import Path
from arraygfx.raster._fonts import faces
from arraygfx.raster._fonts.families import Families
from arraygfx.raster._fonts.font import Font, tables_of
from arraygfx.raster._fonts.matching import WEIGHTS, WIDTHS, Request, Setting, distance, setting_for
from arraygfx.raster._pictures.bidi import runs_of

# The fraction of a line's width that lies left of the origin.
_ALIGNMENTS = {"left": 0, "center": 0.5, "right": 1}
# Tab stops are this many spaces apart.
_TAB = 8
_MAX_STYLE = 1000  # CSS's heaviest weight, and far more than any width


def text(
    string: str,
    font: File,
    size: Numbers,
    *,
    align: str = "left",
    line_height: Numbers = None,
    direction: str | None = None,
    features: Mapping[str, bool | int] | None = None,
    weight: float | str | None = None,
    stretch: float | str | None = None,
    italic: bool | None = None,
    variations: Mapping[str, float] | None = None,
    index: int | None = None,
) -> Path:
    """The outlines of `string`, as one path. The first line's baseline is y = 0.

    Args:
        font: an installed family's name, such as `"Helvetica"` or `"serif"`; or a TrueType,
            OpenType, WOFF or WOFF2 file, or a collection.
        size: the height of an em.
        align: which part of each line is at x = 0: `"left"`, `"center"` or `"right"`.
        line_height: from one baseline to the next, in ems. By default the font's own.
        direction: `"ltr"` or `"rtl"`, for the order of runs in a line that mixes both. By default
            it is that of the line's first letter.
        features: OpenType features to switch, such as `{"liga": False}`.
        weight: from 1 to 1000, `"normal"` (400) or `"bold"` (700). With `stretch` and `italic`, it
            chooses the nearest face and sets a variable font's axes. If none of the three is
            given, a file's first face is drawn as it is.
        stretch: a percentage of the normal width, or a name of CSS's such as `"condensed"`.
        italic: whether the letters slope. A slope or a bold that the font lacks is synthesized.
        variations: values for a variable font's axes, such as `{"opsz": 32}`.
        index: which face of a collection to use. By default it is one of the first family's.
    """
    check_type(string, "string", str, "a string")
    fraction = _ALIGNMENTS[choice(align, "align", _ALIGNMENTS)]
    direction = direction and choice(direction, "direction", ("ltr", "rtl"))
    style = {
        "weight": _level(weight, "weight", WEIGHTS),
        "width": _level(stretch, "stretch", WIDTHS),
    }
    slope = None if italic is None else "italic" if italic else "normal"
    face = _chosen(font, {**style, "slope": slope}, dict(variations or {}), index)
    points, lines, contours, missing, colored = [np.zeros((0, 2))], [np.zeros(0)], [], "", ""
    for number, line in enumerate(re.split("\r\n|[\n\r\v\f\x85\u2028\u2029]", string)):
        line, glyphs = line.expandtabs(_TAB), []
        for start, length, is_rtl in runs_of(line, direction):
            run = range(start, start + length)
            glyphs += face.shaped(line, run, "rtl" if is_rtl else "ltr", features or {})
        pen = -fraction * sum(glyph.advance for glyph in glyphs)
        for glyph in glyphs:
            outline = face.outline(glyph.id)
            points.append(outline.points + glyph.offset + (pen, 0))
            lines.append(np.full(len(outline.points), number))
            contours += outline.contours
            missing += line[glyph.cluster] * (not glyph.id)
            colored += line[glyph.cluster] * face.is_colored(glyph.id)
            pen += glyph.advance
    problems = {"has no glyph for": missing, "has colors, which a path cannot hold, for": colored}
    for problem, letters in problems.items():
        if listed := ", ".join(f"{c!r} (U+{ord(c):04X})" for c in dict.fromkeys(letters)):
            warnings.warn(f"{str(font)!r} {problem} {listed}", stacklevel=2)
    spacing = floats(face.line_height if line_height is None else line_height, "line_height")
    downwards = np.outer(np.concatenate(lines), (0, 1))
    ems = np.concatenate(points) + spacing[..., None, None] * downwards
    return Path(leaf(floats(size, "size")[..., None, None] * ems, "size"), tuple(contours))


def _level(value: float | str | None, name: str, named: dict[str, float]) -> float | None:
    if value is None or isinstance(value, str):
        return None if value is None else named[choice(value, name, named)]
    check_type(value, name, numbers.Real, "a plain number or a name")
    if not 1 <= value <= _MAX_STYLE:
        raise ValueError(f"{name} must be from 1 to {_MAX_STYLE}, but it is {value}")
    return float(value)


def _chosen(font: File, style: dict, variations: dict[str, float], index: int | None) -> Font:
    given = {name: value for name, value in style.items() if value is not None}
    path, wanted = FilePath(font), Request(**given)
    is_file = path.suffix.lower() in faces.SUFFIXES or path.name != font or path.is_file()
    try:
        found = _in_file(path, index) if is_file else _family(str(font))
        if is_file and not given:
            face, setting = found[0], Setting()
        else:
            face = min(found, key=lambda face: distance(face.styles, wanted))
            setting = setting_for(face.styles, wanted)
        tables = tables_of(face)
    except ValueError as error:
        raise ValueError(f"cannot read the font {str(font)!r}: {error}") from error
    if index is not None and not is_file:
        raise ValueError(f"index is for a file, but font is the family {font!r}")
    axes = faces.axes_of(tables)
    if unknown := variations.keys() - axes.keys():
        raise ValueError(f"variations has {sorted(unknown)}, but the font's axes are {list(axes)}")
    setting = setting._replace(variations=(*setting.variations, *variations.items()))
    return Font(face, tables, setting)


def _in_file(file: FilePath, index: int | None) -> list[faces.Face]:
    found = faces.faces_of(file)
    if index is None:
        return [face for face in found if face is found[0] or face.families & found[0].families]
    if not (chosen := [face for face in found if face.index == index]):
        raise ValueError(f"index is {index!r}, but it has {len(found)} faces")
    return chosen


def _family(name: str) -> list[faces.Face]:
    families = Families(faces.installed())
    if found := families.meant_by(name.strip().lower()):
        return found[0]
    known = {family for face in families.faces for family in face.families}
    close = difflib.get_close_matches(name.lower(), known)
    hint = f"; the nearest are {close}" if close else ""
    raise FileNotFoundError(
        f"font must be a file or an installed family, but {name!r} is neither{hint}"
    )
