"""Times arraygfx beside the peers that are installed, and checks that their outputs agree.

python benchmarks/run.py [--one-core] [NAME ...]

Each case has a new process, so its first call and peak memory are its own. Contenders take turns,
so that a drifting machine slows all alike. A ratio is our median over the other's.
"""

import argparse
import functools
import resource
import statistics
import subprocess
import sys
import time

import files
import jax
import numpy as np
import optax
import peers
import scenes

import arraygfx as ag
from arraygfx import raster, sdf

ROUNDS = 15
# Calls before timing. The allocator takes a few to start reusing large buffers.
WARM_UP = 4


def timed(run):
    start = time.perf_counter()
    result = jax.block_until_ready(run())
    return time.perf_counter() - start, result


def peak_bytes(usage=None):
    unit = 1 if sys.platform == "darwin" else 1024
    return (usage or resource.getrusage(resource.RUSAGE_SELF)).ru_maxrss * unit


def compare(name, ours, others=None, given=(), error=None, limit=0):
    first, result = timed(ours)
    peak = peak_bytes()
    runs, notes = {"ours": ours}, {}
    for peer, setup in (others or {}).items():
        try:
            runs[peer], output = setup(*given)
        except ImportError:
            print(f"    ({peer} is not installed)")
            continue
        if output is None:
            notes[peer] = f"first call {timed(runs[peer])[0]:.1f} s"
        else:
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
    print(f"{name}: {ms['ours']:.2f} ms; first call {first:.1f} s; peak {peak / 1e9:.2f} GB")
    for peer in list(runs)[1:]:
        ratio = ms["ours"] / ms[peer]
        print(f"    {peer:12} {ms[peer]:8.2f} ms   ratio {ratio:5.2f}   {notes.get(peer, '')}")


def march(name, side=1024, marchers=peers.MARCHERS):
    scene = scenes.twelve()
    origins, directions = scene.camera.rays(side, side)
    eye = origins[0, 0]
    compare(
        name,
        lambda: sdf.march(scene.shape, eye, directions, **scenes.TWELVE_OPTIONS).distance,
        marchers,
        (np.asarray(eye), np.asarray(directions)),
        # The share of rays that end apart. The peers also hit what they only pass close to.
        lambda ours, theirs: np.mean(np.abs(ours - theirs) > 0.02),
        limit=0.005,
    )


def march_on_gpu(name):
    if jax.default_backend() != "gpu":
        return print(f"{name}: skipped; there is no GPU")
    march(name, 2048, peers.GPU_MARCHERS)


def color_difference(ours, theirs):
    return np.abs(ours - theirs)[..., :3].mean()


def fill(name, picture, fills, zoom, side, limit):
    view = (0, 0, side / zoom, side / zoom)
    compare(
        name,
        lambda: raster.render(picture, side, side, background="white", view=view),
        peers.FILLERS,
        (fills, zoom, side),
        color_difference,
        limit,
    )


def blobs(name, n):
    # Nearly every blob crosses itself, where rasterizers differ.
    fill(name, scenes.blobs(n), scenes.blob_fills(n), 1, 512, limit=0.02)


def strokes(name, n):
    compare(
        name,
        functools.partial(draw_blobs, scenes.strokes(n)),
        {"Skia": peers.skia_stroke},
        scenes.stroke_numbers(n),
        color_difference,
        limit=0.02,
    )


def small_groups(name, n):
    """Each blob in a clipped, translucent group that multiplies, beside the plain blobs."""
    points, colors = scenes.blob_numbers(n)
    groups = (
        raster.group(
            raster.fill(raster.bezier(blob, closed=True), color),
            opacity=0.9,
            blend="multiply",
            clip=raster.rect(8, 8, 496, 496),
        )
        for blob, color in zip(points, colors, strict=True)
    )
    picture = raster.group(*groups)
    compare(name, lambda: draw_blobs(picture), {"plain": beside(draw_blobs, scenes.blobs(n))})


def painted(name, paint):
    alone(name, raster.render, paint, 1024, 1024)


def tiger(name):
    if not scenes.TIGER.exists():
        return print(f"{name}: skipped; set ARRAYGFX_TEST_DATA to a folder that has tiger.svg")
    fill(name, scenes.tiger(), scenes.tiger_fills(), 1024 / 200, 1024, limit=0.005)


def draw_blobs(picture, side=512):
    return raster.render(picture, side, side, background="white", view=(0, 0, 512, 512))


def draw_solid(scene, side=512):
    return sdf.render(scene, side, side)


def beside(function, *arguments):
    """Other work, to be timed in the same rounds. Its result is not compared."""
    return lambda: (functools.partial(function, *arguments), None)


def squared_error(draw):
    return lambda scene: ((draw(scene) - 0.5) ** 2).mean()


def gradient(name, draw, scene, **others):
    both = with_gradient(draw)
    compare(name, lambda: both(scene), {"render alone": beside(jax.jit(draw), scene), **others})


def blobs_gradient(name, n):
    def skia():
        return peers.skia_fill(scenes.blob_fills(n), 1, 512)[0], None

    gradient(name, draw_blobs, scenes.blobs(n), Skia=skia)


