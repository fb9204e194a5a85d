"""`show`: displays images and scene objects side by side."""

import numbers
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from arraygfx._app import notebook
from arraygfx._app.preview import can_preview, preview, viewer
from arraygfx._base import notebook_hook
from arraygfx._base.arguments import count, floats, is_traced, positive
from arraygfx._core.displayed import Displayed
from arraygfx._io.animation import FPS_RANGE

# A PNG; or the repr of an object that cannot be drawn.
Panel = bytes | str


def show(
    *images: Any,
    labels: str | Iterable[Any] | None = None,
    columns: int | None = None,
    fps: float | None = None,
    zoom: float | None = None,
) -> None:
    """Display `images` side by side, at once. Outside a notebook, write a file and print its name.

    Args:
        images: each is `[H, W]`, `[H, W, 3]` or `[H, W, 4]`, as for `save`, with NaN shown in
            magenta; a shape, picture or other object that displays; or a list or batch of these.
        labels: text to put under each.
        columns: how many go in a row. By default, as many as fit.
        fps: play each list or batch as an animation. If there is none, `images` are the frames.
        zoom: screen pixels to an image's pixel. By default a small image is enlarged by a whole
            number, to at most 256 pixels, and one above 1024 is shrunk to that.
    """
    columns = None if columns is None else count(columns, "columns")
    zoom = None if zoom is None else float(positive(zoom, "zoom"))
    if zoom == np.inf:
        raise ValueError("zoom must be finite, got inf")
    fps = None if fps is None else float(positive(fps, "fps"))
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise ValueError(f"fps must be from 1/60 to {FPS_RANGE[1]}, got {fps:g}")
    panels = [unbatched(image) for image in images]
    if not panels or not all(panels):
        raise ValueError("images must hold at least one image each, got none")
    if fps is None:
        panels = [[item] for panel in panels for item in panel]
    elif all(len(panel) == 1 for panel in panels):
        panels = [[item for (item,) in panels]]
    texts = _labels(labels, len(panels))
    shown = [draw_panel(panel, zoom=zoom, fps=fps) for panel in panels]
    if labels is None and len(shown) == 1 and isinstance(shown[0], bytes):
        return _present("image/png", shown[0], "<image>")
    cells = [
        panel_tag(x, text) + notebook.text_tag(text) for x, text in zip(shown, texts, strict=True)
    ]
    fallback = f"<{len(cells)} images>" if labels is None else f"<images: {', '.join(texts)}>"
    return _present("text/html", notebook.grid_tag(cells, columns), fallback)


def thumbnail(item: Displayed) -> bytes | None:
    """A PNG of an object; or None if there can be none, so that a notebook prints its repr."""
    try:
        image = np.asarray(preview(item)) if can_preview(item) else None
        return None if image is None or np.isnan(image).any() else notebook.png([image])
    except (TypeError, ValueError):  # as from a batch that `vmap` made; `show` gives the reason
        return None


def unbatched(given: Any, name: str = "images") -> list[Any]:
    """The images and objects in one argument."""
    if isinstance(given, Displayed):
        return [given]
    if isinstance(given, str | bytes | dict) or not isinstance(given, Iterable):
        raise TypeError(
            f"{name} must be images, objects that display, or lists, got {type(given).__name__}"
        )
    if not hasattr(given, "shape") and not _is_numbers(given):
        return [item for part in given for item in unbatched(part, name)]
    if is_traced(given):
        raise TypeError(f"{name} must be known, not traced: show them outside jit, grad or vmap")
    array = np.asarray(given) if hasattr(given, "shape") else floats(given, name)
    array = array[..., 0] if array.ndim > 2 and array.shape[-1] == 1 else array
    rank = 3 if array.ndim > 2 and array.shape[-1] in (3, 4) else 2
    if array.ndim < 2 or not array.size or (rank == 2 and array.ndim > 2 and array.shape[-1] == 2):
        raise ValueError(
            f"{name} must be [H, W], [H, W, 3] or [H, W, 4], or batches of them, and not empty, "
            f"got shape {array.shape}"
        )
    return list(array.reshape(-1, *array.shape[-rank:]))


def _is_numbers(given: Any) -> bool:
    """Whether it is an array written as nested lists."""
    while isinstance(given, list | tuple) and given:
        given = given[0]
    return isinstance(given, numbers.Real)


def _labels(labels: str | Iterable[Any] | None, total: int) -> list[str]:
    if labels is None:
        return [""] * total
    is_one = isinstance(labels, str) or not isinstance(labels, Iterable)
    texts = [str(label) for label in ([labels] if is_one else labels)]
    if len(texts) != total:
        raise ValueError(f"labels must be one for each of {total} images, got {len(texts)}")
    return texts


def draw_panel(
    frames: list[Any],
    *,
    also: Sequence[Any] = (),
    zoom: float | None = None,
    fps: float | None = None,
) -> Panel:
    """The frames as a PNG. Objects are drawn in one view, which also fits those in `also`."""
    for frame in frames:
        if isinstance(frame, Displayed) and not can_preview(frame):
            return repr(frame)
    view = viewer([*frames, *(x for x in also if isinstance(x, Displayed) and can_preview(x))])
    return notebook.png(list(map(view, frames)), zoom=zoom, fps=fps)


def panel_tag(panel: Panel, alt: str) -> str:
    return notebook.image_tag(panel, alt) if isinstance(panel, bytes) else notebook.text_tag(panel)


def _present(kind: str, content: bytes | str, fallback: str) -> None:
    if notebook_hook.in_notebook():
        notebook.display({kind: content, "text/plain": fallback})
        return
    if isinstance(content, str):
        content = f'<!doctype html><meta charset="utf-8">{content}'.encode()
    suffix = "." + kind.partition("/")[2]
    with tempfile.NamedTemporaryFile(prefix="arraygfx-", suffix=suffix, delete=False) as file:
        file.write(content)
    print(f"Not in a notebook, so the picture is in {file.name}")
