"""Every feature of both renderers: the cases of the shared gradient test, and the other outputs."""

import re
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import scenes

from arraygfx import sdf

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gradients import case, test_every_feature


def table(x):
    """A tree too large to be compiled for itself."""
    shape = scenes.parts(100).translate(x)
    return sdf.march(
        shape, (0, 6, 0), np.random.default_rng(0).uniform(-0.5, 0.5, (64, 3)) - [0, 2, 0]
    ).distance


def swarm(x):
    """A union that is pruned by tile."""
    scene = scenes.spheres(400)
    return sdf.render(sdf.Scene(scene.shape.translate(x), camera=scene.camera), 96, 96)


def traced(x):
    directions = np.random.default_rng(0).uniform(-0.1, 0.1, (64, 3)) - [0, 0, 1]
    return sdf.trace(sdf.sphere().translate(x), (0, 0, 4), directions)


# For each: a function, its numbers, and the share by which two gradients of it may differ.
CASES = {
    re.sub(r"\W+", "-", name): (one.function, np.float32(one.at), one.within)
    for name, one in test_every_feature.CASES.items()
    if "on a mesh" not in name  # of CPUs
} | {f.__name__: (f, np.float32([0.1, 0.2, 0]), 0.05) for f in (table, swarm, traced)}


def value_and_gradient(function):
    def both(numbers):
        value, pull = jax.vjp(function, numbers)
        return value, pull(jnp.asarray(case.smooth_weights(value.shape), value.dtype))[0]

    return both
