from .measures import Pick, depth, pick, project, radiograph
from .pictures import render, slice
from .rays import RayState, march
from .scene import Layer

__all__ = ["Layer", "Pick", "RayState", "depth", "march", "pick", "project", "radiograph", "render", "slice"]
