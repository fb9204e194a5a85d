import re
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.interpolate
import trimesh
from sdf_grids import axes_of, nodes_of

from arraygfx import sdf
from arraygfx.sdf._meshes.lattice import Lattice
from arraygfx.sdf._meshes.to_mesh import _MARGIN

# So each test also shows that a sound mesh gives no warning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BALL = 4 / 3 * np.pi
BOX = trimesh.creation.box((1, 2, 3))
SPHERE = trimesh.creation.icosphere(3)


def volume(mesh):
    """Once corners in one place are merged, as a slicer does. Below zero if it faces inwards."""
    mesh = mesh if isinstance(mesh, trimesh.Trimesh) else trimesh.Trimesh(*mesh)
    assert mesh.is_watertight and mesh.is_winding_consistent
    return mesh.apply_translation(-mesh.bounds.mean(0)).volume


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "GLB"])
@pytest.mark.parametrize(
    ("shape", "true"),
    [(sdf.sphere(1), BALL), (sdf.box((1, 2, 3)), 6), (sdf.sphere(1).translate(4000), BALL)],
    ids=["sphere", "box", "far away"],
)
def test_a_saved_mesh_is_watertight_with_the_right_volume(tmp_path, suffix, shape, true):
    sdf.save_mesh(tmp_path / f"a.{suffix}", shape, resolution=40)
    assert volume(trimesh.load(tmp_path / f"a.{suffix}", force="mesh")) == pytest.approx(
        true, rel=0.01
    )


def test_spot_goes_to_a_shape_and_back(data):
    true = trimesh.load_mesh(data / "spot.obj", process=False)
    back = sdf.to_mesh(sdf.load_mesh(data / "spot.obj", resolution=48), resolution=64)
    assert volume(back) == pytest.approx(true.volume, rel=0.02)
    np.testing.assert_allclose(trimesh.Trimesh(*back).bounds, true.bounds, atol=0.04)


@pytest.mark.filterwarnings("ignore:a part near")
def test_a_surface_through_the_nodes_is_watertight():
    """Values of -1, 0 and 1 at random, on the very nodes that are meshed: every kind of tie."""
    region = np.array([[0.0] * 3, [8.0] * 3])
    lattice = Lattice.around(region, 8, _MARGIN)

    def field(point, table):
        return table[tuple(jnp.rint(point - lattice.low).astype(int))]

    for seed in range(10):
        table = np.random.default_rng(seed).choice([-0.5, 0, 0.5], lattice.nodes)
        assert volume(sdf.to_mesh(sdf.custom(field, table, bounds=region), resolution=8)) > 0


def ball(point):
    return jnp.linalg.norm(point - 3) - 1


@pytest.mark.parametrize(
    ("shape", "bounds", "true"),
    [
        (sdf.sphere(1), [(0, -2, -np.inf), (2, 2, np.inf)], BALL / 2),
        (sdf.plane(), [(-1, -1, -1), (1, 1, 1)], 4),
        (sdf.custom(ball, bounds=[(-1e4,) * 3, (1e4,) * 3]), None, BALL),
        (sdf.sphere(1) - sdf.sphere(0.7), None, BALL * (1 - 0.7**3)),
        (sdf.box(2) - sdf.box((1, 2, 1)), None, 6),
        (sdf.box(1).translate([(-0.5, 0, 0), (0.5, 0, 0)]), None, 2),
    ],
    ids=["cut", "endless", "loose", "hollow", "flush hole", "touching"],
)
def test_a_mesh_is_closed_however_the_shape_is_bounded(shape, bounds, true):
    mesh = trimesh.Trimesh(*sdf.to_mesh(shape, resolution=48, bounds=bounds))
    assert volume(mesh) == pytest.approx(true, rel=0.01)
    assert sum(part.volume > 0 for part in mesh.split(repair=False)) == 1


@pytest.mark.parametrize(
    ("shape", "options", "words"),
    [
        (sdf.union(), {}, "is empty"),
        (sdf.sphere(1) & sdf.sphere(1).translate(5), {}, "is empty"),
        (sdf.sphere(1) - sdf.sphere(2), {}, "is empty"),
        (sdf.sphere(1) - sdf.sphere(1), {}, "is empty"),
        (sdf.sphere(1), {"bounds": [(2, 2, 2), (3, 3, 3)]}, "empty within bounds"),
        (sdf.box((1, 1, 1e-4)), {}, "thinner than a cell"),
        (sdf.plane(), {}, "unbounded along x, y, z"),
        (sdf.sphere(np.nan), {}, "NaN"),
        (sdf.sphere(1).translate(1e6), {}, "distance from the origin"),
        (sdf.sphere(1), {"resolution": 10**6}, "at most 1024"),
        (sdf.sphere(1), {"bounds": [0, 1]}, "bounds must be"),
    ],
)
def test_what_cannot_be_meshed_says_why_and_keeps_the_file(tmp_path, shape, options, words):
    (file := tmp_path / "a.stl").write_bytes(b"before")
    with pytest.raises(ValueError, match=words):
        sdf.save_mesh(file, shape, **{"resolution": 16} | options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"before"]


