"""Shows that one process can go on fitting and drawing, with flat memory. It needs Linux.

python benchmarks/memory.py [--calls N] [NAME ...]

Each case prints its resident memory, memory mappings and live executables, after each tenth of its
calls. The first tenth includes compiling the renderers.
"""

import argparse
import mmap
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import arraygfx as ag
from arraygfx import raster, sdf

DISC, BALL = raster.circle((8, 8), 5), sdf.sphere(1)


def fits(i):
    """Each has a loss of its own, and every tenth is in 3D."""
    draw, scene = (raster.render, raster.fill(DISC, "red")) if i % 10 else (sdf.render, BALL)
    ag.fit(lambda x: ((draw(x, 16, 16) - 1 / (i + 1)) ** 2).mean(), scene, steps=2, progress=False)


def sizes(i):
    width, height = 16 + i % 40, 16 + i // 40
    raster.render(raster.fill(DISC, "red"), width, height)
    raster.coverage(DISC, width, height)
    sdf.render(BALL, width, height)
    sdf.march(BALL, np.full((height, width, 3), 2.0), (-1, -1, -1))


def functions(i):
    """Each scene has a new function, and so a new program. Memory rises to a bound."""
    ball = sdf.custom(lambda p: jnp.linalg.norm(p) - 1, bounds=((-1, -1, -1), (1, 1, 1)))
    sdf.render(ball, 16, 16)


CASES = {case.__name__: case for case in (fits, sizes, functions)}


def usage():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    mappings = len(Path("/proc/self/maps").read_bytes().splitlines())
    executables = len(jax.devices()[0].client.live_executables())
    return f"{resident / 1e6:6.0f} MB {mappings:6} mappings {executables:4} executables"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["fits", "sizes"], help=", ".join(CASES))
    parser.add_argument("--calls", type=int, default=1000)
    options = parser.parse_args()
    for name in options.names:
        for i in range(options.calls):
            CASES[name](i)
            if (i + 1) % max(options.calls // 10, 1) == 0:
                print(f"{i + 1:5} {name:9} {usage()}", flush=True)


if __name__ == "__main__":
    main()
