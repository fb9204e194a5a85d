"""The `render` command, when its output is a mesh."""

import argparse
from typing import Any

import arraygfx as ag
from arraygfx._app.console import check_writable, flag, given, messages_with_flags

MESH_OPTIONS = "resolution", "tolerance", "bounds"
# With their defaults.
_IMAGE_OPTIONS = (
    dict.fromkeys(("size", "steps", "bounces", "paths", "denoise", "frames", "fps", "folder"))
    | dict.fromkeys(("seamless", "antialias", "plain", "strict"), False)
    | {"samples": 1, "fonts": []}
)


def check_mesh_options(options: argparse.Namespace) -> None:
    for name, default in _IMAGE_OPTIONS.items():
        if getattr(options, name) != default:
            raise ValueError(f"{flag(name)} is for an image, but {options.output!r} is a mesh")
    check_writable(options.output)


def save_scene_as_mesh(scene: Any, name: str, options: argparse.Namespace) -> None:
    if not isinstance(scene, ag.sdf.Scene):
        raise TypeError(
            f"a mesh needs a 3D scene or shape, but `scene` in {name} is 2D: "
            "sdf.profile(path).extrude(depth) makes a solid"
        )
    with messages_with_flags():
        ag.sdf.save_mesh(options.output, scene.shape, **given(options, *MESH_OPTIONS))
