"""Forks, threads, Ctrl-C, the end of the process, and drivers that are missing or not registered."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import native
import numpy as np
import pytest
import tour
from both_paths import each_path  # noqa: F401

import voxray as vr
from voxray import _core

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

FORK = """
import gc, multiprocessing, tour, voxray as vr

def in_child(name):
    try:
        held.pop(name)() if name in held else tour.CALLS[name]()
    except vr.DeviceError as error:
        gc.collect()
        return "spawn" in str(error)

with multiprocessing.get_context("fork").Pool(1) as pool:  # Importing alone touches no driver.
    assert pool.apply(tour.spherical)[0].shape == (37, 3)

volume, mesh, cloud = vr.Volume(tour.BYTES), vr.Mesh(tour.CORNERS, tour.FACES), vr.Particles(tour.POINTS)
buffer, program = vr.Buffer(tour.POINTS.ravel(), "float"), vr.Program(tour.SOURCE)
held = {
    "a volume": lambda v=volume: vr.render(v, tour.TF, size=4),
    "a mesh": lambda m=mesh: m.contains(tour.POINTS),
    "a cloud": lambda c=cloud: c.walk(1),
    "a kernel": lambda p=program, b=buffer: p.twice(b),
}
del volume, mesh, cloud, buffer, program
for use in held.values():
    use()
del use
with multiprocessing.get_context("fork").Pool(1) as pool:
    for name in [*held, *tour.CALLS]:
        assert pool.apply_async(in_child, [name]).get(60), name
tour.spherical()
"""


@posix_only
def test_a_child_forked_after_first_use_is_told_to_spawn():
    native.run_python("-c", FORK)


def test_a_spawned_child_works():
    expected = tour.render()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        tour.assert_same(pool.apply_async(tour.render).get(300), expected)


@pytest.mark.usefixtures("each_path")
def test_eight_threads_get_the_results_of_one():
    names = list(tour.CALLS) * 8
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda name: tour.CALLS[name](), names))
    expected = {name: call() for name, call in tour.CALLS.items()}
    for name, result in zip(names, results, strict=True):
        tour.assert_same(result, expected[name])


OBJECTS = {
    "volume": (
        lambda: vr.Volume(tour.BYTES),
        lambda volume: vr.render(volume, tour.TF, **tour.PICTURE),
        lambda volume: volume.update(tour.BYTES),
    ),
    "mesh": (
        lambda: vr.Mesh(tour.CORNERS, tour.FACES),
        lambda mesh: mesh.cast(tour.POINTS, (0.3, 0.2, 1)).t,
        lambda mesh: mesh.update(tour.CORNERS),
    ),
    "particles": (
        lambda: vr.Particles(tour.POINTS),
        lambda cloud: cloud.positions,
        lambda cloud: setattr(cloud, "positions", tour.POINTS),
    ),
    "buffer": (
        lambda: vr.Buffer(tour.POINTS, "float3"),
        np.asarray,
        lambda buffer: buffer.update(tour.POINTS),
    ),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_is_replaced_and_released_while_other_threads_use_it(kind, device):
    make, use, update = OBJECTS[kind]
    expected = use(make())
    gc.collect()
    in_use = _core.device_memory(device._index)[0]
    shared = [make()]

    def work(turn):
        if turn % 4 == 0:
            shared[0] = make()
        elif turn % 4 == 1:
            update(shared[0])
        tour.assert_same([use(shared[0])], [expected])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    shared.clear()
    gc.collect()
    assert _core.device_memory(device._index)[0] == in_use


@posix_only
def test_ctrl_c_stops_a_long_frame_and_the_next_one_is_right():
    volume = vr.Volume(np.resize(tour.BYTES, (200, 200, 200)))
    fog = vr.TransferFunction((1, 1, 1), [(0, 1e-4), (255, 1e-3)])
    expected = vr.render(volume, fog, size=16, dtype=np.float32)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        vr.render(volume, fog, size=4096, step=0.002, progress=False)  # Many minutes, on any device.
    assert time.monotonic() - start < 20  # `make limits` measures it, on a machine that is otherwise idle.
    tour.assert_same([vr.render(volume, fog, size=16, dtype=np.float32)], [expected])


IN_FLIGHT = {
    "a queued launch": """
import uuid
buffer = vr.Buffer(np.zeros(1000, np.float32))
source = "kernel void k%s(global float *a) { a[get_global_id(0)] += sin(a[get_global_id(0)]); }"
program = vr.Program(source % uuid.uuid4().hex)  # New to the driver's cache, so it compiles at the launch.
for _ in range(3):
    program[program.kernel_names[0]](buffer)
""",
    "daemon threads": """
import threading, time, uuid
def build():
    vr.Program("kernel void k%s(global float *a) { *a = sin(*a); }" % uuid.uuid4().hex)
def repeat(call):
    while True:
        call()
for call in (tour.render, tour.render_streamed, tour.mesh_rays, tour.particles, build):
    call()
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.1)
""",
}


@pytest.mark.parametrize("work", IN_FLIGHT)
def test_the_process_ends_cleanly_with_work_in_flight(work):
    done = native.run_python("-c", "import numpy as np, tour, voxray as vr" + IN_FLIGHT[work], timeout=300)
    assert done.stderr == ""


NO_DEVICE = """
import voxray as vr
assert vr.devices() == []
try:
    vr.from_spherical([0, 0, 1])
except vr.DeviceError as error:
    print(error)
"""


def test_with_no_driver_the_first_call_says_how_to_get_one(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    drivers = os.pathsep.join([str(tmp_path / "missing.so"), str(tmp_path / "text.so"), _core.__file__])
    message = native.run_python("-c", NO_DEVICE, VOXRAY_DRIVERS=drivers, VOXRAY_DEVICE="").stdout
    for part in ('"voxray[cpu]"', "pocl-opencl-icd", "missing.so", "text.so", "is not an OpenCL 1.2 library"):
        assert part in message


@pytest.mark.skipif(sys.platform != "linux", reason="empties the Linux loader's list of drivers")
def test_a_driver_that_is_installed_but_not_registered_is_found(tmp_path, device):
    from_the_extra = Path(sys.prefix, "lib/libintelocl.so").exists()
    if not from_the_extra and not any(name in device.platform for name in ("Portable", "NVIDIA")):
        pytest.skip("this driver is reached only through the loader")
    code = "import voxray as vr; print([device.platform for device in vr.devices()])"
    found = native.run_python("-c", code, OCL_ICD_VENDORS=str(tmp_path), OCL_ICD_FILENAMES="").stdout
    assert device.platform in found


def test_importing_loads_no_heavy_library():
    heavy = {"PIL", "cmap", "nibabel", "tqdm", "subprocess", "concurrent.futures", "tempfile", "asyncio"}
    code = "import sys, numpy; known = set(sys.modules); import voxray; print(*set(sys.modules) - known)"
    assert heavy & set(native.run_python("-c", code).stdout.split()) == set()
