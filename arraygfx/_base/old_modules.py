"""Keeps pickles from version 0.1.0 loading. They name each class by the module that it was in."""

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "_bitmap": "_textures.bitmap",
    "_custom_texture": "_textures.custom",
    "_fit": "_fitting.fit",
    "_functions": "_core.functions",
    "_gradients": "_textures.color_ramps",
    "_layering": "_textures.layering",
    "_mappings": "_textures.mappings",
    "_path": "_paths.path",
    "_patterns": "_textures.patterns",
    "_texture": "_textures.texture",
    "_transform": "_core.transform",
    "raster._picture": "raster._pictures.picture",
    "raster._svg._pictures": "raster._svg.pictures",
    "sdf._booleans": "sdf._shapes.booleans",
    "sdf._chain": "sdf._shapes.chain",
    "sdf._light": "sdf._lights.sources",
    "sdf._material": "sdf._shapes.material",
    "sdf._media": "sdf._scenes.media",
    "sdf._operators": "sdf._shapes.operators",
    "sdf._outline": "sdf._shapes.outline",
    "sdf._paint": "sdf._shapes.paint",
    "sdf._polyhedra": "sdf._shapes.polyhedra",
    "sdf._primitives": "sdf._shapes.primitives",
    "sdf._profile": "sdf._shapes.profile",
    "sdf._repetition": "sdf._shapes.repetition",
    "sdf._rounds": "sdf._shapes.curved",
    "sdf._scene": "sdf._scenes.scene",
    "sdf._sky": "sdf._lights.sky",
    "sdf._twisting": "sdf._shapes.twisting",
    "sdf._voxels": "sdf._shapes.voxels",
    "_page": "_io.page",
    "sdf._lattice": "sdf._meshes.lattice",
}


class Finder:
    """A finder and its loader. `importlib.abc`, for base classes, would slow every start-up."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == "arraygfx" and module in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """None asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        today = importlib.import_module(f"arraygfx.{MOVED[module.__name__.partition('.')[2]]}")
        vars(module).update({k: x for k, x in vars(today).items() if not k.startswith("__")})
