"""CSS's font matching (CSS Fonts 4, section 5): the nearest face, and how to set it to a style."""

from typing import NamedTuple

from arraygfx.raster._fonts.faces import Range, Styles

WEIGHTS = {"normal": 400.0, "bold": 700.0}
WIDTHS = {
    "ultra-condensed": 50.0, "extra-condensed": 62.5, "condensed": 75.0, "semi-condensed": 87.5,
    "normal": 100.0,
    "semi-expanded": 112.5, "expanded": 125.0, "extra-expanded": 150.0, "ultra-expanded": 200.0,
}  # fmt: skip
OBLIQUE_DEGREES = 14.0  # CSS's default

_MEDIUM, _SEMIBOLD = 500, 600
_SLOPE_ORDER = {
    "normal": ("normal", "oblique", "italic"),
    "italic": ("italic", "oblique", "normal"),
    "oblique": ("oblique", "italic", "normal"),
}


class Request(NamedTuple):
    """The style that is asked for."""

    weight: float = 400
    width: float = 100
    slope: str = "normal"
    degrees: float = OBLIQUE_DEGREES  # clockwise, if it slopes


class Setting(NamedTuple):
    """What brings a face to a style."""

    variations: tuple[tuple[str, float], ...] = ()  # a later value of an axis wins
    is_emboldened: bool = False
    degrees: float = 0  # of a synthetic slant


def nearest(value: float, covered: Range) -> float:
    return max(covered[0], min(value, covered[1]))


def distance(styles: Styles, wanted: Request) -> tuple[float, ...]:
    """A key that sorts faces from best to worst: by width, then slope, then weight."""
    width, weight = nearest(wanted.width, styles.widths), nearest(wanted.weight, styles.weights)
    width_side = width > wanted.width if wanted.width <= 100 else width < wanted.width
    slope = min(map(_SLOPE_ORDER[wanted.slope].index, styles.slopes))
    if wanted.weight > _MEDIUM:
        weight_side = int(weight < wanted.weight)
    elif wanted.weight < WEIGHTS["normal"]:
        weight_side = int(weight > wanted.weight)
    else:  # up to medium, then lighter, then heavier
        weight_side = 2 if weight > _MEDIUM else int(weight < wanted.weight)
    return width_side, abs(width - wanted.width), slope, weight_side, abs(weight - wanted.weight)


def setting_for(styles: Styles, wanted: Request) -> Setting:
    """The axes' values for a style. A bold or a slope that the face lacks is synthesized."""
    slope = min(styles.slopes, key=_SLOPE_ORDER[wanted.slope].index)
    axes = {
        "wght": nearest(wanted.weight, styles.weights),
        "wdth": nearest(wanted.width, styles.widths),
        "ital": float(slope == "italic"),
    }
    if slope != "italic":
        axes["slnt"] = -wanted.degrees * (slope == "oblique")  # OpenType's is anticlockwise
    lacks_slope = wanted.slope != "normal" and slope == "normal"
    lacks_bold = styles.weights[1] < _SEMIBOLD <= wanted.weight
    return Setting(tuple(axes.items()), lacks_bold, wanted.degrees * lacks_slope)
