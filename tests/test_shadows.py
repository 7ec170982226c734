"""Shadows and ambient occlusion in volumes."""

import numpy as np
import pytest
from both_paths import each_path  # noqa: F401
from reference.volume import premultiplied, psnr

import voxray as vr
from voxray import _core

SIDE = 64
# Values: 0 is empty, 1 is a haze and 2 is solid. Along x, the picture of `from_above` has a pixel for each
# voxel.
HAZE = 0.05
MATTER = vr.TransferFunction((1, 1, 1), [(0, 0), (1, HAZE), (1.5, HAZE), (1.6, 1)])
MIDDLE = (SIDE - 1) / 2
Z, Y, X = np.mgrid[:SIDE, :SIDE, :SIDE].astype(np.float32)
FLOOR = 8.0


def direct_only(direction, **options):
    return vr.Lighting(direction, **{"ambient": 0, "diffuse": 1, "specular": 0, "shadows": True} | options)


def from_above(height):
    """Its rays start at `height`, so that nothing above is in the way."""
    return vr.Camera((MIDDLE, MIDDLE, height), (MIDDLE, MIDDLE, 0), (0, 1, 0), height=SIDE)


def floor_light(scene, lighting, tf=MATTER, **options):
    """The floor's brightness, as [y, x]."""
    camera = from_above(FLOOR + 6)
    return vr.render(scene, tf, camera=camera, size=SIDE, lighting=lighting, dtype=np.float32, **options)[
        ::-1, :, 0
    ]


def solid(distance_inside):
    return np.where(distance_inside > -1.5, np.clip(1.55 + distance_inside / 30, 0, 2), 0).astype(np.float32)


def floor():
    return np.where(Z <= FLOOR, 2, 0).astype(np.float32)


def ball_over_floor(centre=(24, 28, 36), radius=9):
    distance = np.sqrt((X - centre[0]) ** 2 + (Y - centre[1]) ** 2 + (Z - centre[2]) ** 2)
    return np.maximum(floor(), solid(radius - distance))


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize("direction", [(0, 0, -1), (0.4, 0.2, -1), (-0.1, -0.5, -1)])
def test_a_slab_shadows_by_beers_law(direction):
    data = floor()
    data[20:36] = 1
    sharp = vr.TransferFunction((1, 1, 1), [(0.499, 0), (0.5, HAZE), (1.5, HAZE), (1.6, 1)])
    lit = floor_light(data, direct_only(direction, shadows=False), sharp)
    shadowed = floor_light(data, direct_only(direction), sharp)
    length = 16 * np.linalg.norm(direction)
    assert (shadowed / lit)[24:40, 24:40] == pytest.approx((1 - HAZE) ** length, abs=0.012)


@pytest.mark.parametrize("mode", [{}, {"mode": "iso", "isovalue": 1.55}])
def test_a_spheres_shadow_falls_where_it_should(mode):
    direction = np.array([0.5, 0.25, -1])
    data, no_haze = ball_over_floor(), MATTER.replace(opacity=[(1.55, 0), (1.56, 1)])
    light = floor_light(data, direct_only(direction, softness=0), no_haze, **mode)
    light /= floor_light(data, direct_only(direction, shadows=False), no_haze, **mode)
    to_centre = np.stack([24 - X[0], 28 - Y[0], np.full_like(X[0], 36 - FLOOR)], axis=-1)
    miss = np.linalg.norm(np.cross(to_centre, direction / np.linalg.norm(direction)), axis=-1)
    assert light[miss < 7.3].max() < 0.03
    assert light[miss > 11.2].min() > 0.97


def test_softness_widens_the_penumbra():
    volume = vr.Volume(ball_over_floor((32, 32, 44)))
    lights = [floor_light(volume, direct_only((0, 0, -1), softness=softness)) for softness in (0, 0.25, 0.6)]
    partly_lit = [np.count_nonzero((light > 0.1) & (light < 0.9)) for light in lights]
    assert 1.5 * partly_lit[0] < partly_lit[1] < partly_lit[2] / 1.5


@pytest.mark.parametrize("direction", [(1, 0.3, -0.35), (-0.5, 1, -0.6)])
def test_a_tilted_floor_does_not_shadow_itself(direction):
    volume = vr.Volume(solid(20 + 0.11 * X + 0.05 * Y - Z))
    options = {"camera": from_above(60), "size": 128, "mode": "iso", "isovalue": 1.55, "dtype": np.float32}
    lit = vr.render(volume, lighting=direct_only(direction, shadows=False), **options)
    shadowed = vr.render(volume, lighting=direct_only(direction, softness=0), **options)
    assert (shadowed[..., 0] / lit[..., 0]).min() > 0.96


