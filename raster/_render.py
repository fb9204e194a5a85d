"""Pictures to images, and paths to coverage."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, floats, image_size, instance, is_traced, positive
from arraygfx._color import Color, one_rgba
from arraygfx._image import Image, shrink
from arraygfx._mesh import in_bands, mesh_for
from arraygfx._path import Path
from arraygfx.raster._cells import TILE
from arraygfx.raster._derivative import rasterize
from arraygfx.raster._flatten import segment_counts, vertex_weights, vertices
from arraygfx.raster._layers import Drawing, Structure, Tables, lower, place
from arraygfx.raster._picture import Picture, fill

_CLEAR = (0, 0, 0, 0)


def render(
    picture: Picture,
    width: int,
    height: int,
    *,
    background: Color = None,
    samples: int = 1,
    tolerance: Numbers = 0.1,
    view: Numbers = None,
    mesh: Mesh | None = None,
) -> Image:
    """Draw `picture` as an image, with each shape's exact coverage of each pixel.

    Args:
        background: a colour, or None for transparent.
        samples: draws this many times larger, and averages. Edges are smooth without it; it
            reduces the error where two edges share a pixel.
        tolerance: how far, in pixels, a flattened curve may stray.
        view: the window `(x0, y0, x1, y1)` in the drawing's units. `(x0, y0)` lands at the top
            left, so `y0 > y1` puts y upwards. By default a unit is a pixel.
        mesh: devices to share the image among, in bands of rows.
    """
    instance(picture, "picture", Picture, "a picture, such as fill(path)")
    size = image_size(width, height, samples)
    background = one_rgba(_CLEAR if background is None else background, "background")
    options = _view(view, size), positive(tolerance, "tolerance"), background
    given = *lower(picture), *options
    return _draw(*given, size=size, samples=int(samples), channels=4, mesh=mesh_for(mesh, given))


def coverage(
    path: Path,
    width: int,
    height: int,
    *,
    rule: str = "nonzero",
    tolerance: Numbers = 0.1,
    view: Numbers = None,
    mesh: Mesh | None = None,
) -> Float[Array, "*paths height width"]:
    """The part of each pixel that is inside `path`. Leading axes give a mask each.

    `tolerance`, `view` and `mesh` are as for `render`.
    """
    instance(path, "path", Path, "a path")
    size = image_size(width, height)
    options = _view(view, size), positive(tolerance, "tolerance"), one_rgba(_CLEAR, "background")
    mesh = mesh_for(mesh, (path, options))

    def one(path: Path) -> Float[Array, "height width"]:
        lowered = lower(fill(path, rule=rule))
        return _draw(*lowered, *options, size=size, samples=1, channels=1, mesh=mesh)[..., 0]

    for _ in path.points.shape[:-2]:
        one = jax.vmap(one)
    return one(path)


def flatten(path: Path, *, tolerance: float = 0.1) -> Float[Array, "segments 2 2"]:
    """The segments that a render makes of one path, closing lines included.

    Their number depends on the points, so this does not work under `jit`.
    """
    instance(path, "path", Path, "a path")
    if path.points.ndim > 2:
        raise ValueError(f"path must be one path, got leading axes {path.points.shape[:-2]}")
    structure, tables = lower(fill(path))
    cubics = place(structure, tables, jnp.eye(2, 3), jnp.zeros(4)).cubics
    counts = np.asarray(segment_counts(cubics, structure.degree, positive(tolerance, "tolerance")))
    curve = np.repeat(np.arange(len(counts)), counts)
    index = np.arange(len(curve)) - (np.cumsum(counts) - counts)[curve]
    weights = (
        vertex_weights(jnp.asarray(index + end), jnp.asarray(counts[curve]), cubics.dtype)
        for end in (0, 1)
    )
    return jnp.stack([vertices(w, cubics[..., curve]).T for w in weights], axis=1)


def _view(view: Numbers, size: tuple[int, int]) -> Any:
    window = floats((0, 0, *size) if view is None else view, "view")
    if window.shape != (4,):
        raise ValueError(f"view must be (x0, y0, x1, y1), got shape {window.shape}")
    if not is_traced(window) and not (np.isfinite(window).all() and all(window[:2] != window[2:])):
        raise ValueError(f"view must be finite, with x0 != x1 and y0 != y1, got {view}")
    return window


@functools.partial(jax.jit, static_argnames=("size", "samples", "channels", "mesh"))
def _draw(
    structure: Structure,
    tables: Tables,
    view: Float[Array, "4"],
    tolerance: Float[Array, ""],
    background: Float[Array, "4"],
    *,
    size: tuple[int, int],
    samples: int,
    channels: int,
    mesh: Mesh | None,
) -> Float[Array, "height width channels"]:
    def band(given: Any, top: Array | None, rows: int) -> Array:
        structure, tables, view, tolerance, background = given
        zoom = jnp.asarray(size, view.dtype) * samples / (view[2:] - view[:2])
        to_pixels = jnp.concatenate([jnp.diag(zoom), (-view[:2] * zoom)[:, None]], axis=1)
        cubics, colors, background = place(structure, tables, to_pixels, background)
        if top is not None:
            cubics -= jnp.stack([0 * top, top * samples])[None, :, None]
        drawing = Drawing(cubics, colors[:, -channels:], background[-channels:])
        fine = size[0] * samples, rows * samples
        return shrink(rasterize(fine, structure, drawing, tolerance * samples), samples)

    given = structure, tables, view, tolerance, background
    return in_bands(mesh, band, given, size[1], multiple=TILE)
