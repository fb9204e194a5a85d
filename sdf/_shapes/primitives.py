"""The shapes that others are made of. The distance formulas are Inigo Quilez's."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, leaf, positive, vector
from arraygfx._base.registry import stored_as
from arraygfx._core.functions import call_with_params, closure_convert, with_parameters
from arraygfx._core.vectors import Scalar, Vector, length
from arraygfx._jax.kernels import fast_max
from arraygfx._jax.staging import array_spec
from arraygfx.sdf._shapes.distances import corner
from arraygfx.sdf._shapes.shape import Boxes, Distortion, Primitive, Sample, Shape, parameter


def from_arguments(node: Callable[..., Shape], **arguments: Numbers) -> Shape:
    """A node from a user's numbers, checked. A class's `parameter(1)` fields are 3-vectors."""
    fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
    vectors = {field.name for field in fields if field.metadata.get("rank")}
    leaves = {k: vector(x, k, 3) if k in vectors else leaf(x, k) for k, x in arguments.items()}
    broadcast_batches(**{k: x.shape[: x.ndim - (k in vectors)] for k, x in leaves.items()})
    return node(**leaves)


def centered_box(half: Numbers) -> Boxes:
    half = jnp.broadcast_to(fast_max(half, 0.0), (3,))
    return jnp.stack([-half, half])[None]


@stored_as("sdf.sphere")
class Sphere(Primitive):
    radius: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(length(point) - self.radius)

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(self.radius + level)


@stored_as("sdf.box")
class Box(Primitive):
    size: Float[Array, "... 3"] = parameter(1)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(corner(jnp.abs(point) - self.size / 2, jnp.abs(self.size).max()))

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(self.size / 2 + level)


@stored_as("sdf.torus")
class Torus(Primitive):
    major: Float[Array, "..."] = parameter()
    minor: Float[Array, "..."] = parameter()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        from_ring = jnp.stack([length(point[::2]) - self.major, point[1]])
        return Sample(length(from_ring) - self.minor)

    def _boxes(self, level: Scalar) -> Boxes:
        return centered_box(self.major * jnp.array([1.0, 0.0, 1.0]) + self.minor + level)


@stored_as("sdf.plane")
class Plane(Primitive):
    def _sample(self, point: Vector, painted: bool) -> Sample:
        return Sample(point[1])

    def _boxes(self, level: Scalar) -> Boxes:
        return jnp.array([[[-jnp.inf] * 3, [jnp.inf, level, jnp.inf]]])


@stored_as("sdf.custom")
class Custom(Shape):
    function: Callable[..., Scalar] = eqx.field(static=True)
    params: tuple[Any, ...]
    # These describe the field and are not parameters of it, so a fit must not move them.
    box: Float[Array, "2 3"] | None
    lipschitz: Scalar

    def _value(self, point: Vector) -> Any:
        return call_with_params(self.function, point, self.params)

    def _sample(self, point: Vector, painted: bool) -> Sample:
        value = self._value(point)
        if not eqx.is_array_like(value) or jnp.shape(value) not in ((), (1,)):
            got = f"shape {jnp.shape(value)}" if eqx.is_array(value) else type(value).__name__
            raise ValueError(f"function must return one distance for a point, got {got}")
        return Sample(jnp.reshape(value, ()) / jax.lax.stop_gradient(self.lipschitz))

    def _boxes(self, level: Scalar) -> Boxes:
        if self.box is None:
            return centered_box(jnp.inf)
        box, lipschitz = jax.lax.stop_gradient((self.box, self.lipschitz))
        return box + centered_box(level * lipschitz)

    def _prepared(self) -> Shape:
        return Custom(
            *closure_convert(lambda p: self._value(p), array_spec(3)), self.box, self.lipschitz
        )

    def _distorted(self, of_parts: Distortion) -> Distortion:
        return Distortion()  # a shape among its parameters is read only by the function


def sphere(radius: Numbers = 1) -> Shape:
    """A ball around the origin."""
    return Sphere(leaf(radius, "radius"))


def box(size: Numbers = 1) -> Shape:
    """A box around the origin. `size` is its whole edge lengths: one number, or `(x, y, z)`."""
    return Box(vector(size, "size", 3))


def torus(major: Numbers, minor: Numbers) -> Shape:
    """A ring of radius `major` around the y axis, whose tube has radius `minor`."""
    return from_arguments(Torus, major=major, minor=minor)


def plane() -> Shape:
    """The ground: everything below y = 0."""
    return Plane()


def custom(
    function: Callable[..., Scalar], *params: Any, bounds: Numbers = None, lipschitz: Numbers = 1
) -> Shape:
    """A shape from `function(point[3], *params) -> distance`, in any JAX code.

    The surface is where the value changes sign. If it is never negative, thicken it by `.round`.

    Args:
        params: numbers, arrays or any pytrees, such as an `equinox.nn.MLP`. Python floats become
            arrays, and so parameters; ints and other values are static.
        bounds: the lowest and highest corner of a box that holds it. Without them the default
            camera cannot frame it, and rays that miss it take longer.
        lipschitz: the most that the value changes over a unit of length. It is divided by this.
    """
    box, slope = optional_box(bounds), positive(lipschitz, "lipschitz")
    return Custom(*with_parameters(function, params), box, slope)


def optional_box(bounds: Numbers) -> Float[Array, "2 3"] | None:
    corners = None if bounds is None else leaf(bounds, "bounds")
    if corners is not None and corners.shape != (2, 3):
        raise ValueError(f"bounds must be two corners, of shape (2, 3), got {corners.shape}")
    return corners
