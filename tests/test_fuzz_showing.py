"""Hostile arguments to figures, movies, the viewer and clusters: a sound result or a clear exception."""

import os

import hostile
import numpy as np
import pytest
import tour
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import voxray as vr
import voxray.distributed as vd

dask, da = map(pytest.importorskip, ("dask", "dask.array"))
pytest.importorskip("jupyter_rfb")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")

LENS = {"eye": (45.0, 38.0, 30.0), "target": (10.0, 9.0, 8.5)}
CLIP = np.array([[(5.0, 5, 5), (1, 1, 0)]])
VIEW = {"size": (11, 7), "clip": CLIP}
CHUNKED = VIEW | {"data": tour.BYTES, "spacing": (1.0, 2.0, 1.0), "lens": LENS}


def annotate(image, lens, span, **options):
    colorbar = vr.TransferFunction("viridis", range=span)
    figure = vr.annotate(image, camera=vr.Camera(**lens), colorbar=colorbar, **options)
    assert figure.shape == np.shape(image)


def animate(lens, **options):
    vr.animate("movie.gif", cameras=[vr.Camera(**lens), tour.VIEW["camera"]], progress=False, **options)
    with Image.open("movie.gif") as movie:
        assert 1 <= movie.n_frames <= (options["frames"] or 120)


def view(lens, **options):
    viewer = vr.view(camera=vr.Camera(**lens), **options)
    viewer.close()
    compile(viewer.code, "viewer", "exec")


def chunked(function, *fixed):
    def call(data, lens, **options):
        if isinstance(data, np.ndarray) and data.ndim and data.size:
            data = da.from_array(data, (-1,) * (data.ndim - 1) + (16,))
        return function(data, *fixed, camera=vr.Camera(**lens), **options)

    return call


FIGURE = {"image": np.full((40, 60, 4), 0.5, np.float32), "lens": LENS | {"height": 30.0}, "span": (0.0, 9.0)}
TEXT = {
    "label": "HU",
    "title": "Scan",
    "units": "mm",
    "text_size": 9.0,
    "color": (1.0, 1.0, 0.0),
    "font": None,
}
SCENE = VIEW | {"scene": tour.BYTES, "tf": tour.TF, "lens": LENS}
CASES = {
    "annotate": (annotate, FIGURE | TEXT | {"scalebar": True, "axes": ("R", "A", "S"), "mode": "max"}),
    "scalebar": (annotate, FIGURE | {"scalebar": 5.0}),
    "animate": (animate, SCENE | {"frames": 3, "fps": 10.0, "overlay": None}),
    "time series": (animate, SCENE | {"scene": np.stack([tour.BYTES, tour.BYTES // 2]), "frames": 2}),
    "view": (view, SCENE | {"frames": None, "background": (0.1, 0.2, 0.3), "mode": "composite"}),
    "cluster render": (chunked(vd.render), CHUNKED | {"tf": tour.TF, "dtype": np.float32, "client": None}),
    "cluster project": (chunked(vd.project), CHUNKED | {"mode": "max"}),
    "cluster frames": (chunked(vd.render_frames, tour.TF), CHUNKED | {"frames": 2}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_hostile_argument_gives_a_sound_result_or_a_clear_exception(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with dask.config.set(scheduler="synchronous"):
        hostile.try_each_argument(name, *CASES[name], 6)
    assert set(os.listdir()) <= {"movie.gif"}  # No partial file is left.


PIXELS = st.integers(-3000, 3000) | st.floats(-50, 50)
EVENTS = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["pointer_down", "pointer_move", "pointer_up", "wheel", "resize"]),
        **dict.fromkeys(["x", "y", "dy"], PIXELS),
        **dict.fromkeys(["width", "height"], st.floats(0, 40)),
        "ratio": st.sampled_from([0.5, 1, 3]),
        "button": st.integers(0, 3),
        "buttons": st.sampled_from([(1,), (2,), ()]),
        "modifiers": st.sampled_from([(), ("Shift",)]),
    }
)


@hostile.settings(15)
@given(events=st.lists(EVENTS, min_size=20, max_size=60), camera=st.sampled_from([None, "superior"]))
def test_the_viewer_still_draws_after_any_gestures(events, camera):
    viewer = vr.view(tour.BYTES, tour.TF, size=(11, 7), camera=camera)
    for event in events:
        viewer.canvas.handle_event(event)
    assert viewer.canvas.get_frame() is not None, viewer.status.value
    viewer.close()


@hostile.settings(15)
@given(
    data=st.data(), shape=st.tuples(*[st.integers(1, 40)] * 3), lens=st.tuples(*[st.integers(-50, 90)] * 3)
)
def test_any_chunks_give_the_picture_of_one_device(data, shape, lens):
    voxels = np.resize(tour.BYTES, shape)
    borders = [
        sorted(data.draw(st.sets(st.integers(1, length), max_size=2)) | {0, length}) for length in shape
    ]
    array = da.from_array(voxels, tuple(tuple(np.diff(cuts).tolist()) for cuts in borders))
    options = tour.PICTURE | {"camera": vr.Camera(np.add(lens, 0.3), np.divide(shape[::-1], 2), fov=50)}
    with dask.config.set(scheduler="synchronous"):
        picture = vd.render(array, tour.TF, **options)
    np.testing.assert_allclose(picture, vr.render(voxels, tour.TF, **options), atol=1 / 255)
