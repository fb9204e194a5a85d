"""A fit's losses as a small SVG chart."""

import numpy as np
from jaxtyping import Float

# As tall as a scene's preview, with room to the left and below for numbers.
_WIDTH, _HEIGHT = 320, 192
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 312, 8, 172
# Both show on a light page and on a dark one.
_LINE, _TEXT = "#2673d9", "#808080"


def loss_curve(losses: Float[np.ndarray, " steps"], steps: int) -> str:
    """On an axis of `steps`, and on a log scale if all are above 0. Its size is bounded."""
    is_log = bool(len(losses) and (losses > 0).all())
    points, numbers = "", ""
    if len(losses):
        heights = np.log(losses) if is_log else losses
        kept = _outline(heights)
        x = _LEFT + (_RIGHT - _LEFT) * kept / max(1, steps - 1)
        y = _TOP + (_BOTTOM - _TOP) * (heights.max() - heights[kept]) / (np.ptp(heights) or 1)
        points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
        numbers = _text(_LEFT - 5, _TOP + 8, f"{losses.max():.3g}", "end")
        numbers += _text(_LEFT - 5, _BOTTOM, f"{losses.min():.3g}", "end")
    below = _HEIGHT - 5
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'font-family="sans-serif" font-size="11" fill="{_TEXT}">'
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="{_TEXT}"/>'
        f'<polyline points="{points}" fill="none" stroke="{_LINE}" stroke-width="1.5" '
        f'stroke-linejoin="round"/>{numbers}'
        + _text(_LEFT - 5, (_TOP + _BOTTOM) // 2, "loss (log)" if is_log else "loss", "end")
        + _text(_LEFT, below, "0", "start")
        + _text((_LEFT + _RIGHT) // 2, below, "step", "middle")
        + _text(_RIGHT, below, str(steps), "end")
        + "</svg>"
    )


def _outline(heights: Float[np.ndarray, " steps"]) -> np.ndarray:
    """The steps that are lowest and highest in each two pixels, so that a spike still shows."""
    runs = np.array_split(np.arange(len(heights)), min(len(heights), (_RIGHT - _LEFT) // 2))
    return np.unique([run[pick(heights[run])] for run in runs for pick in (np.argmin, np.argmax)])


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
