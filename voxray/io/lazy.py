"""Arrays that stay in their files until they are sliced."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .stack import Refusal

# Arrays up to this size are decoded into memory at once. Larger ones never are.
WHOLE_BYTES = 2**30
DEFLATE_RATIO = 1032  # The most that deflate can shrink anything.

_PIECE_BYTES = 2**20

Index = tuple[int | slice, ...]


def check_size(claimed: int, held: int, ratio: float = 1) -> None:
    if claimed > held * ratio:
        held_text = f"{max(held, 0):,}{' compressed' if ratio > 1 else ''}"
        raise Refusal(
            f"it is cut short or damaged: the header needs {claimed:,} bytes, and there are {held_text}"
        )


def compression_of(path: Path) -> str | None:
    return {".gz": "gzip", ".mgz": "gzip", ".bz2": "bzip2"}.get(path.suffix.lower())


def stored_array(
    path: Path,
    shape: Sequence[int],
    dtype: DTypeLike,
    offset: int,
    compression: str | None = None,
    start: int = 0,
) -> Any:
    """A C-order array, `offset` bytes into a stream that begins at byte `start` of a file."""
    shape, dtype = tuple(map(int, shape)), np.dtype(dtype)
    if min(shape, default=0) < 1:
        raise Refusal(f"it holds no voxels: its shape is {shape}")
    size, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - start
    if compression is None:
        check_size(size, held - offset)
        return np.memmap(path, dtype, "r", start + offset, shape)
    if compression == "gzip":
        check_size(size, held, DEFLATE_RATIO)
    return Compressed(path, shape, dtype, offset, compression, start)


class Compressed:
    """One compressed stream, which can only be read from its start.

    The block that an index's leading integers choose is unpacked and kept: in memory or, if it is large, in a
    temporary file.
    """

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        offset: int,
        compression: str,
        start: int,
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self._path, self._offset, self._start = path.absolute(), offset, start
        self._open: Callable[[Any], Any] = gzip.open if compression == "gzip" else bz2.open
        self._kept: tuple[Index, NDArray[Any]] | None = None
        self._stream: Any = None
        self._lock, self._opened = threading.Lock(), contextlib.ExitStack()
        weakref.finalize(self, self._opened.close)

    def __getitem__(self, index: Index) -> NDArray[Any]:
        count = next(axis for axis, part in enumerate(index) if isinstance(part, slice))
        with self._lock:
            if self._kept is None or self._kept[0] != index[:count]:
                self._kept = index[:count], self._unpack(index[:count])
            return self._kept[1][index[count:]]

    def _unpack(self, leading: Any) -> NDArray[Any]:
        shape = self.shape[len(leading) :]
        size = math.prod(shape) * self.dtype.itemsize
        number = int(np.ravel_multi_index(leading, self.shape[: len(leading)])) if leading else 0
        position = self._offset + number * size
        stream, self._stream = self._stream, None
        if stream is None or stream.tell() > position:
            self._opened.close()
            file = self._opened.enter_context(self._path.open("rb"))
            file.seek(self._start)
            stream = self._opened.enter_context(self._open(file))
        stream.seek(position)
        block = _read_block(stream, size)
        if number + 1 < math.prod(self.shape[: len(leading)]):
            self._stream = stream  # A movie asks for the next block next.
        else:
            stream.read(1)  # At the end of the stream, this tests its checksum.
            self._opened.close()
        return block.view(self.dtype).reshape(shape)


def _read_block(stream: Any, size: int) -> NDArray[np.uint8]:
    def piece(start: int) -> bytes:
        wanted = min(_PIECE_BYTES, size - start)
        data: bytes = stream.read(wanted)
        if len(data) < wanted:
            check_size(size, start + len(data))
        return data

    starts = range(0, size, _PIECE_BYTES)
    if size <= WHOLE_BYTES:
        block = np.empty(size, np.uint8)
        for start in starts:
            block.data[start : start + _PIECE_BYTES] = piece(start)
        return block
    with tempfile.TemporaryFile() as spool:
        spool.writelines(map(piece, starts))
        spool.flush()
        return np.memmap(spool, np.uint8, "r", 0, size)


class Planes:
    """An array of planes that are each decoded whole. `read` gets their numbers, in C order over `counts`."""

    def __init__(
        self,
        counts: Sequence[int],
        plane: Sequence[int],
        dtype: DTypeLike,
        read: Callable[[list[int]], NDArray[Any]],
    ) -> None:
        self.shape, self.dtype = (*counts, *plane), np.dtype(dtype)
        self.chunks = (*(1 for _ in counts), *plane)
        self._counts, self._plane, self._read = tuple(counts), tuple(plane), read
        self._lock = threading.Lock()

    def __getitem__(self, index: Index) -> NDArray[Any]:
        outer, inner = index[: len(self._counts)], (slice(None), *index[len(self._counts) :])
        numbers = np.arange(math.prod(self._counts)).reshape(self._counts)[outer]
        step = max(1, WHOLE_BYTES // (math.prod(self._plane) * self.dtype.itemsize))
        batches = [numbers.ravel()[start : start + step].tolist() for start in range(0, numbers.size, step)]
        parts = []
        for batch in batches:
            with self._lock:
                planes = self._read(batch).reshape(len(batch), *self._plane)
            part = planes[inner]
            parts.append(part.copy() if len(batches) > 1 and part.size < planes.size else part)
        block = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return block.reshape(*numbers.shape, *block.shape[1:])
