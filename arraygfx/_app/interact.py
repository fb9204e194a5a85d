"""Sliders that redraw a picture."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from arraygfx._app import notebook
from arraygfx._app.preview import can_preview, viewer
from arraygfx._app.show import show
from arraygfx._base import notebook_hook
from arraygfx._base.arguments import check_callable, float_dtype, floats
from arraygfx._base.extras import optional
from arraygfx._compiling.programs import opaque_calls
from arraygfx._core.displayed import Displayed
from arraygfx._fitting.piecewise import piecewise

# About one for each pixel of a slider's track.
_SLIDER_STEPS = 200
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class _Range(NamedTuple):
    low: float
    high: float
    start: float


def interact(function: Callable[..., Any], /, **ranges: Sequence[float]) -> None:
    """Display a slider for each of `ranges`, and under them `function(**values)`.

    It is compiled once. Outside a notebook, the first picture goes to `show`.

    Args:
        function: returns an image, or an object that displays, whose view then stays fixed.
            It runs under `jit`, on floats, so sizes and counts cannot depend on them.
        ranges: each is `(low, high)`, which starts in the middle, or `(low, high, start)`.
    """
    widgets = optional("ipywidgets", feature="interact", install='"arraygfx[notebooks]"')
    check_callable(function)
    if not ranges:
        raise ValueError("ranges must have at least one, such as radius=(0, 1)")
    spans = {name: _range(given, name) for name, given in ranges.items()}
    draw = _compiled(function, spans)
    first = draw({name: span.start for name, span in spans.items()})
    if not notebook_hook.in_notebook():
        return show(first)

    still = notebook.png([first])
    screen = widgets.Image(value=still, layout={"align_self": "flex-start"})
    sliders = {name: _slider(widgets, name, span) for name, span in spans.items()}

    def redraw(_: Any) -> None:
        screen.value = notebook.png([draw({name: x.value for name, x in sliders.items()})])

    for slider in sliders.values():
        slider.observe(redraw, "value")
    box = widgets.VBox([*sliders.values(), screen])
    # Version 2 of the widget protocol, which ipywidgets 7 and 8 both speak.
    live = {_WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": box.model_id}}
    # The static image is for a reader with no kernel.
    notebook.display(live | {"image/png": still, "text/plain": f"<sliders: {', '.join(spans)}>"})


def _range(given: Any, name: str) -> _Range:
    shape = floats(given, name).shape
    if shape not in ((2,), (3,)):
        raise ValueError(f"{name} must be (low, high) or (low, high, start), got {given!r:.80}")
    low, high, *rest = map(float, given)
    start = rest[0] if rest else (low + high) / 2
    if not (-np.inf < low < high < np.inf and low <= start <= high):
        raise ValueError(
            f"{name} must be finite, with low below high and start between, got {given!r:.80}"
        )
    return _Range(low, high, start)


def _slider(widgets: Any, name: str, span: _Range) -> Any:
    return widgets.FloatSlider(
        span.start,
        min=span.low,
        max=span.high,
        step=(span.high - span.low) / _SLIDER_STEPS,
        description=name,
        readout_format=".3g",
    )


def _compiled(
    function: Callable[..., Any], spans: dict[str, _Range]
) -> Callable[[dict[str, float]], Any]:
    """A compiled function from the sliders' values to an image."""

    def arrays(values: dict[str, float]) -> dict[str, Any]:
        return {name: np.asarray(value, float_dtype()) for name, value in values.items()}

    starts = {name: span.start for name, span in spans.items()}
    try:
        with opaque_calls():  # so that no renderer is traced
            like = eqx.filter_eval_shape(lambda values: function(**values), arrays(starts))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise TypeError(
            "function must work under jit, so that sliders do not recompile it: "
            "use jax.numpy, and jnp.where in place of if"
        ) from error
    view = viewer(_extremes(function, spans) if isinstance(like, Displayed) else [like])
    # The render is inside too, since an object may close over the values.
    draw = piecewise(lambda values: view(function(**values)))
    return lambda values: draw(arrays(values))


def _extremes(function: Callable[..., Any], spans: dict[str, _Range]) -> list[Displayed]:
    """The objects at the start, at each end of each slider, and with all sliders at each end."""
    lows, highs, starts = ({name: span[i] for name, span in spans.items()} for i in range(3))
    singly = [starts | {name: ends[name]} for name in spans for ends in (lows, highs)]

    def at(values: dict[str, float]) -> Displayed:
        return function(**{name: jax.numpy.asarray(x, float_dtype()) for name, x in values.items()})

    found = [at(starts)]
    for values in singly + [lows, highs] * (len(spans) > 1):
        with contextlib.suppress(ValueError):  # an end may be refused, as a size of 0 is
            found += filter(can_preview, [at(values)])
    return found
