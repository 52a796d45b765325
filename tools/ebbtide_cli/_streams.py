"""Standard output and error as shells really hand them over: closed, piped to `head`, or in a narrow encoding."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

import click

_NO_READER = (errno.EPIPE, errno.EBADF, errno.EINVAL, errno.EIO)  # Windows says EINVAL, and a lost terminal EIO.


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Let a command run to its end and its own exit code, whether or not anyone reads what it prints."""
    with redirect_stdout(_Stream(sys.stdout, is_result=True)), redirect_stderr(_Stream(sys.stderr, is_result=False)):
        yield


def is_stdout_read() -> bool:
    """Return False once its reader is known to have gone, for a command that has no end of its own."""
    return not isinstance(sys.stdout, _Stream) or sys.stdout._stream is not None


class _Stream(io.TextIOBase):
    def __init__(self, stream: TextIO | None, *, is_result: bool) -> None:
        self._stream = stream
        self._is_result = is_result

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return getattr(self._stream, "encoding", None) or "utf-8"

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def fileno(self) -> int:
        return super().fileno() if self._stream is None else self._stream.fileno()

    def write(self, text: str) -> int:
        escaped = str.encode(text, self.encoding, "backslashreplace").decode(self.encoding)
        if text and (stream := self._stream) is not None:  # click probes with "", and swallows any error.
            try:
                stream.write(escaped)
                stream.flush()
            except OSError as error:
                self._stream = None
                _discard(stream)
                if self._is_result and error.errno not in _NO_READER:  # A file that is cut short must not look whole.
                    raise click.ClickException(f"Standard output cannot be written: {error.strerror}.") from None
        return len(text)


def _discard(stream: TextIO) -> None:
    """Drop what is still buffered, or Python would try it again as it exits, and change the exit code."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
