"""Scenes of several layers, and isosurfaces, beside the single frames that they are made of."""

import functools
from collections.abc import Callable

import numpy as np

import voxray as vr

from .bench_frame import frame_size
from .scenes import scenes
from .timing import DATA, print_table, seconds_in_turn


def run(device: vr.Device) -> None:
    def frame(scene: object, **options: object) -> Callable[[], object]:
        assert vr.render(scene, size=64, **options)[..., :3].any()
        return functools.partial(vr.render, scene, size=frame_size(device), **options)

    rows = []

    def compare(
        name: str, whole: Callable[[], object], parts: list[Callable[[], object]], goal: float = 1
    ) -> None:
        together, *apart = seconds_in_turn([whole, *parts], rounds=5)
        rows.append([name, 1e3 * together, 1e3 * sum(apart), together / sum(apart), goal])

    cells = [np.asarray(channel) for channel in vr.datasets.cells(256)]
    arrays = [np.roll(cells[i % 2], 13 * (i // 2), axis=(1, 2)) for i in range(8)]
    channels = []
    for data, color in zip(arrays, np.random.default_rng(0).random((8, 3)), strict=True):
        tf = vr.TransferFunction(color, [(60, 0), (200, 0.03)])
        channels.append(vr.Layer(vr.Volume(data, spacing=(2, 1, 1)), tf))
    for name, options in {"unlit": {"lighting": None}, "lit": {}, "max": {"mode": "max"}}.items():
        singles = [frame(channel, **options) for channel in channels]
        for count in (2, 3, 8):
            compare(f"{count} channels, {name}", frame(channels[:count], **options), singles[:count])

    pairs = {"phantom": (vr.datasets.head(256), vr.datasets.head_labels(256, opacity={1: 0, 2: 0}))}
    if (DATA / "volumes/example_seg.nii.gz").exists():
        pairs["real"] = (
            vr.load(DATA / "volumes/example_ct_sm.nii.gz"),
            vr.load_labels(DATA / "volumes/example_seg.nii.gz"),
        )
    for name, (ct, labels) in pairs.items():
        compare(f"{name} CT with labels, against the CT", frame([ct, labels]), [frame(ct)], 2)

    for scene, isovalue in zip(scenes("brain_solid", "ct_steep"), (65, 200), strict=False):
        layer, camera = vr.Layer(scene.volume(), scene.tf), scene.camera(0)
        iso = frame(layer, camera=camera, mode="iso", isovalue=isovalue)
        compare(f"{scene.name} iso, against composite", iso, [frame(layer, camera=camera)])
    print_table("Layers, ms", ["scene", "together", "apart", "ratio", "goal"], rows)
