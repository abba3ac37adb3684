"""Atomic file replacement: the destination is either fully written or unchanged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rulegen.errors import InputError

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath) -> None:
    """Raise `InputError` if `path` is a directory or its parent directory does not exist."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a directory")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {target}: the directory {target.parent} does not exist")


@contextmanager
def open_atomic(path: FilePath, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """Open a temporary file that replaces `path` if the block exits without an exception.

    `mode` and `options` are passed to `open`.
    """
    check_writable(path)
    if _is_stream(Path(path)):
        # A rename would destroy a pipe, and reopening /dev/stdout would truncate its file.
        with Path(path).open(mode.replace("w", "a"), **options) as stream:
            yield stream
        return
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    try:
        with temporary_path.open(mode, **options) as stream:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device, or an alias of an open file descriptor."""
    directory = path.absolute().parent.resolve()
    is_descriptor = directory == Path("/dev") or (
        directory.name == "fd" and directory.parts[1] in ("dev", "proc")
    )
    return path.exists() and (is_descriptor or not path.is_file())
