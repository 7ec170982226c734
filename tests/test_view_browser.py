"""The viewer in a real JupyterLab. Screenshots are left in the test's temporary folder."""

import base64
import io
import json

import jupyter_lab
import numpy as np
import PIL.Image
import pytest

import voxray as vr

MISSING = jupyter_lab.missing_tools()
pytestmark = pytest.mark.skipif(bool(MISSING), reason=f"needs {', '.join(MISSING)}")

NAME = "<img src=x onerror=document.title='run'> $x$"
SOURCE = f"""import voxray as vr
scene = vr.datasets.head(96)
scene.name = {NAME!r}
vr.view(scene, "ct-bone", size=(480, 400))"""
PIXELS = """image => {
    if (!image.complete || image.naturalWidth != 480) return null
    const canvas = Object.assign(document.createElement("canvas"), {width: 480, height: 400})
    canvas.getContext("2d").drawImage(image, 0, 0)
    return canvas.toDataURL().split(",")[1]
}"""


def decode(text):
    return np.array(PIL.Image.open(io.BytesIO(base64.b64decode(text))).convert("RGB"), int)


def test_the_viewer_in_jupyterlab(tmp_path):
    head = vr.datasets.head(96)
    with jupyter_lab.running_notebook(tmp_path, SOURCE) as attached, attached() as page:
        canvas = page.locator('img[src^="blob:"]')

        def shown():
            text = canvas.evaluate(PIXELS)
            return None if text is None else decode(text)

        def code():
            return page.locator(".widget-textarea textarea").input_value()

        def expected():
            *lines, last = code().splitlines()
            names = {"vr": vr, "scene": head}
            exec("\n".join([*lines, f"picture = {last}"]), names)
            return names["picture"][..., :3].astype(int)

        def matches(picture, wanted):
            return picture is not None and np.abs(picture - wanted).mean() < 0.02

        def settle(name, before):
            """Waits for another picture, at full quality, that the code in the box reproduces."""
            jupyter_lab.wait_for(
                lambda: not matches(wanted := expected(), before) and matches(shown(), wanted), name
            )
            page.screenshot(path=tmp_path / f"{name}.png")
            return expected()

        def drag(x, y, right, down):
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + right, y + down, steps=8)
            page.wait_for_timeout(100)
            page.mouse.up()

        def middle(locator):
            box = locator.bounding_box()
            return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

        first = vr.render(head, "ct-bone", size=(480, 400))[..., :3].astype(int)
        jupyter_lab.wait_for(lambda: matches(shown(), first), "the first picture")
        assert not page.get_by_alt_text("voxray view").is_visible()
        page.get_by_role("button", name="Code", exact=True).click()
        jupyter_lab.wait_for(code, "the code")

        drag(*middle(canvas), -110, -20)
        picture = settle("dragged", first)
        page.mouse.wheel(0, -250)
        zoomed = settle("zoomed", picture)
        assert zoomed.any(axis=2).sum() > 1.5 * picture.any(axis=2).sum()

        page.mouse.click(*middle(canvas))
        status = page.locator(".voxray-status")
        jupyter_lab.wait_for(lambda: "voxel (" in status.inner_text(), "a pick")
        assert NAME in status.inner_text()
        assert page.title() != "run"

        drag(*middle(page.locator(".voxray-opacity .noUi-handle")), -50, 0)
        faint = settle("opacity", zoomed)
        assert faint.sum() < zoomed.sum()
        drag(*middle(page.locator(".voxray-window .noUi-handle").first), -70, 0)
        settle("window", faint)

        def saved_still_is_the_last_view():
            jupyter_lab.command(page, "docmanager:save")
            page.wait_for_timeout(500)
            outputs = json.loads((tmp_path / "test.ipynb").read_text())["cells"][0]["outputs"]
            stills = [
                output["data"]["image/png"] for output in outputs if "image/png" in output.get("data", {})
            ]
            return len(stills) == 1 and matches(decode(stills[0]), expected())

        jupyter_lab.wait_for(saved_still_is_the_last_view, "the still picture in the saved notebook")
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        page.reload()
        page.locator('.jp-OutputArea img[src^="data:image/png"]').wait_for()
        page.screenshot(path=tmp_path / "reopened.png")
