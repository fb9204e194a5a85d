"""Hashes of 32-bit words. They use only integers, so every device gives the same bits."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from arraygfx._base.arguments import Numbers, namespace

Words = UInt32[Array, "..."]
Hash = Callable[[Words], Words]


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
    """So many `bits` of a word, from the `lowest`, as a number from 0 up to 1."""
    # By way of int32, since a CPU converts unsigned words slowly.
    field = (word >> lowest) & ((1 << bits) - 1)
    return field.astype(jnp.int32).astype(like.dtype) * 2.0**-bits


def as_seed(seed: Numbers) -> Words:
    """A user's seed as a word. It may be a float, so that it can be a leaf of a scene."""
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
