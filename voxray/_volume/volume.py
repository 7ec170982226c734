"""`Volume`: voxels on a device, and their place in the world."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _checks, _core, _devices
from .._devices import Device, DeviceLike, Team
from . import bricks, coding, foreign
from .contents import NO_RESCALE, Contents, check_rescale, choose_coding, value_dtype
from .placement import UNIT_AFFINE, box_corners, determinant, place
from .rims import Rims
from .source import MAX_SIDE, Source, Triple, sample_boxes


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
        self._rescale = NO_RESCALE

    @classmethod
    def _borrow(cls, data: Any, team: Team, argument: str) -> Volume:
        """For a plain array that outlives the volume."""
        if not isinstance(data, np.ndarray) and foreign.unwrap(data) is not None:
            return cls(data, device=team)
        volume = cls.__new__(cls)
        volume._begin(UNIT_AFFINE, team, None, None, None)
        volume._contents = volume._upload(Source(data, argument), NO_RESCALE, borrowed=True, freed=0)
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
        return math.cbrt(abs(determinant(self._affine.tolist())))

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
        return np.asarray(self._contents.values(), dtype)

    def __repr__(self) -> str:
        size = " x ".join(f"{step:.4g}" for step in self.spacing) + (f" {self.units}" if self.units else "")
        where = f"{'streamed to' if self.streamed else 'on'} {self.device.name}"
        return f"<Volume{f' {self.name!r}' if self.name else ''}: {self.shape} {self.dtype}, {size}, {where}>"
