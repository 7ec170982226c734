"""Public calls on awkward arrays and hostile arguments: the right answer or a clear exception."""

import os

import hostile
import numpy as np
import pytest
import tour
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import voxray as vr

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")

BOX = np.array([(-2.0, -2, -2), (2, 2, 2)])
LENS = {"eye": (45.0, 38.0, 30.0), "target": (10.0, 9.0, 8.5), "up": (0.0, 0.0, 1.0), "fov": 25.0}
SCENE = {"data": tour.BYTES, "affine": np.eye(4), "lens": LENS, "size": (11, 7)}
CLIP = np.array([[(5.0, 5, 5), (1, 1, 0)]])
MESH = {"vertices": tour.CORNERS, "faces": tour.FACES}
RAYS = {"origins": tour.POINTS, "directions": -tour.POINTS}


def seen(function, *fixed):
    def look(data, affine, lens, **options):
        return function(vr.Volume(data, affine=affine), *fixed, camera=vr.Camera(**lens), **options)

    return look


def transfer_and_light(color, opacity, unit, light):
    tf = vr.TransferFunction(color, opacity, unit=unit)
    return vr.render(tour.BYTES, tf, lighting=vr.Lighting(**light), **tour.PICTURE)


def solids(mesh, cloud):
    return vr.render([tour.BYTES, vr.Mesh(**mesh), vr.Particles(**cloud)], tour.TF, **tour.PICTURE)


def marched(origins, directions, **options):
    state = vr.RayState(origins, directions)
    vr.march(tour.BYTES, tour.TF, state, **options)
    return state.color


def mesh_queries(vertices, faces, origins, directions, **limits):
    mesh = vr.Mesh(vertices, faces)
    first, blocked = mesh.cast(origins, directions, **limits), mesh.occluded(origins, directions, **limits)
    np.testing.assert_array_equal(first.face >= 0, blocked)
    np.testing.assert_array_equal(
        np.diff(mesh.cast_all(origins, directions, **limits).offsets) > 0, blocked.ravel()
    )
    return first.t


def mesh_points(points, **mesh):
    return vr.Mesh(**mesh).closest(points).distance * np.where(vr.Mesh(**mesh).contains(points), -1, 1)


def particles(positions, seed, steps, count, length, shape, bounds):
    cloud = vr.Particles(positions, seed=seed)
    cloud.move(steps)
    cloud.walk(count, length=length)
    return np.asarray(cloud.density(shape, bounds))


def cameras(K, pose, size, points):
    return vr.Camera.from_intrinsics(K, pose, size).to_pixels(points, size)