def growth(name, draw, scene, n):
    compare(name, functools.partial(draw, scene(n)), {"a tenth": beside(draw, scene(n // 10))})


def under_transforms(name, draw, scene):
    """Four scenes under `jit` and `vmap`, beside four eager calls."""
    four, batched = jax.tree.map(lambda x: np.stack([x] * 4), scene), jax.jit(jax.vmap(draw))
    plain = beside(lambda: [draw(scene) for _ in range(4)])
    compare(name, lambda: batched(four), {"four calls": plain})


def with_gradient(draw):
    return jax.jit(jax.value_and_grad(squared_error(draw)))


def small_drawings(name, picture):
    """64 drawings of 28 x 28, beside one canvas that holds them all."""
    points = jax.device_put(scenes.small_points(64))
    spread = points + 28 * np.stack(np.divmod(np.arange(64), 8), -1)[:, None, None]
    batch = with_gradient(jax.vmap(lambda x: raster.render(picture(x), 28, 28)))
    canvas = with_gradient(lambda x: raster.render(picture(x), 224, 224))
    compare(name, lambda: batch(points), {"one canvas": beside(canvas, spread)})


def small_views(name, scene):
    """16 views of 64 x 64, beside one of 256 x 256."""
    batch = with_gradient(lambda x: scenes.views(x, np.linspace(-0.3, 0.3, 16), 64))
    one = with_gradient(lambda x: draw_solid(x, 256))
    compare(name, lambda: batch(scene), {"one view": beside(one, scene)})


def sketches(name):
    draw = jax.vmap(lambda x: raster.render(scenes.small_strokes(x), 224, 224))
    alone(name, with_gradient(draw), jax.device_put(scenes.small_points(64, 16, 224)))


def fit_step(name, draw, scene):
    ends = []
    ag.fit(
        squared_error(draw),
        scene,
        steps=WARM_UP + ROUNDS,
        optimizer=optax.adam(1e-4),
        callback=lambda *_: ends.append(time.perf_counter()),
        progress=False,
    )
    print(f"{name}: {1000 * statistics.median(np.diff(ends)[WARM_UP - 1 :]):.1f} ms")


def tiger_file(name):
    if scenes.TIGER.exists():
        print("{}: {:.1f} s cold; {:.1f} s cached".format(name, *files.tiger_command()))


def gallery(name):
    for script, seconds, usage in files.gallery():
        print(
            f"{name} {script}: {seconds:.1f} s; peak {peak_bytes(usage) / 1e9:.2f} GB", flush=True
        )


def once(name, seconds):
    print(f"{name}: {seconds:.2f} s; peak {peak_bytes() / 1e9:.2f} GB")


def alone(name, function, *arguments):
    compare(name, functools.partial(function, *arguments))


CASES = {
    "march-twelve": march,
    "march-twelve-gpu": march_on_gpu,
    "render-twelve": lambda name: alone(name, draw_solid, scenes.twelve(), 1024),
    "render-sphere": lambda name: alone(name, sdf.render, sdf.sphere(), 640, 480),
    "spheres-1000": lambda name: growth(name, draw_solid, scenes.spheres, 1000),
    "spheres-10000": lambda name: growth(name, draw_solid, scenes.spheres, 10000),
    "blobs-256": lambda name: blobs(name, 256),
    "blobs-2048": lambda name: blobs(name, 2048),
    "blobs-20480": lambda name: growth(name, draw_blobs, scenes.blobs, 20480),
    "tiger": tiger,
    "strokes-1000": lambda name: strokes(name, 1000),
    "groups-256": lambda name: small_groups(name, 256),
    "radial": lambda name: painted(name, ag.radial_gradient(512, 600, ["red", "gold", "navy"])),
    "bitmap": lambda name: painted(name, ag.bitmap(draw_blobs(scenes.blobs(256))).scale(2)),
    "blur": lambda name: painted(name, raster.blur(scenes.blobs(256).scale(2), 3)),
    "gallery": gallery,
    "svg-tiger": tiger_file,
    "svg-icons": lambda name: once(name, files.icons(100)),
    "svg-30000": lambda name: once(name, files.many_paths(30_000)),
    "twelve-4096": lambda name: alone(name, draw_solid, scenes.twelve(), 4096),
    "blobs-2048-4096": lambda name: alone(name, draw_blobs, scenes.blobs(2048), 4096),
    "gradient-blobs-2048": lambda name: blobs_gradient(name, 2048),
    "gradient-blobs-20480": lambda name: gradient(name, draw_blobs, scenes.blobs(20480)),
    "gradient-strokes-1000": lambda name: gradient(name, draw_blobs, scenes.strokes(1000)),
    "gradient-twelve": lambda name: gradient(name, draw_solid, scenes.twelve()),
    "gradient-spheres-1000": lambda name: gradient(name, draw_solid, scenes.spheres(1000)),
    "vmap-twelve": lambda name: under_transforms(name, draw_solid, scenes.twelve()),
    "vmap-blobs-2048": lambda name: under_transforms(name, draw_blobs, scenes.blobs(2048)),
    "batch-fills": lambda name: small_drawings(name, scenes.small_fills),
    "batch-strokes": lambda name: small_drawings(name, scenes.small_strokes),
    "batch-views": lambda name: small_views(name, scenes.twelve()),
    "batch-views-spheres": lambda name: small_views(name, scenes.spheres(3)),
    "batch-sketches": sketches,
    "fit-twelve": lambda name: fit_step(name, draw_solid, scenes.twelve()),
    "fit-blobs-2048": lambda name: fit_step(name, draw_blobs, scenes.blobs(2048)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--one-core", action="store_true", help="under jit, no use_all_cores")
    options = parser.parse_args()
    names = options.names or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no case named {', '.join(unknown)}")
    if len(names) > 1:
        command = [sys.executable, __file__, *["--one-core"] * options.one_core]
        sys.exit(max(subprocess.run([*command, name]).returncode != 0 for name in names))
    if names[0].startswith(("gradient", "vmap", "batch")) and not options.one_core:
        ag.use_all_cores()  # for the cases under `jit`
    if names[0].endswith("4096"):
        ROUNDS, WARM_UP = 1, 0  # these are for memory
    CASES[names[0]](names[0])
