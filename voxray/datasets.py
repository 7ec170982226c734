"""Sample volumes, made on the spot with no download. Each is the same every time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks
from ._devices import DeviceLike
from ._volume import Labels, Volume

__all__ = ["HEAD_LABELS", "cells", "head", "head_labels", "waves"]

Field = NDArray[np.float32]

HEAD_LABELS = {1: "soft tissue", 2: "bone", 3: "brain", 4: "ventricles", 5: "eyes", 6: "teeth"}
_HEAD_MM = 250.0
_HOUNSFIELD = {1: 30.0, 2: 950.0, 3: 42.0, 4: 5.0, 5: 15.0, 6: 1800.0}


def _grid(size: int, extent: float) -> tuple[Field, ...]:
    """Open x, y and z coordinates for an array `[z, y, x]` centred on 0."""
    size = _checks.integer("size", size, low=4, high=1024)
    axis = ((np.arange(size) + 0.5) / size - 0.5).astype(np.float32) * np.float32(extent)
    return axis[None, None, :], axis[None, :, None], axis[:, None, None]


def _blend(a: Field, b: Field, width: float) -> Field:
    """The union of two signed distances, with a fillet."""
    overlap = np.maximum(width - np.abs(a - b), 0)
    return np.asarray(np.minimum(a, b) - overlap * overlap / (4 * width), np.float32)


def _head_parts(size: int) -> dict[int, Field]:
    """About the signed distance, in millimetres, to each tissue. Later ones lie on top of earlier ones."""
    signed_x, y, z = _grid(size, _HEAD_MM)
    x = np.abs(signed_x)

    def egg(centre: tuple[float, ...], radii: tuple[float, ...]) -> Field:
        squares = [
            ((axis - middle) / radius) ** 2
            for axis, middle, radius in zip((x, y, z), centre, radii, strict=True)
        ]
        return np.asarray((np.sqrt(squares[0] + squares[1] + squares[2]) - 1) * min(radii), np.float32)

    def cut(solid: Field, hole: Field, width: float) -> Field:
        return -_blend(-solid, hole, width)

    cranium, cavity = egg((0, -6, 36), (69, 88, 70)), egg((0, -6, 39), (62, 80, 60))
    face = _blend(egg((0, 50, -16), (36, 34, 40)), egg((43, 46, -6), (16, 26, 11)), 10)
    arch = np.sqrt((x / 29) ** 2 + ((y - 50) / 34) ** 2)
    jaw = cut(egg((0, 34, -62), (47, 52, 26)), egg((0, 20, -58), (37, 54, 44)), 5)
    jaw = _blend(jaw, egg((45, 12, -38), (6, 15, 34)), 8)
    skull = cut(_blend(cranium, face, 14), cavity, 2)
    skull = cut(cut(skull, egg((29, 73, 15), (18, 26, 16)), 6), egg((0, 82, -12), (10, 24, 17)), 4)
    skull = cut(np.minimum(skull, jaw), egg((0, 56, -48), (44, 50, 10)), 3)
    spine = np.hypot(x, y + 18 + 0.1 * z) - 13 - 3 * np.cos(z / 2.9)
    bone = np.minimum(skull, np.maximum(np.maximum(spine, z + 28), 5 - np.hypot(x, y + 20 + 0.1 * z)))
    gaps = 2.2 * np.cos(np.arctan2(x / 29, (y - 50) / 34) * 19) ** 8
    teeth = np.maximum(np.hypot((arch - 0.93) * 30, (np.abs(z + 48) - 6) * 0.7) - 4.2 + gaps, 42 - y)

    skin = _blend(
        _blend(cranium - 6, egg((0, 38, -32), (58, 56, 64)), 24), egg((0, 92, -6), (11, 17, 22)), 10
    )
    skin = _blend(
        _blend(skin, egg((76, -6, 2), (6, 13, 24)), 5), np.maximum(np.hypot(x, y + 8) - 47, z + 20), 16
    )
    folds = np.sin(signed_x / 4.3 + 2 * np.sin(y / 9)) + np.sin(y / 4.7 + 2 * np.sin(z / 8))
    folds = folds + np.sin(z / 4.1 + 2 * np.sin(signed_x / 10))
    brain = np.maximum(cavity + 3 + 4 * np.exp(-2.5 * folds**2), 1.2 - x - np.maximum(40 - z, 0))
    return {
        1: skin,
        2: bone,
        3: brain,
        4: egg((11, -8, 42), (7, 30, 9)),
        5: egg((29, 68, 15), (12, 12, 12)),
        6: teeth,
    }


def _head_affine(size: int) -> NDArray[np.float64]:
    step, corner = _HEAD_MM / size, _HEAD_MM * (0.5 / size - 0.5)
    return np.array([[0, 0, step, corner], [0, step, 0, corner], [step, 0, 0, corner], [0, 0, 0, 1]])


def head(size: int = 160, *, device: DeviceLike = None) -> Volume:
    """A CT phantom of a head, in Hounsfield units and RAS+ millimetres, `size` voxels a side."""
    parts = _head_parts(size)
    values = np.full((size,) * 3, -1000, np.float32)
    for label, distance in parts.items():
        share = np.clip(0.5 - distance * np.float32(size / _HEAD_MM / 2), 0, 1)  # Edges are two voxels wide.
        values += share * (np.float32(_HOUNSFIELD[label]) - values)
    return Volume(
        values.round().astype(np.int16), affine=_head_affine(size), device=device, units="mm", name="head"
    )


def head_labels(size: int = 160, **options: Any) -> Labels:
    """The tissues of `head`, numbered as in `HEAD_LABELS`. The options are those of `Labels`."""
    parts = _head_parts(size)
    labels = np.zeros((size,) * 3, np.uint8)
    for label, distance in parts.items():
        labels[distance < 0] = label
    return Labels(labels, affine=_head_affine(size), **options)


def waves(size: int = 128, *, device: DeviceLike = None) -> Volume:
    """A smooth float32 field from 0 to 1 that fills its box, as a simulation gives."""
    x, y, z = (axis + 0.5 for axis in _grid(size, size / max(size - 1, 1)))
    field = np.sin(19 * x + 5 * np.cos(11 * y)) * np.cos(17 * z + 3 * np.sin(13 * x)) + np.sin(
        23 * y * z + 7 * x
    )
    return Volume(0.5 + field / 4, device=device, name="waves")


def cells(size: int = 128, *, device: DeviceLike = None) -> list[Volume]:
    """Two noisy 16-bit fluorescence channels, nuclei and membranes, in micrometres with thick slices."""
    x, y, z = _grid(size, 60.0)
    z = z[size // 4 : size - size // 4 : 2]
    random = np.random.default_rng(7)
    nuclei = membranes = np.zeros(np.broadcast_shapes(x.shape, y.shape, z.shape), np.float32)
    for row, column in np.ndindex(3, 3):
        centre = np.array([column - 1, row - 1, 0]) * 18.5 + random.uniform(-2.5, 2.5, 3) * (1, 1, 1.8)
        stretch = random.uniform(0.85, 1.15, 3)
        x2, y2, z2 = (((axis - c) * s) ** 2 for axis, c, s in zip((x, y, z), centre, stretch, strict=True))
        radius = np.sqrt(x2 + y2 + z2)
        nuclei = nuclei + 0.5 - 0.5 * np.tanh(2 * (radius - 4.2))
        membranes = membranes + np.exp(-(((radius - 8.2) / 0.7) ** 2))
    step = 60.0 / size
    counts = {"nuclei": random.poisson(20 + 300 * nuclei), "membranes": random.poisson(20 + 120 * membranes)}
    options: dict[str, Any] = {"spacing": (2 * step, step, step), "device": device, "units": "µm"}
    return [Volume(values.astype(np.uint16), name=name, **options) for name, values in counts.items()]
