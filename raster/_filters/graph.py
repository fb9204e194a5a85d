"""A filter's steps and how they are wired, and the loop that runs them."""

from collections.abc import Sequence
from typing import Any, Self

import equinox as eqx

from arraygfx._base.registry import stored_as
from arraygfx._core.image import Image
from arraygfx._core.nodes import FastModule, unchecked
from arraygfx.raster._filters.canvas import Canvas
from arraygfx.raster._filters.layer import Layer, valid
from arraygfx.raster._filters.step import Step
from arraygfx.raster._pictures.picture import Picture


@stored_as("filter.image")
class Drawing(Step):
    """A picture other than the source. The rasterizer draws it before the filter runs."""

    picture: Picture | None

    @property
    def _fills(self) -> bool:
        return True


class Graph(FastModule, eqx.Module):
    """Result 0 is the source, and result i + 1 is that of step i. The last is the output."""

    steps: tuple[Step, ...]
    inputs: tuple[tuple[int, ...], ...] = eqx.field(static=True)  # the results that each step reads

    @classmethod
    def _of(cls, step: Step, *inputs: "Graph") -> Self:
        """`step`, applied to the outputs of `inputs`. A step that they share is kept once."""
        steps, known = (list(inputs[0].steps), inputs[0].inputs) if inputs else ([], ())
        places = {key: i for i, key in enumerate(zip(map(id, steps), known, strict=True), 1)}

        def placed(step: Step, wires: tuple[int, ...]) -> int:
            if (id(step), wires) not in places:
                steps.append(step)
                places[id(step), wires] = len(steps)
            return places[id(step), wires]

        def output(graph: Graph) -> int:
            if graph is inputs[0]:
                return len(graph.steps)
            results = [0]
            for own, wires in zip(graph.steps, graph.inputs, strict=True):
                results.append(placed(own, tuple(results[i] for i in wires)))
            return results[-1]

        placed(step, tuple(map(output, inputs)))
        return unchecked(cls, tuple(steps), tuple(wires for _, wires in places))

    @property
    def _pictures(self) -> tuple[Picture, ...]:
        return tuple(x.picture for x in self.steps if isinstance(x, Drawing) and x.picture)

    def _last_uses(self) -> dict[int, int]:
        """For each result that is read, the last step that reads it."""
        return {result: step for step, wires in enumerate(self.inputs) for result in wires}


def run_filter(
    graph: Graph, canvas: Canvas, source: Image | None, drawings: Sequence[Image]
) -> Image:
    """The filter's output, given images of its source and of each `Drawing` on the canvas."""
    xp, last_uses = canvas.xp, graph._last_uses()
    inside: Any = 1 if canvas.region is None else canvas.inside(canvas.region)

    def layer(image: Image) -> Layer:
        return Layer(xp.stack([image[..., i] * inside for i in range(4)]))

    drawn = map(layer, drawings)
    results = {} if source is None else {0: layer(source)}
    for i, (step, wires) in enumerate(zip(graph.steps, graph.inputs, strict=True)):
        is_drawn = isinstance(step, Drawing)
        result = next(drawn) if is_drawn else step._result(canvas, *map(results.__getitem__, wires))
        # The output is cut to the region exactly, when it is painted.
        if canvas.region is not None and i + 1 in last_uses:
            result = Layer(result.planes * inside, result.linear)
        results = {key: x for key, x in results.items() if last_uses[key] > i} | {i + 1: result}
    return xp.stack(list(valid(results[len(graph.steps)].rgba(linear=False))), axis=-1)
