"""Writing a file so that it is either all new or just as it was."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

File = str | os.PathLike[str]


@contextlib.contextmanager
def blaming(file: File) -> Iterator[None]:
    """Make the system's errors name `file`, and not the scratch file that stands in for it."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None


@contextlib.contextmanager
def replacing(file: File) -> Iterator[Path]:
    """An empty file to fill, which takes the place of `file` if no error comes first."""
    target = Path(os.path.realpath(file))  # a link keeps pointing at the new contents
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    with blaming(file):
        if target.is_dir():  # found now, and not after a long render
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        partial.touch(exist_ok=False)
    try:
        yield partial
        with blaming(file):
            with open(partial, "r+b") as stream:
                os.fsync(stream.fileno())
            if target.is_file():
                shutil.copymode(target, partial)
            os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(file: File, data: bytes) -> None:
    with replacing(file) as partial, blaming(file):
        partial.write_bytes(data)
