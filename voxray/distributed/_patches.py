"""What workers do: draw a window of the volume into a patch of the picture, merge patches, and finish."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _devices
from .._camera import Camera
from .._image import Image
from .._render import frame, render
from .._render.rays import develop
from .._render.scene import Scene
from .._volume import Volume, bricks
from .._volume.coding import Coding
from .._volume.contents import value_dtype
from .._volume.source import Source, Triple
from ._chunks import Grid, Index
from ._survey import Style

Rect = tuple[int, int, int, int]  # Left, top, right and bottom.
LAYERED_MODES = ("composite", "iso")


class Job(NamedTuple):
    """What all windows share. `options` are `render`'s for layered modes, else `Scene.describe`'s."""

    grid: Grid
    coding: Coding
    mode: str
    style: Style | None
    device: Any
    options: dict[str, Any]


class Patch(NamedTuple):
    """Premultiplied RGBA or, for a projection, the stored value and the length of ray that it stands for."""

    left: int
    top: int
    pixels: NDArray[np.float32]

    @property
    def rect(self) -> Rect:
        return self.left, self.top, self.left + self.pixels.shape[1], self.top + self.pixels.shape[0]

    def within(self, left: int, top: int) -> Index:
        """Its place in a picture that starts at (left, top)."""
        return slice(self.top - top, self.rect[3] - top), slice(self.left - left, self.rect[2] - left)


class _Held:
    """Has the whole volume's shape, and the voxels of one box."""

    def __init__(self, grid: Grid, first: Triple, voxels: NDArray[Any]) -> None:
        self.shape, self.dtype, self.strides = grid.shape, grid.dtype, grid.strides
        self._first, self._voxels = first, voxels

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return self._voxels[
            tuple(slice(s.start - at, s.stop - at) for s, at in zip(index, self._first, strict=True))
        ]


class _Crop(Camera):
    """The rays of a view from one pixel on."""

    def __init__(self, view: NDArray[np.float64], left: int, top: int) -> None:
        super().__init__((0, 0, 0), view[6])
        self._rays = np.vstack([view, (left, top, 0)])

    def _view(self, size: tuple[int, int]) -> NDArray[np.float64]:
        return self._rays


def _draw_colors(job: Job, volume: Volume, camera: Camera, size: tuple[int, int]) -> NDArray[np.float32]:
    assert job.style
    # Pictures are clipped at 1, so a light that can pass 1 is dimmed, and the colours brightened afterwards.
    light, gain = job.options["lighting"], 1.0
    if light is not None and (gain := max(light.ambient + light.diffuse + light.specular, 1.0)) > 1:
        dimmed = {name: getattr(light, name) / gain for name in ("ambient", "diffuse", "specular")}
        light = dataclasses.replace(light, **dimmed)
    options: dict[str, Any] = job.options | {
        "lighting": light,
        "mode": job.mode,
        "isovalue": job.style.isovalue,
    }
    image = render(
        volume,
        job.style.tf,
        camera=camera,
        size=size,
        background=None,
        dtype=np.float32,
        progress=False,
        **options,
    )
    pixels = np.asarray(image)
    weight = np.repeat(pixels[..., 3] * np.float32(gain), 4).reshape(pixels.shape)
    weight[..., 3] = 1
    weight *= pixels
    return weight


