"""Reads volumes from files, each format through its field's own library."""

from .loading import load

__all__ = ["load"]
