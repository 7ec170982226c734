"""Lists OpenCL devices and resolves `device=`."""

from __future__ import annotations

import functools
import numbers
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from . import _core, _drivers
from ._errors import BuildError, DeviceError

_KINDS = ("gpu", "accelerator", "cpu")


@dataclass(frozen=True, eq=False, repr=False)
class Device:
    """An OpenCL device. Memory sizes are in bytes."""

    name: str
    kind: str
    platform: str
    vendor: str
    driver: str
    compute_units: int
    clock_mhz: int
    global_memory: int
    max_allocation: int
    local_memory: int
    cache_size: int
    bus_address: str
    _index: int = field(kw_only=True)

    def __repr__(self) -> str:
        memory = f"{self.global_memory / 2**30:.1f} GiB"
        return f"<Device {self.name!r}: {self.kind}, {self.compute_units} compute units, {memory}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _same_or_default, (self._index, self.name)


DeviceChoice: TypeAlias = Device | str | int
DeviceLike: TypeAlias = DeviceChoice | Sequence[DeviceChoice] | None
Team: TypeAlias = tuple[Device, ...]


def _same_or_default(index: int, name: str) -> Device:
    """A pickled device may arrive on a machine that lacks it."""
    same = [device for device in _listed()[0] if (device._index, device.name) == (index, name)]
    return same[0] if same else one_device(None)


_listings: list[tuple[list[Device], dict[str, str]]] = []


def _listed() -> tuple[list[Device], dict[str, str]]:
    """Every device that a driver lists, best first, and why the other libraries gave none."""
    if not _listings:
        _listings.append(_list())
    return _listings[0]  # Threads that list at once must all get the same objects.


def _list() -> tuple[list[Device], dict[str, str]]:
    descriptions, notes = _core.find_devices(tuple(map(os.fsencode, _drivers.libraries())))
    listed = []
    for index, description in enumerate(descriptions):
        fields = {k: os.fsdecode(v).strip() if isinstance(v, bytes) else v for k, v in description.items()}
        listed.append(Device(**fields, _index=index))  # type: ignore[arg-type]
    # NVIDIA counts a whole multiprocessor as one unit, so an integrated GPU beside it may list more.
    listed.sort(key=lambda d: (_KINDS.index(d.kind), "NVIDIA" not in d.vendor, -d.compute_units))
    return listed, dict(line.partition("\t")[::2] for line in os.fsdecode(notes).splitlines())


_rejections: dict[Device, str] = {}
_working: set[Device] = set()


def _can_build(device: Device) -> bool:
    if device not in _working and device not in _rejections:
        _core.find_devices(())  # Raises in a forked child, which is no fault of the device.
        try:
            _core.probe_device(device._index)
            _working.add(device)
        except (BuildError, DeviceError) as error:
            _rejections[device] = " ".join(str(error).split())
    return device in _working


def _usable() -> Iterator[Device]:
    """Lazy, so that a device that is never chosen is never opened."""
    return filter(_can_build, _listed()[0])


def devices() -> list[Device]:
    """Every OpenCL device that can build a kernel, best first: GPUs come before CPUs."""
    return list(_usable())


def rejected_drivers() -> dict[str, str]:
    """The libraries and devices that were tried and are not in `devices()`, each with the reason."""
    devices()
    return _listed()[1] | {device.name: reason for device, reason in _rejections.items()}


def _no_device(wanted: str) -> DeviceError:
    lines = [f"found no usable OpenCL {wanted}. {_drivers.HOW_TO_GET_A_DEVICE}"]
    if usable := devices():
        lines += ["Usable:", *(f"  {i}: {device.name} ({device.kind})" for i, device in enumerate(usable))]
    if rejected := rejected_drivers():
        lines += ["Tried:", *(f"  {name}: {reason}" for name, reason in rejected.items())]
    _rejections.clear()  # The trouble may pass, as when another program has a GPU to itself.
    return DeviceError("\n".join(lines))


def _choose(choice: object, argument: str) -> Device:
    if isinstance(choice, Device):
        return choice
    if isinstance(choice, str) and choice.strip().isdecimal() and len(choice.strip()) < 3:
        choice = int(choice)  # Longer numbers are parts of names, as in "4090".
    if isinstance(choice, str):
        text = choice.strip().lower()
        for device in _listed()[0]:
            matches = (
                device.kind == text if text in _KINDS else text in f"{device.name} {device.platform}".lower()
            )
            if matches and _can_build(device):
                return device
    elif isinstance(choice, numbers.Integral) and not isinstance(choice, bool):
        if 0 <= int(choice) < len(usable := devices()):
            return usable[int(choice)]
    else:
        raise TypeError(f"{argument} must be a Device, a kind, an index or part of a name, got {choice!r}")
    raise _no_device(f"device for {argument}={choice!r}")


def _same_hardware(first: Device, second: Device) -> bool:
    if first.platform == second.platform or first.kind != second.kind:
        return False
    if first.bus_address and second.bus_address:
        return first.bus_address == second.bus_address
    return first.kind == "cpu" or first.name == second.name


def _distinct_hardware() -> Team:
    """Every device, except those that a better-placed driver lists too."""
    team: list[Device] = []
    for device in _usable():
        if not any(_same_hardware(device, earlier) for earlier in team):
            team.append(device)
    return tuple(team)


@functools.cache
def _default_team(setting: str) -> Team:
    if setting:
        return team(setting if "," not in setting else setting.split(","), "VOXRAY_DEVICE")
    for device in _usable():
        return (device,)
    raise _no_device("device")


def team(device: DeviceLike, argument: str = "device") -> Team:
    """The devices that `device=` names: at least one, none twice, and the best first."""
    if device is None:
        return _default_team(os.environ.get("VOXRAY_DEVICE", "").strip())
    if isinstance(device, Device):
        return (device,)
    if isinstance(device, str) and device.strip().lower() == "all":
        return _distinct_hardware() or _default_team("")
    choices = device if isinstance(device, list | tuple) else [device]
    if not choices:
        raise ValueError(f"{argument} must name at least one device, got an empty list")
    return tuple(sorted({_choose(choice, argument) for choice in choices}, key=_listed()[0].index))


def one_device(device: DeviceLike) -> Device:
    """For objects that live on a single device. Of several defaults, the best serves."""
    chosen = team(device)
    if len(chosen) > 1 and device is not None:
        raise ValueError(f"device must name one device here, got {len(chosen)}")
    return chosen[0]


def indices(chosen: Team) -> tuple[int, ...]:
    """A team as the core takes it."""
    return tuple([device._index for device in chosen])
