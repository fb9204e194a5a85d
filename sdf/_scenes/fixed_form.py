"""A scene's camera, lights and options as arrays of fixed shape, so that scenes share a program.

This is to the rest of a scene what `_table/` is to its shape.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import float_dtype, namespace
from arraygfx._compiling.programs import program
from arraygfx._core.nodes import replace_unchecked
from arraygfx.sdf._camera import (
    Calibrated,
    Camera,
    Orthographic,
    Perspective,
    RayGenerator,
    ThinLens,
)
from arraygfx.sdf._lights.lighting import Lighting
from arraygfx.sdf._lights.sky import Dome, PreparedSky, Surround
from arraygfx.sdf._lights.sources import (
    Ambient,
    Emitters,
    Light,
    Point,
    Spot,
    Sun,
    daylight,
    is_soft,
    power,
)
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._scenes.media import Fog
from arraygfx.sdf._scenes.scene import Quality, Scene, default_camera, is_sunlit_matte
from arraygfx.sdf._scenes.world import LINEAR, TONES, Options, World
from arraygfx.sdf._shapes.booleans import covering
from arraygfx.sdf._shapes.shape import Boxes
from arraygfx.sdf._table.columns import split_columns
from arraygfx.sdf._table.table import Table

# The capacity of a table of lights is a power of this.
_LIGHT_CAPACITY = 8
# A ray inside a solid takes several iterations for each step, and their count must fit an int32.
_MAX_STEPS = 1 << 27

# Each column, and its value for a light or camera that does not use it.
_LIGHT_COLUMNS: dict[str, Any] = {
    "place": (0, 1, 0),
    "color": (0, 0, 0, 0),
    "ground": (0, 0, 0, 0),
    "intensity": 0,
    "size": 0,
    "target": (0, 0, 0),
    "angle": 1,
    "fade": 1,
    "kind": -1,
}
_SUN, _LAMP, _SPOT, _AMBIENT = range(4)
_CAMERA_COLUMNS: dict[str, Any] = {
    "eye": (0, 0, 1),
    "target": (0, 0, 0),
    "up": (0, 1, 0),
    "fov": 1,
    "height": 1,
    "K": np.eye(3).ravel(),
    "pose": np.eye(3, 4).ravel(),
    "K_size": (1, 1),
    "is_opengl": 0,
    "kind": 0,
    "size": (1, 1),
}
_CAMERAS = {type(None): 0, Perspective: 1, ThinLens: 1, Orthographic: 2, Calibrated: 3}


def _rows(columns: dict[str, Any], **values: Any) -> Float[Array, "rows columns"]:
    """A row for each member of the batch shape of `values`."""
    xp, parts = namespace(values), []
    for name, default in columns.items():
        value = xp.asarray(default if values.get(name) is None else values[name], float_dtype())
        parts.append(value if np.ndim(default) else value[..., None])
    axes = np.broadcast_shapes(*(x.shape[:-1] for x in parts))
    row = xp.concatenate([xp.broadcast_to(x, (*axes, x.shape[-1])) for x in parts], axis=-1)
    return row.reshape(-1, row.shape[-1])


def _light_rows(light: Light) -> Float[Array, "lights columns"]:
    if isinstance(light, Sun):
        row = {"place": light.direction, "size": light.softness, "kind": _SUN}
    elif isinstance(light, Ambient):
        ground = light.color if light.ground is None else light.ground
        row = {"ground": ground, "kind": _AMBIENT}
    else:
        row = {"kind": _LAMP}
        if isinstance(light, Spot):
            row = {"target": light.target, "angle": light.angle, "fade": light.fade, "kind": _SPOT}
            light = light.lamp
        assert isinstance(light, Point)
        row |= {"place": light.position, "size": light.radius}
    return _rows(_LIGHT_COLUMNS, color=light.color, intensity=light.intensity, **row)


def _padded(parts: list[Array]) -> Float[Array, "lights columns"]:
    count, capacity = sum(map(len, parts)), _LIGHT_CAPACITY
    while capacity < count:
        capacity *= _LIGHT_CAPACITY
    padding = _rows(_LIGHT_COLUMNS).repeat(capacity - count, axis=0)
    return namespace(parts).concatenate([*parts, padding])


def _camera_row(camera: Camera | None, size: tuple[int, int]) -> Float[Array, " columns"]:
    values = {} if camera is None else dict(vars(camera))
    if isinstance(camera, Calibrated):
        xp = namespace(camera)
        values = {
            "K": xp.asarray(camera.K).ravel(),
            "pose": xp.asarray(camera.camera_to_world)[:3].ravel(),
            "K_size": camera.size,
            "is_opengl": camera.convention == "opengl",
        }
    return _rows(_CAMERA_COLUMNS, **values, kind=_CAMERAS[type(camera)], size=size)[0]


def _ray_generator(camera: dict[str, Array], bounds: Boxes) -> RayGenerator:
    eye, target, up, (width, height) = (camera[name] for name in ("eye", "target", "up", "size"))
    flip = jnp.where(camera["is_opengl"] > 0, jnp.array([[1.0, -1, -1, 1]]), 1)
    matrices = camera["K"].reshape(3, 3), camera["pose"].reshape(3, 4) * flip
    aimed = jax.tree.map(
        lambda default, chosen: jnp.where(camera["kind"] == 0, default, chosen),
        default_camera(bounds, width / height),
        Perspective(eye, target, up, camera["fov"]),
    )
    raygens = (
        aimed._ray_generator(width, height),
        Orthographic(eye, target, up, camera["height"])._ray_generator(width, height),
        Calibrated(*matrices, (1, 1), "opencv")._ray_generator(*camera["size"] / camera["K_size"]),
    )
    choice = jnp.maximum(camera["kind"].astype(jnp.int32) - 1, 0)
    return jax.tree.map(lambda *all_three: jnp.stack(all_three)[choice], *raygens)


def _sources(light: dict[str, Array]) -> Emitters:
    color, intensity, kind = light["color"], light["intensity"], light["kind"]
    sun = Sun(light["place"], color, intensity, light["size"])._source()
    lamp = Point(light["place"], color, intensity, light["size"])
    spot = Spot(lamp, light["target"], light["angle"], light["fade"])._source()
    return Emitters(
        jnp.where(kind[:, None] > _SUN, spot.place, sun.place),
        sun.power,
        (kind > _SUN).astype(kind.dtype),
        jnp.where(kind > _SUN, light["size"], jnp.asarray(sun.size)),
        jnp.where(kind[:, None] == _SPOT, jnp.asarray(spot.cone), 0),
        (kind >= _SUN).astype(kind.dtype),
    )


@program
def _view(
    bounds: Boxes, camera: Array, direct: Array, ambient: Array
) -> tuple[RayGenerator, Lighting, MarchRange]:
    march_range, lights = MarchRange.around(bounds), split_columns(_LIGHT_COLUMNS, ambient)
    above, below = (power(lights[x], lights["intensity"]).sum(0) for x in ("color", "ground"))
    lighting = Lighting(_sources(split_columns(_LIGHT_COLUMNS, direct)), above, below, None)
    raygen = _ray_generator(split_columns(_CAMERA_COLUMNS, camera), march_range.boxes)
    march_range = march_range._replace(boxes=covering(march_range.boxes))
    return (
        raygen,
        lighting,
        march_range.for_camera(raygen, split_columns(_CAMERA_COLUMNS, camera)["size"][1]),
    )


@program
def _dome(light: Surround) -> Dome:
    return Dome.of(light)


def with_prepared_sky(scene: Scene) -> Scene:
    """With its sky's dome computed once, and not again for each window."""
    if scene.lights is None:
        return scene
    lights = tuple(PreparedSky(_dome(x)) if isinstance(x, Surround) else x for x in scene.lights)
    return replace_unchecked(scene, lights=lights)


