"""The generated GLSL, run in a browser, against JAX."""

import inspect
import re
from pathlib import Path

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import noise, raster, sdf

POINTS = np.random.default_rng(0).uniform(-1.5, 1.5, (512, 3)).astype(np.float32)
SCRIPT = Path(__file__).with_name("distances.js").read_text()
STAR = [(np.cos(a), np.sin(a)) for a in np.arange(5) * 4 * np.pi / 5]
RING = "M1 0Q1 1 0 1T-1 0 0-1 1 0ZM.5 0C.5 .6-.5 .6-.5 0S.5-.6 .5 0Z"


def brick():
    return sdf.box((0.6, 0.9, 0.4))


def ball():
    return sdf.sphere(0.5).translate((0.3, 0.2, 0.1))


def grid():
    return sdf.voxels(sdf.sphere(0.7), resolution=(5, 6, 7)).values


def noisy(function, **options):
    return sdf.custom(lambda p, seed: function(2 * p, seed=seed, **options).sum(), 7.0)


def assorted(p, weights):
    cell = jnp.floor(3 * p).astype(int)
    steps = jax.lax.while_loop(lambda x: x < 4, lambda x: 2 * x, jnp.abs(p[0]) + 0.1)
    a, b = jax.lax.fori_loop(0, 3, lambda i, s: (s[1], s[0] + i * s[1]), (p[0], p[1]))
    branch = jax.lax.cond(
        p[2] > 0, lambda: p[0] ** 3, lambda: -jnp.negative(p[1]) / (2 + p[0] * p[0])
    )
    rounded = jnp.round(p).sum() + (p % 0.7).prod() - (cell // 2 - cell % 3).sum() / 8
    looked_up = weights[cell % 4].sum() + jnp.clip(p.at[1].set(0.2), -0.5, 0.5) @ weights[:3]
    return jnp.linalg.norm(p) - (steps - (a - b)) / 8 + branch + rounded + looked_up


CASES = {
    "sphere": lambda: sdf.sphere(0.7),
    "box": brick,
    "torus": lambda: sdf.torus(0.8, 0.2),
    "plane": sdf.plane,
    "rounded_box": lambda: sdf.rounded_box((1, 0.8, 0.6), 0.1),
    "box_frame": lambda: sdf.box_frame((1, 0.8, 1.2), 0.1),
    "cylinder": lambda: sdf.cylinder(0.5, 1.2),
    "endless cylinder": lambda: sdf.cylinder(0.5),
    "rounded_cylinder": lambda: sdf.rounded_cylinder(0.5, 1.2, 0.2),
    "capsule_between": lambda: sdf.capsule_between(*POINTS[:2], 0.3),
    "cone": lambda: sdf.cone(0.5, 1.2),
    "capped_cone": lambda: sdf.capped_cone(0.7, 0.3, 1.1),
    "capsule": lambda: sdf.capsule(0.3, 1.0),
    "round_cone": lambda: sdf.round_cone(0.5, 0.2, 0.9),
    "ellipsoid": lambda: sdf.ellipsoid((1, 2, 0.7)),
    "pyramid": lambda: sdf.pyramid(1.0, 1.2),
    "prism": lambda: sdf.prism(5, 0.7, 0.9),
    "tetrahedron": sdf.tetrahedron,
    "octahedron": sdf.octahedron,
    "dodecahedron": sdf.dodecahedron,
    "icosahedron": sdf.icosahedron,
    "capped_torus": lambda: sdf.capped_torus(0.8, 0.2, 4.0),
    "link": lambda: sdf.link(0.4, 0.1, 0.6),
    "slab": lambda: sdf.slab(x0=-0.3, y1=0.4, z0=-1, z1=0.5),
    "gyroid": lambda: sdf.gyroid(1.5, 0.1),
    "voxels": lambda: sdf.voxels(grid()),
    "cubic voxels": lambda: sdf.voxels(grid(), interpolation="cubic"),
    "circle revolve": lambda: sdf.circle(0.3).revolve(0.7),
    "rectangle extrude": lambda: sdf.rectangle((1, 0.5)).rotate(0.4).extrude(0.6),
    "polygon": lambda: sdf.polygon(STAR, rule="evenodd").extrude(0.5),
    "profile": lambda: sdf.profile(raster.path(RING)).extrude(0.5),
    "translate": ball,
    "rotate": lambda: brick().rotate(0.7, (1, 2, 3)),
    "orient": lambda: brick().orient((1, 2, 3)),
    "scale": lambda: brick().scale(1.3),
    "transform": lambda: brick().transform([[1, 0.5, 0, 0.1], [0, -1, 0, 0], [0.2, 0, 2, 0]]),
    "stretch": lambda: brick().stretch((1, 2, 0.5)),
    "round": lambda: brick().round(0.1),
    "shell": lambda: brick().shell(0.1),
    "elongate": lambda: ball().elongate((0.5, 0, 0.2)),
    "mirror": lambda: ball().mirror((1, 1, 0)),
    "twist": lambda: brick().twist(1.2),
    "bend": lambda: brick().bend(0.6),
    "bend_along": lambda: brick().bend_along(*POINTS[:3], easing="in_out_bounce"),
    "transition": lambda: brick().transition(ball(), *POINTS[:2], easing="out_exponential"),
    "warp": lambda: brick().warp(
        lambda p, k: p + k * p[::-1] ** 2, 0.2, lipschitz=1.6, bounds=[[-1] * 3, [1] * 3]
    ),
    "flat copies": lambda: (
        sdf.circle(0.2).translate((0.1, 0.3)).mirror().repeat_around(3).repeat(1.2).extrude(1)
    ),
    "repeat": lambda: ball().repeat((1.1, 1.2, 0.9), count=(None, 1, 3)),
    "repeat_around": lambda: ball().repeat_around(5),
    "displace": lambda: ball().displace(noise.perlin, amplitude=0.5, lipschitz=3.7),
    "morph": lambda: brick().morph(ball(), 0.3),
    "paint": lambda: brick().paint("red"),
    "union": lambda: brick() | ball() | ball().scale(0.5) | ball().scale(-1.2),
    "intersection": lambda: brick() & ball(),
    "difference": lambda: brick() - ball(),
    **{
        f"{blend} {join.__name__}": lambda j=join, b=blend: j(brick(), ball(), **{b: 0.3})
        for join in (sdf.union, sdf.intersection, sdf.difference)
        for blend in ("smooth", "chamfer")
    },
    "leading axes": lambda: sdf.sphere([[0.1], [0.3]]).translate(POINTS[:10].reshape(2, 5, 3)),
    "nothing": lambda: sdf.union() | ball(),
    "custom": lambda: sdf.custom(assorted, jnp.array([0.1, -0.2, 0.3, 0.4])),
    "own gradient": lambda: sdf.custom(
        lambda p: jax.grad(lambda q: sdf.union(sdf.sphere(0.1).translate(POINTS[:3]))(q))(p)[0]
    ),
    "network": lambda: sdf.custom(eqx.nn.MLP(3, "scalar", 10, 2, key=jax.random.key(0))),
    "value noise": lambda: noisy(noise.value, hash="pcg"),
    "perlin noise": lambda: noisy(noise.perlin),
    "simplex noise": lambda: noisy(noise.simplex),
    "cellular noise": lambda: noisy(noise.cellular, feature="edge"),
    "fractal noise": lambda: noisy(noise.fractal, octaves=2),
    "turbulence noise": lambda: noisy(noise.turbulence, octaves=2, kind="value"),
    "warp noise": lambda: noisy(noise.warp, kind="value"),
}
# Those whose translation differs by more than a name in place of a number.
WITH_UNIFORMS = "rotate twist repeat union custom capped_torus mirror slab orient warp".split()


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def declared(code):
    found = re.findall(r"uniform (?:float|vec(\d)) (\w+);  // (?:vec\d\()?([^)\n]*)", code)
    return {
        name: np.resize(np.array(x.split(","), float), int(n or 1)).tolist() for n, name, x in found
    }


@pytest.mark.parametrize(
    ("name", "uniforms"), [(x, False) for x in CASES] + [(x, True) for x in WITH_UNIFORMS]
)
def test_distances_are_jax_s(page, name, uniforms, record_property):
    shape = CASES[name]()
    code = sdf.to_glsl(shape, uniforms=uniforms)
    assert bool(declared(code)) == uniforms
    found = page.evaluate(SCRIPT, [code, declared(code), POINTS.tolist()])
    error = np.abs(np.array(found, float) - sdf.union(shape)(POINTS)).max()
    # Software WebGL's sine and cosine are good to only 2e-4.
    has_sine = bool(re.search(r"\b(sin|cos)\(", code))
    record_property("error with sine" if has_sine else "error", float(error))
    assert error < (2e-3 if has_sine else 1e-4)


TABLE = np.float32([0.1, 0.2, 0.3, 0.4, 0.5])
# Each takes a point, and the integers of its cell.
OPERATIONS = {
    "fill": lambda p, i: jnp.take(TABLE, i[0] + 4, fill_value=9.0),
    "known fill": lambda p, i: jnp.take(p, np.array([0, 5]), fill_value=2.0).sum(),
    "near zero": lambda p, i: 1e6 * jnp.expm1(1e-6 * p[0]) + 1e6 * jnp.log1p(1e-6 * p[1]),
    "minus a negative": lambda p, i: (-jnp.stack([p, -jnp.ones(3)])).sum(),
    "floats by ints": lambda p, i: jnp.append(p, p[:2]) @ np.arange(5),
    "ints by ints": lambda p, i: i @ np.array([1, 57, 113]) / 100,
    "ordered bools": lambda p, i: ((p[0] > 0) > (p[1] > 0)) * 1.0,
    "update": lambda p, i: (
        jax.lax.dynamic_update_slice(jnp.ones(5, "u4"), jnp.uint32([5, 7]), (i[0],)) @ TABLE
    ),
    "add at": lambda p, i: p.at[np.array([1, 1, 2])].add(p) @ TABLE[:3],
    "best": lambda p, i: jnp.stack([p, -p]).argmin(1) @ TABLE[:2] + i.argmax(),
    "select": lambda p, i: jnp.select([p[0] > 1, p[1] > 0], [p[2], 2.0], -1.0),
    "running": lambda p, i: jnp.cumsum(p)[1] + jax.lax.cumprod(jnp.stack([p, p]), 1, True)[1, 1],
    "cbrt": lambda p, i: jnp.cbrt(p).sum(),
    "interp": lambda p, i: jnp.interp(p[0], TABLE, TABLE**2),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_are_jax_s(page, name):
    shape = sdf.custom(lambda p: OPERATIONS[name](p, jnp.floor(3 * p).astype(int)))
    found = page.evaluate(SCRIPT, [sdf.to_glsl(shape), {}, POINTS.tolist()])
    np.testing.assert_allclose(found, shape(POINTS), atol=1e-4)


def test_a_uniform_is_the_parameter_that_it_names(page):
    code = sdf.to_glsl(brick().repeat(1.5, count=3), uniforms=True)
    values = declared(code) | {"u_box_size": [1, 0.2, 0.7]}
    expected = sdf.box((1, 0.2, 0.7)).repeat(1.5, count=3)(POINTS)
    found = page.evaluate(SCRIPT, [code, values, POINTS.tolist()])
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("value", [0.1, 1 / 3, 16777215.0, -1e-24, 3.4028235e38, 1.1754944e-38])
def test_constants_keep_every_bit(page, value):
    code = sdf.to_glsl(sdf.custom(lambda p: jnp.where(p[0] > 0, np.float32(value), 0)))
    assert page.evaluate(SCRIPT, [code, {}, [[1, 0, 0]]]) == [float(np.float32(value))]


def test_a_table_keeps_every_bit(page):
    rng = np.random.default_rng(1)
    values = np.float32(rng.normal(size=2000) * 10 ** rng.uniform(-30, 30, 2000))
    code = sdf.to_glsl(sdf.custom(lambda p: jnp.asarray(values)[p[0].astype(int)]))
    found = page.evaluate(SCRIPT, [code, {}, [[i, 0, 0] for i in range(2000)]])
    np.testing.assert_array_equal(np.array(found, float), values)


def test_every_shape_and_operator_has_a_case():
    members = [(x, getattr(sdf, x)) for x in sdf.__all__] + list(vars(sdf.Shape).items())
    makers = {
        name
        for name, x in members
        if inspect.isfunction(x)
        and not name.startswith("_")
        and re.search("Shape|Profile|Voxels", str(x.__annotations__.get("return")))
    }
    make_voxels = {"from_mesh", "load_mesh", "reconstruct", "visual_hull"}
    assert makers - make_voxels <= set(" ".join(CASES).split())
