"""What a saved scene may hold, under names that outlast any renaming in the code.

A node's fields are stored under their own names, so changing one needs a new format version.
"""

import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from arraygfx import _bitmap, _fit, _functions, _gradients, _path, _texture, _transform
from arraygfx.raster import _picture
from arraygfx.raster._svg import _pictures
from arraygfx.sdf import (
    _booleans,
    _camera,
    _light,
    _march,
    _operators,
    _paint,
    _primitives,
    _scene,
    _voxels,
)

TYPES: dict[str, type] = {
    "fit": _fit.Fit,
    "path": _path.Path,
    "contour": _path.Contour,
    "translation": _transform.Translation,
    "rotation": _transform.Rotation,
    "scaling": _transform.Scaling,
    "affine": _transform.Affine,
    "static": _functions.Static,
    "texture.custom": _texture.Custom,
    "texture.moved": _texture.Moved,
    "texture.linear": _gradients.Linear,
    "texture.radial": _gradients.Radial,
    "texture.conic": _gradients.Conic,
    "texture.bitmap": _bitmap.Bitmap,
    "raster.fill": _picture.Fill,
    "raster.stroke": _picture.Stroke,
    "raster.svg": _pictures.Svg,
    "raster.element": _pictures.Element,
    "raster.blur": _picture.Blur,
    "raster.drop_shadow": _picture.DropShadow,
    "raster.group": _picture.Group,
    "raster.transformed": _picture.Transformed,
    "sdf.sphere": _primitives.Sphere,
    "sdf.box": _primitives.Box,
    "sdf.torus": _primitives.Torus,
    "sdf.plane": _primitives.Plane,
    "sdf.custom": _primitives.Custom,
    "sdf.voxels": _voxels.Voxels,
    "sdf.translate": _operators.Translate,
    "sdf.rotate": _operators.Rotate,
    "sdf.scale": _operators.Scale,
    "sdf.round": _operators.Round,
    "sdf.paint": _paint.Paint,
    "sdf.union": _booleans.Union,
    "sdf.intersection": _booleans.Intersection,
    "sdf.difference": _booleans.Difference,
    "sdf.perspective": _camera.Perspective,
    "sdf.orthographic": _camera.Orthographic,
    "sdf.calibrated": _camera.Calibrated,
    "sdf.sun": _light.Sun,
    "sdf.ambient": _light.Ambient,
    "sdf.scene": _scene.Scene,
    "sdf.hits": _march.Hits,
    "equinox.mlp": eqx.nn.MLP,
    "equinox.linear": eqx.nn.Linear,
}

# A network's usual activations, and how a shape calls it, which need no `functions=`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "equinox.identity": inspect.signature(eqx.nn.MLP.__init__)
    .parameters["final_activation"]
    .default,
    "call_first": _functions.call_first,
    "jax.elu": jax.nn.elu,
    "jax.gelu": jax.nn.gelu,
    "jax.leaky_relu": jax.nn.leaky_relu,
    "jax.relu": jax.nn.relu,
    "jax.sigmoid": jax.nn.sigmoid,
    "jax.silu": jax.nn.silu,
    "jax.sin": jnp.sin,
    "jax.softplus": jax.nn.softplus,
    "jax.tanh": jnp.tanh,
}
