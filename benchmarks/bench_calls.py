"""Every public call on tiny, usual and huge inputs, beside a peer and a floor.

VOXRAY_CALLS is a regular expression that chooses rows by size and name, as in "tiny Mesh|usual flood". A
floor is one awaited launch, plus the job's bytes over measured bandwidths and its arithmetic over the
measured rate. A first call includes building the kernels that no earlier row needed.
"""

import contextlib
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import voxray as vr
from voxray import _core

from .call_inputs import SIZES, Inputs
from .call_rows import ROWS, Call, Job
from .timing import median_seconds, print_table

# Errors, results and descriptions, which do no work of their own.
PASSIVE = {
    "BuildError",
    "DeviceError",
    "Error",
    "ClosestPoints",
    "Crossings",
    "Hits",
    "Pick",
    "Device",
    "LocalMemory",
}
# Sizes that would take seconds and tell nothing new: the time is fixed, or is another library's.
LEFT_OUT = (
    "tiny command: (render|movie)|usual (command: (devices|info)|load_mesh, obj)|"
    "huge (command|load_mesh|devices|rejected|Program|struct|Lighting|animate|view|datasets|Image)"
)
RATE_KERNELS = """
__kernel void copy(__global const float4 *from, __global float4 *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}
__kernel void spin(__global float16 *x)
{
    float16 a = x[get_global_id(0)], b = a + 1, c = a + 2, d = a + 3;
    for (int i = 0; i < 256; i++)
        a = a * 0.5f + 1, b = b * 0.5f + 1, c = c * 0.5f + 1, d = d * 0.5f + 1;
    x[get_global_id(0)] = a + b + c + d;
}
"""


class Rates(NamedTuple):
    launch: float  # Seconds.
    host: float  # Bytes read or written in a second.
    device: float
    operations: float

    def floor(self, job: Job) -> float:
        return (
            self.launch + job.host / self.host + job.device / self.device + job.operations / self.operations
        )


def uncovered() -> set[str]:
    return set(vr.__all__) - PASSIVE - {re.split(r"\W", name)[0] for name in ROWS}


def measure_rates(device: vr.Device) -> Rates:
    program, arrays = vr.Program(RATE_KERNELS), [np.ones((2**23, 4), np.float32) for _ in range(2)]
    buffers = [vr.Buffer(array) for array in arrays]
    lanes = vr.Buffer(np.ones((4096 * device.compute_units, 16), np.float32))

    def seconds(kernel: vr.Kernel, *arguments: Any, **options: Any) -> float:
        return median_seconds(lambda: (kernel(*arguments, **options), lanes.wait()), budget=0.03)

    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        parts = [np.array_split(array, threads) for array in arrays]
        host = median_seconds(lambda: list(pool.map(np.copyto, *parts)), budget=0.03)
    moved, spun = 2 * arrays[0].nbytes, len(lanes) * 16 * 256 * 8
    launch = seconds(program.copy, *buffers, size=1)
    return Rates(
        launch, moved / host, moved / seconds(program.copy, *buffers), spun / seconds(program.spin, lanes)
    )


def first_and_warm(call: Call, device: vr.Device) -> tuple[Any, float, float]:
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < (0.2 if len(times) < 4 else 0.02):
        result = None  # Its memory goes back to the pool first, as in a loop that keeps no results.
        start = time.perf_counter()
        result = call()
        _core.finish_device(device._index)
        times.append(time.perf_counter() - start)
    return result, times[0], statistics.median(times[1:])


def row(name: str, inputs: Inputs, rates: Rates, device: vr.Device) -> list[object]:
    try:
        with contextlib.redirect_stdout(None):  # The viewer displays itself.
            job = ROWS[name](inputs)
            result, first, warm = first_and_warm(job.call, device)
    except ImportError as error:
        return [name, *"-----", f"skipped: {error}", "-"]
    if isinstance(result, np.ndarray):
        shown = result[..., :3] if isinstance(result, vr.Image) else result
        assert np.any(shown[np.isfinite(shown)]), f"{name} gave nothing"
    peer: list[object] = ["-"] * 3
    if job.peer:
        expected, _, theirs = first_and_warm(job.peer[1], device)
        assert not job.agrees or np.allclose(result, expected, atol=1e-5), (
            f"{name} differs from {job.peer[0]}"
        )
        peer = [1e3 * theirs, job.peer[0], theirs / warm]
    return [name, 1e3 * first, 1e3 * warm, 1e3 * rates.floor(job), warm / rates.floor(job), *peer]


def run(device: vr.Device) -> None:
    assert not uncovered(), f"no row times {sorted(uncovered())}"
    chosen = re.compile(f"(?!{LEFT_OUT}).*({os.environ.get('VOXRAY_CALLS', '')})")
    rates = measure_rates(device)
    print_table(
        "Floors",
        ["an awaited launch, us", "host, GB/s", "device, GB/s", "arithmetic, G/s"],
        [[1e6 * rates.launch, *(rate / 1e9 for rate in rates[1:])]],
    )
    header = ["call", "first", "warm", "floor", "times the floor", "peer", "which", "its time over ours"]
    for size in SIZES:
        if names := [name for name in ROWS if chosen.match(f"{size} {name}")]:
            with tempfile.TemporaryDirectory() as folder:
                inputs = Inputs(size, Path(folder))
                print_table(
                    f"{size.title()} inputs, ms", header, (row(n, inputs, rates, device) for n in names)
                )
