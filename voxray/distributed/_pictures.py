"""`render` and `project`: a task for each chunk that is in view, and a tree of tasks that merges them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _camera, _checks, _core, _render
from .._camera import Camera, CameraLike, Size
from .._image import Image, as_image
from .._lighting import Lighting
from .._render import Layer, frame
from .._render.pictures import MAX_ANTIALIAS, PICTURE_MODES, check_isovalue
from .._render.scene import INTERPOLATIONS, TransferLike, _check_tf, clip_planes
from .._volume import bricks
from .._volume.source import Triple
from . import _patches, _survey
from ._chunks import Boxes, Graph, Grid, Key, open_chunks, window_borders
from ._patches import LAYERED_MODES, Job


def with_defaults(function: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments of one of voxray's own functions."""
    defaults = function.__kwdefaults__ or {}
    for name in given.keys() - defaults.keys():
        raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
    options = defaults | given
    if options.pop("progress") not in (None, False):
        raise ValueError("progress must be None or False on a cluster; Dask's dashboard shows the tasks")
    _checks.choice("interpolation", options["interpolation"], INTERPOLATIONS)
    clip_planes(options["clip"])
    return options


def picture_size(camera: CameraLike, size: Size | None) -> tuple[int, int]:
    return _camera.check_size((getattr(camera, "size", None) or frame.DEFAULT_SIZE) if size is None else size)


class _Tree:
    """Halves the grid of windows again and again. Of two halves, no ray meets the eye's own one second."""

    def __init__(self, array: Any, job: Job) -> None:
        self.graph, self._job = Graph(array, job.grid), job
        self._borders = window_borders(array.chunks)
        self._boxes: dict[Triple, Boxes] = {}  # Views share each window's halo.

    def add_view(self, camera: Camera, size: tuple[int, int]) -> list[Key]:
        """The tasks whose patches, from front to back, make the picture."""
        self._view, self._size = camera._view(size), size
        to_index = np.linalg.inv(self._job.grid.affine)[:3]
        if camera.height:
            self._eye = np.where(to_index[:, :3] @ self._view[3] < 0, np.inf, -np.inf)
        else:
            self._eye = to_index @ (*self._view[0], 1)
        return self._add((0, 0, 0), tuple(len(borders) - 1 for borders in self._borders))

    def _add(self, low: Triple, high: Triple) -> list[Key]:
        grid = self._job.grid
        first, end = (tuple(self._borders[axis][i] for axis, i in enumerate(at)) for at in (low, high))
        # A window covers positions from one voxel before its first.
        near, far = (
            np.maximum(np.subtract(first, 1), -0.5),
            np.minimum(np.subtract(end, 0.5), grid.shape) - 0.5,
        )
        rect = _core.footprint(self._view, grid.affine[:3], tuple(near - 0.01), tuple(far + 0.01), self._size)
        if rect[2] <= rect[0] or rect[3] <= rect[1]:
            return []
        if not (divisible := [axis for axis in range(3) if high[axis] - low[axis] > 1]):
            return [self._add_window(first, end, rect)]
        axis = max(divisible, key=lambda axis: end[axis] - first[axis])
        middle = (low[axis] + high[axis]) // 2
        halves = [
            self._add(low, (*high[:axis], middle, *high[axis + 1 :])),
            self._add((*low[:axis], middle, *low[axis + 1 :]), high),
        ]
        if self._eye[axis] > self._borders[axis][middle] - 1:
            halves.reverse()
        keys = halves[0] + halves[1]
        if len(keys) < 4:
            return keys
        return [self.graph.add("merge", functools.partial(_patches.merge, self._job.mode), keys)]

    def _add_window(self, first: Triple, end: Triple, rect: _patches.Rect) -> Key:
        if first not in self._boxes:
            start, stop = bricks.window_voxels(first, end, self._job.grid.shape)
            self._boxes[first] = self.graph.gather([start], tuple(np.subtract(stop, start).tolist()))
        draw = functools.partial(_patches.draw, self._job, self._view, rect, first, end)
        return self.graph.add_on_boxes("march", draw, self._boxes[first])


