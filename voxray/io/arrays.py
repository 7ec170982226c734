"""Files of plain arrays: NumPy's, HDF5 and raw voxels."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from . import lazy, space
from .stack import Refusal, Request, Stack, ambiguous, library, name_axes


def choose_key(shapes: Mapping[str, tuple[int, ...]], key: str | None) -> str:
    """Tables and lists beside one volume need no choice."""
    if key is not None and key.strip("/") in shapes:
        return key.strip("/")
    images = [name for name, shape in shapes.items() if len(shape) > 2]
    images = images or [name for name, shape in shapes.items() if len(shape) == 2]
    if not images:
        raise Refusal("it holds no array of two or more dimensions")
    if key is None and len(images) == 1:
        return images[0]
    raise ambiguous("key", "arrays", key, [f"{name!r} {shapes[name]}" for name in images])


def read_npy(path: Path, request: Request) -> Stack:
    data = np.lib.format.open_memmap(path, "r")
    return Stack(data, name_axes(data.shape, request))


def read_npz(path: Path, request: Request) -> Stack:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        assert archive.zip
        shapes = {}
        for name in archive.files:
            with archive.zip.open(f"{name}.npy") as member:
                is_first_version = np.lib.format.read_magic(member) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0
                    if is_first_version
                    else np.lib.format.read_array_header_2_0
                )
                shapes[name] = header(member)[0]
        data = archive[choose_key(shapes, request.key)]
    return Stack(data, name_axes(data.shape, request))


def read_raw(path: Path, request: Request) -> Stack:
    held = path.stat().st_size
    if request.shape is None or request.dtype is None:
        raise Refusal(f"its {held:,} bytes are raw voxels, which need shape=(z, y, x) and dtype=")
    shape, dtype, offset = request.shape, request.dtype, request.offset or 0
    size, compression = math.prod(shape) * dtype.itemsize, lazy.compression_of(path)
    if compression is None and size != held - offset:
        raise Refusal(
            f"shape {shape} of {dtype} takes {size:,} bytes, but it holds {held - offset:,}"
            f"{' after the offset' if offset else ' (offset= skips a header)'}"
        )
    return Stack(lazy.stored_array(path, shape, dtype, offset, compression), name_axes(shape, request))


def check_raw_options(shape: Any, dtype: Any, offset: Any) -> tuple[Any, Any, Any]:
    if shape is not None:
        if np.ndim(shape) != 1:
            raise TypeError(f"shape must be (z, y, x), got {_checks.describe(shape)}")
        shape = tuple(_checks.integer("shape", length, low=1) for length in shape)
    try:
        dtype = None if dtype is None else np.dtype(dtype)
    except TypeError:
        raise TypeError(f'dtype must be a NumPy type such as "uint16" or ">f4", got {dtype!r}') from None
    return shape, dtype, None if offset is None else _checks.integer("offset", offset, low=0)


def _hdf5_axes(dataset: Any) -> str:
    if "axistags" in dataset.attrs:  # From ilastik.
        return "".join(axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"])
    return axes_from_names([dimension.label for dimension in dataset.dims])


def axes_from_names(names: Any) -> str:
    """Empty unless every name is known."""
    letters = [{"time": "t", "channel": "c"}.get(name, name) for name in map(str.lower, map(str, names))]
    return "".join(letters) if set(letters) <= set("tczyx") else ""


def read_hdf5(path: Path, request: Request) -> Stack:
    h5py = library("h5py", "hdf5")
    file = h5py.File(path, "r")  # It closes with the last of its datasets.
    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and item.dtype.kind in "biuf":
            shapes[name] = item.shape

    if request.key and request.key in file:  # It may be a link, which a visit passes over.
        note(request.key.strip("/"), file[request.key])
    if not shapes:
        file.visititems(note)
    data = dataset = file[choose_key(shapes, request.key)]
    if dataset.chunks is None and not dataset.external and (offset := dataset.id.get_offset()) is not None:
        is_plain = (
            dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype) and dataset.id.get_storage_size()
        )
        data = (
            lazy.stored_array(Path(dataset.file.filename), dataset.shape, dataset.dtype, offset)
            if is_plain
            else data
        )

    attributes = dataset.attrs
    stack = Stack(data, name_axes(dataset.shape, request, _hdf5_axes(dataset)))
    if "element_size_um" in attributes:  # From Fiji and ilastik, as z, y, x.
        stack.affine, stack.units = space.grid(attributes["element_size_um"][::-1]), "µm"
    slope, intercept = (
        np.ravel(attributes.get(*pair))[0] for pair in (("scale_factor", 1), ("add_offset", 0))
    )
    stack.rescale = float(slope), float(intercept)
    return stack
