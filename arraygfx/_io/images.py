"""Reads and writes image files. Those of 8 or 16 bits hold sRGB, with straight alpha."""

import io
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import PIL.Image
from jaxtyping import Float, UInt8

from arraygfx._base.arguments import Numbers, check_type, is_traced
from arraygfx._base.atomic import File, write_atomically
from arraygfx._base.warnings import warn
from arraygfx._core.color import Color, one_rgba, to_linear
from arraygfx._core.image import Image, as_image, over
from arraygfx._io.decoding import PNG_START, decoded
from arraygfx._io.linear_files import (
    EXR_START,
    HDR_START,
    LINEAR_SUFFIXES,
    decoded_exr,
    decoded_hdr,
    encoded_exr,
    encoded_hdr,
)

SUFFIXES = (".png", ".jpg", ".jpeg", ".ppm", ".pgm", *LINEAR_SUFFIXES)
MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb", ".3mf")
_OTHER_WRITERS = (
    dict.fromkeys((".svg", ".svgz"), "raster.save_svg")
    | dict.fromkeys((".apng", ".gif", ".mp4"), "ag.save_animation")
    | dict.fromkeys(MESH_SUFFIXES, "sdf.save_mesh")
    | {".html": "sdf.view(scene).save", ".npz": "ag.save_scene"}
)
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".ppm": "PPM", ".pgm": "PPM"}
# Drawings have sharp coloured edges, which Pillow's defaults smear.
_JPEG: dict[str, Any] = {"quality": 95, "subsampling": 0}

_OTHER_STARTS = (b"\xff\xd8", b"P1", b"P2", b"P3", b"P4", b"P5", b"P6")
# The weights of red, green and blue in grey, from ITU-R BT.709.
_LUMA = (0.2126, 0.7152, 0.0722)
# Samples per line. Netpbm allows 70 characters, and a sample is three digits and a space.
_PLAIN_LINE = 17
# A filter may overshoot 1, but a value above this is linear light, or has the wrong scale.
_FAR_TOO_BRIGHT = 2


def check_suffix(file: File, suffixes: Collection[str] = SUFFIXES) -> str:
    check_type(file, "file, the first argument,", (str, os.PathLike), "the name of a file")
    suffix = Path(file).suffix.lower()
    if suffix not in suffixes:
        other = _OTHER_WRITERS.get(suffix) if SUFFIXES[0] in suffixes else None
        hint = f": {other} writes those" if other else ""
        raise ValueError(f"file must end in {', '.join(suffixes)}, got {str(file)!r}{hint}")
    return suffix


def save(file: File, image: Numbers, *, plain: bool = False, background: Color = "white") -> None:
    """Write `image` in the format that `file`'s suffix names. The write is atomic.

    PNG, JPEG, PPM and PGM hold 8 bits, clipped to 0..1. EXR and Radiance HDR are for linear light,
    and hold the values as they are.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`.
        plain: write the text form of PPM or PGM (P3 or P2).
        background: what shows through, in a format without alpha. It is sRGB for any format.
    """
    suffix = check_suffix(file)
    if plain and suffix not in (".ppm", ".pgm"):
        raise ValueError(f"plain is for .ppm and .pgm, but file is {str(file)!r}")
    backdrop: Any = np.asarray(one_rgba(background, "background"))
    if suffix == ".exr":
        return write_atomically(file, encoded_exr(_known_pixels(image, file)))
    if suffix == ".hdr":
        pixels = _known_pixels(image, file)
        # The default would add light unasked. A mean of opaque samples may round to just under 1.
        if str(background) == "white" and pixels[..., 3].min() < 1 - 1e-4:
            warn(f"{str(file)!r} has no alpha, so it is on white: give a background, or use .exr")
        light = over(pixels[..., :3], to_linear(backdrop[:3]) * backdrop[3], pixels[..., 3:])
        return write_atomically(file, encoded_hdr(np.asarray(light), file))
    levels = as_levels(image, file, None if suffix == ".png" else backdrop, gray=suffix == ".pgm")
    write_atomically(file, _plain_netpbm(levels) if plain else encoded(levels, _FORMATS[suffix]))


