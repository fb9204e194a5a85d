"""Image files, which hold straight alpha."""

import io
import os
import re
import struct
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import imagecodecs
import imageio.v3 as iio
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, UInt8

from arraygfx._arguments import Numbers, float_dtype, image_size, instance, is_traced
from arraygfx._atomic import File, write_atomically
from arraygfx._color import Color, one_rgba
from arraygfx._image import Image, as_image, over

SUFFIXES = (".png", ".jpg", ".jpeg", ".ppm", ".pgm")
_OTHER_WRITERS = (
    dict.fromkeys((".svg", ".svgz"), "raster.save_svg")
    | dict.fromkeys((".apng", ".gif", ".mp4"), "ag.save_animation")
    | dict.fromkeys((".glb", ".obj", ".ply", ".stl"), "sdf.save_mesh")
    | {".html": "sdf.view(scene).save", ".npz": "ag.save_scene"}
)
# Drawings have sharp coloured edges, which Pillow's defaults smear.
_JPEG: dict[str, Any] = {"quality": 95, "subsampling": 0}

_PNG_START = b"\x89PNG\r\n\x1a\n"
_OTHER_STARTS = (b"\xff\xd8", b"P1", b"P2", b"P3", b"P4", b"P5", b"P6")
_PPM_HEADER = re.compile(rb"P[36]_(?P<width>\d+)_\d+_(?P<top>\d+)".replace(b"_", rb"(?:\s|#.*\n)+"))
# The weights of red, green and blue in grey, from ITU-R BT.709.
_LUMA = (0.2126, 0.7152, 0.0722)
# Netpbm keeps lines to 70 characters: so many samples of three digits and a space.
_PLAIN_LINE = 17


def check_suffix(file: File, suffixes: Collection[str] = SUFFIXES) -> str:
    instance(file, "file, the first argument,", (str, os.PathLike), "the name of a file")
    suffix = Path(file).suffix.lower()
    if suffix not in suffixes:
        other = _OTHER_WRITERS.get(suffix) if suffixes is SUFFIXES else None
        hint = f": {other} writes those" if other else ""
        raise ValueError(f"file must end in {', '.join(suffixes)}, got {str(file)!r}{hint}")
    return suffix


def save(file: File, image: Numbers, *, plain: bool = False, background: Color = "white") -> None:
    """Write `image` as an 8-bit PNG, JPEG, PPM or PGM, by `file`'s suffix. It is all or nothing.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`. Clipped to 0..1.
        plain: write the text form of PPM or PGM (P3 or P2).
        background: what shows through, in a format without alpha.
    """
    suffix = check_suffix(file)
    if plain and suffix not in (".ppm", ".pgm"):
        raise ValueError(f"plain is for .ppm and .pgm, but file is {str(file)!r}")
    backdrop = np.asarray(one_rgba(background, "background"))
    levels = as_levels(image, file, None if suffix == ".png" else backdrop, gray=suffix == ".pgm")
    options = _JPEG if suffix in (".jpg", ".jpeg") else {}
    data = (
        _plain(levels)
        if plain
        else iio.imwrite("<bytes>", levels, plugin="pillow", extension=suffix, **options)
    )
    write_atomically(file, data)


def as_levels(
    image: Numbers, file: File, backdrop: Float[np.ndarray, "4"] | None, *, gray: bool = False
) -> UInt8[np.ndarray, "height width *channels"]:
    """What `file` is to hold: straight RGBA; or, on a `backdrop`, RGB or grey."""
    if is_traced(image):
        raise TypeError("image must be known, not traced: save it outside jit, grad or vmap")
    pixels = as_image(image)
    if np.isnan(pixels).any():
        raise ValueError(f"image holds NaN, so {str(file)!r} was not written")
    pixels = np.clip(pixels, 0, 1)
    alpha = pixels[..., 3:]
    if backdrop is None:
        np.divide(pixels[..., :3], alpha, out=pixels[..., :3], where=alpha > 0)
    else:
        pixels = over(pixels[..., :3], backdrop[:3] * backdrop[3], alpha)
        pixels = pixels @ np.array(_LUMA, pixels.dtype) if gray else pixels
    return np.rint(np.clip(pixels, 0, 1, out=pixels) * 255).astype(np.uint8)


def _plain(levels: np.ndarray) -> bytes:
    height, width = levels.shape[:2]
    lines = ["P3" if levels.ndim == 3 else "P2", f"{width} {height}", "255"]
    per_line = _PLAIN_LINE - _PLAIN_LINE % (levels.size // (height * width))
    for row in levels.reshape(height, -1).tolist():
        lines += (" ".join(map(str, row[i : i + per_line])) for i in range(0, len(row), per_line))
    return "\n".join([*lines, ""]).encode()


def load(file: File) -> Image:
    """Read a PNG, JPEG, PPM, PGM or PBM file as an image. A JPEG is turned upright."""
    data = Path(file).read_bytes()
    try:
        if not data.startswith((_PNG_START, *_OTHER_STARTS)):
            raise ValueError("it is not a PNG, JPEG, PPM, PGM or PBM file")
        return jnp.asarray(decoded(data))
    except ValueError as error:
        raise ValueError(f"cannot read {str(file)!r} as an image: {error}") from error


def decoded(data: bytes) -> np.ndarray:
    try:
        levels = _png(data) if data.startswith(_PNG_START) else _other(data)
    except Exception as error:  # the decoders raise many kinds
        raise ValueError(str(error.__cause__ or error)) from error
    top = 255 if levels.dtype == np.uint8 else 65535
    pixels = np.atleast_3d(levels).astype(float_dtype()) / top
    has_alpha = pixels.shape[2] in (2, 4)
    color, alpha = (pixels[..., :-1], pixels[..., -1:]) if has_alpha else (pixels, 1)
    image = np.empty((*pixels.shape[:2], 4), pixels.dtype)
    image[..., :3], image[..., 3:] = color * alpha, alpha
    return image


def _png(data: bytes) -> np.ndarray:
    # Not Pillow, which misreads 16-bit grey, and grey with a transparent value.
    if b"IEND" not in data:
        raise ValueError("it is cut short")
    image_size(*struct.unpack_from(">II", data, 16))
    return np.asarray(imagecodecs.png_decode(data))


def _other(data: bytes) -> np.ndarray:
    if (header := _PPM_HEADER.match(data)) and int(header["top"]) > 255:
        # Pillow rounds deep colour to 8 bits, but not deep grey: read it as grey, thrice as wide.
        width, kind = int(header["width"]), b"P2" if data.startswith(b"P3") else b"P5"
        grey = b"%s %d%s" % (kind, 3 * width, data[header.end("width") :])
        return _other(grey).reshape(-1, width, 3)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Image size")  # the limit is checked here instead
        with iio.imopen(io.BytesIO(data), "r", plugin="pillow") as reader:
            about = reader.properties(index=0)
            image_size(*about.shape[1::-1])
            mode = "RGB" if len(about.shape) == 3 else "L" if about.dtype == bool else None
            mode = "RGBA" if data.startswith((b"GIF", b"RIFF")) else mode  # which SVG files embed
            options: Any = {"rotate": True, "mode": mode}
            return reader.read(index=0, **options)
