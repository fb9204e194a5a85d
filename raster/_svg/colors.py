"""CSS's colours, in every space of CSS Color 4, and `color-mix()`. They are clipped to sRGB."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from tinycss2 import color4, serialize

from arraygfx._core.color import srgb_of, to_encoded, to_linear
from arraygfx.raster._svg.calc import Token, significant, split

Rgba = tuple[float, ...]
_Curve = Callable[[Any], Any]

# The constants are from CSS Color 4. Matrices take linear values to XYZ under D65.
_BRADFORD = np.array([
    [0.8951, 0.2664, -0.1614],
    [-0.7502, 1.7135, 0.0367],
    [0.0389, -0.0685, 1.0296],
])  # fmt: skip
_FROM_D50 = np.linalg.solve(
    _BRADFORD, np.diag((_BRADFORD @ color4.D65) / (_BRADFORD @ color4.D50)) @ _BRADFORD
)
_XYZ_TO_CONES = np.array([
    [0.8190224380, 0.3619062601, -0.1288737815],
    [0.0329836539, 0.9292868616, 0.0361446664],
    [0.0481771894, 0.2642395318, 0.6335478285],
])  # fmt: skip
_CONES_TO_OKLAB = np.array([
    [0.2104542683, 0.7936177747, -0.0040720430],
    [1.9779985324, -2.4285922420, 0.4505937096],
    [0.0259040425, 0.7827717125, -0.8086757549],
])  # fmt: skip
# Each polar space's rectangular form, and the chroma below which its hue means nothing.
_POLAR = {"lch": ("lab", 2e-2), "oklch": ("oklab", 2e-4)}
# The system's colours, as Chromium has them in the light scheme.
_SYSTEM = {
    "#000": """buttonborder buttontext canvastext fieldtext marktext activeborder captiontext
        inactiveborder infotext menutext threeddarkshadow threedhighlight threedlightshadow
        threedshadow windowframe windowtext""",
    "#fff": """canvas field highlighttext selecteditemtext activecaption appworkspace background
        inactivecaption infobackground menu scrollbar window accentcolortext""",
    "#efefef": "buttonface buttonhighlight buttonshadow threedface",
    "#808080": "graytext inactivecaptiontext",
    "#1967d2": "selecteditem accentcolor",
    "#0041c6cc": "highlight",
    "#0000ee": "linktext",
    "#551a8b": "visitedtext",
    "#f00": "activetext",
    "#ff0": "mark",
}
_NAMED = {name: color for color, names in _SYSTEM.items() for name in names.split()}


def _from_primaries(*xy: float, white: tuple[float, ...] = color4.D65) -> np.ndarray:
    x, y = np.reshape(xy, (3, 2)).T
    columns = np.array([x, y, 1 - x - y])
    return columns * np.linalg.solve(columns, white)


_SRGB = _from_primaries(0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_PROPHOTO = _from_primaries(
    0.734699, 0.265301, 0.159597, 0.840403, 0.036598, 0.000105, white=color4.D50
)
# The curve from each space's magnitudes to linear light, and its matrix.
_SPACES: dict[str, tuple[_Curve, np.ndarray]] = {
    "srgb": (to_linear, _SRGB),
    "srgb-linear": (np.abs, _SRGB),
    "display-p3": (to_linear, _from_primaries(0.68, 0.32, 0.265, 0.69, 0.15, 0.06)),
    "a98-rgb": (lambda x: x ** (563 / 256), _from_primaries(0.64, 0.33, 0.21, 0.71, 0.15, 0.06)),
    "prophoto-rgb": (lambda x: np.where(x < 1 / 32, x / 16, x**1.8), _FROM_D50 @ _PROPHOTO),
    "xyz-d50": (np.abs, _FROM_D50),
    **dict.fromkeys(("xyz", "xyz-d65"), (np.abs, np.eye(3))),
}


def parsed(token: Token) -> Rgba | str | None:
    """Straight sRGB and alpha, or "currentcolor"."""
    try:
        with np.errstate(all="ignore"):
            found = _color(token)
            if not isinstance(found, color4.Color):
                return found and "currentcolor"
            if found.space not in ("srgb", "hsl", "hwb"):
                found = color4.Color("srgb", _coordinates(found, "srgb"), found.alpha)
            channels = srgb_of(found)
    except (ArithmeticError, LookupError, ValueError):  # an infinite hue, or a space that we lack
        return None
    return None if any(map(math.isnan, channels)) else channels


def _color(token: Token) -> color4.Color | str | None:
    if token.type != "function":
        return color4.parse_color(
            _NAMED.get(token.lower_value, token) if token.type == "ident" else token
        )
    if token.lower_name == "color-mix":
        return _mix(token.arguments)
    color = color4.parse_color(token) or color4.parse_color(_simplified(token))
    if color and color.space in _POLAR and (color.coordinates[1] or 0) < 0:
        return color4.Color(color.space, (color[0], 0, color[2]), color.alpha)
    return color


def _simplified(function: Token) -> str:
    """Without what tinycss2 lacks: an alpha of `none`, and percentages among numbers in `rgb()`."""
    channels, *alpha = split(significant(function.arguments), "/")
    is_modern_rgb = function.lower_name.startswith("rgb") and "," not in channels
    words = [
        str(x.value * 2.55) if is_modern_rgb and x.type == "percentage" else serialize([x])
        for x in channels
    ]
    words += ["/ " + serialize(part).replace("none", "0") for part in alpha]
    return f"{function.name}({' '.join(words)})"


def _xyz(color: color4.Color) -> np.ndarray:
    hub = {"hsl": "srgb", "hwb": "srgb", "lab": "xyz-d50", "lch": "xyz-d50"}
    color = color.to(hub.get(color.space, "xyz-d65" if "ok" in color.space else color.space))
    (curve, matrix), given = _SPACES[color.space], np.array(color.coordinates)
    return matrix @ (np.sign(given) * curve(np.abs(given)))


def _coordinates(color: color4.Color, space: str) -> np.ndarray:
    """A hue that means nothing, as a grey's, is NaN."""
    if space == color.space:
        return np.array(color.coordinates, float)
    if space in _POLAR:
        rectangular, grey = _POLAR[space]
        light, a, b = _coordinates(color, rectangular)
        chroma = math.hypot(a, b)
        return np.array([light, chroma, np.degrees(np.arctan2(b, a)) if chroma > grey else np.nan])
    if space == "oklab":
        return _CONES_TO_OKLAB @ np.cbrt(_XYZ_TO_CONES @ _xyz(color))
    if space == "lab":
        adapted = color4.Color("xyz-d50", np.linalg.solve(_FROM_D50, _xyz(color)), 1)
        return np.array(adapted.to("lab").coordinates)
    curve, matrix = _SPACES[space]
    linear = np.linalg.solve(matrix, _xyz(color))
    inverses: dict[_Curve, _Curve] = {to_linear: to_encoded, np.abs: np.abs}
    return np.sign(linear) * inverses[curve](np.abs(linear))


