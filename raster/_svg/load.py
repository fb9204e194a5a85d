"""Reads a file, chooses the canvas size, and draws the root element."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from arraygfx._base.arguments import MAX_SIDE, count, float_dtype
from arraygfx._base.atomic import File
from arraygfx.raster._pictures.picture import Picture, fill
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Document, Loading, Scope
from arraygfx.raster._svg.effects import transform_of, with_effects
from arraygfx.raster._svg.elements import draw, viewport
from arraygfx.raster._svg.filter_budget import check_filters
from arraygfx.raster._svg.limits import MAX_BYTES, MAX_PIXELS, LoadError, check_limit
from arraygfx.raster._svg.origins import with_near_origins
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.pictures import Svg
from arraygfx.raster._svg.source import NAMESPACE, XmlNode, parse, unzipped
from arraygfx.raster._svg.values import DEFAULT_SIZE, IDENTITY, Rect

Sides = tuple[float, float]

_DYNAMIC = ("script", "animate", "animateTransform", "animateMotion", "animateColor", "set")


def load(
    file: Any,
    width: int | None,
    height: int | None,
    *,
    strict: bool,
    fonts: File | Sequence[File],
    folder: File | None,
) -> tuple[Svg, list[str]]:
    """The picture, and a warning for each feature that was left out."""
    sides = {"width": width, "height": height}
    wanted = [None if x is None else count(x, name) for name, x in sides.items()]
    given = [fonts] if isinstance(fonts, str | os.PathLike) else fonts
    font_files = list(map(Path, given))
    allowed = None if folder is None else Path(folder)
    if hasattr(file, "read"):
        name, base, data = getattr(file, "name", "the SVG"), allowed, file.read(MAX_BYTES + 1)
    else:
        with open(Path(file), "rb") as stream:
            data = stream.read(MAX_BYTES + 1)
            name, base = os.fspath(file), Path(file).absolute().parent

    def read() -> tuple[Picture | None, Sides, Loading]:
        loading = Loading(draw, _embedded, strict, font_files)
        scope = _opened(data, loading, base, allowed or base, wanted)
        size = _canvas(_own_size(scope), *wanted)
        whole = _root(scope, (0, 0, *size))
        check_filters(whole, (math.ceil(size[0]), math.ceil(size[1])))
        return whole.picture, size, loading

    try:
        content, size, loading = read()
        if loading.is_far and float_dtype() == np.float32:
            content = with_near_origins(lambda: read()[0])
    except LoadError as error:
        raise ValueError(f"cannot load {name!r}: {error}") from None
    except RecursionError:  # in style sheets, whose parser has no limit of its own
        raise ValueError(f"cannot load {name!r}: it is nested too deeply") from None
    width, height = (math.ceil(side - 1e-3) or 1 for side in size)
    picture = Svg((content,) if content else (), size=(width, height))
    return picture, [f"{name}: {message}" for message in loading.left_out]


def _opened(
    data: bytes | str,
    loading: Loading,
    base: Path | None,
    folder: Path | None,
    wanted: Sequence[int | None] = (None, None),
) -> Scope:
    data, encoding = (data.encode(), "utf-8") if isinstance(data, str) else (unzipped(data), None)
    loading.spend(len(data), MAX_BYTES, "bytes")
    root = parse(data, encoding)
    for node in root.iter(*(f"{{{NAMESPACE}}}{name}" for name in _DYNAMIC)):
        loading.unsupported("a script" if node.tag.endswith("script") else "animation")
    document = Document(root, loading, base, folder, _window(root, *wanted))
    return Scope(document, document.style_at(root), DEFAULT_SIZE, IDENTITY, (root,))


def _window(root: XmlNode, width: int | None, height: int | None) -> Sides:
    """What `@media` and viewport units refer to: the file's two sides, or else the canvas."""
    given = (values.length(root.get(name, "")) for name in ("width", "height"))
    across, down = (max(x.pixels(0, 16), 0) if x and x.unit != "%" else None for x in given)
    view = values.view_box(root.get("viewBox"))
    own = _completed(view[2:] if view else DEFAULT_SIZE, across, down)
    return own if (across and down) or not (width or height) else _completed(own, width, height)


def _absolute_length(root: XmlNode, scope: Scope, name: str) -> float | None:
    length = scope.attribute(root, name)
    return scope.pixels(length) if length and length.unit != "%" and length.value > 0 else None


def _own_size(scope: Scope) -> Sides:
    root = scope.document.root
    width, height = (_absolute_length(root, scope, name) for name in ("width", "height"))
    if view := values.view_box(root.get("viewBox")):
        return _completed(view[2:], width, height)
    if not (width and height) and (box := scope.children(root).area_box()):
        width, height = width or max(box[0] + box[2], 1), height or max(box[1] + box[3], 1)
    return width or DEFAULT_SIZE[0], height or DEFAULT_SIZE[1]


def _completed(own: Sides, width: float | None, height: float | None) -> Sides:
    """Fills in a missing side, keeping the aspect ratio of `own`."""
    width = width or (height * own[0] / own[1] if height else own[0])
    return max(width, 1e-9), max(height or width * own[1] / own[0], 1e-9)


def _canvas(own: Sides, width: int | None, height: int | None) -> Sides:
    size = _completed(own, width, height)
    hint = "; give a smaller width or height"
    check_limit(max(size), MAX_SIDE, "pixels a side" + hint)
    check_limit(size[0] * size[1], MAX_PIXELS, "pixels" + hint)
    return size


def _root(scope: Scope, box: Rect) -> Fragment:
    """The whole document in `box`. It keeps its aspect ratio if it gives both width and height."""
    root, style, own = scope.document.root, scope.style, (0.0, 0.0, *_own_size(scope))
    sides = (values.length(root.get(name, "")) for name in ("width", "height"))
    if style["display"] == "none" or any(side and side.value <= 0 for side in sides):
        return Fragment()
    has_sides = all(_absolute_length(root, scope, name) for name in ("width", "height"))
    inner = own if has_sides else box
    aspect = root.get("preserveAspectRatio")
    matrix = values.fitted(inner, box, "none" if aspect == "none" else None)
    scope = scope._replace(viewport=inner[2:]).through(matrix)
    part = viewport(root, scope, inner, aspect, own)
    if (color := color_of(style, style["background-color"], 1))[3]:
        part = combined([Fragment(fill(rect(*inner), color)), part])
    return with_effects(part, scope).moved(transform_of(style, scope)).moved(matrix)


def _embedded(data: bytes, outer: Scope) -> tuple[Fragment, Rect]:
    """As in a browser, an SVG that is shown as an image opens no other file."""
    if not data.lstrip(b" \t\r\n\xef\xbb\xbf\xff\xfe\0").startswith((b"<", b"\x1f\x8b")):
        raise ValueError("it is not a PNG, JPEG, GIF, WebP or SVG file")
    scope = _opened(data, outer.loading, None, None)
    scope = scope._replace(open=outer.open + scope.open, to_pixels=outer.to_pixels)
    box = 0.0, 0.0, *_own_size(scope)
    return _root(scope, box).cropped(box), box