def test_occlusion_dims_the_bottom_of_a_pit_and_not_the_open_floor():
    data = floor()
    data[:40, 4:20, 4:20] = 2
    data[9:40, 8:16, 8:16] = 0
    light = floor_light(data, vr.Lighting(ambient=1, diffuse=0, specular=0, occlusion=True))
    assert light[12, 12] < 0.1
    assert light[54, 54] > 0.9


def test_what_is_clipped_away_casts_no_shadow():
    volume, lighting = vr.Volume(ball_over_floor()), direct_only((0, 0, -1), softness=0)
    assert floor_light(volume, lighting)[28, [20, 28]].max() < 0.02
    light = floor_light(volume, lighting, clip=[((24, 0, 34), (-1, 0, -0.6))])
    assert light[28, 19] < 0.02
    assert light[28, 30] > 0.98


def test_layers_on_other_grids_shadow_each_other():
    turned = np.array([[0.6, -0.8, 0, 30], [0.8, 0.6, 0, 20], [0, 0, 2, 70], [0, 0, 0, 1]])
    block = vr.Labels(np.ones((12, 12, 4), np.uint8), affine=turned, opacity={1: 0.1})
    light = floor_light([floor(), block], direct_only((0, 0, -1), softness=0))
    assert light[28, 29] == pytest.approx(0.9 ** (8 / 2 ** (1 / 3)), abs=0.03)
    assert light[50, 50] > 0.98


def test_the_light_volume_is_kept_and_follows_light_data_and_transfer_function(device):
    def draw(volume, tf, lighting):
        _core.start_profile(device._index)
        picture = floor_light(volume, lighting, tf)
        return picture, {name for name, _, _ in _core.stop_profile(device._index)}

    data, tf, lighting = ball_over_floor(), MATTER, direct_only((0.3, 0, -1))
    volume = vr.Volume(data)
    before, kernels = draw(volume, tf, lighting)
    assert {"add_extinction", "store_light"} <= kernels
    assert draw(volume, tf, direct_only((0.3, 0, -1), diffuse=0.5))[1] == {"march"}

    for change in ("direction", "softness", "occlusion", "tf", "data"):
        if change == "tf":
            tf = MATTER.replace(opacity=[(1.5, 0), (1.6, 0.1), (1.9, 0.1), (2, 1)])
        elif change == "data":
            volume.update(data := ball_over_floor((40, 40, 30)))
        else:
            softness = 0.2 if change == "direction" else 0
            lighting = direct_only(
                (0, 0.4, -1), softness=softness, ambient=0.3, occlusion=change == "occlusion"
            )
        after, kernels = draw(volume, tf, lighting)
        assert ("add_extinction" in kernels) == (change in ("tf", "data"))
        assert np.array_equal(after, floor_light(data, lighting, tf))
        assert np.abs(after - before).max() > 0.02
        before = after


def test_streamed_shadows_are_within_30_db_of_resident_ones():
    resident = vr.datasets.head(160)
    data = np.asarray(resident)
    streamed = vr.Volume(data, affine=resident.affine, memory=data.nbytes // 4)
    assert streamed.streamed
    tf = vr.TransferFunction.auto(resident)

    def draw(volume, **options):
        lighting = vr.Lighting((-0.2, 0.8, -0.5), **options)
        return premultiplied(
            vr.render(volume, tf, size=160, lighting=lighting, background=None, dtype=np.float32)
        )

    expected = draw(resident, shadows=True, occlusion=True)
    assert psnr(draw(resident), expected) < 25
    assert psnr(draw(streamed, shadows=True, occlusion=True), expected) > 30


def test_marching_in_parts_gives_the_shadows_of_render():
    volume, lighting = vr.Volume(ball_over_floor()), vr.Lighting(shadows=True, occlusion=True)
    camera = vr.Camera.orbit(volume)
    state = vr.RayState.from_camera(camera, 64)
    while vr.march(volume, MATTER, state, max_steps=9, lighting=lighting):
        pass
    expected = vr.render(volume, MATTER, camera=camera, size=64, lighting=lighting, dtype=np.float32)
    assert np.abs(state.image(dtype=np.float32) - expected).mean() < 1e-3
