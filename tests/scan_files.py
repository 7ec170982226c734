"""Writes one small scan in each format, through that format's own library."""

import itertools

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pydicom = pytest.importorskip("pydicom")
SimpleITK = pytest.importorskip("SimpleITK")
Dataset, FileMetaDataset = pydicom.Dataset, pydicom.dataset.FileMetaDataset

LPS = np.diag([-1.0, -1, 1, 1])
# Indexed z, y, x. No two axes are alike, so that a swap or a flip shows.
VOXELS = np.random.default_rng(0).integers(-900, 1500, (6, 9, 12)).astype(np.int16)
# From x, y, z indices to RAS.
AFFINE = np.eye(4)
AFFINE[:3, :3] = Rotation.from_euler("xyz", (12, -20, 35), degrees=True).as_matrix() * (0.7, 0.9, 2.5)
AFFINE[:3, 3] = (-30, 12, 100)


def zyx(affine):
    return affine[:, [2, 1, 0, 3]]


def assert_same_scan(volume, values, affine, atol=1e-4):
    """The same values at the same world points, whatever the order and direction of the axes."""
    to_own = np.linalg.inv(volume.affine) @ affine
    corners = np.array([(*c, 1) for c in itertools.product(*((0, n - 1) for n in values.shape))]).T
    np.testing.assert_allclose(volume.affine @ to_own.round() @ corners, affine @ corners, rtol=0, atol=atol)
    assert np.prod(volume.shape) == values.size
    steps = to_own.round().astype(int)
    own = np.tensordot(steps[:3, :3], np.indices(values.shape), 1) + steps[:3, 3, None, None, None]
    assert own.min() == 0
    np.testing.assert_allclose(np.asarray(volume)[tuple(own)], values, rtol=1e-6)


def itk_image(voxels=VOXELS, affine=AFFINE):
    image, lps = SimpleITK.GetImageFromArray(voxels), LPS @ affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((lps[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(lps[:3, 3].tolist())
    return image


def from_itk(image):
    """The values and the affine that SimpleITK gives."""
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    affine[:3, 3] = image.GetOrigin()
    return SimpleITK.GetArrayFromImage(image), zyx(LPS @ affine)


def write_vti(path, voxels=VOXELS, affine=AFFINE, first=(0, 0, 0), cells=False, names=("scan",)):
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkIOLegacy import vtkStructuredPointsWriter
    from vtkmodules.vtkIOXML import vtkXMLImageDataWriter

    image, spacing = vtkImageData(), np.linalg.norm(affine[:3, :3], axis=0)
    last = np.add(first, voxels.shape[::-1]) - 1 + cells
    image.SetExtent(*np.column_stack([first, last]).ravel().tolist())
    image.SetSpacing(*spacing)
    image.SetDirectionMatrix(*(affine[:3, :3] / spacing).ravel())
    image.SetOrigin(*(affine[:3, 3] - affine[:3, :3] @ np.add(first, cells / 2)))
    for number, name in enumerate(names):
        array = numpy_to_vtk(voxels.ravel() + number, deep=True)
        array.SetName(name)
        (image.GetCellData() if cells else image.GetPointData()).AddArray(array)
    writer = vtkStructuredPointsWriter() if path.suffix == ".vtk" else vtkXMLImageDataWriter()
    writer.SetFileName(str(path))
    writer.SetInputData(image)
    writer.Write()


def _decimals(values):
    return [f"{value:.8g}" for value in values]


def _item(**tags):
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def dicom_image(pixels, **tags):
    dataset = _item(SOPClassUID=pydicom.uid.CTImageStorage, Modality="CT", SeriesInstanceUID="1.2.3")
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.update(_item(**tags))
    return dataset


def _geometry(affine, height):
    lps = LPS @ affine
    spacing = np.linalg.norm(lps[:3, :2], axis=0)
    return {
        "ImageOrientationPatient": _decimals((lps[:3, :2] / spacing).T.ravel()),
        "ImagePositionPatient": _decimals((lps @ (0, 0, height, 1))[:3]),
        "PixelSpacing": _decimals(spacing[::-1]),
    }


def write_dicom(folder, voxels=VOXELS, affine=AFFINE, heights=None, prefix="IM", edit=None, **tags):
    """One file for each slice, without a suffix. Neither names nor instance numbers are in order."""
    folder.mkdir(exist_ok=True, parents=True)
    numbers = np.random.default_rng(1).permutation(len(voxels)).tolist()
    for index, (plane, number) in enumerate(zip(voxels, numbers, strict=True)):
        geometry = _geometry(affine, index if heights is None else heights[index])
        dataset = dicom_image(plane, InstanceNumber=number, **geometry, **tags)
        if edit:
            edit(dataset, index)
        dataset.save_as(folder / f"{prefix}{number}", enforce_file_format=True)
    return folder


def write_enhanced_dicom(path, voxels=VOXELS, affine=AFFINE, syntax=None):
    order = np.random.default_rng(2).permutation(len(voxels))
    geometry = _geometry(affine, 0)
    shared = _item(
        PlaneOrientationSequence=[_item(ImageOrientationPatient=geometry["ImageOrientationPatient"])],
        PixelMeasuresSequence=[_item(PixelSpacing=geometry["PixelSpacing"])],
        PixelValueTransformationSequence=[_item(RescaleSlope=1, RescaleIntercept=-1024)],
    )
    positions = [_geometry(affine, height)["ImagePositionPatient"] for height in order]
    dataset = dicom_image(
        (voxels[order] + 1024).astype(np.uint16),
        SOPClassUID=pydicom.uid.EnhancedCTImageStorage,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            _item(PlanePositionSequence=[_item(ImagePositionPatient=p)]) for p in positions
        ],
    )
    if syntax is not None and syntax.is_compressed:
        dataset.compress(syntax)
    elif syntax is not None:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)


def write_oriented(path, voxels=VOXELS):
    """By the suffix. A name that starts with "packed" is compressed."""
    if path.name.endswith((".nii", ".nii.gz", ".nii.bz2", ".hdr", ".mgz")):
        nibabel.save(nibabel.Nifti1Image(voxels.T, AFFINE), path)
    elif path.suffix == ".vti":
        write_vti(path, voxels)
    elif path.suffix == ".dcm":
        write_enhanced_dicom(path, voxels, syntax=pydicom.uid.RLELossless if path.stem == "packed" else None)
    elif not path.suffix:
        write_dicom(path, voxels)
    else:
        SimpleITK.WriteImage(itk_image(voxels), path, path.name.startswith("packed"))
    return path
