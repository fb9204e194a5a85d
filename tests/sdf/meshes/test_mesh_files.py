"""Reading OBJ, STL and PLY files, as tools save them and when they are broken."""

import struct

import numpy as np
import pytest
import shapely
import trimesh
from sdf_grids import nodes_of

from arraygfx import sdf
from arraygfx.sdf._meshes import files

# So each test also shows that a sound file gives no warning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BOX = trimesh.creation.box((1, 2, 3))
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
CORNERS = [" ".join(map(str, vertex)) for vertex in BOX.vertices]
OBJ = "".join(f"v {corner}\n" for corner in CORNERS) + "".join(
    "f " + " ".join(f"{i + 1}/1/1" for i in quad) + " # côté\n" for quad in QUADS
)
RELATIVE = "".join("".join(f"v {CORNERS[i]}\n" for i in q) + "f -4 -3 -2 -1\n" for q in QUADS)
STL = BOX.export(file_type="stl_ascii").replace("solid", "solid côté", 1)
PLY = (
    "ply\nformat ascii 1.0\ncomment côté\ncomment TextureFile other.png\nelement vertex 8\n"
    "property float x\nproperty float y\nproperty float z\n"
    "element face 6\nproperty list uchar int vertex_indices\nend_header\n"
) + "\n".join([*CORNERS, *("4 " + " ".join(map(str, quad)) for quad in QUADS), ""])
FILES = {
    "plain.obj": ("mtllib other.mtl\nusemtl a\n" + OBJ).encode(),
    "windows.OBJ": OBJ.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.obj": OBJ.encode("utf-16"),
    "indented.obj": OBJ.replace(" ", "\t").replace("\n", "\n  ").encode("latin-1"),
    "continued.obj": OBJ.replace("f ", "f \\\n").encode(),
    "relative.obj": RELATIVE.encode(),
    "binary.stl": BOX.export(file_type="stl"),
    "named solid.stl": b"solid \xe9" + BOX.export(file_type="stl")[7:],
    "newline.stl": BOX.export(file_type="stl") + b"\n",
    "padded.stl": BOX.export(file_type="stl").ljust(1024, b"\0"),
    "wide.stl": STL.upper().encode("utf-16"),
    "padded.ply": BOX.export(file_type="ply") + b"\r\n",
    "latin.stl": STL.replace("\n", "\r\n").encode("latin-1"),
    "marked.STL": STL.encode("utf-8-sig"),
    "binary.ply": BOX.export(file_type="ply"),
    "latin.ply": PLY.encode("latin-1"),
    "windows.ply": PLY.replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_box_is_read_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    true = sdf.from_mesh(BOX.vertices, BOX.faces, resolution=7)
    np.testing.assert_allclose(
        sdf.load_mesh(tmp_path / name, resolution=7).values, true.values, 0, 1e-6
    )


def as_obj(vertices, polygons):
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    return "\n".join(lines + ["f " + " ".join(str(i + 1) for i in p) for p in polygons]).encode()


def as_stl(vertices, polygons):
    loops = ("".join("vertex {} {} {}\n".format(*vertices[i]) for i in p) for p in polygons)
    facets = (f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid\n{''.join(facets)}endsolid".encode()


def as_ply(vertices, polygons, form="ascii"):
    """With a number before each list, and an element after the faces."""
    header = (
        f"ply\nformat {form} 1.0\nelement vertex {len(vertices)}\n"
        "property double x\nproperty double y\nproperty double z\n"
        f"element face {len(polygons)}\nproperty short flags\n"
        "property list uchar uint vertex_indices\nelement note 1\nproperty int a\nend_header\n"
    )
    rows = [("3d", vertex) for vertex in vertices]
    rows += [(f"hB{len(p)}I", (7, len(p), *p)) for p in polygons] + [("i", [1])]
    if form == "ascii":
        return (header + "\n".join(" ".join(map(str, row)) for _, row in rows)).encode()
    order = "<" if "little" in form else ">"
    return header.encode() + b"".join(struct.pack(order + kinds, *row) for kinds, row in rows)


WRITERS = {
    "a.obj": as_obj,
    "two-sided.obj": lambda vertices, faces: as_obj(vertices, faces + [p[::-1] for p in faces]),
    "a.stl": as_stl,
    "text.ply": as_ply,
    "little.ply": lambda *mesh: as_ply(*mesh, "binary_little_endian"),
    "big.ply": lambda *mesh: as_ply(*mesh, "binary_big_endian"),
}
OUTLINES = {
    "U": [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)],
    "dart": [(0, 0), (1.5, 1), (3, 0), (1.5, 3)],
    "L with straight corners": [(3, 0), (3, 1), (2, 1), (1, 1), (1, 3), (0, 3), (0, 1), (0, 0)],
}


@pytest.mark.parametrize("outline", OUTLINES)
@pytest.mark.parametrize("name", WRITERS)
def test_a_prism_with_concave_ends_has_the_right_distances(tmp_path, name, outline):
    ring, n = OUTLINES[outline], len(OUTLINES[outline])
    turn = trimesh.transformations.euler_matrix(0.9, 2, 0.4)[:3, :3]
    vertices = np.array([(x, y, z) for z in (-1, 1) for x, y in ring]) @ turn.T
    sides = [[i, (i + 1) % n, (i + 1) % n + n, i + n] for i in range(n)]
    ends = [list(range(n))[::-1], list(range(n, 2 * n))]
    (tmp_path / name).write_bytes(WRITERS[name](vertices.tolist(), sides + ends))
    shape = sdf.load_mesh(tmp_path / name, resolution=14)

    local, polygon = nodes_of(shape) @ turn, shapely.Polygon(ring)
    points = shapely.points(local[..., :2])
    across = shapely.distance(polygon.exterior, points) * np.where(polygon.contains(points), -1, 1)
    q = np.stack([across, np.abs(local[..., 2]) - 1], axis=-1)
    true = np.linalg.norm(np.maximum(q, 0), axis=-1) + np.minimum(q.max(-1), 0)
    np.testing.assert_allclose(shape.values, true, atol=1e-5)


def test_triangles_beyond_an_stls_count_are_reported(tmp_path):
    (tmp_path / "a.stl").write_bytes(FILES["binary.stl"] + FILES["binary.stl"][84:])
    with pytest.warns(UserWarning, match="declares 12 triangles: 600 more bytes"):
        sdf.load_mesh(tmp_path / "a.stl", resolution=7)


BROKEN = {
    "empty.obj": (b"", "no faces"),
    "commas.obj": (OBJ.replace(".", ",").encode(), "numbers in 'v -0,5"),
    "beyond.obj": (OBJ.encode() + b"f 1 2 99", "8 vertices"),
    "short.stl": (FILES["binary.stl"][:-20], "cut short"),
    "short text.stl": (STL.encode()[:-200], "cut short"),
    "short.ply": (FILES["binary.ply"][:-20], "cut short"),
    "short text.ply": (PLY.encode()[:-20], "cut short"),
    "second solid cut.stl": (STL.encode() + STL.encode()[:-200], "cut short"),
    "miscounted.ply": (PLY.replace("face 6", "face 5").encode(), "more numbers than its header"),
    "huge count.ply": (PLY.replace("face 6", f"face {2**60}").encode(), "cut short"),
    "beyond.ply": (as_ply(BOX.vertices, [(0, 1, 2, 99)]), "8 vertices from 0, got 99"),
    "line.ply": (as_ply(BOX.vertices, [*QUADS, (0, 1)]), "three or more corners"),
    "points.ply": (as_ply(BOX.vertices, []), "no faces"),
    "page.ply": (b"<html>", "not valid PLY"),
    "a.3mf": (b"", "must end in"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_fault(tmp_path, name):
    contents, words = BROKEN[name]
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=words) as caught:
        sdf.load_mesh(tmp_path / name, resolution=7)
    assert name in str(caught.value)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "a.stl", "wb") as stream:
        stream.truncate(files._MOST_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is"):
        sdf.load_mesh(tmp_path / "a.stl")
