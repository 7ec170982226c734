"""Volumes of every type, layout and range of values."""

import numpy as np
import pytest
from reference.volume import psnr
from volume_scenes import COLOR, FOG, OBLIQUE, blobs, from_below, levels, rgba, transfer, twin

import voxray as vr
from voxray import _core

WHITE = (1, 1, 1)
SMALL = np.round(blobs((18, 21, 23)) * 100)
SMALL_TF = vr.TransferFunction([(100 * v, c) for v, c in COLOR], [(30, 0), (70, 0.3)])


def unaligned(array):
    copy = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    copy[...] = array
    return copy


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "reversed": lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "sparse": lambda a: np.repeat(a, 3, axis=2)[..., ::3],
    "unaligned": unaligned,
    "read-only": read_only,
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", ">i2", "f2", ">f2", "u4", "i4", ">f4", "i8", "u8", "f8", ">f8", "g"]
)
def test_every_dtype_gives_the_plain_picture(dtype):
    data = SMALL.astype(dtype)
    volume = vr.Volume(data)
    assert psnr(rgba(volume, SMALL_TF), rgba(SMALL, SMALL_TF)) > 55
    assert np.array_equal(np.asarray(volume), data)
    assert volume.value_range == (0, 100)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_plain_picture(layout, dtype):
    plain = SMALL.astype(dtype)
    volume = vr.Volume(LAYOUTS[layout](plain))
    assert psnr(rgba(volume, SMALL_TF), rgba(plain, SMALL_TF)) > 55
    assert np.array_equal(np.asarray(volume), plain)


def test_booleans():
    mask = SMALL > 50
    assert np.array_equal(
        vr.render(mask, transfer(), size=32), vr.render(mask.astype(np.uint8), transfer(), size=32)
    )
    assert np.asarray(vr.Volume(mask)).dtype == bool


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "f2", "f4", "i4"])
@pytest.mark.parametrize("slope", [2.5, -0.5])
def test_rescaled_values_are_physical(dtype, slope):
    volume = vr.Volume(SMALL.astype(dtype), rescale=(slope, -7))
    values = SMALL * slope - 7
    np.testing.assert_array_equal(np.asarray(volume), values)
    assert volume.value_range == (values.min(), values.max())
    np.testing.assert_allclose(
        vr.project(volume, "max", **from_below(SMALL.shape)), values.max(axis=0), atol=1e-3
    )


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4"])
def test_memory_is_within_a_third_of_the_voxels_own(device, dtype):
    data = np.zeros((160, 192, 256), dtype)
    before = _core.device_memory(device._index)[0]
    volume = vr.Volume(data)
    vr.render(volume, transfer(), size=8, lighting=None)
    assert data.nbytes < _core.device_memory(device._index)[0] - before < 1.3 * data.nbytes
    del volume
    assert _core.device_memory(device._index)[0] <= before


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e40), (0, 1e-40), (-3e15, 1e3)])
def test_float64_keeps_small_differences_and_huge_values(offset, scale):
    data = blobs().astype(np.float64)
    tf = transfer([(offset + scale * v, a) for v, a in FOG], [(offset + scale * v, c) for v, c in COLOR])
    volume = vr.Volume(offset + scale * data)
    assert psnr(rgba(volume, tf), rgba(blobs(), transfer())) > 50
    np.testing.assert_allclose((np.asarray(volume) - offset) / scale, data, atol=1e-3)
    assert rgba(volume)[..., 3].max() > 0.5


@pytest.mark.parametrize("fill", [0, -9999, -999.9, 1e20, -1e30, float(np.finfo(np.float32).max)])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-4)])
@pytest.mark.parametrize("side", [24, 90])
def test_a_common_fill_value_costs_the_data_no_digits(fill, offset, scale, side):
    data = np.full((side,) * 3, fill, np.float64)
    part = np.s_[3:5, -10:-6, 5:9]
    data[part] = offset + scale * np.random.default_rng(0).random((2, 4, 4))
    held = np.asarray(vr.Volume(data))
    np.testing.assert_allclose(held[part], data[part], rtol=0, atol=1e-5 * scale)
    assert held[0, 0, 0] == pytest.approx(fill, rel=1e-6, abs=1e-7 * offset if fill else 0)


@pytest.mark.parametrize("value", [0.1, 1e9 + 0.3, 1e30, 1e-50])
def test_the_zeros_of_a_mask_stay_zero(value):
    data = (SMALL > 50) * value
    np.testing.assert_allclose(np.asarray(vr.Volume(data)), data, rtol=1e-7)


@pytest.mark.parametrize("fill", [-1e30, np.finfo(np.float32).min])
def test_data_beside_a_huge_fill_value_is_lit_as_beside_a_small_one(fill):
    small, huge = blobs().copy(), blobs().copy()
    small[:, :4], huge[:, :4] = -10, fill
    options = {"lighting": vr.Lighting(), **from_below(small.shape)}
    np.testing.assert_allclose(
        rgba(huge, transfer(), **options), rgba(small, transfer(), **options), atol=0.01
    )


