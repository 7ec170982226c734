"""The viewer without a browser: events go straight to its canvas."""

import asyncio
import queue
import subprocess
import sys

import numpy as np
import pytest

import voxray as vr

pytest.importorskip("jupyter_rfb")

SIZE = (96, 64)


@pytest.fixture(scope="module")
def head():
    return vr.datasets.head(32)


def send(viewer, kind, x=0, y=0, **fields):
    event = {"type": kind, "x": x, "y": y, "button": 1, "buttons": (1,), "modifiers": ()}
    viewer.canvas.handle_event(event | fields)


def drag(viewer, right, down, **fields):
    send(viewer, "pointer_down", 10, 10, **fields)
    send(viewer, "pointer_move", 10 + right, 10 + down, **fields)
    send(viewer, "pointer_up", 10 + right, 10 + down, **fields)


def click(viewer, x, y):
    send(viewer, "pointer_down", x, y)
    send(viewer, "pointer_move", x + 1, y)
    send(viewer, "pointer_up", x + 1, y)


def assert_alike(picture, expected):
    assert picture[..., :3].any()
    assert np.abs(picture.astype(int) - expected).mean() < 0.02


def run(code, scene):
    *lines, last = code.splitlines()
    names = {"vr": vr, "scene": scene}
    exec("\n".join([*lines, f"picture = {last}"]), names)
    return names["picture"]


@pytest.mark.parametrize("mode", ["composite", "max", "iso"])
def test_it_opens_on_what_render_draws(head, mode):
    assert_alike(vr.view(head, size=SIZE, mode=mode).render(), vr.render(head, size=SIZE, mode=mode))


def test_dragging_orbits_with_a_level_horizon(head):
    viewer = vr.view(head, size=(64, 180))
    distance = np.linalg.norm(viewer.camera.eye - viewer.camera.target)
    drag(viewer, -40, 15)
    np.testing.assert_allclose(viewer.camera.forward, vr.Camera.orbit(head, 70, 35).forward, atol=1e-9)
    assert np.linalg.norm(viewer.camera.eye - viewer.camera.target) == pytest.approx(distance)
    assert viewer.camera.right[2] == pytest.approx(0, abs=1e-9)
    assert viewer.picked is None


@pytest.mark.parametrize("camera", [None, "left"])
def test_panning_follows_the_pointer_and_the_wheel_scales(head, camera):
    viewer = vr.view(head, size=SIZE, camera=camera)
    points = viewer.camera.target + np.outer([0, 10], viewer.camera.right)
    before = viewer.camera.to_pixels(points, SIZE)[:, :2]
    drag(viewer, 7, -5, modifiers=("Shift",))
    drag(viewer, 5, 0, buttons=(2,), button=2)
    np.testing.assert_allclose(viewer.camera.to_pixels(points, SIZE)[:, :2] - before, [(12, -5)] * 2)
    send(viewer, "wheel", dy=-np.log(2) / 0.0015)
    assert np.ptp(viewer.camera.to_pixels(points, SIZE)[:, 0]) == pytest.approx(2 * np.ptp(before[:, 0]))


def test_a_click_picks_and_names_stay_text(head):
    name = '<b>"""\nimport os'
    volume = vr.Volume(np.asarray(head), affine=head.affine, name=name, units="<i>")
    viewer = vr.view(volume, "ct-bone", size=SIZE)
    click(viewer, 48.5, 24.5)
    expected = vr.pick(volume, "ct-bone", size=SIZE, pixel=(48, 24))
    assert (viewer.picked.layer, viewer.picked.index) == (volume, expected.index)
    assert "&lt;b&gt;" in viewer.status.value
    assert "<b>" not in viewer.status.value and "<i>" not in viewer.status.value
    assert "import" not in viewer.code
    click(viewer, 0, 0)
    assert viewer.picked is None


def test_controls_mean_what_they_say(head):
    viewer = vr.view(head, size=SIZE)
    controls = viewer.controls
    controls.preset.value = "ct-bone"
    bone = vr.TransferFunction.preset("ct-bone")
    assert viewer.tf == bone
    low, high = bone.range
    controls.low.value, controls.high.value = low - 300, high - 300
    controls.opacity.value = 0.1
    controls.clip.value, controls.clip_depth.value = "+x", 0.25
    shifted = vr.TransferFunction(
        [(v - 300, c) for v, c in bone.color], [(v - 300, a) for v, a in bone.opacity], unit=10
    )
    assert_alike(viewer.render(), vr.render(head, shifted, size=SIZE, clip=[((62.5, 0, 0), (-1, 0, 0))]))
    controls.low.value = 5000
    assert viewer.tf.range == pytest.approx((5000, 5000 + high - low))
    controls.clip.value, controls.mode.value, controls.isovalue.value = "none", "iso", -400
    controls.preset.value = "auto"
    assert_alike(viewer.render(), vr.render(head, size=SIZE, mode="iso", isovalue=-400))


