"""Meshes as volumes."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import mesh as twin

import voxray as vr


def centres(volume):
    indices = np.moveaxis(np.indices(volume.shape), 0, -1)
    return indices @ volume.affine[:3, :3].T + volume.affine[:3, 3]


@pytest.mark.parametrize("as_a_gpu", [False, True])
def test_a_far_box_has_its_closed_form_distance(as_a_gpu, like_a_gpu):
    vertices, faces = twin.box()
    half, shift = np.array([1.0, 0.6, 0.3]), np.array([528980.0, 183526.0, 0.0])
    bounds = shift + np.array([(-1.5, -1.1, -0.7), (0.5, 1.3, 0.9)])  # Cuts through the box.
    with like_a_gpu() if as_a_gpu else contextlib.nullcontext():
        volume = vr.Mesh(vertices * half + shift, faces).voxelize((37, 41, 53), bounds, signed_distance=True)
        distances = np.asarray(volume)
    assert volume.shape == (37, 41, 53)
    assert_allclose(volume.bounds, bounds, rtol=0, atol=1e-9)
    beyond = abs(centres(volume) - shift) - half
    expected = np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(-1), 0)
    assert_allclose(distances, expected, atol=1e-6)


@pytest.mark.parametrize("holes", [0, 5])
@pytest.mark.parametrize("copies", [0, 6])
def test_voxels_are_what_contains_says(holes, copies):
    vertices, faces = twin.torus(20, 10, ripple=0.1)
    instances = twin.placements(np.random.default_rng(0), copies) if copies else None
    mesh = vr.Mesh(vertices, faces[holes:], instances=instances)
    volume = mesh.voxelize((19, 30, 23))
    assert_allclose(volume.bounds, mesh.bounds)
    assert 0.02 < np.mean(volume) < 0.6
    assert_array_equal(volume, mesh.contains(centres(volume)))


def test_rows_along_edges_and_faces_leave_no_streaks():
    # Voxel centres lie on the faces: those on the low sides are in, and those on the high sides out.
    volume = vr.Mesh(*twin.box()).voxelize(9, [[-2.25] * 3, [2.25] * 3])
    expected = np.zeros((9, 9, 9))
    expected[2:6, 2:6, 2:6] = 1
    assert_array_equal(volume, expected)


def test_bad_grids_are_named():
    mesh = vr.Mesh(*twin.box())
    with pytest.raises(ValueError, match=r"shape must be \(z, y, x\)"):
        mesh.voxelize((4, 4))
    with pytest.raises(ValueError, match="shape must be from 1"):
        mesh.voxelize((4, 0, 4))
    with pytest.raises(TypeError, match="shape must be an integer"):
        mesh.voxelize(0.1)
    with pytest.raises(ValueError, match="bounds must be a low and a higher corner"):
        vr.Mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)]).voxelize(8)
    with pytest.raises(MemoryError, match="bytes are needed"):
        mesh.voxelize(30_000)
