"""What can be checked without a kernel. `make notebooks` executes them."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)


@each_notebook
def test_a_notebook_is_stored_without_outputs(file):
    notebook = json.loads(file.read_bytes())
    assert "widgets" not in notebook["metadata"]
    for cell in notebook["cells"]:
        held = [key for key in ("outputs", "execution_count", "attachments") if cell.get(key)]
        assert not held, f"clear it: jupyter nbconvert --clear-output --inplace {file}"


@each_notebook
def test_a_notebook_links_to_files_that_exist(file):
    cells = json.loads(file.read_bytes())["cells"]
    prose = "".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    for link in re.findall(r"\]\(([^):#]+)[)#]", prose):
        assert (file.parent / link).exists(), link


def test_the_tutorials_page_lists_every_notebook():
    page = (ROOT / "docs" / "tutorials.md").read_text(encoding="utf-8")
    assert NOTEBOOKS
    assert set(re.findall(r"\w+\.ipynb", page)) == {file.name for file in NOTEBOOKS}
