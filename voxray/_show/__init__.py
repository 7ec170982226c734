from .furniture import annotate
from .movie import animate

__all__ = ["animate", "annotate"]
