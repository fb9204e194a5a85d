"""Every way of running a render gives the plain way's value and gradient.

The plain way is the array code alone: no native loops, no pruning, and one device.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas
from jax.sharding import Mesh

import arraygfx as ag
from arraygfx import raster, sdf
from arraygfx.sdf import _pipeline
from arraygfx.sdf._dispatch import choice
from arraygfx.sdf._scheduling import pallas as _pallas
from arraygfx.sdf._scheduling import pruning, reculling, scheduler

pytestmark = pytest.mark.slow

# Neither divides among tiles or devices.
WIDTH, HEIGHT = 53, 43
CAMERA = functools.partial(sdf.Camera.perspective, (1, 2, 4), (0, 0, 0), 0.6)


def uniform(low, high, *shape):
    return np.random.default_rng(0).uniform(low, high, shape)


def blobs():
    points = uniform(-5, 55, 60, 1, 2) + uniform(-14, 14, 60, 12, 2)
    colors = np.minimum(uniform(0, 1, 60, 4) * [1, 1, 1, 2], 1)  # half are opaque

    def draw(x, mesh):
        picture = raster.fill(raster.bezier(x["points"], closed=True), x["colors"])
        return raster.render(raster.group(picture, opacity=0.9), WIDTH, HEIGHT, mesh=mesh)

    return draw, {"points": points, "colors": colors}


def decorated():
    """Dashes, a gradient, a blend and a clip, through a filter that reaches across bands."""

    def draw(x, mesh):
        paint = ag.linear_gradient((0, 0), (50, 40), x["colors"])
        lines = raster.stroke(raster.bezier(x["points"]), paint, width=x["widths"], dash=(9, 2))
        top = raster.group(lines, blend="multiply", clip=raster.circle((25, 20), 22))
        picture = raster.group(raster.fill(raster.rect(9, 9, 30, 20), "gold"), top)
        return raster.render(picture, WIDTH, HEIGHT, filter="tent", mesh=mesh)

    return draw, {
        "points": uniform(-5, 55, 9, 4, 2),
        "widths": uniform(1, 5, 9),
        "colors": uniform(0.1, 0.9, 3, 4),
    }


def swarm():
    """Enough balls to be sifted, blended and moved as one, over a floor with their shadows."""

    def draw(x, mesh):
        balls = sdf.sphere(x["radii"]).translate(x["centers"]).paint(x["colors"])
        shape = sdf.union(balls, smooth=0.04).rotate(x["turn"], (0, 1, 0))
        scene = sdf.Scene(shape | sdf.plane().translate((0, -1, 0)), camera=CAMERA())
        return sdf.render(scene, WIDTH, HEIGHT, tolerance=1e-5, steps=512, mesh=mesh)

    return draw, {
        "radii": uniform(0.08, 0.16, 150),
        "centers": uniform(-0.9, 0.9, 150, 3),
        "colors": uniform(0.1, 0.9, 3, 150).T,
        "turn": 0.3,
    }


def crowd():
    """What defeats pruning: parts that all blend together, and parts that have no bounds."""

    def draw(x, mesh):
        heap = sdf.union(sdf.sphere(0.5).translate(x["centers"]), smooth=0.1)
        bubble = sdf.custom(lambda p, radius: jnp.linalg.norm(p) - radius, x["radius"])
        shape = heap - sdf.union(bubble.translate(uniform(-0.6, 0.6, 5, 3)))
        origins, directions = CAMERA().rays(WIDTH, HEIGHT)
        hits = sdf.march(shape, origins, directions, tolerance=1e-5, far=9, steps=512, mesh=mesh)
        return hits.distance / 9

    return draw, {"centers": uniform(-0.1, 0.1, 40, 3), "radius": 0.3}


def pair():
    """A user's field and a built-in one, with a shadow."""

    def draw(x, mesh):
        bubble = sdf.custom(lambda p, radius: jnp.linalg.norm(p) - radius, x["radius"])
        scene = sdf.Scene(bubble | sdf.plane().translate(x["floor"]), camera=CAMERA())
        return sdf.render(scene, WIDTH, HEIGHT, tolerance=1e-5, mesh=mesh)

    return draw, {"radius": 0.6, "floor": np.array([0, -0.7, 0])}


SCENES = {"blobs": blobs, "decorated": decorated, "swarm": swarm, "crowd": crowd, "pair": pair}


def differentiated(name, mesh=None):
    """A new function from a scene's numbers to its image and gradient; and the numbers."""
    draw, numbers = SCENES[name]()

    @jax.jit
    def both(x):
        image, pull = jax.vjp(lambda x: draw(x, mesh), x)
        return image, pull(jnp.cos(jnp.linspace(0, 2, image.size)).reshape(image.shape))[0]

    return both, jax.tree.map(jnp.asarray, numbers)


