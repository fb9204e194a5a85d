"""A labelled picture of every shape, operator, paint and compositor, for the manual.

python notebooks/catalog.py docs/gallery

The labels are in DejaVu Sans, from matplotlib.
"""

import sys
from pathlib import Path

import jax.numpy as jnp
import matplotlib
import numpy as np
import PIL.Image

import arraygfx as ag
from arraygfx import raster, sdf

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
COLUMNS, CELL, LABEL = 7, 128, 22
BLENDS = """over destination-over source destination clear source-in destination-in source-out
    destination-out source-atop destination-atop xor plus multiply screen overlay darken lighten
    color-dodge color-burn hard-light soft-light difference exclusion hue saturation color
    luminosity subtract invert""".split()


def solids():
    star = [
        (r * np.sin(k * np.pi / 5), r * np.cos(k * np.pi / 5)) for k, r in enumerate([1, 0.45] * 5)
    ]
    letter = raster.text("&", FONT, 2.4, align="center").translate((0, 0.85))
    cube, dot = sdf.box(1.4), sdf.circle(0.25).translate((0.75, 0))
    return {
        "sphere": sdf.sphere(0.9),
        "box": cube,
        "rounded_box": sdf.rounded_box(1.5, 0.3),
        "box_frame": sdf.box_frame(1.4, 0.15),
        "torus": sdf.torus(0.75, 0.28),
        "capped_torus": sdf.capped_torus(0.75, 0.25, 4.2),
        "link": sdf.link(0.4, 0.16, 0.8),
        "cylinder": sdf.cylinder(0.65, 1.5),
        "endless cylinder (cut)": sdf.cylinder(0.5) & sdf.sphere(),
        "rounded_cylinder": sdf.rounded_cylinder(0.75, 1.3, 0.25),
        "cone": sdf.cone(0.8, 1.7),
        "capped_cone": sdf.capped_cone(0.8, 0.4, 1.4),
        "capsule": sdf.capsule(0.45, 1),
        "capsule_between": sdf.capsule_between((-0.7, -0.5, 0), (0.6, 0.6, 0), 0.3),
        "round_cone": sdf.round_cone(0.55, 0.25, 1),
        "ellipsoid": sdf.ellipsoid((2.1, 1.1, 1.3)),
        "pyramid": sdf.pyramid(1.5, 1.5),
        "prism": sdf.prism(6, 0.8, 1.2),
        "tetrahedron": sdf.tetrahedron(1.1),
        "octahedron": sdf.octahedron(),
        "dodecahedron": sdf.dodecahedron(),
        "icosahedron": sdf.icosahedron(),
        "plane (cut)": sdf.plane() & sdf.sphere(),
        "slab (cut)": sdf.slab(y0=-0.2, y1=0.2) & sdf.sphere(),
        "gyroid (cut)": sdf.gyroid(1, 0.08) & cube,
        "voxels": sdf.voxels(sdf.sphere(0.9), resolution=7),
        "custom": sdf.custom(lambda p: (p**4).sum() ** 0.25 - 0.7, bounds=[[-1] * 3, [1] * 3]),
        "circle, revolve": sdf.circle(0.4).revolve(0.55),
        "rectangle, revolve": sdf.rectangle((0.3, 0.8)).revolve(0.75),
        "polygon, extrude": sdf.polygon(star).extrude(0.4),
        "profile, extrude": sdf.profile(letter).extrude(0.4),
        "2D smooth=": sdf.union(dot.repeat_around(5), sdf.circle(0.4), smooth=0.3).extrude(0.3),
        "2D mirror": sdf.profile(letter).translate((0.2, 0)).mirror().extrude(0.3),
        "2D repeat": (sdf.rectangle(1.7) - sdf.circle(0.18).repeat(0.5, count=3)).extrude(0.2),
        "2D repeat_around": dot.repeat_around(7).extrude(0.3),
    }