def test_a_sparse_array_of_huge_values():
    data = np.zeros((90, 90, 90))
    data[3, 80, 5] = 1e200
    assert vr.Volume(data).value_range == pytest.approx((0, 1e200))


@pytest.mark.parametrize("outlier", [1e30, np.finfo(np.float32).max])
def test_an_outlier_spoils_nothing_else(outlier):
    data = blobs()
    spoilt = data.copy()
    spoilt[3, 3, 3] = outlier
    for tf in (transfer(), None):
        pictures = [
            rgba(array, tf, lighting=vr.Lighting(), **from_below(data.shape)) for array in (data, spoilt)
        ]
        assert np.isfinite(pictures[1]).all()
        assert psnr(pictures[1][8:, 8:], pictures[0][8:, 8:]) > 40


def test_a_band_two_wide_in_sixteen_bits():
    data = np.tile(np.array([0, 29998, 29999, 30000, 30001, 30002, 65535], np.uint16), (6, 1, 1))
    tf = vr.TransferFunction(
        [(0, WHITE), (65535, WHITE)], [(0, 0), (29999, 0), (30000, 0.2), (30001, 0), (60000, 0), (65535, 0.1)]
    )
    np.testing.assert_allclose(
        rgba(data, tf, **from_below(data.shape))[0, :, 3], [0, 0, 0, 1 - 0.8**6, 0, 0, 1 - 0.9**6], atol=1e-4
    )


def test_log_scale_resolves_each_decade():
    decades = np.arange(11)
    data = np.tile(10.0 ** (35 + decades), (4, 1, 1))
    tf = vr.TransferFunction([(1e35, (0, 0, 1)), (1e45, (1, 0, 0))], [(1e35, 0), (1e45, 0.5)], scale="log")
    picture = vr.render(data, tf, lighting=None, background=None, dtype=np.float32, **from_below(data.shape))[
        0
    ]
    np.testing.assert_allclose(picture[:, 3], 1 - (1 - decades / 20) ** 4, atol=2e-3)
    np.testing.assert_allclose(picture[1:, 0], decades[1:] / 10, atol=3e-3)


def test_log_scale_matches_the_twin():
    volume = vr.Volume(10 ** (8 * blobs(blur=4)))
    color, opacity = [(10 ** (8 * v), c) for v, c in COLOR], [(1e3, 0), (1e8, 0.3)]
    camera = vr.Camera.orbit(volume)
    picture = rgba(volume, transfer(opacity, color, scale="log"), camera=camera, size=24)
    assert psnr(picture, twin(volume, opacity, camera, 24, color=color, log=True)) > 40


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("hole", [np.nan, np.inf, -np.inf])
def test_a_hole_is_an_empty_cube_and_harms_no_neighbour(dtype, hole):
    data = np.ones((9, 9, 9), dtype)
    data[4, 4, 4] = data[0, 1, 2] = hole
    camera = vr.Camera((4, 4, -20), (4, 4, 4), (0, -1, 0), height=9)
    lengths = np.kron(np.isfinite(data).sum(axis=0), np.ones((3, 3)))
    picture = rgba(data, vr.TransferFunction(WHITE, [(0, 0), (1, 0.1), (2, 1)]), camera=camera, size=27)
    np.testing.assert_allclose(picture[..., 3], 1 - 0.9**lengths, atol=1e-4)
    assert vr.Volume(data).value_range == (1, 1)


def test_a_hole_tilts_no_normal():
    data = np.full((12, 12, 12), 0.7, np.float32)
    data[np.random.default_rng(0).random(data.shape) < 0.05] = np.nan
    lighting = vr.Lighting(ambient=0, diffuse=1, specular=0)
    assert np.allclose(rgba(data, transfer(), lighting=lighting), rgba(data, transfer()), atol=2e-3)


def test_lit_holes_and_masked_arrays():
    data = np.ma.masked_greater(blobs(), 0.7)
    picture = rgba(data, transfer(), lighting=vr.Lighting())
    assert np.isfinite(picture).all()
    assert np.array_equal(picture, rgba(data.filled(np.nan), transfer(), lighting=vr.Lighting()))


@pytest.mark.parametrize("mode", ["composite", "max", "mean", "iso"])
@pytest.mark.parametrize("value", [0, np.nan])
def test_nothing_to_show_is_a_valid_picture(mode, value):
    picture = vr.render(np.full((9, 9, 9), value, np.float32), mode=mode, size=16)
    assert np.all(picture == (0, 0, 0, 255))


def test_a_volume_keeps_its_values_until_updated():
    data = blobs()
    volume = vr.Volume(data)
    before = rgba(volume, transfer())
    data[...] = blobs(seed=1)
    assert np.array_equal(rgba(volume, transfer()), before)
    volume.update(data)
    assert levels(rgba(volume, transfer()), rgba(data, transfer())) == 0
    with pytest.raises(ValueError, match="shape"):
        volume.update(data[1:])
    assert np.array_equal(np.asarray(volume), data)


