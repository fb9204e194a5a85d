"""Decodes an image file's bytes to an upright sRGB image."""

import io
import re
import struct
import warnings
import zlib
from typing import NamedTuple

import imagecodecs
import numpy as np
import PIL.Image
from jaxtyping import Float, UInt
from PIL.ExifTags import Base as Tag

from arraygfx._base.arguments import float_dtype, image_size
from arraygfx._base.atomic import File
from arraygfx._base.warnings import warn

Levels = UInt[np.ndarray, "height width channels"]  # pixels of 8 or 16 bits

PNG_START = b"\x89PNG\r\n\x1a\n"

_PPM_HEADER = re.compile(rb"P[36]_(?P<width>\d+)_\d+_(?P<top>\d+)".replace(b"_", rb"(?:\s|#.*\n)+"))
# Printers' profiles, which are the largest, take a few megabytes.
_MAX_PROFILE_BYTES = 1 << 24
# For each EXIF orientation: whether to mirror, and then the quarter turns counterclockwise.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
# The colour space for each number of channels, and where a profile's header names its own.
_SPACES, _SPACE_BYTES = {1: "gray", 3: "rgb", 4: "cmyk"}, slice(16, 20)


class RawImage(NamedTuple):
    """An image as it is stored in its file."""

    color: Levels  # grey, RGB or CMYK
    alpha: Levels | None
    profile: bytes | None = None
    exif: bytes | None = None


class Header(NamedTuple):
    size: tuple[int, int]  # as stored, before any turn
    orientation: int  # EXIF's number for the turn that makes it upright


def read_header(file: File) -> Header:
    """Reads only the start of a PNG, JPEG or Netpbm file."""
    with open(file, "rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            picture = PIL.Image.open(stream, formats=("PNG", "JPEG", "PPM"))
        except PIL.UnidentifiedImageError:
            raise ValueError("it is damaged, or is not a PNG, JPEG, PPM, PGM or PBM file") from None
        except Exception as error:  # the decoders raise many kinds
            raise ValueError(str(error)) from error
    return Header(picture.size, _orientation(picture.info.get("exif")))


def decoded(data: bytes) -> Float[np.ndarray, "height width 4"]:
    stored = raw_image(data)
    return oriented(premultiplied_srgb(stored), _orientation(stored.exif))


def raw_image(data: bytes, jpeg_reduction: int = 1) -> RawImage:
    """A JPEG file decodes much faster at 1/2, 1/4 or 1/8 of its size. Others keep theirs."""
    try:
        return _png(data) if data.startswith(PNG_START) else _with_pillow(data, jpeg_reduction)
    except Exception as error:  # the decoders raise many kinds
        raise ValueError(str(error)) from error


def premultiplied_srgb(stored: RawImage) -> Float[np.ndarray, "height width 4"]:
    levels = stored.color if stored.profile is None else _to_srgb(stored.color, stored.profile)
    top = np.iinfo(levels.dtype).max
    color = levels.astype(float_dtype()) / top
    if color.shape[2] == 4:  # CMYK with no profile: each ink is an ideal filter
        color = (1 - color[..., :3]) * (1 - color[..., 3:])
    alpha = 1 if stored.alpha is None else stored.alpha.astype(float_dtype()) / top
    image = np.empty((*color.shape[:2], 4), color.dtype)
    image[..., :3], image[..., 3:] = color * alpha, alpha
    return image


def _split_alpha(levels: np.ndarray) -> tuple[Levels, Levels | None]:
    levels = np.atleast_3d(levels)
    return (levels[..., :-1], levels[..., -1:]) if levels.shape[2] in (2, 4) else (levels, None)


def _png(data: bytes) -> RawImage:
    # Not Pillow, which misreads 16-bit grey, and grey with a transparent value.
    if b"IEND" not in data:
        raise ValueError("it is cut short")
    image_size(*struct.unpack_from(">II", data, 16))
    color, alpha = _split_alpha(imagecodecs.png_decode(data))
    profile = _png_chunk(data, b"iCCP")
    if profile is not None:  # a name, a zero, a byte for the method, and a zlib stream
        try:
            packed = profile.partition(b"\0")[2][1:]
            profile = zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)
        except zlib.error:
            profile = b""  # which is then reported as damaged
    return RawImage(color, alpha, profile, _png_chunk(data, b"eXIf"))


