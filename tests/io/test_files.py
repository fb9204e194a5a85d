import base64
import io
import os
import re
import struct
import tempfile
import warnings
import zlib

import jax
import numpy as np
import PIL.Image
import PIL.ImageCms
import png
import pytest

import arraygfx as ag
from arraygfx import raster

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def premultiplied(straight):
    return np.concatenate([straight[..., :3] * straight[..., 3:], straight[..., 3:]], axis=-1)


def read_png(file):
    reader = png.Reader(bytes=file.read_bytes())
    reader.preamble()
    reader.sbit = None  # significant bits are advice, which viewers ignore
    width, height, rows, about = reader.asRGBA()
    return np.array([list(row) for row in rows]).reshape(height, width, 4) / (
        2 ** about["bitdepth"] - 1
    )


def read_netpbm(file):
    data, gap = file.read_bytes(), rb"(?:\s|#[^\n]*\n)+"
    kind = int(data[1:2])
    header = re.match(
        rb"P\d" + (gap + rb"(\d+)") * (2 if kind in (1, 4) else 3) + rb"(?:#[^\n]*)?\s", data
    )
    (width, height, top), body = [*map(int, header.groups()), 1][:3], data[header.end() :]
    if kind <= 3:
        values = np.array(
            re.findall(rb"\d" if kind == 1 else rb"\d+", re.sub(rb"#.*", b"", body)), int
        )
    elif kind == 4:
        values = np.unpackbits(np.frombuffer(body, "u1").reshape(height, -1), axis=1)[
            :, :width
        ].ravel()
    else:
        values = np.frombuffer(body, ">u2" if top > 255 else "u1")
    values = (
        values[: width * height * (3 if kind in (3, 6) else 1)].reshape(height, width, -1) / top
    )
    return np.broadcast_to(1 - values if kind in (1, 4) else values, (height, width, 3))


def test_pngsuite(data):
    files = sorted((data / "pngsuite").glob("*.png"))
    assert len(files) == 161
    for file in files:
        np.testing.assert_allclose(
            ag.load(file), premultiplied(read_png(file)), atol=1e-6, err_msg=file.name
        )


def test_netpbm_samples(data):
    files = sorted((data / "netpbm").glob("*.p?m"))
    assert len(files) == 9
    for file in files:
        np.testing.assert_allclose(
            ag.rgb(ag.load(file)), read_netpbm(file), atol=1e-6, err_msg=file.name
        )


@pytest.fixture
def straight():
    return np.random.default_rng(0).integers(1, 256, (5, 41, 4)) / 255


def test_a_png_holds_straight_alpha(tmp_path, straight):
    ag.save(tmp_path / "a.PNG", premultiplied(straight))
    np.testing.assert_allclose(read_png(tmp_path / "a.PNG"), straight)


@pytest.mark.parametrize(
    ("name", "plain", "magic"),
    [
        ("a.ppm", False, b"P6"),
        ("a.ppm", True, b"P3"),
        ("a.pgm", False, b"P5"),
        ("a.pgm", True, b"P2"),
    ],
)
def test_netpbm_is_written_on_the_background(tmp_path, straight, name, plain, magic):
    file = tmp_path / name
    ag.save(file, premultiplied(straight), plain=plain, background="blue")
    expected = straight[..., :3] * straight[..., 3:] + (1 - straight[..., 3:]) * [0, 0, 1]
    if name.endswith("pgm"):
        expected = np.repeat(expected @ [[0.2126], [0.7152], [0.0722]], 3, axis=-1)
    assert file.read_bytes().startswith(magic)
    assert not plain or max(map(len, file.read_bytes().splitlines())) <= 70
    np.testing.assert_allclose(read_netpbm(file), expected, atol=0.501 / 255)
    np.testing.assert_allclose(ag.load(file)[..., :3], read_netpbm(file), atol=1e-6)


