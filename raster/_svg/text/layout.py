"""The `text` element: places its clusters by SVG 2's text layout algorithm.

It works in the frame of the line: x runs along it, and y towards its underside. Vertical text is
turned onto the page at the end.
"""

import bisect
import itertools
import math

from arraygfx.raster._svg import values
from arraygfx.raster._svg.document import Scope
from arraygfx.raster._svg.parts import Fragment
from arraygfx.raster._svg.source import XmlNode, tag_of
from arraygfx.raster._svg.text.characters import Content, content_of
from arraygfx.raster._svg.text.drawing import drawn
from arraygfx.raster._svg.text.shaping import Cluster, clusters_of, graphemes
from arraygfx.raster._svg.text.spans import Character, Span
from arraygfx.raster._svg.text.text_path import text_path

_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}

# Text from one absolute position to the next, in the order that it is seen. It is anchored as one.
Chunk = list[Cluster]


def text(node: XmlNode, scope: Scope) -> Fragment:
    try:
        content = content_of(node, scope)
        chunks = _chunks(content)
    except ImportError as error:
        scope.loading.report(f"its text is not drawn: {error}")
        return Fragment()
    _fit_lengths(chunks, content)
    # The page's directions of the line's x and y.
    turn = math.pi / 2 * content.is_vertical * (-1 if _runs_upwards(scope) else 1)
    axes = round(math.cos(turn)), round(math.sin(turn))
    pen, placed = 0j, []
    for holder, group in itertools.groupby(chunks, lambda chunk: _path_holder(chunk[0].span)):
        clusters, along = [], 0j if holder else pen
        for chunk in group:
            along = _place(chunk, content.characters, along, complex(*axes), holder is not None)
            clusters += chunk
        if holder is None:
            pen = along
            for cluster in clusters:
                origin = complex(cluster.x, cluster.y) * complex(*axes)
                cluster.x, cluster.y, cluster.angle = origin.real, origin.imag, cluster.angle + turn
            placed += clusters
        elif path := text_path(holder):
            placed += path.bend(clusters)
            pen = path.end / complex(*axes)
    return drawn(placed)


def _runs_upwards(scope: Scope) -> bool:
    return bool(scope.style["writing-mode"] == "sideways-lr")


def _path_holder(span: Span) -> Span | None:
    return next((x for x in span.lineage if tag_of(x.node) == "textPath"), None)


def _chunks(content: Content) -> list[Chunk]:
    characters = content.characters
    starts = {0, len(characters)}
    starts |= {i for i, character in enumerate(characters) if character.given.keys() & {"x", "y"}}
    for span, own in content.ranges.items():
        if tag_of(span.node) == "textPath":
            starts |= {min(end, len(characters)) for end in (own.start, own.stop)}
    # A mark stays with its base, whatever position it is given.
    starts &= {len(characters), *(own.start for own in graphemes(characters))}
    chunks = []
    for start, end in itertools.pairwise(sorted(starts)):
        chunks.append(clusters_of(characters[start:end], is_vertical=content.is_vertical))
        for cluster in chunks[-1]:
            cluster.index += start
    return list(filter(None, chunks))


def _fit_lengths(chunks: list[Chunk], content: Content) -> None:
    """Applies each `textLength`, from the innermost out. A span that is fitted stays as it is."""
    seen = {cluster: rank for rank, cluster in enumerate(itertools.chain(*chunks))}
    in_order = sorted(seen, key=lambda cluster: cluster.index)
    indices, fitted_by = [cluster.index for cluster in in_order], dict[Cluster, Span]()
    for span, own in content.ranges.items():
        if not (given := values.size(span.node.get("textLength", ""))):
            continue
        first, last = (bisect.bisect_left(indices, end) for end in (own.start, own.stop))
        clusters = sorted(in_order[first:last], key=seen.__getitem__)
        name, shift = ("y", "dy") if content.is_vertical else ("x", "dx")
        shifts = sum(x.given.get(shift, 0) for x in content.characters[own.start + 1 : own.stop])
        length = shifts + sum(cluster.advance for cluster in clusters)
        excess = span.scope.pixels(given, name) - length
        if span.node.get("lengthAdjust") == "spacingAndGlyphs":
            free = [cluster for cluster in clusters if cluster not in fitted_by]
            natural = sum(cluster.advance for cluster in free)
            for cluster in free if natural > 0 else ():
                cluster.stretch = values.bounded(max(1 + excess / natural, 0))
        else:
            pairs = itertools.pairwise(clusters)
            gaps = [a for a, b in pairs if fitted_by.get(a, a) is not fitted_by.get(b, b)]
            for cluster in gaps:
                cluster.spacing += excess / len(gaps) / (cluster.stretch or 1)
        fitted_by |= dict.fromkeys(clusters, span)


def _place(
    chunk: Chunk, characters: list[Character], pen: complex, along: complex, is_on_path: bool
) -> complex:
    """Places a chunk's clusters from `pen`, and returns where it ends.

    Points are complex numbers. `along` is the line's direction on the page.
    """
    in_order = sorted(chunk, key=lambda cluster: cluster.index)
    first = characters[in_order[0].index]
    on_page = pen * along
    start = complex(first.given.get("x", on_page.real), first.given.get("y", on_page.imag)) / along
    start = complex(start.real, pen.imag) if is_on_path else start
    for cluster, x in zip(chunk, itertools.accumulate((x.advance for x in chunk), initial=0)):  # noqa: B905
        cluster.x = x
    # Shifts add up in the order of the characters, those within a ligature included.
    done = in_order[0].index
    for cluster in in_order:
        for character in characters[done : cluster.index + 1]:
            start += complex(character.given.get("dx", 0), character.given.get("dy", 0)) / along
        done = cluster.index + 1
        cluster.x, cluster.y = cluster.x + start.real, start.imag - cluster.span.rise
        cluster.angle = math.radians(characters[cluster.index].given.get("rotate", 0))
    left, right = chunk[0].x, chunk[-1].x + chunk[-1].advance
    style = first.span.style
    share = _ANCHORS[style["text-anchor"]]
    back = (right - left) * (1 - share if style["direction"] == "rtl" else share)
    for cluster in chunk:
        cluster.x -= back
    return complex(right, start.imag)
