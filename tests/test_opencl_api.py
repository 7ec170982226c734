"""csrc/cl/api.h against Khronos's headers: every constant, signature and slot of the dispatch table."""

import native
import pytest

KHRONOS = """
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stddef.h>
"""
CHECKS = r"""
#include "cl/api.h"
#define CONSTANT(name, value) _Static_assert(name == (value), #name);
#define FUNCTION(slot, result, name, parameters) \
    _Static_assert(offsetof(cl_icd_dispatch, cl##name) == slot * sizeof(void *), "slot of " #name); \
    _Static_assert(_Generic(&cl##name, result(*) parameters: 1, default: 0), "signature of " #name);
VX_CL_CONSTANTS(CONSTANT)
VX_CL_FUNCTIONS(FUNCTION)
"""


@pytest.fixture
def check(tmp_path):
    def compile_text(text):
        (tmp_path / "check.c").write_text(KHRONOS + text)
        return native.compile_c("-fsyntax-only", tmp_path / "check.c")

    if compile_text("").returncode != 0:
        pytest.skip("needs the OpenCL headers (Debian's opencl-c-headers)")
    return compile_text


def test_the_declarations_are_khronoss(check):
    done = check(CHECKS)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ("CONSTANT(CL_SUCCESS, 1)", "CL_SUCCESS"),
        ("FUNCTION(46, cl_int, Finish, (cl_command_queue))", "slot of Finish"),
        ("FUNCTION(47, cl_int, Finish, (cl_context))", "signature of Finish"),
    ],
)
def test_a_wrong_declaration_would_be_noticed(check, wrong, message):
    done = check(CHECKS + wrong)
    assert done.returncode != 0
    assert message in done.stderr
