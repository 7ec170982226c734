"""Chooses how to show a volume from a sample of its values.

The sample is sorted into one of four kinds: a CT scan in Hounsfield units, a field that spans many decades,
objects on a background, or a field that fills its box.
"""

from __future__ import annotations

import functools
import math
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .function import Curve, Span, TransferFunction

if TYPE_CHECKING:
    from .._volume import Volume

Values = NDArray[np.float64]

_TISSUE: Curve = ((0.0, 0.8, 0.5, 0.38), (0.4, 1.0, 0.82, 0.66), (1.0, 1.0, 0.98, 0.9))
_GREYS: Curve = ((0.0, 0.0, 0.0, 0.0), (1.0, 1.0, 1.0, 1.0))
_COOL_WARM: Curve = (
    (0.0, 0.15, 0.35, 0.95),
    (0.3, 0.4, 0.75, 1.0),
    (0.5, 0.95, 0.95, 0.95),
    (0.7, 1.0, 0.7, 0.3),
    (1.0, 0.9, 0.15, 0.1),
)
_EMBERS: Curve = (
    (0.0, 0.15, 0.2, 0.75),
    (0.35, 0.65, 0.25, 0.7),
    (0.65, 1.0, 0.5, 0.2),
    (1.0, 1.0, 1.0, 0.7),
)
# -9999 and its kin, and the lowest 16- and 32-bit integers.
_CUSTOMARY_FILL = re.compile(r"-?9{3,}(\.9+|\.25)?|-10{4,}|-3276[78]|-214748364[78]")
# For a transfer function that was given no colour: in a volume, and in a projection.
PLAIN_COLORS = {False: _TISSUE, True: _GREYS}


class Look(NamedTuple):
    solid: TransferFunction
    window: Span  # Holds all values but outliers.
    positive_window: Span
    threshold: float  # Parts the object from the rest; the default isovalue.
    logarithmic: bool = False


def look_of(volume: Volume) -> Look:
    return volume._contents.remember("look", lambda: _choose(volume))


def _spread(colors: Curve, low: float, high: float) -> list[tuple[float, tuple[float, ...]]]:
    return [(low * (1 - row[0]) + high * row[0], row[1:]) for row in colors]


def _quantile(ordered: Values, share: float) -> float:
    return float(ordered[round(share * (len(ordered) - 1))])


def _median(ordered: Values) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _share(ordered: Values, low: float, high: float) -> float:
    return float(ordered.searchsorted(high, "right") - ordered.searchsorted(low)) / len(ordered)


def _alpha(depth: float) -> float:
    return -math.expm1(-depth)


def _otsu(ordered: Values, low: float, high: float) -> float:
    """The threshold that leaves the two classes' means furthest apart."""
    borders = np.arange(1, 256) * ((high - low) / 256) + low
    sums = ordered.clip(low, high)
    sums -= low
    sums /= high - low
    sums.cumsum(out=sums)
    below = np.minimum(np.maximum(ordered.searchsorted(borders), 1), len(ordered) - 1)
    above = len(ordered) - below
    score = below * above * (sums[below - 1] / below - (sums[-1] - sums[below - 1]) / above) ** 2
    return _median(borders[score >= score.max() * (1 - 1e-9)])


