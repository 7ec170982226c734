"""What Mesh takes and gives: shapes, dtypes, errors, files, threads and several devices."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mesh as twin

import voxray as vr
from voxray import _core
from voxray._mesh import arguments

VERTICES, FACES = twin.box()


@pytest.fixture
def box():
    return vr.Mesh(VERTICES, FACES)


def exit_times(origins, directions):
    return ((np.sign(directions) - origins) / directions).min(-1)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (7,), (3, 0), (5, 4), (2, 3, 70)])
def test_results_have_the_shape_of_the_rays(box, shape):
    directions = np.random.default_rng(0).normal(size=(*shape, 3))
    hits = box.cast((0.1, 0.2, 0.3), directions)
    assert [field.shape for field in hits] == [shape, shape, (*shape, 2), (*shape, 3), shape]
    assert_allclose(hits.t, exit_times(np.array([0.1, 0.2, 0.3]), directions), rtol=1e-6)
    assert box.occluded(directions, (1, 0, 0)).shape == box.contains(directions).shape == shape
    assert box.closest(directions).point.shape == (*shape, 3)
    assert_array_equal(box.cast_all((0, 0, 0), directions).offsets, np.arange(hits.t.size + 1))


def test_all_four_arguments_broadcast(box):
    rng = np.random.default_rng(1)
    origins, directions = rng.uniform(-1, 1, (4, 1, 3)), rng.normal(size=(5, 3))
    tmax = rng.random((6, 1, 1))
    t = exit_times(origins, directions)
    assert_allclose(box.cast(origins, directions, tmax=tmax).t, np.where(t <= tmax, t, np.inf), atol=1e-6)


@pytest.mark.parametrize("dtype", ["i1", ">i4", "i8", "f2", ">f4", "f8", np.longdouble])
def test_any_dtype_and_layout(dtype):
    def awkward(array, dtype):
        return np.asfortranarray(np.array(array, dtype)[::-1])[::-1]

    mesh = vr.Mesh(awkward(VERTICES, dtype), awkward(FACES, ">u8"))
    hits = mesh.cast(awkward([(0, 0, 5), (3, 0, 0)], dtype), awkward([(0, 0, -2), (-4, 0, 0)], dtype))
    assert hits.t.tolist() == [2, 0.5]
    assert hits.normal.tolist() == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("persistent", [False, True])
def test_many_rays_in_either_launch(like_a_gpu, persistent):
    origins, directions = np.random.default_rng(2).uniform(-1, 1, (2, 300_007, 3)).astype(np.float32)
    rays = arguments.rays(origins, directions, 0, np.inf)[1]

    def check():
        handle = vr.Mesh(VERTICES, FACES)._geometry.handle
        t = _core.mesh_query(handle, "cast", len(origins), rays, persistent)[0]
        assert_allclose(t, exit_times(origins, directions), atol=2e-5)

    check()
    with like_a_gpu():
        check()


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"faces": changed(FACES, (7, 1), 8)}, ValueError, r"face 7 is \[4, 8, 5\].* 8 vertices"),
        ({"faces": changed(FACES, (3, 0), -1)}, ValueError, r"face 3 is \[-1, "),
        ({"faces": changed(FACES, (2, 2), 2**32)}, ValueError, "face 2 is"),
        ({"faces": FACES + 1}, ValueError, "subtract 1"),
        ({"faces": FACES * 1.0}, TypeError, "faces must hold integers"),
        ({"faces": [(0, 1, 2, 3)]}, ValueError, "split polygons"),
        ({"vertices": changed(VERTICES, (5, 1), np.nan)}, ValueError, "finite, but vertex 5"),
        ({"vertices": changed(VERTICES, (0, 0), -np.inf)}, ValueError, "finite, but vertex 0"),
        ({"vertices": changed(VERTICES, (6, 2), 1e300)}, ValueError, "1e30.*vertex 6"),
        ({"vertices": VERTICES.T}, ValueError, r"vertices must have shape \(N, 3\)"),
        ({"vertices": "cube.stl"}, TypeError, "vertices must hold real numbers"),
        ({"instances": np.eye(3)}, ValueError, r"\(K, 4, 4\)"),
        ({"instances": [np.eye(4), np.diag([1, 0, 1, 1])]}, ValueError, "instance 1 must be invertible"),
        ({"instances": [changed(np.eye(4), (3, 0), 2)]}, ValueError, "last row of instance 0"),
        ({"instances": [changed(np.eye(4), (0, 3), np.nan)]}, ValueError, "instance 0 holds nan"),
        ({"color": (255, 0, 0)}, ValueError, "color must be from 0 to 1"),
        ({"color": (np.nan, 0, 0)}, ValueError, "color must be from 0 to 1"),
        ({"color": np.zeros((12, 3))}, ValueError, r"\(8, 3\) for each vertex"),
        ({"color": "no such colour"}, ValueError, "colour's name"),
        ({"opacity": 2}, ValueError, "opacity must be from 0 to 1"),
        ({"smooth": "yes"}, TypeError, "smooth must be True or False"),
    ],
)
def test_bad_meshes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        vr.Mesh(**{"vertices": VERTICES, "faces": FACES} | options)


def test_bad_queries_are_named(box):
    with pytest.raises(ValueError, match=r"directions must have shape \(..., 3\)"):
        box.cast((0, 0, 0), (1, 0))
    with pytest.raises(ValueError, match=r"origins \(4, 3\), directions \(5, 3\)"):
        box.occluded(np.ones((4, 3)), np.ones((5, 3)))
    with pytest.raises(ValueError, match="tmax must be a number"):
        box.cast_all((0, 0, 0), (1, 0, 0), tmax=np.nan)
    with pytest.raises(TypeError, match="points must hold real numbers"):
        box.closest(None)


def test_the_core_checks_its_own_arguments(box, device):
    handle, point = box._geometry.handle, np.zeros((2, 3))
    for call in (
        lambda: _core.mesh_create((device._index,), VERTICES, np.array([(0, 1, -1)], np.int32), None),
        lambda: _core.mesh_create((device._index,), VERTICES, FACES.astype(np.int16), None),
        lambda: _core.mesh_refit(None, VERTICES, None),
        lambda: _core.mesh_query(handle, "fit", 2, (point,)),
        lambda: _core.mesh_query(handle, "closest", 3, (point,)),
        lambda: _core.mesh_query(handle, "closest", -1, (point[:1],)),
        lambda: _core.mesh_query(handle, "closest", 2**62, (point[:1],)),
        lambda: _core.mesh_cast_all(handle, 2, (point, point)),
    ):
        with pytest.raises((TypeError, ValueError, MemoryError)):
            call()


def test_a_mesh_keeps_its_values_through_edits_and_failed_updates():
    vertices, faces = VERTICES.copy(), FACES.astype(np.int32)
    mesh = vr.Mesh(vertices, faces)
    vertices[:], faces[:] = 0, 0
    with pytest.raises(ValueError, match=r"shape \(8, 3\), got shape \(7, 3\)"):
        mesh.update(VERTICES[:7])
    with pytest.raises(ValueError, match="vertex 2"):
        mesh.update(changed(VERTICES, 2, np.nan))
    assert mesh.cast((0, 0, 0), (1, 0, 0)).t == 1
    assert_array_equal(mesh.vertices[mesh.faces], VERTICES[FACES])

    mesh.update(VERTICES * 2 + 1e6)
    assert mesh.cast((1e6, 1e6, 1e6), (1, 0, 0)).t == 2
    assert_array_equal(mesh.bounds, [[1e6 - 2] * 3, [1e6 + 2] * 3])


def test_pickling_keeps_geometry_and_looks():
    instances = twin.placements(np.random.default_rng(3), 4)
    colors = np.arange(24, dtype=np.uint8).reshape(8, 3)
    mesh = vr.Mesh(VERTICES, FACES, instances=instances, color=colors, opacity=0.5, smooth=True)
    mesh.update(VERTICES * 2)
    copy = pickle.loads(pickle.dumps(mesh))
    assert (copy.opacity, copy.smooth, copy.devices) == (0.5, True, mesh.devices)
    assert_allclose(copy.color, colors / 255, rtol=1e-6)
    corners = twin.corners(VERTICES * 2, FACES, instances)
    assert_allclose(copy.bounds, [corners.min((0, 1)), corners.max((0, 1))])
    assert_array_equal(copy.cast((0, 0, 0), VERTICES).t, mesh.cast((0, 0, 0), VERTICES).t)


def test_threads_see_one_version_or_another(box):
    directions = np.tile(np.eye(3), (2000, 1))

    def work(step):
        box.update(VERTICES * (1 + step % 2))
        return set(box.cast_all((0, 0, 0), directions).t)

    with ThreadPoolExecutor(8) as pool:
        assert all(seen in ({1}, {2}) for seen in pool.map(work, range(32)))


def test_device_memory_is_given_back(device):
    before = _core.device_memory(device._index)[0]
    mesh = vr.Mesh(VERTICES, FACES, instances=[np.eye(4)])
    mesh.update(VERTICES)
    mesh.cast_all(VERTICES, -VERTICES)
    assert _core.device_memory(device._index)[0] > before
    del mesh
    assert _core.device_memory(device._index)[0] <= before


TWO_DEVICES = """
import numpy as np, voxray as vr
from reference import mesh as twin
pair = [device for device in vr.devices() if "Portable" in device.platform]
if len(pair) != 2:
    raise SystemExit(77)
