"""Checks a COLMAP model's files, and gives pycolmap a copy of the part that we need.

pycolmap trusts its input. In a binary file that is cut short, it invents values or reads for ever.
In text, it ends a name at a space, and drops an image whose empty line of points was trimmed.
It also reads every 3D point, which we do not need.
"""

import os
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

from arraygfx._base.arguments import choice
from arraygfx.sdf._views.view import errors_in, first_file

Names = dict[int, str]  # of the images, by their IDs

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_CAMERA_LINE = re.compile(rf"\d+ (\w+) \d+ \d+((?: {_NUMBER})+)")
_POSE_LINE = re.compile(rf"((\d+)(?:\s+{_NUMBER}){{7}}\s+\d+)\s+(.+)")
_NOT_A_NUMBER = re.compile(r"[^-+.\deE\s]")

_COUNT = struct.Struct("<Q")
_CAMERA = struct.Struct("<IiQQ")  # ID, model, width and height; its parameters follow
_IMAGE = struct.Struct("<I7dI")  # ID, pose and camera; its name and its points follow
_POINT_BYTES = 24


def read_reconstruction(pycolmap: Any, folder: Path) -> tuple[Any, Names]:
    """A `Reconstruction` with no points. Images hold their own poses, so it needs no rigs."""
    models = {name: x for name, x in pycolmap.CameraModelId.__members__.items() if x.value >= 0}
    parameters = {name: len(pycolmap.Camera(model=name).params_info.split(",")) for name in models}
    is_binary = (folder / "cameras.bin").is_file()
    suffix = ".bin" if is_binary else ".txt"
    with errors_in(f"the COLMAP model in {str(folder)!r}"):
        files = [first_file([folder / (name + suffix)], "file") for name in ("cameras", "images")]
    cameras, images = (file.read_bytes() for file in files)
    with errors_in(f"cannot read {str(files[0])!r}"):
        if is_binary:
            _check_binary_cameras(cameras, {models[x].value: n for x, n in parameters.items()})
        else:
            cameras = _text_cameras(cameras, parameters)
    with errors_in(f"cannot read {str(files[1])!r}"):
        images, names = _binary_images(images) if is_binary else _text_images(images)
    points = _COUNT.pack(0) if is_binary else b""
    with tempfile.TemporaryDirectory() as copy:
        for name, data in ("cameras", cameras), ("images", images), ("points3D", points):
            Path(copy, name + suffix).write_bytes(data)
        try:
            return pycolmap.Reconstruction(copy), names
        except (ValueError, IndexError) as error:
            raise ValueError(
                f"the COLMAP model in {str(folder)!r} repeats an ID, or uses a camera that it "
                f"does not list: {error}"
            ) from None


def _lines(data: bytes) -> list[tuple[int, str]]:
    """The numbered lines that are neither empty nor comments."""
    lines = map(str.strip, data.decode("utf-8-sig").splitlines())
    return [(i, line) for i, line in enumerate(lines, 1) if line and not line.startswith("#")]


def _text_cameras(data: bytes, parameters: dict[str, int]) -> bytes:
    kept = []
    for number, line in _lines(data):
        with errors_in(f"line {number}"):
            if not (match := _CAMERA_LINE.fullmatch(" ".join(line.split()))):
                raise ValueError(f"expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS, got {line!r:.120}")
            model = choice(match[1], "the camera model", parameters)
            if (count := len(match[2].split())) != parameters[model]:
                raise ValueError(f"{model} has {parameters[model]} parameters, got {count}")
            kept.append(f"{match[0]}\n")
    return "".join(kept).encode()


def _text_images(data: bytes) -> tuple[bytes, Names]:
    kept, names, follows_pose = [], {}, False
    for number, line in _lines(data):
        if follows_pose and not _NOT_A_NUMBER.search(line):  # its points, since a name has letters
            follows_pose = False
        elif match := _POSE_LINE.fullmatch(line):
            kept.append(f"{' '.join(match[1].split())} {match[2]}\n\n")
            names[int(match[2])], follows_pose = match[3], True
        else:
            raise ValueError(
                f"line {number}: expected IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, "
                f"with finite numbers, got {line!r:.120}"
            )
    return "".join(kept).encode(), names


def _unpacked(layout: struct.Struct, data: bytes, start: int) -> tuple[Any, ...]:
    _check_end(data, start + layout.size)
    return layout.unpack_from(data, start)


def _check_end(data: bytes, end: int) -> None:
    if end > len(data):
        raise ValueError("it is cut short, or is not COLMAP's")


def _check_binary_cameras(data: bytes, parameters: dict[int, int]) -> None:
    (count,), end = _unpacked(_COUNT, data, 0), _COUNT.size
    _check_end(data, count * _CAMERA.size)
    for _ in range(count):
        camera, model, *_ = _unpacked(_CAMERA, data, end)
        if model not in parameters:
            raise ValueError(
                f"camera {camera} has the unknown camera model {model}: try a newer pycolmap"
            )
        end += _CAMERA.size + 8 * parameters[model]
    _check_end(data, end)


def _binary_images(data: bytes) -> tuple[bytes, Names]:
    (count,), end = _unpacked(_COUNT, data, 0), _COUNT.size
    kept, names = [data[:end]], {}
    for _ in range(count):
        start, name_start = end, end + _IMAGE.size
        image, *_ = _unpacked(_IMAGE, data, start)
        end = data.find(0, name_start) + 1 or len(data)
        names[image] = os.fsdecode(data[name_start : end - 1])
        kept.append(data[start:end] + _COUNT.pack(0))
        end += _COUNT.size + _POINT_BYTES * _unpacked(_COUNT, data, end)[0]
    _check_end(data, end)
    return b"".join(kept), names
