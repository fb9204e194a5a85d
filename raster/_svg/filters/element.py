"""The `filter` element: its region, and how its steps are wired by `in` and `result`."""

import functools
from typing import NamedTuple

import numpy as np

from arraygfx.raster._filters.colors import Composite
from arraygfx.raster._filters.filter import Filter
from arraygfx.raster._filters.gaussian import GaussianBlur, Shadow
from arraygfx.raster._filters.graph import Drawing
from arraygfx.raster._filters.pictures import SOURCE, FilterBlur, Filtered, FilterShadow
from arraygfx.raster._pictures.picture import Group, Picture, fill
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.filters.primitives import PRIMITIVES, Primitive
from arraygfx.raster._svg.images import image
from arraygfx.raster._svg.limits import MAX_FILTER_ELEMENTS, MAX_FILTER_STEPS, Cost, check_limit
from arraygfx.raster._svg.paints import painted
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.pictures import Element
from arraygfx.raster._svg.source import XmlNode, href, tag_of
from arraygfx.raster._svg.values import Rect

ONE_FILTER = Cost(blurs=1)

_SIDES = ("x", "y", "width", "height")
_PAINTS = {"FillPaint": "fill", "StrokePaint": "stroke"}


class _Result(NamedTuple):
    filter: Filter | None  # None is transparent
    region: Rect


def through_element(node: XmlNode, source: Fragment, scope: Scope) -> Fragment:
    """`source` through the filter `node`. Without steps or a region, that shows nothing."""
    if node in scope.open:  # its own feImage uses it
        return Fragment()
    chain = scope.document.chain(node, "filter")
    elements = sum(int(link.xpath("count(.//*)")) for link in chain)
    scope.loading.spend(elements, MAX_FILTER_ELEMENTS, "elements in filters, counted at each use")
    given = {name: text for link in reversed(chain) for name, text in link.items()}
    steps = next(filter(None, ([x for x in link if tag_of(x)[:2] == "fe"] for link in chain)), [])
    check_limit(len(steps), MAX_FILTER_STEPS, "steps in a filter")
    in_box = given.get("filterUnits") != "userSpaceOnUse"
    steps_in_box = given.get("primitiveUnits") == "objectBoundingBox"
    box = source.area_box() if in_box or steps_in_box else None
    if not steps or ((in_box or steps_in_box) and not box):
        return Fragment()
    region = scope.region(given, "-10%", "-10%", "120%", "120%", within=box if in_box else None)
    if min(region[2:]) <= 0:
        return Fragment()
    wiring = _Wiring(source, scope.entered(node), region, box if steps_in_box else None)
    for step in steps:
        wiring.add(step)
    return wiring.output()


