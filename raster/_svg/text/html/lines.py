"""Inline layout (CSS 2, section 10.8): stacks lines of text, with the boxes that sit in them."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

from arraygfx.raster._svg.limits import MAX_TEXT, check_limit
from arraygfx.raster._svg.text.html.boxes import Box
from arraygfx.raster._svg.text.html.breaking import OBJECT, Paragraph
from arraygfx.raster._svg.text.html.frames import Frame, Plate, plates_of
from arraygfx.raster._svg.text.shaping import Cluster, clusters_of
from arraygfx.raster._svg.text.spans import Character, append_text, collapses_spaces
from arraygfx.raster._svg.values import Length

_ALIGNMENTS = {"left": 0, "center": 0.5, "right": 1}
_TAB = 8  # spaces
_PADDING = "\u2060"  # holds the place of an inline element's margin, border and padding


class Run(NamedTuple):
    """The inline content between two blocks."""

    characters: list[Character]  # a forced break is "\n"
    objects: dict[Character, Box]


def flow_of(box: Box) -> list[Box | Run]:
    """A box's content as blocks and runs of inline content. A block splits an inline around it."""
    flow: list[Box | Run] = [Run([], {})]

    def pad(inline: Box, side: str) -> None:
        if width := getattr(inline.margins(0), side) + getattr(inline.insets(0), side):
            cast(Run, flow[-1]).characters.append(Character(_PADDING, inline, width=width))

    def read(parent: Box) -> None:
        for child in parent.children:
            run = cast(Run, flow[-1])
            if isinstance(child, str):
                append_text(_with_breaks(child, parent), parent, run.characters)
                check_limit(len(run.characters), MAX_TEXT, "characters of text in labels")
            elif child.display == "inline":
                pad(child, "left")
                read(child)
                pad(child, "right")
            elif child.display.startswith("inline"):
                run.characters.append(Character(OBJECT, parent, width=0))
                run.objects[run.characters[-1]] = child
            else:
                flow.extend([child, Run([], {})])

    read(box)
    count = sum(len(item.characters) for item in flow if isinstance(item, Run))
    box.scope.loading.spend(count, MAX_TEXT, "characters of text in labels")
    return [item for item in flow if isinstance(item, Box) or item.characters]


def _with_breaks(words: str, span: Box) -> str:
    how = span.style["white-space-collapse"]
    words = words.replace("\n", " ") if how == "collapse" else words
    words = re.sub("[ \t]+", " ", words) if collapses_spaces(span) else words.expandtabs(_TAB)
    check_limit(len(words), MAX_TEXT, "characters of text in labels")
    return words.replace("\r", " ").replace("\u2028", "\n")


def paragraphs(run: Run, width_of: Callable[[Box], float]) -> Iterator[tuple[Paragraph, Character]]:
    """Each paragraph with the character that ends it, once the boxes in it have widths."""
    for character, box in run.objects.items():
        character.width = width_of(box)
    start = 0
    for i, character in enumerate(run.characters):
        if character.letter == "\n" or i == len(run.characters) - 1:
            yield Paragraph(run.characters[start : i + (character.letter != "\n")]), character
            start = i + 1


def stacked(run: Run, block: Box, width: float, frames: dict[Box, Frame], indent: float) -> Frame:
    """A run's lines, one under another. `frames` has those of the boxes within them."""
    whole = Frame(width)
    for paragraph, end in paragraphs(run, lambda x: frames[x].width + frames[x].margins.across):
        for characters in paragraph.lines(width, indent):
            clusters = clusters_of(characters)
            held = (run.objects.get(characters[cluster.index]) for cluster in clusters)
            objects = {x: frames[box] for x, box in zip(clusters, held, strict=True) if box}
            line = _line(clusters, objects, block, [] if characters else [cast(Box, end.span)])
            spare = width - indent - line.width
            is_rtl = block.style["direction"] == "rtl"
            share = _alignment(block) if spare > 0 else is_rtl  # what is too long starts as usual
            whole.add(line, indent * (not is_rtl) + spare * share, whole.height)
            whole.height, indent = whole.height + line.height, 0
    return whole


