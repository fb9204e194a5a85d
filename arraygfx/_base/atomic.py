"""Atomic file writes: after any failure, the file is as it was."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

File = str | os.PathLike[str]


@contextlib.contextmanager
def errors_naming(file: File) -> Iterator[None]:
    """Makes an `OSError` name `file`, and not the temporary file that is being written."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None


@contextlib.contextmanager
def replacing(file: File) -> Iterator[Path]:
    """Yields an empty temporary file, which replaces `file` if the block raises no error."""
    target = Path(os.path.realpath(file))  # a link keeps pointing at the new contents
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    with errors_naming(file):
        if target.is_dir():  # fail early, and not after a long render
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        partial.touch(exist_ok=False)
    try:
        yield partial
        with errors_naming(file):
            with open(partial, "r+b") as stream:
                os.fsync(stream.fileno())
            if target.is_file():
                shutil.copymode(target, partial)
            os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(file: File, data: bytes) -> None:
    with replacing(file) as partial, errors_naming(file):
        partial.write_bytes(data)
