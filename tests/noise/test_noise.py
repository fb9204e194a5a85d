import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from arraygfx import noise
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx.sdf._scheduling.scheduler import _fits_cpu_kernel

WORD = 2**32
KINDS = ("value", "perlin", "simplex", "cellular")
POINTS = {n: np.random.default_rng(n).uniform(-9, 9, (50_000, n)).astype("f4") for n in (2, 3)}
each_dimension = pytest.mark.parametrize("n", (2, 3))


def lowbias32(x):
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        x = (x ^ x >> shift) * factor % WORD
    return x


def pcg(x):
    state = (x * 747796405 + 2891336453) % WORD
    x = (state >> (state >> 28) + 4 ^ state) * 277803737 % WORD
    return x ^ x >> 22


def word(cells, seed=0, hash=lowbias32):
    strides = np.array([0xD1B54A33, 0xABC98389, 0x8CB92BA7])[: cells.shape[-1]]
    joined = (cells.astype(np.int64) @ strides % WORD).astype(np.uint64)
    return hash(joined ^ hash((seed + 0x9E3779B9) % WORD))


def gradients(n):
    """In the order that `chosen` gives."""
    c, s = np.cos(np.pi / 8), np.sin(np.pi / 8)
    pairs = [[(0, c), (s, 0)], [(c, 0), (0, s)]] if n == 2 else itertools.combinations(np.eye(3), 2)
    signs = ((1, 1), (-1, 1), (1, -1), (-1, -1))
    return np.array([np.dot(sign, pair) for pair in pairs for sign in signs])