def _png_chunk(data: bytes, wanted: bytes) -> bytes | None:
    """Each chunk is a length, a name, that many bytes, and a checksum."""
    start = len(PNG_START)
    while start + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        if name == wanted:
            return data[start + 8 : start + 8 + length]
        start += length + 12
    return None


def _with_pillow(data: bytes, jpeg_reduction: int = 1) -> RawImage:
    if (header := _PPM_HEADER.match(data)) and int(header["top"]) > 255:
        # Pillow rounds 16-bit colour to 8 bits, but not grey: so read it as grey, 3 times as wide.
        width, kind = int(header["width"]), b"P2" if data.startswith(b"P3") else b"P5"
        grey = b"%s %d%s" % (kind, 3 * width, data[header.end("width") :])
        return RawImage(_with_pillow(grey).color.reshape(-1, width, 3), None)
    with warnings.catch_warnings(action="ignore"):  # about size and EXIF, which we check
        try:
            picture = PIL.Image.open(io.BytesIO(data))
        except PIL.UnidentifiedImageError:
            raise ValueError("its header is damaged or cut short") from None
    image_size(*picture.size)
    picture.draft(None, (picture.width // jpeg_reduction, picture.height // jpeg_reduction))
    profile, exif = picture.info.get("icc_profile"), picture.info.get("exif")
    if picture.mode == "CMYK":
        return RawImage(np.asarray(picture), None, profile, exif)
    if picture.mode.startswith("I"):
        return RawImage(np.asarray(picture, np.uint16)[..., None], None)
    # Of the formats left, only GIF and WebP have alpha. SVG files may embed them.
    mode = "RGBA" if picture.format in ("GIF", "WEBP") else PIL.Image.getmodebase(picture.mode)
    return RawImage(*_split_alpha(np.asarray(picture.convert(mode))), profile, exif)


def oriented(image: np.ndarray, orientation: int, *, inverse: bool = False) -> np.ndarray:
    """A stored image turned upright; or, if `inverse`, an upright one as it would be stored."""
    mirror, turns = _UPRIGHT.get(orientation, (0, 0))
    if mirror:  # a reflection is its own inverse
        return np.rot90(image[:, ::-1], turns)
    return np.rot90(image, -turns if inverse else turns)


def _orientation(exif: bytes | None) -> int:
    """Only the orientation is read, so that damage to the other tags does no harm."""
    if not exif:
        return 1
    tags = PIL.Image.Exif()
    try:
        with warnings.catch_warnings(record=True, action="always") as complaints:
            tags.load(exif)
            # Pillow complains of a table that is cut short, and keeps the tags before the cut.
            orientation = tags[Tag.Orientation] if complaints else tags.get(Tag.Orientation, 1)
        return orientation if orientation in _UPRIGHT else 1
    except Exception:  # the parser raises many kinds
        warn("an image's EXIF is damaged, so it may not be upright")
        return 1


def _to_srgb(levels: Levels, profile: bytes) -> Levels:
    """Converts from an ICC `profile` to sRGB of the same bit depth, unless it is unusable."""
    declared = profile[_SPACE_BYTES].decode("latin-1").strip().lower()
    # Tools that make a picture grey often leave its RGB profile.
    source = levels.repeat(3, axis=2) if levels.shape[2] == 1 and declared == "rgb" else levels
    space = _SPACES[source.shape[2]]
    # Little CMS's optimizations err by 1 level for 8-bit RGB, but by up to 19 otherwise.
    is_exact = space != "rgb" or source.dtype != np.uint8
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(source[..., 0] if space == "gray" else source),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if is_exact else 0,
        )
    except (imagecodecs.CmsError, ValueError):
        warn(f"an image's color profile is damaged, or is not for {space.upper()}: it is ignored")
        return levels
