import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = "raster paints svg sdf shapes light layers textures noise meshes animation"
EXAMPLES = [
    pytest.param(code, id=f"{page}-{i}")
    for page in ["README.md", *(f"docs/{name}.md" for name in PAGES.split())]
    for i, code in enumerate(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_draws_something(code, tmp_path, monkeypatch):
    import arraygfx as ag

    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    image = names["image"] if "image" in names else ag.load(next(tmp_path.glob("*.png")))
    assert image.std(axis=(0, 1)).max() > 0.05
