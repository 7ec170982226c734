from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device import Handle

def pack_items(packing: tuple[Any, ...], /) -> NDArray[np.uint8]: ...
def upload_items(device: int, packing: tuple[Any, ...], /) -> Handle: ...
def read_items(buffer: Handle, packing: tuple[Any, ...], /) -> None: ...
def write_items(buffer: Handle, packing: tuple[Any, ...], /) -> None: ...
def build_program(device: int, source: str, options: str, /) -> tuple[Handle, str, bytes]: ...
def create_kernel(
    program: Handle, name: str, /
) -> tuple[Handle, list[tuple[str, str, str, bool]], int, int]: ...
def launch_if_plain(
    kernel: Handle,
    shortcuts: tuple[int | tuple[str, int | None, int] | None, ...],
    suits_name: str,
    guarded: bool,
    arguments: tuple[Any, ...],
    size: object,
    local_size: object,
    /,
) -> bool: ...
def launch_kernel(
    kernel: Handle,
    arguments: tuple[Any, ...],
    size: tuple[int, ...],
    local_size: tuple[int, ...] | None,
    max_group: int,
    guarded: bool,
    /,
) -> None: ...