@functools.lru_cache(maxsize=4)
def _bend_places(shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Three rows of flat indices: every seventh run of three voxels along each axis."""
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    runs = [
        [
            places[(*[slice(None)] * axis, slice(i, max(shape[axis] - 2 + i, 0)))].ravel()[::7]
            for i in range(3)
        ]
        for axis in (1, 2, 3)
    ]
    return np.hstack(runs)


def _noise(boxes: Values) -> float:
    """The standard deviation of noise, from second differences, which smooth structure barely reaches."""
    before, middle, after = boxes.take(_bend_places(boxes.shape))
    sizes = np.concatenate([[0.0], np.abs((after - middle) - (middle - before))])
    return _median(_core.sort_finite(sizes)) / (0.6745 * math.sqrt(6))


def _is_ct(ordered: Values) -> bool:
    air, tissue = _share(ordered, -1100, -600), _share(ordered, -150, 150)
    between = _share(ordered, -550, -250)
    return air > 0.01 and tissue > 0.03 and between < 0.5 * min(air + 0.05, tissue) and ordered[-1] > 150


def _ct(ordered: Values, volume: Volume) -> tuple[TransferFunction, float]:
    """Bone and contrast agent, in a veil of soft tissue that shows the body's outline."""
    veil = _alpha(1.5 / max(math.hypot(*volume.shape), 30))
    has_bone = _share(ordered, 200, math.inf) > 1e-3
    color = [
        (-400, (0.9, 0.65, 0.5)),
        (80, (0.9, 0.42, 0.3)),
        (200, (0.95, 0.75, 0.55)),
        (400, (1, 0.97, 0.88)),
    ]
    opacity = [(-700, 0), (-200, veil), (130, veil), (350, 0.7)] if has_bone else [(-500, 0), (-100, 0.6)]
    return TransferFunction(color, opacity), 250 if has_bone else -400


def _decades(low: float, high: float, size: float) -> tuple[TransferFunction, float]:
    def at(share: float) -> float:
        return float(low ** (1 - share) * high**share)

    color = [(at(row[0]), row[1:]) for row in _EMBERS]
    opacity = [(at(share), _alpha(depth / size)) for share, depth in ((0, 0), (0.3, 1), (0.6, 5), (1, 40))]
    return TransferFunction(color, opacity, scale="log"), at(0.6)


def _objects(
    ordered: Values, background: float, threshold: float, noise: float, size: float
) -> TransferFunction:
    """Solid where the objects stand clear of the noise; softer where they do not, so that it averages out."""
    bright = ordered[ordered.searchsorted(threshold, "right") :]
    typical, top = _quantile(bright, 0.5), _quantile(bright, 0.98)
    if noise == 0:
        typical = min(typical, background + 3 * (threshold - background))
    start = min(max(background + 0.7 * (threshold - background), background + 3 * noise), threshold)
    clarity = min((typical - background) / (noise or 1e-300) / 15, 1)
    solid = _alpha(max(0.8 * clarity**2, min(30 / size, 0.8)))
    return TransferFunction(_spread(_TISSUE, start, top), [(start, 0), (typical, solid)])


def _field(ordered: Values, size: float) -> TransferFunction:
    """Clear at the median and denser towards both ends, so that one sees into the box."""
    low, below, middle, above, high = (_quantile(ordered, share) for share in (0.005, 0.2, 0.5, 0.8, 0.995))
    color = _spread(_COOL_WARM[:3], low, 2 * middle - low) + _spread(_COOL_WARM[3:], 2 * middle - high, high)
    depths = ((low, 50), (below, 0.8), (middle, 0), (above, 0.8), (high, 50))
    return TransferFunction(color, [(value, _alpha(depth / size)) for value, depth in depths])


def _lobes(background: float, reach: float) -> TransferFunction:
    """For a signed field around a quiet background: blue below it and orange above."""
    depths = ((-0.6, 0.5), (-0.2, 0), (0.2, 0), (0.6, 0.5))
    color = _spread(_COOL_WARM, background - reach, background + reach)
    return TransferFunction(color, [(background + share * reach, alpha) for share, alpha in depths])


def _is_a_label_map(boxes: Values, background: float) -> bool:
    """Whether most voxels of the objects have exactly the value of the next one."""
    inside = boxes[..., 1:] != background
    return bool((inside & (boxes[..., 1:] == boxes[..., :-1])).sum() > 0.6 * inside.sum() > 0)


def _is_scattered(bright: NDArray[np.bool_]) -> bool:
    """Whether bright voxels lie next to each other hardly more often than in noise."""
    return bool((bright[..., 1:] & bright[..., :-1]).sum() < 0.04 * bright[..., 1:].sum())


def _densest(ordered: Values) -> tuple[float, float]:
    """The middle and the width of the narrowest span that holds a fifth of the values."""
    count = len(ordered) // 5
    widths = ordered[count:] - ordered[: len(ordered) - count]
    first = int(widths.argmin())
    return float(ordered[first + count // 2]), float(widths[first])


def _window(ordered: Values, volume: Volume) -> Span:
    """Leaves out values that lie far beyond the rest, unless the rest is all one value."""
    low, high = _quantile(ordered, 0.001), _quantile(ordered, 0.999)
    if low == high and len(others := ordered[ordered != low]):
        return min(low, _quantile(others, 0.02)), max(high, _quantile(others, 0.9))
    if low == high:
        return volume.value_range
    reach = high - low
    inside = ordered[ordered.searchsorted(low - reach) : ordered.searchsorted(high + reach, "right")]
    return float(inside[0]), float(inside[-1])


def _fill_value(ordered: Values) -> float | None:
    """A number that by custom stands for "no data", where it lies well apart from all other values."""
    for fill in ordered[:: max(len(ordered) - 1, 1)].tolist():
        is_huge = abs(fill) >= 1e19
        if not (is_huge or _CUSTOMARY_FILL.fullmatch(f"{fill:.0f}" if fill % 1 == 0 else f"{fill:.7g}")):
            continue
        rest = ordered[ordered != fill]
        if not rest.any():
            continue
        is_varied = np.count_nonzero(np.diff(rest)) >= 64
        gap, spread = np.abs(rest[[0, -1]] - fill).min(), rest[-1] - rest[0]
        if is_huge:
            is_apart = is_varied and np.abs(rest[[0, -1]]).max() < 1e-9 * abs(fill)
        else:  # More is asked of a positive number, which may be a label or a saturated count.
            is_apart = gap > spread / 4 if fill < 0 else is_varied and gap > 2 * spread
        if is_apart:
            return float(fill)
    return None


def _clear_of(fill: float | None, tf: TransferFunction, ordered: Values) -> TransferFunction:
    """Transparent from a little beyond the other values, since interpolation passes all that lie between."""
    if fill is None or (fill < ordered[0] and tf.scale == "log"):
        return tf
    low, high = ordered[[0, -1]].tolist()
    gap, points = max(low - fill, fill - high), tf.opacity
    margin = min(max(high - low, gap / 1000), gap / 2, 1000 * max(-low, high))
    if fill > high:
        edge = max(high + margin, points[-1][0])
        return tf.replace(opacity=[*points, (edge, points[-1][1]), (edge, 0)])
    edge = min(low - margin, points[0][0])
    return tf.replace(opacity=[(edge, 0), (edge, points[0][1]), *points])


def _choose(volume: Volume) -> Look:
    boxes = volume._sample()
    ordered = _core.sort_finite(boxes.ravel())
    if len(ordered) < boxes.size or max(-ordered[0], ordered[-1]) > 1e300:
        boxes = np.where(np.isfinite(boxes), boxes.clip(-1e300, 1e300), np.nan)
        ordered = ordered.clip(-1e300, 1e300)
    if (fill := _fill_value(ordered)) is not None:
        boxes[boxes == fill], ordered = np.nan, ordered[ordered != fill]
    if not len(ordered):
        ordered = np.nan_to_num(volume.value_range)
    low, high = ordered[[0, -1]].tolist()
    if fill is None or low < high:
        low, high = np.nan_to_num(_window(ordered, volume)).tolist()
    size = max(math.hypot(*volume.shape), 8)
    if low == high:
        shown = TransferFunction(_TISSUE[1][1:], [(low, _alpha(4 / size) if low else 0)])
        window = (min(low, 0), max(low, 0) if low else 1)
        return Look(
            _clear_of(fill, shown, ordered), window, (low / 10, low) if low > 0 else (1, 10), low or 0.5
        )

    positive = ordered[np.searchsorted(ordered, 0, "right") :]
    top = float(positive[-1]) if len(positive) else 10.0
    bottom = min(_quantile(positive, 0.02), top / 10) if len(positive) else 1.0
    tf, threshold, logarithmic = _design(boxes, ordered, low, high, volume, size)
    return Look(_clear_of(fill, tf, ordered), (low, high), (bottom, top), threshold, logarithmic)


def _spans_decades(positive: Values, has_zeros: bool) -> bool:
    """A Gaussian blob's tails span decades too, but hold nothing: there the bulk is near the peak."""
    top = _quantile(positive, 0.9999)
    # Beside zeros, small values may be mere counts or rounding errors, so more is asked of them.
    if has_zeros and _share(positive, 1e-7 * top, 0.1 * top) < 0.2:
        return False
    is_wide = _quantile(positive, 0.999) >= (1e4 if has_zeros else 300) * _quantile(positive, 0.25)
    return is_wide and _share(positive, 0.1 * top, math.inf) < 0.2


def _design(
    boxes: Values, ordered: Values, low: float, high: float, volume: Volume, size: float
) -> tuple[TransferFunction, float, bool]:
    if _is_ct(ordered):
        return *_ct(ordered, volume), False
    positive = ordered[np.searchsorted(ordered, 0, "right") :]
    if ordered[0] >= 0 and len(positive) and _spans_decades(positive, ordered[0] == 0):
        top = _quantile(positive, 0.9999)
        return *_decades(max(_quantile(positive, 0.1), top * 1e-12), top, size), True

    if ordered[0] == ordered[-1]:  # The objects are so small that the sample missed them.
        ordered = np.sort(np.append(ordered, [low, high]))
    background, width = _densest(ordered)
    noise = _noise(boxes)
    # Dark objects on a bright background, as in bright-field images, are the mirror image of the usual.
    sign = 1 if high - background >= 0.25 * (background - low) else -1
    if sign < 0:
        ordered, background, low, high = -ordered[::-1], -background, -high, -low
    threshold = max(
        _otsu(ordered[ordered.searchsorted(background) :], background, high), background + 2.5 * noise
    )
    has_background = width < 0.04 * (high - low) or width < 0.7 * noise
    is_noise = high - background < 6 * noise and _is_scattered(sign * boxes > threshold)
    if not has_background or is_noise or threshold >= min(high, ordered[-1]):
        ordered = -ordered[::-1] if sign < 0 else ordered
        return _field(ordered, size), _quantile(ordered, 0.8), False
    if background - low > max(0.6 * (high - background), 8 * noise):
        reach = max(high - background, background - low)
        return _lobes(sign * background, reach), sign * background + 0.4 * reach, False
    if noise == 0 and _is_a_label_map(boxes, sign * background):
        threshold = (background + float(ordered[ordered > background][0])) / 2
    tf = _objects(ordered, background, threshold, noise, size)
    if sign < 0:
        tf = TransferFunction([(-v, c) for v, c in tf.color[::-1]], [(-v, a) for v, a in tf.opacity[::-1]])
    return tf, sign * threshold, False
