"""A die, a chain, a blend and a spiral of beads.

arraygfx render notebooks/still_life.py -o still_life.png --samples 3
"""

import numpy as np

from arraygfx import sdf

size = (960, 640)

pips = [(0.66, 0, 0)] + [(s, 0.66, s) for s in (-0.28, 0, 0.28)]
pips += [
    (x, y, 0.66) for x, y in [(0, 0), (-0.28, -0.28), (-0.28, 0.28), (0.28, -0.28), (0.28, 0.28)]
]
pips += [(-0.66, s, s) for s in (-0.28, 0.28)]
body = sdf.intersection(sdf.box(1.2), sdf.sphere(0.86), smooth=0.06).paint("#d8402f")
die = body - sdf.union(sdf.sphere(0.125).translate(pips)).paint("white")

# Leading axes make many shapes at once: here the links, the drops and the beads.
link = np.arange(4)
chain = sdf.torus(0.36, 0.09).rotate(np.where(link % 2, 0.62, -0.62), (1, 0, 0))
chain = chain.translate(np.stack([0.5 * link, 0 * link + 0.3, 0 * link], -1)).paint("#f2b632")

drops = sdf.sphere([0.62, 0.42, 0.28, 0.17]).paint(["#1b6f9c", "#22a3b0", "#7fd6c2", "#f3f7d4"])
drops = drops.translate([(0, 0.6, 0), (0.12, 1.45, 0), (-0.08, 2.05, 0.05), (0.06, 2.47, 0)])

turn = np.linspace(0, 1, 16)
angle, reach, radius = 4.2 * turn - 1.9, 1.25 - 0.2 * turn, 0.07 + 0.1 * turn
beads = sdf.sphere(radius).translate(
    np.stack([reach * np.sin(-angle), radius, reach * np.cos(angle)], -1)
)
beads = beads.paint(np.stack([0.35 + 0.6 * turn, 0.25 + 0.3 * turn, 0.7 - 0.2 * turn], -1))

scene = sdf.Scene(
    sdf.union(
        sdf.plane().paint("#ece6da"),
        die.rotate(0.5, (0, 1, 0)).translate((-1.9, 0.6, 0.7)),
        chain.rotate(0.45, (0, 1, 0)).translate((1.0, 0, 1.5)),
        sdf.union(sdf.union(drops, smooth=0.3), beads).translate((0.1, 0, -0.7)),
    ),
    camera=sdf.Camera.perspective((0.3, 4.2, 8.2), (0, 0.9, 0), 0.47),
    lights=[
        sdf.sun((-0.6, 0.8, 0.55), "#fff4e0", intensity=0.85),
        sdf.ambient("#dfe9ff", intensity=0.45, ground="#b9a58c"),
    ],
)
