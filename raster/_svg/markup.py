"""An SVG document being written: its elements, ids, and compact numbers."""

import base64
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from lxml import etree

from arraygfx._core.color import straight
from arraygfx._io.images import encoded
from arraygfx._paths.contours import Contour
from arraygfx.raster._svg.source import NAMESPACE, XLINK, XmlNode
from arraygfx.raster._svg.values import IDENTITY, Matrix3, Rect, corners

_COMMANDS = {"1": "L", "2": "Q", "3": "C"}
# float32 holds nothing smaller.
_MAX_DECIMALS = 45


def numbers(*values: Any) -> str:
    """The fewest digits that give the same float32."""
    texts = map(str, np.ravel(values).astype(np.float32) + np.float32(0))  # turns -0 into 0
    return " ".join(text.removesuffix(".0") for text in texts)


def rounded(values: Any, decimals: int | None) -> np.ndarray:
    exact = np.asarray(values, float)
    return exact if decimals is None else exact.round(decimals)


def path_data(points: Any, contours: Iterable[Contour], decimals: int | None) -> str:
    """Curves of zero length are left out. A contour of nothing else is a dot, which Z draws."""
    coordinates = iter(numbers(rounded(points, decimals)).split())
    rest, words = map(" ".join, zip(coordinates, coordinates, strict=True)), []
    for degrees, closed in contours:
        first = here = next(rest)
        own = itertools.chain(itertools.islice(rest, sum(map(int, degrees)) - closed), [first])
        curves = []
        for degree in degrees:
            controls = list(itertools.islice(own, int(degree)))
            curves += [_COMMANDS[degree] + " ".join(controls)] * (set(controls) != {here})
            here = controls[-1]
        if closed and curves[-1:] == [f"L{first}"]:  # Z draws a closing line by itself
            curves.pop()
        words += ["M", first, *curves, "Z" * (closed or bool(degrees and not curves))]
    return "".join(words)


def transform(matrix: Matrix3) -> str | None:
    if (matrix[:2, :2] == IDENTITY[:2, :2]).all():
        return f"translate({numbers(matrix[:2, 2])})" if matrix[:2, 2].any() else None
    return f"matrix({numbers(matrix[:2].T)})"


def color(name: str, channels: Any, opacity: str) -> dict[str, str | None]:
    *rgb, alpha = np.clip(channels, 0, 1).tolist()
    code = "#" + "".join(f"{round(255 * channel):02x}" for channel in rgb)
    return {name: code, opacity: None if alpha == 1 else f"{alpha:.4g}"}


def region(box: Rect) -> dict[str, str]:
    return dict(zip(("x", "y", "width", "height"), map(numbers, box), strict=True))


class Markup:
    def __init__(self, width: int, height: int, ids: Iterable[str], digits: int | None) -> None:
        self.digits = digits
        self.canvas: Rect = 0, 0, width, height
        size = {"width": str(width), "height": str(height), "viewBox": numbers(self.canvas)}
        namespaces = {None: NAMESPACE, "xlink": XLINK}
        self.root = etree.Element(f"{{{NAMESPACE}}}svg", size, nsmap=namespaces)
        self.defs = self.add(self.root, "defs")
        self.unused_ids = set(ids)
        self.numbers = itertools.count(1)
        self.taken = frozenset(self.unused_ids)
        self.embedded: dict[str, None] = {}

    def add(self, parent: XmlNode, name: str, attributes: dict[str, Any] | None = None) -> XmlNode:
        given = {key: value for key, value in (attributes or {}).items() if value is not None}
        return etree.SubElement(parent, f"{{{NAMESPACE}}}{name}", given)

    def define(self, name: str, attributes: dict[str, Any] | None = None) -> tuple[XmlNode, str]:
        """A new definition, and how to refer to it."""
        id = next(x for number in self.numbers if (x := f"{name}{number}") not in self.taken)
        return self.add(self.defs, name, {"id": id} | (attributes or {})), f"url(#{id})"

    def image(self, parent: XmlNode, pixels: Any, matrix: Matrix3 = IDENTITY) -> XmlNode:
        levels = np.rint(np.clip(straight(pixels), 0, 1) * 255).astype(np.uint8)
        data = base64.b64encode(encoded(levels, "PNG"))
        size = {"width": str(levels.shape[1]), "height": str(levels.shape[0])}
        link = {f"{{{XLINK}}}href": "data:image/png;base64," + data.decode()}
        return self.add(parent, "image", {**size, "transform": transform(matrix), **link})

    def decimals(self, to_pixels: Matrix3) -> int | None:
        """The decimal places that give `digits` of a pixel, in the units that it maps from."""
        if self.digits is None:
            return None
        zoom = np.hypot(*to_pixels[:2, :2]).max()
        return min(self.digits + math.ceil(round(math.log10(zoom), 3)), _MAX_DECIMALS)

    def canvas_box(self, to_pixels: Matrix3) -> Rect:
        """A box that holds the canvas, in the units that `to_pixels` maps from."""
        points = corners(self.canvas, np.linalg.inv(to_pixels))
        return (*points.min(0), *np.ptp(points, axis=0))

    def warn(self, what: str) -> None:
        self.embedded[f"SVG cannot say {what}, so it is embedded as a bitmap"] = None

    def text(self) -> bytes:
        if not len(self.defs):
            self.root.remove(self.defs)
        etree.cleanup_namespaces(self.root)
        return bytes(etree.tostring(self.root, encoding="utf-8", pretty_print=True))
