"""Reading GLB files."""

import base64
import json
import struct

import numpy as np
import pytest
import trimesh

from arraygfx import sdf
from arraygfx.sdf._meshes import gltf

BOX = trimesh.creation.box((1, 2, 3))
POSITIONS = BOX.vertices.astype("<f4").tobytes()
BODY = POSITIONS + BOX.faces.astype("<u2").tobytes()
VERTICES = {"bufferView": 0, "componentType": 5126, "count": 8, "type": "VEC3"}
INDICES = {"bufferView": 1, "componentType": 5123, "count": 36, "type": "SCALAR"}
PRIMITIVE = {"attributes": {"POSITION": 0}, "indices": 1}


def views(*sizes, **first):
    starts = np.cumsum([0, *sizes]).tolist()
    found = [{"buffer": 0, "byteOffset": starts[i], "byteLength": x} for i, x in enumerate(sizes)]
    return [found[0] | first, *found[1:]]


def glb(body=BODY, **changes):
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "name": "côté"}],
        "meshes": [{"primitives": [PRIMITIVE]}],
        "accessors": [VERTICES, INDICES],
        "bufferViews": views(96, 72),
        "buffers": [{"byteLength": len(body)}],
        "images": [{"uri": "missing.png"}],
    }
    text = json.dumps(document | changes, ensure_ascii=False).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(body), b"BIN\0") + body
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def read(data):
    vertices, corners, _ = gltf.read_glb(data)
    return trimesh.Trimesh(vertices, corners.reshape(-1, 3))


def with_indices(indices, mode):
    return glb(
        POSITIONS + np.array(indices, "<u2").tobytes(),
        accessors=[VERTICES, INDICES | {"count": len(indices)}],
        meshes=[{"primitives": [PRIMITIVE | {"mode": mode}]}],
    )


SHORTS = np.pad(BOX.vertices * 2 * 8191, ((0, 0), (0, 1))).astype("<i2").tobytes()
SPARSE = {
    "count": 8,
    "indices": {"bufferView": 2, "componentType": 5121},
    "values": {"bufferView": 0},
}
SOUND = {
    "plain": glb(),
    "padded": glb() + b"\0\0\r\n",
    "no scene": glb(scenes=[]),
    "second scene": glb(scene=1, scenes=[{"nodes": []}, {"nodes": [0]}]),
    "with lines": glb(meshes=[{"primitives": [PRIMITIVE | {"mode": 1}, PRIMITIVE]}]),
    "skinned": glb(nodes=[{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}]),
    "mirrored": glb(nodes=[{"mesh": 0, "scale": [-1, 1, 1]}]),
    "strip": with_indices([6, 2, 7, 3, 1, 2, 0, 6, 4, 7, 5, 1, 4, 0], 5),
    "data URI": glb(b"", buffers=[{"uri": "data:;base64," + base64.b64encode(BODY).decode()}]),
    "no indices": glb(
        BOX.triangles.astype("<f4").tobytes(),
        accessors=[VERTICES | {"count": 36}],
        bufferViews=views(432),
        meshes=[{"primitives": [{"attributes": {"POSITION": 0}}]}],
    ),
    "quantized": glb(
        SHORTS + BODY[96:],
        accessors=[VERTICES | {"componentType": 5122, "normalized": True}, INDICES],
        bufferViews=views(64, 72, byteStride=8),
        nodes=[{"mesh": 0, "scale": [32767 / 8191 / 2] * 3}],
        extensionsRequired=["KHR_mesh_quantization"],
    ),
    "sparse": glb(
        BODY + bytes(range(8)),
        accessors=[{"componentType": 5126, "count": 8, "type": "VEC3", "sparse": SPARSE}, INDICES],
        bufferViews=views(96, 72, 8),
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_box_is_read_however_it_is_stored(name):
    mesh = read(SOUND[name])
    np.testing.assert_allclose(mesh.bounds, BOX.bounds, atol=1e-6)
    assert mesh.is_watertight and mesh.is_winding_consistent and mesh.volume == pytest.approx(6)


def test_a_fan_turns_about_its_first_corner():
    assert gltf.read_glb(with_indices([0, 1, 3, 2], 6)).corners.tolist() == [0, 1, 3, 0, 3, 2]


def test_nodes_place_several_meshes_as_trimesh_does(tmp_path):
    turn = [0.1, 0.5, 0.5, 0.7]
    shear = [1, 0, 0, 0, 0.5, 1, 0, 0, 0, 0, 1, 0, 0, 0, 7, 1]
    nodes = [
        {"children": [1, 2], "rotation": turn, "scale": [1, 2, 1], "translation": [1, 0, 0]},
        {"mesh": 0, "matrix": shear},
        {"mesh": 1, "rotation": turn[::-1], "translation": [0, -1, 0]},
        {"mesh": 0, "translation": [50, 0, 0]},  # in no scene
    ]
    data = glb(nodes=nodes, meshes=[{"primitives": [PRIMITIVE]}] * 2, images=[])
    (tmp_path / "a.glb").write_bytes(data)
    true, mesh = trimesh.load(tmp_path / "a.glb", force="mesh"), read(data)
    np.testing.assert_allclose(np.sort(mesh.vertices, 0), np.sort(true.vertices, 0), atol=1e-6)
    found = sdf.load_mesh(tmp_path / "a.glb", resolution=16)
    np.testing.assert_allclose(
        found.values, sdf.from_mesh(true.vertices, true.faces, resolution=16).values, atol=1e-5
    )


BROKEN = {
    "empty": (b"", "not GLB"),
    "text": (b'{"asset": {"version": "2.0"}}', "not GLB"),
    "old": (b"glTF\1" + glb()[5:], "glTF 1"),
    "short": (glb()[:-20], "cut short"),
    "not JSON": (glb().replace(b'{"asset"', b'["asset"'), "not valid glTF"),
    "other file": (glb(buffers=[{"uri": "a.bin"}]), "in 'a.bin', and no other file is read"),
    "Draco": (glb(extensionsRequired=["KHR_draco_mesh_compression"]), "needs KHR_draco"),
    "cycle": (glb(nodes=[{"children": [0]}]), "two parents"),
    "no such mesh": (glb(nodes=[{"mesh": -1}]), r"no meshes\[-1\]"),
    "no mesh": (glb(nodes=[{}]), "no faces"),
    "beyond": (with_indices([0, 1, 99], 4), "8 vertices from 0, got 99"),
    "overrun": (glb(accessors=[VERTICES | {"count": 9}, INDICES]), r"bufferViews\[0\]"),
    "huge": (glb(accessors=[VERTICES | {"count": 2**40}, INDICES]), "limit"),
    "wrong type": (glb(nodes=3), "not valid glTF"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_fault(tmp_path, name):
    (tmp_path / "a.bin").write_bytes(BODY)
    (tmp_path / "a.glb").write_bytes(BROKEN[name][0])
    with pytest.raises(ValueError, match=rf"a\.glb.*{BROKEN[name][1]}"):
        sdf.load_mesh(tmp_path / "a.glb", resolution=7)
