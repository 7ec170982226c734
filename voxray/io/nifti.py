"""NIfTI, Analyze and FreeSurfer's MGH, through nibabel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import lazy, space
from .stack import RGB, Refusal, Request, Stack, library


def _affine(image: Any) -> NDArray[np.float64]:
    """nibabel's choice of sform, qform or bare voxel sizes, passing over one that places nothing."""
    header = image.header
    for second_try in (False, hasattr(header, "get_qform")):
        affine = header.get_qform(coded=True)[0] if second_try else image.affine
        axes = 3 if len(image.shape) > 2 and image.shape[2] > 1 else 2
        if (
            affine is not None
            and np.isfinite(affine).all()
            and np.linalg.matrix_rank(affine[:3, :axes]) == axes
        ):
            return np.array(affine, np.float64)
    return np.array(header.get_base_affine(), np.float64)


def from_image(image: Any) -> Stack:
    source, rescale = image.dataobj, None
    is_plain_proxy = type(source) is library("nibabel.arrayproxy", "all").ArrayProxy and source.order == "F"
    if is_plain_proxy:
        rescale = float(source.slope), float(source.inter)
    colors = source.dtype.names if hasattr(source, "dtype") else None
    axes = "xyztc".ljust(len(image.shape), "?")[: len(image.shape)][::-1]
    if is_plain_proxy and isinstance(source.file_like, str) and not source.file_like.lower().endswith(".zst"):
        file = Path(source.file_like)
        shape = (*source.shape[::-1], *([len(colors)] if colors else []))
        dtype = source.dtype[0] if colors else source.dtype
        data = lazy.stored_array(file, shape, dtype, int(source.offset), lazy.compression_of(file))
    else:
        data = np.asarray(source.get_unscaled() if is_plain_proxy else source).T
        data = np.stack([data[name] for name in colors], axis=-1) if colors else data
    if colors:
        axes, rescale = axes.replace("c", "?") + "c", None

    # The low three bits of xyzt_units. Files that state none are in millimetres.
    code = int(image.header["xyzt_units"]) & 7 if hasattr(image.header, "get_xyzt_units") else 0
    affine, units = space.in_units(_affine(image), [{1: "m", 3: "µm"}.get(code)] * 3, "mm")
    return Stack(data, axes, affine, "xyz", units, rescale, RGB if colors else ())


def read(path: Path, request: Request) -> Stack:
    nibabel = library("nibabel", "all")
    name = path.name.lower().removesuffix(".gz").removesuffix(".bz2")
    if name.endswith(".nii"):
        # nibabel.load rebuilds the name, and so misses a suffix in mixed case.
        with nibabel.openers.ImageOpener(str(path)) as stream:
            start = stream.read(nibabel.Nifti2Header.sizeof_hdr)
        for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
            if kind.header_class.may_contain_header(start):
                return from_image(kind.from_file_map(kind.make_file_map({"image": str(path)})))
        raise Refusal("it does not begin with a whole NIfTI header")
    return from_image(nibabel.load(path))
