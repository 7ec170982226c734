"""What every reader returns: a file's array, with named axes, and what the file says about it."""

from __future__ import annotations

import dataclasses
import importlib
import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks

DECODING_THREADS = min(os.cpu_count() or 1, 8)
_MOST_LISTED = 40


class Channel(NamedTuple):
    name: str | None = None
    color: tuple[float, ...] | None = None
    window: tuple[float, float] | None = None


RGB = (
    Channel("red", (1.0, 0.0, 0.0)),
    Channel("green", (0.0, 1.0, 0.0)),
    Channel("blue", (0.0, 0.0, 1.0)),
    Channel("alpha"),
)


class Request(NamedTuple):
    """The options of `load` that choose an array in a file."""

    resolution: int = 0
    series: int | str | None = None
    key: str | None = None
    shape: Any = None
    dtype: Any = None
    offset: int | None = None
    axes: str | None = None
    wants_channels: bool = False
    wants_labels: bool = False


class Refusal(ValueError):
    """A reader's own complaint, worded to follow the file's name."""


class AmbiguityError(ValueError):
    """The file holds several things, and `argument` must choose one of `entries`."""

    argument: str
    entries: Sequence[str]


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
    notes: Sequence[str] = ()  # What was done to the file's own values or grid.

    def length(self, letter: str) -> int:
        return int(self.data.shape[self.axes.index(letter)]) if letter in self.axes else 1

    def channel(self, index: int) -> Channel:
        return self.channels[index] if index < len(self.channels) else Channel()

    @property
    def volume_affine(self) -> NDArray[np.float64]:
        affine = self.affine.copy()
        if self.length("z") == 1 and not affine[:3, 2].any():  # A 2D image may state no thickness.
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / (np.sqrt(np.linalg.norm(normal)) or 1)
        return affine[:, [*("xyz".index(letter) for letter in self.order), 3]]

    def find_channel(self, channel: int | str | None) -> int:
        names = [self.channel(index).name for index in range(self.length("c"))]
        return choose("channel", "channels", channel, names, ", or use load_channels")

    def voxels(self, time: int, channel: int) -> Any:
        """One time of one channel, with three axes in `order`. Nothing is read."""
        times = self.length("t")
        if not -times <= _checks.integer("time", time) < times:
            raise Refusal(f"time must be from 0 to {times - 1}, got {time}")
        shape = tuple(self.data.shape)
        for axis, letter in enumerate(self.axes):
            if shape[axis] != 1 and (letter not in "xyztc" or self.axes.index(letter) != axis):
                raise Refusal(f"axis {axis} of its shape {shape} is neither space, time nor channel")
        if 0 in shape:
            raise Refusal(f"it holds no voxels: its shape is {shape}")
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


def ambiguous(
    argument: str, plural: str, wanted: object, entries: Sequence[str], hint: str = ""
) -> ValueError:
    listed = "; ".join(entries[:_MOST_LISTED]) + ("; ..." if len(entries) > _MOST_LISTED else "")
    if wanted is None:
        error = AmbiguityError(
            f"it holds {len(entries)} {plural} ({listed}); choose one with {argument}={hint}"
        )
        error.argument, error.entries = argument, entries
        return error
    return Refusal(f"{argument}={wanted!r} does not name one of its {plural}: {listed}")


def library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f'this format needs {package} ({error}): pip install "voxray[{extra}]"') from error


def check_level(resolution: int, levels: int) -> int:
    if not -levels <= resolution < levels:
        raise Refusal(f"resolution must be from 0 to {levels - 1}, got {resolution}")
    return resolution % levels


def name_axes(shape: Sequence[int], request: Request, known: str = "") -> str:
    """The user's names for an array's axes, or else the file's, or else the usual ones."""
    if request.axes is not None:
        axes = request.axes.lower()
        if len(axes) != len(shape) or len(set(axes) & set("tczyx")) != len(axes):
            raise Refusal(
                f"axes must name each axis of {tuple(shape)} with one of t, c, z, y, x, got {axes!r}"
            )
        return axes
    if len(known) == len(shape) and {"x", "y"} <= set(known):
        return known
    if len(shape) < 2:
        raise Refusal(f"its array of shape {tuple(shape)} is not an image")
    if len(shape) > 3 and shape[-1] <= len(RGB):
        return "tzyxc".rjust(len(shape), "?")[-len(shape) :]
    is_series = len(shape) == 4 and not request.wants_channels
    return "tzyx" if is_series else "tczyx".rjust(len(shape), "?")[-len(shape) :]