def result(name, mesh=None):
    both, numbers = differentiated(name, mesh)
    return jax.device_get(both(numbers))


def assert_alike(found, expected, *, is_exact=False):
    """In 2D only rounding may differ. In 3D, a ray that grazes a surface falls to either side."""
    (image, gradient), (expected_image, expected_gradient) = found, expected
    if is_exact:
        np.testing.assert_allclose(image, expected_image, rtol=0, atol=1e-4)
    assert (np.abs(image - expected_image) > 2e-3).mean() < 2e-3
    share = 2e-5 if is_exact else 0.02
    for key, wanted in expected_gradient.items():
        assert np.linalg.norm(gradient[key] - wanted) < share * np.linalg.norm(wanted), key


@pytest.mark.parametrize("name", ["blobs", "decorated", "swarm", "crowd"])
def test_every_path_agrees_with_the_plain_one(name, accelerator_layout, monkeypatch):
    paths = {"tiled": result(name), "sharded": result(name, Mesh(jax.devices("cpu"), ("rows",)))}
    accelerator_layout()
    if name in ("swarm", "crowd"):
        monkeypatch.setattr(scheduler, "_MAX_UNPRUNED", 0)
        paths["pruned, in wide tiles"] = result(name)
        monkeypatch.setattr(pruning, "MIN_INSTANCES", np.inf)
        jax.clear_caches()
    plain = result(name)
    for found in paths.values():
        assert_alike(found, plain, is_exact=name in ("blobs", "decorated"))


def test_rounds_agree_with_one_list_for_a_whole_tile(monkeypatch):
    draw, numbers = swarm()
    monkeypatch.setattr(choice, "table_of", lambda *_, **__: None)
    whole = draw(numbers, None)
    monkeypatch.setattr(scheduler, "_MIN_RECULLED", 1)
    monkeypatch.setattr(reculling, "_INSTANCES_PER_ROUND", 2)
    jax.clear_caches()
    assert_alike((draw(numbers, None), {}), (whole, {}))
    jax.clear_caches()


@pytest.mark.filterwarnings("ignore:.*default device is a CPU")
@pytest.mark.parametrize("form", ["tree", "table"])
def test_the_gpu_kernel_agrees_with_the_plain_path(form, accelerator_layout, monkeypatch):
    on_cpu, launches = jax.default_backend() == "cpu", []
    if not on_cpu and not _pallas._is_supported(jax.devices()[0]):
        pytest.skip("the kernel needs a Hopper GPU or later")

    def interpreted(block, like, registers):
        def body(*refs):
            index = pallas.program_id(0)
            block(index, pallas.ds(index * 128, 128), *refs)

        types = [*like, jax.ShapeDtypeStruct((registers, 128), jnp.float32)]
        call = pallas.pallas_call(body, types, grid=(like[0].size // 128,), interpret=True)
        return lambda *given: call(*given)[:-1]

    launch = interpreted if on_cpu else _pallas._over_blocks

    def counted(block, like, registers):
        launches.append(like[0].size)
        return launch(block, like, registers)

    def run():
        if form == "tree":
            return result("pair")
        # Soft shadows, and rays inside a solid.
        blobs = sdf.union(sdf.sphere(0.3).translate(uniform(-0.6, 0.6, 5, 3)), smooth=0.2)
        shape = blobs.paint((1, 0, 0, 0.6)) | sdf.plane().translate((0, -1, 0))
        scene = sdf.Scene(shape, camera=CAMERA(), lights=sdf.sun((1, 2, 1), softness=0.1))
        return jax.jit(lambda scene: sdf.render(scene, WIDTH, HEIGHT))(scene), {}

    plain = run()
    if form == "tree":
        accelerator_layout()
    else:
        monkeypatch.setattr(choice, "_is_large", lambda *_: True)
        monkeypatch.setattr(
            _pipeline, "scheduler_for", lambda _, *x: scheduler.scheduler_for(False, *x)
        )
    monkeypatch.setenv("ARRAYGFX_GPU_KERNEL", "1")
    monkeypatch.setattr(_pallas, "_over_blocks", counted)
    if on_cpu:
        monkeypatch.setattr(_pallas, "_PLATFORM", "cpu")
    assert_alike(run(), plain)
    # One block is only the trial. A table's rays are the eye's, the shadow's and the penumbra's.
    assert sum(rays > 128 for rays in launches) >= (3 if form == "table" else 1)


def test_a_pruned_and_sharded_gradient_lowers_for_every_platform():
    both, numbers = differentiated("swarm", Mesh(jax.devices("cpu"), ("rows",)))
    exported = jax.export.export(both, platforms=("cpu", "cuda", "tpu"))(numbers)
    assert exported.nr_devices == 3
    assert exported.out_avals[0].shape == (HEIGHT, WIDTH, 4)
