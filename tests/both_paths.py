"""A fixture that runs a test as the device is, and again on the GPU's code path."""

import contextlib

import pytest


@pytest.fixture(params=["native", "like a GPU"])
def each_path(request, like_a_gpu):
    with like_a_gpu() if request.param == "like a GPU" else contextlib.nullcontext():
        yield
