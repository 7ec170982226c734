import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import PIL.Image
import pytest

import voxray as vr
from voxray._show import encoders

SIZE = (48, 32)


@pytest.fixture(scope="module")
def data():
    z, y, x = np.ogrid[:16, :20, :24]
    return (100 * np.exp(-((x - 16) ** 2 + (y - 8) ** 2 + (z - 8) ** 2) / 30)).astype(np.float32)


@pytest.fixture
def film(tmp_path):
    def make(*arguments, **options):
        vr.animate(tmp_path / "frames" / "%03d.png", *arguments, size=SIZE, **options)
        return [np.array(PIL.Image.open(path)) for path in sorted((tmp_path / "frames").iterdir())]

    return make


def assert_alike(frames, expected):
    assert len(frames) == len(expected)
    assert np.abs(np.array(frames, int) - expected).max() <= 1
    assert np.array(frames)[..., :3].any()


def test_a_still_scene_turns_once(film, data):
    cameras = [vr.Camera.orbit(data, 30 + 90 * turn) for turn in range(4)]
    assert_alike(film(data, frames=4), [vr.render(data, camera=camera, size=SIZE) for camera in cameras])


def test_a_turntable_from_a_named_view_crops_nothing(film):
    plank = np.zeros((4, 4, 60), np.float32)
    plank[..., 3:6] = plank[..., -6:-3] = 1
    frames = film(plank, vr.TransferFunction((1, 1, 1), [(0.4, 0), (0.6, 1)]), camera="left", frames=4)
    for side_on in frames[1::2]:
        assert np.count_nonzero(np.diff(side_on[..., 0].any(axis=0))) == 4


def test_a_path_swings_around_the_target(film, data):
    cameras = [vr.Camera.orbit(data, azimuth) for azimuth in (0, 60, 120, 150, 180)]
    expected = [vr.render(data, camera=camera, size=SIZE) for camera in cameras]
    assert_alike(film(data, cameras=cameras[::2], frames=5), expected)
    assert_alike(film(data, cameras=cameras), expected)
    assert_alike(film(data, cameras=cameras.__getitem__, frames=5), expected)


@pytest.mark.parametrize("tf", [None, "fluorescence", vr.TransferFunction("magma")])
@pytest.mark.parametrize("mode", ["composite", "max", "iso"])
def test_a_fading_series_fades(film, data, tf, mode):
    calls = []

    def scene(number):
        calls.append(number)
        return data * (0, 1, 0.5)[number]

    _, full, faded = film(scene, tf, frames=3, mode=mode)
    assert calls == [0, 1, 2]
    assert_alike([full], [vr.render(data, tf, mode=mode, size=SIZE)])
    assert faded[..., :3].sum() < 0.8 * full[..., :3].sum()


def test_channels_keep_their_colours_beside_labels(film, data):
    scene = [data, vr.Labels((data > 90).astype(np.uint8)), data[:, :, ::-1]]
    assert_alike(film(lambda _: scene, frames=1), [vr.render(scene, size=SIZE)])


def test_the_framing_stays_as_the_scene_grows(film, data):
    volumes = [vr.Volume(data, spacing=spacing) for spacing in (1, 1.2)]
    tf, camera = vr.TransferFunction.auto(data), vr.Camera.orbit(volumes[0])
    expected = [vr.render(volume, tf, camera=camera, size=SIZE) for volume in volumes]
    assert_alike(film(volumes.__getitem__, frames=2), expected)


def test_particles_move_within_a_fixed_frame(film):
    beads = vr.Particles([(0, 0, 0), (4, 4, 4)], radius=1)
    camera, expected = vr.Camera.orbit(beads), []

    def scene(number):
        beads.move((0, 0, number))
        expected.append(vr.render(beads, camera=camera, size=SIZE))
        return beads

    assert_alike(film(scene, frames=3), expected)


def test_a_4d_array_is_a_time_series(film, data):
    series = np.stack([data * 0.3, data, data * 0.7])
    assert_alike(
        film(series), [vr.render(time, vr.TransferFunction.auto(data), size=SIZE) for time in series]
    )


def test_a_4d_nibabel_image_has_time_last(film, data):
    import nibabel

    affine = np.diag([2.0, -1, 1, 1])
    frames = film(nibabel.Nifti1Image(np.stack([data * 0.5, data], axis=-1), affine))
    volumes = [vr.Volume(time, affine=affine) for time in (data * 0.5, data)]
    assert_alike(
        frames, [vr.render(volume, vr.TransferFunction.auto(volumes[1]), size=SIZE) for volume in volumes]
    )


