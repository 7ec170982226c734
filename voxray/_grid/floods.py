"""Spreads values through a grid until nothing changes."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _copies, _core, _devices
from .._devices import DeviceLike
from .._errors import BuildError
from . import arguments

_SHORTEST_ROW = 8  # The core pads rows to 16 cells, so a thinner grid is turned.


def flood(
    source: ArrayLike,
    spread: str = "value",
    *,
    passable: ArrayLike | None = None,
    limit: ArrayLike | None = None,
    combine: Literal["max", "min"] = "max",
    backward: bool = True,
    axis: int = 0,
    reverse: bool = False,
    device: DeviceLike = None,
) -> NDArray[np.float32]:
    """Repeats `out = combine(out, f(neighbour, dz, dy, dx))` over the six face neighbours of each cell of a
    3D grid until nothing changes. A rule that never settles raises `ValueError`.

    Args:
        source: What each cell starts with. A NaN cell is not passable.
        spread: `f`, as an OpenCL C expression in `value` and the move `dz`, `dy`, `dx` along axes 0, 1, 2.
        passable: Cells where this is false keep their source value and pass nothing on.
        limit: The most that each cell takes in, or the least for "min", as in greyscale reconstruction.
        combine: Whether the highest or the lowest value wins.
        backward: False forbids moves towards index 0 of `axis`, so that water never rises.
        axis: The axis along which water falls.
        reverse: Water falls towards index 0 instead.
        device: Where to run. Of several, the first serves.
    """
    grid, device = arguments.source_grid(source), _devices.team(device)[0]
    if not isinstance(spread, str):
        raise TypeError(f'spread must be an expression such as "value - 1", got {_checks.describe(spread)}')
    code = arguments.expression(spread)
    rule = arguments.COMBINE[_checks.choice("combine", combine, ("max", "min"))]
    axis, reverse = arguments.axis_index(axis), _checks.flag("reverse", reverse)
    shape = grid.shape
    row_axis = 2 if shape[2] >= min(_SHORTEST_ROW, max(shape)) else shape.index(max(shape))
    turned_axis = {row_axis: 2, 2: row_axis}.get(axis, axis)
    barred_move = -1 if _checks.flag("backward", backward) else 2 * (2 - turned_axis) + (not reverse)

    def turned(name: str, value: object) -> NDArray[Any]:
        return arguments.matching_grid(name, value, shape).swapaxes(row_axis, 2)

    mask = None if passable is None else _copies.dense(turned("passable", passable), bool, device)
    limits = None if limit is None else arguments.as_float32("limit", turned("limit", limit), device)
    grid = grid.swapaxes(row_axis, 2)
    if grid.dtype in (bool, np.uint8):
        grid = _copies.dense(grid, grid.dtype, device).view(np.uint8)
    else:
        grid = arguments.as_float32("source", grid, device)
    try:
        out = _core.flood(device._index, grid, mask, limits, code, rule, barred_move, row_axis)
    except BuildError as error:
        raise arguments.explained(error, spread, "value, dz, dy and dx") from None
    return _copies.dense(out.swapaxes(row_axis, 2), np.float32, device)
