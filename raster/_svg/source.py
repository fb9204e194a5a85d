"""Bytes to a tree of elements, and the files that a document may open."""

import base64
import gzip
import io
import re
import urllib.parse
import zlib
from pathlib import Path
from typing import Any

from lxml import etree

from arraygfx.raster._svg.limits import (
    DEEPEST,
    MOST_ATTRIBUTES,
    MOST_BYTES,
    MOST_ELEMENTS,
    Refusal,
    require,
)

Node = Any  # an element of lxml's

NAMESPACE = "http://www.w3.org/2000/svg"
XLINK = "http://www.w3.org/1999/xlink"
XML = "http://www.w3.org/XML/1998/namespace"

_GZIP_START = b"\x1f\x8b"
# Too short to nest as deep as the parser's own limit.
_CHUNK = 1 << 12


def unzipped(data: bytes) -> bytes:
    if data.startswith(_GZIP_START):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
        except (EOFError, OSError, zlib.error) as error:
            raise Refusal(f"it is a damaged gzip file ({error})") from None
    require(len(data), MOST_BYTES, "bytes")
    return data


def parse(data: bytes, encoding: str | None = None) -> Node:
    """The root. Limits are checked as it is read, so that a huge tree is never built."""
    options = {"resolve_entities": "internal", "no_network": True, "huge_tree": True}
    parser = etree.XMLPullParser(
        ("start", "end"), remove_comments=True, remove_pis=True, encoding=encoding, **options
    )
    # XML allows nothing before its declaration, but files often have blank lines there.
    data = re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", data, count=1)
    elements = depth = 0
    try:
        for start in range(0, len(data) or 1, _CHUNK):
            parser.feed(data[start : start + _CHUNK])
            for event, node in parser.read_events():
                require(len(node.attrib), MOST_ATTRIBUTES, "attributes on an element")
                elements, depth = (
                    (elements + 1, depth + 1) if event == "start" else (elements, depth - 1)
                )
                require(depth, DEEPEST, "levels of nesting")
            require(elements, MOST_ELEMENTS, "elements")
        root = parser.close()
    except etree.XMLSyntaxError as error:
        raise Refusal(f"it is not well-formed XML: {error.msg}") from None
    # In a web page it needs no namespace, and the parser gives none to an entity's elements.
    if root.tag == "svg" or root.getroottree().docinfo.internalDTD is not None:
        for node in root.iter("{}*"):
            node.tag = f"{{{NAMESPACE}}}{node.tag}"
    if kind(root) != "svg":
        raise Refusal(f"its root element is {root.tag!r:.80}, not svg")
    return root


def kind(node: Node) -> str:
    """An SVG element's name; and "" for any other node."""
    space, _, name = str(node.tag).rpartition("}")
    return name if space[1:] == NAMESPACE else ""


def href(node: Node) -> str:
    return str(node.get("href", node.get(f"{{{XLINK}}}href", ""))).strip()


def linked(address: str, base: Path | None, folder: Path | None) -> bytes:
    """What a data URL holds, or a file within `folder`. Raises a ValueError or an OSError."""
    if address[:5].lower() == "data:":
        header, _, text = address.partition(",")
        data = urllib.parse.unquote_to_bytes(text)
        return base64.b64decode(data + b"==") if header.lower().endswith("base64") else data
    parts = urllib.parse.urlsplit(address)
    if parts.scheme not in ("", "file") or parts.netloc:
        raise ValueError("nothing is fetched from the network")
    if base is None or folder is None:
        raise ValueError("there is no folder to look in; give one by folder=")
    file = (base / urllib.parse.unquote(parts.path)).resolve()
    if not file.is_relative_to(folder.resolve()):
        raise ValueError("it is outside the file's folder; allow another by folder=")
    if not file.is_file():
        raise ValueError("there is no such file")
    with open(file, "rb") as stream:
        return stream.read(MOST_BYTES + 1)
