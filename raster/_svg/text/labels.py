"""`foreignObject`, which diagram editors use for labels."""

from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import XmlNode
from arraygfx.raster._svg.text.html.blocks import Layout, Room
from arraygfx.raster._svg.text.html.boxes import NotALabel, root_box
from arraygfx.raster._svg.text.html.frames import clipped, painted


def label(node: XmlNode, scope: Scope) -> Fragment | None:
    """What a `foreignObject` draws; or None, after a warning, if it cannot be drawn."""
    x, y, width, height = area = scope.region(node, "0", "0", "0", "0")
    try:
        root = root_box(node, scope)
        root.own["height"] = f"{height}px"
        root.style["background-color"] = scope.style["background-color"]
        frame = Layout().frame(root, Room(max(width, 0)))
    except NotALabel as reason:
        scope.loading.unsupported(f"a foreignObject with {reason}")
        return None
    except ImportError as error:
        scope.loading.report(f"its foreignObject is not drawn: {error}")
        return None
    part = combined(painted(frame, x, y))
    if scope.style["overflow"] != "visible":
        part = clipped(part, area)
    return part._replace(extent=lambda matrix: values.corners(area, matrix))
