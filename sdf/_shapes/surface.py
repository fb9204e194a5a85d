"""A surface's material at a point: a dict of only those terms that some part of the shape has."""

from collections.abc import Iterable

import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._core.color import saturate
from arraygfx._core.vectors import Scalar

Surface = dict[str, Array]

# Each term, and its value where a material lacks it. `color` is sRGB, and `emission` linear.
DEFAULTS = {
    "color": (0.8, 0.8, 0.8),
    "opacity": 1.0,
    "gloss": 0.0,  # 1 if it reflects as well as scatters
    "roughness": 0.0,
    "metalness": 0.0,
    "mirror": 0.0,
    "transmission": 0.0,
    "ior": 1.5,
    "absorption": (0.0, 0.0, 0.0),
    "emission": (0.0, 0.0, 0.0),
}
# A blend of opaque surfaces may round to just under 1.
OPAQUE = 1 - 1e-5


def colored(color: Float[Array, " channels"]) -> Surface:
    """A colour's terms. It has an opacity only if it has a fourth channel."""
    color = saturate(color)
    return {"color": color[:3]} | ({"opacity": color[3]} if len(color) == 4 else {})


def term(surface: Surface | None, name: str) -> Array:
    return surface[name] if surface and name in surface else jnp.array(DEFAULTS[name])


def filled(surface: Surface | None, names: Iterable[str]) -> Surface:
    """`surface`, with all of `names` too."""
    wanted = {*names, *(surface or ())}
    return {name: term(surface, name) for name in DEFAULTS if name in wanted}


def mixed(a: Surface | None, b: Surface | None, share: Scalar) -> Surface | None:
    """`a`, with a `share` of `b`. None is an unpainted surface."""
    if a is None and b is None:
        return None
    first = filled(a, b or ())
    return {name: (1 - share) * x + share * term(b, name) for name, x in first.items()}
