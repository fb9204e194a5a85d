"""`RenderFunction`: DiffVG's entry points."""

import contextlib
import enum
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor

from arraygfx._base.arguments import check_type
from arraygfx.pydiffvg._autograd import differentiable, looked_up, to_tensor
from arraygfx.pydiffvg._forks import check_can_render
from arraygfx.pydiffvg._jobs import Job, Request, color_job, distance_job, whole_number
from arraygfx.pydiffvg._scene import Scene, as_tensor
from arraygfx.pydiffvg.device import get_device
from arraygfx.pydiffvg.pixel_filter import FilterType, PixelFilter
from arraygfx.pydiffvg.shape import Shape, ShapeGroup

print_timing = False


def set_print_timing(val: bool) -> None:
    """Whether each forward and backward pass prints how long it took."""
    global print_timing
    print_timing = val


class OutputType(enum.IntEnum):
    """What a render gives: RGBA, or the signed distance to the nearest outline."""

    color = 1
    sdf = 2


@contextlib.contextmanager
def _timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if print_timing:
        print(f"{name} pass, time: {time.perf_counter() - start:.5f} s")


class RenderFunction:
    """Renders a scene, with gradients for PyTorch."""

    @staticmethod
    def serialize_scene(
        canvas_width: float,
        canvas_height: float,
        shapes: Sequence[Shape],
        shape_groups: Sequence[ShapeGroup],
        filter: PixelFilter | None = None,
        output_type: OutputType = OutputType.color,
        use_prefiltering: bool = False,
        eval_positions: Tensor | None = None,
    ) -> list[Any]:
        """The last arguments of `apply`. Their form is not DiffVG's.

        Args:
            eval_positions: `[n, 2]` pixel positions, at which to find distances only.
        """
        filter = PixelFilter(FilterType.box) if filter is None else filter
        check_type(filter, "filter", PixelFilter, "a PixelFilter")
        canvas = float(canvas_width), float(canvas_height)
        if not all(0 < side < np.inf for side in canvas):
            raise ValueError(f"canvas_width and canvas_height must be above 0, got {canvas}")
        is_distance = OutputType(output_type) == OutputType.sdf
        positions = as_tensor([] if eval_positions is None else eval_positions, "eval_positions")
        if positions.numel() and not is_distance:
            raise ValueError("eval_positions needs output_type=OutputType.sdf")
        if positions.numel() and positions.shape[1:] != (2,):
            raise ValueError(f"eval_positions must have shape [n, 2], got {list(positions.shape)}")
        pixel_filter = FilterType(filter.type), as_tensor(filter.radius, "the filter's radius")
        scene = Scene(shapes, shape_groups)
        return [
            Request(scene, canvas, *pixel_filter, is_distance, bool(use_prefiltering), positions)
        ]

    @staticmethod
    def apply(
        width: int,
        height: int,
        num_samples_x: int,
        num_samples_y: int,
        seed: int,
        background_image: Tensor | None,
        *args: Any,
    ) -> Tensor:
        """The canvas stretched to `[height, width, 4]`; or distances, with a last axis of 1.

        `args` are from `serialize_scene`. Nothing is random, so `seed` changes nothing.
        """
        with _timed("Forward"):
            job = _job(width, height, num_samples_x, num_samples_y, background_image, args)
            result = differentiable(
                job.function, job.inputs, job.tables, lambda: _timed("Backward")
            )
        return result.to(get_device())

    @staticmethod
    def render_grad(
        grad_img: Tensor,
        width: int,
        height: int,
        num_samples_x: int,
        num_samples_y: int,
        seed: int,
        background_image: Tensor | None,
        *args: Any,
    ) -> Tensor:
        """How each pixel, weighted by `grad_img`, changes as the scene moves along x and y."""
        with _timed("Gradient"), torch.no_grad():
            job = _job(width, height, num_samples_x, num_samples_y, background_image, args)
            inputs, still = looked_up(job.inputs), np.zeros(2)
            along = (
                jax.jvp(lambda by: job.function(inputs, by), (still,), (x,)) for x in np.eye(2)
            )
            changes = torch.stack([to_tensor(change) for _, change in along], -1).to(get_device())
            if grad_img.shape != changes.shape[:-1]:
                shapes = list(changes.shape[:-1]), list(grad_img.shape)
                raise ValueError("grad_img must have the image's shape {}, got {}".format(*shapes))
            return (grad_img.to(changes)[..., None] * changes).sum(-2)


def _job(width: Any, height: Any, across: Any, down: Any, background: Any, args: Any) -> Job:
    if len(args) != 1 or not isinstance(request := args[0], Request):
        raise TypeError(
            "the arguments must be width, height, num_samples_x, num_samples_y, seed, "
            "background_image, and then all that serialize_scene gives, with * before it"
        )
    check_can_render()
    size = whole_number(width, "width"), whole_number(height, "height")
    if request.positions.numel():
        return distance_job(request, size, (1, 1))
    samples = whole_number(across, "num_samples_x"), whole_number(down, "num_samples_y")
    if request.is_distance:
        return distance_job(request, size, samples)
    return color_job(request, size, samples, background)
