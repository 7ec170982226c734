"""DICOM as it comes from scanners and archives."""

import itertools
import shutil
from unittest import mock

import numpy as np
import pytest
from scan_files import AFFINE, VOXELS, assert_same_scan, dicom_image, write_dicom, write_enhanced_dicom, zyx

import voxray as vr

pydicom = pytest.importorskip("pydicom")
imagecodecs = pytest.importorskip("imagecodecs")
uid = pydicom.uid

CORONAL = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def test_rescale(tmp_path):
    volume = vr.load(write_dicom(tmp_path, RescaleSlope=2, RescaleIntercept=-1024))
    assert_same_scan(volume, VOXELS * 2 - 1024, zyx(AFFINE))
    assert volume._contents.coding.itemsize == 2


def test_a_slope_for_each_slice(tmp_path):
    write_dicom(tmp_path, edit=lambda dataset, z: setattr(dataset, "RescaleSlope", 0.5 + z))
    assert_same_scan(vr.load(tmp_path), VOXELS * (0.5 + np.arange(6))[:, None, None], zyx(AFFINE))


def test_gantry_tilt_shears(tmp_path):
    tilted = AFFINE.copy()
    tilted[:3, 2] += 0.8 * AFFINE[:3, 1]
    assert_same_scan(vr.load(write_dicom(tmp_path, affine=tilted)), VOXELS, zyx(tilted))


@pytest.mark.parametrize("memory", [None, 3000])
def test_uneven_slices_are_resampled(tmp_path, memory):
    heights = np.array([0, 1, 2, 4, 6, 9])
    write_dicom(tmp_path, heights=heights, RescaleIntercept=-10)
    even = np.apply_along_axis(lambda column: np.interp(np.arange(10), heights, column), 0, VOXELS - 10)
    volume = vr.load(tmp_path, memory=memory)
    np.testing.assert_allclose(volume.affine, zyx(AFFINE), atol=1e-4)
    np.testing.assert_allclose(volume, even, atol=0.01)
    np.testing.assert_array_equal(np.asarray(vr.load_labels(tmp_path))[6:], VOXELS[[4, 4, 5, 5]] - 10)


def test_rounded_positions_are_even(tmp_path):
    heights = np.arange(6) + np.array([0, 0.02, -0.02, 0.01, 0, 0])
    assert_same_scan(vr.load(write_dicom(tmp_path, heights=heights)), VOXELS, zyx(AFFINE))


@pytest.mark.parametrize(
    ("stored", "form", "stated"), [(-2000, "SS", -2000), (-2000, "US", 63536), (32767, "SS", 32767)]
)
def test_padding_becomes_air(tmp_path, stored, form, stated):
    padded, expected = VOXELS.copy(), VOXELS - 1024
    padded[:, :2], expected[:, :2] = stored, -1024
    write_dicom(
        tmp_path,
        padded,
        RescaleIntercept=-1024,
        edit=lambda d, _: d.add_new("PixelPaddingValue", form, stated),
    )
    assert_same_scan(vr.load(tmp_path), expected, zyx(AFFINE))


def test_what_else_lies_in_the_folder(tmp_path):
    folder = write_dicom(tmp_path / "study" / "1")
    shutil.copy(folder / "IM3", folder / "IM3 copy")
    (folder / "._IM3").write_bytes(b"\0\5\x16\7" + bytes(4092))
    (folder / "README.txt").write_text("Not for diagnosis. " * 20)
    (folder / "preview.png").write_bytes(b"\x89PNG")
    write_dicom(folder, VOXELS[:1], CORONAL, prefix="KEY")  # In the same series.
    write_dicom(
        folder,
        VOXELS[:2],
        CORONAL,
        prefix="SC",
        SeriesInstanceUID="1.9",
        ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"],
    )
    report = dicom_image(VOXELS[0], SOPClassUID=uid.BasicTextSRStorage)
    del report.PixelData
    report.save_as(folder / "SR.dcm", enforce_file_format=True)
    (tmp_path / "DICOMDIR").touch()
    for path in (folder, tmp_path, tmp_path / "DICOMDIR"):
        assert_same_scan(vr.load(path), VOXELS, zyx(AFFINE))


