"""TIFF stacks (plain, ImageJ and OME), through tifffile."""

from __future__ import annotations

import contextlib
import math
import weakref
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from . import lazy, space
from .stack import RGB, Channel, Refusal, Request, Stack, check_level, choose, library, name_axes

_BEST_RATIO = 2**15  # Zstandard's, on a blank plane.
_MOST_IMAGEJ_CHANNELS = 7
_METRIC_RESOLUTION_UNITS = {3: "cm", 4: "mm", 5: "µm"}


def _check_whole(file: Any, series: Any) -> None:
    """tifffile only logs these faults, and returns fewer planes or empty ones."""
    # The chain of directories must end with a link of 0. A cut one leads tifffile on to arbitrary bytes.
    end, size = file.pages.next_page_offset, file.tiff.offsetsize
    file.filehandle.seek(end)
    is_cut = file.filehandle.read(size) != bytes(size) or not file.pages[-1].dataoffsets
    promised = 1 if file.is_ome else (file.imagej_metadata or {}).get("images", 1)
    if is_cut or promised > sum(each.size // each.keyframe.size for each in file.series):
        raise Refusal("it is cut short: some of its planes are missing")
    if series.dataoffset is None:
        if any(page is None for page in series):
            raise Refusal("some of the planes or files that its metadata lists are missing")
        for page in series:
            ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
            lazy.check_size(max(ends), page.parent.filehandle.size)
        first = series.keyframe
        lazy.check_size(math.prod(first.chunked), len(first.dataoffsets))
        if first.compression == 1 and not first.is_tiled and not first.is_subsampled:
            lazy.check_size(first.size * first.bitspersample // 8, sum(first.databytecounts))
        elif first.nbytes > lazy.WHOLE_BYTES and all(first.databytecounts):
            lazy.check_size(first.nbytes, sum(first.databytecounts), _BEST_RATIO)


def _axes(file: Any, series: Any, request: Request) -> str:
    lengths = dict(zip(series.axes, series.shape, strict=True))
    axes = "".join(
        {"S": "c"}.get(letter, letter.lower() if letter in "TCZYX" else "?") for letter in series.axes
    )
    if set(series.axes) <= set("QYX"):
        return name_axes(series.shape, request)
    if series.kind == "shaped" and series.axes.startswith("Q") and set(series.axes) <= set("QYXS"):
        return name_axes(series.shape, request, "tzyxc"[-len(axes) :] if series.axes.endswith("S") else "")
    if "z" not in axes:
        # Many programs write a stack's slices where ImageJ expects frames or channels.
        misplaced = "t" if "t" in axes else "c" if lengths.get("C", 0) > _MOST_IMAGEJ_CHANNELS else "?"
        depth = axes.rfind("?" if "?" in axes or series.kind != "imagej" else misplaced)
        axes = axes if depth < 0 else f"{axes[:depth]}z{axes[depth + 1 :]}"
    return name_axes(series.shape, request, axes)


def _describe_imagej(stack: Stack, metadata: dict[str, Any], steps: list[float]) -> None:
    spacing = [*steps, abs(float(metadata.get("spacing", 1)))]
    origin = [
        -float(metadata.get(f"{axis}origin", 0)) * step for axis, step in zip("xyz", spacing, strict=True)
    ]
    names = [metadata.get(key, metadata.get("unit")) for key in ("unit", "yunit", "zunit")]
    stack.affine, stack.units = space.in_units(space.grid(spacing, origin), names)
    if metadata.get("cf") == 0 and metadata.get("c1"):  # A straight-line calibration, as for signed voxels.
        stack.rescale = float(metadata["c1"]), float(metadata.get("c0", 0))
    if not stack.channels:
        tables = np.reshape(metadata.get("LUTs", ()), (-1, 3, 256))
        colors = [tuple((table[:, -1] / 255).tolist()) for table in tables]
        slope, intercept = stack.rescale or (1, 0)
        windows = (np.reshape(metadata.get("Ranges", ()), (-1, 2)) * slope + intercept).tolist()
        stack.channels = [
            Channel(
                None,
                colors[index] if index < len(colors) else None,
                tuple(windows[index]) if index < len(windows) else None,
            )
            for index in range(stack.length("c"))
        ]


def _ome_color(text: str | None) -> tuple[float, ...] | None:
    """From a signed 32-bit integer of red, green, blue and alpha."""
    return None if text is None else tuple((int(text) >> shift & 255) / 255 for shift in (24, 16, 8))


def _describe_ome(stack: Stack, pixels: ElementTree.Element) -> None:
    sizes = [pixels.get(f"PhysicalSize{axis}") for axis in "XYZ"]
    names = [
        size and pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis, size in zip("XYZ", sizes, strict=True)
    ]
    spacing = [float(size or sizes[0] or 1) for size in sizes]
    stack.affine, stack.units = space.in_units(space.grid(spacing), names)
    channels = pixels.findall("{*}Channel")
    stack.channels = stack.channels or [Channel(c.get("Name"), _ome_color(c.get("Color"))) for c in channels]


def _describe(stack: Stack, file: Any, series: Any) -> None:
    """Adds what the file says of its spacing and channels."""
    page = series.keyframe
    steps = [1 / count if count else 1.0 for count in page.get_resolution()]
    stack.channels = RGB if "S" in series.axes and page.photometric in (2, 6) else ()
    if series.kind == "ome":
        images = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
        images = [pixels for pixels in images if pixels.find("{*}TiffData") is not None]
        _describe_ome(stack, images[file.series.index(series)])
    elif file.is_imagej:
        _describe_imagej(stack, file.imagej_metadata, steps)
    elif page.resolutionunit in _METRIC_RESOLUTION_UNITS:  # Dots per inch are only for printers.
        stack.affine = space.grid([*steps, steps[0]])
        stack.units = _METRIC_RESOLUTION_UNITS[page.resolutionunit]


def _voxels(file: Any, series: Any) -> Any:
    if series.dataoffset is not None and series.keyframe.is_final and series.transform is None:
        source = Path(series.keyframe.parent.filehandle.path)
        return lazy.stored_array(
            source, series.shape, series.dtype.newbyteorder(file.byteorder), series.dataoffset
        )

    def planes(numbers: list[int]) -> NDArray[Any]:
        return np.asarray(file.asarray(key=numbers, series=series))

    shape = series.shape
    outer = next(axis for axis in range(len(shape)) if math.prod(shape[axis:]) == series.keyframe.size)
    return lazy.Planes(shape[:outer], shape[outer:], series.dtype, planes)


def read(path: Path, request: Request) -> Stack:
    tifffile = library("tifffile", "tiff")
    with contextlib.ExitStack() as opened:
        file = opened.enter_context(tifffile.TiffFile(path))
        if len(file.series) > 1 and {(s.kind, s.shape) for s in file.series} == {
            ("shaped", file.pages[0].shape)
        }:
            file = opened.enter_context(
                tifffile.TiffFile(path, is_shaped=False)
            )  # Written a plane at a time.
        choices = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        if not choices:
            raise Refusal("it is cut short, or holds no image")
        finest = choices[choose("series", "series", request.series, [series.name for series in choices])]
        level = finest.levels[check_level(request.resolution, len(finest.levels))]
        _check_whole(file, level)
        stack = Stack(_voxels(file, level), _axes(file, level, request), levels=len(finest.levels))
        _describe(stack, file, finest)
        if level is not finest:
            full = Stack(finest, _axes(file, finest, request))
            factors = np.array([full.length(axis) / stack.length(axis) for axis in "xyz"])
            stack.unit = math.cbrt(abs(np.linalg.det(stack.affine)))
            stack.affine = stack.affine @ space.grid(factors, (factors - 1) / 2)
        if isinstance(stack.data, lazy.Planes):
            weakref.finalize(stack.data, opened.pop_all().close)
        return stack