class Painter:
    """Draws pictures of one chunked volume. `options` are all of `render`'s but `camera` and `size`."""

    def __init__(
        self, array: Any, grid: Grid, tf: TransferLike, client: Any, options: dict[str, Any]
    ) -> None:
        _check_tf(tf)
        mode = _checks.choice("mode", options.pop("mode"), PICTURE_MODES)
        isovalue, device = check_isovalue(options.pop("isovalue"), mode), options.pop("device")
        self._canvas = {name: options.pop(name) for name in ("antialias", "background", "dtype")}
        _checks.integer("antialias", self._canvas["antialias"], low=1, high=MAX_ANTIALIAS)
        frame.picture_output(self._canvas["dtype"])
        frame.canvas_of(self._canvas["background"])
        lighting = options["lighting"]
        if lighting is not None and not isinstance(lighting, Lighting):
            raise TypeError(f"lighting must be a Lighting or None, got {_checks.describe(lighting)}")
        if mode not in LAYERED_MODES:
            options = {name: options[name] for name in ("interpolation", "clip")}
        elif lighting and (lighting.shadows or lighting.occlusion):
            raise ValueError(
                "lighting must have no shadows or occlusion here, since a worker sees only its own chunks; "
                "voxray.render draws them from a Volume, which may be streamed"
            )
        code, style = _survey.find_coding_and_style(array, grid, client, tf, mode, isovalue)
        self._tf = style.tf
        self._array, self._client, self._job = array, client, Job(grid, code, mode, style, device, options)

    def paint(self, cameras: list[Camera], size: tuple[int, int]) -> list[Image]:
        tree, samples = _Tree(self._array, self._job), self._canvas["antialias"]
        finish = functools.partial(_patches.finish_picture, self._job, size, self._canvas)
        rays = size[0] * samples, size[1] * samples
        keys = [tree.graph.add("finish", finish, tree.add_view(camera, rays)) for camera in cameras]
        pictures = zip(tree.graph.compute(self._client, keys), cameras, strict=True)
        made = self._job.grid.units, self._job.mode, self._tf
        return [as_image(pixels, frame.Origin(camera, *made)) for pixels, camera in pictures]


def render(
    data: Any,
    tf: TransferLike = None,
    *,
    spacing: ArrayLike | None = None,
    affine: ArrayLike | None = None,
    client: Any = None,
    **render_options: Any,
) -> Image:
    """The picture that `voxray.render` would give of a Dask or Zarr array, drawn where its chunks are.

    `spacing` and `affine` are as for `Volume`. Without `client`, Dask's current scheduler does the work.
    `device=` is looked up on each worker.
    """
    if isinstance(data, Layer) and tf is None:
        data, tf = data.volume, data.tf
    options = with_defaults(_render.render, render_options)
    array, grid = open_chunks(data, spacing, affine)
    size = picture_size(options["camera"], options.pop("size"))
    camera = _camera.resolve(options.pop("camera"), _survey.Outline(grid), size)
    return Painter(array, grid, tf, client, options).paint([camera], size)[0]


def project(
    data: Any,
    mode: str,
    *,
    spacing: ArrayLike | None = None,
    affine: ArrayLike | None = None,
    client: Any = None,
    **project_options: Any,
) -> NDArray[np.floating[Any]]:
    """The numbers that `voxray.project` would give of a Dask or Zarr array. The rest is as for `render`."""
    mode = _checks.choice("mode", mode, ("max", "min", "mean", "sum"))
    options = with_defaults(_render.project, project_options)
    array, grid = open_chunks(data, spacing, affine)
    size = picture_size(options["camera"], options.pop("size"))
    camera = _camera.resolve(options.pop("camera"), _survey.Outline(grid), size)
    job = Job(grid, _survey.find_coding(array, grid, client), mode, None, options.pop("device"), options)
    tree = _Tree(array, job)
    key = tree.graph.add(
        "finish", functools.partial(_patches.finish_numbers, job, size), tree.add_view(camera, size)
    )
    numbers: NDArray[Any] = tree.graph.compute(client, [key])[0]
    return numbers
