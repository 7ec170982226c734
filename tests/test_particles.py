import copy
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from both_paths import each_path as each_path
from reference import points as twin

import voxray as vr


def walked(count, *legs, seed=5):
    cloud = vr.Particles(np.zeros((count, 3)), seed=seed)
    for steps in legs:
        cloud.walk(steps)
    return cloud


def test_moves_accumulate_on_a_copy(each_path):
    rng = np.random.default_rng(0)
    start, steps = rng.random((1021, 3), np.float32), rng.random((1021, 3))
    given = start.copy()
    cloud = vr.Particles(given)
    given[:] = 0
    cloud.move(steps)
    cloud.move((0, 0, 1))
    np.testing.assert_allclose(cloud.positions, start + twin.from_spherical(steps) + (0, 0, 1), atol=1e-6)


def test_the_twin_is_threefry():
    # Known answers from Random123's kat_vectors.
    for counter, key, expected in [
        ((0, 0), 0, (0x6B200159, 0x99BA4EFE)),
        ((0x243F6A88, 0x85A308D3), 0x03707344_13198A2E, (0xC4923A9C, 0x483DF7A0)),
    ]:
        words = twin.threefry(*np.array(counter, np.uint32)[:, None], key)
        assert tuple(int(word[0]) for word in words) == expected


def test_walks_match_the_twin(each_path):
    cloud = walked(1021, 9)
    np.testing.assert_allclose(cloud.positions, twin.walk(1021, cloud._key, range(9)), atol=5e-6)


def test_the_stream_goes_on_past_32_bits():
    cloud = walked(20)
    cloud._place(cloud.positions, 2**32 - 2)
    cloud.walk(4)
    np.testing.assert_allclose(
        cloud.positions, twin.walk(20, cloud._key, range(2**32 - 2, 2**32 + 2)), atol=5e-6
    )


def test_walks_depend_on_neither_splits_nor_neighbours():
    whole = walked(100, 70_000).positions
    np.testing.assert_array_equal(walked(100, 1, 0, 39_999, 30_000).positions, whole)
    np.testing.assert_array_equal(walked(3, 70_000).positions, whole[:3])


def test_seeds_differ():
    ends = [walked(4, 1, seed=seed).positions.tobytes() for seed in (0, 1, 2**64, None, None)]
    assert len(set(ends)) == 5


@pytest.mark.parametrize("steps", [1, 2, 100])
def test_a_walk_diffuses_isotropically(steps):
    count = 200_000
    ends = walked(count, steps).positions.astype(float)
    squares = (ends**2).sum(axis=1)
    assert abs(squares.mean() - steps) < 4.5 * np.sqrt(2 / 3 * steps * (steps - 1) / count) + 1e-6
    assert np.abs(ends.mean(axis=0)).max() < 4.5 * np.sqrt(steps / 3 / count)
    assert np.abs(ends.T @ ends / count - steps / 3 * np.eye(3)).max() < 4.5 * steps / 3 * np.sqrt(2 / count)
    assert abs((ends[1:] * ends[:-1]).sum(axis=1).mean()) < 4.5 * steps / np.sqrt(3 * count)
    # On a uniform sphere, the component along any axis is uniform.
    for axis in np.array([(1, 0, 0), (0, 0, 1), (2 / 3, -1 / 3, 2 / 3)]):
        heights = np.sort(ends @ axis / np.sqrt(squares))
        assert np.abs(heights - np.linspace(-1, 1, count)).max() / 2 < 2.2 / np.sqrt(count)


def test_steps_have_their_length():
    cloud = walked(1000)
    cloud.walk(1, length=2.5)
    np.testing.assert_allclose(np.linalg.norm(cloud.positions, axis=1), 2.5, rtol=1e-6)


def test_a_pickle_continues_the_stream():
    cloud = walked(50, 3)
    cloud.radius, cloud.color = np.arange(50), (1, 0, 0)
    clones = [pickle.loads(pickle.dumps(cloud)), copy.copy(cloud)]
    for each in [cloud, *clones]:
        each.walk(2)
        np.testing.assert_array_equal(each.positions, walked(50, 5).positions)
        assert each.radius[7] == 7 and each.color.tolist() == [1, 0, 0]


def test_no_particles():
    cloud = walked(0, 3)
    cloud.move(np.zeros((0, 3)))
    assert len(cloud) == 0 and cloud.positions.shape == (0, 3)


def test_threads_take_turns():
    cloud = walked(1000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cloud.walk, [2] * 20))
    np.testing.assert_array_equal(cloud.positions, walked(1000, 40).positions)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupted_walk_changes_nothing():
    cloud = walked(1000, 2)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            cloud.walk(10**12)
    finally:
        signal.signal(signal.SIGINT, previous)
    cloud.walk(1)
    np.testing.assert_array_equal(cloud.positions, walked(1000, 3).positions)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda p: vr.Particles(np.zeros(3)), ValueError, r"positions must have shape \(N, 3\)"),
        (lambda p: vr.Particles(np.zeros((2, 3)), seed=-1), ValueError, "seed must be at least 0"),
        (lambda p: p.move(np.zeros((4, 3))), ValueError, r"steps must have shape \(5, 3\)"),
        (lambda p: p.walk(1.5), TypeError, "count must be an integer"),
        (lambda p: p.walk(-1), ValueError, "count must be from 0"),
        (lambda p: p.walk(1, length=np.nan), ValueError, "length must be finite"),
        (lambda p: setattr(p, "radius", [1, 2]), ValueError, r"radius must have one number or shape \(5,\)"),
        (lambda p: setattr(p, "radius", np.nan), ValueError, "radius must be finite"),
        (lambda p: setattr(p, "color", (255, 0, 0)), ValueError, "color must be from 0 to 1"),
        (
            lambda p: setattr(p, "positions", np.zeros((4, 3))),
            ValueError,
            r"positions must have shape \(5, 3\)",
        ),
    ],
)
def test_bad_arguments_are_named(action, error, message):
    with pytest.raises(error, match=message):
        action(walked(5))
