"""Lets an array that lives in a file be pickled as the way to open it again."""

from __future__ import annotations

import functools
import mmap
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Recipe = Callable[[], Any]


class Reference:
    """Slices like `data`, and pickles as `recipe`, which opens it again when it is first sliced."""

    def __init__(self, data: Any, recipe: Recipe) -> None:
        self.data, self._recipe = data, recipe
        self.shape, self.dtype, self.ndim = tuple(data.shape), data.dtype, len(data.shape)
        self.strides, self.chunks = getattr(data, "strides", None), getattr(data, "chunks", None)

    def open(self) -> Any:
        if self.data is None:
            data = self._recipe()
            if (tuple(data.shape), data.dtype) != (self.shape, self.dtype):
                raise ValueError(
                    f"the volume's file has changed: it held {self.shape} {self.dtype}, "
                    f"and now holds {tuple(data.shape)} {data.dtype}"
                )
            self.data = data
        return self.data

    def __getitem__(self, index: tuple[slice, ...]) -> Any:
        return self.open()[index]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"data": None}


def _map(path: str, offset: int, **layout: Any) -> NDArray[Any]:
    return np.ndarray(buffer=np.memmap(path, np.uint8, "r"), offset=offset, **layout)


def _mapped_recipe(array: NDArray[Any]) -> Recipe | None:
    whole: Any = array
    while isinstance(whole, np.ndarray) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    # A copy-on-write map may hold changes that its file lacks.
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not os.path.isfile(whole.filename or ""):
        return None
    whole.flush()
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    layout = {"shape": array.shape, "dtype": array.dtype, "strides": array.strides}
    return functools.partial(_map, str(whole.filename), offset, **layout)


def _open_hdf5(path: str, name: str) -> Any:
    import h5py  # type: ignore[import-untyped]

    # The process that pickled it may have it open for writing, which locks it.
    try:
        return h5py.File(path, "r")[name]
    except BlockingIOError:
        return h5py.File(path, "r", locking=False)[name]


def _hdf5_recipe(dataset: Any) -> Recipe | None:
    file = dataset.file
    if (
        file.driver not in ("sec2", "windows", "stdio")
        or not dataset.name
        or not os.path.isfile(file.filename)
    ):
        return None
    if file.mode != "r":
        file.flush()
    return functools.partial(_open_hdf5, os.path.abspath(file.filename), dataset.name)


def _is_hdf5(data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get("h5py"), "Dataset", ()))


def recipe_of(data: Any) -> Recipe | None:
    return (
        _mapped_recipe(data)
        if isinstance(data, np.ndarray)
        else _hdf5_recipe(data)
        if _is_hdf5(data)
        else None
    )


def portable(data: Any) -> Any:
    """What to pickle for `data`. Zarr and Dask arrays already pickle without their voxels."""
    if recipe := recipe_of(data):
        return Reference(data, recipe)
    return data[()] if _is_hdf5(data) else data


def arrived(data: Any) -> Any:
    """Opens a reference now, and drops it where the array can tell its own file."""
    return data.open() if isinstance(data, Reference) and recipe_of(data.open()) else data
