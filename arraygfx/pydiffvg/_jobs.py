"""One render, as a JAX function and the rows of tables that it takes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Array, PyTree
from torch import Tensor

from arraygfx import raster
from arraygfx.pydiffvg._autograd import Lookup
from arraygfx.pydiffvg._batches import Layout, layout_of, picture_of
from arraygfx.pydiffvg._distances import distances
from arraygfx.pydiffvg._pixels import LEAST_ALPHA, Sampling, pixels
from arraygfx.pydiffvg._scene import Scene, as_tensor
from arraygfx.pydiffvg._tables import Tables, tables_of
from arraygfx.pydiffvg.pixel_filter import FilterType

Size = tuple[int, int]

# A filter's radius spans this many samples, up to the limit below.
_SAMPLES_A_RADIUS = 6
# More samples along a pixel's side than this change nothing that 8 bits would show.
_MAX_SAMPLES = 4
# DiffVG does not flatten curves. At the default of 0.1, a loss's gradient could differ by a tenth.
_TOLERANCE = 0.025
_NUMBERS: Any = Tensor, np.number, int, float


class Request(NamedTuple):
    """What `serialize_scene` was given."""

    scene: Scene
    canvas: tuple[float, float]
    filter: FilterType
    radius: Tensor
    is_distance: bool
    is_prefiltered: bool
    positions: Tensor


class Job(NamedTuple):
    function: Callable[..., Array]  # of the inputs, and optionally of a shift of the whole scene
    inputs: PyTree[Lookup]
    tables: list[Tensor]  # all that may need a gradient


def whole_number(value: Any, name: str) -> int:
    """Programs give sizes as ints, floats and tensors."""
    if not (isinstance(value, _NUMBERS) and value >= 1 and value % 1 == 0):
        raise ValueError(f"{name} must be a whole number from 1 up, got {value!r:.80}")
    return int(value)


def lookups(layout: Layout, tables: Tables) -> list[Tables]:
    return [
        Tables(
            *(None if own is None else Lookup(x, own) for x, own in zip(tables, rows, strict=True))
        )
        for _, _, rows in layout.batches
    ]


def color_job(request: Request, size: Size, samples: Size, background: Any) -> Job:
    tables, radius = tables_of(request.scene), _on_cpu(request.radius, "the filter's radius")
    # Programs that only fill often give each shape a stroke of no width.
    has_strokes = tables.widths.requires_grad or bool(tables.widths.any())
    # Unlike SVG, DiffVG paints a group's fill over its stroke.
    layout = layout_of(request.scene.form, ("stroke", "fill") if has_strokes else ("fill",))
    background = None if background is None else _background(background, size)
    sampling, fineness = _sampling(request, size, samples, radius)

    colors, gamut = _in_range(tables.colors)
    tables = tables._replace(colors=colors, widths=_clamped(tables.widths, 0, None))
    scenes = [lookups(layout, tables)]
    if not (request.is_prefiltered or _is_opaque(colors) or _is_opaque(background)):
        opaque = (colors.detach() > LEAST_ALPHA).float()
        opaque[len(request.scene.tensors["color"]) :] = 1  # a gradient is clear only at its stop
        scenes.append(lookups(layout, tables._replace(colors=opaque)))

    def image(inputs: Any, shift: Array | None = None) -> Array:
        def drawn(values: list[Tables]) -> Array:
            picture = picture_of(layout, values)
            picture = picture if shift is None else picture.translate(shift)
            grid = size[0] * fineness, size[1] * fineness
            return raster.render(picture, *grid, view=(0, 0, *request.canvas), tolerance=_TOLERANCE)

        scenes, behind, radius = inputs
        painted, covered, *_ = *map(drawn, scenes), None
        return pixels(painted, covered, behind, gamut, radius, sampling)

    behind = None if background is None else Lookup(background)
    used = [x for x in (*tables, radius, background) if x is not None]
    return Job(image, (scenes, behind, Lookup(radius)), used)


def distance_job(request: Request, size: Size, samples: Size) -> Job:
    tables, layout = tables_of(request.scene), layout_of(request.scene.form, ("outline",))
    if request.positions.numel():
        positions = _on_cpu(request.positions, "eval_positions")[None]
    else:
        x, y = (
            np.arange(0.5, n * k).reshape(n, k).T / k for n, k in zip(size, samples, strict=True)
        )
        grid = np.stack(np.broadcast_arrays(x[:, None, None, :], y[:, :, None]), axis=-1)
        positions = torch.from_numpy(grid.reshape(-1, size[1], size[0], 2)).float()
    points = positions * positions.new_tensor(np.divide(request.canvas, size))

    def field(inputs: Any, shift: Array | None = None) -> Array:
        values, points = inputs
        pairs = zip(layout.batches, values, strict=True)
        paths = [batch.path.with_points(own.points) for batch, own in pairs]
        rules = [batch.kind.rule for batch in layout.batches]
        points = points if shift is None else points - shift
        return distances(paths, [own.matrices for own in values], rules, points)

    return Job(field, (lookups(layout, tables), Lookup(points)), [*tables, points])


def _sampling(request: Request, size: Size, samples: Size, radius: Tensor) -> tuple[Sampling, int]:
    """How samples become pixels, and how many of them lie along a pixel's side."""
    if radius.numel() != 1 or not (reach := radius.item()) > 0:
        raise ValueError(f"the filter's radius must be one number above 0, got {radius.tolist()}")
    # One exact area is better than DiffVG's usual 2 x 2 points.
    fineness, prefilter = math.ceil(max(samples) / 2), None
    is_plain = request.filter == FilterType.box and reach == 0.5 and not radius.requires_grad
    if not is_plain:
        fineness = max(fineness, math.ceil(_SAMPLES_A_RADIUS / reach))
    if request.is_prefiltered:
        zoom = size[0] / request.canvas[0], size[1] / request.canvas[1]
        prefilter = zoom, (min(samples[0], _MAX_SAMPLES), min(samples[1], _MAX_SAMPLES))
        fineness = max(fineness, math.ceil(_SAMPLES_A_RADIUS / min(zoom)))
    fineness = min(fineness, _MAX_SAMPLES)
    is_filtered = not is_plain or fineness > 1 or request.is_prefiltered
    return Sampling(size, request.filter if is_filtered else None, prefilter), fineness


