"""Cameras. For each, a ray's origin and direction are linear in the pixel's coordinates."""

import abc
import dataclasses
import math
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    choice,
    coordinates,
    floats,
    image_size,
    is_traced,
    namespace,
    one_vector,
    positive,
    scalar,
)
from arraygfx._base.registry import stored_as
from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.image import grid
from arraygfx._core.vectors import Scalar, Vector, dot, length, rotation, unit

# A matrix's entry counts as zero up to this fraction of its diagonal, as inversion may leave it.
_NEGLIGIBLE = 1e-5
# A focus that a fit has pushed to zero or below is taken as this.
_NEAREST = 1e-9


class RayGenerator(NamedTuple):
    """A camera's rays, as matrices that take `(x, y, 1)` in pixels."""

    origin: Float[Array, "3 3"]
    direction: Float[Array, "3 3"]

    def ray(self, position: Float[Array, "2"]) -> tuple[Vector, Vector]:
        x, y = position
        origin, direction = (m[:, 0] * x + m[:, 1] * y + m[:, 2] for m in self)
        return origin, unit(direction)

    def project(self, point: Vector) -> tuple[Float[Array, "2"], Scalar]:
        """The position whose ray passes through `point`, and how far along the ray that is."""
        # Either the origin varies across the image or the direction does, never both. So
        # point - corner = w x across + w y down + s ahead, where w is 1 if it is the origin, or s.
        across, down = (self.origin + self.direction).T[:2]
        corner, ahead = self.origin[:, 2], self.direction[:, 2]
        dual = jnp.cross(jnp.stack([down, ahead, across]), jnp.stack([ahead, across, down]))
        wx, wy, s = dot(dual, (point - corner)[None]) / dot(dual[2], ahead)
        converges = (self.direction[:, :2] != 0).any()
        position = jnp.stack([wx, wy]) / jnp.where(converges & (s != 0), s, 1)
        return position, s * length(dot(self.direction, jnp.append(position, 1)[None]))


class Projection(NamedTuple):
    """Where points are in an image."""

    position: Float[Array, "... 2"]  # (x, y) in pixels, as in 2D
    depth: Float[Array, "..."]  # along the ray, in world units, like a render's buffer


