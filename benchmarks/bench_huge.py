"""Volumes of 8 GiB and more than 2^32 voxels. Needs 9 GiB of temporary disk."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

import voxray as vr

from .timing import print_table

SHAPE = (1640, 1632, 1632)
BUDGET = 10**9


def expected_and_written(path: Path) -> np.ndarray:
    """Writes a sum of three profiles, one along each axis, and gives its maximum along z."""
    z, y, x = (
        np.round(10_000 + 9_000 * np.sin(np.arange(n) / (37 + i))).astype(np.uint16)
        for i, n in enumerate(SHAPE)
    )
    z[-1] = 25_000  # The maximum is in the last slice, past 2^32 voxels.
    plane = y[:, None] + x
    with path.open("wb") as file:
        for height in z:
            (plane + height).tofile(file)
    return plane + z.max()


def anonymous_bytes() -> int:
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def run(device: vr.Device) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "huge.raw")
        expected = expected_and_written(path)
        data = np.memmap(path, np.uint16, "r", shape=SHAPE)
        tf = vr.TransferFunction("magma", [(40_000, 0), (55_000, 0.05)], range=(30_000, 60_000))
        pictures = []
        for memory in [BUDGET, None] if device.kind == "gpu" else [BUDGET]:
            peaks: list[int] = []
            start = time.perf_counter()
            volume = vr.Volume(data, memory=memory)
            pictures.append(
                vr.render(volume, tf, progress=lambda _, peaks=peaks: peaks.append(anonymous_bytes()))
            )
            first = time.perf_counter()
            vr.render(volume, tf)
            second = time.perf_counter()
            top = vr.project(volume, "max", camera="superior", size=SHAPE[1:])[::-1]
            assert np.array_equal(top, expected), "the maximum projection is wrong"
            rows.append(
                [
                    "streamed" if volume.streamed else "resident",
                    first - start,
                    second - first,
                    max(peaks) / 1e9,
                ]
            )
        assert pictures[0][..., :3].any() and np.abs(pictures[0].astype(int) - pictures[-1]).max() <= 1
    title = f"{np.prod(SHAPE) / 2**32:.2f} x 2^32 voxels of 16 bits, under {BUDGET / 1e9} GB"
    print_table(title, ["held", "first picture, s", "next, s", "anonymous memory, GB"], rows)
