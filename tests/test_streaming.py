"""Volumes over their budget, and sources that are read as needed."""

import os
import subprocess
import sys

import numpy as np
import pytest
from volume_scenes import OBLIQUE, SOLID, ball, blobs, from_below, levels, rgba, transfer

import voxray as vr
from voxray import _core

DATA = blobs((70, 61, 83), blur=3)
MIXED = transfer([(0.3, 0), (0.6, 0.04), (0.7, 0.9)])
CAMERAS = {
    "outside": lambda volume: vr.Camera.orbit(volume, 140, -25),
    "inside": lambda volume: vr.Camera(volume.bounds.mean(axis=0), (0, 3, 1), fov=110),
    "parallel": lambda volume: vr.Camera.orbit(volume, 250, 40, orthographic=True),
}


class Recorder:
    """Slices like an array, and notes how much each read takes."""

    def __init__(self, array, chunks=None):
        self.array, self.shape, self.dtype, self.chunks = array, array.shape, array.dtype, chunks
        self.reads, self.fail_at = [], None

    def __getitem__(self, index):
        if len(self.reads) == self.fail_at:
            raise OSError("the disk is gone")
        self.reads.append(index)
        return self.array[index]

    def voxels_read(self):
        return [self.array[index].size for index in self.reads]


@pytest.mark.parametrize("view", CAMERAS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lighting": vr.Lighting()},
        {"mode": "max"},
        {"mode": "min"},
        {"mode": "mean"},
        {"mode": "iso", "isovalue": 0.6, "lighting": vr.Lighting()},
        {"interpolation": "nearest"},
        {"interpolation": "cubic"},
    ],
    ids=str,
)
@pytest.mark.parametrize("memory", [10_000, 1_000_000])
def test_streamed_and_resident_agree(view, options, memory):
    resident, streamed = (vr.Volume(DATA, affine=OBLIQUE, memory=budget) for budget in (None, memory))
    assert streamed.streamed and not resident.streamed
    camera = CAMERAS[view](resident)
    expected = rgba(resident, MIXED, camera=camera, **options)
    for _ in range(2):  # The second time, the bricks' ranges are known.
        assert levels(rgba(streamed, MIXED, camera=camera, **options), expected) < 1


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("offset", [-6e-4, 0, 6e-4])
def test_rays_that_cross_a_brick_border_at_a_shallow_angle(axis, offset):
    resident, streamed = vr.Volume(DATA), vr.Volume(DATA, memory=10_000)
    target = np.full(3, 31.0)  # Where eight bricks meet.
    eye = target + np.roll((offset, 200, 0), axis)
    options = {"camera": vr.Camera(eye, target, np.roll((1, 0, 0), axis)), "size": 41, "step": 0.25}
    assert levels(rgba(streamed, MIXED, **options), rgba(resident, MIXED, **options)) < 1


def test_rays_along_brick_borders_and_slices_on_them():
    streamed, view = vr.Volume(DATA, memory=10_000), from_below(DATA.shape)
    assert levels(rgba(streamed, MIXED, **view), rgba(DATA, MIXED, **view)) < 1
    np.testing.assert_allclose(vr.project(streamed, "sum", **view), DATA.sum(axis=0), rtol=1e-5)
    assert np.array_equal(vr.slice(streamed, position=31, size=83), vr.slice(DATA, position=31, size=83))
    np.testing.assert_allclose(vr.depth(streamed, MIXED, **view), vr.depth(DATA, MIXED, **view), atol=1e-2)


def test_the_gpu_path_streams_too(like_a_gpu):
    data = (DATA * 60000).astype(np.uint16)
    with like_a_gpu():
        pictures = [
            rgba(vr.Volume(data, memory=memory), lighting=vr.Lighting()) for memory in (None, 100_000)
        ]
    assert levels(*pictures) < 1


@pytest.mark.parametrize(
    "affine",
    [np.eye(4), np.diag([-1.0, 1, 1, 1]) + np.eye(4, k=3) * 62, OBLIQUE],
    ids=["same", "mirrored", "oblique"],
)
def test_streamed_layers_on_any_grids(affine):
    def scene(memory):
        volumes = (
            vr.Volume(DATA, affine=np.eye(4), memory=memory),
            vr.Volume(DATA[::-1], affine=affine, memory=memory and 4 * memory),
        )
        return [vr.Layer(volumes[0], MIXED), vr.Layer(volumes[1], transfer(SOLID, (0, 1, 1)))]

    assert levels(rgba(scene(250_000)), rgba(scene(None))) < 1


