"""Meshes and particles in pictures."""

import numpy as np
import pytest
from both_paths import each_path  # noqa: F401
from reference.volume import Medium, integrate, premultiplied, psnr, shade, unit

import voxray as vr
from voxray import _core

CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T * 2.0 - 1
SQUARES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
CUBE_FACES = SQUARES[:, [0, 1, 2, 0, 2, 3]].reshape(12, 3)
SIZE = 33
PIXEL = 4 / SIZE
ABOVE = vr.Camera((0, 0, 9), (0, 0, 0), (0, 1, 0), height=4)
OBLIQUE = vr.Camera((7, 4, 5), (0, 0, 0))
AFFINE = np.array([[1 / 8, 0, 0, -31 / 16], [0, 1 / 8, 0, -31 / 16], [0, 0, 1 / 8, -31 / 16], [0, 0, 0, 1]])
SUN = {"ambient": 0, "diffuse": 1, "specular": 0, "shadows": True, "softness": 0}


def cube(half=1.0, centre=(0, 0, 0), **look):
    return vr.Mesh(CORNERS * half + centre, CUBE_FACES, **look)


def sheet(z, half=3.0, **look):
    corners = [(-half, -half, z), (half, -half, z), (half, half, z), (-half, half, z)]
    return vr.Mesh(corners, [(0, 1, 2), (0, 2, 3)], **{"color": (1, 1, 1)} | look)


def draw(scene, camera=ABOVE, **options):
    """Premultiplied, and by default unlit."""
    options = {"lighting": None, "size": SIZE, "background": None, "dtype": np.float32} | options
    return premultiplied(vr.render(scene, camera=camera, **options))


def cloud(**options):
    """A smooth volume from -2 to 2, as a layer and as its twin."""
    x, y, z = np.indices((32, 32, 32)) / 5
    data = (0.5 + 0.5 * np.sin(x) * np.cos(y + z / 2)).astype(np.float32)
    color, opacity = [(0, (0, 0.3, 1)), (1, (1, 0.9, 0))], [(0, 0.05), (1, 0.5)]
    layer = vr.Layer(vr.Volume(data, affine=AFFINE, **options), vr.TransferFunction(color, opacity, unit=1))
    return layer, Medium(data, AFFINE, color, opacity)


def over(front, back):
    return front + (1 - front[..., 3:]) * back


def cross_cube(origins, directions):
    a, b = (-1 - origins) / directions, (1 - origins) / directions
    enter, leave = np.minimum(a, b).max(axis=-1), np.maximum(a, b).min(axis=-1)
    return np.where(enter < leave, enter, np.inf), np.where(enter < leave, leave, np.inf)


def cross_spheres(origins, directions, centres, radii):
    """The distance to each sphere, or inf."""
    offsets = centres - origins[..., None, :]
    middle = (offsets * directions[..., None, :]).sum(axis=-1)
    square = radii**2 - (offsets**2).sum(axis=-1) + middle**2
    return np.where((square > 0) & (middle > 0), middle - np.sqrt(np.abs(square)), np.inf)


@pytest.mark.usefixtures("each_path")
@pytest.mark.parametrize("opacity", [0.4, 1])
def test_a_mesh_inside_a_volume_is_composited_at_its_depth(opacity):
    layer, medium = cloud()
    origins, directions = OBLIQUE.rays(SIZE)
    enter, leave = cross_cube(origins, directions)
    wall = np.isfinite(enter)[..., None] * opacity * np.array([1, 0, 0, 1])
    near, far = np.minimum(enter, 99), np.minimum(leave, 99)
    before, within, behind = (
        integrate([medium], origins, directions, 0.02, start=start, stop=stop)
        for start, stop in ((0, near), (near, far), (far, 99))
    )
    expected = over(before, over(wall, over(within, over(wall, behind))))
    mesh = cube(color=(1, 0, 0), opacity=opacity)
    picture = draw([layer, mesh], OBLIQUE, step=0.25)
    assert psnr(picture, expected) > 50
    assert np.array_equal(picture, draw([mesh, layer], OBLIQUE, step=0.25))


def test_a_streamed_volume_takes_translucent_and_opaque_surfaces():
    surfaces = [cube(opacity=0.3), vr.Particles([(0.5, 0.5, 0.5)], radius=0.8)]
    streamed = cloud(memory=64_000)[0]
    assert streamed.volume.streamed
    assert draw([streamed, *surfaces], OBLIQUE) == pytest.approx(
        draw([cloud()[0], *surfaces], OBLIQUE), abs=2e-3
    )


