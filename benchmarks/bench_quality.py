"""How often the automatic step misses the quality bar: on real scans, and on random scenes."""

import itertools
from collections.abc import Iterator

import numpy as np

import voxray as vr
from tests.random_scenes import random_scene
from tests.reference.volume import premultiplied, psnr

from .bench_frame import QUALITY_BARS
from .timing import DATA, print_table

SEEDS = range(1000, 1500)  # Weights were fitted on lower ones.
CONVERGED_STEP = 1 / 48  # The tests hold short steps to the float64 integral.


def scans() -> Iterator[tuple]:
    """Each real volume with its automatic transfer function and the presets for its kind, from two sides."""
    for path in sorted(DATA.glob("volumes/*")):
        volume = vr.load_channels(path)[0].volume
        is_ct = volume.value_range[0] < -900
        presets = ["ct-bone", "ct-lung", "ct-angio", "ct-soft-tissue"] if is_ct else ["mri", "fluorescence"]
        yield from itertools.product([volume], [None, *presets], [vr.Camera.orbit(volume), "anterior"])


def score(scene: tuple, size: int, lighting: vr.Lighting | None) -> float:
    volume, tf, camera = scene
    options = {"camera": camera, "size": size, "lighting": lighting, "background": None, "dtype": "f4"}
    automatic, converged = (
        premultiplied(vr.render(volume, tf, step=step, **options)) for step in (None, CONVERGED_STEP)
    )
    return psnr(automatic, converged) if converged[..., 3].max() > 1 / 255 else np.nan


def run(device: vr.Device) -> None:
    rows = []
    for kind, scenes, size in [("real", list(scans()), 72), ("random", list(map(random_scene, SEEDS)), 40)]:
        for name, (lighting, bar) in QUALITY_BARS.items() if scenes else ():
            scores = np.array([score(scene, size, lighting) for scene in scenes])
            spread = np.nanpercentile(scores, [0, 5, 50])
            rows.append([f"{len(scenes)} {kind}", name, bar, int((scores < bar).sum()), *spread])
    print_table("dB", ["scenes", "light", "bar", "under it", "worst", "5th percentile", "median"], rows)
