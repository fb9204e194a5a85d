"""Materials: what a surface does with light, in numbers or textures."""

import copy
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, check_type, leaf, vector
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, linear_light, rgb_or_rgba, saturate
from arraygfx._core.displayed import Displayed
from arraygfx._core.vectors import Scalar, Vector
from arraygfx._jax.kernels import fast_max, fusion_barrier
from arraygfx._textures.samplers import PointSampler, luminance
from arraygfx._textures.texture import Texture, sampler_of
from arraygfx.sdf._shapes.shape import Parameters, parameter
from arraygfx.sdf._shapes.surface import Surface, colored

TermValue = Float[Array, "..."] | Texture | None

# Any of these makes a surface reflect as well as scatter.
GLOSSY = {"roughness", "metalness", "mirror", "transmission", "ior"}
# An index of refraction that a fit has pushed to zero or below is taken as this.
_MIN_IOR = 1e-2
# How a term is kept in its range, if that is not 0 to 1.
_IN_RANGE: dict[str, Callable[[Array], Array]] = {
    "ior": lambda index: fast_max(index, _MIN_IOR),
    "absorption": lambda rates: fast_max(rates[:3], 0),
    "emission": linear_light,
}


@stored_as("sdf.material")
class Material(Displayed, Parameters):
    """What a surface does with light, for `shape.paint`. With only a colour, it is matte.

    Any term may be a texture. A scalar term takes its luminance times its alpha.
    Leading axes are many materials. A term that is None costs nothing.

    Args:
        color: a metal's tint too, and glass's. Its alpha is the surface's opacity.
        roughness: from 0, polished, to 1. Without `paths`, from 0.5 up it mirrors only the sky.
        metalness: from 0 to 1.
        mirror: the fraction of light that a colourless mirror coat reflects.
        transmission: the fraction of what enters the surface that is refracted, not diffused.
        ior: the index of refraction, 1.5 by default. It also sets how much a non-metal reflects.
        absorption: Beer's coefficient inside, for a unit of length: one number, or one a channel.
        emission: the colour of its own light. Channels may be above 1. It lights other surfaces
            only in a render with `paths`.
        bump: a texture of heights that tilt the normal, and `bump_height` the height of white.
    """

    color: TermValue = parameter(1)
    roughness: TermValue = parameter()
    metalness: TermValue = parameter()
    mirror: TermValue = parameter()
    transmission: TermValue = parameter()
    ior: TermValue = parameter()
    absorption: TermValue = parameter(1)
    emission: TermValue = parameter(1)
    bump: Texture | None = parameter()
    bump_height: Float[Array, "..."] | None = parameter()

    def __init__(
        self,
        color: Color | Texture = "white",
        *,
        roughness: Numbers | Texture = None,
        metalness: Numbers | Texture = None,
        mirror: Numbers | Texture = None,
        transmission: Numbers | Texture = None,
        ior: Numbers | Texture = None,
        absorption: Numbers | Texture = None,
        emission: Color | Texture = None,
        bump: Texture | None = None,
        bump_height: Numbers = 0.01,
    ) -> None:
        def converted(
            value: Any, name: str, convert: Callable[[Any, str], Array] = leaf
        ) -> TermValue:
            return value if value is None or isinstance(value, Texture) else convert(value, name)

        check_type(bump, "bump", (Texture, type(None)), "a texture or None")
        self.color = color if isinstance(color, Texture) else rgb_or_rgba(color, "color")
        self.roughness = converted(roughness, "roughness")
        self.metalness = converted(metalness, "metalness")
        self.mirror = converted(mirror, "mirror")
        self.transmission = converted(transmission, "transmission")
        self.ior = converted(ior, "ior")
        self.absorption = converted(absorption, "absorption", lambda x, name: vector(x, name, 3))
        self.emission = converted(emission, "emission", rgb_or_rgba)
        self.bump = bump
        self.bump_height = None if bump is None else leaf(bump_height, "bump_height")
        arrays = ((name, x, rank) for name, x, rank in self._present() if eqx.is_array(x))
        broadcast_batches(**{name: x.shape[: x.ndim - rank] for name, x, rank in arrays})

    def _present(self) -> Iterator[tuple[str, Any, int]]:
        """Each term that is not None, with the rank of one member's value."""
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is not None:
                yield field.name, value, field.metadata["rank"]

    def _changed(self, change: Callable[[Any, int], Any]) -> Self:
        # Not `dataclasses.replace`, which would check the new values as it does a user's.
        other = copy.copy(self)
        for name, value, rank in self._present():
            object.__setattr__(other, name, change(value, rank))
        return other

    def _map_parameters(self, change: Callable[[Array, int], Any]) -> Self:
        return self._changed(lambda x, rank: change(x, rank) if eqx.is_array(x) else x)

    def _prepared(self) -> Self:
        return self._changed(lambda x, _: sampler_of(x) if isinstance(x, Texture) else x)

    @property
    def _terms(self) -> set[str]:
        """The names of its surface's terms, and "bump" if it has one."""
        names = {name for name, _, _ in self._present()}
        is_opaque = getattr(self.color, "shape", ())[-1:] == (3,)
        names |= {"gloss"} if names & GLOSSY else set()
        return names if is_opaque else names | {"opacity"}

    def _at(self, point: Vector, normal: Callable[[], Vector]) -> tuple[Surface, Scalar | None]:
        """The surface of a prepared material; and the height of its bumps."""
        values = {}
        for name, value, rank in self._present():
            if isinstance(value, PointSampler):
                value = fusion_barrier(
                    value.color(point, normal) if rank else luminance(value.shade(point, normal))
                )
            values[name] = value
        height = values.pop("bump") * values.pop("bump_height") if "bump" in values else None
        return surface_of(values), height


def surface_of(values: dict[str, Array]) -> Surface:
    """A material's terms, each kept in its range."""
    rest = {k: _IN_RANGE.get(k, saturate)(x) for k, x in values.items() if k != "color"}
    gloss = {"gloss": jnp.ones(())} if values.keys() & GLOSSY else {}
    return colored(values["color"]) | rest | gloss
