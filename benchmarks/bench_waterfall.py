"""A 3x3 waterfall beside parallel Numba, each strategy on its own, and the light sweeps."""

import timeit
from functools import partial

import numba
import numpy as np

import voxray as vr
from voxray import _core

from .timing import kernel_seconds, median_seconds, print_table

SHAPES = [(4096, 64, 64), (1024, 256, 256), (128, 1024, 1024)]
WEIGHTS = np.array([[1, 2, 1], [2, 4, 3], [0.5, 1.5, 1]], np.float32) / 17
STRATEGIES = {"a launch a layer": 1, "ghost zones": 3, "exchange": 4}


@numba.njit(inline="always")
def _checked_cell(source, w, out, k, y, x):
    total = source[k, y, x]
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if 0 <= y - dy < out.shape[1] and 0 <= x - dx < out.shape[2]:
                total += out[k - 1, y - dy, x - dx] * w[1 + dy, 1 + dx]
    out[k, y, x] = total


@numba.njit(parallel=True, fastmath=True)
def _numba_fill(source, w, out):
    """Rows in parallel, with an inner loop free of branches so that it is vectorised."""
    layers, height, width = source.shape
    out[0] = source[0]
    for k in range(1, layers):
        for row in numba.prange(height):
            y = np.int64(row)
            if y == 0 or y == height - 1:
                for x in range(width):
                    _checked_cell(source, w, out, k, y, x)
                continue
            a, b, c, own, to = out[k - 1, y + 1], out[k - 1, y], out[k - 1, y - 1], source[k, y], out[k, y]
            w00, w01, w02, w10, w11, w12 = w[0, 0], w[0, 1], w[0, 2], w[1, 0], w[1, 1], w[1, 2]
            w20, w21, w22 = w[2, 0], w[2, 1], w[2, 2]
            for x in range(width - 2):
                to[x + 1] = (
                    own[x + 1]
                    + (a[x + 2] * w00 + a[x + 1] * w01 + a[x] * w02)
                    + (b[x + 2] * w10 + b[x + 1] * w11 + b[x] * w12)
                    + (c[x + 2] * w20 + c[x + 1] * w21 + c[x] * w22)
                )
            _checked_cell(source, w, out, k, y, 0)
            _checked_cell(source, w, out, k, y, width - 1)


def numba_waterfall(source: np.ndarray) -> np.ndarray:
    out = np.empty_like(source)
    _numba_fill(source, WEIGHTS, out)
    return out


def check(out: np.ndarray, expected: np.ndarray) -> None:
    every = len(out) // 16 + 1
    np.testing.assert_allclose(out[::-every], expected[::-every], rtol=1e-5)


def copy_seconds(device: vr.Device, source: np.ndarray) -> float:
    """A kernel that only copies as many bytes."""
    program = vr.Program(
        "__kernel void copy(__global const float4 *from, __global float4 *to)"
        "{ to[get_global_id(0)] = from[get_global_id(0)]; }",
        device=device,
    )
    buffers = [vr.Buffer(source.reshape(-1, 4), "float4", device=device) for _ in range(2)]

    def twenty_copies() -> None:
        for _ in range(20):
            program.copy(*buffers, size=source.size // 4)
        _core.finish_device(device._index)

    return median_seconds(twenty_copies, budget=0.05) / 20


def strategy_row(device: vr.Device, source: np.ndarray, expected: np.ndarray) -> list[object]:
    calls = []
    for strategy in STRATEGIES.values():
        plan = (strategy, 0, 0, 0, 0, 0)
        calls.append(
            partial(_core.waterfall, device._index, source, None, WEIGHTS, None, 1, 0, 0, False, False, plan)
        )
        check(calls[-1](), expected)
    times = [1e3 * kernel_seconds(device, call, runs=3) for call in calls]
    share = 1e5 * copy_seconds(device, source) / times[-1]
    if len(source) < 1000:
        return [*times, "", share]
    # Timing a launch slows it. Where that adds up to more than the transfers vary, compare whole calls.
    baseline, best = (1e3 * min(timeit.repeat(calls[i], number=1, repeat=9)) for i in (0, -1))
    return [*times, 1 + (baseline - best) / times[-1], share]


def light_rows(device: vr.Device) -> list[list[object]]:
    extinction = np.full((256, 256, 256), 0.004, np.float32)
    arguments = device._index, extinction, np.eye(3)
    calls = {
        "one beam along z": partial(_core.light_sweep, *arguments, (0.3, 0.2, 1), 0.2),
        "one beam along x": partial(_core.light_sweep, *arguments, (1, 0.2, 0.3), 0.2),
        "softness 1": partial(_core.light_sweep, *arguments, (0.3, 0.2, 1), 1),
        "occlusion": partial(_core.light_occlusion, *arguments),
    }
    for call in calls.values():
        assert 0.5 < call()[128, 128, 128] < 0.6  # exp(-0.004 * a path of 128 to 173 cells)
    return [[name, 1e3 * kernel_seconds(device, call, runs=3)] for name, call in calls.items()]


def run(device: vr.Device) -> None:
    calls, kernels = [], []
    for shape in SHAPES:
        name = "x".join(map(str, shape))
        source = np.random.default_rng(0).random(shape, np.float32)
        expected = numba_waterfall(source)
        call = partial(vr.waterfall, source, WEIGHTS, device=device)
        check(call(), expected)
        ours, theirs = (
            median_seconds(call, budget=0.3),
            median_seconds(partial(numba_waterfall, source), budget=0.3),
        )
        calls.append([name, 1e3 * ours, 1e3 * theirs, theirs / ours])
        if "NVIDIA" in device.vendor:
            kernels.append([name, *strategy_row(device, source, expected)])
    print_table("Waterfall, 3x3, ms a call", ["grid", "voxray", "parallel Numba", "ratio"], calls)
    if kernels:
        print_table(
            "Waterfall, kernel ms", ["grid", *STRATEGIES, "gain, untimed", "% of copy bandwidth"], kernels
        )
    print_table("Light through 256^3 cells", ["job", "kernel ms"], light_rows(device))
