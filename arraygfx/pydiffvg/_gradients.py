"""DiffVG's colour gradients, as unit gradients with offsets from 0 to 1, under matrices."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from arraygfx.pydiffvg._scene import Form

Colors = Float[Tensor, "stops 4"]
Offsets = Float[Tensor, " stops"]


def unit_gradients(
    form: Form,
    colors: Colors,
    offsets: Offsets,
    places: Float[Tensor, "gradients 2 2"],
    matrices: Float[Tensor, "groups 3 3"],
) -> tuple[Colors, Offsets, Float[Tensor, "gradients 2 3"]]:
    """`places` are each one's ends, or its centre and radii, on the canvas.

    The resulting matrices map to the units of each one's group.
    """
    if not len(places):
        return colors, offsets, places.new_zeros(0, 2, 3)
    paints = ((i, p) for i, group in enumerate(form.groups) for p in (group.fill, group.stroke))
    rows = [(i, p.kind == "linear", p.stops) for i, p in paints if p and p.kind != "color"]
    groups, is_linear, counts = (torch.from_numpy(np.array(x)) for x in zip(*rows, strict=True))

    # DiffVG's offsets may leave 0..1, so each gradient is stretched to hold them all.
    known = offsets.numpy(force=True)
    low, high = float(known.min(initial=0)), float(known.max(initial=1))
    is_on_line = is_linear.repeat_interleave(counts)
    colors = colors.where(is_on_line[:, None], _from_center(colors, offsets, counts))
    offsets = torch.where(is_on_line, (offsets - low) / (high - low), offsets / high)

    (x, y), (u, v) = places.permute(1, 2, 0)
    dx, dy = (high - low) * (u - x), (high - low) * (v - y)
    linear = torch.stack([dx, -dy, x + low * (u - x), dy, dx, y + low * (v - y)], -1)
    radial = torch.stack([high * u, 0 * u, x, 0 * v, high * v, y], -1)
    on_canvas, own = linear.where(is_linear[:, None], radial).reshape(-1, 2, 3), matrices[groups]
    origins = torch.nn.functional.pad(own[:, :2, 2:], (2, 0))
    return colors, offsets, torch.linalg.pinv(own[:, :2, :2]) @ (on_canvas - origins)


def _from_center(colors: Colors, offsets: Offsets, counts: Tensor) -> Colors:
    """A radial gradient starts at 0, so a stop before that takes the colour on its way there."""
    last = (counts.cumsum(0) - 1).repeat_interleave(counts)
    following = last.minimum(torch.arange(1, len(last) + 1, device="cpu"))
    gap = offsets[following] - offsets
    share = (-offsets / gap.where(gap > 0, 1)).clamp(max=1).where(offsets < 0, 0)
    return colors.lerp(colors[following], share[:, None])
