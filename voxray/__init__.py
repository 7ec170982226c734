"""Fast, exact volume rendering and ray casting from NumPy, on any GPU or CPU through OpenCL."""

from . import datasets as datasets
from ._camera import Camera as Camera
from ._devices import Device as Device
from ._devices import devices as devices
from ._devices import rejected_drivers as rejected_drivers
from ._errors import BuildError as BuildError
from ._errors import DeviceError as DeviceError
from ._errors import Error as Error
from ._grid import *  # noqa: F403
from ._image import Image as Image
from ._lighting import Lighting as Lighting
from ._mesh import *  # noqa: F403
from ._points import *  # noqa: F403
from ._program import *  # noqa: F403
from ._render import *  # noqa: F403
from ._show import *  # noqa: F403
from ._transfer import *  # noqa: F403
from ._volume import *  # noqa: F403
from .io import *  # noqa: F403

__version__ = "0.1.0"
