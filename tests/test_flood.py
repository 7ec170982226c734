"""`flood` against SciPy, scikit-image and the plain recurrence."""

import numpy as np
import pytest
from grid_paths import each_path  # noqa: F401
from reference import grids
from scipy import ndimage
from skimage import graph, morphology

import voxray as vr

pytestmark = pytest.mark.usefixtures("path")

SHAPES = [(1, 1, 1), (1, 70, 50), (40, 1, 33), (3, 5, 100), (16, 32, 16), (35, 49, 67)]
FACES = ndimage.generate_binary_structure(3, 1)


def porous(shape, openness=0.6, seed=0):
    """A few seeds, and the cells that are passable."""
    random = np.random.default_rng(seed)
    passable = random.random(shape) < openness
    return passable & (random.random(shape) < 0.003), passable


@pytest.mark.parametrize("openness", [0.33, 0.65, 1])
def test_region_growing_equals_scipy(openness):
    for shape in SHAPES:
        seeds, passable = porous(shape, openness)
        out = vr.flood(seeds, passable=passable)
        assert out.dtype == np.float32
        np.testing.assert_array_equal(out, ndimage.binary_propagation(seeds, mask=passable))


def test_each_region_takes_its_highest_value_and_walls_keep_theirs():
    passable = porous((50, 60, 70), 0.4)[1]
    source = np.random.default_rng(1).standard_normal(passable.shape, np.float32)
    labels, count = ndimage.label(passable)
    expected = np.where(passable, ndimage.maximum(source, labels, np.arange(count + 1))[labels], source)
    np.testing.assert_array_equal(vr.flood(source, passable=passable), expected)
    holed = np.where(passable, source, np.nan)
    np.testing.assert_array_equal(vr.flood(holed), np.where(passable, expected, np.nan))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:skimage")
def test_a_limit_gives_greyscale_reconstruction():
    for shape in SHAPES[1:]:
        image = ndimage.gaussian_filter(np.random.default_rng(2).standard_normal(shape, np.float32), 1.5)
        expected = morphology.reconstruction(image - 0.1, image, footprint=FACES)
        np.testing.assert_array_equal(vr.flood(image - 0.1, limit=image), expected)


def distance_from(seeds, passable):
    return vr.flood(np.where(seeds, 0, np.inf), "value + 1", passable=passable, combine="min")


def test_geodesic_distance_equals_scikit_image():
    seeds, passable = porous((35, 49, 67), 0.4)
    costs = graph.MCP(np.where(passable, 1.0, -1), fully_connected=False).find_costs(np.argwhere(seeds))[0]
    np.testing.assert_array_equal(distance_from(seeds, passable), costs - 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_spiral_is_followed_to_its_end(axis):
    passable = np.stack([grids.spiral(101), np.zeros((101, 101), bool), grids.spiral(101)], axis)
    seeds = np.zeros_like(passable)
    seeds[0, 0, 0] = True
    reached = ndimage.binary_propagation(seeds, mask=passable)
    np.testing.assert_array_equal(vr.flood(seeds, passable=passable), reached)
    np.testing.assert_array_equal(np.sort(distance_from(seeds, passable)[reached]), np.arange(reached.sum()))


@pytest.mark.parametrize("shape", [(20, 35, 40), (30, 45, 3)])
def test_offsets_follow_the_arrays_axes_and_water_does_not_rise(shape):
    seeds, passable = porous(shape, 0.7)

    def spread(value, dz, dy, dx):
        return value * 0.99 - (12 + dz + 3 * dy - 7 * dx)

    for axis in range(3):
        for reverse in (False, True):
            options = {"passable": passable, "backward": False, "axis": axis, "reverse": reverse}
            out = vr.flood(seeds * 900, "value * 0.99 - (12 + dz + 3 * dy - 7 * dx)", **options)
            upwards = tuple((1 if reverse else -1) * (i == axis) for i in range(3))
            expected = grids.flood(seeds * 900, spread, passable=passable, barred=upwards)
            np.testing.assert_array_equal(out, expected)
            assert out.flags.c_contiguous


def test_a_rule_that_never_settles_is_refused():
    rule = "value < 0 ? value : value < 1e9 ? value + 1 : value * 2"
    across_a_face = np.zeros((40, 40, 40), bool)
    across_a_face[3, 3, 15:17] = True
    for start, passable in [(0, None), (0, across_a_face), (1e10, None)]:
        with pytest.raises(ValueError, match="never settles"):
            vr.flood(np.full((40, 40, 40), start), rule, passable=passable)
    assert (vr.flood(np.full((40, 40, 40), -1), rule) == -1).all()


def test_an_infinite_source_spreads():
    source = np.zeros((3, 20, 20))
    source[1, 2, 3] = np.inf
    assert (vr.flood(source) == np.inf).all()


def test_an_empty_grid_stays_empty():
    assert vr.flood(np.zeros((3, 0, 2))).shape == (3, 0, 2)


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"spread": "value - dw"}, vr.BuildError, "value - dw\n            \\^"),
        ({"spread": np.ones((3, 3))}, TypeError, "spread must be an expression"),
        ({"combine": "sum"}, ValueError, "combine must be one of 'max', 'min'"),
        ({"passable": np.ones((2, 2, 3))}, ValueError, "passable must fit"),
        ({"limit": "high"}, TypeError, "limit must hold real"),
        ({"backward": None}, TypeError, "backward must be"),
    ],
)
def test_bad_arguments_are_named(changes, error, cause):
    with pytest.raises(error, match=cause):
        vr.flood(np.ones((2, 2, 2)), **changes)
