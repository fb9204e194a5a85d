"""Sharp edges, merged faces, fields that are not distances, and what files hold besides faces."""

import json
import warnings
import zipfile
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import manifold3d
import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import arraygfx as ag
from arraygfx import sdf
from arraygfx.sdf._meshes import narrow_band, progress
from arraygfx.sdf._meshes.cubes import CORNERS
from arraygfx.sdf._meshes.formats import WRITABLE_SUFFIXES
from arraygfx.sdf._meshes.to_mesh import _MARGIN

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

TURN = Rotation.from_rotvec((0.3, 0.5, 0.7))


def solid(vertices, faces):
    """As manifold3d reads it, once points that are equal in float32 are welded."""
    points, same = np.unique(np.float32(vertices), axis=0, return_inverse=True)
    faces = same.ravel()[faces]
    found = manifold3d.Manifold(manifold3d.Mesh(points, faces.astype(np.uint32)))
    assert found.status() == manifold3d.Error.NoError and found.volume() > 0
    assert trimesh.Trimesh(points, faces, process=False).is_watertight  # two faces at each edge
    return found


def scattered(vertices, faces, *tables):
    """Points all over a mesh, and each table of its vertices interpolated there."""
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    points, face = trimesh.sample.sample_surface(mesh, 20_000, seed=0)
    weights = trimesh.triangles.points_to_barycentric(mesh.triangles[face], points)
    return points, *(np.einsum("pc,pci->pi", weights, x[faces[face]]) for x in tables)


def test_a_turned_box_with_a_bore_is_sharp_and_small():
    shape = (sdf.box(1) - sdf.cylinder(0.25, 2)).transform(TURN.as_matrix())
    mesh = sdf.to_mesh(shape, tolerance=1e-3)
    assert len(mesh.faces) < 2000 and solid(*mesh).genus() == 1
    assert KDTree(mesh.vertices).query(TURN.apply(CORNERS - 0.5))[0].max() < 1e-4
    x, y, z = TURN.inv().apply(scattered(*mesh)[0]).T
    true = np.maximum(np.abs([x, y, z]).max(0) - 0.5, 0.25 - np.hypot(x, z))
    assert np.abs(true).max() < 1e-3


@pytest.mark.parametrize(
    ("shape", "faces", "volume"),
    [
        (sdf.box((1, 2, 3)), 12, 6),
        (sdf.box((1, 2, 3)).transform(TURN.as_matrix()), 12, 6),
        ((sdf.box(2) - sdf.box(2).translate(1)).transform(TURN.as_matrix()), 24, 7),
    ],
    ids=["upright", "turned", "notched"],
)
def test_a_polyhedron_is_exact_and_merges_to_its_own_faces(shape, faces, volume):
    fine = trimesh.Trimesh(*sdf.to_mesh(shape, resolution=12))
    assert fine.volume == pytest.approx(volume, rel=1e-4)
    assert fine.face_adjacency_angles.max() < 2  # no face is folded back
    mesh = sdf.to_mesh(shape, resolution=12, tolerance=0.01)
    assert len(mesh.faces) == faces and solid(*mesh).volume() == pytest.approx(volume, rel=1e-4)


def implicit_ball(point, gain):
    return gain * (point @ point - 1)


@pytest.mark.parametrize("gain", [0.02, 30.0])
def test_the_tolerance_is_a_distance_whatever_the_fields_slope(gain):
    shape = sdf.custom(implicit_ball, gain, bounds=[(-1.1,) * 3, (1.1,) * 3])
    mesh = sdf.to_mesh(shape, resolution=32, tolerance=0.02)
    errors = np.abs(np.linalg.norm(scattered(*mesh)[0], axis=-1) - 1)
    assert errors.max() < 0.02 and len(mesh.faces) < len(sdf.to_mesh(shape, resolution=32)[1]) / 3


@pytest.mark.slow
def test_a_part_smaller_than_the_tolerance_is_kept():
    shape = sdf.sphere([1, 0.15]).translate([(0, 0, 0), (2, 0, 0)])
    assert len(solid(*sdf.to_mesh(shape, resolution=24, tolerance=5)).decompose()) == 2


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(i, marks=pytest.mark.slow) for i in range(3, 12))]
)
def test_random_solids_are_manifold_once_saved(tmp_path, seed):
    """Some are turned, some have flush and touching parts, and some have those on nodes."""
    warnings.filterwarnings("ignore", "a part near")
    rng, kind = np.random.default_rng(seed), seed % 3

    def part():
        x, y, z = 2.0 * rng.integers(1, 5, 3)
        shape = [sdf.box((x, y, z)), sdf.cylinder(x / 2, y), sdf.cone(x, y)][rng.integers(3)]
        shape = shape.rotate(rng.uniform(0, 3) * (kind == 0), rng.normal(size=3))
        return shape.translate(rng.integers(-3, 4, 3) + (kind == 2) * (1 - _MARGIN % 1))

    pegs = sdf.box(1).translate([(-7.5,) * 3, (7.5,) * 3])  # so that cells are 1 wide
    shape = (((part() | part()) - part() | part()) & sdf.box(16)) | pegs
    for name, tolerance in ("a.stl", None), ("a.glb", 0.2):
        sdf.save_mesh(tmp_path / name, shape, resolution=16, tolerance=tolerance)
        mesh = trimesh.load(tmp_path / name, force="mesh", process=False)
        solid(mesh.vertices, mesh.faces)