class Camera(eqx.Module):
    """Where a scene is seen from. From `perspective`, `orthographic` or `from_matrices`."""

    def __new__(cls, *_: object, **__: object) -> Self:
        if cls is Camera:
            raise TypeError("make one with Camera.perspective, .orthographic or .from_matrices")
        return super().__new__(cls)

    @abc.abstractmethod
    def _ray_generator(self, width: int, height: int) -> RayGenerator: ...

    @abc.abstractmethod
    def _orbit(self, angle: Scalar, axis: Vector | None, center: Vector | None) -> "Camera": ...

    def rays(self, width: int, height: int) -> tuple[Float[Array, "h w 3"], Float[Array, "h w 3"]]:
        """The origin and unit direction of the ray through each pixel's centre."""
        centers, raygen = grid(width, height), self._ray_generator(width, height)
        return jnp.vectorize(raygen.ray, signature="(2)->(3),(3)")(centers)

    def project(self, points: Numbers, width: int, height: int) -> Projection:
        """Where `points[..., 3]` are in a `width` x `height` image: the inverse of `rays`.

        Only a point with `depth > 0` is in front of the camera. One behind it has a negative depth
        and the position of the ray that points away from it; one beside it has depth 0.
        """
        return _project(self, coordinates(points, "points", 3), image_size(width, height))

    def orbit(self, angle: Numbers, *, axis: Numbers = None, center: Numbers = None) -> "Camera":
        """Carried `angle` radians around `axis` through `center`, by the right-hand rule.

        They default to the camera's `up` and `target`; or, from matrices, to y and the origin.
        """
        if axis is not None and not is_traced(axis) and not floats(axis, "axis").any():
            raise ValueError("axis must have a direction, got (0, 0, 0)")
        angle = scalar(angle, "angle")
        axis = None if axis is None else one_vector(axis, "axis", 3)
        return self._orbit(angle, axis, None if center is None else one_vector(center, "center", 3))

    @staticmethod
    def perspective(
        eye: Numbers,
        target: Numbers,
        fov: Numbers,
        *,
        up: Numbers = (0, 1, 0),
        aperture: Numbers = None,
        focus: Numbers = None,
    ) -> "Camera":
        """A camera at `eye` that looks at `target`. `fov` is the vertical angle, in radians.

        Args:
            aperture: the diameter of its lens, in world units. Only a render with `paths` blurs
                what is out of focus; for anything else, it is a pinhole.
            focus: how far ahead the plane in focus is. By default it passes through `target`.
        """
        angle = scalar(fov, "fov")
        if not is_traced(fov) and not 0 < floats(fov, "fov") < math.pi:
            raise ValueError(f"fov must be in radians, between 0 and pi, got {fov}")
        if aperture is None and focus is None:
            return Perspective(*_pose(eye, target, up), angle)
        diameter = scalar(0 if aperture is None else aperture, "aperture")
        if not is_traced(diameter) and not 0 <= diameter < math.inf:
            raise ValueError(f"aperture must be a diameter of 0 or more, got {aperture}")
        distance = None if focus is None else positive(focus, "focus")
        return ThinLens(*_pose(eye, target, up), angle, diameter, distance)

    @staticmethod
    def orthographic(
        eye: Numbers, target: Numbers, height: Numbers, *, up: Numbers = (0, 1, 0)
    ) -> "Camera":
        """Parallel rays towards `target`, from a window around `eye`, `height` units tall."""
        return Orthographic(*_pose(eye, target, up), positive(height, "height"))

    @staticmethod
    def from_matrices(
        K: Numbers, camera_to_world: Numbers, width: int, height: int, *, convention: str = "opencv"
    ) -> "Camera":
        """A calibrated pinhole, whose 3 x 3 intrinsics `K` are for a `width` x `height` image.

        `camera_to_world` is 4 x 4 or 3 x 4. Under `"opencv"` the camera looks along +z with y down;
        under `"opengl"`, along -z with y up. Either way `K` gives pixels from the image's top left
        corner, so the first pixel's centre is (0.5, 0.5), as in COLMAP. OpenCV's own calibration
        puts that centre at (0, 0): add 0.5 to its cx and cy.

        Both matrices act on column vectors, and are homogeneous: `2 * K` is the same camera.
        """
        intrinsics, pose = floats(K, "K"), floats(camera_to_world, "camera_to_world")
        if intrinsics.shape != (3, 3):
            raise ValueError(f"K must have shape (3, 3), got {intrinsics.shape}")
        if pose.shape not in ((3, 4), (4, 4)):
            raise ValueError(f"camera_to_world must have shape (4, 4) or (3, 4), got {pose.shape}")
        intrinsics, pose = _homogeneous(intrinsics, "K"), _homogeneous(pose, "camera_to_world")
        if not is_traced(intrinsics):
            _check_intrinsics(intrinsics)
        convention = choice(convention, "convention", ("opencv", "opengl"))
        size = image_size(width, height)
        return Calibrated(jnp.asarray(intrinsics), jnp.asarray(pose), size, convention)


def _homogeneous(matrix: Any, name: str) -> Any:
    """`matrix`, scaled so that its bottom row ends in 1. A row of zeros was just not filled in."""
    if matrix.shape == (3, 4):
        return matrix
    if not is_traced(matrix):
        *rest, corner = matrix[-1]
        if corner < 0 or np.abs(rest).max() > _NEGLIGIBLE * corner:
            hint = ": is it transposed?" if not matrix[:-1, -1].any() else ""
            raise ValueError(
                f"{name} must have a bottom row of {(0,) * len(rest) + (1,)}, or a positive "
                f"multiple of it, got {matrix[-1].tolist()}{hint}"
            )
    xp = namespace(matrix)
    return matrix / xp.where(matrix[-1, -1] == 0, 1, matrix[-1, -1])


def _check_intrinsics(K: np.ndarray) -> None:
    if not K[0, 0] or not K[1, 1] or abs(K[1, 0]) > _NEGLIGIBLE * abs(K[1, 1]):
        raise ValueError(
            f"K must be [[fx, skew, cx], [0, fy, cy], [0, 0, 1]] with fx and fy not 0, "
            f"got {K.tolist()}"
        )


@bounded_jit
def _project(camera: Camera, points: Float[Array, "... 3"], size: tuple[int, int]) -> Projection:
    project = jnp.vectorize(camera._ray_generator(*size).project, signature="(3)->(2),()")
    return Projection(*project(points))


def _pose(eye: Numbers, target: Numbers, up: Numbers) -> tuple[Vector, Vector, Vector]:
    pose = one_vector(eye, "eye", 3), one_vector(target, "target", 3), one_vector(up, "up", 3)
    if not is_traced(pose) and np.array_equal(pose[0], pose[1]):
        raise ValueError(f"eye and target must differ, but both are {pose[0].tolist()}")
    return pose


