"""`annotate`: a colour bar, a scale bar and an orientation marker."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks, _colors, _files
from .._camera import Camera
from .._colors import RGB
from .._image import Image
from .._render import Layer
from .._render.frame import Origin
from .._render.pictures import PICTURE_MODES
from .._render.scene import settled
from .._transfer import TransferFunction, presets
from .pen import Pen
from .series import Stage

_AXIS_COLORS = ((0.95, 0.3, 0.25), (0.3, 0.75, 0.3), (0.3, 0.55, 1.0))
_LONGEST_LABEL = 200


def _round_down(length: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(length))
    return power * max(digit for digit in (1, 2, 5, 10) if digit == 1 or digit * power <= length * (1 + 1e-9))


def ticks(low: float, high: float, logarithmic: bool) -> list[tuple[float, str]]:
    """Round values from `low` to `high`, with as many digits as tell them apart."""
    if logarithmic and high >= 100 * low:
        first, last = math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9)
        return [
            (10.0**power, f"{10.0**power:g}") for power in range(first, last + 1, (last - first) // 6 + 1)
        ]
    step = _round_down(high / 3 - low / 3)
    digits = max(math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1, 6)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(count * step, f"{count * step:.{digits}g}") for count in counts]


def _own_transfer(origin: Origin | None) -> TransferFunction:
    if origin is None:
        raise ValueError(
            "colorbar=True needs the picture's transfer function, which slices and copies of it do not keep; "
            "annotate what render returned, or give a TransferFunction or Layer(volume, tf)"
        )
    if origin.tf is None:
        raise ValueError("colorbar needs a volume in the picture, but it shows only labels or surfaces")
    if origin.tf.range is None:
        raise ValueError("colorbar needs a range of values, but the picture gives them all one colour")
    return origin.tf


def _legend_of(colorbar: Any, mode: str) -> TransferFunction:
    """The colours that a picture in this mode gives to values."""
    flat, volume = mode not in ("composite", "iso"), None
    if isinstance(colorbar, str):
        colorbar = presets.preset(colorbar, None, "colorbar")
    if isinstance(colorbar, Layer):
        entry = Stage(colorbar, None, None).entries[0]
        colorbar, volume = settled(entry, mode), entry.volume
    if not isinstance(colorbar, TransferFunction):
        raise TypeError(
            "colorbar must be True, False, a TransferFunction, a preset's name or a Layer, "
            f"got {_checks.describe(colorbar)}"
        )
    if colorbar.range is None:
        raise ValueError("colorbar takes its range from the data; give it range=, or give Layer(volume, tf)")
    if not flat:
        return colorbar
    # Opacity dims a projection, and a slice of one colour.
    values = (np.geomspace if colorbar.scale == "log" else np.linspace)(*colorbar.range, 257)
    levels = colorbar._settled(volume, flat)(values)
    is_opaque = mode == "slice" and np.ptp(levels[:, :3], axis=0).any()
    colors = levels[:, :3] * (1 if is_opaque else levels[:, 3:] / (levels[:, 3].max() or 1))
    return TransferFunction(np.column_stack([values, colors.clip(0, 1)]), scale=colorbar.scale)


def _colorbar(pen: Pen, tf: TransferFunction, label: str, ink: RGB | None) -> None:
    """At the right edge, with its numbers to the left."""
    assert tf.range is not None
    (low, high), logarithmic, em = tf.range, tf.scale == "log", pen.em
    height, width = pen.pixels.shape[:2]
    length, thickness = max(round(0.45 * height), 2), round(em)
    left, top = width - 2 * thickness, round(2.8 * em if label else 1.3 * em)
    ink = ink or pen.contrast(left - 3 * em, top, 4 * em, length)
    shares = 1 - (np.arange(length) + 0.5) / length
    values = low ** (1 - shares) * high**shares if logarithmic else low * (1 - shares) + high * shares
    rule = max(round(em / 14), 1)
    pen.box(left - rule, top - rule, thickness + 2 * rule, length + 2 * rule, ink)
    pen.box(left, top, thickness, length, tf(values)[:, None, :3])
    for value, text in ticks(low, high, logarithmic):
        share = math.log(value / low) / math.log(high / low) if logarithmic else (value - low) / (high - low)
        row = top + (1 - share) * length
        pen.box(left - round(0.35 * em), round(row - rule / 2), round(0.35 * em), rule, ink)
        pen.text((left - 0.6 * em, row), text, ink, 1)
    if label:
        pen.text((left + thickness + rule, 1.3 * em), label, ink, 1)


def _scalebar(pen: Pen, camera: Camera, length: float | None, units: str | None, ink: RGB | None) -> None:
    """At the bottom right. In perspective it holds at the distance of the camera's target."""
    height, width = pen.pixels.shape[:2]
    view = camera._view((width, height))
    pixel = math.hypot(*(view[1] + view[4] * math.dist(camera.eye, camera.target)))
    length = length or _round_down(0.28 * width * pixel)
    span, em = length / pixel, pen.em
    right, thickness = width - round(em), max(round(em / 4), 2)
    if span > right:
        raise ValueError(f"scalebar must fit the picture, at most {right * pixel:.4g} long, got {length:g}")
    top = height - round(em) - thickness
    ink = ink or pen.contrast(right - span, top - 1.5 * em, span, 2 * em)
    pen.box(right - span, top, span, thickness, ink)
    text = f"{length:g} {units or ''}".strip() + ("" if camera.height else " at centre")
    pen.text((min(right - span / 2, right - pen.width(text) / 2), top - 0.8 * em), text, ink, 0.5)


