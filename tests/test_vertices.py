import numpy as np
import pytest
from both_paths import each_path as each_path
from reference import points as twin

import voxray as vr
from voxray import _core

VIEW = twin.translation(0.1, -0.2, -5)
PROJECTION = twin.perspective(50, 4 / 3, 0.5, 20)
VIEWPORT = (10, 20, 640, 480)
CAMERA = VIEW, PROJECTION, VIEWPORT


def cloud(count, dtype=np.float32):
    return np.random.default_rng(count).uniform(-1, 1, (count, 3)).astype(dtype)


def models(count):
    matrices = np.tile(np.eye(4), (count, 1, 1))
    matrices[:, :3] += np.random.default_rng(count).uniform(-0.4, 0.4, (count, 3, 4))
    return matrices


def assert_rows(rows, expected):
    assert rows.dtype == np.float32 and rows.shape == expected.shape
    np.testing.assert_allclose(rows, expected, rtol=5e-7, atol=1e-9)


@pytest.mark.parametrize("count", [0, 1, 3, 255, 256, 1021, 4097, 1_100_003])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_pipeline_matches_the_twin(each_path, count, dtype):
    arguments = cloud(count, dtype), models(1)[0], *CAMERA
    assert_rows(vr.transform_vertices(*arguments), twin.transform_vertices(*arguments))


def test_closed_forms():
    vertices = [(0, 0, -1), (0, 0, -3), (-4, 2, -2), (0, 0, 1), (1, 1, 0)]
    projection = twin.perspective(90, 1, 1, 3)
    window = vr.transform_vertices(vertices, projection=projection, viewport=(0, 0, 100, 50))
    expected = [
        (50, 25, 0, 1),
        (50, 25, 1, 3),
        (-50, 50, 0.75, 2),
        (np.nan,) * 3 + (-1,),
        (np.nan,) * 3 + (0,),
    ]
    np.testing.assert_allclose(window, expected, atol=1e-6)
    np.testing.assert_allclose(vr.transform_vertices(vertices, projection=projection)[2], (-2, 1, 0.5, 2))
    assert vr.transform_vertices((1, 2, 3)).tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("origin", [(0, 0, 0), (5e5, 2e5, 0)])
@pytest.mark.parametrize("lens", [{"fov": 40}, {"height": 5}])
def test_a_cameras_matrices_agree_with_what_render_draws(origin, lens):
    width, height = 301, 200
    camera = vr.Camera(np.add(origin, (5, -4, 3)), origin, **lens)
    pipeline = camera.view_matrix, camera.projection_matrix(width / height, 0.1, 50), (0, 0, width, height)

    def pixels(points):
        x, y = vr.transform_vertices(points, None, *pipeline).T[:2]
        return np.c_[x - 0.5, height - 0.5 - y]

    points = cloud(1000, float) + origin
    np.testing.assert_allclose(pixels(points), camera.to_pixels(points, (width, height))[:, :2], atol=1e-3)

    # The picture of a small round blob has its centroid where the blob's centre is drawn.
    blob = np.exp(-((np.indices((33, 33, 33)) - 16) ** 2).sum(axis=0) / 32).astype(np.float32)
    centre = np.add(origin, (0.3, 0.9, -0.4))
    affine = twin.translation(*(centre - 16 * 0.012)) @ np.diag([0.012, 0.012, 0.012, 1])
    tf = vr.TransferFunction(color=(1, 1, 1), opacity=[(0, 0), (1, 0.05)])
    options = {
        "camera": camera,
        "size": (width, height),
        "lighting": None,
        "background": None,
        "dtype": np.float32,
    }
    alpha = np.asarray(vr.render(vr.Volume(blob, affine=affine), tf, **options))[..., 3].astype(float)
    row, column = (np.indices(alpha.shape) * alpha).sum(axis=(1, 2)) / alpha.sum()
    np.testing.assert_allclose(pixels([centre])[0], (column, row), atol=0.01)


def test_vertices_behind_the_eye_are_nan_in_bulk(each_path):
    arguments = 8 * cloud(5000), None, *CAMERA
    rows = vr.transform_vertices(*arguments)
    assert 100 < np.isnan(rows[:, 0]).sum() == (rows[:, 3] <= 0).sum()
    assert_rows(rows, twin.transform_vertices(*arguments))


