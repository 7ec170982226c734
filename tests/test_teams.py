"""Several devices at once. The `case_` functions run in one process whose PoCL has three devices."""

import dataclasses
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from lanes import with_lanes

import voxray as vr
from voxray import _core, _devices


def test_teams_of_pocl_devices():
    if not any(device.platform == "Portable Computing Language" for device in vr.devices()):
        pytest.skip("needs PoCL")
    paths = os.pathsep.join([str(Path(vr.__file__).parents[1]), *sys.path])
    child = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qx",
            "-p",
            "no:cacheprovider",
            "-o",
            "python_functions=case_",
            __file__,
        ],
        env=os.environ | {"POCL_DEVICES": "pthread pthread pthread", "PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert child.returncode == 0, child.stdout + child.stderr


def test_threads_that_start_together_get_the_same_devices(monkeypatch):
    barrier, find = threading.Barrier(2), _devices._list
    monkeypatch.setattr(_devices, "_listings", [])
    monkeypatch.setattr(_devices, "_list", lambda: (barrier.wait(), find())[1])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: _devices._listed()[0], range(2))
    assert first == second


def test_hardware_listed_by_two_drivers_counts_once(device, monkeypatch):
    def listed(name, kind, platform, bus=""):
        return dataclasses.replace(device, name=name, kind=kind, platform=platform, bus_address=bus)

    kept = [
        listed("Card", "gpu", "vendor", "0000:01:00"),
        listed("Card", "gpu", "vendor", "0000:02:00"),
        listed("Other card", "gpu", "other vendor", "0000:03:00"),
        listed("Old card", "gpu", "other vendor"),
        listed("Processor", "cpu", "intel"),
    ]
    again = [
        listed("Card (Mesa)", "gpu", "mesa", "0000:01:00"),
        listed("Card", "gpu", "layered"),
        listed("Old card", "gpu", "mesa", "0000:04:00"),
        listed("pthread-Processor", "cpu", "pocl"),
    ]
    monkeypatch.setattr(_devices, "_usable", lambda: iter(kept + again))
    assert _devices.team("all") == tuple(kept)


@pytest.fixture
def trio():
    return tuple(device for device in vr.devices() if device.platform == "Portable Computing Language")


def weakened(device):
    """With one lane, it looks an eighth as fast as the others, or less."""
    return with_lanes(device, 1)


def share(team, count, costs, answer=lambda *batch: None, least=1, joining=(), rounds=1, patience=60):
    """Runs a job whose items are said to take `costs[member]` seconds. Gives each member's finished batches.

    No real time passes, so one thread could finish before another starts. Each batch but the job's first
    therefore waits until those in `joining` have begun as many, up to `rounds`.
    Speeds are remembered by the power of two of `count`, so each case uses its own.
    """
    done, begun, progress = [[] for _ in team], [0] * len(team), threading.Condition()

    def run(member, first, size, may_build):
        with progress:
            begun[member] += 1
            progress.notify_all()
            wanted = min(begun[member], rounds) if first else 0
            progress.wait_for(lambda: all(begun[other] >= wanted for other in joining), patience)
        verdict = answer(member, first, size, may_build)
        if verdict is None or (verdict == "build" and may_build):
            done[member].append(range(first, first + size))
        return verdict, round(1e6 * size * costs[member])

    _core.run_team(_devices.indices(team), count, least, run)
    assert sorted(item for batches in done for batch in batches for item in batch) == list(range(count))
    assert all(batch.start % least == 0 for batches in done for batch in batches)
    return done


def case_equal_members_all_work(trio):
    assert all(share(trio, 100, [2e-3] * 3, least=3, joining={0, 1, 2}))


def case_a_member_that_proves_slow_is_left_out(trio):
    for _ in range(2):
        assert all(share(trio[:2], 20, [2e-2, 2e-4], joining={0, 1}))
    assert share(trio[:2], 20, [2e-2, 2e-4]) == [[], [range(20)]]
    retries = (share(trio[:2], 20, [1e-4, 1e-4], joining={0})[0] for _ in range(500))
    assert any(retries), "it is never tried again"


def case_a_weak_member_gets_nothing_of_short_jobs(trio):
    with weakened(trio[0]):
        for _ in range(3):
            assert not share(trio[:2], 1000, [1e-5, 1e-5], least=20, joining={0}, patience=0.01)[0]


def case_a_weak_member_helps_with_a_long_job(trio):
    with weakened(trio[1]):
        assert all(share(trio[:2], 400, [1e-3, 4e-3], joining={1}))


