"""The one test that every differentiable feature joins, by adding a case.

A case is a function from a vector of numbers to an array. `grad` and `jvp` must agree to rounding,
under `jit` and `vmap`, and finite differences must agree with them. Where edges are point-sampled,
the differences are taken on a supersampled render.
"""

import functools
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import pytest
from gradients import cases_cameras, cases_filters, cases_light, cases_shapes, cases_textures
from gradients.case import Case, check
from jax.sharding import Mesh

import arraygfx as ag
from arraygfx import raster, sdf


def drawing(x):
    """Paths of every kind, both rules, colours, nested opacity, transforms, view and background."""
    blob = raster.bezier(
        jnp.array([[9, 9], [30, 2], [44, 9], [40, 30], [30, 44], [4, 33]]) + x[0], closed=True
    )
    ring = raster.compound(raster.circle(x[1:3], x[3]), raster.rect(x[1] - 3, 19, 6.3, x[4]))
    leaf = raster.path("M 3 30 Q 20 3 41 22 L 30 39 Z").rotate(x[5], center=(20, 20))
    inner = raster.group(raster.fill(leaf, x[6:10]).scale(x[10:12]), opacity=x[12])
    both = raster.group(raster.fill(ring, x[13:16], rule="evenodd"), inner, opacity=x[16])
    picture = raster.group(raster.fill(blob, "teal"), both.rotate(x[17]).translate(x[18:20]))
    return raster.render(
        picture, 50, 40, background=x[20:23], view=(x[23], 0, 50, 40), tolerance=0.01
    )


def constructors(x):
    """Their control points. The case above checks the image's derivative by such points."""
    paths = raster.line(x[:2], x[2:4]), raster.ellipse(x[:2], x[2:4])
    return raster.compound(*paths, raster.rect(*x[:2], 9, x[4], radius=x[2:4])).points


def strokes(x):
    """Every cap and join, widths, dashes, a fold, and uneven scale."""
    curve = raster.bezier(
        jnp.array([[8, 12], [30, 0], [60, 20], [35, 30], [20, 40], [30, 55], [55, 50]])
        .astype(float)
        .at[:4]
        .add(x[:8].reshape(4, 2))
    )
    corner = raster.polygon(
        jnp.array([[70.2, 9.3], [110.4, 14.1], [85.3, 40.6]]).at[1].add(x[8:10])
    )
    hook = raster.bezier(
        jnp.array([[80.0, 62], [104, 45], [104, 66], [90, 72]]).at[1].add(x[10:12])
    )
    pictures = (
        raster.stroke(
            curve,
            "teal",
            widths=jnp.array([3.0, 8, 2, 6, 4, 4, 7]).at[2:4].add(x[12:14]),
            cap="round",
            join="round",
        ),
        raster.stroke(
            corner,
            "red",
            width=5 + x[14],
            cap="square",
            dash=jnp.array([21.0, 13]) + x[15:17],
            dash_offset=4 + x[17],
        ),
        raster.stroke(hook, (0, 0, 1, 0.7), width=19 + x[18]),
        raster.stroke(curve.translate((0, 25)), "navy", width=3, join="bevel", dash=(14, 9)),
    )
    return raster.render(
        raster.group(*pictures).scale(jnp.array([1, 1.1]) + x[19:21] / 50),
        120,
        96,
        samples=2,
        tolerance=0.01,
    )


def paints(x):
    colors = (
        jnp.array([[0.9, 0.2, 0.1, 0.8], [0.2, 0.7, 0.3, 0.6], [0.1, 0.3, 0.9, 0.9]])
        .at[1]
        .add(x[:4] / 10)
    )
    pixels = np.random.default_rng(0).uniform(0.2, 0.8, (12, 12, 3)) + x[4] / 10
    textures = (
        ag.linear_gradient(
            2 + x[5:7],
            (21, 9),
            colors,
            offsets=jnp.array([0.1, 0.4 + x[7] / 10, 0.9]),
            spread="reflect",
        ),
        ag.radial_gradient(
            14 + x[8:10], 13 + x[10], colors, focus=(11.2 + x[11], 12), focus_radius=2 + x[12]
        ),
        ag.conic_gradient(
            (14.2 + x[13], -3), colors, angle=-0.1 + x[14] / 10, sweep=3 + x[15] / 10
        ),
        ag.bitmap(pixels, filter="bicubic").scale(7.3).translate((x[16], 0)),
        ag.bitmap(pixels, spread="repeat").scale(0.4),
        ag.texture(lambda p, k: 0.5 + 0.4 * jnp.sin(k * p[0] + x[17] / 10), 0.2 + x[18] / 100),
    )
    tiles = (
        raster.fill(raster.circle(15, 13 + x[19]), paint).translate((30 * i, x[20]))
        for i, paint in enumerate(textures)
    )
    return raster.render(raster.group(*tiles), 180, 30)


