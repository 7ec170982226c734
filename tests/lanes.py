"""Makes a device take the code path of another vector width."""

import contextlib

from voxray import _core


@contextlib.contextmanager
def with_lanes(device, count):
    own = _core.swap_lanes(device._index, count)
    try:
        yield
    finally:
        _core.swap_lanes(device._index, own)
