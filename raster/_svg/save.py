"""A picture, written as SVG."""

import gzip
import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from arraygfx._base.arguments import check_type, count, image_size, is_traced
from arraygfx._base.atomic import File, write_atomically
from arraygfx._core.blend import BLEND_MODES
from arraygfx._core.nodes import replace_unchecked
from arraygfx._io.images import check_suffix
from arraygfx._paths.path import Path
from arraygfx._textures.bitmap import Bitmap
from arraygfx._textures.texture import Texture
from arraygfx.raster._filters.pictures import Filtered, as_filtered
from arraygfx.raster._pictures.members import Member, members
from arraygfx.raster._pictures.picture import (
    Effect,
    Fill,
    Group,
    Painted,
    Picture,
    Stroke,
    Transformed,
)
from arraygfx.raster._render import render
from arraygfx.raster._stroke_path import outlines
from arraygfx.raster._svg.markup import (
    Markup,
    color,
    numbers,
    path_data,
    region,
    rounded,
    transform,
)
from arraygfx.raster._svg.pictures import SUFFIXES, Element, Svg
from arraygfx.raster._svg.save_filters import filter_region, write_filter
from arraygfx.raster._svg.save_paints import paint_server, set_rendering
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.values import IDENTITY, Matrix3, Rect, is_usable, translation
from arraygfx.raster._viewing.bounds import corners_of


def save(file: File, picture: Picture, width: int, height: int, digits: int | None) -> list[str]:
    """Writes the file, and returns a warning for each part that was embedded as a bitmap."""
    is_zipped = check_suffix(file, SUFFIXES) == ".svgz"
    data, embedded = as_svg(picture, width, height, digits)
    write_atomically(file, gzip.compress(data, mtime=0) if is_zipped else data)
    return embedded


def as_svg(
    picture: Picture, width: int, height: int, digits: int | None = None
) -> tuple[bytes, list[str]]:
    check_type(picture, "picture", Picture, "a picture, such as fill(path)")
    if is_traced(picture):
        raise TypeError("picture must be known, not traced: save it outside jit, grad or vmap")
    picture = jax.device_get(picture)
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(picture)):
        raise ValueError("picture holds NaN or infinity, so no SVG was written")
    digits = None if digits is None else count(digits, "digits", least=0)
    markup = Markup(*image_size(width, height), Svg((picture,)).ids, digits)
    _layer(markup, markup.root, Group((picture,)), IDENTITY)
    return markup.text(), list(markup.embedded)


def _blends(node: Picture) -> Iterator[str]:
    """The blends that act on the layer that `node` is painted on."""
    if isinstance(node, Painted) or (isinstance(node, Group) and node._is_layer):
        yield node.blend
    elif isinstance(node, Group):
        yield from (blend for child in node.pictures for blend in _blends(child))
    elif isinstance(node, Transformed):
        yield from _blends(node.picture)


def _layer(markup: Markup, parent: XmlNode, group: Group, to_pixels: Matrix3) -> None:
    """Writes the pictures of an isolated group; as a bitmap, if SVG lacks one of their blends."""
    content = Group(group.pictures)
    if not (unsupported := set(_blends(content)) - {"over", *BLEND_MODES}):
        for child, member in members(content):
            _write_member(markup, parent, child, member, to_pixels)
        return
    markup.warn(f"the blend {min(unsupported)!r}")
    content = Group(group.pictures, disjoint=group.disjoint)
    pixels = render(content.transform(to_pixels[:2]), *markup.canvas[2:])
    markup.image(parent, pixels, np.linalg.inv(to_pixels))


def _write_member(
    markup: Markup, parent: XmlNode, node: Picture, member: Member, to_pixels: Matrix3
) -> None:
    node, matrix = member.untransformed(node)
    if not is_usable(to_pixels := to_pixels @ matrix):
        return
    if isinstance(node, Painted):
        element = _shape(markup, parent, node, member, to_pixels)
    elif isinstance(node, Effect):
        element = _filtered(markup, parent, as_filtered(node), to_pixels)
    else:
        assert isinstance(node, Group)
        element = _group(markup, parent, node, to_pixels)
    if (blend := getattr(node, "blend", "over")) != "over":
        element.set("style", f"mix-blend-mode:{blend}")
    if text := transform(matrix):
        element.set("transform", f"{text} {element.get('transform', '')}".strip())
    if isinstance(node, Element) and node.id in markup.unused_ids and not element.get("id"):
        markup.unused_ids.remove(node.id)
        element.set("id", node.id)


def _group(markup: Markup, parent: XmlNode, group: Group, to_pixels: Matrix3) -> XmlNode:
    element = markup.add(parent, "g")
    if not group._is_layer:
        for child, member in members(group):
            _write_member(markup, element, child, member, to_pixels)
        for below, above in itertools.pairwise(list(element)):
            _merge_fill_and_stroke(below, above)
        # A group of one needs no element of its own, unless both have names.
        if len(element) == 1 and not (isinstance(group, Element) and element[0].get("id")):
            parent.replace(element, element := element[0])
        return element
    if group.opacity is not None and group.opacity < 1:
        element.set("opacity", numbers(max(group.opacity, 0)))
    elif set(_blends(Group(group.pictures))) - {"over"}:
        element.set("style", "isolation:isolate")
    inner, clip = element, group.clip
    if isinstance(clip, Path) or (isinstance(clip, Fill) and _is_stencil(clip)):
        node, reference = markup.define("clipPath")
        path, rule = (clip, None) if isinstance(clip, Path) else (clip.path, clip.rule)
        for points in path.points.reshape(-1, *path.points.shape[-2:]) if path.points.size else ():
            data = path_data(points, path._contours, markup.decimals(to_pixels))
            markup.add(node, "path", {"d": data, "clip-rule": rule})
        element.set("clip-path", reference)
    elif clip is not None:
        element.set("mask", _mask(markup, clip, to_pixels, "alpha"))
        inner = element if group.mask is None else markup.add(element, "g")
    if group.mask is not None:
        inner.set("mask", _mask(markup, group.mask, to_pixels, None))
    _layer(markup, inner, group, to_pixels)
    return element


