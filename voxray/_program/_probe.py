"""Asks the compiler what a typedef stands for and where a struct's members lie.

Drivers report such types by name only. So the program is built again with one more kernel, which writes the
values of constant expressions.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._errors import BuildError
from ._packing import Layout, numeric_leaves
from ._source import Source
from ._types import SCALAR_NAMES, VECTORS, WIDTHS, Leaf, Vector

# Gives the values of expressions, in which `vx_item` points at an element of the named type.
Evaluate: TypeAlias = Callable[[str, Sequence[str]], list[int]]

_PORTABLE = [vector for vector in VECTORS.values() if vector.scalar != np.float16]


def probe_kernel(element: str, expressions: Sequence[str]) -> str:
    lines = ["__global vx_element *vx_item = (__global vx_element *)vx_out;"]
    for position, expression in enumerate(expressions):
        line = f"vx_out[{position}] = {expression};"
        lines.append(f"#ifdef cl_khr_fp64\n{line}\n#endif" if "double" in expression else line)
    body = "\n".join(lines)
    return (
        f"\n\ntypedef {element} vx_element;\n__kernel void vx_probe(__global long *vx_out)\n{{\n{body}\n}}\n"
    )


def _is(expression: str, kind: str) -> str:
    return f"__builtin_types_compatible_p(__typeof__({expression}), {kind})"


def resolve(evaluate: Evaluate, element: str) -> Vector | int:
    """The built-in type that `element` stands for, or else its size."""
    *matches, size = evaluate(element, [*(_is("*vx_item", v.name) for v in _PORTABLE), "sizeof(*vx_item)"])
    return _PORTABLE[matches.index(1)] if 1 in matches else size


def struct_layout(
    evaluate: Evaluate, source: Source, name: str, element: str, size: int, dtype: np.dtype[Any]
) -> Layout:
    """Where the fields of an array called `name` go in the struct `element`. A mismatch raises."""
    fields = numeric_leaves(f"{name}, for {element},", dtype)
    members = [_member(source, name, element, dtype, leaf) for leaf in fields]
    complete = all(listed for _, listed in members)
    questions = []
    for leaf, (member, _) in zip(fields, members, strict=True):
        matches = " | ".join(_is(f"(*vx_item){member}", kind) for kind in _declarations(leaf))
        questions += [
            " && ".join([f"({matches})", *_lengths(member, dtype, leaf)]),
            f"(__global char *)&(*vx_item){member} - (__global char *)vx_item",
        ]
    try:
        answers = evaluate(element, questions)
    except BuildError as error:
        raise TypeError(f"{name} must have the fields of {element}, got {dtype}") from error

    for leaf, (member, _), matches_member in zip(fields, members, answers[::2], strict=True):
        if not matches_member:
            raise TypeError(
                f"field {leaf.path[-1]!r} of {name} must have the type of {element}{member}, "
                f"got {leaf.scalar} with shape {leaf.shape}"
            )
    if not complete and size != dtype.itemsize:
        raise TypeError(
            f"{name} must have all the fields of {element}, which takes {size} bytes, got {dtype.itemsize}; "
            "make its dtype with struct_dtype"
        )
    return Layout(element, size, 0, tuple(answers[1::2]))


def _member(source: Source, name: str, struct: str, dtype: np.dtype[Any], leaf: Leaf) -> tuple[str, bool]:
    """A leaf in C, as ".inner[1].x", and whether the dtype is known to leave out no member on the way.

    Fields match members by name. Where the names differ altogether, they match in order.
    """
    text, complete = "", True
    for step in leaf.path:
        if isinstance(step, int):
            text += f"[{step}]"
            continue
        fields = dtype.base.names or ()
        members = source.members(struct) if struct else None
        member = step
        if members is not None and set(members) != set(fields):
            moved = any(a != b and a in members for a, b in zip(fields, members, strict=False))
            if moved or len(members) != len(fields):
                raise TypeError(f"{name} must have the fields of {struct}, {tuple(members)}, got {fields}")
            member = list(members)[fields.index(step)]
        if not member.isidentifier():
            raise TypeError(f"{name} must have the fields of {struct}, got one called {step!r}")
        text += f".{member}"
        complete = complete and members is not None
        struct, dtype = members[member] if members else "", dtype.base[step]
    return text, complete


def _declarations(leaf: Leaf) -> list[str]:
    """The C types that hold the leaf's scalars side by side."""
    scalar, shape = SCALAR_NAMES[leaf.scalar.newbyteorder("=")], leaf.shape
    kinds = [(scalar, shape), (scalar, (math.prod(shape),))]
    if shape and shape[-1] in WIDTHS and (shape[-1] != 3 or len(shape) == 1):
        kinds.append((f"{scalar}{shape[-1]}", shape[:-1]))
    if shape[-1:] == (4,):
        kinds.append((f"{scalar}3", shape[:-1]))
    if shape[-2:] == (4, 4):
        kinds.append((f"{scalar}16", shape[:-2]))
    return [kind + "".join(f"[{length}]" for length in lengths) for kind, lengths in kinds]


def _lengths(member: str, dtype: np.dtype[Any], leaf: Leaf) -> list[str]:
    """Conditions that each array of structs on the way to a leaf has the dtype's length."""
    lengths: list[int] = []
    for step in leaf.path[:-1]:
        if isinstance(step, str):
            dtype = dtype.base[step]
            lengths += dtype.shape
    arrays = [f"(*vx_item){member[:place]}" for place, letter in enumerate(member) if letter == "["]
    return [f"sizeof({a}) == {length} * sizeof({a}[0])" for a, length in zip(arrays, lengths, strict=True)]
