"""Other libraries' images, which bring their own geometry."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .labels import Labels


class Unwrapped(NamedTuple):
    data: Any
    affine: NDArray[np.float64] | None = None
    rescale: tuple[float, float] | None = None
    units: str | None = None


class _LabelValues:
    """Slices like the array that a `Labels` was made from."""

    def __init__(self, labels: Labels) -> None:
        self._labels, contents = labels, labels._volume._contents
        self.shape, self.dtype = labels.shape, labels._dtype
        self.strides = tuple(3 - contents.order.index(axis) for axis in range(3))
        self.chunks = contents.source and contents.source.chunks

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        first, end, _ = np.array([part.indices(n) for part, n in zip(index, self.shape, strict=True)]).T
        numbers = self._labels._volume._contents.boxes(
            first[None].astype(np.int32), tuple((end - first).tolist())
        )
        return self._labels._whole(numbers[0], self.dtype)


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
    from .labels import Labels
    from .volume import Volume

    if isinstance(image, Unwrapped):
        return image
    if isinstance(image, Volume):
        if source := image._contents.source:
            return Unwrapped(source.data, image.affine, image._contents.rescale, image.units)
        return Unwrapped(np.asarray(image), image.affine, None, image.units)
    if isinstance(image, Labels):
        return Unwrapped(_LabelValues(image), image.affine, None, image.units)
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
