"""Embree's Python front ends, behind one interface. Each is optional."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np


class Open3D:
    package = "open3d"

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        import open3d

        self.tensor = open3d.core.Tensor.from_numpy
        self.scene = open3d.t.geometry.RaycastingScene()
        self.scene.add_triangles(self.tensor(vertices), self.tensor(faces.view(np.uint32)))
        self.scene.cast_rays(self.tensor(np.ones((1, 6), np.float32)))  # The first query builds the tree.

    def caster(self, origins: np.ndarray, directions: np.ndarray) -> Callable[[], Any]:
        rays = self.tensor(np.concatenate([origins, directions], -1))
        return lambda: self.scene.cast_rays(rays)["t_hit"].numpy()


class Embreex:
    package = "embreex"

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        from embreex import mesh_construction, rtcore_scene

        self.scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self.scene, vertices, faces)

    def caster(self, origins: np.ndarray, directions: np.ndarray) -> Callable[[], Any]:
        return lambda: self.scene.run(origins.reshape(-1, 3), directions.reshape(-1, 3), output=1)


INSTALLED = [peer for peer in (Open3D, Embreex) if importlib.util.find_spec(peer.package)]
