"""Affine transforms. Each keeps its own parameters, so that a fitted rotation stays a rotation.

They are 2D, but a texture's may be 3D. Its vectors then have a last axis of 3, or of 1 for a number
that applies to every axis.
"""

import abc
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, broadcast_batches, leaf, namespace, vector
from arraygfx._base.jax_state import standard_promotion
from arraygfx._base.registry import stored_as
from arraygfx._core.vectors import rotation

# (x, y) goes to matrix @ (x, y, 1). A NumPy array where the parameters are known.
Matrix = Float[Array, "... 2 3"]
# The linear part and the offset of a 3D transform.
Spatial = tuple[Float[Array, "3 3"], Float[Array, "3"]]

T = TypeVar("T")

# NumPy warns of NaN and infinity, where JAX, given the same numbers under `jit`, does not.
ignore_float_errors = np.errstate(all="ignore")


@ignore_float_errors
@standard_promotion()
def apply(matrix: Matrix, points: Float[Array, "... 2"]) -> Float[Array, "... 2"]:
    # Not a matrix product, which a GPU or TPU would do at reduced precision.
    return matrix[..., 0] * points[..., :1] + matrix[..., 1] * points[..., 1:] + matrix[..., 2]


@ignore_float_errors
@standard_promotion()
def compose(outer: Matrix, inner: Matrix) -> Matrix:
    xp = namespace(outer, inner)
    outer, inner = xp.asarray(outer), xp.asarray(inner)
    linear = outer[..., :1] * inner[..., :1, :] + outer[..., 1:2] * inner[..., 1:, :]
    return xp.concatenate([linear[..., :2], linear[..., 2:] + outer[..., 2:]], axis=-1)


@ignore_float_errors
def inverse(matrix: Matrix) -> Matrix:
    """The inverse, or zeros for a singular matrix."""
    xp = namespace(matrix)
    (a, b, x), (c, d, y) = xp.moveaxis(xp.asarray(matrix), (-2, -1), (0, 1))
    determinant = a * d - b * c
    scale = xp.where(determinant == 0, 0, 1 / xp.where(determinant == 0, 1, determinant))
    return _matrix(d, -b, b * y - d * x, -c, a, c * x - a * y) * scale[..., None, None]


def stretch(matrix: Matrix) -> Float[Array, "... 2"]:
    """The half-width and half-height of the unit circle's image under `matrix`."""
    return namespace(matrix).sqrt(matrix[..., 0] ** 2 + matrix[..., 1] ** 2 + 1e-30)


class Transform(eqx.Module):
    @property
    @abc.abstractmethod
    def batch_shape(self) -> tuple[int, ...]: ...

    @abc.abstractmethod
    def matrix(self) -> Matrix: ...

    @abc.abstractmethod
    def spatial(self) -> Spatial:
        """An unbatched transform, in 3D. A 2D transform leaves z unchanged."""


@stored_as("translation")
class Translation(Transform):
    offset: Float[Array, "... 2"]

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.offset.shape[:-1]

    def matrix(self) -> Matrix:
        x, y = _components(self.offset)
        return _matrix(1, 0, x, 0, 1, y)

    def spatial(self) -> Spatial:
        return jnp.eye(3), _with_z(self.offset, 0)


@stored_as("rotation")
class Rotation(Transform):
    angle: Float[Array, "..."]
    center: Float[Array, "... 2"] | None

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return broadcast_batches(angle=self.angle.shape, center=_batch_of(self.center))

    @ignore_float_errors
    def matrix(self) -> Matrix:
        xp = namespace(self.angle)
        cos, sin = xp.cos(xp.asarray(self.angle)), xp.sin(xp.asarray(self.angle))
        return _about(self.center, cos, -sin, sin, cos)

    def spatial(self) -> Spatial:
        return _to_3d(self.matrix())


@stored_as("turn")
class Turn(Transform):
    """A right-handed rotation about any axis."""

    angle: Float[Array, "..."]
    axis: Float[Array, "... 3"]
    center: Float[Array, "... 3"] | None

    @property
    def batch_shape(self) -> tuple[int, ...]:
        leading = {"axis": self.axis.shape[:-1], "center": _batch_of(self.center)}
        return broadcast_batches(angle=self.angle.shape, **leading)

    def matrix(self) -> Matrix:
        raise TypeError("a turn about an axis is no map of the plane")

    def spatial(self) -> Spatial:
        return _about_in_space(self.center, rotation(self.angle, self.axis))


