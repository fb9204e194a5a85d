"""Reads a view's image and mask, and matches their sizes to its calibration.

COLMAP, instant-ngp and nerfstudio ignore EXIF's orientation, so cameras describe the pixels as they
are stored. An image is turned only if its sides show that it was calibrated upright.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from arraygfx._io.decoding import Header, decoded, header, oriented
from arraygfx.sdf._views.lenses import Size
from arraygfx.sdf._views.resampling import Pixels, resized
from arraygfx.sdf._views.view import View, errors_in

# EXIF's orientations that exchange width and height.
_SIDEWAYS = (5, 6, 7, 8)
# A mask with nothing brighter holds labels, such as 0 and 1 or a palette's, and not coverage.
_BRIGHTEST_LABEL = 0.75


class Photograph(NamedTuple):
    """A view's files, with the EXIF orientations that bring them into its camera's frame."""

    view: View
    size: Size
    turn: int = 1
    mask_turn: int = 1
    is_mask_turned_back: bool = False

    def read(self) -> Pixels:
        """Premultiplied RGBA of `size`, with the mask in its alpha."""
        image = oriented(_pixels(self.view.image), self.turn)
        if self.view.mask is None:
            return image
        mask = _coverage(_pixels(self.view.mask))
        mask = oriented(mask, self.mask_turn, inverse=self.is_mask_turned_back)
        # Not their product, which would thin an edge where the mask repeats the image's alpha.
        alpha = image[..., 3:]
        return image * np.minimum(resized(mask, self.size) / np.where(alpha > 0, alpha, 1), 1)


def photograph(view: View) -> Photograph:
    """Checks the sizes of a view's files, from their headers alone."""
    stored, orientation = read_header(view.image)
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
    if view.mask is None or _is_scaled(mask := read_header(view.mask).size, found.size):
        return found
    if is_sideways and _is_scaled(mask[::-1], found.size):  # its maker saw the image the other way
        return found._replace(mask_turn=orientation, is_mask_turned_back=found.turn == 1)
    raise ValueError(
        f"its mask {str(view.mask)!r} is {size_text(mask)}, "
        f"but its image is {size_text(found.size)}"
    )


def read_header(file: Path) -> Header:
    with errors_in(f"cannot read {str(file)!r} as an image"):
        return header(file)


def size_text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def _is_scaled(a: Size, b: Size) -> bool:
    """Whether one factor takes the larger size to the smaller, give or take rounding."""
    (width, height), (full_width, full_height) = sorted([a, b])
    return abs(width * full_height - height * full_width) < full_width + full_height


def _pixels(file: Path) -> Pixels:
    with errors_in(f"cannot read {str(file)!r} as an image"):
        return decoded(file.read_bytes(), upright=False)


def _coverage(mask: Pixels) -> Pixels:
    """A mask's alpha if it uses that, and otherwise its brightness."""
    red, green, blue, alpha = np.split(mask, 4, axis=2)
    if alpha.min() < 1:
        return alpha
    value = np.maximum(np.maximum(red, green), blue)
    return value if value.max() > _BRIGHTEST_LABEL else np.ceil(value)
