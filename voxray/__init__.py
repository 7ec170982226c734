"""Fast, exact volume rendering and ray casting from NumPy, on any GPU or CPU through OpenCL."""

from . import datasets
from ._camera import Camera
from ._devices import Device, devices, rejected_drivers
from ._errors import BuildError, DeviceError, Error
from ._grid import flood, waterfall
from ._image import Image
from ._lighting import Lighting
from ._mesh import ClosestPoints, Crossings, Hits, Mesh, load_mesh
from ._points import Particles, from_spherical, move_spherical, to_spherical, transform_vertices
from ._program import Buffer, Kernel, LocalMemory, Program, pack3, struct_dtype, unpack3
from ._render import Layer, Pick, RayState, depth, march, pick, project, radiograph, render, slice
from ._show import animate, annotate, view
from ._transfer import TransferFunction
from ._volume import Labels, Volume
from .io import load, load_channels, load_labels

__version__ = "0.1.0"
__all__ = [
    "Buffer",
    "BuildError",
    "Camera",
    "ClosestPoints",
    "Crossings",
    "Device",
    "DeviceError",
    "Error",
    "Hits",
    "Image",
    "Kernel",
    "Labels",
    "Layer",
    "Lighting",
    "LocalMemory",
    "Mesh",
    "Particles",
    "Pick",
    "Program",
    "RayState",
    "TransferFunction",
    "Volume",
    "animate",
    "annotate",
    "datasets",
    "depth",
    "devices",
    "flood",
    "from_spherical",
    "load",
    "load_channels",
    "load_labels",
    "load_mesh",
    "march",
    "move_spherical",
    "pack3",
    "pick",
    "project",
    "radiograph",
    "rejected_drivers",
    "render",
    "slice",
    "struct_dtype",
    "to_spherical",
    "transform_vertices",
    "unpack3",
    "view",
    "waterfall",
]
