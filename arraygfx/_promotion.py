"""Our formulas broadcast and promote as JAX does by default, whatever a user asks of their own."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def standard_promotion() -> Iterator[None]:
    """A context, or a decorator. Compiled programs are traced in it, and so need no other."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield
