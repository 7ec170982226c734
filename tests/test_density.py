import numpy as np
import pytest
from both_paths import each_path as each_path

import voxray as vr


def histogram(points, shape, bounds):
    return np.histogramdd(points[:, ::-1].astype(float), shape, np.transpose(bounds)[::-1])[0]


@pytest.mark.parametrize("count", [0, 50, 200_003])
@pytest.mark.parametrize("origin", [0, 5e5])
def test_counts_equal_numpys(each_path, count, origin):
    shape, bounds = (7, 30, 100), np.array([(-1, -1.5, -0.7), (2, 1.5, 1.4)]) + origin
    points = np.random.default_rng(count).normal(size=(count, 3))
    points[::2] = points[::2].round(1)  # On and beside the faces of cells.
    points = (points + origin).astype(np.float32)
    volume = vr.Particles(points).density(shape, bounds)
    np.testing.assert_array_equal(volume, histogram(points, shape, bounds))
    np.testing.assert_allclose(volume.bounds, bounds, rtol=0, atol=1e-9)


def test_corners_count_and_nan_does_not():
    points = [(0, 0, 0), (4, 2, 1), (4.001, 2, 1), (np.nan, 1, 1), (1, np.inf, 1), (1, 1, -1e-30)]
    counts = np.asarray(vr.Particles(points).density((1, 2, 4), [(0, 0, 0), (4, 2, 1)]))
    assert counts.tolist() == [[[1, 0, 0, 0], [0, 0, 0, 1]]]


def test_a_density_renders_where_its_particles_are():
    cloud = vr.Particles(np.tile([3, -2, 1], (50_000, 1)), seed=0)
    cloud.walk(20, length=0.2)
    volume = cloud.density((40, 50, 60), [(-6, -6, -6), (6, 6, 6)])
    cloud.walk(1, length=100)  # The volume keeps its counts.
    camera = vr.Camera((20, 30, 10), (0, 0, 0))
    alpha = np.asarray(vr.render(volume, camera=camera, size=128, background=None, dtype=np.float32))[..., 3]
    row, column = (np.indices(alpha.shape) * alpha).sum(axis=(1, 2)) / alpha.sum()
    np.testing.assert_allclose((column, row), camera.to_pixels([(3, -2, 1)], 128)[0, :2], atol=0.5)


@pytest.mark.parametrize(
    ("shape", "bounds", "error", "message"),
    [
        ((4, 4), [(0, 0, 0), (1, 1, 1)], ValueError, r"shape must be \(z, y, x\)"),
        ((4, 0, 4), [(0, 0, 0), (1, 1, 1)], ValueError, "shape must be from 1"),
        (2.5, [(0, 0, 0), (1, 1, 1)], TypeError, "shape must be an integer"),
        (10**5, [(0, 0, 0), (1, 1, 1)], MemoryError, "shape asks for"),
        (4, [(0, 1)] * 3, ValueError, r"bounds must have shape \(2, 3\)"),
        (4, [(0, 0, 1), (1, 1, 1)], ValueError, "bounds must be a low and a higher corner"),
    ],
)
def test_bad_grids_are_named(shape, bounds, error, message):
    with pytest.raises(error, match=message):
        vr.Particles(np.zeros((1, 3))).density(shape, bounds)
