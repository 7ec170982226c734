"""Composite rendering against closed forms and the float64 twin."""

import numpy as np
import pytest
from lanes import with_lanes
from reference.volume import psnr
from volume_scenes import COLOR, FOG, OBLIQUE, SOLID, ball, blobs, from_below, levels, rgba, transfer, twin

import voxray as vr
from voxray._render import scene as scene_module

WHITE = (1, 1, 1)
LIGHTS = {
    "unlit": (None, 40),
    "lit": (vr.Lighting(), 35),
    "side": (vr.Lighting((1, -2, -1), specular=0.1), 35),
}


@pytest.mark.parametrize("step", [None, 0.01, 0.3, 1, 2.5, 100])
@pytest.mark.parametrize("scale", [1, 1e-9, 1e12])
def test_slab_opacity_is_the_closed_form(step, scale):
    volume = vr.Volume(np.ones((10, 10, 10), np.float32), spacing=(scale,) * 3)
    tf = vr.TransferFunction((1, 0.5, 0.25), [(0, 0), (1, 0.1), (2, 1)])
    picture = rgba(volume, tf, step=step, **from_below(volume.shape, volume.spacing))
    np.testing.assert_allclose(
        picture, np.broadcast_to((1 - 0.9**10) * np.array([1, 0.5, 0.25, 1]), (10, 10, 4)), atol=3e-5
    )


def test_unit_is_in_world_lengths():
    volume = vr.Volume(np.ones((10, 4, 4), np.float32), spacing=(3, 1, 1))
    view = from_below(volume.shape, volume.spacing)
    assert rgba(volume, vr.TransferFunction(WHITE, 0.1, unit=5), **view)[..., 3] == pytest.approx(
        1 - 0.9**6, abs=1e-5
    )
    assert rgba(volume, vr.TransferFunction(WHITE, 0.1), **view)[..., 3] == pytest.approx(
        1 - 0.9 ** (30 / 3 ** (1 / 3)), abs=1e-5
    )


def test_opacity_one_is_opaque_in_any_thickness():
    picture = rgba(
        np.ones((8, 8, 8), np.float32),
        vr.TransferFunction(WHITE, 1.0),
        clip=[((0, 0, 3), (0, 0, 1)), ((0, 0, 3.05), (0, 0, -1))],
        **from_below((8, 8, 8)),
    )
    assert picture.min() > 0.999


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("opacity", [FOG, SOLID, [(0.5, 0), (0.5, 0.7)], [(0.45, 0), (0.46, 0.9), (0.47, 0)]])
def test_meets_the_quality_bar(opacity, light):
    volume = vr.Volume(blobs(), affine=OBLIQUE)
    camera, (lighting, bar) = vr.Camera.orbit(volume, 50, 25), LIGHTS[light]
    expected = twin(volume, opacity, camera, 32, lighting, steps=16 if len(opacity) == 2 else 48)
    assert psnr(rgba(volume, transfer(opacity), camera=camera, size=32, lighting=lighting), expected) > bar


@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.4, 0.9])
def test_a_smooth_field_that_changes_only_its_colour_meets_the_quality_bar(alpha):
    z, y, x = np.mgrid[0:1:32j, 0:1:32j, 0:1:32j]
    volume = vr.Volume((0.5 + 0.5 * np.sin(5 * x + 3 * y) * np.cos(4 * z)).astype(np.float32))
    color, opacity = [(0, (0, 0, 1)), (1, (1, 1, 0))], [(0, alpha), (1, alpha)]
    camera = vr.Camera.orbit(volume)
    picture = rgba(volume, transfer(opacity, color), camera=camera, size=24)
    assert psnr(picture, twin(volume, opacity, camera, 24, color=color)) > 40


