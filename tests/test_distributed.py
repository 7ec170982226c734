"""`voxray.distributed` against one device: on Dask's own scheduler, and on worker processes."""

import os
import pickle

import numpy as np
import pytest

import voxray as vr
import voxray.distributed as vd
from voxray.distributed import _chunks

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

Z, Y, X = np.ix_(*(np.linspace(0, 1, length) for length in (48, 70, 61)))
WAVES = 0.5 + (np.sin(19 * X + 5 * np.cos(11 * Y)) * np.cos(17 * Z) + np.sin(23 * Y * Z + 7 * X)) / 4
BYTES = (WAVES * 255).astype(np.uint8)
UNEVEN = ((20, 1, 27), (33, 37), (5, 30, 26))
TF = vr.TransferFunction("viridis", [(120, 0), (170, 0.02), (200, 0.5)], range=(0, 255))
INSIDE = vr.Camera((31, 30, 20), (0, 60, 30), fov=100)
SHEARED = [[0, -1.5, 0.2, 5e5], [1, 0.1, 0, 2e5], [0, 0, -0.8, 0], [0, 0, 0, 1]]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as connection,
    ):
        yield connection


def assert_same(image, expected):
    assert (type(image), image.shape, image.dtype) == (type(expected), expected.shape, expected.dtype)
    assert expected.std(axis=(0, 1)).max() > 0
    scale = 255 if expected.dtype == np.float32 else 1
    assert np.abs(np.subtract(image, expected, dtype=float)).max() * scale <= 1


def compare(data, tf, chunks=UNEVEN, client=None, affine=None, **options):
    options = {"size": (90, 70)} | options
    image = vd.render(da.from_array(data, chunks), tf, affine=affine, client=client, **options)
    assert_same(image, vr.render(vr.Volume(data, affine=affine), tf, **options))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"camera": INSIDE},
        {"camera": vr.Camera((31, 31, 15), (31, 0, 15), fov=90)},  # On the borders between windows.
        {"camera": "left", "lighting": None},
        {"camera": vr.Camera((30, 34.5, 99), (30, 34.5, 0), (0, 1, 0), height=70), "size": (61, 70)},
        {"affine": SHEARED, "antialias": 2, "background": "white"},
        {"lighting": vr.Lighting((1, 0, -1), ambient=1, diffuse=2, specular=1), "dtype": np.float32},
        {"clip": [((30, 30, 20), (-1, -1, 0))], "step": 0.3},
        {"interpolation": "cubic", "lighting": None},
        {"mode": "iso", "isovalue": 180},
        {"mode": "iso", "isovalue": 60.5, "camera": INSIDE},
        {"mode": "max", "antialias": 2},
        {"mode": "mean", "camera": INSIDE},
    ],
    ids=str,
)
def test_pictures_equal_one_devices(options):
    compare(BYTES, TF, **options)


def test_terraces_that_rounding_would_shade_differently():
    blocks = BYTES[:32, :32, :32].repeat(4, 0).repeat(4, 1).repeat(4, 2)
    compare(blocks, vr.TransferFunction("white", [(0, 0.001), (255, 0.02)]), 50, size=400)


def test_the_gpu_path(like_a_gpu):
    with like_a_gpu():
        compare(BYTES, TF, camera=INSIDE)


def test_straight_alpha():
    images = (
        render(data, TF, size=64, background=None, dtype=np.float32)
        for render, data in ((vd.render, da.from_array(BYTES, UNEVEN)), (vr.render, BYTES))
    )
    assert_same(*(image * np.where([1, 1, 1, 0], image[..., 3:], 1) for image in images))


@pytest.mark.parametrize("tf", [None, "mri", vr.TransferFunction("magma")], ids=str)
def test_defaults_are_chosen_from_the_whole_volume(tf):
    compare((BYTES * Z).astype(np.uint8), tf)
    compare(1e9 + WAVES * Z, tf)


def test_a_speck_that_the_sample_misses():
    data = np.zeros((90, 90, 90), np.uint8)
    data[3:5, 44:46, 2:4] = 200
    assert not vr.Volume(data)._sample().any()
    compare(data, None, 45, size=300)


@pytest.mark.parametrize("mode", ["max", "min", "mean", "sum"])
def test_projections_equal_one_devices(mode):
    holed = np.where(WAVES > 0.9, np.nan, WAVES * 1e30)
    for data, camera in ((BYTES.astype(np.int16) - 50, INSIDE), (holed, None)):
        expected = vr.project(vr.Volume(data, spacing=(2, 1, 1)), mode, camera=camera, size=50)
        numbers = vd.project(da.from_array(data, UNEVEN), mode, spacing=(2, 1, 1), camera=camera, size=50)
        np.testing.assert_allclose(numbers, expected, atol=1e-4 * np.nanmax(np.abs(expected)), strict=True)


