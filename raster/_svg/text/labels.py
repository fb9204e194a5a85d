"""`foreignObject`, which diagram editors use for labels."""

from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode


def label(node: XmlNode, scope: Scope) -> Fragment | None:
    """What a `foreignObject` draws; or None, after a warning, if it cannot be drawn."""
    scope.loading.unsupported("the element foreignObject")
    return None
