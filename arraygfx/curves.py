"""Shaping and easing curves, applied elementwise. Their arguments broadcast.

Those defined on 0..1 keep their end values outside it. Every derivative is finite, at the ends too.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, choice, floats, is_traced, leaf
from arraygfx._core.color import saturate
from arraygfx._jax.kernels import clamp, fast_max

__all__ = [
    "bias",
    "cubic_pulse",
    "ease_in",
    "ease_in_out",
    "ease_out",
    "gain",
    "impulse",
    "linear_step",
    "parabola",
    "pulse",
    "quintic",
    "smoothstep",
]

Values = Float[Array, "..."]

# A bias of 0 or 1 would be a step, with no derivative, so it is kept this far from both.
_MIN_BIAS = 1e-6
# Penner's constant, with which "back" overshoots by a tenth.
_OVERSHOOT = 1.70158


def linear_step(x: Numbers, *, low: Numbers = 0, high: Numbers = 1) -> Values:
    """From 0 at `low` straight to 1 at `high`. If the two are equal, it is a step there."""
    x, low, high = _arrays(x=x, low=low, high=high)
    share = saturate((x - low) / jnp.where(high == low, 1, high - low))
    return jnp.where(high == low, (x >= low).astype(share.dtype), share)


def smoothstep(x: Numbers, *, low: Numbers = 0, high: Numbers = 1) -> Values:
    """The cubic from 0 at `low` to 1 at `high`, with zero slope at both."""
    return _hermite(linear_step(x, low=low, high=high))


def _hermite(t: Values) -> Values:
    return t * t * (3 - 2 * t)


def quintic(x: Numbers, *, low: Numbers = 0, high: Numbers = 1) -> Values:
    """Perlin's smootherstep, whose first and second derivatives are zero at both ends."""
    return _fade(linear_step(x, low=low, high=high))


def _fade(t: Values) -> Values:
    return t * t * t * (t * (t * 6 - 15) + 10)


def bias(x: Numbers, amount: Numbers) -> Values:
    """Schlick's bias: 0..1 bent so that 1/2 goes to `amount`."""
    _check_range(amount, "amount", 0, 1)
    x, amount = _arrays(x=x, amount=amount)
    return _biased(saturate(x), amount)


def gain(x: Numbers, amount: Numbers) -> Values:
    """Schlick's gain: more contrast about 1/2 for an `amount` over 1/2, and less for one under."""
    _check_range(amount, "amount", 0, 1)
    x, amount = _arrays(x=x, amount=amount)
    return _in_and_out(lambda t: _biased(t, 1 - amount), saturate(x))


def _biased(t: Values, amount: Values) -> Values:
    amount = clamp(amount, _MIN_BIAS, 1 - _MIN_BIAS)
    return amount * t / (amount * t + (1 - amount) * (1 - t))


def pulse(x: Numbers, low: Numbers, high: Numbers, *, softness: Numbers = None) -> Values:
    """1 from `low` up to `high`, and 0 elsewhere. Each edge is a smoothstep `softness` wide."""
    x, low, high, width = _arrays(
        x=x, low=low, high=high, softness=0 if softness is None else softness
    )

    def step(edge: Values) -> Values:
        if softness is None:
            return (x >= edge).astype(x.dtype)
        return smoothstep(x, low=edge - jnp.abs(width) / 2, high=edge + jnp.abs(width) / 2)

    return fast_max(step(low) - step(high), 0)


def cubic_pulse(x: Numbers, center: Numbers, radius: Numbers) -> Values:
    """A smooth bump, from 1 at `center` to 0 at `radius` from it."""
    x, center, radius = _arrays(x=x, center=center, radius=radius)
    return 1 - smoothstep(jnp.abs(x - center), high=fast_max(radius, 0))


def impulse(x: Numbers, peak: Numbers = 1) -> Values:
    """Quilez's impulse: a quick rise from 0 at 0 to 1 at `peak`, and a slow decay."""
    _check_range(peak, "peak", 0, math.inf)
    x, peak = _arrays(x=x, peak=peak)
    t = fast_max(x, 0) / fast_max(peak, 1e-12)
    return t * jnp.exp(1 - t)


def parabola(x: Numbers, power: Numbers = 1) -> Values:
    """An arch from 0 at both ends of 0..1 to 1 in the middle. A higher `power` narrows it."""
    _check_range(power, "power", 0, math.inf)
    x, power = _arrays(x=x, power=power)
    arch = 4 * saturate(x) * (1 - saturate(x))
    # At an end the slope is 0 or infinite, unless the power is 1.
    at_end = jnp.where(power == 1, arch, 0 * arch)
    return jnp.where(arch > 0, jnp.where(arch > 0, arch, 1) ** power, at_end)


