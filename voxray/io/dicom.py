"""DICOM folders and multi-frame files, through pydicom."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import dicom_codecs, dicom_frames, lazy, space
from .dicom_frames import PIXEL_TAGS, Frame
from .stack import RGB, Refusal, Request, Stack, library

_SAME_PLACE = 1e-3  # In millimetres.
_ROUNDING = 0.1  # Positions are decimal text; this share of a step is not unevenness.
_MOST_GROWTH = 8  # Of the number of slices, when uneven ones are resampled.
_AIR = -1024.0
_TIME_ORDER = (
    "TemporalPositionIdentifier",
    "TriggerTime",
    "EchoNumbers",
    "AcquisitionNumber",
    "InstanceNumber",
)


def _moment(frame: Frame) -> tuple[Any, ...]:
    stated = (np.ravel(frame.dataset.get(keyword) or 0)[0] for keyword in _TIME_ORDER)
    return frame.moment or 0, *stated, frame.name, frame.number or 0


def _arrange(frames: list[Frame]) -> tuple[list[list[Frame]], NDArray[np.float64]]:
    """The frames at each position, in order of time, and those positions in order along the normal."""
    normal = frames[0].normal
    if any(frame.position is None for frame in frames):
        ordered = sorted(frames, key=lambda frame: (frame.dataset.get("InstanceNumber") or 0, frame.name))
        step = dicom_frames.slice_step(frames[0])
        return [[frame] for frame in ordered], np.outer(np.arange(len(frames)) * step, normal)
    heights = np.array([frame.position for frame in frames]) @ normal
    order = np.argsort(heights)
    runs = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE) + 1)
    places = [[frames[index] for index in run] for run in runs]
    counts = sorted({len(place) for place in places})
    if len(counts) > 1:
        raise Refusal(
            f"its slices have from {counts[0]} to {counts[-1]} images each: some are missing or foreign"
        )
    if counts != [1]:
        places = [sorted(place, key=_moment) for place in places]
    return places, np.array([place[0].position for place in places])


def _even_steps(
    positions: NDArray[np.float64], first: Frame
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The step between slices, which leans under gantry tilt, and where each lies among the file's own."""
    own = np.arange(len(positions), dtype=np.float64)
    if len(positions) == 1:
        return first.normal * dicom_frames.slice_step(first), own
    heights, whole = (positions - positions[0]) @ first.normal, positions[-1] - positions[0]
    aside = np.linalg.norm(positions - positions[0] - np.outer(heights / heights[-1], whole), axis=1).max()
    if aside > min(first.spacing) / 2:
        raise Refusal(f"its slices do not lie along one line: one is {aside:.3g} mm aside")
    if np.abs(heights / heights[-1] * own[-1] - own).max() <= _ROUNDING:
        return whole / own[-1], own
    steps = min(round(heights[-1] / np.diff(heights).min()), _MOST_GROWTH * len(positions))
    return whole / steps, np.interp(np.linspace(0, heights[-1], steps + 1), heights, own).round(6)


def _frame_table(dataset: Any, start: int) -> dict[str, Any]:
    """Where compressed frames lie. Without a table, pydicom walks the whole file again for each frame."""
    encaps = library("pydicom.encaps", "dicom")
    with open(dataset.filename, "rb") as file:
        file.seek(start)
        if encaps.parse_basic_offsets(file):
            return {}
        count, starts = encaps.parse_fragments(file)
        if count != dataset.NumberOfFrames:
            return {}
        lengths = []
        for place in starts:
            file.seek(place + 4)  # Past the item's tag.
            lengths.append(int.from_bytes(file.read(4), "little"))
    return {"extended_offsets": ([place - starts[0] for place in starts], lengths)}


def _stored_pixels(frames: list[Frame]) -> Iterator[NDArray[Any]]:
    """Of frames of one file."""
    pixels, dataset = library("pydicom.pixels", "dicom"), frames[0].dataset
    syntax = dataset.file_meta.TransferSyntaxUID
    options = {"decoding_plugin": dicom_codecs.plugin_for(syntax)}
    tag = next(tag for tag in PIXEL_TAGS if tag in dataset)
    unread = dataset.get_item(tag, keep_deferred=True)
    if frames[0].number is None:
        plane = pixels.pixel_array(dataset, **options)
        dataset[tag] = unread  # Else the dataset would keep its pixels.
        yield plane
    else:
        source = dataset if syntax.is_deflated or dataset.preamble is None else dataset.filename
        if syntax.is_encapsulated and source is not dataset:
            options |= _frame_table(dataset, unread.value_tell)
        yield from pixels.iter_pixels(source, indices=[frame.number for frame in frames], **options)


