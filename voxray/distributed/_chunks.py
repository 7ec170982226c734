"""A volume as Dask's chunks, and the graphs that bring boxes of it together on workers."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._show.extras import need
from .._volume import Labels, Volume, bricks, foreign, references
from .._volume.contents import check_rescale
from .._volume.placement import place
from .._volume.source import Source, Triple

Index = tuple[slice, ...]
Key = tuple[Any, ...]

_CHUNK_BYTES = 2**25  # For arrays that are not Dask's yet.
_MOST_WINDOW_VOXELS = 2**26
# A task costs about as much as sending a megabyte, so pieces of one chunk travel in bundles. Edges and
# corners, which many neighbours want, are kept apart from faces.
_BUNDLE_BYTES, _TINY_BYTES = 2**19, 2**14


def library(module: str = "dask") -> Any:
    return need(module, "dask", "voxray.distributed")


def scheduler(client: Any) -> Any:
    """None stands for Dask's current scheduler."""
    if client is not None and not isinstance(client, library("distributed").Client):
        raise TypeError(f"client must be a dask.distributed.Client or None, got {type(client).__name__}")
    return client


def compute(client: Any, *collections: Any) -> tuple[Any, ...]:
    return tuple(library().compute(*collections, scheduler=scheduler(client)))


class Grid(NamedTuple):
    """All that is known of a volume without its voxels."""

    shape: Triple
    dtype: np.dtype[Any]
    order: Triple
    affine: NDArray[np.float64]
    rescale: tuple[float, float]
    unit: float | None
    units: str | None

    @property
    def strides(self) -> Triple:
        return tuple(3 - self.order.index(axis) for axis in range(3))


def _as_dask(source: Source) -> Any:
    da = library("dask.array")
    if library().is_dask_collection(source.data):
        return da.asarray(source.data)
    chunks = da.core.normalize_chunks("auto", source.shape, _CHUNK_BYTES, source.dtype, source.chunks)
    meta = np.empty((0, 0, 0), source.dtype)
    return da.from_array(references.portable(source.data), chunks, name=False, asarray=True, meta=meta)


def open_chunks(data: Any, spacing: ArrayLike | None, affine: ArrayLike | None) -> tuple[Any, Grid]:
    """A Dask array, and its grid. No voxel is read."""
    if isinstance(data, Labels | list | tuple | str) or (
        not hasattr(data, "shape") and not foreign.unwrap(data)
    ):
        raise TypeError(f"data must be one Dask or Zarr array, or a Volume, got {type(data).__name__}")
    unit = data._unit if isinstance(data, Volume) and spacing is None and affine is None else None
    image = foreign.unwrap(data) or foreign.Unwrapped(data)
    data = image.data
    if any(map(math.isnan, data.shape)):
        raise ValueError("data must have chunks of known sizes; call its compute_chunk_sizes() first")
    if isinstance(getattr(data, "_meta", None), np.ma.MaskedArray):
        data = library("dask.array").ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
    source = Source(data)
    to_world = place(spacing, image.affine if affine is None and spacing is None else affine)
    grid = Grid(
        source.shape, source.dtype, source.order, to_world, check_rescale(image.rescale), unit, image.units
    )
    return _as_dask(source), grid


