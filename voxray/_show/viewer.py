"""The widget that `view` returns."""

from __future__ import annotations

import base64
import uuid
from typing import Any

import ipywidgets as widgets  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np

from .. import _checks
from .._camera import Camera, Size
from .._image import Image
from .._render import Pick, render
from .._transfer import TransferFunction
from .canvas import Canvas, paint
from .controls import Controls, as_html
from .extras import need
from .script import code_of
from .settings import Settings, without_calibration

_HINT = "Drag to orbit, shift-drag to pan, click to pick. After a click, the wheel zooms."


class Viewer(widgets.VBox):  # type: ignore[misc]
    """A live picture with its controls. `picked` is the `Pick` of the last click, or None."""

    def __init__(self, settings: Settings, size: tuple[int, int]) -> None:
        # Drawn now, so that a bad option raises in the user's cell.
        self._still = paint(list(settings.layers().values()), size, settings.render_options(), None)
        self._settings, self._stills = settings, list[Any]()
        self._tag = f"voxray-{uuid.uuid4().hex}"
        self.picked: Pick | None = None
        self.canvas = Canvas(settings, size, on_click=self._pick, on_rest=self._rest, on_error=self._fail)
        self.controls = Controls(settings, self.canvas.changed)
        self.status = widgets.HTML().add_class("voxray-status")
        self.code_box = widgets.Textarea(rows=13, layout={"width": "auto", "display": "none"})
        self.code_button, reset = widgets.Button(description="Code"), widgets.Button(description="Reset view")
        self.code_button.on_click(self._show_code)
        reset.on_click(lambda _: setattr(self, "camera", settings.home))
        self._has_failed = False
        self._say(_HINT)
        # Only a live kernel's frames have blob addresses, so the still picture shows wherever there is none.
        style = widgets.HTML(
            f'<style>body:has(.{self._tag} img[src^="blob:"]) .{self._tag}-still {{display: none}}'
            f".{self._tag} textarea {{font-family: monospace}}</style>",
            layout={"display": "none"},
        )
        panel = widgets.VBox(
            [*self.controls.rows, widgets.HBox([reset, self.code_button]), self.status],
            layout={"width": "320px", "margin": "0 0 0 8px"},
        )
        super().__init__(
            [widgets.HBox([self.canvas, panel], layout={"flex_flow": "row wrap"}), self.code_box, style]
        )
        self.add_class(self._tag)

    @property
    def camera(self) -> Camera:
        return self._settings.camera

    @camera.setter
    def camera(self, camera: Camera) -> None:
        if not isinstance(camera, Camera):
            raise TypeError(f"camera must be a Camera, got {_checks.describe(camera)}")
        self._settings.camera = without_calibration(camera)
        self.canvas.changed()

    @property
    def tf(self) -> TransferFunction | None:
        """That of the volume which the controls are on."""
        return self._settings.tf(self.controls.layer.value) if self._settings.edits else None

    @property
    def code(self) -> str:
        """Draws the current view from `vr` and `scene`."""
        return code_of(self._settings, self.canvas.size)

    def render(self, size: Size | None = None, **options: Any) -> Image:
        """The current view at full quality. The options are those of `render`, and override the viewer's."""
        options = self._settings.render_options() | options
        return render(
            list(self._settings.layers().values()), size=self.canvas.size if size is None else size, **options
        )

    def refresh(self) -> None:
        """Draws again, after `Volume.update` or the like."""
        self.canvas.changed()

    def _say(self, *lines: str) -> None:
        self.status.value = as_html(*lines)

    def _fail(self, error: Exception) -> None:
        self._has_failed = True
        self._say(f"{type(error).__name__}: {error}")

    def _pick(self, pixel: tuple[float, float]) -> None:
        found = self._settings.pick(pixel, self.canvas.size)
        self.picked = None if found is None else found[1]
        if found is None:
            self._say("Nothing there.")
            return
        index, hit = found
        units = getattr(self._settings.reference.items[index], "units", None) or ""
        point = ", ".join(f"{part:.5g}" for part in hit.point)
        value = f"{hit.value:.7g}" if isinstance(hit.value, float) else hit.value
        what = f"voxel {hit.index} = {value}" if hit.index is not None else f"number {hit.face}"
        self._say(self.controls.names[index], f"({point}) {units}", what)

    def _show_code(self, _: object) -> None:
        self.code_box.value = self.code
        self.code_box.layout.display = None

    def _still_bundle(self) -> dict[str, str]:
        picture = self._still.to_pillow().convert("RGB").resize(self.canvas.size)
        png = base64.b64encode(np.asarray(picture).view(Image)._repr_png_() or b"").decode()
        address = f"data:image/png;base64,{png}"
        return {
            "text/html": f'<img class="{self._tag}-still" alt="voxray view" src="{address}">',
            "image/png": png,
            "text/plain": "<voxray view>",
        }

    def _rest(self, picture: Image) -> None:
        self._still = picture
        if self._has_failed:
            self._has_failed = False
            self._say(_HINT)
        if self.code_box.value:
            self.code_box.value = self.code
        for handle in self._stills:
            handle.update(self._still_bundle(), raw=True)

    def _ipython_display_(self) -> None:
        """The widget, and then a still picture that follows it and stays in the saved notebook."""
        display = need("IPython.display", "view", "view").display
        display(self._repr_mimebundle_() | {"text/plain": "Run this cell for the live view."}, raw=True)
        self._stills.append(display(self._still_bundle(), raw=True, display_id=True))

    def close(self) -> None:
        """Ends the live view. Its still picture stays."""
        if hasattr(self, "canvas"):
            self.canvas.close()
        super().close()
