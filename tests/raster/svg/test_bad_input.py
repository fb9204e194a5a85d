import gzip
import io
import random

import numpy as np
import pytest
from PIL import Image
from svg_oracle import SAMPLES, drawn, mutated, svg

from arraygfx import raster

BOX = '<rect width="20" height="10"/>'


def doubling(element, count=40):
    return "".join(element.format(i=i, before=i - 1) for i in range(1, count))


def test_broken_xml_names_the_file_and_the_line(tmp_path):
    (file := tmp_path / "torn.svg").write_text("\n<svg>\n<g>\n</svg>")
    with pytest.raises(ValueError, match=r"torn\.svg.*line 4"):
        raster.load_svg(file)
    for data, cause in {
        b"": "XML",
        b"<html/>": "not svg",
        gzip.compress(b"<svg/>")[:-9]: "gzip",
    }.items():
        with pytest.raises(ValueError, match=cause):
            raster.load_svg(io.BytesIO(data))


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("<g>" * 5000 + "</g>" * 5000, "nesting"),
        ("<g/>" * 300_000, "elements"),
        (
            '<g id="g0"/>'
            + doubling('<g id="g{i}"><use href="#g{before}"/><use href="#g{before}"/></g>'),
            "elements",
        ),
        ('<g id="g0"/>' + doubling('<use id="g{i}" href="#g{before}"/>', 500), "nesting"),
        (
            doubling('<mask id="m{i}"><g mask="url(#m{before})">' + BOX + "</g></mask>", 900)
            + f'<g mask="url(#m899)">{BOX}</g>',
            "nesting",
        ),
        (
            doubling(
                '<marker id="m{i}"><path d="M0 0h1v1h1v1" marker-mid="url(#m{before})"/></marker>'
            )
            + '<path d="M0 0h1v1" marker-mid="url(#m39)"/>',
            "shapes",
        ),
        (f'<g filter="blur(1px)">{BOX}</g>' * 1100, "blurs"),
        (f"<style>x {'g ' * 40}{{fill:red}}</style>" + "<g>" * 99 + "</g>" * 99, "steps"),
        (
            '<path d="M0 9h190" stroke="red" stroke-width="400" stroke-dasharray="6"/>' * 900,
            "dashes",
        ),
        (f"<text>{'a' * 200_000}</text>", "characters of text"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_past_a_limit_is_refused(body, limit):
    with pytest.raises(ValueError, match=f"limit of .* {limit}"):
        raster.load_svg(svg(body))


def test_bombs_and_huge_canvases_are_refused():
    entities = '<!ENTITY e0 "ha">' + doubling('<!ENTITY e{i} "&e{before};&e{before};">')
    with pytest.raises(ValueError, match="entit"):
        raster.load_svg(io.StringIO(f"<!DOCTYPE svg [{entities}]><svg><desc>&e39;</desc></svg>"))
    with pytest.raises(ValueError, match="bytes"):
        raster.load_svg(io.BytesIO(gzip.compress(b" " * (80 << 20), 1)))
    with pytest.raises(ValueError, match="smaller width"):
        raster.load_svg(svg("", 'width="1e30" height="9"'))
    assert raster.load_svg(svg("", 'width="1e6" height="1e6"'), 50).size == (50, 50)


def test_cycles_are_cut():
    uses = doubling('<use href="#k{i}"/>', 9)
    knot = "".join(f'<g id="k{i}">{uses}</g>' for i in range(1, 9))
    others = f"""<clipPath id="c" clip-path="url(#c)">{BOX}</clipPath>
        <linearGradient id="a" href="#b"/><linearGradient id="b" href="#a"><stop/></linearGradient>
        <g clip-path="url(#c)" fill="url(#a)"><rect width="99" height="99"/></g>"""
    assert drawn(svg(knot + others))[..., 3].sum() == pytest.approx(200)


@pytest.mark.filterwarnings("ignore:float32 cannot hold")
def test_absurd_numbers_give_a_picture():
    body = """<circle r="1e30" transform="scale(1e30)"/>
        <path d="M0 0H1e30V1e300H0z" fill="red"/><path d="M0 9A1e-300 1e300 0 0 0 9 9"/>
        <path d="M0 5H1e30" stroke="blue" stroke-dasharray="1e-9"/>"""
    image = drawn(svg(body))
    assert np.isfinite(image).all()
    np.testing.assert_allclose(image[20, 20], (1, 0, 0, 1))


def test_no_file_outside_its_folder_is_opened(tmp_path):
    (folder := tmp_path / "site").mkdir()
    Image.new("RGB", (4, 4)).save(private := tmp_path / "private.png")
    (folder / "link.png").symlink_to(private)
    for address in ("../private.png", "%2e%2e/private.png", private, private.as_uri(), "link.png"):
        (file := folder / "page.svg").write_text(svg(f'<image href="{address}"/>').read())
        with pytest.raises(ValueError, match="outside"):
            raster.load_svg(file, strict=True)
        assert raster.load_svg(file, strict=True, folder=tmp_path).pictures
    with pytest.raises(ValueError, match="network"):
        raster.load_svg(svg('<image href="https://example.invalid/a.png"/>'), strict=True)
    (tmp_path / "shape.xml").write_text(BOX)
    file.write_text(
        f'<!DOCTYPE svg [<!ENTITY x SYSTEM "{tmp_path}/shape.xml">]>' + svg("&x;").read()
    )
    with pytest.raises(ValueError, match="XML"):
        raster.load_svg(file)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.stem)
def test_a_mutated_file_loads_or_is_refused(file):
    rng, loaded = random.Random(0), 0
    for _ in range(250):
        try:
            loaded += bool(raster.load_svg(io.StringIO(mutated(file.read_text("utf-8"), rng))).size)
        except ValueError as error:
            assert str(error).startswith("cannot load")
    assert loaded > 50
