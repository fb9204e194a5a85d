"""Resource limits for a file. References multiply content, so their targets are counted too."""

from typing import NamedTuple

MAX_BYTES = 64 << 20  # after unzipping, with the files that it links to
# These three are counted after `use` is expanded.
MAX_ELEMENTS = 250_000
MAX_PATH_DATA = 32_000_000  # characters
MAX_TEXT = 100_000
MAX_DEPTH = 128
MAX_ATTRIBUTES = 1000
# For style sheets: characters, selectors, and steps to match them.
MAX_CSS, MAX_SELECTORS, MAX_MATCHING = 2 << 20, 20_000, 2_000_000
# For all images together. A texel takes 64 bytes as a paint.
MAX_TEXELS = 1 << 24
# For the canvas: 1 GB as an image.
MAX_PIXELS = 1 << 26
# Filters, blurs and shadows in all; the steps of one filter; and the numbers in one attribute.
MAX_FILTERS, MAX_FILTER_STEPS, MAX_FILTER_TABLE = 1024, 64, 1024
# The elements within filters, counted at each use.
MAX_FILTER_ELEMENTS = 10_000
# For filters' canvases: the pixels held at once, at 16 bytes each; and pixels times passes, at
# about 10 ns each. Each limit is a number, or a multiple of the file's own canvas if that is more.
FILTER_MEMORY, FILTER_WORK = (1 << 25, 32), (1 << 28, 512)
# Numbers are clipped to this, so that their products stay finite in float32.
MAX_NUMBER = 1e9


class LoadError(ValueError):
    """The file cannot be loaded."""


def check_limit(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise LoadError(f"it has more than the limit of {limit:,} {what}")


class Cost(NamedTuple):
    """What a part of a picture would take to draw."""

    shapes: int = 0
    points: int = 0
    blurs: int = 0
    depth: int = 0

    @staticmethod
    def of(*parts: "Cost", copies: int = 1, deeper: int = 0) -> "Cost":
        *amounts, depths = zip(*parts, strict=True)
        total = Cost._make([*(copies * sum(x) for x in amounts), max(depths) + deeper])
        check_limit(total.shapes, 2 * MAX_ELEMENTS, "shapes, once its references are followed")
        check_limit(total.points, MAX_PATH_DATA // 4, "points, once its references are followed")
        check_limit(total.blurs, MAX_FILTERS, "blurs and other filters")
        check_limit(total.depth, MAX_DEPTH, "levels of nesting")
        return total
