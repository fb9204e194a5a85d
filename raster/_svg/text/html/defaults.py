"""The elements that a label may hold, with the styles that HTML and its attributes give them."""

import re

from arraygfx.raster._svg.css.declarations import inline
from arraygfx.raster._svg.css.style import Declared
from arraygfx.raster._svg.source import XmlNode

_HEADINGS = [(2, 0.67), (1.5, 0.83), (1.17, 1), (1, 1.33), (0.83, 1.67), (0.67, 2.33)]
_LIST = "display:block; margin:1em 0; padding-left:40px; list-style-type:"
_GROUPS = {
    "span font a label abbr nobr br wbr": "",
    "div html section article header footer main": "display:block",
    "body": "display:block; margin:8px",
    "head style title meta link": "display:none",
    "p": "display:block; margin:1em 0",
    "blockquote": "display:block; margin:1em 40px",
    "center": "display:block; text-align:center",
    "pre": "display:block; margin:1em 0; white-space:pre; font-family:monospace",
    "hr": "display:block; margin:.5em auto; border:1px solid #9a9a9a; border-bottom-color:#eee",
    "ul": _LIST + "disc",
    "ol": _LIST + "decimal",
    "li": "display:list-item",
    "b strong": "font-weight:bolder",
    "i em cite var": "font-style:italic",
    "u ins": "text-decoration:underline",
    "s strike del": "text-decoration:line-through",
    "code tt kbd samp": "font-family:monospace",
    "small": "font-size:smaller",
    "big": "font-size:larger",
    "sub": "font-size:smaller; vertical-align:sub",
    "sup": "font-size:smaller; vertical-align:super",
    "mark": "background-color:yellow; color:black",
    **{
        f"h{level}": f"display:block; font-weight:bold; font-size:{size}em; margin:{margin}em 0"
        for level, (size, margin) in enumerate(_HEADINGS, 1)
    },
}
ELEMENTS = {name: text for names, text in _GROUPS.items() for name in names.split()}
_FONT_SIZES = "x-small small medium large x-large xx-large xxx-large".split()
_USUAL_FONT_SIZE = 3


def defaults_of(node: XmlNode, name: str) -> Declared:
    declared = [*inline(ELEMENTS[name])[0]]
    attributes = {"dir": "direction", "align": "text-align"}
    if name == "font":
        attributes |= {"color": "color", "face": "font-family"}
        if size := re.fullmatch(r"\s*([-+]?)(\d{1,3})\s*", node.get("size", "")):
            level = int(size[0]) + _USUAL_FONT_SIZE * bool(size[1])
            declared.append(("font-size", _FONT_SIZES[max(1, min(level, len(_FONT_SIZES))) - 1]))
    declared += [(new, node.get(old).strip()) for old, new in attributes.items() if node.get(old)]
    if node.get("dir"):
        declared.append(("unicode-bidi", "isolate"))
    if name == "a" and node.get("href") is not None:
        declared += [("color", "#00e"), ("text-decoration-line", "underline")]
    if name == "nobr":
        declared.append(("text-wrap-mode", "nowrap"))
    if name == "hr" and node.get("size") == "1":
        declared.append(("border-bottom-width", "0"))
    return declared + [("display", "none")] * (node.get("hidden") is not None)
