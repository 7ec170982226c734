"""Fills a grid layer by layer."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _core, _devices
from .._devices import Device, DeviceLike
from .._errors import BuildError
from . import arguments

MAX_RADIUS = 32


def _weights(spread: object, radius: int | None, device: Device) -> NDArray[np.float32]:
    array = _checks.real_array("spread", spread)
    if array.ndim != 2 or array.shape[0] != array.shape[1] or array.shape[0] % 2 == 0:
        raise ValueError(
            f"spread must be an expression or a square array with an odd side, got shape {array.shape}"
        )
    if len(array) // 2 > MAX_RADIUS:
        raise ValueError(f"spread's radius must be at most {MAX_RADIUS}, got shape {array.shape}")
    if radius not in (None, len(array) // 2):
        raise ValueError(f"radius must be {len(array) // 2} for spread of shape {array.shape}, got {radius}")
    if not np.isfinite(array).all():
        raise ValueError(f"spread must be finite, got {_checks.describe(array)}")
    return arguments.as_float32("spread", array, device)


def waterfall(
    source: ArrayLike,
    spread: ArrayLike | str,
    *,
    radius: int | None = None,
    transmit: ArrayLike | None = None,
    combine: Literal["sum", "max", "min"] = "sum",
    boundary: Literal["open", "wrap"] = "open",
    axis: int = 0,
    reverse: bool = False,
    device: DeviceLike = None,
) -> NDArray[np.float32]:
    """Fills a 3D grid layer by layer, each cell passing its value on to the cells below and around it::

        out[0] = source[0]
        inflow[y, x] = combine over dy, dx in -r..r of f(out[k-1, y-dy, x-dx], dy, dx)
        out[k] = combine(source[k], transmit[k] * inflow)

    Args:
        source: What each cell holds of its own.
        spread: A `(2r+1, 2r+1)` array, for `f = value * spread[r+dy, r+dx]`, or an OpenCL C expression
            in `value`, `dy` and `dx`.
        radius: `r`, from 0 to 32. An expression needs it.
        transmit: Scales each cell's inflow, and broadcasts to `source`. Where it is 0 a cell takes none.
        combine: How inflows and the source are joined.
        boundary: At an "open" one what leaves is lost and nothing comes in; "wrap" is periodic.
        axis: The axis that counts layers. The other two, in order, are y and x.
        reverse: Start from the last layer.
        device: Where to run. Of several, the first serves.
    """
    grid, device = arguments.source_grid(source), _devices.team(device)[0]
    if radius is not None:
        radius = _checks.integer("radius", radius, low=0, high=MAX_RADIUS)
    weights = code = None
    if isinstance(spread, str):
        code = arguments.expression(spread)
        if radius is None:
            raise ValueError("radius must be given when spread is an expression, as in radius=1 for 3x3")
    else:
        weights = _weights(spread, radius, device)
        radius = len(weights) // 2
    rule = arguments.COMBINE[_checks.choice("combine", combine, arguments.COMBINE)]
    wrap = _checks.choice("boundary", boundary, ("open", "wrap")) == "wrap"
    axis, reverse = arguments.axis_index(axis), _checks.flag("reverse", reverse)
    factors = None
    if transmit is not None:
        factors = arguments.as_float32(
            "transmit", arguments.matching_grid("transmit", transmit, grid.shape), device
        )
    grid = arguments.as_float32("source", grid, device)
    try:
        return _core.waterfall(device._index, grid, factors, weights, code, radius, rule, axis, reverse, wrap)
    except BuildError as error:
        if isinstance(spread, str):
            raise arguments.explained(error, spread, "value, dy and dx") from None
        raise
