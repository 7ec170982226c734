"""Several volumes, labels and isosurfaces in one picture; depth and picking."""

import numpy as np
import pytest
from reference import volume as reference
from volume_scenes import COLOR, FOG, OBLIQUE, SOLID, ball, blobs, from_below, levels, rgba, transfer

import voxray as vr

RED, GREEN, BLUE = (1, 0, 0), (0, 1, 0), (0, 0, 1)
ONES = np.ones((10, 4, 4), np.float32)


@pytest.mark.parametrize(("lighting", "bar"), [(None, 40), (vr.Lighting(), 35)])
def test_volumes_on_different_grids_mix_at_every_sample(lighting, bar):
    cyan = [(0, (0, 1, 1))]
    media = [
        reference.Medium(blobs(), np.eye(4), COLOR, FOG),
        reference.Medium(blobs((20, 20, 20), seed=1), OBLIQUE @ np.diag([1.3, 1.3, -1.3, 1]), cyan, SOLID),
    ]
    layers = [vr.Layer(vr.Volume(m.data, affine=m.affine), transfer(m.opacity, m.color)) for m in media]
    camera = vr.Camera.orbit(layers)
    pictures = [rgba(scene, camera=camera, size=28, lighting=lighting) for scene in (layers, layers[::-1])]
    assert levels(*pictures) < 0.01
    assert reference.psnr(pictures[0], reference.integrate(media, *camera.rays(28), 1 / 16, lighting)) > bar


def test_extinctions_add_and_colours_average_or_add():
    layers = [vr.Layer(ONES, vr.TransferFunction(RED, 0.1)), vr.Layer(ONES, vr.TransferFunction(GREEN, 0.1))]
    alpha = 1 - 0.9**20
    np.testing.assert_allclose(
        rgba(layers, **from_below(ONES.shape))[1, 1], np.array([0.5, 0.5, 0, 1]) * alpha, atol=1e-4
    )
    np.testing.assert_allclose(
        rgba(layers, blend="add", **from_below(ONES.shape))[1, 1], np.array([1, 1, 0, 1]) * alpha, atol=1e-4
    )


@pytest.mark.parametrize("count", [8, 9])
def test_many_volumes_one_behind_another(count):
    colors = np.random.default_rng(0).random((count, 3))
    layers = []
    for index, color in enumerate(colors):
        affine = np.eye(4)[[2, 1, 0, 3]]
        affine[2, 3] = 3 * index
        layers.append(vr.Layer(vr.Volume(ONES[:2], affine=affine), vr.TransferFunction(color, 0.1)))
    weights = 0.19 * 0.81 ** np.arange(count)
    np.testing.assert_allclose(
        rgba(layers[::-1], **from_below(ONES.shape))[1, 1], [*weights @ colors, weights.sum()], atol=1e-4
    )


def test_bare_volumes_get_distinct_colours():
    left = np.zeros((16, 16, 32), np.float32)
    left[4:12, 4:12, 3:11] = 1
    picture = rgba([left, left[..., ::-1]], **from_below(left.shape))
    assert picture[8, [7, 24], 3].min() > 0.5
    assert np.abs(picture[8, 7, :3] - picture[8, 24, :3]).max() > 0.5


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize(
    ("dtype", "labels"), [("u1", (1, 2, 3)), ("i8", (-5, 2, 70_000)), ("f8", (1, 2, 2**40))]
)
def test_no_label_is_invented(smooth, dtype, labels):
    data = np.zeros((12, 12, 12), dtype)
    data[2:10, 2:10, 2:6], data[2:10, 2:10, 6:10] = labels[0], labels[2]
    layer = vr.Labels(data, colors=dict(zip(labels, (RED, GREEN, BLUE), strict=True)), smooth=smooth)
    picture = rgba(layer, camera=vr.Camera.orbit(layer, 80, 30), size=48)
    assert picture[..., 1].max() == 0
    assert picture[..., 0].max() > 0.99 < picture[..., 2].max()
    assert np.array_equal(np.asarray(layer), data)