def operators():
    cube, bar, ball = (
        sdf.box(1.3),
        sdf.box((0.7, 1.8, 0.7)),
        sdf.sphere(0.55).translate((0, 0.6, 0)),
    )
    base = sdf.box((1.5, 0.7, 1.5)).translate((0, -0.15, 0))
    return {
        "union": cube | sdf.sphere(0.85),
        "intersection": cube & sdf.sphere(0.85),
        "difference": cube - sdf.sphere(0.85),
        "smooth=": sdf.union(base, ball, smooth=0.5),
        "chamfer=": sdf.union(base, sdf.cylinder(0.3, 1.2).translate((0, 0.3, 0)), chamfer=0.3),
        "translate, scale": sdf.union(
            cube.scale([0.7, 0.4]).translate([(-0.4, 0, 0), (0.6, 0, 0)])
        ),
        "rotate": cube.rotate(0.7, (1, 0, 1)),
        "orient": sdf.cone(0.5, 1.7).orient((1, 1, 0)),
        "round": sdf.tetrahedron(0.8).round(0.25),
        "shell (cut)": sdf.sphere(0.85).shell(0.12) & sdf.slab(y1=0.3),
        "elongate": sdf.torus(0.4, 0.2).elongate((1, 0.2, 0)),
        "stretch": sdf.icosahedron().stretch((1.1, 0.5, 0.8)),
        "transform": bar.transform([[1, 0.5, 0], [0, 0.9, 0], [0, 0, 1]]),
        "mirror": sdf.cone(0.35, 1.5).rotate(-0.5, (0, 0, 1)).translate((0.4, 0, 0)).mirror(),
        "twist": bar.twist(1.5),
        "bend": sdf.box((2, 0.25, 0.7)).bend(0.5),
        "bend_along": sdf.box((2, 0.25, 0.7))
        .translate((0, -0.35, 0))
        .bend_along((-0.6, 0, 0), (0.6, 0, 0), (0, 0.7, 0), easing="smoothstep"),
        "warp": bar.warp(
            lambda p: p.at[0].add(0.15 * jnp.sin(7 * p[1])),
            lipschitz=1.7,
            bounds=[[-1] * 3, [1] * 3],
        ),
        "repeat": sdf.sphere(0.2).repeat(0.55, count=3),
        "repeat_around": sdf.box(0.35).translate((0.8, 0, 0)).repeat_around(8),
        "displace": sdf.sphere(0.8).displace(
            lambda p: 0.15 * ag.noise.perlin(3 * p), amplitude=0.15, lipschitz=1.7
        ),
        "morph": cube.morph(sdf.octahedron(1.1), 0.5),
        "transition": sdf.box((1.1, 1.7, 1.1)).transition(
            sdf.cylinder(0.3, 1.7), (0, -0.5, 0), (0, 0.6, 0), easing="smoothstep"
        ),
        "paint": sdf.sphere(0.9).paint("tomato"),
    }


def paints():
    colors, middle = ["gold", "crimson", "navy"], CELL / 2
    pixels = np.random.default_rng(0).uniform(size=(6, 6, 3))
    wood, marble = ag.wood(size=CELL), ag.marble(size=middle)
    glow = ag.radial_gradient(middle, middle, ["white", "black"])
    dot = raster.texture(raster.fill(raster.circle(middle, 30), "crimson"), CELL, CELL)

    def grey(noise):
        return ag.texture(lambda p: 0.5 + noise(p / 24) / 2)

    return {
        "linear_gradient": ag.linear_gradient(10, CELL - 10, colors),
        "radial_gradient": ag.radial_gradient(middle, middle, colors, focus=45),
        "conic_gradient": ag.conic_gradient(middle, [*colors, "gold"]),
        **{
            f"bitmap, {name}": ag.bitmap(pixels, filter=name).scale(CELL / 6)
            for name in ("nearest", "bilinear", "bicubic")
        },
        "texture": ag.texture(lambda p: 0.5 + jnp.cos(p[0] * p[1] / 400 + jnp.arange(3)) / 2),
        "checker": ag.checker(size=16),
        "stripes": ag.stripes("teal", "ivory", size=14, softness=0.4).rotate(0.5),
        "wood": wood,
        "marble": marble,
        "mix": ag.mix(wood, marble, ag.checker("black", "white", size=32)),
        "mask": ag.mask(wood, glow),
        "over, a drawing": ag.over(dot, marble),
        "ramp": ag.ramp(grey(ag.noise.fractal), colors, offsets=(0.3, 0.5, 0.7)),
        **{
            f"noise.{name}": grey(getattr(ag.noise, name))
            for name in ("value", "perlin", "simplex", "cellular", "fractal", "turbulence")
        },
    }


