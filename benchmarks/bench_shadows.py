"""What shadows cost beside a lit frame, and frames with meshes and particles."""

import functools
import itertools

import numpy as np

import voxray as vr

from .bench_frame import frame_size, milliseconds
from .scenes import Scene, scenes
from .timing import DATA, median_seconds, print_table

MOST_SHADOW_COST = 1.3
DIRECTION = (-0.65, 0.25, -0.72)
LIT = vr.Lighting(DIRECTION)
SHADOWS = vr.Lighting(DIRECTION, shadows=True)
OCCLUSION = vr.Lighting(DIRECTION, shadows=True, occlusion=True)


def time_volume(scene: Scene, size: int) -> list:
    volume, tf, changes = scene.volume(), scene.tf, itertools.count(1)

    def draw(camera, lighting, tf=tf):
        return vr.render(volume, tf, camera=camera, size=size, lighting=lighting)

    def move_light():
        draw(scene.camera(0), vr.Lighting((-0.65, 0.25 + 1e-3 * next(changes), -0.72), shadows=True))

    def change_tf(lighting):
        draw(scene.camera(0), lighting, tf.replace(unit=1 + 1e-3 * next(changes)))

    brightness = [draw(scene.camera(0), light)[..., :3].mean() for light in (LIT, SHADOWS, OCCLUSION)]
    assert brightness[0] > brightness[1] >= brightness[2] > 0.2 * brightness[0], f"{scene.name}: {brightness}"
    lit, shadows, both = milliseconds(
        scene, [functools.partial(draw, lighting=light) for light in (LIT, SHADOWS, OCCLUSION)]
    )
    rebuilds = (move_light, lambda: change_tf(SHADOWS), lambda: change_tf(OCCLUSION))
    return [scene.name, lit, shadows, shadows / lit, both / lit] + [
        1e3 * median_seconds(call, budget=0.1, least=1) for call in rebuilds
    ]


def time_surface(name: str, surface: object, size: int) -> list:
    camera = vr.Camera.orbit(surface, zoom=1.3)
    draw = functools.partial(vr.render, surface, camera=camera, size=size)
    assert (draw(background=None)[..., 3] > 0).mean() > 0.05, f"{name} is not in the picture"
    return [name] + [
        1e3 * median_seconds(functools.partial(draw, lighting=light), budget=0.1, least=1)
        for light in (LIT, SHADOWS, OCCLUSION)
    ]


def run(device: vr.Device) -> None:
    size = frame_size(device)
    rows = [time_volume(scene, size) for scene in scenes("brain_solid", "brain_fog", "waves", "ct_steep")]
    header = [
        "scene",
        "lit",
        "shadows",
        "ratio",
        "with occlusion",
        "new light",
        "new tf",
        "new tf, occlusion",
    ]
    print_table(f"A frame of {size}x{size}, ms; the ratios are to a lit frame", header, rows)

    cloud = np.random.default_rng(0).normal(size=(1_000_000, 3))
    surfaces = {"1,000,000 spheres": vr.Particles(cloud, radius=0.01)}
    if (bunny := DATA / "meshes/bunny.ply").exists():
        surfaces["bunny, smooth"] = vr.load_mesh(bunny, smooth=True)
        surfaces["bunny, translucent"] = vr.load_mesh(bunny, smooth=True, opacity=0.4)
    print_table(
        f"Surfaces at {size}x{size}, ms",
        ["scene", "lit", "shadows", "with occlusion"],
        [time_surface(name, surface, size) for name, surface in surfaces.items()],
    )
    slow = [row[0] for row in rows if row[3] > MOST_SHADOW_COST]
    assert not slow, f"cached shadows cost over {MOST_SHADOW_COST}x a lit frame: {', '.join(slow)}"