def axes(forward: Vector, up: Vector) -> Float[Array, "3 3"]:
    """The unit vectors to the right, down and forwards, as rows."""
    forward = unit(forward)
    right = jnp.cross(forward, up)
    # Looking along `up`, any roll is as good: keep x to the right, as a map does, if it can be.
    x = jnp.where(jnp.abs(forward[0]) < 0.9, jnp.array([1.0, 0, 0]), jnp.array([0, 0, 1.0]))
    is_defined = dot(right, right) > 1e-12 * dot(up, up)
    right = unit(jnp.where(is_defined, right, x - dot(x, forward) * forward))
    return jnp.stack([right, jnp.cross(forward, right), forward])


def _constant(vector: Vector) -> Float[Array, "3 3"]:
    return jnp.pad(vector[:, None], ((0, 0), (2, 0)))


@bounded_jit
def _rotated(vectors: Float[Array, "n 3"], angle: Scalar, axis: Vector) -> Float[Array, "n 3"]:
    return dot(rotation(angle, axis)[None], vectors[:, None])


class _Aimed(Camera):
    eye: Vector
    target: Vector
    up: Vector

    def _image_plane(self, tall: Scalar, width: int, height: int) -> Float[Array, "2 3 3"]:
        """Matrices from a pixel to its offset in an image plane that is `tall`, and to forwards."""
        right, down, forward = axes(self.target - self.eye, self.up)
        corner = -(right * width + down * height) / 2
        offsets = jnp.stack([right, down, corner], axis=-1) * tall / height
        return jnp.stack([offsets, _constant(forward)])

    def _orbit(self, angle: Scalar, axis: Vector | None, center: Vector | None) -> Camera:
        center = self.target if center is None else center
        arms = jnp.stack([self.eye - center, self.target - center, self.up])
        eye, target, up = _rotated(arms, angle, self.up if axis is None else axis)
        return dataclasses.replace(self, eye=center + eye, target=center + target, up=up)


@stored_as("sdf.perspective")
class Perspective(_Aimed):
    fov: Scalar

    def _ray_generator(self, width: int, height: int) -> RayGenerator:
        tall = 2 * jnp.tan(self.fov / 2)
        offsets, forward = self._image_plane(tall, width, height)
        return RayGenerator(_constant(self.eye), forward + offsets)


class Lens(NamedTuple):
    """A thin lens. Each point of it is a pinhole, and all of them agree on the plane in focus."""

    radii: Float[Array, "2 3"]  # to the right, and down
    power: Scalar  # one over the distance to that plane

    def pinhole(self, raygen: RayGenerator, place: Float[Array, "2"]) -> RayGenerator:
        """The rays through one `place` in the unit disc."""
        offset = _constant(dot(self.radii.T, place[None]))
        return RayGenerator(raygen.origin + offset, raygen.direction - offset * self.power)


@stored_as("sdf.thin_lens")
class ThinLens(Perspective):
    aperture: Scalar
    focus: Scalar | None

    def _lens(self) -> Lens:
        ahead = self.target - self.eye
        focus = length(ahead) if self.focus is None else self.focus
        return Lens(axes(ahead, self.up)[:2] * self.aperture / 2, 1 / jnp.maximum(focus, _NEAREST))


@stored_as("sdf.orthographic")
class Orthographic(_Aimed):
    height: Scalar

    def _ray_generator(self, width: int, height: int) -> RayGenerator:
        offsets, forward = self._image_plane(self.height, width, height)
        return RayGenerator(_constant(self.eye) + offsets, forward)


@stored_as("sdf.calibrated")
class Calibrated(Camera):
    K: Float[Array, "3 3"]
    camera_to_world: Float[Array, "rows 4"]
    size: tuple[int, int] = eqx.field(static=True)
    convention: str = eqx.field(static=True)

    def _ray_generator(self, width: int, height: int) -> RayGenerator:
        (fx, skew, cx), (_, fy, cy) = self.K[:2]
        right, down, forward, eye = self.camera_to_world[:3].T
        if self.convention == "opengl":
            down, forward = -down, -forward
        per_x = right / fx
        per_y = (down - skew * per_x) / fy
        columns = per_x * self.size[0] / width, per_y * self.size[1] / height
        corner = forward - cx * per_x - cy * per_y
        return RayGenerator(_constant(eye), jnp.stack([*columns, corner], axis=-1))

    def _orbit(self, angle: Scalar, axis: Vector | None, center: Vector | None) -> Camera:
        pivot = jnp.zeros((4, 3)).at[3].set(0 if center is None else center)
        axis = jnp.array([0.0, 1.0, 0.0]) if axis is None else axis
        columns = pivot + _rotated(self.camera_to_world[:3].T - pivot, angle, axis)
        return dataclasses.replace(self, camera_to_world=self.camera_to_world.at[:3].set(columns.T))
