"""Filters: blurs, drop shadows, and the primitives (steps) that editors build them from.

Each step's result is a picture, so it stays resolution-independent and differentiable.
"""

import re

from arraygfx.raster._pictures.picture import blur, drop_shadow, fill
from arraygfx.raster._pictures.shapes import rect
from arraygfx.raster._svg import values
from arraygfx.raster._svg.css.style import CSS_BLENDS
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.limits import Cost, check_limit
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.parts import Fragment, combined
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.values import Rgba, translation

_MAX_STEPS = 64
_OPERATORS = {"over": "over", "xor": "xor", "lighter": "plus", "atop": "source-atop"}
_COLOR = re.compile(r"#\w+|\b[a-zA-Z]+(\([^)]*\))?")


class _Unsupported(Exception):
    pass


def filtered(part: Fragment, scope: Scope) -> Fragment:
    """Applies the element's filters. One with an unsupported step is skipped entirely."""
    check_limit(len(scope.style["filter"]), _MAX_STEPS, "steps in a filter")
    for name, arguments in scope.style["filter"]:
        try:
            part = _applied(name, arguments, part, scope)._replace(extent=part.extent)
        except _Unsupported as error:
            scope.loading.unsupported(str(error))
    return part


def _applied(name: str, arguments: str, part: Fragment, scope: Scope) -> Fragment:
    if name == "url":
        node = scope.document.find(arguments.strip().strip("\"'"), "filter")
        return part if node is None else _Filter(node, part, scope).result()
    color = _COLOR.search(arguments)
    sizes = [scope.pixels(x) for x in values.lengths(_COLOR.sub("", arguments)) or ()]
    if name == "blur":
        return _blurred(part, [*sizes, 0][:1] * 2)
    if name == "drop-shadow":
        given = (color and values.color(color[0])) or "currentcolor"
        dx, dy, sigma = [*sizes, 0, 0, 0][:3]
        return _shadowed(part, (dx, dy), [sigma] * 2, color_of(scope.style, given, 1))
    if name == "opacity":
        return part.grouped(opacity=1 if (share := values.fraction(arguments)) is None else share)
    raise _Unsupported(f"the filter {name}()")


def _blurred(part: Fragment, sigma: list[float]) -> Fragment:
    if not part.picture or min(sigma) < 0 or not any(sigma):
        return part
    return Fragment(blur(part.picture, sigma), cost=Cost.of(part.cost, Cost(blurs=1), deeper=1))


def _shadowed(
    part: Fragment, offset: tuple[float, float], sigma: list[float], color: Rgba
) -> Fragment:
    cost = Cost.of(part.cost, part.cost, Cost(blurs=1), deeper=1)
    return Fragment(part.picture and drop_shadow(part.picture, offset, sigma, color), cost=cost)


def _blended(source: Fragment, backdrop: Fragment, blend: str) -> Fragment:
    return combined([backdrop, source.grouped(blend=blend)]).grouped(opacity=1)