def _axes(pen: Pen, camera: Camera, names: Sequence[str]) -> None:
    """At the bottom left: an arrow along each of the world's axes, the furthest first."""
    em = pen.em
    centre = np.array([3.9 * em, pen.pixels.shape[0] - 3.9 * em])
    for axis in np.argsort(-camera.forward):
        across = np.array([camera.right[axis], -camera.up[axis]])
        reach, color = math.hypot(*across), _AXIS_COLORS[axis]
        if reach < 0.15:  # Seen end on, it has no direction to show.
            continue
        ahead, tip = across / reach, centre + 2.4 * em * across
        aside, neck = 0.2 * em * ahead[::-1] * (1, -1), tip - 0.45 * em * min(2 * reach, 1) * ahead
        pen.line([tuple(centre), tuple(tip)], em / 8, color)
        pen.line([tuple(neck + aside), tuple(tip), tuple(neck - aside)], em / 8, color)
        pen.text(tuple(tip + 0.75 * em * ahead), names[axis], color, 0.5)


def _line_of_text(name: str, text: object) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a string, got {_checks.describe(text)}")
    if len(text) > _LONGEST_LABEL:
        raise ValueError(f"{name} must have at most {_LONGEST_LABEL} characters, got {len(text)}")
    return " ".join(text.split())


def _axis_names(axes: Any) -> list[str]:
    names = "xyz" if axes is None or axes is True else axes
    if not isinstance(names, str | tuple | list) or len(names) != 3:
        raise ValueError(
            f'axes must be True, False or three names such as "RAS", got {_checks.describe(axes)}'
        )
    return [_line_of_text("each name in axes", name) for name in names]


def annotate(
    image: Any,
    *,
    colorbar: Any = None,
    scalebar: bool | float | None = None,
    axes: bool | str | Sequence[str] | None = None,
    mode: str | None = None,
    label: str = "",
    title: str = "",
    units: str | None = None,
    camera: Camera | None = None,
    color: Any = None,
    text_size: float | None = None,
    font: _files.PathLike | None = None,
) -> Image:
    """A copy of a picture from `render` or `slice`, of the same size, with figure furniture drawn on it.

    Args:
        colorbar: True for the colours of the picture's first volume; or a `TransferFunction`, a preset's name
            or a `Layer`.
        scalebar: True, False or a length in world units. None draws one if the view is orthographic.
        axes: True, False or names for +x, +y and +z, such as "RAS". None draws them if the camera is known.
        mode: `render`'s or "slice", for a picture that no longer knows its own. Projections and slices colour
            values in their own way.
        label: Stands over the colour bar.
        title: Stands at the top left.
        units: Of the scale bar. None is the volume's own.
        camera: For a picture that no longer knows its own, such as one read from a file.
        color: Of text and rules. None is black or white, whichever stands out.
        text_size: In pixels. None grows with the picture.
        font: A font file, for text beyond ASCII, "µ" and "Å".
    """
    pixels = np.array(_checks.real_array("image", image)).view(Image)
    if pixels.ndim != 3 or not pixels._is_picture():
        raise ValueError(
            "image must be (height, width, 3 or 4) of uint8 or floats, "
            f"got {pixels.dtype} with shape {pixels.shape}"
        )
    origin = pixels._origin = getattr(image, "_origin", None)
    if camera is not None and not isinstance(camera, Camera):
        raise TypeError(f"camera must be a Camera, got {_checks.describe(camera)}")
    camera = camera or (origin and origin.camera)
    units = _line_of_text("units", ((origin and origin.units) or "") if units is None else units)
    label, title = _line_of_text("label", label), _line_of_text("title", title)
    ink = None if color is None else _colors.rgb("color", color)
    em = max(min(pixels.shape[:2]) / 36, 10)
    if text_size is not None:
        em = _checks.number("text_size", text_size, low=4, high=1000)
    pen = Pen(np.asarray(pixels), em, None if font is None else str(_files.as_path("font", font)))

    if colorbar is not None and colorbar is not False:
        if mode is None:
            mode = origin.mode if origin else "composite"
        mode = _checks.choice("mode", mode, (*PICTURE_MODES, "slice"))
        _colorbar(pen, _legend_of(_own_transfer(origin) if colorbar is True else colorbar, mode), label, ink)
    if title:
        pen.text((em, 1.3 * em), title, ink or pen.contrast(em, em, pen.width(title), em), 0)
    if camera is None:
        if scalebar or axes:
            raise ValueError(
                "scalebar and axes need the picture's camera, which slices and copies of it do not keep; "
                "annotate what render returned, or give camera="
            )
        return pixels
    if scalebar is not False and (scalebar is not None or camera.height):
        is_chosen = scalebar is None or scalebar is True
        _scalebar(
            pen,
            camera,
            None if is_chosen else _checks.number("scalebar", scalebar, positive=True),
            units,
            ink,
        )
    if axes is not False:
        _axes(pen, camera, _axis_names(axes))
    return pixels
