"""Long work in a notebook: a fit's loss curve and picture, and a render that refines."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, PyTree

from arraygfx._app import notebook
from arraygfx._app.show import Panel, draw_panel, panel_tag, thumbnail, unbatched
from arraygfx._core.displayed import Displayed

# The pause between updates is at least this many seconds, and this multiple of an update's time.
_MIN_PAUSE, _PAUSE_RATIO = 0.25, 10
# The chart is as tall as a preview, with margins to the left and below for labels.
_WIDTH, _HEIGHT = 320, 192
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 312, 8, 172
# Visible on both light and dark pages.
_LINE, _TEXT = "#2673d9", "#808080"


class Monitor:
    """A fit's live output. It is updated in place, so that a notebook keeps only the last."""

    def __init__(
        self, picture: Callable[[PyTree], Any] | None, params: PyTree, steps: int, *, is_live: bool
    ) -> None:
        self._picture, self._steps, self._is_live = picture, steps, is_live
        self._first = self._items(params)
        self._handle: Any = None
        self._due = self._cost = 0.0

    @property
    def is_due(self) -> bool:
        return self._is_live and time.monotonic() >= self._due

    def update(
        self, params: PyTree, losses: Sequence[float], stopped: str | None = None
    ) -> tuple[Panel, ...]:
        """Show this state, and return its pictures."""
        began = time.monotonic()
        # The view also fits the initial object. Otherwise it would hide movement and growth.
        items = self._items(params)
        firsts = self._first if len(self._first) == len(items) else items
        panels = tuple(
            draw_panel([x], also=[first]) for x, first in zip(items, firsts, strict=True)
        )
        if self._is_live:
            bundle = {
                "text/html": _report(losses, self._steps, stopped, panels),
                "text/plain": _status(losses, self._steps, stopped),
            }
            self._handle = _shown(self._handle, bundle)
        now = time.monotonic()
        # The shorter of the last two updates, so that one compile does not delay the next.
        self._due = now + max(_MIN_PAUSE, _PAUSE_RATIO * min(self._cost, now - began))
        self._cost = now - began
        return panels

    def _items(self, params: PyTree) -> list[Any]:
        return [] if self._picture is None else unbatched(self._picture(params), "picture's result")


class Refining:
    """A render's picture so far. It appears after `delay` seconds, and goes at the end."""

    def __init__(self, delay: float) -> None:
        self._handle: Any = None
        self._due = time.monotonic() + delay

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def update(self, image: Any, status: str) -> None:
        began = time.monotonic()
        html = notebook.image_tag(notebook.png([image]), "picture") + notebook.text_tag(status)
        self._handle = _shown(self._handle, {"text/html": html, "text/plain": status})
        now = time.monotonic()
        self._due = now + max(_MIN_PAUSE, _PAUSE_RATIO * (now - began))

    def close(self) -> None:
        if self._handle is not None:
            _shown(self._handle, {"text/plain": ""})


def _shown(handle: Any, bundle: dict[str, str]) -> Any:
    """Shows `bundle` in place of a `handle`'s output, or in a new one. Returns the handle."""
    if handle is None:
        return notebook.display(bundle, display_id=True)
    handle.update(bundle, raw=True)
    return handle


def result_html(
    params: PyTree, losses: Sequence[float], stopped: str | None, panels: Sequence[Panel]
) -> str:
    """A finished fit. Without `panels`, it shows the parameters if they can be displayed."""
    if not panels and isinstance(params, Displayed):
        panels = [thumbnail(params) or repr(params)]
    return _report(losses, len(losses), stopped, panels)


def _report(
    losses: Sequence[float], steps: int, stopped: str | None, panels: Sequence[Panel]
) -> str:
    chart = _loss_curve(np.asarray(losses, float), steps).encode()
    cells = [notebook.image_tag(chart, "loss curve", "svg+xml")]
    cells += [panel_tag(panel, "picture") for panel in panels]
    return notebook.grid_tag(cells) + notebook.text_tag(_status(losses, steps, stopped))


def _status(losses: Sequence[float], steps: int, stopped: str | None) -> str:
    loss = f", loss {losses[-1]:.4g}" if len(losses) else ""
    return f"step {len(losses)} of {steps}{loss}" + (f", stopped: {stopped}" if stopped else "")


def _loss_curve(losses: Float[np.ndarray, " steps"], steps: int) -> str:
    """An SVG of bounded size, over `steps` steps, on a log scale if all losses are positive."""
    is_log = bool(len(losses) and (losses > 0).all())
    points, numbers = "", ""
    if len(losses):
        heights = np.log(losses) if is_log else losses
        kept = _decimated(heights)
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


def _decimated(heights: Float[np.ndarray, " steps"]) -> np.ndarray:
    """The steps with the minimum and maximum in each two pixels, so that a spike still shows."""
    bins = np.array_split(np.arange(len(heights)), min(len(heights), (_RIGHT - _LEFT) // 2))
    return np.unique(
        [steps[pick(heights[steps])] for steps in bins for pick in (np.argmin, np.argmax)]
    )


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
