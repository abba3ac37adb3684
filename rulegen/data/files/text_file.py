"""Read the lines of a plain or gzipped text file, or of standard input."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from rulegen.common.input_limits import INPUT_LIMITS, check_input_limit
from rulegen.data.files.request import ReadRequest
from rulegen.errors import InputError

_BLOCK_CHARACTERS = 20_000_000
# A gzip file is loaded into memory only if it is small or below this compression ratio.
_MAX_COMPRESSION_RATIO, _ALWAYS_ALLOWED_CHARACTERS = 200, 100_000_000


class LineReader:
    """An iterable of lines with their terminators. It never buffers more than the line limit."""

    def __init__(self, stream: IO[str], request: ReadRequest) -> None:
        self._stream = stream
        self._request = request
        self._character_count = 0
        self._block_end = _BLOCK_CHARACTERS
        self._max_characters = sys.maxsize
        if request.is_eager and _is_gzipped(request.path):
            byte_count = Path(request.path).stat().st_size
            self._max_characters = max(
                _ALWAYS_ALLOWED_CHARACTERS, _MAX_COMPRESSION_RATIO * byte_count
            )

    def __iter__(self) -> Iterator[str]:
        limit = INPUT_LIMITS["characters in a line"]
        for line in iter(partial(self._stream.readline, limit + 1), ""):
            if len(line) > limit:
                check_input_limit("characters in a line", len(line), f"check {self._request.path}")
            self._character_count += len(line)
            if self._character_count > self._max_characters:
                raise InputError(
                    f"{self._request.path} decompresses to over {_MAX_COMPRESSION_RATIO} times its "
                    "size, which is the limit; if that is expected, decompress it first"
                )
            yield line

    def check_block_boundary(self) -> bool:
        """Return whether the current block has reached its size, and if so start a new one."""
        if self._character_count < self._block_end:
            return False
        self._block_end = self._character_count + _BLOCK_CHARACTERS
        return True


def _is_gzipped(path: str) -> bool:
    return path.lower().endswith(".gz")


@contextmanager
def open_lines(request: ReadRequest) -> Iterator[LineReader]:
    """Open the file of `request`. Convert decoding and gzip errors to `InputError`."""
    path, encoding = request.path, request.encoding
    try:
        with _open_text(path, encoding) as stream:
            yield LineReader(stream, request)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text; specify its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a truncated or invalid gzip file: {error}") from None


def _open_text(path: str, encoding: str) -> IO[str]:
    try:
        if path == "-":
            return io.TextIOWrapper(sys.stdin.buffer, encoding, newline="")
        if _is_gzipped(path):
            return gzip.open(path, "rt", encoding=encoding, newline="")
        return Path(path).open(encoding=encoding, newline="")
    except LookupError:
        raise InputError(f"unknown text encoding {encoding!r}") from None
