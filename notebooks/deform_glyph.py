"""Deform a letter into a fish, keeping its outline smooth and untangled.

    python notebooks/deform_glyph.py OUT [--letter C] [--steps 400] [--rough]

It writes the stages to OUT/glyph.png, and the result to OUT/glyph.svg.
"""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
import optax

import arraygfx as ag
from arraygfx import raster

SIDE = 192
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf")
# Curves are cut to about this many pixels, so that the outline can bend everywhere.
CURVE_LENGTH = 24
SMOOTHNESS, CROSSING = 5e-4, 1e-3


def fish():
    body = raster.ellipse((112, 96), (68, 50))
    tail = raster.path("M 70 96 Q 40 50 12 52 Q 30 96 12 140 Q 40 142 70 96")
    return (body | tail) - raster.polygon([(118, 100), (192, 66), (192, 128)])


def glyph(letter):
    """The letter as cubics of similar length, in the middle of the canvas."""
    path = raster.text(letter, FONT, 0.9 * SIDE).to_cubics()
    lengths = np.asarray(raster.bezier(path.curves).length)
    path = path.subdivide(1 + (lengths // CURVE_LENGTH).astype(int))
    return path.translate(SIDE / 2 - path.bounds.mean(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--letter", default="C")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rough", action="store_true", help="leave out the two penalties")
    args = parser.parse_args()
    stages, target = [glyph(args.letter)], raster.coverage(fish(), SIDE, SIDE)

    def loss(path):
        error = ((raster.coverage(path, SIDE, SIDE) - target) ** 2).mean()
        if args.rough:
            return error
        return (
            error
            + SMOOTHNESS * raster.smoothness_penalty(path)
            + CROSSING * raster.crossing_penalty(path)
        )

    def keep(step, path, loss):
        if step in (args.steps // 20, args.steps // 8):
            stages.append(path)

    optimizer = optax.adam(optax.cosine_decay_schedule(0.7, args.steps))
    path = ag.fit(loss, stages[0], steps=args.steps, optimizer=optimizer, callback=keep).params
    found = raster.coverage(path, SIDE, SIDE)
    print(
        f"Intersection over union: {np.minimum(found, target).sum() / np.maximum(found, target).sum():.3f}"
    )
    for name, own in (("letter", stages[0]), ("result", path)):
        roughness, crossed = raster.smoothness_penalty(own), raster.crossing_penalty(own)
        print(f"The {name}: smoothness penalty {roughness:.1f}, crossed area {crossed:.1f}")

    args.out.mkdir(parents=True, exist_ok=True)
    row = [x.translate((SIDE * i, 0)) for i, x in enumerate([*stages, path])]
    picture = raster.group(*(raster.fill(x, "teal") for x in row))
    ag.save(
        args.out / "glyph.png", raster.render(picture, SIDE * len(row), SIDE, background="white")
    )
    raster.save_svg(args.out / "glyph.svg", raster.fill(path, "teal"), SIDE, SIDE, digits=2)


if __name__ == "__main__":
    main()
