"""The CSS cascade: an element's declarations, from attributes, style sheets and `style`."""

import functools

from arraygfx.raster._svg.css.declarations import Block, inline
from arraygfx.raster._svg.css.properties import ATTRIBUTES
from arraygfx.raster._svg.css.selectors import Matcher
from arraygfx.raster._svg.css.sheets import Sheets
from arraygfx.raster._svg.css.style import Declared, is_supported
from arraygfx.raster._svg.source import XML, XmlNode, tag_of

_SPACE = f"{{{XML}}}space"
_READ = {*ATTRIBUTES, "style", _SPACE}
# These have an attribute of their own for a transform.
_WITHOUT_TRANSFORM = ("linearGradient", "radialGradient", "pattern")
_EMPTY: Block = [], []


class Cascade:
    def __init__(self, root: XmlNode, sheets: Sheets) -> None:
        self.font_faces, self.contents = sheets.font_faces, sheets.contents
        self.matcher = Matcher(root, sheets.rules) if sheets.rules else None
        self.declared = self._declared

    def remember(self) -> None:
        """Keeps each element's declarations, for a document that draws elements many times."""
        self.declared = functools.cache(self._declared)

    def _declared(self, node: XmlNode) -> Declared:
        declared, own = [], _EMPTY
        for name, text in node.items():
            if name not in _READ:
                continue
            if name == "style":
                own = inline(text)
            elif name == _SPACE:
                declared.append(("white-space", "pre" if text == "preserve" else "normal"))
            elif name != "transform" or _is_transform(node, text.strip()):
                declared.append((name, text.strip()))
        normal, important = self.matcher.block(node) if self.matcher else _EMPTY
        return [*declared, *normal, *own[0], *important, *own[1]]


def _is_transform(node: XmlNode, text: str) -> bool:
    """The attribute takes neither CSS's percentages nor its new functions."""
    is_read = "%" not in text and is_supported("transform", text)
    return bool(is_read) and tag_of(node) not in _WITHOUT_TRANSFORM
