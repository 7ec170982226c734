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


def flood(source, spread, *, passable=True, combine="max", barred=None):
    """`spread` is f(value, dz, dy, dx), and `barred` a move (dz, dy, dx) that is not allowed."""
    out = np.array(source, np.float32)
    passable = np.broadcast_to(passable, out.shape)
    moves = [tuple(sign * int(i == axis) for i in range(3)) for axis in range(3) for sign in (1, -1)]
    parts = {1: slice(1, None), 0: slice(None), -1: slice(-1)}
    while True:
        before = out.copy()
        for move in set(moves) - {barred}:
            to, start = tuple(parts[d] for d in move), tuple(parts[-d] for d in move)
            joined = COMBINE[combine](out[to], spread(out[start], *move))
            out[to] = np.where(passable[to] & passable[start], joined, out[to])
        if np.array_equal(out, before):
            return out


def spiral(side):
    """A square with one corridor, a cell wide, that winds from (0, 0) to the middle."""
    corridor = np.zeros((side, side), bool)
    y = x = 0
    dy, dx = 0, 1
    for length in [side - 1, *np.repeat(np.arange(side - 1, 0, -2), 2)]:
        steps = np.arange(length + 1)
        corridor[y + dy * steps, x + dx * steps] = True
        y, x, dy, dx = y + dy * length, x + dx * length, dx, -dy
    return corridor
