"""A shape in a colour or a material."""

import equinox as eqx
import jax
from jaxtyping import Array, Float

from arraygfx._base.arguments import broadcast_batches
from arraygfx._base.registry import stored_as
from arraygfx._core.color import Color, rgb_or_rgba
from arraygfx._core.vectors import Scalar, Vector, differential, unit
from arraygfx._textures.texture import Texture
from arraygfx.sdf._shapes.chain import node_over
from arraygfx.sdf._shapes.material import Material
from arraygfx.sdf._shapes.shape import (
    Boxes,
    Sample,
    Shape,
    distance,
    gradient_at,
    parameter,
    shape_method,
)
from arraygfx.sdf._shapes.surface import colored


@stored_as("sdf.paint")
class Paint(Shape):
    shape: Shape
    color: Float[Array, "... channels"] | Material = parameter(1)

    def _prepared(self) -> Shape:
        if isinstance(self.color, Material):
            return Paint(self.shape, self.color._prepared())
        return self

    def _sample(self, point: Vector, painted: bool) -> Sample:
        value = distance(self.shape, point)
        if not painted:
            return Sample(value)
        if not isinstance(self.color, Material):
            return Sample(value, colored(self.color))
        surface, height = self.color._at(point, lambda: unit(gradient_at(self.shape, point)))
        # Bumps tilt the painted field's gradient, and leave its value.
        return Sample(value if height is None else value - differential(height), surface)

    def _boxes(self, level: Scalar) -> Boxes:
        return self.shape._boxes(level)

    @property
    def _is_textured(self) -> bool:
        terms = vars(self.color).values() if isinstance(self.color, Material) else ()
        return any(x is not None and not eqx.is_array(x) for x in terms)

    @property
    def _terms(self) -> set[str]:
        if isinstance(self.color, Material):
            return self.color._terms
        return {"color", "opacity"} if self.color.shape[-1] == 4 else {"color"}


@shape_method
def paint(shape: Shape, color: Color | Texture | Material) -> Shape:
    if not isinstance(color, Texture | Material):
        items = color if isinstance(color, list | tuple) else [color]
        if any(callable(x) or isinstance(x, Material) for x in items):
            raise TypeError(
                "color must be colours, one texture or one Material: give a Material leading axes "
                "for many, and a function to ag.texture"
            )
        colors = rgb_or_rgba(color, "color")
        broadcast_batches(shape=shape._batch_shape, color=colors.shape[:-1])
        return node_over(Paint, shape, colors)
    material = color if isinstance(color, Material) else Material(color)
    broadcast_batches(shape=shape._batch_shape, material=material._batch_shape)
    return node_over(Paint, shape, material)


def terms_of(shape: Shape) -> set[str]:
    """The names of the material terms that a shape's surface may have."""
    if shape._is_table:
        return shape._terms  # type: ignore[attr-defined]
    nodes = jax.tree.leaves(shape, is_leaf=lambda node: isinstance(node, Paint))
    return {name for node in nodes if isinstance(node, Paint) for name in node._terms}
