import errno
import re
import subprocess
import sys
import weakref

import imageio_ffmpeg
import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

import arraygfx as ag
from arraygfx._io import animation as _animation
from arraygfx._io import video

NAMES = ["a.gif", "a.apng", "a.mp4", "a%02d.png"]


def frame(time):
    """Odd sides. On the left a colour that changes; on the right, half-transparent red."""
    image = np.empty((21, 33, 4))
    image[:, :16], image[:, 16:] = (time, 0.8, 0.2, 1), (0.5, 0, 0, 0.5)
    return image


def played(file):
    with PIL.Image.open(file) as animation:
        assert animation.info["loop"] == 0
        pages = PIL.ImageSequence.Iterator(animation)
        return zip(*((np.array(p.convert("RGBA")), p.info["duration"]) for p in pages), strict=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "frames",
    [
        lambda: {"frames": frame, "count": 5},
        lambda: {"frames": map(frame, np.arange(5) / 5)},
        lambda: {"frames": np.stack([frame(i / 5) for i in range(5)])},
    ],
    ids=["function", "iterator", "array"],
)
@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("a.GIF", (128, 0, 128, 255)),
        ("a.apng", (255, 0, 0, 128)),
        ("5% %02d.png", (255, 0, 0, 128)),
    ],
)
def test_every_frame_is_there(tmp_path, frames, name, right):
    ag.save_animation(tmp_path / name, **frames(), background="blue")
    if name.endswith(".png"):
        assert sorted(contents(tmp_path)) == [f"5% 0{i}.png" for i in range(5)]
        pages = [np.array(PIL.Image.open(file)) for file in sorted(tmp_path.iterdir())]
    else:
        pages, _ = played(tmp_path / name)
    expected = np.empty((5, 21, 33, 4))
    expected[:, :, 16:] = right
    expected[:, :, :16] = np.array([(51 * i, 204, 51, 255) for i in range(5)])[:, None, None]
    np.testing.assert_array_equal(pages, expected)


@pytest.mark.parametrize(("name", "tick"), [("a.gif", 10), ("a.apng", 1)])
@pytest.mark.parametrize("fps", [30, 23.976, 0.7])
def test_rounded_durations_do_not_drift(tmp_path, name, tick, fps):
    ag.save_animation(tmp_path / name, frame, count=60, fps=fps)
    _, durations = played(tmp_path / name)
    np.testing.assert_allclose(np.cumsum(durations), np.arange(1, 61) * 1000 / fps, 0, tick / 2)


@pytest.mark.parametrize("name", ["a.gif", "a.apng"])
def test_a_still_lasts_as_long_as_its_frames(tmp_path, name):
    ag.save_animation(tmp_path / name, [frame(0)] * 3 + [frame(1)] * 27)
    assert sum(list(played(tmp_path / name))[1]) == 1000
    ag.save_animation(tmp_path / name, [frame(0)] * 3)
    assert np.array(PIL.Image.open(tmp_path / name).convert("RGB"))[0, 0].tolist() == [0, 204, 51]


def test_a_still_can_outlast_an_apngs_count_of_milliseconds(tmp_path):
    ag.save_animation(tmp_path / "a.apng", [frame(0)] * 70 + [frame(1)], fps=1)
    assert sum(list(played(tmp_path / "a.apng"))[1]) == 71_000


@pytest.mark.filterwarnings("ignore:os.fork")  # by the reader
def test_mp4_keeps_colors_and_time_and_pads_odd_sides(tmp_path):
    ag.save_animation(tmp_path / "a.mp4", frame, count=25, fps=12.5, background="blue")
    about, *pages = imageio_ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    assert (about["size"], about["fps"], about["duration"]) == ((34, 22), 12.5, 2)
    pixels = np.frombuffer(b"".join(pages), np.uint8).reshape(25, 22, 34, 3) / 255
    np.testing.assert_allclose(pixels[:, 8, 4], [(i / 25, 0.8, 0.2) for i in range(25)], atol=0.02)
    np.testing.assert_allclose(pixels[:, -1, -1], [(0.5, 0, 0.5)] * 25, atol=0.02)


