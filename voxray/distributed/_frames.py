"""`render_frames`: the frames of a movie, spread over workers."""

from __future__ import annotations

import contextlib
import functools
import itertools
import pickle
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _files
from .._camera import Camera
from .._image import Image, as_image
from .._render import Layer, render
from .._render.progress import Progress, Reporter
from .._render.scene import TransferLike
from .._show import encoders, movie
from .._show.series import Wardrobe, series_of
from .._volume import Volume, references
from ._chunks import compute, library, open_chunks, scheduler
from ._pictures import Painter, picture_size, with_defaults
from ._survey import Outline

# Frames are asked for in rounds, which bound the pictures in flight and the size of a graph.
_ROUND_PIXELS = 2**27
_ROUND_FRAMES = 1024
_ROUND_CHUNKS = 1024

Shots = Callable[[Any], movie.Shots]


class _Parcel:
    """Stays packed, and off every device, until a task opens it. It then stays open on that worker."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._lock = packed, threading.Lock()
        self._opened: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._packed,)

    def open(self) -> Any:
        with self._lock:
            if self._opened is None:
                self._opened = pickle.loads(self._packed)
            return self._opened


class _Set:
    """A worker's copy of a scene that stands still, or of the function that gives each frame's."""

    def __init__(self, scene: Any, tf: TransferLike, place: dict[str, Any], options: dict[str, Any]) -> None:
        self._scene, self._tf, self._place, self._options = scene, tf, place, options
        self._lock = threading.Lock()
        self._still: list[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Set, (references.portable(self._scene), self._tf, self._place, self._options)

    def _placed(self, scene: Any) -> Any:
        return Volume(scene, device=self._options["device"], **self._place) if self._place else scene

    def _items(self, wardrobe: Wardrobe, number: int, voxels: Any) -> list[Any]:
        if voxels is not None or callable(self._scene):
            return wardrobe.dress(self._placed(self._scene(number) if voxels is None else voxels))
        with self._lock:
            self._still = self._still or wardrobe.dress(self._placed(references.arrived(self._scene)))
            return self._still

    def rehearse(self, shots: Shots, count: int, voxels: Any) -> tuple[list[Wardrobe], list[Camera]]:
        """Each frame's transfer functions and camera, as `animate` settles them."""
        wardrobe, blanks = Wardrobe(self._tf, self._options), 0
        items = first = self._items(wardrobe, 0, voxels)
        while callable(self._scene) and blanks + 1 < count and not wardrobe._kept:
            if not any(isinstance(item, Layer) for item in items):
                break
            blanks += 1
            items = self._items(wardrobe, blanks, None)
        wardrobes = [Wardrobe(self._tf, self._options)] * blanks + [wardrobe] * (count - blanks)
        return wardrobes, list(map(shots(first), range(count)))

    def draw(self, wardrobe: Wardrobe, camera: Camera, number: int, voxels: Any) -> tuple[Image, Any]:
        """Gives the origin apart, since Dask sends any array as a plain one."""
        items = self._items(wardrobe, number, voxels)
        options: dict[str, Any] = self._options | {"isovalue": wardrobe.isovalue}
        image = render(items, camera=camera, progress=False, **options)
        return image, image._origin


def _call(parcel: _Parcel, method: Callable[..., Any], voxels: Any) -> Any:
    return method(parcel.open(), voxels=voxels)


def _whole_frames(
    stage: _Set, times: Any, shots: Shots, count: int, per_round: int, client: Any
) -> Iterator[Image]:
    dask = library()
    call = dask.delayed(_call)
    parcel = dask.delayed(_Parcel(library("cloudpickle").dumps(stage)), traverse=False)
    # In the graph, and not scattered, the scene outlives the workers that hold it.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
        parcel = parcel.persist(scheduler=scheduler(client))
    rehearse = functools.partial(_Set.rehearse, shots=shots, count=count)
    ((wardrobes, cameras),) = compute(
        client, call(parcel, rehearse, None if times is None else times[len(times) // 2])
    )
    for first in range(0, count, per_round):
        tasks = []
        for number in range(first, min(first + per_round, count)):
            draw = functools.partial(
                _Set.draw, wardrobe=wardrobes[number], camera=cameras[number], number=number
            )
            tasks.append(call(parcel, draw, None if times is None else times[number * len(times) // count]))
        yield from itertools.starmap(as_image, compute(client, *tasks))


def _times(scene: Any) -> Any:
    """A 4D array as a Dask array with time first."""
    da = library("dask.array")
    if library().is_dask_collection(scene):
        return da.asarray(scene)
    if hasattr(scene, "slicer"):
        raise TypeError(
            "scene must have time first; for a NIfTI series give lambda t: voxray.load(path, time=t)"
        )
    meta = np.empty((0,) * 4, scene.dtype)
    return da.from_array(references.portable(scene), (1, -1, -1, -1), name=False, meta=meta)


def _is_chunked(scene: Any) -> bool:
    return len(getattr(scene, "shape", ())) == 3 and getattr(scene, "chunks", None) is not None


def render_frames(
    scene: Any,
    tf: TransferLike = None,
    cameras: Any = None,
    *,
    frames: int | None = None,
    spacing: ArrayLike | None = None,
    affine: ArrayLike | None = None,
    client: Any = None,
    path: _files.PathLike | None = None,
    fps: float = 30,
    progress: Progress = None,
    **render_options: Any,
) -> list[Image]:
    """The frames that `voxray.animate` would draw, in order.

    A chunked 3D array is drawn chunk by chunk, as by `render`. Any other scene goes to each worker once, and
    workers draw whole frames; a function of the frame number runs on the workers. `spacing` and `affine` are
    for plain arrays. With `path`, the frames are written as by `animate` and not kept: the list is empty.
    """
    options = with_defaults(render, render_options)
    if path is not None:
        path, fps = _files.as_path("path", path), _checks.number("fps", fps, low=0.01, high=1000)
        encoders.check_format(path, fps, options["background"] is None)
        options["dtype"] = np.uint8
    series, start = series_of(scene), options.pop("camera")
    cameras = movie._check_cameras(cameras, start) or (None if series else "turntable")
    count = movie._count(frames, series, cameras)
    size = picture_size(cameras[0] if isinstance(cameras, list) else start, options.pop("size"))
    shots = functools.partial(movie._shots, cameras, start, size=size, count=count)
    per_round = min(max(_ROUND_PIXELS // (size[0] * size[1]), 1), _ROUND_FRAMES)

    if _is_chunked(scene):
        array, grid = open_chunks(scene, spacing, affine)
        painter, views = (
            Painter(array, grid, tf, client, options),
            list(map(shots(Outline(grid)), range(count))),
        )
        step = min(per_round, max(_ROUND_CHUNKS // array.npartitions, 1))
        pictures: Iterator[Image] = (
            image
            for first in range(0, count, step)
            for image in painter.paint(views[first : first + step], size)
        )
    else:
        times = _times(scene) if series and series.length else None
        place = {
            name: value for name, value in (("spacing", spacing), ("affine", affine)) if value is not None
        }
        stage = _Set(scene if times is None else None, tf, place, options | {"size": size})
        pictures = _whole_frames(stage, times, shots, count, per_round, client)

    def reported() -> Iterator[Image]:
        for number, picture in enumerate(pictures):
            reporter((number + 1) / count, picture)
            yield picture

    with contextlib.closing(Reporter(progress, np.asanyarray)) as reporter:
        if path is None:
            return list(reported())
        encoders.write(path, reported(), count, fps)
    return []
