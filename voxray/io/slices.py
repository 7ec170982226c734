"""Folders of pictures: TIFF through tifffile, and the others through Pillow."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import lazy, tiff
from .stack import DECODING_THREADS, RGB, Refusal, Request, Stack, choose, library

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".jp2")

_NUMBER = re.compile(r"(\d+)")
_DECIMAL = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)(?!\.?\d)")
_AXIS_BEFORE_A_NUMBER = re.compile(r"(?:^|[^a-z])(?:(?P<c>c|ch|channel|w)|(?P<t>t|tp|time))[-_ =]?$")


def _parts(path: Path) -> list[Any]:
    """Text and numbers by turns, which sort in natural order."""
    return [int(part) if i % 2 else part for i, part in enumerate(_NUMBER.split(path.stem.lower()))]


def _choose_files(files: list[Path], wanted: int | str | None) -> list[Path]:
    """Names that differ in more than their numbers are different series. A lone preview is none."""
    groups = defaultdict(list)
    for file in sorted(files, key=_parts):
        groups["#".join(_parts(file)[::2]) + file.suffix.lower()].append(file)
    series = {name: group for name, group in groups.items() if len(group) > 1}
    if sum(map(len, series.values())) * 2 <= len(files):
        series = {"*": sorted(files, key=_parts)}
    return list(series.values())[choose("series", "series", wanted, list(series))]


def _check_order(files: list[Path]) -> None:
    """In natural order "z0.5" comes before "z0.25", which is right only if those are no decimal fractions."""
    rows = [_DECIMAL.split(file.stem.lower()) for file in files]
    values = [list(map(float, row[1::2])) for row in rows]
    if len({tuple(row[::2]) for row in rows}) == 1 and len(set(map(tuple, values))) == len(files):
        for place in range(1, len(files)):
            if values[place] < values[place - 1]:
                raise Refusal(
                    f"the order of {files[place - 1].name} and {files[place].name} is unclear; "
                    "give the numbers in their names the same count of digits after the point"
                )


def _file_axes(files: list[Path]) -> tuple[str, list[int]]:
    """The axes that the numbers in the names run along, as in "t2_z014_ch1"."""
    rows = [_parts(file) for file in files]
    if len({tuple(row[::2]) for row in rows}) == 1:
        counts = {i: len({row[i] for row in rows}) for i in range(1, len(rows[0]), 2)}
        counts = {i: count for i, count in counts.items() if count > 1}
        marks = [_AXIS_BEFORE_A_NUMBER.search(rows[0][i - 1]) for i in counts]
        axes = "".join(mark.lastgroup or "z" if mark else "z" for mark in marks)
        if set(axes) - {"z"} and len(set(axes)) == len(axes):
            if math.prod(counts.values()) != len(files):
                lengths = " x ".join(
                    f"{count} {axis}" for axis, count in zip(axes, counts.values(), strict=True)
                )
                raise Refusal(f"its files are numbered as {lengths}, but there are {len(files)} of them")
            return axes, list(counts.values())
    return "z", [len(files)]


def _pixels(path: Path) -> NDArray[Any]:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with library("tifffile", "tiff").TiffFile(path) as file:
            is_one_plane = not file.pages.is_multipage and not file.is_imagej
            return np.asarray((file.pages.first if is_one_plane else file).asarray(maxworkers=1))
    import PIL.Image

    with PIL.Image.open(path) as picture:
        return np.asarray(picture)


def _read_one(path: Path, request: Request) -> Stack:
    if path.suffix.lower() in TIFF_SUFFIXES:
        return tiff.read(path, Request(wants_channels=request.wants_channels))
    return read_picture(path, request)


def read_picture(path: Path, request: Request) -> Stack:
    data = _pixels(path)
    return Stack(data, "yxc"[: data.ndim], channels=RGB if data.shape[2:] >= (3,) else ())


def read(files: list[Path], request: Request) -> Stack:
    files = [file.absolute() for file in _choose_files(files, request.series)]
    _check_order(files)
    is_tiff = files[0].suffix.lower() in TIFF_SUFFIXES
    if is_tiff:
        with library("tifffile", "tiff").TiffFile(files[0]) as file:
            if file.series and file.series[0].is_multifile:
                return tiff.read(files[0], request)
    stack = _read_one(files[0], request)
    if len(files) == 1:
        return stack
    shape, dtype = tuple(stack.data.shape), stack.data.dtype.newbyteorder("=")
    axes, counts = _file_axes(files)
    is_compressed = not isinstance(stack.data, np.memmap)
    if "z" in stack.axes:
        axes = axes.replace("z", "c" if request.wants_channels and "c" not in stack.axes + axes else "t")
    elif axes == "t":
        axes = "z"

    def planes(numbers: list[int]) -> NDArray[Any]:
        block = np.empty((len(numbers), *shape), dtype)

        def fill(place: int) -> None:
            path = files[numbers[place]]
            try:
                plane = _pixels(path)
            except Exception as error:  # Decoders raise whatever a damaged file leads to.
                raise Refusal(f"{path.name}: {error}") from error
            if np.squeeze(plane).shape != tuple(n for n in shape if n > 1) or not np.can_cast(
                plane.dtype, dtype
            ):
                raise Refusal(
                    f"{path.name} is {plane.shape} {plane.dtype}, but {files[0].name} is {shape} {dtype}"
                )
            block[place] = plane.reshape(shape)

        # Decoders release the interpreter's lock. An error or Ctrl-C drops the files that are not begun.
        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            list((pool.map if is_compressed else map)(fill, range(len(numbers))))
        return block

    stack.data, stack.axes, stack.levels = lazy.Planes(counts, shape, dtype, planes), axes + stack.axes, 1
    return stack