@pytest.mark.parametrize("light", ["unlit", "lit"])
@pytest.mark.parametrize("alpha", [0.03, 0.5])
def test_colours_that_change_abruptly_meet_the_quality_bar(alpha, light):
    volume, (lighting, bar) = vr.Volume(blobs()), LIGHTS[light]
    color = [(0.4, (0, 0, 1)), (0.41, (1, 1, 0)), (0.55, (1, 1, 0)), (0.55, (1, 0, 0))]
    camera, opacity = vr.Camera.orbit(volume), [(0, alpha), (1, alpha)]
    picture = rgba(volume, transfer(opacity, color), camera=camera, size=24, lighting=lighting)
    assert psnr(picture, twin(volume, opacity, camera, 24, lighting, steps=48, color=color)) > bar


@pytest.mark.parametrize("light", ["unlit", "lit"])
def test_real_ct_with_a_steep_function_meets_the_quality_bar(data_file, light):
    volume = vr.Volume(np.asarray(vr.load(data_file("volumes/ct_cropped.nii.gz")), np.float32))
    color, opacity = [(150, (0.8, 0.45, 0.35)), (700, (1, 1, 0.9))], [(150, 0), (250, 0.9)]
    camera, (lighting, bar) = vr.Camera.orbit(volume), LIGHTS[light]
    expected = twin(volume, opacity, camera, 48, lighting, color=color)
    assert (
        psnr(rgba(volume, transfer(opacity, color), camera=camera, size=48, lighting=lighting), expected)
        > bar
    )


def test_a_short_step_converges_on_the_twin():
    volume = vr.Volume(blobs(), spacing=(2, 1, 0.5))
    camera = vr.Camera.orbit(volume, 200, -30)
    expected = twin(volume, FOG, camera, 24, vr.Lighting())
    assert (
        psnr(rgba(volume, transfer(), camera=camera, size=24, lighting=vr.Lighting(), step=0.1), expected)
        > 60
    )


def test_many_points_are_classified_exactly():
    values = np.linspace(0, 1, 150)
    opacity = list(zip(values, np.random.default_rng(1).random(150) * 0.5 * (values > 0.4), strict=True))
    volume = vr.Volume(blobs())
    camera = vr.Camera.orbit(volume)
    assert (
        psnr(rgba(volume, transfer(opacity), camera=camera, size=24), twin(volume, opacity, camera, 24)) > 40
    )


@pytest.mark.parametrize("opacity", [[(0, 0.04), (1, 0.04)], [(0.65, 0), (1, 0.03)]])
def test_thin_fog_of_noise_meets_the_quality_bar(opacity):
    volume, grey = vr.Volume(blobs(blur=0.6)), [(0, (0, 0, 0)), (1, (1, 1, 1))]
    view = from_below(volume.shape)
    expected = twin(volume, opacity, view["camera"], view["size"], color=grey)
    assert psnr(rgba(volume, transfer(opacity, grey), **view), expected) > 40


@pytest.mark.parametrize("light", ["unlit", "lit"])
def test_a_band_of_opacity_on_sharp_edges_meets_the_quality_bar(light):
    """As a lung preset has, between air and tissue."""
    volume = vr.Volume(1 / (1 + np.exp(60 * (0.5 - blobs(blur=3)))))
    opacity, (lighting, bar) = [(0.05, 0), (0.3, 0.04), (0.45, 0.2), (0.55, 0)], LIGHTS[light]
    view = from_below(volume.shape)
    expected = twin(volume, opacity, view["camera"], view["size"], lighting, steps=64)
    assert psnr(rgba(volume, transfer(opacity), lighting=lighting, **view), expected) > bar


