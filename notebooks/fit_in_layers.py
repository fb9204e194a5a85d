"""Fit an image with closed curves, adding more in stages where the error is largest.

    python notebooks/fit_in_layers.py IMAGE OUT [--paths 64] [--steps 400]

The idea is that of LIVE (Ma et al., 2022). The arrays have room for every path from the start, so
a new stage compiles nothing. It writes OUT/layers.png and OUT/layers.svg.
"""

import argparse
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy import ndimage

import arraygfx as ag
from arraygfx import raster

SEED = raster.circle(0, 4)
CROSSING = 1e-5


def picture_of(params):
    return raster.fill(SEED.with_points(params["points"]), params["colors"])


@jax.jit
def misfit(image, target, points):
    crossed = raster.crossing_penalty(SEED.with_points(points)).sum()
    return ((image[..., :3] - target) ** 2).mean() + CROSSING * crossed


def with_seeds(params, slots, image, target):
    """Puts a small disc in each slot: deep in a large wrong region, in the target's colour."""
    params = jax.tree.map(np.array, params)
    error = ndimage.gaussian_filter(((image[..., :3] - target) ** 2).sum(-1), 2)
    for slot in slots:
        y, x = np.unravel_index(ndimage.gaussian_filter(error, 4).argmax(), error.shape)
        params["points"][slot], params["colors"][slot] = (
            SEED.translate((x, y)).points,
            (*target[y, x], 1),
        )
        regions = ndimage.label(np.abs(target - target[y, x]).max(-1) < 0.15)[0]
        error = error * (regions != regions[y, x])
    return jax.device_put(params)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--paths", type=int, default=64)
    parser.add_argument("--steps", type=int, default=400, help="in each stage")
    args = parser.parse_args()
    began, compiling = time.perf_counter(), []
    jax.monitoring.register_event_time_span_listener(
        lambda event, start, end, **_: (
            compiling.append((start, end)) if "/compile/" in event else None
        )
    )
    target = ag.rgb(ag.load(args.image))
    height, width = target.shape[:2]
    optimizer = optax.adam(optax.cosine_decay_schedule(1, args.steps, 0.05))

    def image_of(params):
        return raster.render(picture_of(params), width, height, background="white")

    @jax.jit
    def update(params, gradient, state):
        step, state = optimizer.update(gradient, state)
        colors = jnp.clip(params["colors"] + 0.01 * step["colors"], 0, 1)
        return {"points": params["points"] + step["points"], "colors": colors}, state

    # The gradient is taken outside `jit`, so that the renderer comes ready-made from the cache.
    gradient_of = jax.grad(lambda params: misfit(image_of(params), target, params["points"]))
    # An unused slot is a point, which has no area and so no gradient.
    params = {
        "points": np.zeros((args.paths, *SEED.points.shape)),
        "colors": np.zeros((args.paths, 4)),
    }
    used, images = 0, [np.asarray(image_of(params))]
    while used < args.paths:
        slots = range(used, used := min(max(2 * used, 1), args.paths))
        params = with_seeds(params, slots, images[-1], np.asarray(target))
        state = optimizer.init(params)
        for _ in range(args.steps):
            params, state = update(params, gradient_of(params), state)
        images.append(np.asarray(image_of(params)))
        print(f"{used:4} paths: {ag.psnr(images[-1][..., :3], target):.1f} dB", flush=True)

    args.out.mkdir(parents=True, exist_ok=True)
    ag.save(args.out / "layers.png", np.hstack(images[1:]))
    raster.save_svg(args.out / "layers.svg", picture_of(params), width, height, digits=2)
    print(f"{time.perf_counter() - began:.0f} s, of which {covered(compiling):.0f} s compiling")


def covered(spans):
    """The time within any of `spans`, which may nest and overlap."""
    starts, ends = np.reshape(sorted(spans), (-1, 2)).T
    reached = np.maximum.accumulate(np.r_[-np.inf, ends[:-1]])
    return np.maximum(ends - np.maximum(starts, reached), 0).sum()


if __name__ == "__main__":
    main()
