"""Units of length, and the pieces of an affine."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])

_MILLIMETRES = {
    "pm": 1e-9,
    "Å": 1e-7,
    "nm": 1e-6,
    "µm": 1e-3,
    "mm": 1.0,
    "cm": 10.0,
    "in": 25.4,
    "m": 1e3,
    "km": 1e6,
}
_SPELLINGS = {
    "pm": ("picometer",),
    "Å": ("å", "a", "angstrom"),
    "nm": ("nanometer",),
    # ImageJ writes the micro sign as an escape, and OME-XML's writers use it or the Greek letter.
    "µm": ("um", "micron", "micrometer", "\\u00b5m", "\u03bcm"),
    "mm": ("millimeter",),
    "cm": ("centimeter",),
    "in": ("inch", "inche"),
    "m": ("meter",),
    "km": ("kilometer",),
}
_SYMBOLS = {spelling: symbol for symbol, others in _SPELLINGS.items() for spelling in (symbol, *others)}


def unit_symbol(name: object) -> str | None:
    """None for anything that is not a length, such as "pixel"."""
    return _SYMBOLS.get(str(name).strip().lower().replace("metre", "meter").removesuffix("s"))


def in_units(
    affine: NDArray[np.float64], names: Sequence[object], target: str | None = None
) -> tuple[NDArray[np.float64], str | None]:
    """From world axes that each have a unit to `target`, by default x's unit."""
    symbols = [unit_symbol(name) for name in names]
    target = target or symbols[0]
    factors = [
        _MILLIMETRES[symbol] / _MILLIMETRES[target] if symbol and target else 1.0 for symbol in symbols
    ]
    return np.diag([*factors, 1.0]) @ affine, target


def grid(
    spacing: ArrayLike, origin: ArrayLike = (), directions: ArrayLike | None = None
) -> NDArray[np.float64]:
    """An affine from up to three axes. `directions` has a column for each. An unset spacing counts as 1."""
    steps = np.array(spacing, np.float64)[:3]
    steps[~np.isfinite(steps) | (steps == 0)] = 1
    count, start = len(steps), np.array(origin, np.float64)[:3]
    affine = np.diag([0.0, 0, 0, 1])
    columns = np.eye(count) if directions is None else np.array(directions, np.float64)[:3, :count]
    affine[: len(columns), :count] = columns * steps
    affine[: len(start), 3] = np.nan_to_num(start)
    return affine
