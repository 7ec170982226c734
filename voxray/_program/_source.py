"""Reads just enough of OpenCL C to find its functions, macros and struct members."""

from __future__ import annotations

import re
from typing import NamedTuple

_NOT_CODE = re.compile(
    r"""//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\\\r?\n""", re.DOTALL
)
_ATTRIBUTE = re.compile(r"\b__attribute(?:__)?\s*\(")
_DIRECTIVE = re.compile(r"^[ \t]*#[^\n]*", re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[^\n]*", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w*")


class Definition(NamedTuple):
    """A function or a macro. Places are indices into the source."""

    name: str
    start: int
    end: int
    words: frozenset[str]


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def words_of(code: str) -> frozenset[str]:
    return frozenset(_WORD.findall(code))


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        code = _NOT_CODE.sub(blank, text)
        self._partners = _pair_brackets(code)
        letters = list(code)
        for attribute in _ATTRIBUTE.finditer(code):
            end = self.closing(attribute.end() - 1) + 1
            letters[attribute.start() : end] = " " * (end - attribute.start())
        # As long as `text`, with comments, strings, attributes and line continuations blanked.
        self.code = "".join(letters)
        self.has_includes = re.search(r"#\s*include\b", self.code) is not None

    def closing(self, opening: int) -> int:
        """Where the bracket at `opening` closes; the end of the source if it never does."""
        return self._partners.get(opening, len(self.text) - 1)

    def body_after(self, parenthesis: int) -> int | None:
        """The opening brace that follows a parameter list, or None for a mere declaration or a call."""
        brace = re.compile(r"\s*\{").match(self.code, self.closing(parenthesis) + 1)
        return brace.end() - 1 if brace else None

    def macros(self) -> list[Definition]:
        return [
            Definition(found[1], *found.span(), words_of(found[0])) for found in _MACRO.finditer(self.code)
        ]

    def functions(self) -> list[Definition]:
        code = _DIRECTIVE.sub(blank, self.code)
        found: list[Definition] = []
        for head in re.finditer(r"\b(\w+)\s*\(", code):
            inside = bool(found) and head.start() < found[-1].end
            if not inside and (brace := self.body_after(head.end() - 1)) is not None:
                end = self.closing(brace) + 1
                found.append(Definition(head[1], head.start(), end, words_of(code[head.start() : end])))
        return found

    def members(self, struct: str) -> dict[str, str] | None:
        """A struct's member names in order, each with its type's name; None unless they are plain to see."""
        name = re.escape(struct.split()[-1])
        bodies = []
        for head in re.finditer(r"\bstruct\b\s*(\w*)\s*\{", self.code):
            end = self.closing(head.end() - 1)
            alias = rf"\btypedef\s+struct\s+{head[1]}\s+{name}\s*;"
            if (
                re.fullmatch(name, head[1])
                or re.compile(rf"\s*{name}\s*;").match(self.code, end + 1)
                or (head[1] and re.search(alias, self.code))
            ):
                bodies.append(self.code[head.end() : end])
        if len(bodies) != 1 or re.search(r"[#{(*:]", body := re.sub(r"\[[^\]]*\]", " ", bodies[0])):
            return None
        members: dict[str, str] = {}
        for declaration in filter(str.strip, body.split(";")):
            first, *others = map(str.split, declaration.split(","))
            if len(first) < 2 or any(len(other) != 1 for other in others):
                return None
            members |= {words[-1]: first[-2] for words in (first, *others)}
        return members


def _pair_brackets(code: str) -> dict[int, int]:
    partners, parentheses, braces = {}, list[int](), list[int]()
    for bracket in re.finditer(r"[(){}]", code):
        open_ones = parentheses if bracket[0] in "()" else braces
        if bracket[0] in "({":
            open_ones.append(bracket.start())
        elif open_ones:
            partners[open_ones.pop()] = bracket.start()
    return partners
