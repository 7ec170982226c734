"""Tests run on the default device; set VOXRAY_DEVICE to choose another."""

import contextlib
import os
import signal
from pathlib import Path

import hypothesis
import pytest
from lanes import with_lanes

from voxray import _core, _devices

DATA = Path(os.environ.get("VOXRAY_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# A first example may have to wait for a compiler.
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# A run that is meant for a special build must not pass on the usual one.
assert _core.__file__.startswith(os.environ.get("VOXRAY_EXPECTED_IN", ""))


@pytest.fixture(scope="session")
def device():
    return _devices.one_device(None)


@pytest.fixture(scope="session")
def data_file():
    """Gives the path of a real data file, such as "volumes/T1.nii.gz", or skips the test."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"needs the real data file {name}; set VOXRAY_TEST_DATA to its folder")
        return DATA / name

    return find


@pytest.fixture
def like_a_gpu(device):
    """A context in which a CPU device runs the GPU's code path: one lane, and staged copies."""

    @contextlib.contextmanager
    def context():
        shares_memory = _core.swap_shares_memory(device._index, False)
        try:
            with with_lanes(device, 1):
                yield
        finally:
            _core.swap_shares_memory(device._index, shares_memory)

    return context
