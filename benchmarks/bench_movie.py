"""What a movie costs beyond rendering its frames, beside rendering first and then imageio's writer."""

import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import voxray as vr

from .timing import print_table

FRAMES = 40


def _milliseconds_a_frame(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1e3 * (time.perf_counter() - start) / FRAMES


def run(device: vr.Device) -> None:
    if not find_spec("imageio") or not find_spec("imageio_ffmpeg"):
        print("\nThe movie benchmark needs imageio and imageio-ffmpeg.")
        return
    import imageio.v2 as imageio

    head = vr.datasets.head(160, device=device)
    cameras = [vr.Camera.orbit(head, 360 * number / FRAMES, zoom=1.4) for number in range(FRAMES)]

    def frames() -> list[vr.Image]:
        return [vr.render(head, camera=camera) for camera in cameras]

    def by_hand(path: Path) -> None:
        if path.suffix != ".png":
            return imageio.mimwrite(path, [frame[..., :3] for frame in frames()])
        for number, frame in enumerate(frames()):
            imageio.imwrite(str(path) % number, frame)

    frames()  # Compiles whatever any of the views needs.
    alone, rows = _milliseconds_a_frame(frames), []
    for name in ("a.mp4", "a.gif", "%03d.png"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            ours = _milliseconds_a_frame(
                lambda path=path: vr.animate(path, head, cameras=cameras, progress=False)
            )
            count = len(list(path.parent.iterdir())) if path.suffix == ".png" else len(imageio.mimread(path))
            assert count == FRAMES
            rows.append([path.suffix, alone, ours, _milliseconds_a_frame(lambda path=path: by_hand(path))])
    header = ["format", "render alone", "animate", "render, then imageio"]
    print_table(f"Movies of {FRAMES} frames, 512 x 512, ms a frame", header, rows)
