"""The stand-in's files, devices and command."""

import importlib.util
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
from svg_oracle import by_resvg

torch = pytest.importorskip("torch")
from arraygfx import pydiffvg  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DRAWING = """<svg xmlns="http://www.w3.org/2000/svg"
  width="20cm" height="15cm" viewBox="0 0 64.5 48">
  <linearGradient id="a" gradientTransform="skewX(30)"><stop stop-color="red"/>
    <stop offset="1" stop-color="blue" stop-opacity="0.5"/></linearGradient>
  <radialGradient id="b"><stop stop-color="gold"/>
    <stop offset="1" stop-color="teal"/></radialGradient>
  <g stroke-linecap="round" stroke-linejoin="round">
    <path id="ring" d="M2 2H30V22H2ZM8 8H20V16H8Z" fill="url(#a)" fill-rule="evenodd"/>
    <ellipse cx="46" cy="12" rx="14" ry="8" fill="url(#b)"/>
    <path d="M2 13Q8 26 14 13" transform="scale(2)" fill="none" stroke="navy" opacity="0.5"/>
    <path d="M12 30L18 42" transform="scale(3 1)" fill="none" stroke="green" stroke-width="2"/>
  </g></svg>"""


def loaded(text, folder):
    (folder / "given.svg").write_text(text)
    return pydiffvg.svg_to_scene(folder / "given.svg")


def test_a_file_is_read_in_its_view_box_and_drawn_and_saved_as_resvg_draws_it(tmp_path):
    width, height, shapes, groups = loaded(DRAWING, tmp_path)
    assert (width, height) == (64, 48)
    assert [shape.id for shape in shapes[:2]] == ["ring-0", "ring-1"]
    assert (
        shapes[3].points.tolist() == [[4, 26], [16, 52], [28, 26]] and shapes[3].stroke_width == 1
    )
    (tmp_path / "same.svg").write_text(
        DRAWING.replace(
            'width="20cm" height="15cm" viewBox="0 0 64.5 48"', 'width="64" height="48"'
        )
    )
    expected = by_resvg(tmp_path / "same.svg")
    args = pydiffvg.RenderFunction.serialize_scene(width, height, shapes, groups)
    alpha = pydiffvg.RenderFunction.apply(width, height, 2, 2, 0, None, *args)[..., 3]
    assert np.abs(alpha.cpu().numpy() - expected[..., 3]).mean() < 0.005
    pydiffvg.save_svg(tmp_path / "saved.svg", width, height, shapes, groups)
    assert np.abs(by_resvg(tmp_path / "saved.svg") - expected).mean() < 0.002


def test_saved_paths_come_back_with_their_points_and_order(tmp_path):
    torch.manual_seed(0)
    points = [20 * torch.rand(n, 2) for n in (6, 3, 6)]
    counts = [2, 1, 0], [2], [2, 1, 0]
    shapes = [pydiffvg.Path(torch.tensor(n), x, True) for n, x in zip(counts, points, strict=True)]
    color = torch.tensor([0.2, 0.4, 1, 0.5])
    groups = [pydiffvg.ShapeGroup(torch.tensor([i]), color, stroke_color=color) for i in range(3)]
    pydiffvg.save_svg(file := tmp_path / "a.svg", 20, 20, shapes, groups, use_gamma=True)
    assert len(ElementTree.parse(file).findall(".//{*}path")) == 3
    *_, back, groups = pydiffvg.svg_to_scene(file)
    assert all(torch.equal(shape.points, x) for shape, x in zip(back, points, strict=True))
    assert back[0].stroke_width == 1 and groups[0].use_even_odd_rule
    np.testing.assert_allclose(groups[2].fill_color, [0.481, 0.659, 1, 0.5], atol=3e-3)


