"""Parses the command line. It imports no JAX, so that `--help` is quick."""

import argparse
import gc
import re
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from arraygfx import __version__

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
_RECONSTRUCT_HELP = """\
FOLDER holds the photographs and their cameras: NeRF's transforms.json, or a COLMAP
model with images/. Each photograph needs alpha, a mask, or a plain background.
Ctrl-C ends the fit early, and saves the work so far.
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Otherwise -1e-3 and -inf pass for flags.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, such as 640x480, got {text!r}")
    return int(match[1]), int(match[2])


class _Corners(argparse.Action):
    def __call__(self, parser: Any, options: Any, numbers: Any, flag: str | None = None) -> None:
        low, high = numbers[:3], numbers[3:]
        if not all(a < b for a, b in zip(low, high, strict=True)):
            parser.error(
                f"{flag} must be the lowest corner and then the highest, got {low}, {high}"
            )
        options.bounds = low, high


def _add_bounds(add: Callable[..., Any], purpose: str) -> None:
    names = "X0", "Y0", "Z0", "X1", "Y1", "Z1"
    add("--bounds", type=float, nargs=6, action=_Corners, metavar=names, help=purpose)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="arraygfx", description="Graphics as whole-array JAX functions.")
    parser.add_argument("--version", action="version", version=__version__, default=None)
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
        add(
            "--fonts",
            action="append",
            default=[],
            metavar="PATH",
            help="a font file or a folder of them, for an SVG's text; may be repeated",
        )
        add("--folder", help="where an SVG's linked files may lie (default: its own folder)")
        return add

    add = command(
        "render",
        "draw an SVG file or a scene script to an image file, or save it as a mesh",
        "a .png, .jpg, .ppm or .pgm file; .exr or .hdr, for linear light; "
        "with --frames, a .gif, .apng, .mp4 or name%%04d.png; "
        "or a mesh: .stl, .obj, .ply, .glb or .3mf",
        _RENDER_HELP,
    )
    add("--samples", type=int, default=1, metavar="N", help="N x N for each pixel (default: 1)")
    add(
        "--seamless",
        action="store_true",
        help="for maps and traced art: let no background show between shapes that abut. "
        "It tests points, up to 8 x 8 a pixel unless --samples is above 1",
    )
    add("--antialias", action="store_true", help="in 3D, smooth the edges without more samples")
    add("--paths", type=int, metavar="N", help="in 3D, trace this many light paths for each pixel")
    add("--denoise", action="store_true", default=None, help="with --paths, filter out the noise")
    add("--frames", type=int, metavar="N", help="animate, at the times 0, 1/N, 2/N and so on")
    add("--fps", type=float, metavar="F", help="frames a second (default: 30)")
    add("--plain", action="store_true", help="write a PPM or PGM as text (P3 or P2)")
    add(
        "--resolution",
        type=int,
        metavar="N",
        help="a mesh's cells along its longest side (default: 128)",
    )
    add(
        "--tolerance",
        type=float,
        metavar="D",
        help="merge a mesh's triangles while they stay this near the surface",
    )
    _add_bounds(add, "cut a mesh to this box, which an endless shape needs")
    # These abbreviate --bounces, and would be ambiguous with --bounds.
    add("--b", "--bo", "--bou", "--boun", dest="bounces", type=int, help=argparse.SUPPRESS)
    # And this one --plain, which would be ambiguous with --paths.
    add("--p", dest="plain", action="store_true", help=argparse.SUPPRESS)
    command("view", "write a web page that shows it: live, if it is 3D", "an .html file", "")
    _add_vectorize(commands)
    _add_reconstruct(commands)
    parser.set_defaults(samples=1, seamless=False, antialias=False, frames=None)
    return parser


def _colors(text: str) -> int | list[str]:
    """A number, or colours with commas between them, not counting those in brackets."""
    return (
        int(text)
        if re.fullmatch(r"[-\d.]+", text)
        else [x.strip() for x in re.split(r",(?![^(]*\))", text)]
    )


def _add_vectorize(commands: Any) -> None:
    parser = commands.add_parser(
        "vectorize",
        help="turn an image into an SVG file",
        description="Turn a logo, icon, diagram or scan into an SVG file, with a path for each "
        "region. For a photograph, add --photo.",
    )
    parser.add_argument("input", metavar="IMAGE", help="a PNG, JPEG, PPM, PGM or PBM file")
    parser.add_argument("-o", "--output", required=True, help="an .svg or .svgz file")
    flag = {"action": "store_true", "default": None}
    add = parser.add_argument_group("drawings").add_argument
    add("--colors", type=_colors, metavar="N", help="the most to use, or a list: 'navy,#fc0,white'")
    add(
        "--tolerance",
        type=float,
        metavar="PIXELS",
        help="more gives fewer curves, and 0 keeps square pixels",
    )
    add("--min-area", type=float, metavar="PIXELS", help="drop smaller regions (default: 1.5)")
    add("--no-gradients", help="use flat colors only", **flag)
    add = parser.add_argument_group("photographs").add_argument
    add("--photo", help="fit overlapping, translucent paths instead", **flag)
    add("--paths", type=int, metavar="N", help="how many (default: 256, or none with --start)")
    add("--steps", type=int, metavar="N", help="of gradient descent (default: 200)")
    add("--opaque", help="make every color opaque", **flag)
    add("--start", metavar="SVG", help="refine this file, and add any --paths over it")


def _add_reconstruct(commands: Any) -> None:
    add = commands.add_parser(
        "reconstruct",
        help="turn posed photographs into a colored mesh",
        description="Turn posed photographs of an object into a colored mesh.",
        epilog=_RECONSTRUCT_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    ).add_argument
    add("input", metavar="FOLDER", help="the photographs' folder, or their JSON file")
    add(
        "-o",
        "--output",
        required=True,
        help="a .glb, .ply, .obj, .3mf or .stl mesh, or an .npz file for ag.load_scene",
    )
    _add_bounds(add, "a box around the object (default: found from the cameras and masks)")
    add("--resolution", type=int, metavar="N", help="cells along its longest side (default: 128)")
    add("--steps", type=int, metavar="N", help="of gradient descent")
    add(
        "--max-size",
        type=int,
        default=800,
        metavar="PIXELS",
        help="scale photographs down to this along their longer side (default: 800)",
    )


def main(arguments: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    options = _parser().parse_args(arguments)
    try:
        if owns_process:  # importing JAX makes many objects, and no garbage
            gc.disable()
        from arraygfx._app import commands

        if owns_process:
            gc.freeze()
            gc.enable()
            commands.configure_process(options)
        return commands.execute(options)
    except KeyboardInterrupt:
        print("arraygfx: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT  # as a shell reports it


def run() -> int:
    """The entry point: `main` in its own process, where it may change JAX's settings."""
    return main(owns_process=True)
