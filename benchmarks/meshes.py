"""The accuracy, time and memory of meshing: `python benchmarks/meshes.py [CASE ...]`.

Each case runs in a process of its own, with an empty compilation cache.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import jax
import manifold3d
import matplotlib
import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from arraygfx import raster, sdf
from arraygfx.sdf._meshes.to_mesh import _MARGIN

FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans-Bold.ttf"


def solid(vertices, faces):
    """As manifold3d reads it, once points that are equal in float32 are welded; or None."""
    points, same = np.unique(np.float32(vertices), axis=0, return_inverse=True)
    faces = same.ravel()[faces]
    found = manifold3d.Manifold(manifold3d.Mesh(points, faces.astype(np.uint32)))
    # manifold3d would accept an edge with four faces.
    is_closed = trimesh.Trimesh(points, faces, process=False).is_watertight
    return found if is_closed and found.status() == manifold3d.Error.NoError else None


def deviation(shape, mesh):
    """The furthest that any of 200,000 points on the mesh is from the surface, to first order."""
    points, _ = trimesh.sample.sample_surface(trimesh.Trimesh(*mesh), 200_000, seed=0)
    slopes = np.linalg.norm(jax.grad(lambda at: shape(at).sum())(np.float32(points)), axis=-1)
    return float(np.abs(shape(points) / slopes).max())


def bore():
    """A unit box with a bore, turned 20 ways, at a tolerance of 0.001."""
    rows = []
    for turn in Rotation.random(20, np.random.default_rng(1)):
        shape = (sdf.box(1) - sdf.cylinder(0.25, 2)).transform(turn.as_matrix())
        mesh = sdf.to_mesh(shape, tolerance=1e-3, progress=False)
        corners = turn.apply(np.argwhere(np.ones((2, 2, 2))) - 0.5)
        miss, found = KDTree(mesh.vertices).query(corners)[0].max(), solid(*mesh)
        is_right = found is not None and found.genus() == 1
        rows.append((len(mesh.faces), miss / 1e-3, deviation(shape, mesh) / 1e-3, is_right))
    faces, misses, deviations, are_right = np.transpose(rows)
    print(
        f"{faces.min():.0f} to {faces.max():.0f} triangles; corners within {misses.max():.3f} "
        f"tolerances, and faces {deviations.max():.2f}; {are_right.sum():.0f} of {len(rows)} "
        "watertight with genus 1"
    )


def random_csg(rng, kind):
    """Kind 0 is turned any way. Kind 1 has flush and touching parts, and 2 puts those on nodes."""

    def part():
        x, y, z = rng.uniform(2, 8, 3) if kind == 0 else 2.0 * rng.integers(1, 5, 3)
        shapes = [sdf.box((x, y, z))] * 3 + [sdf.cylinder(x / 2, y), sdf.sphere(x / 2)]
        shape = [*shapes, sdf.cone(x / 2, y), sdf.torus(x / 2, y / 6)][rng.integers(7)]
        shape = shape.rotate(rng.uniform(0, 3) * (kind == 0), rng.normal(size=3))
        return shape.translate(1.0 * rng.integers(-3, 4, 3)).paint(rng.random(3))

    shape = part()
    for _ in range(rng.integers(2, 7)):
        shape = shape - part() if rng.random() < 1 / 3 else shape | part()
    if kind < 2:
        return shape
    # Two small boxes fix the lattice, whose cells are then 1 wide at a resolution of 16.
    pegs = sdf.box(1).translate([(-7.5,) * 3, (7.5,) * 3])
    return (shape.translate(1 - _MARGIN % 1) & sdf.box(16)) | pegs


def csg(count=600):
    """Random solids, saved and read back by trimesh."""
    warnings.filterwarnings("ignore", "a part near")
    failures, empty = [], 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(count):
            rng, file = np.random.default_rng(seed), Path(folder, ("a.stl", "a.glb")[seed % 2])
            shape = random_csg(rng, seed % 3)
            resolution = 16 if seed % 3 == 2 else int(rng.integers(8, 48))
            tolerance = 10 ** rng.uniform(-2, 0) if rng.random() < 0.5 else None
            try:
                sdf.save_mesh(
                    file, shape, resolution=resolution, tolerance=tolerance, progress=False
                )
            except ValueError as error:
                if "is empty" not in str(error):
                    raise
                empty += 1
                continue
            mesh = trimesh.load(file, force="mesh", process=False)
            if (found := solid(mesh.vertices, mesh.faces)) is None or found.volume() <= 0:
                failures.append(seed)
    print(f"{count} solids, of which {empty} are empty; not watertight and manifold: {failures}")


def bracket(tolerance=None):
    """A bracket 80 wide, with a fillet, two holes and raised text, at a resolution of 512."""
    base, wall = sdf.box((80, 6, 50)), sdf.box((80, 50, 6)).translate((0, 22, -22))
    holes = sdf.union(sdf.cylinder(4, 20).translate([(-28, 0, 10), (28, 0, 10)]))
    text = sdf.profile(raster.text("arraygfx", FONT, 14, align="center")).extrude(3)
    shape = (sdf.union(base, wall, smooth=4) - holes) | text.translate((0, 25, -19))
    for run in "first", "second":
        mesh = timed(run, shape, resolution=512, tolerance=tolerance)
    found = solid(*mesh)
    print(f"genus {found and found.genus()}; within {deviation(shape, mesh):.3f} of the surface")


def merged_bracket():
    """The same, at a tolerance of 0.08."""
    bracket(0.08)


def ball():
    """A sphere at a resolution of 1,024."""
    timed("first", sdf.sphere(1), resolution=1024)


def timed(name, shape, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    mesh = sdf.to_mesh(shape, progress=False, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts KiB
    print(f"{name}: {wall:.1f} s ({cpu:.1f} of CPU), {peak:.2f} GiB, {len(mesh.faces):,} triangles")
    return mesh


CASES = {case.__name__: case for case in (bore, bracket, merged_bracket, ball, csg)}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        CASES[sys.argv[2]]()
    else:
        for name in sys.argv[1:] or CASES:
            print(f"{name}: {CASES[name].__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as cache:
                environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
                subprocess.run(
                    [sys.executable, __file__, "--here", name], env=environment, check=True
                )
