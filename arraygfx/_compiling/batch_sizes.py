"""Pads a smaller batch to a size that its renderer is already compiled for, as `to_torch` does."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Hashable, Iterator

import jax.numpy as jnp
from jaxtyping import Array


@dataclasses.dataclass
class BatchSizes:
    """The padding state during one trace of a function."""

    compiled: dict[Hashable, set[int]]  # each renderer's compiled sizes, kept between traces
    may_pad: bool
    has_padded: bool = False


_current = contextvars.ContextVar[BatchSizes | None]("batch_sizes", default=None)


@contextlib.contextmanager
def reusing_batch_sizes(sizes: BatchSizes) -> Iterator[None]:
    token = _current.set(sizes)
    try:
        yield
    finally:
        _current.reset(token)


def is_reusing_batch_sizes() -> bool:
    return _current.get() is not None


def size_to_run(renderer: Hashable, size: int) -> int:
    if (sizes := _current.get()) is None or not size:
        return size
    known = sizes.compiled.setdefault(renderer, set())
    chosen = min((n for n in known if n >= size and sizes.may_pad), default=size)
    known.add(chosen)
    sizes.has_padded |= chosen > size
    return chosen


def pad_batch(array: Array, size: int) -> Array:
    """Pads with copies of the first item, so that what is computed for the padding is finite."""
    if not (spare := size - len(array)):
        return array
    return jnp.concatenate([array, array[:1].repeat(spare, 0)])
