import numpy as np
import pytest
from fontTools.svgLib.path import parse_path

from arraygfx import raster
from arraygfx._paths.path_data import parse_path_data
from arraygfx._paths.pen import PathPen


def area(data):
    (x0, y0), (x1, y1) = np.asarray(raster.flatten(raster.path(data)), float).transpose(1, 2, 0)
    return (x0 * y1 - x1 * y0).sum() / 2


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("M0 0H4V3H0Z", 12),
        ("m1 1 4 0 0 3-4 0z m10 0h1v1h-1", 13),
        ("M 00,0 L 04.,0 4.e0,.3e1\r\n\t0 +3", 12),
        ("M0 0 Q3 -6 6 0", 12),
        ("M0 0 q3 -6 6 0 t6 0", 0),
        ("M0 0 C0 -5 6 -5 6 0", 18),
        ("M0 0 c0 -5 6 -5 6 0 s6 5 6 0", 0),
        ("M0 0 A5 5 0 0 1 10 0", np.pi * 12.5),
        ("M0 0a1 1 0 0110 0", np.pi * 12.5),  # radii too small, and flags run together
        ("M0 0 A4 2 90 1 0 0 8", -np.pi * 4),
        ("M0 0 A0 5 0 0 1 4 0 V3 H0", 12),  # an arc with no radius is a line
        ("M0 0 H4 V3 Z L4 3 H0", 12),
    ],
)
def test_commands_enclose_their_areas(data, expected):
    assert area(data) == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_a_shared_point_is_stored_once():
    assert raster.path("M0 0 L4 0 L4 3 L0 0 Z").points.tolist() == [[0, 0], [4, 0], [4, 3]]
    assert len(raster.path("m.1 .1 c0 1 1 1 .7 0 c0 -1 -1 -1 -.7 0z").points) == 6


@pytest.mark.parametrize(
    "data",
    [
        "L 1 1",
        "1 1",
        "M 1",
        "M 0 0 L",
        "M 0 0 X 1 1",
        "M 0 0 L 1 nan",
        "M 0 0 Z 1",
        "M0 0A1 1 0 2 0 1 1",
        "M 1e999 0",
    ],
)
def test_broken_data_is_refused(data):
    with pytest.raises(ValueError, match="path data"):
        raster.path(data)


def test_random_commands_give_the_points_that_fonttools_finds():
    rng = np.random.default_rng(0)
    sizes = dict(zip("ZHVMLTSQCA", (0, 1, 1, 2, 2, 2, 4, 4, 6, 7), strict=True))
    for _ in range(300):
        data = "M1 2"
        for command in rng.choice([*sizes, *map(str.lower, sizes)], 8):
            numbers = rng.uniform(-9, 9, (rng.integers(1, 4), sizes[command.upper()])).round(2)
            words = numbers.astype(str)
            if command in "Aa":
                words[:, 3:5] = rng.choice(["0", "1"], 2)
                words[:, :2] = (1 + np.abs(numbers[:, :2])).astype(str)
            data += command + " ".join(words.ravel()).replace(" -", "-")
        parse_path(data, pen := PathPen())
        points, contours = parse_path_data(data)
        assert contours == tuple(pen.contours), data
        np.testing.assert_allclose(points, pen.points, atol=1e-9, err_msg=data)
