"""Reads meshes through trimesh."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from .._files import PathLike, as_path
from .mesh import Mesh


def load_mesh(path: PathLike, **options: Any) -> Mesh:
    """The triangles of a PLY, STL, OBJ, OFF, glTF or other file that trimesh reads, as one `Mesh`.

    Polygons are split, the parts of a scene are put in their places, and vertex colours are kept.
    `options` are those of `Mesh`.
    """
    try:
        trimesh = importlib.import_module("trimesh")
    except ImportError as error:
        raise ImportError('reading meshes needs trimesh: pip install "voxray[mesh]"') from error

    file = as_path("path", path)
    file.open("rb").close()  # The system's own error names a missing file or a folder best.
    try:
        loaded = trimesh.load_mesh(str(file), process=False, maintain_order=True, skip_materials=True)
    except ImportError as error:
        raise ImportError(f"trimesh needs another package to read {file}: {error}") from error
    except (MemoryError, OSError):
        raise
    except Exception as error:  # Its readers raise whatever a damaged file leads to.
        raise ValueError(f"cannot read {file} as a mesh: {error}") from error
    if len(loaded.faces) == 0:
        raise ValueError(f"{file} holds no triangles")
    if loaded.visual.kind == "vertex":
        options.setdefault("color", loaded.visual.vertex_colors[:, :3])
    vertices, faces = np.asarray(loaded.vertices), np.asarray(loaded.faces)
    if file.suffix.lower() == ".stl":  # It repeats each vertex for every face. Only equal ones are merged.
        vertices, numbers = np.unique(vertices, axis=0, return_inverse=True)
        faces = numbers.reshape(-1)[faces]
    return Mesh(vertices, faces, **options)