@pytest.mark.parametrize("name", ["a b é.MP4", "-x:%d.mov", "a.webm"])
def test_videos_keep_count_rate_and_colour(tmp_path, data, name):
    pytest.importorskip("imageio_ffmpeg")
    vr.animate(tmp_path / name, data, frames=7, fps=12.5, size=(63, 47), background=(0.8, 0.2, 0.1))
    assert [path.name for path in tmp_path.iterdir()] == [name]
    # The reader leaves its pipes open, which would be a warning in this process.
    script = (
        "import imageio_ffmpeg, pickle, sys;"
        "pickle.dump(list(imageio_ffmpeg.read_frames(sys.argv[1])), sys.stdout.buffer)"
    )
    facts, *frames = pickle.loads(subprocess.check_output([sys.executable, "-c", script, tmp_path / name]))
    assert (len(frames), facts["fps"], facts["size"]) == (7, 12.5, (64, 48))
    first = np.frombuffer(frames[0], np.uint8).reshape(48, 64, 3)[:47, :63].astype(int)
    expected = vr.render(data, size=(63, 47), background=(0.8, 0.2, 0.1))[..., :3]
    assert np.abs(first - expected).mean() < 3


@pytest.mark.parametrize("background", [(0, 0, 0), None])
def test_a_gif_loops_and_leaves_no_trail(tmp_path, data, background):
    pytest.importorskip("imageio_ffmpeg")
    vr.animate(tmp_path / "a.gif", data, frames=4, fps=20, size=33, background=background)
    with PIL.Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (4, 50, 0)
        gif.seek(2)
        frame = np.array(gif.convert("RGBA"), int)
    expected = vr.render(data, camera=vr.Camera.orbit(data, 210), size=33, background=background)
    assert np.array_equal(frame[..., 3] > 0, expected[..., 3] >= 128)
    assert np.abs(frame - expected)[frame[..., 3] > 0, :3].max() <= 8


@pytest.mark.parametrize(
    ("name", "first"), [("a.png", "a_0000.png"), ("{:02d}%.png", "00%.png"), ("{x}%d.PNG", "{x}0.PNG")]
)
def test_names_of_pictures(tmp_path, data, name, first):
    vr.animate(tmp_path / name, data, frames=1, size=8)
    assert [path.name for path in tmp_path.iterdir()] == [first]


@pytest.mark.parametrize(("name", "old"), [("a.mp4", "a.mp4"), ("%d.png", "0.png"), ("new/%d.png", "other")])
def test_an_interrupted_movie_leaves_what_was_there(tmp_path, data, name, old):
    pytest.importorskip("imageio_ffmpeg")
    (tmp_path / old).write_text("old")

    def scene(number):
        if number == 9:
            raise KeyboardInterrupt
        return data

    with pytest.raises(KeyboardInterrupt):
        vr.animate(tmp_path / name, scene, size=16)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {old: "old"}


def test_a_failed_encoder_is_an_error(tmp_path, data, monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    monkeypatch.setitem(encoders._FFMPEG_OPTIONS, ".mp4", "-c:v nonesuch")
    for frames in (1, 50):
        with pytest.raises(OSError, match="nonesuch"):
            vr.animate(tmp_path / "a.mp4", data, frames=frames, size=64)
    assert not list(tmp_path.iterdir())


def test_encoding_overlaps_rendering(tmp_path, data, monkeypatch):
    second_is_rendered, save = threading.Event(), vr.Image.save
    monkeypatch.setattr(vr.Image, "save", lambda *given: second_is_rendered.wait(20) and save(*given))

    def overlay(picture, number):
        if number == 1:
            second_is_rendered.set()
        return picture

    vr.animate(tmp_path / "%d.png", data, frames=2, size=8, overlay=overlay)
    assert len(list(tmp_path.iterdir())) == 2


def test_memory_is_flat(tmp_path, data):
    pytest.importorskip("imageio_ffmpeg")
    vr.animate(tmp_path / "a.mp4", data, frames=1, size=128)
    tracemalloc.start()
    vr.animate(tmp_path / "a.mp4", data, frames=150, size=128, overlay=lambda picture, _: picture)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * 128 * 128 * 4


def test_a_missing_extra_gives_the_command(tmp_path, data, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(ImportError, match=r'pip install "voxray\[movie\]"'):
        vr.animate(tmp_path / "a.mp4", data)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.txt", {}, "must end in"),
        ("a.mp4", {"background": None}, "no transparency"),
        ("a.gif", {"fps": 60}, "at most 50"),
        ("a.png", {"frames": 0}, "frames must be"),
        ("a.png", {"cameras": "left"}, "camera="),
        ("a.png", {"cameras": ["left"], "camera": "left"}, "not both"),
        ("a.png", {"cameras": ["left", None], "frames": 3}, "all perspective"),
        ("a.png", {"colour": 1}, "animate.*'colour'"),
        ("a.png", {"overlay": lambda *_: None}, "overlay must return"),
    ],
)
def test_errors_name_the_cause(tmp_path, data, name, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vr.animate(tmp_path / name, data, **options)
    assert not list(tmp_path.iterdir())


def test_a_series_of_no_times(tmp_path):
    with pytest.raises(ValueError, match="at least one time"):
        vr.animate(tmp_path / "a.gif", np.zeros((0, 2, 2, 2)), frames=2)
