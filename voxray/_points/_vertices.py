"""The model-view-projection-viewport pipeline."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _core, _devices
from .._devices import DeviceLike
from ._rows import float_rows

_IDENTITY = np.eye(4)


def transform_vertices(
    vertices: ArrayLike,
    model: ArrayLike | None = None,
    view: ArrayLike | None = None,
    projection: ArrayLike | None = None,
    viewport: ArrayLike | None = None,
    *,
    indices: ArrayLike | None = None,
    instance: ArrayLike | None = None,
    device: DeviceLike = None,
) -> NDArray[np.float32]:
    """Rows `(x, y, z, clip w)` of `projection @ view @ model @ vertex`, divided by w, as in OpenGL.

    With `viewport=(x, y, width, height)` they are window coordinates and a depth in 0..1; without, normalised
    device coordinates. Where w <= 0, x, y and z are NaN.

    `vertices` is (N, 3) or (N, 4), and `indices` picks from them first. A (K, 4, 4) `model` gives (K, N, 4),
    unless `instance` names one model for each picked vertex.
    """
    team = _devices.team(device)
    table = float_rows("vertices", vertices, (3, 4))
    models = _IDENTITY if model is None else _models(model)
    matrices = _compose(models, view, projection, viewport)
    shape = table.shape[:-1]

    picks = None
    if indices is not None:
        if table.ndim != 2:
            raise ValueError(f"with indices, vertices must have shape (N, 3) or (N, 4), got {table.shape}")
        picks = _index_array("indices", indices, len(table), "vertices")
        shape, picks = picks.shape, picks.reshape(-1)
        room = min(min(member.max_allocation, member.global_memory // 4) for member in team)
        if table.nbytes > room or 16 * len(picks) < len(table):
            table, picks = table[picks], None  # The table does not fit, or is not worth sending.

    instances = None
    if instance is None:
        shape = models.shape[:-2] + shape
    else:
        if models.ndim != 3:
            raise ValueError(f"with instance, model must have shape (K, 4, 4), got shape {models.shape}")
        instances = _index_array("instance", instance, len(models), "models")
        if instances.shape != shape:
            raise ValueError(f"instance must have shape {shape}, one for each vertex, got {instances.shape}")
        instances = instances.reshape(-1)

    rows = _core.transform_vertices(
        _devices.indices(team), table, table.shape[-1] == 4, matrices, picks, instances
    )
    return rows.reshape(*shape, 4)


def _models(model: ArrayLike) -> NDArray[np.float64]:
    array = _checks.real_array("model", model)
    if array.ndim not in (2, 3) or array.shape[-2:] != (4, 4):
        raise ValueError(f"model must have shape (4, 4) or (K, 4, 4), got shape {array.shape}")
    return _checks.finite_array("model", array, array.shape)


def _compose(
    models: NDArray[np.float64], view: object, projection: object, viewport: object
) -> NDArray[np.float64]:
    """One matrix for each model. The viewport leaves w alone, so it can come before the division."""
    shared = _IDENTITY
    if viewport is not None:
        x, y, width, height = _checks.finite_array("viewport", viewport, (4,)).tolist()
        if width <= 0 or height == 0:
            raise ValueError(
                f"viewport must be (x, y, width, height) with an area, got {x, y, width, height}"
            )
        shared = np.array(
            [
                [width / 2, 0, 0, x + width / 2],
                [0, height / 2, 0, y + height / 2],
                [0, 0, 0.5, 0.5],
                [0, 0, 0, 1],
            ]
        )
    if projection is not None:
        shared = shared @ _checks.finite_array("projection", projection, (4, 4))
    if view is not None:
        shared = shared @ _checks.finite_array("view", view, (4, 4))
    return (shared @ models).reshape(-1, 4, 4)


def _index_array(name: str, value: object, count: int, things: str) -> NDArray[Any]:
    """Contiguous uint32 or uint64, each below `count`."""
    array = _checks.real_array(name, value)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} must hold integers, got {array.dtype}")
    wide = array.itemsize == 8 or count > 2**31
    signed = np.int64 if wide else np.int32
    if array.dtype.kind == "u" and array.itemsize >= 4:
        unsigned = np.require(array, np.uint64 if wide else np.uint32, ["C", "A"])
    else:  # Negative values turn into large ones, so one pass finds both faults.
        unsigned = np.require(array, signed, ["C", "A"]).view(np.uint64 if wide else np.uint32)
    if unsigned.size and int(unsigned.max()) >= count:
        place = int(np.argmax(unsigned.reshape(-1) >= count))
        raise IndexError(
            f"{name} holds {array.flat[place]} at position {place}, and there are {count} {things}"
        )
    return unsigned
