"""Arrays that stay on the device between launches."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _checks, _core, _devices
from .._devices import Device, DeviceLike
from ._packing import Layout, numeric_leaves, vector_layout
from ._types import SCALAR_NAMES, struct_dtype, vector_named


class Buffer:
    """A copy of `array` on the device. `np.asarray(buffer)` reads it back, with the array's shape.

    It has the layout of `ctype`, an OpenCL name such as "float3" or a `struct_dtype`; or else that of the
    first kernel parameter that it is given to.
    """

    __module__ = "voxray"

    def __init__(self, array: ArrayLike, ctype: Any = None, *, device: DeviceLike = None) -> None:
        self._device = _devices.one_device(device)
        self._lock = threading.Lock()
        self._layout: Layout | None = None
        self._handle: _core.Handle | None = None
        # (handle, elements) for the signature of each parameter that it is known to suit. The core reads it.
        self._suits: dict[str, tuple[_core.Handle | None, int]] = {}

        vector = vector_named(ctype) if isinstance(ctype, str) else None
        values = as_array("array", array, vector.scalar if vector else None)
        self._shape, self._dtype = values.shape, values.dtype.newbyteorder("=")
        if vector:
            self._upload(vector_layout("array", vector, values.dtype, values.shape), values)
        elif ctype is not None:
            self._upload(_struct_layout(ctype, values.dtype), values)
        else:
            _check_elements(self._dtype)
            if values.nbytes > self._device.max_allocation:
                raise MemoryError(
                    f"array takes {values.nbytes} bytes, and {self._device.name} allows at most "
                    f"{self._device.max_allocation} in one piece"
                )
            self._waiting: NDArray[Any] = values.astype(self._dtype, order="C")

    def _upload(self, layout: Layout, values: NDArray[Any]) -> None:
        self._handle = _core.upload_items(self._device._index, layout.packing(values))
        self._layout = layout

    def _bind(self, name: str, layout: Layout, device: Device) -> None:
        """Settles the layout, or checks that it is this one."""
        if device is not self._device:
            raise ValueError(
                f"{name} must be a Buffer on the program's device, {device}, got one on {self._device}"
            )
        with self._lock:
            if self._layout is None:
                self._upload(layout, self._waiting)
                del self._waiting
            elif self._layout[1:] != layout[1:] or not (
                layout.field_offsets or self._layout.name == layout.name
            ):
                raise TypeError(
                    f"{name} must be laid out as {layout.name}, got a Buffer of {self._layout.name}"
                )

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def device(self) -> Device:
        return self._device

    @property
    def ctype(self) -> str | None:
        """The element type's name, or None until it is settled."""
        return self._layout.name if self._layout else None

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a Buffer of shape () has no length")
        return int(self._shape[0])

    def __repr__(self) -> str:
        return f"<Buffer of {self.ctype or self._dtype}, shape {self._shape}, on {self._device.name!r}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Buffer is on the device, and cannot be read without a copy")
        with self._lock:
            if self._layout is None or self._handle is None:
                return np.array(self._waiting, dtype)
        values = np.zeros(self._shape, self._dtype)
        _core.read_items(self._handle, self._layout.packing(values))
        return np.asarray(values, dtype)

    def update(self, array: ArrayLike) -> None:
        """Replaces the contents with those of an array of the same shape and dtype."""
        values = as_array("array", array, self._dtype)
        if values.dtype.newbyteorder("=") != self._dtype:
            raise TypeError(f"array must have the Buffer's dtype, {self._dtype}, got {values.dtype}")
        if values.shape != self._shape:
            raise ValueError(f"array must have the Buffer's shape, {self._shape}, got shape {values.shape}")
        with self._lock:
            if self._layout is None or self._handle is None:
                self._waiting[...] = values
            else:
                _core.write_items(self._handle, self._layout.packing(values))

    def wait(self) -> None:
        """Returns when the launches made so far on this device have finished. Reading waits by itself."""
        _core.finish_device(self._device._index)


def as_array(name: str, value: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """An array keeps its dtype. Plain numbers have none, so they take `dtype` if their values fit it."""
    if dtype is None or dtype.kind not in "iuf" or not isinstance(value, list | tuple):
        return np.asarray(value)
    return convert(name, value, dtype)


def convert(name: str, value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Real numbers as `dtype`. Floats may be rounded; nothing else is changed."""
    numbers = _checks.real_array(name, value)
    if dtype.kind != "f" and numbers.dtype.kind == "f" and numbers.size:
        numbers = np.array(value, object)  # Large integers beside small ones were taken for floats.
        if not all(isinstance(number, int | np.integer) for number in numbers.flat):
            raise TypeError(f"{name} must hold integers, got {_checks.describe(value)}")
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            fits = np.array_equal(np.isinf(numbers.astype(dtype)), np.isinf(numbers))
    else:
        limits = np.iinfo(dtype)
        fits = not numbers.size or limits.min <= int(numbers.min()) <= int(numbers.max()) <= limits.max
    if not fits:
        raise ValueError(f"{name} must be within the range of {dtype}, got {_checks.describe(value)}")
    return numbers.astype(dtype)


def _check_elements(dtype: np.dtype[Any]) -> None:
    if dtype.names:
        numeric_leaves("array", dtype)
    elif dtype not in SCALAR_NAMES and dtype.name not in ("complex64", "complex128"):
        raise TypeError(f"array must hold integers, floats or structs of them, got {dtype}")


def _struct_layout(ctype: object, dtype: np.dtype[Any]) -> Layout:
    wanted = struct_dtype(ctype) if isinstance(ctype, list) else ctype
    if not isinstance(wanted, np.dtype) or not wanted.names:
        error = ValueError if isinstance(ctype, str) else TypeError
        raise error(f"ctype must be an OpenCL type such as 'float3', or a struct_dtype, got {ctype!r}")
    places, fields = (
        {
            (leaf.path, leaf.scalar.newbyteorder("="), leaf.shape): leaf.offset
            for leaf in numeric_leaves(name, kind)
        }
        for name, kind in (("ctype", wanted), ("array", dtype))
    )
    if places.keys() != fields.keys():
        raise TypeError(f"array must have the fields of ctype, {wanted}, got {dtype}")
    name = f"struct {{{', '.join(wanted.names)}}}"
    return Layout(name, wanted.itemsize, 0, tuple(places[field] for field in fields))
