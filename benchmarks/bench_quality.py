"""How often the automatic step misses the quality bar on random scenes that no weight was fitted to."""

import numpy as np

import voxray as vr
from tests.random_scenes import random_scene
from tests.reference.volume import premultiplied, psnr

from .bench_frame import QUALITY_BARS
from .timing import print_table

SEEDS = range(1000, 1500)  # Weights were fitted on lower ones.
CONVERGED_STEP = 1 / 48  # The tests hold short steps to the float64 integral.


def score(seed: int, lighting: vr.Lighting | None) -> float:
    volume, tf, camera = random_scene(seed)
    automatic, converged = (
        premultiplied(
            vr.render(
                volume, tf, camera=camera, size=40, lighting=lighting, step=step, background=None, dtype="f4"
            )
        )
        for step in (None, CONVERGED_STEP)
    )
    return psnr(automatic, converged) if converged[..., 3].max() > 1 / 255 else np.nan


def run(device: vr.Device) -> None:
    rows = []
    for name, (lighting, bar) in QUALITY_BARS.items():
        scores = np.array([score(seed, lighting) for seed in SEEDS])
        rows.append([name, bar, int((scores < bar).sum()), *np.nanpercentile(scores, [0, 5, 50])])
    print_table(
        f"{len(SEEDS)} random scenes, dB",
        ["light", "bar", "under it", "worst", "5th percentile", "median"],
        rows,
    )
