"""Microscopy's formats, and files of plain arrays."""

import os
import shutil

import numpy as np
import PIL.Image
import pytest
from scan_files import VOXELS, assert_same_scan, zyx

import voxray as vr
from voxray.io import lazy

h5py = pytest.importorskip("h5py")
mrcfile = pytest.importorskip("mrcfile")
tifffile = pytest.importorskip("tifffile")
zarr = pytest.importorskip("zarr")

STACK = (VOXELS + 900).astype(np.uint16)
HYPER = STACK + np.arange(6, dtype=np.uint16).reshape(3, 2, 1, 1, 1)  # t, c, z, y, x


def place(spacing, origin=(0, 0, 0)):
    """From z, y, x."""
    affine = np.diag([*spacing[::-1], 1.0])
    affine[:3, 3] = origin[::-1]
    return zyx(affine)


def write_mrc(path, data, compression=None, **fields):
    with mrcfile.new(path, data, compression=compression, overwrite=True) as file:
        for name, value in fields.items():
            file.header[name] = value


def write_hdf5(path, data, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("group/scan", data=data, **options)
        file["group/angles"] = np.arange(5)


def write_planes(path, data):
    with tifffile.TiffWriter(path) as file:
        for plane in data:
            file.write(plane)


WRITERS = {
    "plain.tif": tifffile.imwrite,
    "big-endian.tif": lambda path, data: tifffile.imwrite(path, data, byteorder=">", bigtiff=True),
    "bare.tif": lambda path, data: tifffile.imwrite(path, data, metadata=None, compression="lzw"),
    "tiled.tif": lambda path, data: tifffile.imwrite(path, data, tile=(16, 16), compression="zlib"),
    "planes.tif": write_planes,
    "imagej.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True, metadata={"axes": "ZYX"}),
    "frames.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True, metadata={"axes": "TYX"}),
    "one-page.tif": lambda path, data: tifffile.imwrite(path, data, imagej=True, truncate=True),
    "a.ome.tif": lambda path, data: tifffile.imwrite(path, data, metadata={"axes": "ZYX"}),
    "a.mrc": write_mrc,
    "a.map.gz": lambda path, data: write_mrc(path, data, "gzip"),
    "a.h5": write_hdf5,
    "chunked.h5": lambda path, data: write_hdf5(path, data, chunks=(4, 8, 8), compression="gzip"),
    "a.npy": lambda path, data: np.save(path, data),
    "a.npz": lambda path, data: np.savez_compressed(path, scan=data, angles=np.arange(5)),
}
LONG = np.tile(STACK, (4, 2, 2))


@pytest.mark.parametrize("name", WRITERS)
def test_values_whole_and_streamed(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name, LONG)
    path = (tmp_path / name).rename(tmp_path / f"é {name.upper()}")
    assert_same_scan(vr.load(path), LONG, place((1, 1, 1)))
    monkeypatch.setattr(lazy, "WHOLE_BYTES", 3000)
    volume = vr.load(path, memory=15_000)
    assert volume.streamed
    np.testing.assert_array_equal(vr.project(volume, "max", size=16), vr.project(LONG, "max", size=16))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.002, 0.5, 0.93])
def test_truncated_files_are_refused(tmp_path, name, share):
    WRITERS[name](path := tmp_path / name, LONG)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(ValueError, match=f"cannot load .*{name}"):
        vr.load(path)


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_headers_that_claim_terabytes(tmp_path, compression):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[0], compression=compression, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(100_000, dtype="I")
    write_mrc(tmp_path / "a.mrc", STACK, nx=30000, ny=30000, nz=30000)
    for name in ("a.tif", "a.mrc"):
        with pytest.raises(ValueError, match="the header needs"):
            vr.load(tmp_path / name)


