"""The list of functions in the `filter` property."""

import functools
import re
from collections.abc import Callable

from arraygfx.raster._filters.colors import ADJUSTMENTS
from arraygfx.raster._filters.pictures import SOURCE, Filtered
from arraygfx.raster._pictures.picture import blur, drop_shadow
from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.filters.element import ONE_FILTER, through_element
from arraygfx.raster._svg.limits import MAX_FILTER_STEPS, Cost, check_limit
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.tiles import has_blend

Function = Callable[[Fragment], Fragment]

_COLOR = re.compile(r"#\w+|(?<![\w.])[a-zA-Z][\w-]*(\((?:[^()]|\([^()]*\))*\))?")
# These may be above 100%.
_UNBOUNDED = ("brightness", "contrast", "saturate")


def filtered(part: Fragment, scope: Scope) -> Fragment:
    """Applies the element's filters. As in CSS, an invalid one makes the whole list invalid."""
    if not (given := scope.style["filter"]):
        return part
    check_limit(len(given), MAX_FILTER_STEPS, "steps in a filter")
    functions = [_function(name, arguments.strip(), scope) for name, arguments in given]
    for function in filter(None, functions) if all(functions) else ():
        part = function(part)._replace(extent=part.extent)
    return part


def _function(name: str, arguments: str, scope: Scope) -> Function | None:
    if name == "url":
        node = scope.document.find(arguments.strip("\"'"), "filter")
        return lambda part: part if node is None else through_element(node, part, scope)
    if name in ADJUSTMENTS:
        amount = _amount(name, arguments)
        return None if amount is None else functools.partial(_adjusted, name, amount)
    if name not in ("blur", "drop-shadow"):
        scope.loading.unsupported(f"the filter {name}()")
        return None
    named = _COLOR.search(arguments)
    lengths = values.lengths(_COLOR.sub("", arguments, count=1))
    if lengths is None or any(x.unit == "%" for x in lengths):
        return None
    sizes = list(map(scope.pixels, lengths))
    if name == "blur":
        is_valid = not named and len(sizes) < 2 and sum(sizes) >= 0
        return functools.partial(_blurred, sum(sizes)) if is_valid else None
    color, sigma = values.color(named[0]) if named else "currentcolor", sum(sizes[2:])
    if not color or len(sizes) not in (2, 3) or sigma < 0:
        return None
    return functools.partial(_shadowed, sizes[:2], sigma, color_of(scope.style, color, 1))


def _amount(name: str, text: str) -> float | None:
    if name == "hue-rotate":
        is_bare = any(values.numbers(text) or ())  # only 0 needs no unit
        return None if is_bare else values.angle(text or "0")
    given = values.length(text or "1")
    if not given or given.unit not in ("", "%") or given.value < 0:
        return None
    return given.pixels(1, 0) if name in _UNBOUNDED else min(given.pixels(1, 0), 1)


def _adjusted(kind: str, amount: float, part: Fragment) -> Fragment:
    if kind == "opacity":
        return part.grouped(opacity=amount)
    if not (picture := part.picture):
        return part
    if isinstance(picture, Filtered) and len(picture.filter.steps) < MAX_FILTER_STEPS:
        longer = picture.filter.adjust(kind, amount)  # on the same canvas
        return part._replace(picture=Filtered(picture.picture, longer, picture.region))
    adjusted = Filtered(picture, SOURCE.adjust(kind, amount))
    return Fragment(adjusted, cost=Cost.of(part.cost, ONE_FILTER, deeper=2))


def _blurred(sigma: float, part: Fragment) -> Fragment:
    if not part.picture or not sigma:  # it still isolates
        return part.grouped(opacity=1) if part.picture and has_blend(part.picture) else part
    return Fragment(blur(part.picture, sigma), cost=Cost.of(part.cost, ONE_FILTER, deeper=1))


def _shadowed(offset: list[float], sigma: float, color: values.Rgba, part: Fragment) -> Fragment:
    again = Cost() if part.cost.blurs else part.cost  # a plain picture is drawn twice
    cost = Cost.of(part.cost, again, ONE_FILTER, deeper=1)
    return Fragment(part.picture and drop_shadow(part.picture, offset, sigma, color), cost=cost)
