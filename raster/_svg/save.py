"""A picture, written as SVG."""

import dataclasses
import gzip
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from arraygfx._base.arguments import check_type, image_size, is_traced
from arraygfx._base.atomic import File, write_atomically
from arraygfx._core.path import Path
from arraygfx._io.images import check_suffix
from arraygfx._textures.bitmap import Bitmap
from arraygfx._textures.texture import Texture
from arraygfx.raster._pictures.picture import (
    Blur,
    DropShadow,
    Fill,
    Group,
    Painted,
    Picture,
    Stroke,
    Transformed,
)
from arraygfx.raster._render import render
from arraygfx.raster._stroke_path import outlines
from arraygfx.raster._svg.markup import Markup, color, numbers, path_data, region, transform
from arraygfx.raster._svg.pictures import SUFFIXES, Element, Svg
from arraygfx.raster._svg.save_paints import filtered, one_of, server
from arraygfx.raster._svg.source import Node
from arraygfx.raster._svg.style import CSS_BLENDS
from arraygfx.raster._svg.values import IDENTITY, Matrix, is_usable
from arraygfx.raster._viewing.blur import corners_of

Index = tuple[int, ...]


def save(file: File, picture: Picture, width: int, height: int) -> list[str]:
    """Returns what had to be embedded as a bitmap."""
    is_zipped = check_suffix(file, SUFFIXES) == ".svgz"
    data, embedded = as_svg(picture, width, height)
    write_atomically(file, gzip.compress(data, mtime=0) if is_zipped else data)
    return embedded


def as_svg(picture: Picture, width: int, height: int) -> tuple[bytes, list[str]]:
    check_type(picture, "picture", Picture, "a picture, such as fill(path)")
    if is_traced(picture):
        raise TypeError("picture must be known, not traced: save it outside jit, grad or vmap")
    picture = jax.device_get(picture)
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(picture)):
        raise ValueError("picture holds NaN or infinity, so no SVG was written")
    markup = Markup(*image_size(width, height), Svg((picture,)).ids)
    _layer(markup, markup.root, Group((picture,)), IDENTITY)
    return markup.text(), list(markup.embedded)


def _blends(node: Picture) -> Iterator[str]:
    """Those that act on the layer that `node` is painted on."""
    if isinstance(node, Painted) or (isinstance(node, Group) and node._is_layer):
        yield node.blend
    elif isinstance(node, Group):
        yield from (blend for child in node.pictures for blend in _blends(child))
    elif isinstance(node, Transformed):
        yield from _blends(node.picture)


def _layer(markup: Markup, parent: Node, group: Group, to_pixels: Matrix) -> None:
    """The pictures of a group that has a canvas of its own."""
    content = Group(group.pictures)
    if not (unsaid := set(_blends(content)) - {"over", *CSS_BLENDS}):
        for child in group.pictures:
            _all(markup, parent, child, to_pixels)
        return
    markup.warn(f"the blend {min(unsaid)!r}")
    content = Group(group.pictures, disjoint=group.disjoint)
    pixels = render(content.transform(to_pixels[:2]), *markup.canvas[2:])
    markup.image(parent, pixels, np.linalg.inv(to_pixels))


def _all(markup: Markup, parent: Node, node: Picture, to_pixels: Matrix) -> None:
    batch_shape = node._batch_shape
    for index in np.ndindex(batch_shape):
        _one(markup, parent, node, batch_shape, index, to_pixels)


def _square(matrix: Any, batch_shape: Index, index: Index) -> Matrix:
    return np.vstack([np.broadcast_to(matrix, (*batch_shape, 2, 3))[index], (0, 0, 1)])


def _one(
    markup: Markup, parent: Node, node: Picture, batch_shape: Index, index: Index, to_pixels: Matrix
) -> None:
    matrix = IDENTITY
    while isinstance(node, Transformed):
        matrix, node = matrix @ _square(node.by.matrix(), batch_shape, index), node.picture
    if not is_usable(to_pixels := to_pixels @ matrix):
        return
    if isinstance(node, Painted):
        element = _shape(markup, parent, node, batch_shape, index, to_pixels)
    elif isinstance(node, Blur):
        element = _blur(markup, parent, node, to_pixels)
    else:
        assert isinstance(node, Group)
        element = _group(markup, parent, node, to_pixels)
    if (blend := getattr(node, "blend", "over")) != "over":
        element.set("style", f"mix-blend-mode:{blend}")
    if text := transform(matrix):
        element.set("transform", f"{text} {element.get('transform', '')}".strip())
    if isinstance(node, Element) and node.id in markup.unwritten and not element.get("id"):
        markup.unwritten.remove(node.id)
        element.set("id", node.id)


def _group(markup: Markup, parent: Node, group: Group, to_pixels: Matrix) -> Node:
    element = markup.add(parent, "g")
    if not group._is_layer:
        for child in group.pictures:
            _all(markup, element, child, to_pixels)
        _merge_fill_and_stroke(element)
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
            markup.add(node, "path", {"d": path_data(points, path._contours), "clip-rule": rule})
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


