from .function import TransferFunction

__all__ = ["TransferFunction"]
