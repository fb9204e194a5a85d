"""How well `sdf.reconstruct` does with its defaults, on views that it was not given.

python benchmarks/reconstruction.py mesh.obj [--out out]    # drawn by Mitsuba, with two balls
python benchmarks/reconstruction.py dinoSparseRing/         # Middlebury's photographs
"""

import argparse
import resource
import time
from pathlib import Path

import igl
import numpy as np
import photographs

import arraygfx as ag
from arraygfx import sdf

# The fourth and twelfth of the ring.
LEFT_OUT = [3, 11]


def timed(images, cameras, **options):
    began = time.perf_counter()
    shape = sdf.reconstruct(images, cameras, progress=False, **options)
    seconds, usage = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    print(f"{seconds:.0f} s, with a peak of {usage.ru_maxrss / 1e6:.1f} GB")
    return shape


def drawn(shape, cameras, like, **options):
    height, width = like.shape[1:3]
    options |= {"background": "transparent", "samples": 3}
    return np.stack([sdf.render(shape, width, height, camera=x, **options) for x in cameras])


def from_mesh(file, plain):
    mesh = photographs.with_balls(file)
    eyes, unseen = photographs.spiral(40), photographs.spiral(8, turn=1.0)
    images, truth = photographs.by_mitsuba(mesh, eyes), photographs.by_mitsuba(mesh, unseen)
    shape = timed(ag.rgb(images) if plain else images, photographs.looking_from(eyes))

    points = np.random.default_rng(0).uniform(-1, 1, (1_000_000, 3))
    true = igl.fast_winding_number(mesh.vertices, mesh.faces, points) > 0.5
    found = np.asarray(shape(points)) < 0
    print(f"volume IoU {(true & found).sum() / (true | found).sum():.3f}")
    print(f"the field at the balls' centres: {shape(photographs.BALLS)}")
    cameras = photographs.looking_from(unseen)
    views = drawn(shape, cameras, truth, lights=sdf.ambient(intensity=1))
    decibels = [
        ag.psnr(ag.rgb(a, "black"), ag.rgb(b, "black")) for a, b in zip(views, truth, strict=True)
    ]
    print(f"PSNR over black: mean {np.mean(decibels):.1f} dB, least {min(decibels):.1f}")
    return shape, cameras[:4], truth[:4]


def from_ring(folder, plain):
    images, cameras, masks = photographs.middlebury(folder)
    used = [i for i in range(len(images)) if i not in LEFT_OUT]
    shape = timed(images[used], [cameras[i] for i in used], masks=None if plain else masks[used])
    unseen = [cameras[i] for i in LEFT_OUT]
    found, true = drawn(shape, unseen, images)[..., 3] >= 0.5, masks[LEFT_OUT]
    print(f"IoU of the masks: {((found & true).sum((1, 2)) / (found | true).sum((1, 2))).round(3)}")
    return shape, unseen, images[LEFT_OUT]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="a closed mesh, or a Middlebury folder")
    parser.add_argument("--plain", action="store_true", help="give no masks and no alpha")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for results")
    given = parser.parse_args()
    run = from_ring if given.source.is_dir() else from_mesh
    shape, cameras, truth = run(given.source, given.plain)

    given.out.mkdir(parents=True, exist_ok=True)
    sdf.save_mesh(given.out / f"{given.source.stem}.glb", shape, progress=False)
    painted = drawn(shape, cameras, truth, lights=sdf.ambient(intensity=1))
    headlamps = [sdf.sun(-camera.rays(1, 1)[1][0, 0], intensity=0.8) for camera in cameras]
    white = [
        drawn(shape.paint("white"), [camera], truth, lights=lamp)[0]
        for camera, lamp in zip(cameras, headlamps, strict=True)
    ]
    rows = truth, painted, white
    sheet = np.vstack([np.hstack(row) for row in rows])
    ag.save(given.out / f"{given.source.stem}.png", ag.rgb(sheet, "black"))


if __name__ == "__main__":
    main()
