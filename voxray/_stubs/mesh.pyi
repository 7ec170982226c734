from typing import Any, TypeAlias

from numpy.typing import NDArray

from .device import Handle

_Array: TypeAlias = NDArray[Any]
_Point: TypeAlias = tuple[float, float, float]
_Built: TypeAlias = tuple[Handle, tuple[_Point, _Point], _Point]

def mesh_create(
    team: tuple[int, ...], vertices: _Array, faces: _Array, instances: _Array | None, /
) -> _Built: ...
def mesh_refit(model: Handle, vertices: _Array, instances: _Array | None, /) -> _Built: ...
def mesh_query(
    mesh: Handle, name: str, count: int, inputs: tuple[_Array, ...], persistent: bool = ..., /
) -> tuple[_Array, ...]: ...
def mesh_cast_all(
    mesh: Handle, count: int, rays: tuple[_Array, ...], /
) -> tuple[tuple[_Array, ...], _Array]: ...
def mesh_voxelize(
    mesh: Handle,
    size: tuple[int, ...],
    first: tuple[float, ...],
    step: tuple[float, ...],
    signed_distance: bool,
    /,
) -> Handle: ...
