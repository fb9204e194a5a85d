"""Cases of the shared gradient test for lights, materials, media and layers."""

import functools

import jax.numpy as jnp
import numpy as np
from gradients.case import Case

import arraygfx as ag
from arraygfx import raster, sdf

CAMERA = sdf.Camera.perspective((1, 4, 5), (0, 0.3, 0), 0.7)


def lamps(x, samples=1):
    """A lamp with a hard shadow, a spot and a sun with soft ones, occlusion, a sky and tone."""
    ball = sdf.sphere(0.7 + x[0]).translate(jnp.array([0, 0.9, 0]) + x[1:4]).paint("tomato")
    lights = (
        sdf.point_light(jnp.array([2, 3, 0.5]) + 3 * x[4:7], intensity=3 + 3 * x[7]),
        sdf.spot_light(
            (-2, 3, 1),
            x[8:11],
            intensity=4,
            angle=0.6 + x[11],
            fade=0.6 + x[12],
            radius=0.6 + x[13],
        ),
        sdf.sun(jnp.array([0.2, 1, -1]) + x[14:17], intensity=0.4, softness=0.3 + x[17]),
        sdf.sky(0.5 + x[18:21], intensity=0.3),
    )
    scene = sdf.Scene(
        ball | sdf.plane(),
        camera=CAMERA,
        lights=lights,
        occlusion=1 + x[21],
        exposure=x[22],
        tone="reinhard",
    )
    return sdf.render(scene, 128, 128, samples=samples)


def glass(x):
    """Rays that stay clear of outlines, through a lens onto a glossy, bumpy floor and the sky."""
    lens = sdf.Material(
        0.9 + x[0:3] / 10, transmission=0.9 + x[3], ior=1.4 + x[4], absorption=0.2 + x[5:8]
    )
    waves = ag.texture(lambda p, k: 0.5 + 0.3 * jnp.sin(k * p[0] + p[2]), 1.5 + x[8])
    floor = sdf.Material(
        ag.mix("teal", "wheat", waves),
        roughness=0.55 + x[9],
        metalness=0.3 + x[10],
        mirror=0.1 + x[11],
        emission=0.2 + x[12:15],
        bump=waves,
        bump_height=0.2 + x[15],
    )
    ball = sdf.sphere(2 + x[16]).translate(jnp.array([0, 2.5, 0]) + x[17:20]).paint(lens)
    polar, turn = np.mgrid[0 : np.pi : 32j, 0 : 2 * np.pi : 64j]
    sky = 0.4 + 0.2 * np.sin(polar) ** 2 * np.sin(turn) + x[20]
    lights = sdf.environment(sky, angle=x[21]), sdf.point_light((4, 2, 1), intensity=4)
    rays = np.random.default_rng(0).uniform([-0.1, -1, -0.1], [0.1, -1, 0.1], (40, 3))
    scene = sdf.Scene(ball | sdf.plane().paint(floor), lights=lights)
    return sdf.trace(scene, jnp.array([0.2, 7, 0]) + x[22:25], rays + x[25], bounces=2)


def tinted_shadow(x):
    """Points of a floor, in the shadow of a glass ball and a translucent pane."""
    ball = sdf.sphere(1 + x[0]).translate((x[1], 2, 0))
    ball = ball.paint(sdf.Material(transmission=1, ior=1.5 + x[2], absorption=0.3 + x[3]))
    pane = sdf.box((9, 0.2, 9)).translate((0, 4, 0)).paint(jnp.array([1, 1, 1, 0.2 + x[4]]))
    scene = sdf.Scene(ball | pane | sdf.plane(), lights=sdf.sun((x[5], 1, 0)))
    points = np.random.default_rng(0).uniform([0, 0.1, 0], [0.6, 0.1, 0.5], (40, 3))
    return sdf.trace(scene, points, (0, -1, 0), bounces=0)


def media(x):
    cloud = ag.texture(lambda p, k: jnp.exp(-k * ((p - x[0:3]) ** 2).sum()), 4 + x[3])
    smoke = sdf.volume(
        cloud, absorption=1 + x[4:7], emission=0.6 + x[7:10], intensity=0.5 + x[10], steps=32
    )
    fog = sdf.fog(0.5 + x[11:14], density=0.1 + x[14] / 5, height=2 + x[15])
    floor = sdf.plane().translate((0, x[16] - 1.2, 0))
    return sdf.render(sdf.Scene(floor, camera=CAMERA, media=[fog, smoke]), 24, 24)


def layered(x):
    """A translucent ball that fills the view, merged with a floor behind it."""
    ball = sdf.sphere(1 + x[0]).translate(x[1:4]).paint(jnp.array([0.9, 0.3, 0.2, 0.5]) + x[4:8])
    floor = sdf.plane().translate((0, x[8] - 2, 0)).paint(0.4 + x[9:12])
    camera, lights = (
        sdf.Camera.perspective((1, 4, 5), (0.1, 0, 0), 0.15),
        sdf.ambient(ground="gray"),
    )
    a, b = (
        sdf.layers(sdf.Scene(shape, camera=camera, lights=lights), 16, 16, count=3)
        for shape in (ball, floor)
    )
    return jnp.dstack([(a | b).flatten(), (a | b).depth / 10])


def drawn_on(x, samples=1):
    """A drawing's control points, on a ball."""
    points = jnp.array([[9, 9], [30, 2], [54, 9], [50, 40], [30, 60], [4, 43]]) + 20 * x[
        :12
    ].reshape(6, 2)
    drawing = raster.fill(raster.bezier(points, closed=True), "navy")
    texture = ag.planar(raster.texture(drawing, 64, 64, background="wheat"), 2)
    ball = sdf.sphere(1.5).paint(texture).rotate(x[12], (0, 1, 0))
    return sdf.render(sdf.Scene(ball, camera=CAMERA), 160, 160, samples=samples)


def path_traced(x):
    """Colours, a texture, roughness, emission, lamps and fog, in light that has bounced twice."""
    floor = sdf.plane().paint(ag.stripes(0.5 + x[0:3], "grey", softness=0.5))
    gold = sdf.Material(0.7 + x[3:6], roughness=0.7 + x[6], metalness=0.5 + x[7])
    glow = sdf.Material("black", emission=2 + 2 * x[8:11])
    balls = (
        sdf.sphere(1.5).translate((0, 1, 0)).paint(gold),
        sdf.sphere().translate((3, 3, 0)).paint(glow),
    )
    lamp = sdf.sun((0, 1, 1), intensity=1 + x[11], softness=0.2)
    lights, fog = (
        [lamp, sdf.ambient(intensity=0.2 + x[12])],
        sdf.fog("grey", density=0.1 + x[13] / 2),
    )
    scene = sdf.Scene(
        sdf.union(floor, *balls), camera=CAMERA, lights=lights, media=fog, tone="linear"
    )
    return sdf.render(scene, 8, 8, paths=2048, bounces=2)[..., :3]


CASES = {
    "path traced": Case(path_traced, [0] * 14, 0.05, 0.03, smooth=path_traced),
    "lamps": Case(lamps, [0] * 23, 1e-2, 0.05, functools.partial(lamps, samples=6)),
    "glass": Case(glass, [0] * 26, 4e-3, 1e-2),
    "tinted shadow": Case(tinted_shadow, [0] * 6, 4e-3, 1e-2),
    "media": Case(media, [0] * 17, 1e-2, 1e-2),
    "layers": Case(layered, [0] * 12, 1e-2, 1e-2),
    "drawing on a solid": Case(
        drawn_on, [0] * 13, 1e-2, 0.05, functools.partial(drawn_on, samples=3)
    ),
}