def _circle(t: Values) -> Values:
    # Its slope at 1 is infinite, and is taken as 0.
    return 1 - jnp.where(t == 1, 0, jnp.sqrt(jnp.where(t == 1, 1, 1 - t * t)))


def _exponential(t: Values) -> Values:
    # Penner's, lowered so that it starts from 0 without a jump.
    return (jnp.exp2(10 * t) - 1) / 1023


def _bounce(t: Values) -> Values:
    """The highest of four parabolas, each half as wide as the next."""
    arches = ((11, 4), (5, 2), (2, 1), (0.5, 0.5))  # centre and radius, in elevenths
    heights = [(radius**2 - (11 * t - center) ** 2) / 16 for center, radius in arches]
    return functools.reduce(fast_max, heights)


def _in_and_out(curve: Callable[[Values], Values], t: Values) -> Values:
    half = curve(2 * jnp.where(t < 0.5, t, 1 - t)) / 2
    return jnp.where(t < 0.5, half, 1 - half)


class Easing(NamedTuple):
    """A curve from (0, 0) to (1, 1), with the bounds that a distance field needs to use it."""

    curve: Callable[[Values], Values]  # on 0..1
    slope: float  # at least its steepest
    range: tuple[float, float] = (0, 1)

    def reversed(self) -> "Easing":
        low, high = self.range
        return Easing(lambda t: 1 - self.curve(1 - t), self.slope, (1 - high, 1 - low))

    def in_and_out(self) -> "Easing":
        low = self.range[0] / 2
        return Easing(functools.partial(_in_and_out, self.curve), self.slope, (low, 1 - low))


_PENNER = {
    "sine": Easing(lambda t: 1 - jnp.cos(t * (math.pi / 2)), math.pi / 2),
    "quadratic": Easing(lambda t: t**2, 2),
    "cubic": Easing(lambda t: t**3, 3),
    "quartic": Easing(lambda t: t**4, 4),
    "quintic": Easing(lambda t: t**5, 5),
    "exponential": Easing(_exponential, 10 * math.log(2) * 1024 / 1023),
    "circular": Easing(_circle, math.inf),
    "back": Easing(lambda t: t * t * (t + _OVERSHOOT * (t - 1)), 3 + _OVERSHOOT, (-0.1001, 1)),
    # Its bounds have no closed form, and are rounded outwards.
    "elastic": Easing(
        lambda t: _exponential(t) * jnp.cos((1 - t) * (math.tau / 0.3)), 15.4, (-0.373, 1)
    ),
    "bounce": Easing(_bounce, 5.5),
}
# By the names that shapes' operators take.
EASINGS = {
    "linear": Easing(lambda t: t, 1),
    "smoothstep": Easing(_hermite, 1.5),
    **{f"in_{kind}": easing for kind, easing in _PENNER.items()},
    **{f"out_{kind}": easing.reversed() for kind, easing in _PENNER.items()},
    **{f"in_out_{kind}": easing.in_and_out() for kind, easing in _PENNER.items()},
}


def ease_in(x: Numbers, kind: str = "cubic") -> Values:
    """One of Penner's easings from 0 to 1, which starts slowly.

    Args:
        kind: `"sine"`, `"quadratic"`, `"cubic"`, `"quartic"`, `"quintic"`, `"exponential"`,
            `"circular"`, `"back"`, `"elastic"` or `"bounce"`.
    """
    return _easing(kind)(saturate(leaf(x, "x")))


def ease_out(x: Numbers, kind: str = "cubic") -> Values:
    """`ease_in` reversed, so that it ends slowly."""
    return 1 - ease_in(1 - leaf(x, "x"), kind)


def ease_in_out(x: Numbers, kind: str = "cubic") -> Values:
    """`ease_in` to the middle, and `ease_out` from there."""
    return _in_and_out(_easing(kind), saturate(leaf(x, "x")))


def _easing(kind: str) -> Callable[[Values], Values]:
    return _PENNER[choice(kind, "kind", _PENNER)].curve


def _arrays(**given: Numbers) -> list[Values]:
    arrays = {name: leaf(value, name) for name, value in given.items()}
    shape = broadcast_batches(**{name: array.shape for name, array in arrays.items()})
    return [jnp.broadcast_to(array, shape) for array in arrays.values()]


def _check_range(value: Numbers, name: str, low: float, high: float) -> None:
    if not is_traced(value) and not np.all((low <= (x := floats(value, name))) & (x <= high)):
        raise ValueError(f"{name} must be from {low} to {high}, got {value!r:.80}")
