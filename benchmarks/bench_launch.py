"""What it costs to launch a user's kernel, beside PyOpenCL."""

import numpy as np
import pyopencl as cl

import voxray as vr

from .timing import print_table, seconds_in_turn

SOURCE = """
__kernel void scale(__global const float *x, __global float *y, float a)
{
    const size_t i = get_global_id(0);
    y[i] = a * x[i] + 1;
}
"""
BURST = 100


def compare(device, count, queue, peer):
    """Rows of microseconds for a launch of `count` work-items."""
    x, y, peer_y = (
        np.arange(count, dtype=np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
    )
    kernel = vr.Program(SOURCE, device=device).scale
    ours = vr.Buffer(x, device=device), vr.Buffer(y, device=device)
    copied = cl.mem_flags.COPY_HOST_PTR
    theirs = [cl.Buffer(queue.context, copied, hostbuf=array) for array in (x, y)]
    repeats = BURST if count < 10**5 else 5

    def launch(times):
        for _ in range(times):
            kernel(*ours, 2.0)
        ours[1].wait()

    def peer_launch(times):
        for _ in range(times):
            peer(queue, (count,), None, *theirs, 2.0)
        queue.finish()

    def peer_arrays():
        buffers = [cl.Buffer(queue.context, copied, hostbuf=array) for array in (x, peer_y)]
        peer(queue, (count,), None, *buffers, 3.0)
        cl.enqueue_copy(queue, peer_y, buffers[1])

    jobs = {
        "buffers, queued": (lambda: launch(repeats), lambda: peer_launch(repeats), repeats),
        "buffers, awaited": (lambda: launch(1), lambda: peer_launch(1), 1),
        "arrays in and out": (lambda: kernel(x, y, 3.0), peer_arrays, 1),
    }
    rows = []
    for name, (*calls, launches) in jobs.items():
        mine, other = (1e6 * seconds / launches for seconds in seconds_in_turn(calls))
        rows.append([name, count, mine, other, other / mine])
    assert np.array_equal(ours[1], 2 * x + 1) and np.array_equal(y, 3 * x + 1) and np.array_equal(y, peer_y)
    return rows


def run(device):
    listed = [d for platform in cl.get_platforms() for d in platform.get_devices()]
    same = [d for d in listed if d.name.strip() == device.name]
    if not same:
        print(f"\nPyOpenCL does not list {device.name}; point OCL_ICD_VENDORS at its .icd file's folder.")
        return
    context = cl.Context(same[:1])
    peer = cl.Kernel(cl.Program(context, SOURCE).build(), "scale")
    peer.set_scalar_arg_dtypes([None, None, np.float32])  # PyOpenCL's fastest way to pass a number.
    queue = cl.CommandQueue(context)
    rows = [row for count in (1024, 1021, 2**20, 1_000_003) for row in compare(device, count, queue, peer)]
    print_table("A user's kernel", ["launch", "work-items", "voxray us", "PyOpenCL us", "ratio"], rows)
