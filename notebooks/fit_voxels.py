"""A voxel grid that starts as a sphere, fitted to pictures of a closed mesh.

python notebooks/fit_voxels.py [mesh.obj] [--out out]

The pictures come from a NumPy z-buffer below, so the fit cannot lean on its own renderer's errors.
"""

import argparse
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import trimesh

import arraygfx as ag
from arraygfx import sdf

VIEWS, SIZE, DISTANCE = 32, 96, 3.0
SKY, GROUND, LAMP = np.array([0.6, 0.66, 0.75]), np.array([0.3, 0.2, 0.1]), 0.55
RESOLUTION = 48
CELL = 2 / (RESOLUTION - 1)
# At first a step moves the surface by half a cell, and the grid this part of the way to its blur.
# With much less smoothing the surface wrinkles, since each step sees one view.
RATE, SMOOTHING = CELL / 2, 0.15


def toy():
    """A ring on a pillar on a slab: a hole, creases and flat faces. The parts only touch."""
    ring = trimesh.creation.torus(0.5, 0.2).apply_translation((0, 0.7, 0))
    pillar = trimesh.creation.box((0.4, 0.4, 0.4)).apply_translation((0, -0.2, 0))
    slab = trimesh.creation.box((1.2, 0.3, 0.9)).apply_translation((0, -0.55, 0))
    return ring + pillar + slab


def fragments(triangles, size):
    """Each pixel center in each of `triangles[n, 3, (x, y, z)]`: its row, column, z and face."""
    low = np.ceil(triangles[..., :2].min(1) - 0.5).clip(0, size).astype(int)
    span = np.floor(triangles[..., :2].max(1) + 0.5).clip(0, size).astype(int) - low
    counts = span.prod(1)
    face = np.repeat(np.arange(len(triangles)), counts)
    row, column = np.divmod(np.arange(len(face)) - (counts.cumsum() - counts)[face], span[face, 0])
    row, column = row + low[face, 1], column + low[face, 0]
    # Just off center, so that no pixel lies on an edge that two triangles share.
    x, y = triangles[face, :, 0].T - column - 0.50001, triangles[face, :, 1].T - row - 0.500003
    areas = np.roll(x, -1, 0) * np.roll(y, -2, 0) - np.roll(x, -2, 0) * np.roll(y, -1, 0)
    inside = (areas > 0).all(0) | (areas < 0).all(0)
    areas, face = areas[:, inside], face[inside]
    return (
        row[inside],
        column[inside],
        (areas * triangles[face, :, 2].T).sum(0) / areas.sum(0),
        face,
    )


def photograph(mesh, eye, samples=2):
    """The white mesh, by parallel rays from `eye`. A lamp there casts no shadow that shows."""
    size, forward = SIZE * samples, -eye / np.linalg.norm(eye)
    right = np.cross(forward, (0, 1, 0)) / np.hypot(forward[0], forward[2])
    x, y, z = ((mesh.triangles - eye) @ axis for axis in (right, np.cross(forward, right), forward))
    row, column, depth, face = fragments((np.stack([x, y, z], -1) + 1) * size / 2, size)
    nearest = np.full((size, size), np.inf)
    np.minimum.at(nearest, (row, column), depth)
    seen = depth == nearest[row, column]
    normals = mesh.face_normals[face[seen]]

    sky, ground = (((color + 0.055) / 1.055) ** 2.4 for color in (SKY, GROUND))
    light = ground + (sky - ground) * (1 + normals[:, 1:2]) / 2
    light += LAMP * np.maximum(normals @ -forward, 0)[:, None]
    image = np.zeros((size, size, 4), np.float32)
    image[row[seen], column[seen]] = np.c_[1.055 * light ** (1 / 2.4) - 0.055, np.ones(len(light))]
    return image.reshape(SIZE, samples, SIZE, samples, 4).mean((1, 3))


