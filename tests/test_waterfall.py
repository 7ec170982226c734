"""`waterfall` against the plain recurrence, in each way of getting values across blocks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grid_paths import each_path  # noqa: F401
from reference import grids

import voxray as vr
from voxray import _core
from voxray._grid import arguments as grid_arguments

LAYERS, BANDS, TILES, EXCHANGE = 1, 2, 3, 4
# (strategy, depth, rows, group_x, group_y, ahead); zeros are chosen by the engine.
PLANS = {
    "layers": (LAYERS, 0, 0, 0, 0, 0),
    "one band": (BANDS, 5, 1000, 0, 0, 0),
    "bands": (BANDS, 4, 5, 0, 0, 0),
    "tiles": (TILES, 0, 0, 0, 0, 0),
    "exchange": (EXCHANGE, 0, 0, 0, 0, 0),
}
SHAPES = [(1, 1, 1), (2, 1, 70), (40, 3, 1), (50, 7, 16), (1, 40, 33), (23, 37, 71), (19, 97, 33)]


def random_case(shape, radius=1, seed=0):
    random = np.random.default_rng(seed)
    weights = random.random((2 * radius + 1,) * 2, np.float32)
    transmit = random.random(shape, np.float32) * (random.random(shape) > 0.1)
    return random.standard_normal(shape, np.float32), weights / weights.sum(), transmit


def assert_close(actual, expected):
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-6 * np.abs(expected).max())


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("boundary", ["open", "wrap"])
def test_every_strategy_equals_the_recurrence_and_repeats(device, plan, boundary):
    if plan == "exchange" and device.kind != "cpu" and "NVIDIA" not in device.vendor:
        pytest.skip("this device has no fence between work-groups")
    for shape in SHAPES:
        source, weights, transmit = random_case(shape)
        wrap = boundary == "wrap"
        arguments = device._index, source, transmit, weights, None, 1, 0, 0, False, wrap, PLANS[plan]
        out = _core.waterfall(*arguments)
        assert_close(out, grids.waterfall(source, weights, transmit=transmit, boundary=boundary))
        assert out.tobytes() == _core.waterfall(*arguments).tobytes()


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize("reverse", [False, True])
def test_any_axis_either_way(path, axis, reverse):
    for shape in SHAPES:
        source, weights, transmit = random_case(shape)
        options = {"transmit": transmit, "axis": axis, "reverse": reverse}
        assert_close(vr.waterfall(source, weights, **options), grids.waterfall(source, weights, **options))


def test_the_largest_radius_wraps_round_a_narrow_grid_many_times():
    source, weights, _ = random_case((3, 2, 5), 32)
    expected = grids.waterfall(source, weights, boundary="wrap")
    assert_close(vr.waterfall(source, weights, boundary="wrap"), expected)


@pytest.mark.parametrize("radius", [0, 8])
def test_any_radius(path, radius):
    for shape, boundary in [((4, 45, 50), "open"), ((4, 45, 50), "wrap"), ((3, 2, 5), "wrap")]:
        source, weights, _ = random_case(shape, radius)
        expected = grids.waterfall(source, weights, boundary=boundary)
        assert_close(vr.waterfall(source, weights, boundary=boundary), expected)


@pytest.mark.parametrize("boundary", ["open", "wrap"])
def test_max_of_weights_is_exact(path, boundary):
    source, weights, transmit = random_case((21, 45, 50))
    source = -np.abs(source)  # A zero that came in from outside would win.
    source[15, 3, 4] = np.nan
    options = {"transmit": transmit, "combine": "max", "boundary": boundary}
    expected = grids.waterfall(source, 9 * weights, **options)
    np.testing.assert_array_equal(vr.waterfall(source, 9 * weights, **options), expected)


def test_min_of_an_expression_is_exact_and_walls_take_nothing(path):
    source, _, transmit = random_case((21, 45, 50))
    source = np.where(source > 2, source, np.inf)
    options = {"radius": 1, "transmit": transmit > 0, "combine": "min"}

    def spread(value, dy, dx):
        return value * 1.1 + np.sqrt(np.float32(1 + dy * dy + dx * dx)) / (3 + dx)

    out = vr.waterfall(source, "value * 1.1 + sqrt(1 + dy*dy + dx*dx) / (3 + dx) // steps", **options)
    np.testing.assert_array_equal(out, grids.waterfall(source, spread, **options))


def test_an_expression_is_not_applied_outside_the_grid(path):
    source = random_case((9, 35, 40))[0]
    out = vr.waterfall(source, "dy > 0 && dx != -1 ? max(value, 0) / 8 : 0.25 * -abs(dx)", radius=1)

    def spread(value, dy, dx):
        return np.maximum(value, 0) / 8 if dy > 0 and dx != -1 else 0.25 * -abs(dx)

    assert_close(out, grids.waterfall(source, spread, radius=1))


def test_mass_is_conserved_around_a_periodic_boundary(path):
    source = np.zeros((300, 61, 63), np.float32)
    source[0] = np.random.default_rng(0).random(source.shape[1:])
    weights = np.array([[1, 2, 0], [3, 4, 1], [0, 2, 3]]) / 16
    mass = vr.waterfall(source, weights, transmit=1, boundary="wrap").sum((1, 2), np.float64)
    np.testing.assert_allclose(mass, mass[0], rtol=1e-6)


@pytest.mark.parametrize("boundary", ["open", "wrap"])
def test_a_wide_layer(path, boundary):
    source, weights, transmit = random_case((9, 523, 531))
    options = {"transmit": transmit, "boundary": boundary}
    assert_close(vr.waterfall(source, weights, **options), grids.waterfall(source, weights, **options))


def test_a_drop_moves_by_the_offset_of_its_weight():
    source = np.zeros((5000, 4, 7))
    source[0, 0, 0] = 1
    out = vr.waterfall(source, [[0, 0, 0], [0, 0, 0], [1, 0, 0]], transmit=1, boundary="wrap")
    k = np.arange(5000)
    assert (out[k, k % 4, -k % 7] == 1).all() and out.sum() == 5000


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.uint8),
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.tolist(),
    ],
)
def test_any_array_gives_the_same_result(convert):
    source = np.random.default_rng(0).integers(0, 9, (5, 6, 7)).astype(np.float32)
    source.flags.writeable = False
    weights, wall = random_case(source.shape)[1], source[0] > 2
    expected = vr.waterfall(source, weights, transmit=np.tile(wall, (5, 1, 1)))
    np.testing.assert_array_equal(vr.waterfall(convert(source), weights, transmit=wall), expected)


def test_an_empty_grid_stays_empty():
    assert vr.waterfall(np.zeros((3, 0, 2)), [[1]]).shape == (3, 0, 2)


def test_threads_share_the_engine():
    cases = [random_case((30, 50, 60), seed=seed) for seed in range(8)]

    def pour(case):
        return vr.waterfall(case[0], case[1], transmit=case[2]).tobytes()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(pour, cases)) == list(map(pour, cases))


@pytest.mark.parametrize(
    ("spread", "place"),
    [
        ("value * dz", "value * dz\n            ^"),
        ("value *\n  (1 + oops)", "  (1 + oops)\n           ^"),
        ("value *", "value *\n           ^"),
        ("value; while (1) {}", "while (1) {}\n         ^"),
        ("value \N{MINUS SIGN} 1", "1\n          ^"),
        (" ", "expected an expression"),
    ],
)
def test_a_bad_expression_is_pointed_into(spread, place):
    with pytest.raises(vr.BuildError) as caught:
        vr.waterfall(np.ones((2, 2, 2)), spread, radius=1)
    assert place in str(caught.value)


@pytest.mark.parametrize(
    ("spread", "log", "place"),
    [
        (
            "1 +\nvalue * dz",
            "<kernel>:850:9: error: use of 'dz'\nvalue * dz\n        ^\n",
            "spread:2:9: use of",
        ),
        ("value *", "<kernel>:851:1: error: expected expression\n); }\n^\n", "spread:1:8: expected"),
    ],
)
def test_nvidias_line_numbers_become_the_users(spread, log, place):
    assert str(grid_arguments.explained(vr.BuildError("", log), spread, "value")).startswith(place)


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"source": np.ones((2, 2))}, ValueError, "source must have 3 dimensions"),
        ({"source": np.ones((2, 2, 2), complex)}, TypeError, "source must hold real"),
        ({"source": np.full((2, 2, 2), 1e40)}, ValueError, "source must fit float32"),
        ({"source": np.broadcast_to(0, (2048,) * 3)}, MemoryError, "limit is 2147483648"),
        ({"spread": np.ones((2, 2))}, ValueError, "odd side"),
        ({"spread": np.ones((67, 67))}, ValueError, "at most 32"),
        ({"spread": [[np.nan]]}, ValueError, "spread must be finite"),
        ({"spread": "value"}, ValueError, "radius must be given"),
        ({"radius": 2}, ValueError, "radius must be 1"),
        ({"transmit": np.ones(3)}, ValueError, "transmit must fit"),
        ({"combine": "mean"}, ValueError, "combine must be one of"),
        ({"boundary": "closed"}, ValueError, "boundary must be one of"),
        ({"axis": 3}, ValueError, "axis must be"),
        ({"reverse": "yes"}, TypeError, "reverse must be"),
    ],
)
def test_bad_arguments_are_named(changes, error, cause):
    with pytest.raises(error, match=cause):
        vr.waterfall(**{"source": np.ones((2, 2, 2)), "spread": np.ones((3, 3))} | changes)


def test_built_expressions_are_bounded_and_built_again():
    limit = _core.swap_rule_limit(1)
    try:
        for factor in (2, 3, 2):
            out = vr.waterfall(np.ones((2, 1, 1)), f"value * {factor}", radius=0)
            assert out[1, 0, 0] == 1 + factor
            assert _core.rules_kept() == 1
    finally:
        _core.swap_rule_limit(limit)
