"""A fixture that runs a test on the device's own code path, and on a GPU's."""

import contextlib

import pytest


@pytest.fixture(name="path", params=["native", "like a GPU"])
def each_path(request, like_a_gpu):
    with like_a_gpu() if request.param == "like a GPU" else contextlib.nullcontext():
        yield
