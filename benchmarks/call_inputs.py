"""Seeded inputs in three sizes for `bench_calls`. Each is made when a row first asks for it."""

from functools import cached_property
from pathlib import Path

import numpy as np

import voxray as vr

# Voxels as (z, y, x), points or rays, the side of a mesh's grid of vertices, and a picture's side.
SIZES = {
    "tiny": ((7, 9, 11), 60, 6, 16),
    "usual": ((150, 230, 210), 500_000, 300, 512),
    "huge": ((340, 450, 490), 4_000_000, 1200, 2048),
}
SPACING = (2.5, 0.7, 0.7)
KERNEL = """
__kernel void push(__global const float3 *v, __global float3 *x, float dt)
{
    x[get_global_id(0)] += dt * v[get_global_id(0)];
}
"""


class Inputs:
    def __init__(self, size: str, folder: Path) -> None:
        self.shape, self.count, self.mesh_side, self.pixels = SIZES[size]
        self.size, self.folder = size, folder
        self.tf = vr.TransferFunction([(400, (0.8, 0.4, 0.3)), (1100, (1, 1, 0.9))], [(450, 0), (1000, 0.3)])

    @cached_property
    def field(self) -> np.ndarray:
        """Folded shells, about 0 to 1, in an ellipsoid."""
        z, y, x = np.ix_(*(np.linspace(-1, 1, side, dtype=np.float32) for side in self.shape))
        inside = np.clip(8 * (0.8 - z * z - (y * y + x * x)), 0, 1)
        return inside * (0.5 + 0.25 * np.sin(9 * x + 3 * np.cos(7 * y)) + 0.25 * np.cos(11 * z + 4 * x * x))

    @cached_property
    def scan(self) -> np.ndarray:
        """int16 over a noisy background."""
        noise = np.random.default_rng(0).normal(100, 25, 1_000_003).astype(np.int16)
        return (1000 * self.field).astype(np.int16) + np.resize(noise, self.shape)

    @cached_property
    def segments(self) -> np.ndarray:
        return (self.field * 12).astype(np.uint8)

    @cached_property
    def volume(self) -> vr.Volume:
        return vr.Volume(self.scan, spacing=SPACING)

    @cached_property
    def labels(self) -> vr.Labels:
        return vr.Labels(self.segments, spacing=SPACING)

    @cached_property
    def camera(self) -> vr.Camera:
        return vr.Camera.orbit(self.volume, 115, -25)

    @cached_property
    def picture(self) -> vr.Image:
        return vr.render(self.volume, self.tf, size=max(self.pixels, 64))

    @cached_property
    def points(self) -> np.ndarray:
        """float64, in the cube from -1 to 1."""
        return np.random.default_rng(1).uniform(-1, 1, (self.count, 3))

    @cached_property
    def floats(self) -> np.ndarray:
        return self.points.astype(np.float32)

    @cached_property
    def torus(self) -> tuple[np.ndarray, np.ndarray]:
        """A closed, bumpy surface within that cube: float64 vertices and int64 faces, as trimesh has them."""
        side = self.mesh_side
        u, v = np.mgrid[:side, :side] * (2 * np.pi / side)
        tube = 0.3 + 0.04 * np.sin(9 * u) * np.cos(7 * v)
        ring = 0.6 + tube * np.cos(v)
        vertices = np.stack([ring * np.cos(u), ring * np.sin(u), tube * np.sin(v)], -1).reshape(-1, 3)
        a = np.arange(side * side).reshape(side, side)
        b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
        return vertices, np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)

    @cached_property
    def mesh(self) -> vr.Mesh:
        return vr.Mesh(*self.torus)

    @cached_property
    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.floats, np.roll(self.floats, 1, axis=0) - self.floats

    @cached_property
    def particles(self) -> vr.Particles:
        return vr.Particles(self.floats, seed=0, radius=0.3 / self.count ** (1 / 3))

    @cached_property
    def program(self) -> vr.Program:
        return vr.Program(KERNEL)

    def saved(self, name: str) -> Path:
        """The scan as "scan.npy", the segments as "segments.npy", or the torus in a format of meshes."""
        path = self.folder / name
        if path.suffix == ".npy":
            np.save(path, getattr(self, path.stem))
        else:
            import trimesh

            trimesh.Trimesh(*self.torus, process=False).export(path)
        return path
