"""Everything before a steady frame: a new process, a new array, a new transfer function; and memory."""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import voxray as vr
from voxray import _core

from . import peers
from .bench_frame import frame_size
from .scenes import Scene, scenes
from .timing import median_seconds, print_table

# Each loads an array and saves a lit picture of it.
VOXRAY_SCRIPT = """
import numpy, voxray
voxray.render(numpy.load("scan.npy")).save("out.png")
"""
VTK_SCRIPT = """
import numpy, PIL.Image, vtkmodules.vtkRenderingOpenGL2, vtkmodules.vtkRenderingVolumeOpenGL2
from vtkmodules import vtkCommonDataModel as model, vtkRenderingCore as core, vtkRenderingVolume as volumes
from vtkmodules.util import numpy_support
data, image, mapper = numpy.load("scan.npy"), model.vtkImageData(), volumes.vtkFixedPointVolumeRayCastMapper()
image.SetDimensions(data.shape[::-1])
image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(data.ravel()))
mapper.SetInputData(image)
actor, opacity = core.vtkVolume(mapper=mapper), model.vtkPiecewiseFunction()
opacity.AddSegment(50, 0, 80, 0.6)
actor.GetProperty().SetScalarOpacity(opacity)
actor.GetProperty().SetInterpolationTypeToLinear()
actor.GetProperty().ShadeOn()
renderer, window = core.vtkRenderer(), core.vtkRenderWindow(off_screen_rendering=True, size=(512, 512))
renderer.AddVolume(actor)
window.AddRenderer(renderer)
window.Render()
pixels = numpy_support.create_vtk_array(3)
window.GetPixelData(0, 0, 511, 511, 1, pixels, 0)
PIL.Image.fromarray(numpy_support.vtk_to_numpy(pixels).reshape(512, 512, 3)).save("out.png")
"""


def has_vtk() -> bool:
    try:
        import vtkmodules  # noqa: F401

        peers.start_display()
    except (ImportError, OSError):
        return False
    return True


def first_and_edits(scene: Scene, device: vr.Device) -> list[object]:
    size, camera = frame_size(device), scene.camera(0)
    nudges = itertools.count(1)

    def draw(volume: vr.Volume, edited: bool = False) -> vr.Image:
        shift = next(nudges) * 1e-6 if edited else 0
        tf = vr.TransferFunction(
            scene.color, [(value + shift, alpha) for value, alpha in scene.opacity], unit=1
        )
        return vr.render(volume, tf, camera=camera, size=size, lighting=scene.lighting)

    def upload() -> None:
        scene.volume()
        _core.finish_device(device._index)

    first = 1e3 * median_seconds(lambda: draw(scene.volume()))
    rate = scene.data.nbytes / median_seconds(upload, budget=0.2) / 1e9
    before = _core.device_memory(device._index)[0]
    volume = scene.volume()
    frame, edit = (
        1e3 * median_seconds(lambda edited=edited: draw(volume, edited)) for edited in (False, True)
    )
    memory = (_core.device_memory(device._index)[0] - before) / scene.data.nbytes
    assert draw(volume)[..., :3].any()

    vtk: object = "-"
    if device.kind == "cpu" and has_vtk():
        start = time.perf_counter()
        peers.Vtk(scene, size).draw(camera)
        vtk = 1e3 * (time.perf_counter() - start)
    return [scene.name, first, vtk, vtk if vtk == "-" else vtk / first, rate, frame, edit - frame, memory]


def new_process(scene: Scene, device: vr.Device) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "scan.npy"), scene.data)
        caches = {name: str(Path(folder, name)) for name in ("POCL_CACHE_DIR", "CUDA_CACHE_PATH")}
        environment = os.environ | caches | {"PYTHONPATH": str(Path(vr.__file__).parents[1])}

        def seconds(script: str) -> float:
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, check=True)
            return time.perf_counter() - start

        cold, warm = seconds(VOXRAY_SCRIPT), min(seconds(VOXRAY_SCRIPT) for _ in range(2))
        vtk = min(seconds(VTK_SCRIPT) for _ in range(2)) if device.kind == "cpu" and has_vtk() else "-"
    print_table(
        "New process to saved PNG, s",
        ["warm cache", "VTK", "compiling, when cold"],
        [[warm, vtk, cold - warm]],
    )


def tiny_calls() -> None:
    data = np.random.default_rng(0).random((8, 8, 8), np.float32)
    volume, tf = vr.Volume(data), vr.TransferFunction((1, 1, 1), [(0, 0), (1, 0.3)])
    calls = {
        "render(volume)": lambda: vr.render(volume, tf, size=16),
        "project(volume)": lambda: vr.project(volume, "max", size=16),
        "render(array)": lambda: vr.render(data, tf, size=16),
    }
    print_table("8x8x8 voxels, us", list(calls), [[1e6 * median_seconds(call) for call in calls.values()]])
    start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(10_000):
        calls["render(volume)"]()
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start
    print(f"\n10,000 frames raise the peak memory by {growth} kB")


def run(device: vr.Device) -> None:
    tiny_calls()
    header = ["scene", "array to picture", "VTK", "ratio", "upload, GB/s", "frame", "an edit adds", "memory"]
    print_table("First picture and edits, ms", header, [first_and_edits(scene, device) for scene in scenes()])
    for scene in scenes("brain_solid"):
        new_process(scene, device)
