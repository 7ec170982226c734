"""Reads boxes of voxels from an array, or from anything that slices like one."""

from __future__ import annotations

import functools
import itertools
import mmap
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from . import references

MAX_SIDE = 2**17
Triple = tuple[int, ...]

_SLAB_BYTES = 2**25
_SAMPLE_VOXELS = 2**18
_SAMPLE_SIDE = 8


def _is_sliceable(data: object) -> bool:
    return (
        hasattr(data, "__getitem__")
        and hasattr(data, "shape")
        and isinstance(getattr(data, "dtype", 0), np.dtype)
    )


def _is_memory_mapped(array: object) -> bool:
    while array is not None and not isinstance(array, mmap.mmap):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array is not None


def _chunk_shape(data: object) -> Triple | None:
    """Zarr and h5py give one length for each axis, and Dask every chunk's."""
    chunks = getattr(data, "chunks", None)
    if not isinstance(chunks, tuple) or len(chunks) != 3:
        return None
    return tuple(int(max(lengths) if isinstance(lengths, tuple) else lengths) for lengths in chunks)


class Source:
    """`order` lists the data's axes from the slowest in memory to the fastest, as the device holds them."""

    def __init__(self, data: Any, name: str = "data") -> None:
        if isinstance(data, np.ma.MaskedArray):
            data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
        if not _is_sliceable(data):
            data = _checks.real_array(name, data)
        if data.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, got {data.dtype}")
        self.data = data
        self.shape: Triple = tuple(map(int, data.shape))
        if len(self.shape) != 3:
            raise ValueError(f"{name} must have 3 dimensions, got shape {self.shape}")
        if min(self.shape) < 1 or max(self.shape) > MAX_SIDE:
            raise ValueError(f"{name} must have 1 to {MAX_SIDE} voxels on each axis, got shape {self.shape}")
        self.dtype: np.dtype[Any] = data.dtype if data.dtype.itemsize <= 8 else np.dtype(np.float64)
        self.is_array = isinstance(data, np.ndarray)
        self.chunks = None if self.is_array else _chunk_shape(data)
        strides = getattr(data, "strides", None) or (3, 2, 1)
        # An axis of one voxel, or a broadcast one, has no order of its own and goes first.
        slowness = [
            abs(stride) * (length > 1) or np.inf for stride, length in zip(strides, self.shape, strict=True)
        ]
        self.order: Triple = tuple(sorted(range(3), key=slowness.__getitem__, reverse=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (references.portable(self.data),)

    @property
    def is_in_memory(self) -> bool:
        return self.is_array and not _is_memory_mapped(self.data)

    def in_device_order(self, values: Triple) -> Triple:
        return values[self.order[0]], values[self.order[1]], values[self.order[2]]

    def box(self, first: Triple, shape: Triple) -> NDArray[Any]:
        """In the data's own axis order."""
        index = tuple([slice(start, start + length) for start, length in zip(first, shape, strict=True)])
        block = np.asarray(self.data[index], self.dtype)
        if block.shape != shape:
            raise ValueError(f"data gave shape {block.shape} for a slice of shape {shape}")
        return block

    def read(self, first: Triple, shape: Triple) -> NDArray[Any]:
        """In the device's axis order; the core calls this."""
        places = [self.order.index(axis) for axis in range(3)]
        return self.box(tuple([first[i] for i in places]), tuple([shape[i] for i in places])).transpose(
            self.order
        )

    def _slices_within(self, limit: int) -> int:
        """Of the slowest axis: whole chunks, and at most `limit` bytes where one layer of them allows."""
        depth, height, width = self.in_device_order(self.shape)
        chunk = self.chunks[self.order[0]] if self.chunks else 1
        return min(chunk * max(1, limit // (chunk * height * width * self.dtype.itemsize)), depth)

    @property
    def slab_depth(self) -> int:
        """Slices to read at once. An array's slab is a view, and takes no memory."""
        return self._slices_within(_SLAB_BYTES * (16 if self.is_array else 1))

    def slabs(self) -> Iterator[NDArray[Any]]:
        """All the voxels, a bounded number at a time."""
        shape, step = self.in_device_order(self.shape), self._slices_within(_SLAB_BYTES)
        for z in range(0, shape[0], step):
            yield self.read((z, 0, 0), (min(step, shape[0] - z), *shape[1:]))

    def unlike(self, value: float) -> NDArray[Any]:
        """Some finite values other than this one. None where finding them would mean reading a file."""
        found = [np.empty(0, self.dtype)]
        for slab in self.slabs() if self.is_in_memory else ():
            others = slab[(slab != value) & np.isfinite(slab)]
            found.append(others[:: others.size // 1024 + 1].copy())
        return np.concatenate(found)

    def boxes(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        """Boxes of one shape. Those that start in the same chunk are read together."""
        if len(corners) == 1:
            return self.box(tuple(corners[0].tolist()), shape)[None]
        if self.is_array:
            windows = np.lib.stride_tricks.sliding_window_view(self.data, shape)
            return np.asarray(windows[tuple(corners.T)], self.dtype)
        groups = defaultdict(list)
        for index, chunk in enumerate((corners // (self.chunks or 1)).tolist()):
            groups[tuple(chunk)].append(index)
        result = np.empty((len(corners), *shape), self.dtype)
        for members in groups.values():
            first = corners[members].min(axis=0)
            block = self.box(
                tuple(first.tolist()), tuple((corners[members].max(axis=0) - first + shape).tolist())
            )
            windows = np.lib.stride_tricks.sliding_window_view(block, shape)
            result[members] = windows[tuple((corners[members] - first).T)]
        return result


def _restore(data: Any) -> Source:
    return Source(references.arrived(data))


@functools.lru_cache(maxsize=16)
def sample_boxes(shape: Triple) -> tuple[NDArray[np.int32], Triple]:
    """The corners and the shape of the boxes from which defaults are chosen.

    They depend on the shape alone, any leading part of them is spread evenly, and the set is its own mirror
    image on each axis, so that a flipped array gets the same defaults.
    """
    box = tuple(min(length, _SAMPLE_SIDE) for length in shape)
    if shape[0] * shape[1] * shape[2] <= _SAMPLE_VOXELS // 8:
        return np.zeros((1, 3), np.int32), shape
    count = min(_SAMPLE_VOXELS, shape[0] * shape[1] * shape[2]) // (8 * box[0] * box[1] * box[2])
    # The additive recurrence on powers of the root of x^4 = x + 1 fills a cube evenly.
    spread = (0.5 + np.arange(min(count, 128))[:, None] * 1.2207440846057596 ** -np.arange(1.0, 4.0)) % 1
    room = np.subtract(shape, box)
    corners = (spread * (room // 2 + 1)).astype(np.int32)
    mirrors = np.array(list(itertools.product([False, True], repeat=3)))
    return np.where(mirrors, room - corners[:, None], corners[:, None]).reshape(-1, 3).astype(np.int32), box
