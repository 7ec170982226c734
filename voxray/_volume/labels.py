"""`Labels`: a segmentation, in which each integer has a colour and an opacity."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _checks, _colors, _core
from .._devices import DeviceLike
from . import foreign
from .source import Source, Triple
from .volume import Volume

_MOST_LABELS = 2**24
_SOLID, _OVER_A_SLICE = 0.8, 0.45


def default_colors(labels: NDArray[Any]) -> NDArray[np.float64]:
    """Hues a golden angle apart, in three tones, so that nearby numbers look unlike."""
    number = np.mod(labels, 2**20).astype(np.int64)
    hue = ((number - 1) * 0.6180339887498949 + 0.01) % 1
    saturation = np.array([0.55, 0.75, 0.7])[number % 3, None]
    value = np.array([0.98, 0.95, 0.8, 0.88])[number % 4, None]
    pure = np.clip(np.abs((hue[:, None] * 6 + (0, 4, 2)) % 6 - 3) - 1, 0, 1)
    return np.asarray(value * (1 - saturation * (1 - pure)), np.float64)


def _bits(array: NDArray[Any]) -> NDArray[Any]:
    """The items' bit patterns in C order, as the core takes labels."""
    return np.require(array, requirements=["C", "A"]).reshape(-1).view(f"u{array.itemsize}")


def _distinct_bits(slab: NDArray[Any]) -> NDArray[Any]:
    found = np.empty(slab.size, f"u{slab.itemsize}")
    return np.unique(found[: _core.find_labels(_bits(slab), found)])


def _replaced(
    array: NDArray[Any], keys: NDArray[np.uint64], values: NDArray[Any], order: Triple
) -> NDArray[Any]:
    """`keys` are the bit patterns in `array`, rising. `order` lists its axes, slowest first."""
    turned = array.transpose(order)
    out = np.empty(turned.shape, values.dtype)
    if not _core.replace_labels(_bits(turned), keys, _bits(values), _bits(out)):
        raise ValueError(
            "data must not change while it is in use, but it holds a label that it lacked at first"
        )
    return out.transpose([order.index(axis) for axis in range(3)])


class _Renumbered:
    """A source of wide labels, read as their places in the sorted list of all of them."""

    def __init__(self, source: Source, bits: NDArray[Any], labels: NDArray[Any]) -> None:
        self._source, self._keys = source, bits.astype(np.uint64)
        self.shape, self.chunks = source.shape, source.chunks
        self.strides = tuple(3 - source.order.index(axis) for axis in range(3))
        self.dtype = np.dtype(
            np.uint8 if len(labels) <= 2**8 else np.uint16 if len(labels) <= 2**16 else np.float32
        )
        self._places = np.searchsorted(labels, bits.view(source.dtype)).astype(self.dtype)

    def __getitem__(self, index: tuple[slice, ...]) -> NDArray[Any]:
        block = np.asarray(self._source.data[index], self._source.dtype)
        return _replaced(block, self._keys, self._places, self._source.order)


def _check_whole(labels: NDArray[Any]) -> None:
    odd = labels[~np.isfinite(labels) | (labels != np.round(labels))]
    if odd.size:
        raise ValueError(f"data must hold whole numbers to be labels, got {odd[0]}")
    if labels.dtype.kind == "f" and (largest := float(np.abs(labels).max())) >= 2**63:
        raise ValueError(f"data must hold numbers that fit 64 bits to be labels, got {largest:g}")


def _check_exact(volume: Volume) -> None:
    """Float32 would have merged neighbouring labels."""
    code = volume._contents.coding
    if volume.streamed or code.itemsize <= 2 or (code.kind, code.itemsize) == ("f", 4):
        return
    low, high = volume._contents.stored_range
    if max(-low, high) > _MOST_LABELS * abs(code.multiply):
        raise ValueError(
            f"data is a Volume, which has rounded its values over {_MOST_LABELS}; "
            "give Labels the array itself, or read the file with voxray.load_labels"
        )


