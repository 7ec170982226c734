"""The extension's own entry points, given real calls with one part spoilt: a result or an exception."""

import os
import warnings

import hostile
import numpy as np
import pytest
import tour
from hypothesis import given
from hypothesis import strategies as st

import voxray as vr
from voxray import _core

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")

NAMES = sorted(name for name, value in vars(_core).items() if isinstance(value, type(len)))
# These change the device for the tests that follow, if their arguments happen to be valid.
SWITCHES = {name for name in NAMES if name.startswith("swap_")} | {"start_profile"}
REFUSALS = (TypeError, ValueError, OverflowError, IndexError, MemoryError, vr.Error)


def idle_kernel():
    """A user's kernel is native code, which reaches wherever it is told. This one touches nothing."""
    program = vr.Program("kernel void idle(global float *values, float number, local int *scratch) {}")
    program.idle(tour.POINTS.copy(), 1.0, vr.LocalMemory(16), size=(4, 2), local_size=(2, 1))


@pytest.fixture(scope="module")
def recorded():
    """The arguments of the tour's calls, by entry point."""
    calls = {}

    def recorder(name, function):
        def record(*arguments):
            calls.setdefault(name, []).append(arguments)
            return function(*arguments)

        return record

    with pytest.MonkeyPatch.context() as patch:
        for name in NAMES:
            patch.setattr(_core, name, recorder(name, getattr(_core, name)))
        for call in tour.CALLS.values():
            call()
        calls["launch_kernel"], calls["launch_if_plain"] = [], []
        idle_kernel()
    return {name: arguments for name, arguments in calls.items() if arguments}


def call_core(name, arguments):
    hostile.note(name, arguments)
    with hostile.patience(0.2), warnings.catch_warnings(action="ignore"):
        try:
            getattr(_core, name)(*arguments)
        except REFUSALS as error:
            assert str(error) or isinstance(error, MemoryError)


@pytest.mark.parametrize("name", sorted(set(NAMES) - SWITCHES))
def test_an_entry_point_survives_any_argument(name, recorded):
    handles = {
        repr(v): v for _, v in hostile.places({n: tuple(c) for n, c in recorded.items()}) if is_handle(v)
    }
    for count in range(14):
        for stranger in [*hostile.STRANGERS, -1, *handles.values()]:
            call_core(name, (stranger,) * count)

    @hostile.settings(40 if name == "draw" else 8)
    @given(st.data())
    def spoil(data):
        arguments = recorded[name][data.draw(st.integers(0, len(recorded[name]) - 1))]
        places = list(hostile.places(arguments))
        path, value = places[data.draw(st.integers(0, len(places) - 1))]
        random = np.random.default_rng(data.draw(st.integers(0, 3)))
        others = [v for calls in recorded.values() for _, v in hostile.places(calls[-1]) if is_handle(v)]
        for new in [*hostile.replacements(value, random), *(others if is_handle(value) else ())]:
            if not (
                name.startswith("launch") and type(new) is int and new > 1000
            ):  # Ctrl-C cannot stop those.
                call_core(name, hostile.replaced(arguments, path, new))

    if name in recorded:
        spoil()
    assert np.allclose(vr.from_spherical([0, 0, 2]), (0, 0, 2))


def is_handle(value):
    return isinstance(value, _core.Handle)


@pytest.mark.parametrize("name", sorted(SWITCHES))
def test_a_switch_refuses_strangers(name):
    for arguments in [(), (None,), (-1, 1), (99, 1), (0, 1, 2)]:
        with pytest.raises(REFUSALS):
            getattr(_core, name)(*arguments)
