"""Filter steps on a given image. The case "blurs" takes a filter through a render."""

import jax.numpy as jnp
import numpy as np
from gradients.case import Case

from arraygfx.raster import filters
from arraygfx.raster._filters.canvas import Canvas
from arraygfx.raster._filters.graph import run_filter

SIDE = 24


def through(x, *graphs):
    """Their outputs for a smooth, translucent image. `x[0]` changes it, and `x[1]` scales it."""
    u, v = np.meshgrid(*[np.arange(SIDE, dtype="f4") / SIDE] * 2)
    waves = jnp.stack(
        [jnp.sin(a * u + b * v + x[0]) for a, b in [(3, 1), (1, 4), (-2, 3), (5, 3)]], -1
    )
    colors = 0.5 + 0.3 * waves
    image = colors.at[..., :3].multiply(colors[..., 3:])
    matrix = jnp.eye(2, 3) * (1.1 + x[1] / 10)
    canvas = Canvas((SIDE, SIDE), matrix, jnp.ones(2), (1, 1), None, None)
    return jnp.stack([run_filter(graph, canvas, image, []) for graph in graphs])


def colors(x):
    source, tone = filters.source, filters.flood((0.3 + x[2] / 10, 0.6, 0.4, 0.7))
    tabled = source.transfer(red=(0.1, 0.7 + x[3] / 10, 0.8))
    return through(
        x,
        tabled.transfer(green=(0.9, 1.5 + x[4], 0.02), kind="gamma").adjust("sepia", 0.3 + x[5]),
        source.color_matrix(0.8 * jnp.eye(3) + x[6] / 10).onto(tone, blend="multiply"),
        source.offset(0.4).arithmetic(tone, (0.2 + x[7] / 10, 0.5, 0.3, 0.01)),
    )


def neighbors(x):
    source, kernel = filters.source, jnp.array([[0.2, 0.1 + x[2] / 10, 0.3], [0.1, 0.2, 0.05]])
    noise = filters.turbulence(0.07 + x[3] / 100, octaves=2, fractal=True)
    light = filters.spot_light((3 + x[4], 4, 20), (12, 12, 0), angle=0.45 + x[5] / 50)
    return through(
        x,
        source.shadow((2.3 + x[6], -1.4), 1.5 + x[7]).offset((0.4, 1.3 + x[8])),
        source.dilate(1.3 + x[9]),
        source.convolve(kernel).displace(noise, 7 + x[10]),
        source.specular(light, height=9 + x[11], exponent=4 + x[12], strength=0.8),
    )


def regions(x):
    source, light = filters.source, filters.distant_light(0.7 + x[2], 0.9 + x[3])
    return through(
        x,
        source.erode(1.3 + x[4]).tile((3, 2, 9, 7)),
        source.diffuse(light, height=4 + x[5], strength=0.8).crop((2, 3, 16, 15)),
    )


CASES = {
    "filters of colors": Case(colors, [0] * 8, 1e-2, 1e-2),
    "filters of neighbors": Case(neighbors, [0] * 13, 3e-3, 1e-2),
    "filters of regions": Case(regions, [0] * 6, 3e-3, 1e-2),
}
