"""Keeps the voxels that the bricks of a chunked source share, so that a halo costs no chunk of its own."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .source import Source, Triple

# A brick also holds this many voxels before its first border, and from its last on.
_BEFORE, _AFTER = 2, 1


def rim_voxels(shape: Triple, sides: Triple) -> int:
    borders = [(length - 1) // side for length, side in zip(shape, sides, strict=True)]
    return sum(
        (_BEFORE + _AFTER) * count * math.prod(shape) // n for count, n in zip(borders, shape, strict=True)
    )


def _replaced(index: tuple[slice, ...], axis: int, part: slice) -> tuple[slice, ...]:
    return (*index[:axis], part, *index[axis + 1 :])


class Rims:
    """Reads bricks whose `sides` are whole chunks. All is in the device's axis order.

    A chunk leaves its rims here whenever it is decoded. So it is decoded at most once for the sake of other
    bricks, and from then on only for its own.
    """

    def __init__(self, source: Source, sides: Triple) -> None:
        assert source.chunks
        self._source, self._sides = source, sides
        self._shape, self._chunks = (
            source.in_device_order(source.shape),
            source.in_device_order(source.chunks),
        )
        self._is_known = np.zeros(
            [-(-n // chunk) for n, chunk in zip(self._shape, self._chunks, strict=True)], bool
        )
        # For each axis, the slices around each border, one border after another.
        self._rims = []
        for axis, side in enumerate(sides):
            shape = list(self._shape)
            shape[axis] = (_BEFORE + _AFTER) * ((shape[axis] - 1) // side)
            self._rims.append(np.empty(shape, source.dtype))

    def _in_rims(self, axis: int, start: int, stop: int) -> slice:
        """Of voxels around one border."""
        number, place = divmod(start + _BEFORE, self._sides[axis])
        first = (number - 1) * (_BEFORE + _AFTER) + place
        return slice(first, first + stop - start)

    def _chunks_of(self, box: tuple[slice, ...]) -> tuple[slice, ...]:
        return tuple(slice(s.start // n, -(-s.stop // n)) for s, n in zip(box, self._chunks, strict=True))

    def _decode(self, box: tuple[slice, ...]) -> NDArray[Any]:
        """`box` is whole chunks."""
        block = self._source.read(tuple(s.start for s in box), tuple(s.stop - s.start for s in box))
        if self._is_known[self._chunks_of(box)].all():
            return block
        for axis, (part, side) in enumerate(zip(box, self._sides, strict=True)):
            for border in range(
                max(-(-part.start // side), 1) * side, min(part.stop + 1, self._shape[axis]), side
            ):
                start, stop = max(border - _BEFORE, part.start), min(border + _AFTER, part.stop)
                within = _replaced((slice(None),) * 3, axis, slice(start - part.start, stop - part.start))
                self._rims[axis][_replaced(box, axis, self._in_rims(axis, start, stop))] = block[within]
        self._is_known[self._chunks_of(box)] = True
        return block

    def _halo(self, box: tuple[slice, ...], axis: int) -> NDArray[Any]:
        """`box` lies around a border of `axis`."""
        chunks = self._chunks_of(box)
        unknown = np.argwhere(~self._is_known[chunks]) + [part.start for part in chunks]
        if len(unknown):
            first = unknown.min(axis=0) * self._chunks
            end = np.minimum((unknown.max(axis=0) + 1) * self._chunks, self._shape)
            self._decode(tuple(map(slice, first.tolist(), end.tolist())))
        rim: NDArray[Any] = self._rims[axis]
        return rim[_replaced(box, axis, self._in_rims(axis, box[axis].start, box[axis].stop))]

    def read(self, first: Triple, shape: Triple) -> NDArray[Any]:
        """As `Source.read`, for a whole brick."""
        spans = []
        for start, length, side in zip(first, shape, self._sides, strict=True):
            stop = start + length
            ends_past_a_border = stop > _AFTER and (stop - _AFTER) % side == 0
            own = slice(start + _BEFORE if start else 0, stop - _AFTER if ends_past_a_border else stop)
            thirds = (slice(start, own.start), True), (own, False), (slice(own.stop, stop), True)
            spans.append([(part, is_halo) for part, is_halo in thirds if part.start < part.stop])
        brick = np.empty(shape, self._source.dtype)
        for parts in itertools.product(*spans):
            box, are_halos = zip(*parts, strict=True)
            place = tuple(slice(s.start - at, s.stop - at) for s, at in zip(box, first, strict=True))
            brick[place] = self._halo(box, are_halos.index(True)) if any(are_halos) else self._decode(box)
        return brick
