"""Brute-force float64 twins of the mesh queries, and meshes to try them on."""

import numpy as np


def corners(vertices, faces, instances=None):
    """(T, 3, 3) in the world; triangle `instance * len(faces) + face`."""
    triangles = np.asarray(vertices, float)[faces]
    if instances is None:
        return triangles
    return np.concatenate([triangles @ m[:3, :3].T + m[:3, 3] for m in instances])


def crossings(triangles, origins, directions):
    """t, u and v of each ray on each triangle's plane, and the least barycentric weight: (R, T) each."""
    a, ab, ac = triangles[:, 0], triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    normal = np.cross(ab, ac)
    moment = np.cross(origins, directions)
    facing = -directions @ normal.T
    t = (origins @ normal.T - (a * normal).sum(1)) / facing
    u = (moment @ ac.T - directions @ np.cross(ac, a).T) / facing
    v = -(moment @ ab.T - directions @ np.cross(ab, a).T) / facing
    return t, u, v, np.minimum(np.minimum(u, v), 1 - u - v)


def distances(triangles, points):
    """From each point to each triangle: (P, T)."""
    offsets = points[:, None, None] - triangles
    edges = np.roll(triangles, -1, axis=1) - triangles
    along = np.clip((offsets * edges).sum(-1) / (edges * edges).sum(-1), 0, 1)
    to_edges = np.linalg.norm(offsets - along[..., None] * edges, axis=-1).min(-1)
    normal = np.cross(edges[:, 0], edges[:, 1])
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    over_face = ((np.cross(normal[:, None], edges) * offsets).sum(-1) >= 0).all(-1)
    return np.where(over_face, abs((offsets[:, :, 0] * normal).sum(-1)), to_edges)


def winding_numbers(triangles, points):
    """The solid angle of the surface around each point, in whole turns."""
    a, b, c = np.moveaxis(triangles - points[:, None, None], 2, 0)
    la, lb, lc = (np.linalg.norm(side, axis=-1) for side in (a, b, c))
    below = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
    return np.arctan2((a * np.cross(b, c)).sum(-1), below).sum(-1) / (2 * np.pi)


def box():
    """From -1 to 1, wound outwards."""
    vertices = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], float)
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    return vertices, np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])


def torus(around, across, ripple=0.0):
    """Closed, with radii 1 and 0.4 and `2 * around * across` faces."""
    i, j = np.indices((around, across))
    phi, theta = 2 * np.pi * i / around, 2 * np.pi * j / across
    tube = 0.4 + ripple * np.sin(9 * phi) * np.cos(7 * theta)
    radius = 1 + tube * np.cos(theta)
    vertices = np.stack([radius * np.cos(phi), radius * np.sin(phi), tube * np.sin(theta)], -1)
    a = i * across + j
    b, d = np.roll(a, -1, 0), np.roll(a, -1, 1)
    return vertices.reshape(-1, 3), np.stack([a, b, np.roll(b, -1, 1), a, np.roll(b, -1, 1), d], -1).reshape(
        -1, 3
    )


def soup(rng, count):
    """Loose triangles of very different sizes."""
    sizes = 10 ** rng.uniform(-1.5, 0, (count, 1, 1))
    triangles = rng.uniform(-1, 1, (count, 1, 3)) + sizes * rng.uniform(-1, 1, (count, 3, 3))
    return triangles.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3)


def placements(rng, count):
    """Matrices that turn, stretch, mirror and move."""
    matrices = np.tile(np.eye(4), (count, 1, 1))
    matrices[:, :3, :3] = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0] * rng.uniform(
        0.2, 0.8, (count, 1, 3)
    )
    matrices[::2, :3, 0] *= -1
    matrices[:, :3, 3] = rng.uniform(-1, 1, (count, 3))
    return matrices


def aimed_rays(rng, vertices, faces, origins):
    """Directions from `origins`: a third each at vertices, at points of edges and at random."""
    count = len(origins)
    face, corner = rng.integers(len(faces), size=count), rng.integers(3, size=count)
    a, b = vertices[faces[face, corner]], vertices[faces[face, (corner + 1) % 3]]
    along = rng.random((count, 1))
    along[::3] = 0
    directions = a + along * (b - a) - origins
    directions[2::3] = rng.normal(size=directions[2::3].shape)
    return directions
