"""The noise formulas. Each has its own `jit`, which gives it a name in a jaxpr and in GLSL.

Coordinates are separate arrays, since a short last axis would vectorize badly.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from arraygfx._jax.kernels import fast_max, fast_min
from arraygfx.curves import Values, _fade
from arraygfx.noise._hashes import GOLDEN, Hash, Words, fraction

Points = Float[Array, "... dimensions"]
Components = Sequence[Values]

# A cell's word is the dot product of its coordinates with these: the fractions of the R3 sequence,
# made odd. Cells with equal words are then over a thousand cells apart.
_STRIDES = np.array([0xD1B54A33, 0xABC98389, 0x8CB92BA7], np.uint32)

# In 2D and 3D: just over the largest sum that any gradients can give. It scales noise to -1..1.
_PERLIN_PEAK = {2: 0.66082, 3: 1.03636}
_SIMPLEX_PEAK = {2: 0.009997, 3: 0.013008}
# A corner's squared radius: a simplex's squared height. Any larger would be discontinuous.
_SIMPLEX_RADIUS2 = 0.5

# Each octave is moved by this, so that their lattices do not meet at the origin.
_OCTAVE_SHIFT = (0.382, 0.755, 0.570)

_formula = functools.partial(jax.jit, static_argnames="hash")


def _sum(terms: Iterable[Any]) -> Any:
    return functools.reduce(operator.add, terms)


def _words(cell: Components, seed: Words, hash: Hash) -> Callable[[Sequence[Any]], Words]:
    """A function from an integer offset to the random word of the lattice point `cell + offset`."""

    @np.errstate(over="ignore")  # words wrap around
    def word(steps: Sequence[Any]) -> Words:
        whole = (np.int32(x) if isinstance(x, int) else x.astype(jnp.int32) for x in steps)
        return _sum(x * k for x, k in zip(whole, _STRIDES.view(np.int32), strict=False))

    # The addition matters for seed 0, since a hash may map 0 to 0.
    first, salt = word(cell), hash(seed + GOLDEN)
    return lambda steps: hash((first + word(steps)).astype(jnp.uint32) ^ salt)


def _split(points: Points) -> tuple[Components, Components]:
    """The lattice cell of each point, and its position within that cell."""
    point = jnp.unstack(points, axis=-1)
    cell = [jnp.floor(x) for x in point]
    return cell, _minus(point, cell)


def _minus(a: Components, b: Sequence[Any]) -> Components:
    return list(map(operator.sub, a, b))


def _squared(vector: Components) -> Values:
    return _sum(x * x for x in vector)


def _interpolate(within: Components, at_corner: Callable[[tuple[int, ...]], Values]) -> Values:
    values = list(map(at_corner, itertools.product((0, 1), repeat=len(within))))
    for share in map(_fade, reversed(within)):
        values = [a + share * (b - a) for a, b in zip(values[::2], values[1::2], strict=True)]
    return values[0]


def _gradient_dot(word: Words, offset: Components) -> Values:
    """The dot product of `offset` and a random gradient: one of 8 in 2D, or of 12 in 3D."""
    if len(offset) == 2:
        (x, y), is_swapped = offset, (word & 4) == 0
        u = jnp.where(is_swapped, y, x) * math.cos(math.pi / 8)
        v = jnp.where(is_swapped, x, y) * math.sin(math.pi / 8)
    else:
        (x, y, z), third = offset, 2**32 // 3
        u = jnp.where(word < np.uint32(2 * third), x, y)
        v = jnp.where(word < np.uint32(third), y, z)
    return jnp.where((word & 1) == 0, u, -u) + jnp.where((word & 2) == 0, v, -v)


@_formula
def value_noise(points: Points, seed: Words, hash: Hash) -> Values:
    cell, within = _split(points)
    word = _words(cell, seed, hash)
    return 2 * _interpolate(within, lambda corner: fraction(word(corner), 8, 24, points)) - 1


@_formula
def perlin_noise(points: Points, seed: Words, hash: Hash) -> Values:
    cell, within = _split(points)
    word = _words(cell, seed, hash)
    total = _interpolate(within, lambda corner: _gradient_dot(word(corner), _minus(within, corner)))
    return total * (1 / _PERLIN_PEAK[len(cell)])


@_formula
def simplex_noise(points: Points, seed: Words, hash: Hash) -> Values:
    point, n = jnp.unstack(points, axis=-1), points.shape[-1]
    skew, unskew = (math.sqrt(n + 1) - 1) / n, (1 - 1 / math.sqrt(n + 1)) / n
    shift = _sum(point) * skew
    cell = [jnp.floor(x + shift) for x in point]
    within = [x + _sum(cell) * unskew for x in _minus(point, cell)]
    # Rank the coordinates, with ties to the first axis. The corners step along axes in that order.
    ranks = [
        _sum(
            (other >= x if j < i else other > x).astype(x.dtype)
            for j, other in enumerate(within)
            if j != i
        )
        for i, x in enumerate(within)
    ]
    word = _words(cell, seed, hash)

    def from_corner(k: int) -> Values:
        steps: Any = [k // n] * n if k % n == 0 else [(x < k).astype(x.dtype) for x in ranks]
        offset = [x + k * unskew for x in _minus(within, steps)]
        return fast_max(_SIMPLEX_RADIUS2 - _squared(offset), 0) ** 4 * _gradient_dot(
            word(steps), offset
        )

    return _sum(map(from_corner, range(n + 1))) * (1 / _SIMPLEX_PEAK[n])


@functools.partial(jax.jit, static_argnames=("hash", "feature"))
def cellular_noise(points: Points, seed: Words, hash: Hash, feature: str = "nearest") -> Values:
    cell, within = _split(points)
    word, bits = _words(cell, seed, hash), 32 // len(cell)
    # A site outside the neighbouring cells is at least 1 away, so distances up to that are exact.
    nearest = second = jnp.ones_like(cell[0])
    owner = jnp.zeros(nearest.shape, jnp.uint32)
    for steps in itertools.product((-1, 0, 1), repeat=len(cell)):
        own = word(steps)
        site = [fraction(own, i * bits, bits, points) for i in range(len(cell))]
        squared = _squared(_minus(_minus(within, steps), site))
        owner = jnp.where(squared < nearest, own, owner)
        nearest, second = fast_min(squared, nearest), fast_min(fast_max(squared, nearest), second)
    if feature == "cell":
        return fraction(hash(owner), 8, 24, points) + 0 * nearest  # to propagate NaN
    # The addition keeps the derivative finite on a site.
    nearest, second = jnp.sqrt(nearest + 1e-24), jnp.sqrt(second + 1e-24)
    return {"nearest": nearest, "second": second, "edge": second - nearest}[feature]


NOISES: dict[str, Any] = {
    "value": value_noise,
    "perlin": perlin_noise,
    "simplex": simplex_noise,
    "cellular": cellular_noise,
}

_of_octaves = functools.partial(jax.jit, static_argnames=("hash", "kind", "octaves"))


def _octaves(
    noise: Callable[[Points, Words], Values],
    points: Points,
    seed: Words,
    octaves: int,
    lacunarity: Array,
    gain: Array,
) -> Values:
    """The weighted mean of `noise` over octaves of rising frequency."""
    point, terms, weights = list(jnp.unstack(points, axis=-1)), [], [jnp.ones_like(gain)]
    for octave in range(octaves):
        own_seed = seed + np.uint32(octave * int(GOLDEN) % 2**32)
        terms.append(weights[-1] * noise(jnp.stack(point, axis=-1), own_seed))
        point = [x * lacunarity + shift for x, shift in zip(point, _OCTAVE_SHIFT, strict=False)]
        weights.append(weights[-1] * gain)
    return _sum(terms) * (1 / _sum(map(jnp.abs, weights[:-1])))


@_of_octaves
def fractal_noise(
    points: Points, seed: Words, lacunarity: Array, gain: Array, hash: Hash, kind: str, octaves: int
) -> Values:
    noise = functools.partial(NOISES[kind], hash=hash)
    return _octaves(noise, points, seed, octaves, lacunarity, gain)


@_of_octaves
def turbulence_noise(
    points: Points, seed: Words, lacunarity: Array, gain: Array, hash: Hash, kind: str, octaves: int
) -> Values:
    def folded(points: Points, seed: Words) -> Values:
        return jnp.abs(NOISES[kind](points, seed, hash))

    return _octaves(folded, points, seed, octaves, lacunarity, gain)


@_of_octaves
def warp_noise(
    points: Points, seed: Words, lacunarity: Array, gain: Array, hash: Hash, kind: str, octaves: int
) -> Points:
    """A fractal noise for each axis, each independent of the noise of `seed` itself."""
    shifts = [
        fractal_noise(points, seed + stride, lacunarity, gain, hash, kind, octaves)
        for stride in _STRIDES[: points.shape[-1]]
    ]
    return jnp.stack(shifts, axis=-1)
