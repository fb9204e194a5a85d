"""Font files: TrueType, OpenType, collections of them, and the compressed WOFF and WOFF2."""

import contextlib
import io
import struct
import zlib
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

from arraygfx._base.extras import optional

_WEB_SIGNATURES = (b"wOFF", b"wOF2")
_WOFF_HEADER_BYTES, _WOFF2_HEADER_BYTES = 44, 48
_COLLECTION = b"ttcf"


class UnpackedSize(NamedTuple):
    total: int
    woff2_outlines: int  # rebuilt in Python, which takes far longer than decompressing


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


def unpacked_size(data: bytes) -> UnpackedSize:
    """The bytes that `unpacked` would make, at most. It decompresses nothing."""
    if not is_web_font(data):
        return UnpackedSize(len(data), 0)
    with _reading():
        entries = _web_directory(io.BytesIO(data))
    rebuilt = sum(x.length for x in entries if getattr(x, "transformed", False))
    return UnpackedSize(sum(max(x.length, x.origLength) for x in entries), rebuilt)


def unpacked(data: bytes, only: Container[str] | None = None) -> bytes:
    """The font as HarfBuzz reads it. Of a web font, `only` these tables are kept."""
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
        if entry.length < entry.origLength:
            table = zlib.decompressobj().decompress(table, entry.origLength)
        if len(table) != entry.origLength:
            raise ValueError(f"its table {entry.tag!r} has the wrong length")
        tables[entry.tag] = table
    return tables


def _woff2_tables(data: bytes, only: Container[str] | None) -> dict[str, bytes]:
    from fontTools.ttLib.woff2 import WOFF2Reader

    brotli, stream = needed("brotli"), io.BytesIO(data)
    stated = sum(entry.length for entry in _web_directory(stream))
    # Older fontTools decompress without bound, and the metadata too, so that is left out.
    (compressed,) = struct.unpack_from(">I", data, 20)
    tables = brotli.Decompressor().process(stream.read(compressed), output_buffer_limit=stated + 1)
    if len(tables) != stated:
        raise ValueError("its tables have the wrong length")
    reader = WOFF2Reader(io.BytesIO(data[:28] + bytes(20) + data[_WOFF2_HEADER_BYTES:]))
    return {tag: reader[tag] if only is None or tag in only else b"" for tag in reader.tables}
