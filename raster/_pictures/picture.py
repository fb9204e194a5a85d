"""Pictures: trees of fills, strokes, groups, blurs and transforms."""

import dataclasses
import itertools
import math
from typing import Any, ClassVar

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from arraygfx._base.arguments import (
    Numbers,
    broadcast_batches,
    check_type,
    choice,
    floats,
    is_traced,
    leaf,
    one_vector,
    scalar,
)
from arraygfx._base.registry import stored_as
from arraygfx._core.blend import BLENDS
from arraygfx._core.color import Color, one_rgba, rgba
from arraygfx._core.displayed import Displayed
from arraygfx._core.nesting import MAX_NESTING, nesting_of, remember
from arraygfx._core.nodes import FastModule
from arraygfx._core.transform import Affine, Movable, Transform, compose
from arraygfx._jax.padding import expand_counts
from arraygfx._paths.path import RULES, Path
from arraygfx._textures.texture import Texture

CAPS = ("butt", "round", "square")
JOINS = ("bevel", "round", "miter")
# Every stroke's pattern is padded to the longest in its picture.
MAX_DASH_LENGTHS = 256
# A flattened picture is about this deep, and grows by as much before it is flattened again.
_SHALLOW = 64
# Shared subtrees can double the node count at each level. Past this, nothing could be drawn.
_MAX_FLATTENED = 1 << 24

Paint = Float[Array, "... 4"] | Texture


class Picture(Displayed, FastModule, eqx.Module, Movable["Picture"]):
    """Something that `render` draws. `fill`, `stroke` and `group` make them."""

    _levels: ClassVar[int] = 0  # what it adds to the depth of the pictures in it
    # Whether to enable the features of groups regardless, so that all SVGs share a program.
    _is_document: ClassVar[bool] = False

    def __init__(self, *values: Any, **named: Any) -> None:
        # Equinox's `__init__` walks the whole subtree, which makes a deep picture slow to build.
        for i, field in enumerate(dataclasses.fields(self)):
            value = values[i] if i < len(values) else named.get(field.name, field.default)
            object.__setattr__(self, field.name, value)

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        """The leading axes, whose members are painted in row-major order."""
        return ()

    @property
    def _children(self) -> tuple["Picture", ...]:
        return ()

    @property
    def _copies(self) -> tuple[int, ...]:
        return ()

    def _moved(self, transform: Transform) -> "Picture":
        broadcast_batches(picture=self._batch_shape, transform=transform.batch_shape)
        return within_limit(Transformed(self, transform))

    def translate(self, offset: Numbers) -> "Picture":
        """Moved by `offset`, which is `(x, y)`."""
        moved = Movable.translate(self, offset)
        if isinstance(moved, Transformed) and moved.picture is self and not is_traced(offset):
            object.__setattr__(moved, "_memo", np.array(offset, float))  # for `_rounding`
        return moved


class Painted(Picture):
    path: Path
    paint: Paint
    blend: str = eqx.field(static=True)

    @property
    def _style_batch_shapes(self) -> dict[str, tuple[int, ...]]:
        return {}

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        paint, path = self.paint, self.path.points.shape[:-2]
        painted = paint._batch_shape if isinstance(paint, Texture) else paint.shape[:-1]
        return broadcast_batches(path=path, paint=painted, **self._style_batch_shapes)


@stored_as("raster.fill")
class Fill(Painted):
    rule: str = eqx.field(static=True)


@stored_as("raster.stroke")
class Stroke(Painted):
    width: Float[Array, "..."] | None
    widths: Float[Array, "... points"] | None
    miter_limit: Float[Array, ""] | None
    dash: Float[Array, " lengths"] | None
    dash_offset: Float[Array, "..."] | None
    cap: str = eqx.field(static=True)
    join: str = eqx.field(static=True)

    @property
    def _style_batch_shapes(self) -> dict[str, tuple[int, ...]]:
        given = {"width": self.width, "dash_offset": self.dash_offset}
        shapes = {name: array.shape for name, array in given.items() if array is not None}
        return shapes if self.widths is None else shapes | {"widths": self.widths.shape[:-1]}


@stored_as("raster.group")
class Group(Picture):
    _levels: ClassVar[int] = 2
    pictures: tuple[Picture, ...]
    opacity: Float[Array, ""] | None = None
    clip: Path | Picture | None = None
    mask: Picture | None = None
    blend: str = eqx.field(static=True, default="over")
    disjoint: bool = eqx.field(static=True, default=False)

    @property
    def _is_layer(self) -> bool:
        """Whether it is painted on a canvas of its own."""
        options = self.opacity, self.clip, self.mask
        return self.disjoint or self.blend != "over" or any(x is not None for x in options)

    @property
    def _children(self) -> tuple[Picture, ...]:
        return *self.pictures, *(x for x in (self.clip, self.mask) if isinstance(x, Picture))


@stored_as("raster.interleaved")
class Interleaved(Group):
    order: tuple[int, ...] = eqx.field(static=True, default=())


