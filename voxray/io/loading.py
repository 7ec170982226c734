"""`load`."""

from __future__ import annotations

from .. import _files
from .._devices import DeviceLike
from .._volume import Volume
from . import nifti
from .stack import Request


def load(
    path: _files.PathLike,
    *,
    time: int = 0,
    channel: int | str | None = None,
    device: DeviceLike = None,
    memory: float | None = None,
) -> Volume:
    """The volume in a file, in physical values and in its place in the world."""
    file = _files.as_path("path", path)
    stack = nifti.read(file, Request())
    return Volume(
        stack.voxels(time, stack.find_channel(channel)),
        affine=stack.volume_affine,
        rescale=stack.rescale,
        units=stack.units,
        name=file.name,
        device=device,
        memory=memory,
    )