class Labels:
    """Integer labels on a grid, as for `Volume`. Label 0 is empty.

    `colors` and `opacity` are dictionaries by label; `opacity` may also be one number for all. It is the
    opacity of one voxel's thickness. With `smooth`, borders follow the labels' interpolated shares and not
    the voxels' faces.
    """

    _volume: Volume

    def __init__(
        self,
        data: Any,
        *,
        spacing: ArrayLike | None = None,
        affine: ArrayLike | None = None,
        colors: Mapping[int, Any] | None = None,
        opacity: Mapping[int, float] | float | None = None,
        smooth: bool = True,
        device: DeviceLike = None,
        memory: float | None = None,
    ) -> None:
        self.smooth = _checks.flag("smooth", smooth)
        self._colors = {k: _colors.rgb(f"colors[{k}]", v) for k, v in _by_label("colors", colors).items()}
        self._common_opacity = None
        if opacity is not None and not isinstance(opacity, Mapping):
            self._common_opacity, opacity = _checks.number("opacity", opacity, low=0, high=1), None
        opacities = _by_label("opacity", opacity).items()
        self._opacities = {k: _checks.number(f"opacity[{k}]", v, low=0, high=1) for k, v in opacities}
        self._transfers: dict[float | None, _core.Handle] = {}

        options: dict[str, Any] = {"spacing": spacing, "affine": affine, "device": device, "memory": memory}
        if isinstance(data, Volume):
            _check_exact(data)
        if isinstance(held := data._volume if isinstance(data, Labels) else data, Volume):
            options |= {"device": held.devices if device is None else device, "name": held.name}
            options |= {"memory": held._memory if memory is None else memory}
        if (image := foreign.unwrap(data)) is not None:
            options |= {
                "affine": image.affine if affine is None and spacing is None else affine,
                "units": image.units,
            }
            data, options["rescale"] = image.data, image.rescale
        self._volume, self._labels = _number(Source(data), options)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._volume.shape

    @property
    def affine(self) -> NDArray[np.float64]:
        return self._volume.affine

    @property
    def bounds(self) -> NDArray[np.float64]:
        return self._volume.bounds

    @property
    def units(self) -> str | None:
        return self._volume.units

    @property
    def streamed(self) -> bool:
        return self._volume.streamed

    def color_of(self, label: int) -> tuple[float, ...]:
        """The colour that a label is drawn in."""
        label = _checks.integer("label", label)
        return self._colors.get(label) or tuple(default_colors(np.array([label]))[0].tolist())

    @property
    def _dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds every label."""
        low, high = int(self._labels.min()), int(self._labels.max())
        return np.min_scalar_type(min(low, -high - 1) if low < 0 else high)

    def _voxel_shown(self, position: list[float]) -> tuple[list[int], int]:
        """Of the eight voxels around an index position, the nearest that holds the label drawn there; and
        that label.
        """
        sides = [
            [
                (min(max(at, 0), length - 1), 1 - abs(at - place))
                for at in (math.floor(place), math.floor(place) + 1)
            ]
            for place, length in zip(position, self.shape, strict=True)
        ]
        voxels, weights = [], []
        for (i, u), (j, v), (k, w) in itertools.product(*sides):
            voxels.append([i, j, k])
            weights.append(u * v * w)
        labels = self._labels_of(
            self._volume._contents.boxes(np.array(voxels, np.int32), (1, 1, 1)).ravel()
        ).tolist()
        shares = dict.fromkeys(labels, 0.0)
        for label, weight in zip(labels, weights, strict=True):
            if label != 0 and self._opacities.get(label, self._common_opacity) != 0:
                shares[label] += weight
        best = max(range(8), key=lambda n: (shares[labels[n]], weights[n], n))
        return voxels[best], labels[best]

    def _labels_of(self, values: NDArray[Any]) -> NDArray[Any]:
        """From the inner volume's values."""
        return self._labels[(values.astype(np.int64) + int(self._volume._contents.coding.zero))]

    def _whole(self, values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
        """As `_labels_of`, but quicker for a large 3D array."""
        contents = self._volume._contents
        keys = _bits((np.arange(len(self._labels)) - int(contents.coding.zero)).astype(values.dtype))
        keys, rising = np.unique(keys, return_index=True)
        return _replaced(values, keys.astype(np.uint64), self._labels[rising].astype(dtype), contents.order)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._whole(self._volume.__array__(None, copy), self._labels.dtype), dtype)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_transfers": {}}

    def __repr__(self) -> str:
        return f"<Labels: {self.shape}, on {self._volume.device.name}>"

    def _palette(self, default_opacity: float) -> NDArray[np.float32]:
        labels = self._labels
        palette = np.empty((len(labels), 4), np.float32)
        palette[:, :3] = default_colors(labels)
        palette[:, 3] = default_opacity if self._common_opacity is None else self._common_opacity
        rows = np.argsort(labels)
        for columns, given in ((slice(3), self._colors), (3, self._opacities)):
            for label, value in given.items():
                row = rows[min(int(np.searchsorted(labels, label, sorter=rows)), len(rows) - 1)]
                if labels[row] == label:
                    palette[row, columns] = value
        palette[labels == 0, 3] = 0
        return palette

    def _transfer(self, flat: bool, over_others: bool) -> _core.Handle:
        """With `flat`, for a slice or a projection."""
        flat_opacity = (_OVER_A_SLICE if over_others else 1.0) if flat else None
        if flat_opacity not in self._transfers:
            contents = self._volume._contents
            palette = self._palette(flat_opacity or _SOLID)
            # The points only say which stored numbers show, and how strongly: a step between unlike
            # neighbours.
            alpha = palette[:, 3]
            steps = np.flatnonzero(alpha[1:] != alpha[:-1])
            points = np.zeros((2 * len(steps) + 1, 5))
            points[:, 0] = np.append(-0.5, np.repeat(steps + 0.5, 2)) + contents.coding.offset
            points[:, 1] = np.append(alpha[0], np.stack([alpha[steps], alpha[steps + 1]], axis=1))
            self._transfers[flat_opacity] = _core.create_transfer(
                contents.handle, points, False, flat, self._volume._unit, None, palette, math.nan
            )
        return self._transfers[flat_opacity]


