"""`RayState` and `march`."""

import pickle

import numpy as np
import pytest
from reference import volume as reference
from volume_scenes import COLOR, FOG, OBLIQUE, blobs, levels, rgba, transfer

import voxray as vr

MIXED = transfer([(0.3, 0), (0.6, 0.04), (0.7, 0.9)])
WHITE_FOG = vr.TransferFunction((1, 1, 1), 0.1)


def block_at(x, color, side=10):
    affine = np.eye(4)
    affine[0, 3] = x
    return vr.Layer(
        vr.Volume(np.ones((side,) * 3, np.float32), affine=affine), vr.TransferFunction(color, 0.1)
    )


def random_rays(volume, count=300):
    random = np.random.default_rng(0)
    low, high = volume.bounds
    origins = random.uniform(1.3 * low - 0.3 * high, 1.3 * high - 0.3 * low, (count, 3))
    return origins, reference.unit(random.uniform(low, high, (count, 3)) - origins)


@pytest.mark.parametrize("lighting", [None, vr.Lighting()])
@pytest.mark.parametrize("memory", [None, 50_000])
def test_any_number_of_passes_gives_the_picture_of_render(lighting, memory):
    volume = vr.Volume(blobs(), affine=OBLIQUE, memory=memory)
    camera = vr.Camera.orbit(volume)
    colors = []
    for max_steps in (None, 7, 1)[: 2 if memory else 3]:
        state, counts = vr.RayState.from_camera(camera, (24, 20)), []
        while not counts or counts[-1]:
            counts.append(vr.march(volume, MIXED, state, max_steps=max_steps, lighting=lighting))
        assert counts == sorted(counts, reverse=True)
        assert (len(counts) == 1) == (max_steps is None)
        colors.append(state.color)
    assert max(levels(color, colors[0]) for color in colors) < 0.01
    assert levels(colors[0], rgba(volume, MIXED, camera=camera, size=(24, 20), lighting=lighting)) < 1
    direct = vr.render(volume, MIXED, camera=camera, size=(24, 20), lighting=lighting, background=(0, 0.5, 1))
    assert np.abs(state.image((0, 0.5, 1)).astype(int) - direct).max() <= 1


@pytest.mark.parametrize("memory", [None, 50_000])
def test_rays_in_every_direction_match_the_twin(memory):
    volume = vr.Volume(blobs(), affine=OBLIQUE, memory=memory)
    origins, directions = random_rays(volume)
    state = vr.RayState(origins, 3 * directions)
    assert vr.march(volume, transfer(), state) == 0
    expected = reference.integrate(
        [reference.Medium(blobs(), OBLIQUE, COLOR, FOG)], origins, directions, 1 / 16
    )
    assert reference.psnr(state.color, expected) > 40


def test_one_lane_marches_the_same(like_a_gpu):
    data = (blobs() * 60000).astype(np.uint16)
    states = [vr.RayState(*random_rays(vr.Volume(data))) for _ in range(2)]
    vr.march(data, None, states[0], lighting=vr.Lighting())
    with like_a_gpu():
        while vr.march(data, None, states[1], max_steps=20, lighting=vr.Lighting()):
            pass
    assert levels(states[0].color, states[1].color) < 1


def test_positions_counts_and_misses():
    origins = np.array([[-20, 3, 3], [-20, 50, 3], [30, 3, 3], [4.5, 3, 3]], float)
    state = vr.RayState(origins, (2, 0, 0))
    np.testing.assert_allclose(state.position, origins)
    ones = np.ones((10, 10, 10), np.float32)
    assert vr.march(ones, WHITE_FOG, state, max_steps=0) == 2
    assert vr.march(ones, WHITE_FOG, state, max_steps=3, step=0.5) == 2
    np.testing.assert_allclose(state.position[:, 0], [1, -20, 30, 6], atol=1e-4)
    assert vr.march(ones, WHITE_FOG, state) == 0
    np.testing.assert_allclose(state.position[:, 0], [9.5, -20, 30, 9.5], atol=1e-4)
    np.testing.assert_allclose(state.color[:, 3], 1 - 0.9 ** np.array([10, 0, 0, 5]), atol=1e-5)
    assert not state.opaque.any()


def test_an_opaque_ray_stops():
    state = vr.RayState((-5, 3, 3), (1, 0, 0))
    assert (
        vr.march(np.ones((9, 9, 90), np.float32), vr.TransferFunction((1, 1, 1), 0.5), state, step=0.5) == 0
    )
    assert state.opaque and state.color[3] >= 1 - 1 / 1024
    assert 9.4 < state.position[0] < 10.1


def test_one_volume_after_another_and_each_ray_in_its_own_order():
    red, blue = block_at(0, (1, 0, 0)), block_at(30, (0, 0, 1), side=100)
    front, behind = 1 - 0.9**10, 1 - 0.9**100
    state = vr.RayState((-9, 4, 4), (1, 0, 0))
    for layer in (red, blue):
        assert vr.march(layer.volume, layer.tf, state) == 0
    np.testing.assert_allclose(state.color[:3], [front, 0, (1 - front) * behind], atol=1.1e-3)

    state = vr.RayState([(-9, 4, 4), (50, 4, 4)], [(1, 0, 0), (-1, 0, 0)])
    assert vr.march([block_at(30, (0, 0, 1)), red], None, state) == 0
    np.testing.assert_allclose(
        state.color[:, [0, 2]], [[front, front * (1 - front)], [front * (1 - front), front]], atol=1e-4
    )


def test_rays_far_from_the_origin():
    layer = block_at(5e5, (1, 1, 1))
    state = vr.RayState((5e5 + 4.25, 3, 3), (1, 0, 0))
    vr.march(layer.volume, layer.tf, state)
    assert state.color[3] == pytest.approx(1 - 0.9**5.25, abs=1e-5)


def test_a_pickled_state_goes_on():
    volume = vr.Volume(blobs())
    state = vr.RayState(*random_rays(volume))
    vr.march(volume, MIXED, state, max_steps=5)
    copy = pickle.loads(pickle.dumps(state))
    assert np.array_equal(copy.position, state.position)
    assert vr.march(volume, MIXED, state) == vr.march(volume, MIXED, copy) == 0
    assert np.array_equal(copy.color, state.color)


def test_no_rays_and_bad_rays():
    state = vr.RayState(np.empty((0, 3)), np.empty((0, 3)))
    assert vr.march(blobs(), MIXED, state) == 0
    assert state.color.shape == (0, 4)
    with pytest.raises(ValueError, match=r"directions.*\(1,\)"):
        vr.RayState((0, 0, 0), [(1, 0, 0), (0, 0, 0)])
    with pytest.raises(ValueError, match="origins"):
        vr.RayState((np.nan, 0, 0), (1, 0, 0))
    with pytest.raises(TypeError, match="state"):
        vr.march(blobs(), MIXED, None)
