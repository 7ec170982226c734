"""The volumes, transfer functions and views that the rendering benchmarks share."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage

import voxray as vr
from tests.reference import volume as reference

from .timing import DATA

BRAIN_FILES = [DATA / "ch2better.nii.gz", Path("/usr/share/mricron/templates/ch2better.nii.gz")]
VIEWS = 4
BRAIN_COLORS = [(0, (0, 0, 0)), (60, (0.8, 0.45, 0.35)), (130, (1, 1, 0.9))]
WAVE_COLORS = [(0, (0.2, 0.3, 0.8)), (0.5, (0.9, 0.9, 0.9)), (1, (0.8, 0.1, 0.1))]
BONE_COLORS = [(-1000, (0, 0, 0)), (150, (0.8, 0.45, 0.35)), (700, (1, 1, 0.9))]


@dataclass
class Scene:
    name: str
    data: np.ndarray  # [z, y, x]
    spacing: float
    color: list
    opacity: list
    lit: bool
    peer_step: float  # In voxels: the longest of 1, 1/2 and 1/4 that keeps OSPRay 40 dB from itself.
    distance: float = 1.35  # Of the eye from the centre, in diagonals.

    @property
    def tf(self) -> vr.TransferFunction:
        return vr.TransferFunction(self.color, self.opacity, unit=1)

    @property
    def lighting(self) -> vr.Lighting | None:
        return vr.Lighting() if self.lit else None

    def volume(self, **options: object) -> vr.Volume:
        return vr.Volume(self.data, spacing=self.spacing, **options)

    def camera(self, view: int) -> vr.Camera:
        size = np.array(self.data.shape[::-1]) * self.spacing
        centre = (size - self.spacing) / 2
        turn, tilt = math.radians(20 + 47 * view), math.radians(20)
        outwards = np.array(
            [math.cos(tilt) * math.cos(turn), math.cos(tilt) * math.sin(turn), math.sin(tilt)]
        )
        return vr.Camera(centre + self.distance * np.linalg.norm(size) * outwards, centre)

    def quality(self, volume: vr.Volume, size: int, lighting: vr.Lighting | None, rays: int) -> float:
        """The worst view's PSNR from the float64 integral at 1/16 voxel, on a seeded sample of covered
        pixels.
        """
        medium = reference.Medium(self.data, volume.affine, self.color, self.opacity)
        scores = []
        for view in range(VIEWS):
            camera = self.camera(view)
            image = vr.render(
                volume, self.tf, camera=camera, size=size, lighting=lighting, background=None, dtype="f4"
            )
            # Pixels beside covered ones count too, so that anything missed at an edge shows.
            candidates = np.argwhere(ndimage.binary_dilation(image[..., 3] > 0))
            pixels = tuple(np.random.default_rng(view).permutation(candidates)[:rays].T)
            origins, directions = (array[pixels] for array in camera.rays(size))
            expected = reference.integrate([medium], origins, directions, self.spacing / 16, lighting)
            scores.append(reference.psnr(reference.premultiplied(image[pixels]), expected))
        return min(scores)


def read(path: Path) -> np.ndarray:
    """The file's own integers, as `[z, y, x]`."""
    return np.ascontiguousarray(nibabel.load(path).dataobj.get_unscaled().T)


@cache
def brain() -> np.ndarray:
    return read(next((path for path in BRAIN_FILES if path.exists()), BRAIN_FILES[-1]))


def waves() -> np.ndarray:
    z, y, x = np.ix_(*[np.linspace(0, 1, 256)] * 3)
    field = np.sin(19 * x + 5 * np.cos(11 * y)) * np.cos(17 * z + 3 * np.sin(13 * x)) + np.sin(
        23 * y * z + 7 * x
    )
    return (0.5 + field / 4).astype(np.float32)


