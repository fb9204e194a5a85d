"""A painting of the room that it hangs in: render the room, hang the result, and repeat.

Only the canvas's numbers change between renders, so they all share one compilation.

python -m arraygfx render notebooks/gallery/painting.py -o painting.png --samples 2
"""

import numpy as np

import arraygfx as ag
from arraygfx import sdf

size = (800, 600)

X, Y, Z = np.eye(3)
CANVAS, HOOK = (3.2, 2.4), (0.55, 2.35, 0.05)

tiles = ag.checker("#e9dfcb", "#33302f", size=0.6).rotate(np.pi / 4, Y)
wall = sdf.box((14, 8, 1)).translate((0, 4, -0.5)).paint("#27585c")
trim = sdf.box([(14, 0.3, 0.1), (0.7, 0.08, 0.7), (0.55, 1.2, 0.55), (0.7, 0.14, 0.7)])
trim = trim.translate([(0, 0.15, 0), (-2, 1.2, 0.9), (-2, 0.6, 0.9), (-2, 0.07, 0.9)])

# Three mouldings, each a rectangle's outline, pulled out from the wall.
margin, width, depth = np.array([(0.04, 0.04, 0.16), (0.22, 0.2, 0.08), (0.42, 0.05, 0.26)]).T
frame = sdf.rectangle(np.add(CANVAS, margin[:, None])).shell(width).extrude(depth).round(0.025)

body = sdf.sphere(0.33).translate(0.5 * Y)
ends = sdf.capped_cone([0.13, 0.09], [0.22, 0.16], [0.4, 0.3]).translate([0.2 * Y, 0.9 * Y])
vase = sdf.union(body, ends, smooth=0.12).translate((-2, 1.24, 0.9))
balls = sdf.sphere([0.36, 0.17]).translate([(1.9, 0.36, 1.2), (1.25, 0.17, 1.6)])

room = sdf.union(
    sdf.plane().paint(tiles),
    wall,
    trim.paint("#f1e9d8"),
    frame.translate(HOOK).paint("#e0a93f"),
    vase.paint("#d9482b"),
    balls.paint(["#f2b134", "#d9482b"]),
)


def hung(image):
    """The canvas gives off its own light, so that each copy is as bright as the last."""
    picture = sdf.Material("black", emission=ag.planar(ag.bitmap(image), CANVAS))
    return sdf.Scene(
        room | sdf.box((*CANVAS, 0.04)).paint(picture).translate(HOOK),
        camera=sdf.Camera.perspective((-1.3, 2.3, 9), (-0.05, 1.68, 0), 0.55),
        lights=[
            sdf.spot_light(
                (-4, 6.5, 6), (0, 1.7, 0), "#ffedd0", intensity=85, fade=0.7, angle=0.55
            ),
            sdf.ambient("#dfe6ff", intensity=0.3, ground="#c9b49a"),
        ],
        occlusion=0.3,
    )


image = np.full((600, 800, 4), (0.3, 0.4, 0.35, 1), np.float32)
for _ in range(6):
    image = sdf.render(hung(image), *size, samples=2)
scene = hung(image)