def test_a_stroked_shape_with_a_hole_is_saved_as_one_element(tmp_path):
    rings = pydiffvg.from_svg_path("M2 2H30V22H2ZM8 8H20V16H8Z")
    group = pydiffvg.ShapeGroup(torch.arange(2), torch.ones(4), stroke_color=torch.ones(4))
    pydiffvg.save_svg(tmp_path / "a.svg", 31.5, 24, rings, [group])
    width, _, back, (group,) = pydiffvg.svg_to_scene(tmp_path / "a.svg")
    assert [x.points.tolist() for x in back] == [x.points.tolist() for x in rings]
    assert width == 32 and back[1].stroke_width == 1 and group.stroke_color.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (('stroke="navy"', 'stroke="navy" stroke-dasharray="2"'), "no dashes"),
        (('id="a"', 'id="a" spreadMethod="repeat"'), "neither repeat"),
        (('id="b"', 'id="b" fx="0.3"'), "no focus"),
        (('stroke="navy"', 'stroke="navy" filter="blur(1px)"'), "a blur"),
    ],
)
def test_what_diffvg_cannot_hold_is_named(change, message, tmp_path):
    with pytest.warns(UserWarning, match=message):
        loaded(DRAWING.replace(*change), tmp_path)


def test_path_data_closes_as_in_diffvg():
    data, matrix = (
        "M0 0L4 0Q4 4 0 0M9 9C9 8 8 8 8 9",
        torch.tensor([[2.0, 0, 1], [0, 2, 0], [0, 0, 1]]),
    )
    first, second = pydiffvg.from_svg_path(data, matrix)
    assert first.is_closed and first.points.tolist() == [[1, 0], [9, 0], [9, 8]]
    assert not second.is_closed and second.num_control_points.tolist() == [2]
    closed = pydiffvg.from_svg_path(data, force_close=True)[1]
    assert closed.is_closed and closed.num_control_points.tolist() == [2, 0]


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_imwrite_makes_its_folder_and_applies_gamma_to_colour_only(tmp_path, suffix):
    image, file = torch.full((2, 3, 4), 0.25, requires_grad=True), tmp_path / "new" / f"a.{suffix}"
    pydiffvg.imwrite(image, file, gamma=2)
    assert np.asarray(PIL.Image.open(file))[0, 0].tolist() == [127, 127, 127, 63]
    assert (image == 0.25).all()
    pydiffvg.imwrite(np.array([[-3.0, 1, 5]]), file, gamma=1, normalize=True)
    assert np.asarray(PIL.Image.open(file)).tolist() == [[0, 127, 255]]


def test_a_missing_gpu_is_a_warning_and_a_missing_feature_an_error():
    before = pydiffvg.get_device()
    with pytest.warns(UserWarning, match="no device cuda:99"):
        pydiffvg.set_device(torch.device("cuda:99"))
    assert pydiffvg.get_device() == pydiffvg.device == before
    assert pydiffvg.use_gpu == (before.type == "cuda") and pydiffvg.print_timing is False
    with pytest.raises(NotImplementedError, match="OptimizableSvg"):
        pydiffvg.OptimizableSvg("a.svg")


PROGRAM = """
import pickle, subprocess, sys
import diffvg, pydiffvg, sibling
from pydiffvg.save_svg import prettify
from pydiffvg.device import get_device

assert pickle.loads(b"cpydiffvg.shape\\nPath\\n.") is pydiffvg.Path
assert not hasattr(diffvg, "Scene") and diffvg.FilterType.hann is pydiffvg.FilterType.hann
print(__name__, pydiffvg.__name__, sys.argv[1:], flush=True)
find = "import importlib.util as x; print(bool(x.find_spec('pydiffvg')))"
subprocess.run([sys.executable, "-c", find])
sys.exit(3)
"""


def test_the_command_runs_a_program_and_its_children_with_the_stand_in(tmp_path):
    (tmp_path / "sibling.py").touch()
    (script := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "arraygfx.pydiffvg", script, "--help", "--", "a"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["__main__ arraygfx.pydiffvg ['--help', '--', 'a']", "True"]
    assert done.returncode == 3
    assert not importlib.util.find_spec("pydiffvg")
