"""Compiles C for tests, and runs Python in a process of its own."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import voxray

TESTS = Path(__file__).parent
ROOT = TESTS.parent


def compile_c(*arguments):
    compiler = shlex.split(os.environ.get("CC", "cc"))
    if not shutil.which(compiler[0]):
        pytest.skip("needs a C compiler")
    command = [*compiler, "-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{ROOT / 'csrc'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def build_test_driver(folder):
    library, sources = folder / "libfaults.so", [*TESTS.glob("faults/*.c"), ROOT / "csrc/cl/driver.c"]
    built = compile_c("-shared", "-fPIC", "-pthread", *sources, "-o", library, "-ldl")
    assert built.returncode == 0, built.stderr
    return library


def run_python(*arguments, timeout=900, cwd=None, **variables):
    """With this voxray and the tests' modules. Fails the test unless it ends well."""
    path = [Path(voxray.__file__).parents[1], TESTS, *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables
    command = [sys.executable, "-X", "faulthandler", *arguments]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-6000:]}"
    return done
