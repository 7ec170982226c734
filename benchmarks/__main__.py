"""Runs the benchmarks: `python -m benchmarks [NAME ...]`, on the device that VOXRAY_DEVICE names."""

import argparse
import importlib
import traceback
from pathlib import Path

from voxray import _devices

names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}; default: all")
chosen = parser.parse_args().names or names
if unknown := set(chosen) - set(names):
    parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")

device = _devices.one_device(None)
print(f"{device.name} ({device.platform}, driver {device.driver}, {device.compute_units} compute units)")
misses = []
for name in chosen:
    try:
        importlib.import_module(f"benchmarks.bench_{name}").run(device)
    except AssertionError as error:  # One failed check should not cost the other benchmarks' figures.
        traceback.print_exc()
        misses.append(f"{name}: {error}")
if misses:
    raise SystemExit("\n".join(["failed:", *misses]))