def _alignment(block: Box) -> float:
    name = block.style["text-align"].removeprefix("-webkit-")
    if name == "justify":
        block.scope.loading.unsupported("text-align: justify in a foreignObject")
    return _ALIGNMENTS.get(name, (name == "end") != (block.style["direction"] == "rtl"))


def ascent_and_descent(span: Box) -> tuple[int, int]:
    """Browsers round a font's metrics to whole pixels."""
    return math.floor(span.metrics.ascent + 0.5), math.floor(span.metrics.descent + 0.5)


def _reach(span: Box) -> tuple[float, float]:
    """How far an inline box reaches above its baseline and below it, with its leading."""
    (ascent, descent), height = ascent_and_descent(span), span.style["line-height"]
    if height == "normal":
        height = ascent + descent + round(span.metrics.line_gap)
    else:
        height = height.value if isinstance(height, Length) else height * span.style["font-size"]
    above = ascent + math.floor((height - ascent - descent) / 2)
    return above, height - above


def _rise(box: Box, parent: Box, above: float, below: float) -> float:
    """How far `vertical-align` puts a box's baseline above its parent's."""
    size, (ascent, descent) = parent.style["font-size"], ascent_and_descent(parent)
    named = {"sub": -(size / 5 + 1), "super": size / 3 + 1}  # as in Chromium
    named |= {"text-top": ascent - above, "text-bottom": below - descent}
    named["middle"] = (parent.metrics.x_height + below - above) / 2
    # These two are exact where the box, or its parent, is the tallest thing in the line.
    named |= {"top": _reach(parent)[0] - above, "bottom": below - _reach(parent)[1]}
    given = box.length("vertical-align", sum(_reach(box)))
    return named.get(box.own.get("vertical-align", ""), given or 0)


def _line(
    clusters: list[Cluster], objects: dict[Cluster, Frame], block: Box, others: list[Box]
) -> Frame:
    spans = [*others, *(cast(Box, cluster.span) for cluster in clusters)]
    inlines = dict.fromkeys(cast(Box, x) for own in dict.fromkeys(spans) for x in own.lineage[1:])
    block.spend(len(inlines))
    reaches, rises = [_reach(block)], {block: 0.0}
    for inline in inlines:
        (above, below), parent = _reach(inline), cast(Box, inline.parent)
        rises[inline] = rises[parent] + _rise(inline, parent, above, below)
        reaches.append((above + rises[inline], below - rises[inline]))
    tops = {}
    for cluster, frame in objects.items():
        assert frame.box
        height, parent = frame.height + frame.margins.down, cast(Box, cluster.span)
        above = frame.margins.top + frame.baselines[-1] if frame.baselines else height
        tops[cluster] = above + rises[parent] + _rise(frame.box, parent, above, height - above)
        reaches.append((tops[cluster], height - tops[cluster]))
    baseline, below = (max(side) for side in zip(*reaches, strict=True))
    line = Frame(height=baseline + below)
    for cluster in clusters:
        cluster.x, cluster.y = line.width, baseline - rises[cast(Box, cluster.span)]
        line.width += cluster.advance
    for inline in inlines:
        line.content += _backgrounds(inline, clusters, baseline - rises[inline])
    line.content.append([cluster for cluster in clusters if cluster.glyphs])
    for cluster, frame in objects.items():
        line.add(
            frame, cluster.x + frame.margins.left, baseline - tops[cluster] + frame.margins.top
        )
    line.baselines = [baseline]
    return line


def _backgrounds(inline: Box, clusters: list[Cluster], baseline: float) -> list[Plate]:
    color, insets, margins = inline.style["background-color"], inline.insets(0), inline.margins(0)
    if color != "currentcolor" and not color[3] and not any(inline.borders):
        return []
    inline.spend(len(clusters))
    plates, (ascent, descent) = list[Plate](), ascent_and_descent(inline)
    opacity = math.prod(x.style["opacity"] for x in inline.lineage[1:])
    for is_inside, group in itertools.groupby(clusters, lambda x: inline in x.span.lineage):
        if is_inside:
            first, *_, last = [*group] * 2
            left, right = first.x + margins.left, last.x + last.advance - margins.right
            area = (
                left,
                baseline - ascent - insets.top,
                right - left,
                ascent + descent + insets.down,
            )
            plates += plates_of(inline, area, inline.borders, opacity)
    return plates
