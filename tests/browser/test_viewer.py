"""Pages, in a browser, against `sdf.render`."""

import base64
import io
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import PIL.Image
import pytest

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._app.cli import main

SIZE = 64, 48
HOSTILE = '</title></script><script>window.ran = 1</script><img src=x onerror="window.ran=1">&"{é}'
LENS = sdf.Camera.perspective((1, 2, 5), (0, 0.2, 0), 0.6)


def toy(radius=0.5, color="#ff6633"):
    ball = sdf.sphere(radius).translate((0.7, 0.5, 0.2)).paint(color)
    return sdf.box((1, 0.6, 0.8)).rotate(0.5, (0, 1, 0)) | ball


def on_floor(shape, floor="white", **options):
    ground = sdf.plane().paint(floor).translate((0, -0.6, 0))
    return sdf.Scene(shape | ground, camera=LENS, **options)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page or a file. Afterwards, none may have had an error or asked for a resource."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: line.type == "error" and faults.append(line.text))
    context.on("request", lambda x: x.url.endswith("page.html") or faults.append(x.url))

    def open_page(page, before=""):
        if page is not None:
            page.save(tmp_path / "page.html")
        tab = context.new_page()
        tab.set_default_timeout(240_000)
        tab.add_init_script(before)
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield open_page
    context.close()
    assert faults == []


def decoded(data):
    return np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGBA").convert("RGBa")) / 255


def picture(tab):
    tab.wait_for_selector("canvas[aria-busy=false], #message:not([hidden])")
    assert not tab.inner_text("#message")
    url = tab.evaluate("document.querySelector('canvas').toDataURL()")
    return decoded(base64.b64decode(url.partition(",")[2]))


def assert_shows(tab, scene, **options):
    """To within 8 bits, but for a few samples that fall the other side of an edge."""
    error = np.abs(picture(tab) - sdf.render(scene, *SIZE, samples=2, **options))
    assert error.mean() < 0.002
    assert (error.max(axis=-1) > 0.03).mean() < 0.003


def drag(tab, dx, dy):
    tab.mouse.move(30, 30)
    tab.mouse.down()
    tab.mouse.move(30 + dx, 30 + dy, steps=3)
    tab.mouse.up()


def copied(tab):
    tab.click("#copy")
    tab.get_by_text("Copied").wait_for()
    return eval(tab.evaluate("navigator.clipboard.readText()"), {"sdf": sdf})


def test_the_silhouette_is_the_renders(opened):
    found = picture(opened(sdf.view(toy(), *SIZE)))[..., 3]
    expected = sdf.render(toy(), *SIZE, samples=2)[..., 3]
    assert 0.1 < expected.mean() < 0.6
    assert (np.abs(found - expected) > 0.01).sum() <= 2


