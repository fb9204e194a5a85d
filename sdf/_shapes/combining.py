"""The public booleans, which take either shapes or profiles."""

from collections.abc import Callable
from typing import Any, TypeVar

from arraygfx._base.arguments import Numbers, check_type
from arraygfx._core.nodes import unchecked
from arraygfx.sdf._shapes import booleans
from arraygfx.sdf._shapes.profile import Profile
from arraygfx.sdf._shapes.shape import Shape

ShapeOrProfile = TypeVar("ShapeOrProfile", Shape, Profile)


def union(
    *shapes: ShapeOrProfile, smooth: Numbers = None, chamfer: Numbers = None
) -> ShapeOrProfile:
    """All of `shapes`, and all along their leading axes, as one shape. Profiles give a profile.

    With `smooth`, they blend where within that distance: from the left, in row-major order. With
    `chamfer` the blend is flat, and reaches that far along each of two faces at right angles.
    """
    return _combined(booleans.union, shapes, smooth=smooth, chamfer=chamfer)


def intersection(
    shape: ShapeOrProfile, *others: ShapeOrProfile, smooth: Numbers = None, chamfer: Numbers = None
) -> ShapeOrProfile:
    """What `shape` has in common with all `others`, blended as by `union`.

    Leading axes broadcast.
    """
    return _combined(booleans.intersection, (shape, *others), smooth=smooth, chamfer=chamfer)


def difference(
    shape: ShapeOrProfile, *others: ShapeOrProfile, smooth: Numbers = None, chamfer: Numbers = None
) -> ShapeOrProfile:
    """`shape` with `others` cut out, blended as by `union`.

    Leading axes broadcast: for many holes, cut their `union`.
    """
    return _combined(booleans.difference, (shape, *others), smooth=smooth, chamfer=chamfer)


def _combined(boolean: Callable[..., Shape], operands: tuple[Any, ...], **blend: Numbers) -> Any:
    if not operands or not isinstance(operands[0], Profile):
        return boolean(*operands, **blend)
    for operand in operands:
        check_type(operand, "each of the others", Profile, "a profile, as the first is")
    return unchecked(Profile, boolean(*(x._prism for x in operands), **blend))