CASES = {
    "render": (
        seen(vr.render, tour.TF),
        SCENE | {"step": 0.5, "clip": CLIP, "background": (0.1, 0.2, 0.3), "dtype": np.float32},
    ),
    "transfer": (
        transfer_and_light,
        {
            "color": ((0.0, (1.0, 0.5, 0.2)), (255.0, (0.2, 0.6, 1.0))),
            "opacity": ((20.0, 0.0), (200.0, 0.5)),
            "unit": 1.0,
            "light": {
                "direction": (1.0, 0.5, -1.0),
                "ambient": 0.2,
                "shininess": 9.0,
                "softness": 0.2,
                "shadows": True,
            },
        },
    ),
    "solids": (solids, {"mesh": MESH | {"opacity": 0.6}, "cloud": {"positions": tour.POINTS, "radius": 1.0}}),
    "iso": (seen(vr.render), SCENE | {"mode": "iso", "isovalue": 90.5, "dtype": np.float32}),
    "project": (seen(vr.project, "max"), SCENE | {"clip": CLIP}),
    "radiograph": (seen(vr.radiograph), SCENE | {"mu_water": 0.02}),
    "depth": (seen(vr.depth, tour.TF), SCENE | {"opacity": 0.5}),
    "pick": (
        seen(lambda *a, **k: getattr(vr.pick(*a, **k), "point", 0), tour.TF),
        SCENE | {"pixel": (5.0, 3.0)},
    ),
    "slice": (vr.slice, {"scene": tour.BYTES, "plane": CLIP[0], "size": (9, 5)}),
    "march": (
        marched,
        {"origins": tour.POINTS * 20, "directions": 9 - tour.POINTS * 20, "max_steps": 9, "step": 0.5},
    ),
    "volume": (
        lambda **options: np.asarray(vr.Volume(**options)),
        {"data": tour.BALL, "spacing": (1.0, 2.0, 3.0), "memory": 10**6, "rescale": (2.0, 1.0)},
    ),
    "labels": (
        lambda **options: vr.Labels(**options).bounds,
        {"data": tour.BYTES // 100, "opacity": {1: 0.5}},
    ),
    "auto": (lambda data: np.array(vr.TransferFunction.auto(data).opacity), {"data": tour.BALL}),
    "orbit": (
        lambda **options: vr.Camera.orbit(**options).rays((3, 2))[1],
        {"scene": tour.BYTES, "azimuth": 30.0, "elevation": 20.0, "zoom": 1.0},
    ),
    "pinhole": (
        cameras,
        {"K": np.diag([9.0, 9, 1]), "pose": np.eye(4), "size": (8, 6), "points": tour.POINTS},
    ),
    "mesh rays": (mesh_queries, MESH | RAYS | {"tmin": 0.0, "tmax": 9.0}),
    "mesh points": (mesh_points, MESH | {"instances": tour.PLACES, "points": tour.POINTS}),
    "voxelize": (
        lambda shape, bounds, **mesh: np.asarray(
            vr.Mesh(**mesh).voxelize(shape, bounds, signed_distance=True)
        ),
        MESH | {"shape": (3, 4, 5), "bounds": BOX},
    ),
    "waterfall": (
        vr.waterfall,
        {"source": tour.BALL[4:9], "spread": np.full((3, 3), 0.1), "transmit": tour.BALL[5:10], "axis": 0},
    ),
    "flood": (vr.flood, {"source": tour.BALL, "spread": "value - 0.01", "passable": tour.BYTES, "axis": 0}),
    "move": (vr.move_spherical, {"positions": tour.POINTS, "steps": tour.POINTS}),
    "to_spherical": (vr.to_spherical, {"vectors": tour.POINTS}),
    "particles": (
        particles,
        {
            "positions": tour.POINTS,
            "seed": 1,
            "steps": tour.POINTS,
            "count": 2,
            "length": 0.1,
            "shape": (2, 3, 4),
            "bounds": BOX,
        },
    ),
    "vertices": (
        vr.transform_vertices,
        {
            "vertices": tour.POINTS,
            "model": tour.PLACES,
            "view": np.eye(4),
            "viewport": (0.0, 0.0, 8.0, 6.0),
            "indices": tour.FACES,
        },
    ),
    "buffer": (lambda **options: np.asarray(vr.Buffer(**options)), {"array": tour.POINTS, "ctype": "float3"}),
    "pack": (lambda array: vr.unpack3(vr.pack3(array)), {"array": tour.POINTS}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_hostile_argument_gives_a_sound_result_or_a_clear_exception(name):
    hostile.try_each_argument(name, *CASES[name], 8)


def laid_out(array, draw):
    """The same values, with other strides, alignment and byte order, and read-only."""
    order = draw(st.permutations(range(array.ndim)))
    steps = tuple(slice(None, None, draw(st.sampled_from([1, -1, 2, -3]))) for _ in order)
    shape = [array.shape[axis] * abs(steps[axis].step) for axis in order]
    dtype = array.dtype.newbyteorder(draw(st.sampled_from("<>")))
    memory = np.zeros(np.prod(shape, dtype=int) * dtype.itemsize + 1, np.uint8)
    view = np.ndarray(shape, dtype, memory, draw(st.integers(0, 1))).transpose(np.argsort(order))[steps]
    view[...] = array
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("name", CASES)
@hostile.settings(6)
@given(data=st.data())
def test_the_layout_of_an_array_does_not_change_the_answer(name, data):
    function, awkward = CASES[name]
    expected = function(**awkward)
    for path, value in hostile.places(awkward):
        if isinstance(value, np.ndarray):
            awkward = hostile.replaced(awkward, path, laid_out(value, data.draw))
    # A volume's axes are held in the order of its strides, which changes the rounding of positions.
    np.testing.assert_allclose(function(**awkward), expected, rtol=1e-4, atol=1 if name == "slice" else 2e-3)


@hostile.settings(60)
@given(
    values=arrays.arrays(
        st.sampled_from(["?", "u1", "i1", "i2", "u2", "i4", "i8", "f2", "f4", "f8"]),
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=9),
    ),
    data=st.data(),
)
def test_the_maximum_of_any_volume_is_numpys(values, data):
    if values.dtype in (np.float32, np.float64):  # Within the limit on one volume's range of magnitudes.
        sizes = np.abs(values)
        values = np.where(
            np.isfinite(values) & (sizes > 0), np.copysign(sizes.clip(1e-15, 1e15), values), values
        )
    depth, height, width = values.shape
    middle = ((width - 1) / 2, (height - 1) / 2)
    camera = vr.Camera((*middle, depth + 1), (*middle, 0), up=(0, 1, 0), height=height)
    projected = vr.project(
        laid_out(values, data.draw), "max", camera=camera, size=(width, height), interpolation="nearest"
    )
    finite = np.where(np.isfinite(values), values.astype(np.float64), np.nan)
    scale = np.abs(np.nan_to_num(finite)).max()
    np.testing.assert_allclose(projected[::-1], np.fmax.reduce(finite), rtol=1e-6, atol=1e-6 * scale + 1e-37)
