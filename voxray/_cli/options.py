"""The command line's grammar."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .._camera import NAMED_VIEWS
from .._render.pictures import PICTURE_MODES
from .._render.scene import INTERPOLATIONS
from .._transfer import presets
from .report import UsageError

_OUTPUT_RULE = (
    "If OUTPUT names one file, the FILEs make one scene. If it is a folder or contains {name}, each FILE is "
    "drawn alone, and a bad one does not stop the rest. {name} is a FILE's name without its suffix, and "
    "{folder} the name of its folder."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"expected a number, got {text!r}")
    return value


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _several(one: Callable[[str], Any], *lengths: int) -> Callable[[str], Any]:
    """Numbers joined by commas or by x. A single one comes back bare."""

    def parse(text: str) -> Any:
        values = tuple(map(one, re.split("[,xX]", text)))
        if len(values) not in lengths:
            raise argparse.ArgumentTypeError(
                f"expected {' or '.join(map(str, lengths))} numbers, got {text!r}"
            )
        return values if len(values) > 1 else values[0]

    return parse


def _bytes(text: str) -> float:
    found = re.fullmatch(r"(.*?)\s*(?:([KMGT])I?)?B?", text.upper(), re.DOTALL)
    assert found
    return _number(found[1]) * 2.0 ** (10 * " KMGT".index(found[2] or " "))


def _index_or_name(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def _color(text: str) -> Any:
    return (
        None
        if text.lower() in ("none", "transparent")
        else _several(_number, 3)(text)
        if "," in text
        else text
    )


def _add_files(command: argparse.ArgumentParser, count: str = "*") -> None:
    command.add_argument(
        "files", nargs=count, type=Path, metavar="FILE", help="a volume, a folder of one, or a mesh"
    )
    add = command.add_argument_group("reading").add_argument
    add("--time", type=int, metavar="N", help="the time point (default: 0)")
    add("--channel", type=_index_or_name, help="an index or a name (default: all, in the file's colours)")
    add("--series", type=_index_or_name, help="an index or a name, for DICOM, TIFF and Zarr")
    add("--key", help="the array in an HDF5, Zarr, VTK or .npz file")
    add("--resolution", type=int, default=0, metavar="N", help="the level of a pyramid; -1 is the coarsest")
    add("--axes", help="the order of an array's axes, such as tzyx")
    add("--spacing", type=_several(_number, 1, 3), metavar="A,B,C", help="replaces the file's, axis by axis")
    add("--shape", type=_several(_count, 2, 3, 4, 5), metavar="Z,Y,X", help="of raw voxels")
    add("--dtype", help="of raw voxels, such as uint16, or '>u2' for big-endian")
    add("--offset", type=int, metavar="BYTES", help="before raw voxels")


def _add_picture(command: argparse.ArgumentParser) -> None:
    command.add_argument("-o", "--output", required=True, help="a file, a folder, or a pattern with {name}")
    command.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="a segmentation to add; may be a pattern",
    )
    command.add_argument(
        "--progress", action=argparse.BooleanOptionalAction, help="default: for long work on a terminal"
    )
    command.add_argument("--device", help="a kind, an index, part of a name, or all")
    command.add_argument(
        "--memory", type=_bytes, metavar="SIZE", help="streams volumes larger than this, such as 2G"
    )

    add = command.add_argument_group("colour").add_argument
    add(
        "--tf",
        action="append",
        default=[],
        metavar="FILE|PRESET",
        help=f"once for each volume: a .json or .vp file, or {', '.join(presets.NAMES)}",
    )
    add("--color", type=_color, help="a colormap or a colour for the first volume")
    add("--range", type=_number, nargs=2, metavar=("LOW", "HIGH"), help="the values that --color spans")
    add("--background", type=_color, default="black", metavar="COLOR", help="a name, #rrggbb, R,G,B or none")

    add = command.add_argument_group("camera").add_argument
    add("--camera", choices=list(NAMED_VIEWS), help="an orthographic view from one side")
    add("--azimuth", type=_number, metavar="DEGREES", help="around z, from +x (default: 30)")
    add("--elevation", type=_number, metavar="DEGREES", help="default: 20")
    add("--zoom", type=_number, metavar="FACTOR")
    add("--orthographic", action="store_true", default=None)
    add(
        "--size", type=_several(_count, 1, 2), default=512, metavar="WxH", help="or one number (default: 512)"
    )

    add = command.add_argument_group("rendering").add_argument
    add("--mode", choices=PICTURE_MODES)
    add("--isovalue", type=_number, metavar="VALUE", help="implies --mode iso")
    add("--blend", choices=("mix", "add"), help="default: add for a file's channels, else mix")
    add("--interpolation", choices=INTERPOLATIONS, default="linear")
    add("--step", type=_number, metavar="VOXELS")
    add("--antialias", type=_count, metavar="N", help="rays along each side of a pixel")
    add(
        "--clip",
        type=_number,
        nargs=6,
        action="append",
        metavar=("X", "Y", "Z", "NX", "NY", "NZ"),
        help="keeps the side that the normal points to",
    )
    add("--light", type=_number, nargs=3, metavar=("X", "Y", "Z"), help="the way that the light travels")
    for flag in ("--shadows", "--occlusion", "--unlit"):
        add(flag, action="store_true", default=None)

    add = command.add_argument_group("annotation").add_argument
    add("--title", default="", metavar="TEXT", help="may be a pattern")
    add("--colorbar", action="store_true", help="of the first volume")
    add("--scalebar", action="store_true")
    add("--orientation", action="store_true", help="draws the world's axes")


def _drawing_command(add: Callable[..., _Parser], name: str, summary: str, about: str) -> _Parser:
    command = add(name, help=summary, description=about, usage="%(prog)s FILE... -o OUTPUT [options]")
    _add_files(command)
    _add_picture(command)
    return command


def parser() -> argparse.ArgumentParser:
    from .. import __version__

    top = _Parser(prog="voxray", description="Renders volumes and meshes on any GPU or CPU.")
    top.add_argument("--version", action="version", version=f"voxray {__version__}")
    add = top.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    add("devices", help="list the OpenCL devices, and why any driver was rejected")
    _add_files(add("info", help="describe files"), "+")

    render = _drawing_command(add, "render", "draw a picture", _OUTPUT_RULE)
    option = render.add_argument_group("slices").add_argument
    option("--slice", choices=("axial", "coronal", "sagittal"), help="draws a plane instead")
    option("--position", type=_number, help="its world coordinate (default: the middle)")
    option("--outline", action="store_true", default=None, help="draws labels as borders")

    about = f"Plays a time series, or turns anything else once around. {_OUTPUT_RULE}"
    movie = _drawing_command(add, "movie", "write an MP4, a GIF or numbered pictures", about)
    option = movie.add_argument_group("movie").add_argument
    option("--frames", type=_count, metavar="N", help="default: one for each time point, or 120")
    option("--fps", type=_number, default=30)
    option("--turntable", action="store_true", help="turns a time series too")
    return top
