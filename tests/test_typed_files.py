"""Headers as people type them, and copies that failed: the same volume, or a message that names the cause."""

import numpy as np
import pytest
import scan_files
from PIL import Image

import voxray as vr

pytest.importorskip("nrrd")

HEADERS = {
    "a.nhdr": (
        "NRRD0004\ntype: short\ndimension: 3\nspace: LPS\nsizes: 4 3 2\nkinds: domain domain domain\n"
        "space directions: (0.5,0,0) (0,0.75,0) (0,0,2.5)\nendian: little\nencoding: raw\n"
        "data file: Scan.raw\n"
    ),
    "a.mhd": (
        "NDims = 3\nElementSpacing = 0.5 0.75 2.5\nDimSize = 4 3 2\nElementType = MET_SHORT\n"
        "ElementDataFile = Scan.raw\n"
    ),
}


def load_edited(folder, name, old, new):
    assert old in HEADERS[name]
    np.arange(24, dtype="<i2").tofile(folder / "Scan.raw")
    (folder / name).write_text(HEADERS[name].replace(old, new), "utf-8")
    return vr.load(folder / name)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a.nhdr", "NRRD", "\ufeffNRRD"),
        ("a.nhdr", "space directions", "Space Directions"),
        ("a.nhdr", "data file", "Data File"),
        ("a.nhdr", ",", ", "),
        ("a.nhdr", "space directions", "spacedirections"),
        ("a.nhdr", "short", "Short"),
        ("a.nhdr", "kinds", "# spacing: unsure\nspacing:=fine\nkinds"),
        ("a.mhd", " =", ":"),
        pytest.param("a.mhd", "DimSize", "Seq_Frame0001_Timestamp = 1234.5\n" * 2500 + "DimSize", id="long"),
        ("a.mhd", "NDims", "\ufeffObjectType = Image\nNDims"),
        ("a.mhd", "0.75", "7.5E-01"),
    ],
)
def test_another_spelling_gives_the_same_volume(tmp_path, name, old, new):
    volume = load_edited(tmp_path, name, old, new)
    assert volume.spacing == (2.5, 0.75, 0.5)
    assert np.asarray(volume).ravel().tolist() == list(range(24))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a.nhdr", "0.5,0,0) (0,0.75,0) (0,0,2.5", "0,5,0,0) (0,0,75,0) (0,0,2,5", "decimal mark"),
        ("a.nhdr", "type:", "type", "line 2"),
        ("a.nhdr", "kinds:", "kinds: list", "kinds has 4 entries"),
        ("a.mhd", "0.5 0.75 2.5", "0,5 0,75 2,5", "ElementSpacing .* decimal mark"),
        ("a.mhd", "0.5 0.75 2.5", "0.5mm 0.75mm 2.5mm", "ElementSpacing must be 3 numbers"),
        ("a.mhd", "= 0.5 0.75 2.5", ": 0,5 0,75 2,5", "decimal mark"),
        ("a.mhd", "ElementSpacing", "Offset = 1 2\nElementSpacing", "Offset must be 3 numbers"),
        ("a.mhd", "DimSize", "Orientation = 1 0 0 0 1 0\nDimSize", "Orientation must be 9 numbers"),
        ("a.mhd", ".raw\n", ".raw\nElementByteOrderMSB = True\n", "must come before ElementDataFile"),
        ("a.nhdr", "space directions", "space direction", "spelt 'space directions'"),
        ("a.nhdr", "kinds", "spacing: 1 2 3\nkinds", "spelt 'spacings'"),
        ("a.nhdr", "kinds", "\nkinds", "first blank line, has no field 'encoding'"),
        ("a.mhd", "ElementSpacing", "Elementspacing", "spelt ElementSpacing"),
        ("a.mhd", "NDims = 3", "NDims = -1", "NDims must be"),
        ("a.mhd", "NDims", "\ufeffNDims", "byte-order mark"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, name, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        load_edited(tmp_path, name, old, new)


def test_a_byte_order_after_a_colon(tmp_path):
    volume = load_edited(tmp_path, "a.mhd", "DimSize", "BinaryDataByteOrderMSB: True\nDimSize")
    assert np.asarray(volume).ravel().tolist() == list(range(0, 24 * 256, 256))


TEXTS = HEADERS | {
    "a.vtk": "# vtk DataFile Version 3.0\nscan\nASCII\nDATASET STRUCTURED_POINTS\n",
    "a.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n",
    "a.ply": "ply\nformat ascii 1.0\nelement vertex 0\nend_header\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_the_way_that_text_was_saved_is_named(tmp_path, name):
    load, path = vr.load_mesh if name in ("a.obj", "a.ply") else vr.load, tmp_path / name
    path.write_text(TEXTS[name], "utf-16")
    with pytest.raises(ValueError, match=f"{name}.*UTF-16"):
        load(path)
    path.write_text(TEXTS[name], newline="\r")
    if name == "a.obj":
        assert load(path).faces.tolist() == [[0, 1, 2]]
    else:
        with pytest.raises(ValueError, match=f"{name}.*CR alone"):
            load(path)


def test_an_empty_slice_is_not_filled_in(tmp_path):
    folder = scan_files.write_dicom(tmp_path)
    (folder / "LOCKFILE").touch()
    assert vr.load(folder).shape == scan_files.VOXELS.shape
    (folder / "IM1").write_bytes(b"")
    with pytest.raises(ValueError, match="IM1 is cut short"):
        vr.load(folder)


def load_slices(folder, numbers):
    for value, number in enumerate(numbers):
        Image.new("L", (2, 2), value).save(folder / f"z{number}.png")
    return np.asarray(vr.load(folder))[:, 0, 0].tolist()


@pytest.mark.parametrize("numbers", ["0.25 0.50 10.00", "1.1 1.2 1.10", "1.2.8 1.2.9 1.2.10"])
def test_slices_with_points_in_their_numbers(tmp_path, numbers):
    assert load_slices(tmp_path, numbers.split()) == [0, 1, 2]


def test_slices_at_decimal_heights_are_not_shuffled(tmp_path):
    with pytest.raises(ValueError, match=r"order of z0\.5\.png and z0\.25\.png is unclear"):
        load_slices(tmp_path, [0.0, 0.25, 0.5])


def test_obj_indices_that_count_back(tmp_path):
    pytest.importorskip("trimesh")
    path = tmp_path / "a.obj"
    path.write_text("".join(f"v 0 0 {z}\nv 1 0 {z}\nv 0 1 {z}\nf -3//1 -2//1 -1//1\n" for z in (0, 5)))
    assert vr.load_mesh(path).faces.tolist() == [[0, 1, 2], [3, 4, 5]]
    path.write_text(TEXTS["a.obj"].replace("1 2 3", "0 1 2"))
    with pytest.raises(ValueError, match=r"a\.obj.*counted from 1"):
        vr.load_mesh(path)


def test_an_off_file_that_is_cut_short(tmp_path):
    pytest.importorskip("trimesh")
    (tmp_path / "a.off").write_text("OFF\n# Two faces.\n4 2 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 1 2\n3 0 1")
    with pytest.raises(ValueError, match="1 of 2 faces"):
        vr.load_mesh(tmp_path / "a.off")