def test_several_series_are_listed(tmp_path):
    write_dicom(tmp_path, SeriesNumber=2, SeriesDescription="native")
    write_dicom(
        tmp_path, VOXELS + 1, prefix="B", SeriesNumber=7, SeriesDescription="venous", SeriesInstanceUID="1.4"
    )
    for series in (None, 7, "arterial"):
        with pytest.raises(ValueError, match=r"0: 'native' \(CT number 2, 6 of 12x9\); 1: 'venous'"):
            vr.load(tmp_path, series=series)
    for series in (1, "venous", "1.4"):
        assert_same_scan(vr.load(tmp_path, series=series), VOXELS + 1, zyx(AFFINE))


def test_repeated_positions_are_times(tmp_path):
    write_dicom(tmp_path, VOXELS + 1, prefix="A", TemporalPositionIdentifier=2)
    write_dicom(tmp_path, prefix="B", TemporalPositionIdentifier=1)
    assert_same_scan(vr.load(tmp_path, time=1), VOXELS + 1, zyx(AFFINE))
    (tmp_path / "A2").unlink()
    with pytest.raises(ValueError, match="from 1 to 2 images each"):
        vr.load(tmp_path)


@pytest.mark.parametrize("length", [140, 400, 700, -10])
def test_a_truncated_slice_is_named(tmp_path, length):
    path = write_dicom(tmp_path) / "IM2"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="IM2"):
        vr.load(tmp_path)


def test_files_without_a_preamble(tmp_path):
    for path in list(write_dicom(tmp_path).iterdir()):
        dataset = pydicom.Dataset(pydicom.dcmread(path))
        pydicom.dcmwrite(path, dataset, implicit_vr=True, little_endian=True)
        assert b"DICM" not in path.read_bytes()
    assert_same_scan(vr.load(tmp_path), VOXELS, zyx(AFFINE))


def test_a_deflated_file(tmp_path):
    write_enhanced_dicom(tmp_path / "a", syntax=uid.DeflatedExplicitVRLittleEndian)
    assert_same_scan(vr.load(tmp_path / "a"), VOXELS, zyx(AFFINE))


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"])
def test_compressed_slices(tmp_path, syntax):
    import gdcm

    voxels = np.tile(VOXELS, (1, 4, 4))
    for path in list(write_dicom(tmp_path, voxels).iterdir()):
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    assert_same_scan(vr.load(tmp_path), voxels, zyx(AFFINE), atol=1e-3)


def write_stream(path, pixels, syntax, stream, bits=16):
    dataset = dicom_image(pixels, BitsStored=bits, HighBit=bits - 1)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.add_new("PixelData", "OB", pydicom.encaps.encapsulate([bytes(stream)]))
    dataset.save_as(path, enforce_file_format=True)
    return path