class _Filter:
    def __init__(self, node: XmlNode, source: Fragment, scope: Scope) -> None:
        chain = scope.document.chain(node, "filter")
        self.given = {name: text for link in reversed(chain) for name, text in link.items()}
        steps = ([x for x in link if tag_of(x)[:2] == "fe"] for link in chain)
        self.steps = next(filter(None, steps), [])
        self.scope, self.box = scope, source.area_box()
        self.last, self.results = source, {"SourceGraphic": source}

    def result(self) -> Fragment:
        check_limit(len(self.steps), _MAX_STEPS, "steps in a filter")
        in_box = self.given.get("filterUnits") != "userSpaceOnUse"
        steps_in_box = self.given.get("primitiveUnits") == "objectBoundingBox"
        if not self.steps or ((in_box or steps_in_box) and not self.box):
            return Fragment()
        within = self.box if in_box else None
        self.region = self.scope.region(self.given, "-10%", "-10%", "120%", "120%", within=within)
        self.unit = self.box[2:] if self.box and steps_in_box else (1, 1)
        for step in self.steps:
            if any(step.get(name) for name in ("x", "y", "width", "height")):
                self.scope.loading.unsupported("a filter step's own region")
            self.results[step.get("result", "")] = self.last = self.step(step)
        return self.last.cropped(self.region)

    def input(self, step: XmlNode, attribute: str = "in") -> Fragment:
        name = step.get(attribute)
        if name == "SourceAlpha":
            return self.flood((0, 0, 0, 1)).clipped(self.results["SourceGraphic"])
        if name in ("BackgroundImage", "BackgroundAlpha", "FillPaint", "StrokePaint"):
            raise _Unsupported(f"the filter input {name}")
        return self.results.get(name, self.last) if name else self.last

    def flood(self, color: Rgba) -> Fragment:
        picture = fill(rect(*self.region), color) if color[3] else None
        return Fragment(picture, cost=Cost(1, 4))

    def pair(self, step: XmlNode, *names: str, default: float) -> list[float]:
        given = [x for name in names for x in values.numbers(step.get(name, "")) or [default]]
        first, second = (given * 2)[:2] if len(given) <= 2 else (default, default)
        return [values.bounded(first * self.unit[0]), values.bounded(second * self.unit[1])]

    def step(self, step: XmlNode) -> Fragment:
        name, style = tag_of(step), self.scope.document.style_at(step)
        color = color_of(style, style["flood-color"], style["flood-opacity"])
        if name == "feFlood":
            return self.flood(color)
        if name == "feMerge":
            inputs = (self.input(x) for x in step if tag_of(x) == "feMergeNode")
            return combined(x.grouped(opacity=1) for x in inputs)
        source = self.input(step)
        if name == "feGaussianBlur":
            return _blurred(source, self.pair(step, "stdDeviation", default=0))
        if name == "feOffset":
            return source.moved(translation(*self.pair(step, "dx", "dy", default=0)))
        if name == "feDropShadow":
            dx, dy = self.pair(step, "dx", "dy", default=2)
            return _shadowed(source, (dx, dy), self.pair(step, "stdDeviation", default=2), color)
        if name == "feColorMatrix":
            return self.tinted(step, source)
        if name == "feBlend":
            mode = step.get("mode") if step.get("mode") in CSS_BLENDS else "over"
            return _blended(source, self.input(step, "in2"), mode)
        if name == "feComposite":
            return self.composited(step, source, self.input(step, "in2"))
        raise _Unsupported(f"the filter {name:.40}")

    def composited(self, step: XmlNode, source: Fragment, backdrop: Fragment) -> Fragment:
        """feComposite, by masks where possible, since those can be saved back to SVG."""
        operator = step.get("operator", "over")
        # Figma writes "the backdrop minus the source" this way, for an inner shadow.
        if [operator, *(step.get(f"k{i}", "0") for i in "1234")] == "arithmetic 0 -1 1 0".split():
            operator, source, backdrop = "out", backdrop, source
        if operator == "in":
            return source.clipped(backdrop)
        if operator == "out":
            outside = self.flood((1, 1, 1, 1)), self.flood((0, 0, 0, 1)).clipped(backdrop)
            return source.clipped(combined(outside), "mask")
        if operator not in _OPERATORS:
            raise _Unsupported("the filter feComposite with arithmetic")
        return _blended(source, backdrop, _OPERATORS[operator])

    def tinted(self, step: XmlNode, source: Fragment) -> Fragment:
        """feColorMatrix, supported only if it gives one colour and scales the source's alpha."""
        entries = values.numbers(step.get("values", "")) or []
        if step.get("type", "matrix") == "matrix" and len(entries) == 20:
            color = tuple(max(0, min(entries[i], 1)) for i in (4, 9, 14, 18))
            if not any(x for i, x in enumerate(entries) if i not in (4, 9, 14, 18)):
                return self.flood(color).clipped(source)
        raise _Unsupported("the filter feColorMatrix, other than as a tint,")
