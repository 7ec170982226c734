"""MRC and CCP4 maps, through mrcfile."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import lazy, space
from .stack import Request, Stack, library

_IMOD_STAMP = 1146047817


def _cell_directions(angles: Any) -> NDArray[np.float64]:
    """A crystal's axes as columns: a along x, and b in the xy plane."""
    if not all(0 < angle < 180 for angle in angles) or all(angle == 90 for angle in angles):
        return np.eye(3)
    cos_a, cos_b, cos_g = np.cos(np.radians(angles))
    sin_g = np.sqrt(1 - cos_g**2)
    lean = (cos_a - cos_b * cos_g) / sin_g
    return np.array([[1, cos_g, cos_b], [0, sin_g, lean], [0, 0, np.sqrt(max(1 - cos_b**2 - lean**2, 0))]])


def _affine(header: Any) -> NDArray[np.float64]:
    intervals = np.array([header.mx, header.my, header.mz])
    counts = np.where(intervals > 0, intervals, [header.nx, header.ny, header.nz])
    affine = space.grid(np.divide(header.cella.tolist(), counts), (), _cell_directions(header.cellb.tolist()))
    along = [int(header[name]) - 1 for name in ("mapc", "mapr", "maps")]
    if sorted(along) == [0, 1, 2]:
        affine = affine[:, [*along, 3]]
    origin = np.nan_to_num(header.origin.tolist())
    start = [header.nxstart, header.nystart, header.nzstart]  # Of the columns, rows and sections.
    affine[:3, 3] = origin if origin.any() else affine[:3, :3] @ start
    return affine


def read(path: Path, request: Request) -> Stack:
    mrcfile = library("mrcfile", "mrc")
    # Files older than the 2014 standard lack its marks, which are all that mrcfile warns of here.
    with (
        warnings.catch_warnings(action="ignore"),
        mrcfile.open(path, permissive=True, header_only=True) as file,
    ):
        header = file.header
    dtype, shape = mrcfile.utils.data_dtype_from_header(header), mrcfile.utils.data_shape_from_header(header)
    # IMOD's bytes are unsigned unless the first of its flags is set.
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, 152)
    if header.mode == 0 and stamp == _IMOD_STAMP and not flags & 1:
        dtype = np.uint8
    data = lazy.stored_array(
        path, shape, dtype, header.nbytes + int(header.nsymbt), lazy.compression_of(path)
    )
    return Stack(
        data, "tzyx"[-len(shape) :], _affine(header), units="Å" if any(header.cella.tolist()) else None
    )
