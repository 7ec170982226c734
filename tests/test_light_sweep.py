"""Light through a grid of extinction, against closed forms. Grids are [z, y, x]; vectors are (x, y, z)."""

import itertools

import numpy as np
import pytest
from grid_paths import each_path  # noqa: F401

from voxray import _core

CUBES = np.eye(3)
SHEARED = np.array([[0.9, 0.2, 0.0], [-0.1, -1.2, 0.3], [0.1, 0.0, 0.8]])


@pytest.fixture
def sweep(device, path):
    def call(extinction, direction, softness=0.0, matrix=CUBES):
        return _core.light_sweep(device._index, extinction.astype(np.float32), matrix, direction, softness)

    return call


@pytest.fixture
def occlusion(device, path):
    return lambda extinction, matrix=CUBES: _core.light_occlusion(
        device._index, extinction.astype(np.float32), matrix
    )


def world_points(shape, matrix=CUBES):
    """Cell centres, with the grid's centre at the origin."""
    cells = np.stack(np.indices(shape)[::-1], -1) - (np.array(shape[::-1]) - 1) / 2
    return cells @ matrix.T


def unit(vector):
    return np.array(vector) / np.linalg.norm(vector)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 3), (37, 1, 50), (20, 35, 1), (9, 70, 67)])
def test_empty_space_is_fully_lit(sweep, occlusion, shape):
    empty = np.random.default_rng(0).choice([0, -1, np.nan], shape)
    for direction in [(1, 0.2, -0.3), (0, -1, 0), (-0.5, 0.5, 1)]:
        assert (sweep(empty, direction, 0.8, SHEARED) == 1).all()
    assert (occlusion(empty) == 1).all()


@pytest.mark.parametrize(("axis", "sign"), list(itertools.product(range(3), (1, -1))))
@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_light_along_an_axis_is_the_running_product(sweep, axis, sign, scale):
    extinction = np.random.default_rng(1).random((19, 45, 37)) * 0.2
    spacing = np.array([0.5, 1, 2])
    light = sweep(extinction / scale, sign * np.eye(3)[2 - axis], matrix=np.diag(spacing * scale))
    layers = np.moveaxis(extinction, axis, 0)[::sign] * spacing[2 - axis]
    expected = np.exp(layers - layers.cumsum(0))
    np.testing.assert_allclose(np.moveaxis(light, axis, 0)[::sign], expected, rtol=1e-4)


@pytest.mark.parametrize("matrix", [CUBES, SHEARED])
@pytest.mark.parametrize("in_cells", [(0.3, -0.6, 1), (-1, 1, 1), (1.3, 0.2, 1), (-0.4, -1.5, 1)])
def test_a_slabs_shadow_follows_beers_law(sweep, matrix, in_cells):
    extinction = np.zeros((20, 81, 83))
    extinction[3:11] = 0.1
    step = matrix @ in_cells
    light = sweep(extinction, step, matrix=matrix)
    assert (light[:2] == 1).all()
    # A sweep along the slab meets its faces between cells, and finds its thickness to an eighth of one.
    tolerance = 1e-5 if np.abs(in_cells).max() == 1 else 0.1 * np.linalg.norm(step) / 8
    expected = np.exp(-0.1 * 8 * np.linalg.norm(step))
    np.testing.assert_allclose(light[13:, 35:45, 35:45], expected, rtol=tolerance)


@pytest.mark.parametrize("matrix", [CUBES, SHEARED])
@pytest.mark.parametrize("direction", [(0.5, 0.3, 1), (-1, 0.45, -0.6), (0.7, -1, 0.1), (1, 1, -1)])
def test_a_spheres_shadow_stays_sharp_and_in_place(sweep, matrix, direction):
    points = world_points((90, 85, 95), matrix) + 25 * unit(direction)
    light = sweep(1e4 * (np.linalg.norm(points, axis=-1) < 10), direction, matrix=matrix)
    along = points @ unit(direction)
    beside = points - along[..., None] * unit(direction)
    off_axis = np.linalg.norm(beside, axis=-1)
    assert light[(along > 10) & (off_axis < 8.5)].max() < 0.02
    assert light[(off_axis > 12.5) | (along < -10)].min() > 0.98
    far = (along > 35) & (along < 45)
    assert np.linalg.norm(np.average(beside[far], 0, 1 - light[far])) < 0.2


