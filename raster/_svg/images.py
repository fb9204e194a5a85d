"""The `image` element."""

import io
import warnings

import PIL.Image

from arraygfx._io.decoding import decoded
from arraygfx._textures.bitmap import bitmap
from arraygfx.raster._pictures.picture import fill
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Place
from arraygfx.raster._svg.limits import MOST_BYTES, MOST_TEXELS, Cost, Refusal
from arraygfx.raster._svg.parts import Part
from arraygfx.raster._svg.source import Node, href, linked
from arraygfx.raster._svg.values import Box

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_PIXELATED = ("optimizespeed", "pixelated", "crisp-edges")


def image(node: Node, place: Place) -> Part:
    address, known = href(node), place.document.remembered
    key = address, place.style["image-rendering"] in _PIXELATED
    if key not in known:
        known[key] = None
        try:
            known[key] = address and _loaded(*key, place)
        except Refusal:
            raise
        except (OSError, ValueError) as error:
            place.loading.leave_out(f"the image {address[:60]!r} is not drawn: {error}")
    if not known[key]:
        return Part()
    whole, view = known[key]
    own_width, own_height = view[2:]
    x, y, width, height = place.region(node, "0", "0", "-1", "-1")
    if width < 0:
        width = own_width if height < 0 else height * own_width / own_height
    box = x, y, width, width * own_height / own_width if height < 0 else height
    if not (box[2] and box[3]):
        return Part()
    aspect = node.get("preserveAspectRatio")
    part = (
        whole.moved(values.fitted(view, box, aspect))
        if place.style["visibility"] == "visible"
        else Part()
    )
    if "slice" in (aspect or ""):
        part = part.cropped(box)
    return part._replace(extent=lambda matrix: values.corners(box, matrix))


def _loaded(address: str, is_pixelated: bool, place: Place) -> tuple[Part, Box]:
    data = linked(address, place.document.base, place.document.folder)
    if not address.startswith("data:"):
        place.loading.spend(len(data), MOST_BYTES, "bytes")
    try:
        with warnings.catch_warnings(action="ignore"):  # of a size that is checked here instead
            opened = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        return place.loading.embed(data, place)
    except PIL.Image.DecompressionBombError as error:
        raise Refusal(str(error)) from None
    place.loading.spend(opened.width * opened.height, MOST_TEXELS, "pixels in images")
    pixels = decoded(data)
    view = 0, 0, pixels.shape[1], pixels.shape[0]
    paint = bitmap(pixels, filter="nearest" if is_pixelated else "bicubic")
    return Part(fill(rect(*view), paint), cost=Cost(1, 4)), view