@pytest.mark.parametrize(("count", "has_time"), [(2000, False), (8000, True)])
def case_a_weak_member_compiles_only_while_there_is_time(trio, count, has_time):
    asked = []

    def cold(member, first, size, may_build):
        asked.extend([may_build] * member)
        return "build" if member else None

    with weakened(trio[1]):
        done = share(trio[:2], count, [1e-3, 0], cold, joining={1})
    assert asked[0] == bool(done[1]) == has_time


def case_a_weak_member_that_slows_the_job_rests(trio):
    with weakened(trio[1]):
        for joins in (True, False, True, False, False):
            done = share(trio[:2], 10_000, [1e-5, 1e-2], joining={1}, patience=60 if joins else 0.01)
            assert bool(done[1]) == joins


@pytest.mark.parametrize("failing", [{0}, {1}, {0, 1}, {1, 2}])
def case_others_finish_for_a_member_that_fails(trio, failing):
    calls = [0, 0, 0]

    def fail_second_batch(member, *batch):
        calls[member] += 1
        return "fail" if member in failing and calls[member] > 1 else None

    with pytest.warns(RuntimeWarning, match="other devices did its work") as caught:
        share(trio, 200, [1e-3] * 3, fail_second_batch, joining={0, 1, 2}, rounds=2)
    for member, device in enumerate(trio):
        assert (f"{device.name} (#{device._index})" in str(caught[0].message)) == (member in failing)


def case_a_weak_member_takes_over_even_the_least_job(trio):
    with weakened(trio[1]), pytest.warns(RuntimeWarning, match="member 0 was told to fail"):
        assert share(trio[:2], 1, [0, 0], lambda member, *batch: "build" if member else "fail")[1]


def case_errors_reach_the_caller(trio):
    with pytest.raises(vr.DeviceError, match="member 0 was told to fail"):
        share(trio, 40, [0] * 3, lambda *batch: "fail")
    with warnings.catch_warnings(action="error"), pytest.raises(ZeroDivisionError):
        share(trio, 40, [1e-2] * 3, lambda member, *batch: 1 / 0 if member == 1 else None, joining={1})


@pytest.mark.parametrize("memory", [None, 60_000])
def case_frames_equal_one_devices(trio, memory):
    data = (np.random.default_rng(0).random((50, 40, 45)) ** 8 * 255).astype(np.uint8)
    tf = vr.TransferFunction("viridis", [(20, 0), (255, 0.3)], range=(0, 255))
    alone, together = (vr.Volume(data, device=device, memory=memory) for device in (trio[0], trio[:2]))
    for camera in (None, vr.Camera((20, 22, 25), (0, 3, 9), fov=80)):
        options = {"camera": camera, "size": (150, 201)}
        expected = vr.render(alone, tf, **options)
        np.testing.assert_array_equal(vr.render(together, tf, **options), expected)
        np.testing.assert_array_equal(*(vr.project(volume, "max", **options) for volume in (alone, together)))
        if memory is None:
            np.testing.assert_array_equal(vr.render(data, tf, device=trio[:2], **options), expected)


def case_surfaces_and_shadows_equal_one_devices(trio):
    data = (np.random.default_rng(0).random((50, 40, 45)) ** 8 * 255).astype(np.uint8)
    tf = vr.TransferFunction("viridis", [(20, 0), (255, 0.3)], range=(0, 255))
    corners = np.random.default_rng(1).uniform(0, 50, (30, 3))

    def draw(device):
        mesh = vr.Mesh(corners, np.arange(30).reshape(-1, 3), opacity=0.5, smooth=True, device=device)
        scene = [vr.Volume(data, device=device), mesh, vr.Particles(corners, radius=3, device=device)]
        return vr.render(scene, tf, size=(300, 401), lighting=vr.Lighting(shadows=True, occlusion=True))

    np.testing.assert_array_equal(draw(trio[:2]), draw(trio[0]))


def case_devices_of_one_pocl_never_share_a_build(trio):
    source, marks = "__kernel void mark(__global int *twin) { *twin = VX_TWIN; }", np.zeros((3, 1), np.int32)
    for device, twin in zip(trio, marks, strict=True):
        vr.Program(source, device=device).mark(twin)
    assert marks.ravel().tolist() == [0, 1, 2]


def case_a_scene_needs_one_team(trio):
    first, second = (vr.Volume(np.ones((2, 2, 2), np.uint8), device=device) for device in trio[:2])
    names = rf"same device, got .*\(#{trio[0]._index}\) against .*\(#{trio[1]._index}\)"
    with pytest.raises(ValueError, match=names):
        vr.render([first, second])
    with pytest.raises(ValueError, match=names):
        vr.render(second, device=trio[0])
