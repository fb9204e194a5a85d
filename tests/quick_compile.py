"""A pytest plugin that compiles the tests' own `jit` calls without LLVM's optimizations.

That takes a third to two thirds of the time, and most tests compile for far longer than they run.
A `jit` with options of its own keeps them, so a plain render runs the code that users get.
"""

import jax
import pytest
from jax._src import compiler

QUICK = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    QUICK["xla_cpu_use_fusion_emitters"] = False


def pytest_addoption(parser):
    parser.addoption("--optimized", action="store_true", help="mark every test `optimized`")


@pytest.fixture(autouse=True)
def quick_compile(request):
    if request.config.getoption("--optimized") or jax.default_backend() != "cpu":
        yield
    elif request.node.get_closest_marker("optimized"):
        jax.clear_caches()  # which do not tell the two kinds of code apart
        yield
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(compiler, "get_compile_options", with_quick_defaults)
            yield


usual_options = compiler.get_compile_options


def with_quick_defaults(*args, env_options_overrides=None, **kwargs):
    """JAX has no setting for these options that can change while a process runs."""
    return usual_options(*args, env_options_overrides=env_options_overrides or QUICK, **kwargs)