@pytest.mark.parametrize("shininess", [0, 0.7, 2, 2.5])
def test_lighting_follows_its_formula(shininess):
    """A ramp along x has the normal (1, 0, 0) everywhere."""
    ramp = np.broadcast_to(np.arange(9, dtype=np.float32), (9, 9, 9))
    lighting = vr.Lighting((3, 0, 4), ambient=0.1, diffuse=0.5, specular=0.3, shininess=shininess)
    picture = rgba(
        ramp, vr.TransferFunction((0.8, 0.4, 0.2), 1.0), lighting=lighting, **from_below(ramp.shape)
    )
    halfway = np.array([0.6, 0, 1.8]) / np.hypot(0.6, 1.8)
    np.testing.assert_allclose(
        picture[4, 4, :3],
        np.array([0.8, 0.4, 0.2]) * (0.1 + 0.5 * 0.6) + 0.3 * halfway[0] ** shininess,
        atol=2e-3,
    )
    flat = rgba(
        np.ones((9, 9, 9), np.float32),
        vr.TransferFunction(WHITE, 1.0),
        lighting=lighting,
        **from_below(ramp.shape),
    )
    np.testing.assert_allclose(flat[..., :3], 0.6, atol=2e-3)


@pytest.mark.parametrize("light", ["unlit", "lit"])
def test_skipping_changes_nothing(monkeypatch, light):
    volume, tf = vr.Volume(np.maximum(blobs((50, 70, 90), blur=5), 0.3)), transfer([(0.7, 0), (0.8, 0.5)])
    skipped = rgba(volume, tf, lighting=LIGHTS[light][0])
    monkeypatch.setattr(scene_module, "skip_empty_space", False)
    assert skipped[..., 3].max() > 0.9
    assert levels(rgba(volume, tf, lighting=LIGHTS[light][0]), skipped) < 0.5


@pytest.mark.parametrize("seed", range(12))
def test_skipping_loses_no_speck_from_any_camera(monkeypatch, seed):
    random = np.random.default_rng(seed)
    specks = (random.random((90, 100, 110)) < 4e-5).astype(np.float32)
    specks[0, 0, 0] = specks[-1, -1, -1] = 1
    volume, tf = vr.Volume(specks, affine=OBLIQUE), transfer([(0, 0), (0.2, 0.9)])
    eye, target = random.uniform(*volume.bounds, (2, 3))
    eye += (eye - target) * random.choice([0, 2, 1e4])
    distance = np.linalg.norm(eye - target)
    lenses = [{"height": 150}, {"fov": np.degrees(2 * np.arctan(100 / distance))}]
    options = {"camera": vr.Camera(eye, target, **lenses[seed % 3 > 0]), "size": (seed * 40 + 50, 150)}
    skipped = rgba(volume, tf, **options)
    monkeypatch.setattr(scene_module, "skip_empty_space", False)
    assert skipped[..., 3].max() > 0.5
    assert levels(rgba(volume, tf, **options), skipped) < 1


def test_both_widths_of_a_cpu_agree(device):
    if device.kind != "cpu":
        pytest.skip("needs a CPU")
    data, pictures = (blobs() * 60000).astype(np.uint16), []
    for lanes in (8, 16):
        with with_lanes(device, lanes):
            pictures.append(rgba(data, size=(75, 67), lighting=vr.Lighting()))
    assert pictures[0][..., 3].max() > 0.5
    assert levels(*pictures) < 1


@pytest.mark.parametrize(
    "options", [{"lighting": vr.Lighting()}, {"mode": "max"}, {"mode": "mean"}, {"mode": "iso"}]
)
def test_one_lane_agrees_with_wide_lanes(like_a_gpu, options):
    data = (blobs() * 60000).astype(np.uint16)
    tf = vr.TransferFunction([(v * 60000, c) for v, c in COLOR], [(20000, 0), (30000, 0.05), (33000, 0.9)])
    wide = rgba(data, tf, size=(45, 37), **options)
    with like_a_gpu():
        narrow = rgba(data, tf, size=(45, 37), **options)
    assert wide[..., 3].max() > 0.9
    assert levels(narrow, wide) < 1


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("opacity", [[(0, 0), (1, 0.02)], [(0, 0), (1, 0.6)], [(0.9, 0), (1, 0.95)]])
def test_a_plane_one_voxel_thick_is_never_stepped_over(axis, opacity):
    data = np.zeros((40, 40, 40), np.float32)
    data[(slice(None),) * axis + (17,)] = 1
    volume = vr.Volume(data)
    camera = vr.Camera((90, 70, 80), (19, 19, 19), fov=8)
    expected = twin(volume, opacity, camera, 16, steps=100)[..., 3]
    np.testing.assert_allclose(
        rgba(volume, transfer(opacity), camera=camera, size=16)[..., 3], expected, rtol=0.15
    )


