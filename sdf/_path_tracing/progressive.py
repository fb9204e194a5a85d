"""An eager path-traced image: passes that add up on the host, in constant memory."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from arraygfx._base import notebook_hook
from arraygfx._base.arguments import float_dtype
from arraygfx._base.jax_state import default_device
from arraygfx._base.warnings import INTERRUPTED, warn
from arraygfx._compiling.programs import program
from arraygfx._jax.threads import in_parallel, usable_cores
from arraygfx.sdf._path_tracing.batches import Layout, batch_capacity
from arraygfx.sdf._path_tracing.integrator import CHANNELS
from arraygfx.sdf._path_tracing.stage import Stage
from arraygfx.sdf._path_tracing.wavefront import traced
from arraygfx.sdf._scenes.world import Options
from arraygfx.sdf._table.table import Table, nan_if_invalid

Means = Float[np.ndarray, "height width channels"]

# A render that ends within this many seconds shows no progress.
_QUIET = 2
# The batches that each core takes between two checks for Ctrl-C, and two updates of the display.
_BATCHES = 4
_BAR: dict[str, Any] = {
    "delay": _QUIET,
    "bar_format": "{desc} |{bar}| {elapsed}<{remaining}",
    "leave": False,
}


@program
def _prepared(stage: Stage) -> tuple[Stage, Array]:
    if isinstance(stage.world.shape, Table):
        stage = stage._replace(world=stage.world._replace(shape=stage.world.shape._prepared()))
    return stage.centered(), nan_if_invalid(stage.world)


_traced = program(traced)


def accumulated(
    stage: Stage,
    options: Options,
    size: tuple[int, int],
    paths: int,
    seed: Any,
    picture: Callable[[Means], Any] | None,
) -> Means:
    """Each pixel's mean channels. With a `picture` of those, it shows its progress.

    After Ctrl-C, they are the means so far.
    """
    from tqdm import tqdm  # slow to import

    (width, height), (stage, invalid) = size, _prepared(stage)
    capacity = batch_capacity(default_device().platform == "cpu")
    layout = Layout.of(width * height, paths, capacity)
    sums = np.zeros((layout.runs, layout.pixels, CHANNELS + 1))
    counts = np.zeros((layout.runs, 1, 1), int)

    def run(i: int) -> tuple[np.ndarray, int]:
        batch = layout.batch(i, seed, width)
        results = np.asarray(_traced(options, capacity, stage, batch))[: batch.size]
        return results.reshape(-1, *sums.shape[1:]).sum(0), len(results) // layout.pixels

    def means() -> Means:
        pixels = (sums / np.maximum(counts, 1) + float(invalid)).reshape(-1, CHANNELS + 1)
        return pixels[: width * height].reshape(height, width, -1).astype(float_dtype())

    def status() -> str:
        return f"{counts.min()} of {paths} paths"

    # An empty batch compiles the program, so that the wait does not count as slow progress.
    none: Any = np.zeros((), np.int32)
    _traced(options, capacity, stage, layout.batch(0, seed, width)._replace(size=none))
    is_live, step = picture is not None and notebook_hook.in_notebook(), _BATCHES * usable_cores()
    view = notebook_hook.views().Refining(_QUIET) if is_live else None
    bar = tqdm(total=layout.batches, disable=picture is None or is_live, **_BAR)
    try:
        for first in range(0, layout.batches, step):
            group = range(first, min(first + step, layout.batches))
            for i, (found, count) in zip(group, in_parallel(run, group), strict=True):
                row = i % layout.runs
                sums[row], counts[row] = sums[row] + found, counts[row] + count
            bar.set_description_str(status(), refresh=False)
            bar.update(len(group))
            if picture and view and view.is_due:
                view.update(picture(means()), status())
    except KeyboardInterrupt:
        if not counts.any():
            raise
        warn(f"render {INTERRUPTED}: {status()}")
    finally:
        bar.close()
        if view:
            view.close()
    return means()
