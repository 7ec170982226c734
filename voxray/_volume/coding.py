"""How a volume's values are stored on the device."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Magnitudes outside this range are scaled, so that kernels can square and divide them.
_EASY_MAGNITUDES = (1e-12, 1e12)
_ROOM = 1e32  # The core holds larger stored numbers as 1e33.
_EXACT_INTEGERS = 2**20  # Up to here, float32 also has digits to spare for interpolation.


class Coding(NamedTuple):
    """The first six fields are the core's `vx_coding`. A value is `offset + scale * stored`."""

    kind: str
    itemsize: int
    swapped: bool
    negate: bool
    subtract: float
    multiply: float
    offset: float
    scale: float
    zero: float  # The stored value of a raw 0, for the integer types that keep their width.

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        return np.dtype("f4" if self.itemsize > 2 else f"{'f' if self.kind == 'f' else 'u'}{self.itemsize}")

    def decode(self, stored: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        """The values of `stored`, which may be overwritten."""
        if self.offset == 0 and self.scale == 1 and (dtype.kind == "f" or self.itemsize <= 2):
            return stored.astype(dtype, copy=False)
        if dtype.kind == "i" and self.itemsize <= 2:
            stored ^= stored.dtype.type(self.zero)
            return stored.view(dtype)
        values = np.empty(stored.shape, dtype)
        step = max(1, 2**20 * len(stored) // stored.size)
        for start in range(0, len(stored), step):
            part = stored[start : start + step].astype(np.float64) * self.scale
            values[start : start + step] = (
                part + self.offset if dtype.kind == "f" else _add_exactly(int(self.offset), part, dtype)
            )
        return values

    def raw(self, stored: NDArray[Any]) -> NDArray[Any]:
        """The array's own numbers, before any rescaling. `stored` may be overwritten."""
        dtype = np.dtype(f"{self.kind}{self.itemsize}")
        if self.itemsize > 2:
            unscaled = self._replace(offset=self.subtract, scale=1 / self.multiply)
            return unscaled.decode(stored, dtype)
        if self.kind == "f":
            return -stored if self.negate else stored
        zero = stored.dtype.type(self.zero)  # Wrapping around gives the signed types' bits.
        return np.asarray(zero - stored if self.negate else stored - zero).view(dtype)


def _add_exactly(base: int, steps: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Integers, cut off at the ends of `dtype`. A float64 sum would lose the last digits past 2^53."""
    limits, falls = np.iinfo(dtype), steps < 0
    sizes = np.rint(np.abs(steps)).clip(max=np.nextafter(2.0**64, 0)).astype(np.uint64)
    sizes = np.minimum(sizes, np.where(falls, np.uint64(base - limits.min), np.uint64(limits.max - base)))
    return np.asarray(np.uint64(base % 2**64) + np.where(falls, -sizes, sizes)).astype(dtype)


def _common_part(levels: NDArray[Any]) -> float:
    """What most of these sorted, distinct values share, if it would use up float32's digits; else 0."""
    signal = levels[levels != 0]
    if signal.size < 2:
        return 0.0
    margin = signal.size // 10
    low, middle, high = signal[[margin, signal.size // 2, -1 - margin]].tolist()
    if high - low >= 1e-2 * abs(middle):
        return 0.0
    # With no more digits than a float32, it brings a background of 0 back exactly.
    fraction, exponent = math.frexp(middle)
    short = math.ldexp(math.trunc(fraction * 2**24), exponent - 24)
    return float(short if abs(short - middle) <= 128 * (high - low) else middle)


def _scaling(levels: NDArray[np.float64]) -> float:
    """A power of two that makes most of these distinct values easy."""
    sizes = np.sort(np.abs(levels[levels != 0]))
    if not sizes.size or _EASY_MAGNITUDES[0] < sizes[-1] < _EASY_MAGNITUDES[1]:
        return 1.0
    typical, largest = sizes[[(sizes.size - 1) * 99 // 100, -1]].tolist()
    magnitude = 1.0 if _EASY_MAGNITUDES[0] < typical < _EASY_MAGNITUDES[1] else typical
    # An outlier keeps its value too, if that leaves the others easy.
    if magnitude < largest / _ROOM < typical / _EASY_MAGNITUDES[0]:
        magnitude = largest / _ROOM
    return 1.0 if magnitude == 1 else math.ldexp(1.0, -max(min(math.frexp(magnitude)[1], 1000), -1000))


def _narrowing(sample: NDArray[Any], unlike: Callable[[float], NDArray[Any]]) -> tuple[float, float]:
    """What to subtract and then multiply by, so that float32 keeps the differences between values."""
    is_float = sample.dtype.kind == "f"
    wider_than_float32 = sample.dtype.itemsize > 4 or not is_float
    values = sample.ravel()[:: sample.size // 4096 | 1]
    if not wider_than_float32 and _EASY_MAGNITUDES[0] < np.abs(values).max() < _EASY_MAGNITUDES[1]:
        return 0.0, 1.0
    # Each value counts once, so that a background or a fill value cannot outvote the data.
    levels = np.unique(values[np.isfinite(values)])
    if levels.size < 64:
        levels = np.unique(sample[np.isfinite(sample)])
    if levels.size < 2 and (is_float or abs(levels[0].item()) > _EXACT_INTEGERS):
        levels = np.union1d(levels, unlike(levels[0] if levels.size else 0.0))
    subtract = _common_part(levels) if wider_than_float32 else 0.0
    if not is_float:
        highest = math.nextafter(np.iinfo(sample.dtype).max + 1, 0)  # Rounding may have passed it.
        subtract = min(subtract, highest) if abs(subtract) > _EXACT_INTEGERS else 0.0
    with np.errstate(over="ignore"):
        return subtract, _scaling(levels.astype(np.float64) - subtract)


def choose(
    dtype: np.dtype[Any],
    rescale: tuple[float, float],
    sample: Callable[[], NDArray[Any]],
    unlike: Callable[[float], NDArray[Any]],
) -> Coding:
    """`sample` gives some raw voxels. `unlike` gives some other values, if those are all the same."""
    slope, intercept = rescale
    negate, swapped = slope < 0, not dtype.isnative
    if dtype.itemsize > 2:
        subtract, multiply = _narrowing(sample(), unlike)
        multiply = math.copysign(multiply, slope)
        offset = intercept + slope * subtract
        return Coding(
            dtype.kind, dtype.itemsize, swapped, False, subtract, multiply, offset, slope / multiply, 0.0
        )
    top = 2 ** (8 * dtype.itemsize) - 1
    zero = (top + 1) // 2 if dtype.kind == "i" else 0
    if negate and dtype.kind != "f":
        zero = top - zero
    offset = intercept - abs(slope) * zero
    return Coding(dtype.kind, dtype.itemsize, swapped, negate, 0.0, 1.0, offset, abs(slope), float(zero))
