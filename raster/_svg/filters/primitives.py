"""Each filter primitive's attributes, as a step. An invalid value has its default."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from arraygfx._base.arguments import leaf
from arraygfx._core.blend import BLEND_MODES
from arraygfx.raster._filters import colors, lighting, spatial
from arraygfx.raster._filters.canvas import EDGES
from arraygfx.raster._filters.filter import Filter
from arraygfx.raster._filters.gaussian import GaussianBlur, Shadow
from arraygfx.raster._filters.pictures import over_shadow
from arraygfx.raster._filters.sources import flood
from arraygfx.raster._filters.step import Step
from arraygfx.raster._filters.turbulence import MAX_OCTAVES, Turbulence
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import CssStyle
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import MAX_FILTER_TABLE, MAX_NUMBER, check_limit
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.values import Rect

_LUMINANCE_TO_ALPHA = np.vstack([np.zeros((3, 5)), (0.2125, 0.7154, 0.0721, 0, 0)])
_BLENDS = {name: blend for blend, name in colors.OPERATORS.items()}
# The attributes of a transfer function, with their defaults.
PARAMETERS = {
    "linear": {"slope": 1, "intercept": 0},
    "gamma": {"amplitude": 1, "exponent": 1, "offset": 0},
}
# No number takes more characters than this, unless it is padded.
_LONGEST_NUMBER = 64


def _list(node: XmlNode, name: str) -> list[float]:
    text = node.get(name, "")
    check_limit(len(text), _LONGEST_NUMBER * MAX_FILTER_TABLE, "characters in a filter's attribute")
    found = values.numbers(text) or []
    check_limit(len(found), MAX_FILTER_TABLE, "numbers in a filter's attribute")
    return found


def _number(node: XmlNode, name: str, default: Any) -> Any:
    return found[0] if len(found := _list(node, name)) == 1 else default


def _pair(node: XmlNode, name: str, default: float) -> np.ndarray:
    return np.resize(found if 0 < len(found := _list(node, name)) < 3 else default, 2)


class Primitive(NamedTuple):
    """An element such as `feBlend`, with what it needs from its filter."""

    node: XmlNode
    style: CssStyle
    scope: Scope
    unit: Rect | None  # the box that its lengths are fractions of
    region: Rect
    inputs: list[Filter | None]  # None is transparent
    input_regions: list[Rect]

    def step(self, kind: type[Step], *fields: Any) -> Any:
        """A step of this kind. Each field that is a NumPy array or a float becomes a leaf."""
        arrays = (_leaf(x) if isinstance(x, np.ndarray | float) else x for x in fields)
        linear = self.style["color-interpolation-filters"] == "linearrgb"
        return kind(*arrays, linear=linear)

    def applied(self, kind: type[Step], *fields: Any) -> Filter:
        inputs = (x or flood("transparent") for x in self.inputs)
        return Filter._of(self.step(kind, *fields), *inputs)

    def lengths(self, pair: Any) -> np.ndarray:
        return np.multiply(pair, self.unit[2:] if self.unit else 1, dtype=float)

    def offset(self, default: float) -> np.ndarray:
        return self.lengths([_number(self.node, name, default) for name in ("dx", "dy")])

    def point(self, node: XmlNode, *names: str) -> Any:
        x, y, width, height = self.unit or (0, 0, 1, 1)
        scale = width, height, math.hypot(width, height) / 2**0.5
        return _leaf(np.multiply([_number(node, name, 0) for name in names], scale) + (x, y, 0))

    @property
    def spacing(self) -> np.ndarray | None:
        given = _pair(self.node, "kernelUnitLength", 0)
        return self.lengths(given) if given.min() > 0 else None

    @property
    def flood_color(self) -> np.ndarray:
        return np.array(
            color_of(self.style, self.style["flood-color"], self.style["flood-opacity"])
        )


def _leaf(value: Any) -> Any:
    return leaf(np.clip(value, -MAX_NUMBER, MAX_NUMBER), "filter")


def _flood(given: Primitive) -> Filter | None:
    return given.applied(colors.Flood, color) if (color := given.flood_color)[3] else None


def _blur(given: Primitive) -> Filter | None:
    sigma = _pair(given.node, "stdDeviation", 0)
    if sigma.min() < 0 or not sigma.any() or not given.inputs[0]:
        return given.inputs[0]
    if (edge := given.node.get("edgeMode")) in ("duplicate", "wrap"):
        given.scope.loading.unsupported(f"feGaussianBlur's edgeMode {edge}")
    return given.applied(GaussianBlur, given.lengths(sigma))


def _drop_shadow(given: Primitive) -> Filter | None:
    sigma = given.lengths(np.maximum(_pair(given.node, "stdDeviation", 2), 0))
    shadow = given.step(Shadow, sigma, given.offset(2), given.flood_color)
    return given.inputs[0] and over_shadow(given.inputs[0], shadow)


def _offset(given: Primitive) -> Filter | None:
    is_moved = given.inputs[0] and (offset := given.offset(0)).any()
    is_sharp = given.node.getparent().find("{*}feGaussianBlur") is None
    return given.applied(spatial.Offset, offset, is_sharp) if is_moved else given.inputs[0]


def _color_matrix(given: Primitive) -> Filter | None:
    entries = _list(given.node, "values")
    match given.node.get("type"), entries:
        case "luminanceToAlpha", _:
            return given.applied(colors.ColorMatrix, _LUMINANCE_TO_ALPHA)
        case "saturate", [amount]:
            return given.applied(colors.Adjustment, max(amount, 0.0), "saturate")
        case "hueRotate", [angle]:
            return given.applied(colors.Adjustment, math.radians(angle), "hue-rotate")
        case kind, _ if kind not in ("saturate", "hueRotate") and len(entries) == 20:
            return given.applied(colors.ColorMatrix, np.reshape(entries, (4, 5)))
    return given.inputs[0]


def _transfer(given: Primitive) -> Filter | None:
    nodes = {tag_of(x): x for x in given.node}
    arrays, kinds = zip(*(_function(nodes.get(f"feFunc{x}", {})) for x in "RGBA"), strict=True)
    is_identity = set(kinds) == {"identity"}
    return given.inputs[0] if is_identity else given.applied(colors.Transfer, arrays, kinds)


def _function(node: XmlNode) -> tuple[Any, str]:
    if (kind := node.get("type")) in PARAMETERS:
        return _leaf([_number(node, *pair) for pair in PARAMETERS[kind].items()]), kind
    if kind in ("table", "discrete") and (table := _list(node, "tableValues")):
        return _leaf(table), kind
    return None, "identity"


def _stacked(given: Primitive, blend: str = "over") -> Filter | None:
    """Each input onto those before it, by a blend for which a transparent one changes nothing."""
    inputs = [x for x in given.inputs if x]
    if len(inputs) < 2:
        return inputs[0] if inputs else None
    return Filter._of(given.step(colors.Composite, blend), *inputs)


def _blend(given: Primitive) -> Filter | None:
    mode = given.node.get("mode")
    return _stacked(
        given._replace(inputs=given.inputs[::-1]), mode if mode in BLEND_MODES else "over"
    )


def _composite(given: Primitive) -> Filter | None:
    operator = given.node.get("operator")
    if operator in ("arithmetic", "lighter"):
        weights = [_number(given.node, f"k{i}", 0) for i in "1234"]
        return given.applied(
            colors.Arithmetic, np.array((0, 1, 1, 0) if operator == "lighter" else weights)
        )
    return given._replace(inputs=given.inputs[::-1]).applied(
        colors.Composite, _BLENDS.get(operator, "over")
    )


def _morphology(given: Primitive) -> Filter | None:
    radius, dilates = _pair(given.node, "radius", 0), given.node.get("operator") == "dilate"
    if radius.min() < 0 or not radius.any():
        return given.inputs[0]
    return given.applied(spatial.Morphology, given.lengths(radius), dilates)


def _convolution(given: Primitive) -> Filter | None:
    """As in browsers, a kernel that does not fit its order gives nothing."""
    node, (columns, rows) = given.node, map(int, _pair(given.node, "order", 3))
    entries = _list(node, "kernelMatrix")
    x, y = int(_number(node, "targetX", columns // 2)), int(_number(node, "targetY", rows // 2))
    if len(entries) != columns * rows or not (0 <= x < columns and 0 <= y < rows):
        return None
    check_limit(max(columns, rows), spatial.MAX_KERNEL, "rows or columns in a kernel")
    divisor = _number(node, "divisor", 0) or round(math.fsum(entries), 9) or 1
    kernel = np.reshape([values.bounded(entry / divisor) for entry in entries], (rows, columns))
    edge = node.get("edgeMode") if node.get("edgeMode") in EDGES else "duplicate"
    options = given.spacing, (x, y), edge, node.get("preserveAlpha") == "true"
    return given.applied(spatial.Convolution, kernel, _number(node, "bias", 0.0), *options)


def _displacement(given: Primitive) -> Filter | None:
    names = (given.node.get(f"{axis}ChannelSelector") for axis in "xy")
    channels = "".join(x.lower() if x in ("R", "G", "B") else "a" for x in names)
    scale = given.lengths([_number(given.node, "scale", 0)] * 2)
    return given.applied(spatial.Displacement, scale, channels) if scale.any() else given.inputs[0]


def _tile(given: Primitive) -> Filter | None:
    return given.inputs[0] and given.applied(spatial.Tile, given.input_regions[0])


def _turbulence(given: Primitive) -> Filter | None:
    node, frequency = given.node, _pair(given.node, "baseFrequency", 0)
    octaves = min(max(int(_number(node, "numOctaves", 1)), 0), MAX_OCTAVES)
    tile = given.region if node.get("stitchTiles") == "stitch" else None
    options = int(_number(node, "seed", 0)), node.get("type") == "fractalNoise", tile
    return given.applied(Turbulence, frequency * (frequency.min() >= 0), octaves, *options)


def _light(given: Primitive) -> lighting.Light | None:
    color = _leaf(color_of(given.style, given.style["lighting-color"], 1))
    for node in given.node:
        if (name := tag_of(node)) == "feDistantLight":
            angles = (math.radians(_number(node, x, 0)) for x in ("azimuth", "elevation"))
            return lighting.DistantLight(color, *map(_leaf, angles))
        if name == "fePointLight":
            return lighting.PointLight(color, given.point(node, *"xyz"))
        if name == "feSpotLight":
            points = given.point(node, *"xyz"), given.point(node, *(f"pointsAt{x}" for x in "XYZ"))
            angle = abs(_number(node, "limitingConeAngle", 0))
            cone = _leaf(math.radians(angle)) if 0 < angle < 90 else None
            return lighting.SpotLight(
                color, *points, _leaf(_number(node, "specularExponent", 1)), cone
            )
    return None


def _lighting(given: Primitive) -> Filter | None:
    if not (light := _light(given)):
        return None
    node, is_matte = given.node, tag_of(given.node) == "feDiffuseLighting"
    strength = max(_number(node, "diffuseConstant" if is_matte else "specularConstant", 1.0), 0.0)
    surface = light, _number(node, "surfaceScale", 1.0), strength, given.spacing
    if is_matte:
        return given.applied(lighting.Diffuse, *surface)
    exponent = min(max(_number(node, "specularExponent", 1.0), 1.0), 128.0)  # SVG's range
    return given.applied(lighting.Specular, *surface, exponent)


PRIMITIVES: dict[str, Callable[[Primitive], Filter | None]] = {
    "feBlend": _blend,
    "feColorMatrix": _color_matrix,
    "feComponentTransfer": _transfer,
    "feComposite": _composite,
    "feConvolveMatrix": _convolution,
    "feDiffuseLighting": _lighting,
    "feDisplacementMap": _displacement,
    "feDropShadow": _drop_shadow,
    "feFlood": _flood,
    "feGaussianBlur": _blur,
    "feMerge": _stacked,
    "feMorphology": _morphology,
    "feOffset": _offset,
    "feSpecularLighting": _lighting,
    "feTile": _tile,
    "feTurbulence": _turbulence,
}
