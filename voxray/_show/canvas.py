"""The viewer's picture: coarse while things move, and refined in the background once they rest."""

from __future__ import annotations

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from jupyter_rfb import RemoteFrameBuffer  # type: ignore[import-untyped, import-not-found, unused-ignore]
from numpy.typing import NDArray

from .._image import Image
from .._render import render
from .settings import Settings

# For rendering one frame in motion. Encoding, the server and the browser need time on the same cores.
_FRAME_SECONDS = 0.012
_REST_SECONDS = 0.15
_COARSEST = 1 / 8
_CLICK_PIXELS = 4
_ZOOM_FOR_EACH_PIXEL = 0.0015


class _StaleError(Exception):
    """Ends a refinement that nobody waits for any more."""


def paint(layers: list[Any], size: tuple[int, int], options: dict[str, Any], progress: Any = False) -> Image:
    """The canvas shows no transparency."""
    if options.get("background", ()) is None:
        options = options | {"background": (0, 0, 0)}
    return render(layers, size=size, progress=progress, **options)


class Canvas(RemoteFrameBuffer):  # type: ignore[misc]
    """Events only change `settings`. A frame is drawn when the browser is ready for one, from the settings as
    they then are, so no backlog of stale views builds up.
    """

    def __init__(
        self,
        settings: Settings,
        size: tuple[int, int],
        *,
        on_click: Callable[[tuple[float, float]], None],
        on_rest: Callable[[Image], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        width, height = (f"{side + 2}px" for side in size)  # With its border.
        super().__init__(css_width=width, css_height=height, cursor="grab", quality=85, max_buffered_frames=3)
        self.size = size  # In CSS pixels, as events are.
        self._settings, self._ratio = settings, 1.0
        self._on_click, self._on_rest, self._on_error = on_click, on_rest, on_error
        self._scale = 0.5
        self._version = 0  # Counts changes.
        self._refined: tuple[int, Image] | None = None
        self._timer: threading.Timer | None = None
        self._press: tuple[float, float] | None = None  # Until it becomes a drag.
        self._pointer: tuple[float, float] | None = None

    def changed(self) -> None:
        self._version += 1
        if self._timer:
            self._timer.cancel()
        self.request_draw()

    def handle_event(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "resize":
            self.size = max(round(event["width"]), 1), max(round(event["height"]), 1)
            self._ratio = event["ratio"]
            self.changed()
        elif kind == "wheel":
            self._settings.zoom(math.exp(min(max(-event["dy"] * _ZOOM_FOR_EACH_PIXEL, -2), 2)))
            self.changed()
        elif kind == "pointer_down":
            self._press = self._pointer = event["x"], event["y"]
        elif kind == "pointer_move" and self._pointer and event["buttons"]:
            self._drag(event)
        elif kind == "pointer_up":
            press, self._press, self._pointer = self._press, None, None
            if press and event["button"] == 1:
                self._on_click(
                    (min(max(press[0], 0), self.size[0]) - 0.5, min(max(press[1], 0), self.size[1]) - 0.5)
                )
        elif kind == "close":
            self._version += 1

    def _drag(self, event: dict[str, Any]) -> None:
        assert self._pointer is not None
        place = event["x"], event["y"]
        if self._press and math.dist(self._press, place) < _CLICK_PIXELS:
            return
        right, down = ((new - old) / self.size[1] for new, old in zip(place, self._pointer, strict=True))
        self._press, self._pointer = None, place
        orbits = tuple(event["buttons"]) == (1,) and "Shift" not in event["modifiers"]
        (self._settings.orbit if orbits else self._settings.pan)(right, down)
        self.changed()

    def _pixels(self, scale: float) -> tuple[int, int]:
        return max(round(self.size[0] * self._ratio * scale), 1), max(
            round(self.size[1] * self._ratio * scale), 1
        )

    def get_frame(self) -> NDArray[np.uint8] | None:
        version, refined = self._version, self._refined
        if refined and refined[0] == version:
            self._on_rest(refined[1])
            return np.asarray(refined[1])
        try:
            layers, options = list(self._settings.layers().values()), self._settings.render_options()
            start = time.perf_counter()
            picture = paint(layers, self._pixels(self._scale), options | {"antialias": 1})
        except Exception as error:
            self._on_error(error)
            return None
        # Bounded, so that one slow frame, as when a kernel compiles, does not throw it far.
        change = min(max(math.sqrt(_FRAME_SECONDS / (time.perf_counter() - start + 1e-6)), 0.7), 1.1)
        self._scale = min(max(self._scale * change, _COARSEST), 1)
        with contextlib.suppress(RuntimeError):  # Without an event loop there is no browser either.
            arguments = version, layers, options, asyncio.get_running_loop()
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(_REST_SECONDS, self._refine, arguments)
            self._timer.start()
        return np.asarray(picture)

    def _refine(
        self, version: int, layers: list[Any], options: dict[str, Any], loop: asyncio.AbstractEventLoop
    ) -> None:
        """On its own thread, so that the next event need not wait for it."""

        def check(_: object = None) -> None:
            if version != self._version:
                raise _StaleError

        with contextlib.suppress(RuntimeError):  # The loop may have closed meanwhile.
            try:
                check()
                self._refined = version, paint(layers, self._pixels(1), options, check)
                loop.call_soon_threadsafe(self.request_draw)
            except _StaleError:
                pass
            except Exception as error:
                loop.call_soon_threadsafe(self._on_error, error)
