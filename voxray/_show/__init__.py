from .furniture import annotate
from .movie import animate
from .notebook import view

__all__ = ["animate", "annotate", "view"]
