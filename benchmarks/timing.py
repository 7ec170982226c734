"""How every benchmark measures and prints."""

import itertools
import os
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from voxray import Device, _core

DATA = Path(os.environ.get("VOXRAY_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def median_seconds(call: Callable[[], object], *, budget: float = 0.5, least: int = 3) -> float:
    """The median time of a call, after one warm-up, over `least` runs or `budget` seconds."""
    call()
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_in_turn(calls: Sequence[Callable[[], object]], rounds: int = 3) -> list[float]:
    """The median time of each call. They take turns, so that a busy spell of the machine slows them alike."""

    def turn(call: Callable[[], object]) -> float:
        seconds = timeit.timeit(call, number=1)
        return seconds if seconds > 0.15 else median_seconds(call, budget=0.03, least=1)

    times = [[turn(call) for call in calls] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def launches(device: Device, call: Callable[[], object]) -> list[tuple[str, float, float]]:
    """The name, start and end, in seconds on the device's clock, of each kernel that a call launches."""
    _core.start_profile(device._index)
    try:
        call()
    finally:
        timed = _core.stop_profile(device._index)
    return timed


def kernel_seconds(device: Device, call: Callable[[], object], *, runs: int = 5) -> float:
    """The median time from the start of a call's first kernel to the end of its last."""
    call()
    timed = [launches(device, call) for _ in range(runs)]
    return statistics.median(run[-1][2] - run[0][1] for run in timed)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        cells = [(f"{c:.3g}" if c < 1000 else f"{c:.0f}") if isinstance(c, float) else str(c) for c in row]
        print("| " + " | ".join(cells) + " |", flush=True)
