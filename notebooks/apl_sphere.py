"""The classic APL ray marcher's picture: one sphere, on five by five rays, as a P3 file.

python notebooks/apl_sphere.py [sphere.ppm]
"""

import sys

import jax.numpy as jnp

import arraygfx as ag
from arraygfx import sdf


def picture(side=5):
    x, y = jnp.meshgrid(*[jnp.linspace(-0.4, 0.4, side)] * 2, indexing="ij")
    eye, rays = jnp.array([0.0, 0.0, -10.0]), jnp.stack([x, y, jnp.ones_like(x)], axis=-1)
    ball = sdf.sphere(2)
    hits = sdf.march(ball, eye, rays)
    points = eye + hits.distance[..., None] * unit(rays)
    light = (ball.normal(points) * unit(points - jnp.array([2.0, 3.0, 4.0])[None, None])).sum(-1)
    return jnp.where(hits.hit, jnp.maximum(light, 0), 0)


def unit(v):
    return v / jnp.linalg.norm(v, axis=-1, keepdims=True)


if __name__ == "__main__":
    ag.save(sys.argv[1] if sys.argv[1:] else "sphere.ppm", picture(), plain=True)
