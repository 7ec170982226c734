"""The waterfall and the flood as plain NumPy recurrences."""

import numpy as np

COMBINE = {"sum": np.add, "max": np.maximum, "min": np.minimum}


def waterfall(
    source, spread, *, radius=None, transmit=None, combine="sum", boundary="open", axis=0, reverse=False
):
    """`spread` is weights or f(value, dy, dx). Sums are in float64; max and min round as float32 does."""
    dtype = np.float64 if combine == "sum" else np.float32
    if not callable(spread):
        weights = np.asarray(spread, np.float32)
        radius = len(weights) // 2

        def spread(value, dy, dx):
            return value * weights[radius + dy, radius + dx]

    def as_layers(grid):
        return np.moveaxis(grid, axis, 0)[:: -1 if reverse else 1]

    result = np.array(source, dtype)
    out = as_layers(result)
    factors = as_layers(np.broadcast_to(1 if transmit is None else transmit, result.shape).astype(dtype))
    join = COMBINE[combine]
    height, width = out.shape[1:]
    y, x = np.ogrid[:height, :width]
    for k in range(1, len(out)):
        inflow = np.full((height, width), {"sum": 0, "max": -np.inf, "min": np.inf}[combine], dtype)
        for dy in range(-radius, radius + 1):
            for dx in range(-radius, radius + 1):
                passed = spread(out[k - 1][(y - dy) % height, (x - dx) % width], dy, dx)
                inside = (y - dy >= 0) & (y - dy < height) & (x - dx >= 0) & (x - dx < width)
                inflow = np.where(inside | (boundary == "wrap"), join(inflow, passed), inflow)
        with np.errstate(invalid="ignore"):
            out[k] = np.where(factors[k] == 0, out[k], join(out[k], factors[k] * inflow))
    return result
