"""Write files atomically, and never overwrite an input."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

type StrPath = str | os.PathLike[str]

_CAUSES = {
    errno.ENOSPC: "the disk is full. Free some space or choose another path",
    errno.EDQUOT: "the disk quota is used up. Free some space or choose another path",
    errno.EROFS: "the disk is read-only. Choose another path",
    errno.EACCES: "permission is denied. Close the file if it is open elsewhere, or choose another path",
}
_write_callback: ContextVar[Callable[[Path], None] | None] = ContextVar("write_callback", default=None)


def check_output(path: StrPath, *other_paths: StrPath | None) -> None:
    """Raise if `path` cannot be written, or if it is one of `other_paths`.

    Call it before long work, so that an invalid `path` fails early.

    Parameters
    ----------
    path : path
        The file to be written.
    *other_paths : path or None
        The inputs, and any other outputs of the same job. Links and relative paths are resolved.

    Raises
    ------
    ValueError
        If `path` is one of `other_paths`.
    OSError
        If its directory is missing, or it is read-only or not a regular file.
    """
    real_path = Path(os.path.realpath(path))
    for other in other_paths:
        if other is not None and _is_same_file(real_path, Path(os.path.realpath(other))):
            raise ValueError(
                f"Writing {os.fspath(path)} would replace {os.fspath(other)}. Choose another name."
            )
    prefix = f"Cannot write {os.fspath(path)}:"
    if real_path.is_dir():
        raise IsADirectoryError(f"{prefix} it is a directory. Give the name of a file.")
    if not real_path.parent.is_dir():
        raise FileNotFoundError(f"{prefix} the directory {real_path.parent} does not exist. Create it first.")
    # Renaming over a device or a pipe would remove it.
    if os.path.exists(path) and not real_path.is_file():
        raise OSError(f"{prefix} it is not a regular file. Give the name of a file.")
    if not os.access(real_path.parent, os.W_OK) or (real_path.exists() and not os.access(real_path, os.W_OK)):
        raise PermissionError(f"{prefix} it or its directory is read-only. Choose another path.")


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only if the block exits without an exception.

    After an error or Ctrl-C, an earlier file at `path` is unchanged and the temporary file is removed.
    A replaced file keeps its permissions, and a symbolic link keeps pointing to it.

    Examples
    --------
    >>> with atomic_write("page.html") as file:  # doctest: +SKIP
    ...     file.write(page.encode())
    """
    check_output(path)
    real_path = Path(os.path.realpath(path))
    temporary_path = real_path.with_name(f".{real_path.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with open(temporary_path, "xb") as file:
            with suppress(OSError):  # There may be no earlier file, and some disks have no permissions.
                shutil.copymode(real_path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary_path, real_path)
    except OSError as error:
        if error.errno is None:
            raise
        cause = _CAUSES.get(error.errno, os.strerror(error.errno).lower())
        wrapped_error = type(error)(f"Cannot write {os.fspath(path)}: {cause}.")
        wrapped_error.errno = error.errno
        raise wrapped_error from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
    if (callback := _write_callback.get()) is not None:
        callback(real_path)


@contextmanager
def observe_writes(callback: Callable[[Path], None]) -> Iterator[None]:
    """Call `callback` with the resolved path of each file that `atomic_write` completes in this block."""
    with _write_callback.set(callback):
        yield


def _is_same_file(first: Path, second: Path) -> bool:
    return first == second or (first.exists() and second.exists() and first.samefile(second))
