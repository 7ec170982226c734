"""Cameras in motion: turns about an axis, and paths through key cameras."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._camera import Camera

Array = NDArray[np.float64]


def rotation(axis: ArrayLike, angle: float) -> Array:
    """Anticlockwise by `angle` radians, seen from the tip of the unit vector `axis`."""
    cross = np.cross(np.eye(3), np.asarray(axis, np.float64))
    return np.asarray(np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross)


def turned(camera: Camera, matrix: Array) -> Camera:
    """The camera swung about its target."""
    eye = camera.target + matrix @ (camera.eye - camera.target)
    result = Camera(eye, camera.target, matrix @ camera.up, fov=camera.fov, height=camera.height)
    if camera._calibration:
        result._calibration = camera._calibration[0], matrix @ camera._calibration[1]
    return result


def upright_axis(camera: Camera) -> Array:
    """The world's axis that stands upright in the picture, or else the picture's own up."""
    for axis in np.eye(3)[::-1]:
        if abs(axis @ camera.right) < 1e-6 < axis @ camera.up:
            return np.asarray(axis)
    return camera.up


def _axis_and_angle(matrix: Array) -> tuple[Array, float]:
    axis = np.linalg.svd(matrix - np.eye(3))[2][-1]
    sine = axis @ (matrix - matrix.T)[(2, 0, 1), (1, 2, 0)] / 2
    return axis, math.atan2(sine, (np.trace(matrix) - 1) / 2)


def between(first: Camera, second: Camera, share: float) -> Camera:
    """Swings around the target by the shortest turn, so that the path never cuts through the scene."""

    def scaled(a: float, b: float) -> float:
        return float(a ** (1 - share) * b**share)

    axis, angle = _axis_and_angle(second.view_matrix[:3, :3].T @ first.view_matrix[:3, :3])
    turn = rotation(axis, angle * share)
    target = first.target + share * (second.target - first.target)
    distance = scaled(math.dist(first.eye, first.target), math.dist(second.eye, second.target))
    return Camera(
        target - distance * turn @ first.forward,
        target,
        turn @ first.up,
        fov=scaled(first.fov, second.fov),
        height=scaled(first.height, second.height) if first.height and second.height else None,
    )


def check_keys(keys: Sequence[Camera]) -> None:
    if len({key.height is None for key in keys}) > 1:
        raise ValueError(
            "key cameras must be all perspective or all orthographic (as named views are), got both"
        )
    if any(key.size for key in keys):
        raise ValueError("calibrated cameras are not interpolated; give one in cameras for each frame")


def along(keys: Sequence[Camera], share: float) -> Camera:
    """From the first key at 0 to the last at 1, with the same time between each two."""
    index, rest = divmod(share * (len(keys) - 1), 1)
    return between(keys[int(index)], keys[int(index) + 1], rest) if rest else keys[int(index)]
