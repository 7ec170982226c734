"""`drills.py LIBRARY PLATFORM DRILL...`: runs voxray on the failing driver, over that platform."""

import contextlib
import ctypes
import gc
import itertools
import os
import sys
import warnings

import numpy as np
import tour

import voxray as vr
from voxray import _core, _drivers

OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY = -5, -6
MIB = 2**20

shim = ctypes.CDLL(sys.argv[1])
shim.faults_forward_to.restype = shim.faults_watch_allocations.restype = ctypes.c_bool
countdown, live_objects, live_blocks, device_bytes, device_limit = (
    ctypes.c_long.in_dll(shim, f"faults_{name}")
    for name in ("countdown", "live_objects", "live_blocks", "device_bytes", "device_limit")
)
code, failed = ctypes.c_int.in_dll(shim, "faults_code"), ctypes.c_char_p.in_dll(shim, "faults_failed")
ever_failed = set()


def attempt(call, position, error_code):
    """Fails the call or allocation at `position`. Gives its name, if there was one, and any results."""
    shim.faults_forget_visits()
    countdown.value, code.value, failed.value = position, error_code, None
    try:
        results = call()
    except (MemoryError, vr.DeviceError) as error:
        results, name = None, (failed.value or b"").decode()
        assert name, error
        if name.startswith("cl"):
            assert " cl" in f" {error}", (name, error)
        else:
            assert isinstance(error, MemoryError) or "host memory" in str(error), (name, error)
    finally:
        countdown.value = 0
    ever_failed.add(failed.value)
    return failed.value, results


def alive():
    gc.collect()
    _core.trim_device(0)
    return live_objects.value, live_blocks.value, _core.device_memory(0)


def survive(call, position, error_code, expected):
    culprit, results = attempt(call, position, error_code)
    if results is None:
        tour.assert_same(call(), expected)
    else:  # It found another way, such as streaming the volume.
        tour.assert_same(results, expected, tolerance=1 / 255)
    return culprit


def sweep(name, call, parity):
    expected = [np.array(result) for result in call()]
    before = alive()
    gc.freeze()  # Later collections need look only at what is new.
    for position in itertools.count(1):
        error_code = (OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY)[(position + parity) % 2]
        try:
            culprit = survive(call, position, error_code, expected)
            if (after := alive()) != before:  # A newly cached kernel is no leak, and does not recur.
                survive(call, position, error_code, expected)
                before = alive()
                assert before == after, f"a leak: {before} after {after}"
        except Exception as error:
            raise AssertionError(f"{name}, with error {error_code} at call {position}") from error
        if culprit is None:
            break
    print(name, "survived", position - 1, "failures", flush=True)


def first_use():
    """Contexts and programs are kept once made, so the calls are counted anew after each."""
    _core.find_devices((os.fsencode(sys.argv[1]),))
    position, kept = 1, 0
    while attempt(tour.spherical, position, OUT_OF_RESOURCES)[0]:
        position, kept = (1 if live_objects.value > kept else position + 1), max(kept, live_objects.value)
        assert position < 500 and kept < 50, "a leak"
    assert {b"clCreateContext", b"clCreateCommandQueue", b"clBuildProgram", b"clCreateKernel"} <= ever_failed
    assert np.allclose(vr.from_spherical([0, 0, 2]), (0, 0, 2))


def large_copies():
    """Big enough for pages, pooled results and threads."""
    values = np.arange(1_100_000, dtype=np.float32)
    steps = np.resize(tour.POINTS, (100_000, 3))
    return [np.asarray(vr.Buffer(values, "float"))[::999], vr.from_spherical(steps)[::999]]


@contextlib.contextmanager
def staged():
    vr.devices()
    shares = _core.swap_shares_memory(0, False)
    yield
    _core.swap_shares_memory(0, shares)


def each_call(parity=0):
    for name, call in (tour.CALLS | {"large_copies": large_copies}).items():
        sweep(name, call, parity)
    assert {b"calloc", b"malloc", b"clEnqueueNDRangeKernel", b"clCreateBuffer"} <= ever_failed


def each_staged_call():
    with staged():
        each_call(parity=1)
    assert {b"clEnqueueFillBuffer", b"clEnqueueMapBuffer", b"clWaitForEvents"} <= ever_failed


def objects_outlive_failures():
    volume, mesh = vr.Volume(tour.BYTES), vr.Mesh(tour.CORNERS, tour.FACES)
    streamed, cloud = (
        vr.Volume(np.tile(tour.BYTES, (2, 1, 2)), memory=20_000),
        vr.Particles(tour.POINTS, seed=1),
    )
    changes = itertools.count()

    def look():
        return [
            vr.render(volume, tour.TF, **tour.PICTURE),
            vr.render(streamed, tour.TF, **tour.PICTURE),
            mesh.cast(tour.POINTS, (0, 0, 1)).t,
            cloud.positions,
        ]

    def draw_anew():
        tf = tour.TF.replace(unit=1 + next(changes) / 1024)
        return [vr.render(volume, tf, **tour.PICTURE), vr.render(streamed, tf, **tour.PICTURE)]

    for change in (
        draw_anew,
        lambda: volume.update(255 - tour.BYTES) or [],
        lambda: mesh.update(tour.CORNERS * 2) or [],
        lambda: cloud.walk(2) or [],
    ):
        expected = look()
        for position in itertools.count(1):
            if attempt(change, position, OUT_OF_RESOURCES)[1] is not None and change is not draw_anew:
                break
            culprit = failed.value
            tour.assert_same(look(), expected)
            if culprit is None:
                break


def full_device():
    """The device has far less free memory than it says, as when other programs use it."""
    data = np.resize(tour.BYTES, (256, 256, 256))
    with staged():
        expected = vr.render(data, tour.TF, size=16, dtype=np.float32)
        alive()
        device_limit.value = device_bytes.value + 12 * MIB

        vr.Buffer(np.zeros(10 * MIB, np.uint8), "uchar")
        assert _core.device_memory(0)[1] >= 10 * MIB
        held = vr.Buffer(np.ones(8 * MIB, np.uint8), "uchar")  # It fits once the pool is emptied.
        try:
            vr.Buffer(np.ones(8 * MIB, np.uint8), "uchar")
        except MemoryError as error:
            assert str(8 * MIB) in str(error), error
        else:
            raise AssertionError("the device's limit had no effect")
        assert np.asarray(held).all()
        del held

        volume = vr.Volume(data)
        assert volume.streamed
        np.testing.assert_allclose(vr.render(volume, tour.TF, size=16, dtype=np.float32), expected, atol=2e-3)
        device_limit.value = 0


def kept_results_leave_staging_pinned():
    with staged():
        kept = [vr.from_spherical(np.zeros((6000, 3), np.float32)) for _ in range(200)]
        buffer = vr.Buffer(np.zeros(8 * MIB, np.uint8), "uchar")
        objects = alive()[0]
        buffer.update(np.ones(8 * MIB, np.uint8))
        assert live_objects.value == objects + 1, "no pinned block was made"
        del kept


if __name__ == "__main__":
    warnings.simplefilter("error")
    assert any(
        shim.faults_forward_to(os.fsencode(name), sys.argv[2].encode()) for name in _drivers.libraries()
    )
    assert shim.faults_watch_allocations(os.fsencode(_core.__file__))
    os.environ.update(VOXRAY_DRIVERS=sys.argv[1], VOXRAY_DEVICE="")
    for drill in sys.argv[3:]:
        globals()[drill]()
        print(drill, flush=True)
