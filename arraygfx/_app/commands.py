"""Runs the commands. Most of it is `render` and `view`, and the scene scripts that they run."""

import argparse
import functools
import math
import signal
import sys
import traceback
import types
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import equinox as eqx
import jax

import arraygfx as ag  # `ag.sdf` is imported lazily, so an SVG file does not wait for it
from arraygfx import Texture, raster
from arraygfx._app.console import (
    check_writable,
    flag,
    given,
    messages_with_flags,
    print_warning,
    stop_if_interrupted,
)
from arraygfx._app.mesh_output import MESH_OPTIONS, check_mesh_options, save_scene_as_mesh
from arraygfx._app.notebook import image_tag
from arraygfx._app.reconstruct_command import reconstruct_folder
from arraygfx._app.vectorize_command import vectorize_file
from arraygfx._base.arguments import MAX_PIXELS, MAX_SIDE, count, image_size
from arraygfx._compiling import disk_cache
from arraygfx._core.image import Image, linear_image
from arraygfx._io.animation import DEFAULT_FPS, save_animation
from arraygfx._io.animation import SUFFIXES as ANIMATION_SUFFIXES
from arraygfx._io.images import MESH_SUFFIXES, SUFFIXES, check_suffix, save
from arraygfx._io.linear_files import LINEAR_SUFFIXES, openexr
from arraygfx._io.page import SUFFIXES as PAGE_SUFFIXES
from arraygfx._io.page import Page, page
from arraygfx.raster._svg.pictures import SUFFIXES as SVG_SUFFIXES

Size = tuple[int, int]

# Those that run no script.
_OTHER_COMMANDS = {"vectorize": vectorize_file, "reconstruct": reconstruct_folder}
_DEFAULT_SIZE = (640, 480)
# Enough for a few hundred compiled scenes. The least recently used are evicted.
_JAX_CACHE_BYTES = 1 << 28
# For --seamless: the range of points along a pixel, and about how many in all take a second.
_POINTS_A_SIDE, _POINTS = (4, 8), 1 << 24


def _run_script(name: str, source: bytes) -> dict[str, Any]:
    # Not __main__, so that a script can also save its own picture when Python runs it.
    module = sys.modules["scene_script"] = types.ModuleType("scene_script")
    module.__file__ = name
    sys.path.insert(0, str(Path(name).resolve().parent))
    exec(compile(source, name, "exec"), vars(module))
    return vars(module)


class Script(NamedTuple):
    name: str
    scene: Any
    size: Any  # the (width, height) that it defines, or None

    @staticmethod
    def of(name: str, source: bytes) -> "Script":
        if b"\0" in source:
            raise ValueError(
                f"{name} is neither an SVG file nor a Python script in UTF-8. "
                "For a saved scene, write a script with scene = ag.load_scene(file)."
            )
        names = _run_script(name, source)
        if "scene" not in names:
            raise ValueError(f"{name} must define `scene`")
        size = names.get("size", getattr(names["scene"], "size", None))
        # The script may use the name for something else.
        is_size = isinstance(size, tuple | list) and len(size) == 2
        return Script(name, names["scene"], size if is_size else None)

    @property
    def is_animated(self) -> bool:
        return callable(self.scene) and not isinstance(self.scene, ag.sdf.Shape | Texture)

    def at(self, time: float) -> Any:
        scene = self.scene(time) if self.is_animated else self.scene
        if not isinstance(scene, ag.sdf.Scene | ag.sdf.Shape | raster.Picture | Texture):
            raise TypeError(
                f"`scene` in {self.name} must be a scene, shape, picture or texture, "
                f"got {type(scene).__name__}"
            )
        return ag.sdf.Scene(scene) if isinstance(scene, ag.sdf.Shape) else scene


def _error_line(error: BaseException, name: str, source: bytes) -> str:
    """The error, with the line of the user's script that led to it, if one did."""
    message = str(error.msg if isinstance(error, SyntaxError) else error).strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == name]
    if isinstance(error, SyntaxError) and error.filename == name:
        lines.append(error.lineno)
    if not lines or not lines[-1]:
        return message or type(error).__name__
    line = b"".join(source.splitlines()[lines[-1] - 1 : lines[-1]])
    text = line.decode("utf-8-sig", "replace").strip()
    return f"{name}, line {lines[-1]}: {text}: {type(error).__name__}: {message}"


