"""The `voxray` command."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
from scan_files import AFFINE, VOXELS, write_dicom, write_oriented

import voxray as vr
from voxray import _cli, _devices

tifffile = pytest.importorskip("tifffile")

COMMAND = [sys.executable, "-m", "voxray"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a scan and its labels."""
    monkeypatch.setenv("PYTHONPATH", str(Path(vr.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    write_oriented(tmp_path / "scan.nii.gz")
    write_oriented(tmp_path / "scan_seg.nrrd", (VOXELS > 1000).astype(np.uint8))
    return tmp_path


@pytest.fixture
def voxray(capsys):
    """Runs a command line, checks its exit code, and gives its output, or its errors if it failed."""

    def run(line, code=0):
        result = _cli.run(line.split() if isinstance(line, str) else line)
        out, errors = capsys.readouterr()
        assert result == code, errors
        return errors if code else out

    return run


def picture(path):
    with PIL.Image.open(path) as file:
        return np.asarray(file)


def test_devices(voxray, device, monkeypatch):
    monkeypatch.setattr(_devices, "rejected_drivers", lambda: {"libOld.so": "it has\nno platform"})
    text = voxray("devices")
    assert device.name in text
    assert "rejected: libOld.so: it has no platform\n" in text
    monkeypatch.setattr(_devices, "devices", list)
    assert "no usable OpenCL device" in voxray("devices", 1)


def test_info(voxray, folder):
    text = voxray("info scan.nii.gz")
    for part in (
        "NIfTI",
        "12 x 9 x 6",
        "0.7 x 0.9 x 2.5 mm",
        "+x, +y, +z",
        f"{VOXELS.min()} to {VOXELS.max()}",
    ):
        assert part in text
    write_dicom(folder / "study", heights=[0, 1, 2, 4, 5, 6], SeriesDescription="native")
    write_dicom(
        folder / "study", prefix="B", SeriesInstanceUID="1.5", SeriesNumber=2, SeriesDescription="\x1b[2J"
    )
    text = voxray("info study")
    assert "--series   0: 'native'" in text
    assert "\x1b" not in text
    assert "6 uneven slices were resampled to 7" in voxray("info study --series native")
    assert voxray("render study -o a.png", 1).endswith("choose one with --series\n")


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("", {}),
        ("--tf ct-bone --camera left", {"tf": "ct-bone", "camera": "left"}),
        ("--mode max --background none", {"mode": "max", "background": None}),
        (
            "--isovalue -200 --background 1,0.5,0",
            {"mode": "iso", "isovalue": -200, "background": (1, 0.5, 0)},
        ),
        ("--clip -30 12 105 0 0 -1 --antialias 2", {"clip": [((-30, 12, 105), (0, 0, -1))], "antialias": 2}),
        ("--color magma --range -500 900", {"tf": vr.TransferFunction("magma", range=(-500, 900))}),
        ("--light 1 0 -1 --step 0.3", {"lighting": vr.Lighting((1, 0, -1)), "step": 0.3}),
    ],
)
def test_render_gives_the_librarys_picture(voxray, line, options):
    voxray(f"render scan.nii.gz -o a.png --size 40x30 {line}")
    np.testing.assert_array_equal(
        picture("a.png"), vr.render(vr.load("scan.nii.gz"), size=(40, 30), **options)
    )


def test_a_transfer_function_file_a_camera_and_annotation(voxray):
    tf, scan = vr.TransferFunction("gold", [(0, 0), (1000, 0.5)]), vr.load("scan.nii.gz")
    tf.save("look.json")
    line = "--tf look.json --azimuth -60 --zoom 2 --orthographic --colorbar --scalebar --title {name}"
    voxray(f"render scan.nii.gz -o a.png --size 200 {line}")
    image = vr.render(scan, tf, size=200, camera=vr.Camera.orbit(scan, -60, zoom=2, orthographic=True))
    np.testing.assert_array_equal(picture("a.png"), vr.annotate(image, colorbar=tf, axes=False, title="scan"))


def test_one_output_makes_one_scene(voxray, folder):
    write_oriented(folder / "second.mha", VOXELS[::-1])
    voxray("render scan.nii.gz second.mha --labels scan_seg.nrrd -o a.png --size 32 --slice axial --outline")
    scene = [vr.load("scan.nii.gz"), vr.load("second.mha"), vr.load_labels("scan_seg.nrrd")]
    np.testing.assert_array_equal(picture("a.png"), vr.slice(scene, size=32, outline=True))


def test_a_grey_slice_gets_a_grey_colour_bar(voxray):
    voxray("render scan.nii.gz -o a.png --size 200 --slice axial --colorbar")
    assert np.ptp(picture("a.png")[..., :3], axis=-1).max() == 0
    assert (picture("a.png") != vr.slice(vr.load("scan.nii.gz"), size=200)).any()


def test_a_movie_that_starts_blank_gets_its_colour_bar(voxray):
    np.save("times.npy", np.stack([0 * VOXELS, VOXELS]))
    voxray("movie times.npy -o frame%d.png --size 200 --colorbar")
    assert not picture("frame0.png")[..., :3].any()
    expected = vr.annotate(vr.render(vr.load("times.npy", time=1), size=200), colorbar=True, axes=False)
    np.testing.assert_array_equal(picture("frame1.png"), expected)


def test_labels_alone(voxray):
    voxray("render --labels scan_seg.nrrd -o ./ --size 32 --slice axial")
    np.testing.assert_array_equal(picture("scan_seg.png"), vr.slice(vr.load_labels("scan_seg.nrrd"), size=32))


def test_channels_and_raw_voxels(voxray):
    channels = np.stack([VOXELS, VOXELS[::-1]], axis=1)
    tifffile.imwrite("cells.tif", channels, imagej=True, metadata={"axes": "ZCYX"})
    voxray("render cells.tif -o a.png --size 32 --mode max")
    expected = vr.render(vr.load_channels("cells.tif"), size=32, mode="max", blend="add")
    np.testing.assert_array_equal(picture("a.png"), expected)
    VOXELS.tofile("a.raw")
    voxray("render a.raw --shape 6x9x12 --dtype int16 --spacing 3,1,1 --memory 1GiB -o a.png --size 32")
    np.testing.assert_array_equal(picture("a.png"), vr.render(vr.Volume(VOXELS, spacing=(3, 1, 1)), size=32))


def test_a_batch_goes_on_past_a_bad_file(voxray, folder):
    (folder / "bad.nii").write_bytes(b"not a scan")
    errors = voxray("render bad.nii gone.nii scan.nii.gz -o out/ --size 16", 1).splitlines()
    assert ["bad.nii" in errors[0], "gone.nii" in errors[1], errors[2:]] == [
        True,
        True,
        ["voxray: 2 of 3 files failed"],
    ]
    assert os.listdir("out") == ["scan.png"]
    voxray("render scan.nii.gz --labels {name}_seg.nrrd -o {folder}/{name}.jpg --size 16 --slice axial")
    assert (folder / folder.name / "scan.jpg").exists()


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "required"),
        ("render scan.nii.gz", 2, "--output"),
        ("render -o a.png", 2, "at least one FILE"),
        ("render scan.nii.gz -o a.png --size big", 2, "expected a whole number above 0, got 'big'"),
        ("render scan.nii.gz -o a.png --tf bones", 2, "neither a file nor one of ct-"),
        ("render scan.nii.gz -o a.png --camera left --zoom 2", 2, "--zoom does not go with --camera"),
        ("render scan.nii.gz -o a.png --outline", 2, "--outline needs --slice"),
        ("render scan.nii.gz -o a.png --background blak", 2, "'blak'"),
        ("render scan.nii.gz scan.mha -o out/", 2, "would both write"),
        ("render a.png -o ./a.png", 2, "is one of the inputs"),
        ("render scan.nii.gz -o a.png --time 3", 1, "time must be from 0 to 0"),
        ("render scan.nii.gz -o a.png --device abacus", 1, "no usable OpenCL device"),
        ("render scan.nii.gz -o a.xyz --size 8", 1, "suffix"),
        ("render scan.nii.gz -o no/a.png --size 8", 1, "there is no folder no"),
        ("info gone.nii", 1, "gone.nii: No such file"),
    ],
)
def test_errors_take_one_line_and_leave_the_output_alone(voxray, folder, line, code, message):
    (folder / "a.png").write_bytes(b"old")
    before = sorted(os.listdir())
    errors = voxray(line, code)
    assert errors.startswith("voxray: error: ") and errors.count("\n") == 1 and message in errors
    assert (sorted(os.listdir()), (folder / "a.png").read_bytes()) == (before, b"old")


