"""`render` and `slice`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _camera, _checks
from .._camera import NAMED_VIEWS, Camera, CameraLike, Size
from .._devices import DeviceLike
from .._image import Image
from .._lighting import Lighting
from .._volume import Labels
from . import frame
from .progress import Progress
from .scene import Scene, TransferLike, corners_of

MAX_ANTIALIAS = 8
PICTURE_MODES = ("composite", "max", "min", "mean", "iso")
DEFAULT_LIGHTING = Lighting()
# The subject's left is on the left of axial and coronal slices, and a sagittal one faces right.
_SLICE_VIEWS = {"axial": "superior", "coronal": "posterior", "sagittal": "right"}


def check_isovalue(isovalue: float | None, mode: str) -> float | None:
    if isovalue is not None and mode != "iso":
        raise ValueError(f'isovalue needs mode="iso", got mode={mode!r}')
    return None if isovalue is None else _checks.number("isovalue", isovalue)


def _remember_origin(image: Image, scene: Scene, camera: Camera, mode: str) -> Image:
    units = scene.entries[0].volume.units if scene.entries else None
    image._origin = frame.Origin(camera, units, mode, scene.first_tf)
    return image


def render(
    scene: Any,
    tf: TransferLike = None,
    *,
    camera: CameraLike = None,
    size: Size | None = None,
    mode: str = "composite",
    isovalue: float | None = None,
    blend: str = "mix",
    lighting: Lighting | None = DEFAULT_LIGHTING,
    interpolation: str = "linear",
    step: float | None = None,
    antialias: int = 1,
    clip: Any = (),
    background: Any = (0, 0, 0),
    dtype: DTypeLike = np.uint8,
    device: DeviceLike = None,
    progress: Progress = None,
) -> Image:
    """Pictures an array, a `Volume`, a layer, a `Mesh`, `Particles` or a list of those, as `(height, width,
    4)` RGBA.

    Args:
        tf: A `TransferFunction` or a preset's name for the scene's one bare volume. None chooses one from the
            data.
        camera: A `Camera` or a named view such as "anterior". None is `Camera.orbit(scene)`.
        size: `(width, height)` or one number. None is 512, or a calibrated camera's own size.
        mode: "composite", "max", "min", "mean", or "iso" for the surface at `isovalue`.
        blend: Where volumes overlap, "mix" averages their colours by extinction and "add" adds them.
        lighting: None is unlit.
        interpolation: "linear", "nearest" or "cubic".
        step: The longest step, in voxels. None chooses it cell by cell.
        antialias: Rays along each side of a pixel.
        clip: `[(point, normal), ...]`. The side that a normal points to is kept.
        background: A colour, or None for straight alpha.
        dtype: `np.uint8`, or `np.float32` for values from 0 to 1.
        device: For plain arrays. Other objects already have theirs.
        progress: None shows a bar for long work, True always and False never. A function gets each partial
            picture.
    """
    mode = _checks.choice("mode", mode, PICTURE_MODES)
    isovalue = check_isovalue(isovalue, mode)
    adds = _checks.choice("blend", blend, ("mix", "add")) == "add"
    antialias = _checks.integer("antialias", antialias, low=1, high=MAX_ANTIALIAS)
    output, canvas = frame.picture_output(dtype), frame.canvas_of(background)
    layers = Scene(scene, tf, device)
    camera, size = frame.aim(layers, camera, size)
    if mode != "composite":
        layers.put_labels_last()
    description = layers.describe(
        mode,
        lighting=lighting,
        interpolation=interpolation,
        step=step,
        isovalue=isovalue,
        adds=adds,
        clip=clip,
    )
    view = camera._view((size[0] * antialias, size[1] * antialias))
    image = frame.draw(
        description,
        view,
        size,
        mode,
        output,
        antialias=antialias,
        canvas=canvas,
        progress=progress,
        convert=frame.as_image,
    )
    return _remember_origin(image, layers, camera, mode)


def _slice_camera(scene: Scene, plane: Any, position: float | None, size: tuple[int, int]) -> Camera:
    """An orthographic camera whose rays start on the plane."""
    if isinstance(plane, str):
        view = _SLICE_VIEWS[_checks.choice("plane", plane, _SLICE_VIEWS)]
        normal, facing = NAMED_VIEWS[view][0], _camera.resolve(view, scene, size)
        point = None if position is None else np.abs(normal) * _checks.number("position", position)
    else:
        if position is not None:
            raise ValueError(
                "position goes with a named plane; a (point, normal) plane already has its place"
            )
        point, direction = _checks.finite_array("plane", plane, (2, 3))
        normal = _camera.unit_vector("the normal of plane", direction)
        facing = Camera._facing(corners_of(scene), normal, (0, 0, 1), size)
    eye = (
        facing.target
        if point is None
        else facing.target + np.dot(point - facing.target, normal) * np.array(normal)
    )
    return Camera(
        eye.tolist(), (eye - (facing.eye - facing.target)).tolist(), facing._up, height=facing.height
    )


def slice(
    scene: Any,
    tf: TransferLike = None,
    *,
    plane: Any = "axial",
    position: float | None = None,
    size: Size = 512,
    outline: bool = False,
    interpolation: str = "linear",
    background: Any = (0, 0, 0),
    dtype: DTypeLike = np.uint8,
    device: DeviceLike = None,
) -> Image:
    """Pictures a plane: "axial", "coronal", "sagittal" or `(point, normal)`, seen against its normal.

    `position` is a named plane's world coordinate, by default the scene's middle. Labels lie on top, filled
    or with `outline` as borders. Volumes of one colour each, as channels are, add up; others cover those
    before them.
    """
    output, canvas = frame.picture_output(dtype), frame.canvas_of(background)
    outline, size = _checks.flag("outline", outline), _camera.check_size(size)
    layers = Scene(scene, tf, device)
    layers.put_labels_last()
    camera = _slice_camera(layers, plane, position, size)
    volumes = [entry for entry in layers.entries if not isinstance(entry.item, Labels)]
    adds = all(entry.color or (entry.tf and entry.tf._is_one_hue()) for entry in volumes)
    description = layers.describe("slice", interpolation=interpolation, adds=adds)
    view = camera._view(size)
    image = frame.draw(
        description, view, size, "slice", output, canvas=canvas, outline=outline, convert=frame.as_image
    )
    return _remember_origin(image, layers, camera, "slice")
