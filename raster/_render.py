"""The entry points: they check arguments, lower the picture, and choose how to run `pipeline`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    check_type,
    choice,
    count,
    floats,
    image_size,
    is_traced,
    leaf,
    positive,
)
from arraygfx._base.jax_state import default_device
from arraygfx._compiling.programs import program
from arraygfx._core.color import Color, one_rgba
from arraygfx._core.image import Image, background_image, over_image
from arraygfx._core.nesting import nesting_of
from arraygfx._core.transform import Matrix, inverse
from arraygfx._jax.host import is_eager
from arraygfx._jax.padding import expand_counts, padded_length
from arraygfx._jax.sharding import Devices, mesh_of, workers_for
from arraygfx._paths.path import Path
from arraygfx._textures.texture import Texture
from arraygfx.raster._blocks import draw_in_blocks
from arraygfx.raster._geometry.drawing import place
from arraygfx.raster._geometry.flatten import segment_counts, vertex_weights, vertices
from arraygfx.raster._lowering.lower import lower
from arraygfx.raster._lowering.structure import Structure, Tables
from arraygfx.raster._pictures.picture import Picture, fill, flattened
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._pipeline import Lowered, draw
from arraygfx.raster._viewing import effects
from arraygfx.raster._viewing.precision import hidden_magnitude, is_coarse, warn_of_rounding
from arraygfx.raster._viewing.sampling import FILTERS, RESOLVES, SUBPIXELS, Sampling
from arraygfx.raster._viewing.view import measured_from, view_of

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
    devices: Devices = None,
) -> Image:
    """Draw `picture` as an image, with the area that each shape covers of each pixel.

    That area is exact, except in a pixel where edges of one path or stroke cross or overlap.
    A texture is drawn all over the image. An eager call warns if the coordinates of what is in
    view are too large for float32.

    Args:
        background: a colour or an image to put under the finished picture, or None for transparent.
        samples: draws this many times larger, and averages. Edges are smooth without it; it
            reduces the error where two edges share a pixel.
        resolve: `"area"` takes the covered area of each sample's square. `"points"` tests only its
            centre, which leaves no seams. Derivatives are those of areas either way.
        filter: the pixel filter: `"box"`, `"tent"`, or `"gaussian"`, which has a standard
            deviation of half a pixel. The last two alias less, and take at least 4 x 4 samples.
        subpixel: `"rgb"` or `"bgr"`, for an LCD with those stripes. It needs a background.
        tolerance: how far a flattened curve may deviate, in pixels (in samples, if supersampled).
        view: the window `(x0, y0, x1, y1)` in the drawing's units. `(x0, y0)` lands at the top
            left, so `y0 > y1` puts y upwards. By default a unit is a pixel.
        devices: JAX devices to share the image among, in bands of rows: a list, or a mesh.
        mesh: the same, for a `jax.sharding.Mesh` only.
    """
    check_type(picture, "picture", (Picture, Texture), "a picture, such as fill(path)")
    mesh = mesh_of(mesh, devices)
    sampling = Sampling(
        count(samples, "samples"),
        choice(resolve, "resolve", RESOLVES),
        choice(filter, "filter", FILTERS),
        None if subpixel is None else choice(subpixel, "subpixel", SUBPIXELS),
    )
    size = image_size(width, height, max(sampling.per_pixel))
    if (behind := background_image(background, size)) is not None:
        background = None
    if subpixel and background is None:
        raise ValueError(
            "subpixel needs a background of one colour, since one alpha cannot serve three stripes"
        )
    viewed = view_of(view, size, sampling)
    hidden, matrix = hidden_magnitude(picture, viewed), viewed.to_samples
    if viewed.origin is not None:
        picture = measured_from(picture, viewed.origin)
    if isinstance(picture, Texture):
        columns, rows = sampling.grid(*size)
        picture = fill(rect(-1, -1, columns + 2, rows + 2).transform(inverse(matrix)), picture)
    tolerance = positive(tolerance, "tolerance")
    image = _rendered(picture, matrix, size, sampling, background, tolerance, mesh, hidden)
    return image if behind is None else over_image(image, behind)


def _rendered(
    picture: Picture,
    matrix: Matrix,
    size: tuple[int, int],
    sampling: Sampling,
    background: Color,
    tolerance: Array,
    mesh: Mesh | None,
    hidden: float,
    channels: int = 4,
) -> Array:
    """Replaces blurs and filters by bitmaps, lowers the picture, and draws it."""
    if effects.has_effect(picture):
        if nesting_of(picture).depth > effects.MAX_EFFECT_DEPTH:
            picture = flattened(picture, effects.MAX_EFFECT_DEPTH)
        target = effects.target_of(sampling.grid(*size), sampling.per_pixel, matrix)
        picture = _without_effects(picture, target, sampling.resolve, tolerance, mesh, hidden)
        matrix = floats(np.eye(2, 3), "view")
    background = one_rgba(_CLEAR if background is None else background, "background")
    options = matrix, tolerance, background
    lowered = Lowered(*lower(picture, may_share=mesh is None and is_eager(options)), *options)
    if is_coarse(*lowered[:3], sampling.grid(*size), hidden, min(sampling.per_pixel)):
        warn_of_rounding()
    if lowered.structure.is_shared and default_device().platform == "cpu":
        return draw_in_blocks(lowered, size, sampling, channels)
    return draw(lowered, size, sampling, channels, workers_for(mesh, lowered))


def _without_effects(picture: Picture, target: effects.Target, resolve: str, *rest: Any) -> Picture:
    def on_canvas(picture: Picture, own: effects.Target, is_blurred: bool) -> Image:
        sampling, matrix = Sampling(resolve="area" if is_blurred else resolve), own.to_image
        if effects.has_effect(picture):
            picture, matrix = _without_effects(picture, own, sampling.resolve, *rest), np.eye(2, 3)
        return _rendered(picture, floats(matrix, "view"), own.size, sampling, None, *rest)

    return effects.baked(picture, target, functools.partial(effects.as_bitmap, draw=on_canvas))


def coverage(
    path: Path,
    width: int,
    height: int,
    *,
    rule: str = "nonzero",
    tolerance: Numbers = 0.1,
    view: Numbers = None,
    mesh: Mesh | None = None,
    devices: Devices = None,
) -> Float[Array, "*paths height width"]:
    """The fraction of each pixel that is inside `path`. Leading axes give a mask each.

    It is exact, except in a pixel where the path crosses or overlaps itself.
    `tolerance`, `view`, `devices` and `mesh` are as for `render`.
    """
    check_type(path, "path", Path, "a path")
    size, mesh = image_size(width, height), mesh_of(mesh, devices)
    viewed = view_of(view, size, Sampling())
    hidden, matrix = hidden_magnitude(path, viewed), viewed.to_samples
    if viewed.origin is not None:
        path = measured_from(path, viewed.origin)
    tolerance = positive(tolerance, "tolerance")
    # `vmap` hides the values from the precision check, so a batch is checked here first.
    is_batch = path.points.ndim > 2 and not is_traced(path)
    if is_batch and is_coarse(*lower(fill(path)), matrix, size, hidden, 1):
        warn_of_rounding()

    def one(path: Path) -> Float[Array, "height width"]:
        picture = fill(path, rule=rule)
        return _rendered(picture, matrix, size, Sampling(), None, tolerance, mesh, hidden, 1)

    for _ in path.points.shape[:-2]:
        one = jax.vmap(one)
    return one(path)


def flatten(path: Path, *, tolerance: float = 0.1) -> Float[Array, "segments 2 2"]:
    """The segments that a render makes of one path, closing lines included.

    Their number depends on the points, so this does not work under `jit`.
    """
    check_type(path, "path", Path, "a path")
    if path.points.ndim > 2:
        raise ValueError(f"path must be one path, got leading axes {path.points.shape[:-2]}")
    cubics, counts = _counted(*lower(fill(path)), positive(tolerance, "tolerance"))
    parts = expand_counts(np.asarray(counts))
    length = parts.shape[1]
    padded = np.pad(parts, ((0, 0), (0, padded_length(length) - length))).astype(np.int32)
    return leaf(np.asarray(_segments(cubics, counts, *padded))[:length], "path")


@program
def _counted(structure: Structure, tables: Tables, tolerance: Array) -> tuple[Array, Array]:
    assert structure.filled
    cubics = place(structure, tables, jnp.eye(2, 3), jnp.zeros(4)).cubics
    return cubics, segment_counts(cubics, structure.filled.degree, tolerance)


@program
def _segments(cubics: Array, counts: Array, curve: Array, index: Array) -> Array:
    weights = (vertex_weights(index + end, counts[curve], cubics.dtype) for end in (0, 1))
    return jnp.stack([vertices(w, cubics[..., curve]).T for w in weights], axis=1)