def test_movies(voxray):
    voxray("movie scan.nii.gz -o turn.gif --frames 4 --size 32 --title turning")
    with PIL.Image.open("turn.gif") as movie:
        assert (movie.n_frames, movie.size) == (4, (32, 32))
    series = np.stack([np.roll(VOXELS.T, shift, 0) for shift in range(3)], axis=-1)
    nibabel.save(nibabel.Nifti1Image(series, AFFINE), "series.nii.gz")
    voxray("movie series.nii.gz -o t%d.png --size 32 --tf ct-bone --camera anterior")
    for index in range(3):
        expected = vr.render(vr.load("series.nii.gz", time=index), "ct-bone", size=32, camera="anterior")
        np.testing.assert_array_equal(picture(f"t{index}.png"), expected)
    assert not os.path.exists("t3.png")


def test_a_damaged_file_gives_one_line_from_the_real_command(folder):
    tifffile.imwrite("cut.tif", VOXELS)
    os.truncate("cut.tif", 900)
    result = subprocess.run([*COMMAND, "info", "cut.tif", "scan.nii.gz"], capture_output=True, text=True)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 2)
    assert "12 x 9 x 6" in result.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_stopped_movie_leaves_no_file(folder):
    before = set(os.listdir())
    line = "movie scan.nii.gz -o a.mp4 --frames 100000 --size 64"
    with subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.PIPE) as process:
        while set(os.listdir()) == before and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (128 + signal.SIGTERM, b"")
    assert set(os.listdir()) == before
