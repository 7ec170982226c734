"""Files that are cut short or damaged, and hostile options: a sound result or a clear exception."""

import os
import shutil
import warnings

import hostile
import numpy as np
import pytest
import scan_files
import tour
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import voxray as vr

h5py, mrcfile, tifffile, trimesh, zarr = map(
    pytest.importorskip, ("h5py", "mrcfile", "tifffile", "trimesh", "zarr")
)
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")

VOXELS = (scan_files.VOXELS % 7).astype(np.int16)
ORIENTED = [
    *("a.nii", "a.nii.gz", "a.hdr", "a.mgz", "a.nrrd", "packed.nrrd", "a.nhdr", "a.mha"),
    *("packed.mha", "a.mhd", "a.vti", "a.dcm", "packed.dcm", "series"),
]  # fmt: skip


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("scan", data=VOXELS, chunks=(3, 9, 12), compression="gzip")


def write_slices(path):
    path.mkdir()
    for number, plane in enumerate(VOXELS.astype(np.uint8)):
        Image.fromarray(plane).save(path / f"z{number}.png")


def write_mesh(path):
    trimesh.Trimesh(tour.CORNERS, tour.FACES).export(path)


SCANS = dict.fromkeys(ORIENTED, lambda path: scan_files.write_oriented(path, VOXELS)) | {
    "a.vtk": lambda path: scan_files.write_vti(path, VOXELS),
    "a.npy": lambda path: np.save(path, VOXELS),
    "a.npz": lambda path: np.savez_compressed(path, scan=VOXELS),
    "a.h5": write_hdf5,
    "a.mrc": lambda path: mrcfile.write(path, VOXELS, voxel_size=2),
    "a.tif": lambda path: tifffile.imwrite(path, VOXELS, imagej=True, metadata={"axes": "ZYX", "spacing": 2}),
    "a.ome.tif": lambda path: tifffile.imwrite(path, VOXELS, compression="zlib", metadata={"axes": "ZYX"}),
    "a.zarr": lambda path: zarr.create_array(path, data=VOXELS, chunks=(3, 9, 12)),
    "slices": write_slices,
}
MESHES = dict.fromkeys(["a.ply", "a.stl", "a.obj", "a.off", "a.glb"], write_mesh)
WRITERS = SCANS | MESHES | {"a.json": tour.TF.save}
WORDS = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xc0\x7f", b"9999", b"-1 \n", b"nan "]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Each in a folder of its own, with the files that belong to it."""
    paths = {name: tmp_path_factory.mktemp("sound") / name for name in WRITERS}
    for name, path in paths.items():
        WRITERS[name](path)
    return paths


def numbers(name, path):
    if name in SCANS:
        volume = vr.load(path)
        assert np.isfinite(volume.bounds).all()
        return np.asarray(volume) if np.prod(volume.shape) < 10**7 else None
    if name in MESHES:
        return vr.load_mesh(path).cast(tour.POINTS, (0.3, 0.2, 1)).t
    return vr.TransferFunction.load(path)(np.arange(255))


def damaged(content, draw):
    """Headers come first, and so get more of the damage."""
    place = draw(st.integers(0, min(len(content), draw(st.sampled_from([64, 400, 2**20]))) - 1))
    word = draw(st.sampled_from(WORDS) | st.binary(min_size=1, max_size=2))
    return content[:place] + word + content[place + draw(st.sampled_from([len(word), len(word), 0, 9])) :]


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_loads_or_is_refused_by_name(name, written, tmp_path):
    expected = numbers(name, written[name])

    @hostile.settings(25)
    @given(st.data())
    def spoil(data):
        folder = tmp_path / str(len(os.listdir(tmp_path)))  # A loaded volume may still map the last file.
        shutil.copytree(written[name].parent, folder)
        file = data.draw(st.sampled_from(sorted(filter(os.path.isfile, folder.rglob("*")))))
        content, is_cut = file.read_bytes(), data.draw(st.integers(0, 3)) == 0
        if is_cut:
            file.write_bytes(content[: len(content) * data.draw(st.integers(0, 99)) // 100])
        else:
            file.write_bytes(damaged(content, data.draw))
        hostile.note(file)
        with warnings.catch_warnings(action="ignore"):  # Readers remark on what they pass over.
            try:
                result = numbers(name, folder / name)
            except (ValueError, FileNotFoundError) as error:
                assert str(folder) in str(error)
            else:
                if is_cut and name not in ("a.obj", "a.off"):  # Their text can be cut and stay valid.
                    np.testing.assert_array_equal(result, expected)

    spoil()


PLACE = {"time": 0, "resolution": 0, "spacing": (1.0, 2.0, 3.0), "memory": 10**6, "device": None}
LOOK = {"colors": {1: (1.0, 0.0, 0.0)}, "opacity": {1: 0.5}, "smooth": True}
CALLS = {
    "raw": (vr.load, "a.npy", {"shape": VOXELS.shape, "dtype": "<i2", "offset": 128, "affine": np.eye(4)}),
    "load": (vr.load, "a.h5", PLACE | {"key": "scan", "axes": "zyx", "channel": 0}),
    "channels": (vr.load_channels, "a.ome.tif", PLACE | {"series": 0}),
    "labels": (vr.load_labels, "a.nii", PLACE | LOOK),
    "mesh": (vr.load_mesh, "a.ply", {"instances": tour.PLACES, "color": (1.0, 0.0, 0.0), "opacity": 0.5}),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_hostile_option_is_used_or_refused(name, written):
    function, file, options = CALLS[name]
    hostile.try_each_argument(name, function, {"path": written[file]} | options, 12, OSError, vr.DeviceError)
