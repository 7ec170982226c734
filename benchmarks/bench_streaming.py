"""Streaming in an eighth of the volume's size, beside the resident frame plus one read of its bricks."""

import numpy as np

import voxray as vr
from voxray import _core

from .bench_frame import frame_size
from .scenes import Scene, scenes
from .timing import median_seconds, print_table


def measure(scene: Scene, device: vr.Device) -> list[object]:
    resident, streamed = scene.volume(), scene.volume(memory=scene.data.nbytes // 8)
    options = {"camera": scene.camera(1), "size": frame_size(device), "lighting": scene.lighting}
    tf = scene.tf
    difference = np.abs(
        vr.render(streamed, tf, **options).astype(int) - vr.render(resident, tf, **options)
    ).max()
    assert difference <= 1, f"{scene.name}: streamed and resident pictures differ by {difference} levels"
    whole, in_bricks = (median_seconds(lambda v=v: vr.render(v, tf, **options)) for v in (resident, streamed))

    source, boxes = streamed._contents.source, []
    read = source.read
    source.read = lambda *box: boxes.append(box) or read(*box)
    vr.render(streamed, tf, **options)

    def read_bricks() -> None:
        """Onto the device, as volumes of their own with nothing derived from them."""
        for box in boxes:
            vr.Volume(read(*box))
        _core.finish_device(device._index)

    reading = median_seconds(read_bricks)
    bricks = f"{len(boxes)} of {_core.count_bricks(streamed._contents.handle)[0]}"
    return [scene.name, 1e3 * in_bricks, 1e3 * whole, 1e3 * reading, bricks, in_bricks / (whole + reading)]


def run(device: vr.Device) -> None:
    rows = [measure(scene, device) for scene in scenes("brain_solid", "brain_fog", "waves", "ct_512")]
    print_table("Streamed, ms", ["scene", "streamed", "resident", "reading", "bricks read", "ratio"], rows)