def corners(count):
    row, column = np.divmod(np.arange(count), COLUMNS)
    return np.stack([column * CELL, row * (CELL + LABEL)], -1)


def size_for(count):
    return COLUMNS * CELL, -(-count // COLUMNS) * (CELL + LABEL)


def solid_sheet(shapes):
    """All in one scene, turned towards a camera that has no perspective. A cell is 2.5 units."""
    (width, height), unit = size_for(len(shapes)), 2.5 / CELL
    places = (corners(len(shapes)) + CELL / 2 - (width / 2, height / 2)) * (unit, -unit)
    turned = (x.rotate(-0.5, (0, 1, 0)).rotate(0.45, (1, 0, 0)) for x in shapes.values())
    scene = sdf.Scene(
        sdf.union(*(x.translate((*p, 0)) for x, p in zip(turned, places, strict=True))),
        camera=sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), height * unit),
        lights=[sdf.sun((-0.25, 0.35, 1), "#8fd0ff", intensity=0.9), sdf.ambient(ground="black")],
    )
    return sdf.render(scene, width, height, samples=2)


def paint_sheet(textures):
    square = raster.rect(6, 6, CELL - 12, CELL - 12)
    pairs = zip(textures.values(), corners(len(textures)), strict=True)
    tiles = (raster.fill(square, paint).translate(corner) for paint, corner in pairs)
    return raster.render(raster.group(*tiles), *size_for(len(textures)))


def blend_sheet(blends):
    """The source is the disc, and the backdrop the square."""
    warm = ag.linear_gradient((40, 0), (120, 0), ["gold", "crimson"])
    cool = ag.linear_gradient((0, 10), (0, 90), ["lightcyan", "teal"])
    source = raster.render(raster.fill(raster.circle(78, 40), warm), CELL, CELL)
    backdrop = raster.render(raster.fill(raster.rect(10, 10, 80, 80), cool), CELL, CELL)
    sheet = np.zeros((*size_for(len(blends))[::-1], 4), np.float32)
    for blend, (x, y) in zip(blends, corners(len(blends)), strict=True):
        sheet[y : y + CELL, x : x + CELL] = ag.composite(source, backdrop, blend=blend)
    return sheet


def labelled(image, names):
    words = (
        raster.fill(
            raster.text(name, FONT, 12, align="center").translate(corner + (CELL / 2, CELL + 10))
        )
        for name, corner in zip(names, corners(len(names)), strict=True)
    )
    return ag.composite(raster.render(raster.group(*words), *size_for(len(names))), image)


if __name__ == "__main__":
    for name, draw, things in (
        ("solids", solid_sheet, solids()),
        ("operators", solid_sheet, operators()),
        ("paints", paint_sheet, paints()),
        ("compositors", blend_sheet, BLENDS),
    ):
        pixels = np.uint8(np.rint(255 * ag.rgb(labelled(draw(things), things), "#f4f2ee")))
        PIL.Image.fromarray(pixels).save(Path(sys.argv[1], f"{name}.jpg"), quality=88)