def test_defaults_come_from_the_same_bounded_sample():
    data = np.tile((DATA * 4000).astype(np.int16), (2, 2, 2))
    source = Recorder(data)
    assert vr.TransferFunction.auto(vr.Volume(source, memory=10**6)) == vr.TransferFunction.auto(data)
    assert sum(source.voxels_read()) <= 2**18


@pytest.mark.parametrize("kind", ["memmap", "zarr", "h5py", "dask"])
def test_sources(kind, tmp_path):
    if kind == "memmap":
        np.save(tmp_path / "a.npy", np.asfortranarray(DATA))
        source = np.load(tmp_path / "a.npy", mmap_mode="r")
    elif kind == "zarr":
        source = pytest.importorskip("zarr").array(DATA, chunks=(20, 32, 30))
    elif kind == "h5py":
        file = pytest.importorskip("h5py").File(tmp_path / "a.h5", "w")
        source = file.create_dataset("scan", data=DATA, chunks=(1, 61, 83))
    else:
        source = pytest.importorskip("dask.array").from_array(DATA, chunks=((30, 40), (61,), (50, 13, 20)))
    for memory in (None, 600_000):
        volume = vr.Volume(source, memory=memory)
        assert volume.streamed == (memory is not None)
        assert levels(rgba(volume), rgba(DATA)) < 1
        assert volume.value_range == (0, 1)
        assert np.array_equal(np.asarray(volume), DATA)


def test_the_budget_holds_and_no_brick_is_read_twice(device):
    source = Recorder(np.tile(DATA, (2, 2, 2)))
    before, budget = _core.device_memory(device._index)[0], source.array.nbytes // 8
    volume, held = vr.Volume(source, memory=budget), []
    source.reads.clear()
    vr.render(
        volume,
        transfer(),
        size=16,
        lighting=None,
        progress=lambda _: held.append(_core.device_memory(device._index)[0]),
    )
    assert len(held) > 3
    assert max(held) - before < budget + 50_000  # The rays and the transfer function are beside it.
    assert len(set(map(str, source.reads))) == len(source.reads)
    assert max(source.voxels_read()) * 4 < budget / 3


