import json

import cmap
import numpy as np
import pytest

import voxray as vr
from voxray import TransferFunction
from voxray._transfer.presets import NAMES

VP = "1\n1\n0.9\n0.1\n0.2\n10\n6 -1000 0 100 0 400.5 0.75\n4 0 1 255 1\n8 -1000 0 0 0 500 1 0.5 0.25\n"
BONE = TransferFunction(
    [(-1000, (0, 0, 0)), (500, (1, 0.5, 0.25))], [(-1000, 0), (100, 0), (400.5, 0.75)], unit=1
)
PARAVIEW = {
    "Name": "Knochen ä",
    "ColorSpace": "RGB",
    "RGBPoints": [-1000, 0, 0, 0, 500, 1, 0.5, 0.25],
    "Points": [-1000, 0, 0.5, 0, 100, 0, 0.5, 0, 400.5, 0.75, 0.5, 0],
}
SLICER_JSON = {
    "volumeProperties": [
        {
            "components": [
                {
                    "rgbTransferFunction": {"points": [{"x": x, "color": c} for x, c in BONE.color]},
                    "scalarOpacity": {"points": [{"x": x, "y": y} for x, y in BONE.opacity]},
                    "gradientOpacity": {"points": [{"x": 0, "y": 0}, {"x": 9, "y": 1}]},
                    "disableGradientOpacity": True,
                }
            ]
        }
    ]
}
OWN = {
    "format": "voxray transfer function",
    "version": 1,
    "color": BONE.color,
    "opacity": BONE.opacity,
    "unit": 1,
}


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, encoding="utf-8", newline="\n", **options):
        text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
        (tmp_path / "tf").write_text(text, encoding, newline=newline)
        return TransferFunction.load(tmp_path / "tf", **options)

    return write_and_load


@pytest.mark.parametrize(
    "tf",
    [
        BONE,
        TransferFunction(),
        TransferFunction("viridis", 0.1, range=(1e-3, 1 / 3), scale="log"),
        TransferFunction("gold", [(0, 0), (5, 0), (5, 1)], gradient_opacity=[(0, 0), (9, 1)]),
        TransferFunction(cmap.Colormap("tab10"), range=(0, 10)),
        TransferFunction(cmap.Colormap("turbo")),
    ],
)
def test_what_is_saved_loads_equal(tf, tmp_path):
    tf.save(tmp_path / "tf.json")
    assert json.loads((tmp_path / "tf.json").read_text())["version"] == 1
    assert TransferFunction.load(tmp_path / "tf.json") == tf


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_files_as_people_save_them(load, encoding, newline):
    for content in (VP, "\n" + VP.replace(" ", " \t") + "\n\n", SLICER_JSON, OWN):
        assert load(content, encoding, newline) == BONE
    for content in (PARAVIEW, [PARAVIEW]):
        assert load(content, encoding, newline) == BONE.replace(unit=None)


def test_points_may_be_unsorted(load):
    assert load(VP.replace("-1000 0 100 0 400.5 0.75", "400.5 0.75 -1000 0 100 0")) == BONE
    assert load(OWN | {"opacity": BONE.opacity[::-1]}) == BONE
    lab = PARAVIEW | {"ColorSpace": "Lab"}
    assert load(lab | {"RGBPoints": [500, 1, 0.5, 0.25, -1000, 0, 0, 0]}) == load(lab)


def test_slicers_gradient_opacity(load):
    assert load(VP.replace("4 0 1 255 1", "4 0 0 50 1")).gradient_opacity == [(0, 0), (50, 1)]


def test_a_paraview_colormap_takes_its_range_from_the_data_or_the_caller(load):
    presets = [PARAVIEW, {"Name": "ramp", "RGBPoints": [-1, 0, 0, 1, 1, 1, 0, 0]}]
    assert load(presets, name="ramp").range is None
    assert load(presets, name="ramp", range=(10, 20))(12.5)[:3].tolist() == [0.25, 0, 0.75]
    np.testing.assert_allclose(load(PARAVIEW, range=(0, 3))([2.2, 2.6]), BONE([100, 300]), atol=1e-12)
    with pytest.raises(ValueError, match="'Knochen ä', 'ramp'"):
        load(presets)


