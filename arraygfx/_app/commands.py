"""What the command line's `render` and `view` do."""

import argparse
import functools
import signal
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import equinox as eqx
import jax

import arraygfx as ag  # whose `sdf` is imported on first use, which an SVG file never makes
from arraygfx import Texture, raster
from arraygfx._app.notebook import image_tag
from arraygfx._app.script import Script, one_line
from arraygfx._base.arguments import count, image_size
from arraygfx._compiling import disk_cache
from arraygfx._core.image import Image
from arraygfx._io.animation import DEFAULT_FPS, save_animation
from arraygfx._io.animation import SUFFIXES as ANIMATION_SUFFIXES
from arraygfx._io.images import check_suffix, save
from arraygfx._io.page import SUFFIXES as PAGE_SUFFIXES
from arraygfx._io.page import Page, page
from arraygfx.raster._svg.pictures import SUFFIXES as SVG_SUFFIXES

Size = tuple[int, int]

_DEFAULT_SIZE = (640, 480)
# Room for a few hundred compiled scenes. Those used least lately make way.
_JAX_CACHE_BYTES = 1 << 28


def _is_flat(scene: Any) -> bool:
    return isinstance(scene, raster.Picture | Texture)


def _fitted(scene: Any, own: Any, size: Size | None) -> tuple[Any, Size]:
    """A picture of its `own` size is scaled to the one asked for."""
    width, height = size or own or _DEFAULT_SIZE
    if size and own and _is_flat(scene):
        zoom = min(width / own[0], height / own[1])
        scene = scene.scale(zoom).translate(
            [(width - zoom * own[0]) / 2, (height - zoom * own[1]) / 2]
        )
    return scene, (width, height)


def _effort(options: argparse.Namespace) -> dict[str, Any]:
    given = {"steps": options.steps, "bounces": options.bounces}
    return {name: number for name, number in given.items() if number is not None}


def _draw(scene: Any, size: Size, options: argparse.Namespace) -> Image:
    if not _is_flat(scene):
        return ag.sdf.render(scene, *size, samples=options.samples, **_effort(options))
    return raster.render(scene, *size, samples=options.samples)


def _page(scene: Any, size: Size, title: str, options: argparse.Namespace) -> Page:
    from arraygfx.raster._svg.save import as_svg  # slow to import

    if not _is_flat(scene):
        return ag.sdf.view(scene, *size, title=title, **_effort(options))
    picture = raster.fill(raster.rect(0, 0, *size), scene) if isinstance(scene, Texture) else scene
    data, embedded = as_svg(picture, *size)
    _warn(embedded)
    return page(title, size, f"<main>{image_tag(data, title, 'svg+xml')}</main>")


def _animate(script: Script, options: argparse.Namespace) -> None:
    from arraygfx.sdf._framing import camera_for  # slow to import

    if not script.moves:
        raise TypeError(f"for --frames, `scene` in {script.name} must be a function of time")

    def needs_camera(scene: Any) -> bool:
        return not _is_flat(scene) and scene.camera is None

    @functools.cache
    def camera() -> Any:
        scenes = (script.at(i / options.frames) for i in range(options.frames))
        return camera_for(
            filter(needs_camera, scenes), *options.size or script.size or _DEFAULT_SIZE
        )

    def frame(time: float) -> Image:
        scene = script.at(time)
        if needs_camera(scene):
            scene = eqx.tree_at(lambda s: s.camera, scene, camera(), is_leaf=lambda x: x is None)
        return _draw(*_fitted(scene, script.size, options.size), options)

    fps = DEFAULT_FPS if options.fps is None else options.fps
    save_animation(options.output, frame, fps=fps, count=options.frames)


def _warn(messages: Iterable[Any]) -> None:
    for message in messages:
        print(f"arraygfx: warning: {message}", file=sys.stderr)


def _svg(name: str, options: argparse.Namespace) -> tuple[raster.Picture, Size]:
    with warnings.catch_warnings(record=True, action="always") as left_out:
        picture = raster.load_svg(name, *options.size or (), strict=options.strict)
    _warn(warning.message for warning in left_out or ())
    # A plain group needs no room for other files, and compiles sooner.
    return raster.group(picture), picture.size


def _check(options: argparse.Namespace, is_svg: bool) -> None:
    """Refuse what can be refused before the script runs."""
    width, height = options.size or (1, 1)
    image_size(width, height, options.samples)
    if options.command == "view":
        check_suffix(options.output, PAGE_SUFFIXES)
    elif options.frames is not None:
        count(options.frames, "--frames")
        if is_svg or options.plain:
            raise ValueError(f"--frames does not go with {'an SVG file' if is_svg else '--plain'}")
    elif options.fps is not None or Path(options.output).suffix.lower() in ANIMATION_SUFFIXES:
        raise ValueError("an animation needs --frames N")
    else:
        check_suffix(options.output)


def _is_svg(options: argparse.Namespace) -> bool:
    return Path(options.input).suffix.lower() in SVG_SUFFIXES


def configure_process(options: argparse.Namespace) -> None:
    if options.frames:  # a half-made animation is cleared away, as after Ctrl-C
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    if _is_svg(options):
        return
    # Our cache cannot keep a program that holds one of the script's functions, but JAX's can.
    if jax.config.values["jax_compilation_cache_dir"] is None and (ours := disk_cache.folder()):
        jax.config.update("jax_compilation_cache_dir", str(ours.parent))
        if jax.config.values["jax_compilation_cache_max_size"] < 0:
            jax.config.update("jax_compilation_cache_max_size", _JAX_CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def execute(options: argparse.Namespace) -> int:
    """Carry out a command, and give its exit status."""
    name, source = "<stdin>" if options.input == "-" else options.input, b""
    is_svg = _is_svg(options)
    try:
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
        else:
            save(options.output, _draw(scene, size, options), plain=options.plain)
    except Exception as error:
        print(f"arraygfx: {one_line(error, name, source)}", file=sys.stderr)
        return 1
    return 0
