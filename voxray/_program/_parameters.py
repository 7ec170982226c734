"""Turns Python arguments into what a kernel's parameters declare."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _core
from ._buffer import Buffer, as_array, convert
from ._packing import Layout, vector_layout
from ._types import Vector, vector_named

if TYPE_CHECKING:
    from ._compiler import Compiler

_UNSUPPORTED = re.compile(r"(\w+ )?(image[123]d\w*|sampler|queue)_t")
_NUMBERS = (float, int, np.float32, np.integer)


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a `__local` pointer: `nbytes` for each work-group."""

    __module__ = "voxray"

    nbytes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "nbytes", _checks.integer("nbytes", self.nbytes, low=1, high=2**48))


class Parameter:
    """One parameter of a kernel, as the driver reports it."""

    def __init__(
        self, compiler: Compiler, kernel: str, name: str, kind: str, space: str, read_only: bool
    ) -> None:
        self.compiler, self.name, self.kind, self.space, self.read_only = (
            compiler,
            name,
            kind,
            space,
            read_only,
        )
        self.label = f"parameter {name!r} of {kernel}"
        self.is_memory = space in ("global", "constant")
        self.element = kind.rstrip("* ")
        if space != "private" and "*" not in kind and not vector_named(kind):
            self.element = f"__typeof__(*({kind})0)"  # The pointer is part of a typedef.
        self._last_array: tuple[object, tuple[Any, ...], int] = None, (), 0
        # A Buffer that suited one parameter suits all with the same signature.
        self.signature = (
            f"{compiler.device._index if vector_named(self.element) else compiler.identity} {kind}"
        )

    def __str__(self) -> str:
        const = "const " if self.read_only and self.space == "global" else ""
        return f"{'' if self.space == 'private' else f'__{self.space} '}{const}{self.kind} {self.name}"

    @functools.cached_property
    def resolved(self) -> Vector | int:
        """The built-in type of an element, or else its size."""
        if _UNSUPPORTED.fullmatch(self.kind) or self.element == "void":
            raise TypeError(
                f"{self.label} must be a number, vector or struct, or point at such, got {self.kind}"
            )
        return vector_named(self.element) or self.compiler.resolve(self.element)

    def layout(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Layout:
        if not isinstance(self.resolved, Vector):
            return self.compiler.struct_layout(self.label, self.element, self.resolved, dtype)
        return vector_layout(self.label, self.resolved, dtype, shape)

    def _array(self, value: object) -> NDArray[Any]:
        """A host array for a pointer."""
        if not isinstance(value, np.ndarray):
            if isinstance(value, LocalMemory | str | bytes | None) or np.isscalar(value):
                raise TypeError(f"{self.label} must be an array or a Buffer, got {_checks.describe(value)}")
            if not self.read_only:
                raise TypeError(
                    f"{self.label} is not const, so it must be a NumPy array or a Buffer that can take the "
                    f"result, got a {type(value).__name__}"
                )
            return as_array(
                self.label, value, self.resolved.scalar if isinstance(self.resolved, Vector) else None
            )
        if not self.read_only and not value.flags.writeable:
            raise ValueError(f"{self.label} is not const, so it must be writable, got a read-only array")
        return value

    def packing(self, value: object) -> tuple[tuple[Any, ...], int]:
        """A host array as the core takes it, and its count of elements."""
        array = self._array(value)
        form = array.dtype, array.shape, array.strides
        known_form, rest, count = self._last_array
        if form == known_form:
            return (array, *rest), count
        layout = self.layout(array.dtype, array.shape)
        packing, count = (*layout.packing(array), self.compiler.alignment), layout.count(array.shape)
        if packing[0] is array:
            self._last_array = form, packing[1:], count
        return packing, count

    def bind(self, buffer: Buffer) -> tuple[_core.Handle | None, int]:
        """A Buffer as the core takes it, and its count of elements."""
        if self.signature not in buffer._suits:
            layout = self.layout(buffer.dtype, buffer.shape)
            buffer._bind(self.label, layout, self.compiler.device)
            buffer._suits.setdefault(self.signature, (buffer._handle, layout.count(buffer.shape)))
        return buffer._suits[self.signature]

    @property
    def shortcut(self) -> int | tuple[str, int | None, int] | None:
        """What the core needs to take a plain argument by itself (csrc/python/user_arguments.h)."""
        vector = vector_named(self.element if self.is_memory else self.kind)
        number = vector.scalar.num if vector and vector.width == 1 else None
        return (self.signature, number, self.compiler.alignment) if self.is_memory else number

    def local_bytes(self, value: object) -> int:
        if not isinstance(value, LocalMemory):
            raise TypeError(f"{self.label} must be LocalMemory(nbytes), got {_checks.describe(value)}")
        return value.nbytes

    @functools.cached_property
    def local_element_bytes(self) -> int:
        if self.element == "void":
            return 1
        return self.resolved.nbytes if isinstance(self.resolved, Vector) else self.resolved

    @functools.cached_property
    def _pack_number(self) -> Callable[[Any], bytes]:
        """Quick, and raises for a number that does not fit."""
        if isinstance(self.resolved, Vector) and self.resolved.width == 1:
            scalar = self.resolved.scalar
            return struct.Struct("=" + {"i8": "q", "u8": "Q"}.get(scalar.str[1:], scalar.char)).pack
        return self._pack_any

    def pack(self, value: object) -> bytes:
        """The bytes of an argument passed by value."""
        try:
            return self._pack_number(value) if isinstance(value, _NUMBERS) else self._pack_any(value)
        except (struct.error, OverflowError):
            return self._pack_any(value)

    def _pack_any(self, value: object) -> bytes:
        if isinstance(value, Buffer | LocalMemory):
            raise TypeError(f"{self.label} must be a {self.kind} given by value, got {value}")
        if isinstance(self.resolved, Vector):
            if isinstance(value, int) and not -(2**63) <= value < 2**64:
                raise ValueError(
                    f"{self.label} must be within the range of {self.kind}, got {_checks.describe(value)}"
                )
            if isinstance(value, complex | np.complexfloating) and self.resolved.width == 2:
                value = (value.real, value.imag)
            values = convert(self.label, value, self.resolved.scalar)
            width = self.resolved.width
            if values.shape != ((width,) if width > 1 else ()) and (width, values.shape) != (16, (4, 4)):
                wanted = "be one number" if width == 1 else f"have {width} numbers"
                raise ValueError(f"{self.label} must {wanted} for {self.kind}, got shape {values.shape}")
            return values.tobytes().ljust(self.resolved.nbytes, b"\0")
        values = np.asarray(value)
        layout = self.layout(values.dtype, ())
        if values.size != 1:
            raise ValueError(f"{self.label} must be one {self.kind}, got shape {values.shape}")
        return _core.pack_items(layout.packing(values)).tobytes()
