"""Mesh queries against brute force, closed forms and Embree."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mesh as twin

import voxray as vr


@pytest.fixture(params=["native", "like_a_gpu"])
def either_path(request, like_a_gpu):
    with like_a_gpu() if request.param == "like_a_gpu" else contextlib.nullcontext():
        yield


pytestmark = pytest.mark.usefixtures("either_path")


def crossing_counts(mesh, origins, directions, **limits):
    """Checks on the way that the three ray queries agree exactly."""
    first, every = mesh.cast(origins, directions, **limits), mesh.cast_all(origins, directions, **limits)
    counts = np.diff(every.offsets).reshape(first.t.shape)
    assert_array_equal(first.face >= 0, counts > 0)
    assert_array_equal(mesh.occluded(origins, directions, **limits), counts > 0)
    starts = every.offsets[:-1][counts.ravel() > 0]
    for field in first._fields:
        assert_array_equal(getattr(first, field)[counts > 0], getattr(every, field)[starts])
    return counts


def check_against_brute_force(mesh, origins, directions, tmin=0.0, tmax=np.inf):
    triangles = twin.corners(mesh.vertices, mesh.faces, mesh.instances)
    t, u, v, weight = twin.crossings(triangles, origins, directions)
    margin = np.minimum(weight, np.minimum(t - np.reshape(tmin, (-1, 1)), np.reshape(tmax, (-1, 1)) - t))
    clear = (abs(margin) > 1e-4).all(1)
    assert clear.mean() > 0.9
    assert_array_equal(
        crossing_counts(mesh, origins, directions, tmin=tmin, tmax=tmax)[clear], (margin > 0).sum(1)[clear]
    )
    found = mesh.cast_all(origins, directions, tmin=tmin, tmax=tmax)
    assert len(found.t) > 0
    at = found.ray, found.instance * len(mesh.faces) + found.face
    assert (margin[at] > -1e-4).all()
    assert (np.diff(found.t)[np.diff(found.ray) == 0] >= 0).all()

    a, b, c = np.moveaxis(triangles[at[1]], 1, 0)
    point = a + found.uv[:, :1] * (b - a) + found.uv[:, 1:] * (c - a)
    assert_allclose(point, origins[at[0]] + found.t[:, None] * directions[at[0]], atol=1e-5)
    assert np.median(abs(found.uv - np.stack([u[at], v[at]], -1))) < 1e-5
    normal = np.cross(b - a, c - a)
    if mesh.instances is not None:
        normal *= np.sign(np.linalg.det(mesh.instances))[found.instance, None]
    assert_allclose(found.normal, normal / np.linalg.norm(normal, axis=1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize(
    ("count", "copies"), [(1, 0), (2, 0), (9, 0), (513, 0), (2500, 0), (60, 1), (40, 30)]
)
def test_random_scenes_match_brute_force(count, copies):
    rng = np.random.default_rng(count)
    vertices, faces = twin.soup(rng, count)
    instances = twin.placements(rng, copies) if copies else None
    mesh = vr.Mesh(vertices, faces, instances=instances)
    triangles = twin.corners(vertices, faces, instances)
    origins = rng.uniform(-2, 2, (301, 3))
    targets = triangles[rng.integers(len(triangles), size=301)].mean(1) + rng.normal(0, 0.02, (301, 3))
    check_against_brute_force(mesh, origins, targets - origins)
    check_against_brute_force(
        mesh, origins, targets - origins, rng.uniform(-1, 1, 301), rng.uniform(0.5, 2, 301)
    )

    points = np.concatenate([origins[:50], targets[:50]])
    nearest, distances = mesh.closest(points), twin.distances(triangles, points)
    assert_allclose(nearest.distance, distances.min(1), atol=2e-6)
    assert_allclose(
        distances[np.arange(100), nearest.instance * count + nearest.face], distances.min(1), atol=2e-6
    )
    assert_allclose(np.linalg.norm(nearest.point - points, axis=1), distances.min(1), atol=2e-6)
    assert twin.distances(triangles, nearest.point).min(1).max() < 2e-6


@pytest.mark.parametrize("perspective", [True, False])
def test_camera_rays_match_brute_force(perspective):
    rng = np.random.default_rng(5)
    mesh = vr.Mesh(*twin.soup(rng, 300))
    y, x = np.mgrid[-0.1:0.1:21j, -0.6:0.6:203j].reshape(2, -1)
    spread, eye = np.stack([x, y, 0 * x], -1), np.array([0.1, 0.2, 1.3])
    origins, directions = (eye, spread - eye) if perspective else (eye + spread, -eye)
    check_against_brute_force(mesh, *np.broadcast_arrays(origins, directions), tmin=0.3, tmax=1.5 + x)


@pytest.mark.parametrize("width", [8, 37, 130])
def test_a_ray_gets_the_same_hit_in_a_picture_as_among_strangers(width):
    rng = np.random.default_rng(width)
    vertices, faces = twin.torus(16, 8)
    mesh = vr.Mesh(np.round(vertices * 8) / 8, faces)  # Many rays then meet edges and vertices exactly.
    targets = (
        np.stack(np.broadcast_arrays(np.arange(width) - width // 2, np.arange(45)[:, None] - 44, 0), -1) / 32
    )
    targets = targets.reshape(-1, 3)
    order = rng.permutation(len(targets))
    for origins in (targets + np.array([0, 0, 2]), 0 * targets + (0.5, -3, 4), 0 * targets + (3, 0, 1)):
        directions = targets - origins
        directions[rng.integers(200, len(targets), 5)] = np.nan
        assert crossing_counts(mesh, origins, directions).any()
        for together, apart in zip(
            mesh.cast(origins, directions), mesh.cast(origins[order], directions[order]), strict=True
        ):
            assert_array_equal(together[order], apart)


def test_update_matches_brute_force():
    rng = np.random.default_rng(1)
    mesh = vr.Mesh(*twin.soup(rng, 700))
    origins, directions = rng.normal(size=(2, 200, 3))
    mesh.update(twin.soup(rng, 700)[0] * 1.5)
    check_against_brute_force(mesh, origins, directions)
    mesh.update(instances=twin.placements(rng, 3))
    check_against_brute_force(mesh, origins, directions)


@pytest.mark.parametrize("name", ["box", "torus", "instance", "spot.obj", "featuretype.STL"])
def test_no_ray_escapes_a_closed_mesh(name, data_file):
    rng = np.random.default_rng(2)
    if "." in name:
        pytest.importorskip("trimesh")
        mesh = vr.load_mesh(data_file(f"meshes/{name}"))
    else:
        instances = twin.placements(rng, 1) if name == "instance" else None
        mesh = vr.Mesh(*(twin.box() if name == "box" else twin.torus(60, 30, 0.1)), instances=instances)
    triangles = twin.corners(mesh.vertices, mesh.faces, mesh.instances)
    points = rng.uniform(*mesh.bounds, (100, 3))
    inside = abs(twin.winding_numbers(triangles, points)) > 0.5
    assert_array_equal(mesh.contains(points), inside)

    origins = rng.choice(points[inside], 60_000)
    faces = np.arange(3 * len(triangles)).reshape(-1, 3)
    directions = twin.aimed_rays(rng, triangles.reshape(-1, 3), faces, origins)
    assert (crossing_counts(mesh, origins, directions) % 2 == 1).all()


def test_shared_edges_and_vertices_are_crossed_once():
    mesh = vr.Mesh(*twin.box())
    lattice = np.stack(np.mgrid[-1:2, -1:2, -1:2], -1).reshape(-1, 3)
    directions = lattice[lattice.any(1)]
    assert (crossing_counts(mesh, (0, 0, 0), directions) == 1).all()
    assert_allclose(mesh.cast((0, 0, 0), directions).t, 1, rtol=3e-7)

    # Whole lines through lattice points graze corners, run along edges and lie in faces.
    counts = crossing_counts(mesh, lattice[:, None] - 4 * directions, directions)
    assert set(counts.ravel()) == {0, 2}


def test_a_sheet_is_crossed_once_at_every_grid_line():
    i, j = np.indices((16, 16))
    a = (17 * i + j).ravel()
    faces = np.stack([a, a + 17, a + 18, a, a + 1, a + 18], -1).reshape(-1, 3)  # Wound both ways.
    mesh = vr.Mesh(np.stack(np.mgrid[:17, :17, :1], -1).reshape(-1, 3), faces)
    targets = np.stack(np.mgrid[0.5:16:0.5, 0.5:16:0.5, :1], -1)
    for origins in (targets + np.array([0, 0, 3]), np.array([8, 8, 64]), np.array([0.3, -7.1, 2.9])):
        assert (crossing_counts(mesh, origins, targets - origins) == 1).all()


def test_silhouettes_keep_even_parity():
    rng = np.random.default_rng(3)
    vertices, faces = twin.torus(12, 8)
    origins = rng.normal(size=(30_000, 3))
    origins *= 5 / np.linalg.norm(origins, axis=1, keepdims=True)
    counts = crossing_counts(
        vr.Mesh(vertices, faces), origins, twin.aimed_rays(rng, vertices, faces, origins)
    )
    assert set(counts) >= {0, 2, 4}
    assert (counts % 2 == 0).all()


@pytest.mark.parametrize("by_instance", [False, True])
def test_a_far_mesh_is_as_exact_as_one_at_the_origin(by_instance):
    rng = np.random.default_rng(4)
    vertices, faces = twin.torus(40, 20)
    shift = np.array([528980.0, 183526.0, 0.0])
    matrix = np.eye(4)
    matrix[:3, 3] = shift
    stray = np.concatenate([vertices + shift, [(0, 0, 0)]])  # No face uses it.
    mesh = vr.Mesh(vertices, faces, instances=[matrix]) if by_instance else vr.Mesh(stray, faces)
    face = rng.integers(len(faces), size=500)
    a, b, c = np.moveaxis(vertices[faces[face]], 1, 0)
    normal = np.cross(b - a, c - a)
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    surface = (a + b + c) / 3 + shift

    hits = mesh.cast(surface + 1e-3 * normal, -normal)
    assert_array_equal(hits.face, face)
    assert_allclose(hits.t, 1e-3, atol=1e-6)
    assert_allclose(mesh.closest(surface + 1e-3 * normal).point, surface, atol=1e-6, rtol=0)
    assert mesh.contains(surface - 1e-3 * normal).all()
    assert not mesh.contains(surface + 1e-3 * normal).any()


@pytest.mark.parametrize(("size", "length"), [(2.0**-80, 1), (2.0**80, 1), (1, 2.0**-100), (1, 2.0**120)])
def test_units_do_not_matter(size, length):
    vertices, faces = twin.torus(20, 10)
    origins, directions = np.random.default_rng(6).normal(size=(2, 500, 3))
    expected = vr.Mesh(vertices, faces).cast(origins, directions)
    hits = vr.Mesh(vertices * size, faces).cast(origins * size, directions * length)
    assert_array_equal(hits.face, expected.face)
    assert_allclose(hits.t.astype(float) * length / size, expected.t, atol=1e-6)
    assert_allclose(hits.normal, expected.normal, atol=1e-6)


@pytest.mark.parametrize("empty", ["faces", "everything", "instances"])
def test_an_empty_mesh_is_missed(empty):
    vertices, faces = twin.box()
    mesh = {
        "faces": lambda: vr.Mesh(vertices, np.empty((0, 3), int)),
        "everything": lambda: vr.Mesh([], []),
        "instances": lambda: vr.Mesh(vertices, faces, instances=np.empty((0, 4, 4))),
    }[empty]()
    mesh.update(mesh.vertices)
    assert crossing_counts(mesh, (0, 0, 0), np.ones((20, 3))).sum() == 0
    assert not mesh.contains((0, 0, 0))
    nearest = mesh.closest((0, 0, 0))
    assert (nearest.face, nearest.distance, np.isnan(nearest.point).all()) == (-1, np.inf, True)


def test_faces_without_area_are_missed_and_keep_their_numbers():
    rng = np.random.default_rng(7)
    line = np.array([0.1, 0.2, 0.3]) + np.array([[0], [0.37], [1]]) * np.array([0.7, 0.3, 0.1])
    vertices = np.concatenate([line, [(-99, -99, -1), (99, -99, -1), (0, 99, -1)]])
    mesh = vr.Mesh(vertices, [(0, 0, 0), (0, 1, 1), *[(0, 1, 2)] * 100, (3, 4, 5)])
    origins = rng.uniform((-1, -1, 2), (1, 1, 3), (20_000, 3))
    targets = line[0] + rng.random((20_000, 1)) * (line[2] - line[0])
    assert (mesh.cast(origins, targets - origins).face == 102).all()
    assert mesh.closest(targets[:100]).distance.max() < 1e-6


def test_a_face_without_area_still_closes_its_crack():
    rng = np.random.default_rng(8)
    vertices = rng.normal(size=(5, 3))
    vertices[4] = 0.3 * vertices[0] + 0.7 * vertices[1]
    mesh = vr.Mesh(vertices, [(0, 4, 2), (4, 1, 2), (0, 1, 4), (1, 0, 3), (2, 1, 3), (0, 2, 3)])
    origins = rng.dirichlet([5] * 4, 20_000) @ vertices[:4]
    directions = rng.dirichlet([1, 1], 20_000) @ vertices[:2] - origins
    # Where rounding folds the face over its neighbours, a ray crosses three.
    assert (crossing_counts(mesh, origins, directions) % 2 == 1).all()
    assert_allclose(np.linalg.norm(mesh.cast(origins, directions).normal, axis=1), 1, rtol=1e-6)


def test_ten_thousand_equal_faces():
    mesh = vr.Mesh(np.eye(3), np.tile([0, 1, 2], (10_000, 1)))
    directions = np.ones((120, 3))  # More crossings than one launch lists.
    assert (mesh.cast((0, 0, 0), directions).face == 0).all()
    assert_array_equal(mesh.cast_all((0, 0, 0), directions).face, np.tile(np.arange(10_000), 120))


@pytest.mark.parametrize("count", [500, 6000])
def test_nested_faces_do_not_overflow_the_stack(count):
    # Each face's best partner is the next smaller one, so plain clustering makes a chain.
    sizes = np.geomspace(1e-9, 1, count)[:, None, None]
    triangles = sizes * np.array([(-1, -1, -1), (1, -1, 0), (0, 1, 1)])
    mesh = vr.Mesh(triangles.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    assert (crossing_counts(mesh, (0, 0, 0), [(0, 0, 1), (0, 0, -1)], tmin=-np.inf) == count).all()


def test_rays_that_are_not_rays_miss():
    mesh = vr.Mesh(*twin.box())
    bad = np.array([(np.nan, 0, 1), (0, np.nan, 1), (1, 0, np.nan), (np.inf, 0, 0), (0, -np.inf, 1)] * 4)
    assert crossing_counts(mesh, (0, 0, 0), [*bad, (0, 0, 0)]).sum() == 0
    assert crossing_counts(mesh, bad, (0, 0, 1)).sum() == 0
    assert (
        crossing_counts(mesh, (0, 0, 0), (0, 0, 1), tmin=[np.nan, 2, np.inf], tmax=[5, 1, np.inf]).sum() == 0
    )
    assert not mesh.contains(bad).any()
    assert (mesh.closest(bad).face == -1).all()
    miss = mesh.cast((0, 0, 0), (0, 0, 0))
    assert (miss.t, miss.face, miss.instance, *miss.uv, *miss.normal) == (np.inf, -1, -1, 0, 0, 0, 0, 0)


def test_limits_include_their_ends():
    mesh = vr.Mesh(*twin.torus(20, 10))
    origins, directions = np.random.default_rng(9).normal(size=(2, 2000, 3))
    hits = mesh.cast(origins, directions)
    assert_array_equal(mesh.cast(origins, directions, tmin=hits.t, tmax=hits.t).face, hits.face)
    assert not mesh.occluded(origins, directions, tmax=np.nextafter(hits.t, 0)).any()


def test_contains_unites_instances_and_survives_a_hole():
    vertices, faces = twin.box()
    points = np.random.default_rng(10).uniform(-2, 3, (5000, 3))
    inside = (abs(points) < 1).all(1)
    moved = np.eye(4)
    moved[:3, 3] = 0.5
    pair = vr.Mesh(vertices, faces, instances=[np.eye(4), moved])
    assert_array_equal(pair.contains(points), inside | (abs(points - 0.5) < 1).all(1))
    for missing in range(12):
        assert_array_equal(vr.Mesh(vertices, np.delete(faces, missing, 0)).contains(points), inside)


@pytest.mark.parametrize("name", ["bunny.ply", "sponza.ply", "spot.obj", "featuretype.STL"])
def test_real_meshes_match_embree(name, data_file):
    pytest.importorskip("trimesh")
    scene = pytest.importorskip("embreex.rtcore_scene").EmbreeScene()
    mesh = vr.load_mesh(data_file(f"meshes/{name}"))
    add_mesh = pytest.importorskip("embreex.mesh_construction").TriangleMesh
    add_mesh(scene, mesh.vertices.astype(np.float32), mesh.faces.copy())
    rng = np.random.default_rng(11)
    origins = rng.uniform(*mesh.bounds, (50_000, 3)).astype(np.float32)
    directions = rng.normal(size=origins.shape).astype(np.float32)
    expected, hits = scene.run(origins, directions, output=1), mesh.cast(origins, directions)

    t = np.where(expected["primID"] >= 0, expected["tfar"], np.inf)
    assert np.isclose(hits.t, t, rtol=1e-4, atol=1e-5 * np.ptp(mesh.bounds)).mean() > 0.9999
    same = (hits.face == expected["primID"]) & (hits.face >= 0)
    assert same.sum() > 0.99 * np.isfinite(t).sum()  # Sponza has faces that coincide.
    assert np.quantile(abs(hits.uv - np.stack([expected["u"], expected["v"]], -1))[same], 0.99) < 1e-3
