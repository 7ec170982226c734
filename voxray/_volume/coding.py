"""How a volume's values are stored on the device."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Magnitudes outside this range are scaled, so that kernels can square and divide them.
_EASY_MAGNITUDES = (1e-12, 1e12)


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
            part = stored[start : start + step].astype(np.float64) * self.scale + self.offset
            if dtype.kind != "f":
                limits = np.iinfo(dtype)
                part = np.rint(part).clip(limits.min, np.nextafter(limits.max + 1.0, 0))
            values[start : start + step] = part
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


def _typical_magnitude(sample: NDArray[np.float64], largest: Callable[[], float]) -> float:
    """Ignores a few outliers, as fill values are."""
    sizes = np.abs(sample[sample != 0])
    return float(np.partition(sizes, rank := (sizes.size - 1) * 99 // 100)[rank]) if sizes.size else largest()


def _narrowing(sample: NDArray[Any], largest: Callable[[], float]) -> tuple[float, float]:
    """What to subtract and then multiply by, so that float32 keeps the differences between values."""
    wider_than_float32 = sample.dtype.itemsize > 4 or sample.dtype.kind != "f"
    values = sample.ravel()[:: sample.size // 4096 | 1]
    if not wider_than_float32 and _EASY_MAGNITUDES[0] < np.abs(values).max() < _EASY_MAGNITUDES[1]:
        return 0.0, 1.0
    values = np.sort(values[np.isfinite(values)].astype(np.float64))
    subtract = 0.0
    if wider_than_float32 and (signal := values[values != 0]).size:
        low, middle, high = (float(signal[(signal.size - 1) * tenths // 10]) for tenths in (1, 5, 9))
        is_exact = low == high and float(np.float32(min(abs(middle), 2**20))) == abs(middle)
        if (
            high - low < 1e-2 * abs(middle)
            and not is_exact
            and (sample.dtype.kind == "f" or abs(middle) > 2**20)
        ):
            subtract = middle
    magnitude = max(_typical_magnitude(values - subtract, largest), 1e-16 * abs(subtract))
    if magnitude == 0 or _EASY_MAGNITUDES[0] < magnitude < _EASY_MAGNITUDES[1]:
        return subtract, 1.0
    return subtract, math.ldexp(1.0, -max(min(math.frexp(magnitude)[1], 1000), -1000))


def choose(
    dtype: np.dtype[Any],
    rescale: tuple[float, float],
    sample: Callable[[], NDArray[Any]],
    largest: Callable[[], float],
) -> Coding:
    """`sample` gives some raw voxels. `largest` gives the greatest magnitude, if those are all 0."""
    slope, intercept = rescale
    negate, swapped = slope < 0, not dtype.isnative
    if dtype.itemsize > 2:
        subtract, multiply = _narrowing(sample(), largest)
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
