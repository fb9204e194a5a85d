"""A wine glass, a crystal ball and coloured glass on a marble table.

python -m arraygfx render notebooks/gallery/glass_on_marble.py -o glass_on_marble.png --samples 2
"""

import numpy as np

import arraygfx as ag
from arraygfx import sdf

size = (800, 600)


def glass(absorption):
    """Clear at its surface. Beer's law colours it, more deeply where it is thick."""
    return sdf.Material(transmission=1, ior=1.5, absorption=absorption)


bowl = sdf.sphere(0.7).shell(0.04) & sdf.slab(y1=0.47)
stem_and_foot = sdf.cylinder([0.04, 0.5], [1, 0.03]).translate([(0, 0.52, 0), (0, 0.02, 0)])
goblet = sdf.union(bowl.translate((0, 1.74, 0)), stem_and_foot, smooth=0.15)

radius = np.array([0.62, 0.4, 0.2, 0.17, 0.12])
x, z = np.array([(0.25, 0.4), (-1.75, 0.55), (-0.55, 1.5), (1.0, 1.75), (-1.15, 1.9)]).T
tints = [(0.25, 0.12, 0.1), (3.2, 1.1, 0.1), (0.2, 9, 7), (8, 0.8, 3.5), (2, 10, 1)]
balls = sdf.sphere(radius).translate(np.stack([x, radius + 0.003, z], -1))

cube = sdf.box(0.68).round(0.06).rotate(0.45, (0, 1, 0))
marble = ag.marble(("#f7f3ec", "#ddd7cf", "#8d8782", "#34323a"), size=2, distortion=1.3, seed=4)

# The room is an image in linear light: walls that glow at eye level, and windows to be mirrored.
row, column = np.mgrid[:128, :256][..., None]
glow = np.exp(-(((row - 72) / 9) ** 2)) * (0.25 + np.exp(-(((column - 124) / 12) ** 2)))
room = 0.012 + glow * (0.1, 0.24, 0.34)
for left in (40, 52, 72, 84, 160, 172, 205, 217):
    room[22:34, left : left + 10] = room[36:52, left : left + 10] = (6, 6, 6.4)

scene = sdf.Scene(
    sdf.union(
        sdf.slab(y1=0, z0=-1.9).paint(sdf.Material(marble, mirror=0.12)),
        goblet.translate((-0.85, 0.01, -0.6)).paint(glass((2, 0.8, 0.7))),
        cube.translate((1.6, 0.403, 0.5)).paint(glass((0.05, 0.9, 3.5))),
        balls.paint(glass(tints)),
    ),
    camera=sdf.Camera.perspective((0, 3, 8.6), (0, 0.75, 0), 0.44),
    lights=[
        sdf.spot_light((-3, 7, -4), (0, 0, 0.6), "#fff1dc", intensity=112, angle=0.52, fade=0.8),
        sdf.environment(room, intensity=0.6, linear=True),
    ],
    tone="filmic",
)
