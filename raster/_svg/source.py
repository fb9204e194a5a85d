"""Parses bytes into a tree of elements, and reads the files that a document may link to."""

import base64
import functools
import gzip
import io
import re
import urllib.parse
import zlib
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from lxml import etree

from arraygfx.raster._svg.limits import (
    MAX_ATTRIBUTES,
    MAX_BYTES,
    MAX_DEPTH,
    MAX_ELEMENTS,
    LoadError,
    check_limit,
)

XmlNode = Any  # an element of lxml's

NAMESPACE = "http://www.w3.org/2000/svg"
XHTML = "http://www.w3.org/1999/xhtml"
XLINK = "http://www.w3.org/1999/xlink"
XML = "http://www.w3.org/XML/1998/namespace"

_GZIP_START = b"\x1f\x8b"
# Bytes fed to the parser at once: too few to reach its own depth limit before we check ours.
_CHUNK = 1 << 12


def unzipped(data: bytes) -> bytes:
    if data.startswith(_GZIP_START):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (EOFError, OSError, zlib.error) as error:
            raise LoadError(f"it is a damaged gzip file ({error})") from None
    check_limit(len(data), MAX_BYTES, "bytes")
    return data


def parse(data: bytes, encoding: str | None = None) -> XmlNode:
    """The root element. Limits are checked while reading, so that a huge tree is never built."""
    options = {"resolve_entities": "internal", "no_network": True, "huge_tree": True}
    parser = etree.XMLPullParser(
        ("start", "end", "pi"), remove_comments=True, encoding=encoding, **options
    )
    # XML allows nothing before its declaration, but files often have blank lines there.
    data = re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", data, count=1)
    elements = depth = 0
    try:
        for start in range(0, len(data) or 1, _CHUNK):
            parser.feed(data[start : start + _CHUNK])
            for event, node in parser.read_events():
                if event == "end":
                    depth -= 1
                    continue
                elements += 1
                depth += event == "start"
                if depth > MAX_DEPTH or len(node.keys()) > MAX_ATTRIBUTES:
                    check_limit(depth, MAX_DEPTH, "levels of nesting")
                    check_limit(len(node.keys()), MAX_ATTRIBUTES, "attributes on an element")
            check_limit(elements, MAX_ELEMENTS, "elements")
        root = parser.close()
    except etree.XMLSyntaxError as error:
        raise LoadError(f"it is not well-formed XML: {error.msg}") from None
    etree.strip_tags(root, etree.PI)  # those before the root stay: they may link style sheets
    # Inline SVG from a web page has no namespace, and nor do the elements of an entity.
    if root.tag == "svg" or root.getroottree().docinfo.internalDTD is not None:
        for node in root.iter("{}*"):
            node.tag = f"{{{NAMESPACE}}}{node.tag}"
    if tag_of(root) != "svg":
        raise LoadError(f"its root element is {root.tag!r:.80}, not svg")
    return root


def tag_of(node: XmlNode) -> str:
    """An SVG element's name; and "" for any other node."""
    return _svg_name(node.tag)


@functools.lru_cache(maxsize=256)
def _svg_name(tag: object) -> str:
    space, _, name = str(tag).rpartition("}")
    return name if space[1:] == NAMESPACE else ""


def href(node: XmlNode) -> str:
    return str(node.get("href", node.get(f"{{{XLINK}}}href", ""))).strip()


def local_path(address: str, base: PurePath) -> PurePath:
    """The path that an address names on `base`'s kind of system, without touching the disk."""
    is_windows = isinstance(base, PureWindowsPath)
    if is_windows:
        address = re.sub(r"^(?=[a-zA-Z]:/)", "file:///", address.replace("\\", "/"))
        address = re.sub(r"(?i)^file://(?=[a-z]:/)", "file:///", address)
    parts = urllib.parse.urlsplit(address)
    path = urllib.parse.unquote(parts.path)
    if is_windows:
        path = re.sub(r"^/([a-zA-Z])[:|](?=/|$)", r"\1:", path.replace("\\", "/"))
    hosts = ("", "localhost") if parts.scheme == "file" else ("",)
    # Windows opens a share as soon as its path is resolved. `/??/` is another way to name one.
    is_share = is_windows and path.startswith(("//", "/??/"))
    if parts.scheme not in ("", "file") or parts.netloc not in hosts or is_share:
        raise ValueError("nothing is fetched from the network")
    return base / path


def linked(address: str, base: Path | None, folder: Path | None) -> bytes:
    """What a data URL holds, or a file within `folder`. Raises a ValueError or an OSError."""
    if address[:5].lower() == "data:":
        header, _, text = address.partition(",")
        data = urllib.parse.unquote_to_bytes(text)
        return base64.b64decode(data + b"==") if header.lower().endswith("base64") else data
    path = Path(local_path(address, (base or Path()).absolute()))
    if base is None or folder is None:
        raise ValueError("there is no folder to look in; give one by folder=")
    # Another drive may be a share, so it is refused before it is looked at.
    is_near = path.drive.lower() in (x.absolute().drive.lower() for x in (base, folder))
    if not is_near or not (file := path.resolve()).is_relative_to(folder.resolve()):
        raise ValueError("it is outside the file's folder; allow another by folder=")
    if not file.is_file():
        raise ValueError("there is no such file")
    with open(file, "rb") as stream:
        return stream.read(MAX_BYTES + 1)
