import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import resvg_py
from PIL import Image
from scipy.spatial.transform import Rotation

import arraygfx as ag
from arraygfx import raster
from arraygfx._jax.unroll import vmap_unrolled
from arraygfx._textures.texture import sampler_of
from arraygfx.sdf._scheduling.scheduler import _fits_cpu_kernel

RNG = np.random.default_rng(0)
POINTS = RNG.uniform(-3, 3, (200, 3)).astype("f4")
PIXELS = RNG.uniform(0.2, 0.8, (4, 6, 3))
X, Y, Z = np.eye(3)
RED, GREEN, BLUE = np.eye(3)


def close(found, expected, atol=1e-5):
    np.testing.assert_allclose(found, expected, atol=atol)


def place(point):
    """A colour that tells where it was read."""
    return jnp.append(point, 0)[:3]


def along(point, axis):
    return point[axis]


WHERE = ag.texture(place)


def unclipped(texture, points=POINTS, normal=Z):
    """As the sphere tracer reads it."""

    def read(texture, points):
        ready = sampler_of(texture)
        return vmap_unrolled(
            lambda p: ready.color(p, lambda: jnp.asarray(normal, float)), points.T
        ).T

    return np.asarray(jax.jit(read)(texture, jnp.asarray(points, float)))


def badge():
    return raster.group(
        raster.fill(raster.rect(1, 1, 3.5, 2), "red"), raster.fill(raster.circle((5, 2), 1), "blue")
    )


def everything(k):
    spots = ag.mask(ag.radial_gradient(0, k, ["red", "blue"]), ag.stripes(size=k, softness=k))
    faces = ag.triplanar(ag.bitmap(PIXELS * k, filter="bicubic"), k).rotate(k, X).scale(k)
    round_ones = ag.mix(ag.spherical(ag.bitmap(PIXELS)), ag.cylindrical(spots, k), k)
    stones = ag.checker(ag.wood(size=k), ag.marble(size=k, seed=3))
    return ag.over(ag.planar(spots, k), ag.mix(faces, round_ones, stones))


def test_every_texture_fits_a_native_loop_and_like_ones_are_alike():
    def flattened(k):
        leaves, tree = jax.tree.flatten(sampler_of(everything(k)))
        trees.append(tree)
        return leaves

    trees = []
    with jax.numpy_rank_promotion("raise"):
        leaves, _ = (jax.eval_shape(lambda: flattened(k)) for k in (0.5, 0.7))  # noqa: B023
        traced = jax.make_jaxpr(lambda s, p: vmap_unrolled(lambda p: s.color(p, lambda: p), p))(
            jax.tree.unflatten(trees[0], leaves), POINTS.T
        )
    assert trees[0] == trees[1]
    assert _fits_cpu_kernel(traced.jaxpr)
    assert all(leaf.dtype == "float32" for leaf in jax.tree.leaves(everything(0.5)))


def test_a_solid_holds_what_a_function_closes_over():
    def total(k):
        ready = sampler_of(ag.texture(lambda p: k * p))
        doubled = jax.tree.map(lambda x: 2 * x, ready)
        return doubled.color(jnp.array([1.0, 2, 3]), None)[:3].sum()

    close(jax.value_and_grad(total)(5.0), (60, 12))


def test_a_solid_is_not_clipped_but_a_call_is():
    close(unclipped(WHERE)[:, :3], POINTS)
    close(WHERE(POINTS)[:, :3], np.clip(POINTS, 0, 1))
    close(unclipped(ag.spherical(ag.bitmap(np.full((2, 2), 9.0)))), [[9, 9, 9, 1]] * 200)


@pytest.mark.parametrize(
    "filter, spread",
    [("nearest", "reflect"), ("bilinear", "none"), ("bilinear", "pad"), ("bicubic", "repeat")],
)
def test_a_bitmap_in_space_is_the_flat_one_by_one_gather(filter, spread):
    flat = ag.bitmap(PIXELS, filter=filter, spread=spread).translate((-2, -1)).scale(0.5)
    close(unclipped(flat), flat(POINTS[:, :2]), 1e-4)
    traced = str(jax.make_jaxpr(lambda s, p: s.color(p, None))(sampler_of(flat), POINTS[0]))
    assert traced.count("gather[") == 1


def test_a_gradient_in_space_is_the_flat_one():
    flat = ag.radial_gradient((1, 0), 2, ["red", "#0f08", "blue"], focus=0.5, spread="reflect")
    close(flat.rotate(1)(POINTS), flat.rotate(1)(POINTS[:, :2]))


