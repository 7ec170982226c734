from .floods import flood
from .waterfalls import waterfall

__all__ = ["flood", "waterfall"]
