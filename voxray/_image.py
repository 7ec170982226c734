"""`Image`: the array that `render` returns."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _files

if TYPE_CHECKING:
    import PIL.Image

_FORMATS_WITHOUT_ALPHA = {"JPEG", "PPM", "PDF", "EPS", "PCX"}


class Image(np.ndarray[Any, Any]):
    """An ordinary RGBA array that shows as a picture in Jupyter and can save itself."""

    # What `annotate` needs to know of how it was made. Slices and copies do not keep it.
    _origin: Any = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        plain = array.view(np.ndarray)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return as_image, (np.asarray(self), self._origin)

    def _is_picture(self) -> bool:
        has_channels = self.ndim == 2 or (self.ndim == 3 and self.shape[2] in (3, 4))
        return has_channels and self.size > 0 and (self.dtype == np.uint8 or self.dtype.kind == "f")

    def to_pillow(self) -> PIL.Image.Image:
        """As 8 bits for each channel."""
        import PIL.Image

        if not self._is_picture():
            raise ValueError(f"an array of {self.dtype} with shape {self.shape} is not a picture")
        pixels = np.asarray(self)
        if pixels.dtype != np.uint8:
            pixels = (np.nan_to_num(pixels).clip(0, 1) * 255 + 0.5).astype(np.uint8)
        return PIL.Image.fromarray(np.ascontiguousarray(pixels))

    def save(self, path: _files.PathLike) -> None:
        """Writes PNG, JPEG, TIFF or any other format that Pillow knows by the suffix."""
        import PIL.Image

        target = _files.as_path("path", path)
        suffix = target.suffix.lower()
        kind = "PNG" if suffix == ".png" else PIL.Image.registered_extensions().get(suffix)
        if kind is None or (kind != "PNG" and kind not in PIL.Image.SAVE):
            raise ValueError(
                f"path must end in a picture format's suffix such as .png or .jpg, got {str(path)!r}"
            )
        picture = self.to_pillow()
        if kind in _FORMATS_WITHOUT_ALPHA and picture.mode == "RGBA":
            white = PIL.Image.new("RGBA", picture.size, "white")
            picture = PIL.Image.alpha_composite(white, picture).convert("RGB")
        with _files.replacing(target) as partial:
            picture.save(partial, kind, compress_level=3, **({"quality": 92} if kind == "JPEG" else {}))

    def _repr_png_(self) -> bytes | None:
        if self.ndim != 3 or not self._is_picture():
            return None
        stream = io.BytesIO()
        self.to_pillow().save(stream, "PNG", compress_level=1)
        return stream.getvalue()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Keeps a notebook from storing the numbers beside the picture."""
        is_picture = self.ndim == 3 and self._is_picture()
        printer.text(
            f"<Image {self.shape[1]}x{self.shape[0]} {self.dtype}>" if is_picture else repr(np.asarray(self))
        )


def as_image(pixels: np.ndarray[Any, Any], origin: Any) -> Image:
    image = pixels.view(Image)
    image._origin = origin
    return image
