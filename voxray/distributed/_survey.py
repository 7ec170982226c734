"""Chooses, once for all chunks, what one device would choose from the whole volume.

Each choice is first tried with no voxels. If it asks for some, it is made again on a worker that has them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._render.scene import Entry, TransferLike, settled
from .._transfer import TransferFunction, presets
from .._transfer.auto import look_of
from .._volume import Volume
from .._volume.coding import Coding
from .._volume.contents import Contents, choose_coding, value_dtype
from .._volume.source import Source, Triple
from ._chunks import Graph, Grid, compute, library

Span = tuple[float, float]


class _BoxesWanted(Exception):
    pass


class _RangeWanted(Exception):
    pass


class _Sample(Source):
    def __init__(self, grid: Grid, boxes: NDArray[Any] | None) -> None:
        self.shape, self.dtype, self.is_array, self._boxes = grid.shape, grid.dtype, False, boxes

    def boxes(self, corners: NDArray[np.int32], shape: Triple) -> NDArray[Any]:
        if self._boxes is None:
            raise _BoxesWanted(list(map(tuple, corners.tolist())), shape)
        return self._boxes


class Outline(Volume):
    """A volume on no device, which can be framed and, given its sample, have defaults chosen for it."""

    def __init__(self, grid: Grid, boxes: NDArray[Any] | None = None, span: Span | None = None) -> None:
        nothing: Any = None
        self._begin(grid.affine, (), None, grid.units, None)
        self._contents = Contents(
            nothing, nothing, value_dtype(grid.dtype, grid.rescale), grid.shape, grid.order
        )
        self._contents.source, self._contents.rescale = _Sample(grid, boxes), grid.rescale
        self._span, self._unit = span, grid.unit or self._voxel_length

    @property
    def value_range(self) -> Span:
        if self._span is None:
            raise _RangeWanted
        return self._span


class Style(NamedTuple):
    tf: TransferFunction
    isovalue: float | None


def _coding(grid: Grid, boxes: NDArray[Any] | None) -> Coding:
    return choose_coding(_Sample(grid, boxes), grid.rescale)


def _style(
    grid: Grid,
    tf: TransferLike,
    mode: str,
    isovalue: float | None,
    span: Span | None,
    boxes: NDArray[Any] | None,
) -> Style | None:
    """None if the sample is so plain that the whole volume's range is needed."""
    volume = Outline(grid, boxes, span)
    try:
        given = presets.preset(tf, volume) if isinstance(tf, str) else tf
        if mode == "iso" and isovalue is None:
            isovalue = look_of(volume).threshold
        return Style(settled(Entry(volume, volume, given, None), mode), isovalue)
    except _RangeWanted:
        return None


def _answer(array: Any, grid: Grid, client: Any, *questions: Callable[[Any], Any]) -> list[Any]:
    graph, answers, keys = Graph(array, grid), {}, {}
    for number, question in enumerate(questions):
        try:
            answers[number] = question(None)
        except _BoxesWanted as wanted:
            keys[number] = graph.add_on_boxes("choose", question, graph.gather(*wanted.args))
    if keys:
        answers.update(zip(keys, graph.compute(client, list(keys.values())), strict=True))
    return [answers[number] for number in range(len(questions))]


def _finite_range(chunk: NDArray[Any]) -> NDArray[np.float64]:
    values = chunk[np.isfinite(chunk)] if chunk.dtype.kind == "f" else chunk
    return np.array([values.min(), values.max()] if values.size else [np.inf, -np.inf], np.float64)


def _value_range(array: Any, grid: Grid, client: Any) -> Span:
    ranges = np.array(compute(client, *map(library().delayed(_finite_range), array.to_delayed().ravel())))
    low, high = ranges[:, 0].min(), ranges[:, 1].max()
    if low > high:
        return math.nan, math.nan
    low, high = sorted(float(raw) * grid.rescale[0] + grid.rescale[1] for raw in (low, high))
    return low, high


def find_coding(array: Any, grid: Grid, client: Any) -> Coding:
    code: Coding = _answer(array, grid, client, functools.partial(_coding, grid))[0]
    return code


def find_coding_and_style(
    array: Any, grid: Grid, client: Any, tf: TransferLike, mode: str, isovalue: float | None
) -> tuple[Coding, Style]:
    question = functools.partial(_style, grid, tf, mode, isovalue)
    code, style = _answer(
        array, grid, client, functools.partial(_coding, grid), functools.partial(question, None)
    )
    if style is None:
        (style,) = _answer(
            array, grid, client, functools.partial(question, _value_range(array, grid, client))
        )
    return code, style
