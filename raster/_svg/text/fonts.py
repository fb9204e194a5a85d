"""Finds the font file that best matches a style."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fontTools.ttLib import TTFont

from arraygfx.raster._svg.css.style import CssStyle

_SUFFIXES = (".ttf", ".otf", ".ttc", ".woff")
_INSTALLED = (
    "~/.fonts", "~/.local/share/fonts", "/usr/local/share/fonts", "/usr/share/fonts",
    "~/Library/Fonts", "/Library/Fonts", "/System/Library/Fonts",
    "$WINDIR/Fonts", "$LOCALAPPDATA/Microsoft/Windows/Fonts",
)  # fmt: skip
_SERIF = ("times new roman", "times", "liberation serif", "noto serif", "dejavu serif")
_SANS = ("arial", "helvetica", "liberation sans", "noto sans", "dejavu sans")
_MONO = "courier new,menlo,liberation mono,noto mono,noto sans mono,dejavu sans mono".split(",")
_GENERIC = {"serif": _SERIF, "sans-serif": _SANS, "system-ui": _SANS, "monospace": _MONO}
_NORMAL_WIDTH = 5


class Face(NamedTuple):
    file: Path
    family: str
    weight: int
    is_slanted: bool
    width: int


def _face(file: Path) -> Face | None:
    try:
        with TTFont(file, lazy=True, fontNumber=0) as font:
            about, family = font["OS/2"], font["name"].getBestFamilyName().lower()
            is_slanted = bool(about.fsSelection & 0x201)
            has_outlines = any(table in font for table in ("glyf", "CFF ", "CFF2"))
    except Exception:  # any damaged file in a folder of fonts
        return None
    face = Face(file, family, about.usWeightClass, is_slanted, about.usWidthClass)
    return face if has_outlines else None


def _faces_in(source: Path) -> list[Face]:
    inside = (x for x in source.rglob("*") if x.suffix.lower() in _SUFFIXES)
    files = sorted(inside) if source.is_dir() else [source]
    return list(filter(None, map(_face, files)))


@functools.cache
def _installed() -> list[Face]:
    folders = (Path(os.path.expandvars(os.path.expanduser(folder))) for folder in _INSTALLED)
    return [face for folder in folders for face in _faces_in(folder)]


def available(given: Sequence[Path]) -> list[Face]:
    faces = [_faces_in(source) for source in given]
    for source, found in zip(given, faces, strict=True):
        if not found:
            raise ValueError(
                f"fonts must be font files or folders of them, but {str(source)!r} has none"
            )
    return [face for found in faces for face in found] + _installed()


def ranked(faces: list[Face], style: CssStyle) -> tuple[list[Face], bool]:
    """The faces from best to worst, and whether any is of a requested family."""
    names = [name.strip(" \t\n'\"").lower() for name in style["font-family"].split(",")]
    asked = [family for name in names for family in _GENERIC.get(name, (name,))]
    order = {family: rank for rank, family in enumerate(dict.fromkeys([*asked, *_SERIF, *_SANS]))}

    def distance(face: Face) -> tuple[float, ...]:
        # Between two equally near weights, bold takes the heavier, and any other the lighter.
        wanted = style["font-weight"] + (1 if style["font-weight"] > 500 else -1)
        slant = face.is_slanted != (style["font-style"] != "normal")
        family = order.get(face.family, len(order))
        return family, abs(face.width - _NORMAL_WIDTH), slant, abs(face.weight - wanted)

    is_met = any(name in _GENERIC for name in names) or any(face.family in asked for face in faces)
    return sorted(faces, key=distance), is_met
