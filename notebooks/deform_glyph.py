"""Deform a letter into a fish, keeping its outline smooth and untangled.

    python notebooks/deform_glyph.py OUT [--letter C] [--steps 400] [--rough]

It writes the stages to OUT/glyph.png, and the result to OUT/glyph.svg.
"""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
import optax
from scipy.linalg import block_diag

import arraygfx as ag
from arraygfx import raster

SIDE = 192
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf")
# Curves are cut to about this many pixels, so that the outline can bend everywhere.
CURVE_LENGTH = 24
# Tension, a penalty on length, draws out the slits that are left where two sides meet.
SMOOTHNESS, CROSSING, TENSION = 2e-4, 1e-4, 4e-5
# A point's move spreads to about the square root of this many neighbours each way.
STIFFNESS = 10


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


def spreading(path):
    """The matrix (I + kL)^-1, for the Laplacian L of each closed contour.

    Fitting through it takes smooth steps (Nicolet et al., Large Steps in Inverse Rendering, 2021).
    """
    rings = (np.roll(np.eye(len(contour.points)), 1, axis=0) for contour in path.contours)
    following, same = block_diag(*rings), np.eye(len(path.points))
    return np.linalg.inv(same + STIFFNESS * (2 * same - following - following.T))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--letter", default="C")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--rough", action="store_true", help="leave out the penalties")
    args = parser.parse_args()
    stages, target = [glyph(args.letter)], raster.coverage(fish(), SIDE, SIDE)
    start, spread = stages[0], spreading(stages[0])

    def path_of(moves):
        return start.with_points(start.points + spread @ moves)

    def loss(moves):
        path = path_of(moves)
        error = ((raster.coverage(path, SIDE, SIDE) - target) ** 2).mean()
        if args.rough:
            return error
        error += SMOOTHNESS * raster.smoothness_penalty(path) + TENSION * path.length
        return error + CROSSING * raster.crossing_penalty(path)

    def keep(step, moves, loss):
        if step in (args.steps // 20, args.steps // 8):
            stages.append(path_of(moves))

    optimizer = optax.adam(optax.cosine_decay_schedule(1, args.steps), b2=0.9)
    result = ag.fit(loss, 0 * start.points, steps=args.steps, optimizer=optimizer, callback=keep)
    path = path_of(result.params)
    found = raster.coverage(path, SIDE, SIDE)
    overlap = np.minimum(found, target).sum() / np.maximum(found, target).sum()
    print(f"Intersection over union: {overlap:.3f}")
    for name, own in (("letter", start), ("result", path)):
        roughness, crossed = raster.smoothness_penalty(own), raster.crossing_penalty(own)
        print(f"The {name}: smoothness penalty {roughness:.1f}, crossed area {crossed:.1f}")

    args.out.mkdir(parents=True, exist_ok=True)
    stages.append(path)
    row = raster.compound(*(x.translate((SIDE * i, 0)) for i, x in enumerate(stages)))
    picture = raster.group(raster.fill(row, "lightblue"), raster.stroke(row, join="round"))
    ag.save(
        args.out / "glyph.png", raster.render(picture, SIDE * len(stages), SIDE, background="white")
    )
    raster.save_svg(args.out / "glyph.svg", raster.fill(path, "teal"), SIDE, SIDE, digits=2)


if __name__ == "__main__":
    main()
