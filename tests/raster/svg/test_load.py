import base64
import gzip
import io
import re
from pathlib import Path

import jax
import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from svg_oracle import SAMPLES, assert_matches, by_resvg, drawn, svg

import arraygfx as ag
from arraygfx import raster
from arraygfx._app.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
INKSCAPE = next(x for x in SAMPLES if x.stem == "inkscape")


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
def test_a_sample_matches_resvg(file):
    assert_matches(drawn(file, 400), by_resvg(file, 400))


def test_a_plot_matches_resvg(tmp_path):
    figure, x = Figure((5, 3.75)), np.linspace(0, 6, 80)
    axes = figure.subplots()
    axes.plot(x, np.sin(x), x, np.cos(x), "--", label="wave")
    axes.scatter(x[::6], x[::6] / 6, c=x[::6])
    axes.fill_between(x, -2, np.sin(x) - 0.5, alpha=0.3)
    axes.set(title="Waves", ylim=(-1.2, 1.2))
    axes.legend()
    figure.savefig(tmp_path / "plot.svg")
    assert_matches(drawn(tmp_path / "plot.svg", 400), by_resvg(tmp_path / "plot.svg", 400))


def test_the_tiger_matches_resvg_before_and_after_saving(data, tmp_path):
    ours = drawn(data / "tiger.svg", 500)
    assert_matches(ours, by_resvg(data / "tiger.svg", 500))
    raster.save_svg(tmp_path / "again.svg", raster.load_svg(data / "tiger.svg", 500), 500, 500)
    assert_matches(ours, by_resvg(tmp_path / "again.svg"))
    assert (tmp_path / "again.svg").stat().st_size < 2 * (data / "tiger.svg").stat().st_size


def test_text_matches_resvg(tmp_path):
    body = """<text x="200" y="50" text-anchor="middle" font-size="40"
        font-family="'No Such', DejaVu Sans">
        Wa<tspan font-weight="bold" fill="teal" dy="8">ffle</tspan>
        <tspan rotate="15">iron</tspan></text>"""
    (file := tmp_path / "text.svg").write_text(svg(body, 'width="400" height="300"').read())
    assert_matches(drawn(file, fonts=FONTS), by_resvg(file, font_dirs=[str(FONTS)]))


def test_the_way_a_file_is_saved_changes_nothing(tmp_path):
    text = INKSCAPE.read_text("utf-8")
    prefixed = re.sub(r"<(/?)(?![\w]*:)(?=[a-z])", r"<\1s:", text).replace('xmlns="', 'xmlns:s="')
    forms = {
        "mark.svg": text.encode("utf-8-sig"),
        "wide.svg": text.replace("UTF-8", "UTF-16").encode("utf-16"),
        "latin.svg": text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        "WINDOWS.SVG": text.replace("\n", "\r\n").encode(),
        "blank line.svg": b"\n" + text.encode(),
        "zipped.svgz": gzip.compress(text.encode()),
        "prefixed.svg": prefixed.encode(),
    }
    for name, data in forms.items():
        (tmp_path / name).write_bytes(data)
        np.testing.assert_array_equal(drawn(tmp_path / name), drawn(INKSCAPE), err_msg=name)


@pytest.mark.parametrize(
    ("attributes", "asked", "size"),
    [
        ('width="1in" height="36pt"', (), (96, 48)),
        ('viewBox="5 5 30 20" width="100%"', (), (30, 20)),
        ('viewBox="0 0 30 20" height="40"', (), (60, 40)),
        ('viewBox="0 0 30 20"', (90,), (90, 60)),
        ('viewBox="0 0 30 20"', (None, 10), (15, 10)),
        ("", (), (12, 9)),
    ],
)
def test_its_size(attributes, asked, size):
    assert (
        raster.load_svg(svg('<rect x="2" width="10" height="9"/>', attributes), *asked).size == size
    )


def test_an_invalid_value_is_skipped_and_bad_path_data_ends_the_path():
    path = '<path fill="#12" style="fill:nope" transform="spin(2)" d="M0 0H9V9H0L5"/>'
    image = drawn(svg(f'<g fill="lime">{path}</g>'))
    np.testing.assert_allclose(image.sum((0, 1)), (0, 81, 0, 81), atol=1e-3)


@pytest.mark.parametrize(
    "attributes",
    [
        'fill=""',
        "fill=\"url('#g(é)')\"",
        'fill="url(#g%28%C3%A9%29)"',
        'fill="red" style="fill:INHERIT"',
    ],
)
def test_other_ways_to_write_a_paint(attributes):
    defs = '<style media="print">rect{fill:red}</style>'
    defs += '<linearGradient id="g(é)"><stop/></linearGradient>'
    picture = raster.load_svg(svg(f'{defs}<rect width="9" height="9" {attributes}/>'))
    np.testing.assert_array_equal(picture.pictures[0].paint, (0, 0, 0, 1))


