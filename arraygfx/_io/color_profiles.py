"""From the colours of an embedded ICC profile to sRGB, by Little CMS."""

import imagecodecs
import numpy as np
from jaxtyping import UInt

from arraygfx._base.warnings import warn

Levels = UInt[np.ndarray, "height width channels"]

# By the number of channels. A profile's header names its own at these bytes.
_SPACES, _SPACE_BYTES = {1: "gray", 3: "rgb", 4: "cmyk"}, slice(16, 20)


def in_srgb(levels: Levels, profile: bytes) -> Levels:
    """Grey, RGB or CMYK as RGB of the same depth. If `profile` does not fit, `levels` itself."""
    own = profile[_SPACE_BYTES].decode("latin-1").strip().lower()
    # Tools that make a picture grey often leave its RGB profile.
    source = levels.repeat(3, axis=2) if levels.shape[2] == 1 and own == "rgb" else levels
    space = _SPACES[source.shape[2]]
    # The library's shortcuts are within a level for 8-bit RGB, but as many as 19 out otherwise.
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
