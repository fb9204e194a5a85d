"""A winding flight of stairs. Every step's place, height and colour come from one `np.arange`.

python -m arraygfx render notebooks/gallery/stairs.py -o stairs.png --samples 2
"""

import numpy as np

import arraygfx as ag
from arraygfx import sdf

size = (800, 600)

X, Y, Z = np.eye(3)

step = np.arange(30)
top = 0.125 * (step + 1)


def spiral(along, outwards):
    """The point of the floor plan that is so many steps along, and so far from the middle line."""
    angle = -0.55 - 0.15 * along - 0.0009 * along**2
    radius = 3.6 - 0.055 * along + outwards
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1)


# Each line from here makes all thirty: a wedge of the plan, pulled up to its height, with an arch.
wedges = sdf.polygon(spiral(step[:, None] + [0, 0, 1, 1], np.array([-0.4, 0.4, 0.4, -0.4])))
piers = wedges.round(0.01).extrude(top).translate(top[:, None] / 2 * Z).rotate(-np.pi / 2, X)
x, y = spiral(step + 0.5, 0).T
arches = sdf.rounded_box(np.stack([0 * top + 2, 2 * top, 0 * top + 0.3], -1), 0.15)
arches = arches.translate(np.stack([np.hypot(x, y), 0 * top - 0.4, 0 * top], -1))

palette = ["#175f80", "#4fb3ab", "#f8e3b0", "#f29559", "#d8402f"]
colors = ag.linear_gradient((0, 0), (29, 0), palette)(np.stack([step, 0 * step], -1))
stairs = (piers - arches.rotate(np.arctan2(y, x), Y)).paint(colors[:, :3])
balls = sdf.sphere(0.2).translate(np.stack([x, top + 0.2, -y], -1)[[4, 17, 29]])

scene = sdf.Scene(
    sdf.union(sdf.plane().paint("#f8ecdc"), stairs, balls.paint("#fffaf0")),
    camera=sdf.Camera.perspective((1.5, 8.5, 16), (0.45, 1.35, 0.3), 0.405),
    lights=[
        sdf.sun((-0.95, 0.9, 0.4), "#fff0d8", intensity=0.92, softness=0.015),
        sdf.ambient("#d5deff", intensity=0.52, ground="#f0cdb0"),
    ],
    occlusion=0.3,
)
