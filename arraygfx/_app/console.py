"""What the commands share: checks of their output, and messages in terms of their flags."""

import argparse
import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from arraygfx._base.warnings import INTERRUPTED

BOUNDS_FLAG = "--bounds X0 Y0 Z0 X1 Y1 Z1"


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the options that were set, so that the rest keep the library's defaults."""
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def check_writable(output: str) -> None:
    if not (folder := Path(output).parent).is_dir():
        raise ValueError(f"cannot write {output!r}: there is no folder {str(folder)!r}")
    if Path(output).is_dir():
        raise ValueError(f"cannot write {output!r}: it is a folder")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {output!r}: the folder {str(folder)!r} is read-only")


def print_warning(message: object) -> None:
    print(f"arraygfx: warning: {message}", file=sys.stderr)


@contextlib.contextmanager
def messages_with_flags() -> Iterator[list[str]]:
    """Prints and lists warnings as they come. They, and errors, name flags and not keywords."""
    warned: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        warned.append(_with_flags(str(message)))
        print_warning(warned[-1])

    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = show
        try:
            yield warned
        except ValueError as error:
            error.args = (_with_flags(str(error)),)
            raise


def stop_if_interrupted(warned: list[str]) -> None:
    """Raises the Ctrl-C that a call caught to return its work, so that a shell script stops too."""
    if any(INTERRUPTED in message for message in warned):
        raise KeyboardInterrupt


def _with_flags(message: str) -> str:
    message = message.replace("bounds=(lowest, highest)", BOUNDS_FLAG)
    return re.sub(r"(?<= )(max_size|resolution|tolerance)=", lambda x: f"{flag(x[1])} ", message)
