"""Reads a view's image and mask, and matches their sizes to its calibration.

COLMAP, instant-ngp and nerfstudio ignore EXIF's orientation, so cameras describe the pixels as they
are stored. An image is turned only if its sides show that it was calibrated upright.
"""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from arraygfx._io.decoding import (
    Header,
    RawImage,
    oriented,
    premultiplied_srgb,
    raw_image,
    read_header,
)
from arraygfx.sdf._views.lenses import Size
from arraygfx.sdf._views.resampling import Pixels, resized
from arraygfx.sdf._views.view import View, errors_in

# EXIF's orientations that exchange width and height.
_SIDEWAYS = (5, 6, 7, 8)
_JPEG_REDUCTIONS = 1, 2, 4, 8
# A mask with nothing brighter holds labels, such as 0 and 1 or a palette's, and not coverage.
_BRIGHTEST_LABEL = 0.75


class Photograph(NamedTuple):
    """A view's files, with the EXIF orientations that bring them into its camera's frame."""

    view: View
    size: Size
    turn: int = 1
    mask_turn: int = 1
    is_mask_turned_back: bool = False

    def read(self, least: Size) -> Pixels:
        """Premultiplied RGBA with the mask in its alpha, of a size from `least` to `size`."""
        # Only a factor of both sides keeps the frame exactly as it was.
        factors = (n for n in _JPEG_REDUCTIONS if math.gcd(*self.size) % n == 0)
        reduction = max(n for n in factors if n * least[0] <= self.size[0])
        image = oriented(premultiplied_srgb(_read(self.view.image, reduction)), self.turn)
        if self.view.mask is None:
            return image
        mask = _coverage(_read(self.view.mask))
        mask = oriented(mask, self.mask_turn, inverse=self.is_mask_turned_back)
        mask, alpha = resized(mask, image.shape[1::-1]), image[..., 3:]
        # Not their product, which would thin an edge where the mask repeats the image's alpha.
        return image * np.minimum(mask / np.where(alpha > 0, alpha, 1), 1)


def photograph(view: View) -> Photograph:
    """Checks the sizes of a view's files, from their headers alone."""
    stored, orientation = header_of(view.image)
    is_sideways = orientation in _SIDEWAYS
    if _is_scaled(stored, view.lens.size):
        found = Photograph(view, stored)
    elif is_sideways and _is_scaled(stored[::-1], view.lens.size):
        found = Photograph(view, stored[::-1], orientation)
    else:
        raise ValueError(
            f"{str(view.image)!r} is {size_text(stored)}, but its camera is calibrated for "
            f"{size_text(view.lens.size)}: an image may be scaled, but not cropped or turned"
        )
    if view.mask is None or _is_scaled(mask := header_of(view.mask).size, found.size):
        return found
    if is_sideways and _is_scaled(mask[::-1], found.size):  # its maker saw the image the other way
        return found._replace(mask_turn=orientation, is_mask_turned_back=found.turn == 1)
    raise ValueError(
        f"its mask {str(view.mask)!r} is {size_text(mask)}, "
        f"but its image is {size_text(found.size)}"
    )


def header_of(file: Path) -> Header:
    with errors_in(f"cannot read {str(file)!r} as an image"):
        return read_header(file)


def size_text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def _is_scaled(a: Size, b: Size) -> bool:
    """Whether one factor takes the larger size to the smaller, give or take rounding."""
    (width, height), (full_width, full_height) = sorted([a, b])
    return abs(width * full_height - height * full_width) < full_width + full_height


def _read(file: Path, jpeg_reduction: int = 1) -> RawImage:
    with errors_in(f"cannot read {str(file)!r} as an image"):
        return raw_image(file.read_bytes(), jpeg_reduction)


def _coverage(mask: RawImage) -> Pixels:
    """A mask's alpha if it uses that, and otherwise its brightness."""
    white = np.iinfo(mask.color.dtype).max
    if mask.alpha is not None and mask.alpha.min() < white:
        return mask.alpha.astype(np.float32) / white
    value = functools.reduce(np.maximum, np.split(mask.color, mask.color.shape[2], axis=2))
    if value.max() <= _BRIGHTEST_LABEL * white:
        return (value > 0).astype(np.float32)
    return value.astype(np.float32) / white
