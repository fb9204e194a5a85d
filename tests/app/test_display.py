import base64
import io
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import lxml.etree
import lxml.html
import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._app import fit_display

HOSTILE = '<script>alert("$x$")</script>'


def pixels(png):
    return np.asarray(PIL.Image.open(io.BytesIO(png)).convert("RGBA"))


def embedded(html, kind="png"):
    sources = lxml.html.fromstring(html).xpath("//img/@src")
    return [base64.b64decode(x.split(",")[1]) for x in sources if f"image/{kind}" in x]


def frames_of(png):
    frames = PIL.ImageSequence.Iterator(PIL.Image.open(io.BytesIO(png)))
    return [(np.asarray(x.convert("RGBA")), x.info["duration"]) for x in frames]


def square(side):
    return raster.fill(raster.rect(0, 0, side, side), "red")


def test_importing_starts_no_back_end_and_no_slow_package():
    code = (
        "import sys; from arraygfx import *; from jax._src import xla_bridge as bridge; "
        "assert not bridge.backends_are_initialized(); "
        "assert not {'IPython', 'ipywidgets', 'matplotlib', 'scipy.ndimage', 'scipy.sparse'} "
        "& set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_repr_gives_the_tree_and_its_numbers():
    shape = sdf.sphere(0.5).translate((1, 2, 3)) - sdf.sphere(np.ones(9))
    assert repr(shape) == (
        "Difference(Translate(Sphere(radius=0.5), offset=(1, 2, 3)), Sphere(radius=float32[9]))"
    )


def test_a_repr_is_short_however_wide_or_deep_the_object():
    deep = leaf = square(1)
    for _ in range(2000):
        deep = raster.group(deep, deep)
    nested = [1.0]
    for _ in range(100):
        nested = [nested, {"key" * 100: nested}]
    wide = raster.group(*[leaf] * 5000)
    assert "4997 more" in repr(wide)
    for thing in deep, wide, ag.Fit(nested, np.ones(10**6)):
        assert len(repr(thing)) < 250 and "\n" not in repr(thing)


def test_what_cannot_be_drawn_falls_back_to_its_repr(outputs):
    def traced(radius):
        shape = sdf.sphere(radius)
        assert repr(shape) == "Sphere(radius=traced float32[])" and shape._repr_png_() is None
        with pytest.raises(TypeError, match="not traced"):
            ag.show(jnp.full((2, 2), radius))

    jax.eval_shape(traced, 1.0)
    assert sdf.sphere(np.nan)._repr_png_() is None
    assert jax.tree.map(lambda _: "frozen", sdf.sphere())._repr_png_() is None
    ag.show(sdf.sphere(np.nan))
    assert "Sphere(radius=nan)" in outputs[0][0]["text/html"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: sdf.sphere(1e9),
        lambda: sdf.Scene(sdf.sphere(1e-3)),
        lambda: square(1e9).translate((-3e9, 0)),
        lambda: raster.Svg((square(1e9),)).shapes()[0],
        pytest.param(lambda: raster.circle((500, 500), 0.5), marks=pytest.mark.slow),
    ],
)
def test_a_preview_frames_an_object_of_any_size(make):
    alpha = pixels(make()._repr_png_())[..., 3]
    assert max(alpha.shape) == 256 and (alpha > 0).mean() > 0.1
    assert not alpha[[0, -1]].any() and not alpha[:, [0, -1]].any()


@pytest.mark.slow
def test_each_of_many_materials_has_a_ball():
    image = pixels(sdf.Material([[1, 0, 0], [0, 1, 0], [0, 0, 1]])._repr_png_()).astype(int)
    for channel in range(3):
        assert (2 * image[..., channel] - image[..., :3].sum(axis=-1) > 50).mean() > 0.02


def test_an_endless_shape_has_a_small_preview():
    image = pixels(sdf.plane()._repr_png_())
    assert image.shape == (192, 256, 4) and image[-1, :, 3].all()


def test_a_profile_is_shown_with_y_up():
    image = pixels(sdf.polygon([(40, 0), (60, 0), (50, 20)])._repr_png_()).astype(int)
    widths = (image[..., 2] > image[..., 0] + 30).sum(axis=1)
    assert 0 < widths[:128].sum() < widths[128:].sum()


@pytest.mark.slow
def test_a_texture_is_shown_where_it_changes():
    ramp = ag.linear_gradient((100, 0), (300, 0), ["black", "white"]).translate((1000, 0))
    np.testing.assert_allclose(pixels(ramp._repr_png_())[9, :, 0], np.arange(256), atol=1)


@pytest.mark.slow
def test_a_large_bitmap_keeps_its_proportions():
    image = pixels(ag.bitmap(np.tile(np.linspace(0, 1, 4096), (512, 1)))._repr_png_())
    assert image.shape == (32, 256, 4)
    np.testing.assert_allclose(image[9, :, 0], np.arange(256), atol=2)


