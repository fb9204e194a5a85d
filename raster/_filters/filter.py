"""`Filter`, whose methods check their arguments and add a step."""

from typing import Any

import numpy as np
from jaxtyping import Array

from arraygfx._base.arguments import (
    Numbers,
    check_type,
    choice,
    floats,
    is_traced,
    leaf,
    namespace,
    one_vector,
    scalar,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.blend import BLEND_MODES
from arraygfx._core.color import Color, one_rgba
from arraygfx.raster._filters import colors, spatial
from arraygfx.raster._filters.canvas import EDGES, Region
from arraygfx.raster._filters.gaussian import GaussianBlur, Shadow
from arraygfx.raster._filters.graph import Graph
from arraygfx.raster._filters.lighting import Diffuse, Light, Specular


def region_of(region: Numbers, name: str = "region") -> Region:
    if is_traced(region):
        raise TypeError(f"{name} must be known, not traced, since it decides the size of a canvas")
    if floats(region, name).shape != (4,) or not np.isfinite(given := np.float64(region)).all():
        raise ValueError(f"{name} must be (x, y, width, height) and finite, got {region!r:.80}")
    if min(np.asarray(given)[2:]) < 0:
        raise ValueError(f"{name} must have a width and height of 0 or more, got {region!r:.80}")
    return tuple(np.asarray(given).tolist())


def check_filter(value: Any, name: str) -> None:
    check_type(value, name, Filter, "a filter, such as filters.source.blur(2)")


@stored_as("raster.filter")
class Filter(Graph):
    """A function from a picture's image to another image, which `raster.filtered` applies.

    Start from `filters.source`. Each method returns a longer filter. Lengths are in the picture's
    units, and colours are straight unless a method says otherwise.
    """

    def alpha(self) -> "Filter":
        """Its silhouette: black, with its alpha."""
        return self._of(colors.Alpha(), self)

    def blur(self, sigma: Numbers) -> "Filter":
        """A Gaussian blur, of standard deviation `sigma`: one number, or `(x, y)`."""
        return self._of(GaussianBlur(one_vector(sigma, "sigma", 2)), self)

    def offset(self, offset: Numbers) -> "Filter":
        """Moved by `offset`, which is `(x, y)`."""
        return self._of(spatial.Offset(one_vector(offset, "offset", 2)), self)

    def shadow(self, offset: Numbers, sigma: Numbers, color: Color = (0, 0, 0, 0.5)) -> "Filter":
        """Its silhouette in `color`, moved by `offset` and blurred by `sigma`."""
        vectors = one_vector(sigma, "sigma", 2), one_vector(offset, "offset", 2)
        return self._of(Shadow(*vectors, one_rgba(color, "color")), self)

    def color_matrix(self, matrix: Numbers) -> "Filter":
        """Each colour becomes `matrix @ (r, g, b, a, 1)`, for a matrix of 4 x 5.

        One of 3 x 3 leaves alpha as it is, as does one of 3 x 4, whose last column is added.
        """
        given = floats(matrix, "matrix")
        if given.shape not in ((3, 3), (3, 4), (4, 5)):
            raise ValueError(f"matrix must be 4 x 5, 3 x 4 or 3 x 3, got shape {given.shape}")
        if len(given) == 3:
            xp = namespace(given)
            rows = xp.insert(xp.pad(given, ((0, 0), (0, 4 - given.shape[1]))), 3, 0, axis=1)
            given = xp.concatenate([rows, np.eye(1, 5, 3, given.dtype)])
        return self._of(colors.ColorMatrix(leaf(given, "matrix")), self)

    def adjust(self, kind: str, amount: Numbers) -> "Filter":
        """One of CSS's colour functions. An amount of 1 is CSS's 100%.

        Args:
            kind: `"brightness"`, `"contrast"`, `"grayscale"`, `"invert"`, `"opacity"`,
                `"saturate"`, `"sepia"`, or `"hue-rotate"`, whose amount is an angle.
        """
        kind = choice(kind, "kind", colors.ADJUSTMENTS)
        return self._of(colors.Adjustment(scalar(amount, "amount"), kind), self)

    def transfer(
        self,
        *,
        red: Numbers = None,
        green: Numbers = None,
        blue: Numbers = None,
        alpha: Numbers = None,
        kind: str = "table",
    ) -> "Filter":
        """Maps each channel that is given through a function of its own.

        Args:
            kind: what each channel's numbers are. `"table"`: values at even steps from 0 to 1, to
                interpolate. `"discrete"`: the same, as flat steps. `"linear"`: a slope and an
                intercept. `"gamma"`: `(a, b, c)`, for `a * x ** b + c`.
        """
        kind = choice(kind, "kind", ("table", "discrete", "linear", "gamma"))
        length, given = {"linear": 2, "gamma": 3}.get(kind), (red, green, blue, alpha)

        def checked(values: Numbers, name: str) -> Any:
            array = None if values is None else leaf(values, name)
            if array is not None and (not array.size or array.shape != (length or array.size,)):
                raise ValueError(
                    f"{name} must be a list of {length or 'one or more'} numbers for a function of "
                    f"the kind {kind!r}, got shape {array.shape}"
                )
            return array

        arrays = tuple(map(checked, given, ("red", "green", "blue", "alpha")))
        kinds = tuple("identity" if x is None else kind for x in arrays)
        return self._of(colors.Transfer(arrays, kinds), self)

    def onto(self, backdrop: "Filter", *, blend: str = "over") -> "Filter":
        """Composited onto `backdrop`.

        Args:
            blend: `"over"`, `"source-in"`, `"source-out"`, `"source-atop"`, `"xor"`, or one of
                CSS's blend modes.
        """
        check_filter(backdrop, "backdrop")
        blend = choice(blend, "blend", (*colors.OPERATORS, *BLEND_MODES))
        return self._of(colors.Composite(blend), backdrop, self)

    def arithmetic(self, other: "Filter", weights: Numbers) -> "Filter":
        """`k1 a b + k2 a + k3 b + k4`, for four `weights`. `a` and `b` are premultiplied."""
        check_filter(other, "other")
        return self._of(colors.Arithmetic(one_vector(weights, "weights", 4)), self, other)

    def dilate(self, radius: Numbers) -> "Filter":
        """Each channel's greatest value within `radius` along x and y: one number, or `(x, y)`."""
        return self._of(spatial.Morphology(one_vector(radius, "radius", 2), True), self)

    def erode(self, radius: Numbers) -> "Filter":
        """As `dilate`, with the least value."""
        return self._of(spatial.Morphology(one_vector(radius, "radius", 2), False), self)

    def convolve(
        self,
        kernel: Numbers,
        *,
        bias: Numbers = 0,
        spacing: Numbers = None,
        edge: str = "duplicate",
        keep_alpha: bool = False,
    ) -> "Filter":
        """Convolves its premultiplied colours with `kernel`, of at most 32 rows and columns.

        Args:
            bias: is added to each channel.
            spacing: from one entry of the kernel to the next. By default, a pixel of the image.
            edge: what lies outside the filter's region: `"duplicate"`, `"wrap"` or `"none"`.
                Without a region it has no effect.
            keep_alpha: convolve straight colours, and leave alpha as it is.
        """
        array = leaf(kernel, "kernel")
        if array.ndim != 2 or not array.size or max(array.shape) > spatial.MAX_KERNEL:
            raise ValueError(
                f"kernel must have 1 to {spatial.MAX_KERNEL} rows and columns, "
                f"got shape {array.shape}"
            )
        middle = array.shape[1] // 2, array.shape[0] // 2
        options = middle, choice(edge, "edge", EDGES), bool(keep_alpha)
        step = spatial.Convolution(array, scalar(bias, "bias"), _spacing(spacing), *options)
        return self._of(step, self)

    def displace(self, by: "Filter", scale: Numbers, *, channels: str = "rg") -> "Filter":
        """Each point takes the colour that lies `scale * (c - 0.5)` from it.

        `c` is two `channels` of `by`, for x and for y.
        """
        check_filter(by, "by")
        choice(channels, "channels", [x + y for x in spatial.CHANNELS for y in spatial.CHANNELS])
        return self._of(spatial.Displacement(one_vector(scale, "scale", 2), channels), self, by)

    def diffuse(
        self, light: Light, *, height: Numbers = 1, strength: Numbers = 1, spacing: Numbers = None
    ) -> "Filter":
        """An opaque image of a matte surface under `light`. It is `height` high where alpha is 1.

        Its slope is its rise over `spacing`, which by default is a pixel of the image.
        """
        return self._of(Diffuse(*_surface(light, height, strength, spacing)), self)

    def specular(
        self,
        light: Light,
        *,
        height: Numbers = 1,
        strength: Numbers = 1,
        exponent: Numbers = 1,
        spacing: Numbers = None,
    ) -> "Filter":
        """The highlights on the same surface as for `diffuse`. A higher `exponent` narrows them."""
        surface = _surface(light, height, strength, spacing)
        return self._of(Specular(*surface, scalar(exponent, "exponent")), self)

    def crop(self, region: Numbers) -> "Filter":
        """Only the pixels that touch `region`, which is `(x, y, width, height)` and static."""
        return self._of(spatial.Crop(region_of(region)), self)

    def tile(self, region: Numbers) -> "Filter":
        """The part in `region`, repeated in all directions."""
        return self._of(spatial.Tile(region_of(region)), self)


def _spacing(spacing: Numbers) -> Any:
    return None if spacing is None else one_vector(spacing, "spacing", 2)


def _surface(
    light: Light, height: Numbers, strength: Numbers, spacing: Numbers
) -> tuple[Light, Array, Array, Any]:
    check_type(light, "light", Light, "a light, such as filters.distant_light(0, 1)")
    return light, scalar(height, "height"), scalar(strength, "strength"), _spacing(spacing)
