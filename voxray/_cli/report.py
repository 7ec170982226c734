"""Messages of one line, and exit codes."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .._errors import DeviceError, Error

FAILED, USAGE = 1, 2
FAILURES = (Error, ValueError, TypeError, OSError, ImportError, MemoryError)

_KEYWORD = re.compile(r"(?<= )(series|channel|key|shape|dtype|offset|axes)=(\S?)")


class UsageError(ValueError):
    """The command line is wrong, whatever the files hold."""


def printable(text: str) -> str:
    """One line, in which a file's text cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in re.sub(r"\s*\n\s*", " ", text.strip()))


def say(text: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"voxray: {printable(text)}", file=sys.stderr)


def failure(error: BaseException, source: Path | None = None) -> None:
    text = str(error) or type(error).__name__
    if isinstance(error, OSError) and error.filename is not None:
        text = f"{error.filename}: {error.strerror}"
    text = _KEYWORD.sub(lambda found: f"--{found[1]}{' ' * (found[2] not in ',)')}{found[2]}", text)
    say(f"error: {text}" if source is None or str(source) in text else f"error: {source}: {text}")


def for_each(files: Sequence[Path], work: Callable[[Path], None], progress: bool | None) -> int:
    """Goes on past a bad file, and gives the exit code."""
    from tqdm import tqdm

    failed = 0
    hidden = True if len(files) == 1 else None if progress is None else not progress
    for file in tqdm(files, unit="file", disable=hidden, leave=False):
        try:
            work(file)
        except (UsageError, DeviceError, BrokenPipeError):
            raise
        except FAILURES as error:
            failure(error, file)
            failed += 1
    if failed and len(files) > 1:
        say(f"{failed} of {len(files)} files failed")
    return FAILED if failed else 0