def test_images_come_from_data_and_from_beside_the_file(tmp_path):
    picture = Image.fromarray(np.uint8([[(255, 0, 0), (0, 0, 255)]]))
    picture.save(tmp_path / "two tones.png")
    picture.save(gif := io.BytesIO(), "gif")
    inner = base64.b64encode(
        svg('<path d="M0 0h1v1H0z" fill="red"/>', 'viewBox="0 0 2 1"').read().encode()
    )
    addresses = (
        "two%20tones.png",
        f"data:image/gif;base64,{base64.b64encode(gif.getvalue()).decode()}",
        f"data:;base64,{inner.decode()}",
    )
    body = "".join(
        f'<image y="{10 * i}" width="20" image-rendering="pixelated" href="{x}"/>'
        for i, x in enumerate(addresses)
    )
    (file := tmp_path / "images.svg").write_text(svg(body).read())
    red, blue = (1, 0, 0, 1), (0, 0, 1, 1)
    np.testing.assert_allclose(
        drawn(file)[5::10, 5:20:10], [[red, blue], [red, blue], [red, (0,) * 4]], atol=1e-5
    )


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("<script>draw()</script>", "script"),
        ('<g><animate attributeName="x"/></g>', "animation"),
        ("<style>@import url(more.css);</style>", "@import"),
        ('<use href="icons.svg#star"/>', "icons.svg"),
        ('<text style="text-emphasis:dot"/>', "text-emphasis"),
    ],
)
def test_what_is_left_out_gives_one_warning_or_an_error(body, named):
    with pytest.warns(UserWarning) as caught:
        raster.load_svg(svg(body * 2))
    assert [named in str(warning.message) for warning in caught] == [True]
    with pytest.raises(ValueError, match=re.escape(named)):
        raster.load_svg(svg(body), strict=True)


def test_a_part_is_found_by_id_and_replaced(tmp_path):
    picture = raster.load_svg(INKSCAPE)
    assert picture.ids == ("layer1", "card", "swoosh", "wedge")
    changed = picture.replace("wedge", raster.fill(picture.find("wedge").pictures[0].path, "red"))
    # Its copy changes too, and nothing else.
    before, after = (raster.render(x, *picture.size) for x in (picture, changed))
    (file := tmp_path / "red.svg").write_bytes(INKSCAPE.read_bytes().replace(b"#2e8b57", b"red"))
    np.testing.assert_allclose(after, drawn(file), atol=1e-6)
    assert np.abs(before - after).max() > 0.5
    with pytest.raises(KeyError, match="swoosh"):
        picture.find("swosh")
    ag.save_scene(tmp_path / "scene.npz", picture)
    assert jax.tree.structure(ag.load_scene(tmp_path / "scene.npz")) == jax.tree.structure(picture)


def test_different_files_share_compiled_code(compilations):
    drawn(svg('<path d="M0 0h9v9z"/>'))
    group = '<g opacity=".5" transform="scale(2)"><circle r="9" fill-rule="evenodd"/></g>'
    pictures = [raster.load_svg(svg(group * count)) for count in (1, 30, 300)]
    with compilations() as seen:
        for picture in pictures:
            raster.render(picture, *picture.size)
    assert not seen


def test_the_command_line_draws_a_file(tmp_path, capsys):
    (file := tmp_path / "FLAG.SVG").write_text(
        svg('<rect width="20" height="30" fill="red"/><script/>').read()
    )
    arguments = ["render", str(file), "-o", str(tmp_path / "flag.png")]
    assert main([*arguments, "--size", "80x60"]) == 0
    np.testing.assert_allclose(ag.load(tmp_path / "flag.png").sum((0, 1)), (2400, 0, 0, 2400))
    assert capsys.readouterr().err.count("a script") == 1
    assert main([*arguments, "--strict"]) == 1


@pytest.mark.parametrize("again", ["", "M1 2.5H7", "m0 0zM7 2.5H1 M1 2.5H7"])
def test_a_thin_line_that_a_path_repeats_is_no_darker(again):
    text = f"""<svg width="8" height="8"><path d="M1 2.5H7 {again} M1 5.5H7" fill="none"
        stroke="black" stroke-width="0.25"/></svg>"""
    image = raster.render(raster.load_svg(io.StringIO(text)), 8, 8)
    np.testing.assert_allclose(image[2::3, 1:7, 3], 0.25, atol=1e-5)
