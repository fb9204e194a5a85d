"""What a newcomer is likely to type, and the way on that its error gives."""

import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster, sdf

IMAGE = np.zeros((2, 2, 3))
DISC = raster.circle((0, 0), 1)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: raster.fill(DISC, (255, 128, 0)), "divide by 255"),
        (lambda: sdf.box().paint([(0, 0, 200, 0.5), "red"]), "divide by 255"),
        (lambda: sdf.sun((0, 1, 0), np.uint8([255, 9, 9])), "divide by 255"),
        (lambda: sdf.Camera(eye=(0, 0, 1)), "Camera.perspective"),
        (lambda: sdf.ambient(0.3), "intensity=0.3"),
        (lambda: sdf.union([sdf.box(), sdf.box()]), r"put \* before"),
        (lambda: raster.group([raster.fill(DISC)]), r"put \* before"),
        (lambda: ag.save(IMAGE, "a.png"), "file, the first argument"),
        (lambda: ag.save("a.png", sdf.box()), "render it first"),
        (lambda: ag.save("a.svg", IMAGE), "raster.save_svg"),
        (lambda: ag.save_animation("a.gif", [raster.fill(DISC)]), "render it first"),
        (lambda: raster.trace("a.png", 4), "ag.load"),
        (lambda: raster.save_svg("a.svg", ag.Fit(0.0, np.ones(1)), 8, 8), r"\.params"),
        (lambda: sdf.save_mesh("a.stl", sdf.Scene(sdf.box())), r"\.shape"),
        (lambda: raster.Path(DISC.points, [2]), "raster.bezier"),
        (lambda: raster.Path(DISC.points, (2,)), "raster.bezier"),
        (lambda: raster.Path(DISC.points[1:], DISC._contours), r"\[\.\.\., 24, 2\]"),
        (lambda: raster.Svg((), size=[8, 8]), "size must be a tuple"),
        (lambda: sdf.Voxels(IMAGE, IMAGE[0], ["cubic"]), "interpolation must be one of"),
        (lambda: raster.load_svg("<svg/>"), "io.StringIO"),
        (lambda: raster.text("Hi", "No Such Sans", 9), "must be a file"),
    ],
)
def test_the_error_says_what_to_do(mistake, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=advice):
        mistake()
    assert not any(tmp_path.iterdir())


def test_a_light_may_be_brighter_than_white():
    for color in (4, 4, 4), (255.0, 128.0, 0):
        assert sdf.Material(emission=color).emission.tolist() == list(color)


@pytest.mark.filterwarnings("error")
def test_an_option_may_be_a_string_from_a_numpy_array():
    assert type(raster.stroke(DISC, cap=np.array(["round"])[0]).cap) is str
