"""A shape with its camera, lights and background."""

import dataclasses
import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, choice, count, positive, scalar
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, one_rgba
from arraygfx._core.displayed import Displayed
from arraygfx._core.vectors import Scalar, dot
from arraygfx.sdf._camera import Camera, Perspective, axes
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._lights.sky import Surround
from arraygfx.sdf._lights.sources import Ambient, Light, Point, Spot, Sun, daylight, is_soft
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._scenes.media import Medium, boxes_of
from arraygfx.sdf._scenes.world import LINEAR, TONES, Options, World
from arraygfx.sdf._scheduling.kernel_switch import warn_unless_on_gpu
from arraygfx.sdf._shapes.booleans import boxes_where, is_finite
from arraygfx.sdf._shapes.dimensions import prepared
from arraygfx.sdf._shapes.paint import terms_of
from arraygfx.sdf._shapes.shape import Boxes, Shape, hull

# The default camera looks from the front, right and above, through a mild lens.
_VIEW = (-0.55, -0.5, -1.0)
_FOV = 0.5
_MARGIN = 1.04
# The limit on bounces and layers. A hall of mirrors has faded, and a ray tree's size fits an int32.
_MAX_DEPTH = 30
# A subclass of `Light` itself has nothing that a renderer could read.
_LIGHTS = Sun, Point, Spot, Ambient, Surround
_EXPECTED_LIGHTS = "lights from sun, point_light, spot_light, ambient, sky or environment"


@stored_as("sdf.scene")
class Scene(Displayed, eqx.Module):
    """What `render` draws.

    Args:
        camera: by default one that frames the shape's finite parts. That framing carries no
            gradient, so give a camera to fit a shape's place or size.
        lights: one light or many, which are then all the light there is. By default, daylight.
        background: a colour; or None, for the lights' sky, and transparent if they have none.
        media: `fog` and `volume`s.
        occlusion: the radius of ambient occlusion, which dims ambient light and the sky.
        exposure: in stops, each of which doubles the light.
        tone: the tone mapping. `"clip"` clips at white; `"reinhard"` and `"filmic"` roll off.
            `"linear"` gives radiance, neither clipped nor sRGB-encoded, as an EXR file holds it.
    """

    shape: Shape
    camera: Camera | None
    lights: tuple[Light, ...] | None
    background: Float[Array, "4"] | None
    media: tuple[Medium, ...]
    occlusion: Scalar | None
    exposure: Scalar | None
    tone: str = eqx.field(static=True)

    def __init__(
        self,
        shape: Shape,
        *,
        camera: Camera | None = None,
        lights: Light | Iterable[Light] | None = None,
        background: Color = None,
        media: Medium | Iterable[Medium] = (),
        occlusion: Numbers = None,
        exposure: Numbers = None,
        tone: str = "clip",
    ) -> None:
        check_type(shape, "shape", Shape, "a shape")
        check_type(camera, "camera", (Camera, type(None)), "a Camera or None")
        self.shape, self.camera = shape, camera
        self.lights = None
        if lights is not None:
            self.lights = _as_tuple(lights, "lights", _LIGHTS, _EXPECTED_LIGHTS)
            if sum(isinstance(light, Surround) for light in self.lights) > 1:
                raise ValueError("lights must have at most one sky or environment")
        self.background = None if background is None else one_rgba(background, "background")
        self.media = _as_tuple(media, "media", Medium, "fogs or volumes")
        self.occlusion = None if occlusion is None else scalar(occlusion, "occlusion")
        self.exposure = None if exposure is None else scalar(exposure, "exposure")
        self.tone = choice(tone, "tone", (*TONES, LINEAR))


def _as_tuple(value: Any, name: str, kind: Any, expected: str) -> tuple[Any, ...]:
    items = tuple(value if isinstance(value, Iterable) else [value])
    for item in items:
        check_type(item, name, kind, expected)
    return items


