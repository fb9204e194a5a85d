"""Reads transforms.json, as NeRF's Blender scenes, instant-ngp and nerfstudio write it."""

import json
import math
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from arraygfx._base.arguments import choice
from arraygfx._base.warnings import warn
from arraygfx.sdf._views.lenses import BrownConrady, Distortion, KannalaBrandt, Lens, Size
from arraygfx.sdf._views.photographs import header_of, size_text
from arraygfx.sdf._views.view import View, errors_in, first_file

FILES = "transforms.json", "transforms_train.json"

Entries = Mapping[str, Any]

_PERSPECTIVE = "SIMPLE_PINHOLE PINHOLE SIMPLE_RADIAL RADIAL OPENCV FULL_OPENCV".split()
_FISHEYE = "SIMPLE_RADIAL_FISHEYE RADIAL_FISHEYE OPENCV_FISHEYE".split()
# instant-ngp names its other lenses by a key of their own.
_OTHER_LENSES = "latlong", "equirectangular", "orthographic", "ftheta_p0", "ftheta_p1"
_COEFFICIENTS = "k1 k2 k3 k4 p1 p2 k5 k6".split()  # nerfstudio's list has the first six
_SUFFIXES = "", ".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG"
# As a share of the image. Halving an image puts its principal point at about 0.5.
_MAX_OFF_CENTER = 0.4


def read_transforms(file: Path) -> list[View]:
    with errors_in(f"cannot read {str(file)!r} as JSON"):
        try:
            top = json.loads(file.read_bytes(), object_hook=_without_nulls, parse_int=float)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
    frames = top.get("frames") if isinstance(top, dict) else None
    if not isinstance(frames, list) or not frames:
        raise ValueError(f"{str(file)!r} must have a list of frames, got {frames!r:.80}")
    views = []
    for index, frame in enumerate(frames):
        with errors_in(name := f"{str(file)!r}, frame {index}"):
            if not isinstance(frame, dict):
                raise ValueError(
                    f"it must have a file_path and a transform_matrix, got {frame!r:.80}"
                )
            entries = ChainMap(frame, top)
            image = _file(file.parent, frame, "file_path", "image")
            has_mask = entries.get("mask_path")
            mask = _file(file.parent, entries, "mask_path", "mask") if has_mask else None
            views.append(View(name, image, mask, _lens(entries, image), _pose(frame), "opengl"))
    return views


def _without_nulls(entries: Entries) -> Entries:
    return {key: value for key, value in entries.items() if value is not None}


def _file(folder: Path, entries: Entries, key: str, what: str) -> Path:
    text = entries.get(key)
    if not isinstance(text, str) or not text:
        raise ValueError(f"{key} must be the name of a file, got {text!r:.80}")
    path = PureWindowsPath(text)  # which takes either separator
    names = [path.as_posix()]
    if path.anchor:  # the folder may have moved since, so look for the path's end within it
        names += ["/".join(path.parts[start:]) for start in range(1, len(path.parts))]
    return first_file((folder / (name + suffix) for name in names for suffix in _SUFFIXES), what)


def _pose(frame: Entries) -> np.ndarray:
    rows = frame.get("transform_matrix")
    try:
        matrix = np.array(rows, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    if matrix.shape not in ((4, 4), (3, 4)):
        raise ValueError(f"transform_matrix must be 4 or 3 rows of 4 numbers, got {rows!r:.120}")
    return matrix


def _number(entries: Entries, key: str, default: float = 0) -> float:
    value = entries.get(key, default)
    try:
        number = float(value)  # some exporters put numbers in quotes
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{key} must be a finite number, got {value!r:.80}")
    return number


def _lens(entries: ChainMap[str, Any], image: Path) -> Lens:
    width, height = size = _size(entries, image)
    fx, fy = _focal(entries, "x", width), _focal(entries, "y", height)
    if not fx and not fy:
        raise ValueError(
            "it has no focal length: give fl_x in pixels, or camera_angle_x in radians"
        )
    center = _number(entries, "cx", width / 2), _number(entries, "cy", height / 2)
    if "w" not in entries and np.abs(np.divide(center, size) - 0.5).max() > _MAX_OFF_CENTER:
        warn(
            f"cx and cy are far from the middle of a {size_text(size)} image: if they are for "
            "another size, give that as w and h"
        )
    return Lens(size, (fx or fy, fy or fx), center, _distortion(entries))


def _size(entries: Entries, image: Path) -> Size:
    """The size that the intrinsics are for."""
    if "w" not in entries and "h" not in entries:
        return header_of(image).size
    width, height = round(_number(entries, "w")), round(_number(entries, "h"))
    if min(width, height) < 1:
        raise ValueError(
            f"w and h must both be above 0, got {entries.get('w')}, {entries.get('h')}"
        )
    return width, height


def _focal(entries: ChainMap[str, Any], axis: str, pixels: int) -> float:
    """The focal length along `axis`, or 0. A frame's own comes first, in whichever form."""
    angles = {f"camera_angle_{axis}": ("radians", math.pi), f"{axis}_fov": ("degrees", 180)}
    for source in entries.maps:
        if length := _number(source, f"fl_{axis}"):
            return length
        for key, (unit, half_turn) in angles.items():
            if angle := _number(source, key):
                if not 0 < angle < half_turn:
                    raise ValueError(
                        f"{key} must be in {unit}, from 0 to {half_turn:g}, got {angle}"
                    )
                return pixels / 2 / math.tan(angle / half_turn * math.pi / 2)
    return 0


def _distortion(entries: ChainMap[str, Any]) -> Distortion | None:
    if other := next(filter(entries.get, _OTHER_LENSES), None):
        raise ValueError(f"its camera model must be a perspective or fisheye one, got {other}")
    model = str(entries.get("camera_model") or "OPENCV").strip().upper()
    choice(model, "camera_model", _PERSPECTIVE + _FISHEYE)
    listed = entries.get("distortion_params", [0] * 6)
    if not isinstance(listed, list) or len(listed) != 6:
        raise ValueError(f"distortion_params must be [k1, k2, k3, k4, p1, p2], got {listed!r:.80}")
    given = dict(zip(_COEFFICIENTS, listed, strict=False)) | dict(entries)
    k1, k2, k3, k4, p1, p2, k5, k6 = coefficients = [_number(given, key) for key in _COEFFICIENTS]
    if model in _FISHEYE or entries.get("is_fisheye"):
        if p1 or p2 or k5 or k6:
            raise ValueError("a fisheye has only k1 to k4, but p1, p2, k5 or k6 is not 0")
        return KannalaBrandt((k1, k2, k3, k4))
    if not any(coefficients):
        return None
    if model == "FULL_OPENCV" or k5 or k6:
        return BrownConrady((k1, k2, k3), (k4, k5, k6), p1, p2)
    return BrownConrady((k1, k2, k3, k4), (), p1, p2)  # nerfstudio's k4 is not OpenCV's
