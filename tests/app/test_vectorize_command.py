import re

import numpy as np
import PIL.Image
import pytest

import arraygfx as ag
from arraygfx import raster
from arraygfx._app.cli import main


@pytest.fixture
def files(tmp_path):
    """A grey square on white in 16 bits, and an output that exists."""
    levels = np.full((12, 16), 0xFFFF, np.uint16)
    levels[3:9, 4:10] = 0x4040
    PIL.Image.fromarray(levels).save(tmp_path / "a.png")
    (tmp_path / "a.svg").write_text("earlier")
    return tmp_path / "a.png", tmp_path / "a.svg"


def run(files, *options):
    return main(["vectorize", str(files[0]), "-o", str(files[1]), *options])


@pytest.mark.parametrize(
    ("options", "colors"),
    [
        ([], ["#ffffff", "#404040"]),
        (["--colors", "1"], ["#ffffff"]),
        (["--colors", "rgb(0, 0, 128), ivory"], ["#fffff0", "#000080"]),
    ],
)
def test_it_writes_the_file_and_reports_on_it(files, capsys, options, colors):
    assert run(files, *options) == 0
    assert re.findall(r'fill="(#\w+)"', files[1].read_text()) == colors
    report = re.search(r"(\d+) paths?, (\d+) bytes, PSNR (\S+) dB", capsys.readouterr().out)
    assert tuple(map(int, report.groups()[:2])) == (len(colors), files[1].stat().st_size)
    drawn = raster.render(raster.load_svg(files[1]), 16, 12)
    psnr = ag.psnr(drawn[..., :3], ag.load(files[0])[..., :3])
    assert min(float(report[3]), 60) == pytest.approx(min(float(psnr), 60), abs=0.1)


def test_a_photograph_is_traced(files, capsys):
    assert run(files, "--photo", "--paths", "3", "--steps", "0", "--opaque") == 0
    assert "3 paths" in capsys.readouterr().out and "opacity" not in files[1].read_text()


def test_noise_suggests_the_other_mode(files, capsys):
    ag.save(files[0], np.random.default_rng(0).integers(0, 2, (32, 32, 3)) * 1.0)
    assert run(files) == 0
    assert "try --photo" in capsys.readouterr().err


@pytest.mark.parametrize("options", [[], ["--photo", "--paths", "3"]])
def test_ctrl_c_keeps_the_earlier_file(files, monkeypatch, options):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    for method in "set_description_str", "set_postfix_str":  # each mode's progress bar calls one
        monkeypatch.setattr(f"tqdm.tqdm.{method}", interrupt)
    assert run(files, *options) == 130
    assert files[1].read_text() == "earlier" and len(list(files[1].parent.iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--paths", "3"], "--paths needs --photo"),
        (["--photo", "--min-area", "3"], "--min-area does not go with --photo"),
        (["--colors", "0"], "at least 1"),
        (["--photo", "--paths", "0"], "--paths must be at least 1"),
        (["-o", "a.png"], "must end in .svg"),
        (["-o", "missing/a.svg"], "there is no folder"),
    ],
)
def test_bad_options(files, capsys, options, message):
    assert run(files, *options) == 1
    assert message in capsys.readouterr().err and files[1].read_text() == "earlier"
