"""Values that break programs, and the means to put one anywhere in a call's arguments."""

import contextlib
import math
import os
import signal

import hypothesis
import numpy as np
from hypothesis import strategies as st

import voxray as vr

# `make fuzz` multiplies the number of examples.
EFFORT = int(os.environ.get("VOXRAY_FUZZ", "1"))

INTEGERS = [0, 1, -1, 2, 33, 1000, 2**31 - 1, -(2**31), 2**31, 2**32 + 1, 2**63 - 1, -(2**63), 2**70]
FLOATS = [0.0, -1.0, 1e-300, 1e-40, 1e-12, 1e12, 3e38, -1e300, math.inf, -math.inf, math.nan]
STRANGERS = [
    None,
    "",
    "\0\udc80",
    b"x",
    (),
    (1,),
    [[], [1]],
    {},
    object(),
    1j,
    np.zeros((2, 0)),
    np.array(["a"]),
]


def settings(examples):
    return hypothesis.settings(
        max_examples=examples * EFFORT,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )


def spoilt_arrays(array, random):
    yield array.ravel()
    yield array[None]
    yield array.astype(array.dtype.newbyteorder())
    yield array.astype(bool)
    yield np.broadcast_to(array, array.shape)  # Read-only.
    for axis in range(array.ndim):
        yield from (np.take(array, rows, axis) for rows in ([], [0], [0, -1] * 20) if array.shape[axis])
        yield np.flip(array, axis)
    yield np.frombuffer(random.bytes(array.nbytes), array.dtype).reshape(array.shape).copy()
    for value in FLOATS if array.dtype.kind == "f" else INTEGERS[:8]:
        for share in (0.2, 1):
            spoilt = array.copy()
            with np.errstate(all="ignore"):
                spoilt[random.random(array.shape) < share] = np.array(value).astype(array.dtype)
            yield spoilt


def replacements(value, random):
    yield from STRANGERS
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        yield from spoilt_arrays(value, random)
    elif isinstance(value, tuple):
        yield from (value[:-1], value * 2, value * 40, value[::-1])
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from [*INTEGERS, 0.5, math.nan]
    elif isinstance(value, float):
        yield from [*FLOATS, 2**2000]


def places(value, path=()):
    """The path to each member of nested tuples and dictionaries."""
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, tuple) else ()
    )
    for key, member in members:
        yield (*path, key), member
        yield from places(member, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    member = replaced(value[path[0]], path[1:], new)
    if isinstance(value, dict):
        return value | {path[0]: member}
    return (*value[: path[0]], member, *value[path[0] + 1 :])


class ImpatienceError(BaseException):
    pass


@contextlib.contextmanager
def patience(seconds):
    """Interrupts, as Ctrl-C would, a job that is valid but vast. One that takes no notice hangs the test."""

    def interrupt(_, frame):
        if frame.f_globals.get("__name__", "").startswith(("voxray", "test_")):
            raise ImpatienceError
        signal.setitimer(signal.ITIMER_REAL, 0.002)  # A library may be in an import or a finaliser.

    previous = signal.signal(signal.SIGALRM, interrupt)
    with contextlib.suppress(ImpatienceError):
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def note(*facts):
    """With VOXRAY_FUZZ_LOG, the file that it names holds the call that was under way at a crash."""
    if path := os.environ.get("VOXRAY_FUZZ_LOG"):
        with open(path, "w", encoding="utf-8") as log:
            print(*map(ascii, facts), file=log)


def try_each_argument(name, function, arguments, examples, *more_refusals):
    """Each example picks a part of the keyword arguments, and tries every replacement for it."""
    function(**arguments)  # Compiles and imports, which must not be interrupted.
    parts = list(places(arguments))

    @settings(examples)
    @hypothesis.given(st.integers(0, len(parts) - 1), st.integers(0, 3))
    def spoil(index, seed):
        path, value = parts[index]
        for new in replacements(value, np.random.default_rng(seed)):
            note(name, path, new)
            # NumPy may remark on an overflow while a value of 1e300 is on its way to being refused.
            with patience(0.3), np.errstate(all="ignore"):
                try:
                    result = function(**replaced(arguments, path, new))
                except (
                    TypeError,
                    ValueError,
                    IndexError,
                    MemoryError,
                    vr.BuildError,
                    *more_refusals,
                ) as error:
                    assert str(error)
                else:
                    if isinstance(result, vr.Image) and result.dtype == np.float32:
                        assert ((result >= 0) & (result <= 1)).all(), (path, new)

    spoil()
