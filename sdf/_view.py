"""A scene as an interactive WebGL2 page. `_view.js` runs the shader, the camera and the sliders."""

import base64
import math
from collections.abc import Callable
from importlib import resources
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from arraygfx._base.arguments import Numbers, image_size, is_traced
from arraygfx._core.vectors import Vector
from arraygfx._io.page import Page, page
from arraygfx.sdf._camera import Calibrated, Camera, Orthographic, Perspective, axes
from arraygfx.sdf._framing import camera_for
from arraygfx.sdf._glsl.pixel_shader import pixel_shader, surveyed
from arraygfx.sdf._glsl.shader import TEXTURE_SIDE
from arraygfx.sdf._marching.march import MarchRange
from arraygfx.sdf._render import BOUNCES, LAYERS
from arraygfx.sdf._scenes.scene import Quality, Scene, as_scene, for_screen
from arraygfx.sdf._shapes.chain import recursion_guard
from arraygfx.sdf._shapes.shape import Shape
from arraygfx.sdf._table.table import nan_if_invalid

# Slider ranges for parameters that have a natural one, by the last words of the name.
_RANGES = {
    "angle": (-math.pi, math.pi),
    "spot angle": (0, math.pi / 2),
    "torus angle": (0, 2 * math.pi),
    "axis": (-1, 1),
    "direction": (-1, 1),
    "exposure": (-4, 4),
    "ior": (1, 2.5),
    "normal": (-1, 1),
    "softness": (0, 0.5),
} | dict.fromkeys("fade metalness mirror roughness share transmission".split(), (0, 1))
_PLACES = {"offset", "position", "target"}
_COLORS = {"background", "color", "emission", "ground"}


class _Rig(NamedTuple):
    """A camera in a form that the page can move."""

    pose: dict[str, Any]  # an eye, a target and an up; and a height, if rays are parallel
    camera: Callable[..., Camera]  # from the entries of `pose`
    python: str  # a template for its source code, with fields from `pose` and `matrix`


def _rig(camera: Camera, march_range: MarchRange) -> _Rig:
    if isinstance(camera, Calibrated):
        return _calibrated(camera, march_range)
    assert isinstance(camera, Perspective | Orthographic)
    pose = {"eye": camera.eye, "target": camera.target, "up": camera.up}
    if isinstance(camera, Orthographic):
        python = "sdf.Camera.orthographic({eye}, {target}, {height}, up={up})"
        return _Rig(pose | {"height": camera.height}, Orthographic, python)
    python = f"sdf.Camera.perspective({{eye}}, {{target}}, {camera.fov:.6g}, up={{up}})"
    return _Rig(pose, lambda **pose: Perspective(**pose, fov=camera.fov), python)


def _calibrated(camera: Calibrated, march_range: MarchRange) -> _Rig:
    """It has no target, so it orbits the point on its axis that is nearest to the scene."""
    _, down, forward, eye = np.asarray(camera.camera_to_world[:3]).T
    if camera.convention == "opengl":
        down, forward = -down, -forward
    depth = max((march_range.center - eye) @ forward, march_range.radius) or 1

    def posed(eye: Vector, target: Vector, up: Vector) -> Camera:
        matrix = jnp.concatenate([axes(target - eye, up), eye[None]]).T
        return Calibrated(camera.K, matrix, camera.size, "opencv")

    intrinsics = [[float(f"{x:.7g}") for x in row] for row in camera.K.tolist()]
    python = "sdf.Camera.from_matrices({}, {{matrix}}, {}, {})".format(intrinsics, *camera.size)
    return _Rig({"eye": eye, "target": eye + depth * forward, "up": -down}, posed, python)


def _control(name: str, value: np.ndarray, radius: float) -> dict[str, Any]:
    """What the page needs for a uniform's sliders, or its colour picker."""
    words = name.split("_")[1:]
    *_, owner, word = ["", *(x for x in words if not x.isdigit())]
    low, high = float(value.min()), float(value.max())
    span: tuple[float, float]
    if known := _RANGES.get(f"{owner} {word}", _RANGES.get(word)):
        span = min(low, known[0]), max(high, known[1])
    elif word in _PLACES:
        span = low - radius, high + radius
    elif low > 0:  # probably a size, which would be degenerate at 0
        span = low / 100, 2 * high
    else:
        span = (-2 * most, 2 * most) if (most := max(-low, high)) else (-1, 1)
    is_color = word in _COLORS and value.size >= 3 and low >= 0 and high <= 1
    return {"uniform": name, "label": " ".join(words), "range": None if is_color else span}


@recursion_guard()
def view(
    scene: Scene | Shape,
    width: int = 640,
    height: int = 480,
    *,
    title: str = "arraygfx",
    bounces: int = BOUNCES,
    layers: int = LAYERS,
    steps: int = 128,
    tolerance: Numbers = None,
    far: Numbers = None,
) -> Page:
    """A self-contained WebGL2 page that draws a scene live, with sliders for its parameters.

    A notebook displays it, and `.save("page.html")` writes it. As for `to_glsl`, an operation
    that GLSL lacks is a `ValueError` that names it.

    Args:
        bounces, layers, steps, tolerance, far: as for `render`.
    """
    scene, size = for_screen(as_scene(scene)), image_size(width, height)
    quality = Quality.of(steps, tolerance, far, bounces, layers)
    if is_traced((scene, quality)):
        raise TypeError("scene must be known, not traced: view it outside jit, grad or vmap")
    if np.isnan(nan_if_invalid(jax.tree.leaves(scene))):
        raise ValueError("scene holds NaN")
    march_range, options = surveyed(scene, quality)
    camera = scene.camera or camera_for(scene, *size)
    rig = _rig(camera, march_range)
    shader = pixel_shader(scene, size, march_range, options, rig.pose, rig.camera)

    def controls(names: list[str]) -> list[dict[str, Any]]:
        radius = float(march_range.radius) or 1
        return [_control(name, shader.uniforms[name], radius) for name in names]

    data = {
        "size": size,
        "source": shader.source,
        "tables": base64.b64encode(shader.tables.astype("<u4").tobytes()).decode(),
        "tableWidth": TEXTURE_SIDE,
        "uniforms": {name: x.ravel().tolist() for name, x in shader.uniforms.items()},
        "python": rig.python,
        # The height of the view at unit distance from a pinhole camera.
        "tall": float(np.linalg.norm(camera._ray_generator(1, 1).direction[:, 1])),
        "shape": controls(shader.of_shape),
        "light": controls(shader.of_light),
    }
    files = resources.files("arraygfx.sdf")
    body, script = (files.joinpath(f"_view.{x}").read_text("utf-8") for x in ("html", "js"))
    return page(title, size, body, script=script, data=data)
