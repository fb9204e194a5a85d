"""Pictures: trees of fills, groups and transforms."""

import abc

import equinox as eqx
from jaxtyping import Array, Float

from arraygfx._arguments import Numbers, broadcast_things, choice, instance, scalar
from arraygfx._color import Color, rgba
from arraygfx._path import Path
from arraygfx._transform import Movable, Transform
from arraygfx.raster._coverage import RULES


class Picture(eqx.Module, Movable["Picture"]):
    """Something that `render` draws. `fill` and `group` make them."""

    @property
    @abc.abstractmethod
    def _things(self) -> tuple[int, ...]:
        """The leading axes: so many pictures, painted in row-major order."""

    def _moved(self, transform: Transform) -> "Picture":
        broadcast_things(picture=self._things, transform=transform.things)
        return Transformed(self, transform)


class Fill(Picture):
    path: Path
    paint: Float[Array, "... 4"]
    rule: str = eqx.field(static=True)

    @property
    def _things(self) -> tuple[int, ...]:
        return broadcast_things(path=self.path.points.shape[:-2], paint=self.paint.shape[:-1])


class Group(Picture):
    pictures: tuple[Picture, ...]
    opacity: Float[Array, ""] | None

    @property
    def _things(self) -> tuple[int, ...]:
        return ()


class Transformed(Picture):
    picture: Picture
    by: Transform

    @property
    def _things(self) -> tuple[int, ...]:
        return broadcast_things(picture=self.picture._things, transform=self.by.things)


def fill(path: Path, paint: Color = "black", *, rule: str = "nonzero") -> Fill:
    """The inside of `path`, painted. `rule` is `"nonzero"` or `"evenodd"`.

    Leading axes of `path` and `paint` are many shapes, painted in order.
    """
    instance(path, "path", Path, "a path")
    paint = rgba(paint, "paint")
    broadcast_things(path=path.points.shape[:-2], paint=paint.shape[:-1])
    return Fill(path, paint, choice(rule, "rule", RULES))


def group(*pictures: Picture, opacity: Numbers = None) -> Group:
    """`pictures` painted in order, the last on top. With `opacity` they fade as one."""
    for picture in pictures:
        instance(picture, "each of pictures", Picture, "a picture, such as fill(path)")
    return Group(pictures, None if opacity is None else scalar(opacity, "opacity"))
