"""Smooth lines and text on a picture."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._colors import RGB

Point = tuple[float, float]
# Pillow draws lines with hard edges, so they are drawn this many times as large.
_OVERSAMPLING = 4
# Pillow's own font lacks these. The first two, which units of length need, are completed by a stroke.
_STAND_INS = str.maketrans({"\u03bc": "u", "\u00c5": "A", "\u2212": "-", "\u00d7": "x"})


class Pen:
    """Draws into 8-bit or float RGB or straight RGBA. Pixel (0, 0) covers 0 to 1 on both axes.

    `em` is the height of text. With `font`, the path of a font file, text may be in any script.
    """

    def __init__(self, pixels: NDArray[Any], em: float, font: str | None) -> None:
        from PIL import ImageFont

        self.pixels, self.em = pixels, em
        self._white = 255 if pixels.dtype == np.uint8 else 1
        self._has_own_font = font is not None
        try:
            self._font = ImageFont.truetype(font, em) if font else ImageFont.load_default(em)
        except OSError as error:
            raise ValueError(f"font must be a TrueType or OpenType file, got {font!r}: {error}") from None

    def _window(self, left: int, top: int, width: int, height: int) -> NDArray[Any]:
        return self.pixels[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]

    def contrast(self, left: float, top: float, width: float, height: float) -> RGB:
        """Black or white, whichever stands out from a box. What is transparent counts as paper."""
        box = np.nan_to_num(self._window(int(left), int(top), int(width) + 1, int(height) + 1) / self._white)
        alpha = box[..., 3] if box.shape[2] == 4 else 1
        lightness = box[..., :3] @ (0.3, 0.59, 0.11) * alpha + 1 - alpha
        return (0.0, 0.0, 0.0) if box.size and lightness.mean() > 0.55 else (1.0, 1.0, 1.0)

    def paint(self, left: int, top: int, cover: NDArray[Any], color: Any) -> None:
        """Lays a colour, or an array of them, over the picture by the shares in `cover`."""
        window = self._window(left, top, cover.shape[1], cover.shape[0])
        rows, columns = (
            slice(max(-at, 0), max(-at, 0) + n) for at, n in zip((top, left), window.shape, strict=False)
        )
        color = np.broadcast_to(color, (*cover.shape, 3))[rows, columns]
        share = cover[rows, columns, None]
        old = window / self._white
        kept = (1 - share) * (old[..., 3:] if old.shape[2] == 4 else 1)
        alpha = share + kept
        new = np.dstack([(color * share + old[..., :3] * kept) / np.maximum(alpha, 1e-9), alpha])
        new = new[..., : old.shape[2]] * self._white
        np.copyto(window, new + 0.5 if self._white == 255 else new, "unsafe", where=share > 0)

    def box(self, left: float, top: int, width: float, height: int, color: Any) -> None:
        """The ends may lie within a pixel, so that a length is exact."""
        edges = np.arange(math.floor(left), math.ceil(left + width) + 1)
        cover = np.diff(edges.clip(left, left + width))
        self.paint(int(edges[0]), top, np.tile(cover, (height, 1)), color)

    def line(self, points: Sequence[Point], width: float, color: RGB) -> None:
        from PIL import Image, ImageDraw

        corner = np.floor(np.min(points, axis=0) - width).astype(int)
        places = (np.array(points) - corner) * _OVERSAMPLING
        size = np.ceil(np.max(points, axis=0) - corner + width).astype(int) * _OVERSAMPLING
        mask = Image.new("L", tuple(size.tolist()))
        thickness = max(round(width * _OVERSAMPLING), 1)
        ImageDraw.Draw(mask).line(places.ravel().tolist(), 255, thickness, "curve")
        self.paint(corner[0], corner[1], np.asarray(mask.reduce(_OVERSAMPLING)) / 255, color)

    def _printable(self, text: str) -> str:
        return text if self._has_own_font else unicodedata.normalize("NFKC", text).translate(_STAND_INS)

    def width(self, text: str) -> float:
        return float(self._font.getlength(self._printable(text)))

    def text(self, at: Point, text: str, color: RGB, align: float) -> None:
        """One line, centred on the height of `at`, with the share `align` of its width to the left of it."""
        from PIL import Image, ImageDraw

        em, width, margin = self.em, self.width(text), math.ceil(self.em)
        left, baseline = round(at[0] - align * width), round(at[1] + 0.36 * em)
        # A faint rim keeps it legible over the subject: the opposite of a grey, or the ground's own shade.
        is_grey = max(color) - min(color) < 0.2
        rim = (1.0 - round(max(color if is_grey else self.contrast(left, baseline - em, width, em))),) * 3
        for stroke, shade, strength in ((max(round(em / 12), 1), rim, 0.6), (0, color, 1)):
            mask = Image.new("L", (math.ceil(width) + 2 * margin, 3 * margin))
            ImageDraw.Draw(mask).text(
                (margin, 2 * margin), self._printable(text), 255, self._font, "ls", stroke_width=stroke
            )
            self.paint(left - margin, baseline - 2 * margin, np.asarray(mask) / 255 * strength, shade)
        letters = "" if self._has_own_font else unicodedata.normalize("NFKC", text)
        for index, letter in enumerate(letters):
            if letter == "\u03bc":
                x = left + self.width(letters[:index]) + 0.115 * em
                self.line([(x, baseline - 0.3 * em), (x, baseline + 0.22 * em)], 0.085 * em, color)
            elif letter == "\u00c5":
                x = left + self.width(letters[:index]) + self.width("A") / 2
                ring = 0.1 * em * np.exp(1j * np.linspace(0, math.tau, 13))
                self.line([(x + z.real, baseline - 0.83 * em + z.imag) for z in ring], 0.06 * em, color)
