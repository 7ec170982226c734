"""Batches and teams, in a process whose PoCL has two devices with 256 MiB allocations."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from reference import points as twin

import voxray as vr

NO_DEVICES = 77


def check_team(team):
    rng = np.random.default_rng(0)
    points, steps = rng.random((2, 400_003, 3), np.float32)
    models, picks = rng.random((3, 4, 4)), rng.integers(0, 1000, 300_000)
    for call in (
        lambda device: vr.move_spherical(points, steps, device=device),
        lambda device: vr.move_spherical(own := points.copy(), steps, out=own, device=device),
        lambda device: vr.transform_vertices(points, models, device=device),
        lambda device: vr.transform_vertices(points[:999], np.tile(models, (99, 1, 1)), device=device),
        lambda device: vr.transform_vertices(
            points[:1000], models, indices=picks, instance=picks % 3, device=device
        ),
    ):
        np.testing.assert_array_equal(call(team), call(team[0]))

    for count, legs in ((len(points), 5), (300, 140_000)):
        alone, together = (vr.Particles(points[:count], seed=1, device=device) for device in (team[0], team))
        together = pickle.loads(pickle.dumps(together))
        for cloud in (alone, together):
            cloud.move(steps[:count])
            cloud.walk(legs)
        np.testing.assert_array_equal(together.positions, alone.positions)
        np.testing.assert_array_equal(
            *(cloud.density(9, [(-5,) * 3, (5,) * 3]) for cloud in (together, alone))
        )

    program = vr.Program("__kernel void k(__global float *x) {}", device=team[0])
    with pytest.raises(ValueError, match="'x' of k must be a Buffer on the program's device"):
        program.k(vr.Buffer(points, device=team[1]))
    with pytest.raises(ValueError, match="one device"):
        vr.Buffer(points, device=team)


def check_beyond_one_allocation(device):
    count = device.max_allocation // 12 + 1001
    points = np.arange(3 * count, dtype=np.int32).reshape(-1, 3).view(np.float32)
    np.multiply(points.view(np.int32), 1e-7, out=points, casting="unsafe")
    some = np.r_[0:count:9973, count - 1]
    moved = points[some] + twin.from_spherical(points[some])
    np.testing.assert_allclose(vr.move_spherical(points, points, device=device)[some], moved, atol=4e-6)
    np.testing.assert_array_equal(vr.transform_vertices(points, device=device)[some, :3], points[some])
    np.testing.assert_array_equal(
        vr.transform_vertices(points, indices=some, device=device)[:, :3], points[some]
    )
    for rows in (count, count // 2 + 1000):  # On the host, and on the device in two batches.
        cloud = vr.Particles(points[:rows], device=device)
        cloud.move(points[:rows])
        np.testing.assert_allclose(cloud.positions[some[some < rows]], moved[some < rows], atol=4e-6)
        assert np.asarray(cloud.density(2, [(-99,) * 3, (99,) * 3])).sum(dtype=float) == pytest.approx(
            rows, abs=2
        )
    with pytest.raises(MemoryError, match=str(device.max_allocation)):
        vr.Buffer(points, "float3", device=device)


def test_teams_and_batches():
    settings = {"POCL_DEVICES": "pthread pthread", "POCL_MEMORY_LIMIT": "1"}
    paths = os.pathsep.join([str(Path(vr.__file__).parents[1]), *sys.path])
    child = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | settings | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    if child.returncode == NO_DEVICES:
        pytest.skip("needs two PoCL devices")
    assert child.returncode == 0, child.stderr


if __name__ == "__main__":
    pocl = [device for device in vr.devices() if device.platform == "Portable Computing Language"]
    if len(pocl) < 2:
        sys.exit(NO_DEVICES)
    check_team(pocl[:2])
    check_beyond_one_allocation(pocl[0])
