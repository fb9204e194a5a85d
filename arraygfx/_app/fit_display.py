"""A fit in a notebook: its loss curve and its picture, as it runs and afterwards."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import PyTree

from arraygfx._app import notebook
from arraygfx._app.loss_curve import loss_curve
from arraygfx._app.show import Panel, drawn, panel_tag, thumbnail, unbatched
from arraygfx._core.displayed import Displayed

# The seconds between updates: at least this, and at least so many times what one takes.
_PAUSE, _THRIFT = 0.25, 10


class Monitor:
    """One output, which is replaced in place, so that a notebook keeps only the last."""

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
        # A view that held only the present object would hide that it moves and grows.
        items = self._items(params)
        firsts = self._first if len(self._first) == len(items) else items
        panels = tuple(drawn([x], also=[first]) for x, first in zip(items, firsts, strict=True))
        if self._is_live:
            bundle = {
                "text/html": _report(losses, self._steps, stopped, panels),
                "text/plain": _status(losses, self._steps, stopped),
            }
            if self._handle is None:
                self._handle = notebook.display(bundle, display_id=True)
            else:
                self._handle.update(bundle, raw=True)
        now = time.monotonic()
        # The lesser of two, so that one compilation does not hold up what follows.
        self._due = now + max(_PAUSE, _THRIFT * min(self._cost, now - began))
        self._cost = now - began
        return panels

    def _items(self, params: PyTree) -> list[Any]:
        return [] if self._picture is None else unbatched(self._picture(params), "picture's result")


def result_html(
    params: PyTree, losses: Sequence[float], stopped: str | None, panels: Sequence[Panel]
) -> str:
    """With no pictures of its own, a result shows its parameters, if they display."""
    if not panels and isinstance(params, Displayed):
        panels = [thumbnail(params) or repr(params)]
    return _report(losses, len(losses), stopped, panels)


def _report(
    losses: Sequence[float], steps: int, stopped: str | None, panels: Sequence[Panel]
) -> str:
    chart = loss_curve(np.asarray(losses, float), steps).encode()
    cells = [notebook.image_tag(chart, "loss curve", "svg+xml")]
    cells += [panel_tag(panel, "picture") for panel in panels]
    return notebook.laid_out(cells) + notebook.text_tag(_status(losses, steps, stopped))


def _status(losses: Sequence[float], steps: int, stopped: str | None) -> str:
    loss = f", loss {losses[-1]:.4g}" if len(losses) else ""
    return f"step {len(losses)} of {steps}{loss}" + (f", stopped: {stopped}" if stopped else "")