def scenes():
    nuclei, membranes = vr.datasets.cells(32)
    data = np.asarray(nuclei, np.float32)
    return {
        "array": (data, {"lighting": vr.Lighting((1, 0, -1), ambient=np.float64(0.5)), "background": "navy"}),
        "offset": (data.astype(np.float64) / 300 + 1e9, {"camera": "superior"}),
        "log": (data, {"tf": vr.TransferFunction("magma", scale="log"), "mode": "max"}),
        "layers": (
            [vr.Layer(nuclei, "fluorescence"), vr.Labels(data > 200, affine=nuclei.affine), membranes],
            {},
        ),
        "4d": (np.stack([data, data * 0.8, data * 0.9]), {}),
        "function": (lambda time: [data * (1 - time / 10)], {"frames": 3}),
    }


@pytest.mark.parametrize("kind", ["array", "offset", "log", "layers", "4d", "function"])
def test_the_code_draws_the_view(kind):
    scene, options = scenes()[kind]
    viewer = vr.view(scene, size=SIZE, **options)
    before = viewer.render()
    drag(viewer, 9, 5)
    viewer.controls.window.value = (0.3, 0.8)
    viewer.controls.clip.value, viewer.controls.time.value = "-y", 2
    viewer.controls.shown[-1].value = False
    viewer.code_button.click()
    assert not np.array_equal(viewer.render(), before)
    assert_alike(run(viewer.code_box.value, scene), viewer.render())


@pytest.mark.parametrize("with_volume", [False, True])
def test_particles_are_drawn_and_picked(head, with_volume):
    beads = vr.Particles([(0, 0, -150), (0, 150, 0)], radius=30)
    scene = [beads, head] if with_volume else beads
    viewer = vr.view(scene, size=SIZE)
    assert_alike(run(viewer.code, scene), vr.render(scene, size=SIZE))
    click(viewer, *viewer.camera.to_pixels((0, 150, 0), SIZE)[:2])
    assert (viewer.picked.layer, viewer.picked.face) == (beads, 1)
    assert "number 1" in viewer.status.value


def test_times_share_one_look():
    data = np.asarray(vr.datasets.cells(32)[0], np.float32)
    viewer = vr.view(np.stack([data * 0.6, data, data]), size=SIZE)
    assert_alike(viewer.render(), vr.render(data * 0.6, vr.TransferFunction.auto(data), size=SIZE))


def test_an_array_is_copied(head):
    data = np.asarray(head).copy()
    viewer = vr.view(data, size=SIZE)
    before = viewer.render()
    data[:] = 0
    assert_alike(viewer.render(), before)


def test_events_cost_no_frames_and_rest_refines(head, monkeypatch):
    from voxray._show import canvas

    viewer, sizes, paint = vr.view(head, size=SIZE), [], canvas.paint
    monkeypatch.setattr(canvas, "paint", lambda *given: sizes.append(given[1]) or paint(*given))

    async def interact():
        for _ in range(50):
            drag(viewer, 5, 0)
        assert not sizes
        refined = asyncio.Event()
        monkeypatch.setattr(viewer.canvas, "request_draw", refined.set)
        coarse = viewer.canvas.get_frame()
        await asyncio.wait_for(refined.wait(), 60)
        return coarse, viewer.canvas.get_frame()

    coarse, fine = asyncio.run(interact())
    assert sizes == [coarse.shape[1::-1], SIZE] == [(48, 32), SIZE]
    assert np.array_equal(fine, viewer.render())


def test_an_event_cancels_the_refinement(head, monkeypatch):
    from voxray._show import canvas

    viewer, paint, ended = vr.view(head, size=SIZE), canvas.paint, queue.Queue()

    def interrupted(layers, size, options, progress=False):
        if not progress:
            return paint(layers, size, options)
        drag(viewer, 9, 0)
        try:
            return paint(layers, size, options, progress)
        finally:
            ended.put(sys.exception())

    async def draw():
        viewer.canvas.get_frame()
        return ended.get(timeout=60)

    monkeypatch.setattr(canvas, "paint", interrupted)
    assert isinstance(asyncio.run(draw()), canvas._StaleError)
    assert viewer.canvas.get_frame().shape[1] < SIZE[0]


def test_a_failure_at_one_time_is_shown_and_survived(head):
    viewer = vr.view(lambda time: [head, head][time], frames=3, size=SIZE)
    viewer.controls.time.value = 2
    assert viewer.canvas.get_frame() is None
    assert "IndexError" in viewer.status.value
    viewer.controls.time.value = 0
    assert viewer.canvas.get_frame().any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 3}, "function"),
        ({"colour": 1}, "view.*'colour'"),
        ({"step": -1}, "step"),
        ({"mode": "x"}, "mode"),
    ],
)
def test_bad_options_raise_at_once(head, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        vr.view(head, **options)


def test_a_missing_extra_gives_the_command(head, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyter_rfb", None)
    with pytest.raises(ImportError, match=r'pip install "voxray\[view\]"'):
        vr.view(head)


def test_importing_voxray_loads_no_widgets():
    script = (
        "import sys, voxray; print({'ipywidgets', 'IPython', 'imageio_ffmpeg', 'PIL'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
