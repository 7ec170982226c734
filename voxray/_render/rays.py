"""`RayState` and `march`: rays that keep their progress on the device."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _camera, _checks, _core, _devices
from .._camera import Camera, Size
from .._devices import Device, DeviceLike
from .._image import Image
from .._lighting import Lighting
from . import frame
from .scene import Scene, TransferLike, holds_devices

MAX_RAYS = 2**28
_OPAQUE = 1 / 1024
# Columns of the core's `vx_ray_state`.
_COLOR, _TRANSMITTANCE, _BASE, _T = slice(3), 3, 4, 5


def _refuse(name: str, wanted: str, good: NDArray[np.bool_], array: NDArray[Any]) -> None:
    if not good.all():
        index = tuple(np.argwhere(~good)[0].tolist())
        raise ValueError(f"{name} must be {wanted}, got {array[index].tolist()} at {index}")


class RayState:
    """Rays, each with its position and the colour that it has gathered so far. `march` advances them.

    `origins` and `directions` are `(..., 3)` and broadcast together. The rays move to the device of the
    volume that they are marched through; `device` is for plain arrays.
    """

    def __init__(self, origins: ArrayLike, directions: ArrayLike, *, device: DeviceLike = None) -> None:
        starts, ways = _camera.vectors("origins", origins), _camera.vectors("directions", directions)
        try:
            shape = np.broadcast_shapes(starts.shape, ways.shape)[:-1]
        except ValueError:
            raise ValueError(
                f"origins and directions must broadcast together, got {starts.shape} and {ways.shape}"
            ) from None
        if (count := math.prod(shape)) > MAX_RAYS:
            raise ValueError(f"origins and directions must give at most {MAX_RAYS} rays, got {count}")

        # Recentred in float64, so that rays far from the world's origin keep their precision.
        some = starts.reshape(-1, 3)[:: starts.size // 3000 | 1]
        with np.errstate(invalid="ignore"):
            centre = some.mean(axis=0, dtype=np.float64) if starts.size else np.zeros(3)
        self._begin(shape, centre, device)
        all_starts, all_ways = (np.broadcast_to(array, (*shape, 3)) for array in (starts, ways))
        if not _core.ray_rows(all_starts, all_ways, centre.tolist(), self._rays):
            _refuse("origins", "finite", np.isfinite(starts).all(axis=-1), starts)
            _refuse(
                "directions", "finite and not zero", np.isfinite(ways).all(axis=-1) & ways.any(axis=-1), ways
            )

    def _begin(self, shape: tuple[int, ...], centre: NDArray[np.float64], device: DeviceLike) -> None:
        self._shape, self._centre = shape, centre
        self._rays = np.empty((math.prod(shape), 6), np.float32)
        self._device = None if device is None else _devices.one_device(device)
        self._handle: _core.Handle | None = None
        self._saved: NDArray[np.float32] | None = None  # The state, while it is on no device.

    @classmethod
    def from_camera(
        cls, camera: Camera | str, size: Size, *, scene: Any = None, device: DeviceLike = None
    ) -> RayState:
        """A ray for each pixel. A named view, such as "anterior", needs the `scene` that it frames."""
        if not isinstance(camera, Camera) and scene is None:
            raise TypeError(
                f"camera must be a Camera, or a view's name with scene=, got {_checks.describe(camera)}"
            )
        size = _camera.check_size(size)
        if size[0] * size[1] > MAX_RAYS:
            raise ValueError(f"size must give at most {MAX_RAYS} rays, got {size}")
        camera, state = _camera.resolve(camera, scene, size), cls.__new__(cls)
        state._begin(size[::-1], camera.eye, device)
        _core.view_ray_rows(camera._view(size), camera.eye.tolist(), state._rays.reshape(*size[::-1], 6))
        return state

    def _on(self, device: Device) -> _core.Handle:
        if self._handle is None or device != self._device:
            states = None if self._handle is None and self._saved is None else self._states()
            width = self._shape[-1] if len(self._shape) > 1 else 0
            self._handle = _core.create_rays(device._index, self._rays, states, width, tuple(self._centre))
            self._device, self._saved = device, None
        return self._handle

    def _states(self) -> NDArray[np.float32]:
        if self._handle is not None:
            return _core.read_rays(self._handle)
        if self._saved is not None:
            return self._saved
        states = np.zeros((len(self._rays), 8), np.float32)
        states[:, _TRANSMITTANCE] = 1
        return states

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def position(self) -> NDArray[np.float64]:
        """Where each ray is now, `(..., 3)`."""
        if self._handle is not None:
            return _core.ray_positions(self._handle, self._rays).reshape(*self._shape, 3)
        states = self._states()
        distance = states[:, _BASE].astype(np.float64) + states[:, _T]
        points: NDArray[np.float64] = self._centre + self._rays[:, :3] + distance[:, None] * self._rays[:, 3:]
        return points.reshape(*self._shape, 3)

    @property
    def color(self) -> NDArray[np.float32]:
        """Premultiplied RGBA, `(..., 4)`."""
        if self._handle is not None:
            return _core.ray_colors(self._handle).reshape(*self._shape, 4)
        color = self._states()[:, :4].copy()
        color[:, _TRANSMITTANCE] = 1 - color[:, _TRANSMITTANCE]
        return color.reshape(*self._shape, 4)

    @property
    def opaque(self) -> NDArray[np.bool_]:
        """Whether each ray has stopped because under 1/1024 of the light gets through."""
        return (self._states()[:, _TRANSMITTANCE] < _OPAQUE).reshape(self._shape)

    def image(self, background: Any = (0, 0, 0), *, dtype: DTypeLike = np.uint8) -> Image:
        """The colours so far, as `render` gives them."""
        if self._handle is None:
            return develop(self.color, background, dtype)
        as_float = frame.picture_output(dtype) == frame.Output.FLOATS
        pixels = _core.ray_picture(self._handle, frame.canvas_of(background), as_float)
        return frame.as_image(pixels.reshape(*self._shape, 4))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_handle": None, "_saved": self._states(), "_device": None}

    def __repr__(self) -> str:
        return f"<RayState: {self._shape} rays>"


def develop(color: NDArray[np.float32], background: Any, dtype: DTypeLike) -> Image:
    """From premultiplied RGBA on the host, which is overwritten, to a picture."""
    output, (*behind, transparent) = frame.picture_output(dtype), frame.canvas_of(background)
    alpha = color[..., 3:]
    if transparent:
        np.divide(color[..., :3], alpha, out=color[..., :3], where=alpha > 0)
    else:
        color += (1 - alpha) * np.array([*behind, 1], np.float32)
    color.clip(0, 1, out=color)
    return frame.as_image(color if output == frame.Output.FLOATS else (color * 255 + 0.5).astype(np.uint8))


def march(
    volume: Any,
    tf: TransferLike,
    state: RayState,
    *,
    max_steps: int | None = None,
    step: float | None = None,
    interpolation: str = "linear",
    lighting: Lighting | None = None,
) -> int:
    """Advances each ray until it leaves the volume, is opaque or has taken `max_steps`.

    Returns how many rays still have work in this volume. Crossing empty space takes no steps, and a ray that
    misses stays put. Given a list of volumes, each ray takes them in its own order, and `tf` serves all the
    bare ones.
    """
    if not isinstance(state, RayState):
        raise TypeError(f"state must be a RayState, got {_checks.describe(state)}")
    most = 2**31 - 1
    steps = most if max_steps is None else min(_checks.integer("max_steps", max_steps, low=0), most)
    scene = Scene(volume, tf, None if holds_devices(volume) else state._device, shared_tf=True)
    scene.refuse_surfaces("march")
    description = scene.describe("composite", lighting=lighting, interpolation=interpolation, step=step)
    return _core.march_rays(
        state._on(state._device if state._device in scene.team else scene.team[0]), description, steps
    )