one, both = (vr.Mesh(*twin.torus(30, 20), device=choice) for choice in (pair[0], pair))
rays = np.random.default_rng(0).normal(size=(2, 100_003, 3))
for query in (vr.Mesh.cast, vr.Mesh.cast_all):
    for mesh in (one, both):
        mesh.update(mesh.vertices * 1.5)
    for got, expected in zip(query(both, *rays), query(one, *rays)):
        np.testing.assert_array_equal(got, expected)

vr._core.swap_lanes(pair[1]._index, 1)  # Now it passes for a GPU, which starts alone.
mixed = vr.Mesh(one.vertices, one.faces, device=pair)
for count in (100, 30_000, 700_000):
    rays = np.random.default_rng(count).normal(size=(2, count, 3))
    np.testing.assert_allclose(mixed.cast(*rays).t, one.cast(*rays).t, rtol=1e-5, atol=1e-5)
"""


def test_two_devices_give_what_one_does():
    environment = os.environ | {"POCL_DEVICES": "pthread pthread", "PYTHONPATH": os.pathsep.join(sys.path)}
    run = subprocess.run([sys.executable, "-c", TWO_DEVICES], env=environment, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("needs PoCL")
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("name", ["box.ply", "a bôx.STL", "box.obj", "box.off", "box.glb"])
def test_files_load(tmp_path, name):
    trimesh = pytest.importorskip("trimesh")
    trimesh.Trimesh(VERTICES, FACES, process=False).export(tmp_path / name)
    mesh = vr.load_mesh(tmp_path / name, opacity=0.5)
    assert (len(mesh.vertices), mesh.opacity) == (8, 0.5)
    assert_array_equal(mesh.vertices[mesh.faces], VERTICES[FACES])


def test_files_keep_colours_and_the_places_of_parts(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    colors = np.arange(24, dtype=np.uint8).reshape(8, 3)
    part = trimesh.Trimesh(VERTICES, FACES, vertex_colors=colors, process=False)
    part.export(tmp_path / "box.ply")
    assert_allclose(vr.load_mesh(tmp_path / "box.ply").color, colors / 255, rtol=1e-6)
    scene = trimesh.Scene(part)
    scene.add_geometry(part, transform=changed(np.eye(4), (0, 3), 5))
    scene.export(tmp_path / "boxes.glb")
    assert vr.load_mesh(tmp_path / "boxes.glb").cast_all((-3, 0, 0), (1, 0, 0)).t.tolist() == [2, 4, 7, 9]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfv 0 0 0\r\nv 1 0 0\r\nv 1 1 0\r\nv 0 1 0\r\nf 1 2 3 4\r\n",
        b"# caf\xe9\nv\t0 0 0\n  v 1  0 0 # here\nv 1 1 \\\n 0\nv 0 1 0\n\tf -4 -3 -2 -1",
        b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\nusemtl b\nf 1/1 3/1 4/1\n",
    ],
)
def test_obj_files_as_people_save_them(tmp_path, content):
    pytest.importorskip("trimesh")
    (tmp_path / "square.obj").write_bytes(content)
    mesh = vr.load_mesh(tmp_path / "square.obj")
    assert mesh.vertices.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert np.sort(mesh.faces).tolist() == [[0, 1, 2], [0, 2, 3]]


def test_bad_files_are_named(tmp_path):
    trimesh = pytest.importorskip("trimesh")
    with pytest.raises(FileNotFoundError, match="absent"):
        vr.load_mesh(tmp_path / "absent.ply")
    whole = trimesh.Trimesh(VERTICES, FACES).export(file_type="ply")
    text = trimesh.Trimesh(VERTICES, FACES).export(file_type="ply", encoding="ascii")
    cut = {"cut.ply": whole[:-40], "cut text.ply": text[:-30]}
    for name, content in {**cut, "points.obj": b"v 0 0 0\n", "mesh.unknown": whole}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=name):
            vr.load_mesh(tmp_path / name)


def test_a_missing_trimesh_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    with pytest.raises(ImportError, match=r'pip install "voxray\[mesh\]"'):
        vr.load_mesh("box.ply")
