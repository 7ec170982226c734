"""Other libraries' images, which bring their own geometry."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Unwrapped(NamedTuple):
    data: Any
    affine: NDArray[np.float64] | None = None
    rescale: tuple[float, float] | None = None
    units: str | None = None


def unwrap(image: object) -> Unwrapped | None:
    """None for anything that is only an array."""
    from .volume import Volume

    if isinstance(image, Volume):
        if source := image._contents.source:
            return Unwrapped(source.data, image.affine, image._contents.rescale, image.units)
        return Unwrapped(np.asarray(image), image.affine, None, image.units)
    return None
