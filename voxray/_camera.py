"""`Camera`: pinhole and orthographic views."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _checks, _core
from ._points._rows import float_rows

Size: TypeAlias = int | tuple[int, int]
Vector: TypeAlias = tuple[float, float, float]

MAX_IMAGE_SIDE = 2**16
MAX_PIXELS = 2**30
_DEFAULT_FOV, _DEFAULT_AZIMUTH, _DEFAULT_ELEVATION = 30.0, 30, 20

# The direction from the scene to the eye, and up.
NAMED_VIEWS: dict[str, tuple[Vector, Vector]] = {
    "anterior": ((0, 1, 0), (0, 0, 1)),
    "posterior": ((0, -1, 0), (0, 0, 1)),
    "left": ((-1, 0, 0), (0, 0, 1)),
    "right": ((1, 0, 0), (0, 0, 1)),
    "superior": ((0, 0, 1), (0, 1, 0)),
    "inferior": ((0, 0, -1), (0, 1, 0)),
}


def check_size(size: object) -> tuple[int, int]:
    """`(width, height)`."""
    if type(size) is int and 0 < size <= 2**15:
        return size, size
    sides = tuple(size) if isinstance(size, tuple | list) or getattr(size, "ndim", 0) == 1 else (size, size)  # type: ignore[arg-type]
    if len(sides) != 2:
        raise ValueError(f"size must be (width, height) or one number, got {_checks.describe(size)}")
    width, height = (_checks.integer("size", side, low=1, high=MAX_IMAGE_SIDE) for side in sides)
    if width * height > MAX_PIXELS:
        raise ValueError(f"size must be at most {MAX_PIXELS} pixels in all, got {(width, height)}")
    return width, height


# Three numbers are quicker in plain Python than in NumPy, and a camera is made for every frame.
def _vector(name: str, value: object) -> Vector:
    if isinstance(value, tuple | list) and len(value) == 3:
        return _checks.number(name, value[0]), _checks.number(name, value[1]), _checks.number(name, value[2])
    return _vector(name, _checks.finite_array(name, value, (3,)).tolist())


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _times(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def _plus(a: Vector, b: Vector, factor: float = 1.0) -> Vector:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


def unit_vector(name: str, value: object) -> Vector:
    vector = _vector(name, value)
    length = math.hypot(*vector)
    if not 0 < length < math.inf:
        raise ValueError(f"{name} must have a length above 0, got {vector}")
    return vector[0] / length, vector[1] / length, vector[2] / length


def vectors(name: str, value: ArrayLike) -> NDArray[Any]:
    """Shape (..., 3), in float32 or float64."""
    array = _checks.real_array(name, value)
    if array.shape[-1:] != (3,):
        raise ValueError(f"{name} must have shape (..., 3), got {array.shape}")
    return float_rows(name, array)


@functools.cache
def _scenes() -> Any:
    """That module imports this one."""
    from ._render import scene

    return scene


def _corners_of(scene: Any) -> NDArray[np.float64]:
    return _scenes().corners_of(scene)  # type: ignore[no-any-return]


class Camera:
    """A view from `eye` towards `target`. It never changes.

    `fov` is the vertical angle in degrees. With `height`, in world units, the view is orthographic. Image
    right is `forward x up`, row 0 is the top, and rays pass through pixel centres.
    """

    def __init__(
        self,
        eye: ArrayLike,
        target: ArrayLike,
        up: ArrayLike = (0, 0, 1),
        *,
        fov: float = _DEFAULT_FOV,
        height: float | None = None,
    ) -> None:
        self._eye, self._target = _vector("eye", eye), _vector("target", target)
        if self._eye == self._target:
            raise ValueError(f"eye and target must differ, got {self._eye} for both")
        self._fov = _checks.number("fov", fov, positive=True)
        if self._fov >= 180:
            raise ValueError(f"fov must be below 180 degrees, got {fov}")
        self._height = None if height is None else _checks.number("height", height, positive=True)
        self._forward = unit_vector("target - eye", _plus(self._target, self._eye, -1))
        for candidate in (unit_vector("up", up), (0.0, 0.0, 1.0), (0.0, 1.0, 0.0)):
            right = _cross(self._forward, candidate)
            if math.hypot(*right) > 1e-9:
                break
        self._right = unit_vector("up", right)
        self._up = _cross(self._right, self._forward)
        # Of a calibrated camera: its own size, and the matrix from (column, row, 1) to a ray's direction.
        self._calibration: tuple[tuple[int, int], NDArray[np.float64]] | None = None
        self._last_view: tuple[tuple[int, int], NDArray[np.float64]] | None = None

    @classmethod
    def orbit(
        cls,
        scene: Any,
        azimuth: float = _DEFAULT_AZIMUTH,
        elevation: float = _DEFAULT_ELEVATION,
        *,
        zoom: float = 1,
        orthographic: bool = False,
    ) -> Camera:
        """Frames a scene from a direction, in degrees. The distance is the same for every azimuth."""
        turn, tilt = (
            math.radians(_checks.number("azimuth", azimuth)),
            math.radians(_checks.number("elevation", elevation)),
        )
        zoom = _checks.number("zoom", zoom, low=1e-6, high=1e6)
        return cls._around(_corners_of(scene), turn, tilt, zoom, _checks.flag("orthographic", orthographic))

    @classmethod
    def _around(
        cls, corners: NDArray[np.float64], turn: float, tilt: float, zoom: float, orthographic: bool
    ) -> Camera:
        middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
        offsets = (corners - middle).tolist()
        # Fits the upright cylinder around the scene, with a small margin.
        radius = 1.02 * max(math.hypot(x, y) for x, y, _ in offsets)
        rise = 1.02 * max(abs(z) for _, _, z in offsets)
        radius = radius or rise or 1.0
        level, steep = abs(math.cos(tilt)), abs(math.sin(tilt))
        slope = math.tan(math.radians(_DEFAULT_FOV / 2))
        distance = max(
            radius * math.hypot(level, 1 / slope) + rise * steep,
            radius * level - rise * steep + (rise * level + radius * steep) / slope,
            radius * level + rise * steep + abs(rise * level - radius * steep) / slope,
            rise * steep - radius * level + (rise * level + radius * steep) / slope,
        )
        outwards = (math.cos(tilt) * math.cos(turn), math.cos(tilt) * math.sin(turn), math.sin(tilt))
        up = (-math.sin(tilt) * math.cos(turn), -math.sin(tilt) * math.sin(turn), math.cos(tilt))
        height = 2 * max(radius, rise * level + radius * steep) / zoom
        return cls(
            _plus(tuple(middle.tolist()), outwards, distance),
            middle.tolist(),
            up,
            fov=_DEFAULT_FOV if zoom == 1 else 2 * math.degrees(math.atan(slope / zoom)),
            height=height if orthographic else None,
        )

    @classmethod
    def _facing(
        cls, corners: NDArray[np.float64], outwards: Vector, up: Vector, size: tuple[int, int]
    ) -> Camera:
        """The orthographic view that just holds some points."""
        axes = cls(outwards, (0, 0, 0), up)
        basis = np.array([axes._right, axes._up, outwards])
        along = (corners - corners[0]) @ basis.T
        middle = corners[0] + (along.min(axis=0) + along.max(axis=0)) / 2 @ basis
        width, height, depth = np.ptp(along, axis=0).tolist()
        height = max(height, width * size[1] / size[0]) or 1.0
        return cls(middle + np.multiply(outwards, depth + height), middle, axes._up, height=height)

    @classmethod
    def from_intrinsics(cls, K: ArrayLike, world_to_camera: ArrayLike, size: Size) -> Camera:
        """A pinhole in OpenCV's conventions: x right, y down, z forward, pixel centres at integers."""
        intrinsics = _checks.finite_array("K", K, (3, 3))
        rows = 3 if _checks.real_array("world_to_camera", world_to_camera).shape[:1] == (3,) else 4
        pose = _checks.finite_array("world_to_camera", world_to_camera, (rows, 4))
        if intrinsics[2, 0] or intrinsics[2, 1] or intrinsics[2, 2] <= 0:
            raise ValueError(f"K must have (0, 0, 1) as its last row, got {intrinsics[2].tolist()}")
        return cls._calibrated("K @ world_to_camera", intrinsics @ pose[:3], size)

    @classmethod
    def from_projection(cls, P: ArrayLike, size: Size) -> Camera:
        """The same from a 3x4 projection matrix, at any scale and sign."""
        matrix = _checks.finite_array("P", P, (3, 4))
        return cls._calibrated("P", matrix * (np.linalg.slogdet(matrix[:, :3])[0] or 1), size)

    @classmethod
    def _calibrated(cls, name: str, projection: NDArray[np.float64], size: Size) -> Camera:
        size = check_size(size)
        if np.linalg.matrix_rank(projection[:, :3]) < 3:
            raise ValueError(
                f"{name} must be a pinhole camera with an invertible 3x3 part, got {projection.tolist()}"
            )
        projection = projection / np.linalg.norm(projection[2, :3])
        to_direction = np.linalg.inv(projection[:, :3])
        eye, forward = -to_direction @ projection[:, 3], projection[2, :3]
        fov = 2 * math.degrees(math.atan(np.linalg.norm(to_direction[:, 1]) * size[1] / 2))
        camera = cls(
            eye, eye + forward * (np.linalg.norm(eye) or 1), np.cross(to_direction[:, 0], forward), fov=fov
        )
        camera._calibration = size, to_direction.astype(np.float64)
        return camera

    @property
    def eye(self) -> NDArray[np.float64]:
        return np.array(self._eye)

    @property
    def target(self) -> NDArray[np.float64]:
        return np.array(self._target)

    @property
    def forward(self) -> NDArray[np.float64]:
        return np.array(self._forward)

    @property
    def right(self) -> NDArray[np.float64]:
        return np.array(self._right)

    @property
    def up(self) -> NDArray[np.float64]:
        """At right angles to `forward`."""
        return np.array(self._up)

    @property
    def fov(self) -> float:
        return self._fov

    @property
    def height(self) -> float | None:
        return self._height

    @property
    def size(self) -> tuple[int, int] | None:
        """The size that it was calibrated for, if it was. At another size the same field is resampled."""
        return self._calibration[0] if self._calibration else None

    def _view_at(self, width: float, height: float) -> NDArray[np.float64]:
        """The core's `vx_view`."""
        still = (0.0, 0.0, 0.0)
        if self._calibration:
            (own_width, own_height), matrix = self._calibration
            x, y = own_width / width, own_height / height
            rays = [matrix @ ((x - 1) / 2, (y - 1) / 2, 1), matrix[:, 0] * x, matrix[:, 1] * y]
            return np.array([self._eye, still, still, *rays, self._forward])
        pixel = (self._height or 2 * math.tan(math.radians(self._fov / 2))) / height
        across, down = _times(self._right, pixel), _times(self._up, -pixel)
        corner = _plus(_times(across, (1 - width) / 2), down, (1 - height) / 2)
        if self._height:
            return np.array(
                [_plus(self._eye, corner), across, down, self._forward, still, still, self._forward]
            )
        return np.array([self._eye, still, still, _plus(self._forward, corner), across, down, self._forward])

    def _view(self, size: tuple[int, int]) -> NDArray[np.float64]:
        last = self._last_view
        if last is None or last[0] != size:
            last = self._last_view = size, self._view_at(*size)
        return last[1]

    def rays(self, size: Size) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The origin and the unit direction of each pixel's ray, both `(height, width, 3)`."""
        width, height = check_size(size)
        origins, directions = np.empty((height, width, 3)), np.empty((height, width, 3))
        _core.view_rays(self._view((width, height)), origins, directions)
        return origins, directions

    def _to_image(self, view: NDArray[np.float64]) -> NDArray[np.float64]:
        """From a point, less the first origin, to (column, row, depth); times the depth in perspective."""
        return np.linalg.inv(np.column_stack([view[1] + view[4], view[2] + view[5], view[3]])).astype(
            np.float64
        )

    def to_pixels(self, points: ArrayLike, size: Size) -> NDArray[np.float64]:
        """`(column, row, distance along the ray)` on the last axis. Behind the eye, distance is negative."""
        array, view = vectors("points", points), self._view(check_size(size))
        pixels = np.empty(array.shape)
        _core.points_to_pixels(
            array, view[0].tolist(), self._to_image(view), not self._height, pixels.reshape(-1, 3)
        )
        return pixels

    @property
    def view_matrix(self) -> NDArray[np.float64]:
        """World to eye space, as in OpenGL: x right, y up, looking along -z."""
        matrix = np.eye(4)
        matrix[:3, :3] = self._right, self._up, _times(self._forward, -1)
        matrix[:3, 3] = -matrix[:3, :3] @ self._eye
        return matrix

    def projection_matrix(self, aspect: float, near: float, far: float) -> NDArray[np.float64]:
        """Eye to clip space, as in OpenGL. `aspect` is width over height; a calibrated camera has its own."""
        aspect = _checks.number("aspect", aspect, positive=True)
        near, far = _checks.number("near", near, positive=not self._height), _checks.number("far", far)
        if far <= near:
            raise ValueError(f"far must be beyond near, got near={near} and far={far}")
        if self._height:
            matrix = np.diag([2 / (self._height * aspect), 2 / self._height, 2 / (near - far), 1])
            matrix[2, 3] = (far + near) / (near - far)
            return matrix
        column, row, depth = self._to_image(self._view_at(aspect, 1)) @ self.view_matrix[:3, :3].T
        matrix = np.zeros((4, 4))
        matrix[0, :3] = (2 * column + depth) / aspect - depth
        matrix[1, :3] = -2 * row
        matrix[2, 2:] = (far + near) / (near - far), 2 * far * near / (near - far)
        matrix[3, 2] = -1
        return matrix

    def __repr__(self) -> str:
        def short(vector: Vector) -> str:
            return f"({', '.join(f'{part + 0.0:.10g}' for part in vector)})"

        lens = f"height={self._height:.10g}" if self._height else f"fov={self._fov:.10g}"
        text = f"Camera({short(self._eye)}, {short(self._target)}, {short(self._up)}, {lens})"
        return f"<calibrated {text} for {self.size}>" if self._calibration else text


CameraLike: TypeAlias = Camera | str | None


@functools.lru_cache(maxsize=32)
def _framing(corners: bytes, name: str | None, size: tuple[int, int]) -> Camera:
    """Making a camera takes longer than drawing a small picture."""
    points = np.frombuffer(corners).reshape(-1, 3)
    if name is not None:
        return Camera._facing(points, *NAMED_VIEWS[name], size)
    turn, tilt = math.radians(_DEFAULT_AZIMUTH), math.radians(_DEFAULT_ELEVATION)
    return Camera._around(points, turn, tilt, min(1, size[0] / size[1]), False)


def resolve(camera: CameraLike, scene: Any, size: tuple[int, int]) -> Camera:
    """What `camera=` means for a scene."""
    if isinstance(camera, Camera):
        return camera
    if camera is not None and not isinstance(camera, str):
        raise TypeError(f"camera must be a Camera or the name of a view, got {_checks.describe(camera)}")
    name = None if camera is None else _checks.choice("camera", camera, NAMED_VIEWS)
    return _framing(_corners_of(scene).tobytes(), name, size)