def test_imagej_hyperstack(tmp_path):
    tables = [np.outer(color, np.arange(256)).astype(np.uint8) for color in ((0, 1, 1), (1, 0, 0))]
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "zunit": "nm", "spacing": 800, "xorigin": 4}
    metadata |= {"LUTs": tables, "Ranges": (100.0, 2000.0, 0.0, 65535.0)}
    tifffile.imwrite(
        path := tmp_path / "a.tif", HYPER.swapaxes(1, 2), imagej=True, resolution=(4, 2), metadata=metadata
    )
    with pytest.raises(ValueError, match="2 channels"):
        vr.load(path)
    layers = vr.load_channels(path, time=2)
    for layer, values in zip(layers, HYPER[2], strict=True):
        assert_same_scan(layer.volume, values, place((0.8, 0.5, 0.25), (0, 0, -1)))
        assert layer.volume.units == "µm"
    assert [layer.tf.color for layer in layers] == [(0, 1, 1), (1, 0, 0)]
    assert layers[0].tf.range == (100, 2000)
    assert layers[1].tf.range[1] <= HYPER.max()


def test_imagej_signed_voxels(tmp_path):
    shifted = (VOXELS.astype(int) + 32768).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", shifted, imagej=True, metadata={"axes": "ZYX", "cf": 0, "c0": -32768.0, "c1": 1.0}
    )
    np.testing.assert_array_equal(vr.load(tmp_path / "a.tif"), VOXELS)


def test_ome_tiff_series_channels_and_levels(tmp_path):
    data = np.tile(HYPER, (1, 1, 1, 2, 2))
    metadata = {
        "axes": "TCZYX",
        "Name": "cell",
        "Channel": {"Name": ["DAPI", "GFP"], "Color": [65535, -16776961]},
    }
    metadata |= {"PhysicalSizeX": 100, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.8}
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(STACK, metadata={"axes": "ZYX", "Name": "overview"})
        file.write(data, subifds=1, metadata=metadata, compression="zlib")
        file.write(data[..., ::2, ::2], subfiletype=1, compression="zlib")
    with pytest.raises(ValueError, match="0: 'overview'; 1: 'cell'"):
        vr.load(path)
    volume = vr.load(path, series="cell", channel="GFP", time=1)
    assert_same_scan(volume, data[1, 1], place((800, 100, 100)))
    assert volume.units == "nm"
    layers = vr.load_channels(path, series=1, resolution=1)
    assert [(layer.volume.name, layer.tf.color) for layer in layers] == [
        ("DAPI", (0, 0, 1)),
        ("GFP", (1, 0, 0)),
    ]
    np.testing.assert_allclose(layers[1].volume.bounds, volume.bounds)
    np.testing.assert_array_equal(layers[1].volume, data[0, 1, :, ::2, ::2])
    assert layers[1].volume._unit == pytest.approx(200)


def test_rgb_and_flat_tiffs(tmp_path):
    colors = (STACK[..., None] + np.arange(4)).astype(np.uint8)
    for compression in (None, "zlib"):
        tifffile.imwrite(tmp_path / "a.tif", colors, photometric="rgb", compression=compression)
        layers = vr.load_channels(tmp_path / "a.tif")
        np.testing.assert_array_equal(np.stack([layer.volume for layer in layers], -1), colors[..., :3])
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], resolution=(72, 72), resolutionunit="inch")
    assert_same_scan(vr.load(tmp_path / "a.tif"), STACK[:1], place((1, 1, 1)))


def test_real_imagej_stack(data_file):
    path = data_file("volumes/xyzc_16bit__dna_conf_wf.tif")
    for layer, values in zip(vr.load_channels(path), tifffile.imread(path).swapaxes(0, 1), strict=True):
        assert_same_scan(layer.volume, values, place((0.4994126, 1 / 1.953591, 1 / 1.953591)))


