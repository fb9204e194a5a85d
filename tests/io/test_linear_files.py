"""EXR and Radiance HDR files, against Mitsuba's reader and writer."""

import sys

import numpy as np
import OpenEXR
import pytest

import arraygfx as ag
from arraygfx import sdf

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LIGHT = np.exp(np.random.default_rng(0).normal(0, 2, (20, 30, 4))).astype(np.float32)
LIGHT[..., 3] = np.linspace(0, 1, 30)
GRAY = np.ascontiguousarray(LIGHT[..., 0])


@pytest.fixture
def mi():
    mitsuba = pytest.importorskip("mitsuba")
    mitsuba.set_variant("scalar_rgb")
    return mitsuba


def write_exr(file, channels, **header):
    OpenEXR.File({"type": OpenEXR.scanlineimage} | header, channels).write(str(file))
    return file


def test_exr_keeps_every_bit(tmp_path, mi):
    image = LIGHT.copy()
    image[0, 0, :3] = -3, np.inf, 1e-30
    ag.save(tmp_path / "a.EXR", image[::-1])
    np.testing.assert_array_equal(mi.Bitmap(str(tmp_path / "a.EXR")), image[::-1])
    np.testing.assert_array_equal(ag.load(tmp_path / "a.EXR"), image[::-1])


@pytest.mark.parametrize("width", [3, 30])  # a short row is not run-length encoded
def test_hdr_keeps_one_percent_of_the_brightest_channel(tmp_path, mi, width):
    light, ours, theirs = LIGHT[:, :width, :3].copy(), tmp_path / "a.hdr", tmp_path / "b.hdr"
    ag.save(ours, light)
    mi.Bitmap(light).write(str(theirs))
    for found in np.array(mi.Bitmap(str(ours))), np.asarray(ag.load(theirs))[..., :3]:
        assert (np.abs(found - light) < 0.01 * light.max(-1, keepdims=True)).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("channels", [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]], ids=str)
def test_mitsubas_exr_files_load(tmp_path, mi, dtype, channels):
    mi.Bitmap(np.ascontiguousarray(LIGHT[..., channels], dtype)).write(str(tmp_path / "a.exr"))
    expected = LIGHT.astype(dtype)[..., [0, 1, 2, 3] if 1 in channels else [0, 0, 0, 3]]
    expected[..., 3] = expected[..., 3] if 3 in channels else 1
    np.testing.assert_array_equal(ag.load(tmp_path / "a.exr"), expected)


@pytest.mark.parametrize("name", "NO RLE ZIPS ZIP PIZ PXR24 B44 B44A DWAA DWAB".split())
def test_each_compression_loads(tmp_path, name):
    ramp = np.linspace(2, 3, 64 * 64 * 3, dtype=np.float16).reshape(64, 64, 3)
    kind = getattr(OpenEXR, f"{name}_COMPRESSION")
    file = write_exr(tmp_path / "a.exr", {"RGB": ramp}, compression=kind)
    np.testing.assert_allclose(ag.load(file)[..., :3], ramp, rtol=0.02)


def test_tiles_a_named_layer_and_a_lone_channel_load(tmp_path):
    tiles = {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}
    for names, header in ("RGB", tiles), ([f"View.Combined.{x}" for x in "RGB"], {}), ("Z", {}):
        file = write_exr(tmp_path / "a.exr", dict.fromkeys(names, GRAY), **header)
        np.testing.assert_array_equal(ag.load(file)[..., 1], GRAY)