@pytest.mark.parametrize("opacity", [[(0, 0), (1, 0.05)], [(0.4, 0), (0.6, 0.9)], [(0.5, 0), (0.5, 1)]])
def test_piecewise_constant_data_has_no_wood_grain(opacity):
    """Parallel rays through a slab all see the same, wherever their steps fall."""
    data = np.zeros((30, 90, 90), np.float32)
    data[9:20] = 1
    camera = vr.Camera((65, 55, 80), (45, 45, 15), height=30)
    picture = rgba(data, transfer(opacity), camera=camera, size=64, lighting=vr.Lighting())
    assert picture[..., 3].min() > 0.3
    assert 255 * picture.std(axis=(0, 1)).max() < 0.5


@pytest.mark.parametrize("shape", [(1, 64, 64), (1, 1, 1), (5000, 4, 4), (4, 3, 5000)])
def test_odd_shapes_are_drawn_at_full_resolution(shape):
    data = np.broadcast_to(np.random.default_rng(0).random(shape[1:], np.float32), shape).copy()
    tf = vr.TransferFunction(WHITE, [(0, 0), (1, 0.5)], unit=shape[0])
    np.testing.assert_allclose(rgba(data, tf, **from_below(shape))[..., 3], data[0] / 2, atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (1001, 7), (3, 130)])
def test_odd_picture_sizes(size):
    volume = vr.Volume(blobs((12, 12, 12)))
    camera = vr.Camera((40, 9, 12), (5.5, 5.5, 5.5), fov=12)
    picture = rgba(volume, transfer(), camera=camera, size=size, step=0.25)
    assert picture.shape == (size[1], size[0], 4)
    assert psnr(picture, twin(volume, FOG, camera, size)) > 55


@pytest.mark.parametrize("lens", [{"fov": 100}, {"height": 20}])
def test_rays_start_at_an_eye_inside_the_volume(lens):
    volume = vr.Volume(blobs())
    camera = vr.Camera((20, 18, 15), (0, 3, 9), **lens)
    assert psnr(rgba(volume, transfer(), camera=camera, size=24), twin(volume, FOG, camera, 24)) > 40


def test_up_along_the_view_and_rays_along_faces():
    camera = vr.Camera((3.5, 3.5, 30), (3.5, 3.5, 0), up=(0, 0, 1), height=9)
    alpha = rgba(np.ones((8, 8, 8), np.float32), vr.TransferFunction(WHITE, 0.1), camera=camera, size=9)[
        ..., 3
    ]
    np.testing.assert_allclose(alpha[1:-1, 1:-1], 1 - 0.9**8, atol=1e-5)
    assert np.all(np.isclose(alpha, 0) | np.isclose(alpha, 1 - 0.9**8, atol=1e-5))


def test_a_far_origin_and_a_far_eye_lose_no_precision():
    shift = np.array([5e5, 2e5, 0])
    moved = OBLIQUE.copy()
    moved[:3, 3] += shift
    near, far = vr.Volume(blobs(), affine=OBLIQUE), vr.Volume(blobs(), affine=moved)
    middle, eye = near.bounds.mean(axis=0), np.array([3e6, 2e6, 1e6])
    pictures = [
        rgba(v, transfer(SOLID), camera=vr.Camera(eye + s, middle + s, fov=1e-3))
        for v, s in ((near, 0), (far, shift))
    ]
    assert levels(*pictures) < 0.1
    assert psnr(pictures[1], twin(near, SOLID, vr.Camera(eye, middle, fov=1e-3))) > 40


