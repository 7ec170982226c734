"""Gives kernels a bounds check, so that any size runs exactly in full-sized work-groups.

The launch's global offset is its surplus of work-items (csrc/cl/user_range.h). A kernel whose work-items may
cooperate gets no check, and no surplus: all of a group must reach each barrier.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from ._source import Definition, Source, blank, words_of

_PRELUDE = """\
#define get_global_id(d) (get_global_id(d) - get_global_offset(d))
#define get_global_size(d) (get_global_size(d) - get_global_offset(d))
#line 1
"""
# Only an axis' last group has a surplus. Saying so lets a CPU's other groups do without masked stores.
_IS_SURPLUS = "(get_group_id({0}) + 1 == get_num_groups({0}) && get_global_id({0}) >= get_global_size({0}))"
_GUARD = f" if ({' || '.join(map(_IS_SURPLUS.format, range(3)))}) return;"
_KERNEL_ALIAS = re.compile(r"#[ \t]*define[ \t]+(\w+)[ \t]+(?:__)?kernel[ \t\r]*$", re.MULTILINE)
_KERNEL_HEAD = re.compile(r"\s+(?:void\s+)?(\w+(?:\s*##\s*\w+)*)\s*\(")
# Names through which a kernel can tell how work-items are grouped.
_COOPERATES = re.compile(
    r"(__)?local|barrier|asm|__asm(__)?|\w*(work_|sub_)group\w*|wait_group_events"
    r"|get_(local_\w+|enqueued_local_size|group_id|num_groups|global_offset|global_linear_id)"
)


class Guarded(NamedTuple):
    text: str
    names: frozenset[str] | None  # The kernels with a check; None for all.

    def covers(self, kernel: str) -> bool:
        return self.names is None or kernel in self.names


def unguarded(source: Source) -> Guarded:
    return Guarded(source.text, frozenset())


def add_guards(source: Source, options: str) -> Guarded:
    """Leaves the source alone wherever it cannot be sure."""
    kernels = _kernel_bodies(source)
    hidden = words_of(options.replace("-D", " "))
    if (
        not kernels
        or source.has_includes
        or _cooperating(hidden)
        or hidden & {"kernel", "__kernel", "include"}
    ):
        return unguarded(source)
    functions, macros = source.functions(), source.macros()
    cooperating = _cooperating(words_of(source.code))
    if cooperating:
        # Any mention that is not plainly within one function or macro might belong to any kernel.
        rest = list(source.code)
        for definition in functions + macros:
            rest[definition.start : definition.end] = " " * (definition.end - definition.start)
        cooperating = _spread(cooperating, functions + macros)
        places = {(function.name, function.end) for function in functions}
        plain = all((name, source.closing(brace) + 1) in places for name, brace in kernels)
        if not plain or "##" in source.code or _cooperating(words_of(_without_declarations("".join(rest)))):
            return unguarded(source)
        kernels = [(name, brace) for name, brace in kernels if name not in cooperating]
    if not kernels:
        return unguarded(source)

    cuts = [0, *(brace + 1 for _, brace in kernels), len(source.text)]
    text = _PRELUDE + _GUARD.join(source.text[start:end] for start, end in itertools.pairwise(cuts))
    return Guarded(text, frozenset(name for name, _ in kernels) if cooperating else None)


def _kernel_bodies(source: Source) -> list[tuple[str, int]]:
    """Each kernel's name and opening brace; nothing if the word `kernel` is also used in some other way."""
    found = []
    keywords = "|".join(["kernel", "__kernel", *_KERNEL_ALIAS.findall(source.code)])
    for word in re.finditer(rf"\b(?:{keywords})\b", _KERNEL_ALIAS.sub(blank, source.code)):
        head = _KERNEL_HEAD.match(source.code, word.end())
        if not head:
            return []
        if (brace := source.body_after(head.end() - 1)) is not None:
            found.append((head[1], brace))
        elif not source.code[source.closing(head.end() - 1) + 1 :].lstrip().startswith(";"):
            return []
    return found


def _cooperating(words: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(_COOPERATES.fullmatch, words))


def _without_declarations(code: str) -> str:
    """Prototypes may name local memory, and the functions themselves will tell."""
    return re.sub(r"\([^()]*\)\s*;", ";", code)


def _spread(words: frozenset[str], definitions: list[Definition]) -> frozenset[str]:
    """`words`, and the names of all that use them, however indirectly."""
    while users := {d.name for d in definitions if d.name not in words and not d.words.isdisjoint(words)}:
        words |= users
    return words