RICH = {
    "lamps": lambda: on_floor(
        toy().paint(sdf.Material("gold", roughness=0.6, metalness=1)),
        lights=[
            sdf.sun((-1, 2, 1), intensity=0.5, softness=0.1),
            sdf.spot_light((2, 3, 1), (0, 0, 0), "cyan", intensity=9),
            sdf.ambient(),
        ],
        occlusion=0.4,
        exposure=0.5,
        tone="filmic",
    ),
    "glass": lambda: on_floor(
        sdf.sphere(0.6).translate((0, 0.1, 0)).paint(sdf.Material(transmission=1)),
        ag.checker().translate((0, 0.5, 0)),
        lights=[sdf.sun((1, 2, 1)), sdf.sky(intensity=0.5)],
    ),
    "layers and fog": lambda: sdf.Scene(
        toy(color=(1, 0, 0, 0.5)), background="navy", media=sdf.fog(density=0.2, height=0.5)
    ),
    "arrays": lambda: sdf.Scene(
        sdf.voxels(toy(), resolution=32).paint(
            ag.triplanar(ag.bitmap(np.random.default_rng(0).random((4, 4, 3))))
        )
        | sdf.sphere(0.1).translate([(-1, y / 5, 0) for y in range(6)]).paint(np.eye(6, 3))
    ),
    "bumps and smoke": lambda: sdf.Scene(
        sdf.sphere(0.6).paint(sdf.Material(bump=ag.texture(lambda p: jnp.sin(20 * p[1])))),
        media=sdf.volume(ag.texture(lambda p: p[0] ** 2), emission="orange", steps=4),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RICH)
def test_the_picture_is_the_renders(opened, name):
    scene = RICH[name]()
    assert_shows(opened(sdf.view(scene, *SIZE, bounces=2)), scene, bounces=2)


CAMERAS = {
    "perspective": lambda: LENS,
    "from above": lambda: sdf.Camera.orthographic((0, 5, 0), (0, 0, 0), 3),
    "calibrated": lambda: sdf.Camera.from_matrices(
        [(80, 0, 28), (0, 70, 26), (0, 0, 1)],
        np.c_[np.eye(3), (0, 0, 5)],
        *SIZE,
        convention="opengl",
    ),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_the_copied_camera_gives_the_moved_picture(opened, name):
    scene = sdf.Scene(toy(), camera=CAMERAS[name]())
    tab = opened(sdf.view(scene, *SIZE))
    assert_shows(tab, scene)
    seen = [picture(tab)]
    for move in (
        lambda: drag(tab, 12, -8),
        lambda: tab.mouse.wheel(0, 100) or tab.wait_for_timeout(200),
        lambda: tab.press("canvas", "Shift+ArrowLeft"),
    ):
        move()
        seen.append(picture(tab))
        assert np.abs(seen[-1] - seen[-2]).mean() > 0.005
    assert seen[2][..., 3].sum() < seen[1][..., 3].sum()
    assert_shows(tab, sdf.Scene(toy(), camera=copied(tab)))
    tab.click("#reset")
    np.testing.assert_array_equal(picture(tab), seen[0])


def test_dragging_right_turns_the_scene_that_way(opened):
    tab = opened(sdf.view(sdf.Scene(toy(), camera=LENS), *SIZE))
    drag(tab, SIZE[1] // 4, 0)
    np.testing.assert_allclose(copied(tab).eye, LENS.orbit(-np.pi / 4).eye, atol=1e-4)


def touch(tab, *paths):
    """Each finger goes from its first place to its second, in pixels of the picture."""
    box, session = tab.locator("canvas").bounding_box(), tab.context.new_cdp_session(tab)
    starts, ends = np.swapaxes(paths, 0, 1) + (box["x"], box["y"])
    for kind, share in ("Start", 0), ("Move", 0.5), ("Move", 1), ("End", None):
        places = [] if share is None else (starts + share * (ends - starts)).tolist()
        points = [{"id": i, "x": x, "y": y} for i, (x, y) in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})


def seen_at(camera, point):
    """Where a camera like LENS shows a point, and in what direction it looks."""
    forward = np.subtract(camera.target, camera.eye)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 1, 0)) / np.hypot(forward[0], forward[2])
    x, y, z = np.stack([right, np.cross(forward, right), forward]) @ np.subtract(point, camera.eye)
    return np.divide(SIZE, 2) + np.array([x, y]) / z * SIZE[1] / 2 / np.tan(0.3), forward


def test_the_scene_follows_two_fingers_and_turns_with_one(opened):
    tab = opened(sdf.view(sdf.Scene(toy(), camera=LENS), *SIZE))
    # Two points as deep as the target.
    points = [np.add(LENS.target, np.multiply(k, (5, 0, -1))) for k in (-0.05, 0.2)]
    (a, forward), (b, _) = (seen_at(LENS, point) for point in points)
    for ends in (
        (a + (-9, 12), b + (-9, 12)),
        (a - (b - a) / 2, b),
        (a + (2, 5), (a + b) / 2 + (0, 5)),
    ):
        touch(tab, (a, ends[0]), (b, ends[1]))
        camera = copied(tab)
        for point, end in zip(points, ends, strict=True):
            place, direction = seen_at(camera, point)
            np.testing.assert_allclose(place, end, atol=0.05)
            np.testing.assert_allclose(direction, forward, atol=1e-4)
        tab.click("#reset")
    touch(tab, [(20, 20), (20 + SIZE[1] / 2, 20)])
    np.testing.assert_allclose(copied(tab).eye, LENS.orbit(-np.pi / 2).eye, atol=1e-4)


@pytest.mark.slow
def test_a_lost_context_comes_back_with_the_same_view(opened):
    # Voxels are in a texture, which must come back too.
    tab = opened(sdf.view(sdf.Scene(sdf.voxels(toy(), resolution=32), camera=LENS), *SIZE))
    drag(tab, 12, -8)
    before = picture(tab)

    def lose():
        tab.evaluate("""window.loser = document.querySelector("canvas").getContext("webgl2")
            .getExtension("WEBGL_lose_context"); loser.loseContext()""")
        assert "stopped this picture" in tab.get_by_role("alert").inner_text()

    for is_drawing in False, True, False:
        if is_drawing:
            tab.dispatch_event("#shadows", "change")
        lose()
        tab.evaluate("loser.restoreContext()")
        tab.wait_for_selector("canvas")
        np.testing.assert_array_equal(picture(tab), before)

    lose()  # and the browser never restores it
    tab.get_by_role("button", name="Try again").click()
    np.testing.assert_array_equal(picture(tab), before)
    drag(tab, -12, 8)
    assert np.abs(picture(tab) - before).mean() > 0.005


