import jax.numpy as jnp
import numpy as np
import optax
import pytest
from lxml import etree
from svg_oracle import SAMPLES, assert_matches, by_resvg, drawn, svg

import arraygfx as ag
from arraygfx import raster

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
W, H = 400, 300


@pytest.fixture
def file(tmp_path):
    return tmp_path / "picture.svg"


def assert_resvg_draws_it(file, picture):
    """Each 100 x 100 square must match, so that one wrong part cannot hide in the mean."""
    ours, theirs = np.asarray(raster.render(picture, W, H)), by_resvg(file)
    for y, x in np.ndindex(H // 100, W // 100):
        square = np.s_[100 * y : 100 * y + 100, 100 * x : 100 * x + 100]
        assert (np.abs(ours - theirs)[square].max(-1) > 0.35).mean() < 0.005, (x, y)
        assert np.abs(ours - theirs)[square].mean() < 0.012, (x, y)


def sheet(*pictures):
    return raster.group(
        *(x.translate((100 * (i % 4), 100 * (i // 4))) for i, x in enumerate(pictures))
    )


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda file: file.stem)
def test_a_loaded_file_is_saved_as_it_looks(sample, file):
    picture = raster.load_svg(sample, W)
    raster.save_svg(file, picture, W, H)
    assert_matches(by_resvg(file), drawn(sample, W))
    assert set(raster.load_svg(file).ids) == set(picture.ids)


def test_what_svg_can_say_is_written_as_such(file):
    disc, wave = raster.circle((50, 50), 40), raster.path("M10 70C30 0 70 100 90 30")
    stops, pixels = ["red", (0, 0, 1, 0.5)], np.random.default_rng(0).uniform(0, 1, (4, 4, 3))
    two = raster.fill(raster.rect((10, 40), (10, 40), 50, 50), ["gold", "teal"])
    picture = sheet(
        raster.fill(
            raster.compound(disc, raster.rect(30, 30, 40, 40)), (0, 0.5, 0, 0.7), rule="evenodd"
        ),
        raster.stroke(wave, "navy", width=9, dash=(20, 14), dash_offset=5, cap="round"),
        raster.stroke(wave, "purple", widths=(2, 40, 4, 16), cap="round"),
        raster.fill(
            raster.circle([(30, 30), (70, 70)], 25),
            ag.linear_gradient([(10, 0), (50, 0)], (60, 30), stops, spread="reflect"),
        ),
        raster.stroke(
            disc,
            ag.radial_gradient(0, 40, stops, focus=(9, 9)).scale((1, 2)).translate(50),
            width=16,
        ),
        raster.fill(disc, ag.bitmap(pixels).scale(25)),
        raster.fill(disc, ag.bitmap(pixels, spread="repeat").scale(12)),
        raster.group(two, opacity=0.6, clip=disc),
        raster.group(two, mask=raster.fill(disc, "gray"), clip=raster.stroke(wave, width=40)),
        raster.group(two, raster.fill(disc, "tomato", blend="multiply"), opacity=1),
        raster.group(
            two, raster.drop_shadow(raster.fill(disc, "cyan", blend="multiply"), (4, 5), 2)
        ),
        raster.group(two.scale(0.3)).rotate(jnp.arange(4) * 1.5, center=(50, 50)),
    )
    raster.save_svg(file, picture, W, H)
    assert_resvg_draws_it(file, picture)
    assert file.read_text().count("<image") == 2


def test_what_it_cannot_say_is_embedded_with_a_warning(file):
    disc = raster.circle((50, 50), 40)
    holed = raster.group(
        raster.fill(disc, "red"), raster.fill(disc.translate(30), blend="xor"), opacity=0.8
    )
    picture = sheet(
        raster.fill(disc, ag.texture(lambda p: jnp.sin(p[0] / 9) ** 2)).rotate(0.2), holed
    )
    with pytest.warns(UserWarning) as caught:
        raster.save_svg(file, picture, W, H)
    assert ["function" in str(caught[0].message), "xor" in str(caught[1].message)] == [True, True]
    assert_resvg_draws_it(file, picture)


def test_a_loaded_logo_is_fitted_and_saved(file):
    def logo(color, x):
        body = f'<circle id="sun" cx="{x}" cy="14" r="9" fill="{color}"/>'
        return raster.load_svg(svg(body + '<path d="M0 30L14 12 30 30z" fill="teal"/>'))

    def loss(picture):
        return ((raster.render(picture, 40, 30) - target) ** 2).sum()

    target, start = raster.render(logo("#e07030", 25), 40, 30), logo("#c0c020", 22)
    optimizer = optax.adam(optax.cosine_decay_schedule(0.1, 300))
    fitted = ag.fit(
        loss,
        start,
        steps=300,
        optimizer=optimizer,
        rates=lambda x: 0.1 if "paint" in x else 1,
        progress=False,
    )
    assert fitted.losses[-1] < 0.005 * fitted.losses[0]
    raster.save_svg(file, fitted.params, *start.size)
    assert np.abs(by_resvg(file) - target).mean() < 0.005
    np.testing.assert_allclose(
        raster.load_svg(file).find("sun").pictures[0].paint,
        np.array([224, 112, 48, 255]) / 255,
        atol=0.02,
    )


def test_a_drawing_far_from_the_origin_keeps_its_digits(file):
    raster.save_svg(
        file, raster.fill(raster.rect(4000010.25, 5, 7.5, 4)).translate((-4e6, 0)), 40, 30
    )
    assert by_resvg(file)[..., 3].sum() == pytest.approx(30, abs=0.1)


def test_an_id_stays_text(file):
    id = '"><script>alert(1)</script>&'
    picture = raster.load_svg(
        svg('<path id="&quot;>&lt;script>alert(1)&lt;/script>&amp;" d="M0 0h9v9z"/>')
    )
    raster.save_svg(file, picture, 40, 30)
    assert [node.get("id") for node in etree.parse(file).getroot()] == [id]


def test_a_bad_picture_leaves_the_old_file(file):
    raster.save_svg(
        zipped := file.with_suffix(".svgz"), raster.fill(raster.rect(0, 0, 4, 5)), 40, 30
    )
    with pytest.raises(ValueError, match="NaN"):
        raster.save_svg(zipped, raster.fill(raster.rect(0, 0, np.nan, 5)), 40, 30)
    assert drawn(zipped)[..., 3].sum() == pytest.approx(20)


def test_digits_are_decimal_places_of_a_pixel(file):
    line = raster.stroke(raster.line((1 / 3, 2 / 3), (5, 1.004)), width=1 / 7)
    raster.save_svg(file, raster.group(line, line.scale(100)), W, H, digits=2)
    found = [(x.get("d"), x.get("stroke-width")) for x in etree.parse(file).iter("{*}path")]
    assert found == [("M0.33 0.67L5 1", "0.14"), ("M0.3333 0.6667L5 1.004", "0.1429")]
    raster.save_svg(file, line, W, H, digits=0)
    assert etree.parse(file).find("{*}path").get("stroke-width") == "0.14"
    with pytest.raises(ValueError, match="digits must be at least 0"):
        raster.save_svg(file, line, W, H, digits=-1)


def test_curves_of_zero_length_are_left_out_but_a_dot_is_still_drawn(file):
    path = raster.path("M9 9L9 9L60 9C60 9 60 9 60 9.001Q99 50 60 9L9 60L9 9L9 9ZM200 50L200 50")
    picture = raster.stroke(path, width=50, cap="round", join="round")
    raster.save_svg(file, picture, W, H, digits=2)
    assert etree.parse(file).find("{*}path").get("d") == "M9 9L60 9Q99 50 60 9L9 60ZM200 50Z"
    assert by_resvg(file)[50, 200, 3] == raster.render(raster.load_svg(file), W, H)[50, 200, 3] == 1
