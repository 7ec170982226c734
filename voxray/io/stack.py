"""What every reader returns: a file's array, with named axes, and what the file says about it."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks

_MOST_LISTED = 40


class Channel(NamedTuple):
    name: str | None = None
    color: tuple[float, ...] | None = None
    window: tuple[float, float] | None = None


class Request(NamedTuple):
    """The options of `load` that choose an array in a file."""

    resolution: int = 0
    series: int | str | None = None
    key: str | None = None
    shape: Any = None
    dtype: Any = None
    offset: int = 0


class Refusal(ValueError):
    """A reader's own complaint, worded to follow the file's name."""


@dataclasses.dataclass
class Stack:
    """`axes` has a letter for each axis of `data`: x, y, z, t (time), c (channel), or ? for any other.

    `affine` takes the x, y and z indices to the world. `order` is that of a loaded volume's axes.
    """

    data: Any
    axes: str
    affine: NDArray[np.float64] = dataclasses.field(default_factory=lambda: np.eye(4))
    order: str = "zyx"
    units: str | None = None
    rescale: tuple[float, float] | None = None
    channels: Sequence[Channel] = ()
    label_colors: dict[int, tuple[float, ...]] = dataclasses.field(default_factory=dict)
    levels: int = 1
    unit: float | None = None  # The length of a voxel at full resolution, in a pyramid.
    sequential: bool = False  # Reading a small box of `data` costs far more than its size.

    def length(self, letter: str) -> int:
        return int(self.data.shape[self.axes.index(letter)]) if letter in self.axes else 1

    def channel(self, index: int) -> Channel:
        return self.channels[index] if index < len(self.channels) else Channel()

    @property
    def volume_affine(self) -> NDArray[np.float64]:
        return self.affine[:, [*("xyz".index(letter) for letter in self.order), 3]]

    def find_channel(self, channel: int | str | None) -> int:
        names = [self.channel(index).name for index in range(self.length("c"))]
        return choose("channel", "channels", channel, names, " (load_channels gives all)")

    def voxels(self, time: int, channel: int) -> Any:
        """One time of one channel, with three axes in `order`. Nothing is read."""
        times = self.length("t")
        if not -times <= _checks.integer("time", time) < times:
            raise Refusal(f"time must be from 0 to {times - 1}, got {time}")
        shape = tuple(self.data.shape)
        for axis, letter in enumerate(self.axes):
            if shape[axis] != 1 and (letter not in "xyztc" or self.axes.index(letter) != axis):
                raise Refusal(f"axis {axis} of its shape {shape} is neither space, time nor channel")
        if self.data.dtype.kind not in "biuf":
            raise Refusal(f"its voxels are {self.data.dtype}, not real numbers")
        fixed = {"t": time % times, "c": channel}
        part = Part(self.data, self.axes, self.order, fixed)
        return part[(slice(None),) * 3] if isinstance(self.data, np.ndarray) else part


class Part:
    """Three axes of an array that is read on demand, in the form that `Volume` takes."""

    def __init__(self, data: Any, axes: str, order: str, fixed: dict[str, int]) -> None:
        self._data, self._axes, self._order, self._fixed = data, axes, order, fixed
        self.dtype = np.dtype(data.dtype)
        self.shape = self._in_order(data.shape, 1)
        self.strides = self._in_order(getattr(data, "strides", None) or range(len(axes), 0, -1), 0)
        chunks = getattr(data, "chunks", None)
        self.chunks = chunks and self._in_order([np.max(lengths) for lengths in chunks], 1)

    def _in_order(self, values: Any, missing: int) -> tuple[int, ...]:
        return tuple(int(values[self._axes.index(a)]) if a in self._axes else missing for a in self._order)

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        wanted: dict[str, Any] = self._fixed | dict(zip(self._order, index, strict=True))
        block = np.asarray(self._data[tuple(wanted.get(letter, 0) for letter in self._axes)])
        present = [letter for letter in self._axes if letter in self._order]
        absent = [letter for letter in self._order if letter not in present]
        block = block[(..., *(None for _ in absent))]
        return block.transpose([(present + absent).index(letter) for letter in self._order])


def choose(argument: str, plural: str, wanted: object, names: Sequence[str | None], hint: str = "") -> int:
    """The place of `wanted`, a name or an index, among a file's channels or series."""
    if wanted is None and len(names) == 1:
        return 0
    if isinstance(wanted, str):
        if names.count(wanted) == 1:
            return names.index(wanted)
    elif wanted is not None and -len(names) <= _checks.integer(argument, wanted) < len(names):
        return operator.index(wanted) % len(names)  # type: ignore[arg-type]
    entries = [f"{index}: {name!r}" if name else str(index) for index, name in enumerate(names)]
    raise ambiguous(argument, plural, wanted, entries, hint)


def ambiguous(argument: str, plural: str, wanted: object, entries: Sequence[str], hint: str = "") -> Refusal:
    listed = "; ".join(entries[:_MOST_LISTED]) + ("; ..." if len(entries) > _MOST_LISTED else "")
    if wanted is None:
        return Refusal(f"it holds {len(entries)} {plural}; choose one with {argument}={hint}: {listed}")
    return Refusal(f"{argument}={wanted!r} does not name one of its {plural}: {listed}")
