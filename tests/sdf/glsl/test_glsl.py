"""What can be checked without a browser. `tests/browser` runs the shaders."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import noise, sdf


def functions(code):
    return re.findall(r"^\w+ (\w+)\(.*\{$", code, re.M)


def test_each_primitive_operator_noise_and_hash_is_one_function():
    lumpy = sdf.sphere().displace(noise.perlin, amplitude=0.2, lipschitz=3)
    names = functions(sdf.to_glsl(lumpy - sdf.sphere(0.5) - sdf.box().twist(1)))
    expected = {"sd_sphere", "sd_box", "op_twist", "op_displace", "perlin_noise", "lowbias32"}
    assert expected <= set(names) and "sd_sphere_2" not in names
    assert names[-1] == "map"


def test_many_things_are_a_loop():
    few, many = (sdf.to_glsl(sdf.sphere(np.linspace(0.1, 1, n))) for n in (10, 1000))
    assert few.count(";") == many.count(";")


@pytest.mark.parametrize("make", [sdf.to_glsl, sdf.view])
@pytest.mark.parametrize(
    ("field", "words"),
    [
        (lambda p: jnp.sort(p)[1], "`sort`"),
        (lambda p: p.astype("f2").sum(), "float16"),
        (lambda p: jax.scipy.special.erf(p[0]), "`erf`"),
        (lambda p: jax.random.uniform(jax.random.key(p[0].astype(int))), "`random_"),
        (lambda p: (jnp.arange(5000.0) * p[0]).sum(), "limit is 4096"),
        (lambda p: jnp.ones(1 << 23)[p[0].astype(int)], "look-up.*limit"),
    ],
)
def test_what_cannot_be_translated_is_named(make, field, words):
    with pytest.raises(ValueError, match=words):
        make(sdf.custom(field))


@pytest.mark.parametrize("make", [sdf.to_glsl, sdf.view])
def test_tracers_are_refused(make):
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda radius: make(sdf.sphere(radius)))(1.0)


def test_a_page_refuses_nan_and_other_kinds_of_file(tmp_path):
    with pytest.raises(ValueError, match="NaN"):
        sdf.view(sdf.sphere(np.nan))
    with pytest.raises(ValueError, match=r"must end in \.html"):
        sdf.view(sdf.union()).save(tmp_path / "scene.py")