@pytest.mark.parametrize("suffix", [".tif", ".TIFF", ".png"])
def test_a_folder_of_slices_is_in_natural_order(tmp_path, suffix):
    for z, plane in enumerate(LONG + np.arange(24, dtype=np.uint16)[:, None, None]):
        PIL.Image.fromarray(plane).save(tmp_path / f"run 2 slice{z}{suffix}")
        (tmp_path / f"._run 2 slice{z}{suffix}").write_bytes(b"\0\5\x16\7")
    PIL.Image.new("L", (4, 4)).save(tmp_path / f"preview{suffix}")
    (tmp_path / "Thumbs.db").write_bytes(bytes(200))
    np.testing.assert_array_equal(vr.load(tmp_path), LONG + np.arange(24)[:, None, None])
    PIL.Image.fromarray(STACK[0]).save(tmp_path / f"run 2 slice24{suffix}")
    with pytest.raises(ValueError, match=r"slice24\S+ is \(9, 12\)"):
        vr.load(tmp_path)


def test_folders_with_channels_and_times(tmp_path):
    for name in ("numbered", "named", "stacks"):
        (tmp_path / name).mkdir()
    for t, c, z in np.ndindex(HYPER.shape[:3]):
        tifffile.imwrite(tmp_path / "numbered" / f"cell_t{t}_z{z:02}_ch{c}.tif", HYPER[t, c, z])
        tifffile.imwrite(tmp_path / "named" / f"{z}_{('dapi', 'gfp')[c]}.tif", HYPER[0, c, z])
        tifffile.imwrite(tmp_path / "stacks" / f"{t}.tif", HYPER[t, 0])
    np.testing.assert_array_equal(vr.load(tmp_path / "numbered", time=2, channel=1), HYPER[2, 1])
    np.testing.assert_array_equal(vr.load(tmp_path / "stacks", time=2), HYPER[2, 0])
    with pytest.raises(ValueError, match=r"2 series.*#_dapi.tif.*#_gfp.tif"):
        vr.load(tmp_path / "named")
    np.testing.assert_array_equal(vr.load(tmp_path / "named", series=1), HYPER[0, 1])
    (tmp_path / "numbered" / "cell_t1_z03_ch0.tif").unlink()
    with pytest.raises(ValueError, match="3 t x 6 z x 2 c, but there are 35"):
        vr.load(tmp_path / "numbered", channel=0)


def test_mrc_axes_start_and_origin(tmp_path):
    path, cell = tmp_path / "a.map", {"cella": (20, 30, 40), "mx": 10, "my": 10, "mz": 10}
    write_mrc(path, STACK, mapc=3, mapr=1, maps=2, nxstart=1, nystart=2, nzstart=3, **cell)
    # Sections run along y, rows along x and columns along z.
    assert_same_scan(vr.load(path), STACK, np.array([[0, 2, 0, 4], [3, 0, 0, 9], [0, 0, 4, 4], [0, 0, 0, 1]]))
    write_mrc(path, STACK, origin=(5, 6, 7), nxstart=1, map=b"", **cell)
    assert_same_scan(vr.load(path), STACK, place((4, 3, 2), (7, 6, 5)))
    write_mrc(path, STACK, cellb=(80, 100, 120), **cell)
    c, b, a = vr.load(path).affine[:3, :3].T / [[4], [3], [2]]
    np.testing.assert_allclose(np.degrees(np.arccos([b @ c, a @ c, a @ b])), (80, 100, 120), rtol=1e-6)


@pytest.mark.parametrize(("flags", "value"), [(0, 200), (1, -56)])
def test_imod_bytes(tmp_path, flags, value):
    write_mrc(
        tmp_path / "a.rec",
        np.full((2, 2, 2), -56, np.int8),
        extra2=np.void(bytes(40) + np.int32([1146047817, flags]).tobytes() + bytes(36)),
    )
    assert vr.load(tmp_path / "a.rec").value_range == (value, value)


