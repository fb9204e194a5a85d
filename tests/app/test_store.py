import inspect
import io
import json
import zipfile

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx._app.store import MAX_DEPTH
from arraygfx._app.stored_fields import MIGRATIONS, current_version
from arraygfx._base.registry import TYPES
from arraygfx.raster._filters import graph, lighting, spatial, step
from arraygfx.raster._pictures.picture import Effect, Painted
from arraygfx.sdf._shapes.shape import Parameters


@pytest.fixture
def file(tmp_path):
    return tmp_path / "scene.npz"


def field(point, net, radius):
    return jnp.linalg.norm(point) - radius + net(point)


def scene():
    solid = (sdf.sphere([1, 2]) & sdf.box(1).round(0.1).rotate(1, (0, 1, 0))) - sdf.torus(1, 0.2)
    shape = sdf.union(solid.scale(2).translate((1, 0, 0)).paint("red"), sdf.plane(), smooth=0.1)
    camera = sdf.Camera.perspective((0, 1, 5), (0, 0, 0), 0.6)
    return sdf.Scene(shape, camera=camera, lights=[sdf.sun((1, 1, 1)), sdf.ambient()])


def picture():
    shape = raster.fill(raster.path("M0 0L4 0Q4 4 0 4Z M1 1C2 1 2 2 1 2"), "teal", rule="evenodd")
    moved = shape.translate((1, 2)).rotate(0.1).scale(2, center=(1, 1)).transform(np.eye(2, 3))
    return raster.group(shape, moved, opacity=0.5)


def decorated():
    stops, path = ["red", (0, 0, 1)], raster.circle((1, 2), 3)
    paints = (
        ag.linear_gradient(0, 1, stops).rotate(1),
        ag.radial_gradient(0, 1, stops, focus=0.1, offsets=(0, 0.5)),
        ag.conic_gradient(0, stops, spread="reflect"),
        ag.bitmap(np.eye(3), filter="nearest"),
        ag.texture(jnp.tanh, 2, 0.5),
    )
    lines = [raster.stroke(path, paint, dash=(1, 2), cap="round", blend="hue") for paint in paints]
    soft = raster.drop_shadow(raster.blur(lines[0], 1), 2, 3)
    return raster.group(*lines, clip=path, mask=soft, blend="screen", disjoint=True)


def cameras():
    calibrated = sdf.Camera.from_matrices(np.eye(3), np.eye(4), 8, 6, convention="opengl")
    return calibrated, sdf.Camera.orthographic((0, 0, 5), (0, 0, 0), 2)


def voxels():
    return sdf.voxels(np.arange(27).reshape(3, 3, 3), bounds=[[-1, -1, -1], [1, 2, 3]])


def world():
    drawing = raster.texture(picture(), 8, 8).rotate(1, (0, 1, 0))
    color = ag.over(ag.triplanar(drawing), ag.mask(ag.spherical(drawing), ag.checker(ag.wood())))
    material = sdf.Material(color, roughness=0.2, transmission=1, bump=ag.marble())
    text = sdf.profile(raster.circle(0, 1)).rotate(1).extrude(1).twist(1).repeat_around(3)
    return sdf.Scene(
        sdf.union(text.paint(material), sdf.icosahedron().repeat(4, count=2), chamfer=0.1),
        lights=[sdf.spot_light((0, 2, 0), (0, 0, 0), radius=0.1), sdf.environment(np.eye(3))],
        media=[sdf.fog(height=1), sdf.volume(ag.stripes(), emission="red")],
        tone="filmic",
    ), sdf.Layers.empty(2, 2)


def plain():
    return {"a": [1, 2.5, None, True, "text", -np.inf], "b": {3: (np.arange(3), jnp.ones(()) > 0)}}


@pytest.mark.parametrize("make", [scene, picture, decorated, cameras, voxels, world, plain])
def test_round_trip_is_exact(file, make):
    ag.save_scene(file, make())
    loaded = ag.load_scene(file)
    assert jax.tree.structure(loaded) == jax.tree.structure(make())
    assert eqx.tree_equal(loaded, make(), typematch=True)


def test_a_loaded_path_keeps_its_contours(file):
    ag.save_scene(file, raster.rect(0, 0, 2, 3))
    assert raster.coverage(ag.load_scene(file), 8, 8).sum() == pytest.approx(6)


def test_a_saved_fit_goes_on(file):
    first = ag.fit(lambda s: s.radius**2, sdf.sphere(1), steps=3, progress=False)
    ag.save_scene(file, first)
    second = ag.fit(lambda s: s.radius**2, ag.load_scene(file), steps=2, progress=False)
    np.testing.assert_array_equal(second.losses[:3], first.losses)
    assert second.losses[3] == pytest.approx(first.params.radius**2)


