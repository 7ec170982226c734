"""What `progress=` means: a bar for long work, or a callback that gets the picture so far."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _checks

Progress: TypeAlias = bool | Callable[[Any], object] | None

_SECONDS_BEFORE_A_BAR = 1.5
_MOST_PREVIEWS = 32


def _in_a_kernel() -> bool:
    """Importing ipykernel is not enough: libraries do so in plain scripts too."""
    kernel = sys.modules.get("ipykernel.kernelbase")
    return kernel is not None and bool(kernel.Kernel.initialized())


def _has_an_audience() -> bool:
    return _in_a_kernel() or (sys.stderr is not None and sys.stderr.isatty())


class Reporter:
    """The core calls it between launches. `convert` turns the core's result into what the user's call
    returns.
    """

    def __init__(self, progress: Progress, convert: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        if progress is not None and not isinstance(progress, bool) and not callable(progress):
            raise TypeError(
                f"progress must be True, False, None or a function, got {_checks.describe(progress)}"
            )
        self.previews = callable(progress)
        self._progress, self._convert = progress, convert
        self._start = time.monotonic()
        self._shown = -1.0
        self._bar: Any = None
        if progress is True:
            self._open_bar()

    def _open_bar(self) -> None:
        if _in_a_kernel() and "ipywidgets" in sys.modules:
            from tqdm.notebook import tqdm
        else:
            from tqdm import tqdm  # type: ignore[assignment]

        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        self._bar = tqdm(total=1.0, desc="rendering", bar_format=layout, leave=self._progress is True)

    def __call__(self, done: float, result: NDArray[Any]) -> None:
        if callable(self._progress):
            if done >= min(self._shown + 1 / _MOST_PREVIEWS, 1):
                self._shown = done
                self._progress(self._convert(result.copy()))
            return
        is_slow = time.monotonic() - self._start > _SECONDS_BEFORE_A_BAR
        if self._bar is None and self._progress is None and is_slow and _has_an_audience():
            self._open_bar()
        if self._bar is not None:
            self._bar.update(max(done - self._bar.n, 0))

    def finish(self, result: NDArray[Any]) -> None:
        if self.previews or self._bar is not None:
            self(1.0, result)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