@stored_as("scaling")
class Scaling(Transform):
    factor: Float[Array, "... 2"]
    center: Float[Array, "... 2"] | None

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return broadcast_batches(factor=self.factor.shape[:-1], center=_batch_of(self.center))

    def matrix(self) -> Matrix:
        x, y = _components(self.factor)
        return _about(self.center, x, 0, 0, y)

    def spatial(self) -> Spatial:
        return _about_in_space(self.center, jnp.diag(_with_z(self.factor, 1)))


@stored_as("affine")
class Affine(Transform):
    entries: Matrix

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.entries.shape[:-2]

    def matrix(self) -> Matrix:
        return self.entries

    def spatial(self) -> Spatial:
        entries = self.entries
        return _to_3d(entries) if len(entries) == 2 else (entries[:, :3], entries[:, 3])


def matvec(matrix: Float[Array, "3 3"], vector: Float[Array, "3"]) -> Float[Array, "3"]:
    return matrix[:, 0] * vector[0] + matrix[:, 1] * vector[1] + matrix[:, 2] * vector[2]


def inverse_in_space(linear: Float[Array, "3 3"]) -> Float[Array, "3 3"]:
    """The inverse, or zeros for a singular matrix."""
    a, b, c = linear.T
    adjugate = jnp.stack([jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)])
    determinant = matvec(adjugate, a)[0]
    return jnp.where(determinant == 0, 0, adjugate / jnp.where(determinant == 0, 1, determinant))


def _to_3d(matrix: Matrix) -> Spatial:
    return jnp.eye(3).at[:2, :2].set(matrix[:, :2]), _with_z(matrix[:, 2], 0)


def _with_z(vector: Array, z: float) -> Float[Array, "3"]:
    return jnp.append(vector, z) if len(vector) == 2 else jnp.broadcast_to(vector, 3)


def _about_in_space(center: Array | None, linear: Float[Array, "3 3"]) -> Spatial:
    fixed = jnp.zeros(3) if center is None else _with_z(center, 0)
    return linear, fixed - matvec(linear, fixed)


def _batch_of(center: Float[Array, "... 2"] | None) -> tuple[int, ...]:
    return () if center is None else center.shape[:-1]


def _components(vectors: Float[Array, "... 2"]) -> tuple[Any, Any]:
    vectors = namespace(vectors).asarray(vectors)
    return vectors[..., 0], vectors[..., min(1, vectors.shape[-1] - 1)]


def _matrix(*entries: Any) -> Matrix:
    xp = namespace(*entries)
    flat = xp.stack(xp.broadcast_arrays(*entries), axis=-1)
    return flat.reshape(*flat.shape[:-1], 2, 3)


@ignore_float_errors
def _about(center: Float[Array, "... 2"] | None, a: Any, b: Any, c: Any, d: Any) -> Matrix:
    """The linear map [[a, b], [c, d]], moved so that `center` stays in place."""
    x, y = (0, 0) if center is None else _components(center)
    return _matrix(a, b, x - a * x - b * y, c, d, y - c * x - d * y)


class Movable(Generic[T]):
    """The transform methods of paths, pictures and textures. Leading axes make copies."""

    def _moved(self, transform: Transform) -> T:
        raise NotImplementedError

    def translate(self, offset: Numbers) -> T:
        """Moved by `offset`, which is `(x, y)`."""
        return self._moved(Translation(vector(offset, "offset", 2)))

    def rotate(self, angle: Numbers, *, center: Numbers = None) -> T:
        """Turned by `angle` radians from x towards y, about `center` or the origin."""
        return self._moved(Rotation(leaf(angle, "angle"), _center(center)))

    def scale(self, factor: Numbers, *, center: Numbers = None) -> T:
        """Scaled by `factor`, one number or `(x, y)`, about `center` or the origin."""
        return self._moved(Scaling(vector(factor, "factor", 2), _center(center)))

    def transform(self, matrix: Numbers) -> T:
        """Mapped by a 2 x 3 `matrix`, which takes `(x, y)` to `matrix @ (x, y, 1)`."""
        entries = leaf(matrix, "matrix")
        if entries.shape[-2:] != (2, 3):
            raise ValueError(f"matrix must have last axes of (2, 3), got shape {entries.shape}")
        return self._moved(Affine(entries))


def _center(center: Numbers) -> Float[Array, "... 2"] | None:
    return None if center is None else vector(center, "center", 2)
