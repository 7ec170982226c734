"""`animate`: turntables, camera paths and time series."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Generator, Iterable
from typing import Any

import numpy as np

from .. import _camera, _checks, _files
from .._camera import Camera, CameraLike
from .._image import Image
from .._render import Layer, render
from .._render.frame import DEFAULT_SIZE
from .._render.progress import Progress, Reporter
from .._render.scene import TransferLike, corners_of
from . import moves
from .series import Series, Stage, Wardrobe, check_options, series_of

DEFAULT_FRAMES = 120
MAX_FRAMES = 10**7
Shots = Callable[[int], Camera]


def _turntable(start: CameraLike, scene: Any, size: tuple[int, int], count: int) -> Shots:
    camera = _camera.resolve(start, scene, size)
    axis = moves.upright_axis(camera)
    if isinstance(start, str) and camera.height:
        # A named view fits one side of the scene, and the corners reach further as they come round.
        radius = np.linalg.norm(np.cross(corners_of(scene) - camera.target, axis), axis=1).max()
        height = max(camera.height, 2 * radius * size[1] / size[0])
        eye = camera.eye - radius * camera.forward
        camera = Camera(eye, camera.target, camera.up, height=height)
    return lambda number: moves.turned(camera, moves.rotation(axis, math.tau * number / count))


def _shots(cameras: Any, start: CameraLike, scene: Any, size: tuple[int, int], count: int) -> Shots:
    """Whatever depends on the scene's extent is settled by `scene`, the first frame's."""
    if cameras == "turntable":
        return _turntable(start, scene, size, count)
    if callable(cameras):
        return lambda number: _camera.resolve(cameras(number), scene, size)
    keys = [_camera.resolve(key, scene, size) for key in cameras or [start]]
    if len(keys) == count:
        return keys.__getitem__
    if len(keys) > 1:
        moves.check_keys(keys)
    return lambda number: moves.along(keys, number / max(count - 1, 1))


def _check_cameras(cameras: Any, start: CameraLike) -> Any:
    if cameras is None or (isinstance(cameras, str) and cameras == "turntable"):
        return cameras
    if start is not None:
        raise ValueError("give camera or cameras, not both")
    if callable(cameras):
        return cameras
    keys = list(cameras) if isinstance(cameras, Iterable) and not isinstance(cameras, str) else []
    if not keys:
        raise TypeError(
            'cameras must be a list of cameras, a function of the frame number or "turntable", '
            f"got {_checks.describe(cameras)}; one camera goes in camera="
        )
    return keys


def _count(frames: int | None, series: Series | None, cameras: Any) -> int:
    length = series.length if series else None
    if frames is None:
        frames = (
            length if length is not None else len(cameras) if isinstance(cameras, list) else DEFAULT_FRAMES
        )
    return _checks.integer("frames", frames, low=1, high=MAX_FRAMES)


def _scenes(
    scene: Any, series: Series | None, tf: TransferLike, count: int, options: dict[str, Any]
) -> Generator[tuple[list[Any], float | None], None, None]:
    """Each frame's layers and isovalue. A function is called once for each frame, in order."""
    if series is None:
        stage = Stage(scene, tf, options.get("device"))
        items = [
            Layer(item, stage.entries[i].tf) if i in stage.entries else item
            for i, item in enumerate(stage.items)
        ]
        for _ in range(count):
            yield items, options.get("isovalue")
        return
    wardrobe = Wardrobe(tf, options)
    if series.length:
        wardrobe.dress(series.at(series.length // 2))
    shown = None
    for number in range(count):
        time = number * series.length // count if series.length else number
        if time != shown:
            shown, items = time, wardrobe.dress(series.at(time))
        yield items, wardrobe.isovalue


def _check_overlaid(picture: Any, shape: tuple[int, ...] | None) -> Image:
    if not isinstance(picture, np.ndarray) or picture.dtype != np.uint8 or picture.shape[2:] != (4,):
        raise TypeError(
            f"overlay must return a (height, width, 4) uint8 array, got {_checks.describe(picture)}"
        )
    if shape not in (None, picture.shape):
        raise ValueError(f"overlay must return pictures of one shape, got {shape} and then {picture.shape}")
    # The encoder reads it later, and the function may draw into the same array again.
    return np.array(picture).view(Image)


def animate(
    path: _files.PathLike,
    scene: Any,
    tf: TransferLike = None,
    *,
    frames: int | None = None,
    cameras: Any = None,
    fps: float = 30,
    overlay: Callable[[Image, int], Any] | None = None,
    progress: Progress = None,
    **render_options: Any,
) -> None:
    """Writes a movie: .mp4, .mov, .webm, .gif, or numbered pictures for a name such as "frames/%04d.png".

    A scene that stands still is turned once around. One that changes is seen from one place, with one
    transfer function and one framing throughout.

    Args:
        scene: As for `render`, a function from the frame number to that, or a 4D array with time first.
        frames: None is one for each time of a 4D array, or for each of `cameras`, or else 120.
        cameras: A list with a camera for each frame, or with key cameras to move between; a function of the
            frame number; or "turntable", which starts from `camera`.
        overlay: Gets each picture and its number and returns the picture to write, as for a caption.
        progress: None shows a bar for long work, True always and False never. A function gets some frames.
        render_options: Those of `render`.
    """
    from . import encoders  # Its threads and processes are slow to import.

    target = _files.as_path("path", path)
    check_options("animate", render_options)
    fps = _checks.number("fps", fps, low=0.01, high=1000)
    encoders.check_format(target, fps, render_options.get("background", ()) is None)
    if overlay is not None and not callable(overlay):
        raise TypeError(
            f"overlay must be a function of a picture and its number, got {_checks.describe(overlay)}"
        )
    series, start = series_of(scene), render_options.pop("camera", None)
    cameras = _check_cameras(cameras, start) or (None if series else "turntable")
    count = _count(frames, series, cameras)
    size = render_options.pop("size", None)
    if size is None:
        lead = cameras[0] if isinstance(cameras, list) else start
        size = getattr(lead, "size", None) or DEFAULT_SIZE
    size = _camera.check_size(size)

    def pictures() -> Generator[Image, None, None]:
        shape = None
        for number, (items, isovalue) in enumerate(_scenes(scene, series, tf, count, render_options)):
            if number == 0:
                shots = _shots(cameras, start, items, size, count)
            render_options["isovalue"] = isovalue
            picture = render(items, camera=shots(number), size=size, progress=False, **render_options)
            if overlay is not None:
                picture = _check_overlaid(overlay(picture, number), shape)
                shape = picture.shape
            reporter((number + 1) / count, picture)
            yield picture

    with contextlib.closing(Reporter(progress, np.asanyarray)) as reporter:
        encoders.write(target, pictures(), count, fps)
