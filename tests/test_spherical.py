import numpy as np
import pytest
from both_paths import each_path as each_path
from lanes import with_lanes
from reference import points as twin

import voxray as vr

STEPS = [(4.13716, 2.39805, 1), (1.24682, 0.03783, 1), (3.76207, 1.07008, 1)]
ENDS = [(-0.36825, -0.56796, -0.73608), (0.01204, 0.03585, 0.99928), (-0.71372, -0.51005, 0.48005)]


def random_steps(count, angle=100.0, dtype=np.float32):
    return (
        np.random.default_rng(count)
        .uniform((-angle, -angle, 0.1), (angle, angle, 9), (count, 3))
        .astype(dtype)
    )


def relative_error(vectors, steps):
    return (np.linalg.norm(vectors - twin.from_spherical(steps), axis=-1) / steps[..., 2]).max()


def test_three_particles_keep_their_rows(each_path):
    moved = vr.move_spherical(np.zeros((3, 3), np.float32), STEPS)
    assert moved.dtype == np.float32
    np.testing.assert_allclose(moved, ENDS, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("angle", [4, 100, 7e4, 1e7, 1e15, 1e38])
def test_angles_of_any_size_are_right(each_path, dtype, angle):
    steps = random_steps(20011, angle, dtype)
    steps[::5, 2] *= 1e9  # A length is no angle, however large.
    steps[::3, 0] = 0.3  # Small angles share vector registers with large ones.
    assert relative_error(vr.from_spherical(steps), steps) < 5e-7


@pytest.mark.parametrize("count", [0, 1, 7, 8, 15, 16, 17, 1021, 1_000_003])
def test_any_count_moves_and_nothing_beyond(each_path, count):
    steps, store = random_steps(count), np.full((count + 20, 3), 7, np.float32)
    start = np.random.default_rng(1).random((count, 3), np.float32)
    vr.move_spherical(start, steps, out=store[:count])
    assert np.abs(store[:count] - start - twin.from_spherical(steps)).max(initial=0) < 5e-6
    assert (store[count:] == 7).all()


def test_both_vector_widths_agree(device):
    steps = random_steps(1021)
    expected = vr.from_spherical(steps)
    for lanes in (8, 16):
        with with_lanes(device, lanes):
            np.testing.assert_allclose(vr.from_spherical(steps), expected, atol=2e-6)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "f2", "i8", ">i2"])
def test_dtypes_and_strides(each_path, dtype):
    steps = np.abs(random_steps(600, 9) + 1).astype(dtype)
    unaligned = np.frombuffer(b"\0" + steps.tobytes(), dtype, offset=1).reshape(-1, 3)
    for view in (
        steps,
        np.asfortranarray(steps),
        steps[::-2, ::-1],
        steps.reshape(20, 30, 3)[1:, ::2],
        unaligned,
    ):
        np.testing.assert_allclose(vr.move_spherical(view, view), view + twin.from_spherical(view), atol=4e-6)


def test_one_row_serves_all():
    steps = random_steps(50)
    np.testing.assert_allclose(
        vr.move_spherical((1, 2, 3), steps), twin.from_spherical(steps) + np.array([1, 2, 3]), atol=4e-6
    )
    np.testing.assert_allclose(vr.move_spherical(steps, (0, 0, 2)), steps + np.array([0, 0, 2]), rtol=1e-6)
    assert vr.from_spherical((0, 0, 2)).tolist() == [0, 0, 2]


def test_out_may_overlap_anything(each_path):
    steps, start = random_steps(1000), random_steps(1001)
    expected = vr.move_spherical(start[:-1], steps)
    for pick in (lambda p, s: p, lambda p, s: s, lambda p, s: p.base[1:], lambda p, s: np.asfortranarray(p)):
        positions, own_steps = start.copy()[:-1], steps.copy()
        out = pick(positions, own_steps)
        assert vr.move_spherical(positions, own_steps, out=out) is out
        np.testing.assert_array_equal(out, expected)


def test_a_bad_row_spoils_only_itself(each_path):
    steps = random_steps(40)
    steps[3, 0], steps[20, 1] = np.nan, np.inf
    vectors = vr.from_spherical(steps)
    assert np.flatnonzero(np.isnan(vectors).any(axis=1)).tolist() == [3, 20]


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_to_spherical_inverts(each_path, scale):
    vectors = (np.random.default_rng(2).normal(size=(1021, 3)) * scale).astype(np.float32)
    steps = vr.to_spherical(vectors)
    assert relative_error(vectors, steps) < 1e-6
    assert (np.abs(steps[:, 0]) <= np.float32(np.pi)).all() and (steps[:, 1] >= 0).all()


def test_to_spherical_at_the_poles():
    steps = vr.to_spherical([(0, 0, 0), (-0.0, 0, 2), (0, 0, -2), (1e-6, 0, 1)])
    np.testing.assert_allclose(steps, [(0, 0, 0), (0, 0, 2), (0, np.pi, 2), (0, 1e-6, 1)], rtol=1e-6)


def test_bad_arguments_are_named():
    rows = np.zeros((4, 3), np.float32)
    with pytest.raises(ValueError, match=r"steps must have shape \(N, 3\), got shape \(3, 4\)"):
        vr.move_spherical(rows, rows.T)
    with pytest.raises(ValueError, match=r"steps.*positions.*\(2, 3\) and \(4, 3\)"):
        vr.move_spherical(rows, rows[:2])
    with pytest.raises(TypeError, match="positions must hold real numbers"):
        vr.move_spherical(rows + 1j, rows)
    with pytest.raises(TypeError, match=r"out must be a float32 array.*float64"):
        vr.move_spherical(rows, rows, out=np.zeros((4, 3)))
    with pytest.raises(ValueError, match="out must have shape"):
        vr.move_spherical(rows, rows, out=rows[:2])
    with pytest.raises(ValueError, match="out must be writable"):
        vr.move_spherical(rows, rows, out=np.broadcast_to(rows, (4, 3)))
