"""What was written for release 0.1.0, or saved by it, still works."""

import functools
import json
import pickle
import re
import zipfile

import equinox as eqx
import jax
import pytest
from release import record, scenes

import arraygfx as ag

each_scene = pytest.mark.parametrize("make", scenes.ALL)


def recorded(name):
    return json.loads((record.SAVED / f"{name}.json").read_text())


@functools.cache
def built(make):
    return make()


def opened(fit):
    return {name: getattr(fit, name) for name in ("params", "losses", "stopped", "state")}


def comparable(tree):
    """With a `Fit`, which is no pytree, opened up; and in NumPy, which compiles nothing."""
    return jax.device_get(jax.tree.map(lambda x: opened(x) if isinstance(x, ag.Fit) else x, tree))


@pytest.mark.parametrize("kind", ["type", "function"])
def test_the_files_hold_all_that_the_release_could_save(kind):
    held = set()
    for make in scenes.ALL:
        with zipfile.ZipFile(record.SAVED / f"{make.__name__}.npz") as archive:
            held.update(re.findall(f'"{kind}": "(.*?)"', archive.read("scene.json").decode()))
    assert not set(recorded("names")[kind]) - held


@each_scene
def test_a_saved_scene_equals_the_same_scene_built_today(make):
    loaded = ag.load_scene(record.SAVED / f"{make.__name__}.npz", functions=scenes.FUNCTIONS)
    loaded, today = comparable(loaded), comparable(built(make))
    assert jax.tree.structure(loaded) == jax.tree.structure(today)
    assert eqx.tree_equal(loaded, today, typematch=True)


@pytest.mark.parametrize("make", record.PICKLED)
def test_a_pickle_finds_its_classes(make):
    loaded = pickle.loads((record.SAVED / f"{make.__name__}.pickle").read_bytes())
    assert eqx.tree_equal(comparable(loaded), comparable(built(make)), typematch=True)


@each_scene
def test_leaves_keep_their_paths_shapes_and_order(make):
    assert record.leaves(built(make)) == recorded("leaves")[make.__name__]


@each_scene
def test_objects_keep_their_attributes(make):
    assert not set(recorded("attributes")[make.__name__]) - set(record.attributes(built(make)))


def extends(new, old):
    """Whether every call that suits the `old` parameters means the same to the `new`."""

    def positional(parameters):
        return [name for name, kind, *_ in parameters if "POSITIONAL" in kind]

    names = {name for name, *_ in old}
    added = [parameter for parameter in new if parameter[0] not in names]
    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(any(now[: len(then)] == then for now in new) for then in old)
        and all(default or kind.startswith("VAR") for _, kind, *default in added)
    )


def test_signatures_extend_those_of_the_release():
    then, now = recorded("signatures"), record.signatures()
    assert not set(then) - set(now)
    assert not {
        name: now[name]
        for name, old in then.items()
        if old is not None and (now[name] is None or not extends(now[name], old))
    }


def test_the_command_line_keeps_its_options():
    then, now = recorded("flags"), record.flags()
    assert {flag: now.get(flag) for flag in then} == then
    commands = {flag.rsplit(" ", 1)[0] for flag in then}
    assert not [
        flag
        for flag, (*_, required) in now.items()
        if required and flag not in then and flag.rsplit(" ", 1)[0] in commands
    ]