def _is_2d(scene: Any) -> bool:
    return isinstance(scene, raster.Picture | Texture)


def _fitted(scene: Any, own_size: Any, size: Size | None) -> tuple[Any, Size]:
    """The scene and the image size. A 2D scene with a size of its own is scaled to fit."""
    width, height = size or own_size or _DEFAULT_SIZE
    if size and own_size and _is_2d(scene):
        zoom = min(width / own_size[0], height / own_size[1])
        offset = [(width - zoom * own_size[0]) / 2, (height - zoom * own_size[1]) / 2]
        scene = scene.scale(zoom).translate(offset)
    return scene, (width, height)


def _ray_options(options: argparse.Namespace) -> dict[str, Any]:
    return given(options, "steps", "bounces")


def _draw(scene: Any, size: Size, options: argparse.Namespace) -> Image:
    """The image as the output's format holds it: in linear light, or in sRGB."""
    is_linear = Path(options.output).suffix.lower() in LINEAR_SUFFIXES
    if _is_2d(scene):
        image = _draw_2d(scene, size, options)
        return linear_image(image) if is_linear else image
    from arraygfx.sdf._scenes.scene import as_scene, for_screen  # slow to import

    if options.seamless:
        raise ValueError("--seamless is for an SVG file or a 2D picture, not a 3D scene")
    scene = as_scene(scene, tone="linear") if is_linear else for_screen(scene)
    settings = given(options, "samples", "antialias", "paths", "denoise") | _ray_options(options)
    return ag.sdf.render(scene, *size, buffers=False, **settings)


def _draw_2d(scene: Any, size: Size, options: argparse.Namespace) -> Image:
    if options.antialias:
        raise ValueError("--antialias is for a 3D scene: a 2D picture's edges are always smooth")
    if options.paths is not None:
        raise ValueError("--paths is for a 3D scene: a 2D picture has no light")
    if not options.seamless:
        return raster.render(scene, *size, samples=options.samples)
    # Each point is in one shape or its neighbour. Adding areas would fail where shapes overlap.
    samples = options.samples if options.samples > 1 else _points_a_side(size)
    return raster.render(scene, *size, samples=samples, resolve="points")