def chosen(words, n):
    return (words % 8 if n == 2 else words // (WORD // 3) * 4 + words % 4).astype(int)


def lattice(kind, points):
    """The corners of each point's cell, and what each would add for every choice that it has."""
    n = points.shape[-1]
    steps = np.array(list(itertools.product((0, 1), repeat=n)))
    skew = np.eye(n) + ((n + 1) ** 0.5 - 1) / n * (kind == "simplex")
    corners = np.floor(points.real @ skew)[:, None] + steps
    offsets = points[:, None] - corners @ np.linalg.inv(skew)
    if kind == "simplex":
        room = 0.5 - (offsets**2).sum(-1)
        weights = np.where(room.real > 0, room, 0) ** 4
    else:
        t = 1 - offsets * (1 - 2 * steps)
        weights = (6 * t**5 - 15 * t**4 + 10 * t**3).prod(-1)
    return corners, weights[..., None] * ([-1, 1] if kind == "value" else offsets @ gradients(n).T)


def unscaled(kind, points):
    corners, terms = lattice(kind, points.astype(float))
    if kind == "value":
        return (terms[..., 1] * (word(corners) / 2**31 - 1)).sum(1)
    return np.take_along_axis(terms, chosen(word(corners), points.shape[-1])[..., None], 2).sum(
        (1, 2)
    )


def summit(function, size):
    """The greatest value of `function`, by climbing from many places."""
    rng = np.random.default_rng(0)
    places = rng.uniform(-1, 1, (4000, size))
    places = places[np.argsort(-function(places))[:60]]
    for step in np.geomspace(0.1, 1e-3, 150):
        tried = places + step * rng.normal(size=places.shape)
        places = np.where((function(tried) > function(places))[:, None], tried, places)
    return function(places).max()


@pytest.mark.parametrize("name, reference", [("lowbias32", lowbias32), ("pcg", pcg)])
def test_a_hash_gives_the_bits_that_python_integers_do(name, reference):
    words = [0, 1, 2**31, WORD - 1, *np.random.default_rng(0).integers(WORD, size=99).tolist()]
    assert getattr(noise, name)(np.uint32(words)).tolist() == list(map(reference, words))
    cells = np.floor(POINTS[3] * 1000)
    for seed in (0, 7, -1, 2**31 + 5):
        expected = (word(cells, seed, reference) >> 8) / 2**23 - 1
        np.testing.assert_array_equal(noise.value(cells, seed=seed, hash=name), expected)


@each_dimension
@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_lattice_noise_is_its_definition_and_no_seed_can_break_its_bounds(kind, n):
    found, expected = np.asarray(getattr(noise, kind)(POINTS[n])), unscaled(kind, POINTS[n])
    scale = found @ expected / (expected @ expected)
    # The definition adds every corner in reach, so a jump between simplices would show here.
    np.testing.assert_allclose(found, scale * expected, atol=2e-5)

    def slope(x):
        along = x[:, n:] / np.linalg.norm(x[:, n:], axis=1, keepdims=True)
        return (lattice(kind, x[:, :n] + 1e-20j * along)[1].imag * 1e20).max(-1).sum(-1)

    peak = scale * summit(lambda x: lattice(kind, x)[1].max(-1).sum(-1), n)
    assert 0.999 < peak < 1 + 1e-6
    assert 0.99 < scale * summit(slope, 2 * n) / noise.lipschitz(kind, dimensions=n) < 1 + 1e-6


@pytest.mark.parametrize("n, tested", [(2, "nearest second edge cell"), (3, "edge")])
def test_cellular_noise_agrees_with_a_wider_search(n, tested):
    points, bits = POINTS[n][:3000], 32 // n
    cells = np.floor(points)[:, None] + list(itertools.product(range(-2, 3), repeat=n))
    words = word(cells, seed=4)
    sites = cells + np.stack([(words >> i * bits) % 2**bits for i in range(n)], -1) / 2**bits
    distances = np.linalg.norm(sites - points[:, None], axis=-1)
    first, second = np.minimum(np.sort(distances)[:, :2].T, 1)
    owner = np.take_along_axis(words, distances.argmin(1)[:, None], 1)[:, 0]
    features = {"nearest": first, "second": second, "edge": second - first}
    features["cell"] = (lowbias32(owner) >> 8) / 2**24
    for feature in tested.split():
        found = noise.cellular(points, feature=feature, seed=4)
        np.testing.assert_allclose(found[first < 1], features[feature][first < 1], atol=1e-6)


def test_cellular_noise_has_a_finite_derivative_on_a_site():
    on_corners = functools.partial(noise.cellular, hash=lambda word: word & 0)
    value, slope = jax.jit(jax.value_and_grad(on_corners))(jnp.ones(2))
    assert value < 1e-6
    assert np.isfinite(slope).all()


def test_octaves_are_a_weighted_mean():
    points, options = POINTS[2], {"octaves": 3, "lacunarity": 1.7, "gain": 0.6, "seed": 5}
    layers, at = [], points
    for octave in range(3):
        layers.append(noise.perlin(at, seed=5 + octave * 0x9E3779B9))
        at = at * np.float32(1.7) + np.float32([0.382, 0.755])
    mean = functools.partial(np.average, axis=0, weights=[1, 0.6, 0.36])
    np.testing.assert_allclose(noise.fractal(points, **options), mean(layers), atol=1e-5)
    np.testing.assert_allclose(noise.turbulence(points, **options), mean(np.abs(layers)), atol=1e-5)


@pytest.mark.optimized  # or `x * 3 + shift` may round two ways, which shows near a site
@pytest.mark.parametrize("kind", ("simplex", "cellular"))
def test_a_sum_is_no_steeper_than_its_bound(kind):
    options = {"octaves": 2, "lacunarity": 3, "gain": 0.4}
    slopes = jax.jit(jax.grad(lambda p: noise.fractal(p, kind=kind, **options).sum()))(POINTS[2])
    bound = noise.lipschitz(kind, dimensions=2, **options)
    assert 0.7 * bound < np.linalg.norm(slopes, axis=-1).max() <= bound * (1 + 1e-5)


def test_a_warp_moves_each_axis_by_its_own_noise():
    points = POINTS[2]
    shifts = np.asarray(noise.warp(points, 0.5)) - points
    assert 0.4 < np.abs(shifts).max() <= 0.5
    assert np.abs(np.corrcoef([*shifts.T, noise.perlin(points)]) - np.eye(3)).max() < 0.1
    jacobians = jax.jit(jax.vmap(jax.jacfwd(lambda p: noise.warp(p, 0.5))))(points)
    bound = 1 + 0.5 * 2**0.5 * noise.lipschitz(dimensions=2)
    assert 0.7 * bound < np.linalg.norm(jacobians, 2, (1, 2)).max() <= bound


def test_seeds_may_be_traced_and_new_ones_compile_nothing(compilations):
    points = POINTS[2]
    each = [noise.perlin(points, seed=seed) for seed in (0, 1)]
    with compilations() as seen:
        each.append(noise.perlin(points, seed=2))
    assert not seen
    assert np.abs(np.corrcoef(each) - np.eye(3)).max() < 0.1
    for seeds in (jnp.arange(3), jnp.arange(3.0)):
        np.testing.assert_allclose(
            jax.vmap(lambda seed: noise.perlin(points, seed=seed))(seeds), each, atol=1e-6
        )


def test_a_key_may_be_typed_legacy_an_int_or_traced():
    def of(key):
        return noise.value(POINTS[2][:1000], key=key)

    three = noise.value(POINTS[2][:1000], seed=3)
    for key in (3, np.int64(3), jax.random.key(3), jax.random.PRNGKey(3)):
        np.testing.assert_array_equal(of(key), three)
    # The first two differ only in their first word.
    legacy = np.array([[1, 3], [2, 3], [2**32 - 1, 2**31]], np.uint32)
    each = [of(key) for key in legacy]
    assert np.abs(np.corrcoef([three, *each]) - np.eye(4)).max() < 0.3
    for keys in (legacy, jax.random.wrap_key_data(legacy)):
        np.testing.assert_allclose(jax.vmap(of)(keys), each, atol=1e-6)


@pytest.mark.parametrize("name", (*KINDS, "fractal", "turbulence", "warp"))
def test_a_known_key_traces_to_the_same_program_as_its_seed(name):
    def traced(**options):
        return str(jax.make_jaxpr(lambda p: getattr(noise, name)(p, **options))(np.zeros(2, "f4")))

    assert traced(key=jax.random.key(3)) == traced(seed=3) != traced()


def test_a_hash_may_be_any_function():
    np.testing.assert_allclose(noise.value(POINTS[2], hash=lambda word: word & 0), -1)


@each_dimension
@pytest.mark.parametrize("name", (*KINDS, "fractal", "turbulence", "warp"))
def test_a_noise_is_one_named_call_that_a_native_loop_can_hold(name, n):
    function = getattr(noise, name)
    with jax.numpy_rank_promotion("raise"):
        calls = jax.make_jaxpr(function)(jnp.zeros(n)).eqns
        assert f"{name}_noise" in [call.params.get("name") for call in calls]
        assert _fits_cpu_kernel(
            jax.make_jaxpr(lambda p: vmap_unrolled(function, p))(jnp.zeros((n, 64))).jaxpr
        )


@pytest.mark.parametrize(
    "call, error, name",
    [
        (lambda: noise.perlin([1, 2, 3, 4]), ValueError, "points"),
        (lambda: noise.perlin([1, 2], seed="a"), TypeError, "seed"),
        (lambda: noise.perlin([1, 2], seed=jax.random.key(0)), TypeError, "seed"),
        (lambda: noise.perlin([1, 2], seed=np.arange(2)), ValueError, "seed"),
        (lambda: noise.perlin([1, 2], seed=0.5), ValueError, "seed"),
        (lambda: noise.perlin([1, 2], seed=0, key=1), ValueError, "seed or key"),
        (lambda: noise.perlin([1, 2], key=0.5), TypeError, "key"),
        (lambda: noise.perlin([1, 2], key=np.zeros((3, 2), np.uint32)), ValueError, "key"),
        (lambda: noise.perlin([1, 2], hash="md5"), ValueError, "hash"),
        (lambda: noise.perlin([1, 2], hash=jnp.sin), TypeError, "hash"),
        (lambda: noise.cellular([1, 2], feature="third"), ValueError, "feature"),
        (lambda: noise.fractal([1, 2], octaves=0), ValueError, "octaves"),
        (lambda: noise.fractal([1, 2], kind="white"), ValueError, "kind"),
        (lambda: noise.lipschitz(dimensions=4), ValueError, "dimensions"),
    ],
)
def test_a_bad_argument_is_named(call, error, name):
    with pytest.raises(error, match=name):
        call()
