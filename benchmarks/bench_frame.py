"""A frame and a maximum projection, beside the peers, with the quality bar checked."""

import functools
import os
from collections.abc import Callable, Iterable

import numpy as np

import voxray as vr

from . import peers
from .scenes import UNTUNED, VIEWS, Scene, scenes
from .timing import print_table, seconds_in_turn

QUALITY_BARS = {"unlit": (None, 40), "lit": (vr.Lighting(), 35)}
# Rays in each view that are held against the float64 integral. 0 leaves the check out.
QUALITY_RAYS = int(os.environ.get("VOXRAY_QUALITY_RAYS", 1500))


def frame_size(device: vr.Device) -> int:
    return 512 if device.kind == "cpu" else 1024


def milliseconds(scene: Scene, draws: list[Callable[[vr.Camera], object]]) -> list[float]:
    """For each, the mean over the views of each view's median."""
    calls = [functools.partial(draw, scene.camera(view)) for view in range(VIEWS) for draw in draws]
    return (1e3 * np.reshape(seconds_in_turn(calls), (VIEWS, -1)).mean(axis=0)).tolist()


def start_peer(kind: type, scene: Scene, size: int, draw: Callable, *mode: str) -> Callable | None:
    """None if the peer is not installed. Its picture must be of the same scene."""
    try:
        peer = kind(scene, size, *mode)
    except (ImportError, OSError) as error:
        print(f"no {kind.__name__}: {error}")
        return None
    camera = scene.camera(0)
    ours = draw(camera, lighting=None) if kind is peers.Ospray else draw(camera)
    likeness = np.corrcoef(peer.draw(camera)[..., :3].ravel(), ours[..., :3].ravel())[0, 1]
    assert likeness > 0.8, f"{kind.__name__} drew something else for {scene.name}: correlation {likeness:.2f}"
    return peer.draw


def compare(scene: Scene, draw: Callable, size: int, kinds: list[type], *mode: str) -> list[object]:
    draws = [draw, *(start_peer(kind, scene, size, draw, *mode) for kind in kinds)]
    present = list(filter(None, draws))
    times = dict(zip(present, milliseconds(scene, present), strict=True))
    fastest = min((times[peer] for peer in present[1:]), default=float("nan"))
    return [scene.name, *(times.get(each, "-") for each in draws), fastest / times[draw]]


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
