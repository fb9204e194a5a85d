"""Extruded text in a spot light. The font is DejaVu Serif, from matplotlib's data path.

It needs matplotlib and the `text` extra.

python -m arraygfx render notebooks/gallery/lettering.py -o lettering.png --samples 2
"""

from pathlib import Path

import matplotlib

from arraygfx import raster, sdf

size = (800, 600)

FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")


def letters(string, font, em, depth):
    """Standing on y = 0. Rounding gives their edges something to catch the light with."""
    outline = raster.text(string, FONTS / font, em, align="center")
    return sdf.profile(outline).extrude(depth).round(0.012)


shade = letters("SHADE", "DejaVuSerif-Bold.ttf", 1.3, 0.3).translate((0, 0.01, 1.3))
light = letters("LIGHT", "DejaVuSerif-Bold.ttf", 1.3, 0.3).translate((-0.5, 0.01, -1.7))
ampersand = letters("&", "DejaVuSerif-BoldItalic.ttf", 2.2, 0.3).translate((3.05, 0.03, -1.7))

scene = sdf.Scene(
    sdf.union(
        sdf.plane().paint("#2b7f88"),
        light.paint("#fff3dc"),
        shade.paint("#f4603e"),
        ampersand.paint("#ffb547"),
    ),
    camera=sdf.Camera.perspective((-3.6, 6.2, 10.5), (0.2, 0.5, 0), 0.43),
    lights=[
        sdf.spot_light((5, 5, 8), (0, 0, -0.3), "#fff4e4", intensity=150, fade=0.7),
        sdf.ambient("#a9c0f0", intensity=0.28, ground="#c9b090"),
    ],
    occlusion=0.25,
)
