"""Transfer functions in files: voxray's own JSON, 3D Slicer's volume properties and ParaView's presets."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .. import _checks, _colors, _files
from . import blends
from .blends import Node
from .function import MAX_POINTS, Curve, TransferFunction, _curve

FORMAT = "voxray transfer function"
VERSION = 1
MAX_BYTES = 2**25
_FIELDS = ("color", "colormap", "opacity", "range", "unit", "scale", "gradient_opacity")
_VP_LINES = 9
_KINDS = "voxray's JSON, a 3D Slicer volume property (.vp or .vp.json) or a ParaView preset (.json)"


def save(tf: TransferFunction, path: Path) -> None:
    if path.suffix.lower() != ".json":
        raise ValueError(f"path must end in .json, got {str(path)!r}")
    fields = {"format": FORMAT, "version": VERSION} | tf._arguments()
    if tf._colormap and tf._color is None:
        fields |= {"color": None, "colormap": tf._colormap}

    def text(value: Any) -> str:
        """One point on each line."""
        if isinstance(value, list | tuple) and isinstance(value[0], tuple):
            return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"
        return json.dumps(value)

    lines = [f'  "{name}": {text(value)}' for name, value in fields.items() if value is not None]
    with _files.replacing(path) as partial:
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def _own(fields: dict[str, Any]) -> TransferFunction:
    version = _checks.number("version", fields.get("version"), low=1)
    if version > VERSION:
        raise ValueError(f"it has version {version:g}, and this voxray reads up to {VERSION}; upgrade voxray")
    for name in fields.keys() - {"format", "version"}:
        _checks.choice("each field", name, _FIELDS)
    tf = TransferFunction(**{name: fields[name] for name in _FIELDS if name in fields and name != "colormap"})
    if fields.get("colormap") is None:
        return tf
    if tf.color is not None:
        raise ValueError("it has both color and colormap")
    return tf._with_colormap(_curve("color", fields["colormap"], _colors.rgb))


def _node(name: str, value: Any, levels: Any, midpoint: Any = 0.5, sharpness: Any = 0.0) -> Node:
    *shares, middle, sharp = (
        _checks.number(f"each level in {name}", part, low=0, high=1)
        for part in (*levels, midpoint, sharpness)
    )
    return Node(_checks.number(f"each value in {name}", value), tuple(shares), middle, sharp)


def _nodes(name: str, numbers: Any, levels: int, width: int) -> list[Node]:
    """From a flat list, `width` numbers to a node: value, levels, and maybe midpoint and sharpness."""
    if not isinstance(numbers, list) or len(numbers) % width or len(numbers) > width * MAX_POINTS:
        raise ValueError(
            f"{name} must be a list with {width} numbers for each of at most {MAX_POINTS} points, "
            f"got {f'{len(numbers)} numbers' if isinstance(numbers, list) else _checks.describe(numbers)}"
        )
    rows = (numbers[start : start + width] for start in range(0, len(numbers), width))
    return [_node(name, row[0], row[1 : 1 + levels], *row[1 + levels :]) for row in rows]


def _from_slicer(color: list[Node], opacity: list[Node], gradient: list[Node], unit: Any) -> TransferFunction:
    has_gradient = any(node.levels != (1,) for node in gradient)
    return TransferFunction(
        blends.straightened(color),
        blends.straightened(opacity),
        unit=unit,
        gradient_opacity=blends.straightened(gradient) if has_gradient else None,
    )


def _slicer_text(text: str) -> TransferFunction:
    """Six lines on interpolation and lighting, and then three curves, each led by its count of numbers."""
    lines = [(number, line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    if len(lines) != _VP_LINES:
        raise ValueError(f"a .vp file has {_VP_LINES} lines of numbers, got {len(lines)}; wanted {_KINDS}")

    def curve(index: int, name: str, levels: int) -> list[Node]:
        line, words = lines[index]
        name = f"line {line} ({name})"
        try:
            count, *numbers = map(float, words)
        except ValueError as error:
            raise ValueError(f"{name} must hold numbers parted by spaces: {str(error)[:80]}") from None
        if count != len(numbers):
            raise ValueError(f"{name} announces {count:g} numbers, but {len(numbers)} follow")
        return _nodes(name, numbers, levels, levels + 1)

    # Slicer's opacities are those of one millimetre.
    return _from_slicer(curve(8, "colour", 3), curve(6, "opacity", 1), curve(7, "gradient opacity", 1), 1)


def _slicer_json(properties: Any) -> TransferFunction:
    components = [component for entry in properties for component in entry["components"]]
    # Slicer may write all four of VTK's components; a scalar volume uses the first.
    if len(properties) != 1 or not components:
        raise ValueError(f"it must hold one volume property with a component, got {len(properties)}")
    component = components[0]

    def curve(name: str) -> list[Node]:
        return [
            _node(
                name,
                point["x"],
                point["color"] if name == "rgbTransferFunction" else [point["y"]],
                point.get("midpoint", 0.5),
                point.get("sharpness", 0.0),
            )
            for point in component[name]["points"]
        ]

    has_gradient = "gradientOpacity" in component and not component.get("disableGradientOpacity")
    return _from_slicer(
        curve("rgbTransferFunction"),
        curve("scalarOpacity"),
        curve("gradientOpacity") if has_gradient else [],
        component.get("scalarOpacityUnitDistance", 1),
    )


def _paraview(presets: list[dict[str, Any]], name: str | None) -> TransferFunction:
    chosen = [preset for preset in presets if name in (None, preset.get("Name"))]
    if len(chosen) != 1:
        names = ", ".join(repr(preset.get("Name")) for preset in presets)
        raise ValueError(f"name= must choose one of its presets, got {name!r}; it holds {names}")
    preset = chosen[0]
    if "IndexedColors" in preset:
        raise ValueError("it holds colours for categories; give those to Labels(colors=...)")
    space = _checks.choice("ColorSpace", str(preset.get("ColorSpace", "RGB")).lower(), blends.COLOR_SPACES)
    blend = blends.COLOR_SPACES["wrapped" if space == "hsv" and preset.get("HSVWrap") else space]
    color: Curve = blends.straightened(_nodes("RGBPoints", preset.get("RGBPoints", []), 3, 4), blend)
    opacity = blends.straightened(_nodes("Points", preset.get("Points", []), 1, 4))
    if not color and not opacity:
        raise ValueError("its preset has neither RGBPoints nor Points")
    if not opacity and color[0][0] in (0, -1) and color[-1][0] == 1:
        # A colormap, as ParaView's own are: these are positions, and no values of any data.
        low = color[0][0]
        return TransferFunction()._with_colormap(
            tuple(((row[0] - low) / (1 - low), *row[1:]) for row in color)
        )
    return TransferFunction(color or None, opacity or None)


def _parse(text: str, name: str | None) -> TransferFunction:
    document = json.loads(text) if "{" in text or "[" in text else None
    entries: list[Any] = document if isinstance(document, list) else [document]
    if entries and all(
        isinstance(e, dict) and e.keys() & {"RGBPoints", "Points", "IndexedColors"} for e in entries
    ):
        return _paraview(entries, name)
    if name is not None:
        raise ValueError("name= chooses among ParaView's presets, and it holds none")
    if document is None:
        return _slicer_text(text)
    if "volumeProperties" in document:
        try:
            return _slicer_json(document["volumeProperties"])
        except (KeyError, AttributeError) as error:
            raise ValueError(f"its volume property is incomplete: {error}") from None
    if isinstance(document, dict) and document.get("format") == FORMAT:
        return _own(document)
    raise ValueError(f"it is not {_KINDS}")


def load(path: Path, name: str | None) -> TransferFunction:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB")
        return _parse(data.decode(json.detect_encoding(data), "replace"), name)
    except (ValueError, TypeError, RecursionError) as error:
        cause = f"it is not valid JSON: {error}" if isinstance(error, json.JSONDecodeError) else error
        raise ValueError(f"cannot read a transfer function from {path}: {cause}") from None
