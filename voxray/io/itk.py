"""MetaImage files and SimpleITK's images."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from . import lazy, space
from .stack import Refusal, Request, Stack, library

_LONGEST_LINE = 2**16
_VECTORS = ("DimSize", "ElementSpacing", "ElementSize", "Offset", "Origin", "Position")
_MATRICES = ("TransformMatrix", "Orientation", "Rotation")
_BYTE_ORDERS = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")


class _View:
    """Keeps an image alive for as long as an array shows its voxels."""

    def __init__(self, image: Any) -> None:
        self._image = image
        self.__array_interface__ = (
            library("SimpleITK", "itk").GetArrayViewFromImage(image).__array_interface__
        )


def _stack(data: Any, described: Any) -> Stack:
    """`described` is an image, or a reader that has read its header."""
    count = described.GetDimension()
    directions = np.reshape(described.GetDirection(), (count, count))
    affine = space.LPS_TO_RAS @ space.grid(described.GetSpacing(), described.GetOrigin(), directions)
    axes = "xyzt?"[:count][::-1] + "c" * (len(data.shape) > count)
    return Stack(data, axes, affine, units="mm")


def from_image(image: Any) -> Stack:
    return _stack(np.asarray(_View(image)), image)


def _reader(kind: str, path: Path) -> Any:
    reader = library("SimpleITK", "itk").ImageFileReader()
    reader.SetImageIO(kind)
    name = str(path.absolute())
    if re.search("[\ud800-\udfff]", name):  # SimpleITK would abort the process.
        raise Refusal("SimpleITK cannot open a path that is not UTF-8; rename it")
    reader.SetFileName(name)
    return reader


def read_with(kind: str, path: Path) -> Stack:
    return from_image(_reader(kind, path).Execute())


def _fields(file: BinaryIO) -> Iterator[tuple[str, str]]:
    while (line := file.readline(_LONGEST_LINE)) and b"\0" not in line:
        if field := re.match("([^=:]*)[=:](.*)", os.fsdecode(line)):
            yield field[1].strip(), field[2].strip()


def _read_header(path: Path) -> tuple[dict[str, str], int]:
    """Its fields, and its length in bytes."""
    header = {}
    with path.open("rb") as file:
        for name, value in _fields(file):
            header[name] = value
            if name == "ElementDataFile":
                break
        else:
            raise Refusal("it does not begin with a whole MetaImage header")
        length = file.tell()
        for name, _ in () if value.upper() == "LOCAL" else _fields(file):
            if name in (*_VECTORS, *_MATRICES, *_BYTE_ORDERS) and name not in header:
                raise Refusal(f"{name} must come before ElementDataFile, which ends the header")
    return header, length


def _check_header(header: dict[str, str]) -> None:
    """SimpleITK passes over a field that it does not know, takes 0 for a number that it cannot read, and
    takes missing numbers from the next line."""
    if re.match("\ufeff(?!ObjectType|Comment)", next(iter(header))):
        raise Refusal("it begins with a byte-order mark, which hides its first field; save it without one")
    if not re.fullmatch("[1-9]", header.get("NDims", "")):  # It would crash.
        raise Refusal("NDims must be from 1 to 9")
    if "ElementSpacing" not in header and any(re.fullmatch("(?i)element[ _]?spacing", n) for n in header):
        raise Refusal("its spacing must be spelt ElementSpacing")
    for name in filter(header.__contains__, _VECTORS + _MATRICES):
        value, count = header[name], int(header["NDims"]) ** (2 if name in _MATRICES else 1)
        if re.search(r"[^-+.\deE\s]", value) or len(value.split()) < count:
            raise Refusal(
                f"{name} must be {count} numbers parted by spaces, with a point as the decimal mark, "
                f"got {value[:60]!r}"
            )


def read(path: Path, request: Request) -> Stack:
    reader = _reader("MetaImageIO", path)
    # SimpleITK keeps these fields to itself, and allocates before it finds that the voxels are missing.
    header, length = _read_header(path)
    _check_header(header)

    def is_set(name: str, default: str = "False") -> bool:
        return header.get(name, default).startswith(("T", "t", "1"))

    name, is_compressed = header["ElementDataFile"], is_set("CompressedData")
    reader.ReadImageInformation()
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    dtype = np.asarray(_View(library("SimpleITK", "itk").Image([1, 1], reader.GetPixelID()))).dtype
    plane = (*size[1::-1], *([components] if components > 1 else []))
    claimed = math.prod(size) * components * dtype.itemsize
    is_one_file = not re.match(r"LIST\b|.*%\d*d", name)
    if is_one_file:
        source, offset = (path, length) if name.upper() == "LOCAL" else (path.parent / name, 0)
        held = source.stat().st_size - offset
        if (packed := header.get("CompressedDataSize", "")).isdecimal():
            lazy.check_size(int(packed), held)
        lazy.check_size(claimed, held, lazy.DEFLATE_RATIO if is_compressed else 1)
        is_plain = is_set("BinaryData", "True") and not any(map(is_set, _BYTE_ORDERS))
        if held == claimed and is_plain and not is_compressed:
            return _stack(
                lazy.stored_array(source, (*size[:1:-1], *plane), dtype.newbyteorder("<"), offset), reader
            )
    if claimed <= lazy.WHOLE_BYTES or is_compressed or not is_one_file or len(size) < 3:
        return from_image(reader.Execute())

    def planes(numbers: list[int]) -> NDArray[Any]:
        first = np.unravel_index(numbers[0], size[:1:-1])[::-1]
        reader.SetExtractIndex([0, 0, *map(int, first)])
        reader.SetExtractSize([*size[:2], len(numbers), *(1 for _ in size[3:])])
        return np.asarray(_View(reader.Execute()))

    return _stack(lazy.Planes(size[:1:-1], plane, dtype, planes), reader)