def test_straight_alpha_composites_to_the_same_picture():
    background = np.array([0.2, 0.7, 0.4])
    options = {"size": 40, "dtype": np.float32}
    straight = vr.render(blobs(), transfer(), background=None, **options)
    over = straight[..., :3] * straight[..., 3:] + background * (1 - straight[..., 3:])
    direct = vr.render(blobs(), transfer(), background=background, **options)
    np.testing.assert_allclose(direct[..., :3], over, atol=1e-5)
    assert np.all(direct[..., 3] == 1)
    assert np.array_equal(
        vr.render(blobs(), transfer(), background=background, size=40), (direct * 255 + 0.5).astype(np.uint8)
    )


def test_mirrored_scans_give_one_picture_with_l_on_the_left(data_file):
    volumes = [vr.load(data_file(f"volumes/avg152T1_{order}_nifti.nii.gz")) for order in ("LR", "RL")]
    pictures = [np.asarray(vr.render(volume, camera="posterior", size=128), float) for volume in volumes]
    assert np.sqrt(np.mean((pictures[0] - pictures[1]) ** 2)) < 1.5
    for volume in volumes:
        # The letters are the only voxels at full scale, and L has fewer than R.
        letters = vr.project(volume, "max", camera="superior", size=(91, 109)) > 250
        assert 0 < letters[:, :45].sum() < letters[:, 46:].sum()


def test_clipping_is_exact_for_a_slab_thinner_than_a_step():
    clip = [((0, 0, 4.2), (0, 0, 2)), ((0, 0, 4.25), (0, 0, -1))]
    alpha = rgba(
        np.ones((9, 9, 9), np.float32),
        vr.TransferFunction(WHITE, 0.9),
        clip=clip,
        step=3,
        **from_below((9, 9, 9)),
    )[..., 3]
    np.testing.assert_allclose(alpha, 1 - 0.1**0.05, rtol=1e-3)


def test_oblique_clipping_matches_the_twin():
    volume, clip = vr.Volume(blobs()), [((20, 18, 15), (-1, -1, -0.3)), ((10, 0, 0), (1, 0.2, 0))]
    camera = vr.Camera.orbit(volume)
    expected = twin(volume, SOLID, camera, 32, clip=[(np.array(p), np.array(n)) for p, n in clip])
    assert psnr(rgba(volume, transfer(SOLID), camera=camera, size=32, clip=clip), expected) > 40


def test_gradient_opacity_matches_the_twin():
    volume, gains = vr.Volume(blobs(), spacing=(2, 2, 2)), [(0.01, 0), (0.04, 1)]
    camera = vr.Camera.orbit(volume)
    picture = rgba(volume, transfer(gradient_opacity=gains), camera=camera, size=24)
    assert psnr(picture, twin(volume, FOG, camera, 24, gradient_opacity=gains)) > 40
    assert psnr(picture, rgba(volume, transfer(), camera=camera, size=24)) < 25


def test_nearest_draws_exact_cubes():
    data = (np.random.default_rng(3).random((5, 5, 5)) < 0.3).astype(np.float32)
    camera = vr.Camera.orbit(data)
    origins, directions = (rays[..., None, :] for rays in camera.rays(48))
    low, high = ((np.argwhere(data)[:, ::-1] + side - origins) / directions for side in (-0.5, 0.5))
    length = np.maximum(np.maximum(low, high).min(axis=-1) - np.minimum(low, high).max(axis=-1), 0).sum(
        axis=-1
    )
    picture = rgba(
        data, vr.TransferFunction(WHITE, [(0, 0), (1, 0.5)]), camera=camera, size=48, interpolation="nearest"
    )
    np.testing.assert_allclose(picture[..., 3], 1 - 0.5**length, atol=1e-3)


