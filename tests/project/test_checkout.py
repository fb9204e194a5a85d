import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import arraygfx as ag

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))

# An editable install's finder would supply what the copy lacks, so only the usual ones are kept.
SCRIPT = """
import sys
sys.meta_path[:] = [x for x in sys.meta_path if "frozen_importlib" in x.__module__]
from arraygfx import raster, sdf
print(raster.__file__, sdf.__file__, sep="\\n")
"""


def test_a_clone_whose_links_are_text_files_imports_its_own_renderers(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__", "sdf", "raster")
    for name in "arraygfx", "raster", "sdf":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=skipped)
    for name in "raster", "sdf":
        (tmp_path / "arraygfx" / name).write_text(f"../{name}")
    found = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    folders = [Path(line).resolve().parent for line in found.splitlines()]
    assert folders == [tmp_path / "raster", tmp_path / "sdf"]


def test_a_wheel_gets_every_package():
    settings = PROJECT["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert set(settings["packages"]) == found


def test_the_version_is_the_projects():
    assert ag.__version__ == PROJECT["project"]["version"]
