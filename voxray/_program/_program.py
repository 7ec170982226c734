"""Users' own OpenCL C."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _checks, _devices
from .._devices import Device, DeviceLike
from ._compiler import Compiler
from ._kernel import Kernel


class Program:
    """Compiles OpenCL C. `program.name(*args)`, or `program["name"](*args)`, launches the kernel `name`.

    A kernel is native code: one that reaches outside its arrays can corrupt or crash the process.
    """

    __module__ = "voxray"

    def __init__(self, source: str, *, options: str | Iterable[str] = (), device: DeviceLike = None) -> None:
        if not isinstance(source, str):
            raise TypeError(f"source must be OpenCL C in a str, got {_checks.describe(source)}")
        words = list(options) if isinstance(options, Iterable) and not isinstance(options, str) else [options]
        if not all(isinstance(word, str) for word in words):
            raise TypeError(f"options must be strings such as '-DSIZE=4', got {_checks.describe(options)}")
        if "\0" in source:
            raise ValueError("source must be text, got a NUL character; was a UTF-16 file read as UTF-8?")
        self._compiler = Compiler(source.removeprefix("\ufeff"), " ".join(words), _devices.one_device(device))
        self._kernels = {name: Kernel(self._compiler, name) for name in self._compiler.names}
        for name, kernel in self._kernels.items():
            if not hasattr(self, name):
                setattr(self, name, kernel)

    @property
    def log(self) -> str:
        """The compiler's warnings. The first look costs a build."""
        return self._compiler.warnings

    @property
    def device(self) -> Device:
        return self._compiler.device

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(self._kernels)

    def __repr__(self) -> str:
        return f"<Program of {', '.join(self._kernels) or 'no kernels'} on {self.device.name!r}>"

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            raise KeyError(self._no_kernel(name))
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        raise AttributeError(self._no_kernel(name))

    def _no_kernel(self, name: str) -> str:
        known = ", ".join(vars(self).get("_kernels", ())) or "none"
        return f"the program has no kernel {name!r}; its kernels are: {known}"
