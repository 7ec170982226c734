"""Small volumes and helpers for the rendering tests. Few types and options, since each is a kernel to
compile.
"""

import numpy as np
from reference import volume as reference
from scipy import ndimage

import voxray as vr

COLOR = [(0.0, (0.1, 0.3, 0.9)), (0.5, (0.9, 0.8, 0.2)), (1.0, (1.0, 0.2, 0.1))]
FOG = [(0.0, 0.0), (1.0, 0.15)]
SOLID = [(0.5, 0.0), (0.6, 0.9)]
OBLIQUE = np.array([[0.9, 0.3, 0.1, 4], [-0.4, 1.1, 0.2, -7], [0.1, -0.2, -1.4, 2], [0, 0, 0, 1]])


def blobs(shape=(30, 37, 41), seed=0, blur=2.0):
    """Float32 from 0 to 1."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return ((field - field.min()) / np.ptp(field)).astype(np.float32)


def ball(side=33):
    """The distance from the middle voxel."""
    return np.linalg.norm(np.indices((side,) * 3) - side // 2, axis=0).astype(np.float32)


def transfer(opacity=FOG, color=COLOR, **options):
    return vr.TransferFunction(color, opacity, **{"unit": 1} | options)


def rgba(scene, tf=None, **options):
    """Premultiplied float64, unlit unless told otherwise."""
    options = {"lighting": None, "size": 40} | options
    return reference.premultiplied(vr.render(scene, tf, background=None, dtype=np.float32, **options))


def twin(volume, opacity, camera, size=40, lighting=None, clip=(), steps=16, **options):
    medium = reference.Medium(
        np.asarray(volume), volume.affine, options.pop("color", COLOR), opacity, **options
    )
    return reference.integrate([medium], *camera.rays(size), min(volume.spacing) / steps, lighting, clip)


def from_below(shape, spacing=(1, 1, 1)):
    """One pixel for each voxel of `data[z, y, x]`, along +z, so that the picture is indexed [y, x]."""
    (depth, height, width), (dz, dy, dx) = shape, spacing
    middle = np.array([(width - 1) * dx / 2, (height - 1) * dy / 2, 0])
    camera = vr.Camera(middle - (0, 0, 2 * depth * dz), middle, (0, -1, 0), height=height * dy)
    return {"camera": camera, "size": (width, height)}


def levels(a, b):
    """The largest difference between two pictures from 0 to 1, in levels of 8 bits."""
    return 255 * np.abs(np.subtract(a, b)).max()
