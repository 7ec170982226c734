"""`load`, `load_channels` and `load_labels`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from numpy.typing import ArrayLike, DTypeLike

from .. import _files
from .._devices import DeviceLike
from .._render.scene import Layer
from .._volume import Labels, Volume

if TYPE_CHECKING:
    from .file import File


class Options(TypedDict, total=False):
    """See `load`."""

    resolution: int
    series: int | str | None
    key: str | None
    axes: str | None
    shape: Sequence[int] | None
    dtype: DTypeLike | None
    offset: int | None
    spacing: ArrayLike | None
    affine: ArrayLike | None
    device: DeviceLike
    memory: float | None


def _open(path: _files.PathLike, options: Options, **wants: bool) -> File:
    from .file import File  # The readers would slow `import voxray`.

    return File(path, options, **wants)


def load(
    path: _files.PathLike, *, time: int = 0, channel: int | str | None = None, **options: Unpack[Options]
) -> Volume:
    """The volume in a file or folder, in physical values and in its place in the world.

    Reads NIfTI, NRRD, MetaImage, DICOM, TIFF, folders of slices, MRC, OME-Zarr, HDF5, VTK image data, NumPy
    files and raw voxels. Where the file holds several channels, series or arrays and none is chosen, the
    error lists them.

    Args:
        time: The index of a time point.
        channel: An index or a name.
        resolution: The level of a pyramid; 0 is the finest and -1 the coarsest.
        series: An index or a name, among the series of a DICOM folder, a TIFF file or a Zarr plate.
        key: The name of an array in an HDF5, Zarr, VTK or .npz file.
        axes: Such as "tzyx" or "zyxc", for files that name their axes wrongly or not at all.
        shape: Of raw voxels, as `(z, y, x)`.
        dtype: Of raw voxels, such as "uint16", or ">u2" for big-endian ones.
        offset: The number of bytes before raw voxels.
        spacing: Replaces the file's, along the loaded volume's axes. The directions are kept.
        affine: Replaces the file's.
        device: As for `Volume`.
        memory: As for `Volume`.
    """
    return _open(path, options, wants_channels=channel is not None).volume(time, channel)


def load_channels(path: _files.PathLike, *, time: int = 0, **options: Unpack[Options]) -> list[Layer]:
    """A layer for each channel, in the file's colours and display ranges. The options are those of `load`.

    Render fluorescence with `blend="add"`. Each layer's `volume.name` is its channel's name.
    """
    return _open(path, options, wants_channels=True).channels(time)


def load_labels(
    path: _files.PathLike,
    *,
    time: int = 0,
    channel: int | str | None = None,
    colors: Mapping[int, Any] | None = None,
    opacity: Mapping[int, float] | float | None = None,
    smooth: bool = True,
    **options: Unpack[Options],
) -> Labels:
    """A segmentation, in the file's colours if it has any. The options are those of `load` and `Labels`."""
    file = _open(path, options, wants_channels=channel is not None, wants_labels=True)
    return file.labels(time, channel, colors, opacity=opacity, smooth=smooth)
