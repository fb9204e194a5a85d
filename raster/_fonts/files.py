"""Font files: TrueType, OpenType, collections of them, and the compressed WOFF and WOFF2."""

import contextlib
import io
import struct
import zlib
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from arraygfx._base.extras import optional

_WEB_SIGNATURES = (b"wOFF", b"wOF2")
_WOFF_HEADER_BYTES, _WOFF2_HEADER_BYTES, _WOFF2_METADATA_AT = 44, 48, 28
_COLLECTION = b"ttcf"


class Rebuilding(NamedTuple):
    """What WOFF2 stores in a form of its own. fontTools takes far longer over it than brotli."""

    size: int = 0  # in bytes
    glyphs: int = 0
    composites: int = 0  # in bytes


def needed(module: str) -> Any:
    return optional(module, feature="text", install='"arraygfx[text]"')


def is_web_font(data: bytes) -> bool:
    return data.startswith(_WEB_SIGNATURES)


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise
    except Exception as error:  # fontTools lets through whatever its parsing trips on
        raise ValueError(f"it is damaged, or not a font ({error!s:.100})") from error


def _web_directory(stream: io.BytesIO) -> list[Any]:
    """A web font's tables. It leaves `stream` at the end of the list of them."""
    from fontTools.ttLib.sfnt import WOFFDirectoryEntry  # slow to import
    from fontTools.ttLib.woff2 import WOFF2DirectoryEntry

    signature, flavor, _, count = struct.unpack(">4s4sIH", stream.read(14))
    if flavor == _COLLECTION:
        raise ValueError("a collection in WOFF2 is not supported")
    is_woff2 = signature == b"wOF2"
    stream.seek(_WOFF2_HEADER_BYTES if is_woff2 else _WOFF_HEADER_BYTES)
    entries = [WOFF2DirectoryEntry() if is_woff2 else WOFFDirectoryEntry() for _ in range(count)]
    for entry in entries:
        entry.fromFile(stream)
    return entries


def unpacked_size(data: bytes) -> int:
    """The bytes of a font's tables, as it states them. This decompresses nothing."""
    if not is_web_font(data):
        return len(data)
    with _reading():
        return sum(max(x.length, x.origLength) for x in _web_directory(io.BytesIO(data)))


def rebuilding(data: bytes) -> Rebuilding:
    with _reading():
        for entry, table in _woff2_streams(data) if data.startswith(b"wOF2") else ():
            if entry.transformed and entry.tag == "glyf":
                return Rebuilding(len(table), *struct.unpack_from(">4xH18xI", table))
    return Rebuilding()


def unpacked(data: bytes, only: Container[str] | None = None) -> bytes:
    """The font as HarfBuzz reads it. Of a WOFF2 font, `only` these tables are kept."""
    from fontTools.ttLib.sfnt import SFNTReader, SFNTWriter

    with _reading():
        if not is_web_font(data):
            tables = SFNTReader(io.BytesIO(data), fontNumber=0).tables.values()
            if any(table.offset + table.length > len(data) for table in tables):
                raise ValueError("it is cut short")
            return data
        tables = _woff2_tables(data, only) if data.startswith(b"wOF2") else _woff_tables(data)
        writer = SFNTWriter(stream := io.BytesIO(), len(tables), data[4:8])
        for tag, table in tables.items():
            writer[tag] = table
        writer.close()
        return stream.getvalue()


def _woff_tables(data: bytes) -> dict[str, bytes]:
    tables = {}
    for entry in _web_directory(io.BytesIO(data)):
        table = data[entry.offset : entry.offset + entry.length]
        if 0 < entry.length < entry.origLength:
            table = zlib.decompressobj().decompress(table, entry.origLength)
        if len(table) != entry.origLength:
            raise ValueError(f"its table {entry.tag!r} has the wrong length")
        tables[entry.tag] = table
    return tables


def _woff2_streams(data: bytes) -> list[tuple[Any, bytes]]:
    """Each table as it is stored. No more is decompressed than the font states."""
    entries = _web_directory(stream := io.BytesIO(data))
    stated, (compressed,) = sum(x.length for x in entries), struct.unpack_from(">20xI", data)
    decompress = needed("brotli").Decompressor().process
    whole = decompress(stream.read(compressed), output_buffer_limit=stated + 1)
    if len(whole) != stated or len({entry.tag for entry in entries}) < len(entries):
        raise ValueError("its list of tables is wrong")
    tables = io.BytesIO(whole)
    return [(entry, tables.read(entry.length)) for entry in entries]


def _woff2_tables(data: bytes, only: Container[str] | None) -> dict[str, bytes]:
    from fontTools.ttLib.woff2 import WOFF2Reader

    # Older fontTools decompress without bound, so check first, and leave out the metadata.
    _woff2_streams(data)
    header = data[:_WOFF2_METADATA_AT].ljust(_WOFF2_HEADER_BYTES, b"\0")
    reader = WOFF2Reader(io.BytesIO(header + data[_WOFF2_HEADER_BYTES:]))
    return {tag: reader[tag] if only is None or tag in only else b"" for tag in reader.tables}
