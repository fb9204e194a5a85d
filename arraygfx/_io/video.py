"""Writes MP4 files through a pipe to ffmpeg."""

import contextlib
import itertools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import UInt8

from arraygfx._base.extras import optional

# Every player accepts H.264 with 4:2:0 chroma, and CRF 18 looks lossless. The tags state the colour
# space; without them players guess, and colours shift.
_ENCODING = """
    -vf scale=out_color_matrix=bt709:flags=accurate_rnd,format=yuv420p,\
setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv
    -c:v libx264 -crf 18 -movflags +faststart -f mp4
""".split()


def write_mp4(path: Path, frames: Iterator[UInt8[np.ndarray, "h w 3"]], fps: float) -> None:
    """Avoids `imageio_ffmpeg.write_frames`, which does not notice if ffmpeg fails at the end."""
    package = optional("imageio_ffmpeg", feature="MP4", install='"arraygfx[video]"')
    frames = map(_even, frames)
    first = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first.shape[1]}x{first.shape[0]} -r {fps} -i -"
    command = [package.get_ffmpeg_exe(), "-y", "-v", "error", *source.split(), *_ENCODING, path]
    with tempfile.TemporaryFile() as log:
        ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)
        assert ffmpeg.stdin
        is_cut_off = False
        try:
            for frame in itertools.chain([first], frames):
                try:
                    ffmpeg.stdin.write(frame.tobytes())
                except OSError:  # a broken pipe, which on Windows is EINVAL
                    is_cut_off = True  # it has stopped, and its log says why
                    break
        except BaseException:
            ffmpeg.kill()
            raise
        finally:
            with contextlib.suppress(OSError):
                ffmpeg.stdin.close()
            ffmpeg.wait()
        if ffmpeg.returncode or is_cut_off:
            log.seek(0)
            output = log.read().decode(errors="replace").strip()
            raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}: {output}")


def _even(frame: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "even_h even_w 3"]:
    """4:2:0 chroma needs even sides, so an odd side repeats its last row or column."""
    height, width, _ = frame.shape
    return np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
