"""A photograph as 256 closed curves, fitted through the rasterizer.

python notebooks/trace_photo.py [photo.png] [out/] [--curves N] [--steps N]
"""

import argparse
import time
from pathlib import Path

import numpy as np

import arraygfx as ag
from arraygfx import raster


def astronaut():
    import skimage.data
    import skimage.transform

    return skimage.transform.resize(skimage.data.astronaut(), (256, 256))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", help="by default, scikit-image's astronaut")
    parser.add_argument("out", nargs="?", type=Path, default=Path("out"))
    parser.add_argument("--curves", type=int, default=256)
    parser.add_argument("--steps", type=int, default=300)
    args = parser.parse_args()
    photo = np.asarray(ag.rgb(ag.load(args.photo)) if args.photo else astronaut())
    height, width = photo.shape[:2]

    began = time.perf_counter()
    picture = raster.trace(photo, args.curves, steps=args.steps)
    seconds = time.perf_counter() - began

    traced = np.asarray(ag.rgb(raster.render(picture, width, height)))
    psnr = ag.psnr(traced, photo)
    print(f"{args.curves} curves: {psnr:.2f} dB in {seconds:.1f} s, compiling included")

    args.out.mkdir(parents=True, exist_ok=True)
    ag.save(args.out / "trace_photo.png", np.hstack([photo, traced]))
    large = raster.render(picture, 4 * width, 4 * height, view=(0, 0, width, height))
    ag.save(args.out / "trace_photo_large.png", large)
    ag.save_scene(args.out / "trace_photo.npz", picture)


if __name__ == "__main__":
    main()
