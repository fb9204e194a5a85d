"""Pictures to images, and paths to coverage."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._arguments import (
    Numbers,
    choice,
    count,
    floats,
    image_size,
    instance,
    is_traced,
    namespace,
    positive,
)
from arraygfx._color import Color, one_rgba
from arraygfx._image import Image, over
from arraygfx._mesh import in_bands, mesh_for
from arraygfx._path import Path
from arraygfx._tables import expanded, padded_length
from arraygfx._texture import Texture
from arraygfx._transform import Matrix, inverse
from arraygfx.raster._blur import baked, has_blur
from arraygfx.raster._cells import TILE
from arraygfx.raster._derivative import rasterize
from arraygfx.raster._drawing import place
from arraygfx.raster._flatten import segment_counts, vertex_weights, vertices
from arraygfx.raster._lower import lower
from arraygfx.raster._picture import Picture, Transformed, fill
from arraygfx.raster._room import is_small, roomy_size, with_room
from arraygfx.raster._sampling import FILTERS, RESOLVES, SUBPIXELS, Sampling
from arraygfx.raster._shapes import rect
from arraygfx.raster._structure import Structure, Tables

_CLEAR = (0, 0, 0, 0)


def render(
    picture: Picture | Texture,
    width: int,
    height: int,
    *,
    background: Color = None,
    samples: int = 1,
    resolve: str = "area",
    filter: str = "box",
    subpixel: str | None = None,
    tolerance: Numbers = 0.1,
    view: Numbers = None,
    mesh: Mesh | None = None,
) -> Image:
    """Draw `picture` as an image, with each shape's exact coverage of each pixel.

    A texture is drawn all over the image.

    Args:
        background: a colour to put under the finished picture, or None for transparent.
        samples: draws this many times larger, and averages. Edges are smooth without it; it
            reduces the error where two edges share a pixel.
        resolve: what a sample is: the `"area"` of a small square, or one of `"points"`, which are
            inside or outside and so leave no seams. Derivatives are those of areas either way.
        filter: how a pixel weighs what is near it: `"box"`, `"tent"`, or `"gaussian"`, with a
            deviation of half a pixel. The last two alias less, and take at least 4 x 4 samples.
        subpixel: `"rgb"` or `"bgr"`, for an LCD with those stripes. It needs a background.
        tolerance: how far a flattened curve may stray, in pixels, or in samples if there are more.
        view: the window `(x0, y0, x1, y1)` in the drawing's units. `(x0, y0)` lands at the top
            left, so `y0 > y1` puts y upwards. By default a unit is a pixel.
        mesh: devices to share the image among, in bands of rows.
    """
    instance(picture, "picture", (Picture, Texture), "a picture, such as fill(path)")
    sampling = Sampling(
        count(samples, "samples"),
        choice(resolve, "resolve", RESOLVES),
        choice(filter, "filter", FILTERS),
        None if subpixel is None else choice(subpixel, "subpixel", SUBPIXELS),
    )
    if subpixel and background is None:
        raise ValueError("subpixel needs a background, since one alpha cannot serve three stripes")
    size = image_size(width, height, max(sampling.per_pixel))
    matrix = _to_samples(view, size, sampling)
    if isinstance(picture, Texture):
        columns, rows = sampling.grid(*size)
        picture = fill(rect(-1, -1, columns + 2, rows + 2).transform(inverse(matrix)), picture)
    tolerance = positive(tolerance, "tolerance")
    root = picture
    while isinstance(root, Transformed):
        root = root.picture
    is_roomy = root._is_one_of_many
    return _rendered(
        picture, matrix, size, sampling, background, _Shared(tolerance, mesh, is_roomy)
    )


class _Shared(NamedTuple):
    """What holds for a blur's canvas as for the image."""

    tolerance: Array
    mesh: Mesh | None
    is_roomy: bool