@pytest.mark.usefixtures("each_path")
def test_a_shared_edge_or_vertex_is_blended_once():
    ring = [(3, 0), (3, 3), (0, 3), (-3, 3), (-3, 0), (-3, -3), (0, -3), (3, -3)]
    vertices = [(0, 0, 0), *((x, y, 0.1 * x) for x, y in ring)]
    fan = vr.Mesh(vertices, [(0, 1 + i, 1 + (i + 1) % 8) for i in range(8)], opacity=0.5)
    camera = vr.Camera((0, 0, 8), (0, 0, 0), (0, 1, 0), height=SIZE / 8)  # Rays lie exactly on the edges.
    assert draw(fan, camera)[..., 3] == pytest.approx(0.5, abs=1e-6)


def test_layers_at_one_depth_are_each_blended_in_the_scenes_order():
    red, blue = sheet(0, color=(1, 0, 0), opacity=0.5), sheet(0, color=(0, 0, 1), opacity=0.5)
    assert draw([red, blue]) == pytest.approx(
        np.broadcast_to((0.5, 0, 0.25, 0.75), (SIZE, SIZE, 4)), abs=1e-6
    )


def test_many_translucent_instances_add_up():
    instances = np.tile(np.eye(4), (40, 1, 1))
    instances[:, 2, 3] = np.arange(40) // 2 / 10
    assert draw(sheet(0, opacity=0.05, instances=instances))[..., 3] == pytest.approx(1 - 0.95**40, abs=1e-5)


def test_vertex_colours_and_smooth_normals_follow_the_faces():
    vertices = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, 1), (0, 0, -1)], float)
    faces = [(0, 2, 4), (2, 1, 4), (1, 3, 4), (3, 0, 4), (2, 0, 5), (1, 2, 5), (3, 1, 5), (0, 3, 5)]
    stretch = np.diag([2, -1.5, 1, 1])
    mesh = vr.Mesh(vertices, faces, color=(vertices + 1) / 2, instances=stretch)
    origins, directions = OBLIQUE.rays(SIZE)
    hits = mesh.cast(origins, directions)
    seen = hits.face >= 0
    own = (origins[seen] + hits.t[seen, None] * directions[seen]) / np.diag(stretch)[:3]
    lighting = vr.Lighting((0.3, -1, -0.5))
    for mesh.smooth, normals in ((False, hits.normal[seen]), (True, own / np.diag(stretch)[:3])):
        picture = draw(mesh, OBLIQUE, lighting=lighting)
        assert np.array_equal(picture[..., 3] > 0, seen)
        assert picture[seen, :3] == pytest.approx(
            shade((own + 1) / 2, normals, directions[seen], lighting), abs=1e-3
        )


@pytest.mark.usefixtures("each_path")
def test_particles_are_spheres_that_shadow_each_other():
    random = np.random.default_rng(1)
    centres = random.uniform(-1.5, 1.5, (200, 3)).astype(np.float32)
    radii, colors = random.uniform(0.05, 0.3, 200), random.random((200, 3))
    particles = vr.Particles(centres, radius=radii, color=colors)
    origins, directions = OBLIQUE.rays(48)
    distances = cross_spheres(origins, directions, centres, radii)
    nearest, expected = distances.argmin(axis=-1), distances.min(axis=-1)
    assert vr.depth(particles, camera=OBLIQUE, size=48) == pytest.approx(expected, abs=1e-3)

    seen, to_light = np.isfinite(expected), unit(np.array([-0.2, 0.6, 1]))
    points = origins[seen] + expected[seen, None] * directions[seen]
    normals = unit(points - centres[nearest[seen]])
    is_lit = np.isinf(cross_spheres(points + 1e-6 * normals, to_light, centres, radii)).all(axis=-1)
    assert 0.3 < is_lit.mean() < 0.8
    color = colors[nearest[seen]] * (np.maximum(normals @ to_light, 0) * is_lit)[:, None]
    picture = draw(particles, OBLIQUE, size=48, lighting=vr.Lighting(-to_light, **SUN))
    assert picture[seen, :3] == pytest.approx(color, abs=2e-3)


