"""`voxray render` and `voxray movie`."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .. import _colors, _devices, _render
from .._camera import Camera
from .._image import Image
from .._lighting import Lighting
from .._show import animate, annotate
from ..io import formats
from . import report, scenes
from .report import UsageError
from .scenes import Sources, given

_PLACEHOLDER = re.compile(r"\{(name|folder)\}")
_ORBIT = ("azimuth", "elevation", "zoom", "orthographic")
_LIGHT = ("light", "shadows", "occlusion")
_PASSED_ON = ("mode", "isovalue", "blend", "step", "antialias")


def _fill(pattern: str, source: Path) -> str:
    name = source.stem if scenes.is_mesh(source) else formats.stem(source)
    values = {"name": name, "folder": Path(os.path.abspath(source)).parent.name}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], pattern)


def _exclude(arguments: Namespace, option: str, *others: str) -> None:
    if getattr(arguments, option, None) and (clashing := given(arguments, *others)):
        raise UsageError(f"--{next(iter(clashing))} does not go with --{option}")


def _check(arguments: Namespace) -> None:
    """Before any file is read, so that a batch does not fail file by file."""
    _exclude(arguments, "camera", *_ORBIT)
    _exclude(arguments, "unlit", *_LIGHT)
    _exclude(arguments, "slice", "camera", "clip", *_ORBIT, *_LIGHT, *_PASSED_ON)
    if (lonely := given(arguments, "position", "outline")) and not arguments.slice:
        raise UsageError(f"--{next(iter(lonely))} needs --slice")
    if arguments.isovalue is not None:
        arguments.mode = arguments.mode or "iso"
    _devices.team(arguments.device)
    try:
        if arguments.background is not None:
            _colors.rgb("--background", arguments.background)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _each_output(arguments: Namespace, suffix: str, write: Callable[[Sources, Path, Path], None]) -> int:
    """Calls `write` with a scene, its first file and its output."""
    pattern = os.path.expanduser(arguments.output)
    if pattern.endswith(("/", os.sep)) or os.path.isdir(pattern):
        pattern = os.path.join(pattern, "{name}" + suffix)
    is_batch = bool(_PLACEHOLDER.search(pattern))
    files = arguments.files or list(map(Path, arguments.labels))
    if not files:
        raise UsageError("give at least one FILE, or --labels FILE")
    firsts = list(dict.fromkeys(files if is_batch else files[:1]))
    labels = {file: [Path(_fill(each, file)) for each in arguments.labels] for file in firsts}
    if is_batch and not arguments.files:
        labels = {file: [file] for file in firsts}
    inputs = {os.path.realpath(path) for paths in (arguments.files, *labels.values()) for path in paths}
    writers: dict[str, Path] = {}
    for file in firsts:
        output = _fill(pattern, file)
        if os.path.realpath(output) in inputs:
            raise UsageError(f"the output {output} is one of the inputs")
        if (other := writers.setdefault(os.path.realpath(output), file)) != file:
            raise UsageError(
                f"{other} and {file} would both write {output}; {{folder}} in -o may tell them apart"
            )
    _check(arguments)
    tfs = scenes.transfer_functions(arguments)

    def draw(file: Path) -> None:
        sources = Sources(
            [file] if is_batch and arguments.files else arguments.files, labels[file], tfs, arguments
        )
        output = Path(_fill(pattern, file))
        if is_batch:
            output.parent.mkdir(parents=True, exist_ok=True)
        write(sources, file, output)

    if is_batch:
        return report.for_each(firsts, draw, arguments.progress)
    draw(firsts[0])
    return 0


def _render_options(arguments: Namespace, sources: Sources, scene: list[Any]) -> dict[str, Any]:
    orbit = given(arguments, *_ORBIT)
    lighting = Lighting(arguments.light, **given(arguments, "shadows", "occlusion"))
    return {
        "camera": Camera.orbit(scene, **orbit) if orbit else arguments.camera,
        "size": arguments.size,
        "blend": "add" if sources.has_channels else "mix",
        "lighting": None if arguments.unlit else lighting,
        "interpolation": arguments.interpolation,
        "clip": np.reshape(arguments.clip or (), (-1, 2, 3)),
        "background": arguments.background,
        "progress": arguments.progress,
        **given(arguments, *_PASSED_ON),
    }


def _annotator(arguments: Namespace, source: Path) -> Callable[..., Image] | None:
    if not (arguments.title or arguments.colorbar or arguments.scalebar or arguments.orientation):
        return None
    title = _fill(arguments.title, source)

    def annotated(image: Image, *_: int) -> Image:
        # A blank volume, as at the start of many a time series, has no range of values to show.
        origin = image._origin
        is_blank = origin and origin.mode != "iso" and origin.tf and origin.tf.range is None
        colorbar = arguments.colorbar and not is_blank
        return annotate(
            image, colorbar=colorbar, scalebar=arguments.scalebar, axes=arguments.orientation, title=title
        )

    return annotated


def render(arguments: Namespace) -> int:
    def write(sources: Sources, source: Path, output: Path) -> None:
        scene = sources.at(arguments.time or 0)
        annotator = _annotator(arguments, source)
        if arguments.slice:
            options = given(arguments, "position", "outline", "size", "interpolation")
            image = _render.slice(scene, plane=arguments.slice, background=arguments.background, **options)
        else:
            image = _render.render(scene, **_render_options(arguments, sources, scene))
        (annotator(image) if annotator else image).save(output)

    return _each_output(arguments, ".png", write)


def movie(arguments: Namespace) -> int:

    def write(sources: Sources, source: Path, output: Path) -> None:
        first = sources.at(arguments.time or 0)
        plays = sources.times > 1 and arguments.time is None
        frames = arguments.frames or (sources.times if plays else None)
        animate(
            output,
            (lambda frame: sources.at(frame * sources.times // frames)) if plays and frames else first,
            frames=frames,
            cameras="turntable" if arguments.turntable else None,
            fps=arguments.fps,
            overlay=_annotator(arguments, source),
            **_render_options(arguments, sources, first),
        )

    return _each_output(arguments, ".mp4", write)
