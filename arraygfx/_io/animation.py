"""Writes animations: GIF, APNG, MP4 or numbered PNG files."""

import itertools
import re
import shutil
import struct
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
from jaxtyping import Float, UInt8

from arraygfx._base import arguments
from arraygfx._base.arguments import Numbers, check_type, is_traced, positive
from arraygfx._base.atomic import File, errors_naming, replacing
from arraygfx._core.color import Color, one_rgba
from arraygfx._io.images import as_levels
from arraygfx._io.video import write_mp4

SUFFIXES = (".gif", ".apng", ".mp4")
DEFAULT_FPS = 30

Frames = Iterator[UInt8[np.ndarray, "height width channels"]]

_NUMBERED = re.compile(r"(.*)(%(?:0\d+)?d)(.*\.png)", re.IGNORECASE)
# A frame's duration is a 16-bit count of ticks. This is a tick in milliseconds.
_TICK = {".gif": 10, ".apng": 1}
# Browsers show a GIF's frame for 100 ms if it asks for less than 20.
_MAX_FPS = {".gif": 50}
# The frame rates that an APNG's ticks can represent.
FPS_RANGE = (1 / 60, 1000)


def save_animation(
    file: File,
    frames: Iterable[Numbers] | Callable[[float], Numbers],
    *,
    fps: float = DEFAULT_FPS,
    count: int | None = None,
    background: Color = "white",
    progress: bool = True,
) -> None:
    """Write images of one size as an animation that loops. The write is atomic.

    Args:
        file: a `.gif`, `.apng` or `.mp4`; or a name such as `frame%04d.png`, for one file a frame,
            numbered from 0. The last two hold only one frame in memory.
        frames: an array, list or iterator of images, as `save` takes them; or a function from a
            time in [0, 1) to an image.
        count: for a function, how many frames to draw: at the times 0, 1 / count, and so on.
        background: what shows through in a GIF or MP4, which have no alpha.
        progress: show a bar on standard error.
    """
    from tqdm import tqdm  # slow to import

    suffix = Path(file).suffix.lower()
    if suffix not in SUFFIXES and not _NUMBERED.fullmatch(Path(file).name):
        raise ValueError(
            f"file must end in {', '.join(SUFFIXES)}, or be numbered like 'frame%04d.png', "
            f"got {str(file)!r}"
        )
    positive(fps, "fps")
    fps, max_fps = float(fps), _MAX_FPS.get(suffix, FPS_RANGE[1])
    if not FPS_RANGE[0] <= fps <= max_fps:
        raise ValueError(f"fps must be from 1/60 to {max_fps} for {suffix}, got {fps:g}")
    backdrop = np.asarray(one_rgba(background, "background"))
    images, total = _images(frames, count)
    with tqdm(images, total=total, unit="frame", leave=False, disable=not progress) as bar:
        levels = _quantized(bar, file, backdrop if suffix in (".gif", ".mp4") else None)
        if suffix == ".png":
            return _write_numbered(Path(file), levels)
        with replacing(file) as partial:
            if suffix == ".mp4":
                write_mp4(partial, levels, fps)
            else:
                write_looping(partial, levels, fps, suffix)


def _images(frames: Numbers, count: int | None) -> tuple[Iterable[Numbers], int | None]:
    """The images, and how many there are if that is known."""
    if callable(frames):
        total = arguments.count(count, "count, for a function of time,")
        return (frames(i / total) for i in range(total)), total
    if count is not None:
        raise ValueError("count is for a function of time, but frames is not one")
    check_type(frames, "frames", Iterable, "images, or a function of time")
    if hasattr(frames, "shape") and not is_traced(frames):
        frames = np.asarray(frames)
        # One colour image would pass for many grey ones, 3 or 4 pixels wide.
        if frames.ndim < 3 or frames.shape[2:] in ((3,), (4,)):
            raise ValueError(f"frames must be [N, H, W, ...], not one image: got {frames.shape}")
    return frames, len(frames) if isinstance(frames, Sized) else None


def _quantized(
    images: Iterable[Numbers], file: File, backdrop: Float[np.ndarray, "4"] | None
) -> Frames:
    first = None
    for index, image in enumerate(images):
        try:
            levels = as_levels(image, file, backdrop)
        except (TypeError, ValueError) as error:
            raise type(error)(f"frame {index}: {error}") from None
        size = f"{levels.shape[1]}x{levels.shape[0]}"
        first = first or size
        if size != first:
            raise ValueError(f"frames must be one size, but 0 is {first} and {index} is {size}")
        yield levels
    if first is None:
        raise ValueError("frames must hold at least one image, got none")


def write_looping(path: Path | BinaryIO, levels: Frames, fps: float, suffix: str) -> None:
    pictures = map(PIL.Image.fromarray, levels)
    first, *rest = (picture.quantize() if suffix == ".gif" else picture for picture in pictures)
    # Rounding the start times, and not the durations, keeps the total error within a tick.
    starts = _TICK[suffix] * np.rint(np.arange(len(rest) + 2) * 1000 / fps / _TICK[suffix])
    durations = np.diff(starts).astype(int).tolist()
    kind = "GIF" if suffix == ".gif" else "PNG"
    try:
        first.save(path, kind, save_all=True, append_images=rest, duration=durations, loop=0)
    # Pillow joins frames that repeat, and each version has its own error if they last too long.
    except (OverflowError, ValueError, struct.error):
        raise ValueError(f"frames stay the same for longer than {suffix} can show one") from None


def _write_numbered(pattern: Path, levels: Frames) -> None:
    """Writes to a hidden folder first, so that a failure does not mix new frames with old."""
    _, before, number, after, _ = _NUMBERED.split(pattern.name)
    files = (pattern.with_name(before + number % i + after) for i in itertools.count())
    with errors_naming(pattern):
        scratch = tempfile.TemporaryDirectory(".partial", ".", pattern.parent)
    with scratch as folder:
        total = 0
        for total, frame in enumerate(levels, 1):
            PIL.Image.fromarray(frame).save(Path(folder, str(total)), "PNG")
        for index in range(1, total + 1):
            with replacing(next(files)) as partial:
                shutil.move(Path(folder, str(index)), partial)
    if (stale := next(files)).exists():
        warnings.warn(f"{str(stale)!r} is left from an earlier, longer animation", stacklevel=3)