def test_pictures_follow_changes_to_meshes_and_particles():
    particles, mesh = vr.Particles([(0, 0, 0), (np.nan, 0, 0)], radius=1), cube()

    def top(scene):
        return 9 - vr.depth(scene, camera=ABOVE, size=1)[0, 0]

    assert (top(particles), top(mesh)) == pytest.approx((1, 1))
    particles.move((0, 0, 1))
    mesh.update(CORNERS * 3)
    assert (top(particles), top(mesh)) == pytest.approx((2, 3))
    particles.radius = 2
    assert top(particles) == pytest.approx(3)
    particles.positions = [(0, 0, -1), (5, 0, 0)]
    assert top(particles) == pytest.approx(1)
    particles.walk(1, length=0.5)
    assert particles.bounds[0] == pytest.approx(particles.positions.min(axis=0) - 2)
    for colors in ((0, 1, 0), (1, 0, 1)):
        particles.color, mesh.color = np.tile(colors, (2, 1)), np.tile(colors, (8, 1))
        assert draw(particles, size=1)[0, 0, :3] == pytest.approx(colors)
        assert draw(mesh, size=1)[0, 0, :3] == pytest.approx(colors, abs=1e-6)


def test_depth_and_pick_count_the_opacity_of_everything_in_front():
    instances = np.tile(np.eye(4), (3, 1, 1))
    instances[:, 2, 3] = 3, 5, 4
    sheets, layer = sheet(0, opacity=0.25, instances=instances), cloud()[0]
    balls = vr.Particles([(5, 5, 5), (0, 0, 0)], radius=0.5)
    options = {"camera": ABOVE, "size": SIZE, "pixel": (16, 16)}
    for opacity, height, instance in ((0.25, 5, 1), (0.4, 4, 2), (0.5, 3, 0)):
        hit = vr.pick([balls, sheets, layer], opacity=opacity, **options)
        assert (hit.layer, hit.instance, hit.index) == (sheets, instance, None)
        assert hit.point == pytest.approx((0, 0, height), abs=1e-5)
    hit = vr.pick([balls, sheets, layer], opacity=0.6, **options)
    assert hit.layer is layer and 0.5 < hit.point[2] < 2
    hit = vr.pick([balls, sheets, layer], opacity=0.99, **options)
    assert (hit.layer, hit.face, hit.instance, hit.distance) == (balls, 1, None, pytest.approx(8.5))
    assert vr.pick(sheets, opacity=0.6, **options) is None
    assert vr.pick(sheet(0), **options | {"pixel": (2, 2)}).face == 1


def test_an_isosurface_and_a_mesh_hide_each_other():
    ramp = vr.Volume(-np.indices((32, 32, 32), np.float32)[2], affine=AFFINE)  # Solid below z = 0.
    depths = vr.depth([ramp, cube(0.5), sheet(-1)], camera=ABOVE, size=SIZE, mode="iso", isovalue=-15.5)
    assert (depths[16, 16], depths[2, 2]) == pytest.approx((8.5, 9), abs=1e-3)


def test_clipping_opens_a_mesh_and_caps_a_sphere():
    clip = [((0, 0, 0.5), (0, 0, -1))]
    assert vr.depth(cube(), camera=ABOVE, size=1, clip=clip)[0, 0] == pytest.approx(10)
    ball, lighting = vr.Particles([(0, 0, 0)], radius=1, color=(1, 1, 1)), vr.Lighting((0.6, 0, -0.8), **SUN)
    assert vr.depth(ball, camera=ABOVE, size=1, clip=clip)[0, 0] == pytest.approx(8.5)
    assert draw(ball, clip=clip, lighting=lighting)[13:20, 13:20, 0] == pytest.approx(0.8, abs=1e-4)


def test_antialiasing_gives_an_edge_its_coverage():
    alpha = draw(sheet(0, half=5.25 * PIXEL), antialias=4)[16, :, 3]
    assert alpha[20:23] == pytest.approx((1, 0.75, 0))


def test_surfaces_shadow_surfaces_by_their_opacity():
    lighting = vr.Lighting((0.6, 0, -0.8), **SUN)
    scene = [sheet(0), cube(0.5, (-15, 0, 20), opacity=0.3)]
    assert draw(scene, lighting=lighting)[16, [2, 16, 30], 0] == pytest.approx(
        (0.8, 0.8 * 0.7**2, 0.8), abs=1e-4
    )


