"""Copies of large arrays in another type or order. NumPy alone uses one core, and transposes with no regard
for the cache.
"""

from __future__ import annotations

import os
import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._devices import Device

_BYTES_FOR_EACH_THREAD = 2**22
_MOST_THREADS = 8
_PART_ITEMS = 2**18


def _axis_to_cut(out: NDArray[Any], array: NDArray[Any]) -> int:
    """One along which neither is contiguous, if there is one, so that a part uses whole cache lines."""
    axes: list[int] = [axis for axis in np.argsort(out.strides)[::-1].tolist() if out.shape[axis] > 1]
    fastest = min(axes, key=lambda axis: abs(array.strides[axis]) or np.inf)
    return next((axis for axis in axes[:-1] if axis != fastest and out.shape[axis] >= _MOST_THREADS), axes[0])


def copy_into(out: NDArray[Any], array: NDArray[Any]) -> None:
    """As `out[...] = array`, for arrays of one shape. Floats that overflow raise `FloatingPointError`."""
    errors: list[BaseException] = []

    def copy(parts: list[Any]) -> None:
        try:
            with np.errstate(over="raise", under="ignore"):
                for part in parts:
                    if not errors:
                        out[part] = array[part]
        except BaseException as error:
            errors.append(error)

    shares: list[list[Any]] = [[...]]
    if out.size > _PART_ITEMS:
        axis = _axis_to_cut(out, array)
        step = -(-_PART_ITEMS * out.shape[axis] // out.size)
        parts = [(*[slice(None)] * axis, slice(at, at + step)) for at in range(0, out.shape[axis], step)]
        count = min(
            (out.nbytes + array.nbytes) // _BYTES_FOR_EACH_THREAD + 1, os.cpu_count() or 1, _MOST_THREADS
        )
        shares = [parts[len(parts) * i // count : len(parts) * (i + 1) // count] for i in range(count)]
    threads = [threading.Thread(target=copy, args=(share,)) for share in shares[1:]]
    for thread in threads:
        thread.start()
    copy(shares[0])
    for thread in threads:
        thread.join()
    if errors:
        raise errors.pop(0)


def dense(array: NDArray[Any], dtype: DTypeLike, device: Device) -> NDArray[Any]:
    """`array` itself if it is that type, aligned and in C order; else a copy that `device` reads at full
    speed.
    """
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    out = (
        _core.pooled_bytes(device._index, array.size * np.dtype(dtype).itemsize)
        .view(dtype)
        .reshape(array.shape)
    )
    copy_into(out, array)
    return out
