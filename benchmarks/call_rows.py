"""What `bench_calls` times. A row's name starts with the public name that it covers."""

import itertools
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import voxray as vr

from .call_inputs import KERNEL, SPACING, Inputs

Call = Callable[[], Any]


class Job(NamedTuple):
    call: Call
    host: float = 0  # Bytes that must be read or written in the host's memory,
    device: float = 0  # and in the device's.
    operations: float = 0
    peer: tuple[str, Call] | None = None
    agrees: bool = True  # Whether the peer's result must match.


ROWS: dict[str, Callable[[Inputs], Job]] = {}
# Arithmetic in a trilinear sample with its colour, in a box or triangle test, and in a random step.
SAMPLE, TEST, STEP = 40, 25, 60
CUBE = [[-1] * 3, [1] * 3]
MATRIX = np.eye(4) + 0.05 * np.arange(16).reshape(4, 4) / 16
GREYS = vr.TransferFunction(range=(0, 1000))
WEIGHTS = np.full((3, 3), 0.1)


def frame(i: Inputs, function: Callable[..., Any], *scene: Any, **options: Any) -> Job:
    """The floor reads each voxel once and takes one sample for each pixel."""
    options = {"size": i.pixels} | options
    return Job(partial(function, *scene, **options), 4 * i.pixels**2, i.scan.nbytes, SAMPLE * i.pixels**2)


def upload(make: Callable[..., Any], data: Any, **options: Any) -> Job:
    stored = data.size * min(data.dtype.itemsize, 4)
    return Job(partial(make, data, **options), data.size * data.dtype.itemsize, stored)


def first_picture(i: Inputs, data: np.ndarray, *tf: Any) -> Job:
    return frame(i, vr.render, data, *tf)._replace(host=data.nbytes, device=3 * data.nbytes)


def edited(i: Inputs) -> Job:
    shifts = itertools.count()
    return frame(i, lambda size: vr.render(i.volume, i.tf.replace(unit=1 + 1e-6 * next(shifts)), size=size))


def zarr_array(i: Inputs) -> Any:
    zarr = import_module("zarr")
    return zarr.create_array(i.folder / "scan.zarr", data=i.scan, chunks=(64, 64, 64), overwrite=True)