def test_a_traced_shape_is_refused():
    with pytest.raises(TypeError, match="not traced"):
        jax.jit(sdf.to_mesh)(sdf.sphere(1))


@pytest.mark.parametrize("unit", [1, 1e-5, 1e5])
def test_values_are_distances_in_the_meshs_own_units(unit):
    shape = sdf.from_mesh((BOX.vertices + 5) * unit, BOX.faces, resolution=13)
    q = np.abs(nodes_of(shape) / unit - 5) - [0.5, 1, 1.5]
    true = np.linalg.norm(np.maximum(q, 0), axis=-1) + np.minimum(q.max(-1), 0)
    np.testing.assert_allclose(np.asarray(shape.values) / unit, true, atol=1e-5)


@pytest.mark.parametrize("flipped", [0, 0.4, 1])
def test_a_mesh_with_a_hole_is_closed_by_a_lid_whichever_way_its_faces_look(flipped):
    faces = SPHERE.faces[SPHERE.triangles_center[:, 1] < 0.6]
    flip = np.random.default_rng(0).random((len(faces), 1)) < flipped
    shape = sdf.from_mesh(SPHERE.vertices, np.where(flip, faces[:, ::-1], faces), resolution=24)
    points, values, cell = nodes_of(shape), np.asarray(shape.values), 2 / 24
    # A flat rim's lid is flat.
    true = np.maximum(np.linalg.norm(points, axis=-1) - 1, points[..., 1] - 0.6)
    np.testing.assert_allclose(values[true < 0], true[true < 0], atol=cell)
    assert (values[true > cell] > 0).all()
    assert np.abs(np.diff(values, axis=1)).max() < 1.6 * cell


def test_a_cavity_is_outside_and_an_overlap_inside():
    inner, other = SPHERE.copy().apply_scale(0.4), SPHERE.copy().apply_translation((1.5, 0, 0))
    inner.invert()
    mesh = SPHERE + inner + other
    shape = sdf.from_mesh(mesh.vertices, mesh.faces, resolution=24)
    assert np.sign(shape([(0, 0, 0), (0.75, 0, 0), (-0.7, 0, 0)])).tolist() == [1, -1, -1]


def cube(center=(0, 0, 0), size=1, way="out"):
    mesh = trimesh.creation.box(np.broadcast_to(size, 3))
    faces = {"out": [mesh.faces], "in": [mesh.faces[:, ::-1]]}
    faces["both"] = faces["out"] + faces["in"]
    return trimesh.Trimesh(mesh.vertices + center, np.vstack(faces[way]), process=False)


def mirrored(mesh):
    return trimesh.Trimesh(mesh.vertices * (-1, 1, 1), mesh.faces, process=False)


def with_mirror_image(mesh):
    return [mesh, mirrored(mesh)]


def cracked(mesh, width=1e-4):
    corners = mesh.triangles.reshape(-1, 3)
    corners = corners + np.random.default_rng(0).normal(0, width, corners.shape)
    return trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)


def doubled(mesh):
    return trimesh.Trimesh(mesh.vertices, np.vstack([mesh.faces] * 2), process=False)


def lidless(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces[mesh.face_normals[:, 1] < 0.9], process=False)


# The parts, and then places along x that are solid, and that are air.
ASSEMBLIES = {
    "mirrored overlap": (with_mirror_image(cube((0.25, 0, 0))), [-0.5, 0, 0.5], [1]),
    "mirrored with holes": (with_mirror_image(lidless(cube((0.25, 0, 0)))), [-0.5, 0, 0.5], [1]),
    "mirrored and touching": (with_mirror_image(cube((0.5, 0, 0))), [-0.5, 0.5], [1.2]),
    "mirrored and hollow": (
        with_mirror_image(cube((0.7, 0, 0), 2) + cube((0.7, 0, 0), 1.2, "in")),
        [-1.5, 0, 1.5],
        [-0.8, 0.8],
    ),
    "mirrored bar with buried ends": (
        [cube((-1, 0, 0), 1.6), cube((1, 0, 0), 1.6), cube(size=(3, 0.5, 0.5), way="in")],
        [-1, 0, 1],
        [2],
    ),
    "two-sided": ([cube(way="both")], [0], [0.7]),
    "two-sided beside": ([cube(), cube((2, 0, 0), way="both")], [0, 2], [1]),
    "two-sided overlap": ([cube(), cube((0.6, 0.1, 0.1), way="both")], [0, 0.3, 0.8], [1.3]),
    "two-sided and hollow": ([cube(size=2, way="both"), cube(way="both")], [0.75], [0]),
    "two-sided by a mirror": (with_mirror_image(cube()), [0], [0.7]),
    "two-sided and touching": ([cube(way="both"), cube((1, 0, 0), way="both")], [0.3, 0.7], [2]),
    "touching": ([cube(np.subtract(i, 1)) for i in np.ndindex(3, 3, 3)], [-1, 0, 1], [1.7]),
    "doubled": ([cube(), cube()], [0], [0.7]),
    "doubled with seams": ([doubled(cracked(cube(), 0))], [0], [0.7]),
    "buried": ([cube(size=2), cube()], [0, 0.75], [1.2]),
    "cavity": ([cube(size=2), cube(way="in")], [0.75], [0]),
    "cavity with cracks": ([cracked(cube(size=2)), cracked(cube(way="in"))], [0.75], [0]),
    "cavity with a hole outside": ([lidless(cube(size=2)), cube(size=0.6, way="in")], [0.7], [0]),
    "hollow within a cavity": (
        [cube(size=4 - i, way=("out", "in")[i % 2]) for i in range(4)],
        [0.75, 1.75],
        [0, 1.25],
    ),
}