def test_grey_rgb_and_bytes_are_saved_opaque(tmp_path):
    for image in np.full((2, 3), 0.2), np.full((2, 3, 3), 0.2), np.full((2, 3, 3), 51, np.uint8):
        ag.save(tmp_path / "a.png", image)
        np.testing.assert_allclose(
            ag.load(tmp_path / "a.png"), np.full((2, 3, 4), [0.2, 0.2, 0.2, 1]), atol=1e-6
        )


@pytest.mark.parametrize(
    ("mode", "name"), [("RGB", "a.jpg"), ("L", "a.jpg"), ("CMYK", "a.jpg"), ("RGBA", "a.png")]
)
@pytest.mark.parametrize(
    ("tag", "upright"),
    [
        (0, lambda a: a),  # which is not allowed, but common
        (1, lambda a: a),
        (2, np.fliplr),
        (3, lambda a: np.rot90(a, 2)),
        (4, np.flipud),
        (5, np.transpose),
        (6, lambda a: np.rot90(a, -1)),
        (7, lambda a: np.rot90(a, 2).T),
        (8, np.rot90),
    ],
)
def test_a_photograph_is_turned_upright(tmp_path, mode, name, tag, upright):
    grey = np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((16, 16))).astype(np.uint8)
    exif = PIL.Image.Exif()
    exif[0x0112] = tag
    PIL.Image.fromarray(grey).convert(mode).save(tmp_path / name, exif=exif, quality=100)
    np.testing.assert_allclose(ag.load(tmp_path / name)[..., 1], upright(grey) / 255, atol=0.02)


def test_damaged_exif_does_not_lose_the_picture(tmp_path):
    exif = PIL.Image.Exif()
    exif.update({0x0112: 6, 0x010F: "a maker of cameras", 0x011A: 72.0, 0x8769: {0x9003: "today"}})
    whole, rng = exif.tobytes(), np.random.default_rng(0)
    damaged = [whole[:end] for end in range(7, len(whole), 3)]
    damaged += [whole[:i] + rng.bytes(2) + whole[i + 2 :] for i in range(6, len(whole), 2)]
    for tags in damaged:
        PIL.Image.new("L", (3, 2), 51).save(tmp_path / "a.jpg", exif=tags, dpi=(72, 72))
        with warnings.catch_warnings(record=True, action="always") as said:
            image = ag.load(tmp_path / "a.jpg")
        assert np.allclose(image, (0.2, 0.2, 0.2, 1))
        if tags[:8] != whole[:8] or len(tags) < 30:  # the orientation cannot be found
            assert "EXIF is damaged" in str(said[0].message)
        elif tags[:40] == whole[:40] and len(tags) == len(whole):
            assert image.shape == (3, 2, 4)


def fixed(*numbers):
    return struct.pack(f">{len(numbers)}i", *(round(x * 65536) for x in numbers))


def icc(space, tags, connection=b"XYZ "):
    """A version 2 profile, as ICC.1 lays it out."""
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, (kind, contents) in tags.items():
        table += name + struct.pack(">II", start + len(body), 8 + len(contents))
        body += kind + bytes(4) + contents + bytes(-len(contents) % 4)
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + b"scnr" + space + connection
    header = (header.ljust(36, b"\0") + b"acsp").ljust(68, b"\0") + fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def gamma(power):
    return b"curv", struct.pack(">IH", 1, round(256 * power))


D50 = 0.9642, 1, 0.8249
# Red, green and blue in XYZ, adapted to D50.
ADOBE = [(0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)]
SRGB = [(0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410)]
ADOBE_GAMMA = 563 / 256
ADOBE_RGB = icc(
    b"RGB ",
    {c + b"XYZ": (b"XYZ ", fixed(*xyz)) for c, xyz in zip((b"r", b"g", b"b"), ADOBE, strict=True)}
    | {c + b"TRC": gamma(ADOBE_GAMMA) for c in (b"r", b"g", b"b")},
)
LINEAR_GRAY = icc(b"GRAY", {b"kTRC": gamma(1)})


def as_srgb(linear):
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def from_adobe(color):
    return as_srgb(np.asarray(color) ** ADOBE_GAMMA @ ADOBE @ np.linalg.inv(SRGB))