def window_borders(chunks: tuple[Triple, ...]) -> list[list[int]]:
    """Along each axis, the borders of blocks that are nearest to those of the chunks."""
    block, borders = bricks.BLOCK, []
    for lengths in chunks:
        *inner, length = itertools.accumulate(lengths)
        near = {(voxel + block // 2) // block * block for voxel in inner}
        borders.append([0, *sorted(b for b in near if 0 < b < length), (length // block + 1) * block])
    while math.prod(longest := [int(np.diff(axis).max()) for axis in borders]) > _MOST_WINDOW_VOXELS:
        axis, limit = borders[longest.index(max(longest))], max(longest) * 0.75
        axis += [(a + b) // (2 * block) * block for a, b in itertools.pairwise(axis) if b - a > limit]
        axis.sort()
    return borders


class Boxes(NamedTuple):
    """Boxes of one shape. `pieces` has, by task: an index into its result, a box, and the place in that."""

    how_many: int
    shape: Triple
    pieces: dict[Key, list[tuple[int | Index, int, Index]]]


def _cut(indices: list[Index], chunk: Any) -> list[NDArray[Any]]:
    """Copies, so that the chunk can go."""
    return [np.array(chunk[index]) for index in indices]


def _on_boxes(function: Callable[[NDArray[Any]], Any], grid: Grid, boxes: Boxes, inputs: list[Any]) -> Any:
    voxels = np.empty((boxes.how_many, *(boxes.shape[axis] for axis in grid.order)), grid.dtype)
    voxels = voxels.transpose(0, *(1 + np.argsort(grid.order)))
    for given, pieces in zip(inputs, boxes.pieces.values(), strict=True):
        for in_given, box, in_box in pieces:
            voxels[box][in_box] = given[in_given]
    return function(voxels)


class Graph:
    """Tasks over one array's chunks. Only the pieces that a task needs leave the worker that has a chunk."""

    def __init__(self, array: Any, grid: Grid) -> None:
        self._array, self._grid = array, grid
        self._starts = [[0, *itertools.accumulate(lengths)] for lengths in array.chunks]
        self._token = uuid.uuid4().hex
        self._tasks: dict[Key, Any] = {}
        self._bundles: dict[
            tuple[Key, bool], tuple[Key, list[Index], int]
        ] = {}  # The open ones, with their bytes.

    def add(self, name: str, function: Callable[..., Any], *inputs: Any) -> Key:
        """`inputs` are keys or lists of keys; any other argument must be bound to `function`."""
        key = (f"{name}-{self._token}", len(self._tasks))
        self._tasks[key] = (function, *inputs)
        return key

    def _overlaps(self, axis: int, first: int, end: int) -> Iterator[tuple[int, slice, slice]]:
        """Each chunk that a span reaches, with their overlap as a slice of the chunk and of the span."""
        starts = self._starts[axis]
        for chunk in range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, end)):
            low, high = max(first, starts[chunk]), min(end, starts[chunk + 1])
            if low < high:
                yield (
                    chunk,
                    slice(low - starts[chunk], high - starts[chunk]),
                    slice(low - first, high - first),
                )

    def _piece(self, chunk: Triple, index: Index) -> tuple[Key, int | Index]:
        """A task, and the index that takes this piece from its result."""
        key, voxels = (self._array.name, *chunk), math.prod(part.stop - part.start for part in index)
        if 2 * voxels > math.prod(self._array.chunks[axis][chunk[axis]] for axis in range(3)):
            return key, index  # Asking for the chunk itself draws a task to the worker that has it.
        size = voxels * self._grid.dtype.itemsize
        kind = key, size <= _TINY_BYTES
        if kind not in self._bundles or self._bundles[kind][2] + size > _BUNDLE_BYTES:
            indices: list[Index] = []
            self._bundles[kind] = self.add("cut", functools.partial(_cut, indices), key), indices, 0
        bundle, indices, held = self._bundles[kind]
        indices.append(index)
        self._bundles[kind] = bundle, indices, held + size
        return bundle, len(indices) - 1

    def gather(self, corners: list[Triple], shape: Triple) -> Boxes:
        boxes = Boxes(len(corners), shape, {})
        for box, first in enumerate(corners):
            spans = (self._overlaps(axis, first[axis], first[axis] + shape[axis]) for axis in range(3))
            for overlap in itertools.product(*spans):
                chunk, in_chunk, in_box = zip(*overlap, strict=True)
                key, in_result = self._piece(chunk, in_chunk)
                boxes.pieces.setdefault(key, []).append((in_result, box, in_box))
        return boxes

    def add_on_boxes(self, name: str, function: Callable[[NDArray[Any]], Any], boxes: Boxes) -> Key:
        """`function` gets the boxes' voxels as one array."""
        return self.add(name, functools.partial(_on_boxes, function, self._grid, boxes), list(boxes.pieces))

    def compute(self, client: Any, keys: list[Key]) -> list[Any]:
        name = f"voxray-{self._token}"
        graph = library("dask.highlevelgraph").HighLevelGraph.from_collections(
            name, self._tasks, [self._array]
        )
        delayed = library("dask.delayed").Delayed
        return list(compute(client, *(delayed(key, graph, layer=name) for key in keys)))
