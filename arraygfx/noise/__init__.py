"""Noise in 2D and 3D, with features about a unit apart.

Each takes `points[..., 2 or 3]`, and these options:

- `seed`: one whole number, which may be traced. It gives the same noise on every device.
- `key`: in place of `seed`, a JAX PRNG key or an int. `key=3` gives the same noise as `seed=3`.
- `hash`: `"lowbias32"`, `"pcg"`, or a function from an array of uint32 to another.
"""

from typing import Any

import jax

from arraygfx._base.arguments import Numbers, as_points, choice, count, floats, is_traced, scalar
from arraygfx._jax.staging import array_spec
from arraygfx.curves import Values
from arraygfx.noise import _formulas
from arraygfx.noise._formulas import NOISES, Points
from arraygfx.noise._hashes import HASHES, ZERO_SEED, Hash, Key, as_seed, lowbias32, pcg

__all__ = [
    "cellular",
    "fractal",
    "lipschitz",
    "lowbias32",
    "pcg",
    "perlin",
    "simplex",
    "turbulence",
    "value",
    "warp",
]

_FEATURES = ("nearest", "second", "edge", "cell")
# In 2D and 3D: the steepest slope that any choice of the lattice's values can give, rounded up.
_MAX_SLOPES = {
    "value": (3.75, 3.75),
    "perlin": (3.13, 3.62),
    "simplex": (7.36, 6.97),
    "cellular": (1.0, 1.0),
}


def value(
    points: Numbers, *, seed: Numbers = ZERO_SEED, key: Key = None, hash: str | Hash = "lowbias32"
) -> Values:
    """Random values at whole coordinates, blended. It is in -1..1, with slopes up to 3.75."""
    return _formulas.value_noise(as_points(points), as_seed(seed, key), _hash(hash))


def perlin(
    points: Numbers, *, seed: Numbers = ZERO_SEED, key: Key = None, hash: str | Hash = "lowbias32"
) -> Values:
    """Perlin's gradient noise, which is 0 at whole coordinates.

    It is in -1..1, with slopes up to 3.13 in 2D and 3.62 in 3D.
    """
    return _formulas.perlin_noise(as_points(points), as_seed(seed, key), _hash(hash))


def simplex(
    points: Numbers, *, seed: Numbers = ZERO_SEED, key: Key = None, hash: str | Hash = "lowbias32"
) -> Values:
    """Perlin's noise on triangles or tetrahedra, which shows its lattice less.

    It is in -1..1, with slopes up to 7.36 in 2D and 6.97 in 3D.
    """
    return _formulas.simplex_noise(as_points(points), as_seed(seed, key), _hash(hash))


def cellular(
    points: Numbers,
    *,
    feature: str = "nearest",
    seed: Numbers = ZERO_SEED,
    key: Key = None,
    hash: str | Hash = "lowbias32",
) -> Values:
    """Worley's noise, from one random site in each unit cell. It is in 0..1.

    Args:
        feature: the distance to the `"nearest"` site or the `"second"` nearest, cut off at 1, with
            slopes up to 1; their difference, which is 0 on the `"edge"` between two sites, with
            slopes up to 2; or a random number for each site's `"cell"`, which jumps at the edges.
    """
    feature = choice(feature, "feature", _FEATURES)
    return _formulas.cellular_noise(as_points(points), as_seed(seed, key), _hash(hash), feature)


def fractal(
    points: Numbers,
    *,
    kind: str = "perlin",
    octaves: int = 4,
    lacunarity: Numbers = 2,
    gain: Numbers = 0.5,
    seed: Numbers = ZERO_SEED,
    key: Key = None,
    hash: str | Hash = "lowbias32",
) -> Values:
    """A weighted mean of ever finer noises. It has their range, and `lipschitz` bounds its slope.

    Args:
        kind: `"value"`, `"perlin"`, `"simplex"` or `"cellular"`.
        lacunarity: how many times finer each of the `octaves` is than the one before.
        gain: each octave's weight, relative to the one before.
    """
    arrays = as_points(points), as_seed(seed, key)
    return _formulas.fractal_noise(
        *arrays, *_fractal_options(lacunarity, gain, hash, kind, octaves)
    )


def turbulence(
    points: Numbers,
    *,
    kind: str = "perlin",
    octaves: int = 4,
    lacunarity: Numbers = 2,
    gain: Numbers = 0.5,
    seed: Numbers = ZERO_SEED,
    key: Key = None,
    hash: str | Hash = "lowbias32",
) -> Values:
    """Like `fractal`, with each octave's absolute value. It is in 0..1, with the same slopes."""
    arrays = as_points(points), as_seed(seed, key)
    return _formulas.turbulence_noise(
        *arrays, *_fractal_options(lacunarity, gain, hash, kind, octaves)
    )


def warp(
    points: Numbers,
    amount: Numbers = 1,
    *,
    kind: str = "perlin",
    octaves: int = 1,
    lacunarity: Numbers = 2,
    gain: Numbers = 0.5,
    seed: Numbers = ZERO_SEED,
    key: Key = None,
    hash: str | Hash = "lowbias32",
) -> Points:
    """`points`, displaced along each axis by `amount` times an independent `fractal` noise.

    In n dimensions, it multiplies a function's slope by at most `1 + |amount| sqrt(n) lipschitz()`.
    """
    points, word = as_points(points), as_seed(seed, key)
    options = _fractal_options(lacunarity, gain, hash, kind, octaves)
    return points + scalar(amount, "amount") * _formulas.warp_noise(points, word, *options)


def lipschitz(
    kind: str = "perlin",
    *,
    dimensions: int = 3,
    octaves: int = 1,
    lacunarity: Numbers = 2,
    gain: Numbers = 0.5,
) -> Any:
    """A bound on the slope of a noise, or of its `fractal` or `turbulence` with `octaves`.

    It is a float, unless `lacunarity` or `gain` is traced.
    """
    if count(dimensions, "dimensions") not in (2, 3):
        raise ValueError(f"dimensions must be 2 or 3, got {dimensions}")
    steepest = _MAX_SLOPES[choice(kind, "kind", NOISES)][dimensions - 2]
    finer, weight = _magnitude(lacunarity, "lacunarity"), _magnitude(gain, "gain")
    levels = range(count(octaves, "octaves"))
    return steepest * sum((finer * weight) ** i for i in levels) / sum(weight**i for i in levels)


def _magnitude(value: Numbers, name: str) -> Any:
    number = scalar(value, name)
    return abs(number) if is_traced(value) else abs(float(floats(value, name)))


def _hash(hash: str | Hash) -> Hash:
    if not callable(hash):
        return HASHES[choice(hash, "hash", HASHES)]
    result = jax.eval_shape(hash, array_spec(2, dtype="uint32"))
    if (getattr(result, "shape", None), getattr(result, "dtype", None)) != ((2,), "uint32"):
        raise TypeError(f"hash must give a uint32 for each uint32, but for two it gave {result}")
    return hash


def _fractal_options(
    lacunarity: Numbers, gain: Numbers, hash: str | Hash, kind: str, octaves: int
) -> tuple[Any, ...]:
    arrays = scalar(lacunarity, "lacunarity"), scalar(gain, "gain")
    return *arrays, _hash(hash), choice(kind, "kind", NOISES), count(octaves, "octaves")
