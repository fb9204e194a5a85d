"""A small bitmap of a logo, the SVG that `raster.vectorize` makes of it, and that SVG's outlines.

python notebooks/vectorize_logo.py [out/]
"""

import sys
from pathlib import Path

import matplotlib
import numpy as np

import arraygfx as ag
from arraygfx import raster

SIZE, ZOOM = 128, 4
FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")


def logo():
    sky = ag.linear_gradient((0, 6), (0, 62), ["#ffd166", "#ef6f6c"])
    sail = raster.path("M47 14 C60 26 65 38 64 49 L47 49 Z M44 22 L44 49 L29 49 Q39 38 44 22 Z")
    hull = raster.path("M27 52 L69 52 Q65 61 58 61 L37 61 Q30 61 27 52 Z")
    parts = raster.group(
        raster.fill(raster.circle((48, 37), 32), sky),
        raster.fill(sail, "white"),
        raster.fill(hull, "#17355a"),
        raster.fill(raster.text("Regatta", FONT, 19).translate((6.5, 87)), "#17355a"),
    )
    return parts.scale(SIZE / 96)


def outlines(picture):
    """Every path as a thin line, with a dot at each joint."""
    paths = [shape.path for shape in picture.pictures[1:]]
    joints = np.concatenate([path.curves[:, 0] for path in paths])
    lines = [raster.stroke(path, "#17355a", width=0.25) for path in paths]
    dots = raster.fill(raster.circle(joints, 0.6), "#e4002b")
    return raster.group(raster.group(picture, opacity=0.15), *lines, dots)


def main():
    out = Path(sys.argv[1] if sys.argv[1:] else "out")
    out.mkdir(parents=True, exist_ok=True)
    ag.save(out / "logo.png", raster.render(logo(), SIZE, SIZE, background="white"))

    bitmap = ag.load(out / "logo.png")
    picture = raster.vectorize(bitmap)
    raster.save_svg(out / "logo.svg", picture, SIZE, SIZE)

    side = ZOOM * SIZE
    before = np.asarray(bitmap).repeat(ZOOM, 0).repeat(ZOOM, 1)
    after = [
        raster.render(x.scale(ZOOM), side, side, background="white")
        for x in (picture, outlines(picture))
    ]
    ag.save(out / "vectorize.png", np.hstack([before, *after]))


if __name__ == "__main__":
    main()
