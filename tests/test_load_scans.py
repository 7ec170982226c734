"""Formats that keep a scan's orientation, and other libraries' images."""

import gzip
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from scan_files import AFFINE, VOXELS, assert_same_scan, from_itk, itk_image, write_oriented, write_vti, zyx

import voxray as vr
from voxray.io import lazy

nrrd = pytest.importorskip("nrrd")
SimpleITK = pytest.importorskip("SimpleITK")

SINGLE_FILES = [
    "a.nii",
    "a.nii.gz",
    "a.nii.bz2",
    "a.mgz",
    "a.nrrd",
    "packed.nrrd",
    "a.mha",
    "packed.mha",
    "a.vti",
    "a.dcm",
    "packed.dcm",
]
ORIENTED = [*SINGLE_FILES, "a.hdr", "a.nhdr", "packed.nhdr", "a.mhd", "packed.mhd", "series"]


@pytest.mark.parametrize("name", ORIENTED)
def test_one_scan_renders_the_same_from_every_format(tmp_path, name):
    volume = vr.load(write_oriented(tmp_path / name))
    assert_same_scan(volume, VOXELS, zyx(AFFINE))
    assert (volume.name, volume.units) == (name, None if name == "a.vti" else "mm")
    assert volume._contents.coding.itemsize == (4 if name == "a.mgz" else 2)  # nibabel writes floats there.
    expected = vr.render(vr.Volume(VOXELS, affine=zyx(AFFINE)), size=48)
    assert expected[..., :3].any()
    assert np.abs(vr.render(volume, size=48).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("name", ORIENTED)
def test_large_files_stream(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lazy, "WHOLE_BYTES", 3000)
    voxels = np.tile(VOXELS, (4, 2, 2))
    volume = vr.load(write_oriented(tmp_path / name, voxels), memory=15_000)
    assert volume.streamed
    assert_same_scan(volume, voxels, zyx(AFFINE))
    expected = vr.project(vr.Volume(voxels, affine=zyx(AFFINE)), "max", size=24, interpolation="nearest")
    np.testing.assert_array_equal(vr.project(volume, "max", size=24, interpolation="nearest"), expected)


@pytest.mark.parametrize("name", SINGLE_FILES)
@pytest.mark.parametrize("case", [str.upper, str.title])
def test_odd_paths(tmp_path, name, case):
    (folder := tmp_path / "Ünï côde [1]").mkdir()
    path = write_oriented(tmp_path / name).rename(folder / case(f"tête v1.2 {name}"))
    assert_same_scan(vr.load(str(path)), VOXELS, zyx(AFFINE))


@pytest.mark.parametrize("name", SINGLE_FILES)
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 0.93])
def test_truncated_files_are_refused(tmp_path, name, share):
    path = write_oriented(tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ValueError, match=f"cannot load .*{name}: [^\n]+$"):
        vr.load(path)


def test_a_flipped_bit_in_a_compressed_file_is_found(tmp_path):
    packed = bytearray(gzip.compress(write_oriented(tmp_path / "a.nii").read_bytes(), compresslevel=0))
    packed[1000] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(packed)
    with pytest.raises(ValueError, match="CRC"):
        vr.load(tmp_path / "a.nii.gz")


@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.nrrd", "packed.nrrd", "a.mha", "packed.mha", "a.mhd", "a.vti"]
)
def test_a_header_that_claims_terabytes(tmp_path, name):
    path = write_oriented(tmp_path / name)
    pack, unpack = (gzip.compress, gzip.decompress) if name.endswith(".gz") else (bytes, bytes)
    data = (
        unpack(path.read_bytes())
        .replace(b"12 9 6", b"30000 30000 3000")
        .replace(b"0 11 0 8 0 5", b"0 30000 0 30000 0 3000")
    )
    path.write_bytes(pack(data.replace(np.int16([12, 9, 6]).tobytes(), np.int16([30000] * 3).tobytes())))
    with pytest.raises(ValueError, match=r"the header needs [\d,]{17,} bytes"):
        vr.load(path)


