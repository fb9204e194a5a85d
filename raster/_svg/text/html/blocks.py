"""Block layout (CSS 2, section 10), with the tables and flex boxes that hold a single item."""

import dataclasses
import functools
from typing import NamedTuple

from arraygfx.raster._svg.css.style import computed
from arraygfx.raster._svg.paints import color_of
from arraygfx.raster._svg.text.html.boxes import Box, Edges, NotALabel
from arraygfx.raster._svg.text.html.frames import Frame, Plate
from arraygfx.raster._svg.text.html.lines import (
    Run,
    ascent_and_descent,
    flow_of,
    paragraphs,
    stacked,
)
from arraygfx.raster._svg.text.shaping import clusters_of
from arraygfx.raster._svg.text.spans import Character

_SHRINKING = ("inline-block", "inline-flex", "table", "table-cell")
# The share of the spare room that goes before an item.
_SHARES = {"center": 0.5, "middle": 0.5, "space-around": 0.5, "space-evenly": 0.5}
_SHARES |= dict.fromkeys(("end", "flex-end", "right", "bottom"), 1)
# From a bullet to its item's text, in pixels, beyond two thirds of the ascent.
_BULLET_GAP = 7


class Room(NamedTuple):
    """The containing block."""

    width: float
    height: float | None = None


def _collapsed(a: float, b: float) -> float:
    return max(a, b, 0) + min(a, b, 0)


class Layout:
    """Lays out one label. It remembers each box's content and natural widths."""

    def __init__(self) -> None:
        self.flow = functools.cache(flow_of)
        self.natural = functools.cache(self._natural)

    def _natural(self, box: Box) -> tuple[float, float]:
        """The width of its content with every possible break, and with none."""
        widths = [(0.0, 0.0)]
        for item in self.flow(box):
            if isinstance(item, Box):
                widths.append((self._outer(item, 0), self._outer(item, 1)))
                continue
            for paragraph, _ in paragraphs(item, lambda inner: self._outer(inner, 1)):
                least = 0 if item.objects else paragraph.narrowest()
                widths.append((least, paragraph.width(0, len(paragraph.characters))))
            if item.objects:
                narrow = paragraphs(item, lambda inner: self._outer(inner, 0))
                widths += [(paragraph.narrowest(), 0) for paragraph, _ in narrow]
        return max(least for least, _ in widths), max(most for _, most in widths)

    def _outer(self, box: Box, which: int) -> float:
        insets = box.insets(0).across
        width = _size(box, "width", None, insets, self.natural(box)[which])
        return width + insets + box.margins(0).across

    def frame(self, box: Box, room: Room, *, shrinks: bool = False, least: float = 0) -> Frame:
        """`shrinks` makes it no wider than its content needs; `least` is a height to stretch to."""
        margins, insets = box.margins(room.width), box.insets(room.width)
        width = max(room.width - margins.across - insets.across, 0)
        if shrinks:
            width = max(min(self.natural(box)[1], width), self.natural(box)[0])
        width = _size(box, "width", room.width, insets.across, width)
        if box.display == "table":
            width = max(width, self.natural(box)[0])
        is_fixed = box.length("height", room.height) is not None
        height = _size(box, "height", room.height, insets.down, 0) if is_fixed else None
        lay_out = self._flex if box.display.endswith("flex") else self._blocks
        inner = lay_out(box, Room(width, height))
        # A margin within a plain block joins the block's own, unless something comes between them.
        is_plain = box.display in ("block", "list-item") and not box.clips
        top, _, bottom, _ = inner.margins
        if is_plain and not insets.top:
            margins, top = margins._replace(top=_collapsed(margins.top, top)), 0
        if is_plain and not insets.bottom and not is_fixed:
            margins, bottom = margins._replace(bottom=_collapsed(margins.bottom, bottom)), 0
        needed = top + inner.height + bottom
        height = _size(box, "height", room.height, insets.down, max(needed, least - insets.down))
        if box.display.startswith("table"):
            height = max(height, needed)
        if box.display == "table-cell":
            top += (height - needed) * _SHARES.get(box.own.get("vertical-align", ""), 0)
        frame = Frame(width + insets.across, height + insets.down, margins=margins, box=box)
        frame.add(inner, insets.left, insets.top + top)
        if box.marker and frame.baselines:
            _add_marker(frame, box)
        if box.clips:  # then it sits on a line by its lower edge
            frame.baselines = [frame.height + margins.bottom]
        return frame

    def _blocks(self, box: Box, room: Room) -> Frame:
        """Stacks a box's content. The margins above and below it all are left to the box."""
        whole, first, pending, flow = Frame(room.width), None, 0.0, self.flow(box)
        if sum(isinstance(x, Box) and x.display == "table-cell" for x in flow) > 1:
            raise NotALabel("a table")
        for item in flow:
            frame = self._item(item, box, room, is_first=item is flow[0])
            pending = _collapsed(pending, frame.margins.top)
            is_empty = not frame.height and not frame.baselines
            if first is None and not is_empty:
                first, pending = pending, 0
            whole.add(frame, _left_edge(frame, box, room.width), whole.height + pending)
            if is_empty:
                pending = _collapsed(pending, frame.margins.bottom)
            else:
                whole.height, pending = frame.y + frame.height, frame.margins.bottom
        whole.margins = Edges(top=first or 0, bottom=pending)
        return whole

    def _item(self, item: Box | Run, box: Box, room: Room, *, is_first: bool) -> Frame:
        if isinstance(item, Run):
            frames = {x: self.frame(x, room, shrinks=True) for x in item.objects.values()}
            indent = box.style["text-indent"].pixels(room.width, box.style["font-size"])
            return stacked(item, box, room.width, frames, indent * is_first)
        if box.display == "table" and item.display == "table-cell":
            return self.frame(item, room, least=room.height or 0)
        return self.frame(item, room, shrinks=item.display in _SHRINKING)

    def _flex(self, box: Box, room: Room) -> Frame:
        flow, direction = self.flow(box), box.own.get("flex-direction", "row")
        if len(flow) > 1 or direction not in ("row", "column"):
            raise NotALabel("a flex box of several items")
        item = flow[0] if flow and isinstance(flow[0], Box) else _anonymous(box)
        main, cross = (box.own.get(name, "normal") for name in ("justify-content", "align-items"))
        across, down = (main, cross) if direction == "row" else (cross, main)
        is_stretched = cross in ("normal", "stretch")
        least = (room.height or 0) * (is_stretched and direction == "row")
        frame = self.frame(item, room, shrinks=direction == "row" or not is_stretched, least=least)
        height = frame.height + frame.margins.down
        whole = Frame(room.width, height if room.height is None else room.height)
        x = _offset(across, room.width - frame.width - frame.margins.across)
        whole.add(
            frame, x + frame.margins.left, _offset(down, whole.height - height) + frame.margins.top
        )
        return whole


