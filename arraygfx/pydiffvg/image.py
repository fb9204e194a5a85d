"""Writes an image as DiffVG does."""

import io
import pathlib
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
import torch

from arraygfx._base.atomic import File, write_atomically


def imwrite(img: Any, filename: File, gamma: float = 2.2, normalize: bool = False) -> None:
    """Writes `[H, W]` or `[H, W, 1, 3 or 4]` in 8 bits, with colours raised to 1 / `gamma`.

    It makes the folder if need be. With `normalize`, the values are first stretched to 0..1.
    """
    pixels = np.atleast_3d(img.detach().float().cpu().numpy() if torch.is_tensor(img) else img)
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or not pixels.size:
        raise ValueError(f"img must be [H, W] or [H, W, 1, 3 or 4], got shape {pixels.shape}")
    if np.isnan(pixels).any():
        raise ValueError(f"img holds NaN, so {str(filename)!r} was not written")
    file, formats = pathlib.Path(filename), PIL.Image.registered_extensions()
    if (kind := formats.get(file.suffix.lower())) not in PIL.Image.SAVE:
        raise ValueError(f"filename must end as an image's does, such as .png, got {str(file)!r}")
    if normalize and (span := np.ptp(pixels)) > 0:
        pixels = (pixels - pixels.min()) / span
    pixels = np.clip(pixels, 0.0, 1.0)
    if gamma != 1:
        pixels[..., :3] **= 1 / gamma
    levels = (255 * pixels).astype(np.uint8)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, _encoded(levels[..., 0] if levels.shape[2] == 1 else levels, kind))


def _encoded(levels: np.ndarray, kind: str) -> bytes:
    if kind == "PNG":  # programs write one at every step, and the default takes five times as long
        fast = {"strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.SUB}
        return bytes(imagecodecs.png_encode(np.ascontiguousarray(levels), level=1, **fast))
    data = io.BytesIO()
    PIL.Image.fromarray(levels).save(data, kind)
    return data.getvalue()
