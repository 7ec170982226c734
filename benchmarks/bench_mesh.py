"""Tree builds and mesh queries, beside Open3D and embreex where they are installed."""

import functools
import importlib.util
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import voxray as vr
from tests.reference import mesh as twin
from voxray import _core
from voxray._mesh import arguments

from .mesh_peers import INSTALLED, Open3D
from .timing import DATA, kernel_seconds, launches, median_seconds, print_table, seconds_in_turn

Rays = tuple[np.ndarray, np.ndarray]
TORI = ["torus 1e3", "torus 1e4", "torus 1e5", "torus 1e6", "torus 1e7"]


def files(*names: str) -> list[str]:
    return [
        name for name in names if (DATA / "meshes" / name).exists() and importlib.util.find_spec("trimesh")
    ]


@functools.lru_cache(2)
def geometry(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name in TORI:
        across = round((float(name.split()[1]) / 4) ** 0.5)
        vertices, faces = twin.torus(2 * across, across, ripple=0.1)
    else:
        mesh = vr.load_mesh(DATA / "meshes" / name)
        vertices, faces = mesh.vertices, mesh.faces
    return vertices.astype(np.float32), faces.astype(np.int32)


def camera_rays(name: str, bounds: np.ndarray, side: int) -> Rays:
    """Along sponza's atrium from inside; for the others, from 1.35 diagonals away."""
    centre, size = bounds.mean(0), bounds[1] - bounds[0]
    if name == "sponza.ply":
        forward, eye, fov = np.array([1, 0.05, 0.1]), centre - size * (0.25, 0.25, 0), 60
    else:
        forward = -np.array([0.5, 0.4, 0.77])
        eye, fov = centre - 1.35 * np.linalg.norm(size) * forward, 30
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 1, 0))
    right /= np.linalg.norm(right)
    steps = np.linspace(-1, 1, side)[:, None] * np.tan(np.radians(fov / 2))
    directions = (forward + steps * right + steps[:, None] * np.cross(forward, right)).astype(np.float32)
    return np.broadcast_to(eye, directions.shape).astype(np.float32, order="C"), directions


def random_rays(bounds: np.ndarray, count: int) -> Rays:
    rng = np.random.default_rng(count)
    origins = rng.uniform(*bounds, (count, 3)).astype(np.float32)
    return origins, rng.standard_normal((count, 3), np.float32)


def check(mesh: vr.Mesh, peers: list[Any], rays: Rays) -> None:
    """Against Open3D, or else that each hit lies on its face and that `cast_all` has none before it."""
    origins, directions = (array.reshape(-1, 3) for array in rays)
    hits, tolerance = mesh.cast(origins, directions), 1e-5 * np.ptp(mesh.bounds)
    if peers and isinstance(peers[0], Open3D):
        assert np.isclose(hits.t, peers[0].caster(origins, directions)(), 1e-4, tolerance).mean() > 0.999
    some = np.flatnonzero(hits.face >= 0)[::97]
    a, b, c = np.moveaxis(mesh.vertices[mesh.faces[hits.face[some]]], 1, 0)
    point = a + hits.uv[some, :1] * (b - a) + hits.uv[some, 1:] * (c - a)
    assert np.allclose(point, origins[some] + hits.t[some, None] * directions[some], 0, tolerance)
    every = mesh.cast_all(origins[some], directions[some])
    assert np.array_equal(every.t[every.offsets[:-1]], hits.t[some])


def builds(device: vr.Device, names: Iterable[str]) -> None:
    rows = []
    for name in names:
        vertices, faces = geometry(name)
        build = functools.partial(vr.Mesh, vertices, faces, device=device)
        mesh = build()
        check(mesh, [], random_rays(mesh.bounds, 10_000))
        calls = [build, functools.partial(mesh.update, vertices)]
        calls += [functools.partial(Open3D, vertices, faces)] * (Open3D in INSTALLED)
        times = [1e3 * median_seconds(call, budget=0.1) for call in calls]
        peer = [times[2], times[0] / times[2]] if len(times) > 2 else ["", ""]
        rows.append(
            [name, len(faces), times[0], 1e3 * kernel_seconds(device, build, runs=3), times[1], *peer]
        )
    print_table(
        "Tree build, ms", ["mesh", "faces", "Mesh", "kernels", "update", "Open3D", "share of its time"], rows
    )


def kernel_rate(device: vr.Device, mesh: vr.Mesh, rays: Rays, persistent: bool) -> float:
    shape, inputs = arguments.rays(*rays, 0, np.inf)
    count = int(np.prod(shape))
    cast = functools.partial(_core.mesh_query, mesh._geometry.handle, "cast", count, inputs, persistent)
    seconds = [sum(end - start for _, start, end in launches(device, cast)) for _ in range(5)]
    return 1e-6 * count / float(np.median(seconds))