def write_png(file, levels, profile):
    height, width, channels = levels.shape
    options = {"greyscale": channels < 3, "alpha": channels % 2 == 0}
    data = io.BytesIO()
    writer = png.Writer(width, height, bitdepth=8 * levels.itemsize, **options)
    writer.write(data, levels.reshape(height, -1).tolist())
    header, *rest = png.Reader(bytes=data.getvalue()).chunks()
    with open(file, "wb") as stream:
        png.write_chunks(stream, [header, (b"iCCP", b"a\0\0" + zlib.compress(profile)), *rest])


@pytest.mark.parametrize(("kind", "tolerance"), [(np.uint8, 1 / 255), (np.uint16, 0.002)])
@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize(
    ("channels", "profile", "converted"),
    [
        (3, ADOBE_RGB, from_adobe),
        (1, LINEAR_GRAY, as_srgb),
        (1, ADOBE_RGB, lambda x: as_srgb(x**ADOBE_GAMMA)),
    ],
    ids=["Adobe RGB", "linear grey", "grey with an RGB profile"],
)
def test_a_pngs_profile_is_applied(
    tmp_path, kind, tolerance, has_alpha, channels, profile, converted
):
    top = np.iinfo(kind).max
    levels = np.random.default_rng(0).integers(0, top, (9, 7, channels + has_alpha), kind)
    write_png(tmp_path / "a.png", levels, profile)
    expected = np.ones((9, 7, 4))
    expected[..., :3] = converted(levels[..., :channels] / top)
    expected[..., 3] = levels[..., -1] / top if has_alpha else 1
    np.testing.assert_allclose(ag.load(tmp_path / "a.png"), premultiplied(expected), atol=tolerance)


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "RGB"), ("PNG", "P"), ("WEBP", "RGB")])
def test_a_profile_is_applied_within_an_svg_too(tmp_path, kind, mode):
    picture = PIL.Image.new("RGB", (8, 8), (59, 200, 60)).quantize().convert(mode)
    picture.save(tmp_path / "a", kind, icc_profile=ADOBE_RGB, quality=100, lossless=True)
    stored = np.array(PIL.Image.open(tmp_path / "a").convert("RGB")) / 255
    address = (
        f"data:image/{kind};base64," + base64.b64encode((tmp_path / "a").read_bytes()).decode()
    )
    (tmp_path / "a.svg").write_text(f'<svg width="8" height="8"><image href="{address}"/></svg>')
    leaves = jax.tree.leaves(raster.load_svg(tmp_path / "a.svg"))
    images = [x for x in leaves if np.shape(x) == (8, 8, 4)]
    images += [ag.load(tmp_path / "a")] if kind != "WEBP" else []
    assert len(images) == 1 + (kind != "WEBP")
    for image in images:
        np.testing.assert_allclose(image[..., :3], from_adobe(stored), atol=1 / 255)


def test_a_cmyk_jpeg_takes_its_inks_from_its_profile(tmp_path):
    # A press whose cyan prints a grey of L* = 40, and on which only that and black print.
    corners = [(0 if k else 102 if c else 255, 128, 128) for c, _, _, k in np.ndindex(2, 2, 2, 2)]
    ramp = bytes(range(256))
    table = bytes([4, 3, 2, 0]) + fixed(*np.eye(3).ravel())
    table += 4 * ramp + bytes(np.ravel(corners).tolist()) + 3 * ramp
    profile = icc(b"CMYK", {b"A2B0": (b"mft1", table)}, b"Lab ")
    PIL.Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / "a.jpg", icc_profile=profile)
    gray = as_srgb(((40 + 16) / 116) ** 3)
    np.testing.assert_allclose(ag.load(tmp_path / "a.jpg")[..., :3], gray, atol=0.01)