def test_textures_move_in_space():
    axis, center, matrix = np.array([1, 2, 2]) / 3, np.array([1, 0, -1]), RNG.normal(size=(3, 4))
    turn = Rotation.from_rotvec(0.7 * axis)
    for moved, forward in [
        (WHERE.translate((1, 2, 3)).scale(2), lambda p: 2 * (p + (1, 2, 3))),
        (WHERE.translate((1, 2)).scale((2, 3)), lambda p: (p + (1, 2, 0)) * (2, 3, 1)),
        (WHERE.translate(1).scale((2, 3, 4), center=X), lambda p: (p + 1 - X) * (2, 3, 4) + X),
        (WHERE.rotate(0.7, 3 * axis, center=center), lambda p: turn.apply(p - center) + center),
        (WHERE.rotate(0.7), Rotation.from_rotvec(0.7 * Z).apply),
        (WHERE.transform(matrix), lambda p: p @ matrix[:, :3].T + matrix[:, 3]),
    ]:
        close(forward(unclipped(moved)[:, :3].astype(float)), POINTS)


def test_the_plane_shows_a_slice_and_a_function_gets_z_only_once_moved_in_space():
    size = ag.texture(lambda p: len(p) / 4)
    assert ag.mix(size.scale(2).translate(1), "red", 0)((0, 0))[0] == 0.5
    close(WHERE.translate((0, 0, -0.25))((0.5, 0.75)), (0.5, 0.75, 0.25, 1))


def test_trees_have_their_closed_forms():
    share, height = np.clip(POINTS[:, :1], 0, 1), POINTS[:, 1]
    x, y = ag.texture(along, 0), ag.texture(along, 1)
    close(unclipped(ag.mix(RED, BLUE, x))[:, :3], (1 - share) * RED + share * BLUE)
    close(unclipped(ag.mix("red", "transparent", 0.25))[0], (1, 0, 0, 0.75))
    close(unclipped(ag.mask("red", x))[:, 3:], share)
    close(unclipped(ag.mask("red", ag.mask(GREEN, 0.5)))[0], (1, 0, 0, 0.7154 / 2))
    close(unclipped(ag.over((1, 0, 0, 0.5), (0, 0, 1, 0.5)))[0], (2 / 3, 0, 1 / 3, 0.75))
    colors, offsets = PIXELS[0, :3], (-2, 0.5, 2.5)
    expected = np.transpose([np.interp(height, offsets, channel) for channel in colors.T])
    close(unclipped(ag.ramp(y, colors, offsets=offsets))[:, :3], expected)
    close(unclipped(ag.ramp(y, ["black", "white"], spread="repeat"))[:, 0], height % 1)


def test_checks_and_stripes_alternate():
    cells = np.floor(POINTS / 0.7 + 1 / 1024)  # edges lie just short of whole numbers
    close(ag.checker("black", "white", size=0.7)(POINTS)[:, 0], cells.sum(1) % 2)
    close(ag.stripes("black", "white", size=0.7)(POINTS)[:, 0], cells[:, 0] % 2)
    soft = ag.stripes("black", "white", size=2, softness=0.5)
    close(soft(np.outer([-1, 0, 1.5, 1.75, 2, 2.5, 3.5], X))[:, 0], [1, 0.5, 0, 5 / 32, 0.5, 1, 1])


@pytest.mark.parametrize("size", (1, 0.5, 0.1))
def test_a_checker_does_not_speckle_on_a_floor_or_a_unit_box(size):
    checker = ag.checker(size=size)
    for normal in np.eye(3):
        for level in (-0.5, 0, 0.5):
            face = POINTS * (1 - normal) + level * normal
            close(checker(face - 1e-5 * normal), checker(face + 1e-5 * normal))


@pytest.mark.parametrize("pattern", (ag.wood, ag.marble))
def test_wood_and_marble_are_solid_and_seeded(pattern, compilations):
    flat = POINTS * (1, 1, 0)
    colors = pattern()(flat)
    assert colors[:, 0].std() > 0.05
    close(pattern()(flat[:, :2]), colors, 1e-3)
    with compilations() as seen:
        close(pattern(size=4)(4 * flat), colors)
        others = pattern(seed=1)(flat), pattern()(POINTS)
    assert not seen
    assert all(np.abs(other - colors)[:, 0].mean() > 0.02 for other in others)


@pytest.mark.parametrize("pattern", (ag.wood, ag.marble))
def test_a_key_becomes_the_seed_leaf(pattern):
    def seed(**options):
        return pattern(**options).by.params[-1]

    assert seed(key=3) == seed(key=jax.random.key(3)) == seed(seed=3)
    assert seed(key=-3) == seed(seed=-3)
    keys = jax.random.split(jax.random.key(0), 3)
    seeds = [float(seed(key=key)) for key in keys]
    assert len(set(seeds)) == 3
    assert jax.vmap(lambda key: seed(key=key))(keys).tolist() == seeds


