"""Closed forms that the tests of light share."""

import numpy as np

from arraygfx import sdf

DOWN = (0, -1, 0)


def linear(encoded):
    encoded = np.asarray(encoded, float)
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def light(scene, origins, directions, **options):
    """The linear light along rays."""
    return linear(sdf.trace(scene, origins, directions, **options)[..., :3])


def over_floor(x, height=0.01):
    return np.stack([x, 0 * x + height, 0 * x], axis=-1)


def slanted(angle):
    """Downwards, and `angle` from that towards x."""
    return np.stack([np.sin(angle), -np.cos(angle), 0 * angle], axis=-1)


def reflectance(angle, index):
    """Fresnel's law in its sine and tangent form, for light from air."""
    bent = np.arcsin(np.sin(angle) / index)
    less, more = angle - bent, angle + bent
    return ((np.sin(less) / np.sin(more)) ** 2 + (np.tan(less) / np.tan(more)) ** 2) / 2
