"""Parsers for OBJ, STL and PLY.

trimesh's parsers fold concave faces over, accept truncated text files, misread OBJ's negative
indices, and refuse a padded STL or a binary PLY whose faces differ in size.
"""

import io
import json
import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from arraygfx._base.warnings import warn
from arraygfx._io.images import MESH_SUFFIXES
from arraygfx.sdf._meshes.gltf import read_glb
from arraygfx.sdf._meshes.lattice import Ints, Positions
from arraygfx.sdf._meshes.polygons import Polygons
from arraygfx.sdf._meshes.progress import reported
from arraygfx.sdf._meshes.writers import STL_FACET

WRITABLE_SUFFIXES = MESH_SUFFIXES  # listed in a lower layer, since `ag.save` hints at them


def _text(data: bytes) -> str:
    """Only comments and names are outside ASCII, so it does no harm to misread those."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()


def _obj(data: bytes) -> Polygons:
    vertices, corners, sizes = [], [], []
    for line in reported(_text(data).replace("\\\n", " ").split("\n"), "reading"):
        kind, *words = line.partition("#")[0].split() or [""]
        try:
            if kind == "v":
                x, y, z = map(float, words[:3])
                vertices.append((x, y, z))
            elif kind == "f":
                a, b, c, *more = (int(word.partition("/")[0]) for word in words)
                corners += [n + len(vertices) if n < 0 else n - 1 for n in (a, b, c, *more)]
                sizes.append(len(words))
        except ValueError:
            raise ValueError(f"expected three or more numbers in {line.strip()!r:.80}") from None
    return Polygons(np.array(vertices), np.array(corners), np.array(sizes))


_STL_HEADER = 84
# What tools and file transfers leave after the end of a file.
_PADDING = b"\0\x1a \t\r\n"


def _stl(data: bytes) -> Polygons:
    # The first word does not tell, since many binary files also begin with "solid".
    is_binary = b"\0" in data[:_STL_HEADER] and not data.startswith((b"\xff\xfe", b"\xfe\xff"))
    vertices, sizes = _binary_stl(data) if is_binary else _text_stl(_text(data).lower())
    return Polygons(vertices, np.arange(len(vertices)), sizes)


def _binary_stl(data: bytes) -> tuple[Positions, Ints]:
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    end = _STL_HEADER + count * STL_FACET.itemsize
    if len(data) < end:
        raise ValueError(
            f"it is cut short, or is not STL: {count} triangles take {end} bytes, "
            f"and it has {len(data)}"
        )
    if len(data[end:].strip(_PADDING)) >= STL_FACET.itemsize:
        warn(f"an STL file declares {count} triangles: {len(data) - end} more bytes are not read")
    corners = np.frombuffer(data, STL_FACET, count, _STL_HEADER)["corners"]
    return corners.reshape(-1, 3).astype(float), np.full(count, 3)


def _text_stl(text: str) -> tuple[Positions, Ints]:
    if text.rfind("endsolid") <= text.rfind("endfacet"):
        raise ValueError("it is cut short, or is not STL: it does not end with 'endsolid'")
    vertices, sizes = [], []
    for facet in reported(re.split(r"outer\s+loop", text)[1:], "reading"):
        _, *corners = facet.partition("endloop")[0].split("vertex")
        for corner in corners:
            try:
                x, y, z = map(float, corner.split())
            except ValueError:
                raise ValueError(f"expected three numbers in {corner.strip()!r:.80}") from None
            vertices.append((x, y, z))
        sizes.append(len(corners))
    return np.array(vertices), np.array(sizes)


# Type codes that mean the same to `struct` and to NumPy.
_PLY_TYPES = {
    name: code
    for names in (
        "char uchar short ushort int uint int64 uint64 float16 float double",
        "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64",
    )
    for name, code in zip(names.split(), "bBhHiIqQefd", strict=True)
}
_PLY_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    kind: str
    length_kind: str | None  # for a list


class _Column(NamedTuple):
    values: np.ndarray
    lengths: Ints


def _ply(data: bytes) -> Polygons:
    is_accelerator = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    data = _text(data).encode() if is_accelerator else data
    end = re.search(rb"(?i)end_header[ \t]*(\r\n|\n|\r)", data)
    if not end:
        raise ValueError("it is not valid PLY, or is cut short: it has no 'end_header'")
    is_text, elements = _ply_header(_text(data[: end.start()]))
    body, offset = data[end.end() :], 0
    if is_text:  # convert it to doubles, to share the binary parser
        body = np.fromiter(map(float, _words(body)), float).tobytes()
    columns = {}
    for name, count, properties in elements:
        try:
            columns[name], offset = _ply_element(body, offset, count, properties)
        except (struct.error, ValueError, OverflowError):
            raise ValueError(f"it is cut short or damaged, in its {count} of {name!r}") from None
    if body[offset:] if is_text else body[offset:].strip(_PADDING):
        raise ValueError("it holds more numbers than its header declares")
    vertex, face = columns.get("vertex", {}), columns.get("face", {})
    corners = face.get("vertex_indices", face.get("vertex_index"))
    if corners is None or not {"x", "y", "z"} <= vertex.keys():
        raise ValueError("it has no faces with vertex_indices, or no vertices with x, y and z")
    vertices = np.stack([vertex[axis].values for axis in "xyz"], axis=-1).astype(float)
    return Polygons(vertices, corners.values.astype(np.int64), corners.lengths)


def _words(body: bytes) -> Iterator[str]:
    for line in io.TextIOWrapper(io.BytesIO(body.rstrip(_PADDING)), "latin-1"):
        yield from line.split()


def _ply_header(text: str) -> tuple[bool, list[tuple[str, int, list[_Property]]]]:
    """Whether the body is text, and each element's name, count and properties."""
    form = ""
    elements: list[tuple[str, int, list[_Property]]] = []

    def kind(name: str) -> str:
        return _PLY_ORDERS[form] + ("d" if form == "ascii" else _PLY_TYPES[name])

    for line in text.lower().split("\n"):
        try:
            match line.split():
                case ["format", name, *_]:
                    form = name
                case ["element", name, count]:
                    elements.append((name, int(count), []))
                case ["property", "list", length, item, name]:
                    elements[-1][2].append(_Property(name, kind(item), kind(length)))
                case ["property", item, name]:
                    elements[-1][2].append(_Property(name, kind(item), None))
                case ["element" | "property", *_]:
                    raise ValueError
        except (LookupError, ValueError):
            raise ValueError(f"it is not valid PLY, at {line.strip()!r:.80}") from None
    return form == "ascii", elements


