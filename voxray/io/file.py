"""From an opened file to volumes, layers and labels."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks, _devices, _files
from .._render.scene import _CHANNEL_COLORS, Layer
from .._transfer import TransferFunction
from .._transfer.auto import look_of
from .._volume import Labels, Volume, references
from .._volume.foreign import Unwrapped
from .._volume.placement import place
from . import arrays, formats, lazy
from .loading import Options
from .stack import RGB, Channel, Request, Stack


def _check_index_or_name(name: str, value: object) -> None:
    if value is not None and not isinstance(value, str):
        _checks.integer(name, value)


def _request(options: Options) -> Request:
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    for name, value in (("key", options.get("key")), ("axes", options.get("axes"))):
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name} must be a string, got {_checks.describe(value)}")
    _check_index_or_name("series", options.get("series"))
    raw = arrays.check_raw_options(options.get("shape"), options.get("dtype"), options.get("offset"))
    resolution = _checks.integer("resolution", options.get("resolution", 0))
    return Request(resolution, options.get("series"), options.get("key"), *raw, options.get("axes"))


def _reopen(path: Path, request: Request, time: int, channel: int | str | None) -> Any:
    stack = formats.open_stack(path, request)[1]
    return stack.voxels(time, stack.find_channel(channel))


class File:
    """A file whose header has been read. Its volumes are read one by one."""

    def __init__(
        self,
        path: _files.PathLike,
        options: Options,
        *,
        wants_channels: bool = False,
        wants_labels: bool = False,
    ) -> None:
        self.path = _files.as_path("path", path)
        request = _request(options)._replace(wants_channels=wants_channels, wants_labels=wants_labels)
        spacing, affine, memory = options.get("spacing"), options.get("affine"), options.get("memory")
        own_place = None if spacing is None and affine is None else place(spacing, affine)
        self._memory = None if memory is None else _checks.number("memory", memory, low=1)
        self._device = options.get("device")
        self.format, self.stack = formats.open_stack(self.path, request)
        self._reopen = functools.partial(_reopen, self.path.absolute(), request)
        self.affine = self.stack.volume_affine
        if own_place is not None:
            self.stack.unit = None
            lengths = np.linalg.norm(self.affine[:3, :3], axis=0)
            stretch = np.append(np.linalg.norm(own_place[:3, :3], axis=0) / np.where(lengths, lengths, 1), 1)
            self.affine = self.affine * stretch if affine is None else own_place

    def _is_small(self, data: Any) -> bool:
        return bool(
            math.prod(data.shape) * data.dtype.itemsize <= min(lazy.WHOLE_BYTES, self._memory or math.inf)
        )

    def _placed(self, time: int, channel: int | str | None) -> Unwrapped:
        stack = self.stack
        data = stack.voxels(time, stack.find_channel(channel))
        # Choosing defaults samples all over a volume, which would decode much of it twice.
        if isinstance(stack.data, lazy.Compressed) or self._is_small(data):
            data = data[:, :, :]
        if not self._is_small(data) and not references.recipe_of(data):
            data = references.Reference(data, functools.partial(self._reopen, time, channel))
        return Unwrapped(data, self.affine, stack.rescale, stack.units)

    def _check(self, time: int, channel: int | str | None) -> dict[str, Any]:
        _checks.integer("time", time)
        _check_index_or_name("channel", channel)
        return {"device": _devices.team(self._device), "memory": self._memory}

    def _finish(self, volume: Volume) -> None:
        volume.name = self.path.absolute().name
        if self.stack.unit:
            volume._unit = self.stack.unit

    def volume(self, time: int, channel: int | str | None) -> Volume:
        where = self._check(time, channel)
        with formats.reading(self.path):
            volume = Volume(self._placed(time, channel), **where)
        self._finish(volume)
        return volume

    def labels(
        self, time: int, channel: int | str | None, colors: Mapping[int, Any] | None = None, **look: Any
    ) -> Labels:
        where = self._check(time, channel)
        with formats.reading(self.path):
            placed = self._placed(time, channel)
        if colors is None or isinstance(colors, Mapping):
            colors = {**self.stack.label_colors, **(colors or {})}
        labels = Labels(placed, colors=colors, **look, **where)
        self._finish(labels._volume)
        return labels

    def channels(self, time: int) -> list[Layer]:
        stack = self.stack
        if stack.axes.endswith("c") and stack.length("t") == 1 and self._is_small(stack.data):
            with formats.reading(self.path):  # Interleaved channels are decoded together.
                stack.data = stack.data[(slice(None),) * len(stack.axes)]
        shown = {i: stack.channel(i) for i in range(stack.length("c")) if stack.channel(i) is not RGB[3]}
        colors = [channel.color for channel in shown.values()]
        has_colors = len(colors) == 1 or len(set(colors)) > 1
        layers = []
        for index, channel in shown.items():
            volume = self.volume(time, index)
            volume.name = channel.name or (
                f"{volume.name} channel {index}" if len(shown) > 1 else volume.name
            )
            color = channel.color if has_colors and any(channel.color or ()) else None
            if color is None and len(shown) > 1:
                color = _CHANNEL_COLORS[index % len(_CHANNEL_COLORS)]
            tf = TransferFunction(color, range=_window(volume, channel, stack)) if color else None
            layers.append(Layer(volume, tf))
        return layers


def _window(volume: Volume, channel: Channel, stack: Stack) -> tuple[float, float]:
    """The file's display range, unless that was never set or shows nothing; then from the background up."""
    look = look_of(volume)
    low, high = look.window
    if channel.window is not None:
        start, end = map(float, channel.window)
        dtype = stack.data.dtype
        is_unset = dtype.kind in "iu" and dtype.itemsize > 1 and end - start >= np.iinfo(dtype).max
        if start < min(end, high) and end > low and not is_unset:
            return start, end
    first, alpha = look.solid.opacity[0]
    return (first if alpha == 0 and low < first < high else low), high