def _or_zero(value: Any) -> Any:
    return np.zeros((), float_dtype()) if value is None else value


def _with_limits(march_range: MarchRange, steps: Any, tolerance: Any, far: Any) -> MarchRange:
    steps = np.array(min(steps, _MAX_STEPS), np.int32)
    return march_range._replace(tolerance=_or_zero(tolerance), far=_or_zero(far), steps=steps)


def table_march_range(table: Table, steps: int, tolerance: Any, far: Any) -> MarchRange:
    *_, march_range = _view(table.rows.bounds, _camera_row(None, (1, 1)), _padded([]), _padded([]))
    pixel: Any = tuple(np.array(x, float_dtype()) for x in MarchRange._field_defaults["pixel"])
    return _with_limits(march_range._replace(pixel=pixel), steps, tolerance, far)


def background_of(scene: Scene) -> Float[Array, "4"]:
    return np.zeros(4, float_dtype()) if scene.background is None else scene.background  # type: ignore[return-value]


def shared_tone(scene: Scene) -> str:
    """The tone that its program is compiled for. All that encode share one."""
    return LINEAR if scene.tone == LINEAR else "clip"


def has_fixed_form(scene: Scene) -> bool:
    """Whether its camera and media are of the kinds that `fixed_form` can hold."""
    return type(scene.camera) in _CAMERAS and all(isinstance(x, Fog) for x in scene.media)


def fixed_view(
    scene: Scene, table: Table, size: tuple[int, int], quality: Quality
) -> tuple[RayGenerator, Lighting, MarchRange]:
    """A scene's camera, lights and limits, with every column that any scene's may have."""
    lights = daylight() if scene.lights is None else scene.lights
    direct = [x for x in lights if isinstance(x, Sun | Point | Spot)]
    ambient = [x for x in lights if isinstance(x, Ambient)]
    tables = (_padded(list(map(_light_rows, some))) for some in (direct, ambient))
    camera = _camera_row(scene.camera, size)
    raygen, lighting, march_range = _view(table.rows.bounds, camera, *tables)
    dome = next((_dome(light) for light in lights if isinstance(light, Surround)), None)
    limits = quality.steps, quality.tolerance, quality.far
    return raygen, lighting._replace(dome=dome), _with_limits(march_range, *limits)


def fixed_form(
    scene: Scene, table: Table, size: tuple[int, int], quality: Quality, output: str
) -> tuple[World, MarchRange, Options]:
    """As `world_of`, but with features switched on in whole families, so programs are few."""
    raygen, lighting, march_range = fixed_view(scene, table, size, quality)
    terms, sources, background = frozenset(table.machine.terms), lighting.sources, scene.background
    is_matte = is_sunlit_matte(scene, terms) and output != "layers"
    if not any(map(is_soft, scene.lights or ())):
        sources = sources._replace(size=None)
    if is_matte:
        sources, background = sources._replace(is_lamp=None, cone=None), None
    elif lighting.dome is None and not scene.media:
        background = background_of(scene)
    lighting = lighting._replace(sources=sources)
    tone = shared_tone(scene)
    curve: Any = None if tone == LINEAR else np.array(list(TONES).index(scene.tone), float_dtype())
    exposure = _or_zero(scene.exposure)
    world = World(
        table, raygen, lighting, scene.media, background, scene.occlusion, exposure, curve
    )
    bounces = quality.bounces if "gloss" in terms else 0
    layers = quality.layers if "opacity" in terms or output == "layers" else 1
    options = Options(0, bounces, layers, tone, terms, is_matte, output, quality.antialias)
    return world, march_range, options
