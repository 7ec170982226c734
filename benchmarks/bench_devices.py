"""Two devices against one, and two Dask workers against one.

On a GPU, the team is every device. On a CPU, it is two of PoCL's one-core devices, in a new process.
"""

import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np

import voxray as vr

from . import scenes
from .timing import median_seconds, print_table

Job = Callable[[], np.ndarray]


def jobs(size: int) -> Iterator[tuple[str, Callable[[object], Job]]]:
    """Each job's name, and how to set it up on some devices."""
    for scene in scenes.scenes("brain_solid", "waves"):
        options = {"camera": scene.camera(0), "size": size}

        def frame(device: object, scene: scenes.Scene = scene, options: dict = options) -> Job:
            volume, tf, lighting = scene.volume(device=device), scene.tf, scene.lighting
            return lambda: vr.render(volume, tf, lighting=lighting, **options)

        yield f"render {scene.name}, {size}^2", frame

    def projection(device: object) -> Job:
        volume = scene.volume(device=device)
        return lambda: vr.project(volume, "max", **options)

    yield f"project {scene.name}, {size}^2", projection
    yield (
        "render from an array",
        lambda device: lambda: vr.render(scene.data, scene.tf, device=device, **options),
    )

    rng = np.random.default_rng(0)
    points, steps = rng.random((2, 10**7, 3), np.float32)
    corners = (rng.random((50_000, 1, 3)) + 0.02 * rng.random((50_000, 3, 3))).reshape(-1, 3)
    rays = 2 * size**2
    directions = steps[:rays] - np.float32(0.5)

    def cast(device: object) -> Job:
        mesh = vr.Mesh(corners, np.arange(len(corners)).reshape(-1, 3), device=device)
        return lambda: mesh.cast(points[:rays], directions).t

    def walk(device: object) -> Job:
        def call() -> np.ndarray:
            cloud = vr.Particles(points[: size**2], seed=0, device=device)
            cloud.walk(100)
            return cloud.positions

        return call

    yield f"{rays:,} mesh rays", cast
    yield f"{size**2:,} particles, 100 steps", walk
    yield "10^7 spherical moves", lambda device: lambda: vr.move_spherical(points, steps, device=device)
    yield "10^7 vertices", lambda device: lambda: vr.transform_vertices(points, np.eye(4), device=device)


def interleaved_medians(calls: list[Job], budget: float) -> list[float]:
    """Taking turns keeps a drifting clock speed out of the ratio."""
    times: list[list[float]] = [[] for _ in calls]
    deadline = time.perf_counter() + budget
    while len(times[0]) < 5 or time.perf_counter() < deadline:
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def compare_team(team: list[vr.Device]) -> None:
    rows = []
    for name, prepare in jobs(512 if team[0].kind == "cpu" else 1024):
        alone, together = prepare(team[0]), prepare(team)
        expected, result = alone(), together()
        tolerance = 1 if expected.dtype == np.uint8 else 1e-3
        assert np.isclose(result, expected, atol=tolerance, equal_nan=True).mean() > 0.999, name
        one, both = interleaved_medians([alone, together], 0.8)
        rows.append([name, one * 1e3, both * 1e3, one / both])
    title = " and ".join(device.name for device in team)
    print_table(title, ["job", "the first alone, ms", "together, ms", "ratio"], rows)


@functools.cache
def waves_as_bytes() -> np.ndarray:
    return (scenes.waves() * 255).astype(np.uint8)


def compare_workers() -> None:
    import dask.array as da
    import distributed

    import voxray.distributed

    chunks = ((256,) * 2, (256,) * 4, (256,) * 4)
    array = da.map_blocks(lambda: waves_as_bytes().copy(), chunks=chunks, meta=np.empty((0, 0, 0), np.uint8))
    tf = vr.TransferFunction("viridis", [(0, 0.0005), (255, 0.004)], range=(0, 255))
    expected = vr.render(array.compute(scheduler="synchronous"), tf, size=1024)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings["env"] = {"POCL_DEVICES": "basic", "VOXRAY_DEVICE": "Portable Computing Language"}
    rows: list[list[object]] = []
    for workers in (1, 2):
        with (
            distributed.LocalCluster(n_workers=workers, **settings) as cluster,
            distributed.Client(cluster),
        ):
            held = array.persist()
            distributed.wait(held)

            def call(held: object = held) -> np.ndarray:
                return voxray.distributed.render(held, tf, size=1024)

            assert np.abs(call().astype(int) - expected).max() <= 1
            seconds = median_seconds(call)
        rows.append([workers, seconds, (rows[0][1] if rows else seconds) / seconds])
    title = f"{array.shape} uint8 in {array.npartitions} chunks, lit, 1024^2, on one-core workers"
    print_table(title, ["workers", "s", "ratio"], rows)


def run(device: vr.Device) -> None:
    if device.kind != "cpu":
        compare_team(list(vr.Volume(np.zeros((1, 1, 1)), device="all").devices))
    else:
        settings = os.environ | {"POCL_DEVICES": "basic basic"}
        subprocess.run([sys.executable, "-m", __name__], env=settings, check=True)
    compare_workers()


if __name__ == "__main__":
    compare_team([device for device in vr.devices() if device.platform == "Portable Computing Language"])
