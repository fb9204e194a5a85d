"""Pictures that a filter acts on."""

from typing import ClassVar

import equinox as eqx
import numpy as np

from arraygfx._base.arguments import Numbers, check_type
from arraygfx._base.registry import stored_as
from arraygfx._core.nodes import replace_unchecked
from arraygfx.raster._filters.canvas import Region
from arraygfx.raster._filters.colors import Composite
from arraygfx.raster._filters.filter import Filter, check_filter, region_of
from arraygfx.raster._filters.gaussian import GaussianBlur, Shadow
from arraygfx.raster._pictures.picture import Blur, DropShadow, Effect, Picture, within_limit

SOURCE = Filter((), ())


@stored_as("raster.filtered")
class Filtered(Effect):
    _levels: ClassVar[int] = 4
    filter: Filter
    region: Region | None = eqx.field(static=True, default=None)
    # Where the origin of the filter's units is, once far coordinates have been made small.
    origin: tuple[float, ...] = eqx.field(static=True, default=(0.0, 0.0))

    @property
    def _children(self) -> tuple[Picture, ...]:
        return self.picture, *self.filter._pictures


# An SVG filter that only blurs, or only casts a shadow, has the leaves of `blur` or `drop_shadow`.


@stored_as("raster.filter_blur")
class FilterBlur(Blur):
    region: Region = eqx.field(static=True)
    linear: bool = eqx.field(static=True)


@stored_as("raster.filter_shadow")
class FilterShadow(DropShadow):
    region: Region = eqx.field(static=True)
    linear: bool = eqx.field(static=True)


def over_shadow(source: Filter, shadow: Shadow) -> Filter:
    return Filter._of(Composite("over", linear=shadow.linear), Filter._of(shadow, source), source)


def as_filtered(node: Effect) -> Filtered:
    """Any effect, in the general form."""
    if isinstance(node, Filtered):
        return node
    assert isinstance(node, Blur)
    linear, region = getattr(node, "linear", False), getattr(node, "region", None)
    if isinstance(node, DropShadow):
        filter = over_shadow(SOURCE, Shadow(node.sigma, node.offset, node.color, linear=linear))
    else:
        filter = Filter._of(GaussianBlur(node.sigma, linear=linear), SOURCE)
    return Filtered(node.picture, filter, region)


def with_origin(node: Effect, origin: np.ndarray) -> Effect:
    """`node` with `origin` subtracted from its static coordinates."""
    if isinstance(node, Filtered):
        return replace_unchecked(node, origin=tuple(np.subtract(node.origin, origin).tolist()))
    if isinstance(node, FilterBlur | FilterShadow):
        corner = np.subtract(node.region[:2], origin).tolist()
        return replace_unchecked(node, region=(*corner, *node.region[2:]))
    return node


def filtered(
    picture: Picture, filter: Filter, *, region: Numbers = None, linear: bool = False
) -> Picture:
    """`picture` through `filter`, which `raster.filters` builds.

    Args:
        region: `(x, y, width, height)`. The picture and each step's result are cut to it. It is
            static, so that under `jit` it can set the size of the filter's canvas.
        linear: mix colours in linear light, as SVG does by default, and not as sRGB numbers.
    """
    check_type(picture, "picture", Picture, "a picture, such as fill(path)")
    check_filter(filter, "filter")
    if linear:
        steps = tuple(replace_unchecked(step, linear=True) for step in filter.steps)
        filter = replace_unchecked(filter, steps=steps)
    return within_limit(Filtered(picture, filter, None if region is None else region_of(region)))
