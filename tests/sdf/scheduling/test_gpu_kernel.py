"""The march's GPU kernel, in Pallas's interpreter and by lowering."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams
from jax.experimental.mosaic.gpu import FragmentedArray

from arraygfx import sdf
from arraygfx.sdf._marching.tolerance import Tolerance
from arraygfx.sdf._scenes import scene
from arraygfx.sdf._scheduling import pallas
from arraygfx.sdf._scheduling.scheduler import scheduler_for
from arraygfx.sdf._scheduling.straight_line import straight_line_of
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.shape import distance
from arraygfx.sdf._table.building import table_of

CENTERS = np.random.default_rng(0).uniform(-1, 1, (6, 3))


def diamonds():
    one = sdf.custom(lambda p, size: (jnp.abs(p).sum() - size) / 3**0.5, 0.5)
    return sdf.union(one.translate(CENTERS).rotate(0.4, (1, 1, 0)), smooth=0.1) | sdf.plane()


def round_things():
    return sdf.union(sdf.sphere(0.4).translate(CENTERS), smooth=0.1) - sdf.torus(1, 0.2)


def has_kernel(shape, platforms=("cuda",)):
    def march(shape):
        return sdf.march(shape, (0, 1, 4), jnp.array([[0, -0.3, -1]] * 5)).distance

    lowered = jax.export.export(jax.jit(march), platforms=platforms)(shape)
    return "mosaic_gpu" in lowered.mlir_module()


@pytest.fixture
def asked(monkeypatch):
    """As if on a GPU, where the request alone gives no warning."""
    monkeypatch.setenv("ARRAYGFX_GPU_KERNEL", "1")
    monkeypatch.setattr(scene, "warn_unless_on_gpu", lambda: None)


@pytest.mark.parametrize("make", [diamonds, round_things])
def test_a_program_is_the_field(make):
    shape, points = make(), np.random.default_rng(1).uniform(-2, 2, (50, 3)).astype("f4")
    program = straight_line_of(lambda *point: distance(prepared(shape), jnp.stack(point)), 3)
    found = program.at([jnp.full(50, number) for number in program.numbers], *points.T)
    np.testing.assert_allclose(found, shape(points), atol=1e-5)


@pytest.mark.parametrize("form", ["tree", pytest.param("table", marks=pytest.mark.slow)])
def test_the_kernel_finds_a_ball_in_mosaics_interpreter(form, asked, monkeypatch):
    launch = functools.partial(pallas._over_blocks, interpret=InterpretGPUParams())
    monkeypatch.setattr(pallas, "_over_blocks", launch)
    monkeypatch.setattr(pallas, "_PLATFORM", jax.default_backend().replace("gpu", "cuda"))
    monkeypatch.setattr(pallas, "_check_operations", lambda field: None)
    # The box is in the way of no ray of the first block.
    shape = sdf.sphere(0.8) | sdf.box(0.2).translate((1, 0, 0))
    shape = prepared(shape) if form == "tree" else table_of(shape, lambda *_: True, False)
    x = jnp.linspace(-1, 1, 200)
    zero, one = jnp.zeros_like(x), jnp.ones_like(x)
    given = ((x, zero, -3 * one), (zero, zero, one)), Tolerance(*[1e-4 * one] * 3), 9 * one, 128

    @jax.jit
    def march(shape):
        device = scheduler_for(False, shape)
        assert device.kernel
        return device.march(shape._boxes(zero[0]), *given)[1].distance

    expected = np.where(np.abs(x) < 0.8, 3 - np.sqrt(np.abs(0.64 - x**2)), 9)
    np.testing.assert_allclose(march(shape), np.where(x > 0.9, 2.9, expected), atol=1e-4)


def test_no_integer_in_the_kernel_loses_its_sign(asked, monkeypatch):
    """The interpreter cannot show this, so it watches Mosaic generate the code."""
    select, types = FragmentedArray.select, set()

    def watched(*arguments):
        result = select(*arguments)
        types.add((str(result.mlir_dtype), result.is_signed))
        return result

    monkeypatch.setattr(FragmentedArray, "select", watched)
    assert has_kernel(sdf.custom(lambda p: p[1] * jnp.where(p[0] > 0, *np.int32([-1, 1]))))
    assert ("i32", True) in types and ("i32", False) not in types


def test_the_kernel_is_only_used_when_asked_for():
    assert not has_kernel(sdf.sphere())


def test_the_kernel_takes_a_tree_or_a_table(asked):
    # JAX 0.10 exports a Pallas kernel for one platform only.
    together = ("cpu", "cuda", "tpu") if jax.__version_info__ >= (0, 12) else ("cuda",)
    assert has_kernel(diamonds(), together)
    assert not has_kernel(diamonds(), ("tpu",))
    assert has_kernel(table_of(round_things(), lambda *_: True, False))


def test_a_kernel_that_cannot_be_used_says_why(asked):
    heights = sdf.custom(lambda p, heights: p[1] - heights[p[0].astype(int)], np.zeros(40))
    with pytest.warns(UserWarning, match="ARRAYGFX_GPU_KERNEL=1 has no effect.* dynamic_slice"):
        assert not has_kernel(heights)
    with jax.enable_x64(True), pytest.warns(UserWarning, match="x64 is on"):
        assert not has_kernel(sdf.sphere())


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_asking_for_the_kernel_without_a_gpu_warns(monkeypatch):
    monkeypatch.setenv("ARRAYGFX_GPU_KERNEL", "1")
    with pytest.warns(UserWarning, match="default device is a"):
        jax.eval_shape(lambda: sdf.march(sdf.sphere(), (0, 0, 3), (0, 0, -1)))
