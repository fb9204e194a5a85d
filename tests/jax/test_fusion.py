import jax
import jax.numpy as jnp
import numpy as np

from arraygfx._jax.fusion import with_barriers


def formula(x, y):
    def long(x):
        for i in range(40):
            x = x * 0.9 + i / 7
        return x

    return long(x) + y, long(x) * jnp.where(y > 0, 0.0, -0.0), jnp.sin(y) - 1


def test_shared_work_is_done_once_and_no_result_changes():
    x, y = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32)
    np.testing.assert_array_equal(with_barriers(formula)(x, y), formula(jnp.asarray(x), y))
    names = [eqn.primitive.name for eqn in jax.make_jaxpr(with_barriers(formula))(x, y).eqns]
    assert names.count("mul") == 41 and names.count("arraygfx_fusion_barrier") == 1
