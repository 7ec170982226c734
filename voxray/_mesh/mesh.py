"""A triangle mesh on one device or several."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _copies, _core, _devices
from .._grid.cells import cells
from .._latest import Latest
from .._volume import Volume
from . import arguments
from .arguments import Array
from .results import ClosestPoints, Crossings, Hits

Point = tuple[float, float, float]


class Geometry(NamedTuple):
    """All that `update` replaces, in one piece, so that other threads see the old mesh or the new."""

    handle: _core.Handle
    bounds: tuple[Point, Point]
    centre: Point
    vertices: Array
    instances: Array | None


class Mesh:
    """Triangles with a tree over them, for watertight ray casts and distance queries.

    `vertices` is (V, 3) and `faces` is (F, 3), counted from 0; both are copied. `instances`, (K, 4, 4),
    places K copies in the world. `color` (RGB, or RGB for each vertex), `opacity` and `smooth` say how
    it is drawn. With several devices, each holds the mesh and they share the queries.
    """

    __module__ = "voxray"

    def __init__(
        self,
        vertices: ArrayLike,
        faces: ArrayLike,
        *,
        instances: ArrayLike | None = None,
        color: ArrayLike = (0.8, 0.8, 0.8),
        opacity: float = 1,
        smooth: bool = False,
        device: _devices.DeviceLike = None,
    ) -> None:
        points = arguments.vertices(vertices)
        matrices = arguments.instances(instances)
        self._faces = arguments.faces(faces, len(points))
        self._color = arguments.color(color, len(points))
        self.opacity = opacity
        self.smooth = smooth
        self._team = _devices.team(device)
        built = _core.mesh_create(_devices.indices(self._team), points, self._faces, matrices)
        self._geometry = Geometry(*built, points, matrices)
        self._drawable: Latest[_core.Handle] = Latest()
        self._update_lock = threading.Lock()

    @property
    def vertices(self) -> NDArray[np.floating[Any]]:
        """Read-only; change them with `update`."""
        return self._geometry.vertices

    @property
    def faces(self) -> NDArray[np.int32]:
        return self._faces

    @property
    def instances(self) -> NDArray[np.float64] | None:
        return self._geometry.instances

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The low and the high corner, in the world, of a box around all faces of all instances."""
        return np.array(self._geometry.bounds)

    @property
    def devices(self) -> tuple[_devices.Device, ...]:
        return self._team

    @property
    def color(self) -> NDArray[np.float32]:
        """RGB from 0 to 1: (3,), or (V, 3) with one for each vertex."""
        return self._color

    @color.setter
    def color(self, value: ArrayLike) -> None:
        self._color = arguments.color(value, len(self.vertices))

    @property
    def opacity(self) -> float:
        return self._opacity

    @opacity.setter
    def opacity(self, value: float) -> None:
        self._opacity = _checks.number("opacity", value, low=0, high=1)

    @property
    def smooth(self) -> bool:
        """Whether it is drawn with normals that vary across each face."""
        return self._smooth

    @smooth.setter
    def smooth(self, value: bool) -> None:
        self._smooth = _checks.flag("smooth", value)

    def update(self, vertices: ArrayLike | None = None, *, instances: ArrayLike | None = None) -> None:
        """Moves the vertices, replaces the instances, or both.

        The tree is refitted, not rebuilt. Results stay right however far the vertices move, but a new `Mesh`
        answers faster once faces have changed neighbours.
        """
        with self._update_lock:
            old = self._geometry
            points = old.vertices if vertices is None else arguments.vertices(vertices)
            matrices = old.instances if instances is None else arguments.instances(instances)
            self._geometry = Geometry(*_core.mesh_refit(old.handle, points, matrices), points, matrices)

    def _surface(self) -> tuple[Any, ...]:
        """For `vx_py_scene_parse`."""
        geometry, color, smooth = self._geometry, self._color, self._smooth
        each = color if color.ndim == 2 else None
        drawable = self._drawable.get(
            (geometry, each, smooth),
            lambda: _core.mesh_drawable(geometry.handle, geometry.vertices, self._faces, each, smooth),
        )
        return drawable, geometry.handle, color.tolist() if each is None else (0, 0, 0), self._opacity

    def cast(
        self, origins: ArrayLike, directions: ArrayLike, *, tmin: ArrayLike = 0.0, tmax: ArrayLike = math.inf
    ) -> Hits:
        """The first crossing of each ray `origin + t * direction` with `tmin <= t <= tmax`.

        The arguments broadcast. Both sides of a face count. A ray with a zero direction or a NaN misses.
        """
        return Hits(*_query(self._geometry, "cast", *arguments.rays(origins, directions, tmin, tmax)))

    def occluded(
        self, origins: ArrayLike, directions: ArrayLike, *, tmin: ArrayLike = 0.0, tmax: ArrayLike = math.inf
    ) -> NDArray[np.bool_]:
        """Whether `cast` would find a crossing; faster, since any one will do."""
        return _query(self._geometry, "occluded", *arguments.rays(origins, directions, tmin, tmax))[0]

    def cast_all(
        self, origins: ArrayLike, directions: ArrayLike, *, tmin: ArrayLike = 0.0, tmax: ArrayLike = math.inf
    ) -> Crossings:
        """Every crossing of each ray, in order. Passing through a shared edge or vertex is one crossing."""
        shape, rays = arguments.rays(origins, directions, tmin, tmax)
        (t, face, uv, normal, instance), offsets = _core.mesh_cast_all(
            self._geometry.handle, math.prod(shape), rays
        )
        return Crossings(t, face, uv, normal, instance, offsets)

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Whether each point is inside the closed mesh, or any instance of it, however faces are wound."""
        return _query_points(self._geometry, "contains", points)[0]

    def closest(self, points: ArrayLike) -> ClosestPoints:
        """The nearest point of the surface to each point."""
        geometry = self._geometry
        point, distance, face, instance = _query_points(geometry, "closest", points)
        point = _copies.dense(point, np.float64, self._team[0])
        if any(geometry.centre):
            point += geometry.centre
        return ClosestPoints(point, distance, face, instance)

    def voxelize(
        self, shape: int | Sequence[int], bounds: ArrayLike | None = None, *, signed_distance: bool = False
    ) -> Volume:
        """A (z, y, x) volume that is 1 where `contains` holds for the voxel's centre, and 0 elsewhere.

        `bounds` is the grid's low and high corner, each (x, y, z); the default is the mesh's. With
        `signed_distance`, a voxel holds the distance to the surface, negative inside.
        """
        geometry = self._geometry
        signed = _checks.flag("signed_distance", signed_distance)
        grid = cells(shape, geometry.bounds if bounds is None else bounds, 1e30)
        voxels = _core.mesh_voxelize(
            geometry.handle, grid.shape[::-1], tuple(grid.first_centre), tuple(grid.step), signed
        )
        return Volume._from_device(voxels, grid.shape, grid.affine, self._team[0])

    def __repr__(self) -> str:
        copies = "" if self.instances is None else f", {len(self.instances)} instances"
        return f"<Mesh: {len(self.vertices)} vertices, {len(self._faces)} faces{copies}>"

    def __reduce__(self) -> tuple[Any, ...]:
        geometry = self._geometry
        look: dict[str, Any] = {"color": self.color, "opacity": self.opacity, "smooth": self.smooth}
        rebuild = functools.partial(type(self), instances=geometry.instances, device=self._team, **look)
        return rebuild, (geometry.vertices, self._faces)


def _query(geometry: Geometry, name: str, shape: tuple[int, ...], inputs: tuple[Array, ...]) -> list[Array]:
    results = _core.mesh_query(geometry.handle, name, math.prod(shape), inputs)
    return [result.reshape(shape + result.shape[1:]) for result in results]


def _query_points(geometry: Geometry, name: str, points: object) -> list[Array]:
    array = arguments.points("points", points)
    shape = array.shape[:-1]
    return _query(geometry, name, shape, (arguments.rows(array, shape),))
