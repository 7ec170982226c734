"""Paths, faults of text files, and writing a file whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} must be a string or a Path, got {type(path).__name__}")
    return Path(path).expanduser()


def text_fault(path: Path) -> str | None:
    """What is wrong with the way that a file which should begin with text was saved."""
    with path.open("rb") as file:
        start = file.read(256)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is saved as UTF-16; save it as UTF-8"
    if re.match(rb"[^\0\r\n]*\r+[^\r\n]", start):
        return "its lines end in CR alone; save it with LF or CRLF line ends"
    return None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path with the same suffix, which takes the place of `path` if the block succeeds."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    partial = target.with_name(f".voxray-{os.urandom(6).hex()}{path.suffix}")
    try:
        yield partial
        with contextlib.suppress(FileNotFoundError):
            partial.chmod(target.stat().st_mode)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
