"""Mountains of fractal noise around a lake, in the fog of a low sun.

python -m arraygfx render notebooks/gallery/landscape.py -o landscape.png --samples 2
"""

import jax
import jax.numpy as jnp

import arraygfx as ag
from arraygfx import curves, noise, sdf

size = (800, 600)


def above_ground(point):
    """Turbulence has creases, which are ridges when it is upside down. A valley winds through."""
    x, y, z = point
    ridges = 1 - 1.7 * noise.turbulence(jnp.stack([x, z]) / 7, octaves=6, gain=0.46, seed=3)
    from_river = jnp.hypot(x - 1.2 * jnp.sin(0.3 * z), 0.5 * jnp.minimum(z + 8, 0))
    banks = curves.smoothstep(from_river, low=-1, high=7)
    height = 3.8 * ridges**2 * (0.08 + 0.92 * banks) - 0.5
    # Over the usual slope here, it is about a distance: rays hurry in the valley, and not on peaks.
    return (y - height) / (0.7 + 1.6 * banks)


def altitude(point):
    return point[1] + 0.2 * noise.value(point[::2] * 3.5)


def heavens(point):
    """A panorama over the unit square: dawn's colours, and clouds that crowd to the horizon."""
    rise = jnp.maximum(0.5 - point[1], 0)
    clouds = noise.fractal(jnp.stack([36 * point[0], 2.4 / (rise + 0.1)]), octaves=3, seed=2)
    return 1 - 11 * rise + 7 * rise * curves.smoothstep(clouds, low=0, high=0.6)


cover = ag.ramp(
    ag.texture(altitude),
    ["#16362f", "#3c5434", "#5f4f4a", "#655c68", "#ffffff"],
    offsets=(0, 0.5, 1, 1.55, 1.8),
)
dawn = ag.ramp(ag.texture(heavens), ["#3f76b8", "#9db4d6", "#ffd2b0", "#ffe9c8"])
panorama = jax.jit(lambda: dawn(jnp.mgrid[0:1:1024j, 0:1:512j].T))()
land = sdf.custom(above_ground, bounds=((-18, -0.5, -26), (18, 3.3, 12)))
lake = sdf.plane().paint(sdf.Material("#16506a", mirror=0.3))

scene = sdf.Scene(
    sdf.union(land.paint(cover), lake),
    camera=sdf.Camera.perspective((1.1, 0.9, 10), (-0.3, 0.85, 0), 0.5),
    lights=[
        sdf.sun((1, 0.36, -0.25), "#ffb070", intensity=3),
        sdf.environment(panorama, intensity=0.95),
    ],
    media=[
        sdf.fog("#fbe6dc", density=0.05, height=0.35),
        sdf.fog("#9aa6cf", density=0.018, height=3),
    ],
)
