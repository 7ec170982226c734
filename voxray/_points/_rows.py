"""Coerces arrays of points."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks


def float_rows(name: str, value: object, columns: tuple[int, ...] = (3,)) -> NDArray[Any]:
    """Shape (..., columns) in float32 or float64. Strides and byte order are left to the core."""
    array = _checks.real_array(name, value)
    if array.shape == (0,):
        array = array.reshape(0, columns[0])
    if array.ndim == 0 or array.shape[-1] not in columns:
        wanted = " or ".join(f"(N, {count})" for count in columns)
        raise ValueError(f"{name} must have shape {wanted}, got shape {array.shape}")
    if array.dtype.char in "fd":
        return array
    return array.astype(np.float32 if array.itemsize <= 2 else np.float64)
