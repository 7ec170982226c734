"""The one call into the core that every picture, projection and depth map goes through."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _camera, _checks, _colors, _core
from .._camera import Camera, CameraLike, Size
from .._image import Image
from .._transfer import TransferFunction
from .progress import Progress, Reporter
from .scene import MODES, Scene

DEFAULT_SIZE = (512, 512)
Canvas = tuple[float, float, float, bool]
BLACK: Canvas = (0.0, 0.0, 0.0, False)


class Output(enum.IntEnum):
    """The core's `vx_output`."""

    BYTES = 0
    FLOATS = 1
    PROJECTION = 2
    RAW_PROJECTION = 3
    DEPTH = 4
    HITS = 5


class Origin(NamedTuple):
    """How a picture was made. It keeps no volume alive."""

    camera: Camera
    units: str | None
    mode: str
    tf: TransferFunction | None  # The first volume's, settled.


def picture_output(dtype: DTypeLike) -> Output:
    if dtype is np.uint8:
        return Output.BYTES
    try:
        return {np.dtype(np.uint8): Output.BYTES, np.dtype(np.float32): Output.FLOATS}[np.dtype(dtype)]
    except (KeyError, TypeError) as error:
        kind = ValueError if isinstance(error, KeyError) else TypeError
        raise kind(f"dtype must be np.uint8 or np.float32, got {_checks.describe(dtype)}") from None


def canvas_of(background: object) -> Canvas:
    if background is None:
        return 0.0, 0.0, 0.0, True
    if type(background) is tuple and background == (0, 0, 0):
        return BLACK
    return *_colors.rgb("background", background), False


def aim(scene: Scene, camera: CameraLike, size: Size | None) -> tuple[Camera, tuple[int, int]]:
    if size is None:
        size = (camera.size if isinstance(camera, Camera) else None) or DEFAULT_SIZE
    size = _camera.check_size(size)
    scene.camera = _camera.resolve(camera, scene, size)
    return scene.camera, size


def as_image(pixels: NDArray[Any]) -> Image:
    return pixels.view(Image)


def draw(
    description: tuple[Any, ...],
    view: NDArray[np.float64],
    size: tuple[int, int],
    mode: str,
    output: Output,
    *,
    antialias: int = 1,
    canvas: Canvas = BLACK,
    outline: bool = False,
    opacity: float = 0.0,
    floor_gain_bias: tuple[float, float, float] = (-math.inf, 1.0, 0.0),
    progress: Progress = None,
    convert: Callable[[NDArray[Any]], Any] = np.asarray,
) -> Any:
    reporter = Reporter(progress, convert)
    try:
        result = _core.draw(
            description, view, size, antialias, MODES.index(mode), output, canvas, outline, opacity,
            floor_gain_bias, None if progress is False else reporter, reporter.previews,
        )  # fmt: skip
        reporter.finish(result)
    finally:
        reporter.close()
    return convert(result)