def test_chunks_out_of_view_are_not_computed():
    asked = set()

    def note(block, block_id=None):
        asked.add(block_id)
        return block

    array = da.from_array(BYTES, (16, -1, -1)).map_blocks(note, meta=BYTES[:0, :0, :0])
    assert not vd.render(array, TF, camera=vr.Camera((0, 0, 99), (0, 0, 200)), size=9)[..., :3].any()
    assert not asked
    vd.render(array, TF, camera=vr.Camera((30, 30, 9), (30, 30, 0)), size=9)
    assert asked == {(0, 0, 0), (1, 0, 0)}  # The second lends a halo.


def test_huge_chunks_are_split():
    borders = _chunks.window_borders(((3000,), (1000, 7), (1000,)))
    assert np.prod([np.diff(axis).max() for axis in borders]) <= 2**26
    assert all(np.diff(axis).min() > 0 and not np.mod(axis, 16).any() for axis in borders)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"lighting": vr.Lighting(shadows=True)}, ValueError, "no shadows"),
        ({"sizes": 3}, TypeError, "unexpected keyword argument 'sizes'"),
        ({"client": "cluster"}, TypeError, "client must be"),
        ({"step": -1}, ValueError, "step"),
        ({"data": da.ones((4, 4))}, ValueError, "3 dimensions"),
        ({"data": [BYTES, BYTES]}, TypeError, "one Dask or Zarr array"),
        ({"data": da.ones((4, 4, 4))[da.ones(4) > 0]}, ValueError, "compute_chunk_sizes"),
    ],
)
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        vd.render(**{"data": da.from_array(BYTES), "tf": TF} | options)


def test_worker_processes(client):
    compare(BYTES, TF, client=client)
    compare(BYTES, None, client=client, camera=INSIDE)
    total = vd.project(da.ones((40, 40, 40), chunks=17), "sum", camera="left", size=9, client=client)
    assert total[4, 4] == pytest.approx(40)


def test_files_are_read_by_the_workers(client, tmp_path, monkeypatch):
    monkeypatch.setattr(_chunks, "_CHUNK_BYTES", 40_000)
    stored = pytest.importorskip("zarr").create_array(tmp_path / "a.zarr", data=BYTES, chunks=(16, 20, 30))
    np.save(tmp_path / "a.npy", np.asfortranarray(BYTES))
    for data in (stored, vr.load(tmp_path / "a.npy", memory=30_000)):
        assert len(pickle.dumps(_chunks.open_chunks(data, None, None)[0])) < BYTES.nbytes / 20
        assert_same(vd.render(data, TF, size=50, client=client), vr.render(data, TF, size=50))


def frames_of_animate(folder, scene, tf, **options):
    frames = []
    vr.animate(
        folder / "%d.png", scene, tf, overlay=lambda image, _: frames.append(image) or image, **options
    )
    return frames


@pytest.mark.parametrize("kind", ["volume", "chunks", "series", "function"])
def test_frames_equal_those_of_animate(client, tmp_path, kind):
    series = np.stack([BYTES * 0, BYTES // 2, BYTES])
    local = {"volume": vr.Volume(BYTES, spacing=(2, 1, 1)), "chunks": BYTES, "series": series}.get(
        kind, lambda number: series[number]
    )
    remote = da.from_array(local, 33) if kind in ("chunks", "series") else local
    frames = vd.render_frames(remote, frames=3, size=40, client=client)
    expected = frames_of_animate(tmp_path, local, None, frames=3, size=40)
    assert [type(frame) for frame in frames] == [vr.Image] * 3
    assert_same(np.concatenate(frames), np.concatenate(expected))


def test_frames_go_to_a_file(tmp_path):
    import PIL.Image

    vd.render_frames(BYTES, TF, ["left", INSIDE], spacing=(2, 1, 1), size=40, path=tmp_path / "%d.png")
    expected = vr.render(vr.Volume(BYTES, spacing=(2, 1, 1)), TF, camera=INSIDE, size=40)
    np.testing.assert_array_equal(np.asarray(PIL.Image.open(tmp_path / "1.png"))[..., :3], expected[..., :3])


def test_a_worker_that_dies_costs_only_time(client, tmp_path):
    def die_once(block, block_id=None):
        if block_id == (2, 1, 1) and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    array = da.from_array(BYTES, UNEVEN).map_blocks(die_once, meta=BYTES[:0, :0, :0])
    assert_same(vd.render(array, TF, size=64, client=client), vr.render(BYTES, TF, size=64))
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)
