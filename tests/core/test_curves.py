import functools

import jax
import numpy as np
import pytest

from arraygfx import curves

X = np.linspace(-0.5, 1.5, 129)
T = np.clip(X, 0, 1)


def bounce_out(t):
    """As Penner wrote it."""
    pieces = [(1, 0, 0), (2, 1.5, 0.75), (2.5, 2.25, 0.9375), (3, 2.625, 0.984375)]
    heights = [7.5625 * (t - center / 2.75) ** 2 + lift for _, center, lift in pieces]
    return np.select([t < end / 2.75 for end, *_ in pieces], heights)


def schlick(t, amount):
    return t / ((1 / amount - 2) * (1 - t) + 1)


def hermite(t):
    return np.polyval([-2, 3, 0, 0], np.clip(t, 0, 1))


EASINGS = {
    "sine": lambda t: 1 - np.cos(t * np.pi / 2),
    "quadratic": lambda t: t**2,
    "cubic": lambda t: t**3,
    "quartic": lambda t: t**4,
    "quintic": lambda t: t**5,
    "exponential": lambda t: (1024**t - 1) / 1023,
    "circular": lambda t: 1 - np.sqrt(1 - t**2),
    "back": lambda t: 2.70158 * t**3 - 1.70158 * t**2,
    "elastic": lambda t: -(1024**t - 1) / 1023 * np.sin((10 * t - 10.75) * 2 * np.pi / 3),
    "bounce": lambda t: 1 - bounce_out(1 - t),
}

# Each curve as a function of x and one parameter, that parameter, and the curve's values.
CURVES = {
    "linear": (lambda x, k: curves.linear_step(x, high=k), 0.5, np.clip(2 * X, 0, 1)),
    "step": (lambda x, k: curves.smoothstep(x, low=k, high=k), 0.5, X >= 0.5),
    "falling": (lambda x, k: curves.smoothstep(x, low=k, high=0), 1.25, hermite(1 - X / 1.25)),
    "quintic": (lambda x, k: curves.quintic(x, high=k), 1, 6 * T**5 - 15 * T**4 + 10 * T**3),
    "bias": (curves.bias, 0.2, schlick(T, 0.2)),
    "gain": (curves.gain, 0.75, 0.5 + np.sign(T - 0.5) * schlick(abs(2 * T - 1), 0.75) / 2),
    "pulse": (lambda x, k: curves.pulse(x, k, 1), 0.25, (X >= 0.25) & (X < 1)),
    "soft": (
        lambda x, k: curves.pulse(x, 0, 1, softness=k),
        0.5,
        hermite(2 * X + 0.5) - hermite(2 * X - 1.5),
    ),
    "cubic_pulse": (lambda x, k: curves.cubic_pulse(x, 1, k), 0.5, hermite(1 - 2 * abs(X - 1))),
    "impulse": (curves.impulse, 0.25, np.maximum(4 * X, 0) * np.exp(1 - 4 * X)),
    "parabola": (curves.parabola, 1, 4 * T * (1 - T)),
    "round parabola": (curves.parabola, 0.5, np.sqrt(4 * T * (1 - T))),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_has_its_closed_form_and_finite_derivatives(name):
    curve, k, expected = CURVES[name]
    both = jax.jit(jax.vmap(jax.value_and_grad(curve, (0, 1)), (0, None)))
    np.testing.assert_allclose(both(X, float(k))[0], expected, atol=2e-6)
    for anything in (float(k), 0.0, 1.0, -1.0):
        assert np.isfinite(jax.tree.leaves(both(X, anything))).all()


@pytest.mark.parametrize("kind", EASINGS)
def test_an_easing_is_penners(kind):
    def all_three(x):
        eased = (curves.ease_in, curves.ease_out, curves.ease_in_out)
        return [jax.value_and_grad(functools.partial(ease, kind=kind))(x) for ease in eased]

    values, slopes = np.swapaxes(jax.jit(jax.vmap(all_three))(X), 0, 1)
    ease, half = EASINGS[kind], EASINGS[kind](1 - abs(2 * T - 1)) / 2
    expected = ease(T), 1 - ease(1 - T), np.where(T < 0.5, half, 1 - half)
    np.testing.assert_allclose(values, expected, atol=2e-6)
    assert np.isfinite(slopes).all()


def test_arguments_broadcast():
    np.testing.assert_allclose(curves.bias([[0.5], [1]], [0.1, 0.7]), [[0.1, 0.7], [1, 1]], 1e-6)


@pytest.mark.parametrize(
    "call, name",
    [
        (lambda: curves.bias(0.5, 2), "amount"),
        (lambda: curves.parabola(0.5, -1), "power"),
        (lambda: curves.ease_in(0.5, "jolt"), "kind"),
        (lambda: curves.smoothstep([0, 1], high=[1, 2, 3]), "high"),
    ],
)
def test_a_bad_argument_is_named(call, name):
    with pytest.raises(ValueError, match=name):
        call()
