"""An element's matrix, from its transform properties."""

from typing import Any

from arraygfx.raster._svg import values
from arraygfx.raster._svg.values import Length, Matrix3, Rect, translation

_SIDES = {"left": 0, "top": 0, "center": 50, "right": 100, "bottom": 100}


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
    words = style["transform-origin"].split()[:2]
    if matrix is None or not (words or style["transform-box"] != "view-box"):
        return matrix
    if style["transform-box"] == "view-box":
        box = (0, 0, *viewport)
    words = [*words, "center"][:2] if words else ["0", "0"]
    if words[0] in ("top", "bottom") or words[1] in ("left", "right"):
        words.reverse()
    across, down = (Length(_SIDES[x], "%") if x in _SIDES else values.length(x) for x in words)
    if not box or not across or not down:
        return matrix
    x = box[0] + across.pixels(box[2], style["font-size"])
    y = box[1] + down.pixels(box[3], style["font-size"])
    return translation(x, y) @ matrix @ translation(-x, -y)
