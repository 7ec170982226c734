"""Volumes and movies that outgrow one machine, on a Dask cluster."""

from ._frames import render_frames
from ._pictures import project, render

__all__ = ["project", "render", "render_frames"]
