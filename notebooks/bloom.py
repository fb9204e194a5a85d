"""A flower of 420 translucent petals, all from one path.

arraygfx render notebooks/bloom.py -o bloom.png
"""

import numpy as np

from arraygfx import raster

size = (960, 640)

GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
petal = raster.path("M 0 0 C 8 -15 30 -15 46 0 C 30 15 8 15 0 0 Z")

index = np.arange(420)[::-1]  # the outermost first, so that it lies below
out = np.sqrt(index / 420)
petals = petal.scale((0.35 + 1.15 * out)[:, None]).translate(np.stack([228 * out, 0 * out], -1))
petals = petals.rotate(index * GOLDEN_ANGLE)
stops = [(1, 0.93, 0.55, 1), (1, 0.6, 0.25, 0.95), (0.9, 0.22, 0.42, 0.85), (0.4, 0.2, 0.75, 0.7)]
colors = np.stack(
    [np.interp(out, np.linspace(0, 1, 4), channel) for channel in np.transpose(stops)], -1
)

radii = np.arange(310, 620, 26)
rings = raster.compound(raster.circle((0, 0), radii))

scene = raster.group(
    raster.fill(raster.rect(0, 0, *size), "#120f26"),
    raster.group(
        raster.fill(rings, "#1b1738", rule="evenodd"),
        raster.group(raster.fill(petals).translate((5, 7)), opacity=0.5),
        raster.fill(petals, colors),
    ).translate((480, 320)),
)
