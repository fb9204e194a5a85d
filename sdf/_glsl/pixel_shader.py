"""A scene as a fragment shader: the renderer's own code for one ray, translated to GLSL."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from arraygfx._compiling.routines import bounded_jit
from arraygfx._core.vectors import Scalar, Vector, dot
from arraygfx._jax.loops import WideLoops
from arraygfx._jax.staging import array_spec
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._glsl.functions import Translator
from arraygfx.sdf._glsl.shader import Shader
from arraygfx.sdf._glsl.shapes import Parameterized, named
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._lights.sources import daylight
from arraygfx.sdf._marching.implicit import value_and_gradient
from arraygfx.sdf._marching.march import MarchRange, PerRay
from arraygfx.sdf._pipeline import integrator_for
from arraygfx.sdf._scenes.scene import Quality, Scene, world_of
from arraygfx.sdf._scenes.world import Options, World, on_background
from arraygfx.sdf._scheduling.scheduler import Scheduler
from arraygfx.sdf._shading.caster import RayCaster
from arraygfx.sdf._shading.contact import surface_at
from arraygfx.sdf._shapes.shape import Boxes, Sample, Shape, distance, static
from arraygfx.sdf._shapes.surface import Surface, filled

_FRAME = """#version 300 es
precision highp float;
precision highp int;

{}
// Takes a fragment to its place in the image, in pixels: a scale, and then an offset.
uniform vec4 u_window;
out vec4 fragment;

void main() {{
    fragment = pixel(gl_FragCoord.xy * u_window.xy + u_window.zw);
}}
"""


class PixelShader(NamedTuple):
    source: str
    tables: np.ndarray  # the bits of the texture that it reads
    uniforms: dict[str, np.ndarray]
    # The names of the uniforms that get sliders.
    of_light: list[str]
    of_shape: list[str]


class _Linked(Shape):
    """A shape whose field is already in the shader, so that each use of it is one call."""

    field: Callable[[Vector], Scalar] = static()
    painted_field: Callable[[Vector], Scalar] = static()
    surface: Callable[[Vector], Surface] = static()

    def _sample(self, point: Vector, painted: bool) -> Sample:
        if painted:
            return Sample(self.painted_field(point), self.surface(point))
        return Sample(self.field(point))

    def _boxes(self, level: Scalar) -> Boxes:
        raise NotImplementedError("the shader is given its boxes")


@dataclasses.dataclass(frozen=True)
class _OneRay(RayCaster):
    has_shadows: Scalar

    @property
    def shadow_reach(self) -> PerRay:
        return jnp.where(self.has_shadows > 0, self.far, -1)

    def each(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls `function` on the only ray. Vectors are not unrolled, since GLSL has them."""
        results = function(*jax.tree.map(lambda x: x[..., 0], arguments))
        return jax.tree.map(lambda x: jnp.asarray(x)[..., None], results)


def _slope(field: Callable[[Shape, Vector], Scalar], shape: Shape, point: Vector) -> Vector:
    return value_and_gradient(functools.partial(field, shape), point)[1]


def _linked(translator: Translator, shape: Parameterized, terms: frozenset[str]) -> _Linked:
    def link(name: str, function: Callable[[Shape, Vector], Any], size: int) -> Any:
        def flat(values: list[Array], point: Vector) -> Array:
            return ravel_pytree(function(named(shape.given(values)), point))[0]

        return translator.linked(name, flat, shape.uniforms, size)

    def with_slope(slope: Callable[[Vector], Vector]) -> Callable[[Vector], Scalar]:
        field = jax.custom_jvp(lambda point: value(point)[0])
        field.defjvp(lambda points, moves: (field(*points), dot(slope(*points), *moves)))
        return field

    def bumped(shape: Shape, point: Vector) -> Scalar:
        return shape._sample(point, painted=True).distance

    value = link("map", distance, 1)
    field = with_slope(link("gradient", functools.partial(_slope, distance), 3))
    tilted = field
    if "bump" in terms:
        tilted = with_slope(link("tilt", functools.partial(_slope, bumped), 3))
    like, as_surface = ravel_pytree(filled(None, {"color", *terms}))
    surface = link("surface", lambda shape, point: surface_at(shape, point, terms), len(like))
    return _Linked(field, tilted, lambda point: as_surface(surface(jax.lax.stop_gradient(point))))


@bounded_jit
def surveyed(scene: Scene, quality: Quality) -> tuple[MarchRange, Options]:
    _, march_range, options = world_of(scene, (1, 1), quality, "image")
    return march_range, options


def pixel_shader(
    scene: Scene,
    size: tuple[int, int],
    march_range: MarchRange,
    options: Options,
    pose: dict[str, Any],
    camera: Callable[..., Camera],
) -> PixelShader:
    """The camera is `camera(**pose)`, with a uniform for each entry of `pose`.

    Two more uniforms are switches: `u_shadows`; and `u_reshaped`, which turns off the shape's
    precomputed bounding boxes once its parameters have changed.
    """
    shader = Shader(has_texture=True)
    translator = Translator(shader)
    switches = {"shadows": 1, "reshaped": 0}
    own = [shader.uniform(name, value) for name, value in (switches | pose).items()]
    lights = daylight() if scene.lights is None else scene.lights
    numbers = {name: getattr(scene, name) for name in ("background", "occlusion", "exposure")}
    setting = Parameterized.of(shader, (lights, scene.media, numbers), uniforms=True)
    shape = Parameterized.of(shader, scene.shape, uniforms=True)
    linked = _linked(translator, shape, options.terms)

    def pixel(values: list[Array], position: Float[Array, "2"]) -> Float[Array, "4"]:
        has_shadows, is_reshaped, *posed = values[: len(own)]
        lights, media, numbers = setting.given(values[len(own) :])
        raygen = camera(**dict(zip(pose, posed, strict=True)))._ray_generator(*size)
        media = tuple(medium._prepared() for medium in media)
        world = World(linked, raygen, Lighting.of(lights), media, **numbers)
        everywhere = jnp.array([[[-jnp.inf], [jnp.inf]]])
        boxes = jnp.where(is_reshaped > 0, everywhere, march_range.boxes)
        within = march_range._replace(boxes=boxes)
        origin, direction = raygen.ray(position)
        scheduler = Scheduler(linked, [], WideLoops(), tile=1, chunk=1)
        limits = march_range.for_camera(raygen, size[1]).limits(origin)
        tolerance, far = jax.tree.map(lambda x: x[None], limits)
        caster = _OneRay(scheduler, world, within, options, tolerance, far, has_shadows)
        color = integrator_for(options).shade(caster, origin[:, None], direction[:, None]).value
        return on_background(color[:, 0], world.background, options.tone)

    translator.define("pixel", pixel, own + setting.uniforms, position=array_spec(2))
    used = shader.uniforms
    of_light, of_shape = ([x for x in part.uniforms if x in used] for part in (setting, shape))
    return PixelShader(_FRAME.format(shader.text()), shader.bits, used, of_light, of_shape)
