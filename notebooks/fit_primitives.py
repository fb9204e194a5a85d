"""Three solids' positions, sizes and colors, and one camera's pose, recovered from pictures.

python notebooks/fit_primitives.py [--out out]

The other cameras are known, which fixes the scene's place and scale.
"""

import argparse
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

import arraygfx as ag
from arraygfx import sdf

SIZE, FOV = 96, 0.62
KNOWN_EYES = np.array([(0.5, 2.0, 4.5), (4.2, 2.6, -0.8), (-1.5, 4.4, -1.8)])
TRUTH = {
    "positions": jnp.array([(-0.75, 0.1, 0.35), (0.65, -0.1, 0.5), (0.0, 0.2, -0.75)]),
    # A ball's radius, a box's edges, and a ring's two radii.
    "sizes": jnp.array([0.5, 0.7, 0.9, 0.6, 0.55, 0.22]),
    "colors": jnp.array([(0.85, 0.25, 0.2), (0.2, 0.55, 0.8), (0.9, 0.75, 0.25)]),
    # Azimuth, elevation, distance; then yaw, pitch and roll away from facing the origin.
    "pose": jnp.array([-0.9, 0.45, 5.0, 0.03, -0.02, 0.1]),
}


def camera_frame(pose):
    """The eye, the way forwards and the way up.

    Orbiting is its own parameter because moving sideways and turning back look nearly alike.
    """
    azimuth, elevation, distance, yaw, pitch, roll = pose

    def direction(a, e):
        return jnp.array([jnp.sin(a) * jnp.cos(e), jnp.sin(e), jnp.cos(a) * jnp.cos(e)])

    a, e = azimuth + yaw, elevation + pitch
    up = jnp.cos(roll) * direction(a, e + np.pi / 2) + jnp.sin(roll) * direction(a + np.pi / 2, 0)
    return jnp.stack([distance * direction(azimuth, elevation), -direction(a, e), up])


def pictures(params, samples):
    sizes = params["sizes"]
    solids = (
        sdf.sphere(sizes[0]),
        sdf.box(sizes[1:4]).rotate(0.5, (0, 1, 0)),
        sdf.torus(sizes[4], sizes[5]).rotate(0.6, (1, 0, 0)),
    )
    parts = zip(solids, params["positions"], params["colors"], strict=True)
    shape = sdf.union(*(solid.translate(place).paint(color) for solid, place, color in parts))

    def picture(frame):
        eye, forward, up = frame
        camera = sdf.Camera.perspective(eye, eye + forward, FOV, up=up)
        return sdf.render(sdf.Scene(shape, camera=camera), SIZE, SIZE, samples=samples)

    known = np.array([(eye, -eye, (0, 1, 0)) for eye in KNOWN_EYES])
    return jax.lax.map(picture, jnp.concatenate([known, camera_frame(params["pose"])[None]]))


def errors(params):
    """The worst of each kind, as a part of what its name says."""
    off = jax.tree.map(lambda a, b: np.abs(a - b), params, TRUTH)
    moved = np.linalg.norm(camera_frame(params["pose"]) - camera_frame(TRUTH["pose"]), axis=1)
    return {
        "position / ball's radius": np.linalg.norm(off["positions"], axis=1).max()
        / TRUTH["sizes"][0],
        "size / itself": (off["sizes"] / TRUTH["sizes"]).max(),
        "color channel / itself": (off["colors"] / TRUTH["colors"]).max(),
        "camera's place / its distance": moved[0] / TRUTH["pose"][2],
        "camera's axes / a radian": moved[1:].max(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for pictures")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="picks the starting guess")
    arguments = parser.parse_args()
    began = time.perf_counter()

    draw = jax.jit(lambda params: pictures(params, samples=2))
    targets, random = draw(TRUTH), np.random.default_rng(arguments.seed)
    start = {
        "positions": TRUTH["positions"] + random.uniform(-0.25, 0.25, (3, 3)),
        "sizes": TRUTH["sizes"] * random.uniform(0.65, 1.35, 6),
        "colors": jnp.full((3, 3), 0.5),
        "pose": jnp.array([-0.7, 0.3, 5.5, 0, 0, 0]),
    }
    result = ag.fit(
        lambda params: jnp.mean((draw(params) - targets) ** 2),
        start,
        steps=arguments.steps,
        optimizer=optax.adam(optax.cosine_decay_schedule(0.02, arguments.steps), b2=0.95),
    )

    print(f"{'worst error':32}{'start':>8}{'fitted':>8}")
    for (name, before), after in zip(
        errors(start).items(), errors(result.params).values(), strict=True
    ):
        print(f"{name:32}{before:8.2%}{after:8.2%}")
    print(f"{time.perf_counter() - began:.0f} s")

    # The start, the fit and the targets. The last column is the unknown camera's.
    sheet = np.vstack([np.hstack(row) for row in (draw(start), draw(result.params), targets)])
    arguments.out.mkdir(parents=True, exist_ok=True)
    ag.save(arguments.out / "fit_primitives.png", ag.rgb(sheet))


if __name__ == "__main__":
    main()
