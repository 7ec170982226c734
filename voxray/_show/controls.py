"""The viewer's controls."""

from __future__ import annotations

import html
import math
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np

from .._render.pictures import PICTURE_MODES
from .._transfer import presets
from .histogram import Histogram
from .settings import AS_GIVEN, AUTO, CUTS, Settings

_NO_CUT = "none"
_STEP = 0.002  # Of the sliders that run from 0 to 1.


def _show(widget: Any, shown: bool) -> None:
    widget.layout.display = None if shown else "none"


def as_html(*lines: str) -> str:
    """Text that stays text. The class keeps Jupyter from typesetting what stands between dollar signs."""
    text = "<br>".join(map(html.escape, lines))
    return f'<div class="tex2jax_ignore" style="line-height:1.5;overflow-wrap:anywhere">{text}</div>'


def _move(slider: Any, place: Any) -> None:
    """A slider under the pointer is there already, and a late message would pull it back."""
    if not np.allclose(slider.value, place, rtol=0, atol=_STEP / 2):
        slider.value = place


class Controls:
    """Each control writes to the settings; `_refresh` then brings all the others in line."""

    def __init__(self, settings: Settings, changed: Callable[[], None]) -> None:
        self._settings, self._changed = settings, changed
        self._is_refreshing = False
        self._axis: tuple[object, Histogram] | None = None
        self.names = [
            f"{index}: {getattr(item, 'name', None) or type(item).__name__.lower()}"
            for index, item in enumerate(settings.reference.items)
        ]

        def control(kind: Any, act: Callable[[Any], object], description: str = "", **traits: Any) -> Any:
            traits.setdefault("layout", {"width": "auto"})
            widget = kind(description=description, style={"description_width": "56px"}, **traits)
            widget.observe(lambda change: self._apply(act, change["new"]), "value")
            return widget

        def setting(name: str) -> Callable[[Any], None]:
            return lambda value: setattr(settings, name, value)

        fine: dict[str, Any] = {"min": 0, "max": 1, "step": _STEP, "readout": False}
        half = {"width": "50%", "min_width": "0"}
        self.layer = control(
            widgets.Dropdown, lambda _: None, "Layer", options=[(self.names[i], i) for i in settings.edits]
        )
        self.preset = control(
            widgets.Dropdown, self._set_preset, "Preset", options=[AS_GIVEN, AUTO, *presets.NAMES]
        )
        self.mode = control(
            widgets.Dropdown, self._set_mode, "Mode", options=PICTURE_MODES, value=settings.mode
        )
        self.histogram = widgets.HTML(layout={"width": "auto", "margin": "4px 10px 0 10px"})
        self.window = control(widgets.FloatRangeSlider, self._slide_window, **fine).add_class("voxray-window")
        self.low = control(widgets.FloatText, self._type_window, "Window", layout=half)
        self.high = control(widgets.FloatText, self._type_window, "to", layout=half)
        self.level = control(widgets.FloatSlider, self._slide_isovalue, **fine)
        self.isovalue = control(widgets.FloatText, self._type_isovalue, "Isovalue")
        self.opacity = control(
            widgets.FloatLogSlider,
            self._set_density,
            "Opacity",
            value=1,
            min=-3,
            max=2,
            step=0.05,
            readout_format=".2g",
        ).add_class("voxray-opacity")
        self.clip = control(
            widgets.Dropdown, self._set_cut, "Clip", options=[_NO_CUT, *CUTS], layout={"width": "45%"}
        )
        self.clip_depth = control(
            widgets.FloatSlider, setting("cut_depth"), value=0.5, layout={"width": "55%"}, **fine
        )
        self.time = control(widgets.IntSlider, setting("time"), "Time", max=settings.frames - 1)
        self.play = widgets.Play(max=settings.frames - 1, interval=100, layout={"margin": "2px 2px 2px 66px"})
        widgets.jslink((self.play, "value"), (self.time, "value"))
        self.shown = [
            control(widgets.Checkbox, self._set_shown, value=True, layout={"width": "84px", "flex": "none"})
            for _ in self.names
        ]

        self._window_rows = widgets.VBox([self.window, widgets.HBox([self.low, self.high])])
        self._iso_rows = widgets.VBox([self.level, self.isovalue])
        rows = [self.mode]
        if len(self.shown) > 1:
            # A check box's own description would be typeset.
            rows += [
                widgets.HBox([box, widgets.HTML(as_html(name))], layout={"align_items": "center"})
                for box, name in zip(self.shown, self.names, strict=True)
            ]
        if len(settings.edits) > 1:
            rows.append(self.layer)
        if settings.edits:
            rows += [self.preset, self.histogram, self._window_rows, self._iso_rows, self.opacity]
        rows.append(widgets.HBox([self.clip, self.clip_depth]))
        self.rows = rows + ([self.time, self.play] if settings.frames > 1 else [])
        self._refresh()

    def _apply(self, act: Callable[[Any], object], value: Any) -> None:
        if not self._is_refreshing:
            act(value)
            self._refresh()
            self._changed()

    @property
    def _histogram(self) -> Histogram:
        index = self.layer.value
        key = index, self._settings.base(index)
        if self._axis is None or self._axis[0] != key:
            self._axis = key, Histogram(self._settings.volume(index), key[1])
        return self._axis[1]

    def _set_preset(self, name: str) -> None:
        edits = self._settings.edits[self.layer.value]
        edits.preset, edits.window, edits.density = name, None, 1.0

    def _set_mode(self, mode: str) -> None:
        """A window lasts only as long as it stretches the same points."""
        settings = self._settings
        for index, edits in settings.edits.items():
            if settings.base(index, mode).range != settings.base(index).range:
                edits.window = None
        settings.mode = mode

    def _set_window(self, low: float, high: float) -> None:
        floor = 0 if self._settings.base(self.layer.value).scale == "log" else -math.inf
        if floor < low < high < math.inf:
            self._settings.edits[self.layer.value].window = low, high

    def _place(self, value: float) -> float:
        """The step of a slider that is nearest to a value."""
        return round(round(self._histogram.share(value) / _STEP) * _STEP, 6)

    def _slid(self, share: float, old: float | None) -> float:
        """A handle that has not left its step keeps its exact value, though the browser reports it anew."""
        if old is not None and abs(share - self._place(old)) < _STEP / 2:
            return old
        return float(self._histogram.value(share))

    def _slide_window(self, shares: tuple[float, float]) -> None:
        self._set_window(*map(self._slid, shares, self._settings.tf(self.layer.value).range or (0, 1)))

    def _type_window(self, _: float) -> None:
        """An end that is typed past the other takes it along."""
        old_low, old_high = self._settings.tf(self.layer.value).range or (0, 1)
        low, high, width = self.low.value, self.high.value, old_high - old_low
        if low >= high:
            low, high = (
                (low, low + width) if abs(low - old_low) > abs(high - old_high) else (high - width, high)
            )
        self._set_window(low, high)

    def _slide_isovalue(self, share: float) -> None:
        self._settings.isovalue = self._slid(share, self._settings.isovalue)

    def _type_isovalue(self, value: float) -> None:
        self._settings.isovalue = value

    def _set_density(self, density: float) -> None:
        self._settings.edits[self.layer.value].density = density

    def _set_cut(self, side: str) -> None:
        self._settings.cut = None if side == _NO_CUT else side

    def _set_shown(self, _: bool) -> None:
        """The last layer stays."""
        if any(box.value for box in self.shown):
            self._settings.shown = [box.value for box in self.shown]

    def _refresh(self) -> None:
        settings = self._settings
        self._is_refreshing = True
        try:
            self.clip_depth.disabled = settings.cut is None
            for box, shown in zip(self.shown, settings.shown, strict=True):
                box.value = shown
            if settings.edits:
                self._refresh_layer(self.layer.value)
        finally:
            self._is_refreshing = False

    def _refresh_layer(self, index: int) -> None:
        settings, histogram = self._settings, self._histogram
        tf, edits = settings.tf(index), settings.edits[index]
        self.preset.value, self.opacity.value = edits.preset, edits.density
        self.histogram.value = histogram.svg(tf)
        _show(self.opacity, settings.mode == "composite")
        _show(self._iso_rows, settings.mode == "iso")
        _show(self._window_rows, settings.mode != "iso" and tf.range is not None)

        def rounded(value: float, width: float) -> float:
            return round(value, 3 - math.floor(math.log10(width)))

        if tf.range:
            low, high = tf.range
            _move(self.window, (self._place(low), self._place(high)))
            self.low.value = rounded(low, low if tf.scale == "log" else high - low)
            self.high.value = rounded(high, high - low)
        if settings.isovalue is not None:
            _move(self.level, self._place(settings.isovalue))
            self.isovalue.value = rounded(settings.isovalue, abs(settings.isovalue) / 100 or 1)
