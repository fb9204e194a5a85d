"""The visual hull (Laurentini 1994): the space that is inside an object's outline in every view."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

from arraygfx._base.arguments import Numbers, corners, count
from arraygfx._core.grids import node_points
from arraygfx.sdf._camera import Camera
from arraygfx.sdf._reconstruction.photographs import Cameras, Images, photographs
from arraygfx.sdf._shapes.voxels import Voxels, voxels

Box = Float[np.ndarray, "2 3"]
Points = Float[np.ndarray, "... 3"]

# Masks are shrunk to this many pixels a side, which is finer than a hull can use.
_MAX_SIDE = 512
# A hole of under this share of a mask's area is taken for a shadow, and does not carve.
_SMALL_HOLE = 0.01
# From this many views up, it takes two to carve a point away, so that one bad mask does no harm.
_VIEWS_TO_SPARE_ONE = 8
# Where few views see, little is carved. So a point must be in the frame of a share of them: the
# first of these, or the next if that explains `_WORTH_MORE` more of the masks, as with close-ups.
_QUORUMS, _WORTH_MORE = (0.75, 0.5, 0.25), 0.005
# The search for bounds carves grids of these many nodes a side, each at most this many times.
_SEARCH_NODES, _SEARCHES = (24, 56), 8
# The room left around the hull, as a share of its longest side.
_MARGIN = 0.03
# How much of the masks a hull explains is estimated from this many views, and points of the hull.
_CHECKED_VIEWS, _CHECKED_POINTS = 12, 20_000
# Beyond the first cell, distances are lowered by this share, up to this many cells.
_UNDERSTATED, _MAX_UNDERSTATED = 0.3, 2
_MAX_RESOLUTION = 256
_CONVENTIONS = (
    "Usually a convention is wrong: poses must map camera to world, and OpenCV's cameras look "
    "along +z where OpenGL's look along -z"
)


class _Silhouette(NamedTuple):
    camera: Camera
    size: tuple[int, int]  # of the photograph
    outline: Float[np.ndarray, "rows columns"]  # signed distance, in the photograph's pixels
    axis: Float[np.ndarray, "2 3"]  # the ray through the mask's centroid
    pixel: Float[np.ndarray, "2"]  # a pixel's width at depth 0, and its growth with depth

    @staticmethod
    def of(alpha: Float[np.ndarray, "height width"], camera: Camera) -> "_Silhouette":
        from scipy import ndimage  # slow to import

        size, image = alpha.shape[::-1], Image.fromarray(alpha)
        image.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.BOX)
        mask, zoom = np.asarray(image) >= 0.5, size[0] / image.width
        holes, _ = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)
        mask |= (holes > 0) & (np.bincount(holes.ravel()) < _SMALL_HOLE * mask.sum())[holes]
        outline = np.full(mask.shape, -sum(mask.shape) if mask.all() else sum(mask.shape), float)
        if mask.any() and not mask.all():
            inside, outside = map(ndimage.distance_transform_edt, (mask, ~mask))
            outline = np.where(mask, 0.5 - inside, outside - 0.5)
        y, x = (np.argwhere(mask | ~mask.any()).mean(0) + 0.5) * zoom
        rays = np.asarray(camera._ray_generator(*size)) @ np.array([[x, x + 1], [y, y], [1, 1]])
        rays[1] /= np.linalg.norm(rays[1], axis=0)
        pixel = np.linalg.norm(rays[..., 1] - rays[..., 0], axis=-1)
        return _Silhouette(camera, size, zoom * outline.astype(np.float32), rays[..., 0], pixel)

    def distances(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        """About how far points are outside the silhouette's cone, and outside the view."""
        from scipy import ndimage

        position, depth = map(np.asarray, self.camera.project(points, *self.size))
        width = self.pixel[0] + self.pixel[1] * np.abs(depth)
        beyond = np.maximum(*np.moveaxis(np.maximum(-position, position - self.size), -1, 0))
        index = np.moveaxis(position[..., ::-1] * self.outline.shape / self.size[::-1], -1, 0)
        outline = ndimage.map_coordinates(self.outline, index - 0.5, order=1, mode="nearest")
        is_seen = (beyond <= 0) & (depth > 0)
        return np.where(is_seen, outline * width, -np.inf), np.maximum(beyond * width, -depth)


def _carved(views: list[_Silhouette], points: Points, quorum: float, slack: float) -> np.ndarray:
    """The hull's field. It is infinite over `slack` from where a `quorum` of the views see."""
    first = second = np.full(points.shape[:-1], -np.inf)
    seen = np.zeros(points.shape[:-1], int)
    for view in views:
        outside, unseen = view.distances(points)
        first, second = np.maximum(first, outside), np.clip(outside, second, first)
        seen += unseen <= slack
    field = second if len(views) >= _VIEWS_TO_SPARE_ONE else first
    return np.where(seen >= max(quorum * len(views), 2), field, np.inf)


