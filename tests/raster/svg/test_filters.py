import random

import jax
import numpy as np
import pytest
from svg_oracle import SAMPLES, by_resvg, drawn, mutated, svg

import arraygfx as ag
from arraygfx import raster
from arraygfx.raster import filters

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SAMPLE = next(x for x in SAMPLES if x.stem == "filters")
BOX = '<rect x="10" y="10" width="20" height="10" fill="teal" filter="{}"/>'


def with_filter(steps, attributes="", times=1, size='width="40" height="30"'):
    return svg(
        f'<filter id="f" {attributes}>{steps}</filter>' + BOX.format("url(#f)") * times, size
    )


def test_each_filter_matches_resvg():
    error = np.abs(drawn(SAMPLE) - by_resvg(SAMPLE)).max(-1).reshape(3, 100, 4, 100)
    assert error.mean((1, 3)).max() < 0.012


def test_every_step_is_saved_and_read_back(tmp_path):
    source, art = filters.source, raster.fill(raster.circle((20, 15), 9), "teal")
    noise = filters.turbulence((0.1, 0.2), seed=7, tile=(2, 3, 20, 10))
    light = filters.spot_light((3, 4, 20), (20, 15, 0), "gold", angle=0.4)
    graphs = [
        source,
        source.shadow((2, 3), 2, "red").displace(noise, (6, -3), channels="ba"),
        source.erode(2).onto(source.dilate((3, 1)), blend="xor").crop((5, 5, 20, 20)).blur(1),
        source.convolve([[0.5, 0.2], [0, 0.3]], spacing=3, bias=0.1, keep_alpha=True),
        source.blur(2).specular(light, height=3, spacing=2).onto(source, blend="screen"),
        filters.image(art.translate(4)).tile((18, 12, 9, 7)).adjust("opacity", 0.5),
    ]
    pictures = [raster.filtered(art, x, linear=i % 2) for i, x in enumerate(graphs[:-1])]
    pictures.append(raster.filtered(art, graphs[-1], region=(2, 3, 30, 25)))
    picture = raster.group(*(x.translate((40 * i, 0)) for i, x in enumerate(pictures)))
    raster.save_svg(tmp_path / "a.svg", picture, 240, 30)
    np.testing.assert_allclose(
        drawn(tmp_path / "a.svg"), raster.render(picture, 240, 30), atol=5e-3
    )
    both = picture, raster.load_svg(SAMPLE)
    ag.save_scene(tmp_path / "a.npz", both)
    assert jax.tree.structure(ag.load_scene(tmp_path / "a.npz")) == jax.tree.structure(both)


@pytest.mark.parametrize(
    ("steps", "ends"),
    [
        ('<feGaussianBlur stdDeviation="1"/>', [".sigma"]),
        ("<feDropShadow/>", [".sigma", ".offset", ".color"]),
    ],
)
def test_a_lone_blur_or_shadow_has_the_leaves_of_the_release(steps, ends):
    leaves = jax.tree.leaves_with_path(raster.load_svg(with_filter(steps)))
    inside = [f".pictures[0]{end}" for end in (".picture.path.points", ".picture.paint", *ends)]
    expected = [f".pictures[0]{end}" for end in (*inside, ".clip.points")]
    assert [jax.tree_util.keystr(path) for path, _ in leaves] == expected


@pytest.mark.parametrize("text", ["blur(-1px)", "sepia() blur(5%)", "hue-rotate(9)", "invert(a)"])
def test_an_invalid_function_drops_the_whole_list(text):
    assert len(jax.tree.leaves(raster.load_svg(svg(BOX.format(text))))) == 2


def test_an_offset_keeps_edges_sharp():
    image = drawn(with_filter('<feOffset dx="1.3" dy="-.6"/>'))
    np.testing.assert_allclose(
        image, np.roll(drawn(svg(BOX.format("none"))), (-1, 1), (0, 1)), atol=1e-5
    )


def test_many_shadows_cost_only_their_own_area():
    shadow = """<feOffset dx="3"/><feGaussianBlur stdDeviation="2" result="b"/><feFlood/>
        <feComposite in2="b" operator="in"/><feComposite in="SourceGraphic"/>"""
    assert raster.load_svg(with_filter(shadow, WHOLE, 50, LARGE)).pictures
    outline = svg(BOX.format("drop-shadow(1px 0 0 red)" * 12), 'width="50" height="30"')
    np.testing.assert_allclose(drawn(outline)[15, 30:43, 0], [1] * 12 + [0], atol=1e-3)


def test_a_blur_of_no_width_still_isolates():
    child = '<rect width="9" height="9" style="mix-blend-mode:multiply"/>'
    (layer,) = raster.load_svg(svg(f'<g filter="blur(0)">{child}</g>')).pictures
    assert layer.blend == "over" and layer.opacity == 1


def test_a_filter_that_shows_itself_ends():
    body = '<filter id="f"><feImage href="#g"/></filter><g id="g">' + BOX.format("url(#f)") + "</g>"
    assert not raster.load_svg(svg(body + BOX.format("url(#f)"))).pictures


WHOLE = 'x="-1e5" y="-1e5" width="1e6" height="1e6"'
LARGE = 'width="900" height="900"'


@pytest.mark.parametrize(
    ("file", "limit"),
    [
        (with_filter("<feOffset/>" * 65), "steps in a filter"),
        (with_filter("<feOffset/>" * 60, times=200), "elements in filters"),
        (with_filter(f"<feMerge>{'<feMergeNode/>' * 65}</feMerge>"), "steps in a filter"),
        (with_filter(f'<feConvolveMatrix order="33 1" kernelMatrix="{"1 " * 33}"/>'), "kernel"),
        (with_filter(f'<feConvolveMatrix order="99" kernelMatrix="{"1 " * 99**2}"/>'), "numbers"),
        (with_filter("<feFlood/>", WHOLE, 30, LARGE), "regions"),
        (with_filter('<feTurbulence numOctaves="9"/>', WHOLE, 9, LARGE), "pass over"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_filter_past_a_limit_is_refused(file, limit):
    with pytest.raises(ValueError, match=f"limit of .* {limit}"):
        raster.load_svg(file)


@pytest.mark.parametrize(
    "step",
    [
        '<feGaussianBlur stdDeviation="1e30"/>',
        '<feMorphology radius="1e30"/>',
        '<feOffset dx="1e30"/>',
        '<feDropShadow stdDeviation="1e9" dx="-1e9"/>',
        '<feTurbulence baseFrequency="1e30" numOctaves="1e9"/><feTile width="0"/>',
    ],
)
def test_an_absurd_step_leaves_the_rest_as_it_is(step):
    merged = step + '<feMerge><feMergeNode/><feMergeNode in="SourceGraphic"/></feMerge>'
    expected = drawn(svg(BOX.format("none")))
    np.testing.assert_allclose(drawn(with_filter(merged, WHOLE)), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_mutated_filter_gives_a_valid_image():
    rng = random.Random(0)
    lines = [x for x in SAMPLE.read_text().splitlines() if x.startswith("<filter")]
    for _ in range(100):
        steps = rng.choice(lines).partition(">")[2].removesuffix("</filter>")
        try:
            image = drawn(with_filter(mutated(steps, rng)))
        except ValueError as error:
            assert str(error).startswith("cannot load")
        else:
            assert ((image >= -1e-5) & (image <= image[..., 3:] + 1e-5)).all()
