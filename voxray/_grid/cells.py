"""A regular grid over a box, as `voxelize` and `density` take it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._volume.source import MAX_SIDE


class Cells(NamedTuple):
    """`shape` is (z, y, x), and the others are (x, y, z)."""

    shape: tuple[int, int, int]
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @property
    def step(self) -> NDArray[np.float64]:
        return (self.high - self.low) / self.shape[::-1]

    @property
    def first_centre(self) -> NDArray[np.float64]:
        return self.low + self.step / 2

    @property
    def affine(self) -> NDArray[np.float64]:
        affine = np.eye(4)
        affine[:3] = np.column_stack([np.diag(self.step)[:, ::-1], self.first_centre])
        return affine


def cells(shape: object, bounds: object, reach: float) -> Cells:
    """No corner may lie beyond `reach` on any axis."""
    sides = np.asarray(shape, object)
    if sides.shape not in ((), (3,)):
        raise ValueError(f"shape must be (z, y, x) or one number, got {_checks.describe(shape)}")
    nz, ny, nx = (_checks.integer("shape", side, low=1, high=MAX_SIDE) for side in np.broadcast_to(sides, 3))
    low, high = corners = _checks.finite_array("bounds", bounds, (2, 3))
    if not (low < high).all() or abs(corners).max() > reach:
        raise ValueError(
            f"bounds must be a low and a higher corner, within {reach:.2g} of the origin, "
            f"got {corners.tolist()}"
        )
    return Cells((nz, ny, nx), low, high)