def _by_label(name: str, given: object) -> dict[int, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a dictionary by label, got {_checks.describe(given)}")
    return {_checks.integer(f"a key of {name}", key): value for key, value in (given or {}).items()}


def _number(source: Source, options: dict[str, Any]) -> tuple[Volume, NDArray[Any]]:
    """A volume of small numbers, and the label of each stored number."""
    rescale = options.pop("rescale", None)
    if source.dtype.itemsize <= 2 and source.dtype.kind != "f" and rescale in (None, (1, 0)):
        volume = Volume(source.data, **options)
        contents = volume._contents
        count = 256**source.dtype.itemsize if volume.streamed else int(contents.stored_range[1]) + 1
        return volume, np.arange(count) - int(contents.coding.zero)

    bits: NDArray[Any] | None = None
    for slab in source.slabs():
        bits = _distinct_bits(slab) if bits is None else np.union1d(bits, _distinct_bits(slab))
        raw = np.unique(bits.view(source.dtype).astype(source.dtype.newbyteorder("=")))
        labels = raw * rescale[0] + rescale[1] if rescale else raw
        _check_whole(labels)
        if len(raw) > _MOST_LABELS:
            raise ValueError(f"data must hold at most {_MOST_LABELS} different labels")
    assert bits is not None
    renumbered = _Renumbered(source, bits, raw)
    volume = Volume(renumbered, **options)
    if volume.streamed and source.is_in_memory and options["memory"] is None:
        # As for a Volume, later changes to an array in memory do not show.
        volume._contents.source = Source(renumbered[:, :, :])
    return volume, labels.astype(np.int64) if labels.dtype.kind == "f" else labels
