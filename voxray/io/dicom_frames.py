"""Finds the images in DICOM files, and sorts them into series."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .stack import Refusal, ambiguous, choose, library

PIXEL_TAGS = (0x7FE00010, 0x7FE00008, 0x7FE00009)  # Integers, floats and doubles.
MARK_END = 132  # The bytes of a preamble and of "DICM".
_SAME_DIRECTION = 2e-3


class Frame(NamedTuple):
    """One image. Lengths are in the patient's LPS millimetres."""

    dataset: Any
    number: int | None  # Its place in a multi-frame file.
    directions: tuple[float, ...]  # Along a row, then down a column.
    position: tuple[float, ...] | None
    spacing: tuple[float, ...]  # Between rows, then between columns.
    rescale: tuple[float, float]
    moment: float | None  # Its place in time, where a multi-frame file gives one.

    @property
    def normal(self) -> NDArray[np.float64]:
        normal = np.cross(self.directions[:3], self.directions[3:])
        return np.asarray(normal / np.linalg.norm(normal), np.float64)

    @property
    def name(self) -> str:
        return Path(self.dataset.filename).name


def looks_like_dicom(path: Path) -> bool:
    """By the mark after the preamble or, in old files that have neither, by the first tag."""
    with path.open("rb") as file:
        start = file.read(MARK_END)
    return start[128:] == b"DICM" or (
        len(start) == MARK_END and start[:2] in (b"\2\0", b"\10\0") and start[3] == 0
    )


def shared_value(dataset: Any, group: str, keyword: str, own: Any = None) -> Any:
    """From a frame's `own` functional groups, or else the shared ones, or else the top level."""
    if own is not None or "SharedFunctionalGroupsSequence" in dataset:
        for holder in (own, *(dataset.get("SharedFunctionalGroupsSequence") or ())):
            for item in (holder.get(group) if holder is not None else None) or ():
                if (value := item.get(keyword)) is not None:
                    return value
    return dataset.get(keyword)


def _numbers(values: Any) -> tuple[float, ...] | None:
    return tuple(map(float, values)) if values else None


def _frame(dataset: Any, number: int | None, own: Any) -> Frame:
    detectors = dataset.get("DetectorInformationSequence")  # Where nuclear medicine keeps its geometry.

    def geometry(group: str, keyword: str) -> tuple[float, ...] | None:
        return _numbers(
            shared_value(dataset, group, keyword, own) or (detectors and detectors[0].get(keyword))
        )

    slope, intercept = (
        shared_value(dataset, "PixelValueTransformationSequence", f"Rescale{part}", own)
        for part in ("Slope", "Intercept")
    )
    directions = geometry("PlaneOrientationSequence", "ImageOrientationPatient")
    return Frame(
        dataset,
        number,
        directions if directions and any(directions) else (1, 0, 0, 0, 1, 0),
        geometry("PlanePositionSequence", "ImagePositionPatient"),
        geometry("PixelMeasuresSequence", "PixelSpacing")
        or _numbers(dataset.get("ImagerPixelSpacing"))
        or (1, 1),
        (float(slope or dataset.get("DoseGridScaling") or 1), float(intercept or 0)),
        None if own is None else shared_value(dataset, "FrameContentSequence", "TemporalPositionIndex", own),
    )


def slice_step(frame: Frame) -> float:
    """For images whose positions do not tell."""
    stated = (
        shared_value(frame.dataset, "PixelMeasuresSequence", key)
        for key in ("SpacingBetweenSlices", "SliceThickness")
    )
    return float(next(filter(None, stated), 1))


def _frames(dataset: Any) -> list[Frame]:
    count = int(dataset.get("NumberOfFrames") or 1)
    if groups := dataset.get("PerFrameFunctionalGroupsSequence"):
        if len(groups) != count:
            raise Refusal(f"it describes {len(groups)} of its {count} frames")
        return [_frame(dataset, number if count > 1 else None, own) for number, own in enumerate(groups)]
    first = _frame(dataset, None, None)
    if count == 1:
        return [first]
    if count > Path(dataset.filename).stat().st_size:
        raise Refusal(f"it is too small for its {count:,} frames")
    offsets = np.array(_numbers(dataset.get("GridFrameOffsetVector")) or np.arange(count) * slice_step(first))
    positions = np.add(first.position or (0, 0, 0), np.outer(offsets - offsets[0], first.normal))
    return [
        first._replace(number=n, position=tuple(position)) for n, position in enumerate(positions.tolist())
    ]


