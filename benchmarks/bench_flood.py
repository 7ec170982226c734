"""Floods of 256^3 cells beside SciPy and scikit-image. The peers are slow, so each runs once."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import morphology

import voxray as vr

from .timing import kernel_seconds, median_seconds, print_table

SIDE = 256
Case = tuple[str, str, Callable[..., np.ndarray], Callable[[], np.ndarray]]


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    noise = random.random((SIDE,) * 3, np.float32)
    smooth = ndimage.gaussian_filter(noise, 2)
    smooth = (smooth - smooth.mean()) / smooth.std()
    winding = np.ones(noise.shape, bool)
    winding[:, 15::32, :-8] = winding[:, 31::32, 8:] = False
    maze = np.ones(noise.shape, bool)
    maze[:, 1::4, :-1] = maze[:, 3::4, 1:] = False
    masks = {
        "open space": np.ones(noise.shape, bool),
        "caves": smooth > 0,
        "porous, 60% open": noise < 0.6,
        "porous, 35% open": noise < 0.35,
        "16 hairpin bends": winding,
        "128 hairpin bends": maze,
    }
    for name, passable in masks.items():
        seeds = np.zeros_like(passable)
        seeds[:12, :12, :12] = passable[:12, :12, :12]
        peer = partial(ndimage.binary_propagation, seeds, mask=passable)
        yield name, "binary_propagation", partial(vr.flood, seeds, passable=passable), peer
    lowered = smooth - 1
    peer = partial(
        morphology.reconstruction, lowered, smooth, footprint=ndimage.generate_binary_structure(3, 1)
    )
    yield "greyscale domes", "reconstruction", partial(vr.flood, lowered, limit=smooth), peer


def run(device: vr.Device) -> None:
    rows = []
    for name, peer_name, flood, peer in cases():
        start = time.perf_counter()
        expected = peer()
        theirs = time.perf_counter() - start
        call = partial(flood, device=device)
        assert np.array_equal(call(), expected) and expected.mean() != 0
        ours, kernel = median_seconds(call, budget=0.2), kernel_seconds(device, call, runs=3)
        rows.append([name, peer_name, 1e3 * theirs, 1e3 * ours, theirs / ours, 1e3 * kernel, theirs / kernel])
    print_table("Flood, 256^3, ms", ["grid", "peer", "its time", "call", "ratio", "kernel", "ratio"], rows)
