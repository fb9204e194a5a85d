"""Files of linear light: OpenEXR, and Radiance HDR. Neither has a curve, or clips at white."""

import io
import re
from collections.abc import Collection
from typing import Any

import imagecodecs
import numpy as np
from jaxtyping import Float

from arraygfx._base.arguments import float_dtype, image_size
from arraygfx._base.atomic import File
from arraygfx._base.extras import optional
from arraygfx._base.warnings import warn
from arraygfx._core.image import as_image

Pixels = Float[np.ndarray, "height width 4"]

LINEAR_SUFFIXES = (".exr", ".hdr")
EXR_START, HDR_START = b"v/1\x01", b"#?"

# The x and y of sRGB's red, green, blue and white.
_PRIMARIES = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
# The largest number that RGBE holds. The encoder turns larger ones black.
_RGBE_MAX = 255 * 2.0**119
_HDR_SIZE = re.compile(rb"-Y +(\d+) +\+X +(\d+)\s")


def openexr() -> Any:
    return optional("OpenEXR", feature="EXR", install='"arraygfx[exr]"')


def encoded_exr(pixels: Pixels) -> bytes:
    exr, data = openexr(), io.BytesIO()
    header = {"type": exr.scanlineimage, "compression": exr.ZIP_COMPRESSION}
    exr.File(header, {"RGBA": np.ascontiguousarray(pixels, np.float32)}).write(data)
    return data.getvalue()


def encoded_hdr(light: Float[np.ndarray, "height width 3"], file: File) -> bytes:
    if light.min() < 0 or light.max() > _RGBE_MAX:
        warn(f"{str(file)!r} cannot hold negative or infinite values, so it clips them: use .exr")
    light = np.ascontiguousarray(light.clip(0, _RGBE_MAX), np.float32)
    return bytes(imagecodecs.rgbe_encode(light, header=True, rle=True))


def decoded_hdr(data: bytes) -> Pixels:
    header, _, body = data.partition(b"\n\n")
    if b"FORMAT=32-bit_rle_xyze" in header:  # which the decoder would take for RGB
        raise ValueError("it holds XYZ, and only RGB is read")
    if not (size := _HDR_SIZE.match(body)):
        raise ValueError("its header is damaged, or its rows are not in the usual order, -Y +X")
    image_size(int(size[2]), int(size[1]))
    try:
        return as_image(imagecodecs.rgbe_decode(data))
    except imagecodecs.RgbeError as error:
        raise ValueError(f"it is cut short or damaged ({error})") from error


def decoded_exr(data: bytes) -> Pixels:
    exr = openexr()
    headers = [part.header for part in _exr_parts(data, header_only=True)]
    for header in headers:
        low, high = (corner.astype(int) for corner in header["dataWindow"])
        image_size(*(high - low + 1).tolist())
    if not headers or len(parts := _exr_parts(data)) < len(headers):  # it skips a damaged part
        raise ValueError("it is cut short or damaged")
    header, channels = headers[0], parts[0].channels
    if header.get("type") in (exr.deepscanline, exr.deeptile):
        raise ValueError("it is a deep image, and only flat ones are read")
    names = _color_channels(channels)
    if any((channels[name].xSampling, channels[name].ySampling) != (1, 1) for name in names):
        raise ValueError("its channels are subsampled")
    _report_losses(header, sorted(set(channels) - set(names)), len(parts))
    planes = [channels[name].pixels for name in names]
    return as_image(np.stack(planes, axis=-1, dtype=float_dtype()))


def _exr_parts(data: bytes, header_only: bool = False) -> list[Any]:
    exr = openexr()
    try:
        return exr.File(io.BytesIO(data), separate_channels=True, header_only=header_only).parts
    except Exception as error:  # the decoder raises many kinds
        raise ValueError("it is cut short or damaged") from error


def _color_channels(names: Collection[str]) -> list[str]:
    """Those for red, green, blue and any alpha. A name is a layer, a dot and a letter."""
    layers = [x[:-1] for x in names if x.rpartition(".")[2] == "R"]
    layers = [x for x in layers if f"{x}G" in names and f"{x}B" in names]
    if "" in layers or len(layers) == 1:
        layer = min(layers)
        return [layer + letter for letter in "RGBA" if layer + letter in names]
    if "Y" in names and "RY" not in names:
        return ["Y"] * 3 + ["A"] * ("A" in names)
    if len(names) == 1:  # such as depth
        return [*names] * 3
    raise ValueError(
        f"it must have channels R, G and B in one layer, or Y, got {', '.join(sorted(names)):.200}"
    )


def _report_losses(header: dict[str, Any], unread: list[str], parts: int) -> None:
    if unread:
        warn(f"an EXR file's other channels are not read: {', '.join(unread):.200}")
    if parts > 1:
        warn(f"only the first of an EXR file's {parts} parts is read")
    if not np.array_equal(header["dataWindow"], header["displayWindow"]):
        warn("an EXR file's pixels do not match its display window, which is ignored")
    if not np.allclose(header.get("chromaticities", _PRIMARIES), _PRIMARIES, atol=0.01):
        warn("an EXR file's primaries are not those of sRGB, and its colors are not converted")
