"""Compares every feature's value and gradient on a GPU or TPU with the CPU's.

python benchmarks/gpu_check.py [--simulate] [NAME ...]

Any difference past its limit gives exit status 1.
"""

import argparse
import sys
import time

import features
import jax
import numpy as np
from host_waits import on_accelerator_layout

# A ray that grazes a surface may fall to either side. So this share of values may be this far off.
SHARE, OFF = 5e-3, 2e-3


def agrees(name, simulate):
    function, numbers, within = features.CASES[name]
    both, start = features.value_and_gradient(function), time.perf_counter()
    there = on_accelerator_layout(both)(numbers)[0] if simulate else jax.jit(both)(numbers)
    (value, gradient), seconds = jax.device_get(there), time.perf_counter() - start
    with jax.default_device(jax.devices("cpu")[0]):
        cpu_value, cpu_gradient = jax.device_get(jax.jit(both)(numbers))
    share = 1 - np.isclose(value, cpu_value, rtol=OFF, atol=OFF).mean()
    error = np.linalg.norm(gradient - cpu_gradient) / np.linalg.norm(cpu_gradient)
    is_alike = share <= SHARE and error <= within
    print(
        f"{name:24} {share:7.2%} of values differ; gradient by {error:.1e} (limit {within:.0e}); "
        f"first call {seconds:3.0f} s  {'ok' if is_alike else 'FAILED'}",
        flush=True,
    )
    jax.clear_caches()
    return is_alike


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(features.CASES))
    parser.add_argument("--simulate", action="store_true", help="run a GPU's loops on the CPU")
    options = parser.parse_args()
    if unknown := set(options.names) - set(features.CASES):
        parser.error(f"no feature named {', '.join(unknown)}")
    if jax.default_backend() == "cpu" and not options.simulate:
        sys.exit("JAX finds no GPU or TPU. `make gpu-compile` checks what can be without one.")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    failed = [x for x in options.names or features.CASES if not agrees(x, options.simulate)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
