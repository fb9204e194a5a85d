"""The `image` element."""

import io
import warnings

import PIL.Image

from arraygfx._io.decoding import decoded
from arraygfx._textures.bitmap import bitmap
from arraygfx.raster._pictures.picture import fill
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import MAX_BYTES, MAX_TEXELS, Cost, LoadError
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode, href, linked
from arraygfx.raster._svg.values import Rect

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_PIXELATED = ("optimizespeed", "pixelated", "crisp-edges")


def image(node: XmlNode, scope: Scope) -> Fragment:
    address, known = href(node), scope.document.cache
    key = address, scope.style["image-rendering"] in _PIXELATED
    if key not in known:
        known[key] = None
        try:
            known[key] = address and _loaded(*key, scope)
        except LoadError:
            raise
        except (OSError, ValueError) as error:
            scope.loading.report(f"the image {address[:60]!r} is not drawn: {error}")
    if not known[key]:
        return Fragment()
    whole, view = known[key]
    own_width, own_height = view[2:]
    x, y, width, height = scope.region(node, "0", "0", "-1", "-1")
    if width < 0:
        width = own_width if height < 0 else height * own_width / own_height
    box = x, y, width, width * own_height / own_width if height < 0 else height
    if not (box[2] and box[3]):
        return Fragment()
    aspect = node.get("preserveAspectRatio")
    is_visible = scope.style["visibility"] == "visible"
    part = whole.moved(values.fitted(view, box, aspect)) if is_visible else Fragment()
    if "slice" in (aspect or ""):
        part = part.cropped(box)
    return part._replace(extent=lambda matrix: values.corners(box, matrix))


def _loaded(address: str, is_pixelated: bool, scope: Scope) -> tuple[Fragment, Rect]:
    data = linked(address, scope.document.base, scope.document.folder)
    if not address.startswith("data:"):
        scope.loading.spend(len(data), MAX_BYTES, "bytes")
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of sizes; we check below
            opened = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
    except PIL.UnidentifiedImageError:
        return scope.loading.embed(data, scope)
    except PIL.Image.DecompressionBombError as error:
        raise LoadError(str(error)) from None
    scope.loading.spend(opened.width * opened.height, MAX_TEXELS, "pixels in images")
    pixels = decoded(data)
    view = 0, 0, pixels.shape[1], pixels.shape[0]
    paint = bitmap(pixels, filter="nearest" if is_pixelated else "bicubic")
    return Fragment(fill(rect(*view), paint), cost=Cost(1, 4)), view
