"""Writes frames as they come, to a movie or to numbered pictures, whole or not at all."""

from __future__ import annotations

import collections
import contextlib
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np

from .. import _files
from .._image import Image
from .extras import need

# Frames that may wait for an encoder. It bounds the memory.
_BACKLOG = 4
# Browsers slow a GIF down whose frames last under two hundredths of a second.
_FASTEST_GIF = 50

# Players take untagged video for BT.601 or BT.709 by its size, which shifts the colours.
_TO_BT709 = (
    "-vf scale=out_color_matrix=bt709:flags=accurate_rnd -pix_fmt yuv420p "
    "-colorspace bt709 -color_primaries bt709 -color_trc iec61966-2-1"
)
_H264 = f"{_TO_BT709} -c:v libx264 -preset veryfast -crf 17 -movflags +faststart"
# One palette for each frame: a palette for the whole movie would hold every frame in memory.
_GIF = "-filter_complex split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
_FFMPEG_OPTIONS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".webm": f"{_TO_BT709} -c:v libvpx-vp9 -crf 24 -b:v 0 -deadline realtime -cpu-used 6",
    ".gif": _GIF,
}
_NUMBER = re.compile(r"%(\d*)d|\{(?::(\d*)d?)?\}")


def check_format(path: Path, fps: float, transparent: bool) -> None:
    suffix = path.suffix.lower()
    if suffix != ".png" and suffix not in _FFMPEG_OPTIONS:
        raise ValueError(f"path must end in {', '.join(_FFMPEG_OPTIONS)} or .png, got {str(path)!r}")
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if transparent and suffix not in (".png", ".gif"):
        raise ValueError(f"{suffix} holds no transparency; give a background colour, or write .png or .gif")
    if suffix == ".gif" and fps > _FASTEST_GIF:
        raise ValueError(f"fps must be at most {_FASTEST_GIF} for a GIF, got {fps:g}")


def _overlap(store: Callable[[int, Image], object], pictures: Iterable[Image], threads: int) -> None:
    """Stores pictures on other threads while this one makes the next."""
    waiting: collections.deque[Future[object]] = collections.deque()
    pool = ThreadPoolExecutor(threads, "voxray-encoder")
    try:
        for number, picture in enumerate(pictures):
            waiting.append(pool.submit(store, number, picture))
            if len(waiting) > _BACKLOG:
                waiting.popleft().result()
        for job in waiting:
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _write_pictures(path: Path, pictures: Iterator[Image], count: int) -> None:
    field = _NUMBER.search(path.name)
    before, after = (
        (path.name[: field.start()], path.name[field.end() :]) if field else (f"{path.stem}_", path.suffix)
    )
    digits = int(field[1] or field[2] or 1) if field else max(4, len(str(count - 1)))

    def name(number: int) -> str:
        return f"{before}{number:0{digits}}{after}"

    is_new = not path.parent.exists()
    path.parent.mkdir(exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".voxray-", dir=path.parent) as partial:
            _overlap(lambda number, picture: picture.save(Path(partial, name(number))), pictures, _BACKLOG)
            for number in range(count):
                Path(partial, name(number)).replace(path.with_name(name(number)))
    except BaseException:
        if is_new:
            with contextlib.suppress(OSError):
                path.parent.rmdir()
        raise


def _write_video(path: Path, pictures: Iterator[Image], fps: float) -> None:
    suffix = path.suffix.lower()
    program = need("imageio_ffmpeg", "movie", f"writing {suffix}").get_ffmpeg_exe()
    with _files.replacing(path) as partial, tempfile.TemporaryFile() as log:
        first = next(pictures)
        # Video with halved colour resolution, which is all that most players take, needs even sides.
        margins = [(0, side % 2 * (suffix != ".gif")) for side in first.shape[:2]]
        height, width = (side + margin[1] for side, margin in zip(first.shape, margins, strict=False))
        rate = Fraction(fps).limit_denominator(1001)
        # imageio-ffmpeg's own writer drops the exit status, and would pass a cut-off file for a whole one.
        command = (
            f"-v error -f rawvideo -pix_fmt rgba -s {width}x{height} -r {rate} -i - {_FFMPEG_OPTIONS[suffix]}"
        )
        encoder = subprocess.Popen(
            [program, *command.split(), f"file:{partial}"], stdin=subprocess.PIPE, stdout=log, stderr=log
        )
        pipe = encoder.stdin
        assert pipe is not None

        def store(_: int, picture: Image) -> None:
            if (height, width) != picture.shape[:2]:
                picture = np.pad(picture, [*margins, (0, 0)], "edge").view(Image)
            # If ffmpeg has gone, its log says why.
            try:
                pipe.write(np.ascontiguousarray(picture).data)
            except OSError:
                finish()
                raise

        def finish() -> None:
            with contextlib.suppress(OSError):
                pipe.close()
            if encoder.wait():
                log.seek(0)
                reason = log.read().decode(errors="replace").strip().partition("\n")[0]
                raise OSError(f"cannot write {path}: ffmpeg ended with status {encoder.returncode}. {reason}")

        try:
            store(0, first)
            _overlap(store, pictures, 1)
            finish()
        finally:
            encoder.kill()
            encoder.wait()
            with contextlib.suppress(OSError):
                pipe.close()


def write(path: Path, pictures: Iterator[Image], count: int, fps: float) -> None:
    """The pictures are 8-bit RGBA of one size."""
    if path.suffix.lower() == ".png":
        _write_pictures(path, pictures, count)
    else:
        _write_video(path, pictures, fps)
