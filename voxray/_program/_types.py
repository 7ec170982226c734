"""OpenCL C's scalars, vectors and structs as NumPy sees them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _checks

SCALARS: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in zip(
        ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"),
        ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"),
        strict=True,
    )
}
SCALAR_NAMES = {dtype: name for name, dtype in SCALARS.items()}
WIDTHS = (2, 3, 4, 8, 16)
_ALIGNMENT = "opencl_alignment"


class Vector(NamedTuple):
    """A built-in type. A scalar has width 1."""

    name: str
    scalar: np.dtype[Any]
    width: int

    @property
    def padded_width(self) -> int:
        return 4 if self.width == 3 else self.width

    @property
    def nbytes(self) -> int:
        """Its alignment too."""
        return self.scalar.itemsize * self.padded_width


VECTORS = {
    (name := f"{base}{width if width > 1 else ''}"): Vector(name, scalar, width)
    for base, scalar in SCALARS.items()
    for width in (1, *WIDTHS)
}


def vector_named(text: str) -> Vector | None:
    words = " ".join(text.split())
    return VECTORS.get(re.sub(r"^unsigned (?=char|short|int|long)", "u", words))


class Leaf(NamedTuple):
    """A numeric field of a structured dtype, or an array of them."""

    path: tuple[str | int, ...]  # Field names, and indices into arrays of structs.
    offset: int
    scalar: np.dtype[Any]
    shape: tuple[int, ...]


def leaves(dtype: np.dtype[Any], path: tuple[str | int, ...] = (), offset: int = 0) -> Iterator[Leaf]:
    base = dtype.base
    if base.fields is None:
        yield Leaf(path, offset, base, dtype.shape)
        return
    for position, index in enumerate(np.ndindex(dtype.shape)):
        for name in base.names or ():
            field, start = base.fields[name][:2]
            yield from leaves(field, (*path, *index, name), offset + position * base.itemsize + start)


def struct_dtype(fields: Iterable[tuple[Any, ...]]) -> np.dtype[np.void]:
    """The NumPy dtype with the layout that OpenCL gives a struct.

    Each field is `(name, type)` or `(name, type, length or shape)`. A type is an OpenCL name such as
    "float3" or "int[4]", a NumPy scalar type, a list of fields, or another `struct_dtype`. In an array of
    3-vectors each row has a fourth column, which is padding.
    """
    if isinstance(fields, str) or not isinstance(fields, Iterable):
        raise TypeError(f"fields must be a list of (name, type), got {_checks.describe(fields)}")
    names, formats, offsets, end, alignment = [], [], [], 0, 1
    for field in fields:
        if not isinstance(field, tuple | list) or len(field) not in (2, 3) or not isinstance(field[0], str):
            raise TypeError(
                f"fields must be (name, type) or (name, type, shape), got {_checks.describe(field)}"
            )
        dtype, nbytes, multiple = _field(*field)
        names.append(field[0])
        formats.append(dtype)
        offsets.append(end + -end % multiple)
        end, alignment = offsets[-1] + nbytes, max(alignment, multiple)
    if not names:
        raise ValueError("fields must name at least one field, got none")
    layout = {"names": names, "formats": formats, "offsets": offsets, "itemsize": end + -end % alignment}
    # A dtype cannot tell float4 from float[4], so the alignment travels with it for use in other structs.
    return np.dtype(layout, metadata={_ALIGNMENT: alignment})  # type: ignore[call-overload, no-any-return]


def _field(name: str, kind: Any, shape: Any = ()) -> tuple[np.dtype[Any], int, int]:
    """A field's dtype, size and alignment."""
    lengths = list(shape) if isinstance(shape, tuple | list) else [shape]
    if isinstance(kind, str) and (declared := re.fullmatch(r"([\w ]+)((?:\[\d+\])+)\s*", kind)):
        kind = declared[1]
        lengths += map(int, re.findall(r"\d+", declared[2]))
    outer = tuple(_checks.integer(f"the length of field {name!r}", length, low=1) for length in lengths)

    kind = struct_dtype(kind) if isinstance(kind, list) else kind
    if isinstance(kind, np.dtype) and kind.names:
        if kind.metadata is None or _ALIGNMENT not in kind.metadata:
            raise TypeError(f"field {name!r} must be a list of fields or a struct_dtype, got {kind}")
        dtype = np.dtype((kind, outer))
        return dtype, dtype.itemsize, kind.metadata[_ALIGNMENT]
    vector = _vector_of(name, kind)
    inner = () if vector.width == 1 else (vector.padded_width if outer else vector.width,)
    dtype = np.dtype((vector.scalar, outer + inner))
    return dtype, max(dtype.itemsize, vector.nbytes), vector.nbytes


def _vector_of(name: str, kind: object) -> Vector:
    if isinstance(kind, np.dtype) or (isinstance(kind, type) and issubclass(kind, np.generic)):
        kind = SCALAR_NAMES.get(np.dtype(kind), kind)
    if isinstance(kind, str) and (vector := vector_named(kind)):
        return vector
    error = ValueError if isinstance(kind, str) else TypeError
    raise error(f"field {name!r} must have an OpenCL type such as 'float3' or 'uint', got {kind!r}")
