"""The curves that VTK draws between two points, and so ParaView and 3D Slicer, as straight pieces."""

from __future__ import annotations

import colorsys
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .function import MAX_POINTS, Curve

Levels = tuple[float, ...]  # An opacity, or a colour.
Blend = Callable[[Levels, Levels, float], Levels]

_TOLERANCE = 0.002  # Of a colour's channel, or of the larger of two opacities.
_NARROWEST = 2**-10
_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_RGB_TO_WHITES = _RGB_TO_XYZ / _RGB_TO_XYZ.sum(axis=1, keepdims=True)
_WHITES_TO_RGB = np.linalg.inv(_RGB_TO_WHITES)
_GREY_SATURATION = 0.05


class Node(NamedTuple):
    """`midpoint` and `sharpness` shape the stretch from this node to the next."""

    value: float
    levels: Levels
    midpoint: float = 0.5
    sharpness: float = 0.0


def linear(first: Levels, second: Levels, share: float) -> Levels:
    return tuple(a + share * (b - a) for a, b in zip(first, second, strict=True))


def step(first: Levels, second: Levels, share: float) -> Levels:
    return second


def _hsv(first: Levels, second: Levels, share: float, *, wraps: bool) -> Levels:
    start, end = colorsys.rgb_to_hsv(*first), colorsys.rgb_to_hsv(*second)
    if wraps:
        end = (end[0] - round(end[0] - start[0]), *end[1:])
    hue, saturation, brightness = linear(start, end, share)
    return colorsys.hsv_to_rgb(hue % 1, saturation, brightness)


@functools.lru_cache(maxsize=4)
def _to_lab(color: Levels) -> Levels:
    light = [((c + 0.055) / 1.055) ** 2.4 if c > 0.04045 else c / 12.92 for c in color]
    x, y, z = (math.cbrt(t) if t > 0.008856 else 7.787 * t + 16 / 116 for t in _RGB_TO_WHITES @ light)
    return 116 * y - 16, 500 * (x - y), 200 * (y - z)


def _from_lab(lab: Levels) -> Levels:
    y = (lab[0] + 16) / 116
    whites = [
        t**3 if t**3 > 0.008856 else (t - 16 / 116) / 7.787 for t in (y + lab[1] / 500, y, y - lab[2] / 200)
    ]
    color = [1.055 * c ** (1 / 2.4) - 0.055 if c > 0.0031308 else 12.92 * c for c in _WHITES_TO_RGB @ whites]
    return tuple(float(max(c / max(*color, 1), 0)) for c in color)


def _lab(first: Levels, second: Levels, share: float) -> Levels:
    return _from_lab(linear(_to_lab(first), _to_lab(second), share))


def _to_msh(color: Levels) -> Levels:
    """Lab in polar form: magnitude, saturation and hue."""
    lightness, a, b = _to_lab(color)
    magnitude = math.hypot(lightness, a, b)
    saturation = math.atan2(math.hypot(a, b), lightness) if magnitude > 0.001 else 0.0
    return magnitude, saturation, math.atan2(b, a) if saturation > 0.001 else 0.0


def _with_hue_from(grey: Levels, vivid: Levels) -> Levels:
    """A grey has no hue, so it gets the one that makes the way to the other colour look even."""
    if grey[1] >= _GREY_SATURATION or vivid[1] <= _GREY_SATURATION:
        return grey
    magnitude, saturation, hue = vivid
    if magnitude < grey[0] - 0.1:
        spin = saturation / math.sin(saturation) * math.sqrt((grey[0] / magnitude) ** 2 - 1)
        hue += spin if hue > -0.3 * math.pi else -spin
    return grey[0], grey[1], hue


def _diverging(first: Levels, second: Levels, share: float) -> Levels:
    """Moreland's blend, which passes through white between two distinct hues."""
    start, end = _to_msh(first), _to_msh(second)
    apart = abs(math.remainder(start[2] - end[2], math.tau))
    if min(start[1], end[1]) > _GREY_SATURATION and apart > 0.33 * math.pi:
        white = (max(start[0], end[0], 88.0), 0.0, 0.0)
        start, end, share = (start, white, 2 * share) if share < 0.5 else (white, end, 2 * share - 1)
    magnitude, saturation, hue = linear(_with_hue_from(start, end), _with_hue_from(end, start), share)
    chroma = magnitude * math.sin(saturation)
    return _from_lab((magnitude * math.cos(saturation), chroma * math.cos(hue), chroma * math.sin(hue)))


# By ParaView's names, in lower case.
COLOR_SPACES: dict[str, Blend] = {
    "rgb": linear,
    "hsv": functools.partial(_hsv, wraps=False),
    "wrapped": functools.partial(_hsv, wraps=True),
    "lab": _lab,
    "cielab": _lab,
    "diverging": _diverging,
    "step": step,
}


def _eased(position: float, node: Node) -> float:
    """How far the blend has come at a position from 0 to 1 between a node and the next."""
    middle = min(max(node.midpoint, 1e-5), 1 - 1e-5)
    if position > middle:
        return 1 - _eased_half((1 - position) / (1 - middle), node.sharpness)
    return _eased_half(position / middle, node.sharpness)


def _eased_half(position: float, sharpness: float) -> float:
    if sharpness < 0.01:
        return position / 2
    t = float(position ** (1 + 10 * sharpness)) / 2
    return t * t * (3 - 2 * t) + (1 - sharpness) * t * (1 - t) * (1 - 2 * t)


def _inner_points(node: Node, following: Node, blend: Blend) -> Iterator[tuple[float, Levels]]:
    """Positions from 0 to 1, with their levels, that straight lines need between two nodes."""
    first, second = node.levels, following.levels
    if node.sharpness > 0.99 or blend is step:
        edge = node.midpoint if node.sharpness > 0.99 else 0.0
        yield from ((edge, first), (edge, second))
        return
    tolerance = _TOLERANCE * (max(*first, *second) if len(first) == 1 else 1)

    @functools.cache
    def at(position: float) -> Levels:
        return blend(first, second, _eased(position, node))

    def split(low: float, high: float) -> Iterator[float]:
        misses = (
            math.dist(at(low + share * (high - low)), linear(at(low), at(high), share))
            for share in (0.25, 0.5, 0.75)
        )
        if high - low > _NARROWEST and max(misses) > tolerance:
            middle = node.midpoint if (low, high) == (0, 1) and 0 < node.midpoint < 1 else (low + high) / 2
            yield from (*split(low, middle), middle, *split(middle, high))

    if blend is not linear or node[2:] != (0.5, 0):
        yield from ((position, at(position)) for position in split(0, 1))


def straightened(nodes: Sequence[Node], blend: Blend = linear) -> Curve:
    """Nodes may come in any order."""
    nodes = sorted(nodes, key=lambda node: node.value)
    rows = [(node.value, *node.levels) for node in nodes[:1]]
    for node, following in itertools.pairwise(nodes):
        if node.levels != following.levels and node.value < following.value:
            for position, levels in _inner_points(node, following, blend):
                value = min(node.value + position * (following.value - node.value), following.value)
                rows.append((value, *(min(max(level, 0.0), 1.0) for level in levels)))
        rows.append((following.value, *following.levels))
        if len(rows) > MAX_POINTS:
            raise ValueError(f"its curves need more than {MAX_POINTS} points")
    return tuple(rows)