def volume_iou(shape, mesh, size=128):
    """On a lattice. A point is in the mesh if more faces below it look down than up."""
    row, column, z, face = fragments((mesh.triangles + 1) * size / 2, size)
    entries = np.zeros((size, size, size))
    np.add.at(entries, (column, row, z.round().astype(int)), -np.sign(mesh.face_normals[face, 2]))
    true = entries.cumsum(2) != 0
    axis = (np.arange(size) + 0.5) * 2 / size - 1
    found = np.asarray(shape(np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), -1))) < 0
    return (true & found).sum() / (true | found).sum()


def spiral(count):
    """Eyes spread evenly over a sphere, by the golden angle."""
    y, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    across = np.sqrt(1 - y**2)
    return DISTANCE * np.stack([across * np.cos(angle), y, across * np.sin(angle)], -1)


@jax.jit
def draw(shape, eye):
    camera = sdf.Camera.orthographic(eye, (0, 0, 0), 2)
    lights = sdf.ambient(SKY, ground=GROUND, intensity=1), sdf.sun(eye, intensity=LAMP)
    return sdf.render(sdf.Scene(shape.paint("white"), camera=camera, lights=lights), SIZE, SIZE)


def blurred(values):
    for axis in range(3):
        padded = jnp.pad(jnp.moveaxis(values, axis, 0), ((1, 1), (0, 0), (0, 0)), mode="edge")
        values = jnp.moveaxis(padded[:-2] + 2 * padded[1:-1] + padded[2:], 0, axis) / 4
    return values


def fit(shape, eyes, photographs, steps):
    def loss(shape, key):
        view = jax.random.randint(key, (), 0, len(eyes))
        return jnp.mean((draw(shape, eyes[view]) - photographs[view]) ** 2)

    # A gradient touches only the nodes beside the surface. Blurring it moves them together.
    blur = optax.stateless_with_tree_map(lambda step, _: blurred(step))
    smooth = optax.stateless_with_tree_map(lambda step, v: step + SMOOTHING * (blurred(v) - v))
    decay = optax.scale_by_schedule(optax.cosine_decay_schedule(1, steps, alpha=0.05))
    return ag.fit(
        loss,
        shape,
        steps=steps,
        optimizer=optax.chain(blur, optax.adam(RATE, b1=0.8, b2=0.99), blur, smooth, decay),
        rates=lambda path: float(path == ".values"),
        project=lambda shape: shape.redistance(band=4),
        key=0,
    ).params


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mesh", nargs="?", type=Path, help="a closed mesh; by default a toy")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for pictures")
    parser.add_argument("--steps", type=int, default=500)
    arguments = parser.parse_args()
    if arguments.mesh is not None and not arguments.mesh.is_file():
        parser.error(f"no such mesh file: {arguments.mesh}")
    began = time.perf_counter()

    mesh = toy() if arguments.mesh is None else trimesh.load(arguments.mesh, force="mesh")
    mesh.apply_translation(-mesh.bounds.mean(0))
    mesh.apply_scale(0.95 / np.linalg.norm(mesh.vertices, axis=1).max())
    eyes = spiral(VIEWS)
    photographs = jnp.asarray(np.stack([photograph(mesh, eye) for eye in eyes]))

    start = sdf.voxels(sdf.sphere(0.6), resolution=RESOLUTION)
    fitted = fit(start, jnp.asarray(eyes), photographs, arguments.steps)
    before, after = volume_iou(start, mesh), volume_iou(fitted, mesh)
    print(f"volume IoU {after:.3f}, from {before:.3f}, in {time.perf_counter() - began:.0f} s")

    # Views that the fit never saw: the start, the fit and the mesh.
    unseen = spiral(15)[2:-5]
    rows = [[draw(shape, eye) for eye in unseen] for shape in (start, fitted)]
    rows.append([photograph(mesh, eye) for eye in unseen])
    arguments.out.mkdir(parents=True, exist_ok=True)
    sheet = np.vstack([np.hstack(row) for row in rows])
    ag.save(arguments.out / "fit_voxels.png", ag.rgb(sheet, "#2b303a"))


if __name__ == "__main__":
    main()
