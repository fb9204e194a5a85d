"""Matches rules to elements, within a limit on the work that it takes."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cssselect2

from arraygfx.raster._svg.css.declarations import Block
from arraygfx.raster._svg.css.sheets import Rule
from arraygfx.raster._svg.css.unknown import doubtful
from arraygfx.raster._svg.limits import MAX_MATCHING, MAX_SELECTORS, check_limit
from arraygfx.raster._svg.source import XmlNode

# Selectors with only names, classes and ids, which need not look at an element's relatives.
_LOCAL = re.compile(r"[\w.#*,-]+")
_ALWAYS = ":not(:hover)"
# Other pseudo-elements select nothing in SVG.
_PARTS_OF_TEXT = ("first-letter", "first-line")
# Past this many pseudo-classes that are not understood, a rule is taken to match everything.
_MAX_UNKNOWN = 3
# A selector is compiled to one Python expression, which is slow to compile if it is long.
_MAX_SELECTOR = 10_000


class Matcher:
    def __init__(self, root: XmlNode, rules: Sequence[Rule]) -> None:
        self.local, self.others, self.steps = cssselect2.Matcher(), cssselect2.Matcher(), 0
        self.wrapper = self._wrapper()
        self.known: dict[Any, tuple[Block, int]] = {}
        check_limit(sum(1 + x.selectors.count(",") for x in rules), MAX_SELECTORS, "selectors")
        for order, rule in enumerate(rules):
            matcher = self.local if _LOCAL.fullmatch(rule.selectors) else self.others
            scans = "-of-type" in rule.selectors.lower()
            for selector, doubt in _compiled(rule):
                block = _in_doubt(rule.block, doubt) if doubt else rule.block
                selector.test = functools.partial(self._test, selector.test, scans)
                matcher.add_selector(selector, (rule.layer, selector.specificity, order, block))
        self.local_matches: dict[Any, list[Any]] = {}
        whole = self.wrapper.from_xml_root(root).iter_subtree() if self.others.order else ()
        self.wrappers = {wrapper.etree_element: wrapper for wrapper in whole}
        self.steps = 0

    def _step(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_MATCHING:
            check_limit(self.steps, MAX_MATCHING, "steps to match its selectors")

    def _test(self, test: Callable[[Any], Any], scans: bool, element: Any) -> Any:
        """Some selectors scan an element's siblings, at about 16 a step."""
        self._step(1 + scans * len(element.etree_siblings) // 16)
        return test(element)

    def _wrapper(self) -> Any:
        """An element class that counts searches among relatives, to bound a selector's cost."""

        def counted(name: str) -> property:
            def relatives(element: Any) -> Any:
                found = getattr(cssselect2.ElementWrapper, name).__get__(element)
                self._step(1 + len(found))
                return found

            return property(relatives)

        def iter_children(element: Any) -> Any:
            self._step(1 + len(element.etree_children))
            return cssselect2.ElementWrapper.iter_children(element)

        counters = {name: counted(name) for name in ("ancestors", "previous_siblings")}
        return type(
            "Element", (cssselect2.ElementWrapper,), {**counters, "iter_children": iter_children}
        )

    def block(self, node: XmlNode) -> Block:
        """The declarations of the rules that match, from the weakest to the strongest."""
        id = node.get("id")
        key: Any = node.tag, node.get("class"), id if id in self.local.id_selectors else None
        if (matches := self.local_matches.get(key)) is None:
            matches = self.local_matches[key] = self.local.match(self.wrapper.from_xml_root(node))
        if self.wrappers and (others := self.others.match(self.wrappers[node])):
            matches, key = matches + others, (key, *(match[1] for match in others))
        if key not in self.known:
            found = sorted((match[3] for match in matches), key=lambda x: x[:3])
            normal = [pair for *_, block in found for pair in block[0]]
            found.sort(key=lambda x: x[0], reverse=True)  # for `!important`, early layers win
            important = [pair for *_, block in found for pair in block[1]]
            # Thousands of declarations overflow the parsers' caches, so each then costs more.
            count = sum(name[:2] != "--" for name, _ in normal + important)
            self.known[key] = (normal, important), count // 4 + count**2 // 512
        block, steps = self.known[key]
        self._step(steps)
        return block


def _in_doubt(block: Block, cause: str) -> Block:
    normal, important = ([(name, doubtful(cause)) for name, _ in part] for part in block)
    return normal, important


def _compiled(rule: Rule) -> Iterator[tuple[Any, str | None]]:
    """Each selector, and what is not understood about where it applies."""
    text, doubt = rule.selectors, rule.doubt
    check_limit(max(map(len, text.split(","))), _MAX_SELECTOR, "characters in a selector")
    for attempt in range(_MAX_UNKNOWN + 1):
        try:
            selectors = cssselect2.compile_selector_list(
                text if attempt < _MAX_UNKNOWN else "*", rule.namespaces
            )
            break
        except (SyntaxError, MemoryError):  # it compiles them to Python
            text, doubt = "*", f"the selector {rule.selectors:.60}"
        except AttributeError:  # it fails so on a namespace with no name after it
            return
        except cssselect2.SelectorError as error:
            if error.args[0] != "Unknown pseudo-class" or error.args[1].startswith("-"):
                return  # a browser drops the rule too
            doubt = f"the selector :{error.args[1]:.40}"
            pseudo_class = rf":{re.escape(error.args[1])}(?![\w-])(\([^()]*\))?"
            text = re.sub(pseudo_class, _ALWAYS, text, flags=re.IGNORECASE)
    for selector in selectors:
        if selector.pseudo_element in _PARTS_OF_TEXT:
            yield selector, f"the selector ::{selector.pseudo_element}"
        elif not selector.pseudo_element:
            yield selector, doubt
