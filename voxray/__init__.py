"""Fast, exact volume rendering and ray casting from NumPy, on any GPU or CPU through OpenCL."""

from ._devices import Device as Device
from ._devices import devices as devices
from ._devices import rejected_drivers as rejected_drivers
from ._errors import BuildError as BuildError
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._grid import *  # noqa: F403
from ._mesh import *  # noqa: F403
from ._points import *  # noqa: F403
from ._program import *  # noqa: F403
from .io import *  # noqa: F403

__version__ = "0.1.0"
