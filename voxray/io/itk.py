"""MetaImage files and SimpleITK's images."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import lazy, space
from .stack import Refusal, Request, Stack, library

_HEADER_BYTES = 2**16
_NOT_PLAIN = re.compile(rb"(?m)^\s*(BinaryData\s*=\s*[Ff0]|\w*ByteOrderMSB\s*=\s*[Tt1])")
_GEOMETRY = re.compile(
    rb"(?m)^[ \t]*(DimSize|ElementSpacing|ElementSize|Offset|Origin|Position|TransformMatrix)[ \t]*=(.*)"
)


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


def _check_header(header: bytes) -> None:
    """SimpleITK passes over a field that it does not know, and takes 0 for a number that it cannot read."""
    if re.match(rb"\xef\xbb\xbf(?!ObjectType|Comment)", header):
        raise Refusal("it begins with a byte-order mark, which hides its first field; save it without one")
    if re.search(rb"NDims\s*[=:](?!\s*[1-9]\s)", header):  # It would crash.
        raise Refusal("NDims must be from 1 to 9")
    if b"ElementSpacing" not in header and re.search(rb"(?mi)^\s*element[ _]?spacing\s*=", header):
        raise Refusal("its spacing must be spelt ElementSpacing")
    for name, value in _GEOMETRY.findall(header):
        if re.search(rb"[^-+.\deE\s]", value):
            raise Refusal(
                f"{name.decode()} must be numbers parted by spaces, with a point as the decimal mark, "
                f"got {os.fsdecode(value.strip()[:60])!r}"
            )


def read(path: Path, request: Request) -> Stack:
    reader = _reader("MetaImageIO", path)
    # SimpleITK keeps these fields to itself, and allocates before it finds that the voxels are missing.
    with path.open("rb") as file:
        text = file.read(_HEADER_BYTES)
    is_compressed = re.search(rb"(?m)^\s*CompressedData\s*=\s*[Tt1]", text)
    named = re.search(rb"(?m)^\s*ElementDataFile\s*=\s*([^\r\n]*?)[ \t]*\r?\n", text + b"\n")
    if named is None:
        raise Refusal("it does not begin with a whole MetaImage header")
    _check_header(text[: named.start()])
    reader.ReadImageInformation()
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    dtype = np.asarray(_View(library("SimpleITK", "itk").Image([1, 1], reader.GetPixelID()))).dtype
    plane = (*size[1::-1], *([components] if components > 1 else []))
    claimed = math.prod(size) * components * dtype.itemsize
    is_one_file = not re.match(rb"LIST\b|.*%\d*d", named[1])
    if is_one_file:
        is_local = named[1].upper() == b"LOCAL"
        source = path if is_local else path.parent / os.fsdecode(named[1])
        held = source.stat().st_size - (named.end() if is_local else 0)
        if packed := re.search(rb"(?m)^\s*CompressedDataSize\s*=\s*(\d+)", text):
            lazy.check_size(int(packed[1]), held)
        lazy.check_size(claimed, held, lazy.DEFLATE_RATIO if is_compressed else 1)
        if held == claimed and not is_compressed and not _NOT_PLAIN.search(text, 0, named.start()):
            offset = named.end() if is_local else 0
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