def test_label_opacity_and_default_colours():
    data = np.tile(np.array([0, 1, 7, 300, -4], np.int16), (6, 1, 1))
    layer = vr.Labels(data, opacity={1: 0.1, 7: 0, 300: 0.3, -4: 0.2})
    picture = vr.render(layer, lighting=None, background=None, dtype=np.float32, **from_below(data.shape))[0]
    np.testing.assert_allclose(picture[:, 3], 1 - (1 - np.array([0, 0.1, 0, 0.3, 0.2])) ** 6, atol=1e-4)
    np.testing.assert_allclose(picture[3, :3], vr.Labels(np.full((1, 1, 1), 300)).color_of(300), atol=1e-3)
    palette = np.array([layer.color_of(label) for label in range(1, 21)])
    assert (np.linalg.norm(palette[:, None] - palette, axis=-1) + np.eye(20)).min() > 0.1


def test_more_labels_than_sixteen_bits_hold():
    data = np.arange(1, 1 + 300 * 300).reshape(1, 300, 300) * 3
    layer = vr.Labels(data, opacity=1.0, smooth=False)
    np.testing.assert_allclose(
        rgba(layer, **from_below(data.shape))[299, 298, :3], layer.color_of(data[0, 299, 298]), atol=2e-3
    )


def test_labels_must_be_whole_numbers():
    with pytest.raises(ValueError, match="whole numbers"):
        vr.Labels(blobs())


def test_a_mask_in_another_orientation_follows_its_own_affine():
    scan = vr.Volume((blobs() * 255).astype(np.uint8), affine=OBLIQUE)
    mask = (blobs() > 0.65).astype(np.uint8)
    reorder = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [-1, 0, 0, 40], [0, 0, 0, 1]])
    masks = [
        vr.Labels(mask, affine=OBLIQUE),
        vr.Labels(mask.transpose(2, 0, 1)[::-1].copy(), affine=OBLIQUE @ reorder),
    ]
    tf = vr.TransferFunction((1, 1, 1), [(0, 0), (255, 0.03)])
    pictures = [rgba([scan, labels], tf, step=0.1) for labels in masks]
    assert reference.psnr(*pictures) > 40
    assert reference.psnr(pictures[0], rgba(scan, tf)) < 25
    assert np.array_equal(vr.Labels(scan).affine, OBLIQUE)


def sphere_hits(camera, size, centre, radius):
    origins, directions = camera.rays(size)
    middle = ((centre - origins) * directions).sum(axis=-1)
    miss = np.linalg.norm(origins + middle[..., None] * directions - centre, axis=-1)
    half_chord = np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return middle - half_chord, half_chord / radius, miss


@pytest.mark.parametrize(("interpolation", "tolerance"), [("linear", 0.08), ("cubic", 0.005)])
def test_an_isosurface_is_where_the_sphere_is(interpolation, tolerance):
    camera = vr.Camera.orbit(ball())
    distance, _, miss = sphere_hits(camera, 48, 16, 12)
    depth = vr.depth(-ball(), camera=camera, size=48, mode="iso", isovalue=-12, interpolation=interpolation)
    np.testing.assert_allclose(depth[miss < 11], distance[miss < 11], atol=tolerance)
    assert np.isinf(depth[miss > 12]).all()


def test_an_isosurface_has_smooth_normals():
    camera = vr.Camera.orbit(ball())
    _, facing, miss = sphere_hits(camera, 48, 16, 12)
    lighting = vr.Lighting(ambient=0, diffuse=1, specular=0)
    picture = rgba(
        -ball(), vr.TransferFunction(RED), camera=camera, size=48, mode="iso", isovalue=-12, lighting=lighting
    )
    np.testing.assert_allclose(picture[miss < 11, 0], facing[miss < 11], atol=0.01)


def test_an_isosurface_is_closed_at_the_border_and_at_clipping_planes():
    options = {
        "mode": "iso",
        "isovalue": 0.5,
        "lighting": vr.Lighting(ambient=0, diffuse=1, specular=0),
        **from_below(ONES.shape),
    }
    np.testing.assert_allclose(rgba(ONES, vr.TransferFunction(RED), **options)[..., 0], 1, atol=1e-4)
    clipped = rgba(ONES, vr.TransferFunction(RED), clip=[((1.5, 1.5, 5), (0.6, 0, 0.8))], **options)
    np.testing.assert_allclose(clipped[..., 0], 0.8, atol=1e-4)