def _without_padding(plane: NDArray[Any], frame: Frame) -> NDArray[Any]:
    """Padding marks what was not scanned. It becomes air in CT, and 0 elsewhere."""
    dataset = frame.dataset
    if dataset.get("PixelPaddingValue") is None or plane.dtype.kind == "f" or plane.ndim > 2:
        return plane
    value, limit = dataset.PixelPaddingValue, dataset.get("PixelPaddingRangeLimit")
    # Writers confuse the signed and unsigned forms of these tags.
    low, high = np.sort(np.array([value, value if limit is None else limit]).astype(plane.dtype)).tolist()
    (slope, intercept), limits = frame.rescale, np.iinfo(plane.dtype)
    blank = _AIR if dataset.get("Modality") == "CT" else 0
    fill = min(max(round((blank - intercept) / slope), limits.min), limits.max)
    return np.where((plane >= low) & (plane <= high), plane.dtype.type(fill), plane)


def _decode(
    frames: list[Frame], shape: tuple[int, ...], dtype: np.dtype[Any], rescales: bool
) -> NDArray[Any]:
    block = np.empty((len(frames), *shape), dtype)
    by_file = defaultdict(list)
    for place, frame in enumerate(frames):
        by_file[id(frame.dataset)].append(place)

    for places in by_file.values():
        try:
            for place, plane in zip(places, _stored_pixels([frames[place] for place in places]), strict=True):
                frame = frames[place]
                plane = _without_padding(plane, frame)
                if rescales and frame.dataset.get("ModalityLUTSequence"):
                    plane = library("pydicom.pixels", "dicom").apply_modality_lut(plane, frame.dataset)
                elif rescales:
                    plane = plane * frame.rescale[0] + frame.rescale[1]
                block[place] = plane
        except (ImportError, MemoryError, OSError):
            raise
        except Exception as error:  # Decoders raise whatever a damaged file leads to.
            raise Refusal(f"the pixels of {frames[places[0]].name}: {dicom_codecs.cause(error)}") from error

    return block


def _stored_dtype(dataset: Any) -> np.dtype[Any]:
    kind = "f" if PIXEL_TAGS[0] not in dataset else "i" if dataset.get("PixelRepresentation") else "u"
    return np.dtype(f"{kind}{max(dataset.BitsAllocated // 8, 1)}")


def _check_supported(frames: list[Frame]) -> None:
    dataset = frames[0].dataset
    if "MOSAIC" in dicom_frames.image_type(frames[0]):
        raise Refusal("its slices are tiled as Siemens mosaics; convert it with dcm2niix")
    if len(dataset.get("SegmentSequence") or ()) > 1:
        raise Refusal("it is a DICOM segmentation of several segments; convert it to a label map")
    if not dataset.file_meta.TransferSyntaxUID.is_compressed:
        bits = (
            dataset.Rows * dataset.Columns * dataset.BitsAllocated * int(dataset.get("NumberOfFrames") or 1)
        )
        ratio = lazy.DEFLATE_RATIO if dataset.file_meta.TransferSyntaxUID.is_deflated else 1
        lazy.check_size(bits // 8, Path(dataset.filename).stat().st_size, ratio)


def read(files: list[Path], request: Request) -> Stack:
    with warnings.catch_warnings(action="ignore"):  # Of values that break the standard, as many do.
        frames = dicom_frames.choose_series(dicom_frames.find_series(files), request.series)
        _check_supported(frames)
        places, positions = _arrange(frames)
    first = places[0][0]
    step, sources = _even_steps(positions, first)
    notes = []
    if len(sources) != len(places) or (sources != np.arange(len(places))).any():
        notes.append(f"{len(places)} uneven slices were resampled to {len(sources)}")
    sources = sources.round() if request.wants_labels else sources
    blends = bool((sources % 1).any())
    codings = {(frame.rescale, _stored_dtype(frame.dataset)) for frame in frames}
    rescales = blends or len(codings) > 1 or bool(first.dataset.get("ModalityLUTSequence"))
    dtype = np.dtype(np.float32) if rescales else _stored_dtype(first.dataset)
    samples = first.dataset.get("SamplesPerPixel") or 1
    shape = (first.dataset.Rows, first.dataset.Columns, *([samples] if samples > 1 else []))

    def planes(numbers: list[int]) -> NDArray[Any]:
        time, wanted = numbers[0] // len(sources), sources[np.remainder(numbers, len(sources))]
        low, high = int(wanted[0]), int(np.ceil(wanted[-1]))
        block = _decode([place[time] for place in places[low : high + 1]], shape, dtype, rescales)
        if not notes:
            return block
        even: NDArray[Any] = block[wanted.astype(int) - low]
        for plane, source in zip(even, wanted.tolist(), strict=True):
            if source % 1:
                plane += source % 1 * (block[int(source) + 1 - low] - plane)
        return even

    columns = np.column_stack([first.directions[:3], first.directions[3:], step])
    return Stack(
        lazy.Planes((len(places[0]), len(sources)), shape, dtype, planes),
        "tzyxc"[: 2 + len(shape)],
        space.LPS_TO_RAS @ space.grid((*first.spacing[::-1], 1), positions[0], columns),
        units="mm",
        rescale=None if rescales else first.rescale,
        channels=RGB if samples > 1 else (),
        notes=notes,
    )
