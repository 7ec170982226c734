"""`render(array)` with nothing else shows the object: no black frame, and no solid box."""

import numpy as np
import pytest
from scipy import ndimage
from volume_scenes import ball, from_below

import voxray as vr

RADIUS = ball(49)
RANDOM = np.random.default_rng(0)
OBJECTS = {
    "ct": np.select([RADIUS < 10, RADIUS < 19, RADIUS < 30], [900, 40, -1000], -3024)
    + RANDOM.normal(0, 15, RADIUS.shape),
    "mri": np.hypot(
        400 * (RADIUS < 14) + RANDOM.normal(0, 25, RADIUS.shape), RANDOM.normal(0, 25, RADIUS.shape)
    ),
    "noisy microscopy": RANDOM.poisson(100 + 45 * (RADIUS < 12)),
    "cryo-em": 0.02 * (RADIUS < 12) - 0.003 * (abs(RADIUS - 14) < 2) + RANDOM.normal(0, 0.002, RADIUS.shape),
    "bright field": 200 - 150 * (RADIUS < 12) + RANDOM.normal(0, 5, RADIUS.shape),
    "ten decades": 1e45 / (1.0 + RADIUS.astype(float)) ** 6,
    "mask": RADIUS < 12,
    "low labels": 1 * (RADIUS < 14) + 200 * (RADIUS < 5),
}


def alpha_of(data):
    return vr.render(data, background=None, dtype=np.float32, **from_below(data.shape))[..., 3]


@pytest.mark.parametrize("kind", OBJECTS)
def test_the_object_shows_against_a_clear_background(kind):
    alpha = alpha_of(OBJECTS[kind].astype(np.float64))
    assert alpha[RADIUS[24] < 7].min() > 0.5
    assert alpha[RADIUS[24] > 23].mean() < 0.15


def test_a_field_over_ten_decades_shows_more_than_its_peak_beside_a_vacuum():
    field = OBJECTS["ten decades"].copy()
    field[:3] = 0
    assert vr.TransferFunction.auto(field).scale == "log"
    rounded = np.where(RADIUS < 14, OBJECTS["mri"], RANDOM.normal(0, 1e-10, RADIUS.shape)).clip(0)
    assert vr.TransferFunction.auto(rounded).scale == "linear"


@pytest.mark.parametrize("fill", [1e20, -1e30, np.finfo(np.float32).max, -9999, -999, -999.9, -32768, 99999])
def test_a_fill_value_is_not_taken_for_the_object(fill):
    data = OBJECTS["mri"].astype(np.float32)
    data[:6] = fill
    alpha = alpha_of(data)
    assert alpha[RADIUS[24] < 7].min() > 0.5
    assert alpha[RADIUS[24] > 23].mean() < 0.15


@pytest.mark.parametrize(
    "values", [280 + OBJECTS["ten decades"] ** 0.1 / 1e4, 1 + OBJECTS["mask"], 7 + 0 * RADIUS]
)
def test_land_that_is_marked_minus_9999_is_clear(values):
    data = values.astype(np.float32)
    data[:, :, :15] = -9999
    alpha = alpha_of(data)
    assert alpha[:, :14].max() == 0
    assert alpha[20:28, 20:28].min() > 0.3


def test_values_that_only_look_like_a_fill_are_shown():
    for data in (999 * OBJECTS["mask"], np.minimum(3 * OBJECTS["mri"], 999), -9999 * OBJECTS["mask"]):
        assert alpha_of(data)[RADIUS[24] < 7].min() > 0.5
    ct = OBJECTS["ct"].round().clip(-999)
    assert alpha_of(ct).max() > 0.9
    assert vr.TransferFunction.auto(ct).opacity == vr.TransferFunction.auto(ct - 1).opacity


def test_plain_noise_is_no_black_frame():
    noise = np.random.default_rng(1).normal(size=RADIUS.shape)
    assert alpha_of(noise).mean() > 0.3
    assert np.median(alpha_of(noise + 3 * (RADIUS < 5))) < 0.1


def test_both_lobes_of_a_signed_field_show():
    x = np.arange(49) - 24
    picture = vr.render(
        (x * np.exp(-(RADIUS**2) / 80)).astype(np.float32), **from_below(RADIUS.shape)
    ).astype(int)
    assert picture[24, 18, 2] - picture[24, 18, 0] > 30 < picture[24, 30, 0] - picture[24, 30, 2]


def test_a_field_that_fills_its_box_shows_structure():
    field = ndimage.gaussian_filter(RANDOM.normal(size=RADIUS.shape), 4).astype(np.float32)
    picture = vr.render(field, **from_below(field.shape))[..., :3]
    assert picture.std(axis=(0, 1)).max() > 25
    assert alpha_of(field).min() < 0.7


def test_one_bright_voxel_that_the_sample_misses():
    data = np.zeros((120, 120, 120), np.float32)
    data[17, 90, 33] = 5
    assert np.argwhere(alpha_of(data) > 0.3).tolist() == [[90, 33]]


@pytest.mark.parametrize(
    "name", ["T1.nii.gz", "ct_cropped.nii.gz", "CT_AVM.nii.gz", "example_ct_sm.nii.gz", "emd_1832.map"]
)
def test_real_scans(data_file, name):
    picture = vr.render(vr.load(data_file(f"volumes/{name}")), size=96)
    assert 0.01 < (picture[..., :3].max(axis=-1) > 80).mean() < 0.5


def test_a_picture_is_an_array_that_saves_and_shows_itself(tmp_path):
    from PIL import Image

    picture = vr.render(vr.datasets.head(32), size=(40, 30))
    assert (picture.shape, picture.dtype) == ((30, 40, 4), np.uint8)
    assert type(picture + 1) is np.ndarray and np.isscalar(picture.max())
    picture.save(tmp_path / "Kopf é.PNG")
    assert np.array_equal(np.asarray(Image.open(tmp_path / "Kopf é.PNG")), picture)
    picture.save(tmp_path / "head.jpg")
    assert picture._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="path"):
        picture.save(tmp_path / "head.xyz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["Kopf é.PNG", "head.jpg"]


@pytest.mark.parametrize("orthographic", [False, True])
@pytest.mark.parametrize("elevation", [-90, 0, 20, 70])
def test_orbit_frames_the_whole_scene(elevation, orthographic):
    volume = vr.Volume(np.zeros((4, 30, 9), np.float32), spacing=(9, 1, 2))
    extremes = []
    for azimuth in range(0, 360, 15):
        camera = vr.Camera.orbit(volume, azimuth, elevation, orthographic=orthographic)
        turn, tilt = np.radians([azimuth, elevation])
        np.testing.assert_allclose(
            -camera.forward,
            [np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)],
            atol=1e-12,
        )
        extremes.append(np.abs(camera.to_pixels(volume._corners, 100)[:, :2] - 49.5).max())
    assert 40 < max(extremes) < 50


def test_to_pixels_inverts_rays():
    camera = vr.Camera((3, -4, 2), (0, 1, 0), fov=50)
    origins, directions = camera.rays((5, 3))
    expected = np.stack([*np.indices((3, 5))[::-1], np.full((3, 5), 7)], axis=-1)
    np.testing.assert_allclose(camera.to_pixels(origins + 7 * directions, (5, 3)), expected, atol=1e-12)
    assert (
        directions[1, 4] @ np.cross(camera.forward, (0, 0, 1)) > 0 < directions[0, 2, 2] - directions[2, 2, 2]
    )
