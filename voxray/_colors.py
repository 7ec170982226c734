"""Colours and colormaps as users name them."""

from __future__ import annotations

import contextlib
import difflib
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks

RGB = tuple[float, float, float]

# Under one level of 8 bits. It leaves most colormaps few enough points for a CPU's registers.
_COLORMAP_TOLERANCE = 0.003


def rgb(name: str, color: object) -> RGB:
    """Three numbers from 0 to 1, or a name such as "gold" or "#ffd700"."""
    if isinstance(color, str):
        import cmap

        try:
            red, green, blue, _ = cmap.Color(color).rgba
        except ValueError:
            raise ValueError(f"{name} must be (r, g, b) or a colour's name, got {color!r}") from None
        return red, green, blue
    if isinstance(color, tuple | list) and len(color) == 3:
        red, green, blue = (_checks.number(name, part, low=0, high=1) for part in color)
        return red, green, blue
    return rgb(name, _checks.finite_array(name, color, (3,)).tolist())


def _simplify(stops: NDArray[np.float64]) -> NDArray[np.float64]:
    """Keeps the fewest rows of (position, r, g, b), greedily, whose lines pass near all the others."""
    kept = [0]
    for end in range(2, len(stops)):
        span = stops[kept[-1] : end + 1]
        width = span[-1, 0] - span[0, 0]
        line = span[0] + (span[:, :1] - span[0, 0]) / (width or 1) * (span[-1] - span[0])
        if np.abs(line - span)[:, 1:].max() > _COLORMAP_TOLERANCE:
            kept.append(end - 1)
    return stops[[*kept, len(stops) - 1]]


def colormap_stops(colormap: Any) -> NDArray[np.float64]:
    """Rows of (position, r, g, b), from 0 to 1, of anything that `cmap.Colormap` takes."""
    import cmap

    if callable(colormap) and not isinstance(colormap, cmap.Colormap):
        positions = np.linspace(0, 1, 256)
        return _simplify(np.column_stack([positions, np.asarray(colormap(positions))[:, :3]]))
    colormap = cmap.Colormap(colormap)
    stops = np.asarray(colormap.color_stops, np.float64)[:, :4]
    if colormap.interpolation == "nearest":
        borders = np.repeat(np.linspace(0, 1, len(stops) + 1), 2)[1:-1]
        return np.column_stack([borders, np.repeat(stops[:, 1:], 2, axis=0)])
    return _simplify(stops)


@functools.lru_cache(maxsize=64)
def named_colormap(name: str) -> NDArray[np.float64] | None:
    """None for the name of a single colour."""
    import cmap

    catalog = cmap.Colormap.catalog()
    with contextlib.suppress(ValueError):  # The catalog raises it for an unknown name, even from `in`.
        return colormap_stops(name)
    try:
        cmap.Color(name)
    except ValueError:
        similar = difflib.get_close_matches(name, list(catalog.unique_keys(prefer_short_names=True)), 3)
        hint = f"; did you mean {' or '.join(map(repr, similar))}?" if similar else ""
        raise ValueError(f"color must name a colormap or a colour, got {name!r}{hint}") from None
    return None
