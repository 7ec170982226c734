"""Triangle meshes and their queries."""

from .files import load_mesh
from .mesh import Mesh
from .results import ClosestPoints, Crossings, Hits

__all__ = ["ClosestPoints", "Crossings", "Hits", "Mesh", "load_mesh"]
