"""The code that draws what the viewer shows. No name or other text from a file goes into it."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from .._camera import Camera
from .._lighting import Lighting
from .._render import Layer
from .._render.scene import _items_of
from .._transfer import TransferFunction
from .settings import Settings


def _literal(value: Any, digits: int = 12) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value + 0.0:.{digits}g}"
    if isinstance(value, tuple | list):
        inner = ", ".join(_literal(part, digits) for part in value)
        return f"({inner})" if isinstance(value, tuple) and len(value) > 1 else f"[{inner}]"
    if isinstance(value, Lighting):
        names = [field.name for field in dataclasses.fields(value) if field.init]
        given = [name for name in names if getattr(value, name) != getattr(Lighting(), name)]
        return f"vr.Lighting({', '.join(f'{name}={_literal(getattr(value, name))}' for name in given)})"
    return repr(str(value) if isinstance(value, str) else value)


def _digits(magnitude: float, detail: float) -> int:
    """Enough for numbers up to `magnitude` to keep six digits of `detail`."""
    return min(6 + math.ceil(math.log10(max(magnitude / detail, 1))), 17)


def _camera(camera: Camera) -> str:
    reach = camera.height or math.dist(camera.eye, camera.target)
    decimals = 10 - math.ceil(math.log10(reach))
    places = ",\n    ".join(
        _literal(tuple(point.round(decimals)), 15) for point in (camera.eye, camera.target)
    )
    lens = f"height={camera.height:.10g}" if camera.height else f"fov={camera.fov:.10g}"
    return f"vr.Camera(\n    {places},\n    {_literal(tuple(camera.up.round(10)))},\n    {lens},\n)"


def _transfer_function(tf: TransferFunction) -> str:
    lines = []
    for name, curve in (("color", tf.color), ("opacity", tf.opacity)):
        values = np.array([value for value, _ in curve])
        gaps = np.diff(np.unique(values))
        digits = _digits(np.abs(values).max() / 100, gaps.min()) if len(gaps) else 6
        points = ", ".join(f"({_literal(value, digits)}, {_literal(level, 5)})" for value, level in curve)
        lines.append(f"{name}=[{points}]")
    others = {"unit": tf.unit, "scale": tf.scale, "gradient_opacity": tf.gradient_opacity}
    lines += [
        f"{name}={_literal(value, 7)}" for name, value in others.items() if value not in (None, "linear")
    ]
    return "vr.TransferFunction(\n" + "".join(f"    {line},\n" for line in lines) + ")"


def code_of(settings: Settings, size: tuple[int, int]) -> str:
    """It expects `vr`, and `scene` as it was given to `view`."""
    lines, scene = [], "scene"
    if settings.series:
        form = (
            "({})"
            if callable(settings.source)
            else ".slicer[..., {}]"
            if hasattr(settings.source, "slicer")
            else "[{}]"
        )
        lines, scene = ["frame = scene" + form.format(settings.time)], "frame"
    given = settings.stage().given
    items, layers = _items_of(given), []
    for index in settings.layers():
        layer = scene if items[0] is given else f"{scene}[{index}]"
        if index in settings.edits:
            name = f"tf{index}" if len(settings.edits) > 1 else "tf"
            lines.append(f"{name} = {_transfer_function(settings.tf(index))}")
            layer = f"vr.Layer({layer}{'.volume' if isinstance(items[index], Layer) else ''}, {name})"
        layers.append(layer)
    options: dict[str, Any] = {**settings.render_options(), "size": size}
    lines.append(f"camera = {_camera(options.pop('camera'))}")
    arguments = [layers[0] if len(layers) == 1 else f"[{', '.join(layers)}]", "camera=camera"]
    arguments += [f"{name}={_literal(value)}" for name, value in options.items()]
    return "\n".join([*lines, f"vr.render({', '.join(arguments)})"])
