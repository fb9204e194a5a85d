"""XLA options for programs whose outermost `jit` is ours. JAX refuses them on a nested `jit`."""

import jax


def compiler_options(platform: str) -> dict[str, bool | int | str]:
    if platform == "gpu":
        # The autotuner compiles each of our hundreds of kernels once more, to choose an emitter.
        return {"xla_gpu_experimental_enable_fusion_autotuner": False}
    if platform != "cpu":
        return {}
    options: dict[str, bool | int | str] = {
        # AVX-512, where there is any. XLA otherwise stops at 256 bits.
        "xla_cpu_prefer_vector_width": 512,
        # This compiles in four fifths of the time, and our loops run about as fast.
        "xla_backend_optimization_level": 1,
    }
    if jax.__version_info__ < (0, 11):
        # The older code generator compiles in two thirds of the time.
        options["xla_cpu_use_fusion_emitters"] = False
    if jax.__version_info__ >= (0, 12, 1):
        # XLA does not compile a loop as one kernel if it splits an operation in it among threads.
        options["xla_disable_hlo_passes"] = "cpu-parallel-task-assigner"
    return options