@pytest.mark.parametrize("activation", [jax.nn.relu, jax.nn.softplus, jax.nn.tanh])
def test_a_custom_shape_with_a_network(file, activation):
    net = eqx.nn.MLP(3, "scalar", 8, 2, activation, key=jax.random.key(0))
    shape = sdf.custom(field, net, 0.5)
    ag.save_scene(file, shape)
    loaded = ag.load_scene(file, functions={"field": field})
    assert eqx.tree_equal(loaded, shape)
    assert loaded.params[0](jnp.ones(3)) == net(jnp.ones(3))
    with pytest.raises(ValueError, match=r"functions=\{'field'"):
        ag.load_scene(file)


def test_a_lambda_needs_a_name(file):
    shape = sdf.custom(lambda p: p[1])
    with pytest.raises(ValueError, match="no name of its own"):
        ag.save_scene(file, shape)
    ag.save_scene(file, shape, functions={"floor": shape.function})
    assert ag.load_scene(file, functions={"floor": shape.function}).function is shape.function


def test_every_public_node_class_has_a_stored_name():
    def family(kind):
        return {kind}.union(*map(family, kind.__subclasses__()))

    bases = {sdf.Light, raster.Picture, ag.Texture, Painted, Parameters, Effect}
    bases |= {graph.Graph, step.Step, spatial.Aligned, lighting.Light, lighting.Lighting}
    missing = {
        kind
        for kind in family(eqx.Module)
        if kind.__module__.startswith("arraygfx.")
        and not kind.__name__.startswith("_")
        and not inspect.isabstract(kind)
        and kind not in bases
    } - set(TYPES.values())
    made_within_a_render = """Edges ExternalField Gain Identity Layered Polygonal PreparedSky
    RotationMatrix Sheared Stacked Substituted Table Textured Window Wound""".split()
    assert {kind.__name__ for kind in missing} == set(made_within_a_render)


@pytest.mark.parametrize(
    "value", [object(), np.array(["a"]), jax.random.key(0), eqx.nn.LayerNorm(2)], ids=type
)
def test_what_cannot_be_saved_leaves_the_old_file(file, value):
    ag.save_scene(file, 1)
    with pytest.raises(TypeError, match="tree"):
        ag.save_scene(file, [value])
    assert ag.load_scene(file) == 1
    assert list(file.parent.iterdir()) == [file]


def test_a_file_cut_short_is_refused(file):
    ag.save_scene(file, sdf.sphere(2))
    data = file.read_bytes()
    for length in range(0, len(data), 7):
        file.write_bytes(data[:length])
        with pytest.raises(ValueError, match="cut short"):
            ag.load_scene(file)


def test_a_changed_byte_is_refused_or_harmless(file):
    ag.save_scene(file, sdf.sphere(2))
    data = file.read_bytes()
    for at in range(len(data)):
        file.write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            assert ag.load_scene(file).radius == 2
        except ValueError as error:
            assert "cannot load" in str(error)


def write(file, **index):
    objects = io.BytesIO()
    np.save(objects, np.array([{}], object))
    with zipfile.ZipFile(file, "w") as archive:
        index = {"format": "arraygfx scene", "version": 1, "tree": None} | index
        archive.writestr("scene.json", json.dumps(index))
        archive.writestr("objects.npy", objects.getvalue())


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"version": current_version() + 1}, f"version {current_version() + 1}, is newer"),
        ({"version": 0}, "no version 0"),
        ({"format": "other"}, "not a saved scene"),
        ({"tree": {"type": "pathlib.Path", "fields": {}}}, "this version lacks"),
        ({"tree": {"type": "sdf.sphere", "fields": {}}}, "has fields"),
        ({"tree": {"type": "sdf.plane", "fields": {"tilt": 1}}}, "has fields.*upgrade"),
        ({"tree": {"type": "subtree", "fields": {"index": 0}}}, "damaged"),
        ({"tree": {"function": "math.sqrt"}}, "needs a function"),
        ({"tree": {"numpy": "objects"}}, "allow_pickle"),
        ({"tree": {"array": "absent"}}, "damaged"),
    ],
)
def test_a_foreign_file_is_refused_with_the_reason(file, index, message):
    write(file, **index)
    with pytest.raises(ValueError, match=message):
        ag.load_scene(file)


def test_the_documented_format_loads(file):
    write(file, tree={"tuple": [{"type": "sdf.plane", "fields": {}}, {"dict": [["a", 1]]}]})
    assert ag.load_scene(file) == (sdf.plane(), {"a": 1})


class Lamp(eqx.Module):
    power: float
    _lit: bool = eqx.field(static=True, default=True)
    tags: list = eqx.field(default_factory=list)


def test_a_new_field_takes_its_default(file, monkeypatch):
    monkeypatch.setitem(TYPES, "lamp", Lamp)
    write(file, tree={"type": "lamp", "fields": {"power": 2.0}})
    loaded = ag.load_scene(file)
    assert vars(loaded) == {"power": 2.0, "_lit": True, "tags": []}


