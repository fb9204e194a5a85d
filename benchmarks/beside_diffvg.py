"""Compares the stand-in with a real build of DiffVG, which must be importable as `pydiffvg`.

python benchmarks/beside_diffvg.py [--seeds 48] [NAME ...]

For each scene it prints the images' mean difference, and the relative difference of the gradients.
Where that is over 5%, it holds both gradients to finite differences of DiffVG's own images.
"""

import argparse
import functools
import itertools

import diffvg as compiled
import pydiffvg as diffvg
import torch

from arraygfx import pydiffvg as stand_in

SIDE, LIMIT = 128, 0.05
TENT = {diffvg: compiled.FilterType.tent, stand_in: stand_in.FilterType.tent}
CURVES = {
    "cubics": ([2, 2, 2], True, [(25, 30), (55, 5), (95, 15), (105, 55), (115, 90), (85, 115),
                                 (55, 105), (20, 100), (8, 60)]),
    "mixed": ([0, 1, 2], True, [(20, 25), (95, 18), (120, 70), (85, 105), (60, 80), (15, 115)]),
    "open": ([2, 1], False, [(15, 30), (50, 5), (70, 60), (90, 50), (125, 40), (95, 108)]),
}  # fmt: skip
STAR = [(64, 10), (96, 110), (12, 46), (116, 48), (30, 112)]


def curves(name, d, v, width=3):
    inner, closed, points = CURVES[name]
    return [d.Path(torch.tensor(inner), v("points", points), closed, v("width", width))]


# Each takes a library `d`, and `v(name, value)`, which makes a parameter.
SHAPES = {
    "circle": lambda d, v: [d.Circle(v("radius", 38), v("center", (62, 66)), v("width", 3))],
    "ellipse": lambda d, v: [d.Ellipse(v("radii", (48, 30)), v("center", (62, 66)))],
    "rect": lambda d, v: [d.Rect(v("low", (22, 30)), v("high", (100, 96)), v("width", 3))],
    "star": lambda d, v: [d.Polygon(v("points", STAR), True, v("width", 2))],
    **{name: functools.partial(curves, name) for name in CURVES},
    "taper": lambda d, v: curves("open", d, v, (2, 4, 6, 5, 3, 2)),
    "hole": lambda d, v: curves("cubics", d, v) + [d.Polygon(v("hole", STAR[:3]) / 3 + 40, True)],
}


def stops(v):
    return v("offsets", (0.2, 0.8)), v("stops", [(0.8, 0.2, 0.1, 0.9), (0.1, 0.4, 0.8, 0.6)])


def flat(v, name="color"):
    return v(name, (0.2, 0.6, 0.4, 0.8))


# Each gives a group's options. DiffVG crashes on the gradient of a stroke with a colour gradient.
PAINTS = {
    "fill": lambda d, v: {"fill_color": flat(v)},
    "nonzero": lambda d, v: {"fill_color": flat(v), "use_even_odd_rule": False},
    "stroke": lambda d, v: {"fill_color": None, "stroke_color": flat(v)},
    "both": lambda d, v: {"fill_color": flat(v), "stroke_color": flat(v, "pen").flip(0)},
    "linear": lambda d, v: {
        "fill_color": d.LinearGradient(v("begin", (20, 30)), v("end", (110, 90)), *stops(v))
    },
    "radial": lambda d, v: {
        "fill_color": d.RadialGradient(v("middle", (60, 60)), v("reach", (60, 45)), *stops(v))
    },
    "matrix": lambda d, v: {
        "fill_color": flat(v),
        "shape_to_canvas": torch.cat(
            [v("matrix", [(0.8, 0.2, 2), (-0.1, 0.7, 22)]), torch.eye(3)[2:]]
        ),
    },
}
# Each gives options of `serialize_scene`, or a background.
OPTIONS = {
    "background": lambda d, v: {
        "background": v("behind", (0.9, 0.7, 0.5, 0.8)).repeat(SIDE, SIDE, 1)
    },
    "tent": lambda d, v: {"filter": d.PixelFilter(TENT[d], torch.tensor(1.5))},
    "prefilter": lambda d, v: {"use_prefiltering": True},
    "sdf": lambda d, v: {"output_type": d.OutputType.sdf},
}
SCENES = [
    *itertools.product(["circle", "ellipse", "rect", "star", "cubics", "mixed", "hole"], ["fill"]),
    *itertools.product(["circle", "rect", "star", "cubics", "open", "taper"], ["stroke"]),
    *itertools.product(["rect", "mixed"], ["both", "linear", "radial"]),
    ("star", "nonzero"),
    ("cubics", "matrix"),
    *itertools.product(["cubics", "mixed"], ["fill"], OPTIONS),
]


def image(d, scene, parameters, seed):
    """`parameters` gains any that it lacks, moved a little so that no edge is on a pixel's."""

    def v(name, value):
        value = torch.tensor(value, dtype=torch.float32)
        if name not in parameters:
            jitter = (torch.rand(value.shape) - 0.5) * (value.abs() > 1)
            parameters[name] = (value + jitter).requires_grad_()
        return parameters[name]

    shapes = SHAPES[scene[0]](d, v)
    group = d.ShapeGroup(torch.arange(len(shapes)), **PAINTS[scene[1]](d, v))
    options = OPTIONS[scene[2]](d, v) if scene[2:] else {}
    background = options.pop("background", None)
    arguments = d.RenderFunction.serialize_scene(SIDE, SIDE, shapes, [group], **options)
    return d.RenderFunction.apply(SIDE, SIDE, 2, 2, seed, background, *arguments)


def compare(scene, seeds):
    torch.manual_seed(0)
    # The loss is linear in the image, so that DiffVG's noise does not bias its mean gradient.
    weights = torch.nn.functional.interpolate(torch.randn(1, 4, 5, 5), SIDE, mode="bicubic")
    weights, parameters = weights[0].permute(1, 2, 0), {}

    def mean(d, seeds, at=parameters):
        return sum(image(d, scene, at, seed) for seed in range(seeds)) / seeds

    def gradient(picture):
        loss = (picture * weights).sum()
        parts = torch.autograd.grad(loss, [*parameters.values()], materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    @torch.no_grad()
    def finite_differences():
        for name, value in parameters.items():
            for unit in torch.eye(value.numel()).reshape(-1, *value.shape):
                step = 0.25 if (value * unit).sum().abs() > 1 else 0.01  # pixels, or a share
                up, down = ({**parameters, name: value + x * unit} for x in (step, -step))
                change = mean(diffvg, seeds // 4, up) - mean(diffvg, seeds // 4, down)
                yield (change * weights).sum() / (2 * step)

    def error(found, wanted):
        return float((found - wanted).norm() / wanted.norm())

    images = mean(stand_in, 1), mean(diffvg, seeds)
    ours, theirs = map(gradient, images)
    report = f"image {(images[0] - images[1]).abs().mean():.4f}  gradient {error(ours, theirs):.1%}"
    if error(ours, theirs) <= LIMIT:
        return report
    slopes = torch.stack([*finite_differences()])
    errors = error(ours, slopes), error(theirs, slopes)
    return report + "  from finite differences: ours {:.1%}, DiffVG's {:.1%}".format(*errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="parts of scenes' names; by default, every scene")
    parser.add_argument("--seeds", type=int, default=48)
    args = parser.parse_args()
    for library in (diffvg, stand_in):
        library.set_use_gpu(False)
    for scene in SCENES:
        name = "-".join(scene)
        if any(part in name for part in args.names or [""]):
            print(f"{name:24}{compare(scene, args.seeds)}", flush=True)


if __name__ == "__main__":
    main()
