"""The benchmark scenes, as plain numbers and as arraygfx objects."""

import math
import os
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np

from arraygfx import raster

TIGER = Path(os.environ.get("ARRAYGFX_TEST_DATA", "."), "tiger.svg")
TIGER_VIEW = (0, 0, 200, 200)


def blob_numbers(n):
    """Points and colours of `n` closed curves of 4 cubics, for a 512 x 512 canvas."""
    rng = np.random.default_rng(0)
    centers = rng.uniform(0, 512, (n, 1, 2))
    return centers + rng.uniform(-32, 32, (n, 12, 2)), rng.uniform(0, 1, (n, 4))


def blobs(n):
    points, colors = blob_numbers(n)
    return raster.fill(raster.bezier(points, closed=True), colors)


def tiger_fills():
    """The path data and colour of each filled path."""
    paths = ET.parse(TIGER).iter("{http://www.w3.org/2000/svg}path")
    return [(path.get("d"), path.get("fill")) for path in paths if path.get("fill")]


def tiger():
    return raster.group(*(raster.fill(raster.path(data), color) for data, color in tiger_fills()))
