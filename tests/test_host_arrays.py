"""Work on the host's cores, on arrays that are large enough to be shared among threads."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import voxray as vr
from voxray import _copies, _core

SHAPE = (67, 131, 150)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_a_dense_copy_keeps_the_values(order):
    array = np.random.default_rng(0).random(SHAPE).transpose(order)[::-1]
    copy = _copies.dense(array, np.float32, vr.devices()[0])
    assert copy.flags.c_contiguous and np.array_equal(copy, array.astype(np.float32))


def test_an_overflow_on_another_thread_is_reported():
    source = np.zeros(SHAPE)
    source[-1, -1, -1] = 1e300
    with pytest.raises(ValueError, match="source must fit float32"):
        vr.waterfall(source, np.ones((1, 1)))


@pytest.mark.parametrize("dtype", ["u1", "i2", ">i2"])
@pytest.mark.parametrize("width", [3, 8, 21, 1029])
def test_a_flipped_volume_comes_back(dtype, width):
    data = np.random.default_rng(0).integers(0, 2**15, (2, 3, width)).astype(dtype)[..., ::-1]
    assert np.array_equal(vr.Volume(data), data)


@pytest.mark.parametrize("dtype", ["i4", ">i8", "f8", "f4", "i2"])
@pytest.mark.parametrize("kinds", [5, 5000, 70000])
def test_labels_come_back(dtype, kinds):
    random = np.random.default_rng(0)
    runs = random.integers(-kinds // 2, kinds // 2, 200_000)
    data = np.resize(np.repeat(runs, random.integers(1, 3, len(runs)) ** 6), SHAPE).astype(dtype).T
    data[-1, -1, -1], data[0, 0, :2] = 32001, (0.0, -0.0)
    assert np.array_equal(vr.Labels(data), data)


def test_streamed_labels_of_booleans_come_back():
    data = np.random.default_rng(0).random((40, 40, 40)) < 0.5
    labels = vr.Labels(data, memory=30_000)
    assert labels.streamed and np.array_equal(labels, data)


def test_streamed_labels_that_change_are_refused():
    data = np.ones((40, 40, 40), np.int64)
    labels = vr.Labels(data, memory=30_000)
    data[20, 20, 20] = 7
    with pytest.raises(ValueError, match="must not change"):
        np.asarray(labels)


@pytest.mark.parametrize("height", [None, 30])
def test_many_rays_go_through_their_pixels(height):
    camera, size = vr.Camera((1e6, 40, 50), (1e6 + 5, 0, 0), height=height), (501, 403)
    origins, directions = camera.rays(size)
    rows, columns = np.indices(size[::-1])
    expected = np.dstack([columns, rows, np.full(size[::-1], 70)])
    np.testing.assert_allclose(camera.to_pixels(origins + 70 * directions, size), expected, atol=1e-6)

    volume = vr.Volume(np.ones((9, 9, 9), np.uint8), affine=np.eye(4) + np.eye(4, k=3) * 1e6)
    own = vr.RayState(origins, directions * 1e-200)
    for state in (vr.RayState.from_camera(camera, size), own):
        vr.march(volume, vr.TransferFunction((1, 0.5, 0), 0.1), state)
        on_the_host = pickle.loads(pickle.dumps(state))
        assert state.color.any() and np.array_equal(state.color, on_the_host.color)
        np.testing.assert_allclose(state.position, on_the_host.position, rtol=0, atol=1e-9)
        np.testing.assert_allclose(
            camera.to_pixels(state.position, size)[state.color[..., 3] > 0, :2],
            expected[state.color[..., 3] > 0, :2],
            atol=1e-3,
        )
        for background in (None, (0.2, 0.4, 1)):
            pictures = (rays.image(background, dtype=np.float32) for rays in (state, on_the_host))
            np.testing.assert_allclose(*pictures, atol=1e-5)

    directions[-1, -1] = 0
    with pytest.raises(ValueError, match=r"directions.*\(402, 500\)"):
        vr.RayState(origins, directions)


@pytest.mark.parametrize("count", [0, 1, 300, 9000])
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_the_sample_is_sorted(count, dtype):
    values = np.random.default_rng(0).normal(0, 1000, count).astype(dtype).astype(float)
    odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -1.7e308]
    for array in (values, np.append(values, odd)):
        assert np.array_equal(_core.sort_finite(array), np.sort(array[np.isfinite(array)]))


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_idle_threads_do_not_hold_up_a_forked_child():
    code = """if True:
        import os, time, voxray
        camera = voxray.Camera((1, 2, 3), (0, 0, 0))
        expected = camera.rays(700)[1]
        if (child := os.fork()) == 0:
            os._exit(int((camera.rays(700)[1] != expected).any()))
        assert os.waitpid(child, 0)[1] == 0
        time.sleep(1.1)  # The idle threads end meanwhile.
        assert (camera.rays(700)[1] == expected).all()
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