def _anonymous(box: Box) -> Box:
    """The block that holds a flex box's bare text."""
    scope = box.scope._replace(style=computed([], box.style))
    return dataclasses.replace(box, scope=scope, display="flow-root", own={})


def _offset(alignment: str, spare: float) -> float:
    *safety, name = alignment.split()
    return _SHARES.get(name, 0) * (max(spare, 0) if "safe" in safety else spare)


def _size(box: Box, name: str, whole: float | None, insets: float, automatic: float) -> float:
    """The content's width or height, within the box's least and greatest."""
    is_outer = box.own.get("box-sizing") == "border-box"
    given, least, most = (
        None if (x := box.length(prefix + name, whole)) is None else x - insets * is_outer
        for prefix in ("", "min-", "max-")
    )
    size = automatic if given is None else given
    return max(size if most is None else min(size, most), least or 0, 0)


def _left_edge(frame: Frame, parent: Box, width: float) -> float:
    """Margins that are `auto` share the spare room."""
    own, spare = frame.box.own if frame.box else {}, width - frame.width - frame.margins.across
    left, right = (own.get(f"margin-{side}") == "auto" for side in ("left", "right"))
    if left or right:
        return frame.margins.left + max(spare, 0) * left / (left + right)
    return frame.margins.left + spare * (parent.style["direction"] == "rtl")


def _add_marker(frame: Frame, item: Box) -> None:
    """Puts a list's bullet or number before an item's first line, where Chromium does."""
    baseline, (ascent, _) = frame.baselines[0], ascent_and_descent(item)
    if item.marker == "disc":
        reach = ascent * 2 // 3
        side, top = (reach + 1) // 2, baseline - ascent + 3 * (ascent - reach) // 2
        color = color_of(item.style, "currentcolor", item.style["visibility"] == "visible")
        frame.content.append(Plate((-reach - _BULLET_GAP, top, side, side), color, is_round=True))
        return
    clusters, x = clusters_of([Character(letter, item) for letter in item.marker]), 0.0
    for cluster in clusters[::-1]:
        x -= cluster.advance
        cluster.x, cluster.y = x, baseline
    frame.content.append(clusters)
