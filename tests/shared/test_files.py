import os
import re
import struct

import numpy as np
import PIL.Image
import png
import pytest

import arraygfx as ag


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


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(
    ("tag", "upright"),
    [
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
def test_a_jpeg_is_turned_upright(tmp_path, mode, tag, upright):
    grey = np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((16, 16))).astype(np.uint8)
    exif = PIL.Image.Exif()
    exif[0x0112] = tag
    PIL.Image.fromarray(grey).convert(mode).save(tmp_path / "a.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(ag.load(tmp_path / "a.jpg")[..., 1], upright(grey) / 255, atol=0.02)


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