def test_full_sharpness_is_a_step_at_the_midpoint(load):
    assert load({"Points": [0, 0, 0.25, 1, 8, 1, 0.5, 0]}).opacity == [(0, 0), (2, 0), (2, 1), (8, 1)]


@pytest.mark.parametrize("space", ["RGB", "HSV", "Wrapped", "Lab", "Diverging", "Step"])
def test_curves_agree_with_vtk(load, space):
    colors = pytest.importorskip("vtkmodules.vtkRenderingCore").vtkColorTransferFunction()
    opacities = pytest.importorskip("vtkmodules.vtkCommonDataModel").vtkPiecewiseFunction()
    random = np.random.default_rng(3)
    rgb = np.column_stack([np.arange(12), random.random((12, 3))])
    rgb[4, 1:], rgb[8, 1:] = 0.9, 0
    points = np.column_stack([np.arange(12), random.random((12, 3))])
    points[:3, 3] = 0, 0.98, 0.5
    getattr(colors, f"SetColorSpaceTo{space.replace('Wrapped', 'HSV')}")()
    colors.SetHSVWrap(space == "Wrapped")
    for color, point in zip(rgb, points, strict=True):
        colors.AddRGBPoint(*color)
        opacities.AddPoint(*point)
    preset = {"RGBPoints": rgb.ravel().tolist(), "Points": points.ravel().tolist()}
    tf = load(preset | {"ColorSpace": space.replace("Wrapped", "HSV"), "HSVWrap": space == "Wrapped"})
    values = random.uniform(-1, 12, 2000)
    expected = [(*colors.GetColor(value), opacities.GetValue(value)) for value in values]
    np.testing.assert_allclose(tf(values), expected, atol=1 / 255)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "9 lines"),
        (VP[:-10], "line 9 .* announces 8"),
        (VP.replace("400.5", "400,5"), "line 7 .*'400,5'"),
        (VP.replace("0.75", "75"), "line 7 .* from 0 to 1"),
        ('{"format": ', "not valid JSON"),
        pytest.param("[" * 100_000, "recursion", id="nested"),
        ([], "it is not voxray's"),
        (OWN | {"version": 2}, "upgrade"),
        (OWN | {"colour": "red"}, "'colour'"),
        ({"volumeProperties": [{"components": [{}]}]}, "rgbTransferFunction"),
        (PARAVIEW | {"RGBPoints": [0, 1, 1]}, "4 numbers"),
        (PARAVIEW | {"ColorSpace": "Prolab"}, "ColorSpace"),
        ({"IndexedColors": [1, 0, 0]}, "Labels"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(load, content, message):
    with pytest.raises(ValueError, match=f"tf: .*{message}"):
        load(content)


def test_ct_presets_show_their_tissues():
    air, lung, fat, muscle, contrast, bone = range(6)
    shown = {
        name: set(np.flatnonzero(TransferFunction.preset(name)([-1000, -800, -100, 45, 250, 900])[:, 3]))
        for name in NAMES[:4]
    }
    assert shown == {
        "ct-bone": {contrast, bone},
        "ct-soft-tissue": {muscle, contrast, bone},
        "ct-lung": {lung},
        "ct-angio": {contrast, bone},
    }
    assert all(TransferFunction.preset(name).unit == 1 and not {air, fat} & shown[name] for name in shown)


@pytest.mark.parametrize("name", ["mri", "fluorescence"])
def test_fitted_presets_follow_the_scale_of_the_data(name):
    data = np.asarray(vr.datasets.cells(48)[0], np.float32)
    tf, scaled = TransferFunction.preset(name, data), TransferFunction.preset(name, data * 64 + 1000)
    assert tf(20)[3] == 0 < tf(320)[3]
    np.testing.assert_allclose(scaled(np.arange(400) * 64 + 1000), tf(np.arange(400)), atol=1e-3)
    assert np.array_equal(vr.render(data, name, size=32), vr.render(data, tf, size=32))
    assert not vr.render(np.zeros_like(data), name, size=8)[..., :3].any()
    with pytest.raises(ValueError, match="from the data"):
        TransferFunction.preset(name)
