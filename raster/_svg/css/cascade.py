"""The CSS cascade: an element's declarations, from attributes, style sheets and `style`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import cssselect2
import tinycss2

from arraygfx.raster._svg.css import text_properties
from arraygfx.raster._svg.css.style import ATTRIBUTES, MARKERS, Declared
from arraygfx.raster._svg.limits import MAX_CSS, MAX_MATCHING, MAX_SELECTORS, check_limit
from arraygfx.raster._svg.source import XML, XmlNode, tag_of


@functools.lru_cache(maxsize=4096)
def _declarations(text: str) -> tuple[Declared, Declared]:
    """The normal declarations, and the `!important` ones."""
    found: tuple[Declared, Declared] = [], []
    for item in tinycss2.parse_blocks_contents(text, skip_comments=True):
        if item.type == "declaration":
            value = tinycss2.serialize(item.value).strip()
            found[item.important].extend(_longhands(item.lower_name, value))
    return found


def _longhands(name: str, text: str) -> Declared:
    if name == "marker":
        return [(marker, text) for marker in MARKERS]
    if (parts := text_properties.longhands(name, text)) is not None:
        return parts
    return [("background-color" if name == "background" else name, text)]


class Cascade:
    def __init__(self, root: XmlNode, unsupported: Callable[[str], None]) -> None:
        nodes = (x for x in root.iter("{*}style") if tag_of(x))
        sheets = [x.text or "" for x in nodes if _is_for_screens(x)]
        check_limit(sum(map(len, sheets)), MAX_CSS, "characters of style sheets")
        check_limit(sum(sheet.count("{") for sheet in sheets), MAX_SELECTORS, "selectors")
        self.matcher, self.selectors, self.steps = cssselect2.Matcher(), 0, 0
        self.font_faces: list[dict[str, str]] = []  # the descriptors of each @font-face
        for sheet in sheets:
            self._add(sheet, unsupported)
        whole = self._wrapper().from_xml_root(root).iter_subtree() if self.selectors else ()
        self.wrappers = {wrapper.etree_element: wrapper for wrapper in whole}
        self.declared = functools.cache(self._declared)

    def _step(self, steps: int) -> None:
        self.steps += steps
        check_limit(self.steps, MAX_MATCHING, "steps to match its selectors")

    def _wrapper(self) -> Any:
        """An element class that counts searches among relatives, to bound a selector's cost."""

        def counted(name: str) -> property:
            def relatives(element: Any) -> Any:
                found = getattr(cssselect2.ElementWrapper, name).__get__(element)
                self._step(1 + len(found))
                return found

            return property(relatives)

        counters = {name: counted(name) for name in ("ancestors", "previous_siblings")}
        return type("Element", (cssselect2.ElementWrapper,), counters)

    def _add(self, sheet: str, unsupported: Callable[[str], None]) -> None:
        for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
            if rule.type == "at-rule" and rule.lower_at_keyword == "font-face":
                self.font_faces.append(
                    dict(_declarations(tinycss2.serialize(rule.content or ()))[0])
                )
            elif rule.type == "at-rule" and rule.lower_at_keyword not in ("charset", "keyframes"):
                unsupported(f"the CSS rule @{rule.lower_at_keyword:.40}")
            if rule.type != "qualified-rule":
                continue
            self.selectors += 1 + rule.prelude.count(",")
            check_limit(self.selectors, MAX_SELECTORS, "selectors")
            block = _declarations(tinycss2.serialize(rule.content))
            for selector in _selectors(rule.prelude):
                selector.test = functools.partial(self._test, selector.test, 1 + len(block[0]) // 8)
                self.matcher.add_selector(selector, block)

    def _test(self, test: Callable[[Any], Any], steps: int, element: Any) -> Any:
        self._step(steps)
        return test(element)

    def _declared(self, node: XmlNode) -> Declared:
        declared = [(name, text.strip()) for name, text in node.items() if name in ATTRIBUTES]
        if space := node.get(f"{{{XML}}}space"):
            declared.append(("white-space", "pre" if space == "preserve" else "normal"))
        matches = self.matcher.match(self.wrappers[node]) if self.wrappers else ()
        blocks = [block for _, _, pseudo, block in matches if not pseudo]
        blocks += [_declarations(text)] if (text := node.get("style")) else []
        return declared + [pair for rank in (0, 1) for block in blocks for pair in block[rank]]


def _is_for_screens(sheet: XmlNode) -> bool:
    media = {name.strip().lower() for name in sheet.get("media", "").split(",")}
    return sheet.get("type", "") in ("", "text/css") and bool(media & {"", "all", "screen"})


def _selectors(prelude: Any) -> Iterable[Any]:
    try:
        return cssselect2.compile_selector_list(prelude)
    except (cssselect2.SelectorError, SyntaxError, MemoryError):  # it compiles them to Python
        return ()