class Effect(Picture):
    """A function of another picture's image."""

    _levels: ClassVar[int] = 3
    picture: Picture

    @property
    def _children(self) -> tuple[Picture, ...]:
        return (self.picture,)


@stored_as("raster.blur")
class Blur(Effect):
    sigma: Float[Array, "2"]


@stored_as("raster.drop_shadow")
class DropShadow(Blur):
    offset: Float[Array, "2"]
    color: Float[Array, "4"]


@stored_as("raster.transformed")
class Transformed(Picture):
    _levels: ClassVar[int] = 1
    picture: Picture
    by: Transform

    @property
    def _batch_shape(self) -> tuple[int, ...]:
        return nesting_of(self).batch_shape

    @property
    def _copies(self) -> tuple[int, ...]:
        return broadcast_batches(picture=self.picture._batch_shape, transform=self.by.batch_shape)

    @property
    def _rounding(self) -> Float[np.ndarray, "2"] | None:
        """The rounding error in a translation's offset, if the exact one is known."""
        if (given := getattr(self, "_memo", None)) is None:
            return None
        lost = np.abs(given - floats(given, "offset")) + np.zeros(2)
        return lost.reshape(-1, 2).max(0, initial=0)

    @property
    def _children(self) -> tuple[Picture, ...]:
        return (self.picture,)


def within_limit(picture: Any) -> Any:
    nesting = nesting_of(picture)
    is_kept = nesting.depth <= nesting.limit or nesting.nodes > _MAX_FLATTENED
    return picture if is_kept else flattened(picture, MAX_NESTING)


def flattened(picture: Picture, deepest: int) -> Picture:
    """The same picture, with transforms multiplied out and groups without options merged."""
    if isinstance(picture, Effect):
        flat: Picture = dataclasses.replace(picture, picture=_flat((picture.picture,)))
    elif isinstance(picture, Group):
        flat = dataclasses.replace(picture, pictures=(_flat(picture.pictures),))
    else:
        flat = _flat((picture,))
    nesting = nesting_of(flat)
    if nesting.depth > deepest:
        raise ValueError(
            f"picture is nested {nesting.depth} levels deep, and the limit is {deepest}: a group "
            "with options counts as 2 levels, a blur as 3, a filter as 4, and a transform between "
            "them as 1"
        )
    remember(flat, nesting._replace(limit=min(nesting.depth + _SHALLOW, MAX_NESTING)))
    return flat


def _flat(pictures: tuple[Picture, ...]) -> Picture:
    """Merges groups. Results of earlier calls have a rank, and merge only when they pile up."""
    for rank in itertools.count():
        parts, is_complete = _merged(pictures, rank)
        if len(parts) == 1 and is_complete:
            return parts[0]
        flat = Group(tuple(parts))
        remember(flat, nesting_of(flat)._replace(rank=rank + 1))
        if is_complete or nesting_of(flat).depth <= _SHALLOW:
            break
    return flat


def _merged(pictures: tuple[Picture, ...], rank: int) -> tuple[list[Picture], bool]:
    """The parts of `pictures`, and whether no group was left whole for its higher rank."""
    parts, is_complete = [], True
    pending: list[tuple[Any, Any]] = [(picture, None) for picture in reversed(pictures)]
    while pending:
        node, matrix = pending.pop()
        while isinstance(node, Transformed):
            own: Any = node.by.matrix()
            own = own if is_traced(own) else np.asarray(own, float)  # so that less is rounded
            node, matrix = node.picture, own if matrix is None else compose(matrix, own)
        # Copies of a group are painted in turn, so a batched transform cannot move to its children.
        if type(node) is Group and not node._is_layer and np.ndim(matrix) <= 2:
            if nesting_of(node).rank <= rank:
                pending += [(child, matrix) for child in reversed(node.pictures)]
                continue
            is_complete = False
        parts.append(node if matrix is None else Transformed(node, Affine(leaf(matrix, "matrix"))))
    return parts, is_complete


def _painted(path: Path, paint: Color | Texture, blend: str) -> tuple[Path, Paint, str]:
    check_type(path, "path", Path, "a path")
    paint = paint if isinstance(paint, Texture) else rgba(paint, "paint")
    return path, paint, choice(blend, "blend", BLENDS)


def _check(picture: Picture, name: str) -> None:
    check_type(picture, name, Picture, "a picture, such as fill(path)")


def fill(
    path: Path, paint: Color | Texture = "black", *, rule: str = "nonzero", blend: str = "over"
) -> Fill:
    """The inside of `path`, painted with a colour or a texture.

    Leading axes of `path` and `paint` give many shapes, painted in order.

    Args:
        rule: `"nonzero"` or `"evenodd"`.
        blend: as for `composite`. It acts only where the shape is.
    """
    picture = Fill(*_painted(path, paint, blend), choice(rule, "rule", RULES))
    _ = picture._batch_shape  # raises if the leading axes do not broadcast
    return picture