def _ply_element(
    body: bytes, offset: int, count: int, properties: list[_Property]
) -> tuple[dict[str, _Column], int]:
    """Reads `count` rows at `offset`. Gives their columns, and the offset after them."""
    if not (count and properties):
        return {}, offset
    if not 0 < count <= len(body):
        raise ValueError
    # A row's length depends on its lists. Assume all are like the first; failing that, scan them.
    starts, lengths, end = _ply_rows(body, offset, 1, properties)
    starts = starts + (end - offset) * np.arange(count)[:, None]
    lengths, end = np.broadcast_to(lengths, starts.shape), offset + (end - offset) * count
    if end > len(body) or any(
        (_gathered(body, kind, starts[:, i] - struct.calcsize(kind)) != lengths[0, i]).any()
        for i, (_, _, kind) in enumerate(properties)
        if kind
    ):
        starts, lengths, end = _ply_rows(body, offset, count, properties)
    if end > len(body):
        raise ValueError
    columns = {}
    for (name, kind, _), start, length in zip(properties, starts.T, lengths.T, strict=True):
        within = np.arange(length.sum()) - np.repeat(np.cumsum(length) - length, length)
        places = np.repeat(start, length) + within * struct.calcsize(kind)
        columns[name] = _Column(_gathered(body, kind, places), length)
    return columns, end


def _ply_rows(
    body: bytes, offset: int, count: int, properties: list[_Property]
) -> tuple[np.ndarray, np.ndarray, int]:
    """For each row and property, where its values start and how many they are; and the end."""
    starts, lengths = [], []
    for _ in reported(range(count), "reading"):
        for _, kind, length_kind in properties:
            length = 1
            if length_kind:
                length = int(struct.unpack_from(length_kind, body, offset)[0])
                offset += struct.calcsize(length_kind)
            starts.append(offset)
            lengths.append(length)
            offset += length * struct.calcsize(kind)
            if length < 0 or offset > len(body):
                raise ValueError
    return np.reshape(starts, (count, -1)), np.reshape(lengths, (count, -1)), offset


def _gathered(body: bytes, kind: str, places: Ints) -> np.ndarray:
    """The numbers at the byte offsets `places`, which need not be aligned."""
    starts = len(body) - struct.calcsize(kind) + 1
    return np.ndarray(starts, kind, body, strides=(1,))[places]


READERS: dict[str, Callable[[bytes], Polygons]] = {
    ".obj": _obj,
    ".stl": _stl,
    ".ply": _ply,
    ".glb": read_glb,
}
