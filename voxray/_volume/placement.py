"""Where a grid of voxels lies in the world."""

from __future__ import annotations

import functools
import itertools

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .source import Triple

UNIT_AFFINE = np.array([[0.0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
UNIT_AFFINE.flags.writeable = False


def determinant(rows: list[list[float]]) -> float:
    """Of the first three rows and columns. Plain Python is quicker at this size than NumPy."""
    (a, b, c, *_), (d, e, f, *_), (g, h, i, *_), *_ = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def place(spacing: ArrayLike | None, affine: ArrayLike | None) -> NDArray[np.float64]:
    """The read-only affine that `spacing=` or `affine=` means."""
    if affine is not None and spacing is not None:
        raise ValueError("give spacing or affine, not both: an affine already holds the spacing")
    if affine is not None:
        matrix = _checks.finite_array("affine", affine, (4, 4))
        *rows, last = matrix.tolist()
        if max(map(abs, (*last[:3], last[3] - 1))) > 1e-9:
            raise ValueError(f"affine must have (0, 0, 0, 1) as its last row, got {last}")
        axes = [[part / (max(map(abs, axis)) or 1) for part in axis] for axis in zip(*rows, strict=True)]
        if abs(determinant(axes)) < 1e-9:
            raise ValueError(f"affine must be invertible, got {matrix[:3, :3].tolist()}")
        return matrix
    if spacing is None:
        return UNIT_AFFINE
    steps = _checks.real_array("spacing", spacing)
    steps = _checks.finite_array("spacing", np.repeat(steps, 3) if steps.ndim == 0 else steps, (3,))
    if steps.min() <= 0:
        raise ValueError(f"spacing must be above 0 (an affine can mirror an axis), got {steps.tolist()}")
    matrix = np.asarray(UNIT_AFFINE * (*steps, 1), np.float64)
    matrix.flags.writeable = False
    return matrix


@functools.lru_cache(maxsize=16)
def _index_corners(shape: Triple) -> NDArray[np.float64]:
    return np.array(list(itertools.product(*((-0.5, length - 0.5) for length in shape))))


def box_corners(shape: Triple, affine: NDArray[np.float64]) -> NDArray[np.float64]:
    """The eight world corners of a grid of voxels."""
    return np.asarray(_index_corners(shape) @ affine[:3, :3].T + affine[:3, 3], np.float64)