def test_layers_are_shown_flattened():
    color = jnp.broadcast_to(jnp.array([[0.5, 0, 0, 0.5], [0, 0, 1, 1]]), (4, 8, 2, 4))
    layers = sdf.Layers(jnp.ones((4, 8, 2)), color, jnp.ones((4, 8)))
    assert (pixels(layers._repr_png_()) == (128, 0, 128, 255)).all()


def test_one_image_is_a_png_with_straight_alpha_and_visible_nan(outputs):
    assert ag.show([[[0.5, 0, 0, 0.5], [np.nan, 0, 0, 1]]], zoom=3) is None
    image = pixels(outputs[0][0]["image/png"])
    assert image.shape == (3, 6, 4)
    assert (image[:, :3] == (255, 0, 0, 128)).all() and (image[:, 3:] == (255, 0, 255, 255)).all()


@pytest.mark.parametrize(
    "given, shown", [((8, 16), (128, 256)), ((300, 200), (300, 200)), ((2, 4096), (1, 1024))]
)
def test_the_default_zoom_enlarges_the_small_and_shrinks_the_huge(outputs, given, shown):
    ag.show(np.ones(given, bool))
    assert pixels(outputs[0][0]["image/png"]).shape[:2] == shown


def test_batches_and_lists_are_laid_out_in_order_with_labels_as_text(outputs):
    gray = np.arange(6)[:, None, None] / 255 * np.ones((6, 5, 5))
    batch = np.stack([gray[:2]] * 3, axis=-1)
    labels = [HOSTILE, 1, 2, 3, 4, 5]
    ag.show(batch, gray[2:4], [gray[4], (gray[5, ..., None],)], labels=labels, columns=2)
    html = outputs[0][0]["text/html"]
    assert [pixels(png)[0, 0, 0] for png in embedded(html)] == list(range(6))
    page = lxml.html.fromstring(html)
    assert not page.xpath("//script") and page.text_content() == HOSTILE + "12345"
    assert page.xpath("//img/@alt")[0] == HOSTILE and "repeat(2," in html


def test_an_animation_keeps_its_frames_and_their_rate(outputs):
    frames = np.arange(3)[:, None, None] / 255 * np.ones((3, 5, 5))
    ag.show(frames, fps=10)
    ag.show(*frames, fps=10)
    for (bundle,) in outputs:
        played = [(image[0, 0, 0], time) for image, time in frames_of(bundle["image/png"])]
        assert played == [(0, 100), (1, 100), (2, 100)]


