"""The `reconstruct` command."""

import argparse

import arraygfx as ag
from arraygfx._app.console import check_writable, given, messages_with_flags, stop_if_interrupted
from arraygfx._base.arguments import corners, count
from arraygfx._io.images import MESH_SUFFIXES, check_suffix

_SAVED_SCENE = ".npz"


def reconstruct_folder(options: argparse.Namespace) -> None:
    suffix = check_suffix(options.output, (*MESH_SUFFIXES, _SAVED_SCENE))
    _check(options)
    with messages_with_flags() as warned:
        images, cameras = ag.sdf.load_views(options.input, max_size=options.max_size)
        chosen = given(options, "bounds", "resolution", "steps")
        shape = ag.sdf.reconstruct(images, cameras, **chosen)
        if suffix == _SAVED_SCENE:
            ag.save_scene(options.output, shape)
        else:
            ag.sdf.save_mesh(options.output, shape, **given(options, "resolution"))
    views, height, width, _ = images.shape
    print(f"{options.output}: from {views} views at {width}x{height}")
    stop_if_interrupted(warned)


def _check(options: argparse.Namespace) -> None:
    """Rejects bad options before the photographs are loaded."""
    from arraygfx.sdf._reconstruction.hull import checked_resolution  # slow to import

    check_writable(options.output)
    count(options.max_size, "--max-size")
    if options.steps is not None:
        count(options.steps, "--steps")
    if options.resolution is not None:
        checked_resolution(options.resolution)
    if options.bounds is not None:
        corners(options.bounds, "--bounds")