def groups(x):
    """Blends, a clip, a mask and a disjoint group."""
    disc = raster.fill(
        raster.circle((22 + x[0], 20), 15), jnp.array([0.8, 0.3, 0.2, 0.9]) + x[1:5] / 10
    )
    halves = (
        jnp.array([[(9.3, 9.1), (50.2, 5.4), (41, 36)], [(9.3, 9.1), (41, 36), (7.2, 35.6)]])
        .at[:, 0]
        .add(x[5:7])
    )
    tiled = raster.group(
        raster.fill(raster.polygon(halves), [(0.2, 0.5, 0.8, 0.9), (0.7, 0.7, 0.1, 0.8)]),
        disjoint=True,
    )
    spot = raster.fill(raster.circle((30, 20), 16.3 + x[7]), jnp.full(3, 0.7 + x[8] / 10))
    bar = raster.fill(raster.rect(3.4, 14.3 + x[9], 50, 11), (0.3, 0.6, 0.4, 0.8), blend="multiply")
    clipped = raster.group(disc, blend="hue", clip=raster.circle((30 + x[10], 22), 12.3))
    cut = raster.group(
        disc.translate((15 + x[11], 3)), mask=spot, blend="xor", opacity=0.8 + x[12] / 10
    )
    return raster.render(
        raster.group(tiled, bar, clipped, cut), 60, 40, background="white", tolerance=0.01
    )


def blurs(x):
    """A shadow is a blur, with a tint."""
    box = raster.fill(raster.rect(12.3 + x[0], 10.4, 20, 14 + x[1]), (0.2, 0.4 + x[2] / 10, 0.9))
    sigma, color = jnp.array([4, 1.6]) + x[3:5], (0.1, 0.1, 0.1, 0.6 + x[5] / 10)
    shadowed = raster.drop_shadow(box, 9 + x[6:8], sigma, color)
    return raster.render(shadowed.rotate(0.2 + x[8] / 20, center=(27, 17)), 60, 50)


def sampled(x, resolve="points"):
    """Text in motion, through a Gaussian filter for an LCD."""
    font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    word = raster.fill(raster.text("go", font, 30 + x[0]), (0.6 + x[1] / 10, 0.1, 0.2))

    def image_at(time):
        options = {
            "resolve": resolve,
            "filter": "gaussian",
            "subpixel": "rgb",
            "background": "white",
        }
        return raster.render(
            word.translate((3 + time, 22 + x[2] * time)), 50, 36, samples=6, **options
        )

    return ag.motion_blur(image_at, shutter=(1, 4 + x[3]), steps=3)


def coverage(x):
    return raster.coverage(raster.polygon(x.reshape(2, 3, 2)), 50, 40)


def all_devices():
    return Mesh(jax.devices("cpu"), ("rows",))


def shared_fill(x):
    picture = raster.fill(raster.polygon(x[:6].reshape(3, 2)), x[6:])
    return raster.render(picture, 50, 40, mesh=all_devices())


def shared_and_pruned(x):
    """Enough balls that each hit picks its own. Every ray comes down well inside one."""
    centers = np.mgrid[-3:4, 0:1, -3:4].reshape(3, 7, 7).T
    balls = sdf.sphere(x[0]).translate(centers * x[1] + x[2:5])
    origins = centers + np.array([0.1, 3, -0.15])
    return sdf.march(
        sdf.union(balls, smooth=0.05), origins, (0, -1, 0), mesh=all_devices()
    ).distance


def marched(x):
    ring = sdf.torus(x[0], x[1]).rotate(x[2], jnp.array([1, 0.2, x[3]])).scale(x[4])
    slab = sdf.box(jnp.stack([4, x[5], 4])).round(x[6]).rotate(0.2, (1, 0, 1)).translate(x[7:10])
    shape = sdf.difference(sdf.union(ring, slab, smooth=x[10]), sdf.sphere(x[11]), smooth=0.2)
    rays = np.random.default_rng(0).uniform([-0.2, -1, -0.2], [0.2, -1, 0.2], (40, 3))
    return sdf.march(shape, x[12:15], rays + x[15]).distance


def learned_fields(x):
    """A network, a closure and a voxel grid."""
    network = eqx.nn.MLP(3, "scalar", 24, 1, activation=jnp.tanh, key=jax.random.key(0))
    network = jax.tree.map(lambda w: w * x[0] if eqx.is_array(w) else w, network)
    bumpy = sdf.custom(lambda p, net: p[1] + 0.2 * net(p) + x[1], network, lipschitz=1.5)
    values = np.linalg.norm(np.stack(np.mgrid[-1:1:9j, -1:1:9j, -1:1:9j]), axis=0) - x[2]
    shape = sdf.union(bumpy, sdf.voxels(values, interpolation="cubic"), smooth=0.8)
    rays = np.random.default_rng(0).uniform([-0.15, -1, -0.15], [0.15, -1, 0.15], (40, 3))
    return sdf.march(shape, [0, 4, 0], rays).distance