def test_homogeneous_and_strided_vertices(each_path):
    vertices = np.random.default_rng(0).uniform(0, 1, (500, 4))
    for view in (
        vertices,
        vertices.astype(">f4"),
        np.asfortranarray(vertices)[::-3],
        vertices[:, :3],
        (9 * vertices).astype(int),
    ):
        assert_rows(vr.transform_vertices(view, None, *CAMERA), twin.transform_vertices(view, None, *CAMERA))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", ">u4", "i8", "u8"])
def test_a_shared_vertex_is_transformed_once_for_each_use(each_path, dtype):
    vertices, faces = cloud(100), np.random.default_rng(1).integers(0, 100, (5000, 3)).astype(dtype)
    faces[:, 0] = 7
    rows = vr.transform_vertices(vertices, None, *CAMERA, indices=faces)
    assert_rows(rows, twin.transform_vertices(vertices[faces], None, *CAMERA))


def test_few_indices_and_none():
    vertices = cloud(1000)
    assert_rows(
        vr.transform_vertices(vertices, indices=[999, 0]), twin.transform_vertices(vertices[[999, 0]])
    )
    assert vr.transform_vertices(vertices, indices=[]).shape == (0, 4)


@pytest.mark.parametrize(("count", "copies"), [(5, 0), (5, 1), (3, 20_000), (1021, 7), (270_000, 2)])
def test_each_model_takes_every_vertex(each_path, count, copies):
    vertices, matrices = cloud(count), models(copies)
    rows = vr.transform_vertices(vertices, matrices, *CAMERA)
    assert_rows(rows, twin.transform_vertices(vertices, matrices[:, None], *CAMERA))


def test_instances_and_indices_together(each_path):
    rng = np.random.default_rng(3)
    vertices, matrices, picks, instance = (
        cloud(50),
        models(9),
        rng.integers(0, 50, 999),
        rng.integers(0, 9, 999),
    )
    rows = vr.transform_vertices(vertices, matrices, *CAMERA, indices=picks, instance=instance)
    assert_rows(rows, twin.transform_vertices(vertices[picks], matrices[instance], *CAMERA))
    assert_rows(vr.transform_vertices(vertices[picks], matrices, *CAMERA, instance=instance), rows)
    every = vr.transform_vertices(vertices, matrices, *CAMERA, indices=picks)
    assert_rows(every[instance, np.arange(999)], rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("doubles", ["as the device has", "without"])
def test_far_from_the_origin(device, like_a_gpu, dtype, doubles):
    origin = np.array([528980.3, -183526.7, 0])
    arguments = (
        (cloud(2000, float) + origin).astype(dtype),
        models(1)[0] @ twin.translation(*-origin),
        *CAMERA,
    )
    has_double = _core.swap_has_double(device._index, False)
    try:
        _core.swap_has_double(device._index, has_double and doubles != "without")
        with like_a_gpu():
            rows = vr.transform_vertices(*arguments)
    finally:
        _core.swap_has_double(device._index, has_double)
    assert_rows(rows, twin.transform_vertices(*arguments))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"indices": [0, 4]}, IndexError, "indices holds 4 at position 1, and there are 4 vertices"),
        ({"indices": np.int8([-1])}, IndexError, "indices holds -1"),
        ({"indices": [2**32]}, IndexError, "indices holds 4294967296"),
        ({"indices": [0.0]}, TypeError, "indices must hold integers"),
        ({"indices": [True] * 4}, TypeError, "indices must hold integers"),
        ({"model": models(2), "instance": [0, 1, 2, 0]}, IndexError, "instance holds 2"),
        ({"model": models(2), "instance": [0]}, ValueError, r"instance must have shape \(4,\)"),
        ({"instance": [0] * 4}, ValueError, r"model must have shape \(K, 4, 4\)"),
        ({"model": np.eye(3)}, ValueError, r"model must have shape \(4, 4\)"),
        ({"view": np.full((4, 4), np.nan)}, ValueError, "view must be finite"),
        ({"viewport": (640, 480)}, ValueError, r"viewport must have shape \(4,\)"),
        ({"viewport": (640, 480, 0, 0)}, ValueError, "viewport must be"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        vr.transform_vertices(cloud(4), **options)
