"""Steps in spherical coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _core, _devices
from .._devices import DeviceLike
from ._rows import float_rows


def from_spherical(steps: ArrayLike, *, device: DeviceLike = None) -> NDArray[np.float32]:
    """Rows `(phi, theta, r)` as vectors `r * (sin theta cos phi, sin theta sin phi, cos theta)`."""
    rows = float_rows("steps", steps)
    return _core.move_spherical(_devices.indices(_devices.team(device)), None, rows, None).reshape(rows.shape)


def to_spherical(vectors: ArrayLike, *, device: DeviceLike = None) -> NDArray[np.float32]:
    """Vectors as rows `(phi, theta, r)`, with phi from -pi to pi and theta from 0 to pi."""
    rows = float_rows("vectors", vectors)
    return _core.to_spherical(_devices.indices(_devices.team(device)), rows).reshape(rows.shape)


def move_spherical(
    positions: ArrayLike,
    steps: ArrayLike,
    *,
    out: NDArray[np.float32] | None = None,
    device: DeviceLike = None,
) -> NDArray[np.float32]:
    """`positions + from_spherical(steps)` in float32. The two broadcast, and `out` may be `positions`."""
    start, rows = float_rows("positions", positions), float_rows("steps", steps)
    if start.shape != rows.shape:
        try:
            start, rows = np.broadcast_arrays(start, rows)
        except ValueError:
            raise ValueError(
                f"steps must have one row, or one for each of positions, got shapes {rows.shape} "
                f"and {start.shape}"
            ) from None
    team = _devices.indices(_devices.team(device))
    if out is None:
        return _core.move_spherical(team, start, rows, None).reshape(rows.shape)

    _check_out(out, rows.shape)
    # A team repeats a batch that fails, which needs the input intact.
    in_place = start is out and len(team) == 1
    overlaps = np.may_share_memory(out, rows) or (not in_place and np.may_share_memory(out, start))
    if out.flags.carray and out.dtype.isnative and not overlaps:
        _core.move_spherical(team, start, rows, np.asarray(out).reshape(-1, 3))
    else:
        out[...] = _core.move_spherical(team, start, rows, None).reshape(rows.shape)
    return out


def _check_out(out: Any, shape: tuple[int, ...]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.char != "f":
        came = f"an array of {out.dtype}" if isinstance(out, np.ndarray) else _checks.describe(out)
        raise TypeError(f"out must be a float32 array, got {came}")
    if out.shape != shape:
        raise ValueError(f"out must have shape {shape}, got shape {out.shape}")
    if not out.flags.writeable:
        raise ValueError("out must be writable, got a read-only array")