def lit_scene(x, samples=1):
    """Outlines, creases, shadows, colours, lights, a camera, and all the buffers."""
    balls = (
        sdf.sphere(x[0:2]).translate(jnp.stack([x[2:5], jnp.array([0.9, 0.5, 0.9])])).paint(x[5:8])
    )
    slab = sdf.box((4, 0.5, 3)).rotate(x[8], (0, 1, 0)).paint("wheat")
    lights = sdf.sun(x[9:12], x[12:15], intensity=0.7), sdf.ambient(intensity=x[15])
    camera = sdf.Camera.perspective(x[16:19], (0, 0.4, 0), x[19])
    scene = sdf.Scene(balls | slab, camera=camera, lights=lights, background=x[20:23])
    got = sdf.render(scene, 160, 160, samples=samples, buffers=True)
    return jnp.dstack([got.image, got.depth / 10, got.normal / 3, got.mask])


def antialiased(x):
    """One sample is continuous, so the differences are taken on the same picture."""
    ball = sdf.sphere(x[0]).translate(jnp.append(x[1:3], 0)).paint(x[3:6])
    return sdf.render(
        ball, 48, 40, camera=sdf.Camera.perspective((0, 0, x[6]), (0, 0, 0), 0.7), antialias=True
    )


CASES = {
    # The second radius is clamped to half the height.
    "path constructors": Case(constructors, [1.2, 2.1, 3.3, 4.4, 6.5], 0.05, 1e-3),
    "drawing": Case(
        drawing,
        [
            0.3,
            25.2,
            21.3,
            12.4,
            7.7,
            0.2,
            0.9,
            0.2,
            0.1,
            0.8,
            1.1,
            0.9,
            0.7,
            0.2,
            0.3,
            0.9,
            0.6,
            0.1,
            1.3,
            -2.4,
            0.9,
            0.8,
            0.5,
            0.6,
        ],
        step=1e-3,
        within=1e-2,
    ),
    "strokes": Case(strokes, [0] * 21, 2e-2, 1e-2),
    "paints": Case(paints, [0] * 21, 2e-2, 1e-2),
    "groups": Case(groups, [0] * 13, 2e-2, 1e-2),
    "blurs": Case(blurs, [0] * 9, 5e-2, 1e-2),
    "sampled": Case(sampled, [0] * 4, 2e-2, 1e-2, functools.partial(sampled, resolve="area")),
    "coverage": Case(
        coverage, [3.3, 4.1, 44.6, 9.2, 20.7, 47.4, -6.1, 8.3, 9.9, 30.2, 33.4, 2.8], 1e-2, 1e-2
    ),
    "march": Case(
        marched,
        [0.7, 0.3, 0.2, 0.1, 1.1, 1.5, 0.1, 0.1, -0.8, 0, 0.5, 0.3, 0.1, 4, 0.1, 0.01],
        step=1e-3,
        within=1e-2,
    ),
    "fill on a mesh": Case(
        shared_fill, [3.3, 4.1, 44.6, 9.2, 20.7, 47.4, 0.9, 0.4, 0.2, 0.7], 1e-2, 1e-2
    ),
    "pruned march on a mesh": Case(shared_and_pruned, [0.4, 1.01, 0.02, 0.1, 0.03], 3e-3, 1e-2),
    "learned fields": Case(learned_fields, [1.0, 0.1, 0.6], 1e-2, 1e-2),
    "lit scene": Case(
        lit_scene,
        [
            0.8,
            0.45,
            -0.3,
            0.8,
            0,
            0.8,
            0.3,
            0.2,
            0.3,
            -0.6,
            0.8,
            0.3,
            0.9,
            0.9,
            0.8,
            0.2,
            1,
            3.5,
            6,
            0.75,
            0.2,
            0.3,
            0.5,
        ],
        step=1e-2,
        within=0.05,
        smooth=functools.partial(lit_scene, samples=6),
    ),
}


# These compile for long.
SLOW = cases_shapes.CASES | cases_light.CASES
SLOW["antialiased"] = Case(antialiased, [0.8, 0.13, -0.07, 0.8, 0.4, 0.3, 4], 2e-3, 0.02)
CASES |= cases_cameras.CASES | cases_filters.CASES | cases_textures.CASES | SLOW
# Each renderer's derivatives, as a user's `jit` compiles them.
OPTIMIZED = "drawing", "march", "lit scene"


def marked(name):
    marks = [pytest.mark.slow] * (name in SLOW) + [pytest.mark.optimized] * (name in OPTIMIZED)
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("name", [marked(name) for name in CASES])
def test_grad_jvp_and_finite_differences_agree(name):
    check(CASES[name])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["drawing", "strokes", "paints", "groups", "lit scene", "march", "lamps"]
)
def test_value_and_gradient_lower_for_every_platform(name):
    function, at, *_ = CASES[name]
    both = jax.jit(jax.value_and_grad(lambda x: function(x).sum()))
    exported = jax.export.export(both, platforms=("cpu", "cuda", "tpu"))(jnp.array(at, float))
    assert exported.platforms == ("cpu", "cuda", "tpu")
    assert [result.shape for result in exported.out_avals] == [(), (len(at),)]
