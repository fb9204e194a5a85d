"""Compositors: Porter and Duff's, the W3C's blend modes, and Gezira's subtract and invert.

The formulas are those of the W3C's Compositing and Blending Level 1. Colours here have their
channels first; `s` is the source and `b` the backdrop. Those that SVG's filters have also run in
NumPy.
"""

import functools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, choice, coordinates
from arraygfx._base.arrays import array_module, where
from arraygfx._jax.kernels import fast_max, fast_min

Premultiplied = Float[Array, "4 *pixels"]
Straight = Float[Array, "3 *pixels"]
Compositor = Callable[[Premultiplied, Premultiplied], Premultiplied]

# The fraction of each side that is kept, as a function of the other's alpha.
_NONE, _ALL = (lambda alpha: 0), (lambda alpha: 1)
_IN, _OUT = (lambda alpha: alpha), (lambda alpha: 1 - alpha)
_PORTER_DUFF = {
    "clear": (_NONE, _NONE),
    "source": (_ALL, _NONE),
    "destination": (_NONE, _ALL),
    "over": (_ALL, _OUT),
    "destination-over": (_OUT, _ALL),
    "source-in": (_IN, _NONE),
    "destination-in": (_NONE, _IN),
    "source-out": (_OUT, _NONE),
    "destination-out": (_NONE, _OUT),
    "source-atop": (_IN, _OUT),
    "destination-atop": (_OUT, _IN),
    "xor": (_OUT, _OUT),
}
# These change the backdrop even where the source is clear.
UNBOUNDED = frozenset(
    "clear source source-in destination-in source-out destination-atop subtract invert".split()
)

# Below this a divisor counts as zero: far under an 8-bit step, and above float32's rounding.
_TINY = 1e-6
# The largest rounding error in a sum of coverages that should be 1.
_ROUNDING = 1e-4


def _porter_duff(source: Callable, backdrop: Callable, s: Array, b: Array) -> Premultiplied:
    return source(b[3:]) * s + backdrop(s[3:]) * b


def _ratio(a: Array, b: Array, otherwise: Array | float) -> Array:
    return where(b > _TINY, a / where(b > _TINY, b, 1), otherwise)


def _blended(mix: Callable[[Straight, Straight], Straight], s: Array, b: Array) -> Premultiplied:
    """Each side where it is alone, and `mix` of their straight colours where they overlap."""
    both = mix(_ratio(s[:3], s[3:], 0), _ratio(b[:3], b[3:], 0))
    xp = array_module(both)
    overlap = s[3:] * b[3:] * xp.concatenate([both, xp.ones_like(s[3:])])
    return _porter_duff(_OUT, _OUT, s, b) + overlap


def _screen(s: Straight, b: Straight) -> Straight:
    return s + b - s * b


def _hard_light(s: Straight, b: Straight) -> Straight:
    return where(s <= 0.5, 2 * s * b, _screen(2 * s - 1, b))


def _soft_light(s: Straight, b: Straight) -> Straight:
    lighter = where(b <= 0.25, ((16 * b - 12) * b + 4) * b, array_module(b).sqrt(fast_max(b, 0.25)))
    return b + (2 * s - 1) * where(s <= 0.5, b * (1 - b), lighter - b)


def _dodge(s: Straight, b: Straight) -> Straight:
    return fast_min(_ratio(b, 1 - s, (b > _TINY).astype(b.dtype)), 1)


def _luminosity(c: Straight) -> Array:
    return 0.3 * c[:1] + 0.59 * c[1:2] + 0.11 * c[2:]


def _range(c: Straight) -> tuple[Array, Array]:
    return fast_min(fast_min(c[:1], c[1:2]), c[2:]), fast_max(fast_max(c[:1], c[1:2]), c[2:])


def _with_luminosity(c: Straight, of: Straight) -> Straight:
    """`c` at the luminosity of `of`, desaturated as much as is needed to stay in gamut."""
    grey, chroma = _luminosity(of), c - _luminosity(c)
    low, high = _range(chroma)
    return grey + chroma * fast_min(fast_min(_ratio(grey, -low, 1), _ratio(1 - grey, high, 1)), 1)


def _with_saturation(c: Straight, of: Straight) -> Straight:
    (low, high), (wanted_low, wanted_high) = _range(c), _range(of)
    return (c - low) * _ratio(wanted_high - wanted_low, high - low, 0)


_MIXES: dict[str, Callable[[Straight, Straight], Straight]] = {
    "multiply": operator.mul,
    "screen": _screen,
    "overlay": lambda s, b: _hard_light(b, s),
    "darken": fast_min,
    "lighten": fast_max,
    "color-dodge": _dodge,
    "color-burn": lambda s, b: 1 - _dodge(1 - s, 1 - b),
    "hard-light": _hard_light,
    "soft-light": _soft_light,
    "difference": lambda s, b: abs(s - b),
    "exclusion": lambda s, b: s + b - 2 * s * b,
    "hue": lambda s, b: _with_luminosity(_with_saturation(s, b), b),
    "saturation": lambda s, b: _with_luminosity(_with_saturation(b, s), b),
    "color": _with_luminosity,
    "luminosity": lambda s, b: _with_luminosity(b, s),
}
# The names that CSS has for them.
BLEND_MODES = tuple(_MIXES)


def _plus(s: Premultiplied, b: Premultiplied) -> Premultiplied:
    """A clamped sum. One that exceeds 1 only by rounding keeps its derivative."""
    total = s + b
    return jnp.where(total > 1 + _ROUNDING, 1, total - lax.stop_gradient(fast_max(total - 1, 0)))


BLENDS: dict[str, Compositor] = {
    **{name: functools.partial(_porter_duff, *shares) for name, shares in _PORTER_DUFF.items()},
    "plus": _plus,
    **{name: functools.partial(_blended, mix) for name, mix in _MIXES.items()},
    "subtract": lambda s, b: fast_max(s + b - 1, 0),
    "invert": lambda s, b: jnp.concatenate([b[3:] - b[:3], b[3:]]),
}


def composite(source: Numbers, backdrop: Numbers, *, blend: str = "over") -> Float[Array, "... 4"]:
    """Composites the image `source` onto the image `backdrop`. Leading axes broadcast.

    `blend` is one of Porter and Duff's operators, or one of CSS's blend modes, or `"plus"`,
    `"subtract"` or `"invert"`.
    """
    source, backdrop = coordinates(source, "source", 4), coordinates(backdrop, "backdrop", 4)
    broadcast_batches(source=source.shape[:-1], backdrop=backdrop.shape[:-1])
    return _composite(source, backdrop, choice(blend, "blend", BLENDS))


@functools.partial(jax.jit, static_argnums=2)
def _composite(source: Array, backdrop: Array, blend: str) -> Array:
    images = (jnp.moveaxis(image, -1, 0) for image in jnp.broadcast_arrays(source, backdrop))
    return jnp.moveaxis(BLENDS[blend](*images), 0, -1)
