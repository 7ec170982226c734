"""The exceptions that are voxray's own."""


class Error(Exception):
    """The base of `DeviceError` and `BuildError`."""

    __module__ = "voxray"


class DeviceError(Error):
    """No usable OpenCL device was found, or one failed. The message names the fix."""

    __module__ = "voxray"


class BuildError(Error):
    """OpenCL C did not compile. `log` is the compiler's output."""

    __module__ = "voxray"

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.log = log

    def __str__(self) -> str:
        return "\n".join(filter(None, self.args)).rstrip()