def test_geometry():
    volume = vr.Volume(np.zeros((2, 3, 4)), spacing=(5, 2, 1))
    np.testing.assert_array_equal(volume.bounds, [[-0.5, -1, -2.5], [3.5, 5, 7.5]])
    np.testing.assert_array_equal(volume.affine @ (1, 2, 3, 1), (3, 4, 5, 1))
    assert (volume.shape, volume.dtype, volume.streamed) == ((2, 3, 4), np.float64, False)
    np.testing.assert_array_equal(vr.Volume(np.zeros((2, 3, 4)), affine=OBLIQUE).affine, OBLIQUE)


CUBE = np.zeros((3, 3, 3))


@pytest.mark.parametrize(
    ("call", "error", "word"),
    [
        (lambda: vr.Volume(np.zeros((3, 3))), ValueError, "data"),
        (lambda: vr.Volume(np.zeros((0, 3, 3))), ValueError, "data"),
        (lambda: vr.Volume(CUBE.astype(complex)), TypeError, "data"),
        (lambda: vr.Volume("scan.nii"), TypeError, "data"),
        (lambda: vr.Volume(CUBE, spacing=(1, 0, 1)), ValueError, "spacing"),
        (lambda: vr.Volume(CUBE, spacing=(1, 1)), ValueError, "spacing"),
        (lambda: vr.Volume(CUBE, spacing=(1, 1, 1), affine=np.eye(4)), ValueError, "affine"),
        (lambda: vr.Volume(CUBE, affine=np.diag([1, 0, 1, 1])), ValueError, "affine"),
        (lambda: vr.Volume(CUBE, affine=np.eye(3)), ValueError, "affine"),
        (lambda: vr.Volume(CUBE, memory=-1), ValueError, "memory"),
        (lambda: vr.Volume(CUBE, device=1.5), TypeError, "device"),
        (lambda: vr.Volume(CUBE, device="no such card"), vr.DeviceError, "no such card"),
        (lambda: vr.render("scan.nii"), TypeError, "scene"),
        (lambda: vr.render([]), ValueError, "scene"),
        (lambda: vr.render(CUBE, 3), TypeError, "tf"),
        (lambda: vr.render(CUBE, "ct-nothing"), ValueError, "ct-bone"),
        (lambda: vr.render([CUBE, CUBE], transfer()), ValueError, "tf"),
        (lambda: vr.render(CUBE, size=0), ValueError, "size"),
        (lambda: vr.render(CUBE, size=1.5), TypeError, "size"),
        (lambda: vr.render(CUBE, size=(60000, 60000)), ValueError, "size"),
        (lambda: vr.render(CUBE, mode="mip"), ValueError, "mode"),
        (lambda: vr.render(CUBE, isovalue=1), ValueError, "isovalue"),
        (lambda: vr.render(CUBE, camera="top"), ValueError, "camera"),
        (lambda: vr.render(CUBE, camera=(1, 2, 3)), TypeError, "camera"),
        (lambda: vr.render(CUBE, lighting=True), TypeError, "lighting"),
        (lambda: vr.render(CUBE, step=0), ValueError, "step"),
        (lambda: vr.render(CUBE, step=np.nan), ValueError, "step"),
        (lambda: vr.render(CUBE, interpolation="sinc"), ValueError, "interpolation"),
        (lambda: vr.render(CUBE, clip=[((0, 0, 0), (0, 0, 0))]), ValueError, "clip"),
        (lambda: vr.render(CUBE, background=(255, 255, 255)), ValueError, "background"),
        (lambda: vr.render(CUBE, dtype=np.int32), ValueError, "dtype"),
        (lambda: vr.render(CUBE, progress="yes"), TypeError, "progress"),
        (lambda: vr.project(CUBE, "composite"), ValueError, "mode"),
        (lambda: vr.TransferFunction("viridus"), ValueError, "viridis"),
        (lambda: vr.TransferFunction(opacity=[(0, 2)]), ValueError, "opacity"),
        (lambda: vr.TransferFunction(opacity=[(0, 1)], scale="log"), ValueError, "log"),
        (lambda: vr.TransferFunction([(0, (255, 0, 0))]), ValueError, "color"),
        (lambda: vr.TransferFunction(range=(1, 1)), ValueError, "range"),
        (lambda: vr.Camera((0, 0, 0), (0, 0, 0)), ValueError, "eye"),
        (lambda: vr.Camera((1, 0, 0), (0, 0, 0), fov=180), ValueError, "fov"),
        (lambda: vr.Lighting((0, 0, 0)), ValueError, "direction"),
        (lambda: vr.Lighting(ambient=-1), ValueError, "ambient"),
    ],
)
def test_bad_input_names_the_argument(call, error, word):
    with pytest.raises(error, match=word):
        call()
