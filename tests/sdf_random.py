"""Seeded random trees of built-in shapes."""

import numpy as np

from arraygfx import sdf

PRIMITIVES = (
    lambda s: sdf.sphere(s),
    lambda s: sdf.box((s, 2 * s, 1.5 * s)),
    lambda s: sdf.torus(s, s / 3),
    lambda s: sdf.cylinder(s / 2, 2 * s),
    lambda s: sdf.cone(s, 2 * s),
    lambda s: sdf.ellipsoid((s, 3 * s, 2 * s)),
    lambda s: sdf.prism(5, s, s),
    lambda s: sdf.dodecahedron(s),
    lambda s: (sdf.circle(s) - sdf.rectangle(s).rotate(0.4)).extrude(s),
    lambda s: sdf.rectangle(s / 2).revolve(s),
    lambda s: sdf.gyroid(s, s / 4) & sdf.sphere(s),
    lambda s: sdf.union(sdf.sphere([[s / 2], [s / 3]]).translate(np.eye(3) * s), smooth=s / 2),
)


def random_tree(rng, depth):
    def uniform(low, high, size=None):
        return rng.uniform(low, high, size)

    if not depth:
        shape = PRIMITIVES[rng.integers(len(PRIMITIVES))](uniform(0.3, 0.6))
        shape = shape.rotate(uniform(0, 3), rng.normal(size=3)).translate(uniform(-0.7, 0.7, 3))
        return shape.paint(uniform(0, 1, 3)) if rng.random() < 0.6 else shape
    a, b = random_tree(rng, depth - 1), random_tree(rng, depth - 1)
    blend = ({}, {"smooth": 0.2}, {"chamfer": 0.1})[rng.integers(3)]
    shape = (
        lambda: sdf.union(a, b, **blend),
        lambda: sdf.union(a, b, **blend),
        lambda: sdf.difference(a, b, **blend),
        lambda: sdf.intersection(a.round(0.3), b.round(0.3), **blend),
        lambda: a.morph(b, 0.3),
    )[rng.integers(5)]()
    return (
        lambda: shape,
        lambda: shape.scale(-0.8).round(0.05),
        lambda: shape.stretch((1.3, 0.6, 1)).rotate(1, (1, 2, 3)),
        lambda: shape.shell(0.08),
        lambda: shape.mirror(rng.normal(size=3)),
        lambda: shape.elongate((0.3, 0, 0.1)),
        lambda: shape.twist(0.7),
        lambda: shape.bend(0.3),
        lambda: shape.scale(0.3).repeat(1.4, count=(3, 1, 2), neighbors=2),
        lambda: shape.scale(0.5).translate((1, 0, 0)).repeat_around(3),
    )[rng.integers(10)]()
