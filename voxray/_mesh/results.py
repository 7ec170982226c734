"""What a mesh's queries give."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Hits(NamedTuple):
    """The first crossing of each ray, in the rays' shape."""

    t: NDArray[np.float32]
    """The point is `origin + t * direction`; `inf` for a miss."""
    face: NDArray[np.int32]
    """-1 for a miss."""
    uv: NDArray[np.float32]
    """The point is `(1 - u - v) * a + u * b + v * c` of the face's corners; zeros for a miss."""
    normal: NDArray[np.float32]
    """The face's unit normal, on the side where its corners run anticlockwise; zeros for a miss."""
    instance: NDArray[np.int32]
    """0 on a mesh without instances; -1 for a miss."""


class Crossings(NamedTuple):
    """Every crossing of every ray, with the fields of `Hits`, sorted by ray and then by `t`."""

    t: NDArray[np.float32]
    face: NDArray[np.int32]
    uv: NDArray[np.float32]
    normal: NDArray[np.float32]
    instance: NDArray[np.int32]
    offsets: NDArray[np.int64]
    """Ray `i`, counted in C order, has rows `offsets[i]` up to `offsets[i + 1]`."""

    @property
    def ray(self) -> NDArray[np.intp]:
        """The number of the ray that each crossing belongs to."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


class ClosestPoints(NamedTuple):
    """The nearest point of the surface to each point, in the points' shape."""

    point: NDArray[np.float64]
    """NaN where there is none."""
    distance: NDArray[np.float32]
    """`inf` where there is none."""
    face: NDArray[np.int32]
    instance: NDArray[np.int32]
