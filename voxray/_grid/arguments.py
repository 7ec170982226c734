"""Grids and expressions, as `waterfall` and `flood` take them."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _copies
from .._devices import Device
from .._errors import BuildError

COMBINE = {"sum": 0, "max": 1, "min": 2}
MAX_CELLS = 2**31
MAX_EXPRESSION_LENGTH = 10_000

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_NOT_IN_AN_EXPRESSION = re.compile(r"""[;{}#\\"']|<%|%>|%:|\?\?|[^ -~\t\r\n]""")


def source_grid(value: object) -> NDArray[Any]:
    array = _checks.real_array("source", value)
    if array.ndim != 3:
        hint = "; give a 2D array a third axis, as in source[:, None, :]" if array.ndim == 2 else ""
        raise ValueError(f"source must have 3 dimensions, got shape {array.shape}{hint}")
    if array.size > MAX_CELLS:
        raise MemoryError(f"source has {array.size} cells, and the limit is {MAX_CELLS}")
    return array


def matching_grid(name: str, value: object, shape: tuple[int, ...]) -> NDArray[Any]:
    array = _checks.real_array(name, value)
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"{name} must fit source's shape {shape}, got shape {array.shape}") from None


def as_float32(name: str, array: NDArray[Any], device: Device) -> NDArray[np.float32]:
    try:
        return _copies.dense(array, np.float32, device)
    except FloatingPointError:
        raise ValueError(f"{name} must fit float32, got finite values beyond 3.4e38") from None


def axis_index(axis: object) -> int:
    return _checks.integer("axis", axis, low=-3, high=2) % 3


def _pointing_error(text: str, line: int, column: int, problem: str, log: str) -> BuildError:
    """Lines and columns count from 1. A place past the end stands for the end."""
    lines = text.rstrip().split("\n")
    if line > len(lines):
        line, column = len(lines), len(lines[-1]) + 1
    shown = lines[line - 1].rstrip().replace("\t", " ")
    message = f"spread:{line}:{column}: {problem}\n    {shown}\n    {' ' * (column - 1)}^"
    return BuildError(message, log)


def expression(text: str) -> str:
    """One expression, with comments blanked. A statement could loop for ever, where nothing can stop it."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"spread must be at most {MAX_EXPRESSION_LENGTH} characters long, got {len(text)}")
    code = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), text)
    if not code.strip():
        raise _pointing_error(text, 1, 1, "expected an expression, such as value * 0.5", "")
    if found := _NOT_IN_AN_EXPRESSION.search(code):
        line, column = (
            code.count("\n", 0, found.start()) + 1,
            found.start() - code.rfind("\n", 0, found.start()),
        )
        raise _pointing_error(text, line, column, f"{found[0]!r} cannot be part of an expression", "")
    return code


def explained(error: BuildError, text: str, names: str) -> BuildError:
    """A compiler's complaint, with the user's line and a mark under the place."""
    found = re.search(r"(spread|<kernel>):(\d+):(\d+)[^\n]*?: (?:error: )?([^\n]*)\n?([^\n]*)", error.log)
    line = int(found[2]) if found else 0
    if found and found[1] != "spread":
        # NVIDIA's compiler takes no notice of #line, but quotes the line. The last one is the core's.
        lines = [code.split() for code in [*expression(text).split("\n"), "); }"]]
        line = lines.index(found[5].split()) + 1 if found[5].split() in lines else 0
    if not found or not line:
        return BuildError(f"spread did not compile as OpenCL C in {names}:\n    {text}", error.log)
    problem = f"{found[4]} (spread is OpenCL C in {names})"
    return _pointing_error(text, line, int(found[3]), problem, error.log)
