"""The volume rendering integral in float64: many equal steps, each classified at its middle."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

STEPS_AT_ONCE = 256


@dataclass
class Medium:
    """`color` and `opacity` are lists of points, as a transfer function takes them."""

    data: np.ndarray
    affine: np.ndarray
    color: list
    opacity: list
    unit: float = 1.0
    order: int = 1
    log: bool = False
    gradient_opacity: list | None = None

    def to_index(self, points):
        return (points - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def span(self, origins, directions):
        start, way = self.to_index(origins), directions @ np.linalg.inv(self.affine[:3, :3]).T
        way = np.where(way == 0, 1e-300, way)
        a, b = (-0.5 - start) / way, (np.subtract(self.data.shape, 0.5) - start) / way
        return np.maximum(np.minimum(a, b).max(axis=1), 0), np.maximum(a, b).min(axis=1)

    def values(self, indices, order=None):
        order = self.order if order is None else order
        return ndimage.map_coordinates(self.data, indices.T, np.float64, order, "nearest", prefilter=False)

    def gradients(self, indices):
        changes = [self.values(indices + e, 1) - self.values(indices - e, 1) for e in np.eye(3)]
        return np.stack(changes, axis=1) / 2 @ np.linalg.inv(self.affine[:3, :3])

    def curve(self, points, values, pick=lambda result: result):
        knots = np.array([value for value, _ in points], float)
        if self.log:
            knots, values = np.log(knots), np.log(np.maximum(values, knots[0] / 2))
        return np.interp(values, knots, [pick(result) for _, result in points])

    def matter(self, points, views, lighting):
        """The extinction and the shaded colour at world points."""
        indices = self.to_index(points)
        values = self.values(indices)
        inside = ((indices >= -0.5) & (indices <= np.subtract(self.data.shape, 0.5))).all(axis=1)
        alpha = self.curve(self.opacity, values) * inside
        shown = np.flatnonzero(alpha)
        color = np.stack(
            [self.curve(self.color, values[shown], lambda rgb, i=i: rgb[i]) for i in range(3)], axis=1
        )
        gradients = self.gradients(indices[shown]) if lighting or self.gradient_opacity else None
        if self.gradient_opacity:
            alpha[shown] *= np.interp(
                np.linalg.norm(gradients, axis=1), *zip(*self.gradient_opacity, strict=True)
            )
        colors = np.zeros((len(points), 3))
        colors[shown] = shade(color, gradients, views[shown], lighting) if lighting else color
        return -np.log1p(-np.minimum(alpha, 1 - 1e-16)) / self.unit, colors


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def shade(color, gradients, views, lighting):
    light = views if lighting.direction is None else unit(np.array(lighting.direction, float))
    is_flat = np.linalg.norm(gradients, axis=1) < 1e-11
    normals = unit(gradients)
    facing = np.where(is_flat, 1, np.abs((normals * light).sum(axis=1)))
    gloss = np.where(is_flat, 0, np.abs((normals * unit(views + light)).sum(axis=1)) ** lighting.shininess)
    return (
        color * (lighting.ambient + lighting.diffuse * facing)[:, None] + lighting.specular * gloss[:, None]
    )


def integrate(media, origins, directions, step, lighting=None, clip=(), start=0.0, stop=np.inf):
    """Premultiplied RGBA for rays with unit directions. `step` is the longest, in world units."""
    shape = origins.shape[:-1]
    origins, directions = origins.reshape(-1, 3), directions.reshape(-1, 3)
    spans = np.array([medium.span(origins, directions) for medium in media])
    hits = spans[:, 0] < spans[:, 1]
    enter = np.maximum(np.where(hits, spans[:, 0], np.inf).min(axis=0), np.ravel(start))
    leave = np.minimum(np.where(hits, spans[:, 1], -np.inf).max(axis=0), np.ravel(stop))
    for point, normal in clip:
        climb = directions @ normal
        climb = np.where(climb == 0, 1e-300, climb)
        crossing = (np.subtract(point, origins) @ normal) / climb
        enter, leave = (
            np.where(climb > 0, np.maximum(enter, crossing), enter),
            np.where(climb < 0, np.minimum(leave, crossing), leave),
        )
    counts = np.ceil(np.maximum(leave - enter, 0) / step)
    color, transmittance = np.zeros((len(origins), 3)), np.ones(len(origins))
    for first in range(0, int(counts.max()), STEPS_AT_ONCE):
        live = np.flatnonzero((counts > first) & (transmittance > 1e-6))
        lengths = ((leave[live] - enter[live]) / counts[live])[:, None]
        places = first + np.arange(STEPS_AT_ONCE) + 0.5
        points = (
            origins[live, None] + (enter[live, None] + places * lengths)[..., None] * directions[live, None]
        )
        views = np.repeat(directions[live], STEPS_AT_ONCE, axis=0)
        parts = [medium.matter(points.reshape(-1, 3), views, lighting) for medium in media]
        extinction = sum(part[0] for part in parts)
        emitted = sum(part[0][:, None] * part[1] for part in parts) / np.maximum(extinction, 1e-300)[:, None]
        passed = np.exp(-extinction.reshape(-1, STEPS_AT_ONCE) * lengths * (places < counts[live, None]))
        behind = transmittance[live, None] * np.cumprod(passed, axis=1)
        weights = np.column_stack([transmittance[live], behind[:, :-1]]) - behind
        color[live] += np.einsum("rs,rsc->rc", weights, emitted.reshape(-1, STEPS_AT_ONCE, 3))
        transmittance[live] = behind[:, -1]
    return np.column_stack([color, 1 - transmittance]).reshape(*shape, 4)


def premultiplied(image):
    """Of a float picture with straight alpha."""
    image = np.array(image, np.float64)
    image[..., :3] *= image[..., 3:]
    return image


def psnr(color, expected):
    """Of premultiplied colour, over the pixels that either picture covers."""
    covered = np.maximum(color[..., 3], expected[..., 3]) > 1 / 255
    return -10 * np.log10(np.mean((color[covered, :3] - expected[covered, :3]) ** 2) + 1e-20)
