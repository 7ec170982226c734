from .labels import Labels
from .volume import Volume

__all__ = ["Labels", "Volume"]