def _rendered(
    picture: Picture,
    matrix: Matrix,
    size: tuple[int, int],
    sampling: Sampling,
    background: Color,
    shared: _Shared,
) -> Image:
    if has_blur(picture):
        draw = functools.partial(_rendered, sampling=Sampling(), background=None, shared=shared)
        picture = baked(picture, matrix, sampling.grid(*size), draw)
        matrix = floats(np.eye(2, 3), "view")
    lowered, canvas = lower(picture), size
    if shared.is_roomy and is_small(lowered[1]) and not is_traced(lowered):
        lowered, canvas = with_room(*lowered), roomy_size(size) if sampling == Sampling() else size
    background = one_rgba(_CLEAR if background is None else background, "background")
    given = *lowered, matrix, shared.tolerance, background
    image = _draw(
        *given, size=canvas, sampling=sampling, channels=4, mesh=mesh_for(shared.mesh, given)
    )
    return image if canvas == size else image[: size[1], : size[0]]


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
    matrix = _to_samples(view, size, Sampling())
    options = matrix, positive(tolerance, "tolerance"), one_rgba(_CLEAR, "background")
    mesh = mesh_for(mesh, (path, options))

    def one(path: Path) -> Float[Array, "height width"]:
        lowered = lower(fill(path, rule=rule))
        return _draw(*lowered, *options, size=size, sampling=Sampling(), channels=1, mesh=mesh)[
            ..., 0
        ]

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
    cubics, counts = _counted(*lower(fill(path)), positive(tolerance, "tolerance"))
    parts = expanded(np.asarray(counts))
    length = parts.shape[1]
    padded = np.pad(parts, ((0, 0), (0, padded_length(length) - length)))
    return jnp.asarray(np.asarray(_segments(cubics, counts, *padded))[:length])


@jax.jit
def _counted(structure: Structure, tables: Tables, tolerance: Array) -> tuple[Array, Array]:
    assert structure.filled
    cubics = place(structure, tables, jnp.eye(2, 3), jnp.zeros(4)).cubics
    return cubics, segment_counts(cubics, structure.filled.degree, tolerance)


@jax.jit
def _segments(cubics: Array, counts: Array, curve: Array, index: Array) -> Array:
    weights = (vertex_weights(index + end, counts[curve], cubics.dtype) for end in (0, 1))
    return jnp.stack([vertices(w, cubics[..., curve]).T for w in weights], axis=1)


def window_of(view: Numbers) -> Float[Any, "4"]:
    window = floats(view, "view")
    if window.shape != (4,):
        raise ValueError(f"view must be (x0, y0, x1, y1), got shape {window.shape}")
    if not is_traced(window) and not (np.isfinite(window).all() and all(window[:2] != window[2:])):
        raise ValueError(f"view must be finite, with x0 != x1 and y0 != y1, got {view}")
    return window


def _to_samples(view: Numbers, size: tuple[int, int], sampling: Sampling) -> Matrix:
    window = window_of((0, 0, *size) if view is None else view)
    xp = namespace(window)
    zoom = xp.asarray(size, window.dtype) / (window[2:] - window[:2])
    to_pixels = xp.column_stack([xp.diag(zoom), np.array(sampling.margin) - window[:2] * zoom])
    return floats(to_pixels * np.array(sampling.per_pixel)[:, None], "view")


@functools.partial(jax.jit, static_argnames=("size", "sampling", "channels", "mesh"))
def _draw(
    structure: Structure,
    tables: Tables,
    to_samples: Matrix,
    tolerance: Float[Array, ""],
    background: Float[Array, "4"],
    *,
    size: tuple[int, int],
    sampling: Sampling,
    channels: int,
    mesh: Mesh | None,
) -> Float[Array, "height width channels"]:
    def band(given: Any, top: Array | None, rows: int) -> Array:
        structure, tables, to_samples, tolerance, background = given
        if top is not None:
            to_samples = to_samples.at[1, 2].add(-top * sampling.per_pixel[1])
        drawing = place(structure, tables, to_samples, background)
        colors, background = drawing.colors[:, -channels:], drawing.background[-channels:]
        # Under "over" alone, it is the same to paint on the background, and quicker.
        is_isolated = structure.blend is not None
        drawing = drawing._replace(colors=colors, background=background * (not is_isolated))
        grid, at_points = sampling.grid(size[0], rows), sampling.resolve == "points"
        fine = rasterize(grid, at_points, structure, drawing, tolerance)
        return sampling.pixels(
            over(fine, background[None, None], fine[..., -1:]) if is_isolated else fine
        )

    given = structure, tables, to_samples, tolerance, background
    return in_bands(mesh, band, given, size[1], multiple=TILE)
