"""A user's script that defines a scene."""

import sys
import traceback
import types
from pathlib import Path
from typing import Any, NamedTuple

import arraygfx as ag  # whose `sdf` is imported on first use, which an SVG file never makes
from arraygfx import Texture, raster


def _run_script(name: str, source: bytes) -> dict[str, Any]:
    # Not __main__, so that a script can also save its own picture when Python runs it.
    module = sys.modules["scene_script"] = types.ModuleType("scene_script")
    module.__file__ = name
    sys.path.insert(0, str(Path(name).resolve().parent))
    exec(compile(source, name, "exec"), vars(module))
    return vars(module)


class Script(NamedTuple):
    name: str
    scene: Any
    size: Any  # its own, or None

    @staticmethod
    def of(name: str, source: bytes) -> "Script":
        if b"\0" in source:
            raise ValueError(
                f"{name} is neither an SVG file nor a Python script in UTF-8. "
                "For a saved scene, write a script with scene = ag.load_scene(file)."
            )
        names = _run_script(name, source)
        if "scene" not in names:
            raise ValueError(f"{name} must define `scene`")
        size = names.get("size", getattr(names["scene"], "size", None))
        # The script may use the name for something else.
        is_size = isinstance(size, tuple | list) and len(size) == 2
        return Script(name, names["scene"], size if is_size else None)

    @property
    def moves(self) -> bool:
        return callable(self.scene) and not isinstance(self.scene, ag.sdf.Shape | Texture)

    def at(self, time: float) -> Any:
        scene = self.scene(time) if self.moves else self.scene
        if not isinstance(scene, ag.sdf.Scene | ag.sdf.Shape | raster.Picture | Texture):
            raise TypeError(
                f"`scene` in {self.name} must be a scene, shape, picture or texture, "
                f"got {type(scene).__name__}"
            )
        return ag.sdf.Scene(scene) if isinstance(scene, ag.sdf.Shape) else scene


def one_line(error: BaseException, name: str, source: bytes) -> str:
    """The error, with the line of the user's script that led to it, if one did."""
    is_syntax = isinstance(error, SyntaxError) and error.filename == name
    message = str(error.msg if isinstance(error, SyntaxError) else error).strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    numbers = [frame.lineno for frame in frames if frame.filename == name]
    if isinstance(error, SyntaxError) and is_syntax:
        numbers.append(error.lineno)
    if not numbers or not numbers[-1]:
        return message or type(error).__name__
    line = b"".join(source.splitlines()[numbers[-1] - 1 : numbers[-1]])
    text = line.decode("utf-8-sig", "replace").strip()
    return f"{name}, line {numbers[-1]}: {text}: {type(error).__name__}: {message}"
