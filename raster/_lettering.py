"""Just enough single-stroke letters to label a figure without a font."""

import functools

from arraygfx._paths.path import Path
from arraygfx._paths.path_data import path
from arraygfx.raster._pictures.shapes import compound

# Each is 4 wide and 6 tall, from its top left corner.
_LETTERS = {
    " ": "",
    "-": "M1 3H3",
    ".": "M2 5.9V6",
    "0": "M2 0Q3.7 0 3.7 3T2 6 .3 3 2 0",
    "1": "M1 1L2.3 0V6",
    "2": "M.3 1.4C.6 -.6 4.4 -.4 3.5 2.3L.3 6H3.8",
    "3": "M.4 .7C3.5 -1.5 5 2.8 1.7 2.8C5.5 2.8 3.5 7.7 .3 5.2",
    "4": "M3 6V0L0 4.2H4",
    "5": "M3.5 0H.8L.5 2.7C5 1 4.7 7.8 .3 5.4",
    "6": "M3.2 .2C-.5 -.8 -.5 6 2 6C4.4 6 4.4 2.4 2 2.4Q.8 2.4 .3 3.5",
    "7": "M.2 0H3.8L1.5 6",
    "8": "M2 2.8C0 2.8 0 0 2 0S4 2.8 2 2.8S-.4 6 2 6S4.2 2.8 2 2.8",
    "9": "M.8 5.8C4.5 6.8 4.5 0 2 0C-.4 0 -.4 3.6 2 3.6Q3.2 3.6 3.7 2.5",
    "A": "M0 6L2 0L4 6M.7 4H3.3",
    "B": "M0 2.8H2C4.2 2.8 4.2 0 2 0H0V6H2C4.6 6 4.6 2.8 2 2.8",
    "C": "M4 1C2.5 -1 0 0 0 3S2.5 7 4 5",
    "D": "M0 0V6H1.3C4.9 6 4.9 0 1.3 0Z",
    "E": "M3.8 0H0V6H3.8M0 3H3.2",
    "G": "M4 1C2.5 -1 0 0 0 3S2.5 6.8 4 5.3V3.3H2.3",
    "I": "M2 0V6M.8 0H3.2M.8 6H3.2",
    "L": "M.2 0V6H3.8",
    "M": "M0 6V0L2 4L4 0V6",
    "N": "M0 6V0L4 6V0",
    "O": "M2 0Q4 0 4 3T2 6 0 3 2 0",
    "P": "M0 6V0H2C4.5 0 4.5 3.3 2 3.3H0",
    "R": "M0 6V0H2C4.5 0 4.5 3.2 2 3.2H0M2 3.2L4 6",
    "S": "M3.7 .7C1 -1.3 -1.8 2 2 3S3 7.3 .1 5.2",
    "U": "M0 0V3.8C0 6.7 4 6.7 4 3.8V0",
    "V": "M0 0L2 6L4 0",
    "Z": "M0 0H4L0 6H4",
}
_ADVANCE, _HEIGHT = 5.5, 6


@functools.lru_cache(maxsize=256)
def lettering(label: str) -> Path:
    """`label`, one unit tall and centred on the origin, to be stroked."""
    letters = (path(_LETTERS[c]).translate((i * _ADVANCE, 0)) for i, c in enumerate(label))
    width = (len(label) - 1) * _ADVANCE + 4
    return compound(*letters).translate((-width / 2, -_HEIGHT / 2)).scale(1 / _HEIGHT)
