"""Decodes DICOM's JPEG, JPEG-LS and JPEG 2000 frames through imagecodecs, as a plugin of pydicom.

pydicom's own first choice is GDCM, which aborts the process on a damaged stream.
"""

from __future__ import annotations

import struct
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .stack import DECODING_THREADS, library

_PLUGIN = "voxray"
_J2K_START, _JPEG_END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_JPEG, _JPEG_LS, _JPEG_2000 = (  # Transfer syntaxes.
    {f"1.2.840.10008.1.2.4.{number}" for number in numbers}
    for numbers in ((50, 51, 57, 70), (80, 81), (90, 91, 201, 202, 203))
)
_lock = threading.Lock()


def plugin_for(syntax: str) -> str:
    """For pydicom's `decoding_plugin`; "" leaves it the choice."""
    if not is_available(syntax):
        return ""
    library("imagecodecs", "dicom")  # From within a plugin, pydicom would report its absence as damage.
    decoder = library("pydicom.pixels", "dicom").get_decoder(syntax)
    with _lock:
        if _PLUGIN not in decoder.available_plugins:
            decoder.add_plugin(_PLUGIN, (__name__, "decode_frame"))
    return _PLUGIN


def cause(error: Exception) -> str:
    """Without pydicom's preface about plugins."""
    return str(error).rpartition(f"\n  {_PLUGIN}: ")[2]


def is_available(syntax: str) -> bool:
    """pydicom asks this of each plugin."""
    return syntax in _JPEG | _JPEG_LS | _JPEG_2000


def _check_size(rows: int, columns: int, runner: Any) -> None:
    if (rows, columns) != (runner.rows, runner.columns):
        raise ValueError(f"its stream holds {columns}x{rows} pixels, not {runner.columns}x{runner.rows}")


def _decoded(stream: bytes, runner: Any) -> Any:
    """A damaged stream can claim gigabytes, so none is given more room than its frame needs."""
    codecs, syntax = library("imagecodecs", "dicom"), runner.transfer_syntax
    room = np.empty(runner.frame_length(unit="pixels"), runner.pixel_dtype).view(np.uint8).data
    if syntax in _JPEG_2000:
        if (start := stream.find(_J2K_START)) >= 0:  # OpenJPEG decodes before it asks for room.
            right, bottom, left, top = struct.unpack_from(">4I", stream, start + 8)
            _check_size(bottom - top, right - left, runner)
        return codecs.jpeg2k_decode(stream, numthreads=DECODING_THREADS, out=room)
    if syntax in _JPEG_LS:
        return codecs.jpegls_decode(stream, out=room)
    if _JPEG_END not in stream:  # libjpeg would make up the rest.
        raise ValueError("its JPEG stream is cut short")
    # One space on both sides leaves the colours as stored, for pydicom to convert.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    return codecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space, out=room)


def decode_frame(stream: bytes, runner: Any) -> bytes:
    plane: NDArray[Any] = _decoded(stream, runner)
    _check_size(plane.shape[0], plane.shape[1], runner)
    runner.set_option("planar_configuration", 0)
    return plane.astype(runner.pixel_dtype, copy=False).tobytes()