def _merge_fill_and_stroke(group: Node) -> None:
    """One path that is filled and then stroked is one element."""
    if len(group) == 2 and group[0].get("d", "") == group[1].get("d"):
        below, above = group
        is_pair = not below.get("stroke") and above.get("fill") == "none"
        if is_pair and not {*below.keys(), *above.keys()} & {"transform", "style", "id"}:
            below.attrib.update({name: x for name, x in above.items() if name != "fill"})
            group.remove(above)


def _mask(markup: Markup, picture: Picture, to_pixels: Matrix, kind: str | None) -> str:
    node, reference = markup.define(
        "mask", {"maskUnits": "userSpaceOnUse", "mask-type": kind} | region(markup.seen(to_pixels))
    )
    _layer(markup, node, Group((picture,)), to_pixels)
    return reference


def _blur(markup: Markup, parent: Node, blur: Blur, to_pixels: Matrix) -> Node:
    corners = corners_of(blur)
    box = region((*corners.min(0), *np.ptp(corners, axis=0)))
    node, reference = markup.define(
        "filter", {"filterUnits": "userSpaceOnUse", "color-interpolation-filters": "sRGB"} | box
    )
    step: dict[str, Any] = {"stdDeviation": numbers(np.maximum(blur.sigma, 0))}
    if isinstance(blur, DropShadow):
        step |= {"dx": numbers(blur.offset[0]), "dy": numbers(blur.offset[1])}
        step |= color("flood-color", blur.color, "flood-opacity")
    markup.add(node, "feDropShadow" if isinstance(blur, DropShadow) else "feGaussianBlur", step)
    element = markup.add(parent, "g", {"filter": reference})
    _layer(markup, element, Group((blur.picture,)), to_pixels)
    return element


def _shape(
    markup: Markup,
    parent: Node,
    shape: Painted,
    batch_shape: Index,
    index: Index,
    to_pixels: Matrix,
) -> Node:
    def own(array: Any, rank: int) -> Any:
        return (
            None
            if array is None
            else np.broadcast_to(array, batch_shape + array.shape[array.ndim - rank :])[index]
        )

    path = Path(own(shape.path.points, 2), shape.path._contours)
    name, attributes = (
        "fill",
        {"fill-rule": "evenodd" if getattr(shape, "rule", "") == "evenodd" else None},
    )
    one: Any = dataclasses.replace(shape, path=path)
    if isinstance(shape, Stroke):
        widths = {"width": own(shape.width, 0), "widths": own(shape.widths, 1)}
        one = dataclasses.replace(one, dash_offset=own(shape.dash_offset, 0), **widths)
        if shape.widths is None:
            name, attributes = "stroke", _pen(one)
        else:
            (path,) = outlines(dataclasses.replace(one, paint=np.ones(4)))
    attributes = {"d": path_data(np.asarray(path.points), path._contours)} | attributes
    if not isinstance(shape.paint, Texture):
        return markup.add(
            parent, "path", attributes | color(name, own(shape.paint, 1), f"{name}-opacity")
        )
    base, moved = shape.paint._unmoved()
    base, matrix, corners = (
        one_of(base, batch_shape, index),
        _square(moved, batch_shape, index),
        corners_of(one),
    )
    if name == "fill" and isinstance(base, Bitmap) and _shows_once(base, matrix, path):
        clip, reference = markup.define("clipPath")
        markup.add(clip, "path", {"d": attributes["d"], "clip-rule": attributes["fill-rule"]})
        element = markup.add(parent, "g", {"clip-path": reference})
        filtered(markup.image(element, base.pixels, matrix), base)
        return element
    return markup.add(
        parent, "path", attributes | {name: server(markup, base, matrix, to_pixels, corners)}
    )


def _shows_once(bitmap: Bitmap, matrix: Matrix, path: Path) -> bool:
    if not is_usable(matrix):
        return False
    shares = (
        (np.asarray(path.points) - matrix[:2, 2])
        @ np.linalg.inv(matrix[:2, :2]).T
        / bitmap.pixels.shape[1::-1]
    )
    return bitmap.spread == "none" or bool((np.abs(shares - 0.5) < 0.5001).all())


def _pen(stroke: Any) -> dict[str, str | None]:
    attributes = {
        "fill": "none",
        "stroke-width": numbers(np.maximum(stroke.width, 0)),
        "stroke-linecap": stroke.cap,
        "stroke-linejoin": stroke.join,
        "stroke-miterlimit": "4"
        if stroke.miter_limit is None
        else numbers(max(stroke.miter_limit, 1)),
    }
    if stroke.dash is not None:
        attributes |= {
            "stroke-dasharray": numbers(np.maximum(stroke.dash, 0)),
            "stroke-dashoffset": numbers(stroke.dash_offset),
        }
    usual = {
        "stroke-width": "1",
        "stroke-linecap": "butt",
        "stroke-linejoin": "miter",
        "stroke-miterlimit": "4",
        "stroke-dashoffset": "0",
    }
    return {name: value for name, value in attributes.items() if usual.get(name) != value}