def _around_focus(views: list[_Silhouette]) -> Box:
    """A cube that reaches the cameras, around the point that is nearest to all their axes."""
    origins, directions = np.stack([view.axis for view in views], 1)
    across = np.eye(3) - directions[:, :, None] * directions[:, None]
    middle = origins.mean(0)
    pull = np.einsum("nij,nj->i", across, origins - middle)
    focus = middle + np.linalg.lstsq(across.sum(0), pull, rcond=1e-6)[0]
    depth = np.median(((focus - origins) * directions).sum(-1))
    if not depth > 0:
        raise ValueError(f"the cameras share no view: they all look outwards. {_CONVENTIONS}")
    width = max((view.pixel @ (1, depth)) * max(view.size) for view in views)
    return focus + np.array([[-1], [1]]) * max(depth, width)


def _shrunk(views: list[_Silhouette], box: Box, quorum: float, nodes: int) -> Box:
    """A box around the hull, by carving coarse grids. No part that is in a cell is lost."""
    for _ in range(_SEARCHES):
        points, cell = node_points(box, (nodes,) * 3), np.ptp(box, axis=0) / (nodes - 1)
        radius = float(np.linalg.norm(cell)) / 2
        kept = points[_carved(views, points, quorum, radius) < radius]
        if not len(kept):
            break
        before, box = box, np.clip([kept.min(0) - cell / 2, kept.max(0) + cell / 2], *box)
        if (np.ptp(box, axis=0) > 0.9 * np.ptp(before, axis=0)).all():
            break
    return box


def _explained(view: _Silhouette, solid: Points, cell: float) -> float:
    """The share of a mask that is within two cells of the picture of `solid`."""
    from scipy.spatial import KDTree

    inside: Bool[np.ndarray, "rows columns"] = view.outline < 0
    if not inside.any():
        return 1
    position, depth = map(np.asarray, view.camera.project(solid, *view.size))
    pixels = (np.argwhere(inside)[:: inside.sum() // 256 + 1, ::-1] + 0.5) / inside.shape[::-1]
    gaps, _ = KDTree(position, balanced_tree=False).query(pixels * view.size)
    return np.mean(gaps * (view.pixel @ (1, np.median(depth))) < 2 * cell)


class _Hull(NamedTuple):
    field: Float[np.ndarray, "x y z"]
    box: Box
    explained: float  # the share of the masks


def _hull(views: list[_Silhouette], box: Box | None, resolution: int, quorum: float) -> _Hull:
    if box is None:
        box = _around_focus(views)
        for nodes in _SEARCH_NODES:
            box = _shrunk(views, box, quorum, nodes)
        box += np.array([[-1], [1]]) * _MARGIN * np.ptp(box, axis=0).max()
    sides = np.ptp(box, axis=0)
    cell = sides.max() / resolution
    points = node_points(box, tuple(np.round(sides / cell).astype(int).clip(3) + 1))
    field = _carved(views, points, quorum, 0).clip(-2 * cell, 2 * cell)
    if not (field < 0).any():
        return _Hull(field, box, 0)
    solid = np.random.default_rng(0).permutation(points[field < cell])[:_CHECKED_POINTS]
    shares = [_explained(view, solid, cell) for view in views[:: len(views) // _CHECKED_VIEWS + 1]]
    return _Hull(field, box, float(np.mean(shares)))


def hull_of(images: Images, cameras: list[Camera], bounds: Numbers, resolution: int) -> Voxels:
    box = None if bounds is None else np.asarray(corners(bounds, "bounds"), float)
    views = [_Silhouette.of(x[..., 3], camera) for x, camera in zip(images, cameras, strict=True)]
    best = _hull(views, box, resolution, _QUORUMS[0])
    for quorum in _QUORUMS[1:]:
        if (enough := best.explained + _WORTH_MORE) < 1:
            other = _hull(views, box, resolution, quorum)
            best = other if other.explained > enough else best
    # Given bounds may cut the object on purpose.
    if best.explained <= (0.5 if box is None else 0):
        raise ValueError(
            f"the cameras share no view of the object{'' if box is None else ' within bounds'}: "
            f"what is inside every mask explains {best.explained:.0%} of them. {_CONVENTIONS}"
        )
    return voxels(best.field, best.box).redistance()


def safe_to_march(solid: Voxels) -> Voxels:
    """`redistance` overstates distances from small parts, which rays then step into."""
    values, box = np.asarray(solid.values), np.asarray(solid.box)
    cell = (np.ptp(box, axis=0) / np.subtract(values.shape, 1)).max()
    return voxels(values - np.clip(_UNDERSTATED * (values - cell), 0, _MAX_UNDERSTATED * cell), box)


def checked_resolution(resolution: int) -> int:
    if count(resolution, "resolution", least=8) > _MAX_RESOLUTION:
        raise ValueError(f"resolution must be at most {_MAX_RESOLUTION}, got {resolution}")
    return int(resolution)


def visual_hull(
    images: Numbers,
    cameras: Cameras,
    *,
    bounds: Numbers = None,
    masks: Numbers = None,
    resolution: int = 64,
) -> Voxels:
    """The largest shape with the photographs' silhouettes: a quick model, and a start for a fit.

    It has no hollows. The arguments are those of `reconstruct`.
    """
    resolution = checked_resolution(resolution)
    return safe_to_march(hull_of(*photographs(images, cameras, masks), bounds, resolution))
