"""The sphere tracer's gradient at 256 x 256 and one sample, beside finite differences.

    python benchmarks/edge_gradients.py [--cache FOLDER] [accuracy] [time]

The loss is the squared error against a target, from a value too small and from one too large. There
are two references, both central differences of renders that are not antialiased:

- "8 x 8" has that many samples a pixel, as its target does, and a step of a tenth of the offset.
  That step may span a whole pixel, or less than the space between its samples.
- "Converged" has 377 rays in each pixel near an edge, as its target does, and a step that moves
  edges by about a twentieth of a pixel.
"""

import argparse
import functools
import pickle
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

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

SOLIDS = {
    "box": lambda a, b, c: sdf.box((1.4 * a, 1.4 * b, 1.4 * c)),
    "torus": lambda a, b, c: sdf.torus(0.8 * a, 0.25 * b),
    "cylinder": lambda a, b, c: sdf.cylinder(0.6 * a, 1.5 * b),
    "cone": lambda a, b, c: sdf.cone(0.8 * a, 1.6 * b),
    "capsule": lambda a, b, c: sdf.capsule(0.35 * a, 1.3 * b),
    "rounded box": lambda a, b, c: sdf.rounded_box((1.5 * a, 1.5 * b, 1.2), 0.15 * c),
    "ellipsoid": lambda a, b, c: sdf.ellipsoid((2 * a, 1.2 * b, 1.4 * c)),
}
MOTIONS = "slides", "turns", "grows", "is drilled", "is circled", "is zoomed on", "has its sun move"


def random_case(seed):
    """A solid among one to three others, in random colours, light and view. Edges move by about
    a quarter of a pixel to eight pixels between the start and the target."""
    rng = np.random.default_rng(seed)
    motion, kinds = MOTIONS[seed % len(MOTIONS)], rng.choice(list(SOLIDS), rng.integers(2, 5))
    solids = [
        SOLIDS[kind](*rng.uniform(0.6, 1.1, 3)).rotate(rng.uniform(0, 3), rng.normal(size=3))
        for kind in kinds
    ]
    colors, places = rng.uniform(0.1, 1, (6, 3)), rng.uniform(-1, 1, (4, 3)) * (1.5, 0.4, 1)
    axis, towards_sun = rng.normal(size=3), rng.uniform((-1, 0.6, -0.3), (1, 1.5, 1))
    bearing, elevation = rng.uniform((-1, 0.5), (1, 3))
    has_floor, is_blended, is_orthographic = rng.random(3) < (0.6, 0.3, 0.25)

    def scene(x):
        def amount(name):
            return x if motion == name else 0.0

        eye = jnp.array([5 * jnp.sin(bearing), elevation, 5 * jnp.cos(bearing)])
        turn, zoom = bearing + amount("is circled"), 1 + amount("is zoomed on")
        solid = solids[0].rotate(amount("turns"), axis).scale(1 + amount("grows"))
        if motion == "is drilled":
            solid -= sdf.sphere(0.6 + x).translate(eye / 10)
        solid = solid.translate(amount("slides") * axis / np.linalg.norm(axis))
        others = [other.translate(place) for other, place in zip(solids[1:], places, strict=False)]
        parts = [part.paint(color) for part, color in zip([solid, *others], colors, strict=False)]
        shape = sdf.union(*parts, smooth=0.2) if is_blended else sdf.union(*parts)
        if has_floor:
            shape |= sdf.plane().translate((0, -0.7, 0)).paint(colors[4])
        eye = jnp.array([5 * jnp.sin(turn), elevation, 5 * jnp.cos(turn)])
        view = sdf.Camera.perspective(eye, (0, 0, 0), 0.7 * zoom)
        if is_orthographic:
            view = sdf.Camera.orthographic(4 * eye, (0, 0, 0), 4 * zoom)
        sun = sdf.sun(towards_sun + amount("has its sun move") * jnp.array([1, 0, 0.5]))
        return sdf.Scene(shape, camera=view, lights=[sun, sdf.ambient()], background=colors[5])

    return f"{seed}: {kinds[0]} {motion}", (scene, 0.0, 2 ** rng.uniform(-8, -3))


RANDOM_CASES = dict(map(random_case, range(20)))


def fine_image(scene):
    return np.asarray(sdf.render(scene, SIDE, SIDE, samples=SAMPLES))


def differences(draw, value, off, step):
    """The target; and the loss's central differences, below the target's value and above it."""
    target = draw(value)

    def loss(x):
        return ((draw(x) - target) ** 2).sum(dtype=float)

    starts = value - off, value + off
    return target, np.array([loss(x + step) - loss(x - step) for x in starts]) / (2 * step)


def eight_by_eight(scene, value, off):
    return differences(lambda x: fine_image(scene(x)), value, off, off / 10)


