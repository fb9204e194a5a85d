"""Maps of many small paths, loaded and drawn beside resvg: `python benchmarks/maps.py`."""

import io
import math
import time

import numpy as np
import resvg_py

from arraygfx import raster

SIDE = 256
COUNTS = (5_000, 50_000)
REPEATS = 3


def triangles(count):
    """The corners and colours of `count` triangles of a jittered grid that covers the canvas."""
    rng = np.random.default_rng(0)
    rows = round(math.sqrt(count / 2))
    columns = math.ceil(count / 2 / rows)
    grid = np.stack(np.meshgrid(np.arange(columns + 1.0), np.arange(rows + 1.0)), -1)
    grid[1:-1, 1:-1] += rng.uniform(-0.3, 0.3, (rows - 1, columns - 1, 2))
    grid *= SIDE / columns, SIDE / rows
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    corners = np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 2)[:count]
    return zip(corners.round(2), rng.integers(1 << 24, size=count), strict=True)


def plain(count):
    """A `path` for each triangle, with a `fill` of its own."""
    path = '<path d="M{} {}L{} {}L{} {}Z" fill="#{:06x}"/>'
    return _svg(path.format(*corners.ravel(), color) for corners, color in triangles(count))


def exported(count):
    """The same as an editor writes it: ids, styles, borders, relative commands and groups."""
    path = (
        '<path id="p{}" style="fill:#{:06x};stroke:#fff;stroke-width:.1" d="m{},{} {},{} {},{}z"/>'
    )
    paths = [
        path.format(i, color, *np.diff(corners, axis=0, prepend=0).round(2).ravel())
        for i, (corners, color) in enumerate(triangles(count))
    ]
    return _svg(f'<g id="g{i}">{"".join(paths[i : i + 50])}</g>' for i in range(0, count, 50))


def _svg(elements):
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{SIDE}" height="{SIDE}">'
    return f"{head}{''.join(elements)}</svg>"


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def seconds(text):
    """The times to load, to draw, and for resvg to do both."""
    picture, loading = timed(raster.load_svg, io.StringIO(text))
    _, drawing = timed(lambda: raster.render(picture, SIDE, SIDE).block_until_ready())
    return loading, drawing, timed(lambda: resvg_py.svg_to_bytes(svg_string=text))[1]


def main():
    print("| Map | Load | Draw | resvg | Ours over resvg's |\n|---|---|---|---|---|")
    for make in (plain, exported):
        for count in COUNTS:
            seconds(make(count - 1))  # compiles; a map of its own, so that no layout is cached
            runs = [seconds(make(count + i)) for i in range(REPEATS)]
            load, draw, resvg = np.median(runs, axis=0)
            times = f"{load:.2f} s | {draw:.2f} s | {resvg:.2f} s | {(load + draw) / resvg:.1f}"
            print(f"| {make.__name__}, {count:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
