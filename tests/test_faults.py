"""Each OpenCL call and each allocation fails in turn: a clear exception, no leak, and the next call works."""

import platform

import native
import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the test allocator needs glibc")


@pytest.fixture(scope="module")
def drill(tmp_path_factory, device):
    library, drills = (
        native.build_test_driver(tmp_path_factory.mktemp("faults")),
        native.TESTS / "faults/drills.py",
    )
    return lambda name: native.run_python(drills, library, device.platform, name).stdout.split()


@pytest.mark.parametrize(
    "name",
    [
        "first_use",
        "each_call",
        "each_staged_call",
        "objects_outlive_failures",
        "full_device",
        "kept_results_leave_staging_pinned",
    ],
)
def test_drill(drill, name):
    assert drill(name)[-1] == name
