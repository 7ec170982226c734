"""Small scenes of many kinds, some far harsher than scans are, for holding pictures to the quality bar."""

import numpy as np
from scipy import ndimage

import voxray as vr


def unit_range(field):
    return (field - field.min()) / np.ptp(field)


def random_field(random):
    shape = tuple(random.integers(16, 72, 3))
    field = unit_range(ndimage.gaussian_filter(random.normal(size=shape), random.choice([0.6, 1, 2, 4, 10])))
    kinds = {
        "smooth": lambda: field,
        "terraces": lambda: ndimage.gaussian_filter(np.floor(field * 4) / 3, random.choice([0, 0.7])),
        "noisy": lambda: field + random.normal(size=shape) * random.choice([0.01, 0.05]),
        "sparse": lambda: field**5,
        "rounded": lambda: unit_range(np.round(field * random.choice([30, 255]))),
        "ramp": lambda: unit_range(np.tensordot(random.normal(size=3), np.indices(shape), 1)),
    }
    return kinds[random.choice(list(kinds))]().astype(np.float32)


def random_scene(seed):
    """A volume, a transfer function and a camera."""
    random = np.random.default_rng(seed)
    field = random_field(random)
    volume = vr.Volume(field, spacing=(random.choice([1, 1, 1, 3, 8, 0.3]), 1, 1))
    level, width = np.quantile(field, random.uniform(0.2, 0.9)), random.choice([0.01, 0.05, 0.2, 0.5])
    peak = random.choice([0.01, 0.04, 0.15, 0.5, 0.95])
    opacities = [
        [(level, 0), (level + width, peak)],
        [(level - width, peak), (level, 0)],
        [(level - width / 2, 0), (level, peak), (level + width / 2, 0)],
        [(level - 1, 0), (level, peak / 20), (level + width, peak)],
        [(0, peak), (1, peak)],
    ]
    tf = vr.TransferFunction(
        str(random.choice(["gray", "viridis", "jet", "magma", "tab10"])),
        opacities[random.integers(len(opacities))],
        range=(0, 1) if random.random() < 0.6 else (level - width, level + width),
    )
    orbit = vr.Camera.orbit(
        volume, random.uniform(0, 360), random.uniform(-60, 60), zoom=random.choice([1, 3])
    )
    return volume, tf, orbit if random.random() < 0.8 else "anterior"
