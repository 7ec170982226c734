"""Transfer functions by name."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .. import _checks
from .auto import look_of
from .function import TransferFunction

if TYPE_CHECKING:
    from .._volume import Volume

# In Hounsfield units, with the opacity of one millimetre.
_CT = {
    "ct-bone": TransferFunction(
        [(130, (0.72, 0.45, 0.3)), (280, (0.95, 0.85, 0.68)), (700, (1, 0.99, 0.93))],
        [(130, 0), (400, 0.8)],
        unit=1,
    ),
    # Fat is clear, which bares muscles and organs.
    "ct-soft-tissue": TransferFunction(
        [
            (-30, (0.62, 0.2, 0.14)),
            (50, (0.82, 0.33, 0.25)),
            (130, (0.96, 0.62, 0.42)),
            (300, (1, 0.96, 0.86)),
        ],
        [(-20, 0), (50, 0.12), (150, 0.35), (400, 0.8)],
        unit=1,
    ),
    # A haze for the air sacs, and denser where they border on vessels and airways. The body is clear.
    "ct-lung": TransferFunction(
        [(-900, (0.4, 0.68, 1)), (-780, (0.7, 0.9, 1)), (-650, (1, 0.9, 0.85)), (-450, (1, 0.7, 0.62))],
        [(-930, 0), (-820, 0.008), (-700, 0.035), (-560, 0.14), (-450, 0)],
        unit=1,
    ),
    # Blood with contrast agent is red; bone and calcium, above it, are pale.
    "ct-angio": TransferFunction(
        [(110, (0.55, 0.06, 0.05)), (220, (0.92, 0.2, 0.12)), (340, (1, 0.6, 0.42)), (480, (1, 0.97, 0.9))],
        [(110, 0), (200, 0.15), (340, 0.35), (500, 0.9)],
        unit=1,
    ),
}


def _signal(volume: Volume) -> tuple[float, float]:
    """Where the signal leaves the background, and its top."""
    look = look_of(volume)
    low, high = look.window
    return (look.threshold if low < look.threshold < high else low / 2 + high / 2), high


def _mri(volume: Volume) -> TransferFunction:
    """Opaque, pale tissue that begins where the background ends."""
    threshold, top = _signal(volume)
    start = threshold - 0.3 * (threshold - look_of(volume).window[0])
    middle = threshold + 0.3 * (top - threshold)
    color = [(start, (0.72, 0.58, 0.52)), (middle, (0.97, 0.88, 0.8)), (top, (1, 1, 0.97))]
    return TransferFunction(color, [(start, 0), (middle, 0.8)])


def _fluorescence(volume: Volume) -> TransferFunction:
    """A green glow that whitens at its brightest, and is thin enough to show what lies within."""
    threshold, top = _signal(volume)
    start = threshold - 0.5 * (threshold - look_of(volume).window[0])
    middle = threshold + 0.3 * (top - threshold)
    size = max(math.hypot(*volume.shape), 8)
    color = [(start, (0, 0.45, 0.15)), (middle, (0.15, 1, 0.25)), (top, (0.9, 1, 0.75))]
    depths = ((start, 0), (middle, 12), (top, 90))
    return TransferFunction(color, [(value, -math.expm1(-depth / size)) for value, depth in depths])


_FITTED = {"mri": _mri, "fluorescence": _fluorescence}
NAMES = (*_CT, *_FITTED)


def preset(name: str, volume: Volume | None, argument: str = "tf") -> TransferFunction:
    """Presets for data that has no fixed scale take their values from `volume`."""
    if _checks.choice(argument, name, NAMES) in _CT:
        return _CT[name]
    if volume is None:
        raise ValueError(
            f"the preset {name!r} takes its values from the data; give TransferFunction.preset a volume"
        )
    return volume._contents.remember(name, lambda: _FITTED[name](volume))
