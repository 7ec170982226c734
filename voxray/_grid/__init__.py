from .waterfalls import waterfall

__all__ = ["waterfall"]
