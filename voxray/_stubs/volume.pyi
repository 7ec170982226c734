from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .device import Handle

_Triple: TypeAlias = tuple[int, ...]
_Read: TypeAlias = Callable[[_Triple, _Triple], NDArray[Any]]

def create_volume(
    team: tuple[int, ...],
    shape: _Triple,
    to_world: NDArray[Any],
    coding: tuple[Any, ...],
    brick_cells: _Triple,
    brick_shift: _Triple,
    slab_depth: int,
    budget: int,
    shared_budget: int,
    window_first: _Triple,
    window_end: _Triple,
    contents: _Read | Handle,
    lazily: bool,
    /,
) -> Handle: ...
def volume_range(volume: Handle, read: _Read | None, /) -> tuple[float, float]: ...
def read_volume(volume: Handle, corners: NDArray[Any], boxes: NDArray[Any], /) -> None: ...
def sort_finite(values: NDArray[Any], /) -> NDArray[Any]: ...
def count_bricks(volume: Handle, /) -> tuple[int, int]: ...
def footprint(
    view: NDArray[Any],
    to_world: NDArray[Any],
    low: tuple[float, ...],
    high: tuple[float, ...],
    size: tuple[int, int],
    /,
) -> tuple[int, int, int, int]: ...
def create_transfer(
    volume: Handle,
    points: NDArray[Any],
    logarithmic: bool,
    flat: bool,
    unit: float,
    gradient_points: NDArray[Any] | None,
    palette: NDArray[Any] | None,
    isovalue: float,
    /,
) -> Handle: ...
def mesh_drawable(
    mesh: Handle, vertices: NDArray[Any], faces: NDArray[Any], colors: NDArray[Any] | None, smooth: bool, /
) -> Handle: ...
def spheres_drawable(
    team: tuple[int, ...], centres: NDArray[Any], radii: NDArray[Any], colors: NDArray[Any] | None, /
) -> tuple[Handle, tuple[tuple[float, ...], ...]]: ...
def draw(
    scene: tuple[Any, ...],
    view: NDArray[Any],
    size: tuple[int, int],
    antialias: int,
    mode: int,
    output: int,
    canvas: tuple[float, float, float, bool],
    outline: bool,
    opacity: float,
    floor_gain_bias: tuple[float, float, float],
    report: Callable[[float, NDArray[Any]], None] | None,
    previews: bool,
    /,
) -> NDArray[Any]: ...
def create_rays(
    device: int, rays: NDArray[Any], states: NDArray[Any] | None, width: int, centre: tuple[float, ...], /
) -> Handle: ...
def read_rays(rays: Handle, /) -> NDArray[Any]: ...
def ray_colors(rays: Handle, /) -> NDArray[Any]: ...
def ray_positions(rays: Handle, rows: NDArray[Any], /) -> NDArray[Any]: ...
def ray_picture(
    rays: Handle, canvas: tuple[float, float, float, bool], as_float: bool, /
) -> NDArray[Any]: ...
def view_rays(view: NDArray[Any], origins: NDArray[Any], directions: NDArray[Any], /) -> None: ...
def view_ray_rows(view: NDArray[Any], centre: list[float], rows: NDArray[Any], /) -> None: ...
def ray_rows(
    origins: NDArray[Any], directions: NDArray[Any], centre: list[float], rows: NDArray[Any], /
) -> bool: ...
def points_to_pixels(
    points: NDArray[Any],
    origin: list[float],
    matrix: NDArray[Any],
    perspective: bool,
    pixels: NDArray[Any],
    /,
) -> None: ...
def find_labels(labels: NDArray[Any], found: NDArray[Any], /) -> int: ...
def replace_labels(
    labels: NDArray[Any], keys: NDArray[Any], values: NDArray[Any], out: NDArray[Any], /
) -> bool: ...
def march_rays(rays: Handle, scene: tuple[Any, ...], max_steps: int, /) -> int: ...
