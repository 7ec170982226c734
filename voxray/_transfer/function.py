"""`TransferFunction`: the colour and the opacity of each value."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _colors, _files
from .._colors import RGB

if TYPE_CHECKING:
    from .._volume import Volume

MAX_POINTS = 65536
MAX_GRADIENT_POINTS = 8

Span: TypeAlias = tuple[float, float]
# Rows of a value and then what it maps to, in rising order of value.
Curve: TypeAlias = tuple[tuple[float, ...], ...]


def _curve(
    name: str, points: object, read: Callable[[str, Any], Sequence[float]], most: int = MAX_POINTS
) -> Curve:
    """Points may come in any order. Two at one value make a step, in the order given."""
    wanted = f"{name} must be a list of (value, {'(r, g, b)' if name == 'color' else 'alpha'}) pairs"
    rows = points.tolist() if isinstance(points, np.ndarray) else points
    if isinstance(rows, str | dict) or not hasattr(rows, "__iter__"):
        raise TypeError(f"{wanted}, got {_checks.describe(points)}")
    curve = []
    for point in itertools.islice(rows, most + 1):
        if not isinstance(point, tuple | list | np.ndarray) or len(point) not in (
            2,
            4 if name == "color" else 2,
        ):
            raise ValueError(f"{wanted}, got the item {_checks.describe(point)}")
        result = point[1] if len(point) == 2 else tuple(point[1:])
        curve.append((_checks.number(f"a value in {name}", point[0]), *read(name, result)))
    if not 0 < len(curve) <= most:
        raise ValueError(f"{name} must have 1 to {most} points, got {'more' if curve else 'none'}")
    return tuple(sorted(curve, key=lambda row: row[0]))


def _alpha(name: str, alpha: object) -> tuple[float]:
    return (_checks.number(name, alpha, low=0, high=1),)


def _is_one_color(color: object) -> bool:
    return isinstance(color, tuple | list | np.ndarray) and len(color) == 3 and np.isscalar(color[0])


def _limits(
    curve: Curve, values: list[float], value: float, logarithmic: bool
) -> tuple[tuple[float, ...], ...]:
    """What the curve gives just below and just above a value."""
    first, end = bisect.bisect_left(values, value), bisect.bisect_right(values, value)
    if first < end:
        return curve[first][1:], curve[end - 1][1:]
    if first in (0, len(curve)):
        return (curve[max(first - 1, 0)][1:],) * 2
    (low, *before), (high, *after) = curve[first - 1], curve[first]
    share = math.log(value / low) / math.log(high / low) if logarithmic else (value - low) / (high - low)
    return (tuple([a + share * (b - a) for a, b in zip(before, after, strict=True)]),) * 2


def merge(color: Curve, opacity: Curve, logarithmic: bool) -> NDArray[np.float64]:
    """Rows of (value, alpha, r, g, b) at the points of both curves."""
    color_values, opacity_values = [row[0] for row in color], [row[0] for row in opacity]
    rows = []
    for value in sorted({*color_values, *opacity_values}):
        alphas = _limits(opacity, opacity_values, value, logarithmic)
        colors = _limits(color, color_values, value, logarithmic)
        below, above = (value, *alphas[0], *colors[0]), (value, *alphas[1], *colors[1])
        rows += [below] if below == above else [below, above]
    return np.array(rows)


class TransferFunction:
    """Maps a volume's values to colour and opacity. It never changes; `replace` gives an edited copy.

    `color` is `[(value, (r, g, b)), ...]`, one colour, or a colormap spread over `range`. `opacity` is
    `[(value, alpha), ...]` or one number, where alpha is the opacity of a slab `unit` thick; by default that
    is one voxel. Both are linear between points, in the value or with `scale="log"` in its logarithm, and
    flat beyond. `gradient_opacity` is `[(magnitude, factor), ...]`, which scales alpha by the value's change
    for each world unit. What is left out is chosen from the data.
    """

    __slots__ = ("_color", "_colormap", "_gradient", "_hash", "_key", "_opacity", "_range", "_scale", "_unit")

    def __init__(
        self,
        color: Any = None,
        opacity: Any = None,
        *,
        range: Sequence[float] | None = None,
        unit: float | None = None,
        scale: str = "linear",
        gradient_opacity: Any = None,
    ) -> None:
        self._scale = _checks.choice("scale", scale, ("linear", "log"))
        self._unit = None if unit is None else _checks.number("unit", unit, positive=True)
        self._range: Span | None = None
        if range is not None:
            low, high = _checks.finite_array("range", range, (2,)).tolist()
            if low >= high:
                raise ValueError(f"range must be (low, high) with low below high, got {(low, high)}")
            self._range = (low, high)

        self._color: Curve | RGB | str | None = None
        self._colormap: Curve | None = None  # Over positions from 0 to 1.
        if isinstance(color, str) or callable(color):
            stops = _colors.named_colormap(color) if isinstance(color, str) else _colors.colormap_stops(color)
            self._colormap = None if stops is None else tuple(map(tuple, stops.tolist()))
            self._color = (
                _colors.rgb("color", color) if stops is None else color if isinstance(color, str) else None
            )
        elif color is not None:
            self._color = (
                _colors.rgb("color", color) if _is_one_color(color) else _curve("color", color, _colors.rgb)
            )

        self._opacity: Curve | float | None = None
        if opacity is not None:
            self._opacity = (
                _alpha("opacity", opacity)[0] if np.isscalar(opacity) else _curve("opacity", opacity, _alpha)
            )
        self._gradient = None
        if gradient_opacity is not None:
            self._gradient = _curve("gradient_opacity", gradient_opacity, _alpha, MAX_GRADIENT_POINTS)

        if self._scale == "log":
            lowest = min(
                [row[0] for row in (*self._color_curve[:1], *self._opacity_curve[:1], self._range or (1,))]
            )
            if lowest <= 0:
                raise ValueError(
                    f'with scale="log", the values of color, opacity and range must be above 0, got {lowest}'
                )
        self._key = (
            self._color,
            self._colormap,
            self._opacity,
            self._range,
            self._unit,
            self._scale,
            self._gradient,
        )
        self._hash = hash(self._key)

    @property
    def _color_curve(self) -> Curve:
        return self._color if isinstance(self._color, tuple) and isinstance(self._color[0], tuple) else ()

    @property
    def _opacity_curve(self) -> Curve:
        return self._opacity if isinstance(self._opacity, tuple) else ()

    @property
    def color(self) -> Any:
        """As it would be given: points, one colour, a colormap, or None."""
        if self._colormap and self._color is None:
            import cmap

            return cmap.Colormap(np.array([(*row, 1) for row in self._colormap]))
        return [(row[0], row[1:]) for row in self._color_curve] or self._color

    @property
    def opacity(self) -> Any:
        """As it would be given: points, one number, or None."""
        return list(self._opacity_curve) or self._opacity

    @property
    def range(self) -> Span | None:
        """As given, or else the span of the points."""
        for curve in (self._color_curve, self._opacity_curve):
            if self._range is None and curve and curve[0][0] < curve[-1][0]:
                return curve[0][0], curve[-1][0]
        return self._range

    @property
    def unit(self) -> float | None:
        return self._unit

    @property
    def scale(self) -> str:
        return self._scale

    @property
    def gradient_opacity(self) -> list[tuple[float, ...]] | None:
        return list(self._gradient) if self._gradient else None

    def _arguments(self) -> dict[str, Any]:
        names = ("color", "opacity", "unit", "scale", "gradient_opacity")
        return {name: getattr(self, name) for name in names} | {"range": self._range}

    def replace(self, **changes: Any) -> TransferFunction:
        """A copy with some of the constructor's arguments changed."""
        return TransferFunction(**self._arguments() | changes)

    @classmethod
    def auto(cls, volume: Any) -> TransferFunction:
        """One that shows what is in a volume or array, chosen from a fixed sample of its values."""
        from .._render.scene import as_volume
        from .auto import look_of

        return look_of(as_volume(volume, None, "volume")).solid

    @classmethod
    def preset(cls, name: str, volume: Any = None) -> TransferFunction:
        """By name: "ct-bone", "ct-soft-tissue", "ct-lung", "ct-angio", "mri" or "fluorescence".

        The last two take their values from `volume`.
        """
        from .._render.scene import as_volume
        from .presets import preset

        return preset(name, None if volume is None else as_volume(volume, None, "volume"), "name")

    @classmethod
    def load(
        cls, path: _files.PathLike, *, name: str | None = None, range: Sequence[float] | None = None
    ) -> TransferFunction:
        """Reads what `save` wrote, a 3D Slicer volume property (.vp, .vp.json) or a ParaView preset (.json).

        `name` chooses among several presets in one file. `range` stretches the points to other values.
        """
        from .files import load

        span = cls(range=range).range
        tf = load(_files.as_path("path", path), name)
        return tf._stretched(span) if span else tf

    def save(self, path: _files.PathLike) -> None:
        """Writes JSON, from which `load` gives an equal transfer function."""
        from .files import save

        save(self, _files.as_path("path", path))

    def _with_colormap(self, stops: Curve) -> TransferFunction:
        """A copy whose colour is exactly these rows of (position from 0 to 1, r, g, b)."""
        return _restore((None, stops, *self._key[2:]))

    def _stretched(self, span: Span, old: Span | None = None) -> TransferFunction:
        """A copy in which `span` looks as `old` did; by default that is its range."""
        if self._scale == "log" and span[0] <= 0:
            raise ValueError(f'with scale="log", range must be above 0, got {span}')
        old = old or self.range
        if old is None:
            return _restore((*self._key[:3], span, *self._key[4:]))
        warp: Callable[[float], float] = math.log if self._scale == "log" else float
        low, width = warp(old[0]), warp(old[1]) - warp(old[0])

        def moved(curve: Curve) -> Curve:
            return self._spread(tuple(((warp(row[0]) - low) / width, *row[1:]) for row in curve), span)

        color, opacity = moved(self._color_curve) or self._color, moved(self._opacity_curve) or self._opacity
        limits = self._range and tuple(row[0] for row in moved(tuple((end,) for end in self._range)))
        return _restore((color, self._colormap, opacity, limits, *self._key[4:]))

    def _settled(self, volume: Volume | None, flat: bool) -> TransferFunction:
        """A copy that gives the same picture of `volume`, and leaves nothing to be chosen from the data."""
        color, opacity = self._curves(volume, flat)
        return _restore((color, None, opacity, *self._key[3:]))

    def _is_one_hue(self) -> bool:
        """Whether its colours differ in brightness alone, and are no grey: a fluorescence channel."""
        rows = (
            self._colormap or self._color_curve or ((0.0, *self._color),)
            if isinstance(self._color, tuple)
            else self._colormap
        )
        colors = np.array(rows or [(0, 1, 1, 1)])[:, 1:]
        return bool(np.linalg.matrix_rank(colors, tol=0.02) == 1 and np.ptp(colors, axis=1).max() > 0.02)

    def _spread(self, positions: Curve, span: Span) -> Curve:
        """From positions of 0 to 1 to values."""
        low, high = span
        if self._scale == "log":
            return tuple((low ** (1 - row[0]) * high ** row[0], *row[1:]) for row in positions)
        return tuple((low * (1 - row[0]) + high * row[0], *row[1:]) for row in positions)

    def _curves(self, volume: Volume | None, flat: bool) -> tuple[Curve, Curve]:
        """Colour and opacity, with what was left out chosen from `volume`. `flat` is for a projection."""
        from .auto import PLAIN_COLORS, look_of

        def span() -> Span:
            if self.range or volume is None:
                if self.range is None:
                    raise ValueError("this transfer function takes its range from the data; give it range=")
                return self.range
            look = look_of(volume)
            return look.positive_window if self._scale == "log" else look.window

        color = self._color_curve
        if not color and isinstance(self._color, tuple):
            color = ((self._opacity_curve[0][0] if self._opacity_curve else 1.0, *self._color),)
        color = color or self._spread(self._colormap or PLAIN_COLORS[flat], span())

        opacity = self._opacity_curve
        if isinstance(self._opacity, float):
            opacity = ((color[0][0], self._opacity),)
        elif not opacity and flat and len(color) > 1:
            opacity = ((color[0][0], 1.0),)
        elif (
            not opacity and not flat and volume is not None and self.range is None and self._scale == "linear"
        ):
            opacity = look_of(volume).solid._opacity_curve
        elif not opacity:
            # A ramp under which the highest values are opaque within a tenth of the volume's width.
            voxels = (
                math.hypot(*volume.shape) * volume._voxel_length / (self._unit or volume._unit)
                if volume
                else 200
            )
            opacity = self._spread(((0.0, 0.0), (1.0, -math.expm1(-30 / voxels))), span())
        return color, opacity

    def _points(self, volume: Volume | None, flat: bool) -> NDArray[np.float64]:
        """Rows of (value, alpha, r, g, b). With `flat`, alpha is for a projection: 1 where opacity peaks."""
        points = merge(*self._curves(volume, flat), self._scale == "log")
        if flat:
            points[:, 1] /= points[:, 1].max() or 1
        return points

    def __call__(self, values: Any) -> NDArray[np.float64]:
        """The red, green, blue and alpha of values, along a new last axis."""
        points = self._points(None, flat=False)
        at, knots = _checks.real_array("values", values).astype(np.float64), points[:, 0]
        if self._scale == "log":
            at, knots = np.log(np.maximum(at, knots[0] / 2)), np.log(knots)
        return np.stack([np.interp(at, knots, points[:, column]) for column in (2, 3, 4, 1)], axis=-1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TransferFunction) and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._key,)

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name, value in self._arguments().items() if value not in (None, "linear")
        )
        return f"TransferFunction({', '.join(given)})"


def _restore(key: tuple[Any, ...]) -> TransferFunction:
    """The hash of a string differs from one process to the next."""
    tf = TransferFunction.__new__(TransferFunction)
    tf._color, tf._colormap, tf._opacity, tf._range, tf._unit, tf._scale, tf._gradient = tf._key = key
    tf._hash = hash(key)
    return tf
