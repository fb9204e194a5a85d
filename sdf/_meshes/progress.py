"""One progress bar for all the stages of a conversion."""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

_OPTIONS: dict[str, Any] = {
    "delay": 2,  # seconds: a call that ends sooner prints nothing
    "bar_format": "{desc}: {percentage:3.0f}%|{bar}| {elapsed}",
    "miniters": 0,
    "leave": False,
}

_bar: contextvars.ContextVar[Any] = contextvars.ContextVar("mesh_progress", default=None)


@contextlib.contextmanager
def showing(progress: bool) -> Iterator[None]:
    """Within this, `report` draws a bar on standard error, if `progress` is true."""
    from tqdm import tqdm  # slow to import

    with tqdm(total=1, disable=not progress, **_OPTIONS) as bar:
        token = _bar.set(bar if progress else None)
        try:
            yield
        finally:
            _bar.reset(token)


def report(stage: str, share: float = 0) -> None:
    """Says that a `share` of `stage` is done."""
    if (bar := _bar.get()) is not None:
        bar.desc, bar.n = stage, share
        bar.last_print_n = 0  # or tqdm would wait for the count to pass the last stage's
        bar.update(0)


def chunks(count: int, size: int, stage: str | None = None) -> Iterator[slice]:
    """Slices that cover `count` items, and at least one. Each is reported as part of `stage`."""
    for start in range(0, max(count, 1), size):
        if stage:
            report(stage, start / max(count, 1))
        yield slice(start, min(start + size, count))


def reported(items: Sequence[Any], stage: str) -> Iterator[Any]:
    for some in chunks(len(items), 1 << 14, stage):
        yield from items[some]