def large_ct() -> np.ndarray:
    """The chest CT resampled to 512^3, with noise of 12 HU as thin slices have."""
    data = read(DATA / "volumes/ct_cropped.nii.gz").astype(np.float32)
    for axis in (2, 1, 0):
        places = np.linspace(0, data.shape[axis] - 1.001, 512, dtype=np.float32)
        share = np.expand_dims(places % 1, [other for other in range(3) if other != axis])
        low = data.take(places.astype(int), axis)
        data = low + share * (data.take(places.astype(int) + 1, axis) - low)
    noise = np.random.default_rng(0).normal(0, 12, (67, 512, 512)).astype(np.int16)
    return data.astype(np.int16) + np.resize(noise, data.shape)


def cloud() -> np.ndarray:
    """Noise at every scale, as turbulence has, with a mean of 0 and a deviation of 1."""
    shape = (192, 256, 384)
    waves = np.meshgrid(
        *map(np.fft.fftfreq, shape[:2]), np.fft.rfftfreq(shape[2]), indexing="ij", sparse=True
    )
    spectrum = np.fft.rfftn(np.random.default_rng(1).standard_normal(shape, np.float32))
    field = np.fft.irfftn(spectrum / (1e-4 + sum(wave**2 for wave in waves)) ** 1.25, shape, (0, 1, 2))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def noisy_mri() -> np.ndarray:
    """Rician noise fills the background too."""
    signal = 16.0 * read(DATA / "volumes/T1.nii.gz")
    real, imaginary = np.random.default_rng(2).normal(0, 120, (2, *signal.shape))
    return np.hypot(signal + real, imaginary).astype(np.uint16)


def colormap(name: str, low: float, high: float) -> list:
    values = np.linspace(low, high, 256)
    colors = vr.TransferFunction(name, 1.0, range=(low, high))(values)[:, :3]
    return list(zip(values.tolist(), map(tuple, colors.tolist()), strict=True))


# These only serve as checks on what is tuned on the others.
UNTUNED: dict[str, Callable[[], tuple]] = {
    "atlas": lambda: (
        read(DATA / "volumes/AllenAtlas.nii.gz"),
        1,
        colormap("magma", 0, 141),
        [(0, 0), (141, 0.2)],
        True,
        1,
    ),
    "cloud": lambda: (cloud(), 1, colormap("viridis", 0, 3), [(0.5, 0), (3, 0.15)], False, 1),
    "noisy_mri": lambda: (
        noisy_mri(),
        1,
        colormap("gray", 0, 3000),
        [(200, 0), (1500, 0.02), (3000, 0.5)],
        True,
        1,
    ),
    "brain_close": lambda: (brain(), 0.5, BRAIN_COLORS, [(85, 0), (110, 0.5)], True, 1, 0.5),
}
MAKERS: dict[str, Callable[[], tuple]] = {
    "brain_solid": lambda: (brain(), 0.5, BRAIN_COLORS, [(50, 0), (80, 0.6)], True, 1),
    "brain_fog": lambda: (brain(), 0.5, BRAIN_COLORS, [(30, 0), (130, 0.03)], False, 1),
    "waves": lambda: (waves(), 1, WAVE_COLORS, [(0, 0.001), (1, 0.012)], False, 1),
    "ct_steep": lambda: (
        read(DATA / "volumes/ct_cropped.nii.gz"),
        1,
        BONE_COLORS,
        [(150, 0), (250, 0.9)],
        True,
        0.25,
    ),
    "angiogram": lambda: (
        read(DATA / "volumes/CT_AVM.nii.gz"),
        1,
        BRAIN_COLORS,
        [(40, 0), (140, 0.7)],
        True,
        0.5,
    ),
    "ct_512": lambda: (
        large_ct(),
        1,
        BONE_COLORS,
        [(-200, 0), (100, 0.002), (200, 0.004), (500, 0.4)],
        False,
        0.5,
    ),
}


def scenes(*names: str) -> Iterator[Scene]:
    """Those named here or in VOXRAY_SCENES, or else all of MAKERS; but not those whose file is missing."""
    for name in names or os.environ.get("VOXRAY_SCENES", "").split() or MAKERS:
        try:
            yield Scene(name, *(MAKERS | UNTUNED)[name]())
        except FileNotFoundError as error:
            print(f"skipping {name}: {error}")
