"""How much a file may ask for. References multiply, so what they lead to is counted too."""

from typing import NamedTuple

MOST_BYTES = 64 << 20  # after unzipping, with the files that it links to
# These three are counted after `use` is expanded.
MOST_ELEMENTS = 250_000
MOST_PATH_DATA = 32_000_000  # characters
MOST_TEXT = 100_000
DEEPEST = 128
MOST_ATTRIBUTES = 1000
# Of style sheets: their length, their selectors, and the steps that matching those takes.
MOST_CSS, MOST_SELECTORS, MOST_MATCHING = 2 << 20, 20_000, 2_000_000
# Of all images together. Each takes 64 bytes as a paint.
MOST_TEXELS = 1 << 24
# Of the canvas: 1 GB as an image.
MOST_PIXELS = 1 << 26
# Numbers are clipped to this, so that their products stay finite in float32.
LARGEST = 1e9


class Refusal(ValueError):
    """The file cannot be loaded."""


def require(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise Refusal(f"it has more than the limit of {limit:,} {what}")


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
        require(total.shapes, 2 * MOST_ELEMENTS, "shapes, once its references are followed")
        require(total.points, MOST_PATH_DATA // 4, "points, once its references are followed")
        require(total.blurs, 256, "blurs")
        require(total.depth, DEEPEST, "levels of nesting")
        return total
