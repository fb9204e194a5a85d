"""Times arraygfx beside the peers that are installed, and checks that their outputs agree.

python benchmarks/run.py [NAME ...]

Each case has a new process, so its first call and peak memory are its own. Contenders take turns,
so that a drifting machine slows all alike. A ratio is our median over the other's.
"""

import functools
import resource
import statistics
import subprocess
import sys
import time

import jax
import numpy as np
import peers
import scenes

from arraygfx import raster, sdf

ROUNDS = 15
# Calls before timing. The allocator takes a few to start reusing large buffers.
WARM_UP = 4


def timed(run):
    start = time.perf_counter()
    result = jax.block_until_ready(run())
    return time.perf_counter() - start, result


def compare(name, ours, others=None, given=(), error=None, limit=0):
    first, result = timed(ours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    runs, notes = {"ours": ours}, {}
    for peer, setup in (others or {}).items():
        try:
            runs[peer], output = setup(*given)
        except ImportError:
            print(f"    ({peer} is not installed)")
            continue
        if error:
            difference = error(np.asarray(result), output(runs[peer]()))
            if not difference < limit:
                sys.exit(f"{name}: {peer} differs by {difference:.4f}, and the limit is {limit}")
            notes[peer] = f"differs by {difference:.4f}"
    del result
    times = {peer: [] for peer in runs}
    for _ in range(WARM_UP + ROUNDS):
        for peer, run in runs.items():
            times[peer].append(timed(run)[0])
    ms = {peer: 1000 * statistics.median(seconds[WARM_UP:]) for peer, seconds in times.items()}
    print(f"{name}: {ms['ours']:.1f} ms; first call {first:.1f} s; peak {peak / 1e9:.2f} GB")
    for peer in list(runs)[1:]:
        ratio = ms["ours"] / ms[peer]
        print(f"    {peer:12} {ms[peer]:8.1f} ms   ratio {ratio:5.2f}   {notes.get(peer, '')}")


def march(name):
    scene = scenes.twelve()
    origins, directions = scene.camera.rays(1024, 1024)
    eye = origins[0, 0]
    compare(
        name,
        lambda: sdf.march(scene.shape, eye, directions, **scenes.TWELVE_OPTIONS).distance,
        peers.MARCHERS,
        (np.asarray(eye), np.asarray(directions)),
        # The share of rays that end apart. The peers also hit what they only pass close to.
        lambda ours, theirs: np.mean(np.abs(ours - theirs) > 0.02),
        limit=0.005,
    )


def fill(name, picture, fills, zoom, side, limit):
    view = (0, 0, side / zoom, side / zoom)
    compare(
        name,
        lambda: raster.render(picture, side, side, background="white", view=view),
        peers.FILLERS,
        (fills, zoom, side),
        lambda ours, theirs: np.abs(ours - theirs)[..., :3].mean(),
        limit,
    )


def blobs(name, n):
    # Nearly every blob crosses itself, where rasterizers differ.
    fill(name, scenes.blobs(n), scenes.blob_fills(n), 1, 512, limit=0.02)


def tiger(name):
    if not scenes.TIGER.exists():
        return print(f"{name}: skipped; set ARRAYGFX_TEST_DATA to a folder that has tiger.svg")
    fill(name, scenes.tiger(), scenes.tiger_fills(), 1024 / 200, 1024, limit=0.005)


def gradient(name, render, scene):
    both = jax.jit(jax.value_and_grad(lambda scene: ((render(scene) - 0.5) ** 2).mean()))
    alone = jax.jit(render)
    compare(name, lambda: both(scene), {"render alone": lambda: (lambda: alone(scene), None)})


def draw_blobs(picture, side=512):
    return raster.render(picture, side, side, background="white", view=(0, 0, 512, 512))


CASES = {
    "march-twelve": march,
    "render-twelve": lambda name: compare(
        name, functools.partial(sdf.render, scenes.twelve(), 1024, 1024)
    ),
    "render-sphere": lambda name: compare(
        name, functools.partial(sdf.render, sdf.sphere(), 640, 480)
    ),
    "blobs-256": functools.partial(blobs, n=256),
    "blobs-2048": functools.partial(blobs, n=2048),
    "tiger": tiger,
    "twelve-4096": lambda name: compare(
        name, functools.partial(sdf.render, scenes.twelve(), 4096, 4096)
    ),
    "blobs-2048-4096": lambda name: compare(
        name, functools.partial(draw_blobs, scenes.blobs(2048), 4096)
    ),
    "gradient-blobs-2048": lambda name: gradient(name, draw_blobs, scenes.blobs(2048)),
    "gradient-twelve-512": lambda name: gradient(
        name, lambda s: sdf.render(s, 512, 512), scenes.twelve()
    ),
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(CASES)
    if unknown := set(names) - set(CASES):
        sys.exit(f"no case named {', '.join(unknown)}; there are {', '.join(CASES)}")
    if len(names) > 1:
        sys.exit(
            max(subprocess.run([sys.executable, __file__, name]).returncode != 0 for name in names)
        )
    if names[0].endswith("4096"):
        ROUNDS, WARM_UP = 1, 0  # these are for memory
    CASES[names[0]](names[0])
