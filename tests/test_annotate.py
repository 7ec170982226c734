import pickle
import weakref

import numpy as np
import pytest

import voxray as vr
from voxray._show.furniture import ticks

CLEAR = vr.TransferFunction((1, 1, 1), 0.0)


@pytest.fixture(scope="module")
def volume():
    return vr.Volume(np.zeros((8, 8, 8), np.uint8), spacing=10, units="µm")


def blank(volume, camera, **options):
    return vr.render(volume, CLEAR, camera=camera, size=(400, 300), **options)


def bar_length(picture):
    return picture[-11, :, 0].astype(float).sum() / picture.max()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_scale_bar_has_its_length_to_a_fraction_of_a_pixel(volume, dtype):
    picture = blank(volume, vr.Camera((0, -99, 0), (0, 0, 0), height=70), dtype=dtype)
    before = picture.copy()
    marked = vr.annotate(picture, scalebar=13, axes=False)
    assert bar_length(marked) == pytest.approx(13 * 300 / 70, abs=0.01)
    assert marked.dtype == dtype
    assert np.array_equal(picture, before)
    assert bar_length(vr.annotate(picture, axes=False)) == pytest.approx(20 * 300 / 70, abs=0.01)


def test_in_perspective_a_scale_bar_must_be_asked_for_and_holds_at_the_target(volume):
    camera = vr.Camera((0, -200, 0), (0, 0, 0))
    picture = blank(volume, camera)
    assert np.array_equal(vr.annotate(picture, axes=False), picture)
    ends = camera.to_pixels([(0, 0, 0), (25, 0, 0)], (400, 300))[:, 0]
    assert bar_length(vr.annotate(picture, scalebar=25, axes=False)) == pytest.approx(np.ptp(ends), abs=0.01)


@pytest.mark.parametrize(("view", "x_side"), [("anterior", -1), ("posterior", 1)])
def test_arrows_point_along_the_axes(volume, view, x_side):
    marked = vr.annotate(blank(volume, view), scalebar=False).astype(int)

    def offset(channel):
        rows, columns = np.nonzero(marked[..., channel] > 200)
        return np.round(np.array([columns.mean() - 39, 261 - rows.mean()]) / 20).tolist()

    assert offset(0) == [x_side, 0]
    assert offset(2) == [0, 1]


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_the_colour_bar_shows_the_colours(scale):
    tf = vr.TransferFunction([(1, (0, 0, 1)), (1000, (1, 0, 0))], scale=scale)
    marked = vr.annotate(np.zeros((200, 300, 3), np.float32), colorbar=tf)
    np.testing.assert_allclose(marked[13:103, -15, 0], 1 - (np.arange(90) + 0.5) / 90, atol=1e-6)


@pytest.mark.parametrize("mode", ["max", "slice"])
@pytest.mark.parametrize("color", [None, (0, 1, 0), "magma"])
def test_the_bar_of_a_flat_picture_shows_what_the_picture_does(mode, color):
    tf = vr.TransferFunction(color, [(0, 0), (90, 0.2)], range=(0, 90))
    data = np.full((4, 4, 4), 29.5, np.float32)
    picture = vr.slice(data, tf, size=200) if mode == "slice" else vr.render(data, tf, mode=mode, size=200)
    marked = vr.annotate(picture, colorbar=True)
    np.testing.assert_allclose(marked[13 + 60, -15].astype(int), picture[100, 100], atol=1)
    np.testing.assert_array_equal(vr.annotate(picture, colorbar=tf), marked)
    np.testing.assert_array_equal(vr.annotate(picture.copy(), colorbar=tf, mode=mode)[:110], marked[:110])


def test_a_picture_knows_its_first_volumes_colours_and_keeps_no_volume_alive():
    ramp = vr.Volume(np.arange(512, dtype=np.float32).reshape(8, 8, 8))
    picture = pickle.loads(pickle.dumps(original := vr.render(ramp, size=99)))
    expected = vr.annotate(picture, colorbar=vr.TransferFunction.auto(ramp))
    contents = weakref.ref(ramp._contents)
    del ramp
    assert contents() is None
    for image in (original, picture):
        np.testing.assert_array_equal(vr.annotate(image, colorbar=True), expected)
    with pytest.raises(ValueError, match="copies"):
        vr.annotate(picture.copy(), colorbar=True)


def test_ticks_are_round_and_distinct():
    assert [text for _, text in ticks(-0.3, 0.3, False)] == ["-0.2", "0", "0.2"]
    assert [text for _, text in ticks(0.5, 2000, True)] == ["1", "10", "100", "1000"]
    texts = [text for _, text in ticks(1e9, 1e9 + 1, False)]
    assert len(set(texts)) == len(texts) > 2


@pytest.mark.parametrize(("background", "ink"), [((0, 0, 0), 255), ((1, 1, 1), 0), (None, 0)])
def test_ink_stands_out(volume, background, ink):
    marked = vr.annotate(blank(volume, "left", background=background))
    assert marked[-11, -20].tolist() == [ink, ink, ink, 255]


def test_micrometres_and_angstroms_have_their_own_letters(volume):
    picture = blank(volume, "left")
    drawn = {
        units: vr.annotate(picture, units=units).tobytes() for units in ("um", "µm", "A", "Å", "\u4e00m")
    }
    assert len(set(drawn.values())) == 5
    assert vr.annotate(picture).tobytes() == drawn["µm"]


def test_a_tiny_picture_and_a_layer(volume):
    assert vr.annotate(vr.render(volume, size=3), colorbar="ct-bone", title="head").shape == (3, 3, 4)
    ramp, page = np.arange(512, dtype=np.float32).reshape(8, 8, 8), np.zeros((99, 99, 3))
    fitted = vr.annotate(page, colorbar=vr.Layer(ramp, vr.TransferFunction("gray")))
    np.testing.assert_allclose(
        fitted, vr.annotate(page, colorbar=vr.TransferFunction("gray", range=(0, 511)))
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colorbar": True}, "one colour"),
        ({"colorbar": 1.5}, "True, False"),
        ({"colorbar": vr.TransferFunction("viridis")}, "range="),
        ({"scalebar": 1e6}, "must fit"),
        ({"scalebar": -1}, "above 0"),
        ({"axes": "xy"}, "three names"),
        ({"font": "missing.ttf"}, "font must be"),
    ],
)
def test_errors_name_the_cause(volume, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vr.annotate(blank(volume, "left"), **options)


def test_a_cropped_picture_gets_no_wrong_scale(volume):
    with pytest.raises(ValueError, match="camera="):
        vr.annotate(blank(volume, "left")[:100], scalebar=True)
