"""Loading beside each library's own read of the same file into memory, and the time to import voxray."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import pydicom
import SimpleITK
import tifffile
import zarr
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkIOXML import vtkXMLImageDataReader, vtkXMLImageDataWriter

import voxray as vr

from .timing import DATA, print_table

SHAPE = (128, 384, 384)
RUNS = 5
Read = Callable[[Path], Any]


def _scan() -> np.ndarray:
    """A noisy ball, which compresses about as well as a CT scan."""
    z, y, x = np.ix_(*(np.linspace(-1, 1, length) ** 2 for length in SHAPE))
    return (z + y + x < 0.9) * np.random.default_rng(0).integers(1000, 1064, SHAPE, np.int16)


def _write_dicom(folder: Path, data: np.ndarray) -> None:
    folder.mkdir()
    for z, plane in enumerate(data):
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
        dataset.ImagePositionPatient, dataset.ImageOrientationPatient = [0, 0, z], [1, 0, 0, 0, 1, 0]
        dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = [1, 1], 1, 0
        dataset.set_pixel_data(plane, "MONOCHROME2", 16)
        dataset.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def _read_dicom(folder: Path) -> np.ndarray:
    datasets = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda d: d.ImagePositionPatient[2])
    return np.stack([dataset.pixel_array for dataset in datasets])


def _write_vti(path: Path, data: np.ndarray) -> None:
    image, writer = vtkImageData(), vtkXMLImageDataWriter()
    image.SetDimensions(data.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(data.ravel()))
    writer.SetFileName(str(path))
    writer.SetCompressionLevel(1)
    writer.SetInputData(image)
    writer.Write()


def _read_vti(path: Path) -> np.ndarray:
    reader = vtkXMLImageDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    image = reader.GetOutput()
    return vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])


def _write_hdf5(path: Path, data: np.ndarray, **options: Any) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("scan", data=data, **options)


def _write_slices(folder: Path, data: np.ndarray) -> None:
    folder.mkdir()
    for z, plane in enumerate(data):
        tifffile.imwrite(folder / f"{z:04}.tif", plane)


def _read_nifti(path: Path) -> np.ndarray:
    return np.asarray(nibabel.load(path, mmap=False).dataobj)


def _read_nrrd(path: Path) -> np.ndarray:
    return nrrd.read(str(path), index_order="C")[0]


def _cases(folder: Path) -> Iterator[tuple[Path, str, Read]]:
    data = _scan()
    for name in ("scan.nii", "scan.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(data.T, np.eye(4)), folder / name)
        yield folder / name, "nibabel", _read_nifti
    for kind, compressed in (("raw", False), ("gzip", True)):
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(data), folder / f"{kind}.nrrd", compressed, 1)
        yield folder / f"{kind}.nrrd", "pynrrd", _read_nrrd
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(data), folder / f"{kind}.mha", compressed, 1)
        yield folder / f"{kind}.mha", "SimpleITK", SimpleITK.ReadImage
        tifffile.imwrite(folder / f"{kind}.tif", data, compression=("zlib" if compressed else None))
        yield folder / f"{kind}.tif", "tifffile", tifffile.imread
        _write_hdf5(folder / f"{kind}.h5", data, compression=1 if compressed else None)
        yield folder / f"{kind}.h5", "h5py", lambda path: h5py.File(path)["scan"][:]
    _write_slices(folder / "slices", data)
    yield folder / "slices", "tifffile", lambda path: tifffile.imread(sorted(path.iterdir()))
    _write_dicom(folder / "dicom", data)
    yield folder / "dicom", "pydicom", _read_dicom
    mrcfile.write(folder / "scan.mrc", data)
    yield folder / "scan.mrc", "mrcfile", mrcfile.read
    zarr.create_array(folder / "scan.zarr", data=data, chunks=(64, 128, 128))
    yield folder / "scan.zarr", "zarr", lambda path: zarr.open(path, mode="r")[:]
    _write_vti(folder / "scan.vti", data)
    yield folder / "scan.vti", "VTK", _read_vti
    np.save(folder / "scan.npy", data)
    yield folder / "scan.npy", "NumPy", np.load
    if (DATA / "volumes").is_dir():
        yield DATA / "volumes" / "T1.nii.gz", "nibabel", _read_nifti
        yield DATA / "volumes" / "dicom_ct_abdomen_j2k", "pydicom", _read_dicom


def _seconds_by_turns(*calls: Callable[[], object]) -> list[float]:
    times = np.empty((RUNS, len(calls)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[index]()
        times[turn, index] = time.perf_counter() - start
    return np.median(times, axis=0).tolist()


def _row(path: Path, library: str, read: Read, device: vr.Device) -> list[object]:
    volume, values = vr.load(path, device=device), read(path)
    values = SimpleITK.GetArrayFromImage(values) if library == "SimpleITK" else values
    assert np.array_equal(volume, values - 1024.0 if "j2k" in path.name else values), path
    del volume
    own, load, upload = _seconds_by_turns(
        lambda: read(path), lambda: vr.load(path, device=device), lambda: vr.Volume(values, device=device)
    )
    return [path.name, library, own * 1e3, load * 1e3, load / own, upload * 1e3, load / (own + upload)]


def _import_seconds() -> float:
    code = "import time, numpy; t = time.perf_counter(); import voxray; print(time.perf_counter() - t)"
    with tempfile.TemporaryDirectory() as cache:  # With bytecode, as an installed package has.
        variables = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        runs = [subprocess.check_output([sys.executable, "-c", code], env=variables) for _ in range(1 + RUNS)]
    return statistics.median(map(float, runs[1:]))


def run(device: vr.Device) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [_row(*case, device) for case in _cases(Path(folder))]
    header = [
        "file",
        "library",
        "its read, ms",
        "load, ms",
        "ratio",
        "upload alone, ms",
        "load / (read + upload)",
    ]
    print_table(f"Loading {SHAPE} int16 and two real scans, from the page cache to the device", header, rows)
    print(f"\nimport voxray adds {_import_seconds() * 1e3:.0f} ms to NumPy's")
