"""`Volume`: voxels on a device, and their place in the world."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _checks, _copies, _core, _devices
from .._devices import Device, DeviceLike, Team
from . import bricks, coding, foreign
from .rims import Rims
from .source import MAX_SIDE, Source, Triple, sample_boxes

T = TypeVar("T")

_NO_RESCALE = (1.0, 0.0)
_UNIT_AFFINE = np.array([[0.0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
_UNIT_AFFINE.flags.writeable = False
_BOXES_FOR_CODING = 64
_REMEMBERED = 16
_SLAB_VOXELS = 2**24


def _determinant(rows: list[list[float]]) -> float:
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
        if abs(_determinant(axes)) < 1e-9:
            raise ValueError(f"affine must be invertible, got {matrix[:3, :3].tolist()}")
        return matrix
    if spacing is None:
        return _UNIT_AFFINE
    steps = _checks.real_array("spacing", spacing)
    steps = _checks.finite_array("spacing", np.repeat(steps, 3) if steps.ndim == 0 else steps, (3,))
    if steps.min() <= 0:
        raise ValueError(f"spacing must be above 0 (an affine can mirror an axis), got {steps.tolist()}")
    matrix = np.asarray(_UNIT_AFFINE * (*steps, 1), np.float64)
    matrix.flags.writeable = False
    return matrix


@functools.lru_cache(maxsize=16)
def _index_corners(shape: Triple) -> NDArray[np.float64]:
    return np.array(list(itertools.product(*((-0.5, length - 0.5) for length in shape))))


def box_corners(shape: Triple, affine: NDArray[np.float64]) -> NDArray[np.float64]:
    """The eight world corners of a grid of voxels."""
    return np.asarray(_index_corners(shape) @ affine[:3, :3].T + affine[:3, 3], np.float64)


def choose_coding(source: Source, rescale: tuple[float, float]) -> coding.Coding:
    def sample() -> NDArray[Any]:
        corners, shape = sample_boxes(source.shape)
        return source.boxes(corners[:_BOXES_FOR_CODING], shape)

    return coding.choose(source.dtype, rescale, sample, source.unlike)


def value_dtype(raw: np.dtype[Any], rescale: tuple[float, float]) -> np.dtype[Any]:
    if rescale == _NO_RESCALE:
        return raw.newbyteorder("=")
    return np.dtype(np.float64 if raw.itemsize > 4 else np.float32)


class Contents:
    """One set of values on the devices, with all that is derived from it. It never changes."""

    def __init__(
        self, handle: _core.Handle, code: coding.Coding, dtype: np.dtype[Any], shape: Triple, order: Triple
    ) -> None:
        self.handle, self.coding, self.dtype, self.shape, self.order = handle, code, dtype, shape, order
        self.source: Source | None = None  # Kept only while streamed.
        self.lender: Source | None = None  # A borrowed array, which further devices read if they get work.
        self.rims: Rims | None = None
        self.rescale = _NO_RESCALE
        self._remembered: dict[Hashable, Any] = {}

    @property
    def read(self) -> Callable[[Triple, Triple], NDArray[Any]] | None:
        source = self.rims or self.source or self.lender
        return source.read if source else None

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keeps the few results that were asked for last."""
        result: T | None = self._remembered.pop(key, None)
        self._remembered[key] = result = make() if result is None else result
        for old in list(self._remembered)[:-_REMEMBERED]:
            self._remembered.pop(old, None)
        return result

    def boxes(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        """The values in boxes of one shape, in the data's own axis order."""
        if self.source:
            raw = self.source.boxes(corners, shape)
            if self.rescale == _NO_RESCALE:
                return raw.astype(self.dtype)
            return (raw.astype(np.float64) * self.rescale[0] + self.rescale[1]).astype(self.dtype)
        stored = self._stored(corners, shape)
        values = self.coding.decode(stored.reshape(-1, *stored.shape[2:]), self.dtype).reshape(stored.shape)
        return values.transpose(0, *(1 + self.order.index(axis) for axis in range(3)))

    def _stored(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        stored = np.empty((len(corners), *(shape[axis] for axis in self.order)), self.coding.stored_dtype)
        _core.read_volume(self.handle, np.ascontiguousarray(corners[:, self.order[::-1]]), stored)
        return stored

    def whole(self, dtype: np.dtype[Any], convert: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """A resident volume in the device's axis order. `convert` may overwrite the stored numbers that it
        gets.
        """
        result = np.empty([self.shape[axis] for axis in self.order], dtype)
        step, kind = max(1, _SLAB_VOXELS // result[0].size), self.coding.stored_dtype
        for start in range(0, len(result), step):
            slab = result[start : start + step]
            stored = slab.view(kind) if kind.itemsize == dtype.itemsize else np.empty(slab.shape, kind)
            _core.read_volume(self.handle, np.array([[0, 0, start]], np.int32), stored[None])
            if not np.may_share_memory(values := convert(stored), slab):
                _copies.copy_into(slab, values)
        return result

    def raw(self) -> NDArray[Any]:
        """The numbers before any rescaling."""
        return self.whole(np.dtype(f"{self.coding.kind}{self.coding.itemsize}"), self.coding.raw)

    @functools.cached_property
    def stored_range(self) -> tuple[float, float]:
        return _core.volume_range(self.handle, self.read)


class Volume:
    """A 3D array on a device, with its place in the world.

    Without `affine` the array is `data[z, y, x]`, and `spacing` is `(dz, dy, dx)`. With it, the 4x4 matrix
    takes `(i, j, k, 1)` of `data[i, j, k]` to the world. Data over `memory` bytes, by default a safe share of
    the device, is streamed: it is read as needed, and must not change meanwhile. `rescale` is `(slope,
    intercept)`, from the array's numbers to the values that they stand for. `units` names the world's unit of
    length.
    """

    def __init__(
        self,
        data: Any,
        *,
        spacing: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        device: DeviceLike = None,
        memory: float | None = None,
        rescale: tuple[float, float] | None = None,
        units: str | None = None,
        name: str | None = None,
    ) -> None:
        image = None if isinstance(data, np.ndarray) else foreign.unwrap(data)
        given = check_rescale(rescale)
        if image is not None:
            data, units = image.data, units or image.units
            rescale = image.rescale if rescale is None else rescale
            affine = image.affine if affine is None and spacing is None else affine
        source = Source(data)
        self._begin(place(spacing, affine), _devices.team(device), memory, units, name)
        self._rescale = given  # A file's own rescale is for the file's numbers, and does not outlast them.
        self._contents = self._upload(source, check_rescale(rescale), borrowed=False, freed=0)

    def _begin(
        self,
        affine: NDArray[np.float64],
        team: Team,
        memory: float | None,
        units: str | None,
        name: str | None,
    ) -> None:
        self._affine, self._team = affine, team
        self._memory = None if memory is None else int(_checks.number("memory", memory, low=1))
        self.units, self.name = units, name
        self._rescale = _NO_RESCALE

    @classmethod
    def _borrow(cls, data: Any, team: Team, argument: str) -> Volume:
        """For a plain array that outlives the volume."""
        if not isinstance(data, np.ndarray) and foreign.unwrap(data) is not None:
            return cls(data, device=team)
        volume = cls.__new__(cls)
        volume._begin(_UNIT_AFFINE, team, None, None, None)
        volume._contents = volume._upload(Source(data, argument), _NO_RESCALE, borrowed=True, freed=0)
        return volume

    @classmethod
    def _from_device(cls, floats: _core.Handle, shape: Triple, affine: ArrayLike, device: Device) -> Volume:
        """From a buffer of C-order float32 that another engine filled."""
        volume = cls.__new__(cls)
        volume._begin(place(None, affine), (device,), None, None, None)
        code = coding.Coding("f", 4, False, False, 0.0, 1.0, 0.0, 1.0, 0.0)
        plan = bricks.plan(shape, 4, None, volume._team, None, device.global_memory)
        handle = volume._create(shape, (0, 1, 2), code, plan, MAX_SIDE, floats)
        volume._contents = Contents(handle, code, np.dtype(np.float32), tuple(shape), (0, 1, 2))
        return volume

    @classmethod
    def _window(
        cls,
        source: Source,
        first: Triple,
        end: Triple,
        code: coding.Coding,
        affine: NDArray[np.float64],
        team: Team,
    ) -> Volume:
        """Holds and draws one part of `source` alone, with the steps that the whole would take there."""
        volume = cls.__new__(cls)
        volume._begin(affine, team, None, None, None)
        plan = bricks.window_plan(source.in_device_order(first), source.in_device_order(end))
        handle = volume._create(
            source.in_device_order(source.shape), source.order, code, plan, MAX_SIDE, None
        )
        volume._contents = Contents(handle, code, source.dtype, source.shape, source.order)
        volume._contents.source = source
        return volume

    def _create(
        self,
        shape: Triple,
        order: Triple,
        code: coding.Coding,
        plan: bricks.Plan,
        slab_depth: int,
        contents: Any,
        lazily: bool = False,
    ) -> _core.Handle:
        to_world = self._affine[:3].take((order[2], order[1], order[0], 3), axis=1)
        team = _devices.indices(self._team)
        return _core.create_volume(
            team,
            shape,
            to_world,
            code,
            plan.cells,
            plan.shift,
            slab_depth,
            plan.budget,
            plan.shared_budget,
            *plan.window,
            contents,
            lazily,
        )

    def _upload(
        self, source: Source, rescale: tuple[float, float], *, borrowed: bool, freed: int
    ) -> Contents:
        code = choose_coding(source, rescale)
        shape = source.in_device_order(source.shape)
        chunks = source.chunks and source.in_device_order(source.chunks)
        itemsize = source.dtype.itemsize
        plan = bricks.plan(shape, itemsize, chunks, self._team, self._memory, freed)
        try:
            slab_depth = MAX_SIDE if plan.budget else source.slab_depth
            handle = self._create(shape, source.order, code, plan, slab_depth, source.read, borrowed)
        except MemoryError:
            if plan.budget:
                raise
            # The device has less free memory than it says, as when other programs use it.
            quarter = math.prod(shape) * min(itemsize, 4) // 4 + 1
            plan = bricks.plan(shape, itemsize, chunks, self._team, quarter, 0)
            handle = self._create(shape, source.order, code, plan, MAX_SIDE, source.read)

        contents = Contents(handle, code, value_dtype(source.dtype, rescale), source.shape, source.order)
        contents.rescale = rescale
        if plan.budget:
            # An array in memory promises to keep its values, unless the user asked to stream it.
            needs_copy = source.is_in_memory and not borrowed and self._memory is None
            contents.source = Source(source.data.copy(order="K")) if needs_copy else source
            contents.rims = Rims(source, plan.rim_sides) if plan.rim_sides else None
        elif borrowed and len(self._team) > 1:
            contents.lender = source
        return contents

    def update(self, data: Any) -> None:
        """Shows new values on the same grid. Their dtype may differ.

        A plain array holds the values themselves, unless the volume was given `rescale=`. A `Volume`, or
        another library's image, brings its own rescale.
        """
        image = None if isinstance(data, np.ndarray) else foreign.unwrap(data)
        source = Source(image.data if image else data)
        if source.shape != self.shape:
            raise ValueError(f"data must have the volume's shape {self.shape}, got {source.shape}")
        old = self._contents
        is_placed = image is not None and image.affine is not None
        rescale = check_rescale(image.rescale) if image and is_placed else self._rescale
        freed = 0 if old.source else math.prod(old.shape) * old.coding.stored_dtype.itemsize * 5 // 4
        self._contents = self._upload(source, rescale, borrowed=False, freed=freed)

    def __getstate__(self) -> dict[str, Any]:
        contents = self._contents
        voxels = contents.source or contents.raw()
        return self.__dict__ | {"_contents": (voxels, contents.order, contents.rescale)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        voxels, order, rescale = state["_contents"]
        self._affine.flags.writeable = False
        self._team = _devices.team(self._team)
        source = voxels if isinstance(voxels, Source) else Source(voxels.transpose(np.argsort(order)))
        self._contents = self._upload(source, rescale, borrowed=False, freed=0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._contents.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the values: the array's own, or a float where they are rescaled."""
        return self._contents.dtype

    @property
    def affine(self) -> NDArray[np.float64]:
        """Takes `(i, j, k, 1)` of `data[i, j, k]` to the world."""
        return self._affine

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between voxels along each of the array's axes."""
        return tuple(np.linalg.norm(self._affine[:3, :3], axis=0).tolist())

    @functools.cached_property
    def _corners(self) -> NDArray[np.float64]:
        return box_corners(self.shape, self._affine)

    @functools.cached_property
    def _to_index(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.inv(self._affine)[:3], np.float64)

    @functools.cached_property
    def _voxel_length(self) -> float:
        """The cube root of a voxel's volume."""
        return math.cbrt(abs(_determinant(self._affine.tolist())))

    @functools.cached_property
    def _slenderness(self) -> float:
        """The volume's diagonal over the shortest side of a voxel."""
        sides = [math.hypot(*axis) for axis in self._affine[:3, :3].T.tolist()]
        return math.hypot(*map(operator.mul, sides, self.shape)) / min(sides)

    @functools.cached_property
    def _unit(self) -> float:
        """The default thickness of the slab whose opacity a transfer function gives. A loader may set it."""
        return self._voxel_length

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The lowest and the highest world x, y and z that the voxels cover."""
        return np.array([self._corners.min(axis=0), self._corners.max(axis=0)])

    @property
    def value_range(self) -> tuple[float, float]:
        """The lowest and highest finite value, or NaN if there is none. A streamed volume is read once."""
        contents = self._contents
        (low, high), code = contents.stored_range, contents.coding
        if low > high:
            return math.nan, math.nan
        return code.offset + code.scale * low, code.offset + code.scale * high

    @property
    def streamed(self) -> bool:
        return self._contents.source is not None

    @property
    def device(self) -> Device:
        """The first of `devices`."""
        return self._team[0]

    @property
    def devices(self) -> tuple[Device, ...]:
        return self._team

    def _sample(self) -> NDArray[np.float64]:
        """A bounded number of small boxes of values, the same whether the volume is resident or streamed."""
        # Taken along the world's z, y and x, so that the order of a file's axes does not change the defaults.
        axes = self._affine[2::-1, :3].T.tolist()
        leanings = [[abs(part) / math.hypot(*axis) for part in axis] for axis in axes]
        order = sorted(range(3), key=lambda i: (leanings[i].index(max(leanings[i])), max(leanings[i])))
        corners, box = sample_boxes(tuple(self.shape[axis] for axis in order))
        places = [order.index(axis) for axis in range(3)]
        boxes = self._contents.boxes(corners[:, places], tuple(box[i] for i in places))
        return boxes.transpose(0, *(1 + axis for axis in order)).astype(np.float64, order="C")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Volume's values are on its device, so reading them makes a copy")
        contents = self._contents
        if not contents.source:
            values = contents.whole(
                contents.dtype, lambda stored: contents.coding.decode(stored, contents.dtype)
            )
            return np.asarray(values.transpose([contents.order.index(axis) for axis in range(3)]), dtype)
        values, axis, step = (
            np.empty(self.shape, contents.dtype),
            contents.order[0],
            contents.source.slab_depth,
        )
        for start in range(0, self.shape[axis], step):
            part = values[(slice(None),) * axis + (slice(start, start + step),)]
            part[...] = contents.boxes(np.eye(3, dtype=np.int32)[None, axis] * start, part.shape)[0]
        return np.asarray(values, dtype)

    def __repr__(self) -> str:
        size = " x ".join(f"{step:.4g}" for step in self.spacing) + (f" {self.units}" if self.units else "")
        where = f"{'streamed to' if self.streamed else 'on'} {self.device.name}"
        return f"<Volume{f' {self.name!r}' if self.name else ''}: {self.shape} {self.dtype}, {size}, {where}>"


def check_rescale(rescale: object) -> tuple[float, float]:
    if rescale is None:
        return _NO_RESCALE
    slope, intercept = _checks.finite_array("rescale", rescale, (2,)).tolist()
    if slope == 0:
        raise ValueError("rescale must be (slope, intercept) with a slope that is not 0, got 0")
    return slope, intercept
