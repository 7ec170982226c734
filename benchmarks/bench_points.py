"""Spherical moves, walks and the vertex pipeline, beside parallel Numba and a plain copy."""

import numba
import numpy as np

import voxray as vr

from .timing import kernel_seconds, median_seconds, print_table

COUNT = 10**7
COPY = """
__kernel void copy(__global const float4 *from, __global float4 *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}
"""


@numba.njit(parallel=True, fastmath=True, cache=True)
def numba_move(positions, steps, out):
    for i in numba.prange(len(steps)):
        phi, theta, r = steps[i, 0], steps[i, 1], steps[i, 2]
        across = r * np.sin(theta)
        out[i, 0] = positions[i, 0] + across * np.cos(phi)
        out[i, 1] = positions[i, 1] + across * np.sin(phi)
        out[i, 2] = positions[i, 2] + r * np.cos(theta)


@numba.njit(parallel=True, fastmath=True, cache=True)
def numba_transform(vertices, m, out):
    for i in numba.prange(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        w = m[3, 0] * x + m[3, 1] * y + m[3, 2] * z + m[3, 3]
        scale = np.float32(1) / w
        for row in range(3):
            out[i, row] = (m[row, 0] * x + m[row, 1] * y + m[row, 2] * z + m[row, 3]) * scale
        out[i, 3] = w


@numba.njit(parallel=True, cache=True)
def numba_copy(source, out):
    for i in numba.prange(len(source)):
        out[i] = source[i]


def milliseconds(call):
    return 1e3 * median_seconds(call, budget=0.25)


def copy_bandwidth(device):
    """Bytes read and written in a second, by a kernel that copies 140 MB on the device."""
    values = np.ones((COUNT * 28 // 32, 4), np.float32)
    source, target = (
        vr.Buffer(values, "float4", device=device),
        vr.Buffer(0 * values, "float4", device=device),
    )
    copy, repeats = vr.Program(COPY, device=device).copy, 2 if device.kind == "cpu" else 100

    def copies():
        for _ in range(repeats):
            copy(source, target)
        target.wait()

    seconds = median_seconds(copies, budget=0.1) / repeats
    assert np.asarray(target).all()
    return 2 * values.nbytes / seconds


def run(device):
    rng = np.random.default_rng(0)
    points = rng.random((COUNT, 3), np.float32)
    steps = rng.random((COUNT, 3), np.float32) * np.float32([2 * np.pi, np.pi, 1])
    matrix = np.array([[2, 0, 0.1, -1], [0.2, 2, 0, -1], [0, 0, -1.2, 3], [0, 0.1, -1, 5]])
    moved, clipped = np.empty_like(points), np.empty((COUNT, 4), np.float32)
    bandwidth = copy_bandwidth(device)

    def row(name, call, peer, expected, row_bytes):
        peer_ms = milliseconds(peer)
        np.testing.assert_allclose(call()[::97], expected[::97], atol=3e-6)
        ms, kernel = milliseconds(call), kernel_seconds(device, call)
        return [
            name,
            ms,
            peer_ms,
            peer_ms / ms,
            1e3 * kernel,
            f"{COUNT * row_bytes / kernel / bandwidth:.0%}",
        ]

    wide_points, wide_steps, narrow_matrix = points.astype(float), steps.astype(float), np.float32(matrix)
    rows = [
        row(f"{job}, {p.dtype}", *calls)
        for p, s, m in ((points, steps, narrow_matrix), (wide_points, wide_steps, matrix))
        for job, calls in {
            "move_spherical": (
                lambda p=p, s=s: vr.move_spherical(p, s, device=device),
                lambda p=p, s=s: numba_move(p, s, moved),
                moved,
                36,
            ),
            "transform_vertices": (
                lambda p=p: vr.transform_vertices(p, projection=matrix, device=device),
                lambda p=p, m=m: numba_transform(p, m, clipped),
                clipped,
                16 + 3 * p.itemsize,
            ),
        }.items()
    ]
    header = [
        "job",
        "voxray ms",
        "Numba ms",
        "ratio",
        "kernel ms",
        f"of the device's {bandwidth / 1e9:.0f} GB/s copy",
    ]
    print_table("10^7 points; Numba writes to an array that exists", header, rows)

    source = np.ones(COUNT * 28 // 8, np.float32)
    target = np.empty_like(source)
    cloud = vr.Particles(points, seed=0, device=device)
    faces = (np.arange(COUNT) // 6 + rng.integers(0, 100, COUNT)).astype(np.int32)
    models = np.tile(matrix, (1000, 1, 1))
    few, few_steps = points[:100], steps[:100]
    jobs = {
        "parallel Numba copy of the vertices' 280 MB of traffic": lambda: numba_copy(source, target),
        "transform_vertices, 10^7 indices": lambda: vr.transform_vertices(
            points[: COUNT // 5], matrix, indices=faces, device=device
        ),
        "transform_vertices, 1000 models of 10^4": lambda: vr.transform_vertices(
            points[:10000], models, device=device
        ),
        "to_spherical, 10^7": lambda: vr.to_spherical(points, device=device),
        "Particles.move, 10^7": lambda: cloud.move(steps),
        "Particles.walk(10), 10^7": lambda: cloud.walk(10),
        "Particles.density(128), 10^7": lambda: cloud.density(128, [(-20, -20, -20), (20, 20, 20)]),
        "move_spherical, 100": lambda: vr.move_spherical(few, few_steps, device=device),
        "transform_vertices, 100": lambda: vr.transform_vertices(
            few, matrix, matrix, matrix, (0, 0, 9, 9), device=device
        ),
    }
    print_table("Other jobs", ["job", "ms"], [[name, milliseconds(call)] for name, call in jobs.items()])