def test_a_volume_shadows_a_distant_mesh_by_beers_law():
    affine = AFFINE.copy()
    affine[:3, 3] += -7.5, 0, 10
    haze = vr.Layer(
        vr.Volume(np.ones((32, 32, 32), np.float32), affine=affine),
        vr.TransferFunction((1, 1, 1), 0.2, unit=1),
    )
    camera = vr.Camera((0, 0, 1), (0, 0, 0), (0, 1, 0), height=12)
    light = draw([haze, sheet(0, half=9)], camera, lighting=vr.Lighting((0.6, 0, -0.8), **SUN))[..., 0] / 0.8
    assert light[16, 16] == pytest.approx(0.8**5, abs=0.015)
    assert light[[2, 16, 16], [16, 2, 30]] == pytest.approx(1, abs=1e-4)


def test_surfaces_shadow_a_volume_and_the_shadow_follows_them():
    layer, lighting = cloud()[0], vr.Lighting((0, 0, -1), **SUN)
    roof, ball = sheet(12, half=1, opacity=0.5), vr.Particles([(1.5, 1.5, 15)], radius=0.4)
    pixels = [16, 4, 28], [16, 28, 4], 0
    alone = draw(layer, lighting=lighting)[pixels]

    def light():
        return draw([layer, roof, ball], lighting=lighting)[pixels] / alone

    assert light() == pytest.approx((0.5, 0, 1), abs=0.02)
    roof.opacity, ball.positions = 0.75, [(-1.5, -1.5, 15)]
    assert light() == pytest.approx((0.25, 1, 0), abs=0.02)


def test_a_ball_takes_its_form_factor_from_the_ambient_light():
    lighting = vr.Lighting(ambient=1, diffuse=0, specular=0, occlusion=True)
    camera = vr.Camera((0, 0, 0.1), (0, 0, 0), (0, 1, 0), height=0.01)
    scene = [sheet(0, half=9), vr.Particles([(0, 0, 2)], radius=1)]
    assert draw(scene, camera, lighting=lighting)[..., 0].mean() == pytest.approx(1 - 1 / 2**2, abs=0.01)


def test_a_scene_far_from_the_origin_is_as_sharp():
    far, lighting = np.array([1e9, -2e9, 3e9]), vr.Lighting(shadows=True)
    moved = vr.Camera(np.add(OBLIQUE.eye, far), far)
    expected = draw([cube(), cube((3, 3, 0.1), (0, 0, -1.5))], OBLIQUE, lighting=lighting)
    assert draw(
        [cube(1, far), cube((3, 3, 0.1), np.add(far, (0, 0, -1.5)))], moved, lighting=lighting
    ) == pytest.approx(expected, abs=1e-4)


def test_empty_surfaces_draw_nothing_and_do_not_move_the_camera():
    nothing = [vr.Mesh([], []), vr.Particles(np.empty((0, 3))), vr.Particles([(9, 9, 9)], radius=0)]
    assert not draw(nothing, None).any()
    far = cube(1, (50, 0, 0))
    assert np.array_equal(draw([far, *nothing], None), draw(far, None))


def test_a_volume_alone_launches_nothing_for_surfaces(device):
    layer = cloud()[0]
    draw(layer)
    _core.start_profile(device._index)
    draw(layer)
    assert [name for name, _, _ in _core.stop_profile(device._index)] == ["march"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda mesh: vr.render(mesh, mode="max"), ValueError, "mode='max' takes only volumes.*voxelize"),
        (lambda mesh: vr.slice(mesh), ValueError, "slice takes only volumes"),
        (
            lambda mesh: vr.march(mesh, None, vr.RayState((0, 0, 0), (1, 0, 0))),
            ValueError,
            "march takes only",
        ),
        (lambda mesh: vr.project(mesh, "sum"), TypeError, "volume must be an array or a Volume, got Mesh"),
        (lambda mesh: vr.Layer(mesh), TypeError, "got Mesh"),
        (lambda mesh: vr.render(mesh, "mri"), ValueError, "one bare volume, but it has 0"),
        (lambda _: vr.render(vr.Particles([(1e38, 0, 0)])), ValueError, "particle 0 reaches beyond"),
    ],
)
def test_what_cannot_draw_a_surface_says_so(call, kind, message):
    with pytest.raises(kind, match=message):
        call(cube())