def encoded(levels: UInt8[np.ndarray, "height width *channels"], kind: str) -> bytes:
    data = io.BytesIO()
    PIL.Image.fromarray(levels).save(data, kind, **(_JPEG if kind == "JPEG" else {}))
    return data.getvalue()


def as_levels(
    image: Numbers, file: File, backdrop: Float[np.ndarray, "4"] | None, *, gray: bool = False
) -> UInt8[np.ndarray, "height width *channels"]:
    """The 8-bit pixels for `file`: straight RGBA; or, over a `backdrop`, RGB or grey."""
    pixels = _known_pixels(image, file)
    _check_scale(pixels, file)
    pixels = np.clip(pixels, 0, 1)
    alpha = pixels[..., 3:]
    if backdrop is None:
        np.divide(pixels[..., :3], alpha, out=pixels[..., :3], where=alpha > 0)
    else:
        pixels = over(pixels[..., :3], backdrop[:3] * backdrop[3], alpha)
        pixels = pixels @ np.array(_LUMA, pixels.dtype) if gray else pixels
    return np.rint(np.clip(pixels, 0, 1, out=pixels) * 255).astype(np.uint8)


def _known_pixels(image: Numbers, file: File) -> Any:
    if is_traced(image):
        raise TypeError("image must be known, not traced: save it outside jit, grad or vmap")
    pixels = np.asarray(as_image(image))
    if np.isnan(pixels).any():
        raise ValueError(f"image holds NaN, so {str(file)!r} was not written")
    return pixels


def _check_scale(pixels: Float[np.ndarray, "height width 4"], file: File) -> None:
    if pixels.max() <= _FAR_TOO_BRIGHT:
        return
    brightest = pixels[..., :3].max(axis=-1)
    # Black is the same on any scale, and infinity is the background of a depth map.
    lit = brightest[(brightest > 0) & np.isfinite(brightest)]
    if 2 * (lit > _FAR_TOO_BRIGHT).sum() > lit.size or pixels[..., 3].max() > _FAR_TOO_BRIGHT:
        # The message has no varying number, so that Python shows it once for a whole animation.
        warn(
            f"image is mostly above {_FAR_TOO_BRIGHT}, but runs from 0 to 1 unless it is uint8, so "
            f"{repr(str(file)) if file else 'its picture'} is clipped: divide it by 255, "
            "or by its largest value; or if it is linear light, save it as .exr or .hdr"
        )
    elif file and (lit > _FAR_TOO_BRIGHT).any():
        warn(
            f"image has values above {_FAR_TOO_BRIGHT}, which {str(file)!r} clips to 1: "
            "save linear light as .exr or .hdr, or render it with another tone"
        )


def _plain_netpbm(levels: np.ndarray) -> bytes:
    height, width = levels.shape[:2]
    lines = ["P3" if levels.ndim == 3 else "P2", f"{width} {height}", "255"]
    per_line = _PLAIN_LINE - _PLAIN_LINE % (levels.size // (height * width))
    for row in levels.reshape(height, -1).tolist():
        lines += (" ".join(map(str, row[i : i + per_line])) for i in range(0, len(row), per_line))
    return "\n".join([*lines, ""]).encode()


def load(file: File) -> Image:
    """Read a PNG, JPEG, PPM, PGM or PBM file as an image: upright, and converted to sRGB.

    An EXR or Radiance HDR file gives its values as they are, which is linear light.
    """
    return jnp.asarray(read_image(file)[0])


def read_image(file: File) -> tuple[Float[np.ndarray, "height width 4"], bool]:
    """A file's pixels, and whether they are linear light."""
    data = Path(file).read_bytes()
    try:
        if data.startswith((EXR_START, HDR_START)):
            return (decoded_exr if data.startswith(EXR_START) else decoded_hdr)(data), True
        if not data.startswith((PNG_START, *_OTHER_STARTS)):
            raise ValueError("it is not a PNG, JPEG, PPM, PGM, PBM, EXR or Radiance HDR file")
        return decoded(data), False
    except ValueError as error:
        raise ValueError(f"cannot read {str(file)!r} as an image: {error}") from error
