"""The viewer's histogram, and the axis that its sliders share."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._transfer import TransferFunction
from .._transfer.auto import look_of
from .._volume import Volume

_BINS = 64


class Histogram:
    """Of a volume's sample, over the span of its values and of a transfer function's points."""

    def __init__(self, volume: Volume, tf: TransferFunction) -> None:
        look, self._logarithmic = look_of(volume), tf.scale == "log"
        ends = [*(look.positive_window if self._logarithmic else look.window), *(tf.range or ())]
        self.low, self.high = min(ends), max(ends)
        edges = self.value(np.linspace(0, 1, _BINS + 1))
        sample = volume._sample()
        counts = np.log1p(np.histogram(sample[np.isfinite(sample)], np.maximum.accumulate(edges))[0])
        self._heights = counts / (counts.max() or 1)

    def value(self, share: Any) -> Any:
        if self._logarithmic:
            return self.low ** (1 - share) * self.high**share
        return self.low * (1 - share) + self.high * share

    def share(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self._logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def svg(self, tf: TransferFunction) -> str:
        """Bars of the logarithm of the counts, the opacity as a line, and the colours as a strip below."""

        def outline(heights: NDArray[np.float64], places: NDArray[np.float64]) -> str:
            return " ".join(
                f"{x * _BINS:.2f},{50 - 48 * y:.1f}" for x, y in zip(places, heights, strict=True)
            )

        edges, fine = np.linspace(0, 1, _BINS + 1), np.linspace(0, 1, 3 * _BINS)
        levels = tf(self.value(fine))
        strip = ",".join(
            "#{:02x}{:02x}{:02x}".format(*rgb) for rgb in (levels[::3, :3] * 255).round().astype(int)
        )
        bars = outline(np.pad(np.repeat(self._heights, 2), 1), np.repeat(edges, 2))
        line = outline(levels[:, 3] / (levels[:, 3].max() or 1), fine)
        return (
            f'<svg viewBox="0 0 {_BINS} 50" preserveAspectRatio="none" '
            'style="display:block;width:100%;height:64px">'
            f'<polygon points="{bars}" fill="#888" opacity="0.5"/>'
            f'<polyline points="{line}" fill="none" stroke="currentColor" '
            'vector-effect="non-scaling-stroke"/></svg>'
            f'<div style="height:10px;background:linear-gradient(to right,{strip})"></div>'
            '<div style="display:flex;justify-content:space-between;font-size:11px;line-height:16px">'
            f"<span>{self.low:.5g}</span><span>{self.high:.5g}</span></div>"
        )
