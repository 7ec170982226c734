"""Values and proportions at the end of what floats hold."""

import pickle

import numpy as np
import pytest

import voxray as vr

STEPS = np.random.default_rng(0).integers(0, 100, (5, 6, 7))
BASES = [("i8", 2**53), ("i8", 2**62 + 77), (">i8", -(2**63)), ("i8", 2**63 - 100), ("u8", 2**64 - 100)]


@pytest.mark.parametrize(("dtype", "base"), BASES)
def test_64_bit_integers_keep_their_differences(dtype, base):
    data = (STEPS.astype(object) + base).astype(dtype)
    volume = vr.Volume(data)
    assert np.asarray(volume).tolist() == data.tolist()
    assert np.asarray(pickle.loads(pickle.dumps(volume))).tolist() == data.tolist()
    hit = vr.pick(volume, vr.TransferFunction(opacity=1), size=9, pixel=(4, 4))
    assert hit.value == int(data[hit.index])
    assert vr.render(volume, size=9)[4, 4, :3].any()


def test_one_long_integer_that_the_sample_misses_keeps_its_difference():
    data = np.full((90, 90, 90), 2**60 + 1)
    data[3, 80, 5] += 1
    assert np.array_equal(np.asarray(vr.Volume(data)), data)


def test_a_sum_through_the_most_slender_volume_is_right_to_a_fifth_of_a_voxel():
    volume = vr.Volume(np.ones((10, 10, 10), np.float32), spacing=(1, 1e5, 1e4))
    assert vr.project(volume, "sum", camera="superior", size=33)[16, 16] == pytest.approx(10, abs=0.2)
