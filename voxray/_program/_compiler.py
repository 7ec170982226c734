"""Builds a user's source, and makes the compiler's messages point at the user's own lines."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._devices import Device
from .._errors import BuildError
from . import _probe
from ._guards import add_guards, unguarded
from ._packing import Layout, vector_layout
from ._source import Source, words_of
from ._types import VECTORS, Vector

# What drivers call the source that they were given: PoCL, NVIDIA and Apple, Intel, AMD.
_PLACE = re.compile(
    r"(?:\S*tempfile[-_]\S*\.cl|<[\w ]+>|(?<!\S)\d+|\S*(?:CompileSource|OCL\w+\.cl|input\.cl)):(\d+):(\d+)"
)
_SMALLEST_ALIGNMENT, _LARGEST_ALIGNMENT = 16, 128
_identities = itertools.count()


class Compiler:
    """One source with its options on one device."""

    def __init__(self, text: str, options: str, device: Device) -> None:
        self.source, self.options, self.device = Source(text), options, device
        self.identity = f"program {next(_identities)}"
        self._resolved: dict[str, Vector | int] = {}
        self._structs: dict[tuple[str, np.dtype[Any]], Layout] = {}

        # A kernel may cast a pointer to the widest vector that it names, and the compiler takes its word.
        named = [VECTORS[word].nbytes for word in words_of(f"{self.source.code} {options}") & VECTORS.keys()]
        unseen = self.source.has_includes or "##" in self.source.code or "aligned" in text
        self.alignment = _LARGEST_ALIGNMENT if unseen else max([_SMALLEST_ALIGNMENT, *named])

        # Messages come from the source exactly as it was written, at the price of another build.
        self.guarded = add_guards(self.source, options)
        if self.guarded.text != text:
            try:
                self.handle, self.names, _ = self._build(self.guarded.text)
                return
            except BuildError:
                self.guarded = unguarded(self.source)
        self.handle, self.names, _ = self._build_as_written()

    @functools.cached_property
    def warnings(self) -> str:
        log = self._build_as_written()[2]
        # NVIDIA remarks on every kernel, and Intel narrates every build.
        log = re.sub(r".*is a kernel, so overriding noinline attribute.*\n?", "", log).strip()
        return log if "warning" in log.lower() else ""

    def _build(self, text: str, more_options: str = "") -> tuple[_core.Handle, list[str], str]:
        options = f"-cl-kernel-arg-info {self.options} {more_options}".strip()
        handle, names, log = _core.build_program(self.device._index, text, options)
        return handle, list(filter(None, names.split(";"))), log.decode(errors="replace")

    def _build_as_written(self) -> tuple[_core.Handle, list[str], str]:
        try:
            handle, names, log = self._build(self.source.text or "\n")
        except BuildError as error:
            raise BuildError(error.args[0], self._quote_lines(error.log)) from None
        return handle, names, self._quote_lines(log)

    def _quote_lines(self, log: str) -> str:
        """Names the source "source", and shows each line that a message is about, unless the driver did."""
        lines, messages, quoted = re.split(r"\r\n?|\n", self.source.text), log.splitlines(), []
        for message, following in itertools.zip_longest(messages, messages[1:], fillvalue=""):
            quoted.append(_PLACE.sub(r"source:\1:\2", message))
            if (place := _PLACE.search(message)) and 1 <= int(place[1]) <= len(lines):
                line = lines[int(place[1]) - 1]
                if line.strip() not in following:
                    indent = re.sub(r"[^\t]", " ", line[: int(place[2]) - 1])
                    quoted += [line, f"{indent}^"]
        return "\n".join(quoted)

    def _evaluate(self, element: str, expressions: Sequence[str]) -> list[int]:
        handle, _, _ = self._build(self.source.text + _probe.probe_kernel(element, expressions), "-w")
        values = np.zeros(len(expressions), np.int64)
        packing = vector_layout("values", VECTORS["long"], values.dtype, values.shape).packing(values)
        _core.launch_kernel(
            _core.create_kernel(handle, "vx_probe")[0], ((*packing, 0),), (1,), None, 0, False
        )
        return values.tolist()

    def resolve(self, element: str) -> Vector | int:
        if element not in self._resolved:
            try:
                self._resolved[element] = _probe.resolve(self._evaluate, element)
            except BuildError as error:
                raise TypeError(
                    f"the compiler did not tell what {element} is; declare a built-in type"
                ) from error
        return self._resolved[element]

    def struct_layout(self, name: str, element: str, size: int, dtype: np.dtype[Any]) -> Layout:
        if (element, dtype) not in self._structs:
            layout = _probe.struct_layout(self._evaluate, self.source, name, element, size, dtype)
            self._structs[element, dtype] = layout
        return self._structs[element, dtype]
