"""SVG files and scene scripts, from bytes to pixels."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scenes

from arraygfx import raster

HEAD = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 512 512">'


def seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def draw(file, width):
    picture = raster.load_svg(file, width)
    raster.render(picture, *picture.size).block_until_ready()


def tiger_command():
    """The whole process: with nothing compiled, and then again."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "arraygfx", "render", scenes.TIGER, "--size", "1024x1024"]
        command += ["-o", Path(folder, "tiger.png")]
        env = os.environ | {"JAX_COMPILATION_CACHE_DIR": folder}
        return [seconds(lambda: subprocess.run(command, env=env, check=True)) for _ in range(2)]


def gallery():
    """Each script's name, and the seconds and resources of its process, with nothing compiled."""
    env = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0"}
    for script in sorted(Path(__file__).parents[1].glob("notebooks/gallery/*.py")):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "arraygfx", "render", script, "--samples", "2"]
            start = time.perf_counter()
            process = subprocess.Popen([*command, "-o", Path(folder, "out.png")], env=env)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, f"{script} failed"
            yield script.stem, time.perf_counter() - start, usage


def icon(rng):
    """A few to a few hundred blobs. Some icons have strokes, gradients, clips or groups."""
    paths = scenes.blob_fills(int(2 ** rng.uniform(1, 8)))
    options = 'stroke="black"', 'fill="url(#g)"', 'clip-path="url(#c)"', 'opacity=".5"'
    own = [option for option in options if rng.random() < 0.3]
    defs = '<linearGradient id="g"><stop/><stop offset="1" stop-color="red"/></linearGradient>'
    defs += '<clipPath id="c"><circle cx="256" cy="256" r="200"/></clipPath>'
    shapes = (f'<path d="{data}" {" ".join(own[: i % 5])}/>' for i, (data, _) in enumerate(paths))
    return f"{HEAD}{defs}{''.join(shapes)}</svg>"


def icons(count):
    rng = np.random.default_rng(0)
    return _all([icon(rng) for _ in range(count)], 400) / count


def many_paths(count):
    points, colors = scenes.blob_numbers(count)
    shapes = (
        '<path d="M{} {}C{}z" fill="#{:02x}{:02x}{:02x}"/>'.format(
            *blob[0], " ".join(map(str, np.roll(blob, -1, 0).ravel())), *color[:3]
        )
        for blob, color in zip(points.round(2), np.uint8(255 * colors), strict=True)
    )
    return _all([f"{HEAD}{''.join(shapes)}</svg>"], 1024)


def _all(texts, width):
    with tempfile.TemporaryDirectory() as folder:
        file, total = Path(folder, "file.svg"), 0
        for text in texts:
            file.write_text(text)
            total += seconds(lambda: draw(file, width))
        return total
