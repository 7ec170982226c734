"""Finds the reader for a file or folder, and words what goes wrong in it."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .. import _files
from .._errors import Error
from . import arrays, dicom, dicom_frames, itk, mrc, nifti, nrrd, ome_zarr, slices, tiff, vtk
from .stack import AmbiguityError, Refusal, Request, Stack, check_level, choose

_MOST_FILES = 200_000
_TEXT_HEADERS = (".nrrd", ".nhdr", ".mha", ".mhd", ".vtk")


class Format(NamedTuple):
    name: str
    read: Callable[[Path, Request], Stack]
    suffixes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


def _compressed(*suffixes: str) -> tuple[str, ...]:
    return tuple(suffix + packed for suffix in suffixes for packed in ("", ".gz", ".bz2"))


_RAW = Format(
    "raw", arrays.read_raw, _compressed(".raw", ".bin", ".dat", ".vol"), ("shape", "dtype", "offset", "axes")
)
_ZARR = Format("Zarr", ome_zarr.read, (".zarr.zip", ".ozx"), ("resolution", "series", "key", "axes"))
_DICOM = Format(
    "DICOM", lambda path, request: dicom.read([path], request), (".dcm", ".dicom", ".ima"), ("series",)
)
FORMATS = (
    Format("NIfTI", nifti.read, _compressed(".nii", ".hdr", ".img")),
    Format("MGH", nifti.read, (".mgh", ".mgz")),
    Format("NRRD", nrrd.read, (".nrrd", ".nhdr")),
    Format("MetaImage", itk.read, (".mha", ".mhd")),
    _DICOM,
    Format("TIFF", tiff.read, (*slices.TIFF_SUFFIXES, ".btf", ".tf8"), ("resolution", "series", "axes")),
    Format("picture", slices.read_picture, slices.PICTURE_SUFFIXES),
    Format("MRC", mrc.read, _compressed(".mrc", ".map", ".ccp4", ".rec", ".mrcs", ".st")),
    _ZARR,
    Format("HDF5", arrays.read_hdf5, (".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".nc"), ("key", "axes")),
    Format("VTK", vtk.read, (".vti", ".vtk"), ("key",)),
    Format("NumPy", arrays.read_npy, (".npy",), ("axes",)),
    Format("NumPy", arrays.read_npz, (".npz",), ("key", "axes")),
    _RAW,
)


def _by_suffix(path: Path) -> Format | None:
    return next((kind for kind in FORMATS if path.name.lower().endswith(kind.suffixes)), None)


def stem(path: Path) -> str:
    """A name without its format's suffixes."""
    name = Path(os.path.abspath(path)).name
    known = [
        suffix for kind in FORMATS for suffix in (*kind.suffixes, ".zarr") if name.lower().endswith(suffix)
    ]
    return name[: -max(map(len, known))].removesuffix(".ome") if known else name


def _files_under(folder: Path) -> Iterator[Path]:
    """Without hidden files, such as the "._" twins that macOS leaves."""
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        count += len(names)
        if count > _MOST_FILES:
            raise Refusal(f"it holds over {_MOST_FILES:,} files; name the folder of one scan")
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _refuse_stubs(files: list[Path], scans: list[Path]) -> None:
    """A failed copy can leave a slice too short to be told from other files, but for its name."""

    def pattern(file: Path) -> tuple[Path, str]:
        return file.parent, re.sub(r"\d+", "0", file.name)

    patterns = set(map(pattern, scans))
    for file in sorted(set(files) - set(scans)):
        if pattern(file) in patterns and (size := file.stat().st_size) < dicom_frames.MARK_END:
            raise Refusal(f"{file.name} is cut short: it has {size} bytes")


def _of_folder(folder: Path) -> Format:
    if any((folder / marker).exists() for marker in ome_zarr.MARKERS):
        return _ZARR
    files = list(_files_under(folder))
    suffixes = slices.TIFF_SUFFIXES + slices.PICTURE_SUFFIXES
    scans = [
        file
        for file in files
        if _by_suffix(file) is _DICOM or (_by_suffix(file) is None and dicom_frames.looks_like_dicom(file))
    ]
    scans = scans or [
        file for file in files if file.suffix.lower() == ".img" and dicom_frames.looks_like_dicom(file)
    ]
    if scans:
        _refuse_stubs(files, scans)
        return _DICOM._replace(read=lambda _, request: dicom.read(scans, request))
    if pictures := [file for file in files if file.parent == folder and file.suffix.lower() in suffixes]:
        return Format("slices", lambda _, request: slices.read(pictures, request), (), ("series",))
    others = [str(file.relative_to(folder)) for file in files if _by_suffix(file)]
    hint = f"; name a file or folder in it, such as {others[0]!r}" if others else ""
    raise Refusal(f"the folder holds no DICOM files, slices or Zarr data{hint}")


def _format_of(path: Path, request: Request) -> Format:
    if path.is_dir():
        return _of_folder(path)
    if path.name.upper() == "DICOMDIR":
        return _of_folder(path.parent)
    if path.stat().st_size == 0:
        raise Refusal("it is empty")
    if request.shape is not None:
        return _RAW
    kind = _by_suffix(path)
    if (kind in (None, _RAW) or path.suffix.lower() == ".img") and dicom_frames.looks_like_dicom(path):
        return _DICOM
    if kind is None:
        known = " ".join(each.suffixes[0] for each in FORMATS)
        raise Refusal(
            f"its suffix is none of {known}, and it is not DICOM; raw voxels need shape= and dtype="
        )
    if path.name.lower().endswith(_TEXT_HEADERS) and (fault := _files.text_fault(path)):
        raise Refusal(fault)
    return kind


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Libraries raise whatever a damaged file leads to. Users get a ValueError that names the file."""
    try:
        yield
    except (Error, MemoryError, ImportError):
        raise
    except AmbiguityError as error:
        error.args = (f"cannot load {path}: {error}",)
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename is not None:
            raise
        cause = " ".join(str(error).split()).rpartition("ERROR: ")[2]
        if not isinstance(error, Refusal):
            cause = f"it is damaged or of another format ({type(error).__name__}: {cause})"
        raise ValueError(f"cannot load {path}: {cause}") from (
            error.__cause__ if isinstance(error, Refusal) else error
        )


def open_stack(path: Path, request: Request) -> tuple[Format, Stack]:
    with reading(path):
        kind = _format_of(path, request)
        if "resolution" not in kind.options:
            check_level(request.resolution, 1)
        if "series" not in kind.options:
            choose("series", "series", request.series, [None])
        for option in ("key", "shape", "dtype", "offset", "axes"):
            if getattr(request, option) is not None and option not in kind.options:
                raise Refusal(f"{option}= does not apply to {kind.name} files")
        return kind, kind.read(path, request)
