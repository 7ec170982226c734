from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device import Handle

def move_spherical(
    team: tuple[int, ...],
    positions: NDArray[Any] | None,
    steps: NDArray[Any],
    out: NDArray[np.float32] | None,
    /,
) -> NDArray[np.float32]: ...
def to_spherical(team: tuple[int, ...], vectors: NDArray[Any], /) -> NDArray[np.float32]: ...
def create_particles(
    team: tuple[int, ...], positions: NDArray[Any], steps_taken: int, /
) -> tuple[Handle, int]: ...
def read_particles(particles: Handle, /) -> NDArray[np.float32]: ...
def move_particles(particles: Handle, steps: NDArray[Any], /) -> None: ...
def walk_particles(particles: Handle, key: int, steps: int, length: float, /) -> None: ...
def particle_steps(particles: Handle, /) -> int: ...
def particle_density(
    particles: Handle, cells: tuple[int, ...], low: tuple[float, ...], high: tuple[float, ...], /
) -> Handle: ...
def transform_vertices(
    team: tuple[int, ...],
    vertices: NDArray[Any],
    homogeneous: bool,
    matrices: NDArray[np.float64],
    indices: NDArray[Any] | None,
    instance: NDArray[Any] | None,
    /,
) -> NDArray[np.float32]: ...
def swap_has_double(device: int, has_double: bool, /) -> bool: ...