def stroke(
    path: Path,
    paint: Color | Texture = "black",
    *,
    width: Numbers = 1,
    widths: Numbers = None,
    cap: str = "butt",
    join: str = "miter",
    miter_limit: Numbers = 4,
    dash: Numbers = None,
    dash_offset: Numbers = 0,
    blend: str = "over",
) -> Stroke:
    """The line along `path`, painted once, even where it overlaps itself.

    Only where two of its edges share a pixel are their areas added, up to 1. So a line thinner
    than a pixel is darker where it is drawn twice.

    Leading axes of `path`, `paint`, `width` or `widths`, and `dash_offset` give many strokes.

    Args:
        widths: in place of `width`, one for each control point, as `[..., points]`.
        cap: `"butt"`, `"round"` or `"square"`.
        join: `"miter"`, `"round"` or `"bevel"`.
        miter_limit: a miter longer than this many widths is bevelled.
        dash: lengths that are drawn and skipped in turn, from `dash_offset` into the pattern.
        blend: as for `fill`.
    """
    painted = _painted(path, paint, blend)
    style = choice(cap, "cap", CAPS), choice(join, "join", JOINS)
    if widths is not None:
        widths, points = leaf(widths, "widths"), path.points.shape[-2]
        if widths.shape[-1:] != (points,):
            raise ValueError(
                f"widths must have a last axis of {points}, one for each control point, "
                f"got shape {widths.shape}"
            )
        if is_traced(width) or (floats(width, "width") != 1).any():
            raise ValueError("give width or widths, but not both")
    picture = Stroke(
        *painted,
        leaf(width, "width") if widths is None else None,
        widths,
        scalar(miter_limit, "miter_limit") if join == "miter" else None,
        None if dash is None else _dash(dash),
        None if dash is None else leaf(dash_offset, "dash_offset"),
        *style,
    )
    _ = picture._batch_shape
    return picture


def _dash(dash: Numbers) -> Float[Array, " lengths"]:
    lengths = floats(dash, "dash")
    if lengths.ndim > 1 or not 0 < lengths.size <= MAX_DASH_LENGTHS:
        raise ValueError(f"dash must be 1 to {MAX_DASH_LENGTHS} lengths, got shape {lengths.shape}")
    if not is_traced(lengths) and not (lengths >= 0).all():
        raise ValueError(f"dash must be lengths of 0 or more, got {lengths}")
    return leaf(lengths.reshape(-1), "dash")


def group(
    *pictures: Picture,
    opacity: Numbers = None,
    blend: str = "over",
    clip: Path | Picture | None = None,
    mask: Picture | None = None,
    disjoint: bool = False,
) -> Group:
    """`pictures` painted in order, the last on top.

    With any option, they are painted on a transparent layer of their own, to which it applies.

    Args:
        blend: as for `composite`: how that layer goes on what is below it.
        clip: the layer shows only inside this path, or is multiplied by this picture's alpha.
        mask: the layer is multiplied by this picture's luminance, as by an SVG mask.
        disjoint: add the pictures. For shapes that tile, this is exact, and leaves no seams.
    """
    for picture in pictures:
        _check(picture, "each of pictures")
    check_type(clip, "clip", (Path, Picture, type(None)), "a path or a picture")
    if mask is not None:
        _check(mask, "mask")
    opacity = None if opacity is None else scalar(opacity, "opacity")
    options = opacity, clip, mask, choice(blend, "blend", BLENDS), bool(disjoint)
    return within_limit(Group(pictures, *options))


def interleave(*pictures: Picture, order: Numbers = None) -> Picture:
    """Batches of fills and strokes, painted in turn: the first member of each, then the second...

    So each of many shapes can have its outline painted before the next shape covers it.

    Args:
        order: another order. Each entry is an index into `pictures`, and paints the next member
            of that one.
    """
    for picture in pictures:
        while isinstance(picture, Transformed):
            picture = picture.picture
        check_type(picture, "each of pictures", Painted, "a fill or a stroke")
    counts = np.array([math.prod(picture._batch_shape) for picture in pictures], int)
    sources, indices = expand_counts(counts)
    if is_traced(order):
        raise TypeError("order must be known, not traced: under jit, mark it static")
    given = sources[np.argsort(indices, kind="stable")] if order is None else np.asarray(order)
    if given.ndim != 1 or not np.array_equal(np.sort(given), sources):
        raise ValueError(
            f"order must hold each picture's index once for each of its members, of which they "
            f"have {counts.tolist()}, got {order!r:.80}"
        )
    return Interleaved(pictures, order=tuple(given.astype(int).tolist()))


def blur(picture: Picture, sigma: Numbers) -> Picture:
    """`picture` under a Gaussian blur, of standard deviation `sigma`: one number, or `(x, y)`."""
    _check(picture, "picture")
    return within_limit(Blur(picture, one_vector(sigma, "sigma", 2)))


def drop_shadow(
    picture: Picture, offset: Numbers, sigma: Numbers, color: Color = (0, 0, 0, 0.5)
) -> Picture:
    """`picture`, over its own silhouette in `color`, moved by `offset` and blurred by `sigma`."""
    _check(picture, "picture")
    vectors = one_vector(sigma, "sigma", 2), one_vector(offset, "offset", 2)
    return within_limit(DropShadow(picture, *vectors, one_rgba(color, "color")))
