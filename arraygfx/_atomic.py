"""Writing a file so that it is either all new or just as it was."""

import os
import secrets
import shutil
from pathlib import Path

File = str | os.PathLike[str]


def write_atomically(file: File, data: bytes) -> None:
    target = Path(os.path.realpath(file))  # a link keeps pointing at the new contents
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if target.is_file():
            shutil.copymode(target, partial)
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    finally:
        partial.unlink(missing_ok=True)