def balls(points):
    centers, radii = np.array([(60, 60, 60), (112.3, 20.5, 101)]), np.array([40, 1.2])
    return (np.linalg.norm(points[..., None, :] - centers, axis=-1) - radii).min(axis=-1)


@pytest.mark.parametrize(
    ("distort", "share"),
    [(lambda d: d, 0.2), (lambda d: 6 * d, 0.2), (np.sign, 1.5)],
    ids=["distance", "overstated", "only a sign"],
)
def test_the_band_holds_every_cell_that_a_dense_grid_does(distort, share):
    asked = []

    def field(points):
        asked.append(points.size // 3)
        return distort(balls(points))

    band = narrow_band.narrow_band(field, (120,) * 3, 0)
    signs = balls(np.moveaxis(np.indices((120,) * 3), 0, -1)) < 0
    inside = sum(signs[x : x + 119, y : y + 119, z : z + 119].astype(int) for x, y, z in CORNERS)
    assert set(map(tuple, band.cells)) == set(map(tuple, np.argwhere(inside % 8)))
    assert sum(asked) < share * 120**3


def test_the_band_follows_a_wire_that_the_field_hides():
    def field(points):
        x, y, z = np.moveaxis(points, -1, 0)
        on_wire = (y == 60) & (z == 60) & (x > 60) & (x < 115)
        return np.where(on_wire, -1, np.linalg.norm(points - 60, axis=-1) - 10)

    assert narrow_band.narrow_band(field, (120,) * 3, 0).cells[:, 0].max() == 114


@pytest.mark.slow
def test_a_field_with_no_gradient_is_meshed():
    def folded(point):
        x = jax.lax.while_loop(lambda x: x < 0, jnp.negative, point[0])
        return jnp.linalg.norm(point.at[0].set(x)) - 1

    mesh = sdf.to_mesh(sdf.custom(folded, bounds=[(-2,) * 3, (2,) * 3]), resolution=16)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices, axis=-1), 1, atol=1e-3)


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, (1, 2), "fine"])
def test_a_bad_tolerance_is_named(tolerance):
    with pytest.raises((ValueError, TypeError), match="tolerance"):
        sdf.to_mesh(sdf.box(), tolerance=tolerance)


