"""VTK's image data, in XML and legacy files, through VTK."""

from __future__ import annotations

import contextlib
import math
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arrays, lazy, space
from .stack import Refusal, Request, Stack, library

_LZMA_RATIO = 8000  # Above what the best of VTK's compressors reaches.
_messages_lock = threading.Lock()


@contextlib.contextmanager
def _raising() -> Iterator[None]:
    """VTK's readers print their failures and return what they have."""
    core = library("vtkmodules.vtkCommonCore", "vtk")
    with _messages_lock:
        window, verbosity = core.vtkOutputWindow.GetInstance(), core.vtkLogger.GetCurrentVerbosityCutoff()
        messages = core.vtkStringOutputWindow()
        core.vtkOutputWindow.SetInstance(messages)
        core.vtkLogger.SetStderrVerbosity(core.vtkLogger.VERBOSITY_OFF)
        try:
            yield
        finally:
            core.vtkOutputWindow.SetInstance(window)
            core.vtkLogger.SetStderrVerbosity(verbosity)
    text = messages.GetOutput()
    if re.search("ERROR|Error reading", text):
        raise Refusal("VTK says: " + re.sub(r"^\w+ \(\w+\): ", "", text.splitlines()[1]))


def _arrays(image: Any) -> dict[str, tuple[NDArray[Any], bool]]:
    """Each array as z, y, x and component, and whether it is of cells."""
    to_numpy = library("vtkmodules.util.numpy_support", "vtk").vtk_to_numpy
    found = {}
    for of_cells, fields in ((True, image.GetCellData()), (False, image.GetPointData())):
        shape = [max(length - of_cells, 1) for length in image.GetDimensions()[::-1]]
        for array in map(fields.GetArray, range(fields.GetNumberOfArrays())):
            if array is not None and array.GetName() not in ("vtkGhostType", "vtkValidPointMask"):
                found[array.GetName() or "scalars"] = to_numpy(array).reshape(*shape, -1), of_cells
    return found


def read(path: Path, request: Request) -> Stack:
    is_legacy = path.suffix.lower() == ".vtk"
    if is_legacy:
        reader = library("vtkmodules.vtkIOLegacy", "vtk").vtkStructuredPointsReader()
        reader.ReadAllScalarsOn()
        reader.ReadAllVectorsOn()
    else:
        reader = library("vtkmodules.vtkIOXML", "vtk").vtkXMLImageDataReader()
    reader.SetFileName(os.fsencode(path.absolute()))
    with _raising():
        if is_legacy and not reader.IsFileStructuredPoints():
            raise Refusal("it does not hold image data (STRUCTURED_POINTS)")
        reader.UpdateInformation()
    extent = reader.GetOutputInformation(0).Get(reader.GetExecutive().WHOLE_EXTENT())
    lengths = [high - low + 1 for low, high in zip(extent[::2], extent[1::2], strict=True)]
    lazy.check_size(
        math.prod(max(n - 1, 1) for n in lengths), path.stat().st_size, 8 if is_legacy else _LZMA_RATIO
    )

    def slab(first: int, count: int) -> Any:
        with _raising():
            reader.UpdateExtent((*extent[:4], extent[4] + first, min(extent[4] + first + count, extent[5])))
        return reader.GetOutput()

    is_large = not is_legacy and math.prod(lengths) * 4 > lazy.WHOLE_BYTES
    image = slab(0, 1 if is_large else lengths[2])
    found = _arrays(image)
    shapes = {name: (max(lengths[2] - cells, 1), *array.shape[1:3]) for name, (array, cells) in found.items()}
    key = arrays.choose_key(shapes, request.key)
    data: Any
    data, of_cells = found[key]
    matrix = image.GetDirectionMatrix()
    directions = [[matrix.GetElement(row, column) for column in range(3)] for row in range(3)]
    affine = space.grid(image.GetSpacing(), image.GetOrigin(), directions)
    affine[:3, 3] += affine[:3, :3] @ (np.array(extent[::2]) + 0.5 * of_cells * (np.array(lengths) > 1))

    def planes(numbers: list[int]) -> NDArray[Any]:
        part = slab(numbers[0], len(numbers))  # VTK keeps a larger slab that holds the one asked for.
        first = extent[4] + numbers[0] - part.GetExtent()[4]
        return _arrays(part)[key][0][first : first + len(numbers)].copy()

    if is_large:
        data = lazy.Planes(shapes[key][:1], data.shape[1:], data.dtype, planes)
    return Stack(data, "zyxc", affine)