def _read_file(path: Path) -> list[Frame]:
    """Nothing for reports, directories and other files without pixels."""
    pydicom = library("pydicom", "dicom")
    dataset = pydicom.dcmread(str(path.absolute()), defer_size=1024, force=True)
    if not any(tag in dataset for tag in PIXEL_TAGS):
        kind = dataset.file_meta.get("MediaStorageSOPClassUID")
        if "Image Storage" in getattr(kind, "name", "") or (kind is None and dataset.preamble is not None):
            raise Refusal("it is cut short before the end of its pixels")
        return []
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            pydicom.uid.ImplicitVRLittleEndian if is_implicit else pydicom.uid.ExplicitVRLittleEndian
        )
    return _frames(dataset)


def image_type(frame: Frame) -> list[str]:
    return list(frame.dataset.get("ImageType") or ())


def _split_acquisitions(frames: list[Frame]) -> list[list[Frame]]:
    """Passes that cover different slices, as the phases of a contrast scan may, are no time series."""
    if len(set(Counter(frame.position for frame in frames).values())) == 1:
        return [frames]
    passes = defaultdict(list)
    for frame in frames:
        passes[frame.dataset.get("AcquisitionNumber") or 0].append(frame)
    return [passes[number] for number in sorted(passes)] if min(map(len, passes.values())) > 1 else [frames]


def find_series(files: list[Path]) -> list[list[Frame]]:
    """Frames that can stack: of one series, size and direction. Copies of a file count once."""
    stacks: dict[Any, list[list[Frame]]] = defaultdict(list)
    seen = set()
    for path in files:
        try:
            frames = _read_file(path)
        except (ImportError, OSError):
            raise
        except Exception as error:  # pydicom raises whatever a damaged file leads to.
            raise Refusal(f"{path.name}: {error}" if len(files) > 1 else str(error)) from error
        for frame in frames:
            data = frame.dataset
            key = (
                data.get("SeriesInstanceUID"),
                data.Rows,
                data.Columns,
                *(f"{s:.4g}" for s in frame.spacing),
            )
            identity = (
                key,
                data.get("SOPInstanceUID") or path,
                frame.number,
                frame.position or data.get("InstanceNumber"),
            )
            if identity in seen:
                continue
            seen.add(identity)
            for group in stacks[key]:
                if all(
                    abs(a - b) < _SAME_DIRECTION
                    for a, b in zip(group[0].directions, frame.directions, strict=True)
                ):
                    group.append(frame)
                    break
            else:
                stacks[key].append([frame])
    series = [part for groups in stacks.values() for group in groups for part in _split_acquisitions(group)]
    return sorted(series, key=lambda frames: (frames[0].dataset.get("SeriesNumber") or 0, -len(frames)))


def choose_series(series: list[list[Frame]], wanted: int | str | None) -> list[Frame]:
    """Scouts and single pictures beside one volume need no choice."""
    if not series:
        raise Refusal("it holds no DICOM image")
    volumes = [frames for frames in series if len(frames) > 1 and "LOCALIZER" not in image_type(frames[0])]
    if wanted is None and len(volumes) == 1:
        return volumes[0]
    firsts = [frames[0].dataset for frames in series]
    if isinstance(wanted, str):
        named = [
            frames
            for frames, first in zip(series, firsts, strict=True)
            if wanted in (first.get("SeriesInstanceUID"), first.get("SeriesDescription"))
        ]
        named = [frames for frames in named if len(frames) > 1] or named
        if len(named) == 1:
            return named[0]
    else:
        with contextlib.suppress(ValueError):
            return series[choose("series", "series", wanted, [None] * len(series))]
    entries = [
        f"{index}: {str(first.get('SeriesDescription') or '')!r} ({first.get('Modality', 'DICOM')} "
        f"number {first.get('SeriesNumber') or 0}, {len(frames)} of {first.Columns}x{first.Rows})"
        for index, (frames, first) in enumerate(zip(series, firsts, strict=True))
    ]
    raise ambiguous("series", "series", wanted, entries)
