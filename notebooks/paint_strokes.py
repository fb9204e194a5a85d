"""A photograph as 256 brush strokes, each with its own colour and widths.

python notebooks/paint_strokes.py [photo.png] [out/] [--strokes N] [--steps N]
"""

import argparse
import time
from pathlib import Path

import equinox as eqx
import numpy as np
import optax
from trace_photo import astronaut

import arraygfx as ag
from arraygfx import raster


def first_strokes(photo, count):
    """Broad strokes everywhere, and then finer ones where the photograph has detail."""
    rng, (height, width) = np.random.default_rng(0), photo.shape[:2]
    detail = np.hypot(*np.gradient(photo.mean(-1))).ravel()
    fine = rng.choice(detail.size, count, p=(detail + 1e-6) / (detail + 1e-6).sum())
    y, x = np.divmod(
        np.where(np.arange(count) < count // 4, rng.choice(detail.size, count), fine), width
    )
    sizes = np.geomspace(3, 0.3, count)[:, None] * np.sqrt(width * height / count)
    turns = np.exp(1j * rng.uniform(0, np.pi, (count, 1))) * sizes * np.linspace(-1, 1, 4)
    points = np.stack([x[:, None] + turns.real, y[:, None] + turns.imag], axis=-1)
    return raster.stroke(raster.bezier(points), photo[y, x], widths=sizes * np.ones(4), cap="round")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", nargs="?", help="by default, scikit-image's astronaut")
    parser.add_argument("out", nargs="?", type=Path, default=Path("out"))
    parser.add_argument("--strokes", type=int, default=256)
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    photo = np.asarray(ag.rgb(ag.load(args.photo)) if args.photo else astronaut())
    height, width = photo.shape[:2]

    def in_range(x):
        return eqx.tree_at(
            lambda x: (x.paint, x.widths), x, (x.paint.clip(0, 1), x.widths.clip(0.3))
        )

    began = time.perf_counter()
    picture = ag.fit(
        lambda x: ((ag.rgb(raster.render(x, width, height)) - photo) ** 2).sum(),
        first_strokes(photo, args.strokes),
        steps=args.steps,
        optimizer=optax.adam(optax.cosine_decay_schedule(1, args.steps), b2=0.95),
        rates=lambda leaf: {".paint": 0.02, ".widths": 0.4}.get(leaf, 1),
        project=in_range,
    ).params
    seconds = time.perf_counter() - began

    painted = np.asarray(ag.rgb(raster.render(picture, width, height)))
    psnr = ag.psnr(painted, photo)
    print(f"{args.strokes} strokes: {psnr:.2f} dB in {seconds:.1f} s, compiling included")
    args.out.mkdir(parents=True, exist_ok=True)
    ag.save(args.out / "paint_strokes.png", np.hstack([photo, painted]))


if __name__ == "__main__":
    main()