# The pixels' centres, as parts of the image's width and height from its middle, with y up.
RIGHT, UP = (np.moveaxis(np.asarray(ag.grid(6, 4)) / (6, 4), -1, 0).reshape(2, -1, 1) - 0.5) * [
    [[1]],
    [[-1]],
]
IMAGE = PIXELS.reshape(-1, 3)
VIEWS = {"x": (X, Y), "-x": (-X, Y), "y": (Y, -Z), "-y": (-Y, Z), "z": (Z, Y), "-z": (-Z, Y)}


@pytest.mark.parametrize("side", VIEWS)
def test_a_projection_is_upright_and_unmirrored_from_its_side(side):
    outwards, up = VIEWS[side]
    face = outwards + 3 * RIGHT * np.cross(up, outwards) + 2 * UP * up
    close(ag.planar(ag.bitmap(PIXELS), (3, 2), side=side)(face)[:, :3], IMAGE)
    close(ag.triplanar(ag.bitmap(PIXELS), (3, 2))(face, normals=outwards)[:, :3], IMAGE)


def test_triplanar_weighs_its_sides_by_a_normal_that_moves_with_it():
    normal, flat = np.array([2, -3, 6]) / 7, ag.bitmap(PIXELS, spread="repeat")
    sides = [ag.planar(flat, side=side)(POINTS) for side in ("x", "-y", "z")]
    expected = np.average(sides, axis=0, weights=np.abs(normal) ** 3)
    turn, factor = Rotation.from_rotvec(0.7 * Y), np.array([1, 2, 4])
    moved = ag.triplanar(flat, sharpness=3).scale(factor).rotate(0.7, Y)
    found = moved(turn.apply(POINTS * factor), normals=turn.apply(normal / factor))
    close(found, expected)


def test_round_mappings_are_upright_and_unmirrored():
    around = np.sin(2 * np.pi * RIGHT) * X + np.cos(2 * np.pi * RIGHT) * Z
    globe = 3 * (np.cos(np.pi * UP) * around + np.sin(np.pi * UP) * Y)
    flat = ag.bitmap(PIXELS)
    close(ag.spherical(flat)(globe)[:, :3], IMAGE)
    close(ag.spherical(flat, inside=True)(globe * (1, 1, -1))[:, :3], IMAGE)
    close(ag.cylindrical(flat, 5)(2 * around + 5 * UP * Y)[:, :3], IMAGE)


@pytest.mark.parametrize("mapping", (ag.spherical, ag.cylindrical))
def test_a_round_mapping_has_no_seam_and_finite_derivatives_on_its_axis(mapping):
    texture = mapping(ag.mask(ag.bitmap(PIXELS), 1))
    behind = texture([(1e-6, 0, -1), (-1e-6, 0, -1)])[:, :3]
    close(behind, [PIXELS[1:3, [0, -1]].mean((0, 1))] * 2)
    ready = sampler_of(texture)
    slopes = jax.jit(jax.vmap(jax.grad(lambda p: ready.color(p, None).sum())))
    assert np.isfinite(slopes(np.array([Y, -Y, 0 * Y]))).all()


def test_a_users_mapping_gives_a_place_in_the_unit_square_or_in_space():
    onto = ag.mapped(ag.bitmap(PIXELS), lambda p, k: p[1:] * k, 2.0)
    close(onto(((RIGHT + 0.5) * Y + (0.5 - UP) * Z) / 2)[:, :3], IMAGE)
    close(unclipped(ag.mapped(WHERE, jnp.sin))[:, :3], np.sin(POINTS))
    close(unclipped(ag.planar(WHERE, 2))[:, :2], POINTS[:, :2] * (0.5, -0.5) + 0.5)


def test_a_drawing_is_its_render_and_its_gradient_reaches_the_points():
    options = {"view": (0, 0, 9, 6), "background": "gold"}
    ready = sampler_of(ag.planar(raster.texture(badge(), 6, 4, **options)))
    read = jax.jit(jax.vmap(lambda p: ready.color(p, None)))
    close(read(RIGHT * X + UP * Y), raster.render(badge(), 6, 4, **options).reshape(-1, 4))
    close(read(9 * (RIGHT * X + UP * Y))[:, 3], 1)

    def redness(right):
        """Of a decal whose edges are all on pixels' edges, beside wholly clear ones."""
        decal = raster.texture(raster.fill(raster.rect(1, 1, right, 2), "red"), 6, 4)
        ready = sampler_of(ag.over(ag.planar(decal), "blue"))
        return jax.vmap(lambda p: ready.color(p, None)[0])(RIGHT * X + UP * Y).sum()

    close(jax.jit(jax.value_and_grad(redness))(3.0), (6, 2), 1e-4)


