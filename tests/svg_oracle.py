"""resvg, as the reference for what a file looks like."""

import io
import re
from pathlib import Path

import numpy as np
import resvg_py
from PIL import Image

from arraygfx import raster

SAMPLES = sorted((Path(__file__).parent / "raster/svg/samples").glob("*.svg"))


def by_resvg(file, width=None, **options):
    data = resvg_py.svg_to_bytes(svg_path=str(file), width=width, dpi=96, **options)
    colors = np.asarray(Image.open(io.BytesIO(bytes(data))).convert("RGBA")) / 255
    return np.dstack([colors[..., :3] * colors[..., 3:], colors[..., 3]])


def drawn(file, width=None, **options):
    picture = raster.load_svg(file, width, **options)
    return np.asarray(raster.render(picture, *picture.size))


def assert_matches(image, reference):
    """resvg takes 4 x 4 samples, so a pixel on an edge may be a quarter off."""
    error = np.abs(image - reference).max(-1)
    assert (error > 0.3).mean() < 0.002
    assert error.mean() < 0.012


def svg(body, attributes='width="40" height="30"'):
    return io.StringIO(f'<svg xmlns="http://www.w3.org/2000/svg" {attributes}>{body}</svg>')


def mutated(text, rng):
    odd = [
        "",
        "0",
        "-1",
        "1e30",
        "-1e999",
        "1e-40",
        "nan",
        "50%",
        "none",
        "inherit",
        "url(#",
        "(",
        "é",
        "1 2 3",
        "auto",
    ]
    for _ in range(rng.randint(1, 4)):
        pattern = rng.choice(
            [
                r"-?[\d.]+",
                r'(?<==")[^"]*',
                r"(?<=[a-z]:)[^;\"/]+",
                r"(?<= )[\w:-]+(?==)",
                r"(?<=#)\w+",
            ]
        )
        found = list(re.finditer(pattern, text)) or list(re.finditer(r"\w+", text))
        match = rng.choice(found)
        text = (
            text[: match.start()]
            + rng.choice([rng.choice(odd), rng.choice(found)[0]])
            + text[match.end() :]
        )
    return text if rng.random() < 0.95 else text[: rng.randrange(len(text))]
