"""Low-discrepancy random numbers: pairs of Owen-scrambled Sobol' points (Burley 2020).

Each pair of dimensions shuffles and scrambles the same two-dimensional sequence differently. So any
number of dimensions cost the same, and the first n paths of a pixel are well spread for every n.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from arraygfx.noise._hashes import GOLDEN, fraction, lowbias32

Word = UInt32[Array, ""]
Pair = Float[Array, "2"]

# For each width, the mask of the lower half of every group of twice that many bits.
_HALVES = {1: 0x55555555, 2: 0x33333333, 4: 0x0F0F0F0F, 8: 0x00FF00FF, 16: 0x0000FFFF}
# The bits of a result, which is then exact in float32.
_BITS = 23


def reversed_bits(word: Word) -> Word:
    for width, mask in _HALVES.items():
        word = ((word >> width) & np.uint32(mask)) | ((word & np.uint32(mask)) << width)
    return word


def _scrambled(word: Word, seed: Word) -> Word:
    """A permutation in which each bit depends only on lower ones (Laine and Karras; Vegdahl)."""
    word ^= word * np.uint32(0x3D20ADEA)
    word = (word + seed) * ((seed >> 16) | 1)
    word ^= word * np.uint32(0x05526C56)
    return word ^ (word * np.uint32(0x53A22864))


def _second_dimension(index: Word) -> Word:
    """Sobol's second dimension, lowest bit first. Its matrix is Pascal's triangle, modulo 2."""
    for width, mask in _HALVES.items():
        index ^= (index >> width) & np.uint32(mask)
    return index


def mixed(seed: Word, number: Array | int) -> Word:
    """A new seed for each `number`."""
    return lowbias32(seed + GOLDEN * jnp.asarray(number).astype(jnp.uint32))


def sobol_pair(reversed_index: Word, seed: Word) -> Pair:
    """A point in the open unit square, from the `reversed_bits` of its place in the sequence."""
    index = reversed_bits(_scrambled(reversed_index, seed))
    words = _scrambled(index, mixed(seed, 1)), _scrambled(_second_dimension(index), mixed(seed, 2))
    bits = jnp.stack([reversed_bits(word) for word in words])
    return fraction(bits, 32 - _BITS, _BITS, jnp.zeros(())) + 2.0 ** -(_BITS + 1)
