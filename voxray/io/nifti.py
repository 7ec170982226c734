"""NIfTI, Analyze and FreeSurfer's MGH, through nibabel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from .stack import Request, Stack


def from_image(image: Any) -> Stack:
    data = image.dataobj
    rescale = (float(data.slope), float(data.inter))
    data = data.get_unscaled()
    return Stack(data, "xyztc??"[: data.ndim], np.array(image.affine), "xyz", "mm", rescale)


def read(path: Path, request: Request) -> Stack:
    import nibabel

    return from_image(nibabel.load(path))
