"""Notebook output: PNG data, and the HTML around it."""

import base64
import html
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image

from arraygfx._base.arguments import Numbers, image_size, is_traced
from arraygfx._core.image import as_image
from arraygfx._io.animation import write_looping
from arraygfx._io.images import as_levels

# Without `zoom`, the longer side is scaled into this range: big enough to see, at most a page.
_SMALLEST, _LARGEST = 256, 1024
# Magenta, which no picture has by chance.
_NAN_COLOR = np.array([1, 0, 1, 1], np.float32)


def display(bundle: dict[str, Any], **options: Any) -> Any:
    """Send a notebook one output, given in each of its media types."""
    from IPython.display import display

    return display(bundle, raw=True, **options)


def png(frames: Sequence[Numbers], *, zoom: float | None = None, fps: float | None = None) -> bytes:
    """One image; or with `fps`, an animation, which any browser plays."""
    if len(sizes := {np.shape(frame)[1::-1] for frame in frames}) > 1:
        raise ValueError(f"frames must be one size, got {sorted(sizes)}")
    pictures, data = [_picture(frame, zoom) for frame in frames], io.BytesIO()
    if fps is None or len(pictures) == 1:
        pictures[0].save(data, "PNG")
    else:
        write_looping(data, map(np.asarray, pictures), fps, ".apng")
    return data.getvalue()


def _picture(image: Numbers, zoom: float | None) -> PIL.Image.Image:
    if is_traced(image):
        raise TypeError("image must be known, not traced: show it outside jit, grad or vmap")
    pixels = as_image(image)
    pixels = np.where(np.isnan(pixels).any(axis=-1, keepdims=True), _NAN_COLOR, pixels)
    picture = PIL.Image.fromarray(as_levels(pixels, "", None))
    if zoom is None:
        longer = max(picture.size)
        zoom = min(max(1, _SMALLEST // longer), _LARGEST / longer)
    size = image_size(*(max(1, round(side * zoom)) for side in picture.size))
    filters = PIL.Image.Resampling
    return picture.resize(size, filters.NEAREST if zoom > 1 else filters.BOX)


def image_tag(data: bytes, alt: str, kind: str = "png") -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{html.escape(alt)}" style="max-width:100%">'


def text_tag(text: str) -> str:
    # The classes keep MathJax, old and new, from typesetting what lies between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</div>'


def grid_tag(cells: Sequence[str], columns: int | None = None) -> str:
    """An HTML grid with `columns` cells in a row, or else as many as fit."""
    rows = (
        "display:flex;flex-wrap:wrap"
        if columns is None
        else f"display:grid;grid-template-columns:repeat({columns},auto);justify-content:start"
    )
    inside = "".join(f'<div style="text-align:center;margin:4px">{cell}</div>' for cell in cells)
    return f'<div style="{rows}">{inside}</div>'
