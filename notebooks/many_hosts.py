"""One image and its gradient, shared among every device of several processes.

python notebooks/many_hosts.py --coordinator 127.0.0.1:7000 --processes 2 --process 0 &
python notebooks/many_hosts.py --coordinator 127.0.0.1:7000 --processes 2 --process 1
"""

import argparse

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding

from arraygfx import raster, sdf

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--coordinator", help="HOST:PORT of process 0")
parser.add_argument("--processes", type=int)
parser.add_argument("--process", type=int, default=0)
parser.add_argument("-o", "--output", default="many_hosts.npz")
options = parser.parse_args()
if options.coordinator:
    jax.distributed.initialize(options.coordinator, options.processes, options.process)
mesh = Mesh(jax.devices(), ("rows",))


def brightness(radii):
    camera = sdf.Camera.perspective((1, 2, 5), (0, 0, 0), 0.6)
    ball = sdf.render(sdf.Scene(sdf.sphere(radii[0]), camera=camera), 160, 120, mesh=mesh)
    disc = raster.coverage(raster.circle((60, 60), radii[1]), 160, 120, mesh=mesh)
    image = ball * disc[..., None]
    return image.mean(), image


# Every process runs the same program, and is given the whole result.
both = jax.jit(jax.grad(brightness, has_aux=True), out_shardings=NamedSharding(mesh, jax.P()))
gradient, image = both(np.array([1.0, 45.0]))
if jax.process_index() == 0:
    np.savez(options.output, image=image, gradient=gradient)
    print(f"{jax.device_count()} devices; gradient {gradient}")
