"""A frame and a maximum projection, beside the peers, with the quality bar checked."""

import functools
import os
import statistics
from collections.abc import Callable, Iterable

import numpy as np

import voxray as vr

from . import peers
from .scenes import UNTUNED, VIEWS, Scene, scenes
from .timing import median_seconds, print_table

QUALITY_BARS = {"unlit": (None, 40), "lit": (vr.Lighting(), 35)}
# Rays in each view that are held against the float64 integral. 0 leaves the check out.
QUALITY_RAYS = int(os.environ.get("VOXRAY_QUALITY_RAYS", 1500))


def frame_size(device: vr.Device) -> int:
    return 512 if device.kind == "cpu" else 1024


def milliseconds(scene: Scene, draw: Callable[[vr.Camera], object]) -> float:
    """The mean over the views of each view's median."""
    calls = [functools.partial(draw, scene.camera(view)) for view in range(VIEWS)]
    return 1e3 * statistics.mean(median_seconds(call, budget=0.15, least=1) for call in calls)


def time_peer(kind: type, scene: Scene, size: int, ours: np.ndarray, *mode: str) -> float | None:
    """None if the peer is not installed. Its picture must be of the same scene."""
    try:
        peer = kind(scene, size, *mode)
    except (ImportError, OSError) as error:
        print(f"no {kind.__name__}: {error}")
        return None
    theirs = peer.draw(scene.camera(0))[..., :3]
    likeness = np.corrcoef(theirs.ravel(), ours[..., :3].ravel())[0, 1]
    assert likeness > 0.8, f"{kind.__name__} drew something else for {scene.name}: correlation {likeness:.2f}"
    return milliseconds(scene, peer.draw)


def compare(scene: Scene, draw: Callable, size: int, kinds: list[type], *mode: str) -> list[object]:
    ours = milliseconds(scene, draw)
    theirs = [time_peer(kind, scene, size, draw(scene.camera(0)), *mode) for kind in kinds]
    fastest = min(filter(None, theirs), default=float("nan"))
    return [scene.name, ours, *(time or "-" for time in theirs), fastest / ours]


def measure(device: vr.Device, title: str, chosen: Iterable[Scene]) -> list[str]:
    """Gives the pictures that are under the quality bar."""
    size = frame_size(device)
    kinds = [peers.Vtk, peers.Ospray] if device.kind == "cpu" else [peers.Cuda]
    frames, projections, failures = [], [], []
    for scene in chosen:
        volume, tf = scene.volume(), scene.tf

        def draw(camera, volume=volume, tf=tf, lighting=scene.lighting, mode="composite"):
            return vr.render(volume, tf, camera=camera, size=size, lighting=lighting, mode=mode)

        frames.append(compare(scene, draw, size, kinds))
        projections.append(compare(scene, functools.partial(draw, mode="max"), size, kinds[:1], "max"))
        for name, (lighting, bar) in QUALITY_BARS.items():
            score = scene.quality(volume, size, lighting, QUALITY_RAYS) if QUALITY_RAYS else None
            frames[-1].append(score or "-")
            failures += [f"{scene.name} {name}: {score:.1f} dB"] if score and score < bar else []

    names = [kind.__name__ for kind in kinds]
    print_table(
        f"{title}: a frame of {size}x{size}, ms",
        ["scene", "voxray", *names, "ratio", "dB unlit", "dB lit"],
        frames,
    )
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log([row[-3] for row in frames]))):.1f}")
    print_table('mode="max", ms', ["scene", "voxray", names[0], "ratio"], projections)
    return failures


def run(device: vr.Device) -> None:
    failures = measure(device, "Scenes", scenes())
    if "VOXRAY_SCENES" not in os.environ:
        failures += measure(device, "Untuned scenes", scenes(*UNTUNED))
    assert not failures, f"under the quality bar: {', '.join(failures)}"
