"""Checks the GPU path without a GPU: compiles it for an H100, and counts its waits on a CPU.

python benchmarks/gpu_compile.py [NAME ...]

It needs XLA's CUDA plugin, which `make gpu-compile` installs. Nothing that it compiles is run.
Too many launches or waits, or a feature that does not compile, give exit status 1.
"""

import argparse
import os
import subprocess
import sys

os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
os.environ |= {"JAX_ENABLE_COMPILATION_CACHE": "0", "TF_CPP_MIN_LOG_LEVEL": "2"}

import features
import h100
import jax
import numpy as np
import scenes
from host_waits import on_accelerator_layout

from arraygfx import raster, sdf


def with_gradient(draw):
    return jax.value_and_grad(lambda scene: ((draw(scene) - 0.5) ** 2).mean())


def compiled(name, function, *arguments):
    program = h100.compiled(function, *arguments)
    print(
        f"{name}: compiles in {program.seconds:.0f} s ({program.cpu_seconds:.0f} CPU s); "
        f"{program.launches} launches; {program.open_loops} open loops; "
        f"{program.scratch_mb:.0f} MB of scratch",
        flush=True,
    )
    return program


def batches(name, draw, items):
    """XLA fuses and reduces a little differently at each size, so a few more launches may come."""
    few, many = (compiled(f"{name} x {n}", with_gradient(draw), items(n)) for n in (8, 64))
    return many.launches < 1.05 * few.launches and many.open_loops <= few.open_loops


def waits(name, most, function, *arguments):
    turns, loops, branches = map(int, on_accelerator_layout(function)(*arguments)[1])
    print(f"{name}: {turns} turns of {loops} open loops, and {branches} branches", flush=True)
    return turns + branches <= most


def draw_flat(picture, side=512):
    return raster.render(picture, side, side, background="white")


def deep(layers):
    rng = np.random.default_rng(0)
    discs = raster.circle(32 + rng.normal(size=(layers, 2)), 28)
    return raster.fill(discs, rng.uniform(0, 1, (layers, 4)) * (1, 1, 1, 0.05))


def march_twelve(shape):
    origins, directions = scenes.twelve().camera.rays(1024, 1024)
    return sdf.march(shape, origins[0, 0], directions, **scenes.TWELVE_OPTIONS)


def feature(name):
    function, numbers, _ = features.CASES[name]
    return compiled(name, features.value_and_gradient(function), numbers)


CHECKS = {
    "waits-march": lambda name: waits(name, 8, march_twelve, scenes.twelve().shape),
    "waits-blobs-2048": lambda name: waits(name, 4, draw_flat, scenes.blobs(2048)),
    "waits-deep-8000": lambda name: waits(name, 4, lambda x: draw_flat(x, 64), deep(8000)),
    "gradient-blobs-2048": lambda name: compiled(
        name, with_gradient(draw_flat), scenes.blobs(2048)
    ),
    "gradient-twelve": lambda name: compiled(
        name, with_gradient(lambda scene: sdf.render(scene, 512, 512)), scenes.twelve()
    ),
    "batch-fills": lambda name: batches(
        name, jax.vmap(lambda x: draw_flat(scenes.small_fills(x), 28)), scenes.small_points
    ),
    "batch-views": lambda name: batches(
        name, lambda x: scenes.views(x[0], x[1], 64), lambda n: (scenes.twelve(), np.zeros(n, "f4"))
    ),
} | dict.fromkeys(features.CASES, feature)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKS))
    names = parser.parse_args().names or list(CHECKS)
    if unknown := set(names) - set(CHECKS):
        parser.error(f"no check named {', '.join(unknown)}")
    if len(names) == 1:
        sys.exit(0 if CHECKS[names[0]](names[0]) else 1)
    # Each has a new process, so that its time includes all tracing.
    failed = [x for x in names if subprocess.run([sys.executable, __file__, x]).returncode]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
