"""The sphere tracer's gradient at 256 x 256 and one sample, beside finite differences.

The loss is the squared error against a target, from a value too small and from one too large. The
differences are central, on a render of 8 x 8 samples a pixel, as the target is.
"""

import jax
import jax.numpy as jnp

from arraygfx import sdf

SIDE, SAMPLES = 256, 8
CAMERA = sdf.Camera.perspective((1.2, 2.0, 5), (0, 0, 0), 0.65)


def seen(shape, camera=CAMERA):
    return sdf.Scene(shape, camera=camera, background="#203040")


def in_front(x):
    ball = sdf.sphere(0.5).translate(jnp.array([x, 0.6, 1.6])).paint("orange")
    return seen(ball | sdf.sphere(1.4).translate((0, 0, -0.5)).paint("steelblue"))


def shadow(x):
    return sdf.Scene(
        sdf.plane() | sdf.sphere(0.7).translate(jnp.array([x - 4, 6, 0])),
        camera=CAMERA,
        lights=[sdf.sun((-4, 6, 0), intensity=0.8), sdf.ambient()],
    )


def camera(eye=1.5, target=0.2):
    floor = sdf.plane().translate((0, -0.65, 0))
    view = sdf.Camera.perspective([eye, 2, 5], [target, 0, 0], 0.65)
    return seen(sdf.box(1.3).paint("tomato") | sdf.torus(1.1, 0.2) | floor, view)


def crossing(x):
    ball = sdf.sphere(1).translate(jnp.array([0, 0, x])).paint("orange")
    return seen(ball | sdf.box((9, 9, 0.5)).paint("steelblue"))


# A scene of one number, the target's value, and how far off the two sides are.
CASES = {
    "a sphere's radius": (lambda x: seen(sdf.sphere(x)), 1.0, 0.1),
    "a cube's rotation": (lambda x: seen(sdf.box(1.6).rotate(x, (0.3, 1, 0.2))), 0.8, 0.15),
    "a torus's tube": (lambda x: seen(sdf.torus(1, x).rotate(0.5, (1, 0, 0))), 0.35, 0.06),
    "a cut's radius": (lambda x: seen(sdf.box(1.6) - sdf.sphere(x)), 1.0, 0.05),
    "one object before another": (in_front, 0.3, 0.15),
    "a shadow, its caster out of view": (shadow, 0.0, 0.2),
    "the camera, moving sideways": (lambda x: camera(eye=1.5 + x, target=0.2 + x), 0.0, 0.1),
    "the camera, circling a ring": (lambda x: camera(eye=x), 1.5, 0.4),
    "two surfaces that cut": (crossing, -0.3, 0.1),
}


def measure(name):
    """The gradient and the finite difference, below the target's value and above it."""
    scene, value, off = CASES[name]

    def fine(x):
        return sdf.render(scene(x), SIDE, SIDE, samples=SAMPLES)

    target, step = fine(value), off / 10

    def error(image):
        return ((image - target) ** 2).sum()

    gradient = jax.jit(jax.grad(lambda x: error(sdf.render(scene(x), SIDE, SIDE))))
    return [
        (float(gradient(x)), float(error(fine(x + step)) - error(fine(x - step))) / (2 * step))
        for x in (value - off, value + off)
    ]


if __name__ == "__main__":
    print(
        "| What moves | Too small: ours, differences | Too large: ours, differences |"
        "\n|---|---|---|"
    )
    for name in CASES:
        cells = (f"{ours:.0f}, {true:.0f} ({ours / true - 1:+.1%})" for ours, true in measure(name))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
