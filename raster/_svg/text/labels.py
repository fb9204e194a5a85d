"""`foreignObject`, which diagram editors use for labels."""

from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Document, Scope
from arraygfx.raster._svg.limits import MAX_TEXT
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import NAMESPACE, XmlNode
from arraygfx.raster._svg.text.html.blocks import Layout, Room
from arraygfx.raster._svg.text.html.boxes import MAX_ELEMENTS, NotALabel, root_box
from arraygfx.raster._svg.text.html.frames import clipped, painted


def label(node: XmlNode, scope: Scope) -> Fragment | None:
    """What a `foreignObject` draws; or None, after a warning, if it cannot be drawn."""
    x, y, width, height = area = scope.region(node, "0", "0", "0", "0")
    try:
        _check_size(scope.document)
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


def _check_size(document: Document) -> None:
    """Declines a whole web page at once, before any of it is laid out."""
    if "labels" not in document.cache:
        inside, names = "[ancestor::svg:foreignObject]", {"svg": NAMESPACE}
        elements = document.root.xpath(f"count(//*{inside})", namespaces=names)
        words = document.root.xpath(f"//text(){inside}", namespaces=names, smart_strings=False)
        characters = sum(len(own.strip()) for own in words)
        document.cache["labels"] = elements <= MAX_ELEMENTS and characters <= MAX_TEXT
    if not document.cache["labels"]:
        raise NotALabel(f"over {MAX_ELEMENTS:,} elements or {MAX_TEXT:,} characters in all")
