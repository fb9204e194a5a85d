"""A loaded file as a flat list of shapes."""

import io

import jax
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CONTENT = """<linearGradient id="ramp"><stop stop-color="red"/><stop offset="1"/></linearGradient>
<g id="pair" transform="translate(30 4) rotate(30) scale(2)">
  <rect id="box" width="9" height="6" fill="url(#ramp)" stroke="teal" stroke-dasharray="3.1 1"/>
  <g opacity="0.5"><circle cy="14" r="4" fill="url(#ramp)"/></g>
</g>
<path d="M2 40Q9 20 16 40" transform="scale(3 1)" fill="gold" stroke="navy" stroke-width="2"/>"""


def load(content):
    text = f'<svg xmlns="http://www.w3.org/2000/svg" width="64" height="48">{content}</svg>'
    return raster.load_svg(io.StringIO(text))


def test_the_shapes_draw_as_the_file_does_and_each_has_its_points_once(tmp_path):
    drawing = load(CONTENT)
    box, disc, arch = shapes = drawing.shapes()
    assert [x.id for x in shapes] == ["box", "pair", ""]
    assert box.width == pytest.approx(2) and box.matrix is disc.stroke is None
    np.testing.assert_allclose(box.path.points[0], (30, 4))
    np.testing.assert_allclose(arch.matrix, [[3, 0, 0], [0, 1, 0]])
    names = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(arch)]
    assert names == [".path.points", ".fill", ".stroke", ".width", ".miter_limit", ".matrix"]
    ag.save_scene(tmp_path / "shapes.npz", shapes)
    flat = raster.Svg(tuple(x.picture for x in ag.load_scene(tmp_path / "shapes.npz")))
    np.testing.assert_allclose(*(raster.render(x, 64, 48) for x in (flat, drawing)), atol=5e-3)


def test_effects_that_a_list_cannot_hold_are_named():
    drawing = load('<clipPath id="c"><circle r="4"/></clipPath><circle r="9" clip-path="url(#c)"/>')
    with pytest.warns(UserWarning, match="cannot hold a clip"):
        assert len(drawing.shapes()) == 1
    with pytest.raises(ValueError, match="cannot hold a clip"):
        drawing.shapes(strict=True)
    with pytest.raises(TypeError, match=r"draw its \.picture"):
        raster.group(*load(CONTENT).shapes())
