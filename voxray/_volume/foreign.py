"""Other libraries' images, which bring their own geometry."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Unwrapped(NamedTuple):
    data: Any
    affine: NDArray[np.float64] | None = None
    rescale: tuple[float, float] | None = None
    units: str | None = None


def _is_instance(image: object, module: str, name: str) -> bool:
    """A library that is not imported has made no image."""
    return isinstance(image, getattr(sys.modules.get(module), name, ()))


def _from_stack(stack: Any) -> Unwrapped:
    for letter, plural in (("t", "time points"), ("c", "components")):
        if stack.length(letter) > 1:
            raise ValueError(
                f"data must be one 3D image, got one with {stack.length(letter)} {plural}; "
                "take one of them, or read the file with voxray.load"
            )
    return Unwrapped(stack.voxels(0, 0), stack.volume_affine, stack.rescale, stack.units)


def unwrap(image: Any) -> Unwrapped | None:
    """None for anything that is only an array."""
    from .volume import Volume

    if isinstance(image, Unwrapped):
        return image
    if isinstance(image, Volume):
        if source := image._contents.source:
            return Unwrapped(source.data, image.affine, image._contents.rescale, image.units)
        return Unwrapped(np.asarray(image), image.affine, None, image.units)
    if _is_instance(image, "nibabel.spatialimages", "SpatialImage"):
        from ..io import nifti

        return _from_stack(nifti.from_image(image))
    if _is_instance(image, "SimpleITK", "Image"):
        from ..io import itk

        return _from_stack(itk.from_image(image))
    if _is_instance(image, "torch", "Tensor"):
        # NumPy has no bfloat16 and no 8-bit floats.
        is_narrow = str(image.dtype).startswith(("torch.bfloat", "torch.float8"))
        return Unwrapped((image.float() if is_narrow else image).numpy(force=True))
    return None
