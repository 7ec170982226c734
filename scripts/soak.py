"""`make soak`: 10,000 mixed calls must leave host memory, device memory and reference counts flat."""

import contextlib
import gc
import os
import random
import sys
from pathlib import Path

import numpy as np
import tour

import voxray as vr
from voxray import _core, _devices

CALLS, WARM_UP, ALLOWED_GROWTH = 10_000, 1_000, 5 * 2**20
WATCHED = (tour.BYTES, tour.POINTS, tour.TF, _core, _core.Handle, vr.Volume, np.dtype("f4"), np.dtype("u1"))


def refused():
    with contextlib.suppress(ValueError):
        vr.Mesh(tour.CORNERS, tour.FACES + 9)
    with contextlib.suppress(ZeroDivisionError):
        vr.render(tour.BYTES, tour.TF, size=150, progress=lambda picture: 1 / 0)


def measure(device):
    gc.collect()
    sys._clear_type_cache()  # It slowly fills with up to 4,096 names of attributes that C code has looked up.
    _core.trim_device(device._index)
    return {
        "resident bytes": int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"),
        "device bytes": _core.device_memory(device._index)[0],
        "Python blocks": sys.getallocatedblocks(),
        "references": [sys.getrefcount(item) for item in WATCHED],
    }


def main():
    device, choose = _devices.one_device(None), random.Random(0).choices
    calls = [refused, *tour.CALLS.values()]
    # These compile or sweep a grid each time, and would take nearly all of the run.
    weights = [0.1 if call in (tour.own_kernel, tour.render_shadows) else 1 for call in calls]
    for call in calls + choose(calls, weights, k=WARM_UP):
        call()
    before = measure(device)
    for call in choose(calls, weights, k=CALLS):
        call()
    after = measure(device)
    for name in before:
        print(f"{name}: {before[name]} -> {after[name]}")
    assert after["resident bytes"] - before["resident bytes"] < ALLOWED_GROWTH
    assert after["Python blocks"] - before["Python blocks"] < CALLS // 20
    assert (after["device bytes"], after["references"]) == (before["device bytes"], before["references"])


if __name__ == "__main__":
    main()
