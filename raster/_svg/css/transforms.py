"""An element's matrix, from `transform`, `translate`, `rotate`, `scale` and their origin."""

import functools
from typing import Any

from arraygfx.raster._svg import values
from arraygfx.raster._svg.values import Length, Matrix3, Rect, translation

# A matrix; or a transform list, if that has percentages or ems and so waits for its element.
Transform = Matrix3 | str

_SIDES = {"left": 0, "top": 0, "center": 50, "right": 100, "bottom": 100}
_AXES = {"x": "1 0 0", "y": "0 1 0", "z": "0 0 1"}


def transform(text: str) -> Transform | None:
    if (matrix := values.transform(text)) is not None:
        return matrix
    return None if values.transform(text, (1, 1), 1) is None else text


def translate(text: str) -> Transform | None:
    name = "translate3d" if len(values.lengths(text) or ()) == 3 else "translate"
    return transform(text if text == "none" else f"{name}({text})")


def scale(text: str) -> Transform | None:
    name = "scale3d" if len(values.lengths(text) or ()) == 3 else "scale"
    return transform(text if text == "none" else f"{name}({text})")


def rotate(text: str) -> Transform | None:
    """An angle, before or after an axis if there is one."""
    *axis, angle = sorted(
        text.lower().split() or [""], key=lambda x: x[-1:].isalpha() and x not in _AXES
    )
    vector = " ".join(_AXES.get(word, word) for word in axis or ["z"])
    return transform(text if text == "none" else f"rotate3d({vector} {angle})")


def position(text: str) -> tuple[Length, Length] | None:
    """One or two keywords or lengths, as offsets from the top left corner. A depth is ignored."""
    words = [*(values.words(text.lower()) or [""]), "center"][:2]
    if words[0] in ("top", "bottom") or words[1] in ("left", "right"):
        words.reverse()
    across, down = (Length(_SIDES[x], "%") if x in _SIDES else values.length(x) for x in words)
    return (across, down) if across and down else None


def has_transform(style: dict[str, Any]) -> bool:
    return not (
        style["transform"] is style["translate"] is style["rotate"] is style["scale"] is None
    )


def transform_of(
    style: dict[str, Any],
    viewport: tuple[float, float],
    box: Rect | None,
    matrix: Matrix3 | None = None,
) -> Matrix3 | None:
    """The transform about `transform-origin`, or None if there is none.

    `box` is the element's bounding box, if it has one. `matrix` is an attribute such as
    `gradientTransform`, which serves unless the `transform` property is set.
    """
    matrix = matrix if style["transform"] is None else style["transform"]
    given = [
        x for x in (style["translate"], style["rotate"], style["scale"], matrix) if x is not None
    ]
    if not given:
        return None
    x, y, width, height = (
        (0, 0, *viewport) if style["transform-box"] == "view-box" else box or (0,) * 4
    )
    em, (across, down) = style["font-size"], style["transform-origin"]
    style["environment"].step(sum(len(t) for t in given if isinstance(t, str)) // 4)
    steps = (values.transform(t, (width, height), em) if isinstance(t, str) else t for t in given)
    whole = functools.reduce(values.composed, (step for step in steps if step is not None))
    x, y = x + across.pixels(width, em), y + down.pixels(height, em)
    return translation(x, y) @ whole @ translation(-x, -y) if x or y else whole
