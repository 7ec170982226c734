"""Past each limit in docs/limits.md comes a refusal that names it, under a cap on memory and CPU time."""

import sys

import native
import pytest

CAPPED = """
import resource, signal, sys
import numpy as np, tour, voxray as vr

def vast(*shape, dtype=np.float32):
    return np.broadcast_to(np.ones(shape[-1] if shape[-1] < 5 else 1, dtype), shape)

volume, mesh, cloud = vr.Volume(tour.BYTES), vr.Mesh(tour.CORNERS, tour.FACES), vr.Particles(tour.POINTS)
box, tf = [(0, 0, 0), (1, 1, 1)], tour.TF
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for call in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 2)  # Ends the process.
    try:
        eval(call)
        print("accepted")
    except (ValueError, MemoryError) as error:
        print(" ".join(str(error).split()))
signal.setitimer(signal.ITIMER_PROF, 0)
"""
# A call, and part of its message.
PAST_A_LIMIT = {
    "vr.render(volume, tf, size=(2**16 + 1, 1))": "65536",
    "vr.render(volume, tf, size=2**16)": "size",
    "vr.render(volume, tf, antialias=9)": "1 to 8",
    "vr.render(volume, tf, step=9e-4)": "0.001",
    "vr.render([volume] * 33)": "32",
    "vr.render(volume, tf, clip=[((0, 0, 0), (0, 0, 1))] * 13)": "12",
    "vr.Volume(vast(2**17 + 1, 1, 1))": "131072",
    "vr.project(vr.Volume(tour.BYTES, spacing=(1, 1, 1e5)), 'sum')": "1048576",
    "vr.render(vr.Volume(tour.BYTES, spacing=(1, 1, 1e6)), tf)": "16777216",
    "vr.TransferFunction(opacity=vast(2**16 + 1, 2))": "65536",
    "vr.RayState(vast(2**28 + 1, 3), (0, 0, 1))": "268435456",
    "vr.Mesh(tour.CORNERS, vast(2**28 + 1, 3, dtype=int))": "268435456",
    "vr.Mesh(tour.CORNERS * 1e31, tour.FACES)": "1e30",
    "mesh.voxelize(2**16)": "bytes",
    "cloud.density(2**16, box)": "4294967295",
    "vr.Particles(vast(2**32, 3))": "particles",
    "vr.waterfall(tour.BALL, 'value', radius=33)": "32",
    "vr.waterfall(vast(2**11, 2**10, 2**10 + 1), [[1]])": "2147483648",
    "vr.flood(vast(2**11, 2**10, 2**10 + 1))": "2147483648",
    "vr.flood(tour.BALL, 'value' + ' + 0' * 2500)": "10000",
    "vr.Buffer(vast(2**40), 'float')": "bytes",
    "vr.animate('never.gif', volume, tf, frames=10**7 + 1)": "10000000",
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs Linux's limits")
    printed = native.run_python("-c", CAPPED, *PAST_A_LIMIT, cwd=tmp_path_factory.mktemp("limits")).stdout
    return dict(zip(PAST_A_LIMIT, printed.splitlines(), strict=True))


@pytest.mark.parametrize("call", PAST_A_LIMIT)
def test_past_a_limit_comes_a_quick_refusal(call, messages):
    assert PAST_A_LIMIT[call] in messages[call].replace(",", "")
    assert "Unable to allocate" not in messages[call]  # NumPy's, when the cap is met.
