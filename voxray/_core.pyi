# The C core's functions, one stub file for each engine.
from ._stubs.device import *  # noqa: F403
from ._stubs.grid import *  # noqa: F403
from ._stubs.mesh import *  # noqa: F403
from ._stubs.points import *  # noqa: F403
from ._stubs.program import *  # noqa: F403
from ._stubs.volume import *  # noqa: F403
