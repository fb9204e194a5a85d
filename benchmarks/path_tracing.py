"""The path tracer beside Mitsuba 3: agreement, convergence, and time to reach an error.

python benchmarks/path_tracing.py [agreement] [convergence] [speed] [gradients] [wall]

Mitsuba's LLVM variant fails on LLVM 15. Point DRJIT_LIBLLVM_PATH at a later libLLVM.
"""

import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import mitsuba as mi
import numpy as np
import optax
import path_scenes

import arraygfx as ag
from arraygfx import sdf

SCENES = path_scenes.cornell_box, path_scenes.metal_and_glass, path_scenes.caustic


def ours(scene, side, paths, key=0):
    return np.asarray(sdf.render(scene, side, side, paths=paths, key=key, progress=False))[..., :3]


def theirs(scene, paths, key=0):
    return np.array(mi.render(scene, spp=paths, seed=key))


def error(image, reference):
    """The root of the relative mean squared error, which a bright lamp does not dominate."""
    return np.sqrt(np.mean((image - reference) ** 2 / (reference**2 + 0.01)))


def agreement(side=32, paths=4096, keys=16):
    Path("out").mkdir(exist_ok=True)
    for make in SCENES:
        twin = make()
        mine, peer = twin.ours(), twin.mitsuba(side, side, sampler="multijitter")
        a = np.mean([ours(mine, side, paths, key) for key in range(keys)], 0)
        b = np.mean([theirs(peer, paths, key) for key in range(keys)], 0)
        per_pixel = np.mean(np.abs(a - b) / (b + 0.01 * b.mean()))
        in_all = a.mean() / b.mean() - 1
        print(f"{make.__name__}: pixels differ by {per_pixel:.2%}, means by {in_all:+.2%}")
        both = np.concatenate([a, b, np.abs(a - b) * 10], axis=1).repeat(8, 0).repeat(8, 1)
        ag.save(f"out/{make.__name__}.png", path_scenes.srgb(both.clip(0, 1)))


def convergence(side=32):
    counts = [4, 16, 64, 256, 1024]
    for make in SCENES:
        scene = make().ours()
        reference = ours(scene, side, 32768, key=99)
        errors = [
            np.mean([error(ours(scene, side, n, k), reference) for k in range(4)]) for n in counts
        ]
        slope = np.polyfit(np.log(counts), np.log(errors), 1)[0]
        print(f"{make.__name__}: errors {np.round(errors, 4)} go as paths ** {slope:.2f}")


def speed(side=256, paths=64):
    """Two renders differ by root 2 times the error of each, and time goes as error ** -2."""
    twin = path_scenes.cornell_box()
    scene = twin.ours()
    runs = {"arraygfx": lambda key: ours(scene, side, paths, key)}
    for sampler in "independent", "multijitter", "ldsampler":
        peer = twin.mitsuba(side, side, sampler=sampler)
        runs[f"Mitsuba, {sampler}"] = lambda key, peer=peer: theirs(peer, paths, key)
    reference = theirs(twin.mitsuba(side, side, sampler="multijitter"), 1024, 99)
    found = {name: [] for name in runs}
    for key in range(6):
        for name, run in runs.items():
            start = time.perf_counter()
            image = run(key)
            found[name].append((time.perf_counter() - start, image))
    costs = {}
    for name, (_, *rest) in found.items():
        seconds, variance = np.median([x for x, _ in rest]), np.var([x for _, x in rest], 0, ddof=1)
        relative, plain = np.mean(variance / (reference**2 + 0.01)), variance.mean()
        costs[name] = seconds * np.array([relative, plain])
        ratios = costs["arraygfx"] / costs[name]
        print(
            f"{name:22} {seconds:.2f} s, relative error {relative**0.5:.4f}, RMSE {plain**0.5:.4f};"
            f" we take {ratios[0]:.2f} and {ratios[1]:.2f} times as long to reach those"
        )


def gradients(side=32):
    """Of the lit part of the Cornell box, by the left wall's colour and the lamp's power."""

    def light(x, paths):
        scene = path_scenes.cornell_box(x[:3], x[3] * jnp.array(path_scenes.LAMP)).ours()
        image = sdf.render(scene, side, side, paths=paths, key=paths, progress=False)
        return image[side // 4 :, :, :3].mean()

    x, step = jnp.array([*path_scenes.RED, 1]), 0.04
    differences = [
        (light(x + v, 8192) - light(x - v, 8192)) / (2 * step) for v in step * jnp.eye(4)
    ]
    for paths in 256, 2048:
        start, errors = time.perf_counter(), jax.grad(light)(x, paths) / np.array(differences) - 1
        print(
            f"{paths} paths: off by {np.round(100 * errors, 2)}%,"
            f" in {time.perf_counter() - start:.0f} s with compiling"
        )


def wall(side=48, color=(0.15, 0.3, 0.6)):
    """Recovers the colour of the left wall, from a view of the right half of the box."""
    view = (0, 0, 1.6), (0.6, -0.2, -1), 0.5
    target = theirs(path_scenes.cornell_box(color, view=view).mitsuba(side, side), 4096)

    def loss(left, key):
        scene = path_scenes.cornell_box(left, view=view).ours()
        image = sdf.render(scene, side, side, paths=8, key=key, independent_gradient=True)
        return jnp.mean((image[..., :3] - target) ** 2 / (target**2 + 0.01))

    glowing = path_scenes.cornell_box(view=view)
    glowing.parts[3][-1]["emission"] = (1, 1, 1)
    seen = sdf.render(glowing.ours(), side, side, paths=16, bounces=0)[..., :3].max()
    start, optimizer = time.perf_counter(), optax.adam(optax.cosine_decay_schedule(0.05, 150))
    fit = ag.fit(loss, jnp.full(3, 0.5), steps=150, optimizer=optimizer, key=0, progress=False)
    print(
        f"wall: {np.round(fit.params, 3)} for {color}, in {time.perf_counter() - start:.0f} s;"
        f" the share of any pixel that shows it is {seen:.0%}"
    )


if __name__ == "__main__":
    mi.set_variant("llvm_ad_rgb")
    print(f"JAX {jax.__version__}, Mitsuba {mi.__version__}")
    parts = {part.__name__: part for part in (agreement, convergence, speed, gradients, wall)}
    for name in sys.argv[1:] or parts:
        parts[name]()
