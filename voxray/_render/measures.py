"""Numbers along rays: `project`, `radiograph`, `depth` and `pick`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._camera import CameraLike, Size
from .._devices import DeviceLike
from .._mesh import Mesh
from .._volume import Labels
from . import frame
from .frame import Output
from .pictures import check_isovalue
from .progress import Progress
from .scene import Scene, TransferLike, as_volume

_AIR_HU = -1000.0


def project(
    volume: Any,
    mode: str,
    *,
    camera: CameraLike = None,
    size: Size | None = None,
    interpolation: str = "linear",
    clip: Any = (),
    device: DeviceLike = None,
    progress: Progress = None,
) -> NDArray[np.floating[Any]]:
    """The "max", "min", "mean" or "sum" along each ray, as `(height, width)` in the data's units.

    A sum is the line integral in world length, and 0 off the volume; the others are NaN there. The result is
    float32, or float64 for 64-bit data.
    """
    mode = _checks.choice("mode", mode, ("max", "min", "mean", "sum"))
    scene = Scene(as_volume(volume, device, "volume"), None, None)
    camera, size = frame.aim(scene, camera, size)
    description = scene.describe(None, interpolation=interpolation, clip=clip)
    contents = scene.entries[0].volume._contents

    def widen(raw: NDArray[np.float32]) -> NDArray[np.float64]:
        code = contents.coding
        values = np.multiply(raw[..., 0], code.scale, dtype=np.float64)
        if code.offset:
            values += (
                np.multiply(raw[..., 1], code.offset, dtype=np.float64) if mode == "sum" else code.offset
            )
        return np.asarray(values)

    is_wide = contents.dtype.itemsize > 4
    output, convert = (Output.RAW_PROJECTION, widen) if is_wide else (Output.PROJECTION, np.asarray)
    result: NDArray[Any] = frame.draw(
        description, camera._view(size), size, mode, output, progress=progress, convert=convert
    )
    return result


def radiograph(
    ct: Any,
    *,
    camera: CameraLike = None,
    size: Size | None = None,
    mu_water: float = 0.02,
    clip: Any = (),
    device: DeviceLike = None,
    progress: Progress = None,
) -> NDArray[np.float32]:
    """The line integral of `mu_water * max(0, 1 + HU / 1000)` per mm. A detector sees `exp(-result)`."""
    mu_water = _checks.number("mu_water", mu_water, positive=True)
    scene = Scene(as_volume(ct, device, "ct"), None, None)
    camera, size = frame.aim(scene, camera, size)
    terms = (_AIR_HU, mu_water / -_AIR_HU, mu_water)
    description, view = scene.describe(None, clip=clip), camera._view(size)
    result: NDArray[np.float32] = frame.draw(
        description, view, size, "sum", Output.PROJECTION, floor_gain_bias=terms, progress=progress
    )
    return result


def _describe_depth(
    scene: Scene, mode: str, isovalue: float | None, opacity: float, **options: Any
) -> tuple[Any, ...]:
    mode = _checks.choice("mode", mode, ("composite", "iso"))
    _checks.number("opacity", opacity, positive=True, high=1)
    if mode == "iso":
        scene.put_labels_last()
    return scene.describe(mode, isovalue=check_isovalue(isovalue, mode), **options)


def depth(
    scene: Any,
    tf: TransferLike = None,
    *,
    camera: CameraLike = None,
    size: Size | None = None,
    opacity: float = 0.5,
    mode: str = "composite",
    isovalue: float | None = None,
    interpolation: str = "linear",
    step: float | None = None,
    clip: Any = (),
    device: DeviceLike = None,
    progress: Progress = None,
) -> NDArray[np.float32]:
    """The distance along each ray at which it reaches `opacity`, or `inf`, as `(height, width)` float32."""
    layers = Scene(scene, tf, device)
    camera, size = frame.aim(layers, camera, size)
    description = _describe_depth(
        layers, mode, isovalue, opacity, interpolation=interpolation, step=step, clip=clip
    )
    result: NDArray[np.float32] = frame.draw(
        description, camera._view(size), size, mode, Output.DEPTH, opacity=opacity, progress=progress
    )
    return result


@dataclass(frozen=True, eq=False)
class Pick:
    """What is seen at a pixel. Fields that do not apply to the layer are None."""

    layer: Any  # The item of the scene, as it was given.
    point: NDArray[np.float64]
    distance: float
    index: tuple[int, ...] | None = None  # Of the nearest voxel, in the array's own axis order.
    value: Any = None  # That voxel's value or label.
    face: int | None = None  # Of a mesh, or the number of a particle.
    instance: int | None = None


def pick(
    scene: Any,
    tf: TransferLike = None,
    *,
    camera: CameraLike = None,
    size: Size | None = None,
    pixel: tuple[float, float],
    opacity: float = 0.5,
    mode: str = "composite",
    isovalue: float | None = None,
    interpolation: str = "linear",
    step: float | None = None,
    clip: Any = (),
    device: DeviceLike = None,
) -> Pick | None:
    """What lies where the ray of `pixel`, as `(column, row)`, reaches `opacity`; None if it never does."""
    layers = Scene(scene, tf, device)
    camera, size = frame.aim(layers, camera, size)
    column, row = _checks.finite_array("pixel", pixel, (2,)).tolist()
    if not (-0.5 <= column <= size[0] - 0.5 and -0.5 <= row <= size[1] - 0.5):
        raise ValueError(f"pixel must be (column, row) within size {size}, got {(column, row)}")
    view = camera._view(size).copy()
    view[0:4:3] += column * view[1:5:3] + row * view[2:6:3]
    description = _describe_depth(
        layers, mode, isovalue, opacity, interpolation=interpolation, step=step, clip=clip
    )
    hit = frame.draw(description, view, (1, 1), mode, Output.HITS, opacity=opacity)[0, 0]
    if not math.isfinite(hit[0]):
        return None

    direction = view[3] / math.hypot(*view[3].tolist())
    point = view[0] + float(hit[0]) * direction
    layer, face, instance = hit.view(np.int32)[1:].tolist()
    if layer >= len(layers.entries):
        surface = layers.surfaces[layer - len(layers.entries)]
        has_instances = isinstance(surface, Mesh) and surface.instances is not None
        return Pick(surface, point, float(hit[0]), face=face, instance=instance if has_instances else None)
    entry = layers.entries[layer]
    volume = entry.volume
    # A hit on a voxel's face belongs to the voxel behind it.
    position = (volume._to_index @ (*(point + 1e-3 * volume._voxel_length * direction).tolist(), 1)).tolist()
    if isinstance(entry.item, Labels) and entry.item.smooth and interpolation != "nearest":
        index, value = entry.item._voxel_shown(position)
    else:
        index = [
            min(max(math.floor(at + 0.5), 0), n - 1) for at, n in zip(position, volume.shape, strict=True)
        ]
        held = volume._contents.boxes(np.array([index], np.int32), (1, 1, 1)).ravel()
        value = (entry.item._labels_of(held) if isinstance(entry.item, Labels) else held).item()
    return Pick(entry.item, point, float(hit[0]), tuple(index), value)
