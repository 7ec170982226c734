"""What the viewer shows, apart from any widget."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from .. import _camera, _checks
from .._camera import Camera
from .._render import Pick, pick
from .._render.pictures import PICTURE_MODES, check_isovalue
from .._render.scene import TransferLike, _items_of, clip_planes, corners_of, settled
from .._transfer import TransferFunction, presets
from .._transfer.auto import look_of
from .._transfer.function import Span
from .._volume import Volume
from . import moves
from .series import Stage, series_of

AS_GIVEN, AUTO = "as given", "auto"
# The side that is cut away, and the normal of the side that is kept.
CUTS = {
    f"{sign}{name}": -float(f"{sign}1") * axis
    for name, axis in zip("xyz", np.eye(3), strict=True)
    for sign in "+-"
}
# A click looks for the first of these opacities that its ray reaches, so that faint things can be picked too.
_PICK_OPACITIES = (0.5, 0.1, 0.02)


@dataclasses.dataclass
class Edits:
    """What the controls have done to one volume."""

    preset: str = AS_GIVEN
    window: Span | None = None
    density: float = 1.0  # Multiplies the extinction.


def without_calibration(camera: Camera) -> Camera:
    """The viewer's picture may take any shape, so its pixels are square and its axis central."""
    return Camera(camera.eye, camera.target, camera.up, fov=camera.fov, height=camera.height)


class Settings:
    """Looks are chosen from `reference`, the scene at its middle time, and hold for all times."""

    def __init__(
        self, scene: Any, tf: TransferLike, frames: int | None, size: tuple[int, int], options: dict[str, Any]
    ) -> None:
        self.source, self.series, self._tf = scene, series_of(scene), tf
        if (frames is not None) != callable(scene):
            raise ValueError(
                "frames says how many times a scene that is a function has; give both or neither"
            )
        length = frames if frames is not None else self.series.length if self.series else 1
        self.frames = _checks.integer("frames", length, low=1)
        self.options = dict(options)
        self._device, start = self.options.pop("device", None), self.options.pop("camera", None)
        self.mode = _checks.choice("mode", self.options.pop("mode", "composite"), PICTURE_MODES)
        self.isovalue = check_isovalue(self.options.pop("isovalue", None), self.mode)
        planes = clip_planes(self.options.pop("clip", ()))
        self._planes = [] if planes is None else planes.tolist()

        self.time = 0
        self.reference = self._load(self.frames // 2)
        self._loaded = self.frames // 2, self.reference
        self._bases: dict[tuple[int, str, str], TransferFunction] = {}
        self.edits = {index: Edits() for index in self.reference.entries}
        self.shown = [True] * len(self.reference.items)
        if self.isovalue is None and (len(self.edits) == 1 or (self.series and self.edits)):
            self.isovalue = look_of(self.volume(min(self.edits))).threshold
        self.cut: str | None = None
        self.cut_depth = 0.5
        self._corners = corners_of(self.reference.items)
        self.home = self.camera = without_calibration(_camera.resolve(start, self.reference.items, size))
        self._upright = moves.upright_axis(self.home)

    def _load(self, time: int) -> Stage:
        scene = self.series.at(time) if self.series else self.source
        return Stage(scene, self._tf, self._device, copies=True)

    def stage(self) -> Stage:
        time, stage = self._loaded
        if time != self.time:
            time, stage = self.time, self._load(self.time)
            if len(stage.items) != len(self.shown) or stage.entries.keys() != self.edits.keys():
                raise ValueError(
                    f"scene must give the same kinds of layers at every time, but time {time} differs"
                )
            self._loaded = time, stage
        return stage

    def volume(self, index: int) -> Volume:
        return self.reference.entries[index].volume

    def base(self, index: int, mode: str | None = None) -> TransferFunction:
        """A volume's transfer function before its window and density."""
        key = _, preset, mode = index, self.edits[index].preset, mode or self.mode
        if key not in self._bases:
            entry = self.reference.entries[index]
            if preset != AS_GIVEN:
                entry = entry._replace(tf=None if preset == AUTO else presets.preset(preset, entry.volume))
            self._bases[key] = settled(entry, mode)
        return self._bases[key]

    def tf(self, index: int, mode: str | None = None) -> TransferFunction:
        tf, edits = self.base(index, mode), self.edits[index]
        if edits.window and tf.range and mode in (None, self.mode):
            tf = tf._stretched(edits.window)
        if edits.density != 1:
            tf = tf.replace(unit=(tf.unit or self.volume(index)._unit) / edits.density)
        return tf

    def layers(self, mode: str | None = None) -> dict[int, Any]:
        """Those that are shown, by their position in the scene."""
        items = self.stage().dressed({index: self.tf(index, mode) for index in self.edits})
        return {index: item for index, item in enumerate(items) if self.shown[index]}

    def render_options(self) -> dict[str, Any]:
        options = {"camera": self.camera, **self.options}
        if self.mode != "composite":
            options["mode"] = self.mode
        if self.mode == "iso" and self.isovalue is not None:
            options["isovalue"] = self.isovalue
        planes = list(self._planes)
        if self.cut:
            normal = CUTS[self.cut] + 0.0
            reach = self._corners @ normal
            planes.append(
                [(normal * (reach.min() + self.cut_depth * np.ptp(reach)) + 0.0).tolist(), normal.tolist()]
            )
        return options | ({"clip": planes} if planes else {})

    def pick(self, pixel: tuple[float, float], size: tuple[int, int]) -> tuple[int, Pick] | None:
        """The layer's position, and the hit. A projection has no depth, so it is picked as composite."""
        mode = "iso" if self.mode == "iso" else "composite"
        layers, options = self.layers(mode), self.render_options()
        wanted = {
            name: options[name]
            for name in ("camera", "isovalue", "interpolation", "step", "clip")
            if name in options
        }
        for opacity in _PICK_OPACITIES:
            hit = pick(list(layers.values()), size=size, pixel=pixel, opacity=opacity, mode=mode, **wanted)
            if hit is not None:
                index = next(index for index, layer in layers.items() if layer is hit.layer)
                return index, dataclasses.replace(hit, layer=_items_of(self.stage().given)[index])
        return None

    def orbit(self, right: float, down: float) -> None:
        """Distances here and in `pan` are in heights of the picture. The scene follows the pointer."""
        camera = self.camera
        upright = self._upright * math.copysign(1, self._upright @ camera.up + 1e-9)
        turn = moves.rotation(upright, -math.pi * right) @ moves.rotation(camera.right, -math.pi * down)
        self.camera = moves.turned(camera, turn)

    def pan(self, right: float, down: float) -> None:
        camera = self.camera
        height = camera.height or 2 * math.dist(camera.eye, camera.target) * math.tan(
            math.radians(camera.fov / 2)
        )
        shift = height * (down * camera.up - right * camera.right)
        self.camera = Camera(
            camera.eye + shift, camera.target + shift, camera.up, fov=camera.fov, height=camera.height
        )

    def zoom(self, factor: float) -> None:
        """Within a thousand times the first view's scale either way."""
        camera, home = self.camera, self.home
        now, first = (lens.height or math.dist(lens.eye, lens.target) for lens in (camera, home))
        wanted = min(max(now / factor, first / 1000), first * 1000)
        eye = camera.eye if camera.height else camera.target - wanted * camera.forward
        self.camera = Camera(eye, camera.target, camera.up, fov=camera.fov, height=camera.height and wanted)