def _on_cpu(tensor: Tensor, name: str) -> Tensor:
    if not tensor.isfinite().all():
        raise ValueError(f"{name} holds NaN or infinity")
    return tensor.to("cpu", torch.float32).view_as(tensor)  # a view, to follow the grad mode


def _background(image: Any, size: Size) -> Tensor:
    image = _on_cpu(as_tensor(image, "background_image"), "background_image")
    if image.shape not in ((*size[::-1], 3), (*size[::-1], 4)):
        wanted = [*size[::-1], 4]
        raise ValueError(f"background_image must have shape {wanted}, got {list(image.shape)}")
    return torch.nn.functional.pad(image, (0, 4 - image.shape[2]), value=1)


def _is_opaque(colors: Tensor | None) -> bool:
    return colors is not None and not colors.requires_grad and bool((colors[..., 3] == 1).all())


def _clamped(values: Tensor, low: float, high: float | None) -> Tensor:
    """It keeps the gradient of a value out of range, so that an optimizer can bring it back."""
    return values.detach().clamp(low, high) + (values - values.detach())


def _in_range(colors: Tensor) -> tuple[Tensor, Any]:
    """Colours scaled to 0..1, and the range that they had. DiffVG does not clip them, and we do."""
    rgb = colors[:, :3]
    known = rgb.numpy(force=True)
    gamut = np.array([known.min(initial=0), known.max(initial=1)])
    scaled = (rgb - float(gamut[0])) / float(np.ptp(gamut))
    return _clamped(torch.cat([scaled, colors[:, 3:]], 1), 0, 1), gamut