def write_ome_zarr(group, version, data, **more):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    datasets = []
    for level in range(2):
        group.create_array(
            f"s{level}", data=data[..., :: level + 1, :: level + 1].copy(), chunks=(1, 1, 4, 5, 6)
        )
        scale = {"type": "scale", "scale": [1, 1, 4, 1 + level, 1 + level]}
        shift = {"type": "translation", "translation": [0, 0, 10, 20, 30]}
        datasets.append({"path": f"s{level}", "coordinateTransformations": [scale, shift]})
    whole = [{"type": "scale", "scale": [1, 1, 2, 2, 2]}]
    metadata = {
        "multiscales": [{"axes": axes, "datasets": datasets, "coordinateTransformations": whole}],
        **more,
    }
    group.attrs.update({"ome": metadata} if version == 3 else metadata)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version):
    root = zarr.open_group(path := tmp_path / "a.ome.zarr", zarr_format=version)
    channels = [{"label": "DAPI", "color": "0000FF", "window": {"start": 5, "end": 900}}, {"color": "FF0000"}]
    write_ome_zarr(root, version, HYPER, omero={"channels": channels})
    colors = {"image-label": {"colors": [{"label-value": 1, "rgba": [255, 255, 0, 255]}]}}
    write_ome_zarr(root.create_group("labels").create_group("cells"), version, HYPER[:1, :1] % 3, **colors)

    for memory in (None, 1000):
        volume = vr.load(path, time=1, channel="DAPI", memory=memory)
        assert_same_scan(volume, HYPER[1, 0], place((8, 2, 2), (20, 40, 60)))
        assert (volume.units, volume.streamed) == ("nm", memory is not None)
    coarse = vr.load(path, channel=1, resolution=-1)
    assert_same_scan(coarse, HYPER[0, 1, :, ::2, ::2], place((8, 4, 4), (20, 40, 60)))
    assert coarse._unit == pytest.approx(32 ** (1 / 3))
    first, second = vr.load_channels(shutil.make_archive(path, "zip", path))
    assert (first.tf.color, first.tf.range, second.tf.color) == ((0, 0, 1), (5, 900), (1, 0, 0))
    labels = vr.load_labels(path)
    assert_same_scan(labels, STACK % 3, volume.affine)
    assert labels.color_of(1) == (1, 1, 0)


def test_zarr_collections_and_plain_arrays(tmp_path):
    plate = zarr.open_group(tmp_path / "plate.zarr")
    for number, well in enumerate(("A/1/0", "A/2/0")):
        write_ome_zarr(plate.create_group(well), 3, HYPER[:1, :1] + number)
    with pytest.raises(ValueError, match="0: 'A/1/0'; 1: 'A/2/0'"):
        vr.load(tmp_path / "plate.zarr")
    np.testing.assert_array_equal(vr.load(tmp_path / "plate.zarr", series="A/2/0"), STACK + 1)
    zarr.create_array(tmp_path / "plain", data=STACK.T.copy(), dimension_names=list("xyz"))
    np.testing.assert_array_equal(vr.load(tmp_path / "plain"), STACK)


