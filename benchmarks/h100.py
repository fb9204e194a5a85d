"""Compiles for an NVIDIA H100 on a machine that has none, and reads what the program would do."""

import collections
import os
import re
import time
from typing import NamedTuple

import jax
from jax.experimental import topologies

# The SXM card's published figures, in the text form of XLA's GpuTargetConfigProto.
_DEVICE = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 1 << 16,
    "registers_per_core_limit": 1 << 16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "l2_cache_size": 50 << 20,
    "memory_bandwidth": 3350 * 10**9,
    "device_memory_size": 79 << 30,
    "cuda_compute_capability": "{ major: 9 }",
}
_TARGET = f"""
    platform_name: "CUDA"
    device_description_str: "NVIDIA H100 80GB HBM3"
    gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in _DEVICE.items())} }}
    runtime_version {{ major: 13 }}
    dnn_version_info {{ major: 9 minor: 12 }}
"""
# Instructions that XLA's runtime starts a kernel or a copy for.
_LAUNCHED = {"fusion", "custom-call", "copy", "sort", "scatter"}


class Program(NamedTuple):
    launches: int  # if each loop of unknown length turns once, and takes its longest branches
    open_loops: int  # the loops of unknown length, counted in the same way
    scratch_mb: float
    seconds: float  # to trace and compile it
    cpu_seconds: float
    text: str


def compiled(function, *arguments):
    topology = topologies.get_topology_desc("h100", "cuda", target_config=_TARGET, topology="1x1x1")
    sharding = jax.sharding.SingleDeviceSharding(topology.devices[0])

    def placed(array):
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    given = jax.tree.map(placed, jax.eval_shape(lambda: arguments))
    clocks = time.perf_counter, lambda: sum(os.times()[:4])  # with ptxas, a child process
    starts = [clock() for clock in clocks]
    executable = jax.jit(function).lower(*given).compile()
    seconds = [clock() - start for clock, start in zip(clocks, starts, strict=True)]
    text, scratch = executable.as_text(), executable.memory_analysis().temp_size_in_bytes
    total = _counts(_computations(text), "ENTRY")
    return Program(total["launches"], total["open_loops"], scratch / 1e6, *seconds, text)


def _computations(text):
    """The lines of each computation of an HLO module, by its name."""
    found, lines = {}, []
    for line in text.splitlines():
        if line.startswith(("%", "ENTRY")):
            lines = found[line.split()[0]] = []
        else:
            lines.append(line)
    return found


def _counts(computations, name):
    total = collections.Counter()
    for line in computations[name]:
        if not (instruction := re.search(r" = .*? ([a-z-]+)\(", line)):
            continue
        opcode, attributes = instruction[1], line[instruction.end() :].partition("), ")[2]
        if opcode in _LAUNCHED:
            total["launches"] += 1
        elif opcode in ("while", "call", "conditional"):
            called = re.findall(r"%[\w.-]+", re.sub(r"condition=\S+", "", attributes))
            inner = (_counts(computations, x) for x in called if x in computations)
            longest = max(inner, key=lambda counts: counts["launches"])
            trips = re.search(r'known_trip_count":\{"n":"(\d+)', attributes)
            for key, count in longest.items():
                total[key] += count * (int(trips[1]) if trips else 1)
            total["open_loops"] += opcode == "while" and not trips
    return total
