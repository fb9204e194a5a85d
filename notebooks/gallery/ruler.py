"""A boxwood ruler, whose marks and numbers are a 2D drawing.

The font is DejaVu Serif, from matplotlib's data path. It needs matplotlib and the `text` extra.

python -m arraygfx render notebooks/gallery/ruler.py -o ruler.png --samples 2
"""

from pathlib import Path

import jax.numpy as jnp
import matplotlib
import numpy as np

import arraygfx as ag
from arraygfx import raster, sdf

size = (800, 600)

FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSerif-Bold.ttf")
X, Y, Z = np.eye(3)

# The drawing is in millimetres, and the scene in centimetres.
mm = np.arange(121)
marks = raster.rect(mm - 0.13, 0, 0.26, 3.5 + 1.8 * (mm % 5 == 0) + 2 * (mm % 10 == 0))
numbers = [
    raster.text(str(n), FONT, 4.6, align="center").translate((10 * n, 13)) for n in range(13)
]
name = raster.text("arraygfx  ·  centimetres", FONT, 3.4).translate((-1, 25))
rule = raster.rect(-1, 18.5, 122, 0.2)
ink = raster.fill(raster.compound(marks, rule, name, *numbers), "#170c06")
drawing = raster.texture(ink, 2080, 480, view=(-5, 0, 125, 30))

boxwood = ag.wood(("#f0cf92", "#e8c07e", "#d9a964", "#c48f4e"), size=4)
face = ag.over(ag.planar(drawing, (13, 3), side="y"), boxwood)
ruler = sdf.rounded_box((13, 0.3, 3), 0.05).paint(face).translate((0, 0.15, 0))


def pencil_color(point):
    """Its lead, its lacquer, and the bare wood that sharpening shows between the two."""
    radius = jnp.hypot(point[0], point[2])
    colors = jnp.array([(0.17, 0.17, 0.19), (0.93, 0.78, 0.6), (0.8, 0.16, 0.1)])
    return colors[(radius > 0.1).astype(int) + (radius > 0.335)]


pencil = sdf.prism(6, 0.4, 14) & sdf.cone(2.4, 14)
pencil = pencil.paint(ag.texture(pencil_color))
pencil = pencil.rotate(np.pi / 2, Z).rotate(-0.1, Y).translate((4.2, 0.35, 3.6))

squares = raster.fill(raster.rect(0.03, 0.03, 0.97, 0.97), "#174a44")
mat = raster.texture(squares, 100, 100, view=(0, 0, 1, 1), background="#55897c", spread="repeat")

scene = sdf.Scene(
    sdf.union(sdf.plane().paint(ag.planar(mat, side="y").rotate(-0.25, Y)), ruler, pencil),
    camera=sdf.Camera.perspective((-7.5, 15, 12.5), (-0.65, 0, 0.55), 0.485),
    lights=[
        sdf.spot_light((-6, 12, -13), (-0.5, 0, 0), "#fff2dc", intensity=470, fade=0.9, radius=1),
        sdf.ambient("#dfe6f5", intensity=0.4, ground="#5d8a7c"),
    ],
    occlusion=0.6,
)