def test_paths_that_hold_no_volume(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        vr.load(tmp_path / "nowhere.nii")
    with pytest.raises(ValueError, match="no DICOM files, slices or Zarr"):
        vr.load(tmp_path)
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(ValueError, match=r"suffix is none of \.nii"):
        vr.load(tmp_path / "notes.txt")
    write_oriented(tmp_path / "a.mhd")
    (tmp_path / "a.raw").unlink()
    with pytest.raises(FileNotFoundError, match=r"a\.raw"):
        vr.load(tmp_path / "a.mhd")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"time": 1}, ValueError, "time must be from 0 to 0"),
        ({"time": 0.5}, TypeError, "time must be an integer"),
        ({"channel": 1}, ValueError, "channel=1 does not name"),
        ({"resolution": 1}, ValueError, "resolution must be from 0 to 0"),
        ({"key": "a"}, ValueError, "key= does not apply to NIfTI"),
        ({"seris": 1}, TypeError, "seris"),
        ({"memory": "1G"}, TypeError, "memory must be a number"),
    ],
)
def test_bad_options(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        vr.load(write_oriented(tmp_path / "a.nii"), **options)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("a.nrrd", "nrrd", "nrrd"),
        ("a.mha", "SimpleITK", "itk"),
        ("a.dcm", "pydicom", "dicom"),
        ("a.tif", "tifffile", "tiff"),
        ("a.mrc", "mrcfile", "mrc"),
        ("a.ozx", "zarr", "zarr"),
        ("a.h5", "h5py", "hdf5"),
        ("a.vti", "vtkmodules.vtkIOXML", "vtk"),
    ],
)
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_bytes(b"x")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "voxray\[{extra}\]"'):
        vr.load(tmp_path / name)


def test_importing_voxray_imports_no_reader():
    heavy = [
        "nibabel",
        "pydicom",
        "SimpleITK",
        "tifffile",
        "nrrd",
        "mrcfile",
        "zarr",
        "h5py",
        "vtkmodules",
        "PIL",
    ]
    code = f"import sys, voxray; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def save_nifti(path, data, affine=AFFINE, kind=nibabel.Nifti1Image, **fields):
    image = kind(data, affine)
    for name, value in fields.items():
        image.header[name] = value
    nibabel.save(image, path)
    return path


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_of_other_dimensions(tmp_path, name):
    path, data = tmp_path / name, VOXELS.T
    assert_same_scan(vr.load(save_nifti(path, data[..., None, None])), data, AFFINE)
    assert_same_scan(vr.load(save_nifti(path, data[..., 0])), data[..., :1], AFFINE)
    assert_same_scan(vr.load(save_nifti(path, data, kind=nibabel.Nifti2Image)), data, AFFINE)
    series = data[..., None, None] + np.arange(6, dtype=np.int16).reshape(3, 2)
    assert_same_scan(vr.load(save_nifti(path, series[..., 0]), time=-1), data + 4, AFFINE)
    assert_same_scan(vr.load(save_nifti(path, series), time=1, channel=1), data + 3, AFFINE)
    with pytest.raises(ValueError, match="complex64, not real"):
        vr.load(save_nifti(path, data.astype(np.complex64)))

    colors = (data[..., None] + [0, 1, 2]).astype(np.uint8, order="C")
    save_nifti(path, colors.view([(letter, "u1") for letter in "RGB"])[..., 0])
    with pytest.raises(ValueError, match=r"3 channels.*'red'.*load_channels"):
        vr.load(path)
    assert_same_scan(vr.load(path, channel="green"), colors[..., 1], AFFINE)
    assert [layer.tf.color for layer in vr.load_channels(path)] == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]


