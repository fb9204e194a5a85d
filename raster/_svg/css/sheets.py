"""Reads a document's style sheets, with their at-rules and nesting, into a flat list of rules."""

import itertools
import math
import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import tinycss2

from arraygfx.raster._svg.calc import Token, significant, split
from arraygfx.raster._svg.css import conditions
from arraygfx.raster._svg.css.declarations import Block, block_of
from arraygfx.raster._svg.limits import MAX_CSS, MAX_SELECTORS, check_limit
from arraygfx.raster._svg.source import NAMESPACE, XHTML, XmlNode, linked

# Real sheets nest a few levels. Each level of a selector becomes several in compiled Python.
_MAX_LEVELS = 16
_MAX_IMPORTS = 256
# An embedded font can be far longer than all the rules, and need not be tokenized.
_LONG_DATA = re.compile(r"data:[\w/+.;=-]{0,99};base64,[A-Za-z0-9+/=]{1024,}+(?=[\"')])")
# These apply to no element of a still picture on a screen.
_HARMLESS = re.compile(
    "-.*|charset|keyframes|page|viewport|view-transition|starting-style|counter-style|position-try"
)


class Rule(NamedTuple):
    selectors: str
    namespaces: dict[str | None, str]
    block: Block
    layer: tuple[float, ...]  # sorts from the weakest to the strongest
    doubt: str | None  # an enclosing rule that is not understood


class _Place(NamedTuple):
    """What a rule takes from the rules and files around it."""

    namespaces: dict[str | None, str]
    files: tuple[str, ...] = ()
    selectors: str | None = None
    layer: tuple[int, ...] = ()
    doubt: str | None = None
    level: int = 0

    def under(self, truth: conditions.Truth, rule: str) -> "_Place | None":
        return self if truth else None if truth is False else self._replace(doubt=rule)


