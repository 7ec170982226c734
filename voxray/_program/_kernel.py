"""Launches one kernel of a user's program."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .. import _checks, _core
from ._buffer import Buffer
from ._compiler import Compiler
from ._parameters import Parameter

_MAX_SIDE = 2**62


class Kernel:
    """A kernel of a `Program`. Call it to launch it.

    `preferred_multiple` is the step in `local_size` that wastes no hardware. `resident_work_items` is one
    full work-group on each compute unit: about the least `size` that keeps the device busy.
    """

    __module__ = "voxray"

    def __init__(self, compiler: Compiler, name: str) -> None:
        self._handle, described, multiple, largest = _core.create_kernel(compiler.handle, name)
        self.name = name
        self.preferred_multiple = multiple
        self.resident_work_items = largest * compiler.device.compute_units
        self._parameters = [Parameter(compiler, name, *description) for description in described]
        self._shortcuts = tuple(parameter.shortcut for parameter in self._parameters)
        self._guarded = compiler.guarded.covers(name)

    def __repr__(self) -> str:
        return f"<Kernel {self._declaration()}>"

    def _declaration(self) -> str:
        return f"{self.name}({', '.join(map(str, self._parameters))})"

    def __call__(
        self,
        *args: Any,
        size: int | tuple[int, ...] | None = None,
        local_size: int | tuple[int, ...] | None = None,
    ) -> None:
        """Runs exactly `size` work-items, in one to three dimensions; by default one for each array element.

        Arrays behind pointers that are not `const` hold the results when it returns. With only Buffers, it
        returns as soon as the kernel is queued.
        """
        if len(args) != len(self._parameters):
            raise self._wrong_count(len(args))
        if not _core.launch_if_plain(
            self._handle, self._shortcuts, "_suits", self._guarded, args, size, local_size
        ):
            self._launch(args, size, local_size)

    def _launch(self, args: tuple[Any, ...], size: object, local_size: object) -> None:
        values: list[Any] = []
        counts: dict[str, int] = {}
        arrays: list[int] = []
        max_group = 0
        for parameter, value in zip(self._parameters, args, strict=True):
            if parameter.is_memory:
                if not isinstance(value, Buffer):
                    arrays.append(len(values))
                prepare = parameter.bind if isinstance(value, Buffer) else parameter.packing
                prepared, counts[parameter.name] = prepare(value)
                values.append(prepared)
            elif parameter.space == "private":
                values.append(parameter.pack(value))
            else:
                values.append(parameter.local_bytes(value))
                elements = max(values[-1] // parameter.local_element_bytes, 1)
                max_group = min(max_group or elements, elements)
        if len(arrays) > 1:
            self._separate(values, arrays)

        sides = self._common_size(counts) if size is None else _sides("size", size, 0)
        group = None if local_size is None else _sides("local_size", local_size, 1)
        if group is not None and len(group) != len(sides):
            raise ValueError(f"local_size must have as many dimensions as size, got {group} and {sides}")
        _core.launch_kernel(self._handle, tuple(values), sides, group, max_group, self._guarded)

    def _wrong_count(self, count: int) -> TypeError:
        missing = ", ".join(repr(parameter.name) for parameter in self._parameters[count:])
        message = f"{self._declaration()} takes {len(self._parameters)} arguments, got {count}"
        return TypeError(f"{message}; missing: {missing}" if missing else message)

    def _common_size(self, counts: dict[str, int]) -> tuple[int, ...]:
        sizes = set(counts.values())
        if len(sizes) != 1:
            held = ", ".join(f"{name!r} holds {count} elements" for name, count in counts.items())
            raise ValueError(f"size must be given for {self.name}, since {held or 'it takes no array'}")
        return tuple(sizes)

    def _separate(self, values: list[Any], arrays: list[int]) -> None:
        """Makes overlapping arrays act alike on a device that copies them and on one that works in place."""
        for i, j in itertools.combinations(arrays, 2):
            first, second = values[i], values[j]
            if first is second or not np.may_share_memory(first[0], second[0]):
                continue
            if first[0].__array_interface__ == second[0].__array_interface__ and first[1:4] == second[1:4]:
                values[j] = first
                continue
            written = [
                any(values[k] is packing and not self._parameters[k].read_only for k in arrays)
                for packing in (first, second)
            ]
            if all(written) and np.shares_memory(first[0], second[0]):
                one, other = self._parameters[i].name, self._parameters[j].name
                raise ValueError(
                    f"parameters {one!r} and {other!r} of {self.name} are both written, and overlap"
                )
            for packing in (first, second):
                copied = (*packing[:4], 0)
                values[:] = [copied if value is packing else value for value in values]


def _sides(name: str, value: Any, low: int) -> tuple[int, ...]:
    if type(value) is int and low <= value <= _MAX_SIDE:
        return (value,)
    sides = value if isinstance(value, tuple | list) or np.ndim(value) == 1 else (value,)
    if not 1 <= len(sides) <= 3:
        raise ValueError(f"{name} must have 1 to 3 dimensions, got {_checks.describe(value)}")
    return tuple([_checks.integer(name, side, low=low, high=_MAX_SIDE) for side in sides])