@pytest.mark.parametrize(("code", "millimetres"), [(1, 1000), (2 | 8, 1), (3 | 16, 0.001), (0, 1)])
def test_nifti_lengths_become_millimetres(tmp_path, code, millimetres):
    volume = vr.load(save_nifti(tmp_path / "a.nii", VOXELS.T, xyzt_units=code))
    np.testing.assert_allclose(volume.affine[:3], AFFINE[:3] * millimetres, rtol=1e-6)


def test_nifti_without_a_usable_sform(tmp_path):
    image, path = nibabel.Nifti1Image(VOXELS.T, None), tmp_path / "a.nii"
    image.header.set_zooms((1, 2, 3))
    nibabel.save(image, path)
    assert_same_scan(vr.load(path), VOXELS.T, nibabel.load(path).affine)
    image.header.set_qform(AFFINE, 1)
    for sform_code in (0, 1):
        image.header.set_sform(np.diag([0, 0, 0, 1]), sform_code)
        nibabel.save(image, path)
        assert_same_scan(vr.load(path), VOXELS.T, AFFINE)


def test_scaled_nifti_keeps_its_width(tmp_path):
    path = save_nifti(tmp_path / "a.nii.gz", VOXELS.T, scl_slope=0.5, scl_inter=-3)
    for volume in (vr.load(path), vr.Volume(nibabel.load(path))):
        assert_same_scan(volume, VOXELS.T * 0.5 - 3, AFFINE)
        assert volume._contents.coding.itemsize == 2


def test_spacing_replaces_lengths_and_keeps_directions(tmp_path):
    volume = vr.load(write_oriented(tmp_path / "a.nii"), spacing=(1.4, 0.9, 5))
    assert_same_scan(volume, VOXELS.T, AFFINE * (2, 1, 2, 1))


def test_nrrd_variants(tmp_path):
    path = str(tmp_path / "a.nrrd")
    place = {
        "space": "RAS",
        "space directions": AFFINE[:3, :3].T / 1000,
        "space origin": AFFINE[:3, 3] / 1000,
    }
    for encoding in ("ascii", "bzip2"):
        nrrd.write(path, VOXELS.T, place | {"encoding": encoding, "space units": ["m"] * 3})
        assert_same_scan(vr.load(path), VOXELS, zyx(AFFINE))

    nrrd.write(path, VOXELS.T, {"spacings": [2, 3, 0.004], "units": ["nm", "nm", "um"]})
    assert (vr.load(path).spacing, vr.load(path).units) == (pytest.approx((4, 3, 2)), "nm")

    pair, none = np.stack([VOXELS.T, VOXELS.T + 1]), np.full((1, 3), np.nan)
    directions = np.vstack([none, place["space directions"]])
    nrrd.write(path, pair, place | {"space directions": directions, "kinds": ["list", *["domain"] * 3]})
    np.testing.assert_array_equal(vr.load(path, channel=1), VOXELS + 1)
    nrrd.write(path, np.moveaxis(pair, 0, 3), place | {"space directions": np.roll(directions, -1, 0)})
    np.testing.assert_array_equal(vr.load(path, time=1), VOXELS + 1)