def read_glb(file):
    data = file.read_bytes()
    size = int.from_bytes(data[12:16], "little")
    document, body = json.loads(data[20 : 20 + size]), data[28 + size :]

    def table(index, dtype="<f4"):
        accessor = document["accessors"][index]
        view = document["bufferViews"][accessor["bufferView"]]
        values = np.frombuffer(body, dtype, view["byteLength"] // 4, view["byteOffset"])
        return values.reshape(accessor["count"], -1)

    (primitive,) = document["meshes"][0]["primitives"]
    found = {name: table(index) for name, index in primitive["attributes"].items()}
    linear = found["COLOR_0"][:, :3]
    colors = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    faces = table(primitive["indices"], "<u4").reshape(-1, 3)
    return found["POSITION"], faces, found["NORMAL"], colors


def read_with_trimesh(file):
    mesh = trimesh.load(file, process=False)
    return mesh.vertices, mesh.faces, mesh.vertex_normals, mesh.visual.vertex_colors[:, :3] / 255


ORANGE, TEAL = (1, 0.5, 0.2), (0, 0.4, 0.6)
BORED = sdf.box(1).paint(ORANGE) - sdf.cylinder(0.25, 2).paint(TEAL)


@pytest.mark.parametrize("name", ["a.glb", "a.ply", "a.obj"])
def test_creases_shade_sharp_and_the_file_is_still_closed(tmp_path, name):
    sdf.save_mesh(
        tmp_path / name, BORED.transform(TURN.as_matrix()), resolution=24, tolerance=0.004
    )
    read = read_glb if name == "a.glb" else read_with_trimesh
    vertices, faces, normals, colors = read(tmp_path / name)
    assert trimesh.Trimesh(vertices, faces, process=False).is_watertight
    assert solid(vertices, faces).genus() == 1 and len(faces) < 1000

    points, normals, colors = scattered(vertices, faces, normals, colors)
    points, normals = TURN.inv().apply(points), TURN.inv().apply(normals)
    # A point belongs to the nearest surface, since the mesh may be off it by the tolerance.
    most, radius = np.abs(points).max(axis=1), np.hypot(points[:, 0], points[:, 2])
    on_faces, is_flat = np.abs(points) == most[:, None], (0.5 - most < abs(radius - 0.25))[:, None]
    true = np.where(is_flat, on_faces * np.sign(points), -4 * points * (1, 0, 1))
    # The bevels, and the tolerance at the rims, are a very small part of the area.
    assert (np.linalg.norm(normals - true, axis=-1) < 0.1).mean() > 0.995
    assert (np.abs(colors - np.where(is_flat, ORANGE, TEAL)).max(axis=1) < 0.01).mean() > 0.995


def test_3mf_has_the_plain_mesh_with_a_color_at_each_corner(tmp_path):
    options = {"resolution": 24, "tolerance": 0.004}
    sdf.save_mesh(tmp_path / "a.3mf", BORED, **options)
    with zipfile.ZipFile(tmp_path / "a.3mf") as archive:
        ElementTree.fromstring(archive.read("[Content_Types].xml"))
        (link,) = ElementTree.fromstring(archive.read("_rels/.rels"))
        model = ElementTree.fromstring(archive.read(link.get("Target")[1:]))

    def table(tag, *names):
        return np.array([[x.get(name) for name in names] for x in model.findall(f".//{{*}}{tag}")])

    vertices, faces = table("vertex", *"xyz").astype("f4"), table("triangle", "v1", "v2", "v3")
    true = sdf.to_mesh(BORED, **options)
    np.testing.assert_array_equal(
        vertices[faces.astype(int)], np.float32(true.vertices[true.faces])
    )
    colors = table("color", "color")[table("triangle", "p1", "p2", "p3").astype(int), 0]
    is_flat = (np.abs(true.vertices[true.faces].mean(axis=1)) > 0.4999).any(axis=1)
    assert set(colors[is_flat].ravel()) == {"#FF8033FF"}
    assert set(colors[~is_flat].ravel()) == {"#006699FF"}


@pytest.mark.slow
def test_merging_keeps_a_texture_a_border_and_a_speck(tmp_path):
    def paint(point):
        speck = jnp.linalg.norm(point - jnp.array([0.2, 0.2, 0.1])) < 0.06
        return jnp.array([0.5 + 0.4 * jnp.sin(6 * point[0]), point[1] < -0.2, speck])

    shape = sdf.box((1, 1, 0.2)).paint(ag.texture(paint))
    sdf.save_mesh(tmp_path / "a.ply", shape, resolution=32, tolerance=0.01)
    vertices, faces, _, colors = read_with_trimesh(tmp_path / "a.ply")
    assert len(faces) < len(sdf.to_mesh(shape, resolution=32).faces) / 3
    points, colors = scattered(vertices, faces, colors)
    to_speck, cell = np.linalg.norm(points - (0.2, 0.2, 0.1), axis=-1) - 0.06, 1 / 32
    true = np.stack([0.5 + 0.4 * np.sin(6 * points[:, 0]), points[:, 1] < -0.2, to_speck < 0], -1)
    is_clear = (np.abs(points[:, 1] + 0.2) > 1.5 * cell) & (np.abs(to_speck) > 1.5 * cell)
    np.testing.assert_allclose(colors[is_clear], true[is_clear], atol=0.04)
    assert colors[:, 2].max() > 0.99
    sdf.save_mesh(tmp_path / "a.stl", shape, resolution=32, tolerance=0.01)
    assert len(trimesh.load(tmp_path / "a.stl").faces) == 12


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
def test_a_bar_shows_only_for_a_long_call(tmp_path, capsys, monkeypatch, suffix):
    def printed(**options):
        sdf.save_mesh(tmp_path / f"a{suffix}", sdf.box(), resolution=4, **options)
        if suffix != ".3mf":
            sdf.load_mesh(tmp_path / f"a{suffix}", resolution=4, **options)
        return capsys.readouterr().err

    monkeypatch.setitem(progress._OPTIONS, "delay", 1e9)
    assert not printed()
    monkeypatch.setitem(progress._OPTIONS, "delay", 0)
    monkeypatch.setitem(progress._OPTIONS, "mininterval", 0)
    assert not printed(progress=False)
    text = printed()
    assert "sampling" in text and "writing" in text and ("distances" in text or suffix == ".3mf")
