"""`voxray devices` and `voxray info`."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import _devices, _drivers
from .._mesh import load_mesh
from .._volume.placement import box_corners
from .._volume.source import Source
from ..io import formats, lazy
from ..io.file import File
from ..io.stack import AmbiguityError
from . import report, scenes

Rows = Iterator[tuple[str, str]]


def devices(arguments: Namespace) -> int:
    usable = _devices.devices()
    for index, device in enumerate(usable):
        print(f"{index}: {device.name} ({device.kind})")
        print(f"   {device.platform}, driver {device.driver}")
        print(f"   {device.compute_units} compute units, {device.global_memory / 2**30:.1f} GiB")
    for name, reason in _devices.rejected_drivers().items():
        print(report.printable(f"rejected: {name}: {reason}"))
    if not usable:
        report.say(f"error: found no usable OpenCL device. {_drivers.HOW_TO_GET_A_DEVICE}")
    return 0 if usable else report.FAILED


def _numbers(values: Iterable[float], separator: str = " x ") -> str:
    return separator.join(f"{value + 0:.7g}" if isinstance(value, float) else str(value) for value in values)


def _bounds(points: Any) -> str:
    spans = zip("xyz", points.min(axis=0).tolist(), points.max(axis=0).tolist(), strict=True)
    return ", ".join(f"{axis} {low:.6g} to {high:.6g}" for axis, low, high in spans)


def _values(data: Any, rescale: tuple[float, float] | None) -> str:
    """Found on the host, so that `info` needs no device."""
    if math.prod(data.shape) * data.dtype.itemsize > lazy.WHOLE_BYTES:
        return "not read, since the volume is large"
    ends = []
    for slab in Source(data).slabs():
        finite = slab[np.isfinite(slab)] if slab.dtype.kind == "f" else slab
        ends += [float(finite.min()), float(finite.max())] if finite.size else []
    slope, intercept = rescale or (1.0, 0.0)
    values = [end * slope + intercept for end in ends]
    return _numbers((min(values), max(values)), " to ") if values else "none is finite"


def _volume_rows(file: File, arguments: Namespace) -> Rows:
    stack, columns = file.stack, file.affine[:3, :3].T
    with formats.reading(file.path):
        every = (
            range(stack.length("c")) if arguments.channel is None else [stack.find_channel(arguments.channel)]
        )
        channels = {index: stack.voxels(arguments.time or 0, index) for index in every}
        values = {index: _values(data, stack.rescale) for index, data in channels.items()}
    shape = channels[every[0]].shape
    yield "format", file.format.name
    yield "shape", _numbers(shape)
    rescale = "" if stack.rescale in (None, (1, 0)) else " * {:.7g} {:+.7g}".format(*stack.rescale or ())
    yield "type", stack.data.dtype.name + rescale
    yield "spacing", f"{_numbers(np.linalg.norm(columns, axis=1).round(12).tolist())} {stack.units or ''}"
    nearest = np.abs(columns).argmax(axis=1)
    yield (
        "axes",
        ", ".join("+-"[bool(c[axis] < 0)] + "xyz"[axis] for c, axis in zip(columns, nearest, strict=True)),
    )
    yield "bounds", _bounds(box_corners(shape, file.affine))
    for name, count in (("times", stack.length("t")), ("levels", stack.levels)):
        if count > 1:
            yield name, str(count)
    for index, text in values.items():
        title = stack.channel(index).name
        row = "values" if stack.length("c") == 1 else f"channel {index}"
        yield row, f"{text} ({title})" if title else text
    yield from (("note", note) for note in stack.notes)


def _rows(path: Path, arguments: Namespace) -> Rows:
    if scenes.is_mesh(path):
        mesh = load_mesh(path)
        yield from (("format", "mesh"), ("faces", str(len(mesh.faces))), ("bounds", _bounds(mesh.bounds)))
        return
    try:
        yield from _volume_rows(scenes.open_file(path, arguments), arguments)
    except AmbiguityError as error:
        yield from ((f"--{error.argument}", entry) for entry in error.entries)


def info(arguments: Namespace) -> int:
    def show(path: Path) -> None:
        lines = [f"  {name:<10} {report.printable(text)}" for name, text in _rows(path, arguments)]
        print(report.printable(str(path)), *lines, sep="\n")

    return report.for_each(arguments.files, show, progress=False)
