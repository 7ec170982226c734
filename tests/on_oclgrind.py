"""`make oclgrind`: the tour on a simulator that reports races and accesses out of bounds.

The test driver passes the simulator off as a CPU, so that it also runs the kernels that only CPUs are given.
"""

import collections
import contextlib
import glob
import pickle
import re

import native
import numpy as np
import pytest
import tour

DISGUISE = """
import ctypes, os, sys
shim = ctypes.CDLL(os.environ["VOXRAY_DRIVERS"])
shim.faults_forward_to(os.fsencode(sys.argv[1]), b"Oclgrind")
lanes = int(sys.argv[2])
ctypes.c_uint.in_dll(shim, "faults_cpu_lanes").value = lanes if lanes > 1 else 0
import numpy as np, voxray as vr
from voxray import _core
assert (vr.devices()[0].platform, vr.devices()[0].kind) == ("Oclgrind", "cpu" if lanes > 1 else "gpu")
"""
TOUR = """
import pickle, tour
_core.start_profile(0)
results = {name: call() for name, call in tour.CALLS.items()}
kernels = {name for name, _, _ in _core.stop_profile(0)}

LAYERS, BANDS, TILES = 1, 2, 3
source, weights = tour.BALL[4:9], np.full((3, 3), 0.1, np.float32)
for strategy in (BANDS,) if lanes > 1 else (LAYERS, TILES):
    fallen = _core.waterfall(0, source, None, weights, None, 1, 0, 0, False, False, (strategy, 0, 0, 0, 0, 0))
    np.testing.assert_allclose(fallen, results["waterfall"][0], atol=1e-6)
with open(sys.argv[3], "wb") as file:
    pickle.dump((results, kernels), file)
"""
RACE = """
vr.Program("kernel void race(global int *a) { a[0] = get_global_id(0); }").race(np.zeros(2, np.int32))
"""
OVERRUN = """
vr.Program("kernel void overrun(global int *a) { a[999] = 1; }").overrun(np.zeros(2, np.int32), size=1)
"""
# A launch tells only a kernel's name. TOUR asks for each `fall`, and the lanes choose between the `settle`s.
NAMESAKES = {"fall": 3, "settle": 2}
# Oclgrind cannot run these built-ins, nor what LLVM makes of inlined `restrict` pointers and large structs.
# It gets wrong answers from optimised vector code.
BUILD_OPTIONS = "-Drestrict="
CPU_BUILD_OPTIONS = (
    " -cl-opt-disable -Dalways_inline=noinline -D__builtin_prefetch(...) -D__builtin_popcount=popcount"
    " -D__builtin_ctzl(x)=(63-clz((ulong)(x)&-(ulong)(x)))"
)
# The optimiser writes a ray state's address as an index into its first member, three floats.
# Oclgrind still holds the load against the buffer's bounds.
MISREPORT = re.compile(
    r"Index \(\d+\) exceeds static array size \(3\)\n(?:\t.*\n){3}\t.* of volume/gather.h:\n(?:\t.*\n)+"
)


def simulate(folder, lanes, code, *arguments):
    """Gives Oclgrind's reports."""
    found = glob.glob("/usr/lib*/oclgrind/liboclgrind-rt-icd.so")
    assert found, "needs Oclgrind (Debian's oclgrind)"
    native.run_python(
        "-c",
        DISGUISE + code,
        found[0],
        str(lanes),
        *arguments,
        VOXRAY_DRIVERS=str(native.build_test_driver(folder)),
        VOXRAY_DEVICE="",
        OCLGRIND_DATA_RACES="1",
        OCLGRIND_MAX_ERRORS="100000",
        OCLGRIND_LOG=str(folder / "reports"),
        OCLGRIND_COMPUTE_UNITS="2",
        OCLGRIND_GLOBAL_MEM_SIZE=str(2**18),  # Keeps the grid of shadows small.
        OCLGRIND_BUILD_OPTIONS=BUILD_OPTIONS + CPU_BUILD_OPTIONS * (lanes > 1),
    )
    return MISREPORT.sub("", (folder / "reports").read_text()).strip()


@pytest.mark.parametrize("lanes", [1, 8])
def test_a_race_and_an_overrun_would_be_reported(tmp_path, lanes):
    reports = simulate(tmp_path, lanes, RACE + OVERRUN)
    assert "data race" in reports
    assert "Invalid write" in reports


@pytest.mark.parametrize("lanes", [1, 8, 16])
def test_every_kernel_runs_clean_and_agrees_with_the_real_device(tmp_path, lanes, like_a_gpu):
    assert simulate(tmp_path, lanes, TOUR, tmp_path / "results") == ""
    results, launched = pickle.loads((tmp_path / "results").read_bytes())
    del results["render_shadows"]  # Its grid was coarser.
    for name in results:
        with like_a_gpu() if lanes == 1 else contextlib.nullcontext():
            expected = tour.CALLS[name]()
        for simulated, real in zip(results[name], expected, strict=True):
            np.testing.assert_allclose(simulated, real, rtol=1e-3, atol=4e-3, err_msg=name)

    text = "".join(path.read_text() for path in native.ROOT.glob("kernels/**/*.[ch]*"))
    defined = collections.Counter(re.findall(r"^(?:__)?kernel\b[^;{]*?void\s+(\w+)\(", text, re.MULTILINE))
    # The probe is only ever built, and a GPU lists no leaves.
    assert defined.keys() - launched == {"probe"} | ({"list_leaves"} if lanes == 1 else set())
    assert {name: count for name, count in defined.items() if count > 1} == NAMESAKES
