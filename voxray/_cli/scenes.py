"""From the files on a command line to a scene."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from .._mesh import load_mesh
from .._render import Layer
from .._render.scene import TransferLike
from .._transfer import TransferFunction, presets
from ..io.file import File
from ..io.loading import Options
from .report import UsageError

_MESH_SUFFIXES = (".ply", ".stl", ".obj", ".off", ".glb", ".gltf", ".3mf", ".dae")


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in _MESH_SUFFIXES


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def open_file(path: Path, arguments: Namespace) -> File:
    names = [name for name in Options.__annotations__ if name != "affine"]
    return File(path, cast(Options, given(arguments, *names)), wants_channels=arguments.channel is not None)


def transfer_functions(arguments: Namespace) -> list[TransferLike]:
    """For the scene's volumes in turn."""
    if arguments.color is not None or arguments.range is not None:
        if arguments.tf:
            raise UsageError("give --tf, or --color and --range, not both")
        return [TransferFunction(arguments.color, range=arguments.range)]
    for name in arguments.tf:
        if name not in presets.NAMES and not Path(name).expanduser().is_file():
            raise UsageError(f"--tf {name!r} is neither a file nor one of {', '.join(presets.NAMES)}")
    return [name if name in presets.NAMES else TransferFunction.load(name) for name in arguments.tf]


class Sources:
    """The files of one scene. `at` reads what changes with time, and keeps the rest."""

    def __init__(
        self, paths: Sequence[Path], labels: Sequence[Path], tfs: Sequence[TransferLike], arguments: Namespace
    ) -> None:
        self._channel, self._given_tfs = arguments.channel, tfs
        self._volumes = [open_file(path, arguments) for path in paths if not is_mesh(path)]
        shared = cast(Options, given(arguments, "spacing", "device", "memory"))
        self._labels = [File(path, shared, wants_labels=True) for path in labels]
        self._meshes = [load_mesh(path, device=arguments.device) for path in paths if is_mesh(path)]
        self.times = max((file.stack.length("t") for file in (*self._volumes, *self._labels)), default=1)
        self.has_channels = self._channel is None and any(
            file.stack.length("c") > 1 for file in self._volumes
        )
        self._tfs: list[TransferLike] | None = None
        self._read: dict[File, tuple[int, list[Any]]] = {}

    def _items(self, file: File, time: int) -> list[Any]:
        time = 0 if file.stack.length("t") == 1 < self.times else time
        if file not in self._read or self._read[file][0] != time:
            self._read.pop(file, None)
            items: list[Any]
            if file in self._labels:
                items = [file.labels(time, None)]
            elif self._channel is None and file.stack.length("c") > 1:
                items = file.channels(time)
            else:
                items = [Layer(file.volume(time, self._channel))]
            self._read[file] = time, items
        return self._read[file][1]

    def at(self, time: int) -> list[Any]:
        """Volumes come first. They keep the transfer functions of the first time that was asked for."""
        layers = [layer for file in self._volumes for layer in self._items(file, time)]
        if len(self._given_tfs) > len(layers):
            raise ValueError(f"got {len(self._given_tfs)} transfer functions for {len(layers)} volumes")
        if self._tfs is None:
            self._tfs = [*self._given_tfs, *(layer.tf for layer in layers[len(self._given_tfs) :])]
        layers = [Layer(layer.volume, tf) for layer, tf in zip(layers, self._tfs, strict=True)]
        return [*layers, *(self._items(file, time)[0] for file in self._labels), *self._meshes]
