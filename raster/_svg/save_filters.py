"""A filter's steps, written as SVG's primitives."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from arraygfx._core.transform import inverse
from arraygfx.raster._filters import colors, lighting, spatial
from arraygfx.raster._filters.canvas import moved_box
from arraygfx.raster._filters.gaussian import GaussianBlur, Shadow
from arraygfx.raster._filters.graph import Drawing
from arraygfx.raster._filters.pictures import Filtered
from arraygfx.raster._filters.step import Step
from arraygfx.raster._filters.turbulence import Turbulence
from arraygfx.raster._pictures.picture import Picture
from arraygfx.raster._svg.filters.primitives import PARAMETERS
from arraygfx.raster._svg.limits import MAX_NUMBER
from arraygfx.raster._svg.markup import Markup, color, numbers, region
from arraygfx.raster._svg.source import XLINK, XmlNode
from arraygfx.raster._svg.values import Matrix3, Rect
from arraygfx.raster._viewing.bounds import corners_of
from arraygfx.raster._viewing.effects import placed, target_of

# Writes a picture into `defs`, as seen from a point; returns its id.
Define = Callable[[Picture, Rect], str]


def filter_region(markup: Markup, node: Filtered, to_pixels: Matrix3) -> Rect:
    """SVG needs one. It holds all that shows on the canvas, and all of the result if that ends."""
    if node.region:
        return node.region
    (to_canvas, extent, _), _ = placed(node, target_of(markup.canvas[2:], (1, 1), to_pixels[:2]))
    points = moved_box(inverse(to_canvas @ to_pixels), np.outer((0, 1), extent))
    whole = np.vstack([corners_of(node), corners_of(node.picture)])
    points = (np.vstack([points, whole]) if abs(whole).max() < MAX_NUMBER else points) - node.origin
    return (*points.min(0), *np.ptp(points, axis=0))


def write_filter(markup: Markup, node: Filtered, box: Rect, define: Define) -> str:
    """Defines the filter, and returns its URL."""
    options = {"filterUnits": "userSpaceOnUse", "color-interpolation-filters": "sRGB"}
    element, reference = markup.define("filter", options | region(box))
    writer = _Writer(markup, element, node, box, define)
    if writer.result(len(node.filter.steps)) == "SourceGraphic":
        writer.add("feOffset", {})
    return reference


class _Writer:
    def __init__(
        self, markup: Markup, element: XmlNode, node: Filtered, box: Rect, define: Define
    ) -> None:
        self.markup, self.element, self.graph, self.box = markup, element, node.filter, box
        self.define, self.linear = define, False
        # A step's region is by default that of its inputs, so after a crop each must give its own.
        self.has_crop = any(
            isinstance(step, spatial.Crop | spatial.Tile) for step in self.graph.steps
        )
        self.result = functools.cache(self._result)

    def add(self, name: str, attributes: dict[str, Any], *inputs: str) -> XmlNode:
        """A primitive. Attributes that are not text are numbers."""
        given = {k: x if isinstance(x, str | None) else numbers(x) for k, x in attributes.items()}
        shared = dict(zip(("in", "in2"), inputs, strict=False)) | {
            "result": f"r{len(self.element)}"
        }
        shared |= {"color-interpolation-filters": "linearRGB"} if self.linear else {}
        shared |= region(self.box) if self.has_crop else {}
        return self.markup.add(self.element, name, shared | given)

    def _result(self, index: int) -> str:
        """Writes the steps that lead to a result, and returns its name."""
        if not index:
            return "SourceGraphic"
        step, wires = self.graph.steps[index - 1], self.graph.inputs[index - 1]
        below = self.graph.steps[wires[0] - 1] if wires and wires[0] else None
        is_over = isinstance(step, colors.Composite) and step.blend == "over"
        if is_over and isinstance(below, Shadow) and self.graph.inputs[wires[0] - 1] == wires[1:]:
            source, self.linear = self.result(wires[1]), step.linear
            shadow = _blur(below) | _offset(below) | _flood(below)
            return str(self.add("feDropShadow", shadow, source).get("result"))
        inputs, self.linear = list(map(self.result, wires)), step.linear
        return str(self._step(step, inputs).get("result"))

    def _step(self, step: Step, inputs: list[str]) -> XmlNode:
        add = self.add
        match step:
            case Shadow():
                moved = add(
                    "feOffset",
                    _offset(step),
                    add("feGaussianBlur", _blur(step), *inputs).get("result"),
                )
                both = add("feFlood", _flood(step)).get("result"), moved.get("result")
                return add("feComposite", {"operator": "in"}, *both)
            case GaussianBlur():
                return add("feGaussianBlur", _blur(step), *inputs)
            case colors.Flood():
                return add("feFlood", _flood(step))
            case colors.Alpha():
                return add("feColorMatrix", {"values": np.eye(4, 5) * (0, 0, 0, 1, 0)}, *inputs)
            case colors.ColorMatrix():
                return add("feColorMatrix", {"values": step.matrix}, *inputs)
            case colors.Adjustment():
                return add("feColorMatrix", {"values": step._matrix}, *inputs)
            case colors.Transfer():
                return self._transfer(step, *inputs)
            case colors.Composite(blend="over"):
                return self._merge({}, inputs)
            case colors.Composite() if step.blend in colors.OPERATORS:
                return add("feComposite", {"operator": colors.OPERATORS[step.blend]}, *inputs[::-1])
            case colors.Composite():
                return add("feBlend", {"mode": step.blend}, *inputs[::-1])
            case colors.Arithmetic():
                weights = {f"k{i}": k for i, k in enumerate(step.weights, 1)}
                return add("feComposite", {"operator": "arithmetic", **weights}, *inputs)
            case spatial.Offset():
                return add("feOffset", _offset(step), *inputs)
            case spatial.Crop():
                return self._merge(region(step.region), inputs)
            case spatial.Tile():
                return add("feTile", {}, self._merge(region(step.region), inputs).get("result"))
            case spatial.Morphology():
                operator = "dilate" if step.dilates else "erode"
                given = {"operator": operator, "radius": np.maximum(step.radius, 0)}
                return add("feMorphology", given, *inputs)
            case spatial.Convolution():
                return add("feConvolveMatrix", _convolution(step), *inputs)
            case spatial.Displacement():
                return self._displacement(step, *inputs)
            case lighting.Lighting():
                return self._lighting(step, *inputs)
            case Turbulence():
                return add("feTurbulence", _turbulence(step))
        assert isinstance(step, Drawing) and step.picture
        return add("feImage", {f"{{{XLINK}}}href": "#" + self.define(step.picture, self.box)})

    def _merge(self, attributes: dict[str, str], inputs: list[str]) -> XmlNode:
        merge = self.add("feMerge", attributes)
        for name in inputs:
            self.markup.add(merge, "feMergeNode", {"in": name})
        return merge

    def _transfer(self, step: colors.Transfer, source: str) -> XmlNode:
        element = self.add("feComponentTransfer", {}, source)
        for channel, kind, values in zip("RGBA", step.kinds, step.values, strict=True):
            if values is not None:
                named = zip(PARAMETERS[kind], values, strict=True) if kind in PARAMETERS else ()
                given = {name: numbers(x) for name, x in named} or {"tableValues": numbers(values)}
                self.markup.add(element, f"feFunc{channel}", {"type": kind, **given})
        return element

    def _displacement(self, step: spatial.Displacement, source: str, by: str) -> XmlNode:
        channels, scale = step.channels.upper(), step.scale[0]
        if scale != step.scale[1]:  # SVG has one scale, so the map's channels are scaled instead
            scale, matrix = abs(step.scale).max(), np.outer((0, 0, 0, 1.0), np.eye(5)[4])
            for row, name, share in zip(matrix, step.channels, step.scale / scale, strict=False):
                row[[spatial.CHANNELS.index(name), 4]] = share, (1 - share) / 2
            channels, by = "RG", self.add("feColorMatrix", {"values": matrix}, by).get("result")
        given = {"scale": scale, "xChannelSelector": channels[0], "yChannelSelector": channels[1]}
        return self.add("feDisplacementMap", given, source, by)

    def _lighting(self, step: lighting.Lighting, source: str) -> XmlNode:
        given: dict[str, Any] = {"surfaceScale": step.height, "kernelUnitLength": step.spacing}
        given |= color("lighting-color", (*step.light.color[:3], 1), "opacity")
        if isinstance(step, lighting.Specular):
            given |= {"specularConstant": step.strength, "specularExponent": step.exponent}
            element = self.add("feSpecularLighting", given, source)
        else:
            element = self.add(
                "feDiffuseLighting", given | {"diffuseConstant": step.strength}, source
            )
        name, light = _light(step.light)
        self.markup.add(element, name, {key: numbers(x) for key, x in light.items()})
        return element


def _blur(step: GaussianBlur) -> dict[str, Any]:
    return {"stdDeviation": np.maximum(step.sigma, 0)}


def _offset(step: Shadow | spatial.Offset) -> dict[str, Any]:
    return {"dx": step.offset[0], "dy": step.offset[1]}


def _flood(step: Shadow | colors.Flood) -> dict[str, Any]:
    return color("flood-color", step.color, "flood-opacity")


def _convolution(step: spatial.Convolution) -> dict[str, Any]:
    kernel = {"order": step.kernel.shape[::-1], "kernelMatrix": step.kernel, "divisor": 1}
    place = {"targetX": step.target[0], "targetY": step.target[1], "kernelUnitLength": step.spacing}
    alpha = {"bias": step.bias, "preserveAlpha": str(step.keeps_alpha).lower()}
    return {**kernel, **place, **alpha, "edgeMode": step.edge}


def _turbulence(step: Turbulence) -> dict[str, Any]:
    kind = "fractalNoise" if step.is_fractal else "turbulence"
    given = {"type": kind, "baseFrequency": step.frequency, "numOctaves": step.octaves}
    tile = {"stitchTiles": "stitch", **region(step.tile)} if step.tile else {}
    return {**given, "seed": str(step.seed), **tile}


def _light(light: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(light, lighting.DistantLight):
        angles = {"azimuth": light.azimuth, "elevation": light.elevation}
        return "feDistantLight", {name: math.degrees(x) for name, x in angles.items()}
    given = dict(zip("xyz", light.position, strict=True))
    if not isinstance(light, lighting.SpotLight):
        return "fePointLight", given
    given |= {f"pointsAt{axis}": x for axis, x in zip("XYZ", light.target, strict=True)}
    given |= {} if light.angle is None else {"limitingConeAngle": math.degrees(light.angle)}
    return "feSpotLight", given | {"specularExponent": light.exponent}
