"""Shapes that are shorthand for a few others, and so need no formula and no row of their own."""

import abc

from arraygfx.sdf._shapes.shape import Recipe, Shape


class Composite(Recipe):
    """Implement only `_composed`. Put its arithmetic in a `program`, since it may run eagerly."""

    @abc.abstractmethod
    def _composed(self) -> Shape:
        """The same shape, as other nodes over this one's parts."""

    def _prepared(self) -> Shape:
        def visit(node: Shape) -> Shape:
            if any(node is part for part in self._parts):
                return node
            return node._with_parts([*map(visit, node._parts)])._prepared()

        return visit(self._composed())
