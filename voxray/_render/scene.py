"""Turns what users pass as a scene into the core's description of it."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _core, _devices
from .._camera import Camera, unit_vector
from .._devices import DeviceLike, Team
from .._lighting import Lighting
from .._mesh import Mesh
from .._points import Particles
from .._transfer import TransferFunction, presets
from .._transfer.auto import look_of
from .._volume import Labels, Volume, foreign
from .._volume.placement import box_corners, place
from .._volume.source import Source

TransferLike: TypeAlias = TransferFunction | str | None
Surface: TypeAlias = Mesh | Particles
_PLACED = Volume | Surface  # They already have their devices.

MAX_LAYERS = 32
MAX_CLIP_PLANES = 12
# A volume's diagonal over its voxels' shortest side. Distances along a ray are float32, which tells tenths
# of a voxel apart at the first ratio, as numbers need, and hardly whole ones at the second.
MAX_SLENDERNESS_FOR_NUMBERS, MAX_SLENDERNESS = 2**20, 2**24
SHORTEST_STEP = 1e-3
# The core's VX_MODE_* and interpolations, by position.
MODES = ("composite", "max", "min", "mean", "sum", "iso", "slice")
INTERPOLATIONS = ("linear", "nearest", "cubic")
_NEAREST, _SMOOTH_LABELS = 1, 3
_CUBE = np.indices((2, 2, 2), np.float64).reshape(3, 8).T
# Green and magenta come first, since most colour-blind readers can tell them apart.
_CHANNEL_COLORS = (
    (0, 1, 0),
    (1, 0, 1),
    (0, 0.6, 1),
    (1, 0.8, 0),
    (1, 0.15, 0.1),
    (0, 1, 0.9),
    (0.6, 0.4, 1),
    (1, 1, 1),
)

# Tests switch this off, to show that skipping changes no pixel.
skip_empty_space = True


def _check_tf(tf: object) -> None:
    if tf is not None and not isinstance(tf, (TransferFunction, str)):
        raise TypeError(f"tf must be a TransferFunction, a preset's name or None, got {_checks.describe(tf)}")


@dataclass(frozen=True, eq=False)
class Layer:
    """A volume, or a plain array, with its own transfer function."""

    volume: Any
    tf: TransferLike = None

    def __post_init__(self) -> None:
        _check_tf(self.tf)
        if isinstance(self.volume, Labels | Layer | Surface):
            raise TypeError(f"volume must be a Volume or an array, got {type(self.volume).__name__}")


def _items_of(scene: object) -> list[Any]:
    if not isinstance(scene, (list, tuple)) or (scene and isinstance(scene[0], (list, tuple))):
        return [scene]
    if not 0 < len(scene) <= MAX_LAYERS:
        raise ValueError(f"scene must hold 1 to {MAX_LAYERS} layers, got {len(scene)}")
    return list(scene)


def _holder(item: Any) -> Any:
    """The Volume, surface or plain array behind an item of a scene."""
    return item.volume if isinstance(item, Layer) else item._volume if isinstance(item, Labels) else item


def _corners(item: Any) -> NDArray[np.float64]:
    holder = _holder(item)
    if isinstance(holder, Volume):
        return holder._corners
    if hasattr(holder, "bounds"):
        low, high = np.asarray(holder.bounds, np.float64)
        corners = np.asarray(np.where(_CUBE, high, low), np.float64)
        return corners if (low < high).any() else corners[:0]
    image = foreign.unwrap(holder)
    return box_corners(
        Source(image.data if image else holder, "scene").shape, place(None, image.affine if image else None)
    )


def corners_of(scene: Any) -> NDArray[np.float64]:
    """World points around everything in a scene. No volume is uploaded."""
    items = (
        [*(entry.volume for entry in scene.entries), *scene.surfaces]
        if isinstance(scene, Scene)
        else _items_of(scene)
    )
    corners = _corners(items[0]) if len(items) == 1 else np.concatenate([_corners(item) for item in items])
    return corners if len(corners) else _CUBE


def holds_devices(scene: Any) -> bool:
    return any(isinstance(_holder(item), _PLACED) for item in _items_of(scene))


def _common_team(holders: Sequence[Any], device: DeviceLike) -> Team:
    teams = [holder._team for holder in holders if isinstance(holder, _PLACED)]
    if device is not None or not teams:
        teams.insert(0, _devices.team(device))
    for other in teams[1:]:
        if other != teams[0]:
            first, second = (
                " and ".join(f"{d.name} (#{d._index})" for d in team) for team in (teams[0], other)
            )
            raise ValueError(
                f"everything in a scene must be on the same device, got {first} against {second}; "
                "give each object the same device= when you make it"
            )
    return teams[0]


def as_volume(data: Any, device: DeviceLike, argument: str) -> Volume:
    """A plain array is borrowed, and must outlive the result."""
    data = data.volume if isinstance(data, Layer) else data
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"{argument} must be an array or a Volume, got the path {str(data)!r}; read it with voxray.load"
        )
    if isinstance(data, Surface):
        raise TypeError(f"{argument} must be an array or a Volume, got {type(data).__name__}")
    if isinstance(data, Volume):
        if device is not None:
            _common_team([data], device)
        return data
    return Volume._borrow(data, _devices.team(device), argument)


class Entry(NamedTuple):
    item: Any  # As the user gave it.
    volume: Volume
    tf: TransferFunction | None  # None for labels, and where the choice is left to the mode.
    color: tuple[float, ...] | None  # Tells several bare volumes apart.


def _default_tf(entry: Entry, flat: bool) -> TransferFunction:
    look = look_of(entry.volume)
    if flat:
        window = look.positive_window if look.logarithmic else look.window
        return TransferFunction(entry.color, range=window, scale="log" if look.logarithmic else "linear")
    if entry.color is None:
        return look.solid
    # A channel is kept translucent, so that the others show through it.
    peak = max(alpha for _, alpha in look.solid.opacity)
    gain = min(1.0, 25 / math.hypot(*entry.volume.shape) / (peak or 1))
    return look.solid.replace(
        color=entry.color, opacity=[(v, alpha * gain) for v, alpha in look.solid.opacity]
    )


def settled(entry: Entry, mode: str) -> TransferFunction:
    """What `render` uses for a layer, with nothing left to be chosen from the data."""
    flat = mode not in ("composite", "iso")
    if entry.tf is None and mode == "iso":
        return TransferFunction(entry.color or (0.95, 0.85, 0.72), 1.0)
    return (entry.tf or _default_tf(entry, flat))._settled(entry.volume, flat)


@functools.lru_cache(maxsize=8)
def _points_of(tf: TransferFunction, flat: bool) -> NDArray[np.float64]:
    """Once settled, it is the same for every volume."""
    return tf._points(None, flat)


def _compile(
    entry: Entry, mode: str, isovalue: float | None, is_bottom: bool
) -> tuple[_core.Handle, TransferFunction]:
    volume, flat, tf = entry.volume, mode not in ("composite", "iso"), settled(entry, mode)
    if mode == "iso" and isovalue is None:
        isovalue = look_of(volume).threshold
    points = _points_of(tf, flat).copy()
    if mode == "slice" and is_bottom and np.ptp(points[:, 2:], axis=0).any():
        points[:, 1] = 1  # Its colours already tell the values apart.
    gradient = None if tf._gradient is None or mode != "composite" else np.array(tf._gradient)
    surface = math.nan if isovalue is None else isovalue
    handle = volume._contents.handle
    transfer = _core.create_transfer(
        handle, points, tf.scale == "log", flat, tf.unit or volume._unit, gradient, None, surface
    )
    return transfer, tf


def clip_planes(clip: Any) -> NDArray[np.float64] | None:
    if clip is None or (isinstance(clip, (tuple, list)) and not clip):
        return None
    planes = _checks.real_array("clip", clip)
    if planes.ndim != 3 or planes.shape[1:] != (2, 3) or len(planes) > MAX_CLIP_PLANES:
        raise ValueError(
            f"clip must be a list of at most {MAX_CLIP_PLANES} (point, normal) pairs, "
            f"got shape {planes.shape}"
        )
    checked = [
        (_checks.finite_array("a point in clip", p, (3,)), unit_vector("a normal in clip", n))
        for p, n in planes
    ]
    return np.array(checked).reshape(-1, 2, 3)


def _check_slender(volume: Volume, camera: Camera | None, *, is_picture: bool) -> None:
    """Parallel rays through a slab's thin side are short, and keep their digits."""
    ratio, limit = volume._slenderness, MAX_SLENDERNESS if is_picture else MAX_SLENDERNESS_FOR_NUMBERS
    if limit < ratio <= MAX_SLENDERNESS and camera is not None and camera.height is not None:
        axes = volume.affine[:3, :3]
        depth = np.abs(camera.forward @ axes) @ volume.shape
        ratio = depth * np.abs(np.linalg.solve(axes, camera.forward)).max()
    if ratio > limit:
        raise ValueError(
            f"rays would step over this volume's voxels: it may be {limit:,} times as long as they are "
            f"thin, got {ratio:.3g} times with spacing {volume.spacing}; "
            "stretch its thin axis with spacing= or affine="
        )


