"""float64 twins of the spherical moves, the random walk and the vertex pipeline."""

import numpy as np


def from_spherical(steps):
    phi, theta, r = np.moveaxis(np.asarray(steps, np.float64), -1, 0)
    return r[..., None] * np.stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)], -1
    )


def threefry(a, b, key):
    """Threefry-2x32-20 of uint32 arrays under a 64-bit key."""
    keys = [key & 0xFFFFFFFF, key >> 32 & 0xFFFFFFFF]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    a, b = a + np.uint32(keys[0]), b + np.uint32(keys[1])
    for turn in range(20):
        bits = (13, 15, 26, 6, 17, 29, 16, 24)[turn % 8]
        a = a + b
        b = (b << bits | b >> (32 - bits)) ^ a
        if turn % 4 == 3:
            block = turn // 4 + 1
            a, b = a + np.uint32(keys[block % 3]), b + np.uint32(keys[(block + 1) % 3]) + np.uint32(block)
    return a, b


def walk(count, key, steps):
    """The displacements of `count` particles by the unit steps with these numbers."""
    total = np.zeros((count, 3))
    for step in steps:
        counters = np.arange(count, dtype=np.uint32), np.full(count, step % 2**32, np.uint32)
        a, b = (words.view(np.int32) for words in threefry(*counters, key + (step >> 32)))
        total += from_spherical(
            np.stack([b * np.pi / 2**31, np.arccos((a >> 7 | 1) / 2**24), np.ones(count)], -1)
        )
    return total


def transform_vertices(vertices, model=None, view=None, projection=None, viewport=None):
    """`model` may have one matrix for each vertex."""
    points = np.asarray(vertices, np.float64)
    if points.shape[-1] == 3:
        points = np.concatenate([points, np.ones_like(points[..., :1])], -1)
    for matrix in (model, view, projection):
        if matrix is not None:
            points = (np.asarray(matrix, np.float64) @ points[..., None])[..., 0]
    w = points[..., 3:]
    divided = points[..., :3] / np.where(w > 0, w, np.nan)
    if viewport is not None:
        x, y, width, height = viewport
        divided = (divided + 1) / 2 * (width, height, 1) + (x, y, 0)
    return np.concatenate([divided, w], -1)


def perspective(fov, aspect, near, far):
    focal = 1 / np.tan(np.radians(fov) / 2)
    depth = [0, 0, (far + near) / (near - far), 2 * far * near / (near - far)]
    return np.array([[focal / aspect, 0, 0, 0], [0, focal, 0, 0], depth, [0, 0, -1, 0]])


def translation(*offset):
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return matrix