def _mix(arguments: list[Token]) -> color4.Color | None:
    """Interpolates premultiplied colours, by the shorter way round for hues."""
    *method, first, second = map(significant, split(arguments))
    words = [getattr(x, "lower_value", "") for x in method[0]] if method else ["in", "oklab"]
    if len(method) > 1 or words[0] != "in" or words[2:] not in ([], ["shorter", "hue"]):
        return None
    space, colors, shares = words[1], [], []
    for part in (first, second):
        (token,) = (x for x in part if x.type != "percentage")
        if not isinstance(color := _color(token), color4.Color):
            return None
        colors.append(color)
        shares.append(next((x.value / 100 for x in part if x.type == "percentage"), np.nan))
    weights = np.nan_to_num(np.where(np.isnan(shares), 1 - np.flip(shares), shares), nan=0.5)
    if weights.min() < 0 or weights.max() > 1 or not (total := weights.sum()):
        return None
    ends = np.array([_coordinates(color, space) for color in colors])
    ends = np.nan_to_num(np.where(np.isnan(ends), ends[::-1], ends))
    alphas = weights / total * [color.alpha for color in colors]
    mixed = alphas @ ends / (alphas.sum() or 1)
    if space in _POLAR:
        mixed[2] = ends[0, 2] + weights[1] / total * ((ends[1, 2] - ends[0, 2] + 180) % 360 - 180)
    return color4.Color(space, mixed, alphas.sum() * min(total, 1))
