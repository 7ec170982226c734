"""Small, repeatable calls that between them launch every kernel and reach every entry point of the core.

Each makes its own objects and returns a list of arrays. The tests of faults, fuzzing, threads, leaks and
races all walk this list, so a new feature needs only one more call here.
"""

import pickle

import numpy as np

import voxray as vr

CALLS = {}

z, y, x = np.ogrid[-1:1:18j, -1:1:19j, -1:1:21j]
BALL = np.clip(1 - np.sqrt(x * x + y * y + z * z) * 1.2, 0, 1).astype(np.float32)
BYTES = (BALL * 255).astype(np.uint8)
TF = vr.TransferFunction([(0, (1, 0.5, 0.2)), (255, (0.2, 0.6, 1))], [(20, 0), (200, 0.5)])
VIEW = {"camera": vr.Camera((45, 38, 30), (10, 9, 8.5), fov=25), "size": (11, 7)}
PICTURE = VIEW | {"dtype": np.float32}

CORNERS = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)], float)
FACES = np.array([(0, 2, 4), (2, 1, 4), (1, 3, 4), (3, 0, 4), (2, 0, 5), (1, 2, 5), (3, 1, 5), (0, 3, 5)])
POINTS = np.random.default_rng(0).normal(0, 0.7, (37, 3)).astype(np.float32)
PLACES = np.tile(np.eye(4), (3, 1, 1))
PLACES[:, 0, 3] = (0, 1.5, -3)

SOURCE = """
__kernel void drift(__global float3 *places, __global const float3 *speeds, float dt)
{
    places[get_global_id(0)] += dt * speeds[get_global_id(0)];
}
__kernel void twice(__global float *values) { values[get_global_id(0)] *= 2; }
"""


def call(function):
    CALLS[function.__name__] = function
    return function


@call
def render():
    return [vr.render(BYTES, TF, **PICTURE)]


@call
def render_streamed():
    volume = vr.Volume(np.tile(BYTES, (2, 1, 2)), memory=20_000)
    assert volume.streamed
    return [vr.render(volume, TF, **PICTURE), np.array(volume.value_range)]


@call
def render_layers():
    labels = vr.Labels(BYTES.astype(int) // 100)
    return [vr.render([vr.Layer(BALL), labels], antialias=2, **PICTURE), np.asarray(labels)]


@call
def render_surface():
    return [vr.render(BYTES, mode="iso", isovalue=90.5, **PICTURE)]


@call
def render_shadows():
    lighting = vr.Lighting((1, 0.5, -1), shadows=True, occlusion=True)
    return [vr.render([BYTES, vr.Mesh(CORNERS * 3 + (8, 9, 15), FACES)], TF, lighting=lighting, **PICTURE)]


@call
def render_solids():
    mesh = vr.Mesh(CORNERS * 6 + (14, 12, 9), FACES, opacity=0.6)
    cloud = vr.Particles(POINTS * 5 + 10, radius=1)
    return [vr.render([BYTES, mesh, cloud], TF, **PICTURE)]


@call
def project():
    volume = vr.Volume(BYTES)
    pictures = [vr.render(volume, mode="max", antialias=samples, **PICTURE) for samples in (1, 2)]
    return [vr.project(volume, "max", **VIEW), *pictures, np.asarray(volume)]


@call
def depth():
    return [vr.depth(BYTES, TF, **VIEW)]


@call
def march():
    rays, volume = vr.RayState.from_camera(**VIEW), vr.Volume(BYTES)
    vr.march(volume, TF, rays, max_steps=3)
    rays = pickle.loads(pickle.dumps(rays))
    vr.march(volume, TF, rays)
    own = vr.RayState((45, 38, 30), POINTS - (35, 29, 21))
    vr.march(volume, TF, own)
    return [rays.color, rays.image(dtype=np.float32), own.position, VIEW["camera"].to_pixels(POINTS, 9)]


@call
def mesh_rays():
    mesh = vr.Mesh(CORNERS, FACES)
    rays = (POINTS, (0.3, 0.2, 1))
    return [mesh.cast(*rays).t, mesh.occluded(*rays), mesh.cast_all(*rays).t]


@call
def mesh_points():
    mesh = vr.Mesh(CORNERS, FACES, instances=PLACES)
    mesh.update(CORNERS * 1.1)
    return [mesh.contains(POINTS), mesh.closest(POINTS).distance]


@call
def mesh_of_many_faces():
    corners = np.random.default_rng(1).normal(0, 0.1, (700, 3, 3)) + np.resize(POINTS, (700, 1, 3))
    mesh = vr.Mesh(corners.reshape(-1, 3), np.arange(2100).reshape(-1, 3))
    return [mesh.cast(*vr.Camera((4, 3, 2), (0, 0, 0)).rays((16, 8))).t]


@call
def mesh_voxels():
    mesh = vr.Mesh(CORNERS, FACES)
    return [np.asarray(mesh.voxelize((4, 6, 8), signed_distance=signed)) for signed in (False, True)]


@call
def waterfall():
    return [vr.waterfall(BALL[4:9], np.full((3, 3), 0.1), axis=axis) for axis in (0, 2)]


@call
def flood():
    return [vr.flood(BALL, "value - 0.01", passable=BYTES != 60)]


@call
def spherical():
    return [vr.move_spherical(POINTS, POINTS[::-1]), vr.to_spherical(POINTS)]


@call
def particles():
    cloud = vr.Particles(POINTS, seed=1)
    cloud.move(POINTS)
    cloud.walk(3, length=0.1)
    return [cloud.positions, np.asarray(cloud.density(3, [(-2, -2, -2), (2, 2, 2)]))]


@call
def vertices():
    picked = vr.transform_vertices(POINTS, PLACES, indices=FACES)
    return [vr.transform_vertices(POINTS, PLACES[1]), picked]


@call
def own_kernel():
    program, places, values = vr.Program(SOURCE), POINTS.copy(), POINTS.ravel().copy()
    speeds = vr.Buffer(POINTS, "float3")
    speeds.update(POINTS[::-1])
    program.drift(places, speeds, 0.5)
    for _ in range(2):  # The second launch takes the short cut.
        program.twice(values)
    return [places, values, np.asarray(speeds), vr.pack3(POINTS)]


def assert_same(results, expected, tolerance=0):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance)