def test_an_srgb_profile_changes_nothing(tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8)
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    write_png(tmp_path / "a.png", levels, profile)
    np.testing.assert_allclose(ag.load(tmp_path / "a.png")[..., :3], levels / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("profile", [b"junk", ADOBE_RGB[:200], LINEAR_GRAY], ids=len)
def test_a_profile_that_cannot_be_used_is_reported(tmp_path, name, profile):
    PIL.Image.new("RGB", (8, 8), (255, 0, 0)).save(tmp_path / name, icc_profile=profile)
    with pytest.warns(UserWarning, match="profile is damaged, or is not for RGB"):
        assert np.allclose(ag.load(tmp_path / name), (1, 0, 0, 1), atol=0.01)


WRITERS = {
    "png": lambda folder, image: ag.save(folder / "a.png", image),
    "pgm": lambda folder, image: ag.save(folder / "a.pgm", image),
    "gif": lambda folder, image: ag.save_animation(folder / "a.gif", [image, image]),
    "mp4": lambda folder, image: ag.save_animation(folder / "a.mp4", [image, image]),
    "show": lambda folder, image: ag.show(image),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_an_image_out_of_255_is_reported_once(tmp_path, monkeypatch, writer):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ramp = np.linspace(0, 255, 60).reshape(4, 5, 3)
    for image in ramp, ramp.astype(int), np.pad(ramp[..., 0], 9), np.full((2, 2, 4), (0, 0, 0, 99)):
        with warnings.catch_warnings(record=True, action="default") as said:
            WRITERS[writer](tmp_path, image)
        (warning,) = [x for x in said if x.category is UserWarning]
        assert "divide it by 255" in str(warning.message) and warning.filename == __file__


@pytest.mark.parametrize("writer", ["png", "gif"])
def test_a_highlight_far_above_white_is_clipped_and_reported(tmp_path, writer):
    with pytest.warns(UserWarning, match=r"clips to 1.*\.exr"):
        WRITERS[writer](tmp_path, np.pad([[50.0]], 2, constant_values=0.5))
    with PIL.Image.open(tmp_path / f"a.{writer}") as file:
        assert file.convert("RGB").getpixel((2, 2)) == (255, 255, 255)


def test_overshoot_and_an_endless_background_are_not_reported(tmp_path):
    for spot, rest in (0.5, np.inf), (1.3, 1.3):
        ag.save(tmp_path / "a.png", np.pad([[float(spot)]], 2, constant_values=rest))


def test_a_jpeg_is_written_on_the_background(tmp_path):
    ag.save(tmp_path / "a.jpg", np.full((8, 8, 4), (0.5, 0, 0, 0.5)), background="blue")
    with PIL.Image.open(tmp_path / "a.jpg") as file:
        assert file.format == "JPEG"
        np.testing.assert_allclose(file.getpixel((4, 4)), (128, 0, 128), atol=3)


@pytest.mark.parametrize("name", ["a.png", "a.ppm", "a.pgm", "a.jpg"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.95])
def test_a_file_cut_short_is_named(tmp_path, name, share):
    file = tmp_path / name
    PIL.Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40), np.uint8)).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(ValueError, match=name):
        ag.load(file)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    ag.save(tmp_path / "a.png", np.zeros((1, 1)))
    small = (tmp_path / "a.png").read_bytes()
    (tmp_path / "a.png").write_bytes(small[:16] + struct.pack(">II", 30000, 30000) + small[24:])
    (tmp_path / "a.ppm").write_bytes(b"P6 30000 30000 255 ")
    for name in "a.png", "a.ppm":
        with pytest.raises(ValueError, match="limit"):
            ag.load(tmp_path / name)


def test_a_failed_save_leaves_the_file_as_it_was(tmp_path, monkeypatch):
    file = tmp_path / "a.png"
    file.write_bytes(b"before")
    for image, words in (
        (np.zeros((2, 2, 5)), "shape"),
        (np.zeros((0, 2)), "empty"),
        (np.full((2, 2), np.nan), "NaN"),
    ):
        with pytest.raises(ValueError, match=words):
            ag.save(file, image)
    with pytest.raises(ValueError, match=r"a\.bmp"):
        ag.save(tmp_path / "a.bmp", np.zeros((2, 2)))

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"a\.png"):
        ag.save(file, np.zeros((2, 2)))
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_bytes() == b"before"
