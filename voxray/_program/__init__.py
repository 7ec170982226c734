from ._buffer import Buffer
from ._kernel import Kernel
from ._packing import pack3, unpack3
from ._parameters import LocalMemory
from ._program import Program
from ._types import struct_dtype

__all__ = ["Buffer", "Kernel", "LocalMemory", "Program", "pack3", "struct_dtype", "unpack3"]
