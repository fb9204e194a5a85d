"""`raster.vectorize` beside vtracer, on a folder of square SVG icons.

python benchmarks/vectorize.py FOLDER [--jpeg 75] [--clear] [--vtracer NAME=VALUE ...] [--out DIR]

resvg draws each icon at 128 pixels, on white. Each tracer's SVG is then compared with the original,
both drawn by resvg at 512 pixels, on white. It needs `pip install resvg-py vtracer`.
"""

import argparse
import io
import re
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import PIL.Image
import resvg_py

import arraygfx as ag
from arraygfx import raster

SMALL, LARGE = 128, 512


def drawn(svg, side, background="white"):
    png = resvg_py.svg_to_bytes(svg_string=svg, width=side, height=side, background=background)
    return PIL.Image.open(io.BytesIO(bytes(png))).convert("RGB" if background else "RGBA")


def psnr(image, original):
    error = np.mean((np.asarray(image, float) - np.asarray(original, float)) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-3))


def segments(svg):
    """Lines and curves, with the line that Z draws, if it has a length."""
    return sum(len(raster.path(data).degrees) for data in re.findall(r' d="([^"]+)"', svg))


def ours(file, folder):
    raster.save_svg(folder / "ours.svg", raster.vectorize(ag.load(file)), SMALL, SMALL)
    return (folder / "ours.svg").read_text()


def theirs(file, folder, options):
    import vtracer

    vtracer.convert_image_to_svg_py(str(file), str(folder / "theirs.svg"), **options)
    return (folder / "theirs.svg").read_text()


def measured(tracer, original, *arguments):
    start = time.perf_counter()
    svg = tracer(*arguments)
    seconds = time.perf_counter() - start
    paints = len(set(re.findall(r'fill="([^"]+)"', svg)))
    return svg, (psnr(drawn(svg, LARGE), original), segments(svg), paints, len(svg), seconds)


def row(name, *tracers):
    cells = (
        "{:5.1f} dB {:5.0f} segments {:3.0f} paints {:6.0f} B {:5.2f} s".format(*x) for x in tracers
    )
    print(f"{name[:24]:24}", *cells, sep=" | ", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--jpeg", type=int, metavar="QUALITY", help="trace a JPEG, and not a PNG")
    parser.add_argument("--clear", action="store_true", help="keep the PNG's transparency")
    parser.add_argument("--vtracer", nargs="*", default=[], metavar="NAME=VALUE")
    parser.add_argument("--out", type=Path, help="a folder for our SVG files")
    args = parser.parse_args()
    pairs = (option.split("=") for option in args.vtracer)
    options = {name: int(value) if value.isdigit() else value for name, value in pairs}
    warnings.simplefilter("ignore")
    results = []
    print(f"{'':24} | {'arraygfx':54} | vtracer")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = folder / ("icon.jpg" if args.jpeg else "icon.png")
        for icon in sorted(args.folder.glob("*.svg")):
            source = icon.read_text()
            drawn(source, SMALL, None if args.clear else "white").save(file, quality=args.jpeg)
            original = drawn(source, LARGE)
            svg, own = measured(ours, original, file, folder)
            results.append((own, measured(theirs, original, file, folder, options)[1]))
            row(icon.stem, *results[-1])
            if args.out:
                args.out.mkdir(exist_ok=True, parents=True)
                (args.out / icon.name).write_text(svg)
    row("median", *np.median(results, axis=0))
    row("greatest", *np.max(results, axis=0))
    gains = np.subtract(*np.array(results)[..., 0].T)
    print(f"Ahead on {(gains > 0).sum()} of {len(gains)}, by a median of {np.median(gains):.1f} dB")


if __name__ == "__main__":
    main()