def _points_a_side(size: Size) -> int:
    fewest, most = _POINTS_A_SIDE
    wanted = min(max(math.isqrt(_POINTS // math.prod(size)), fewest), most)
    return min(wanted, MAX_SIDE // max(size), math.isqrt(MAX_PIXELS // math.prod(size)))


def _page(scene: Any, size: Size, title: str, options: argparse.Namespace) -> Page:
    from arraygfx.raster._svg.save import as_svg  # slow to import

    if not _is_2d(scene):
        return ag.sdf.view(scene, *size, title=title, **_ray_options(options))
    picture = raster.fill(raster.rect(0, 0, *size), scene) if isinstance(scene, Texture) else scene
    data, embedded = as_svg(picture, *size)
    _warn(embedded)
    return page(title, size, f"<main>{image_tag(data, title, 'svg+xml')}</main>")


def _animate(script: Script, options: argparse.Namespace) -> None:
    from arraygfx.sdf._framing import camera_for  # slow to import

    if not script.is_animated:
        raise TypeError(f"for --frames, `scene` in {script.name} must be a function of time")

    def needs_camera(scene: Any) -> bool:
        return not _is_2d(scene) and scene.camera is None

    @functools.cache
    def camera() -> Any:
        scenes = (script.at(i / options.frames) for i in range(options.frames))
        size = options.size or script.size or _DEFAULT_SIZE
        return camera_for(filter(needs_camera, scenes), *size)

    def frame(time: float) -> Image:
        scene = script.at(time)
        if needs_camera(scene):
            scene = eqx.tree_at(lambda s: s.camera, scene, camera(), is_leaf=lambda x: x is None)
        with messages_with_flags() as warned:
            image = _draw(*_fitted(scene, script.size, options.size), options)
        stop_if_interrupted(warned)
        return image

    fps = DEFAULT_FPS if options.fps is None else options.fps
    save_animation(options.output, frame, fps=fps, count=options.frames)


def _warn(messages: Iterable[Any]) -> None:
    for message in messages:
        print_warning(message)


def _svg(name: str, options: argparse.Namespace) -> tuple[raster.Picture, Size]:
    with warnings.catch_warnings(record=True, action="always") as left_out:
        chosen = given(options, "strict", "fonts", "folder")
        picture = raster.load_svg(name, *options.size or (), **chosen)
    _warn(warning.message for warning in left_out or ())
    # Unlike an `Svg`, a group is not padded to share code with other files, so it compiles sooner.
    return raster.group(picture), picture.size


def _check(options: argparse.Namespace, is_svg: bool) -> None:
    """Rejects bad options before the script runs."""
    width, height = options.size or (1, 1)
    image_size(width, height, options.samples)
    if options.command == "render" and not _is_mesh(options):
        if options.paths is not None:
            count(options.paths, "--paths")
            check_writable(options.output)  # before a long render
        elif options.denoise:
            raise ValueError("--denoise needs --paths N: a render without them has no noise")
    if options.command == "view":
        check_suffix(options.output, PAGE_SUFFIXES)
    elif _is_mesh(options):
        if is_svg:
            raise ValueError("a mesh needs a script with a 3D scene or shape, not an SVG file")
        check_mesh_options(options)
    elif unused := given(options, *MESH_OPTIONS):
        raise ValueError(f"{flag(min(unused))} is for a mesh: {', '.join(MESH_SUFFIXES)}")
    elif options.frames is not None:
        count(options.frames, "--frames")
        if is_svg or options.plain:
            raise ValueError(f"--frames does not go with {'an SVG file' if is_svg else '--plain'}")
    elif options.fps is not None or Path(options.output).suffix.lower() in ANIMATION_SUFFIXES:
        raise ValueError("an animation needs --frames N")
    elif check_suffix(options.output, SUFFIXES + MESH_SUFFIXES) == ".exr":
        openexr()


def _is_svg(options: argparse.Namespace) -> bool:
    return Path(options.input).suffix.lower() in SVG_SUFFIXES


def _is_mesh(options: argparse.Namespace) -> bool:
    return Path(options.output).suffix.lower() in MESH_SUFFIXES


def configure_process(options: argparse.Namespace) -> None:
    if options.frames:  # so that SIGTERM removes a partial animation, as Ctrl-C does
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _is_svg(options) or options.command in _OTHER_COMMANDS:
        return
    # Our cache cannot keep a program that holds one of the script's functions, but JAX's can.
    if jax.config.values["jax_compilation_cache_dir"] is None and (ours := disk_cache.folder()):
        jax.config.update("jax_compilation_cache_dir", str(ours.parent))
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", _JAX_CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def execute(options: argparse.Namespace) -> int:
    """Runs a command, and returns its exit status."""
    name, source = "<stdin>" if options.input == "-" else options.input, b""
    is_svg = _is_svg(options)
    try:
        if options.command in _OTHER_COMMANDS:
            _OTHER_COMMANDS[options.command](options)
            return 0
        _check(options, is_svg)
        if is_svg:
            scene, size = _svg(name, options)
        else:
            source = sys.stdin.buffer.read() if options.input == "-" else Path(name).read_bytes()
            script = Script.of(name, source)
            if options.frames:
                _animate(script, options)
                return 0
            scene, size = _fitted(script.at(0.0), script.size, options.size)
        if options.command == "view":
            _page(scene, size, Path(name).stem, options).save(options.output)
        elif _is_mesh(options):
            save_scene_as_mesh(scene, name, options)
        else:
            with messages_with_flags() as warned:
                save(options.output, _draw(scene, size, options), plain=options.plain)
            stop_if_interrupted(warned)
    except Exception as error:
        print(f"arraygfx: {_error_line(error, name, source)}", file=sys.stderr)
        return 1
    return 0
