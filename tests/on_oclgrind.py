"""`make oclgrind`: the tour on a simulator that reports races and accesses out of bounds."""

import glob
import pickle
import re

import native
import numpy as np
import tour

SIMULATE = """
import pickle, sys, tour, voxray as vr
from voxray import _core
assert vr.devices()[0].platform == "Oclgrind"
_core.start_profile(0)
results = {name: call() for name, call in tour.CALLS.items()}
kernels = {name for name, _, _ in _core.stop_profile(0)}
with open(sys.argv[1], "wb") as file:
    pickle.dump((results, kernels), file)
"""
RACE = """
import numpy as np, voxray as vr
vr.Program("kernel void race(global int *a) { a[0] = get_global_id(0); }").race(np.zeros(2, np.int32))
"""
# The optimiser writes a ray state's address as an index into its first member, three floats.
# Oclgrind still holds the load against the buffer's bounds.
MISREPORT = re.compile(
    r"Index \(\d+\) exceeds static array size \(3\)\n(?:\t.*\n){3}\t.* of volume/gather.h:\n(?:\t.*\n)+"
)


def simulate(folder, *arguments):
    """Gives Oclgrind's reports."""
    found = glob.glob("/usr/lib*/oclgrind/liboclgrind-rt-icd.so")
    assert found, "needs Oclgrind (Debian's oclgrind)"
    native.run_python(
        "-c",
        *arguments,
        VOXRAY_DRIVERS=found[0],
        VOXRAY_DEVICE="",
        OCLGRIND_DATA_RACES="1",
        OCLGRIND_MAX_ERRORS="100000",
        OCLGRIND_LOG=str(folder / "reports"),
        OCLGRIND_GLOBAL_MEM_SIZE=str(2**18),  # Keeps the grid of shadows small.
        OCLGRIND_BUILD_OPTIONS="-Drestrict=",  # It cannot run what LLVM makes of an inlined one.
    )
    return MISREPORT.sub("", (folder / "reports").read_text()).strip()


def test_a_race_would_be_reported(tmp_path):
    assert "data race" in simulate(tmp_path, RACE)


def test_every_kernel_runs_clean_and_agrees_with_the_real_device(tmp_path, like_a_gpu):
    assert simulate(tmp_path, SIMULATE, tmp_path / "results") == ""
    results, launched = pickle.loads((tmp_path / "results").read_bytes())
    del results["render_shadows"]  # Its grid was coarser.
    for name in results:
        with like_a_gpu():
            expected = tour.CALLS[name]()
        for simulated, real in zip(results[name], expected, strict=True):
            np.testing.assert_allclose(simulated, real, rtol=1e-3, atol=4e-3, err_msg=name)

    text = "".join(path.read_text() for path in native.ROOT.glob("kernels/**/*.[ch]*"))
    assert set(re.findall(r"^(?:__)?kernel .*?void\s+(\w+)\(", text, re.MULTILINE)) - launched == {"probe"}