def converged(scene, value, off):
    def draft(x):
        return np.array(sdf.render(scene(x), SIDE, SIDE, samples=4))

    drafts = np.array([draft(value - off), draft(value + off)])
    has_edge = np.abs(ndimage.laplace(drafts, axes=(1, 2))).max((0, 3)) > 0.01
    changes = np.abs(drafts - draft(value))
    moves = ndimage.maximum_filter(changes.any((0, 3)), 5)
    pixels_moved = changes.sum() / np.hypot(*np.gradient(drafts, axis=(1, 2)))[:, moves].sum()
    rows, columns = np.nonzero(has_edge & moves)
    # A Fibonacci lattice, since a grid would resolve an upright edge only to its spacing.
    i = np.arange(377)
    x, y = columns[:, None] + (i + 0.5) / 377, rows[:, None] + (i * 233 % 377 + 0.5) / 377
    positions = np.stack([x, y, np.ones_like(x)], -1).reshape(-1, 3).astype(np.float32)

    def draw(x):
        image, matrices = draft(x), scene(x).camera._ray_generator(SIDE, SIDE)
        colors = sdf.trace(scene(x), *(positions @ np.asarray(m).T for m in matrices))
        image[rows, columns] = np.asarray(colors).reshape(len(rows), -1, 4).mean(1, dtype=float)
        return image

    return differences(draw, value, off, off * min(0.05 / float(pixels_moved), 0.5))


def loss_of(scene, target, antialias=False):
    return lambda x: ((sdf.render(scene(x), SIDE, SIDE, antialias=antialias) - target) ** 2).sum()


def measure(name):
    """The plain gradient and the 8 x 8 difference, below the target's value and above it."""
    scene, value, off = CASES[name]
    target, expected = eight_by_eight(scene, value, off)
    gradient = jax.jit(jax.grad(loss_of(scene, target)))
    return [
        (float(gradient(x)), y) for x, y in zip((value - off, value + off), expected, strict=True)
    ]


def cached(folder, reference, name, case):
    if folder is None:
        return reference(*case)
    path = folder / f"{reference.__name__}, {name}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(reference(*case)))
    return pickle.loads(path.read_bytes())


def print_accuracy(cases, folder):
    columns = ["Plain", "Antialiased"] * 2 + ["Antialiased over the step", "8 x 8 itself"]
    against = ["8 x 8"] * 2 + ["converged"] * 2 + ["8 x 8", "converged"]
    titles = " | ".join(f"{a}, against {b}" for a, b in zip(columns, against, strict=True))
    print(f"| What moves | {titles} |\n|---|{'---|' * len(columns)}")
    table = []
    for name, (scene, value, off) in cases.items():
        references = [cached(folder, f, name, cases[name]) for f in (eight_by_eight, converged)]
        ratios = [
            [jax.grad(loss_of(scene, target, antialias))(value + x) for x in (-off, off)] / expected
            for target, expected in references
            for antialias in (False, True)
        ]
        # A central difference is the derivative's mean over its step.
        (target, expected), across = references[0], np.linspace(-0.875, 0.875, 8) * off / 10
        gradient = jax.grad(loss_of(scene, target, antialias=True))
        means = [np.mean([gradient(value + x + float(h)) for h in across]) for x in (-off, off)]
        table.append(np.array([*ratios, means / expected, expected / references[1][1]]) - 1)
        print(f"| {name} | {' | '.join(f'{a:+.1%}, {b:+.1%}' for a, b in table[-1])} |", flush=True)
    within = (np.abs(table).max(-1) <= 0.02).sum(0)
    print(f"| Within 2% from both sides, of {len(cases)} | {' | '.join(map(str, within))} |")
    print(f"| Median | {' | '.join(f'{x:.1%}' for x in np.median(np.abs(table), (0, 2)))} |\n")


def time_ratio(function):
    """The least CPU time of `function(antialias=True)` and without, taken in turns."""

    def seconds(antialias):
        start = time.process_time()
        jax.block_until_ready(function(antialias=antialias))
        return time.process_time() - start

    plain, smooth = np.min([[seconds(False), seconds(True)] for _ in range(12)], axis=0)
    return f"{1000 * smooth:.0f} / {1000 * plain:.0f} ms = {smooth / plain:.2f}"


def print_times():
    from scenes import twelve

    def image(scene, side, antialias):
        return sdf.render(scene, side, side, antialias=antialias)

    gradient = jax.grad(lambda *x, antialias: (image(*x, antialias) ** 2).sum())
    eager = image, gradient
    jitted = [jax.jit(f, static_argnums=1, static_argnames="antialias") for f in eager]
    rows = [(name, scene(value), SIDE, eager) for name, (scene, value, _) in CASES.items()]
    rows += [("twelve, at 512", twelve(), 512, eager), ("the same, jit", twelve(), 512, jitted)]
    print("| Antialiased / plain | Image | Gradient |\n|---|---|---|")
    for name, scene, side, functions in rows:
        ratios = (time_ratio(functools.partial(f, scene, side)) for f in functions)
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["accuracy", "time"])
    parser.add_argument("--cache", type=Path, help="a folder that keeps the references")
    arguments = parser.parse_args()
    if "accuracy" in arguments.parts:
        print_accuracy(CASES, arguments.cache)
        print_accuracy(RANDOM_CASES, arguments.cache)
    if "time" in arguments.parts:
        print_times()
