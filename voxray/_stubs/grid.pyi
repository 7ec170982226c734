from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Grid: TypeAlias = NDArray[np.float32]

def waterfall(
    device: int,
    source: _Grid,
    transmit: _Grid | None,
    weights: _Grid | None,
    expression: str | None,
    radius: int,
    combine: int,
    axis: int,
    reverse: bool,
    wrap: bool,
    plan: tuple[int, int, int, int, int, int] = ...,
    /,
) -> _Grid: ...
def flood(
    device: int,
    source: _Grid | NDArray[np.uint8],
    passable: NDArray[np.bool_] | None,
    limit: _Grid | None,
    expression: str,
    combine: int,
    barred_move: int,
    swapped_axis: int,
    /,
) -> _Grid: ...
def light_sweep(
    device: int,
    extinction: _Grid,
    cell_to_world: NDArray[np.float64],
    direction: Sequence[float],
    softness: float,
    /,
) -> _Grid: ...
def light_occlusion(device: int, extinction: _Grid, cell_to_world: NDArray[np.float64], /) -> _Grid: ...
def rules_kept() -> int: ...
def swap_rule_limit(limit: int, /) -> int: ...
