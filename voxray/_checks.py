"""Coerces arguments. Each error names the argument, what came and what is wanted."""

from __future__ import annotations

import math
import numbers
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray


def describe(value: object) -> str:
    """A value as an error message shows it, never at length."""
    if isinstance(value, np.ndarray) and value.size > 16:
        return f"an array of {value.dtype} with shape {value.shape}"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def number(
    name: str, value: object, *, low: float = -math.inf, high: float = math.inf, positive: bool = False
) -> float:
    """A finite real number from `low` to `high`."""
    if type(value) is not float and type(value) is not int:
        value = value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, got {describe(value)}")
    result = math.inf if isinstance(value, int) and abs(value) >= 2**1023 else float(value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, got {describe(value)}")
    if positive and result <= 0:
        raise ValueError(f"{name} must be above 0, got {describe(value)}")
    _check_bounds(name, result, low, high)
    return result


def integer(name: str, value: object, *, low: float = -math.inf, high: float = math.inf) -> int:
    """A whole number from `low` to `high`."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, numbers.Integral)):
        raise TypeError(f"{name} must be an integer, got {describe(value)}")
    result = int(value)
    _check_bounds(name, result, low, high)
    return result


def _check_bounds(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        wanted = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {f'at most {high}' if low == -math.inf else wanted}, got {value}")


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {describe(value)}")
    return bool(value)


def choice(name: str, value: object, options: Collection[str]) -> str:
    if isinstance(value, str) and value in options:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, options))}, got {describe(value)}")


def real_array(name: str, value: object) -> NDArray[Any]:
    """Any array of booleans, integers or floats, not copied."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a regular array of numbers, got {describe(value)}") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {describe(value)}")
    return array


def finite_array(name: str, value: object, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """A read-only float64 copy of a small array with exactly this shape."""
    array = real_array(name, value).astype(np.float64, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {describe(array)}")
    array.flags.writeable = False
    return array
