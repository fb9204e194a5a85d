"""The command line."""

import argparse
import functools
import importlib.metadata
import os
import re
import signal
import sys
import traceback
import types
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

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
from arraygfx.raster._svg import SUFFIXES as SVG_SUFFIXES
from arraygfx.sdf._framing import camera_for

_DEFAULT_SIZE = (640, 480)
# Room for a few hundred compiled scenes. Those used least lately make way.
_CACHE_BYTES = 1 << 28

_RENDER_HELP = """\
INPUT is an SVG or SVGZ file, or a Python script that defines `scene`: a 3D scene
or shape, a 2D picture, or a function from a time in [0, 1) to one, which is drawn
at time 0 unless --frames is given. It may also define `size = (width, height)`.
A picture's units are pixels of that size, and --size scales it to fit.

It uses every core, and keeps compiled code in the user's cache folder, or in
JAX_COMPILATION_CACHE_DIR. JAX_ENABLE_COMPILATION_CACHE=0 turns that off.

example:
  echo 'from arraygfx import sdf; scene = sdf.torus(1, 0.3)' |
      arraygfx render - -o ring.png --size 800x600 --samples 2
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, such as 640x480, got {text!r}")
    return int(match[1]), int(match[2])


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="arraygfx", description="Graphics as whole-array JAX functions.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    render = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "render",
        help="draw an SVG file or a scene script to an image file",
        description="Draw an SVG file or a scene script to an image file.",
        epilog=_RENDER_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = render.add_argument
    add(
        "input",
        metavar="INPUT",
        help="an SVG file, a Python script, or - for a script on standard input",
    )
    add(
        "-o",
        "--output",
        required=True,
        help="a .png, .ppm or .pgm file; with --frames, a .gif, .apng, .mp4 or name%%04d.png",
    )
    add("--size", type=_size, metavar="WxH", help="in pixels (default: the input's, or 640x480)")
    add("--samples", type=int, default=1, metavar="N", help="N x N for each pixel (default: 1)")
    add("--frames", type=int, metavar="N", help="animate, at the times 0, 1/N, 2/N and so on")
    add("--fps", type=float, metavar="F", help=f"frames a second (default: {DEFAULT_FPS})")
    add("--plain", action="store_true", help="write a PPM or PGM as text (P3 or P2)")
    add("--strict", action="store_true", help="fail if an SVG uses what is not supported")
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(importlib.metadata.version("arraygfx"))
        parser.exit()


def _run_script(name: str, source: bytes) -> dict[str, Any]:
    # Not __main__, so that a script can also save its own picture when Python runs it.
    module = sys.modules["scene_script"] = types.ModuleType("scene_script")
    module.__file__ = name
    sys.path.insert(0, str(Path(name).resolve().parent))
    exec(compile(source, name, "exec"), vars(module))
    return vars(module)


class _Script(NamedTuple):
    name: str
    scene: Any
    size: Any  # its own, or None

    @staticmethod
    def of(name: str, source: bytes) -> "_Script":
        names = _run_script(name, source)
        if "scene" not in names:
            raise ValueError(f"{name} must define `scene`")
        size = names.get("size", getattr(names["scene"], "size", None))
        # The script may use the name for something else.
        is_size = isinstance(size, tuple | list) and len(size) == 2
        return _Script(name, names["scene"], size if is_size else None)

    @property
    def moves(self) -> bool:
        return callable(self.scene) and not isinstance(self.scene, sdf.Shape | Texture)

    def at(self, time: float) -> Any:
        scene = self.scene(time) if self.moves else self.scene
        if not isinstance(scene, sdf.Scene | sdf.Shape | raster.Picture | Texture):
            raise TypeError(
                f"`scene` in {self.name} must be a scene, shape, picture or texture, "
                f"got {type(scene).__name__}"
            )
        return sdf.Scene(scene) if isinstance(scene, sdf.Shape) else scene


def _draw(scene: Any, own: Any, size: tuple[int, int] | None, samples: int) -> Image:
    width, height = size or own or _DEFAULT_SIZE
    if isinstance(scene, sdf.Scene):
        return sdf.render(scene, width, height, samples=samples)
    if size and own:
        zoom = min(width / own[0], height / own[1])
        scene = scene.scale(zoom).translate(
            [(width - zoom * own[0]) / 2, (height - zoom * own[1]) / 2]
        )
    return raster.render(scene, width, height, samples=samples)


def _animate(script: _Script, options: argparse.Namespace) -> None:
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
        return _draw(scene, script.size, options.size, options.samples)

    fps = DEFAULT_FPS if options.fps is None else options.fps
    save_animation(options.output, frame, fps=fps, count=options.frames)


def _draw_svg(name: str, options: argparse.Namespace) -> Image:
    with warnings.catch_warnings(record=True, action="always") as left_out:
        picture = raster.load_svg(name, *options.size or (), strict=options.strict)
    for warning in left_out or ():
        print(f"arraygfx: warning: {warning.message}", file=sys.stderr)
    # A plain group needs no room for other files, and compiles sooner.
    return raster.render(raster.group(picture), *picture.size, samples=options.samples)


def _one_line(error: BaseException, name: str, source: bytes) -> str:
    """The error, with the line of the user's script that led to it, if one did."""
    is_syntax = isinstance(error, SyntaxError) and error.filename == name
    message = str(error.msg if isinstance(error, SyntaxError) else error).strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    numbers = [frame.lineno for frame in frames if frame.filename == name]
    if isinstance(error, SyntaxError) and is_syntax:
        numbers.append(error.lineno)
    if not numbers or not numbers[-1]:
        return message or type(error).__name__
    line = b"".join(source.splitlines()[numbers[-1] - 1 : numbers[-1]])
    text = line.decode("utf-8-sig", "replace").strip()
    return f"{name}, line {numbers[-1]}: {text}: {type(error).__name__}: {message}"


def _check(options: argparse.Namespace, is_svg: bool) -> None:
    """Refuse what can be refused before the script runs."""
    width, height = options.size or (1, 1)
    image_size(width, height, options.samples)
    if options.frames is not None:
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
            save(options.output, _draw_svg(name, options), plain=options.plain)
            return 0
        source = sys.stdin.buffer.read() if options.input == "-" else Path(name).read_bytes()
        script = _Script.of(name, source)
        if options.frames:
            _animate(script, options)
        else:
            image = _draw(script.at(0.0), script.size, options.size, options.samples)
            save(options.output, image, plain=options.plain)
    except KeyboardInterrupt:
        print("arraygfx: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT  # as a shell reports it
    except Exception as error:
        print(f"arraygfx: {_one_line(error, name, source)}", file=sys.stderr)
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