def test_a_surface_that_faces_the_light_does_not_shadow_itself(sweep):
    extinction = np.zeros((12, 40, 40))
    extinction[5:] = np.inf
    light = sweep(extinction, (0.4, -0.7, 1))
    assert (light[5] == 1).all()
    assert (light[6, 2:-2, 2:-2] == 0).all()


@pytest.mark.parametrize("direction", [(1, 0.1, 0.7), (0.3, -1, 0.13)])
def test_grazing_light_leaves_no_stripes_above_a_floor(sweep, direction):
    extinction = np.zeros((12, 40, 40))
    extinction[5:] = 1e4
    assert sweep(extinction, direction)[:5].min() > 0.999


@pytest.mark.parametrize("side", [1, -1])
def test_light_enters_only_the_faces_towards_the_source(sweep, side):
    light = sweep(np.full((30, 5, 40), 0.1), (0.5 * side, 0, 1))[:, 2, ::side]
    z, x = np.indices(light.shape)
    layers = np.minimum(z + 0.5, 2 * (x + 0.5)) - 0.5  # From either face, less the cell's own half.
    np.testing.assert_allclose(light, np.exp(-0.1 * np.hypot(1, 0.5) * layers), rtol=0.04)


@pytest.mark.parametrize(("softness", "distance"), [(0.25, 16), (0.6, 25), (1, 15), (1, 40)])
def test_a_penumbra_is_as_wide_as_the_cones(device, softness, distance):
    extinction = np.zeros((44, 140, 160), np.float32)
    extinction[1, :, :80] = 1e4
    edge = _core.light_sweep(device._index, extinction, CUBES, (0, 0, 1), softness)[1 + distance, 70, 40:120]
    slope, x = np.diff(edge), np.arange(79) - 39
    assert np.average(x, weights=slope) == pytest.approx(0, abs=0.1)
    disc_deviation = distance * np.tan(np.radians(30 * softness)) / 2
    assert np.sqrt(np.average(x**2, weights=slope)) == pytest.approx(disc_deviation, rel=0.15)


@pytest.mark.parametrize("axis", range(3))
def test_a_floor_hides_half_of_the_ambient_light(occlusion, axis):
    extinction = np.zeros((16, 90, 90))
    extinction[:8] = 1e4
    light = np.moveaxis(occlusion(np.ascontiguousarray(np.moveaxis(extinction, 0, axis))), axis, 0)
    np.testing.assert_allclose(light[8:11, 40:50, 40:50], 0.5, atol=0.05)
    assert light[4, 40:50, 40:50].max() < 0.01
    assert light.min() >= 0 and light.max() <= 1


def test_every_path_gives_the_same_light(device, like_a_gpu):
    extinction = np.random.default_rng(2).random((41, 150, 67), np.float32) ** 8
    arguments = device._index, extinction, SHEARED, (0.8, -0.7, 0.75), 0.7
    native = _core.light_sweep(*arguments)
    assert np.array_equal(native, _core.light_sweep(*arguments))
    with like_a_gpu():
        np.testing.assert_allclose(_core.light_sweep(*arguments), native, atol=2e-5)


@pytest.mark.parametrize(
    ("matrix", "direction", "softness", "cause"),
    [
        (np.ones((3, 3)), (0, 0, 1), 0, "invertible"),
        (CUBES, (0, 0, 0), 0, "direction"),
        (CUBES, (np.nan, 0, 1), 0, "direction"),
        (CUBES, (0, 0, 1), 1.5, "softness"),
    ],
)
def test_bad_arguments_are_named(device, matrix, direction, softness, cause):
    with pytest.raises(ValueError, match=cause):
        _core.light_sweep(device._index, np.zeros((2, 2, 2), np.float32), matrix, direction, softness)
