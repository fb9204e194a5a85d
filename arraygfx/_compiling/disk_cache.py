"""The disk cache, which keeps compiled programs between processes.

An entry holds machine code and pickles, so it is read only if no other user could have written it,
and used only if its checksum (which covers its key) is right. Any failure is a cache miss.
"""

import contextlib
import hashlib
import os
import stat
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import jax
import platformdirs

_DEFAULT_LIMIT = 256 << 20  # bytes
# Seconds to wait for another process's compile. There is a limit because it may be suspended.
_LOCK_TIMEOUT = 60
_ENTRY, _PARTIAL, _LOCK = ".program", ".partial", ".lock"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    """Where entries are kept, or None if the cache is off or cannot be trusted."""
    root = jax.config.values["jax_compilation_cache_dir"]
    is_on = jax.config.values["jax_enable_compilation_cache"] and _limit() > 0
    if not is_on or root == "" or "://" in str(root):
        return None
    path = Path(root or platformdirs.user_cache_dir("arraygfx")) / "arraygfx-programs"
    try:
        for part in (path.parent, path):
            part.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _is_private(part.stat(), may_be_sticky=part != path):
                message = f"compiled programs are not cached, because others can write to {part}"
                warnings.warn(message, RuntimeWarning, stacklevel=1)
                return None
    except OSError:
        return None
    return path


def read(folder: Path, key: str) -> bytes | None:
    file = folder / (key + _ENTRY)
    try:
        with open(file, "rb") as stream:
            if not _is_private(os.fstat(stream.fileno())):
                return None
            checksum, data = stream.read(_CHECKSUM_BYTES), stream.read()
    except OSError:
        return None
    if checksum != _checksum(key, data):
        return None
    with contextlib.suppress(OSError):
        os.utime(file)  # its last use, for `_evict`
    return data


def write(folder: Path, key: str, data: bytes) -> None:
    if (space := _limit() - _CHECKSUM_BYTES - len(data)) < 0:
        return
    with contextlib.suppress(OSError):
        _evict(folder, space)
        handle, partial = tempfile.mkstemp(_PARTIAL, dir=folder)  # which only we can write to
        try:
            with open(handle, "wb") as stream:
                stream.write(_checksum(key, data) + data)
            os.replace(partial, folder / (key + _ENTRY))
        finally:
            Path(partial).unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path, key: str) -> Iterator[None]:
    """Locks an entry, so that only one process at a time compiles it."""
    import filelock  # slow to import, and only a miss needs it

    file = folder / (key + _LOCK)
    with contextlib.ExitStack() as stack:
        # A timeout is an OSError too. Without the lock, the work is only done twice.
        with contextlib.suppress(OSError, NotImplementedError):
            stack.enter_context(filelock.FileLock(file, timeout=_LOCK_TIMEOUT, mode=0o600))
        yield
    with contextlib.suppress(OSError):
        file.unlink()


def _limit() -> int:
    chosen = jax.config.values["jax_compilation_cache_max_size"]
    return _DEFAULT_LIMIT if chosen < 0 else chosen


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def _evict(folder: Path, space: int) -> None:
    """Delete the least recently used files, until the rest take at most `space` bytes."""
    files = []
    for file in folder.iterdir():
        if file.suffix in (_ENTRY, _PARTIAL):
            with contextlib.suppress(OSError):  # another process may be evicting too
                files.append((file.stat(), file))
    for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime_ns):
        if (space := space - status.st_size) < 0:
            file.unlink(missing_ok=True)


def _is_private(status: os.stat_result, *, may_be_sticky: bool = False) -> bool:
    """Whether only this user and the administrator can change a file or folder."""
    if os.name != "posix":  # Windows has no such bits, and keeps a user's folders private
        return True
    if status.st_uid not in (0, os.geteuid()):
        return False
    if may_be_sticky and status.st_mode & stat.S_ISVTX:  # as in /tmp, nobody can replace our files
        return True
    is_shared = status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)
    return not (is_shared or status.st_mode & stat.S_IWOTH)


def _is_own_group(number: int) -> bool:
    """Whether only this user is in the group. Many systems let such a group write by default."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return number != 0 and group.gr_name == user and set(group.gr_mem) <= {user}
