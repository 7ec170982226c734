"""NRRD, with its header attached or detached, through pynrrd."""

from __future__ import annotations

import dataclasses
import difflib
import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from . import itk, lazy, space
from .stack import RGB, Refusal, Request, Stack, library

_TO_RAS = {
    "right-anterior-superior": (1, 1, 1, 1),
    "ras": (1, 1, 1, 1),
    "left-anterior-superior": (-1, 1, 1, 1),
    "las": (-1, 1, 1, 1),
    "left-posterior-superior": (-1, -1, 1, 1),
    "lps": (-1, -1, 1, 1),
}
_COMPRESSIONS = {"raw": None, "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
_VECTOR_FIELDS = ("space directions", "space origin")
# The fields that say where the voxels are. NRRD lets their names go without spaces.
_PLACING = (
    *(*_VECTOR_FIELDS, "space units", "spacings", "axis mins", "axis maxs", "centerings"),
    *("data file", "byte skip", "line skip"),
)
_SPELLINGS = {name.replace(" ", ""): name for name in _PLACING} | {"centers": "centerings"}
_SEVERAL_FILES = re.compile(r"LIST( \d+)?|.*%\d*d.*( -?\d+){3,4}")


def _spelt(name: str) -> str:
    """pynrrd passes over a field that it does not know."""
    joined = "".join(name.lower().split())
    if joined not in _SPELLINGS and (meant := difflib.get_close_matches(joined, _SPELLINGS, 1, 0.9)):
        raise Refusal(f"its field {name!r} must be spelt {_SPELLINGS[meant[0]]!r}")
    return _SPELLINGS.get(joined, name.strip().lower())


def _lines(file: BinaryIO) -> Iterator[str]:
    """As text, since pynrrd drops every byte that is not ASCII, and in the one spelling that it knows.

    The names after a LIST are no fields.
    """
    yield file.readline(80).decode("utf-8-sig", "replace")
    for number, line in enumerate(map(os.fsdecode, file), 2):
        name, colon, value = line.partition(":")
        if not colon and line.strip() and not line.startswith("#"):
            raise Refusal(f'line {number} must be "field: value", got {line.strip()[:60]!r}')
        if colon and not line.startswith("#") and not value.startswith("="):  # ":=" marks a user's own key.
            name = _spelt(name)
            value = value.lower() if name in ("type", "endian") else value
        if name in _VECTOR_FIELDS:
            value = re.sub(r"\([^)]*\)", lambda vector: "".join(vector[0].split()), value)
        yield name + colon + value
        if name == "data file" and re.match(r" *LIST\b", value):
            return


def _check_fields(header: dict[str, Any]) -> None:
    for name in ("dimension", "sizes", "type", "encoding"):
        if name not in header:
            raise Refusal(f"its header, which ends at the first blank line, has no field {name!r}")
    for name in ("sizes", "kinds", "spacings", "space directions"):
        if name in header and len(header[name]) != header["dimension"]:
            raise Refusal(f"{name} has {len(header[name])} entries for {header['dimension']} dimensions")
    if header.get("space", "").lower() in _TO_RAS:
        for name in _VECTOR_FIELDS:
            if name in header and np.shape(header[name])[-1] != 3:
                raise Refusal(f"each vector in {name} must have 3 numbers, with a point as the decimal mark")


def _axes(header: dict[str, Any]) -> str:
    """Fastest first, as the header has them."""
    count = header["dimension"]
    kinds = [kind.lower() for kind in header.get("kinds", ["???"] * count)]
    if "space directions" in header:
        is_space = [
            row is not None and np.isfinite(row).all() and np.any(row[:3])
            for row in header["space directions"]
        ]
    else:
        is_space = [kind in ("domain", "space", "???", "none") for kind in kinds]
        if count > 3 and all(is_space) and header["sizes"][0] <= len(RGB):
            is_space[0] = False
    axes, spatial = "", iter("xyzt")
    for axis, kind in enumerate(kinds):
        is_time = kind == "time" or (axis > 0 and kind in ("list", "domain", "???", "none"))
        axes += next(spatial, "?") if is_space[axis] else "t" if is_time else "c"
    return axes


def _place(header: dict[str, Any], axes: str) -> tuple[NDArray[np.float64], str | None]:
    spatial = [axis for axis, letter in enumerate(axes) if letter in "xyz"]

    def by_axis(name: str, default: Any) -> list[Any]:
        return [header.get(name, [default] * len(axes))[axis] for axis in spatial]

    if "space directions" in header:
        directions = np.transpose(by_axis("space directions", None))
        affine = space.grid(np.ones(len(spatial)), header.get("space origin", ()), directions)
        names = header.get("space units", [])
    else:
        steps, lows = np.array(by_axis("spacings", np.nan)), np.array(by_axis("axis mins", np.nan))
        cells = np.array([centering != "node" for centering in by_axis("centerings", "cell")])
        spans = (by_axis("axis maxs", np.nan) - lows) / np.maximum(header["sizes"][spatial] - 1 + cells, 1)
        steps = np.where(np.isnan(steps), spans, steps)
        affine = space.grid(steps, header.get("space origin", lows + steps * cells / 2))
        names = by_axis("units", None)
    signs = _TO_RAS.get(header.get("space", "").lower().removesuffix("-time").removesuffix("t"))
    affine, units = space.in_units(affine, [*names, None, None, None][:3], signs and "mm")
    return (np.diag(signs) @ affine if signs else affine), units


def _segment_colors(header: dict[str, Any]) -> dict[int, tuple[float, ...]]:
    """As 3D Slicer writes them."""
    segments = [
        key.removesuffix("LabelValue") for key in header if re.fullmatch(r"Segment\d+_LabelValue", key)
    ]
    return {
        int(header[f"{segment}LabelValue"]): tuple(map(float, header[f"{segment}Color"].split()))
        for segment in segments
        if f"{segment}Color" in header
    }


def read(path: Path, request: Request) -> Stack:
    nrrd = library("nrrd", "nrrd")
    with path.open("rb") as file:
        header = nrrd.read_header(_lines(file))
        start = file.tell()
    _check_fields(header)
    detached = header.get("data file")
    axes = _axes(header)
    affine, units = _place(header, axes)
    if detached and _SEVERAL_FILES.fullmatch(detached):  # pynrrd cannot read these.
        return dataclasses.replace(itk.read_with("NrrdImageIO", path), affine=affine, units=units)

    shape, encoding = header["sizes"][::-1].tolist(), header["encoding"].lower()
    skip = header.get("byte skip", 0)
    if encoding in _COMPRESSIONS and (skip >= 0 or encoding == "raw"):
        # pynrrd tells the voxels' type only by reading some, so it is given none.
        empty = {name: header[name] for name in ("type", "endian") if name in header}
        empty |= {"dimension": 1, "sizes": np.array([0]), "encoding": "raw"}
        dtype = nrrd.read_data(empty, io.BytesIO()).dtype
        source = path.parent / detached if detached else path
        with source.open("rb") as file:
            file.seek(0 if detached else start)
            for _ in zip(range(header.get("line skip", 0)), file, strict=False):
                pass
            start = file.tell()
        if skip < 0:  # The voxels end the file.
            skip = max(source.stat().st_size - start - math.prod(shape) * dtype.itemsize, 0)
        data = lazy.stored_array(source, shape, dtype, skip, _COMPRESSIONS[encoding], start)
    else:
        with path.open("rb") as file:
            file.seek(start)
            data = nrrd.read_data(header, file, str(path), index_order="C")

    is_rgb = any(kind.lower().startswith("rgb") for kind in header.get("kinds", ()))
    return Stack(
        data,
        axes[::-1],
        affine,
        units=units,
        channels=RGB if is_rgb else (),
        label_colors=_segment_colors(header),
    )