def test_trees_paint_paths():
    def checks(color, size):
        return ag.checker(color, ag.linear_gradient(0, 9, ["black", "#fff8"]), size=size)

    paints = [
        checks("red", 3),
        checks("blue", 2).rotate(0.3),  # which shares a palette with the first
        ag.over(raster.texture(badge(), 6, 4).scale(3), ag.stripes().rotate(1, Y)),
    ]
    bands = [raster.fill(raster.rect(0, 8 * i, 16, 8), paint) for i, paint in enumerate(paints)]
    image, points = raster.render(raster.group(*bands), 16, 24), ag.grid(16, 24)
    for i, paint in enumerate(paints):
        color = paint(points[8 * i : 8 * i + 8])
        close(image[8 * i : 8 * i + 8], color.at[..., :3].multiply(color[..., 3:]))


@pytest.mark.slow
def test_a_drawing_paints_a_path_as_its_render_would():
    drawn = raster.texture(badge(), 6, 4, spread="repeat")
    same = ag.bitmap(raster.render(badge(), 6, 4), spread="repeat")
    close(*(raster.render(paint.scale((0.4, 2)), 16, 16) for paint in (drawn, same)))


@pytest.mark.slow
def test_svg_embeds_a_pattern_as_a_bitmap(tmp_path):
    picture = raster.fill(raster.rect(0, 0, 12, 12), ag.checker("red", "blue", size=4))
    with pytest.warns(UserWarning, match="a function as a paint"):
        raster.save_svg(tmp_path / "a.svg", picture, 12, 12)
    drawn = resvg_py.svg_to_bytes(svg_path=str(tmp_path / "a.svg"))
    close(np.asarray(Image.open(io.BytesIO(bytes(drawn)))) / 255, picture.paint(ag.grid(12, 12)))


MANY = WHERE.translate(np.zeros((5, 2)))


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda: sampler_of(MANY), ValueError, r"leading axes \(5,\)"),
        (lambda: MANY(POINTS[0]), ValueError, "leading axes"),
        (lambda: WHERE.translate(np.zeros((5, 3))), ValueError, "leading axes"),
        (lambda: WHERE([1, 2, 3, 4]), ValueError, "points"),
        (lambda: WHERE([1, 2], normals=Z), ValueError, "normals"),
        (lambda: WHERE.scale([1, 2, 3, 4]), ValueError, "factor"),
        (lambda: WHERE.rotate(1, (0, 0, 0)), ValueError, "axis"),
        (lambda: WHERE.transform(np.eye(3)), ValueError, "matrix"),
        (lambda: ag.mix("red", MANY), ValueError, "b must be one"),
        (lambda: ag.mix("red", "blue", (1, 2)), ValueError, "share"),
        (lambda: ag.over("redd", "blue"), ValueError, "top"),
        (lambda: ag.ramp(0.5, ["red"]), TypeError, "by must"),
        (lambda: ag.ramp(WHERE, PIXELS), ValueError, "colors"),
        (lambda: ag.checker(size=0), ValueError, "size"),
        (lambda: ag.wood(seed=2**25), ValueError, "seed"),
        (lambda: ag.marble(seed=0, key=1), ValueError, "seed or key"),
        (lambda: ag.planar(PIXELS), TypeError, "texture must"),
        (lambda: ag.planar(WHERE, (1, 0)), ValueError, "size"),
        (lambda: ag.planar(WHERE, side="top"), ValueError, "side"),
        (lambda: ag.mapped(WHERE, jnp.sum)(X), ValueError, "function must return"),
        (lambda: raster.texture(raster.rect(0, 0, 1, 1), 4, 4), TypeError, "picture"),
        (lambda: raster.texture(badge(), 4, 4, view=(0, 0, 0, 1)), ValueError, "view"),
    ],
)
def test_a_bad_argument_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.optimized
@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_root_of_a_sum_is_right_at_many_points(dimensions):
    """Some versions of XLA fuse this wrongly, unless the sum is unrolled."""
    dome = ag.texture(lambda point: jnp.sqrt(1 - ((point - 16) ** 2).sum() / 10_000))
    points = np.random.default_rng(0).uniform(0, 32, (4096, dimensions))
    expected = np.sqrt(1 - ((points - 16) ** 2).sum(axis=-1) / 10_000)
    np.testing.assert_allclose(dome(points)[:, 0], expected, atol=1e-6)
