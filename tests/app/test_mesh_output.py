import re

import numpy as np
import pytest

from arraygfx._app.cli import main

BOX = "from arraygfx import sdf\nscene = sdf.box([2, 1, 1])"
FLOORED = "from arraygfx import sdf\nscene = sdf.Scene(sdf.plane())"
SQUARE = "from arraygfx import raster\nscene = raster.fill(raster.rect(0, 0, 2, 2), 'red')"


def render(folder, script, output, options=""):
    (folder / "scene.py").write_text(script)
    return main(["render", str(folder / "scene.py"), "-o", str(folder / output), *options.split()])


@pytest.mark.parametrize("suffix", ["stl", "GLB", "3mf"])
def test_a_script_becomes_a_mesh_that_is_cut_and_merged(tmp_path, suffix):
    trimesh = pytest.importorskip("trimesh")
    options = "--resolution 16 --tolerance 1e-3 --bounds -5e-1 -inf -inf inf inf inf"
    assert render(tmp_path, BOX, f"a.{suffix}", options) == 0
    mesh = trimesh.load(tmp_path / f"a.{suffix}", force="mesh")
    np.testing.assert_allclose(mesh.bounds, [(-0.5, -0.5, -0.5), (1, 0.5, 0.5)], atol=0.005)
    assert mesh.volume == pytest.approx(1.5, abs=0.01) and len(mesh.faces) < 100


@pytest.mark.parametrize(
    ("script", "output", "options", "words"),
    [
        (FLOORED, "a.stl", "", "unbounded along x, y, z.* give --bounds X0 Y0 Z0 X1 Y1 Z1"),
        (SQUARE, "a.stl", "", "needs a 3D scene or shape, but `scene` in .* is 2D"),
        (BOX, "a.stl", "--resolution 99999", "resolution must be at most"),
        (BOX, "a.stl", "--tolerance -1", "tolerance must be above 0"),
        (BOX, "a.stl", "--size 8x8", "--size is for an image"),
        (BOX, "a.stl", "--samples 2", "--samples is for an image"),
        (BOX, "a.stl", "--frames 0", "--frames is for an image"),
        (BOX, "a.png", "--tolerance 0.1", "--tolerance is for a mesh"),
        (BOX, "a.step", "", r"must end in \.png.*\.3mf"),
        ("1 / 0", "none/a.stl", "", "there is no folder"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(tmp_path, capsys, script, output, options, words):
    pytest.importorskip("trimesh")
    assert render(tmp_path, script, output, options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(words, line)
    assert [path.name for path in tmp_path.iterdir()] == ["scene.py"]


def test_an_svg_file_and_reversed_bounds_are_refused(tmp_path, capsys):
    assert main(["render", "a.svg", "-o", str(tmp_path / "a.stl")]) == 1
    assert "not an SVG file" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="2"):
        render(tmp_path, BOX, "a.stl", "--bounds -1 1 -1 1 -1 1")
    assert "the lowest corner and then the highest" in capsys.readouterr().err
