"""Frames that reach the screen while the 0.5 mm brain is dragged in JupyterLab, in headless Chromium.

The kernel, the server and the browser all share this machine's cores.
"""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from tests import jupyter_lab
from voxray import Device

from .timing import print_table

BRAIN = Path("/usr/share/mricron/templates/ch2better.nii.gz")
SECONDS = 4
# After a second, drags with 60 moves a second. Notes each frame's time and width, until the refined one.
DRAG = """(image, seconds) => { window.drag = (async () => {
    const pause = ms => new Promise(resume => setTimeout(resume, ms))
    await pause(1000)
    const frames = [], box = image.getBoundingClientRect(), start = performance.now()
    const note = () => frames.push([(performance.now() - start) / 1000, image.naturalWidth])
    image.addEventListener("load", note)
    const mover = setInterval(() => {
        const clientX = box.x + 256 + 200 * Math.sin((performance.now() - start) / 500)
        const pointer = {pointerId: 1, buttons: 1, clientX, clientY: box.y + 256}
        image.dispatchEvent(new PointerEvent("pointermove", pointer))
    }, 1000 / 60)
    await pause(1000 * seconds)
    clearInterval(mover)
    await pause(1500)
    return [...frames]
})() }"""


def drag(attached: Any) -> list[float]:
    """Playwright lets go meanwhile, since it would copy every message and frame."""
    with attached() as page:
        canvas = page.locator('img[src^="blob:"]')
        canvas.hover()
        page.mouse.down()
        canvas.evaluate(DRAG, SECONDS)
    time.sleep(SECONDS + 2.5)
    with attached() as page:
        frames = page.evaluate("window.drag")
    widths = [width for moment, width in frames if moment < SECONDS]
    assert frames[-1][1] == 512, "the picture was not refined"
    # The last frame repeats the refined one without loss.
    return [len(widths) / SECONDS, statistics.median_low(widths), frames[-2][0] - SECONDS]


def run(device: Device) -> None:
    if missing := jupyter_lab.missing_tools() + ([] if BRAIN.exists() else ["mricron-data"]):
        print(f"\nThe viewer's benchmark needs {', '.join(missing)}.")
        return
    source = f"import voxray as vr\nvr.view(vr.load({str(BRAIN)!r}), size=512)"
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab.running_notebook(Path(folder), source) as attached,
    ):
        rows = [drag(attached) for _ in range(2)]
    header = ["frames a second", "median width in motion", "seconds from the last move to 512 pixels"]
    print_table("Viewer, 512 x 512, two drags", header, rows)
