"""Reads volumes from files, each format through its field's own library."""

from .loading import load, load_channels, load_labels

__all__ = ["load", "load_channels", "load_labels"]
