"""The command line."""

import argparse
import functools
import importlib.metadata
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import equinox as eqx
import jax
import platformdirs

from arraygfx import Texture, raster, sdf
from arraygfx._animation import DEFAULT_FPS, save_animation
from arraygfx._animation import SUFFIXES as ANIMATION_SUFFIXES
from arraygfx._arguments import count, image_size
from arraygfx._files import check_suffix, save
from arraygfx._image import Image
from arraygfx._mesh import use_all_cores
from arraygfx._notebook import image_tag
from arraygfx._page import SUFFIXES as PAGE_SUFFIXES
from arraygfx._page import Page, page
from arraygfx._script import Script, one_line
from arraygfx.raster._svg import SUFFIXES as SVG_SUFFIXES
from arraygfx.sdf._framing import camera_for

Size = tuple[int, int]

_DEFAULT_SIZE = (640, 480)
# Room for a few hundred compiled scenes. Those used least lately make way.
_CACHE_BYTES = 1 << 28

_INPUT_HELP = """\
INPUT is an SVG or SVGZ file, or a Python script that defines `scene`: a 3D scene
or shape, a 2D picture, or a function from a time in [0, 1) to one, which is drawn
at time 0 unless it is animated. It may also define `size = (width, height)`.
A picture's units are pixels of that size, and --size scales it to fit.
"""
_RENDER_HELP = """
It uses every core, and keeps compiled code in the user's cache folder, or in
JAX_COMPILATION_CACHE_DIR. JAX_ENABLE_COMPILATION_CACHE=0 turns that off.

example:
  echo 'from arraygfx import sdf; scene = sdf.torus(1, 0.3)' |
      arraygfx render - -o ring.png --size 800x600 --samples 2
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _size(text: str) -> Size:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, such as 640x480, got {text!r}")
    return int(match[1]), int(match[2])


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="arraygfx", description="Graphics as whole-array JAX functions.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    def command(name: str, purpose: str, output: str, epilog: str) -> Callable[..., Any]:
        add = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=_INPUT_HELP + epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        ).add_argument
        add("input", metavar="INPUT", help="an SVG file, a Python script, or - for standard input")
        add("-o", "--output", required=True, help=output)
        add("--size", type=_size, metavar="WxH", help="pixels (default: the input's, or 640x480)")
        add("--steps", type=int, metavar="N", help="in 3D, the most that a ray takes")
        add("--bounces", type=int, metavar="N", help="in 3D, how often it is mirrored or refracted")
        add("--strict", action="store_true", help="fail if an SVG uses what is not supported")
        return add

    add = command(
        "render",
        "draw an SVG file or a scene script to an image file",
        "a .png, .jpg, .ppm or .pgm file; with --frames, a .gif, .apng, .mp4 or name%%04d.png",
        _RENDER_HELP,
    )
    add("--samples", type=int, default=1, metavar="N", help="N x N for each pixel (default: 1)")
    add("--frames", type=int, metavar="N", help="animate, at the times 0, 1/N, 2/N and so on")
    add("--fps", type=float, metavar="F", help=f"frames a second (default: {DEFAULT_FPS})")
    add("--plain", action="store_true", help="write a PPM or PGM as text (P3 or P2)")
    command("view", "write a web page that shows it: live, if it is 3D", "an .html file", "")
    parser.set_defaults(samples=1, frames=None)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(importlib.metadata.version("arraygfx"))
        parser.exit()


def _fitted(scene: Any, own: Any, size: Size | None) -> tuple[Any, Size]:
    """A picture of its `own` size is scaled to the one asked for."""
    width, height = size or own or _DEFAULT_SIZE
    if size and own and not isinstance(scene, sdf.Scene):
        zoom = min(width / own[0], height / own[1])
        scene = scene.scale(zoom).translate(
            [(width - zoom * own[0]) / 2, (height - zoom * own[1]) / 2]
        )
    return scene, (width, height)


def _effort(options: argparse.Namespace) -> dict[str, Any]:
    given = {"steps": options.steps, "bounces": options.bounces}
    return {name: number for name, number in given.items() if number is not None}


def _draw(scene: Any, size: Size, options: argparse.Namespace) -> Image:
    if isinstance(scene, sdf.Scene):
        return sdf.render(scene, *size, samples=options.samples, **_effort(options))
    return raster.render(scene, *size, samples=options.samples)


def _page(scene: Any, size: Size, title: str, options: argparse.Namespace) -> Page:
    from arraygfx.raster._svg._save import as_svg  # slow to import

    if isinstance(scene, sdf.Scene):
        return sdf.view(scene, *size, title=title, **_effort(options))
    picture = raster.fill(raster.rect(0, 0, *size), scene) if isinstance(scene, Texture) else scene
    data, embedded = as_svg(picture, *size)
    _warn(embedded)
    return page(title, size, f"<main>{image_tag(data, title, 'svg+xml')}</main>")


def _animate(script: Script, options: argparse.Namespace) -> None:
    if not script.moves:
        raise TypeError(f"for --frames, `scene` in {script.name} must be a function of time")

    def needs_camera(scene: Any) -> bool:
        return isinstance(scene, sdf.Scene) and scene.camera is None

    @functools.cache
    def camera() -> sdf.Camera:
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


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    name, source = "<stdin>" if options.input == "-" else options.input, b""
    is_svg = Path(name).suffix.lower() in SVG_SUFFIXES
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
    except KeyboardInterrupt:
        print("arraygfx: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT  # as a shell reports it
    except Exception as error:
        print(f"arraygfx: {one_line(error, name, source)}", file=sys.stderr)
        return 1
    return 0


def run() -> int:
    """`main`, in a process of its own, whose JAX settings are therefore ours to choose."""
    if _parser().parse_args().frames:  # a half-made animation is cleared away, as after Ctrl-C
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    use_all_cores()
    if jax.__version_info__ < (0, 11):  # whose older code generator takes two thirds of the time
        os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("arraygfx"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return main()