def _is_stencil(clip: Fill) -> bool:
    is_opaque = not isinstance(clip.paint, Texture) and (clip.paint[..., 3] >= 1).all()
    return bool(is_opaque) and clip.blend == "over"


def _merge_fill_and_stroke(below: XmlNode, above: XmlNode) -> None:
    """Merges a fill and the stroke that follows it into one element, if they have one path."""
    is_pair = not below.get("stroke") and above.get("fill") == "none"
    is_in_place = all(below.get(name, "") == above.get(name, "") for name in ("d", "transform"))
    if is_pair and is_in_place and not {*below.keys(), *above.keys()} & {"style", "id"}:
        below.attrib.update({name: x for name, x in above.items() if name != "fill"})
        above.getparent().remove(above)


def _mask(markup: Markup, picture: Picture, to_pixels: Matrix3, kind: str | None) -> str:
    options = {"maskUnits": "userSpaceOnUse", "mask-type": kind}
    node, reference = markup.define("mask", options | region(markup.canvas_box(to_pixels)))
    _layer(markup, node, Group((picture,)), to_pixels)
    return reference


def _filtered(markup: Markup, parent: XmlNode, node: Filtered, to_pixels: Matrix3) -> XmlNode:
    def write(parent: XmlNode, picture: Picture, origin: Any) -> None:
        """In units that are measured from `origin`."""
        picture = picture.translate(np.negative(origin)) if any(origin) else picture
        _layer(markup, parent, Group((picture,)), to_pixels @ translation(*origin))

    def define(picture: Picture, box: Rect) -> str:
        holder, _ = markup.define("g")
        write(holder, picture, np.add(node.origin, box[:2]))  # feImage moves it by that corner
        return str(holder.get("id"))

    reference = write_filter(markup, node, filter_region(markup, node, to_pixels), define)
    attributes = {"filter": reference, "transform": transform(translation(*node.origin))}
    write(element := markup.add(parent, "g", attributes), node.picture, node.origin)
    return element


def _shape(
    markup: Markup, parent: XmlNode, shape: Painted, member: Member, to_pixels: Matrix3
) -> XmlNode:
    own, decimals = member.of, markup.decimals(to_pixels)
    path = replace_unchecked(shape.path, points=own(shape.path.points, 2))
    name = "fill"
    attributes = {"fill-rule": "evenodd" if getattr(shape, "rule", "") == "evenodd" else None}
    one: Any = replace_unchecked(shape, path=path)
    if isinstance(shape, Stroke):
        one = replace_unchecked(one, **member.pen(shape))
        if one.widths is not None and np.unique(one.widths).size == 1:
            one = replace_unchecked(one, width=np.max(one.widths), widths=None)
        if one.widths is None:
            name, attributes = "stroke", _stroke_attributes(one, decimals)
        else:
            (path,) = outlines(replace_unchecked(one, paint=np.ones(4)))
    attributes = {"d": path_data(path.points, path._contours, decimals)} | attributes
    if not isinstance(shape.paint, Texture):
        paint = color(name, own(shape.paint, 1), f"{name}-opacity")
        return markup.add(parent, "path", attributes | paint)
    base, moved = shape.paint._unmoved()
    base, matrix = member.texture(base), member.matrix(moved)
    if name == "fill" and isinstance(base, Bitmap) and _shows_once(base, matrix, path):
        clip, reference = markup.define("clipPath")
        markup.add(clip, "path", {"d": attributes["d"], "clip-rule": attributes["fill-rule"]})
        element = markup.add(parent, "g", {"clip-path": reference})
        set_rendering(markup.image(element, base.pixels, matrix), base)
        return element
    reference = paint_server(markup, base, matrix, to_pixels, corners_of(one))
    return markup.add(parent, "path", attributes | {name: reference})


def _shows_once(bitmap: Bitmap, matrix: Matrix3, path: Path) -> bool:
    if not is_usable(matrix):
        return False
    texels = (np.asarray(path.points) - matrix[:2, 2]) @ np.linalg.inv(matrix[:2, :2]).T
    shares = texels / bitmap.pixels.shape[1::-1]
    return bitmap.spread == "none" or bool((np.abs(shares - 0.5) < 0.5001).all())


def _stroke_attributes(stroke: Any, decimals: int | None) -> dict[str, str | None]:
    """Those that differ from SVG's defaults."""
    limit = 4 if stroke.miter_limit is None else max(stroke.miter_limit, 1)
    if (width := max(float(stroke.width), 0)) and decimals is not None:
        decimals = max(decimals, 1 - math.floor(math.log10(width)))  # or a thin line would vanish
    given = [
        ("stroke-width", numbers(rounded(width, decimals)), "1"),
        ("stroke-linecap", stroke.cap, "butt"),
        ("stroke-linejoin", stroke.join, "miter"),
        ("stroke-miterlimit", numbers(limit), "4"),
    ]
    if stroke.dash is not None:
        given.append(("stroke-dasharray", numbers(np.maximum(stroke.dash, 0)), "none"))
        given.append(("stroke-dashoffset", numbers(stroke.dash_offset), "0"))
    return {"fill": "none", **{name: value for name, value, default in given if value != default}}
