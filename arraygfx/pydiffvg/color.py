"""DiffVG's gradients. They are in the canvas's units, whatever the group's `shape_to_canvas`."""

import dataclasses

import torch
from jaxtyping import Float
from torch import Tensor


@dataclasses.dataclass(eq=False)
class LinearGradient:
    """Straight RGBA colours at `offsets` from 0 to 1, along the line from `begin` to `end`."""

    begin: Float[Tensor, "2"] = dataclasses.field(default_factory=lambda: torch.zeros(2))
    end: Float[Tensor, "2"] = dataclasses.field(default_factory=lambda: torch.zeros(2))
    offsets: Float[Tensor, " stops"] = dataclasses.field(default_factory=lambda: torch.zeros(1))
    stop_colors: Float[Tensor, "stops 4"] = dataclasses.field(
        default_factory=lambda: torch.zeros(4)
    )


@dataclasses.dataclass(eq=False)
class RadialGradient:
    """Colours from `center` out to the ellipse whose half-axes, along x and y, are `radius`."""

    center: Float[Tensor, "2"] = dataclasses.field(default_factory=lambda: torch.zeros(2))
    radius: Float[Tensor, "2"] = dataclasses.field(default_factory=lambda: torch.zeros(2))
    offsets: Float[Tensor, " stops"] = dataclasses.field(default_factory=lambda: torch.zeros(1))
    stop_colors: Float[Tensor, "stops 4"] = dataclasses.field(
        default_factory=lambda: torch.zeros(4)
    )


Paint = Float[Tensor, "4"] | LinearGradient | RadialGradient | None