def casts(device: vr.Device, names: Iterable[str], side: int = 1024) -> None:
    rows = []
    for name in names:
        mesh = vr.Mesh(*geometry(name), device=device)
        peers = [peer(*geometry(name)) for peer in INSTALLED]
        for kind in ("camera", "random"):
            rays = (
                camera_rays(name, mesh.bounds, side)
                if kind == "camera"
                else random_rays(mesh.bounds, side**2)
            )
            check(mesh, peers, rays)
            times = seconds_in_turn(
                [functools.partial(mesh.cast, *rays), *(peer.caster(*rays) for peer in peers)]
            )
            kernels = [kernel_rate(device, mesh, rays, persistent) for persistent in (False, True)]
            ratio = min(times[1:]) / times[0] if peers else ""
            rows.append([name, kind, *kernels, *(1e-6 * side**2 / time for time in times), ratio])
    header = [
        "mesh",
        "rays",
        "plain kernel",
        "persistent kernel",
        "cast",
        *(peer.package for peer in INSTALLED),
    ]
    print_table(f"{side}x{side} rays, Mrays/s", [*header, "speed-up"], rows)


def ray_counts(device: vr.Device, name: str) -> None:
    mesh = vr.Mesh(*geometry(name), device=device)
    peers = [peer(*geometry(name)) for peer in INSTALLED]
    rows = []
    for count in (10**power for power in range(8)):
        rays = random_rays(mesh.bounds, count)
        check(mesh, peers, rays)
        calls = [functools.partial(mesh.cast, *rays), *(peer.caster(*rays) for peer in peers)]
        rows.append([count, *(1e3 * median_seconds(call, budget=0.05) for call in calls)])
    print_table(f"Random rays on {name}, ms", ["rays", "cast", *(peer.package for peer in INSTALLED)], rows)


def other_queries(device: vr.Device, name: str, count: int = 2**17) -> None:
    mesh = vr.Mesh(*geometry(name), device=device)
    points, directions = random_rays(mesh.bounds, count)
    ours: dict[str, Callable[[], Any]] = {
        "occluded": lambda: mesh.occluded(points, directions),
        "cast_all": lambda: np.diff(mesh.cast_all(points, directions).offsets),
        "contains": lambda: mesh.contains(points),
        "closest": lambda: mesh.closest(points).distance,
    }
    theirs: dict[str, Callable[[], Any]] = {}
    if Open3D in INSTALLED:
        peer = Open3D(*geometry(name))
        scene, at, rays = (
            peer.scene,
            peer.tensor(points),
            peer.tensor(np.concatenate([points, directions], 1)),
        )
        theirs = {
            "occluded": lambda: scene.test_occlusions(rays).numpy(),
            "cast_all": lambda: np.diff(scene.list_intersections(rays)["ray_splits"].numpy()),
            "contains": lambda: scene.compute_occupancy(at).numpy(),
            "closest": lambda: scene.compute_distance(at).numpy(),
        }
    rows = []
    for query, call in ours.items():
        if theirs:
            assert np.isclose(call(), theirs[query](), atol=1e-5).mean() > 0.999
        times = seconds_in_turn([call, theirs[query]] if theirs else [call])
        rows.append([query, *(1e-6 * count / time for time in times)])
    print_table(
        f"Random queries on {name}, millions a second", ["query", "voxray", *["Open3D"] * bool(theirs)], rows
    )


def escapes(device: vr.Device, names: Iterable[str]) -> None:
    """Rays from inside closed meshes, aimed at vertices, at edges and at random."""
    rng = np.random.default_rng(0)
    rows = []
    for name in names:
        vertices, faces = geometry(name)
        mesh = vr.Mesh(vertices, faces, device=device)
        points = random_rays(mesh.bounds, 10_000)[0]
        points = points[mesh.contains(points) & (mesh.closest(points).distance > 1e-4 * np.ptp(mesh.bounds))]
        casters = [lambda *rays, mesh=mesh: mesh.cast(*rays).t]
        if Open3D in INSTALLED:
            peer = Open3D(vertices, faces)
            casters.append(lambda *rays, peer=peer: peer.caster(*rays)())
        lost = np.zeros(len(casters), int)
        for _ in range(10):
            origins = rng.choice(points, 10**6)
            directions = twin.aimed_rays(rng, vertices, faces, origins).astype(np.float32)
            lost += [np.isinf(cast(origins, directions)).sum() for cast in casters]
        assert lost[0] == 0
        rows.append([name, *lost])
    print_table("Rays that escape, of 10^7", ["mesh", "voxray", *["Open3D"] * (Open3D in INSTALLED)], rows)


def run(device: vr.Device) -> None:
    names = [*files("bunny.ply", "sponza.ply"), *TORI]
    builds(device, names)
    casts(device, names)
    ray_counts(device, names[0])
    other_queries(device, "torus 1e5")
    escapes(device, [*files("spot.obj", "featuretype.STL"), "torus 1e5"])
