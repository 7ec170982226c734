"""A volume's values on its devices, and how they are read back."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _copies, _core
from . import coding
from .rims import Rims
from .source import Source, Triple, sample_boxes

T = TypeVar("T")

NO_RESCALE = (1.0, 0.0)
_BOXES_FOR_CODING = 64
_REMEMBERED = 16
_SLAB_VOXELS = 2**24


def check_rescale(rescale: object) -> tuple[float, float]:
    if rescale is None:
        return NO_RESCALE
    slope, intercept = _checks.finite_array("rescale", rescale, (2,)).tolist()
    if slope == 0:
        raise ValueError("rescale must be (slope, intercept) with a slope that is not 0, got 0")
    return slope, intercept


def choose_coding(source: Source, rescale: tuple[float, float]) -> coding.Coding:
    def sample() -> NDArray[Any]:
        corners, shape = sample_boxes(source.shape)
        return source.boxes(corners[:_BOXES_FOR_CODING], shape)

    return coding.choose(source.dtype, rescale, sample, source.unlike)


def value_dtype(raw: np.dtype[Any], rescale: tuple[float, float]) -> np.dtype[Any]:
    if rescale == NO_RESCALE:
        return raw.newbyteorder("=")
    return np.dtype(np.float64 if raw.itemsize > 4 else np.float32)


class Contents:
    """One set of values on the devices, with all that is derived from it. It never changes."""

    def __init__(
        self, handle: _core.Handle, code: coding.Coding, dtype: np.dtype[Any], shape: Triple, order: Triple
    ) -> None:
        self.handle, self.coding, self.dtype, self.shape, self.order = handle, code, dtype, shape, order
        self.source: Source | None = None  # Kept only while streamed.
        self.lender: Source | None = None  # A borrowed array, which further devices read if they get work.
        self.rims: Rims | None = None
        self.rescale = NO_RESCALE
        self._remembered: dict[Hashable, Any] = {}

    @property
    def read(self) -> Callable[[Triple, Triple], NDArray[Any]] | None:
        source = self.rims or self.source or self.lender
        return source.read if source else None

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps the few results that were asked for last."""
        result: T | None = self._remembered.pop(key, None)
        self._remembered[key] = result = make() if result is None else result
        for old in list(self._remembered)[:-_REMEMBERED]:
            self._remembered.pop(old, None)
        return result

    def boxes(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        """The values in boxes of one shape, in the data's own axis order."""
        if self.source:
            raw = self.source.boxes(corners, shape)
            if self.rescale == NO_RESCALE:
                return raw.astype(self.dtype)
            return (raw.astype(np.float64) * self.rescale[0] + self.rescale[1]).astype(self.dtype)
        stored = self._stored(corners, shape)
        values = self.coding.decode(stored.reshape(-1, *stored.shape[2:]), self.dtype).reshape(stored.shape)
        return values.transpose(0, *(1 + self.order.index(axis) for axis in range(3)))

    def _stored(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        stored = np.empty((len(corners), *(shape[axis] for axis in self.order)), self.coding.stored_dtype)
        _core.read_volume(self.handle, np.ascontiguousarray(corners[:, self.order[::-1]]), stored)
        return stored

    def whole(self, dtype: np.dtype[Any], convert: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """A resident volume in the device's axis order. `convert` may overwrite the stored numbers that it
        gets.
        """
        result = np.empty([self.shape[axis] for axis in self.order], dtype)
        step, kind = max(1, _SLAB_VOXELS // result[0].size), self.coding.stored_dtype
        for start in range(0, len(result), step):
            slab = result[start : start + step]
            stored = slab.view(kind) if kind.itemsize == dtype.itemsize else np.empty(slab.shape, kind)
            _core.read_volume(self.handle, np.array([[0, 0, start]], np.int32), stored[None])
            if not np.may_share_memory(values := convert(stored), slab):
                _copies.copy_into(slab, values)
        return result

    def values(self) -> NDArray[Any]:
        """All of them, in the data's own axis order."""
        if not self.source:
            held = self.whole(self.dtype, lambda stored: self.coding.decode(stored, self.dtype))
            return held.transpose([self.order.index(axis) for axis in range(3)])
        values, axis, step = np.empty(self.shape, self.dtype), self.order[0], self.source.slab_depth
        for start in range(0, self.shape[axis], step):
            part = values[(slice(None),) * axis + (slice(start, start + step),)]
            part[...] = self.boxes(np.eye(3, dtype=np.int32)[None, axis] * start, part.shape)[0]
        return values

    def raw(self) -> NDArray[Any]:
        """The numbers before any rescaling."""
        return self.whole(np.dtype(f"{self.coding.kind}{self.coding.itemsize}"), self.coding.raw)

    @functools.cached_property
    def stored_range(self) -> tuple[float, float]:
        return _core.volume_range(self.handle, self.read)
