"""Reads meshes through trimesh."""

from __future__ import annotations

import importlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._files import PathLike, as_path, text_fault
from .mesh import Mesh

_FACE_COUNTS = {"ply": rb"^element\s+face\s+(\d+)", "off": rb"OFF\s+(?:#.*\s+)*\d+\s+(\d+)"}


def _counted_from_the_start(lines: list[str]) -> Iterator[str]:
    """A negative index counts back from its own line, but trimesh counts from the end of the file."""
    count = 0
    for line in lines:
        kind, *words = line.split()
        count += kind == "v"
        if kind == "f":
            numbers = [number + count + 1 if number < 0 else number for number in map(int, words)]
            if min(numbers, default=1) < 1:
                raise ValueError(f"its face {line[:60]!r} names no vertex; they are counted from 1")
            line = " ".join(["f", *map(str, numbers)])
        yield line


def _plain_obj(file: Path) -> io.StringIO:
    """Only the vertices and faces, evenly spaced. trimesh skips lines that are indented or have tabs, and
    repeats the vertices for each material."""
    text = file.read_text("utf-8-sig", errors="replace").replace("\\\n", " ")
    lines = re.findall(r"^[ \t]*([vf][ \t][^#\n]*)", text, re.MULTILINE)
    text = re.sub(r"/\S*", "", "\n".join(" ".join(line.split()) for line in lines))
    if re.search(r"\nf.* [-0]", text):
        text = "\n".join(_counted_from_the_start(text.splitlines()))
    return io.StringIO(text)


def _distinct_rows(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """As `np.unique(rows, axis=0, return_inverse=True)`, in a quarter of its time."""
    order = np.lexsort(rows.T[::-1])
    ordered, numbers = rows.take(order, axis=0), np.empty(len(rows), np.intp)
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    numbers[order] = is_new.cumsum() - 1
    return ordered[is_new], numbers


def load_mesh(path: PathLike, **options: Any) -> Mesh:
    """The triangles of a PLY, STL, OBJ, OFF, glTF or other file that trimesh reads, as one `Mesh`.

    Polygons are split, the parts of a scene are put in their places, and vertex colours are kept.
    `options` are those of `Mesh`.
    """
    try:
        trimesh = importlib.import_module("trimesh")
    except ImportError as error:
        raise ImportError('reading meshes needs trimesh: pip install "voxray[mesh]"') from error

    file = as_path("path", path)
    kind = file.suffix.lower().lstrip(".")
    with file.open("rb") as stream:
        header = stream.read(65536)
    try:
        source = _plain_obj(file) if kind == "obj" else str(file)
        loaded = trimesh.load_mesh(source, kind, process=False, maintain_order=True, skip_materials=True)
    except ImportError as error:
        raise ImportError(f"trimesh needs another package to read {file}: {error}") from error
    except (MemoryError, OSError):
        raise
    except Exception as error:  # Its readers raise whatever a damaged file leads to.
        raise ValueError(f"cannot read {file} as a mesh: {text_fault(file) or error}") from error
    if len(loaded.faces) == 0:
        cause = text_fault(file) or "it holds no triangles, or is cut short"
        raise ValueError(f"cannot read {file} as a mesh: {cause}")
    promised = re.search(_FACE_COUNTS[kind], header, re.MULTILINE) if kind in _FACE_COUNTS else None
    if promised and len(loaded.faces) < int(promised[1]):
        raise ValueError(f"{file} is cut short: it has {len(loaded.faces)} of {int(promised[1])} faces")
    if loaded.visual.kind == "vertex":
        options.setdefault("color", loaded.visual.vertex_colors[:, :3])
    vertices, faces = np.asarray(loaded.vertices), np.asarray(loaded.faces)
    if kind == "stl":  # It repeats each vertex for every face. Only equal ones are merged.
        vertices, numbers = _distinct_rows(vertices)
        faces = numbers[faces]
    try:
        return Mesh(vertices, faces, **options)
    except ValueError as error:
        raise ValueError(f"cannot make a mesh of {file}: {error}") from error
