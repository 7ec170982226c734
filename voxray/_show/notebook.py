"""`view`. The widget libraries are imported only when it is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _camera
from .._camera import Size
from .._render.frame import DEFAULT_SIZE
from .._render.scene import TransferLike
from .extras import need
from .series import check_options

if TYPE_CHECKING:
    from .viewer import Viewer


def view(
    scene: Any,
    tf: TransferLike = None,
    *,
    frames: int | None = None,
    size: Size | None = None,
    **render_options: Any,
) -> Viewer:
    """A live view for Jupyter: drag to orbit, shift-drag to pan, wheel to zoom and click to pick.

    `scene` is as for `render`; or, for a time slider, a 4D array with time first or a function of a time
    below `frames`. The options are those of `render`.
    """
    check_options("view", render_options)
    for module in ("ipywidgets", "jupyter_rfb"):
        need(module, "view", "view")
    from .settings import Settings
    from .viewer import Viewer

    size = _camera.check_size(DEFAULT_SIZE if size is None else size)
    return Viewer(Settings(scene, tf, frames, size, render_options), size)
