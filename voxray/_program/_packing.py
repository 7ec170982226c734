"""Tells the core where each scalar of an array goes on the device."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _core
from ._types import SCALAR_NAMES, Leaf, Vector, leaves


class Layout(NamedTuple):
    """How the device holds the elements of one array, whatever its strides and byte order."""

    name: str
    nbytes: int  # Of one element on the device.
    item_axes: int  # How many of the array's last axes make one element.
    field_offsets: tuple[int, ...] = ()  # For a struct: where each of the dtype's leaves starts.

    def packing(self, array: NDArray[Any]) -> tuple[NDArray[Any], int, int, bytes]:
        """The array as the core takes it."""
        if self.field_offsets:
            return array, 0, self.nbytes, _struct_runs(array.dtype, self.field_offsets)
        if array.dtype.kind == "c":
            array = array[..., np.newaxis].view(array.real.dtype)
            return array, 1, self.nbytes, _vector_runs(array.dtype, (2,), array.strides[-1:])
        first = array.ndim - self.item_axes
        runs = _vector_runs(array.dtype, array.shape[first:], array.strides[first:])
        return array, self.item_axes, self.nbytes, runs

    def count(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[: len(shape) - self.item_axes])


def vector_layout(name: str, vector: Vector, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Layout:
    """For an array called `name` that is to be elements of a built-in type. A mismatch raises."""
    native = dtype.newbyteorder("=")
    if (vector.name, native.name) in (("float2", "complex64"), ("double2", "complex128")):
        return Layout(vector.name, vector.nbytes, 0)
    if native != vector.scalar:
        raise TypeError(f"{name} must be an array of {vector.scalar} for {vector.name}, got {dtype}")
    if vector.width == 1:
        return Layout(vector.name, vector.nbytes, 0)
    if shape[-1:] in ((vector.width,), (vector.padded_width,)):
        return Layout(vector.name, vector.nbytes, 1)
    if vector.width == 16 and shape[-2:] == (4, 4):
        return Layout(vector.name, vector.nbytes, 2)
    raise ValueError(f"{name} must have shape (..., {vector.width}) for {vector.name}, got shape {shape}")


def numeric_leaves(name: str, dtype: np.dtype[Any]) -> list[Leaf]:
    """The leaves of a structured dtype, if OpenCL has a type for each."""
    found = list(leaves(dtype))
    if not dtype.names or not found:
        raise TypeError(f"{name} must be a structured array, as from struct_dtype, got {dtype}")
    for leaf in found:
        if leaf.scalar.newbyteorder("=") not in SCALAR_NAMES or 0 in leaf.shape:
            raise TypeError(
                f"field {leaf.path[-1]!r} of {name} must hold integers or floats, got {leaf.scalar}"
            )
    return found


def _encode(runs: Iterable[Sequence[int]]) -> bytes:
    """vx_runs, with neighbours merged."""
    merged: list[list[int]] = []
    for host, device, size, count, swapped in runs:
        last = merged[-1] if merged else [0, 0, 0, 0, 0]
        span = last[2] * last[3]
        if (host, device, size, swapped) == (last[0] + span, last[1] + span, last[2], last[4]):
            last[3] += count
        else:
            merged.append([host, device, size, count, swapped])
    return b"".join(struct.pack("5q", *run) for run in merged)


@functools.lru_cache(maxsize=1024)
def _vector_runs(dtype: np.dtype[Any], shape: tuple[int, ...], strides: tuple[int, ...]) -> bytes:
    size = dtype.itemsize
    return _encode(
        (sum(map(int.__mul__, index, strides)), position * size, size, 1, not dtype.isnative)
        for position, index in enumerate(np.ndindex(shape))
    )


@functools.lru_cache(maxsize=256)
def _struct_runs(dtype: np.dtype[Any], offsets: tuple[int, ...]) -> bytes:
    return _encode(
        (leaf.offset, offset, leaf.scalar.itemsize, math.prod(leaf.shape), not leaf.scalar.isnative)
        for leaf, offset in zip(leaves(dtype), offsets, strict=True)
    )


def _repack(array: ArrayLike, columns: int, new_columns: int) -> NDArray[Any]:
    rows = _checks.real_array("array", array)
    native = rows.dtype.newbyteorder("=")
    if native not in SCALAR_NAMES:
        raise TypeError(f"array must hold integers or floats that OpenCL has, got {rows.dtype}")
    if rows.shape[-1:] != (columns,):
        raise ValueError(f"array must have shape (..., {columns}), got shape {rows.shape}")
    layout = Layout("", new_columns * native.itemsize, 1)
    return _core.pack_items(layout.packing(rows[..., :3])).view(native).reshape(*rows.shape[:-1], new_columns)


def pack3(array: ArrayLike) -> NDArray[Any]:
    """(..., 3) as OpenCL holds 3-vectors: a new, native, contiguous (..., 4) whose last column is 0."""
    return _repack(array, 3, 4)


def unpack3(array: ArrayLike) -> NDArray[Any]:
    """(..., 4) without its padding: a new, native, contiguous (..., 3)."""
    return _repack(array, 4, 3)