def test_cubic_follows_a_parabola_between_voxels():
    """Catmull-Rom splines reproduce quadratics, so the shell of a squared distance is an exact sphere."""
    camera = vr.Camera((4, 4, -20), (4, 4, 4), (0, 1, 0), height=4)
    tf = vr.TransferFunction(WHITE, [(2.25, 0.3), (2.25, 0)])
    chords = 2 * np.sqrt(np.maximum(2.25 - ((camera.rays(32)[0][..., :2] - 4) ** 2).sum(axis=-1), 0))
    errors = {
        kind: np.abs(
            rgba(ball(9) ** 2, tf, camera=camera, size=32, interpolation=kind)[..., 3] - (1 - 0.7**chords)
        ).mean()
        for kind in ("cubic", "linear")
    }
    assert errors["cubic"] < 0.004 < 0.03 < errors["linear"]


def test_antialiasing_averages_a_finer_picture():
    camera = vr.Camera.orbit(blobs())
    fine = (
        rgba(blobs(), transfer(SOLID), camera=camera, size=(60, 45))
        .reshape(15, 3, 20, 3, 4)
        .mean(axis=(1, 3))
    )
    assert levels(rgba(blobs(), transfer(SOLID), camera=camera, size=(20, 15), antialias=3), fine) < 0.01


def test_a_long_frame_is_split_and_reports_partial_pictures():
    seen = []
    options = {"size": 256, "step": 0.01, "lighting": None}
    data = blobs((8, 8, 8))
    picture = vr.render(data, transfer(), progress=seen.append, **options)
    assert np.array_equal(seen[-1], picture)
    assert np.array_equal(picture, vr.render(data, transfer(), **options))


def test_a_lit_picture_repeats_bit_for_bit():
    volume = vr.Volume(blobs())
    first, *others = (rgba(volume, transfer(), size=256, lighting=vr.Lighting()) for _ in range(4))
    assert all(np.array_equal(first, other) for other in others)


def test_an_eye_inside_opaque_matter_sees_the_colour_at_the_eye():
    volume = vr.Volume(blobs())
    camera = vr.Camera((20, 18, 15), (21, 19, 15), fov=100)
    opacity = [(0, 0.999), (1, 0.999)]
    assert (
        psnr(
            rgba(volume, transfer(opacity), camera=camera, size=24),
            twin(volume, opacity, camera, 24, steps=64),
        )
        > 40
    )


@pytest.mark.parametrize("size", [(1, 1), (8, 21), (9, 4), (32, 4), (33, 7), (96, 8), (70, 13)])
@pytest.mark.parametrize(("mode", "antialias"), [("composite", 1), ("max", 1), ("composite", 2)])
def test_bytes_land_on_the_same_pixels_as_floats(size, mode, antialias, like_a_gpu):
    """A GPU's work-groups are 32x4 pixels, and NVIDIA's trade their bytes before they write them."""
    data = np.random.default_rng(0).random((6, 6, 6), np.float32)
    camera = vr.Camera((2.5, 2.5, 20), (2.5, 2.5, 2.5), (0, 1, 0), height=5 * size[1] / max(size))
    options = {"camera": camera, "size": size, "mode": mode, "antialias": antialias, "background": None}
    tf = vr.TransferFunction("viridis", 0.3, range=(0, 1))
    expected = vr.render(data, tf, dtype=np.float32, **options)
    with like_a_gpu():
        np.testing.assert_allclose(vr.render(data, tf, **options), 255 * expected, atol=1)
    assert len(np.unique(expected[..., 1])) > size[0] * size[1] // 4


def test_the_tallest_antialiased_picture_is_drawn_to_its_last_row():
    """It has more rows of rays than one launch on a GPU may."""
    camera = vr.Camera((1, 1, 9), (1, 1, 1), (0, 1, 0), height=1)
    tf = vr.TransferFunction(WHITE, 1.0)
    picture = vr.render(np.ones((3, 3, 3)), tf, camera=camera, size=(2, 65536), mode="max", antialias=8)
    assert (picture == 255).all()
