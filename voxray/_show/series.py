"""Scenes that change from frame to frame, and what must stay the same while they do."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._devices import DeviceLike
from .._render import Layer, render
from .._render.scene import Entry, Scene, TransferLike, _items_of, settled
from .._transfer import TransferFunction
from .._transfer.auto import look_of
from .._volume import Labels, Volume

_RENDER_OPTIONS = frozenset(inspect.signature(render).parameters) - {"scene", "tf", "dtype", "progress"}


def check_options(function: str, options: dict[str, Any]) -> None:
    for name in options.keys() - _RENDER_OPTIONS:
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


class Series(NamedTuple):
    at: Callable[[int], Any]
    length: int | None  # None for a function, which has no end of its own.


def series_of(scene: Any) -> Series | None:
    """None for a scene that stands still."""
    if callable(scene):
        return Series(scene, None)
    if len(getattr(scene, "shape", ())) != 4:
        return None
    if 0 in scene.shape:
        raise ValueError(f"scene must have at least one time and one voxel, got shape {scene.shape}")
    if hasattr(scene, "slicer"):  # A nibabel image has time last.
        return Series(lambda time: scene.slicer[..., time], scene.shape[3])
    return Series(lambda time: scene[time], scene.shape[0])


def _owned(item: Any, device: DeviceLike) -> Any:
    if isinstance(item, Layer):
        return Layer(_owned(item.volume, device), item.tf)
    return Volume(item, device=device) if isinstance(item, np.ndarray) else item


class Stage:
    """A scene on its device: `items` is ready for `render`; `entries` has its volumes by position.

    Plain arrays are borrowed, unless it `copies` them to outlive the call.
    """

    def __init__(self, scene: Any, tf: TransferLike, device: DeviceLike, *, copies: bool = False) -> None:
        self.given = scene
        given = [_owned(item, device) if copies else item for item in _items_of(scene)]
        self.items = list(given)
        self.entries: dict[int, Entry] = {}
        for entry in Scene(given, tf, device).entries:
            if isinstance(entry.volume, Volume) and not isinstance(entry.item, Labels):
                index = next(
                    i for i, item in enumerate(given) if item is entry.item and i not in self.entries
                )
                self.entries[index] = entry
                self.items[index] = entry.volume

    def dressed(self, tfs: dict[int, TransferFunction]) -> list[Any]:
        return [Layer(item, tfs[i]) if i in self.entries else item for i, item in enumerate(self.items)]


def is_blank(volume: Volume) -> bool:
    low, high = volume.value_range
    return low == high or math.isnan(low)


class Wardrobe:
    """Gives each frame the transfer functions and the isovalue of the first that had anything in it."""

    def __init__(self, tf: TransferLike, options: dict[str, Any]) -> None:
        self._tf, self._device = tf, options.get("device")
        self._mode = options.get("mode", "composite")
        self._chooses_isovalue = self._mode == "iso" and options.get("isovalue") is None
        self._kept: dict[tuple[int, TransferLike], TransferFunction] = {}
        self.isovalue: float | None = options.get("isovalue")

    def dress(self, scene: Any) -> list[Any]:
        stage = Stage(scene, self._tf, self._device)
        tfs = {}
        for index, entry in stage.entries.items():
            # A layer that is given another transfer function in a later frame changes on purpose.
            asked = entry.item.tf if isinstance(entry.item, Layer) else self._tf
            tfs[index] = self._kept.get((index, asked)) or settled(entry, self._mode)
            if (index, asked) not in self._kept and not is_blank(entry.volume):
                self._kept = {key: tf for key, tf in self._kept.items() if key[0] != index}
                self._kept[index, asked] = tfs[index]
        if self._chooses_isovalue and self.isovalue is None:
            self._choose_isovalue([entry.volume for entry in stage.entries.values()])
        return stage.dressed(tfs)

    def _choose_isovalue(self, volumes: list[Volume]) -> None:
        if len(volumes) > 1:
            raise ValueError('a changing scene of several volumes needs isovalue= with mode="iso"')
        if volumes and not is_blank(volumes[0]):
            self.isovalue = look_of(volumes[0]).threshold
