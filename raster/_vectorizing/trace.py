"""Photographs to pictures: closed curves, fitted through the rasterizer."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import Numbers, check_type, count, is_traced
from arraygfx._fitting.fit import OnHost, fit
from arraygfx.raster._pictures.picture import Fill, Picture, Transformed, fill, group
from arraygfx.raster._pictures.shapes import bezier, unit_circle
from arraygfx.raster._render import render
from arraygfx.raster._vectorizing.source import known_pixels

# Translucent, so that a new curve which ends up beneath others still gets a gradient.
_OPACITY = 0.8
# The cubics in a new curve. One that may not cross itself needs more, to take as many shapes.
_ARCS, _SIMPLE_ARCS = 4, 6
# Adam's peak learning rates. That of the points is a fraction of the spacing between curves.
_POINT_RATE, _COLOR_RATE = 0.07, 0.02
# A starting picture is near its goal already, so it takes steps of this share of those.
_REFINING = 0.1
# Adam's betas. The second is low, since the gradient's size changes as a curve meets new edges.
_BETA1, _BETA2 = 0.9, 0.95
# Adam's epsilon, for the summed error. Its default would swamp the gradients of a large mean.
_EPSILON = 1e-6
# The rates fall to zero over this share of the steps, at the end.
_DECAY = 0.6
# Crossings larger than this, in pixels, are undone every so many steps; and at the end, all are.
_ROUGHLY, _UNTANGLE_EVERY = 0.1, 20


def trace(
    image: Numbers,
    curves: int | None = None,
    *,
    steps: int = 300,
    key: Array | int = 0,
    callback: Callable[[int, Any, float], Any] | None = None,
    every: int = 1,
    progress: bool = True,
    start: Picture | None = None,
    opaque: bool = False,
    simple: bool = False,
) -> Any:
    """A picture that looks like `image`: one `fill` of `curves` overlapping closed paths.

    Its units are the image's pixels. Ctrl-C during the fit returns the picture so far.
    For a logo or a drawing, use `vectorize`.

    Args:
        image: `[H, W, 4]` with premultiplied alpha, `[H, W, 3]` or `[H, W]`.
        steps: of gradient descent. With 0 the result is the initial guess, made of ellipses.
        key: a key or a seed, for the search that places them.
        callback: as for `fit`, as are `every` and `progress`. Its loss is the mean squared error.
        start: a picture whose points and colours are fitted too. The result is then a picture like
            it; or with `curves`, a group of that and the new fill.
        opaque: keep every colour's alpha at 1.
        simple: no filled contour crosses itself, unless it does in `start`. New ones then have 6
            cubics, in place of 4.
    """
    import optax  # slow to import, as SciPy is

    from arraygfx.raster._vectorizing.crossings import FLATNESS
    from arraygfx.raster._vectorizing.untangling import simple_contours, untangled

    target, steps = known_pixels(image, "trace"), count(steps, "steps", least=0)
    height, width = target.shape[:2]
    check_type(start, "start", (Picture, type(None)), "a picture, such as vectorize returns")
    if is_traced(start):
        raise TypeError("start must be known, not traced: call trace outside jit, grad or vmap")
    if start is None and curves is None:
        raise TypeError("trace needs a number of curves, a start to refine, or both")
    if curves is not None:
        opacity, arcs = 1 if opaque else _OPACITY, _SIMPLE_ARCS if simple else _ARCS
        new = _ellipses(target, start, count(curves, "curves"), opacity, arcs, key)
        first: Picture = new if start is None else group(start, new)
    else:
        assert start is not None
        first = start
    if not jax.tree.leaves(first):
        return first
    is_simple = simple_contours(jax.device_get(first)) if simple else np.zeros(0, bool)

    def loss(picture: Picture) -> Float[Array, ""]:
        return ((render(picture, width, height) - target) ** 2).mean()

    def allowed(picture: Picture, flatness: float | None) -> Picture:
        lowest = np.array([0, 0, 0, opaque], np.float32)
        picture = jax.tree.map_with_path(
            lambda path, x: x.clip(lowest, 1) if _is_color(jax.tree_util.keystr(path)) else x,
            jax.device_get(picture),
        )
        return untangled(picture, is_simple, flatness) if simple and flatness else picture

    sizes = dict(_point_leaves(first))
    spacing = math.sqrt(width * height / (curves or max(sum(n for n, _ in sizes.values()), 1)))

    def rate(path: str) -> float:
        own = (
            _POINT_RATE * spacing / sizes[path][1]
            if path in sizes
            else _COLOR_RATE * _is_color(path)
        )
        is_new = start is None or (curves is not None and path.startswith(".pictures[1]"))
        return own if is_new else own * _REFINING

    decay = max(round(_DECAY * steps), 1)
    picture = fit(
        loss,
        allowed(first, None),
        steps=steps,
        optimizer=optax.adam(
            optax.linear_schedule(1.0, 0.0, decay, max(steps - decay, 0)),
            _BETA1,
            _BETA2,
            eps=_EPSILON / target.size,
        ),
        rates=rate,
        project=OnHost(lambda step, x: allowed(x, None if step % _UNTANGLE_EVERY else _ROUGHLY)),
        callback=callback,
        every=every,
        progress=progress and steps > 0,
    ).params
    return jax.device_put(allowed(picture, FLATNESS))


def _is_color(path: str) -> bool:
    return path.endswith((".paint", ".colors"))


def _point_leaves(
    tree: Any, prefix: str = "", zoom: float = 1
) -> Iterator[tuple[str, tuple[int, float]]]:
    """The key path of each array of points, how many paths it has, and the pixels in its unit."""
    for keys, node in jax.tree.leaves_with_path(tree, lambda x: isinstance(x, Transformed)):
        path = prefix + jax.tree_util.keystr(keys)
        if isinstance(node, Transformed):
            scale = np.sqrt(np.abs(np.linalg.det(np.asarray(node.by.matrix())[..., :2, :2]))).max(
                initial=0
            )
            yield from _point_leaves(node.picture, f"{path}.picture", zoom * (float(scale) or 1))
        elif path.endswith(".path.points"):
            yield path, (math.prod(node.shape[:-2]), zoom)


def _ellipses(
    image: np.ndarray, under: Picture | None, curves: int, opacity: float, arcs: int, key: Any
) -> Fill:
    """The initial guess. With nothing under it and no clear pixel, the first is a backdrop."""
    from arraygfx.raster._vectorizing.blobs import blobs  # imports SciPy

    height, width = image.shape[:2]
    alpha, mean = max(image[..., 3].min(), 0) * (under is None), image.mean((0, 1))
    color = np.clip(mean[:3] / mean[3], 0, 1) if alpha else np.zeros(3)
    canvas = alpha * np.r_[color, 1.0] if under is None else render(under, width, height)
    ellipses, colors = blobs(image, np.broadcast_to(canvas, image.shape), curves, opacity, key)
    paints = np.pad(colors, ((0, 0), (0, 1)), constant_values=opacity)
    if alpha:
        # Radii as long as the sides cover the corners with a margin.
        around = [width / 2, height / 2, math.log(width), math.log(height), 0]
        ellipses = np.vstack([around, ellipses[:-1]])
        paints = np.vstack([[*color, alpha], paints[:-1]])
    x, y, a, b, angle = ellipses.T[..., None]
    circle = unit_circle(arcs)
    upright = np.exp(a) * circle[:, 0] + 1j * np.exp(b) * circle[:, 1]
    points = x + 1j * y + np.exp(1j * angle) * upright
    return fill(bezier(np.stack([points.real, points.imag], axis=-1), closed=True), paints)