def test_hdf5_keys_and_attributes(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["a/raw"], file["b"] = STACK, STACK.astype(">f4")
        file["a/raw"].attrs.update({"element_size_um": (3, 2, 1), "scale_factor": [0.5], "add_offset": 7})
        file.create_dataset("unwritten", (2, 2, 2), "u1", fillvalue=9)
    for key in (None, "c", "a"):
        with pytest.raises(ValueError, match=r"'a/raw' \(6, 9, 12\); 'b'"):
            vr.load(path, key=key)
    assert_same_scan(vr.load(path, key="/a/raw"), STACK / 2 + 7, place((3, 2, 1)))
    np.testing.assert_array_equal(vr.load(path, key="b"), STACK)
    assert vr.load(path, key="unwritten").value_range == (9, 9)
    h5py.File(path, "w").close()  # Nothing has kept it open.


def test_unnamed_axes(tmp_path):
    def saved(data):
        np.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.npy", data)
        return path

    for data in (
        np.asfortranarray(STACK),
        STACK[None],
        STACK[..., None],
        STACK[None, None],
        STACK[None, ..., None],
    ):
        np.testing.assert_array_equal(vr.load(saved(data)), STACK)
    np.testing.assert_array_equal(vr.load(saved(HYPER), time=2, channel=1), HYPER[2, 1])
    np.testing.assert_array_equal(vr.load(saved(HYPER[0]), time=1), HYPER[0, 1])
    np.testing.assert_array_equal(vr.load_channels(saved(HYPER[0]))[1].volume, HYPER[0, 1])
    np.testing.assert_array_equal(vr.load(saved(HYPER[:, 0].T), axes="XYZT", time=2), HYPER[2, 0])
    with pytest.raises(ValueError, match="axes must name each axis"):
        vr.load(saved(STACK), axes="zzx")
    with pytest.raises(ValueError, match="objects"):
        vr.load(saved(STACK.astype(object)))


def test_raw(tmp_path):
    (path := tmp_path / "a.raw").write_bytes(b"head" + VOXELS.astype(">i2").tobytes())
    assert_same_scan(
        vr.load(path, shape=(6, 9, 12), dtype=">i2", offset=4, spacing=(3, 2, 1)), VOXELS, place((3, 2, 1))
    )
    with pytest.raises(ValueError, match=r"1,300 bytes are raw voxels, which need shape="):
        vr.load(path)
    with pytest.raises(ValueError, match="takes 648 bytes, but it holds 1,300"):
        vr.load(path, shape=(6, 9, 12), dtype="uint8")


def test_ome_tiff_in_several_files(tmp_path):
    def xml(own):
        parts = "".join(
            f'<TiffData FirstC="{c}" PlaneCount="6"><UUID FileName="{c}.ome.tif">{c}</UUID></TiffData>'
            for c in range(2)
        )
        return (
            f'<?xml version="1.0"?><OME UUID="{own}">'
            '<Image><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="12" SizeY="9" SizeZ="6" SizeC="2" '
            f'SizeT="1" PhysicalSizeX="2" PhysicalSizeY="2" PhysicalSizeZ="5">{parts}</Pixels></Image></OME>'
        )

    for c in range(2):
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", HYPER[0, c], description=xml(c), metadata=None)
    for path in (tmp_path, tmp_path / "0.ome.tif"):
        assert_same_scan(vr.load(path, channel=1), HYPER[0, 1], place((5, 2, 2)))
    (tmp_path / "1.ome.tif").unlink()
    with pytest.raises(ValueError, match="missing"):
        vr.load(tmp_path / "0.ome.tif", channel=1)


@pytest.mark.parametrize("name", ["tiled.tif", "a.ome.tif", "planes.tif"])
def test_a_tiff_cut_within_a_directory_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name, STACK)
    with tifffile.TiffFile(path) as file:
        start = file.pages[3].offset
    for length in range(start + 140, start, -3):
        os.truncate(path, length)
        with pytest.raises(ValueError, match="cannot load"):
            vr.load(path)


def test_ome_zarr_from_before_it_had_scales(tmp_path):
    root = zarr.open_group(tmp_path / "a.zarr", zarr_format=2)
    root.create_array("0", data=HYPER[:1, :1])
    root.create_array("1", data=HYPER[:1, :1, :, ::3, ::3].copy())
    root.attrs["multiscales"] = [{"version": "0.2", "datasets": [{"path": "0"}, {"path": "1"}]}]
    assert_same_scan(fine := vr.load(tmp_path / "a.zarr"), STACK, place((1, 1, 1)))
    np.testing.assert_allclose(vr.load(tmp_path / "a.zarr", resolution=1).bounds, fine.bounds)


def test_hdf5_axis_names(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["tagged"] = STACK.T
        file["same"] = file["tagged"]  # A hard link.
        file["tagged"].attrs["axistags"] = '{"axes": [{"key": "x"}, {"key": "y"}, {"key": "z"}]}'
        file["labelled"] = STACK.T
        for dimension, label in zip(file["labelled"].dims, "XYZ", strict=True):
            dimension.label = label
    for key in ("tagged", "same", "labelled"):
        np.testing.assert_array_equal(vr.load(path, key=key), STACK)
