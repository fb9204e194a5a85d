"""What a calibration says of one photograph, whatever its format."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from arraygfx.sdf._views.lenses import Lens


class View(NamedTuple):
    name: str  # for errors: the calibration's file, and the entry in it
    image: Path
    mask: Path | None
    lens: Lens
    camera_to_world: Float[np.ndarray, "rows 4"]
    convention: str


@contextlib.contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Starts the message of an error about bad input with `place`."""
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{place}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def first_file(candidates: Iterable[Path], what: str) -> Path:
    """The first that exists. The error names the first of all, which should be the usual one."""
    files = list(candidates)
    if found := next(filter(Path.is_file, files), None):
        return found
    raise FileNotFoundError(f"its {what} {str(files[0])!r} is missing")