def as_scene(scene: Scene | Shape, **settings: Any) -> Scene:
    """`scene` as a `Scene`, with each of `settings` that is not None in place of its own."""
    check_type(scene, "scene", (Scene, Shape), "a Scene or a shape")
    settings = {name: value for name, value in settings.items() if value is not None}
    if isinstance(scene, Shape):
        return Scene(scene, **settings)
    return dataclasses.replace(scene, **settings) if settings else scene


def for_screen(scene: Scene) -> Scene:
    """`scene` with a tone that a screen can show."""
    return as_scene(scene, tone="clip") if scene.tone == LINEAR else scene


def march_options(steps: int, tolerance: Numbers, far: Numbers) -> tuple[int, Any, Any]:
    warn_unless_on_gpu()
    tolerance = None if tolerance is None else positive(tolerance, "tolerance")
    return count(steps, "steps"), tolerance, None if far is None else positive(far, "far")


class Quality(NamedTuple):
    """How far a render follows light."""

    steps: int
    tolerance: Scalar | None
    far: Scalar | None
    bounces: int
    layers: int
    antialias: bool = False

    @staticmethod
    def of(steps: int, tolerance: Numbers, far: Numbers, bounces: int, layers: int) -> "Quality":
        counts = count(bounces, "bounces", least=0), count(layers, "layers")
        for name, number in zip(("bounces", "the count of layers"), counts, strict=True):
            if number > _MAX_DEPTH:
                raise ValueError(f"{name} must be at most {_MAX_DEPTH}, got {number}")
        return Quality(*march_options(steps, tolerance, far), *counts)


def world_of(
    scene: Scene, size: tuple[int, int], quality: Quality, output: str
) -> tuple[World, MarchRange, Options]:
    """Lower a scene to what the pipeline takes, for an image of `size` samples."""
    shape = prepared(scene.shape)
    march_range = MarchRange.of(shape, quality.tolerance, quality.far)
    media = tuple(medium._prepared() for medium in scene.media)
    boxes = jnp.concatenate([march_range.boxes, boxes_of(media)])
    raygen = (scene.camera or default_camera(boxes, size[0] / size[1]))._ray_generator(*size)
    lighting = Lighting.of(daylight() if scene.lights is None else scene.lights)
    terms = frozenset(terms_of(shape))
    is_matte = is_sunlit_matte(scene, terms) and output != "layers"
    background = None if is_matte else scene.background
    world = World(shape, raygen, lighting, media, background, scene.occlusion, scene.exposure)
    limits = quality.steps, quality.bounces, quality.layers
    options = Options(*limits, scene.tone, terms, is_matte, output, quality.antialias)
    return world, march_range.for_camera(raygen, size[1]), options


def finite_hull(boxes: Boxes) -> Float[Array, "2 3"]:
    """The box around the finite `boxes`; or, if there are none, the cube from -1 to 1."""
    box = hull(boxes_where(boxes, is_finite(boxes)))
    exists = (box[0] <= box[1]).all() & (box[0] < box[1]).any()
    return jnp.where(exists, box, jnp.array([[-1.0], [1.0]]))


def default_camera(boxes: Boxes, aspect: Any) -> Camera:
    """A camera that just holds the `finite_hull` of `boxes`."""
    box = finite_hull(boxes)
    center, up = box.mean(axis=0), jnp.array([0.0, 1.0, 0.0])
    corners = jnp.array(list(itertools.product((-0.5, 0.5), repeat=3))) * (box[1] - box[0])[None]
    frame = axes(jnp.array(_VIEW), up)
    x, y, depth = dot(frame[:, None], corners[None])
    distance = _MARGIN * jnp.maximum(jnp.abs(x) / aspect, jnp.abs(y)) / math.tan(_FOV / 2)
    return Perspective(center - (distance - depth).max() * frame[2], center, up, jnp.asarray(_FOV))


def is_sunlit_matte(scene: Scene, terms: Iterable[str]) -> bool:
    """Whether a hit's colour comes from its normal and hard suns alone."""
    lights = scene.lights or ()
    is_hard = all(isinstance(x, Sun | Ambient) and not is_soft(x) for x in lights)
    return is_hard and {*terms} <= {"color"} and not scene.media and scene.occlusion is None