def test_the_frames_of_an_animation_share_a_view(outputs):
    ag.show([square(1), square(2)], fps=2)
    small, large = (image[..., 3].sum() for image, _ in frames_of(outputs[0][0]["image/png"]))
    assert large / small == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    "images, options, message",
    [
        ([], {}, "at least one"),
        ([[]], {}, "at least one"),
        (["a.png"], {}, "got str"),
        ([np.ones(5)], {}, r"got shape \(5,\)"),
        ([np.ones((5, 5, 2))], {}, r"got shape \(5, 5, 2\)"),
        ([np.eye(2)], {"labels": ["a", "b"]}, "labels must be one for each of 1"),
        ([np.eye(2)], {"columns": 0}, "columns"),
        ([np.eye(2)], {"zoom": 1e6}, "too large"),
        ([np.eye(2)], {"zoom": np.inf}, "zoom"),
        ([np.eye(2)], {"fps": 1e6}, "fps"),
        ([np.eye(2), np.ones((2, 5))], {"fps": 1}, "one size"),
        ([np.eye(2), np.eye(4)], {"fps": 1}, "one size"),
    ],
)
def test_show_refuses(outputs, images, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ag.show(*images, **options)
    assert not outputs


def test_outside_a_notebook_show_names_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ag.show(np.eye(2), zoom=1)
    ag.show(np.eye(2), labels="naïve")
    (png,), (page,) = tmp_path.glob("*.png"), tmp_path.glob("*.html")
    np.testing.assert_array_equal(ag.load(png)[..., 0], np.eye(2))
    assert "naïve" in page.read_text("utf-8")
    printed = capsys.readouterr().out
    assert str(png) in printed and str(page) in printed


def descend(**options):
    def picture(x):
        return jnp.full((2, 2), x)

    return ag.fit(lambda x: (x - 1) ** 2, 0.0, **{"steps": 50, "picture": picture} | options)


def test_a_fit_updates_one_output_when_it_is_due(outputs, monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(fit_display, "time", clock)
    result = descend(callback=lambda step, *_: setattr(clock, "now", step // 20))
    (states,) = outputs
    assert [int(state["text/plain"].split()[1]) for state in states] == [0, 20, 40, 50]
    shown = [pixels(*embedded(state["text/html"]))[0, 0, 0] for state in states]
    assert shown == sorted(set(shown)) and shown[-1] == round(255 * float(result.params))
    assert result._repr_html_() == states[-1]["text/html"]
    assert not capsys.readouterr().err


def test_a_quiet_fit_shows_only_its_result_and_can_be_saved(outputs, tmp_path):
    result = descend(progress=False)
    assert not outputs and len(embedded(result._repr_html_())) == 1
    ag.save_scene(tmp_path / "fit.npz", result)
    loaded = ag.load_scene(tmp_path / "fit.npz")
    assert repr(loaded) == repr(result)
    assert embedded(loaded._repr_html_(), "svg") == embedded(result._repr_html_(), "svg") != []


def test_an_interrupted_fit_says_so(outputs):
    def interrupt(*_):
        raise KeyboardInterrupt

    descend(callback=interrupt, every=7)
    assert outputs[0][-1]["text/plain"].startswith("step 7 of 50")
    assert "interrupted" in outputs[0][-1]["text/html"]


def test_a_picture_costs_nothing_outside_a_notebook():
    descend(picture=lambda _: pytest.fail("it was drawn"), progress=False)


@pytest.mark.parametrize("level", [1.0, -5.0])
def test_a_long_loss_curve_is_small_and_keeps_a_spike(level):
    losses = np.full(100_000, level)
    losses[50_001] = 9
    (svg,) = embedded(ag.Fit(0.0, losses)._repr_html_(), "svg")
    points = lxml.etree.fromstring(svg).find("{*}polyline").get("points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    assert len(svg) < 5000 and (y < y.max()).sum() == 1
    assert x[y.argmin()] == pytest.approx((x[0] + x[-1]) / 2, abs=2)


@pytest.fixture
def sliders(outputs, monkeypatch):
    """Calls `interact`, and gives its sliders and then its image."""
    widgets = pytest.importorskip("ipywidgets")
    boxes, box = [], widgets.VBox
    monkeypatch.setattr(widgets, "VBox", lambda children: boxes.append(children) or box(children))

    def start(function, /, **ranges):
        ag.interact(function, **ranges)
        return boxes[-1]

    return start


def test_sliders_redraw_without_compiling(sliders, compilations):
    def swatch(red, function):
        return jnp.stack([red, function, 0 * red])[None, None]

    red, green, screen = sliders(swatch, red=(0, 1), function=(0, 1, 0))
    assert tuple(pixels(screen.value)[0, 0]) == (128, 0, 0, 255)
    with compilations() as seen:
        red.value, green.value = 1, 0.2
    assert tuple(pixels(screen.value)[0, 0]) == (255, 51, 0, 255) and not seen


def test_an_object_under_a_slider_has_a_fixed_view_and_may_be_a_closure(sliders, compilations):
    def ball(size):
        bounds = size * jnp.array([[-1.0] * 3, [1.0] * 3])
        return sdf.custom(lambda p: jnp.linalg.norm(p) - size, bounds=bounds)

    size, screen = sliders(ball, size=(1, 2, 1))
    small = pixels(screen.value)[..., 3]
    with compilations() as seen:
        size.value = 2
    large = pixels(screen.value)[..., 3]
    assert not seen and large.sum() / small.sum() == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("span", [1, (1,), (1, 0), (0, 1, 2), (0, np.inf), (0, np.nan), "ab"])
def test_a_bad_range_is_named(sliders, span):
    with pytest.raises((TypeError, ValueError), match="gain must be"):
        sliders(lambda gain: jnp.full((2, 2), gain), gain=span)


def test_a_function_that_cannot_be_compiled_is_explained(sliders):
    with pytest.raises(TypeError, match="must work under jit"):
        sliders(lambda x: np.eye(2) if x > 0 else np.ones((2, 2)), x=(0, 1))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r'pip install "arraygfx\[notebooks\]"'):
        ag.interact(lambda x: x, x=(0, 1))


def test_in_a_real_kernel():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    sources = [
        "import jax.numpy as jnp, arraygfx as ag\nag.sdf.Layers.empty(4, 4)",
        "ag.sdf.sphere(jnp.nan)",
        "ag.show(jnp.eye(2))\nprint('after')",
        "flat = lambda x: jnp.full((2, 2), x)\n"
        "result = ag.fit(lambda x: (x - 1) ** 2, 0.0, steps=30, picture=flat)",
        "result",
        "ag.interact(flat, x=(0, 1))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.execute(notebook, kernel_name="python3", timeout=120)
    (layers,), (nan,), (shown, after), (live,), (result,), (widget,) = (
        cell.outputs for cell in notebook.cells
    )
    assert "image/png" in layers.data and nan.data == {"text/plain": "Sphere(radius=nan)"}
    assert pixels(base64.b64decode(shown.data["image/png"]))[0, 0, 0] == 255
    assert after.text == "after\n"
    assert "step 30 of 30" in live.data["text/html"]
    assert result.data["text/html"] == live.data["text/html"]
    models = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    box = models[widget.data["application/vnd.jupyter.widget-view+json"]["model_id"]]
    assert box["model_name"] == "VBoxModel" and len(box["state"]["children"]) == 2
    assert "image/png" in widget.data
