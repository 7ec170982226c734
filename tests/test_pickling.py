"""Objects that travel to other processes."""

import multiprocessing
import pickle

import numpy as np
import pytest

import voxray as vr

RNG = np.random.default_rng(0)
BYTES = (RNG.random((40, 50, 60)) ** 6 * 255).astype(np.uint8)
TF = vr.TransferFunction("viridis", [(20, 0), (255, 0.4)], range=(0, 255))
SMALL = 20_000  # Bytes: a sixth of the voxels.


def travelled(item):
    return pickle.loads(pickle.dumps(item))


def picture(scene, tf=None, **options):
    return vr.render(scene, tf, size=40, **options)


@pytest.mark.parametrize("rescale", [None, (0.5, 1e9), (-3, 7)])
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">u2", "i2", "f2", "f4", "f8", "i4", "u8"])
def test_a_volume_keeps_its_values(dtype, rescale):
    data = np.asfortranarray(RNG.integers(-100, 100, (5, 6, 7)).astype(dtype))
    volume = vr.Volume(data, spacing=(1, 2, 3), rescale=rescale, units="mm", name="scan")
    copy = travelled(volume)
    np.testing.assert_array_equal(np.asarray(copy), np.asarray(volume), strict=True)
    np.testing.assert_array_equal(copy.affine, volume.affine)
    assert (copy.units, copy.name, copy.devices) == ("mm", "scan", volume.devices)
    assert not copy.affine.flags.writeable


def test_rescaled_voxels_travel_at_their_own_width():
    assert len(pickle.dumps(vr.Volume(BYTES, rescale=(2, -1000)))) < 1.05 * BYTES.nbytes


def mapped(folder):
    np.save(folder / "a.npy", np.pad(BYTES, 3)[::-1].T)
    return vr.Volume(np.load(folder / "a.npy", mmap_mode="r").T[::-1][3:-3, 3:-3, 3:-3], memory=SMALL)


def hdf5(folder):
    file = pytest.importorskip("h5py").File(folder / "a.h5", "w")
    return vr.Volume(file.create_dataset("group/a", data=BYTES, chunks=(8, 8, 8)), memory=SMALL)


def zarr(folder):
    return vr.Volume(pytest.importorskip("zarr").create_array(folder / "a.zarr", data=BYTES), memory=SMALL)


def loaded_tiff(folder):
    pytest.importorskip("tifffile").imwrite(folder / "a.tif", BYTES, compression="zlib")
    return vr.load(folder / "a.tif", memory=SMALL)


def loaded_nifti(folder):
    import nibabel

    nibabel.save(nibabel.Nifti1Image(BYTES, np.eye(4)), folder / "a.nii.gz")
    return vr.load(folder / "a.nii.gz", memory=SMALL)


@pytest.mark.parametrize("make", [mapped, hdf5, zarr, loaded_tiff, loaded_nifti])
def test_a_streamed_file_travels_as_a_reference(make, tmp_path):
    volume = make(tmp_path)
    for item in (volume, travelled(volume), vr.Labels(volume)):
        copy = travelled(item)
        assert copy.streamed
        assert len(pickle.dumps(item)) < 6000
        np.testing.assert_array_equal(np.asarray(copy), BYTES)


def test_changes_to_a_copy_on_write_map_travel(tmp_path):
    np.save(tmp_path / "a.npy", BYTES)
    data = np.load(tmp_path / "a.npy", mmap_mode="c")
    data[0] = 9
    np.testing.assert_array_equal(np.asarray(travelled(vr.Volume(data, memory=SMALL))), data)


def test_a_file_that_changed_is_refused(tmp_path):
    packed = pickle.dumps(loaded_tiff(tmp_path))
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", BYTES[:9], compression="zlib")
    with pytest.raises(ValueError, match="file has changed"):
        pickle.loads(packed)


@pytest.mark.parametrize("memory", [None, SMALL])
def test_labels_keep_their_numbers_and_colours(memory):
    data = (BYTES > 200) * 70_000 + (BYTES > 240)
    labels = vr.Labels(data, colors={70_000: (1, 0, 0)}, memory=memory)
    expected = vr.slice(labels, size=40)
    copy = travelled(labels)
    np.testing.assert_array_equal(np.asarray(copy), data)
    np.testing.assert_array_equal(vr.slice(copy, size=40), expected)


def test_small_objects():
    lighting = vr.Lighting((1, 2, 3), ambient=0.5)
    camera = vr.Camera.from_intrinsics([[40, 1, 20], [0, 50, 15], [0, 0, 1]], np.eye(4), (40, 30))
    assert travelled(lighting) == lighting
    np.testing.assert_array_equal(travelled(camera).rays((40, 30)), camera.rays((40, 30)))
    image = picture(vr.Volume(BYTES, units="mm"), TF)
    np.testing.assert_array_equal(*(vr.annotate(one, scalebar=True) for one in (image, travelled(image))))


def test_spawned_and_joblib_workers_draw_the_same(tmp_path):
    joblib = pytest.importorskip("joblib")
    scenes = [vr.Layer(vr.Volume(BYTES, spacing=(2, 1, 1)), TF), vr.Layer(hdf5(tmp_path), TF)]
    expected = list(map(picture, scenes))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pictures = pool.map(picture, scenes)
    assert all(isinstance(image, vr.Image) for image in pictures)
    np.testing.assert_array_equal(pictures, expected)
    jobs = [joblib.delayed(vr.render)(scene, size=40) for scene in scenes]
    np.testing.assert_array_equal(joblib.Parallel(2, max_nbytes=1000)(jobs), expected)


def test_a_loaded_volume_is_updated_with_values_and_not_the_files_numbers(tmp_path):
    import nibabel

    image = nibabel.Nifti1Image(BYTES, np.eye(4))
    image.header.set_slope_inter(2, -1000)
    image.to_filename(tmp_path / "ct.nii")
    volume = vr.load(tmp_path / "ct.nii")
    volume.update(np.asarray(volume) + 1)
    np.testing.assert_array_equal(np.asarray(volume), BYTES * 2.0 - 999)


def test_update_takes_what_the_constructor_takes():
    import nibabel

    volume = vr.Volume(BYTES, rescale=(2, 1))
    volume.update(nibabel.Nifti1Image(BYTES // 2, np.eye(4)))
    np.testing.assert_array_equal(np.asarray(volume), BYTES // 2)
    volume.update(vr.Volume(BYTES, rescale=(3, 0), memory=SMALL))
    np.testing.assert_array_equal(np.asarray(volume), BYTES * 3.0)
    volume.update(BYTES)
    np.testing.assert_array_equal(np.asarray(volume), BYTES * 2.0 + 1)