def test_controls_are_the_parameters_that_they_name(opened):
    def scene(radius, color, intensity):
        return on_floor(toy(radius, color), lights=sdf.sun((1, 2, 1), intensity=intensity))

    tab = opened(sdf.view(scene(0.5, "#ff6633", 1), *SIZE))
    tab.get_by_label("sphere radius").fill("0.9")  # far outside the boxes that it had
    tab.get_by_label("paint color", exact=True).fill("#2080ff")
    tab.get_by_label("sun intensity").fill("0.6")
    assert_shows(tab, scene(0.9, "#2080ff", 0.6))

    shadowed = picture(tab)
    tab.uncheck("#shadows")
    gained = (picture(tab) - shadowed)[..., :3]
    assert gained.min() > -0.01 and (gained.max(axis=-1) > 0.3).mean() > 0.01


def test_a_field_with_its_own_derivative_and_names(opened):
    norm = jax.custom_vjp(lambda p: jnp.sqrt(p @ p))
    norm.defvjp(lambda p: (norm(p), p / norm(p)), lambda normal, g: (g * normal,))

    def ball(point, radius, more):
        return norm(point - more["center"]) - radius

    def scene(radius):
        return sdf.Scene(sdf.custom(ball, radius, {"center": jnp.zeros(3)}), camera=LENS)

    tab = opened(sdf.view(scene(0.6), *SIZE))
    tab.get_by_label("ball radius").fill("1")
    assert tab.get_by_label("ball more center").count() == 3
    assert_shows(tab, scene(1.0))


def test_a_notebook_shows_it_and_its_text_stays_text(opened, tmp_path):
    def field(p, radius):
        return jnp.linalg.norm(p) - radius

    field.__name__ = HOSTILE
    page = sdf.view(sdf.custom(field, 0.8), *SIZE, title=HOSTILE)
    tab = opened(page)
    assert picture(tab)[24, 32, 3] == 1
    assert tab.title() == HOSTILE and tab.evaluate("window.ran") is None

    (tmp_path / "page.html").write_text('<meta charset="utf-8">' + page._repr_html_(), "utf-8")
    notebook = opened(None)
    np.testing.assert_array_equal(picture(notebook.frames[1]), picture(tab))
    assert notebook.get_attribute("iframe", "title") == HOSTILE


def test_a_browser_without_webgl2_gets_a_message(opened):
    tab = opened(sdf.view(sdf.sphere()), "HTMLCanvasElement.prototype.getContext = () => null")
    assert "needs WebGL2" in tab.get_by_role("alert").inner_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "<b>&.svg",
            '<svg width="64" height="48"><circle cx="9" cy="20" r="15" fill="red"/></svg>',
        ),
        ("a.py", "from arraygfx.raster import *\nscene = fill(circle((9, 20), 15), 'red')"),
    ],
)
def test_a_2d_page_shows_its_svg(opened, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    arguments = [str(tmp_path / name), "-o", str(tmp_path / "page.html"), "--size", "64x48"]
    assert main(["view", *arguments]) == 0
    tab = opened(None)
    assert tab.title() == Path(name).stem
    assert tab.get_attribute("img", "src").startswith("data:image/svg+xml")
    tab.evaluate("document.querySelector('img').style.background = 'white'")
    expected = raster.render(raster.fill(raster.circle((9, 20), 15), "red"), *SIZE)
    found = decoded(tab.locator("img").screenshot())
    assert np.abs(found[..., :3] - ag.rgb(expected)).mean() < 0.003


def test_the_command_writes_a_live_page(opened, tmp_path):
    (tmp_path / "a.py").write_text(
        "from arraygfx import sdf\nscene = lambda t: sdf.torus(1 + t, .3)"
    )
    arguments = [str(tmp_path / "a.py"), "-o", str(tmp_path / "page.html"), "--size", "64x48"]
    assert main(["view", *arguments]) == 0
    assert_shows(opened(None), sdf.torus(1, 0.3))


def test_the_manuals_shadertoy_example_compiles(opened):
    manual = (Path(__file__).parents[2] / "docs" / "viewer.md").read_text(encoding="utf-8")
    shown, example = re.findall(r"```glsl\n(.*?)```", manual, re.S)
    assert shown == sdf.to_glsl(sdf.sphere(0.5).translate((1, 0, 0)))
    source = f"""#version 300 es
        precision highp float; uniform vec3 iResolution; out vec4 result;
        {sdf.to_glsl(toy())}{example} void main() {{ mainImage(result, gl_FragCoord.xy); }}"""
    compiles = """source => {
        const gl = document.createElement("canvas").getContext("webgl2");
        const shader = gl.createShader(gl.FRAGMENT_SHADER);
        gl.shaderSource(shader, source); gl.compileShader(shader);
        return gl.getShaderInfoLog(shader) || gl.getShaderParameter(shader, gl.COMPILE_STATUS) }"""
    assert opened(sdf.view(sdf.sphere(), 8, 8)).evaluate(compiles, source) is True
