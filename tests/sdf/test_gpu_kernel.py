"""The march's GPU kernel, in Pallas's interpreter and by lowering."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.pallas.mosaic_gpu.interpret.params import InterpretGPUParams

from arraygfx import sdf
from arraygfx.sdf import _pallas
from arraygfx.sdf._program import program_of
from arraygfx.sdf._shape import prepared
from arraygfx.sdf._tolerance import Tolerance
from arraygfx.sdf._tracing import Search

CENTERS = np.random.default_rng(0).uniform(-1, 1, (6, 3))


def diamonds():
    one = sdf.custom(lambda p, size: (jnp.abs(p).sum() - size) / 3**0.5, 0.5)
    return sdf.union(one.translate(CENTERS).rotate(0.4, (1, 1, 0)), smooth=0.1) | sdf.plane()


def round_things():
    return sdf.union(sdf.sphere(0.4).translate(CENTERS), smooth=0.1) - sdf.torus(1, 0.2)


def lowered(shape, platforms):
    def total(shape):
        return sdf.march(shape, (0, 1, 4), jnp.array([[0, -0.3, -1]] * 5)).distance.sum()

    return jax.export.export(jax.jit(jax.value_and_grad(total)), platforms=platforms)(shape)


def has_kernel(shape, platforms=("cuda",)):
    return "mosaic_gpu" in lowered(shape, platforms).mlir_module()


@pytest.mark.parametrize("make", [diamonds, round_things])
def test_a_program_is_the_field(make):
    shape, points = make(), np.random.default_rng(1).uniform(-2, 2, (50, 3)).astype("f4")
    program = program_of(prepared(shape))
    found = program.at([jnp.full(50, number) for number in program.numbers], *points.T)
    np.testing.assert_allclose(found, shape(points), atol=1e-5)


def test_the_kernel_finds_a_ball_in_mosaics_interpreter(monkeypatch):
    launch = functools.partial(_pallas._over_blocks, interpret=InterpretGPUParams())
    monkeypatch.setattr(_pallas, "_over_blocks", launch)
    shape, x = prepared(sdf.sphere(0.8)), jnp.linspace(-1, 1, 200)
    zero, one = jnp.zeros_like(x), jnp.ones_like(x)
    rays = (x, zero, -3 * one), (zero, zero, one)
    search = Search.within(shape._boxes(zero[0]), rays, Tolerance(*[1e-4 * one] * 3), 9 * one, 128)
    found = jax.jit(lambda: _pallas.launched(program_of(shape), search).crossing(9 * one))()
    expected = np.where(np.abs(x) < 0.8, 3 - np.sqrt(np.abs(0.64 - x**2)), 9)
    np.testing.assert_allclose(found.distance, expected, atol=1e-4)


def test_the_kernel_is_used_when_asked_for_and_able(monkeypatch):
    assert not has_kernel(diamonds())
    monkeypatch.setenv("ARRAYGFX_GPU_KERNEL", "1")
    jax.clear_caches()
    # JAX 0.10 exports a Pallas kernel for one platform only.
    together = ("cpu", "cuda", "tpu") if jax.__version_info__ >= (0, 12) else ("cuda",)
    assert has_kernel(diamonds(), together)
    assert has_kernel(round_things())
    assert not has_kernel(diamonds(), ("tpu",))
    table = sdf.custom(lambda p, heights: p[1] - heights[p[0].astype(int)], np.zeros(40))
    assert not has_kernel(table)
    jax.clear_caches()