@pytest.mark.parametrize("shape", [(128, 128, 128), (129, 130, 131), (97, 200, 20)])
@pytest.mark.parametrize("chunks", [(32, 32, 32), (16, 48, 16)])
def test_halos_are_kept_so_that_later_frames_decode_each_chunk_once(shape, chunks):
    data = np.random.default_rng(0).random(shape, np.float32)
    source = Recorder(data, chunks)
    volume = vr.Volume(source, memory=data.nbytes * 0.9)
    expected = vr.project(data, "sum", size=48, interpolation="cubic")
    for most in (3, 1):
        source.reads.clear()
        np.testing.assert_allclose(
            vr.project(volume, "sum", size=48, interpolation="cubic"), expected, atol=2e-3
        )
        decoded = np.zeros(-(-np.array(shape) // chunks), int)
        for index in source.reads:
            decoded[
                tuple(slice(s.start // n, -(-s.stop // n)) for s, n in zip(index, chunks, strict=True))
            ] += 1
        assert 0 < decoded.max() <= most


def test_the_light_volume_comes_out_of_the_budget(device):
    held, budget = [], 16_000_000

    class Watched(Recorder):
        def __getitem__(self, index):
            held.append(_core.device_memory(device._index)[0])
            return self.array[index]

    volume = vr.Volume(Watched(np.tile(DATA, (3, 3, 3))), memory=budget)
    before, haze = held[-1], transfer([(0, 1e-3), (1, 1e-2)])
    for lighting in (
        None,
        vr.Lighting(shadows=True),
        vr.Lighting((1, 0, -0.2), shadows=True, occlusion=True),
    ):
        vr.render(volume, haze, size=16, lighting=lighting)
    assert budget / 2 < max(held) - before < budget


def test_empty_and_hidden_bricks_are_not_read():
    source = Recorder((ball(129) < 40).astype(np.float32))
    volume = vr.Volume(source, memory=10_000)
    bricks = _core.count_bricks(volume._contents.handle)[0]
    counts = []
    for _ in range(2):
        source.reads.clear()
        rgba(volume, transfer(SOLID), size=64)
        counts.append(len(source.reads))
    assert counts[0] < 0.9 * bricks
    assert counts[1] < 110


def test_recent_bricks_stay_cached():
    source = Recorder((ball(129) < 20).astype(np.float32))
    volume = vr.Volume(source, memory=source.array.nbytes // 2)
    rgba(volume, transfer(SOLID))
    source.reads.clear()
    rgba(volume, transfer(SOLID))
    assert source.reads == []


@pytest.mark.parametrize("culprit", ["source", "callback"])
def test_a_failure_leaves_the_volume_usable(culprit):
    def interrupt(picture):
        raise KeyboardInterrupt

    source = Recorder(DATA)
    volume = vr.Volume(source, memory=200_000)
    source.fail_at = len(source.reads) + 5 if culprit == "source" else None
    with pytest.raises(OSError if culprit == "source" else KeyboardInterrupt):
        rgba(volume, MIXED, progress=interrupt if culprit == "callback" else None)
    source.fail_at = None
    assert levels(rgba(volume, MIXED), rgba(DATA, MIXED)) < 1


def test_progress_gives_growing_pictures_and_a_bar(capsys):
    volume, seen = vr.Volume(DATA, memory=200_000), []
    picture = vr.render(volume, transfer(), size=24, lighting=None, background=None, progress=seen.append)
    coverage = [int(partial[..., 3].sum()) for partial in seen]
    assert coverage == sorted(coverage) and len(set(coverage)) > 3
    assert np.array_equal(seen[-1], picture)
    assert capsys.readouterr().err == ""
    vr.project(volume, "max", size=24, progress=True)
    assert "100%" in capsys.readouterr().err


def test_a_callback_that_uses_the_volume_gets_an_error_not_a_hang():
    volume = vr.Volume(DATA, memory=200_000)
    with pytest.raises(ValueError, match="callback"):
        rgba(volume, MIXED, progress=lambda _: rgba(volume, MIXED))


def test_the_far_corner_of_more_than_two_to_the_31_voxels(tmp_path):
    shape = (1300, 1300, 1300)
    data = np.memmap(tmp_path / "sparse.raw", np.uint8, "w+", shape=shape)
    data[-4:, -3:, -2:] = np.arange(1, 25).reshape(4, 3, 2)
    camera = vr.Camera((1298.5, 1298, 1290), (1298.5, 1298, 1300), (0, -1, 0), height=3)
    result = vr.project(vr.Volume(data, memory=2**28), "sum", camera=camera, size=(2, 3))
    np.testing.assert_allclose(result, data[-4:, -3:, -2:].sum(axis=0), rtol=1e-3)


IN_PIECES = """
import numpy as np, voxray as vr
from voxray import _core
data = np.zeros((660, 660, 660), np.uint8)
data[-1, -1, -1] = data[0, 1, 2] = 9
volume = vr.Volume(data)
assert data.nbytes > volume.device.max_allocation and not volume.streamed
data[...] = 0
top = vr.project(volume, "max", camera="superior", size=660)[::-1]
assert np.argwhere(top == 9).tolist() == [[1, 2], [659, 659]]
"""


def test_a_volume_over_one_allocation_stays_resident_in_pieces(device):
    if "Portable" not in device.platform:
        pytest.skip("only PoCL can be given a small memory")
    small = os.environ | {"POCL_MEMORY_LIMIT": "1"}
    ask = "import voxray; print(voxray.devices()[0].max_allocation)"
    if int(subprocess.check_output([sys.executable, "-c", ask], env=small)) > 660**3:
        pytest.skip("this PoCL allows all of its memory in one allocation")
    subprocess.run([sys.executable, "-c", IN_PIECES], env=small, check=True)


def test_wide_labels_over_the_default_budget_keep_their_values(monkeypatch):
    monkeypatch.setattr("voxray._volume.bricks.default_budget", lambda device: 100_000)
    data = np.zeros((64, 64, 64), np.int32, order="F")
    data[:9, 5:, 7:] = 70000
    labels, expected = vr.Labels(data), data.copy()
    data[:] = 0
    assert labels.streamed
    np.testing.assert_array_equal(np.asarray(labels), expected)
