"""Coerces a mesh's arguments to the arrays that the core takes."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _colors

Array: TypeAlias = NDArray[Any]

MAX_FACES = 2**28


def _float_type(array: Array) -> type[np.floating[Any]]:
    """float32 where it holds every value exactly."""
    return np.float32 if array.itemsize <= (4 if array.dtype.kind == "f" else 2) else np.float64


def _owned(array: Array, dtype: type[np.generic]) -> Array:
    copy = np.array(array, dtype, order="C")
    copy.flags.writeable = False
    return copy


def _triples(name: str, value: object, hint: str = "") -> Array:
    array = _checks.real_array(name, value)
    if array.shape == (0,):
        return array.reshape(0, 3)
    if array.ndim != 2 or array.shape[1] != 3:
        raise ValueError(f"{name} must have shape (N, 3), got shape {array.shape}{hint}")
    return array


def vertices(value: object) -> Array:
    array = _triples("vertices", value)
    return _owned(array, _float_type(array))


def faces(value: object, vertex_count: int) -> Array:
    array = _triples("faces", value, "; split polygons into triangles first")
    if len(array) > MAX_FACES:
        raise ValueError(f"faces must have at most {MAX_FACES} rows, got {len(array)}")
    if array.size == 0:
        return _owned(array, np.int32)
    if array.dtype.kind not in "iu":
        raise TypeError(f"faces must hold integers, got {array.dtype}")
    limit = min(vertex_count, 2**31)
    if array.min() < 0 or int(array.max()) >= limit:
        face = int(((array < 0) | (array.astype(np.uint64) >= limit)).any(axis=1).argmax())
        from_one = array.min() >= 1 and int(array.max()) == vertex_count
        raise ValueError(
            f"face {face} is {array[face].tolist()}, but there are {vertex_count} vertices, numbered from 0"
            + ("; subtract 1 from faces that count from 1" if from_one else "")
        )
    return _owned(array, np.int32)


def instances(value: object) -> Array | None:
    if value is None:
        return None
    array = _checks.real_array("instances", value)
    if array.shape in ((4, 4), (0,)):
        array = array.reshape(-1, 4, 4)
    if array.shape[1:] != (4, 4):
        raise ValueError(f"instances must have shape (K, 4, 4), got shape {array.shape}")
    return _owned(array, np.float64)


def color(value: object, vertex_count: int) -> Array:
    if isinstance(value, str):
        value = _colors.rgb("color", value)
    array = _checks.real_array("color", value)
    if array.shape not in ((3,), (vertex_count, 3)):
        raise ValueError(
            f"color must have shape (3,), or ({vertex_count}, 3) for each vertex, got shape {array.shape}"
        )
    if array.dtype == np.uint8:
        array = array / np.float32(255)
    if array.size and not 0 <= array.min() <= array.max() <= 1:
        raise ValueError(
            f"color must be from 0 to 1, or uint8, got values from {array.min()} to {array.max()}"
        )
    return _owned(array, np.float32)


def points(name: str, value: object) -> Array:
    array = _checks.real_array(name, value)
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} must have shape (..., 3), got shape {array.shape}")
    return array


def _limit(name: str, value: object) -> Array:
    array = _checks.real_array(name, value)
    if array.ndim == 0 and math.isnan(array):
        raise ValueError(f"{name} must be a number or infinite, got nan")
    return array[..., None]


def rows(array: Array, shape: tuple[int, ...]) -> Array:
    """A row for each query of `shape`, or a single row where all are the same one."""
    width = array.shape[-1]
    if array.size > width and not any(array.strides[:-1]):
        array = array[(0,) * (array.ndim - 1)]
    if array.size != width and array.shape[:-1] != shape:
        array = np.broadcast_to(array, (*shape, width))
    array = np.ascontiguousarray(array, _float_type(array)).reshape(-1, width)
    return array if array.flags.aligned else array.copy()


def rays(
    origins: object, directions: object, tmin: object, tmax: object
) -> tuple[tuple[int, ...], tuple[Array, ...]]:
    """The rays' shape, and their rows."""
    arrays = (
        points("origins", origins),
        points("directions", directions),
        _limit("tmin", tmin),
        _limit("tmax", tmax),
    )
    shapes = {array.shape[:-1] for array in arrays} - {()}
    try:
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"origins {arrays[0].shape}, directions {arrays[1].shape}, tmin {arrays[2].shape[:-1]} and "
            f"tmax {arrays[3].shape[:-1]} must broadcast to one shape of rays"
        ) from None
    return shape, tuple([rows(array, shape) for array in arrays])