def streamed(i: Inputs, data: Any) -> Job:
    volume = vr.Volume(data, spacing=SPACING, memory=max(i.scan.nbytes // 3, 2**20))
    peer = "reading it", lambda: np.array(data[:])
    return frame(i, vr.project, volume, "sum")._replace(host=i.scan.nbytes, peer=peer, agrees=False)


def marched(i: Inputs) -> vr.RayState:
    state = vr.RayState.from_camera(i.camera, i.pixels)
    vr.march(i.volume, i.tf, state)
    return state


def on_dask(i: Inputs) -> Job:
    array = import_module("dask.array").from_array(i.scan, chunks=128)
    job = frame(i, import_module("voxray.distributed").render, array, i.tf)
    return job._replace(peer=("render", partial(vr.render, i.scan, i.tf, size=i.pixels)), agrees=False)


LAYOUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "int16": lambda scan: scan,
    "bool": lambda scan: scan > 500,
    "big-endian int16": lambda scan: scan.astype(">i2"),
    "int32": lambda scan: scan.astype(np.int32),
    "int64": lambda scan: scan.astype(np.int64),
    "float32, Fortran order": lambda scan: scan.astype(np.float32).T,
    "float64": lambda scan: scan.astype(np.float64),
    "flipped int16": lambda scan: scan[::-1, :, ::-1],
    "a channel of RGB": lambda scan: np.stack([(scan >> 3).astype(np.uint8)] * 3, -1)[..., 1],
}
for name, lay in LAYOUTS.items():
    ROWS[f"Volume, {name}"] = lambda i, lay=lay: upload(vr.Volume, lay(i.scan))
for kind in ("uint8", "int32", "int64", "float64"):
    ROWS[f"Labels, {kind}"] = lambda i, kind=kind: upload(vr.Labels, i.segments.astype(kind))
MODES: dict[str, dict[str, Any]] = {
    "lit": {},
    "unlit": {"lighting": None},
    "shadows": {"lighting": vr.Lighting(shadows=True, occlusion=True)},
    "nearest": {"interpolation": "nearest"},
    "cubic": {"interpolation": "cubic"},
    "antialias=2": {"antialias": 2},
    "float32": {"dtype": np.float32, "background": None},
    "clipped": {"clip": [((3, 3, 3), (1, 1, 0))]},
    "iso": {"mode": "iso", "isovalue": 600},
    **{mode: {"mode": mode, "tf": GREYS} for mode in ("max", "min", "mean")},
}
for name, options in MODES.items():
    ROWS[f"render, {name}"] = lambda i, options=options: frame(
        i, vr.render, i.volume, **{"tf": i.tf} | options
    )

ROWS |= {
    "Volume, from Zarr": lambda i: upload(vr.Volume, z := zarr_array(i))._replace(
        peer=("zarr", lambda: z[:])
    ),
    "Volume.update": lambda i: upload(vr.Volume(i.scan).update, i.scan),
    "Volume.value_range": lambda i: upload(lambda data: vr.Volume(data).value_range, i.scan)._replace(
        peer=("NumPy", lambda: (i.scan.min(), i.scan.max()))
    ),
    "Volume, to an array": lambda i: Job(partial(np.asarray, i.volume), *[i.scan.nbytes] * 2),
    "Volume, pickled": lambda i: Job(partial(pickle.dumps, i.volume), *[i.scan.nbytes] * 2),
    "Labels, of a Volume": lambda i: Job(partial(vr.Labels, vr.Volume(i.segments)), 0, 2 * i.segments.size),
    "Labels, to an array": lambda i: Job(partial(np.asarray, i.labels), *[i.segments.size] * 2),
    "render, array": lambda i: first_picture(i, i.scan, i.tf),
    "render, array, no tf": lambda i: first_picture(i, i.scan),
    "render, float64 array, no tf": lambda i: first_picture(i, i.scan.astype(np.float64)),
    "render, preset": lambda i: frame(i, vr.render, i.volume, "mri"),
    "render, new tf": edited,
    "render, close-up": lambda i: frame(
        i, vr.render, i.volume, i.tf, camera=vr.Camera.orbit(i.volume, zoom=6)
    ),
    "render, steep tf": lambda i: frame(i, vr.render, i.volume, i.tf.replace(opacity=[(600, 0), (605, 1)])),
    "render, labels": lambda i: frame(i, vr.render, i.labels),
    "render, mesh": lambda i: frame(i, vr.render, i.mesh)._replace(device=0),
    "render, particles": lambda i: frame(i, vr.render, i.particles)._replace(device=0),
    "Layer, with labels": lambda i: frame(i, vr.render, [vr.Layer(i.volume, i.tf), i.labels]),
    "project, max": lambda i: frame(i, vr.project, i.volume, "max"),
    "project, sum": lambda i: frame(i, vr.project, i.volume, "sum"),
    "project, float64": lambda i: frame(i, vr.project, vr.Volume(i.scan.astype(np.float64)), "mean"),
    "project, streamed": lambda i: streamed(i, i.scan),
    "project, streamed Zarr": lambda i: streamed(i, zarr_array(i)),
    "radiograph": lambda i: frame(i, vr.radiograph, i.volume),
    "depth": lambda i: frame(i, vr.depth, i.volume, i.tf),
    "pick": lambda i: Job(partial(vr.pick, i.volume, i.tf, size=9, pixel=(4, 4), opacity=0.1)),
    "pick, labels": lambda i: Job(partial(vr.pick, i.labels, size=9, pixel=(4, 4))),
    "slice": lambda i: frame(i, vr.slice, i.volume)._replace(device=0),
    "slice, outlined labels": lambda i: frame(i, vr.slice, [i.volume, i.labels], outline=True)._replace(
        device=0
    ),
    "slice, array": lambda i: frame(i, vr.slice, i.scan, i.tf, plane="coronal")._replace(device=0),
    "RayState.from_camera": lambda i: Job(
        partial(vr.RayState.from_camera, i.camera, i.pixels), 24 * i.pixels**2
    ),
    "RayState, own rays": lambda i: Job(partial(vr.RayState, *i.rays), 48 * i.count),
    "RayState.image": lambda i: Job(marched(i).image, 4 * i.pixels**2, 16 * i.pixels**2),
    "RayState.position": lambda i: Job(partial(getattr, marched(i), "position"), 56 * i.pixels**2),
    "march, new rays": lambda i: frame(i, lambda size: marched(i)),
    "distributed.render": on_dask,
    "TransferFunction": lambda i: Job(partial(vr.TransferFunction, i.tf.color, i.tf.opacity)),
    "TransferFunction, colormap": lambda i: Job(partial(vr.TransferFunction, "viridis", range=(0, 1))),
    "TransferFunction.auto": lambda i: Job(partial(vr.TransferFunction.auto, i.scan)),
    "TransferFunction, called": lambda i: Job(partial(i.tf, 1000 * i.points[:, 0]), 40 * i.count),
    "Lighting": lambda i: Job(partial(vr.Lighting, (1, 2, 3))),
    "Camera.orbit": lambda i: Job(partial(vr.Camera.orbit, i.volume)),
    "Camera.rays": lambda i: Job(partial(i.camera.rays, i.pixels), 48 * i.pixels**2),
    "Camera.to_pixels": lambda i: Job(partial(i.camera.to_pixels, i.points, 512), 48 * i.count),
    "Image.save": lambda i: Job(partial(i.picture.save, i.folder / "picture.png"), i.picture.nbytes),
    "annotate": lambda i: Job(partial(vr.annotate, i.picture, colorbar=True), 2 * i.picture.nbytes),
    "animate, 3 frames": lambda i: frame(i, vr.animate, i.folder / "turn.gif", i.volume, i.tf, frames=3),
    "devices": lambda i: Job(vr.devices),
    "rejected_drivers": lambda i: Job(lambda: [vr.rejected_drivers()]),
    "datasets.head": lambda i: Job(partial(vr.datasets.head, side := min(i.shape[0], 200)), 2 * side**3),
    "load": lambda i: Job(
        partial(vr.load, path := i.saved("scan.npy")),
        *[i.scan.nbytes] * 2,
        peer=("NumPy", partial(np.load, path)),
    ),
    "load_channels": lambda i: Job(partial(vr.load_channels, i.saved("scan.npy")), *[i.scan.nbytes] * 2),
    "load_labels": lambda i: Job(partial(vr.load_labels, i.saved("segments.npy")), *[i.segments.size] * 2),
}


def embree(i: Inputs, query: str, *arrays: np.ndarray) -> tuple[str, Call] | None:
    from .mesh_peers import INSTALLED, Open3D

    if Open3D not in INSTALLED:
        return None
    build = partial(Open3D, i.torus[0].astype(np.float32), i.torus[1].astype(np.int32))
    if not query:
        return "Open3D", build
    peer = build()
    return "Open3D", partial(getattr(peer.scene, query), peer.tensor(np.concatenate(arrays, -1)))


def queries(i: Inputs, method: str, theirs: str, *arrays: np.ndarray) -> Job:
    """The floor tests two boxes on each level of a binary tree."""
    tests = 2 * np.log2(len(i.torus[1])) * i.count
    call = partial(getattr(i.mesh, method), *arrays)
    return Job(call, 12 * i.count * len(arrays), 0, TEST * tests, embree(i, theirs, *arrays), False)


def mesh_file(i: Inputs, name: str) -> Job:
    path = i.saved(name)
    peer = "trimesh", partial(import_module("trimesh").load_mesh, path)
    return Job(partial(vr.load_mesh, path), path.stat().st_size, peer=peer, agrees=False)


def spherical(steps: np.ndarray) -> np.ndarray:
    phi, theta, r = steps.T
    return np.stack([r * np.sin(theta) * np.cos(phi), r * np.sin(theta) * np.sin(phi), r * np.cos(theta)], -1)


def perspective(points: np.ndarray) -> np.ndarray:
    clip = points @ MATRIX[:, :3].T + MATRIX[:, 3]
    clip[:, :3] /= clip[:, 3:]
    return clip


def fill(function: Callable[..., Any], source: np.ndarray, *spread: Any, **options: Any) -> Job:
    grids = sum(grid.nbytes for grid in (source, *options.values()) if isinstance(grid, np.ndarray))
    return Job(partial(function, source, *spread, **options), grids + 4 * source.size)


def seeds(i: Inputs, value: Any = True) -> np.ndarray:
    source = np.zeros(i.shape, np.asarray(value).dtype)
    source[0, 0, 0] = value
    return source


def on_buffers(i: Inputs) -> Job:
    buffers = [vr.Buffer(i.floats, "float3") for _ in range(2)]
    return Job(partial(i.program.push, *buffers, 0.1), 0, 48 * i.count)


ROWS |= {
    "Mesh": lambda i: Job(
        partial(vr.Mesh, *i.torus), 72 * len(i.torus[0]), 200 * len(i.torus[1]), 0, embree(i, ""), False
    ),
    "Mesh.update": lambda i: Job(partial(vr.Mesh(*i.torus).update, i.torus[0]), 0, 100 * len(i.torus[1])),
    "Mesh.cast": lambda i: queries(i, "cast", "cast_rays", *i.rays),
    "Mesh.occluded": lambda i: queries(i, "occluded", "test_occlusions", *i.rays),
    "Mesh.cast_all": lambda i: queries(i, "cast_all", "list_intersections", *i.rays),
    "Mesh.contains": lambda i: queries(i, "contains", "compute_occupancy", i.floats),
    "Mesh.closest": lambda i: queries(i, "closest", "compute_closest_points", i.floats),
    "Mesh.voxelize": lambda i: Job(partial(i.mesh.voxelize, i.shape), 0, 4 * i.scan.size),
    "Mesh.voxelize, distances": lambda i: Job(
        partial(i.mesh.voxelize, side := round(i.count ** (1 / 3)), signed_distance=True),
        operations=TEST * 2 * np.log2(len(i.torus[1])) * side**3,
    ),
    **{f"load_mesh, {kind}": partial(mesh_file, name=f"torus.{kind}") for kind in ("ply", "stl", "obj")},
    "from_spherical": lambda i: Job(
        partial(vr.from_spherical, i.floats), 24 * i.count, peer=("NumPy", partial(spherical, i.floats))
    ),
    "to_spherical": lambda i: Job(partial(vr.to_spherical, i.floats), 24 * i.count),
    "move_spherical": lambda i: Job(partial(vr.move_spherical, *i.rays), 36 * i.count),
    "move_spherical, float64": lambda i: Job(
        partial(vr.move_spherical, i.points, np.asfortranarray(i.points)),
        60 * i.count,
        peer=("NumPy", lambda: i.points + spherical(i.points)),
    ),
    "Particles": lambda i: Job(partial(vr.Particles, i.points), 24 * i.count, 12 * i.count),
    "Particles.move": lambda i: Job(
        partial(vr.Particles(i.floats).move, i.floats), 12 * i.count, 24 * i.count
    ),
    "Particles.walk": lambda i: Job(
        partial(vr.Particles(i.floats).walk, 10), 0, 24 * i.count, 10 * STEP * i.count
    ),
    "Particles.positions": lambda i: Job(partial(getattr, i.particles, "positions"), *[12 * i.count] * 2),
    "Particles.density": lambda i: Job(
        partial(i.particles.density, i.shape, CUBE), 0, 12 * i.count + 4 * i.scan.size
    ),
    "transform_vertices": lambda i: Job(
        partial(vr.transform_vertices, i.points, MATRIX),
        40 * i.count,
        peer=("NumPy", partial(perspective, i.points)),
    ),
    "transform_vertices, indexed": lambda i: Job(
        partial(
            vr.transform_vertices, i.torus[0], MATRIX, MATRIX, MATRIX, (0, 0, 640, 480), indices=i.torus[1]
        ),
        24 * i.torus[1].size,
    ),
    "waterfall": lambda i: fill(vr.waterfall, i.field, WEIGHTS),
    "waterfall, axis 2": lambda i: fill(vr.waterfall, i.field, WEIGHTS, axis=2),
    "waterfall, float64 with a mask": lambda i: fill(
        vr.waterfall, i.field.astype(float), WEIGHTS, transmit=i.scan < 900
    ),
    "waterfall, Fortran order": lambda i: fill(vr.waterfall, i.field.T, WEIGHTS),
    "waterfall, expression": lambda i: fill(vr.waterfall, i.field, "value - 0.1f", radius=2, combine="max"),
    "flood": lambda i: fill(vr.flood, seeds(i), passable=i.scan < 500),
    "flood, Fortran order": lambda i: fill(vr.flood, seeds(i).T, passable=(i.scan < 500).T),
    "flood, distances": lambda i: fill(vr.flood, seeds(i, 1e4), "value - 1", passable=i.scan < 500),
    "Program": lambda i: Job(partial(vr.Program, KERNEL)),
    "Kernel, on arrays": lambda i: Job(partial(i.program.push, i.floats, i.floats.copy(), 0.1), 36 * i.count),
    "Kernel, on Buffers": on_buffers,
    "Buffer": lambda i: Job(partial(vr.Buffer, i.floats, "float3"), 12 * i.count, 16 * i.count),
    "Buffer, to an array": lambda i: Job(
        partial(np.asarray, vr.Buffer(i.floats, "float3")), 12 * i.count, 16 * i.count
    ),
    "struct_dtype": lambda i: Job(partial(vr.struct_dtype, [("position", "float3"), ("mass", "float")])),
    "pack3": lambda i: Job(
        partial(vr.pack3, i.floats), 28 * i.count, peer=("NumPy", partial(np.pad, i.floats, ((0, 0), (0, 1))))
    ),
    "unpack3": lambda i: Job(partial(vr.unpack3, vr.pack3(i.floats)), 28 * i.count),
}


def viewer(i: Inputs, *events: dict[str, Any]) -> Job:
    """Events as the browser sends them, and the frame that follows."""
    canvas = vr.view(i.volume, i.tf, size=i.pixels).canvas
    sways = itertools.cycle((0, 9, 18, 9))

    def act() -> Any:
        place = {"x": i.pixels / 2, "y": i.pixels / 2, "button": 1, "buttons": (1,), "modifiers": ()}
        for event in events:
            canvas.handle_event(place | event | ({"x": next(sways)} if "move" in event["type"] else {}))
        return canvas.get_frame()

    return Job(act)


def command(i: Inputs, *words: Any) -> Job:
    """A new process, beside one that only imports NumPy."""
    if words[0] == "movie":
        import_module("imageio_ffmpeg")
    paths = [str(Path(vr.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    # With bytecode, as an installed package has.
    environment |= {"PYTHONPYCACHEPREFIX": str(i.folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    python = partial(subprocess.run, cwd=i.folder, env=environment, check=True, capture_output=True)
    call = partial(python, [sys.executable, "-m", "voxray", *map(str, words)])
    return Job(
        call, peer=("import numpy", partial(python, [sys.executable, "-c", "import numpy"])), agrees=False
    )


ROWS |= {
    "view": lambda i: frame(i, lambda size: vr.view(i.volume, i.tf, size=size).close()),
    "view, drag": lambda i: viewer(i, {"type": "pointer_down"}, {"type": "pointer_move"}),
    "view, click": lambda i: viewer(i, {"type": "pointer_down"}, {"type": "pointer_up"}),
    "command: devices": lambda i: command(i, "devices"),
    "command: info": lambda i: command(i, "info", i.saved("scan.npy")),
    "command: render": lambda i: command(
        i, "render", i.saved("scan.npy"), "--size", i.pixels, "-o", "out.png"
    ),
    "command: movie": lambda i: command(i, "movie", i.saved("scan.npy"), "--frames", 3, "-o", "out.gif"),
}
