import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dispatch import dispatched
from jax import lax

from arraygfx._compiling.options import compiler_options
from arraygfx._jax.kernels import cpu_kernel, fusion_barrier, put, take

pytestmark = pytest.mark.optimized

STEPS, LANES = 200, 64
# Large enough that XLA would rather read them on a thread each.
TABLES = list(np.random.default_rng(0).uniform(size=(10, 2048, LANES)).astype(np.float32))


def mixed(tables, i):
    return sum(fusion_barrier(take(table, i)) * k for k, table in enumerate(tables))


def counted(tables):
    return lax.fori_loop(0, STEPS, lambda i, total: total / 2 + mixed(tables, i), tables[0][0])


def scanned(tables):
    def step(total, rows):
        return total / 2 + sum(fusion_barrier(rows)), (total, total[0])

    return lax.scan(step, tables[0][0], tables, reverse=True)


@jax.jit
def nested(tables):
    def row(i, out):
        def step(state):
            j, total = state
            branches = [lambda: total, lambda: total / 2 + mixed(tables, i + j), lambda: -total]
            return j + 1, lax.switch((i + j) % 3, branches)

        start = (jnp.int32(0), mixed(tables, i))
        return put(out, i, lax.while_loop(lambda state: state[0] < i % 5, step, start)[1])

    return lax.fori_loop(0, STEPS, row, jnp.zeros((STEPS, LANES)))


def beside_a_large_operation(tables):
    return counted([tables[0], *fusion_barrier([jnp.sin(table) for table in tables[1:]])])


@pytest.mark.cpu_only("only XLA's CPU back end compiles a loop as one kernel")
@pytest.mark.parametrize("loop", [counted, scanned, nested, beside_a_large_operation])
def test_a_loop_is_one_kernel_inside_any_jit(loop):
    plain, fused = jax.jit(loop), jax.jit(lambda tables: cpu_kernel(lambda: loop(tables)))
    assert 0 < len(dispatched(fused, TABLES)) < STEPS / 4
    for got, expected in zip(*map(jax.tree.leaves, (fused(TABLES), plain(TABLES))), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


def test_a_loop_that_sorts_is_dispatched_step_by_step():
    loop = jax.jit(lambda row: lax.fori_loop(0, STEPS, lambda i, x: jnp.sort(i - x), row))
    assert len(dispatched(loop, TABLES[0][0])) > STEPS


@pytest.mark.cpu_only("only XLA's CPU back end compiles a loop as one kernel")
def test_our_options_keep_a_loop_of_large_operations_in_one_kernel():
    def loop(table):
        return cpu_kernel(lambda: lax.fori_loop(0, 50, lambda i, x: jnp.sin(x) * x + i, table))

    fused = jax.jit(loop, compiler_options=compiler_options("cpu"))
    assert 0 < len(dispatched(fused, TABLES[0])) < 10
