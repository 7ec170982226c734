"""Where OpenCL loaders and drivers are found on each system."""

import os
import sys
import sysconfig
from pathlib import Path

HOW_TO_GET_A_DEVICE = (
    "For a GPU, install its vendor's driver. For the CPU, run one of\n"
    '  pip install "voxray[cpu]"            (x86-64 Linux and Windows, no root)\n'
    "  sudo apt install pocl-opencl-icd     (Debian, Ubuntu)\n"
    "  conda install -c conda-forge pocl"
)


def libraries() -> list[str]:
    """The system's loader, then drivers that may be installed without being registered with it.

    `VOXRAY_DRIVERS`, a list of libraries separated as in `PATH`, replaces the search.
    """
    if (chosen := os.environ.get("VOXRAY_DRIVERS")) is not None:
        return [name for name in chosen.split(os.pathsep) if name]
    if sys.platform == "win32":
        system, patterns = ["OpenCL.dll"], ["Library/bin/intelocl64.dll", "Library/bin/pocl.dll"]
    elif sys.platform == "darwin":
        system, patterns = ["/System/Library/Frameworks/OpenCL.framework/OpenCL"], ["lib/libpocl.?.dylib"]
    else:
        system = ["libOpenCL.so.1", "libnvidia-opencl.so.1", "libpocl.so.2"]
        patterns = ["lib/libintelocl.so", "lib/libpocl.so.?"]
    user_base = sysconfig.get_path("data", sysconfig.get_preferred_scheme("user"))
    prefixes = dict.fromkeys([sys.prefix, sys.base_prefix, user_base])
    return system + [str(path) for root in prefixes for name in patterns for path in Path(root).glob(name)]
