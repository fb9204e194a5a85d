"""Hashes of 32-bit words. They use only integers, so every device gives the same bits."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from arraygfx._base.arguments import Numbers, is_traced, namespace

Words = UInt32[Array, "..."]
Hash = Callable[[Words], Words]
Key = Array | int | None

# The golden ratio's fractional part, in 32 bits: an odd constant whose multiples spread evenly.
GOLDEN = np.uint32(0x9E3779B9)


class _DefaultSeed(int):
    """Distinguishes the default seed of 0 from an explicit `seed=0`, which conflicts with `key`."""


ZERO_SEED = _DefaultSeed(0)


@jax.jit
def lowbias32(word: Words) -> Words:
    """Chris Wellons's hash, from his Hash Prospector."""
    word = (word ^ (word >> 16)) * np.uint32(0x7FEB352D)
    word = (word ^ (word >> 15)) * np.uint32(0x846CA68B)
    return word ^ (word >> 16)


@jax.jit
def pcg(word: Words) -> Words:
    """One step of O'Neill's PCG, as Jarzynski and Olano use it for a hash."""
    state = word * np.uint32(747796405) + np.uint32(2891336453)
    word = ((state >> ((state >> 28) + 4)) ^ state) * np.uint32(277803737)
    return word ^ (word >> 22)


HASHES: dict[str, Hash] = {"lowbias32": lowbias32, "pcg": pcg}


def fraction(word: Words, lowest: int, bits: int, like: Array) -> Float[Array, "..."]:
    """The `bits` bits of `word` that start at bit `lowest`, as a float in [0, 1)."""
    # By way of int32, since a CPU converts unsigned words slowly.
    field = (word >> lowest) & ((1 << bits) - 1)
    return field.astype(jnp.int32).astype(like.dtype) * 2.0**-bits


@np.errstate(over="ignore")  # words wrap around
def _key_as_seed(key: Any) -> Numbers:
    """Folds a PRNG key's words into one, such that `jax.random.key(n)` gives `n`."""
    if isinstance(key, int):
        return key
    dtype = key.dtype if isinstance(key, jax.Array | np.ndarray | np.generic) else np.dtype(object)
    is_typed = jnp.issubdtype(dtype, jax.dtypes.prng_key)
    if not is_typed and not jnp.issubdtype(dtype, jnp.integer):
        raise TypeError(f"key must be a JAX PRNG key or an int, got {key!r:.80}")
    is_legacy = not is_typed and (key.shape, dtype) == ((2,), np.uint32)
    if key.shape and not is_legacy:
        raise ValueError(f"key must be one key (vmap gives many), got shape {key.shape}")
    if is_typed:
        # A known key stays a constant under `jit`, since GLSL has no operations on keys.
        with contextlib.nullcontext() if is_traced(key) else jax.ensure_compile_time_eval():
            key = jax.random.key_data(key)
    words = namespace(key).asarray(key).ravel()
    return functools.reduce(lambda seed, word: seed * GOLDEN + word, words)


def as_seed(seed: Numbers, key: Key = None) -> Words:
    """A user's `seed` or `key` as a word. A seed may be a float, to be a leaf of a scene."""
    if key is not None:
        if seed is not ZERO_SEED:
            raise ValueError("give seed or key, but got both")
        seed = _key_as_seed(key)
    if isinstance(seed, int):
        seed = np.uint32(seed % 2**32)
    dtype = np.dtype(float) if isinstance(seed, float) else getattr(seed, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "iuf":
        raise TypeError(f"seed must be a whole number, got {seed!r:.80}")
    xp = namespace(seed)
    seed = xp.asarray(seed)
    if seed.ndim:
        raise ValueError(f"seed must be one number (vmap gives many), got shape {seed.shape}")
    if dtype.kind == "f":
        if xp is np and not (abs(seed) < 2**31 and seed % 1 == 0):
            raise ValueError(f"seed must be an int, or a whole float within 2**31, got {seed}")
        seed = xp.round(seed).astype(np.int32)
    return seed.astype(np.uint32)