class Sheets:
    def __init__(
        self,
        root: XmlNode,
        viewport: tuple[float, float],
        report: Callable[[str], None],
        base: Path | None,
        folder: Path | None,
    ) -> None:
        self.viewport, self.report, self.base, self.folder = viewport, report, base, folder
        self.rules: list[Rule] = []
        self.font_faces: list[dict[str, str]] = []  # the descriptors of each @font-face
        self.texts: list[str] = []
        self._data: dict[str, str] = {}  # long data URLs, by the short ones that stand for them
        self._layers: dict[tuple[tuple[int, ...], object], int] = {}
        self._characters = self._blocks = self._selector_text = self._imports = 0
        before = reversed(list(root.itersiblings(preceding=True)))
        links = [x for x in before if getattr(x, "target", "") == "xml-stylesheet"]
        tags = f"{{{NAMESPACE}}}style", f"{{{XHTML}}}style", f"{{{XHTML}}}link"
        for node in (*links, *root.iter(*tags)):
            if node.get("type", "") not in ("", "text/css") or node.get("alternate") == "yes":
                continue
            query = tinycss2.parse_component_value_list(node.get("media", ""))
            if not (place := self._for_media(query, _Place({}))):
                continue
            if node.tag in tags[:2]:
                self._sheet(node.text or "", place)
            elif node.get("rel", "stylesheet").lower() == "stylesheet":
                self._linked(node.get("href", ""), place, "link")

    def _for_media(self, query: Sequence[Token], place: _Place) -> _Place | None:
        return place.under(conditions.media(query, self.viewport), _named("media", query))

    def _set_aside(self, match: re.Match[str]) -> str:
        self._data[short := f"data:long,{len(self._data)}"] = match[0]
        return short

    def contents(self, address: str) -> bytes:
        """What an address in a sheet refers to. Raises a ValueError or an OSError."""
        return linked(self._data.get(address, address), self.base, self.folder)

    def _sheet(self, text: str, place: _Place) -> None:
        text = _LONG_DATA.sub(self._set_aside, text)
        self._characters += len(text)
        self._blocks += text.count("{")
        check_limit(self._characters, MAX_CSS, "characters of style sheets")
        check_limit(self._blocks, MAX_SELECTORS, "selectors")
        self.texts.append(text)
        place, may_import = place._replace(namespaces={}), True
        for rule in tinycss2.parse_stylesheet(text, skip_comments=True, skip_whitespace=True):
            may_import &= getattr(rule, "content", None) is None
            if getattr(rule, "lower_at_keyword", "") != "import":
                self._rule(rule, place)
            elif may_import:
                self._import(significant(rule.prelude), place)

    def _linked(self, address: str, place: _Place, how: str) -> None:
        if place.files and ":" not in address:  # it is relative to the sheet that imports it
            address = posixpath.normpath(
                posixpath.join(posixpath.dirname(place.files[-1]), address)
            )
        self._imports += 1
        check_limit(self._imports, _MAX_IMPORTS, "linked style sheets")
        try:
            text = self.contents(address).decode("utf-8-sig", "replace")
        except (OSError, ValueError) as error:
            self.report(f"the style sheet {address[:60]!r} ({how}) is not read: {error}")
            return
        if address not in place.files:
            self._sheet(text, place._replace(files=(*place.files, address)))

    def _import(self, tokens: list[Token], outer: _Place) -> None:
        place: _Place | None = outer
        if not tokens or (address := _address(tokens.pop(0))) is None:
            return
        if tokens and _name(tokens[0]) == "layer":
            place = self._layer(getattr(tokens.pop(0), "arguments", ()), outer)
        if place and tokens and _name(tokens[0]) == "supports":
            test = [tinycss2.ast.ParenthesesBlock(0, 0, getattr(tokens.pop(0), "arguments", []))]
            place = place.under(conditions.supports(test), _named("supports", test))
        if place := place and self._for_media(tokens, place):
            self._linked(address, place, "@import")

    def _layer(self, name: Sequence[Token], place: _Place) -> _Place:
        """Layers are numbered as they are first named. One with no name is always new."""
        layer = place.layer
        for part in [x.value for x in name if x.type == "ident"][:_MAX_LEVELS] or [object()]:
            layer = (*layer, self._layers.setdefault((layer, part), len(self._layers)))
        return place._replace(layer=layer)

    def _rule(self, rule: Token, place: _Place) -> None:
        inner: _Place | None = None
        if rule.type == "qualified-rule":
            inner = place._replace(selectors=self._selectors(rule.prelude, place.selectors))
        elif rule.type == "at-rule":
            inner = self._at_rule(rule, place)
        if not inner or rule.content is None:
            return
        check_limit(place.level, _MAX_LEVELS, "levels of nesting in a style sheet")
        inner = inner._replace(level=place.level + 1)
        items = tinycss2.parse_blocks_contents(rule.content, True, True)
        for are_declarations, run in itertools.groupby(items, lambda x: x.type == "declaration"):
            if not are_declarations:
                for item in run:
                    self._rule(item, inner)
            elif inner.selectors is not None:
                layer = (*inner.layer, math.inf)  # a layer's own rules beat its sublayers'
                self.rules.append(
                    Rule(inner.selectors, inner.namespaces, block_of(run), layer, inner.doubt)
                )
            elif inner.doubt != place.doubt and rule.lower_at_keyword not in ("media", "supports"):
                self.report(f"{inner.doubt} is not supported")

    def _at_rule(self, rule: Token, place: _Place) -> _Place | None:
        """The place of its content, if that is to be read."""
        name, prelude = rule.lower_at_keyword, significant(rule.prelude)
        if name == "media":
            return self._for_media(rule.prelude, place)
        if name == "supports":
            return place.under(conditions.supports(prelude), _named(name, rule.prelude))
        if name == "layer":
            first, *_ = (self._layer(part, place) for part in split(prelude))
            return first
        if name == "font-face":
            items = tinycss2.parse_blocks_contents(rule.content or (), skip_comments=True)
            self.font_faces.append(dict(block_of(items)[0]))
        elif name == "namespace" and prelude:
            place.namespaces[prelude[0].serialize() if prelude[1:] else None] = (
                _address(prelude[-1]) or ""
            )
        elif not _HARMLESS.fullmatch(name):
            return place._replace(doubt=_named(name, ()))
        return None

    def _selectors(self, prelude: Sequence[Token], outer: str | None) -> str:
        """A nested rule's selectors, written out in full."""
        parts = [tinycss2.serialize(part).strip() for part in split(prelude)]
        if outer is None:
            return ",".join(parts) if "&" not in prelude else ",".join(parts).replace("&", ":root")
        text = ",".join(part if "&" in part else f"& {part}" for part in parts)
        self._selector_text += len(text) + text.count("&") * len(outer)
        check_limit(self._selector_text, MAX_CSS // 8, "characters of nested selectors")
        return text.replace("&", f":is({outer})")


def _named(rule: str, prelude: Sequence[Token]) -> str:
    return f"the CSS rule @{rule:.40} {tinycss2.serialize(prelude).strip():.60}".strip()


def _name(token: Token) -> str:
    return getattr(token, "lower_name", getattr(token, "lower_value", ""))


def _address(token: Token) -> str | None:
    if token.type == "function" and token.lower_name == "url" and significant(token.arguments):
        token = significant(token.arguments)[0]
    return token.value if token.type in ("url", "string") else None