class Scene:
    """The layers of one call, on one team of devices. With `shared_tf`, `tf` serves every bare volume."""

    def __init__(self, scene: Any, tf: TransferLike, device: DeviceLike, *, shared_tf: bool = False) -> None:
        _check_tf(tf)
        items = _items_of(scene)
        self.team = _common_team(list(map(_holder, items)), device)
        self.surfaces: list[Surface] = [item for item in items if isinstance(item, Surface)]
        if self.surfaces:
            items = [item for item in items if not isinstance(item, Surface)]
        bare = len([item for item in items if not isinstance(item, (Layer, Labels))])
        if tf is not None and bare != 1 and not (shared_tf and bare):
            raise ValueError(
                f"tf serves the scene's one bare volume, but it has {bare}; "
                "give each volume its own with Layer(volume, tf)"
            )
        self.entries: list[Entry] = []
        self.camera: Camera | None = None  # Once the scene is aimed at.
        self.first_tf: TransferFunction | None = None  # Of the first volume, once the scene is described.
        owns = [item.tf if isinstance(item, Layer) else tf for item in items]
        plain = [i for i, item in enumerate(items) if owns[i] is None and not isinstance(item, Labels)]
        for index, (item, own) in enumerate(zip(items, owns, strict=True)):
            if isinstance(item, Labels):
                self.entries.append(Entry(item, item._volume, None, None))
                continue
            holder = _holder(item)
            volume = holder if isinstance(holder, Volume) else as_volume(holder, self.team, "scene")
            color = (
                _CHANNEL_COLORS[plain.index(index) % len(_CHANNEL_COLORS)]
                if own is None and len(plain) > 1
                else None
            )
            self.entries.append(
                Entry(item, volume, presets.preset(own, volume) if isinstance(own, str) else own, color)
            )

    def refuse_surfaces(self, what: str) -> None:
        if self.surfaces:
            raise ValueError(
                f"{what} takes only volumes and labels, got {self.surfaces[0]!r}; draw it with render "
                'in mode "composite" or "iso", or make a volume of it with Mesh.voxelize or Particles.density'
            )

    def put_labels_last(self) -> None:
        """Isosurfaces come first for the core, and labels lie on top of a slice or a projection."""
        if len(self.entries) > 1:
            self.entries.sort(key=lambda entry: isinstance(entry.item, Labels))

    def _layer(
        self, index: int, mode: str | None, interpolation: int, isovalue: float | None, adds: bool
    ) -> tuple[Any, ...]:
        entry = self.entries[index]
        contents = entry.volume._contents
        if entry.volume._slenderness > MAX_SLENDERNESS_FOR_NUMBERS and mode != "slice":
            _check_slender(entry.volume, self.camera, is_picture=mode is not None)
        transfer = None
        if isinstance(entry.item, Labels):
            transfer = entry.item._transfer(mode not in ("composite", "iso"), index > 0)
            smooth = entry.item.smooth and interpolation != _NEAREST and mode in ("composite", "iso", "slice")
            interpolation = _SMOOTH_LABELS if smooth else _NEAREST
        elif mode is not None:
            is_bottom = index == 0 or adds
            key = (entry.tf, entry.color, mode, isovalue, is_bottom)
            transfer, tf = contents.remember(key, lambda: _compile(entry, mode, isovalue, is_bottom))
            self.first_tf = self.first_tf or tf
        return contents.handle, transfer, contents.read, interpolation

    def describe(
        self,
        mode: str | None,
        *,
        lighting: Lighting | None = None,
        interpolation: str = "linear",
        step: float | None = None,
        isovalue: float | None = None,
        adds: bool = False,
        clip: Any = (),
    ) -> tuple[Any, ...]:
        """For `vx_py_scene_parse`. A mode of None is a projection to numbers."""
        if lighting is not None and not isinstance(lighting, Lighting):
            raise TypeError(f"lighting must be a Lighting or None, got {_checks.describe(lighting)}")
        kind = INTERPOLATIONS.index(_checks.choice("interpolation", interpolation, INTERPOLATIONS))
        step = 0.0 if step is None else _checks.number("step", step, positive=True, low=SHORTEST_STEP)
        planes = clip_planes(clip)
        if mode not in ("composite", "iso"):
            self.refuse_surfaces("slice" if mode == "slice" else f"mode={mode!r}")
        surfaces = tuple([surface._surface() for surface in self.surfaces])
        layers = tuple([self._layer(i, mode, kind, isovalue, adds) for i in range(len(self.entries))])
        light = lighting and lighting._description
        return _devices.indices(self.team), layers, light, step, adds, skip_empty_space, planes, surfaces
