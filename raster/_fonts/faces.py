"""Faces: what each font in a file is called, and which styles it covers."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from arraygfx.raster._fonts.files import is_web_font, needed, unpacked

Range = tuple[float, float]

SUFFIXES = (".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2")
_INSTALLED = (
    "~/.fonts", "~/.local/share/fonts", "/usr/local/share/fonts", "/usr/share/fonts",
    "~/Library/Fonts", "/Library/Fonts", "/System/Library/Fonts",
    "$WINDIR/Fonts", "$LOCALAPPDATA/Microsoft/Windows/Fonts",
)  # fmt: skip
# Ids in the `name` table: the legacy, typographic and WWS families; the full and PostScript names.
_FAMILY_IDS, _FACE_IDS = (1, 16, 21), (4, 6)
_DESCRIBING_TABLES = {"name", "OS/2", "head", "post", "maxp", "fvar", "STAT", "cmap"}
_OUTLINE_TABLES = {"glyf", "CFF ", "CFF2"}
_COLOR_TABLES = {"COLR", "SVG ", "CBDT", "sbix"}
_SYMBOLS = 0xF000  # a symbol font keeps its 256 characters from here on
_OBLIQUE_BIT = 0x200  # of fsSelection, which is at this offset in the OS/2 table:
_SELECTION = slice(62, 64)


class Styles(NamedTuple):
    """The styles that a face covers. A variable font covers ranges."""

    weights: Range
    widths: Range  # as percentages of the normal width
    slopes: tuple[str, ...]  # "normal", "italic" or "oblique"


@dataclasses.dataclass(frozen=True, eq=False)
class Face:
    source: Path | bytes  # a file, or an unpacked font
    index: int  # in a collection
    families: frozenset[str]  # in lower case
    names: frozenset[str]  # of this face alone
    styles: Styles
    is_colored: bool

    @property
    def is_embedded(self) -> bool:
        """Whether it came within a document, which may be hostile."""
        return isinstance(self.source, bytes)

    def has(self, code_point: int) -> bool:
        is_symbol = code_point < 256 and _SYMBOLS + code_point in self.characters
        return is_symbol or code_point in self.characters

    @functools.cached_property
    def characters(self) -> Container[int]:
        with contextlib.suppress(OSError, ValueError):
            return needed("uharfbuzz").Face(_blob(self.source), self.index).unicodes
        return ()


def _blob(source: Path | bytes) -> Any:
    """Enough of a font to describe it. A file is mapped, so that only those parts are read."""
    harfbuzz = needed("uharfbuzz")
    if isinstance(source, bytes):
        return harfbuzz.Blob(source)
    with open(source, "rb") as stream:
        if is_web_font(start := stream.read(4)):
            return harfbuzz.Blob(unpacked(start + stream.read(), _DESCRIBING_TABLES))
    try:
        return harfbuzz.Blob.from_file_path(source)
    except harfbuzz.HarfBuzzError:  # an empty file, or a name that it cannot encode
        return harfbuzz.Blob(source.read_bytes())


def faces_of(source: Path | bytes, at_most: int | None = None) -> list[Face]:
    """Each face in a font file. Raises a ValueError if there is none."""
    harfbuzz, blob = needed("uharfbuzz"), _blob(source)
    indices = range(harfbuzz.Face(blob).count)[:at_most]
    faces = [_described(harfbuzz.Face(blob, index), source) for index in indices]
    if not any(faces):
        raise ValueError("it is not a TrueType, OpenType, WOFF or WOFF2 font")
    return list(filter(None, faces))


def _described(tables: Any, source: Path | bytes) -> Face | None:
    tags = set(tables.table_tags)
    if not tables.glyph_count or not tags & (_OUTLINE_TABLES | _COLOR_TABLES):
        return None

    def named(ids: tuple[int, ...]) -> frozenset[str]:
        entries = (x for x in tables.list_names() if x.name_id in ids)
        return frozenset((tables.get_name(x.name_id, x.language) or "").lower() for x in entries)

    names = named(_FAMILY_IDS), named(_FACE_IDS)
    return Face(source, tables.index, *names, _styles(tables), bool(tags & _COLOR_TABLES))


def axes_of(tables: Any) -> dict[str, Range]:
    return {axis.tag: (axis.min_value, axis.max_value) for axis in tables.axis_infos}


def _styles(tables: Any) -> Styles:
    harfbuzz, axes = needed("uharfbuzz"), axes_of(tables)
    value, tags = harfbuzz.Font(tables).get_style_value, harfbuzz.StyleTag
    selection = int.from_bytes(tables.reference_table("OS/2").data[_SELECTION])
    slopes = ["oblique" if selection & _OBLIQUE_BIT else "normal"]
    slopes = ["italic"] if value(tags.ITALIC) else slopes
    slopes += ["italic"] * ("ital" in axes) + ["oblique"] * (axes.get("slnt", (0, 0))[0] < 0)
    weights = axes.get("wght", (value(tags.WEIGHT),) * 2)
    return Styles(weights, axes.get("wdth", (value(tags.WIDTH),) * 2), tuple(slopes))


def _faces_in(source: Path) -> list[Face]:
    inside = (x for x in source.rglob("*") if x.suffix.lower() in SUFFIXES and x.is_file())
    needed("uharfbuzz")
    faces = []
    for file in sorted(inside) if source.is_dir() else [source]:
        # A folder may hold damaged files, or WOFF2 where brotli is not installed.
        with contextlib.suppress(OSError, ValueError, *[ImportError] * (file != source)):
            faces += faces_of(file)
    return faces


@functools.cache
def installed() -> list[Face]:
    folders = (Path(os.path.expandvars(os.path.expanduser(folder))) for folder in _INSTALLED)
    return [face for folder in folders for face in _faces_in(folder)]


def available(given: Sequence[Path]) -> list[Face]:
    """The faces in these files and folders, and then those that are installed."""
    faces = [_faces_in(source) for source in given]
    for source, found in zip(given, faces, strict=True):
        if not found:
            raise ValueError(
                f"fonts must be font files or folders of them, but {str(source)!r} has none"
            )
    return [face for found in faces for face in found] + installed()
