"""DiffVG's distance output."""

import math
from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from arraygfx import raster


@eqx.filter_jit
def distances(
    paths: Sequence[raster.Path],
    matrices: Sequence[Float[Array, "groups 2 3"]],
    rules: Sequence[str | None],
    points: Float[Array, "samples ... 2"],
) -> Float[Array, "... 1"]:
    """The distance to the nearest group's outline, averaged over samples.

    It is negative inside that group, if that has a fill. Each of `paths` is a batch of groups.
    """
    paths = [path.transform(matrix) for path, matrix in zip(paths, matrices, strict=True)]
    if not paths:
        return jnp.zeros_like(points[0, ..., :1])
    if sum(map(len, matrices)) == 1 or not any(rules):
        found = _signed(raster.compound(*paths), rules[0], points)
    else:
        # Only the sign needs each group's own distance, so the derivative keeps none of those.
        fixed, nearest = lax.stop_gradient(points), jnp.full(points.shape[:-1], math.inf)
        for batch, rule in zip(lax.stop_gradient(paths), rules, strict=True):

            def nearer(
                best: Array, path: raster.Path, rule: str | None = rule
            ) -> tuple[Array, None]:
                own = _signed(path, rule, fixed)
                return jnp.where(jnp.abs(own) < jnp.abs(best), own, best), None

            nearest = lax.scan(nearer, nearest, batch)[0]
        found = jnp.copysign(raster.compound(*paths).distance(points), nearest)
    return found.mean(0)[..., None]


def _signed(path: raster.Path, rule: str | None, points: Array) -> Array:
    return path.distance(points, signed=True, rule=rule) if rule else path.distance(points)