def test_a_file_goes_through_each_migration_since_its_version(file, monkeypatch):
    now = current_version()
    later = [
        {"lamp": lambda fields: {"kilowatts": fields["watts"] / 1000}},
        {},
        {"lamp": lambda fields: {"power": fields["kilowatts"], "_lit": False}},
    ]
    monkeypatch.setitem(TYPES, "lamp", Lamp)
    monkeypatch.setattr("arraygfx._app.stored_fields.MIGRATIONS", MIGRATIONS + later)
    saved = {0: {"watts": 2000}, 1: {"kilowatts": 2.0}, 3: {"power": 2.0, "_lit": False}}
    for age, fields in saved.items():
        write(file, version=now + age, tree={"list": [{"type": "lamp", "fields": fields}]})
        assert ag.load_scene(file) == [Lamp(2.0, False)]
    ag.save_scene(file, 1)
    with zipfile.ZipFile(file) as archive:
        assert json.loads(archive.read("scene.json"))["version"] == now + 3


@pytest.mark.parametrize(
    ("make", "index", "shape", "message"),
    [
        (sdf.box, 0, (2,), r"size of its 'sdf.box' must have shape \[..., 3\], got \[2\]"),
        (voxels, 0, (3, 3), "values of its 'sdf.voxels'"),
        (lambda: sdf.torus([1, 2], 0.1), 1, (3,), "leading axes of its 'sdf.torus'"),
        (lambda: sdf.box().paint("red"), 1, (5,), r"\[..., 3\] or \[..., 4\]"),
        (lambda: raster.rect(0, 0, 1, 1), 0, (3, 2), r"\[..., 4, 2\], got \[3, 2\]"),
        (lambda: raster.stroke(raster.path("M0 0L1 1"), widths=(1, 2)), 2, (3,), "widths"),
        (lambda: ag.ramp(ag.stripes(), ["red", "blue"], offsets=(0, 1)), -1, (3,), "offsets"),
    ],
)
def test_an_array_of_the_wrong_shape_is_neither_loaded_nor_saved(file, make, index, shape, message):
    leaves, structure = jax.tree.flatten(make())
    ag.save_scene(file, make())
    with zipfile.ZipFile(file) as archive:
        text = archive.read("scene.json")
    leaves[index] = np.ones(shape, np.float32)
    np.savez(file, *leaves)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("scene.json", text)
    with pytest.raises(ValueError, match=f"cannot load .*{message}"):
        ag.load_scene(file)
    with pytest.raises(ValueError, match=message):
        ag.save_scene(file, jax.tree.unflatten(structure, leaves))


@pytest.mark.parametrize("make", [scene, decorated, world, lambda: sdf.torus([1, 2, 3], 0.1)])
def test_a_stack_of_scenes_and_a_tree_of_rates_are_saved(file, make):
    tree = make()
    for change in (lambda x: np.stack([x] * 5), lambda x: 0.5, jnp.sum, lambda x: None):
        ag.save_scene(file, jax.tree.map(change, tree))
        assert eqx.tree_equal(ag.load_scene(file), jax.tree.map(change, tree))


def test_a_chain_far_deeper_than_the_recursion_limit(file):
    # By unflattening, which is quick whatever the constructors do.
    shape = sdf.plane()
    rounding = jax.tree.structure(shape.round(1), lambda node: node is shape)
    for i in range(5000):
        shape = jax.tree.unflatten(rounding, [shape, i])
    ag.save_scene(file, [shape, "after"])
    shape, after = ag.load_scene(file)
    for i in reversed(range(5000)):
        assert shape.radius == i
        shape = shape.shape
    assert (shape, after) == (sdf.plane(), "after")


def test_the_limit_on_depth(file, monkeypatch):
    tree = ()
    for _ in range(MAX_DEPTH - 1):
        tree = (tree,)
    with pytest.raises(ValueError, match="at most 32,768 levels"):
        ag.save_scene(file, [tree])
    ag.save_scene(file, tree)
    assert len(ag.load_scene(file)) == 1
    monkeypatch.setattr("arraygfx._app.store.MAX_DEPTH", MAX_DEPTH - 1)
    with pytest.raises(ValueError, match="more than 32,767 levels"):
        ag.load_scene(file)


def test_json_too_deep_to_parse_is_refused(file):
    tree = '{"list": [' * 50_000 + "]}" * 50_000
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "scene.json", f'{{"format": "arraygfx scene", "version": 1, "tree": {tree}}}'
        )
    with pytest.raises(ValueError, match="nested too deeply"):
        ag.load_scene(file)


def test_a_list_that_holds_itself_is_refused(file):
    loop = []
    loop += [loop, loop]
    with pytest.raises(ValueError, match="holds itself"):
        ag.save_scene(file, loop)


def test_a_traced_scene_is_refused(file):
    with pytest.raises(TypeError, match="not traced"):
        jax.eval_shape(lambda radius: ag.save_scene(file, sdf.sphere(radius)), 1.0)
