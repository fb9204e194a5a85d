"""DiffVG's pixel filters."""

import dataclasses
import enum

import torch
from jaxtyping import Float
from torch import Tensor


class FilterType(enum.IntEnum):
    """The profile of a filter along x and along y. DiffVG has this as `diffvg.FilterType`."""

    box = 0
    tent = 1
    parabolic = 2
    hann = 3


@dataclasses.dataclass(eq=False)
class PixelFilter:
    """A filter that reaches `radius` pixels each way. The radius has a gradient."""

    type: FilterType
    radius: Float[Tensor, ""] = dataclasses.field(default_factory=lambda: torch.tensor(0.5))
