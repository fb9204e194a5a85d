"""The `vectorize` command."""

import argparse
import gzip
import math
import warnings
from pathlib import Path

import numpy as np

from arraygfx import raster
from arraygfx._app.console import check_writable, flag, print_warning
from arraygfx._base.arguments import count
from arraygfx._core.image import encoded_image
from arraygfx._io.images import check_suffix, read_image
from arraygfx.raster._svg.pictures import SUFFIXES
from arraygfx.raster._vectorizing.vectorize import PHOTOGRAPH, vectorized

_DRAWING_OPTIONS = "colors", "tolerance", "min_area", "no_gradients"
_PHOTO_OPTIONS = "paths", "steps", "opaque", "start"
_PATHS, _STEPS = 256, 200
# Decimal places of a pixel.
_DIGITS = 2
# A photograph is traced at no more than this many pixels for each path, or this many in all.
# Finer detail than that would cost time, and the paths could not show it.
_PIXELS_A_PATH, _MIN_PIXELS = 512, 256**2
# A starting picture may have finer detail.
_START_PIXELS = 1024**2


def vectorize_file(options: argparse.Namespace) -> None:
    _check(options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        image, is_linear = read_image(options.input)
        if is_linear:
            image = np.clip(encoded_image(image), 0, image[..., 3:].clip(0, 1))
        picture = _photograph(image, options) if options.photo else _drawing(image, options)
    for warning in caught or ():
        print_warning(warning.message)
    height, width = image.shape[:2]
    # On a layer, it shares the compiled code of the fit.
    drawn = raster.render(raster.group(picture, opacity=1), width, height, tolerance=0.01)
    error = np.asarray(drawn) - image
    # In NumPy, since `ag.psnr` would compile for this size.
    squares = np.square(error[..., : 3 if image[..., 3].min() == 1 else 4]).mean()
    psnr = -10 * math.log10(squares) if squares else math.inf
    raster.save_svg(options.output, picture, width, height, digits=_DIGITS)
    data = Path(options.output).read_bytes()
    is_zipped = check_suffix(options.output, SUFFIXES) == ".svgz"
    paths, size = (gzip.decompress(data) if is_zipped else data).count(b"<path "), len(data)
    print(
        f"{options.output}: {paths:,} path{'s' * (paths != 1)}, {size:,} bytes, PSNR {psnr:.1f} dB"
    )


def _check(options: argparse.Namespace) -> None:
    """Rejects bad options before the wait."""
    for name in _DRAWING_OPTIONS if options.photo else _PHOTO_OPTIONS:
        if getattr(options, name) is not None:
            relation = "does not go with" if options.photo else "needs"
            raise ValueError(f"{flag(name)} {relation} --photo")
    check_suffix(options.output, SUFFIXES)
    check_writable(options.output)


def _drawing(image: np.ndarray, options: argparse.Namespace) -> raster.Picture:
    given = options.colors, options.tolerance, options.min_area, not options.no_gradients
    picture, is_photographic = vectorized(image, *given, progress=True)
    if is_photographic:
        warnings.warn(f"{PHOTOGRAPH}: try --photo", stacklevel=1)
    return picture


def _photograph(image: np.ndarray, options: argparse.Namespace) -> raster.Picture:
    from arraygfx.raster._vectorizing.regions.scaling import reduced  # slow to import

    paths = (0 if options.start else _PATHS) if options.paths is None else options.paths
    paths = count(paths, "--paths", least=0 if options.start else 1)
    steps = _STEPS if options.steps is None else count(options.steps, "--steps", least=0)
    most = max(_PIXELS_A_PATH * paths, _START_PIXELS if options.start else _MIN_PIXELS)
    small = reduced(image, math.sqrt(image[..., 0].size / most))
    start = raster.load_svg(options.start, *small.shape[1::-1]) if options.start else None
    done = [0]
    picture = raster.trace(
        small,
        paths or None,
        steps=steps,
        callback=lambda step, *_: done.append(step),
        start=start,
        opaque=bool(options.opaque),
        simple=True,
    )
    if done[-1] < steps:  # `trace` has caught Ctrl-C, and its picture must not replace a better one
        raise KeyboardInterrupt
    return (
        picture
        if small.shape == image.shape
        else picture.scale(np.divide(image.shape[1::-1], small.shape[1::-1]))
    )
