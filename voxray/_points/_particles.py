"""A cloud of particles that stays on the device."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks, _colors, _core, _devices
from .._devices import Device, DeviceLike
from .._grid.cells import cells
from .._latest import Latest
from .._volume import Volume
from ._rows import float_rows

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Particles:
    """Points that move on the device.

    `seed` fixes the random walks. `radius`, in world units, and `color`, RGB in 0..1, are how they are drawn:
    one for all, or one for each. A call that fails or is interrupted leaves the particles as they were.
    """

    __module__ = "voxray"

    def __init__(
        self,
        positions: ArrayLike,
        *,
        seed: int | None = None,
        radius: ArrayLike = 0.5,
        color: ArrayLike = (0.9, 0.9, 0.9),
        device: DeviceLike = None,
    ) -> None:
        rows = _cloud(positions)
        self._count = len(rows)
        self.radius = radius
        self.color = color
        entropy = None if seed is None else _checks.integer("seed", seed, low=0)
        self._key = int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])
        self._team = _devices.team(device)
        self._lock = threading.RLock()
        self._place(rows, 0)

    def _place(self, rows: NDArray[Any], steps_taken: int) -> None:
        self._moved()
        self._handle, home = _core.create_particles(_devices.indices(self._team), rows, steps_taken)
        self._device = next(member for member in self._team if member._index == home)

    def _moved(self) -> None:
        self._spheres: Latest[tuple[_core.Handle, tuple[tuple[float, ...], ...]]] = Latest()

    def _as_spheres(self, color: NDArray[np.float32]) -> tuple[_core.Handle, tuple[tuple[float, ...], ...]]:
        radius, each = self._radius, color if color.ndim == 2 else None
        radii, team = np.atleast_1d(np.asarray(radius, np.float32)), _devices.indices(self._team)
        with self._lock:
            return self._spheres.get(
                (radius, each), lambda: _core.spheres_drawable(team, self.positions, radii, each)
            )

    def _surface(self) -> tuple[Any, ...]:
        """For `vx_py_scene_parse`."""
        color = self._color
        return self._as_spheres(color)[0], None, color.tolist() if color.ndim == 1 else (0, 0, 0), 1.0

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The low and the high corner of a box around all the spheres."""
        return np.array(self._as_spheres(self._color)[1])

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Particles: {self._count} on {self._device.name!r}>"

    @property
    def device(self) -> Device:
        """The device that holds the particles, or the first of several."""
        return self._device

    @property
    def positions(self) -> NDArray[np.float32]:
        """A copy, (N, 3) float32. Assign an array of that shape to place the particles anew."""
        with self._lock:
            return _core.read_particles(self._handle)

    @positions.setter
    def positions(self, positions: ArrayLike) -> None:
        rows = _cloud(positions)
        if len(rows) != self._count:
            raise ValueError(f"positions must have shape {self._count, 3}, got shape {rows.shape}")
        with self._lock:
            self._place(rows, _core.particle_steps(self._handle))

    @property
    def radius(self) -> float | NDArray[np.float32]:
        """One number, or a read-only (N,) array."""
        return self._radius

    @radius.setter
    def radius(self, radius: ArrayLike) -> None:
        values = self._attribute("radius", radius, (), _FLOAT32_MAX, "finite and at least 0")
        self._radius = values if values.ndim else float(np.asarray(radius))

    @property
    def color(self) -> NDArray[np.float32]:
        """A read-only (3,) or (N, 3) array."""
        return self._color

    @color.setter
    def color(self, color: ArrayLike) -> None:
        color = _colors.rgb("color", color) if isinstance(color, str) else color
        self._color = self._attribute("color", color, (3,), 1, "from 0 to 1")

    def _attribute(
        self, name: str, value: object, one: tuple[int, ...], high: float, wanted: str
    ) -> NDArray[np.float32]:
        array = _checks.real_array(name, value)
        each = (self._count, *one)
        if array.shape not in (one, each):
            single = f"shape {one}" if one else "one number"
            raise ValueError(f"{name} must have {single} or shape {each}, got shape {array.shape}")
        if array.size and not 0 <= float(array.min()) <= float(array.max()) <= high:
            raise ValueError(f"{name} must be {wanted}, got {_checks.describe(array)}")
        values = array.astype(np.float32, order="C")
        values.flags.writeable = False
        return values

    def move(self, steps: ArrayLike) -> None:
        """Moves each particle by its row `(phi, theta, r)`, or all by one row."""
        rows = float_rows("steps", steps)
        if rows.shape in ((3,), (1, 3)):
            rows = np.broadcast_to(rows, (self._count, 3))
        if rows.shape != (self._count, 3):
            raise ValueError(f"steps must have shape {self._count, 3} or (3,), got shape {rows.shape}")
        with self._lock:
            self._moved()
            _core.move_particles(self._handle, rows)

    def walk(self, count: int, *, length: float = 1) -> None:
        """Takes `count` steps of `length` in directions uniform on the sphere. Calls continue one stream."""
        steps = _checks.integer("count", count, low=0, high=2**53)
        distance = _checks.number("length", length, low=0, high=_FLOAT32_MAX)
        with self._lock:
            self._moved()
            _core.walk_particles(self._handle, self._key, steps, distance)

    def density(self, shape: int | Sequence[int], bounds: ArrayLike) -> Volume:
        """The count of particles in each cell of a (z, y, x) grid, as a Volume on the device.

        `bounds` is the grid's lowest and highest corner, each (x, y, z). Particles outside are left out.
        """
        grid = cells(shape, bounds, _FLOAT32_MAX)
        with self._lock:
            counts = _core.particle_density(self._handle, grid.shape[::-1], tuple(grid.low), tuple(grid.high))
            return Volume._from_device(counts, grid.shape, grid.affine, self._device)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            steps = _core.particle_steps(self._handle)
            state = {"positions": self.positions, "steps": steps, "key": self._key}
        return state | {"radius": self.radius, "color": self.color, "team": self._team}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._count, self._key = len(state["positions"]), state["key"]
        self.radius, self.color = state["radius"], state["color"]
        self._team = _devices.team(state["team"])
        self._lock = threading.RLock()
        self._place(state["positions"], state["steps"])


def _cloud(positions: ArrayLike) -> NDArray[Any]:
    rows = float_rows("positions", positions)
    if rows.ndim != 2:
        raise ValueError(f"positions must have shape (N, 3), got shape {rows.shape}")
    if len(rows) >= 2**32:
        raise ValueError(f"positions must hold fewer than {2**32} particles, got {len(rows)}")
    return rows
