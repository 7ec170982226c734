"""Decides whether a volume is resident or streamed, and the shape of its bricks."""

from __future__ import annotations

from typing import NamedTuple

from .. import _core
from .._devices import Device, Team
from .rims import rim_voxels
from .source import MAX_SIDE, Triple

_CELL = 4
BLOCK = 16  # A brick is whole blocks.
_MOST_BRICK_VOXELS = 2**31 - 1
# Smaller bricks are more often empty or hidden. Chunked sources get larger ones, since a brick's halo
# lies in further chunks.
_STREAMED_BRICK_BYTES = 2**24
_CHUNKED_BRICK_BYTES = 2**27


class Plan(NamedTuple):
    cells: Triple  # Of a brick, in the device's axis order.
    shift: Triple
    budget: int  # 0 for a resident volume.
    shared_budget: int
    window: tuple[Triple, Triple] = (
        (0, 0, 0),
        (0, 0, 0),
    )  # The first cell and the end of the only part held.
    rim_sides: Triple | None = None  # A brick's voxels, where `Rims` should read them.


def default_budget(device: Device) -> int:
    """For all volumes on a device together. A CPU shares its memory with the user's own arrays."""
    return int(device.global_memory * (0.4 if device.kind == "cpu" else 0.7))


def _shift(side: int) -> int:
    """Borders past the chunks' own keep a brick's halo from reaching a layer of chunks on both sides."""
    return BLOCK if side >= 4 * BLOCK else 0


def _held_voxels(sides: list[int], shape: Triple) -> int:
    """At most, with halos and padding."""
    depth, height, width = (
        min(side + _shift(side) + _CELL, length) for side, length in zip(sides, shape, strict=True)
    )
    return depth * (height + 1) * (width + 20)


def _fit_sides(shape: Triple, chunks: Triple, voxels: int) -> list[int]:
    """Splits the longest side, along chunk borders for as long as there are any, until a brick fits."""
    units = [-(-chunk // BLOCK) * BLOCK for chunk in chunks]
    counts = [1, 1, 1]
    while True:
        sides = [
            -(-length // (count * unit)) * unit
            for length, count, unit in zip(shape, counts, units, strict=True)
        ]
        if _held_voxels(sides, shape) <= voxels or max(sides) <= BLOCK:
            return sides
        divisible = [axis for axis in range(3) if sides[axis] > units[axis]]
        if divisible:
            counts[max(divisible, key=sides.__getitem__)] += 1
        else:
            longest = sides.index(max(sides))
            units[longest] = -(-units[longest] // (2 * BLOCK)) * BLOCK


def _are_whole_chunks(sides: list[int], shape: Triple, chunks: Triple) -> bool:
    """Chunks that are hardly thicker than a halo do not count, since little of them is decoded in vain."""
    axes = zip(sides, shape, chunks, strict=True)
    return all(side >= length or (side % chunk == 0 and chunk >= 8) for side, length, chunk in axes)


def plan(
    shape: Triple, raw_itemsize: int, chunks: Triple | None, team: Team, memory: int | None, freed: int
) -> Plan:
    """`freed` bytes of each device's memory are about to be released."""
    itemsize = min(raw_itemsize, 4)
    size = shape[0] * shape[1] * shape[2] * itemsize
    allocation = min(device.max_allocation for device in team) - 1024
    largest = min(allocation // itemsize, _MOST_BRICK_VOXELS)
    if memory is None:
        shared = min(map(default_budget, team))
        room = min(default_budget(d) - _core.device_memory(d._index)[0] for d in team) + freed
        # A volume this small is not worth streaming, however full the device is.
        budget = shared if size * 1.15 > max(room, shared // 64) else 0
    else:
        shared, budget = 0, min(memory, *(device.global_memory * 8 // 10 for device in team))
        budget = budget if size > budget else 0

    if budget:
        wanted = _CHUNKED_BRICK_BYTES if chunks else max(_STREAMED_BRICK_BYTES, size // 4096)
        largest = min(largest, min(wanted, budget // (3 if chunks else 6)) // itemsize)
    elif _held_voxels(list(shape), shape) <= largest:
        return Plan((MAX_SIDE,) * 3, (0, 0, 0), 0, 0)
    sides = _fit_sides(shape, chunks or (1, 1, 1), largest)
    cells = tuple(side // _CELL for side in sides)
    if budget and chunks and _are_whole_chunks(sides, shape, chunks):
        rim_bytes = rim_voxels(shape, tuple(sides)) * raw_itemsize
        if rim_bytes <= budget // 3:
            return Plan(cells, (0, 0, 0), budget - rim_bytes, shared, rim_sides=tuple(sides))
    return Plan(
        cells,
        tuple(_shift(side) // _CELL if chunks else 0 for side in sides),
        budget,
        shared if budget else 0,
    )


def window_plan(first: Triple, end: Triple) -> Plan:
    """For the part between two voxels, each a multiple of `BLOCK`."""
    window = tuple(voxel // _CELL for voxel in first), tuple(voxel // _CELL for voxel in end)
    return Plan((256,) * 3, (0, 0, 0), 2**60, 0, window)


def window_voxels(first: Triple, end: Triple, shape: Triple) -> tuple[Triple, Triple]:
    """The box that the core reads for a window, with its halo."""
    return tuple(max(voxel - 2, 0) for voxel in first), tuple(map(min, (voxel + 1 for voxel in end), shape))
