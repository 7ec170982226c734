"""`project`, `radiograph`, `slice` and the projection modes of `render`."""

import numpy as np
import pytest
from reference.volume import Medium
from volume_scenes import COLOR, FOG, OBLIQUE, blobs, from_below, levels, rgba

import voxray as vr

REDUCTIONS = {"max": np.nanmax, "min": np.nanmin, "mean": np.nanmean, "sum": np.nansum}
GREY = vr.TransferFunction([(0, (0, 0, 0)), (1, (1, 1, 1))], 1.0)


def along_rays(volume, camera, size, order=1):
    """4,000 values along each ray, NaN for a miss, and the ray's length."""
    medium = Medium(np.asarray(volume, np.float64), volume.affine, COLOR, FOG, order=order)
    origins, directions = (rays.reshape(-1, 3) for rays in camera.rays(size))
    enter, leave = medium.span(origins, directions)
    t = np.linspace(enter, leave, 8001, axis=1)[:, 1::2, None]
    values = medium.values(medium.to_index((origins[:, None] + t * directions[:, None]).reshape(-1, 3)))
    return values.reshape(size, size, -1), np.maximum(leave - enter, 0).reshape(size, size)


@pytest.mark.parametrize("mode", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_along_an_axis_they_are_numpys_reductions(mode, dtype, order):
    data = np.asarray(np.random.default_rng(0).integers(-3000, 3000, (37, 22, 19)), dtype, order=order)
    result = vr.project(
        vr.Volume(data, spacing=(2.5, 0.7, 0.7)), mode, **from_below(data.shape, (2.5, 0.7, 0.7))
    )
    expected = REDUCTIONS[mode](data.astype(float), axis=0) * (2.5 if mode == "sum" else 1)
    assert result.dtype == (np.float64 if dtype == "f8" else np.float32)
    np.testing.assert_allclose(
        result, expected, rtol=0, atol={"max": 0, "min": 0, "mean": 0.005, "sum": 0.5}[mode]
    )


@pytest.mark.parametrize(
    ("name", "axis", "flips"),
    [
        ("superior", 0, (0,)),
        ("inferior", 0, (0, 1)),
        ("posterior", 1, (0,)),
        ("anterior", 1, (0, 1)),
        ("right", 2, (0,)),
        ("left", 2, (0, 1)),
    ],
)
def test_named_views_fit_the_volume(name, axis, flips):
    data = blobs((7, 9, 12))
    expected = np.flip(data.max(axis=axis), flips)
    np.testing.assert_allclose(
        vr.project(data, "max", camera=name, size=expected.shape[::-1]), expected, atol=1e-6
    )


@pytest.mark.parametrize("mode", REDUCTIONS)
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_oblique_rays_match_dense_sampling(mode, interpolation):
    volume = vr.Volume(blobs((20, 23, 19), blur=0.8), affine=OBLIQUE)
    camera = vr.Camera.orbit(volume)
    values, lengths = along_rays(volume, camera, 16, order=int(interpolation == "linear"))
    expected = (
        values.mean(axis=2) * lengths
        if mode == "sum"
        else np.where(lengths > 0, REDUCTIONS[mode](values, axis=2), np.nan)
    )
    result = vr.project(volume, mode, camera=camera, size=16, interpolation=interpolation)
    assert np.array_equal(np.isnan(result), np.isnan(expected))
    # Dense sampling itself misses the odd corner of a cube.
    assert np.nanquantile(np.abs(result - expected), 1 if interpolation == "linear" else 0.97) < (
        0.01 if mode == "sum" else 2e-3
    )


@pytest.mark.parametrize("mode", REDUCTIONS)
def test_holes_are_left_out(mode):
    data = blobs((20, 9, 9))
    data[np.random.default_rng(0).random(data.shape) < 0.1] = np.nan
    np.testing.assert_allclose(
        vr.project(data, mode, **from_below(data.shape)), REDUCTIONS[mode](data, axis=0), atol=1e-4
    )


@pytest.mark.parametrize(("mode", "sign"), [("max", 1), ("min", -1)])
def test_an_extreme_beside_holes_stays_within_the_data(mode, sign):
    random = np.random.default_rng(0)
    data = sign * random.choice([0, 1, 1, np.nan], (12, 12, 12)).astype(np.float32)
    assert np.nanmax(sign * vr.project(data, mode, size=64)) == 1


def test_cubic_finds_a_peak_between_voxels():
    data = np.broadcast_to(-((np.arange(12, dtype=np.float32)[:, None, None] - 5.4) ** 2), (12, 3, 3))
    assert vr.project(data, "max", interpolation="cubic", **from_below(data.shape)) == pytest.approx(
        0, abs=1e-4
    )


def test_float64_keeps_its_digits():
    data = 1e9 + blobs().astype(np.float64)
    np.testing.assert_allclose(
        vr.project(data, "mean", **from_below(data.shape)), data.mean(axis=0), rtol=0, atol=1e-5
    )


def test_clip_limits_a_projection_to_a_slab():
    data, clip = blobs(), [((0, 0, 5), (0, 0, 1)), ((0, 0, 12), (0, 0, -1))]
    np.testing.assert_allclose(
        vr.project(data, "max", clip=clip, **from_below(data.shape)), data[5:13].max(axis=0), atol=1e-6
    )


@pytest.mark.parametrize("mode", ["max", "min", "mean"])
def test_render_colours_the_projection(mode):
    camera = vr.Camera.orbit(blobs())
    values = vr.project(blobs(), mode, camera=camera, size=40)
    expected = np.nan_to_num(np.stack([values, values, values, values * 0 + 1], axis=-1))
    assert levels(rgba(blobs(), GREY, mode=mode, camera=camera), expected) < 0.01


def test_channel_colours_add_in_max_mode():
    red, green = blobs(), blobs(seed=1)
    layers = [
        vr.Layer(red, vr.TransferFunction((1, 0, 0), [(0, 0), (1, 0.2)])),
        vr.Layer(green, vr.TransferFunction("green", range=(0, 1))),
    ]
    for scene in (layers, layers[::-1]):
        picture = vr.render(scene, mode="max", dtype=np.float32, **from_below(red.shape))
        assert (
            levels(picture[..., :3], np.stack([red.max(axis=0), green.max(axis=0), 0 * red[0]], axis=-1))
            < 0.1
        )


def test_radiograph_is_the_attenuation_of_water():
    ct = np.full((40, 6, 6), -3024, np.int16)
    ct[:20] = -1000
    ct[5:15, :3] = 0
    ct[5:15, 3:] = 1000
    result = vr.radiograph(vr.Volume(ct, spacing=(2, 1, 1)), **from_below(ct.shape, (2, 1, 1)))
    np.testing.assert_allclose(result, np.repeat([0.4, 0.8], 3)[:, None] * np.ones(6), atol=1e-4)


@pytest.mark.parametrize("through_projection", [False, True])
def test_calibrated_pixels_agree_with_the_pinhole_formula(through_projection):
    intrinsics = np.array([[5200, 30, 40.3], [0, 4900, 25.8], [0, 0, 1]])
    rotation = np.linalg.qr(np.random.default_rng(2).normal(size=(3, 3)))[0]
    rotation *= np.linalg.det(rotation)
    bead = np.array([12.0, 11, 13])
    pose = np.column_stack([rotation, (0.4, 0.7, 1500) - rotation @ bead])
    camera = (
        vr.Camera.from_projection(-7 * intrinsics @ pose, (90, 60))
        if through_projection
        else vr.Camera.from_intrinsics(intrinsics, np.vstack([pose, (0, 0, 0, 1)]), (90, 60))
    )
    expected = intrinsics @ pose @ (*bead, 1)
    expected = expected[:2] / expected[2]
    np.testing.assert_allclose(camera.to_pixels(bead, (90, 60))[:2], expected, atol=1e-6)

    offsets = np.moveaxis(np.indices((25, 25, 25)), 0, -1) - bead[::-1]
    image = vr.radiograph(
        (1000 * np.exp(-(offsets**2).sum(axis=-1) / 4) - 1000).astype(np.float32), camera=camera
    )
    rows, columns = np.indices(image.shape)
    assert image.shape == (60, 90)
    np.testing.assert_allclose(
        [np.average(columns, weights=image), np.average(rows, weights=image)], expected, atol=0.01
    )


@pytest.mark.parametrize(("plane", "axis"), [("axial", 0), ("coronal", 1), ("sagittal", 2)])
def test_a_slice_is_the_plane_of_voxels(plane, axis):
    data = blobs((7, 9, 12))
    expected = (0.75 * data.take(3, axis) + 0.25 * data.take(4, axis))[::-1]
    picture = vr.slice(data, GREY, plane=plane, position=3.25, size=expected.shape[::-1], dtype=np.float32)
    np.testing.assert_allclose(picture[..., 0], expected, atol=1e-5)


def test_an_oblique_slice_of_a_ramp():
    ramp = np.indices((20, 20, 20)).sum(axis=0).astype(np.float32) / 57
    picture = vr.slice(ramp, GREY, plane=((9, 9, 9), (1, 1, 1)), size=33, background=None, dtype=np.float32)
    assert picture[0, 0, 3] == 0
    np.testing.assert_allclose(picture[12:21, 12:21, 0], 27 / 57, atol=1e-5)


def test_labels_are_filled_or_outlined_on_a_slice():
    marks = np.zeros((3, 12, 12), np.uint8)
    marks[:, 3:9, 3:9] = 5
    scene = [
        vr.Labels(marks, colors={5: (1, 0, 0)}, opacity=0.5, smooth=False),
        np.full(marks.shape, 0.5, np.float32),
    ]
    filled, outlined = (
        vr.slice(scene, GREY, size=12, outline=outline, dtype=np.float32)[..., :3]
        for outline in (False, True)
    )
    inside, core = marks[0] > 0, np.pad(np.ones((4, 4), bool), 4)
    np.testing.assert_allclose(filled, np.where(inside[..., None], (0.75, 0.25, 0.25), 0.5), atol=1e-3)
    np.testing.assert_allclose(outlined, np.where((inside & ~core)[..., None], (1, 0, 0), 0.5), atol=1e-3)


def test_a_wide_thin_slab_sums_exactly_from_above():
    data = blobs((20, 60, 60))
    spacing = (1, 1e5, 1e5)
    sums = vr.project(vr.Volume(data, spacing=spacing), "sum", **from_below(data.shape, spacing))
    np.testing.assert_allclose(sums, data.sum(axis=0), rtol=1e-4)


@pytest.mark.parametrize("mode", ["max", "min"])
def test_a_picture_shows_the_colour_of_the_projected_value(mode):
    """Pictures stop searching outside the transfer function's points, and skip what is transparent."""
    volume = vr.Volume(blobs())
    view = {"camera": vr.Camera.orbit(volume, 50, 25), "size": 48}
    values = vr.project(volume, mode, **view)
    low, middle, high = np.nanpercentile(values, [25, 50, 75])
    for alphas in [(0, 1, 0.5), (0.5, 1, 0), (0.3, 1, 0.6), (0, 1, 0)]:
        tf = vr.TransferFunction(
            [(low, (1, 0, 0)), (high, (0, 0, 1))], list(zip((low, middle, high), alphas, strict=True))
        )
        expected = np.where(np.isnan(values)[..., None], 0, tf(np.nan_to_num(values)))
        expected[..., :3] *= expected[..., 3:]
        assert levels(rgba(volume, tf, mode=mode, **view), expected) < 0.1


def test_a_maximum_of_exactly_zero_shows():
    data = np.zeros((9, 9, 9), np.float32)
    data[:4] = -1
    tf = vr.TransferFunction((1, 1, 1), [(0, 0), (0, 1)])
    assert rgba(data, tf, mode="max", **from_below(data.shape)).min() == 1
