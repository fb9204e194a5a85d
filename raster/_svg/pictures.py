"""The pictures that a file becomes. To the rasterizer they are groups."""

import difflib
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import equinox as eqx
import jax

from arraygfx._base.arguments import check_type
from arraygfx._base.registry import stored_as
from arraygfx._base.warnings import warn
from arraygfx.raster._pictures.picture import Group, Picture
from arraygfx.raster._svg.flat import SvgShape, flat_shapes

SUFFIXES = (".svg", ".svgz")


@stored_as("raster.element")
class Element(Group):
    """What an element with an id draws."""

    id: str = eqx.field(static=True, default="")


def _elements(tree: Any) -> Iterator[Element]:
    for node in jax.tree.leaves(tree, is_leaf=lambda x: x is not tree and isinstance(x, Element)):
        if isinstance(node, Element):
            yield node
            yield from _elements(node)


@stored_as("raster.svg")
class Svg(Group):
    """What `load_svg` returns: a picture with a `size`, whose parts can be found by their ids."""

    size: tuple[int, int] = eqx.field(static=True, default=(0, 0))
    _is_document: ClassVar[bool] = True

    def __check_init__(self) -> None:
        check_type(self.pictures, "pictures", tuple, "a tuple of pictures, as load_svg makes")
        check_type(self.size, "size", tuple, "a tuple (width, height)")

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids of the elements that draw something."""
        return tuple(dict.fromkeys(element.id for element in _elements(self)))

    def find(self, id: str) -> Group:
        """The element with this id, in its parent's units. Of several copies, it is the first."""
        for element in _elements(self):
            if element.id == id:
                return element
        near = ", ".join(map(repr, difflib.get_close_matches(str(id), self.ids, cutoff=0)))
        raise KeyError(f"nothing with the id {id!r} is drawn; the nearest are {near or 'none'}")

    def shapes(self, *, strict: bool = False) -> list[SvgShape]:
        """Every shape, in the order that they are painted, with no groups or transforms.

        A group's opacity multiplies its shapes' alpha, which differs where they overlap. Clips,
        masks, filters and blend modes are left out, with a warning; or if `strict`, a ValueError.
        """
        shapes, left_out = flat_shapes(self)
        if left_out:
            message = f"a flat list of shapes cannot hold {' or '.join(sorted(left_out))}"
            if strict:
                raise ValueError(message)
            warn(f"{message}, so that is left out")
        return shapes

    def replace(self, id: str, picture: Picture) -> Self:
        """The same, with `picture` in place of the element with this id, and of its copies."""
        check_type(picture, "picture", Picture, "a picture, such as find(id) gives")
        self.find(id)

        def is_it(node: Any) -> bool:
            return isinstance(node, Element) and node.id == id

        named = picture if is_it(picture) else Element((picture,), id=id)
        return jax.tree.map(lambda node: named if is_it(node) else node, self, is_leaf=is_it)
