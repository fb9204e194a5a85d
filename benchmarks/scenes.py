"""The benchmark scenes, as plain numbers and as arraygfx objects."""

import math
import os
import xml.etree.ElementTree as ET
from pathlib import Path

import jax
import numpy as np
from tinycss2.color4 import parse_color

from arraygfx import raster, sdf

TIGER = Path(os.environ.get("ARRAYGFX_TEST_DATA", "."), "tiger.svg")


def blob_numbers(n):
    """Points and colours of `n` closed curves of 4 cubics, for a 512 x 512 canvas."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 512, (n, 1, 2))
    return centers + rng.uniform(-32, 32, (n, 12, 2)), rng.uniform(0, 1, (n, 4))


def blobs(n):
    points, colors = blob_numbers(n)
    return raster.fill(raster.bezier(points, closed=True), colors)


def blob_fills(n):
    """The blobs as path data and colours."""

    def data(points):
        first, *rest = (f"{x} {y}" for x, y in points)
        return f"M {first} C {' '.join(rest)} {first} Z"

    points, colors = blob_numbers(n)
    return list(zip(map(data, points), colors.tolist(), strict=True))


def stroke_numbers(n):
    """Points, colours and widths of `n` open curves of 2 cubics, for a 512 x 512 canvas."""
    points, colors = blob_numbers(n)
    return points[:, :7], colors, np.random.default_rng(1).uniform(1, 8, n)


def strokes(n):
    points, colors, widths = stroke_numbers(n)
    return raster.stroke(raster.bezier(points), colors, width=widths, cap="round", join="round")


def tiger_fills():
    """The path data and colour of each filled path."""
    paths = ET.parse(TIGER).iter("{http://www.w3.org/2000/svg}path")
    filled = (path for path in paths if path.get("fill"))
    return [(path.get("d"), list(parse_color(path.get("fill")))) for path in filled]


def tiger():
    return raster.group(*(raster.fill(raster.path(data), color) for data, color in tiger_fills()))


TWELVE_XS = (-2.4, -0.8, 0.8, 2.4)
TWELVE_OPTIONS = {"steps": 128, "tolerance": 1e-3, "far": 20.0}


def spheres(n):
    centers, radius = np.random.default_rng(0).uniform(-1, 1, (n, 3)), 0.3 / n ** (1 / 3)
    shape = sdf.union(sdf.sphere(radius).translate(centers), smooth=radius / 2)
    return sdf.Scene(shape, camera=sdf.Camera.perspective([0, 0, -4], [0, 0, 0], 0.7))


def twelve():
    parts = [sdf.plane()]
    for x in TWELVE_XS:
        ball = sdf.sphere(0.4).translate([x, 0.9, 0])
        block = sdf.box(0.6).round(0.05).translate([x, 0.35, 0])
        parts += [
            sdf.union(ball, block, smooth=0.25),
            sdf.torus(0.45, 0.15).translate([x, 0.15, -1.4]),
        ]
    camera = sdf.Camera.perspective([0, 2.5, -6], [0, 0.3, 0], 2 * math.atan(0.5 / 1.2))
    return sdf.Scene(sdf.union(*parts), camera=camera)


def part_numbers(n):
    """The kinds, sizes, angles, axes and places of `n` parts on top of a slab."""
    rng = np.random.default_rng(0)
    sizes = rng.uniform(0.7, 1.3, n) * 6 / math.sqrt(n)
    places = rng.uniform((-4, 0.2, -4), (4, 0.2, 4), (n, 3))
    turns = rng.uniform(0, math.pi, n), rng.normal(size=(n, 3))
    return rng.integers(len(PARTS), size=n), (sizes, *turns, places)


PARTS = (
    lambda size: sdf.sphere(size / 2),
    sdf.box,
    lambda size: sdf.cylinder(size / 3, size),
    lambda size: sdf.torus(size / 3, size / 6),
    lambda size: sdf.capsule(size / 4, size / 2),
    lambda size: sdf.cone(size / 2, size),
)


def parts(n, numbers=None):
    """A slab, with `n` parts joined to it one at a time. Every third is cut out instead."""
    kinds, own = part_numbers(n)
    shape = sdf.box((8, 0.4, 8))
    for i, (kind, size, angle, axis, place) in enumerate(
        zip(kinds, *(numbers or own), strict=True)
    ):
        part = PARTS[kind](size).rotate(angle, axis).translate(place)
        shape = shape - part if i % 3 == 2 else shape | part
    return shape


def small_points(n, shapes=4, side=28):
    """For each of `n` drawings, 12 points for each of its shapes."""
    return np.random.default_rng(0).uniform(2, side - 2, (n, shapes, 12, 2)).astype("f4")


def small_fills(points):
    return raster.fill(raster.bezier(points, closed=True), (0.2, 0.3, 0.8, 0.7))


def small_strokes(points):
    return raster.stroke(raster.bezier(points[..., :4, :]), "black", width=2, cap="round")


def views(scene, angles, side):
    """The scene, with its camera carried around by each angle."""

    def view(angle):
        return sdf.render(sdf.Scene(scene.shape, camera=scene.camera.orbit(angle)), side, side)

    return jax.vmap(view)(angles)
