"""`make limits`: the cost of each job at its usual size and at ten times that, and how soon Ctrl-C stops it.

Each job runs in a process of its own. Times are CPU seconds, so the device must be a CPU.
"""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import tour

import voxray as vr

MOST_GROWTH = 20  # For ten times the job. Caches no longer hold the larger one, which may double its cost.
CTRL_C_SECONDS = 0.3
FOG = vr.TransferFunction((1, 1, 1), [(0, 1e-4), (255, 1e-3)])


def cube(voxels, dtype=np.uint8):
    side = round(voxels ** (1 / 3))
    z, y, x = np.ogrid[:side, :side, :side]
    return (z.astype(np.uint8) + y.astype(np.uint8) + x.astype(np.uint8)).astype(dtype, copy=False)


def points(count):
    return np.random.default_rng(0).random((count, 3), np.float32)


def soup(count):
    corners = np.repeat(points(count), 3, axis=0) + points(3 * count)[::-1] * count ** (-1 / 3)
    return corners, np.arange(3 * count, dtype=np.int32).reshape(-1, 3)


# For a factor on the job's size: the function, and its arguments.
JOBS = {
    "pixels, 512^2": lambda k: (lambda v: vr.render(v, FOG, size=round(512 * k**0.5)), cube(1e6)),
    "voxels, 256^3": lambda k: (lambda v: vr.render(v, FOG, size=256), cube(256**3 * k)),
    "samples, step 0.5": lambda k: (lambda v: vr.render(v, FOG, size=256, step=0.5 / k), cube(1e6)),
    "mesh faces, 10^5": lambda k: (vr.Mesh, *soup(10**5 * k)),
    "mesh rays, 10^6": lambda k: (vr.Mesh(*soup(1000)).cast, points(10**6 * k), (1, 1, 1)),
    "waterfall cells, 10^7": lambda k: (vr.waterfall, cube(1e7 * k, np.float32), np.full((3, 3), 0.1)),
    "flood cells, 2 x 10^6": lambda k: (vr.flood, cube(2e6 * k)),
    "walk steps, 10^7": lambda k: (vr.Particles(points(10**5)).walk, 100 * k),
    "vertices, 10^6": lambda k: (vr.transform_vertices, points(10**6 * k), tour.PLACES[1]),
}
ENDLESS = {
    "render": lambda k: vr.render(cube(1e6), FOG, size=64 * k, step=0.01, progress=False),
    "project": lambda k: vr.project(cube(8e6), "sum", size=128 * k, interpolation="cubic", progress=False),
    "walk": lambda k: vr.Particles(points(10**5)).walk(k**5),
    "waterfall": lambda k: vr.waterfall(np.ones((8 * k, 256, 256), np.float32), np.full((65, 65), 2e-4)),
}


def status_bytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def cost(name, factor):
    function, *arguments = JOBS[name](factor)
    function(*arguments)
    vr._core.trim_device(vr.devices()[0]._index)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    resident, seconds = status_bytes("VmRSS"), []
    for _ in range(2):
        start = time.process_time()
        function(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), (status_bytes("VmHWM") - resident) / 2**20


def seconds_to_stop(name):
    ENDLESS[name](1)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    try:
        ENDLESS[name](64)
    except KeyboardInterrupt:
        return time.monotonic() - start - 0.5
    raise AssertionError(f"{name} ended before it was interrupted")


def in_child(function, *arguments):
    command = [sys.executable, __file__, json.dumps([function.__name__, *arguments])]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300).stdout)


def main():
    failed = []
    print("| job | CPU seconds | at 10x | MiB | at 10x |\n| --- | --- | --- | --- | --- |")
    for name in JOBS:
        (seconds, memory), (more_seconds, more_memory) = (in_child(cost, name, k) for k in (1, 10))
        print(
            f"| {name} | {seconds:.3f} | {more_seconds:.3f} | {memory:.0f} | {more_memory:.0f} |", flush=True
        )
        if more_seconds > MOST_GROWTH * seconds or more_memory > MOST_GROWTH * max(memory, 8):
            failed.append(name)
    for name in ENDLESS:
        delay = in_child(seconds_to_stop, name)
        print(f"Ctrl-C stops {name} in {delay:.3f} s", flush=True)
        if delay > CTRL_C_SECONDS:
            failed.append(name)
    sys.exit(f"too costly: {failed}" if failed else 0)


if __name__ == "__main__":
    if sys.argv[1:]:
        called, *given = json.loads(sys.argv[1])
        print(json.dumps(globals()[called](*given)))
    else:
        main()
