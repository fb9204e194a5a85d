import jax.numpy as jnp
import numpy as np
from scipy.integrate import solve_ivp
from sdf_optics import light, linear, slanted

import arraygfx as ag
from arraygfx import sdf

GLOWING = sdf.plane().paint(sdf.Material("black", emission="red"))


def test_fog_fades_a_surface_by_beers_law():
    angles = np.linspace(0, 1.4, 30)
    scene = sdf.Scene(GLOWING, lights=[], media=sdf.fog("blue", density=0.2))
    red, _, blue = light(scene, (0, 2, 0), slanted(angles)).T
    left = np.exp(-0.2 * 2 / np.cos(angles))
    np.testing.assert_allclose([red, blue], [left, 1 - left], atol=1e-4)


def test_layered_fog_and_a_volume_solve_the_equation_of_transfer():
    """Towards a glowing floor, and up to a background."""
    density = ag.texture(lambda p: jnp.exp(-2 * ((p - jnp.array([0, 1.5, 0])) ** 2).sum()))
    bounds, rates, eye = [(-1, 0.5, -1), (1, 2.5, 1)], np.array([0.5, 1, 2]), np.array([-2, 2, 0.2])
    media = (
        sdf.fog((0.5, 0.6, 0.7), density=0.3, height=1.5),
        sdf.volume(density, bounds, absorption=rates, emission=(1, 0.6, 0.2), intensity=0.3),
    )
    directions = slanted(np.array([0.2, 0.9, 1.2, 1.7, 2.5]))
    got = light(sdf.Scene(GLOWING, lights=[], media=media, background="teal"), eye, directions)

    def change(t, state, direction):
        p = eye + t * direction
        fog = 0.3 * np.exp(-p[1] / 1.5)
        smoke = (
            np.exp(-2 * ((p - [0, 1.5, 0]) ** 2).sum())
            * ((bounds[0] <= p) & (p <= bounds[1])).all()
        )
        glow = fog * linear([0.5, 0.6, 0.7]) + 0.3 * smoke * linear([1, 0.6, 0.2])
        return [*(state[3:] * glow), *(-state[3:] * (fog + smoke * rates))]

    for ours, direction in zip(got, directions, strict=True):
        end, behind = (
            (-eye[1] / direction[1], [1, 0, 0])
            if direction[1] < 0
            else (99, linear([0, 128 / 255, 128 / 255]))
        )
        state = solve_ivp(
            change, (0, end), [0, 0, 0, 1, 1, 1], args=(direction,), max_step=0.05, rtol=1e-6
        ).y[:, -1]
        np.testing.assert_allclose(ours, state[:3] + state[3:] * behind, atol=1e-3)


def test_a_volume_alone_is_framed_and_has_alpha():
    smoke = sdf.volume(ag.texture(lambda p: 1.0), [(10, 10, 10), (11, 11, 11)], absorption=2)
    alpha = np.asarray(sdf.render(sdf.Scene(sdf.union(), media=smoke), 31, 31)[..., 3])
    longest = np.linalg.norm([0.55, 0.5, 1])  # the default view's way through the cube
    np.testing.assert_allclose(alpha[15, 15], 1 - np.exp(-2 * longest), atol=1e-3)
    assert alpha[0, 0] == 0


def test_volumes_far_apart_each_keep_their_steps():
    def smoke(z, rate):
        return sdf.volume(ag.mix("white", "white"), [(-1, -1, z), (1, 1, z + 1)], absorption=rate)

    scene = sdf.Scene(sdf.union(), media=[smoke(0, 1), smoke(-200, 0.5), smoke(0.3, 0.25)])
    alpha = sdf.trace(scene, (0, 0, 10), [(0, 0, -1), (0, 1, 0)])[:, 3]
    np.testing.assert_allclose(alpha, [1 - np.exp(-1.75), 0], atol=1e-4)