def test_what_an_exr_file_holds_besides_is_reported(tmp_path):
    aces = 0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767
    window = np.array([0, 0], np.int32), np.array([99, 99], np.int32)
    for names, header, words in (
        ("RGBZ", {}, "not read: Z"),
        ("RGB", {"chromaticities": aces}, "primaries"),
        ("RGB", {"displayWindow": window}, "display window"),
    ):
        with pytest.warns(UserWarning, match=words):
            ag.load(write_exr(tmp_path / "a.exr", dict.fromkeys(names, GRAY), **header))
    parts = [OpenEXR.Part({}, {"Y": GRAY + i}, f"part {i}") for i in range(2)]
    OpenEXR.File(parts).write(str(tmp_path / "a.exr"))
    with pytest.warns(UserWarning, match="first of .* 2 parts"):
        np.testing.assert_array_equal(ag.load(tmp_path / "a.exr")[..., 0], GRAY)
    with pytest.raises(ValueError, match="got U, V"):
        ag.load(write_exr(tmp_path / "a.exr", dict.fromkeys("UV", GRAY)))


def test_what_hdr_cannot_hold_is_reported(tmp_path):
    file, glass = tmp_path / "a.hdr", [[(4, 2, 0, 0.5)]]
    with pytest.warns(UserWarning, match="alpha"):
        ag.save(file, glass)
    np.testing.assert_array_equal(ag.load(file), [[(4.5, 2.5, 0.5, 1)]])
    ag.save(file, glass, background=(0, 0, 0.7354))  # half of white's light
    np.testing.assert_array_equal(ag.load(file), [[(4, 2, 0.25, 1)]])
    with pytest.warns(UserWarning, match="negative or infinite"):
        ag.save(file, [[-1, np.inf]])
    np.testing.assert_allclose(ag.load(file)[0, :, 0], [0, 1.7e38], rtol=0.01)


@pytest.mark.parametrize("name", ["a.exr", "a.hdr"])
def test_nan_and_files_cut_short_are_refused(tmp_path, name):
    file = tmp_path / name
    ag.save(file, GRAY)
    with pytest.raises(ValueError, match="NaN"):
        ag.save(file, GRAY * np.nan)
    whole = file.read_bytes()
    for length in 4, 30, len(whole) // 2, len(whole) - 1:
        file.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{name}.*damaged"):
            ag.load(file)


def test_headers_are_checked_before_pixels_are_read(tmp_path):
    ag.save(tmp_path / "a.exr", GRAY)
    corners = (np.array(x, "<i4").tobytes() for x in ([0, 0, 29, 19], [0, 0, 40000, 19]))
    for data, words in (
        ((tmp_path / "a.exr").read_bytes().replace(*corners), "limit"),
        (b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 30000 +X 30000\n", "limit"),
        (b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n+Y 1 +X 1\n\x80\x80\x80\x80", "order"),
        (b"#?RADIANCE\nFORMAT=32-bit_rle_xyze\n\n-Y 1 +X 1\n\x80\x80\x80\x80", "XYZ"),
    ):
        (tmp_path / "b").write_bytes(data)
        with pytest.raises(ValueError, match=words):
            ag.load(tmp_path / "b")


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, tmp_path):
    file = write_exr(tmp_path / "a.exr", {"Y": GRAY})
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    for call in lambda: ag.load(file), lambda: ag.save(file, GRAY):
        with pytest.raises(ImportError, match=r"pip install .arraygfx\[exr\]"):
            call()


def test_an_environment_takes_a_files_encoding(tmp_path):
    for name, value, light in ("a.exr", 50, 50), ("a.hdr", 48, 48), ("a.png", 0.2, 0.0331):
        ag.save(tmp_path / name, np.full((2, 4), value))
        np.testing.assert_allclose(sdf.environment(tmp_path / name)._radiance()[0], light, 1e-3)
    assert sdf.environment(str(tmp_path / "a.png"), linear=True).linear
    with pytest.warns(UserWarning, match="linear=True"):
        assert not sdf.environment(ag.load(tmp_path / "a.exr")).linear
    ag.save(tmp_path / "a.exr", [[-1, 7, np.inf]])
    with pytest.warns(UserWarning, match="not finite"):
        np.testing.assert_array_equal(sdf.environment(tmp_path / "a.exr").image[0, :, 0], [0, 7, 7])