def test_an_eye_inside_the_solid_sees_its_wall():
    camera = vr.Camera((16, 16, 16), (0, 3, 9), fov=90)
    np.testing.assert_allclose(
        vr.depth(-ball(), camera=camera, size=16, mode="iso", isovalue=-12), 12, atol=0.05
    )


def test_nearest_isosurface_is_exact_cubes():
    data = (np.random.default_rng(3).random((5, 5, 5)) < 0.3).astype(np.float32)
    camera = vr.Camera.orbit(data)
    origins, directions = (rays[..., None, :] for rays in camera.rays(48))
    low, high = ((np.argwhere(data)[:, ::-1] + side - origins) / directions for side in (-0.5, 0.5))
    enter = np.minimum(low, high).max(axis=-1)
    expected = np.where(enter < np.maximum(low, high).min(axis=-1), enter, np.inf).min(axis=-1)
    np.testing.assert_allclose(
        vr.depth(data, camera=camera, size=48, mode="iso", isovalue=0.5, interpolation="nearest"),
        expected,
        atol=1e-3,
    )


@pytest.mark.parametrize("opacity", [0.2, 0.5, 0.99])
def test_depth_is_where_the_opacity_is_reached(opacity):
    depth = vr.depth(ONES, vr.TransferFunction(RED, 0.1), opacity=opacity, **from_below(ONES.shape))
    inside = np.log1p(-opacity) / np.log(0.9)
    np.testing.assert_allclose(depth, 19.5 + inside if inside < 10 else np.inf, atol=1e-3)


def test_pick_names_the_layer_and_the_voxel():
    marks = np.zeros((10, 4, 4), np.int32)
    marks[6, 1, 2] = 70_000
    scan = vr.Volume(np.zeros((10, 4, 4), np.uint8))
    scene = [vr.Layer(scan, transfer()), vr.Labels(marks, opacity=1.0)]
    view = from_below(marks.shape)
    hit = vr.pick(scene, pixel=(2, 1), **view)
    assert (hit.layer, hit.index, hit.value) == (scene[1], (6, 1, 2), 70_000)
    np.testing.assert_allclose(hit.point, (2, 1, 5.5), atol=0.13)
    assert vr.pick(scene, pixel=(0, 3), **view) is None
    with pytest.raises(ValueError, match="pixel"):
        vr.pick(scene, pixel=(4, 0), **view)


def test_labels_keep_their_place_wherever_they_are_passed():
    data = np.zeros((5, 6, 7), np.int32)
    data[1:3, 2:4, 3:6] = 70000
    labels = vr.Labels(data, affine=np.diag([2, -3, 4, 1]))
    for made in (vr.Labels(labels, colors={70000: "gold"}), vr.Volume(labels)):
        np.testing.assert_array_equal(made.affine, labels.affine)
        np.testing.assert_array_equal(np.asarray(made), data)


def test_labels_that_a_volume_has_rounded_are_refused():
    data = np.array([[[0, 7, 484682470, 484682475]]], np.uint32)
    np.testing.assert_array_equal(np.asarray(vr.Labels(data)), data)
    with pytest.raises(ValueError, match="load_labels"):
        vr.Labels(vr.Volume(data))
    with pytest.raises(ValueError, match="64 bits"):
        vr.Labels(data * 1e30)


def test_a_pick_on_a_smooth_border_gives_the_label_that_shows():
    z, y, x = np.indices((16, 16, 16)) - 8
    data = np.where(x * x + y * y + z * z < 30, 1 + 2 * (x > 0), 0).astype(np.uint8)
    labels = vr.Labels(data)
    view = {"camera": vr.Camera.orbit(labels), "size": 20, "opacity": 0.1}
    seen = np.argwhere(np.isfinite(vr.depth(labels, **view)))
    picks = [vr.pick(labels, pixel=(column, row), **view) for row, column in seen]
    assert {pick.value for pick in picks} == {1, 3}
    assert all(data[pick.index] == pick.value for pick in picks)
