from ._particles import Particles
from ._spherical import from_spherical, move_spherical, to_spherical
from ._vertices import transform_vertices

__all__ = ["Particles", "from_spherical", "move_spherical", "to_spherical", "transform_vertices"]