@pytest.mark.parametrize("name", ["a.mp4", "a%d.png"])
def test_streamed_frames_are_let_go(tmp_path, monkeypatch, name):
    made, as_levels = [], _animation.as_levels

    def watched(*arguments):
        assert sum(reference() is not None for reference in made) <= 2
        made.append(weakref.ref(levels := as_levels(*arguments)))
        return levels

    monkeypatch.setattr(_animation, "as_levels", watched)
    ag.save_animation(tmp_path / name, frame, count=12)
    assert len(made) == 12


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("error", [KeyboardInterrupt(), FileNotFoundError(2, "gone", "mine.txt")])
def test_a_failure_leaves_what_was_there_and_nothing_else(tmp_path, name, error):
    def failing():
        yield from [frame(1)] * 3
        raise error

    ag.save_animation(tmp_path / name, frame, count=2)
    before = contents(tmp_path)
    with pytest.raises(type(error)) as caught:
        ag.save_animation(tmp_path / name, failing())
    assert caught.value is error
    assert contents(tmp_path) == before


class WindowsPipe:
    """There, writing to a process that has ended is EINVAL, and not EPIPE."""

    def __init__(self, pipe):
        self.pipe = pipe

    def __getattr__(self, name):
        def call(*arguments):
            try:
                return getattr(self.pipe, name)(*arguments)
            except BrokenPipeError:
                raise OSError(errno.EINVAL, "Invalid argument") from None

        return call


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("pipe", [lambda pipe: pipe, WindowsPipe], ids=["POSIX", "Windows"])
def test_ffmpeg_failing_is_an_error(tmp_path, monkeypatch, count, pipe):
    class Process(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.stdin = self.stdin and pipe(self.stdin)

    monkeypatch.setattr(subprocess, "Popen", Process)
    monkeypatch.setattr(video, "_ENCODING", ["-c:v", "nonesuch", "-f", "mp4"])
    with pytest.raises(OSError, match=r"ffmpeg failed.*nonesuch"):
        ag.save_animation(tmp_path / "a.mp4", frame, count=count)
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_folder_is_found_before_any_frame_is_drawn(tmp_path, name):
    with pytest.raises(FileNotFoundError, match=re.escape(name)):
        ag.save_animation(tmp_path / "none" / name, lambda _: pytest.fail("drawn"), count=1)


def test_frames_left_from_a_longer_animation_are_reported(tmp_path):
    ag.save_animation(tmp_path / "%d.png", frame, count=3)
    with pytest.warns(UserWarning, match=r"2\.png' is left"):
        ag.save_animation(tmp_path / "%d.png", frame, count=2)


def test_progress_is_shown_unless_turned_off(tmp_path, capsys):
    ag.save_animation(tmp_path / "a.gif", frame, count=7, progress=False)
    assert not capsys.readouterr().err
    ag.save_animation(tmp_path / "a.gif", frame, count=7)
    assert "/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "frames", "options", "words"),
    [
        ("a.png", [frame(0)], {}, "frame%04d.png"),
        ("a.mp4", [], {}, "at least one"),
        ("a.gif", frame(0), {}, "not one image"),
        ("a.gif", frame, {}, "count"),
        ("a.gif", [frame(0)], {"count": 1}, "count is for a function"),
        ("a.gif", 3, {}, "frames must be images"),
        ("a.mp4", [frame(0), frame(0)[1:]], {}, "0 is 33x21 and 1 is 33x20"),
        ("a%d.png", [frame(0), frame(np.nan)], {}, "frame 1: image holds NaN"),
        ("a.gif", [frame(0)] * 20 + [frame(1)], {"fps": 0.02}, "stay the same for longer"),
        ("a.apng", [frame(0)], {"fps": 0}, "fps"),
        ("a.gif", [frame(0)], {"fps": 60}, "to 50 for .gif"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, name, frames, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        ag.save_animation(tmp_path / name, frames, **options)
    assert not contents(tmp_path)


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(ImportError, match=re.escape('pip install "arraygfx[video]"')):
        ag.save_animation(tmp_path / "a.mp4", frame, count=1)
