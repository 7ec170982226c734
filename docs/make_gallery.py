"""Makes docs/gallery.md and its pictures: `python docs/make_gallery.py DATA [NAME ...]`.

DATA is a folder with the files that the page credits, under volumes/ and meshes/. Names choose pictures.
"""

import dataclasses
import inspect
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from skimage import measure

import voxray as vr

DOCS = Path(__file__).parent
SIZE = (800, 640)
CREDITS = """\
| file | source | licence |
| --- | --- | --- |
| T1.nii.gz | C-STAR and Chris Rorden, [VolumeRenderingData](https://github.com/neurolabusc/VolumeRenderingData) | MIT |
| AllenAtlas.nii.gz | Allen Human Reference Atlas (Ding et al. 2016), from [niivue-demo-images](https://github.com/niivue/niivue-demo-images) | CC BY 4.0 |
| ct_cropped.nii.gz, example_ct_sm.nii.gz, example_seg.nii.gz | [TotalSegmentator](https://github.com/wasserth/TotalSegmentator) | Apache-2.0 |
| xyzc_16bit__dna_conf_wf.tif | [NEUBIAS training resources](https://github.com/NEUBIAS/training-resources) | CC BY 4.0 |
| spot.obj | Keenan Crane | public domain |
"""  # noqa: E501


def studio(camera: vr.Camera, ambient: float = 0.5, diffuse: float = 0.7) -> dict[str, Any]:
    """Options for `render`, with the light over the camera's left shoulder."""
    right, up, back = camera.view_matrix[:3, :3]
    direction = 0.55 * right - 0.6 * up - 0.8 * back
    lighting = vr.Lighting(direction, ambient=ambient, diffuse=diffuse, shadows=True, occlusion=True)
    return {"camera": camera, "lighting": lighting, "size": SIZE, "antialias": 2}


def shadows(data: Path) -> list[np.ndarray]:
    """Shadows

    An MRI of the brain without shadows, and with shadows and ambient occlusion."""
    brain = vr.load(data / "volumes/T1.nii.gz")
    view = studio(vr.Camera.orbit(brain, 10, 25, zoom=2.05), 0.42, 0.85)
    plain = dataclasses.replace(view["lighting"], shadows=False, occlusion=False)
    return [vr.render(brain, **view | {"lighting": plain}), vr.render(brain, **view)]


def ct(data: Path) -> list[np.ndarray]:
    """CT

    A chest CT with the preset `"ct-angio"`, and its `radiograph` from the same camera."""
    scan = vr.load(data / "volumes/ct_cropped.nii.gz")
    camera = vr.Camera.orbit(scan, 90, 5, zoom=1.15)
    shadow = vr.radiograph(scan, camera=camera, size=SIZE)
    gray = (255 * np.clip(shadow / np.percentile(shadow, 99.9), 0, 1) ** 2).astype(np.uint8)
    return [vr.render(scan, "ct-angio", **studio(camera, 0.6, 0.8)), np.dstack([gray] * 4)]


def atlas(data: Path) -> list[np.ndarray]:
    """Labels

    The structures of a brain atlas in their default colours, whole and cut by a plane."""
    labels = vr.Labels(vr.load(data / "volumes/AllenAtlas.nii.gz"), opacity=1)
    view = studio(vr.Camera.orbit(labels, 20, 20, zoom=1.55), 0.45, 0.58) | {"background": "white"}
    cut = (labels.bounds.mean(axis=0) + np.array([9, 0, 0]), (-1, 0, 0))
    return [vr.render(labels, **view), vr.render(labels, clip=[cut], **view)]


def slices(data: Path) -> list[np.ndarray]:
    """Slices

    An abdominal CT with its segmentation, filled and outlined."""
    scan = vr.load(data / "volumes/example_ct_sm.nii.gz")
    organs = vr.load_labels(data / "volumes/example_seg.nii.gz")
    window = vr.TransferFunction("gray", range=(-160, 240))
    return [
        vr.annotate(vr.slice([scan, organs], window, size=SIZE, outline=outline), axes="RAS")
        for outline in (False, True)
    ]


def microscopy(data: Path) -> list[np.ndarray]:
    """Fluorescence channels

    A nucleus in two channels as a maximum projection, and the synthetic `datasets.cells` mixed in depth."""
    channels = vr.load_channels(data / "volumes/xyzc_16bit__dna_conf_wf.tif")
    above = vr.Camera.orbit(channels, -90, 90, zoom=2.6, orthographic=True)
    cells = vr.datasets.cells(192)
    camera = vr.Camera.orbit(cells, 20, 40, zoom=1.45)
    return [
        vr.annotate(vr.render(channels, mode="max", camera=above, size=SIZE), axes=False),
        vr.render(cells, camera=camera, size=SIZE, blend="add", lighting=None),
    ]


