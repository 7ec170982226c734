"""OME-Zarr 0.1 to 0.5 and plain Zarr arrays, through zarr."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _colors
from . import arrays, space
from .stack import Channel, Request, Stack, check_level, choose, library, name_axes

MARKERS = ("zarr.json", ".zgroup", ".zarray")


def _metadata(node: Any) -> Any:
    """Version 0.5 moved it under "ome"."""
    return node.attrs.get("ome", node.attrs)


def _is_array(node: Any) -> bool:
    return hasattr(node, "shape")


def _leaves(node: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every image, and every array that is not part of one."""
    if _is_array(node) or "multiscales" in _metadata(node):
        yield name, node
    else:
        children = [*node.groups(), *node.arrays()]
        for child, item in sorted(children, key=lambda pair: (len(pair[0]), pair[0])):
            yield from _leaves(item, f"{name}/{child}".lstrip("/"))


def _transform(pyramid: Any, level: int, shapes: list[tuple[int, ...]]) -> NDArray[np.float64]:
    """The scale and the translation of each axis."""
    steps = pyramid["datasets"][level].get("coordinateTransformations")
    scale = np.ones(len(shapes[0])) if steps else np.divide(shapes[0], shapes[1])
    shift = np.zeros(len(scale)) if steps else (scale - 1) / 2
    for step in (*(steps or ()), *(pyramid.get("coordinateTransformations") or ())):
        factor = np.array(step.get("scale", 1))
        scale, shift = scale * factor, shift * factor + step.get("translation", 0)
    return np.array([scale, shift])


def _channel(described: Any) -> Channel:
    color, window = described.get("color"), described.get("window", {})
    return Channel(
        described.get("label"),
        _colors.rgb("a channel's color", "#" + color.lstrip("#")) if color else None,
        (window["start"], window["end"]) if {"start", "end"} <= set(window) else None,
    )


def _image(group: Any, request: Request) -> Stack:
    metadata = _metadata(group)
    pyramid = metadata["multiscales"][0]
    level = check_level(request.resolution, len(pyramid["datasets"]))
    finest, data = (group[pyramid["datasets"][index]["path"]] for index in (0, level))
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    kinds = [axis["type"] if axis.get("type") in ("time", "channel") else axis["name"] for axis in described]
    axes = name_axes(data.shape, request, arrays.axes_from_names(kinds))
    spatial = [axes.index(letter) for letter in "xyz" if letter in axes]
    names = [*(described[axis].get("unit") for axis in spatial), None][:3]

    def place(index: int, array: Any) -> tuple[NDArray[np.float64], str | None]:
        scale, shift = _transform(pyramid, index, [finest.shape, array.shape])[:, spatial]
        return space.in_units(space.grid(scale, shift), names)

    affine, units = place(level, data)
    voxel = np.abs(place(0, finest)[0].diagonal()[: len(spatial)])
    colors = metadata.get("image-label", {}).get("colors", ())
    return Stack(
        data,
        axes,
        affine,
        units=units,
        channels=[_channel(channel) for channel in metadata.get("omero", {}).get("channels", ())],
        label_colors={
            int(c["label-value"]): tuple(np.divide(c["rgba"][:3], 255)) for c in colors if c.get("rgba")
        },
        levels=len(pyramid["datasets"]),
        unit=math.prod(voxel.tolist()) ** (1 / len(voxel)),
    )


def read(path: Path, request: Request) -> Stack:
    zarr = library("zarr", "zarr")
    store = zarr.storage.ZipStore(path.absolute(), mode="r") if path.is_file() else path.absolute()
    node, key = zarr.open(store, mode="r"), request.key
    has_labels = request.wants_labels and not _is_array(node) and "labels" in node
    if has_labels and not (key and key in node):
        node = node["labels"]
    if key and not _is_array(node) and key in node:
        node, key = node[key], None
    leaves = dict(_leaves(node))
    images = [name for name, leaf in leaves.items() if not _is_array(leaf)]
    if images:
        argument, wanted = ("key", key) if key or has_labels else ("series", request.series)
        return _image(leaves[images[choose(argument, "images", wanted, images)]], request)
    data = leaves[arrays.choose_key({name: leaf.shape for name, leaf in leaves.items()}, key)]
    names = getattr(data.metadata, "dimension_names", None) or data.attrs.get("_ARRAY_DIMENSIONS", ())
    check_level(request.resolution, 1)
    return Stack(data, name_axes(data.shape, request, arrays.axes_from_names(names)))