@pytest.mark.parametrize("is_inside_out", [False, True])
@pytest.mark.parametrize("is_soup", [False, True], ids=["indexed", "as in STL"])
@pytest.mark.parametrize("name", ASSEMBLIES)
def test_parts_are_joined_and_cavities_kept(name, is_soup, is_inside_out):
    parts, solid, air = ASSEMBLIES[name]
    mesh = trimesh.util.concatenate(parts)
    vertices, faces = mesh.vertices, mesh.faces[:, ::-1] if is_inside_out else mesh.faces
    if is_soup:
        vertices, faces = vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3)
    shape = sdf.from_mesh(vertices, faces, resolution=21)
    points = np.array([(x, 0.02, 0.03) for x in solid + air])
    grid = axes_of(shape), np.asarray(shape.values)
    found = scipy.interpolate.interpn(*grid, points, "nearest", bounds_error=False, fill_value=1)
    assert np.sign(found).tolist() == [-1] * len(solid) + [1] * len(air)


PLATE = sdf.box((10, 10, 0.01))


@pytest.mark.parametrize(
    "shape",
    [
        PLATE.rotate(0.3, (1, 0, 1)),
        sdf.box((10, 10, 0.2)).rotate(0.3, (1, 0, 1)),
        PLATE | sdf.sphere(4),
        sdf.box((10, 0.05, 0.05)).translate((0, 0.1, 0.15)) | sdf.sphere(3),
    ],
    ids=["crumbs", "holes", "fin", "wire"],
)
def test_a_part_too_thin_to_mesh_is_reported(shape):
    with pytest.warns(UserWarning, match="thinner than a cell .* at resolution=32") as caught:
        sdf.to_mesh(shape, resolution=32)
    assert caught[0].filename == __file__
    place = np.array(re.search(r"near \((.*?)\)", str(caught[0].message))[1].split(","), float)
    assert abs(shape(place)) < 0.1


def test_a_wall_thicker_than_a_cell_is_whole():
    mesh = sdf.to_mesh(sdf.box((10, 10, 0.6)).rotate(0.3, (1, 0, 1)), resolution=32)
    assert trimesh.Trimesh(*mesh).euler_number == 2


@pytest.mark.parametrize(
    "fin",
    [cube(size=(4, 4, 0.01)), trimesh.Trimesh(3 * np.eye(3), [(0, 1, 2)])],
    ids=["plate", "sheet"],
)
def test_a_part_too_thin_for_voxels_is_reported(fin):
    mesh = fin.copy().apply_transform(trimesh.transformations.euler_matrix(0.3, 0.2, 0)) + cube()
    with pytest.warns(UserWarning, match="thinner than a cell"):
        sdf.from_mesh(mesh.vertices, mesh.faces, resolution=16)


@pytest.mark.parametrize(
    ("vertices", "faces", "words"),
    [
        (np.eye(3), [(0, 1, 2)], "encloses nothing"),
        (np.zeros((3, 3)), [(0, 1, 2)], "encloses nothing"),
        (np.eye(3), [(1, 2, 3)], "3 vertices from 0, got 3"),
        (np.eye(3), [(0, 1, 2, 0)], "faces must have shape"),
        (np.eye(3), [(0.0, 1, 2)], "faces must be ints"),
        (np.eye(3) * np.nan, [(0, 1, 2)], "finite"),
    ],
)
def test_bad_triangles_are_refused(vertices, faces, words):
    with pytest.raises((ValueError, TypeError), match=words):
        sdf.from_mesh(vertices, faces, resolution=7)


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "igl", None)
    with pytest.raises(ImportError, match=re.escape('pip install "arraygfx[mesh]"')):
        sdf.from_mesh(BOX.vertices, BOX.faces)