class _Wiring:
    def __init__(self, source: Fragment, scope: Scope, region: Rect, unit: Rect | None) -> None:
        self.source, self.scope, self.region, self.unit = source, scope, region, unit
        self.last, self.cost = _Result(SOURCE, region), Cost.of(source.cost, ONE_FILTER)
        self.results: dict[str, _Result] = {}
        self.standard = functools.cache(self._standard)

    def add(self, node: XmlNode) -> None:
        if (name := tag_of(node)) != "feImage" and name not in PRIMITIVES:
            return
        inputs = self._inputs(node, name)
        region = self._region(node, [] if name == "feTile" else [x.region for x in inputs])
        if min(region[2:]) <= 0:
            result = None
        elif name == "feImage":
            result = self._drawing(self._image(node, region))
        else:
            style = self.scope.document.style_at(node)
            given = Primitive(node, style, self.scope, self.unit, region, *_unzipped(inputs))
            result = PRIMITIVES[name](given)
        if result and _union([region, self.region]) != _union([region]):
            result = result.crop(region)
        self.last = self.results[node.get("result", "")] = _Result(result, region)

    def output(self) -> Fragment:
        if (output := self.last.filter) is None:
            return Fragment()
        if not output.steps:
            return self.source.cropped(self.region)
        picture = self.source.picture or Group(())
        if simple := _blur_or_shadow(picture, output, self.region):
            return Fragment(simple, cost=Cost.of(self.cost, deeper=1)).cropped(self.region)
        return Fragment(Filtered(picture, output, self.region), cost=Cost.of(self.cost, deeper=2))

    def _inputs(self, node: XmlNode, name: str) -> list[_Result]:
        if name == "feMerge":
            names = [x.get("in") for x in node if tag_of(x) == "feMergeNode"]
            check_limit(len(names), MAX_FILTER_STEPS, "steps in a filter")
        elif name in ("feBlend", "feComposite", "feDisplacementMap"):
            names = [node.get("in"), node.get("in2")]
        else:
            names = [] if name in ("feFlood", "feImage", "feTurbulence") else [node.get("in")]
        return [
            (x and (self.standard(x.strip()) or self.results.get(x))) or self.last for x in names
        ]

    def _standard(self, name: str) -> _Result | None:
        if name in ("SourceGraphic", "SourceAlpha"):
            return _Result(SOURCE.alpha() if name == "SourceAlpha" else SOURCE, self.region)
        if name in _PAINTS:
            make, target = (
                functools.partial(fill, rect(*self.region)),
                self.source._replace(cost=Cost(1, 4)),
            )
            return _Result(
                self._drawing(painted(_PAINTS[name], make, target, self.scope)), self.region
            )
        if name in ("BackgroundImage", "BackgroundAlpha"):
            self.scope.loading.unsupported(f"the filter input {name}")
            return _Result(None, self.region)
        return None

    def _region(self, node: XmlNode, inputs: list[Rect]) -> Rect:
        """A step's own region. By default it holds those of its inputs."""
        usual = _union(inputs) if set(inputs) - {self.region} else self.region
        if not any(texts := [node.get(name) for name in _SIDES]):
            return usual
        given = self.scope.region(dict(node.items()), *"0000", within=self.unit)
        sides = zip(texts, given, usual, strict=True)
        return tuple(own if text and values.length(text) else other for text, own, other in sides)

    def _image(self, node: XmlNode, region: Rect) -> Fragment:
        scope = self.scope._replace(style=self.scope.document.style_at(node))
        if not href(node).startswith("#"):
            return image(
                dict(node.items()) | dict(zip(_SIDES, map(repr, region), strict=True)), scope
            )
        target = scope.document.find(href(node))
        if target is None or target in scope.open:
            return Fragment()
        scope.document.redraw(target)
        corner = values.translation(*region[:2])
        scope = scope._replace(style=scope.document.style_at(target.getparent()))
        part = scope.loading.draw(target, scope.through(corner))
        if isinstance(part.picture, Element):  # whose id serves only to refer to it
            part = part._replace(picture=part.picture.pictures[0])
        return part.moved(corner)

    def _drawing(self, part: Fragment) -> Filter | None:
        self.cost = Cost.of(self.cost, part.cost, ONE_FILTER)
        return Filter._of(Drawing(part.picture)) if part.picture else None


def _unzipped(results: list[_Result]) -> tuple[list[Filter | None], list[Rect]]:
    return [x.filter for x in results], [x.region for x in results]


def _union(regions: list[Rect]) -> Rect:
    corners = np.reshape(regions, (-1, 2, 2)).cumsum(1)
    low, high = corners[:, 0].min(0), corners[:, 1].max(0)
    return (*low.tolist(), *(high - low).tolist())


def _blur_or_shadow(picture: Picture, filter: Filter, region: Rect) -> Picture | None:
    match filter.steps, filter.inputs:
        case [GaussianBlur() as step], _:
            return FilterBlur(picture, step.sigma, region, step.linear)
        case [Shadow() as step, Composite(blend="over") as merge], (_, (1, 0)):
            return FilterShadow(picture, step.sigma, step.offset, step.color, region, merge.linear)
    return None