@pytest.mark.parametrize(
    "ending",
    [
        "byte skip: 5\ndata file: données 1.raw",
        "byteskip: -1\ndatafile: ./données 1.raw",
        "line skip: 1\ndata file: données 1.raw",
        "data file: z%02d.raw 0 5 1",
        "data file: LIST\n" + "\n".join(f"z{z:02}.raw" for z in range(6)),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_detached_nrrd_headers(tmp_path, ending, newline):
    (tmp_path / "données 1.raw").write_bytes(b"junk\n" + VOXELS.astype(">i2").tobytes())
    for z, plane in enumerate(VOXELS):
        (tmp_path / f"z{z:02}.raw").write_bytes(plane.astype(">i2").tobytes())
    header = (
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 12 9 6\nspacings: 1 2 3\nendian: big\nencoding: raw\n"
    )
    (tmp_path / "a.nhdr").write_text(f"{header}{ending}\n", "utf-8", newline=newline)
    assert_same_scan(vr.load(tmp_path / "a.nhdr"), VOXELS, zyx(np.diag([1, 2, 3, 1])))


def test_labels_take_slicers_colours(tmp_path):
    labels = (VOXELS.T % 3).astype(np.uint8)
    nrrd.write(
        str(tmp_path / "a.seg.nrrd"), labels, {"Segment0_LabelValue": "2", "Segment0_Color": "0.5 0 1"}
    )
    loaded = vr.load_labels(tmp_path / "a.seg.nrrd", colors={1: "red"})
    np.testing.assert_array_equal(loaded, labels.T)
    assert (loaded.color_of(1), loaded.color_of(2)) == ((1, 0, 0), (0.5, 0, 1))
    assert_same_scan(vr.load_labels(save_nifti(tmp_path / "a.nii", labels.astype("f4"))), labels, AFFINE)
    with pytest.raises(ValueError, match="whole numbers"):
        vr.load_labels(save_nifti(tmp_path / "b.nii", labels / 4))


@pytest.mark.parametrize("whole_bytes", [500, lazy.WHOLE_BYTES])
@pytest.mark.parametrize(
    ("field", "skipped", "dtype"),
    [
        ("ElementByteOrderMSB = True", b"", ">i2"),
        ("HeaderSize = 4", b"head", "<i2"),
        ("BinaryDataByteOrderMSB = False", b"", "<i2"),
    ],
)
def test_typed_metaimage_headers(tmp_path, monkeypatch, whole_bytes, field, skipped, dtype):
    monkeypatch.setattr(lazy, "WHOLE_BYTES", whole_bytes)
    (tmp_path / "my scan.raw").write_bytes(skipped + np.stack([VOXELS, VOXELS + 1]).astype(dtype).tobytes())
    header = f"NDims = 4\nDimSize = 12 9 6 2\nElementType = MET_SHORT\n{field}\nElementDataFile = my scan.raw"
    (tmp_path / "a.mhd").write_text(header + "\n", newline="\r\n")
    np.testing.assert_array_equal(vr.load(tmp_path / "a.mhd", time=1), VOXELS + 1)


def test_metaimage_of_other_dimensions(tmp_path):
    path, images = tmp_path / "a.mha", [itk_image(), itk_image(VOXELS + 1)]
    SimpleITK.WriteImage(SimpleITK.JoinSeries(images), path)
    assert_same_scan(vr.load(path, time=1), VOXELS + 1, zyx(AFFINE))
    SimpleITK.WriteImage(SimpleITK.Compose(images), path)
    assert_same_scan(vr.load(path, channel=1), VOXELS + 1, zyx(AFFINE))
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(VOXELS[0]), path)
    np.testing.assert_array_equal(vr.load(path), VOXELS[:1])


@pytest.mark.parametrize("whole_bytes", [1000, lazy.WHOLE_BYTES])
@pytest.mark.parametrize("cells", [False, True])
def test_vtk_extents_cells_and_arrays(tmp_path, monkeypatch, cells, whole_bytes):
    monkeypatch.setattr(lazy, "WHOLE_BYTES", whole_bytes)
    write_vti(tmp_path / "a.vti", first=(5, -3, 2), cells=cells, names=("density", "heat"))
    with pytest.raises(ValueError, match=r"2 arrays.*'density'.*'heat'.*key="):
        vr.load(tmp_path / "a.vti")
    assert_same_scan(vr.load(tmp_path / "a.vti", key="heat"), VOXELS + 1, zyx(AFFINE))


def test_legacy_vtk(tmp_path):
    path, affine = tmp_path / "a.vtk", np.diag([1.0, 2, 3, 1])
    write_vti(path, affine=affine)
    assert_same_scan(vr.load(path), VOXELS, zyx(affine))
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(ValueError, match="VTK says"):
        vr.load(path)


def test_images_of_other_libraries(tmp_path):
    in_memory = nibabel.Nifti1Image(VOXELS.T, AFFINE)
    from_bytes = nibabel.Nifti1Image.from_bytes(in_memory.to_bytes())
    expected = vr.render(vr.Volume(VOXELS, affine=zyx(AFFINE)), size=32).astype(int)
    for image in (in_memory, from_bytes, nibabel.load(write_oriented(tmp_path / "a.nii.gz")), itk_image()):
        assert_same_scan(vr.Volume(image), VOXELS, zyx(AFFINE))
        assert_same_scan(vr.Labels(image), VOXELS, zyx(AFFINE))
        assert np.abs(vr.render(image, size=32) - expected).max() <= 1
    with pytest.raises(ValueError, match="2 time points"):
        vr.Volume(nibabel.Nifti1Image(np.zeros((3, 3, 3, 2)), AFFINE))


def test_tensors():
    torch = pytest.importorskip("torch")
    tensor = torch.arange(24.0, requires_grad=True).reshape(2, 3, 4).permute(2, 0, 1)
    for form in (tensor, tensor.to(torch.bfloat16), tensor.to(torch.uint8)):
        np.testing.assert_array_equal(vr.Volume(form), tensor.detach().numpy())


@pytest.mark.parametrize(
    "name",
    [
        "AllenAtlas",
        "CT_AVM",
        "T1",
        "avg152T1_LR_nifti",
        "avg152T1_RL_nifti",
        "ct_cropped",
        "example_ct_sm",
        "example_seg",
        "pcasl",
    ],
)
def test_real_nifti_files_agree_with_nibabel(data_file, name):
    path = data_file(f"volumes/{name}.nii.gz")
    image = nibabel.load(path)
    volume = vr.load(path, time=-1)
    np.testing.assert_array_equal(volume.affine, image.affine)
    expected = np.asarray(image.dataobj).reshape(*image.shape[:3], -1, order="F")[..., -1]
    assert (np.abs(np.asarray(volume, np.float32) - expected) <= 1e-6 * np.abs(expected)).all()


@pytest.mark.parametrize("name", ["LIDC2.mha", "tooth.nrrd", "dicom_ct_abdomen_j2k", "T1.nii.gz"])
def test_real_scans_agree_with_simpleitk(data_file, name):
    path = data_file(f"volumes/{name}")
    files = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(path) if path.is_dir() else path
    assert_same_scan(vr.load(path), *from_itk(SimpleITK.ReadImage(files)), atol=1e-3)


def test_real_map_and_vti(data_file):
    volume = vr.load(path := data_file("volumes/emd_1832.map"))
    np.testing.assert_array_equal(
        volume, SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path, imageIO="MRCImageIO"))
    )
    np.testing.assert_allclose(volume.bounds, [[-32.5 * 5.7] * 3, [31.5 * 5.7] * 3], rtol=1e-6)
    assert volume.units == "Å"
    volume = vr.load(data_file("volumes/aneurism.vti"))
    assert (volume.shape, volume.spacing, volume.value_range) == ((256,) * 3, (1, 1, 1), (0, 255))


def test_a_real_scan_gets_the_same_defaults_from_every_format(tmp_path, data_file):
    path = data_file("volumes/T1.nii.gz")
    SimpleITK.WriteImage(SimpleITK.ReadImage(path), tmp_path / "a.nrrd")
    assert vr.TransferFunction.auto(vr.load(path)) == vr.TransferFunction.auto(vr.load(tmp_path / "a.nrrd"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' paths are always Unicode")
def test_a_path_that_is_not_utf8(tmp_path):
    for name in ("a.nii", "a.vti", "a.mha"):
        path = write_oriented(tmp_path / name).rename(tmp_path / f"caf\udce9{name}")
        if name != "a.mha":
            assert_same_scan(vr.load(path), VOXELS, zyx(AFFINE))
    with pytest.raises(ValueError, match="not UTF-8"):
        vr.load(path)
