"""The manual's examples run, and it leaves nothing public out."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import arraygfx as ag
from arraygfx._core.blend import BLENDS
from arraygfx.raster import _coverage
from arraygfx.sdf import _sphere_trace
from notebooks import catalog

ROOT = Path(__file__).parents[2]
PAGES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S))
}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    whole = "\n".join(PAGES[page])
    if "import torch" in whole:
        pytest.importorskip("torch")
    if "use_all_cores" in whole:  # which must come before any other JAX call
        subprocess.run([sys.executable, "-c", whole], cwd=tmp_path, check=True)
        return
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in PAGES[page]:
        exec(code, names)
        for image in [names.get("image"), *map(ag.load, tmp_path.glob("*.png"))]:
            assert image is None or image.std(axis=(0, 1)).max() > 0.05


def test_the_readmes_definitions_are_the_sources():
    source = "".join(inspect.getsource(x) for x in (_sphere_trace, _coverage))
    blocks = re.findall(r"```py\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)
    lines = [line.strip() for line in "".join(blocks).splitlines()]
    bodies = [line for line in lines if line and not line.startswith(("def ", "..."))]
    assert len(bodies) >= 10 and [line for line in bodies if line not in source] == []


@pytest.mark.parametrize("page", ["architecture.md", "extending.md"])
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(
        r"`([\w/]+(?:\.pyi?|/))`", (ROOT / "docs" / page).read_text(encoding="utf-8")
    )
    folders = "arraygfx", "sdf", "raster", "tests", "notebooks"
    paths = [ROOT / x for x in folders] + [y for x in folders for y in (ROOT / x).rglob("*")]
    found = [path.as_posix() for path in paths]
    assert (
        named
        and [x for x in named if not any(y.endswith(f"/{x.rstrip('/')}") for y in found)] == []
    )


def test_everything_public_has_a_docstring():
    modules = ag, ag.sdf, ag.raster, ag.raster.filters, ag.noise, ag.curves
    public = [getattr(module, name) for module in modules for name in module.__all__]
    methods = [
        member
        for kind in filter(inspect.isclass, public)
        for name, member in inspect.getmembers(kind)
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    ]
    assert [thing for thing in public + methods if not thing.__doc__] == []


def test_the_catalog_has_every_shape_operator_and_compositor():
    def gives_a_shape(function):
        returned = inspect.isfunction(function) and function.__annotations__.get("return")
        return getattr(returned, "__name__", returned) in ("Shape", "Profile", "Voxels")

    owners = ag.sdf, ag.sdf.Shape, ag.sdf.Profile
    names = {
        name for x in owners for name, _ in inspect.getmembers(x, gives_a_shape) if name[0] != "_"
    }
    shown = set(re.findall(r"\w+", " ".join([*catalog.solids(), *catalog.operators()])))
    assert len(names) > 40
    giving_voxels = {"from_mesh", "load_mesh", "reconstruct", "visual_hull"}
    assert names - shown == giving_voxels
    assert set(catalog.BLENDS) == set(BLENDS)