def surfaces(data: Path) -> list[np.ndarray]:
    """Meshes and particles

    Instances of a smooth mesh with vertex colours, and spheres inside a translucent one."""
    spot = vr.load_mesh(data / "meshes/spot.obj")
    points = spot.vertices[:, [2, 0, 1]] * (-1, -1, 1)
    height = (points[:, 2:] - points[:, 2].min()) / np.ptp(points[:, 2])
    corners = [(x, y, points[:, 2].min()) for x in (-30, 30) for y in (-30, 30)]
    floor = vr.Mesh(corners, [(0, 1, 3), (0, 3, 2)], color=(0.9, 0.9, 0.9))
    places = np.tile(np.eye(4), (6, 1, 1))
    places[:, :2, 3] = np.indices((2, 3)).reshape(2, 6).T * (2.2, 1.4)
    colors = (1 - height) * (0.8, 0.15, 0.1) + height * (0.9, 0.8, 0.45)
    herd = vr.Mesh(points, spot.faces, instances=places, color=colors, smooth=True)

    glass = vr.Mesh(points, spot.faces, color=(0.5, 0.7, 1), opacity=0.15, smooth=True)
    cloud = np.random.default_rng(0).uniform(*glass.bounds, (5000, 3))
    cloud = cloud[glass.contains(cloud) & (glass.closest(cloud).distance > 0.04)]
    share = (cloud[:, 2:] - cloud[:, 2].min()) / np.ptp(cloud[:, 2])
    beads = vr.Particles(cloud, radius=0.035, color=(1 - share) * (0, 0.4, 1) + share * (0.5, 1, 0.8))
    return [
        vr.render([herd, floor], **studio(vr.Camera.orbit(herd, 50, 28, zoom=1.3))),
        vr.render([glass, beads, floor], **studio(vr.Camera.orbit(glass, 55, 28, zoom=1.25))),
    ]


def mixed(data: Path) -> list[np.ndarray]:
    """Volumes and surfaces together

    A made-up grid of electrodes, laid on the cortex with `depth`, and a 4f orbital of hydrogen inside a
    translucent level surface."""
    brain = vr.load(data / "volumes/T1.nii.gz")
    middle = brain.bounds.mean(axis=0) + np.array([0, 0, 12])
    side = vr.Camera(middle + np.array([200, 0, 50]), middle, height=54)
    origins, directions = side.rays((8, 6))
    distances = vr.depth(brain, camera=side, size=(8, 6))[..., None]
    contacts = origins + (distances - 2) * directions
    electrodes = vr.Particles(contacts.reshape(-1, 3), radius=2.2, color="deepskyblue")

    z, y, x = np.ix_(*[np.linspace(-32, 32, 160)] * 3)  # In Bohr radii.
    radius = np.sqrt(x**2 + y**2 + z**2)
    field = z * (5 * z**2 - 3 * radius**2) * np.exp(-radius / 4)
    field /= field.max()
    points, faces, *_ = measure.marching_cubes(np.abs(field), 0.26)
    level = vr.Mesh(points[:, ::-1], faces, color="white", opacity=0.12, smooth=True)
    signs = vr.TransferFunction(
        [(-0.1, (0.1, 0.45, 1)), (0.1, (1, 0.5, 0.1))], [(-0.45, 0.5), (-0.36, 0), (0.36, 0), (0.45, 0.5)]
    )
    return [
        vr.render([brain, electrodes], **studio(vr.Camera.orbit(brain, 20, 25, zoom=2.05), 0.42, 0.85)),
        vr.render([field, level], signs, **studio(vr.Camera.orbit(field, zoom=1.85))),
    ]


PICTURES = (shadows, ct, atlas, slices, microscopy, surfaces, mixed)


def section(picture: Callable[[Path], list[np.ndarray]]) -> str:
    title, caption = (inspect.getdoc(picture) or "").split("\n\n")
    caption = textwrap.fill(caption, 110)
    return f"## {title}\n\n![{title}](gallery/{picture.__name__}.jpg)\n\n{caption}\n"


def main(data: str, *names: str) -> None:
    (DOCS / "gallery").mkdir(exist_ok=True)
    for picture in PICTURES:
        if picture.__name__ in names or not names:
            pixels = np.hstack(picture(Path(data)))[..., :3]
            path = DOCS / "gallery" / f"{picture.__name__}.jpg"
            PIL.Image.fromarray(pixels).save(path, quality=88, subsampling=0, optimize=True)
    opening = (
        "# Gallery\n\n[make_gallery.py](make_gallery.py) makes this page, with a short function\n"
        "for each pair of pictures.\n"
    )
    parts = [opening, *map(section, PICTURES), f"## Data\n\n{CREDITS}"]
    (DOCS / "gallery.md").write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
