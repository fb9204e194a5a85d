"""A region's paint, in NumPy: a flat colour, or a linear or radial gradient."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from arraygfx._base.arguments import leaf
from arraygfx._textures.color_ramps import linear_gradient, radial_gradient

Colors = Float[np.ndarray, "... 4"]
Points = Float[np.ndarray, "... 2"]
Pixels = Float[np.ndarray, "height width 4"]
# A pixel's paint where that is sure, and -1 elsewhere.
Seeds = Int[np.ndarray, "height width"]

LEVEL = 1 / 255
# A paint's number is stored in a byte, with room for one that is clear.
MAX_PAINTS = 255
# A flat patch's pixels are this near to their mean, and colours that are that near are the same.
FLAT, SAME = 1.5 * LEVEL, 4 * LEVEL
# The weights of red, green and blue in JPEG's luma.
LUMA = (0.299, 0.587, 0.114)


def premultiplied(colors: Colors) -> Colors:
    return np.concatenate([colors[..., :3] * colors[..., 3:], colors[..., 3:]], -1)


def straight(colors: Colors) -> Colors:
    alpha = colors[..., 3:]
    return np.concatenate([colors[..., :3] / np.maximum(alpha, LEVEL), alpha], -1).clip(0, 1)


def in_levels(colors: Colors) -> Colors:
    """Rounded as an SVG file has them. Alpha within two levels of 0 or 1 is meant to be that."""
    colors = np.round(colors.clip(0, 1) / LEVEL) * LEVEL
    alpha = colors[..., 3]
    colors[..., 3] = np.where(np.abs(alpha - alpha.round()) < 2.5 * LEVEL, alpha.round(), alpha)
    return colors


def squared(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", vectors, vectors)


def color_keys(colors: Colors) -> Int[np.ndarray, "..."]:
    """One number for each colour of 8 bits a channel."""
    return np.round(colors.clip(0, 1) / LEVEL).astype(np.uint8, order="C").view(np.uint32)[..., 0]


def centers(pixels: Int[np.ndarray, " n"], width: int) -> Float[np.ndarray, "n 2"]:
    """The centres of pixels, from their indices in the flattened image."""
    return np.stack(np.divmod(pixels, width)[::-1], -1) + 0.5


class Paint(NamedTuple):
    """Its position on the ramp is t = axes (p - origin) with one axis, and |that| with two."""

    colors: Float[np.ndarray, "stops 4"]  # straight
    offsets: Float[np.ndarray, " stops"] = np.zeros(1)
    origin: Float[np.ndarray, "2"] = np.zeros(2)
    axes: Float[np.ndarray, "axes 2"] = np.zeros((1, 2))
    # The corners of the area where a gradient may be taken for a pixel's paint.
    bounds: Float[np.ndarray, "2 2"] = np.array([[-np.inf], [np.inf]])

    @staticmethod
    def flat(color: Float[np.ndarray, "4"]) -> "Paint":
        """From a premultiplied colour."""
        return Paint(in_levels(straight(np.array([color], float))))

    @property
    def is_flat(self) -> bool:
        return len(self.colors) == 1

    @property
    def is_opaque(self) -> bool:
        return bool(self.colors[:, 3].min() == 1)

    @property
    def is_clear(self) -> bool:
        return not self.colors[:, 3].any()

    def reaches(self, points: Points) -> np.ndarray:
        return ((points > self.bounds[0]) & (points < self.bounds[1])).all(-1)

    def position(self, points: Points) -> np.ndarray:
        along = (points - self.origin) @ self.axes.T
        return along[..., 0] if len(self.axes) == 1 else np.sqrt(squared(along))

    def at(self, points: Points) -> Colors:
        """Premultiplied."""
        t = self.position(points)
        return premultiplied(np.stack([np.interp(t, self.offsets, c) for c in self.colors.T], -1))

    def for_fill(self, zoom: Any = 1) -> Any:
        if self.is_flat:
            return leaf(self.colors[0], "paint")
        origin, axes = self.origin * zoom, self.axes / zoom
        stops: Any = {"colors": self.colors, "offsets": self.offsets.round(3)}
        if len(axes) == 1:
            end = origin + axes[0] / squared(axes[0])
            return linear_gradient(origin.round(2), end.round(2), **stops)
        if (self.axes == self.axes[0, 0] * np.eye(2)).all():
            return radial_gradient(origin.round(2), round(1 / axes[0, 0], 2), **stops)
        return radial_gradient((0, 0), 1, **stops).transform(
            np.c_[np.linalg.inv(axes), origin].round(2)
        )


def colors_at(paints: Sequence[Paint], which: Int[np.ndarray, "..."], points: Points) -> Colors:
    """The premultiplied colour of paint `which` at each point."""
    colors = premultiplied(np.array([paint.colors[0] for paint in paints], np.float32))[which]
    points = np.broadcast_to(points, (*which.shape, 2))
    for index, paint in enumerate(paints):
        if not paint.is_flat:
            is_own = which == index
            colors[is_own] = paint.at(points[is_own])
    return colors


def matching(image: Pixels, pixels: np.ndarray, paints: list[Paint], within: float) -> np.ndarray:
    """The nearest paint to each pixel's colour, or -1 if none is `within` this distance."""
    points, colors = centers(pixels, image.shape[1]), image.reshape(-1, 4)[pixels]
    errors = np.array(
        [np.where(p.reaches(points), squared(p.at(points) - colors), np.inf) for p in paints]
    )
    return np.where(errors.min(0) < within**2, errors.argmin(0), -1)