PLANE = np.tile(VOXELS[0] + 1024, (4, 4)).astype(np.uint16)
STREAMS = {
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(PLANE, lossless=True, predictor=1, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode(PLANE),
    uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(PLANE, codecformat="j2k"),
}


@pytest.mark.parametrize("bits", [7, 10, 15])
def test_signed_values_in_a_narrow_stream(tmp_path, bits):
    signed = VOXELS[0] % 2**bits - 2 ** (bits - 1) if bits < 15 else VOXELS[0]
    unsigned = (signed & (2**bits - 1)).astype(np.uint8 if bits < 8 else np.uint16)
    stream = imagecodecs.jpeg8_encode(unsigned, lossless=True, predictor=4, bitspersample=bits)
    path = write_stream(tmp_path / "a.dcm", signed, uid.JPEGLossless, stream, bits)
    np.testing.assert_array_equal(vr.load(path), signed[None])


@pytest.mark.parametrize(("fragments", "most_walks"), [(1, 1), (2, 7)])
def test_compressed_frames_without_a_table(tmp_path, monkeypatch, fragments, most_walks):
    """A walk over all the fragments for each frame makes the time quadratic."""
    path, encaps = tmp_path / "a.dcm", pydicom.encaps
    write_enhanced_dicom(path)
    dataset = pydicom.dcmread(path)
    streams = [bytes(imagecodecs.jpegls_encode(plane)) for plane in dataset.pixel_array]
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    dataset.add_new("PixelData", "OB", encaps.encapsulate(streams, fragments, has_bot=False))
    dataset.save_as(path)
    monkeypatch.setattr(encaps, "parse_fragments", mock.Mock(wraps=encaps.parse_fragments))
    assert_same_scan(vr.load(path), VOXELS, zyx(AFFINE))
    assert encaps.parse_fragments.call_count <= most_walks


def test_lossy_jpeg_of_12_bits(tmp_path):
    stream = imagecodecs.jpeg8_encode(PLANE, 100, bitspersample=12)
    volume = vr.load(write_stream(tmp_path / "a.dcm", PLANE, uid.JPEGExtended12Bit, stream, 12))
    np.testing.assert_allclose(volume, PLANE[None], atol=2)


@pytest.mark.parametrize(
    "name", ["dcmtk_+eb+cr", "dcmtk_+eb+cy+s2", "jpeg_gdcm", "jls_lossy_line", "gdcm_KY"]
)
def test_colours_are_as_gdcm_gives_them(name):
    path = pydicom.data.get_testdata_file(f"SC_rgb_{name}.dcm", download=False)
    channels = [np.asarray(layer.volume)[0] for layer in vr.load_channels(path)]
    np.testing.assert_array_equal(
        np.dstack(channels), pydicom.pixels.pixel_array(path, decoding_plugin="gdcm")
    )


@pytest.mark.parametrize("syntax", STREAMS)
def test_a_damaged_stream_loads_or_is_refused_by_name(tmp_path, syntax):
    """GDCM, which pydicom prefers where it is installed, aborts on some of these."""
    for place, byte in itertools.product(range(64), (0, 255)):
        stream = bytearray(STREAMS[syntax])
        stream[place] = byte
        try:
            assert vr.load(write_stream(tmp_path / "a.dcm", PLANE, syntax, stream)).shape == (1, *PLANE.shape)
        except ValueError as error:
            assert "a.dcm" in str(error) and "plugin" not in str(error)


@pytest.mark.parametrize("syntax", STREAMS)
def test_a_stream_that_does_not_fill_its_frame(tmp_path, syntax):
    with pytest.raises(ValueError, match="holds 48x36 pixels, not 36x48"):
        vr.load(write_stream(tmp_path / "a.dcm", PLANE.T.copy(), syntax, STREAMS[syntax]))
    with pytest.raises(ValueError, match=r"the pixels of a\.dcm"):
        vr.load(write_stream(tmp_path / "a.dcm", PLANE, syntax, STREAMS[syntax][:-300]))


def test_frames_without_functional_groups(tmp_path):
    place = {"ImagePositionPatient": [1, 2, 3], "PixelSpacing": [2, 1]}
    affine = np.array([[-1.0, 0, 0, -1], [0, -2, 0, -2], [0, 0, 4, 3], [0, 0, 0, 1]])
    dose = dicom_image(VOXELS, GridFrameOffsetVector=list(range(0, 24, 4)), DoseGridScaling=0.5, **place)
    dose.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    assert_same_scan(vr.load(tmp_path / "a.dcm"), VOXELS / 2, zyx(affine))
    dicom_image(VOXELS, SpacingBetweenSlices=-4, **place).save_as(
        tmp_path / "a.dcm", enforce_file_format=True
    )
    assert_same_scan(vr.load(tmp_path / "a.dcm"), VOXELS, zyx(affine * (1, 1, -1, 1)))


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ({"Rows": 60000, "Columns": 60000, "NumberOfFrames": 300}, "the header needs"),
        ({"NumberOfFrames": 2**31 - 1}, "too small for its"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "mosaic"),
    ],
)
def test_refusals(tmp_path, tags, message):
    dicom_image(VOXELS, **tags).save_as(tmp_path / "a.dcm", enforce_file_format=True)
    with pytest.raises(ValueError, match=message):
        vr.load(tmp_path / "a.dcm")