def draw(
    job: Job, view: NDArray[np.float64], rect: Rect, first: Triple, end: Triple, boxes: NDArray[Any]
) -> Patch | None:
    """The window from voxel `first` to `end`, cropped to what it covers of `rect`."""
    grid, (left, top, right, bottom) = job.grid, rect
    held = Source(_Held(grid, bricks.window_voxels(first, end, grid.shape)[0], boxes[0]))
    volume = Volume._window(held, first, end, job.coding, grid.affine, _devices.team(job.device))
    volume._unit = grid.unit or volume._unit
    camera, size = _Crop(view, left, top), (right - left, bottom - top)
    if job.mode in LAYERED_MODES:
        pixels = _draw_colors(job, volume, camera, size)
    else:
        description = Scene(volume, None, None).describe(None, **job.options)
        pixels = frame.draw(
            description, camera._view(size), size, job.mode, frame.Output.RAW_PROJECTION, progress=False
        )
    covered = pixels[..., -1] > 0
    rows, columns = (np.flatnonzero(covered.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return None
    pixels = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    if job.mode == "mean":
        pixels[..., 0] = np.where(pixels[..., 1] > 0, pixels[..., 0] * pixels[..., 1], 0)
    return Patch(left + columns[0], top + rows[0], pixels)


def merge(mode: str, patches: list[Patch | None]) -> Patch | None:
    """`patches` run from front to back."""
    found = [patch for patch in patches if patch is not None]
    if len(found) < 2:
        return found[0] if found else None
    lefts, tops, rights, bottoms = zip(*(patch.rect for patch in found), strict=True)
    left, top = min(lefts), min(tops)
    pixels = _spread(mode, (left, top, max(rights), max(bottoms)), found[0])
    for patch in found[1:]:
        front = pixels[patch.within(left, top)]
        if mode in LAYERED_MODES:
            front += np.repeat(1 - front[..., 3], 4).reshape(front.shape) * patch.pixels
        elif mode in ("max", "min"):
            (np.fmax if mode == "max" else np.fmin)(front, patch.pixels, out=front)
        else:
            front += patch.pixels
    return Patch(left, top, pixels)


def _spread(mode: str, rect: Rect, patch: Patch | None) -> NDArray[np.float32]:
    pixels = np.zeros((rect[3] - rect[1], rect[2] - rect[0], 4 if mode in LAYERED_MODES else 2), np.float32)
    if mode in ("max", "min"):
        pixels[..., 0] = np.nan
    if patch is not None:
        pixels[patch.within(*rect[:2])] = patch.pixels
    return pixels


def _develop(
    patch: Patch | None, size: tuple[int, int], antialias: int, background: Any, dtype: Any
) -> Image:
    behind = develop(np.zeros((1, size[0], 4), np.float32), background, dtype)
    image = frame.as_image(np.repeat(behind, size[1], axis=0))
    if patch is not None:
        left, top = (side // antialias for side in patch.rect[:2])
        right, bottom = (-(-side // antialias) for side in patch.rect[2:])
        colors = _spread(
            "composite", (left * antialias, top * antialias, right * antialias, bottom * antialias), patch
        )
        if antialias > 1:
            colors = colors.reshape(bottom - top, antialias, right - left, antialias, 4).mean(axis=(1, 3))
        image[top:bottom, left:right] = develop(colors, background, dtype)
    return image


def finish_numbers(job: Job, size: tuple[int, int], patches: list[Patch | None]) -> NDArray[Any]:
    stored, length = (
        _spread(job.mode, (0, 0, *size), merge(job.mode, patches)).astype(np.float64).transpose(2, 0, 1)
    )
    if job.mode == "mean":
        stored = np.divide(stored, length, out=np.full_like(stored, np.nan), where=length > 0)
    code = job.coding
    values = stored * code.scale + (code.offset + code.scale * code.zero) * (
        length if job.mode == "sum" else 1
    )
    is_wide = value_dtype(job.grid.dtype, job.grid.rescale).itemsize > 4
    return np.asarray(values, np.float64 if is_wide else np.float32)


def finish_picture(
    job: Job, size: tuple[int, int], canvas: dict[str, Any], patches: list[Patch | None]
) -> Image:
    """`canvas` holds `antialias`, `background` and `dtype`."""
    assert job.style
    if job.mode in LAYERED_MODES:
        return _develop(merge(job.mode, patches), size, **canvas)
    width, height = size[0] * canvas["antialias"], size[1] * canvas["antialias"]
    # The projection becomes a volume one voxel thick, so that the core colours it as it does its own.
    values = finish_numbers(job, (width, height), patches)[None, ::-1]
    middle = (width - 1) / 2, (height - 1) / 2
    camera = Camera((*middle, 1), (*middle, 0), (0, 1, 0), height=height)
    options = {"mode": "max", "interpolation": "nearest", "device": job.device, **canvas}
    return render(values, job.style.tf, camera=camera, size=size, progress=False, **options)
