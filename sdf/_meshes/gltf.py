"""Reads and writes GLB, the binary form of glTF 2.0. No file that it refers to is ever opened."""

import base64
import json
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from jaxtyping import Float

from arraygfx._core.color import to_linear
from arraygfx.sdf._meshes.cubes import fans
from arraygfx.sdf._meshes.lattice import Faces, Triangles
from arraygfx.sdf._meshes.polygons import Polygons, check_indices
from arraygfx.sdf._meshes.shading import Shaded
from arraygfx.sdf._shapes.surface import DEFAULTS, OPAQUE

Json = dict[str, Any]
Matrix = Float[np.ndarray, "4 4"]

_HEADER, _CHUNK = struct.Struct("<4sII"), struct.Struct("<I4s")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
# Extensions that hold geometry in forms that are not read. Others only change how it looks.
_UNREAD = {
    "KHR_draco_mesh_compression",
    "EXT_meshopt_compression",
    "KHR_meshopt_compression",
    "EXT_mesh_gpu_instancing",
}
# Nodes may share a mesh, so a small file can stand for any number of vertices and faces.
_MOST_ROWS = 1 << 24


def write_glb(stream: IO[bytes], mesh: Shaded) -> None:
    arrays = {"POSITION": mesh.vertices, "NORMAL": mesh.normals}
    # Without a material, glTF's surfaces are metal.
    matte: Json = {"metallicFactor": 0}
    material: Json = {"pbrMetallicRoughness": matte}
    colors: Any = np.array(DEFAULTS["color"]) if mesh.colors is None else mesh.colors
    if mesh.colors is None:
        matte["baseColorFactor"] = [*to_linear(colors).tolist(), 1]
    else:
        arrays["COLOR_0"] = np.column_stack([to_linear(colors[:, :3]), colors[:, 3]])
        material["alphaMode"] = "OPAQUE" if colors[:, 3].min() > OPAQUE else "BLEND"
    tables = [np.ascontiguousarray(x, "<f4") for x in arrays.values()]
    tables.append(np.ascontiguousarray(mesh.faces, "<u4").reshape(-1, 1))
    views, accessors, size = [], [], 0
    for i, table in enumerate(tables):
        is_index = table is tables[-1]
        target = _INDEX_BUFFER if is_index else _VERTEX_BUFFER
        views.append(
            {"buffer": 0, "byteOffset": size, "byteLength": table.nbytes, "target": target}
        )
        code, kind = (5125, "SCALAR") if is_index else (5126, f"VEC{table.shape[1]}")
        accessors.append(
            {"bufferView": i, "componentType": code, "count": len(table), "type": kind}
        )
        size += table.nbytes
    accessors[0].update(min=tables[0].min(0).tolist(), max=tables[0].max(0).tolist())
    attributes = {name: i for i, name in enumerate(arrays)}
    document = {
        "asset": {"version": "2.0", "generator": "arraygfx"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [
            {"primitives": [{"attributes": attributes, "indices": len(arrays), "material": 0}]}
        ],
        "materials": [material],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": size}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    stream.write(_HEADER.pack(b"glTF", 2, _HEADER.size + 2 * _CHUNK.size + len(text) + size))
    stream.write(_CHUNK.pack(len(text), b"JSON") + text + _CHUNK.pack(size, b"BIN\0"))
    stream.writelines(table.data for table in tables)


def read_glb(data: bytes) -> Polygons:
    """Every triangle of the default scene, where its node puts it."""
    try:
        parts, rows, asset = [], 0, _Asset(data)
        for primitive, matrix in asset.primitives():
            vertices, faces = asset.triangles(primitive)
            if (rows := rows + len(vertices) + len(faces)) > _MOST_ROWS:
                raise ValueError(f"its vertices and faces are more than the limit of {_MOST_ROWS}")
            # A mirror would turn the part inside out.
            faces = faces[:, ::-1] if np.linalg.det(matrix) < 0 else faces
            parts.append(Triangles(vertices @ matrix[:3, :3].T + matrix[:3, 3], faces))
    except (
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
        json.JSONDecodeError,
    ) as error:
        raise ValueError(f"it is not valid glTF: {error!r:.80}") from None
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    corners = [part.faces.ravel() + start for part, start in zip(parts, starts, strict=False)]
    every = np.concatenate([np.zeros(0, int), *corners])
    vertices = np.concatenate([np.zeros((0, 3)), *(part.vertices for part in parts)])
    return Polygons(vertices, every, np.full(len(every) // 3, 3))


class _Asset:
    def __init__(self, data: bytes) -> None:
        if len(data) < _HEADER.size or not data.startswith(b"glTF"):
            raise ValueError("it is not GLB: it does not begin with 'glTF'")
        _, version, size = _HEADER.unpack_from(data)
        if version != 2:
            raise ValueError(f"it is glTF {version}, and only 2 is read")
        if size > len(data):
            raise ValueError(f"it is cut short: it declares {size} bytes, and has {len(data)}")
        chunks: dict[bytes, memoryview] = {}
        start = _HEADER.size
        while len(chunks) < 2 and start + _CHUNK.size <= size:  # any more are extensions'
            length, kind = _CHUNK.unpack_from(data, start)
            start += _CHUNK.size + length
            if start > size or kind in chunks:
                raise ValueError("it is damaged: its chunks do not fit it")
            chunks[kind] = memoryview(data)[start - length : start]
        self._json: Json = json.loads(bytes(chunks[b"JSON"]).rstrip(b"\0"))
        self._binary = chunks.get(b"BIN\0", b"")
        self._buffers: dict[int, Any] = {}
        needed = {*self._json.get("extensionsRequired", ())}
        needed.update(x for node in self._json.get("nodes", ()) for x in node.get("extensions", ()))
        if unread := needed & _UNREAD:
            raise ValueError(f"it needs {min(unread)}, which is not read: export it without that")

    def _item(self, kind: str, index: int) -> Json:
        if not 0 <= index < len(self._json.get(kind, ())):
            raise ValueError(f"it is not valid glTF: it has no {kind}[{index}]")
        return self._json[kind][index]

    def primitives(self) -> Iterator[tuple[Json, Matrix]]:
        """Those that are made of triangles, each with its node's transform."""
        if self._json.get("scenes"):
            roots = self._item("scenes", self._json.get("scene", 0)).get("nodes", [])
        else:
            nodes = self._json.get("nodes", [])
            roots = {*range(len(nodes))} - {i for x in nodes for i in x.get("children", ())}
        waiting, seen = [(root, np.eye(4)) for root in roots], set()
        while waiting:
            index, above = waiting.pop()
            if index in seen:
                raise ValueError(f"it is not valid glTF: nodes[{index}] has two parents")
            seen.add(index)
            node = self._item("nodes", index)
            matrix = above @ _transform(node)
            waiting += [(child, matrix) for child in node.get("children", ())]
            for part in self._item("meshes", node["mesh"])["primitives"] if "mesh" in node else ():
                if part.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in part["attributes"]:
                    # A skinned mesh is placed by its joints, and not by its node.
                    yield part, np.eye(4) if "skin" in node else matrix

    def triangles(self, primitive: Json) -> Triangles:
        vertices = self._accessor(primitive["attributes"]["POSITION"], "VEC3").astype(float)
        indices = np.arange(len(vertices))
        if "indices" in primitive:
            indices = self._accessor(primitive["indices"], "SCALAR")[:, 0].astype(np.int64)
        check_indices(indices, vertices)
        return Triangles(vertices, _faces(indices, primitive.get("mode", _TRIANGLES)))

    def _accessor(self, index: int, kind: str) -> np.ndarray:
        accessor, width = self._item("accessors", index), 3 if kind == "VEC3" else 1
        dtype, count = np.dtype(_COMPONENTS[accessor["componentType"]]), accessor["count"]
        if accessor["type"] != kind or not 0 <= count <= 3 * _MOST_ROWS // width:
            got = f"{count} of {accessor['type']}"
            raise ValueError(f"accessors[{index}] must be {kind} and within the limit, got {got}")
        values = np.zeros((count, width), dtype)
        if "bufferView" in accessor:
            values[:] = self._view(accessor, dtype, count, width)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._view(sparse["indices"], index_type, sparse["count"], 1)[:, 0]
            values[rows] = self._view(sparse["values"], dtype, sparse["count"], width)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _view(self, where: Json, dtype: np.dtype, count: int, width: int) -> np.ndarray:
        view = self._item("bufferViews", where["bufferView"])
        start, stride = view.get("byteOffset", 0), view.get("byteStride") or width * dtype.itemsize
        data = self._buffer(view["buffer"])[start : start + view["byteLength"]]
        offset = where.get("byteOffset", 0)
        end = offset + (count - 1) * stride + width * dtype.itemsize
        if min(start, offset, stride, count) < 0 or end > len(data):
            raise ValueError(f"it is cut short or damaged, in bufferViews[{where['bufferView']}]")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> Any:
        uri = self._item("buffers", index).get("uri")
        if uri is None:
            return self._binary
        if not uri.startswith("data:"):
            raise ValueError(f"its triangles are in {uri!r:.80}, and no other file is read")
        if index not in self._buffers:
            self._buffers[index] = memoryview(base64.b64decode(uri.partition(",")[2]))
        return self._buffers[index]


def _transform(node: Json) -> Matrix:
    from scipy.spatial.transform import Rotation  # slow to import

    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    turn = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    matrix[:3, :3], matrix[:3, 3] = turn * node.get("scale", 1), node.get("translation", 0)
    return matrix


def _faces(indices: np.ndarray, mode: int) -> Faces:
    if mode == _FAN:
        return fans(indices[None])
    if mode == _STRIP:
        faces = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=-1)
        faces[1::2] = faces[1::2, ::-1]
        return faces
    if mode != _TRIANGLES or len(indices) % 3:
        raise ValueError(
            f"it is not valid glTF: a primitive has {mode=} and {len(indices)} corners"
        )
    return indices.reshape(-1, 3)
