"""Transfer functions by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _checks
from .function import TransferFunction

if TYPE_CHECKING:
    from .._volume import Volume

_BONE = TransferFunction(
    [(150, (0.75, 0.45, 0.3)), (300, (0.95, 0.85, 0.7)), (800, (1, 1, 0.95))], [(150, 0), (400, 0.8)], unit=1
)
NAMES = ("ct-bone",)


def preset(name: str, volume: Volume | None) -> TransferFunction:
    """Presets for data that has no fixed scale take their values from `volume`."""
    _checks.choice("tf", name, NAMES)
    return _BONE
